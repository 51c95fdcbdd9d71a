"""The routes for `access` and `history`."""

from functools import partial

import azure.functions as func

from reconciler.functions.host import current_wiring
from reconciler.functions.replies import compressed_for, document, with_problems
from reconciler.functions.requests import (
    FILTERS,
    as_bad_request,
    filters_of,
    format_of,
    only_parameters,
    single,
    switch,
)
from reconciler.ledger.audit import history_of
from reconciler.model.end_dates import parse_bound
from reconciler.model.errors import InputError
from reconciler.reports.access import render_access
from reconciler.reports.history import render_history

ACCESS_PARAMETERS = (*FILTERS, "can_grant", "expand_groups")


@with_problems
def access(request: func.HttpRequest) -> func.HttpResponse:
    only_parameters(request, *ACCESS_PARAMETERS, "format")
    return access_reply(request, format_of(request, "json", ("json", "csv", "html")))


def access_reply(request: func.HttpRequest, name: str) -> func.HttpResponse:
    wiring = current_wiring()
    records, lister = wiring.records(), wiring.access_lister()
    filters = filters_of(request, records.scope_names)
    with as_bad_request():
        for scope in filters.scopes if wiring.settings.scopes else ():
            if not records.hierarchy.within(scope, wiring.settings.scopes):
                raise InputError(f"{scope} is not among the watched scopes")
        report = lister.report(
            filters, can_grant=switch(request, "can_grant"), expand_groups=switch(request, "expand_groups")
        )
    return compressed_for(request, document("".join(render_access(report, name)), name, report))


@with_problems
def history(request: func.HttpRequest) -> func.HttpResponse:
    only_parameters(request, *FILTERS, "since", "until", "format")
    name, wiring = format_of(request, "json", ("json", "csv")), current_wiring()
    records, store = wiring.records(), wiring.stored()
    since, until = (
        single(request, bound, partial(parse_bound, now=records.now, is_end=bound == "until"), None)
        for bound in ("since", "until")
    )
    with as_bad_request():
        records.check_names(filters := filters_of(request, records.scope_names))
        report = history_of(store, records, filters, since, until)
    return compressed_for(request, document(render_history(report, name), name, report))
