"""The routes for `access` and `history`."""

from functools import partial
from http import HTTPStatus

import azure.functions as func

from reconciler.functions.host import current_wiring
from reconciler.functions.replies import ProblemError, compressed_for, document, wants_a_page, with_problems
from reconciler.functions.requests import (
    FILTERS,
    as_bad_request,
    filters_of,
    format_of,
    only_parameters,
    single,
    switch,
    visit_of,
)
from reconciler.ledger.audit import history_of
from reconciler.model.access import ACCESS_SWITCHES, AccessQuestion, PrincipalError
from reconciler.model.end_dates import parse_bound
from reconciler.model.errors import InputError
from reconciler.reports.access import render_access
from reconciler.reports.history import render_history
from reconciler.reports.visit import PageVisit

ACCESS_PARAMETERS = (*FILTERS, *ACCESS_SWITCHES, "changed_since")


@with_problems
def access(request: func.HttpRequest) -> func.HttpResponse:
    name = format_of(request, "json", ("json", "csv", "html"))
    if name != "html" or not wants_a_page(request):
        only_parameters(request, *ACCESS_PARAMETERS, "format")
    visit = visit_of(request, PageVisit(current_wiring().settings.links.report), ACCESS_PARAMETERS, "format")
    return access_reply(request, name, visit)


def access_reply(request: func.HttpRequest, name: str, visit: PageVisit) -> func.HttpResponse:
    wiring = current_wiring()
    records, lister = wiring.records(), wiring.access_lister()
    filters = filters_of(request, records.scope_names, one_reading=True)
    question = AccessQuestion(
        changed_since=single(request, "changed_since", partial(parse_bound, now=records.now, is_end=False), None),
        **{each: switch(request, each) for each in ACCESS_SWITCHES},
    )
    with as_bad_request("scope"):
        for scope in filters.scopes if wiring.settings.scopes else ():
            if not records.hierarchy.within(scope, wiring.settings.scopes):
                raise InputError(f"{scope} is not among the watched scopes")
    with as_bad_request():
        try:
            report = lister.report(filters, question)
        except PrincipalError as error:
            raise ProblemError(HTTPStatus.BAD_REQUEST, str(error), "principal") from None
    return compressed_for(request, document("".join(render_access(report, name, visit)), name, report))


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
