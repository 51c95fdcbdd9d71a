"""The HTTP routes. None of them changes Azure. docs/openapi.yaml describes them."""

from functools import partial
from http import HTTPStatus
from urllib.parse import urlencode, urlsplit

import azure.functions as func
import msgspec
from msgspec.structs import replace

from reconciler.functions.host import current_wiring
from reconciler.functions.replies import (
    ProblemError,
    compressed_for,
    document,
    json_reply,
    problem,
    wants_a_page,
    with_problems,
)
from reconciler.functions.requests import (
    FILTERS,
    as_bad_request,
    body_of,
    filters_of,
    format_of,
    listed,
    only_parameters,
    single,
    switch,
    visit_of,
)
from reconciler.ledger.page_history import with_events
from reconciler.ledger.snapshot import StoreSnapshot, status_of_scan
from reconciler.model import limits
from reconciler.model.coverage import Gap
from reconciler.model.filters import Filters, scope_named
from reconciler.model.ledger import Record, Status
from reconciler.model.report import Report
from reconciler.notify.notifier import failure_of
from reconciler.reports.formats import render
from reconciler.reports.visit import PageVisit
from reconciler.transport.json_text import decode

RECORDED_FILTERS = (*FILTERS, "state", "inherited")
_PAGE, _LARGEST_PAGE = 100, 1000


class _ScanBody(msgspec.Struct, forbid_unknown_fields=True):
    scope: str | None = None
    scopes: list[str] = []


_SCAN_BODY = msgspec.json.Decoder(_ScanBody)


@with_problems
def start_scan(request: func.HttpRequest) -> func.HttpResponse:
    only_parameters(request, "scope")
    wiring = current_wiring()
    with as_bad_request():
        body = decode(body_of(request).strip() or b"{}", _SCAN_BODY)
        named = [*body.scopes, *([] if body.scope is None else [body.scope])]
        known = wiring.watched_scopes() if named or "scope" in request.params else {}
        scope_of = partial(scope_named, names=known)
        scan = wiring.scheduler.request_scan([*map(scope_of, named), *listed(request, "scope", scope_of)])
    url = f"{_own_url(request)}/{scan.id}"
    return json_reply({"format_version": 1, "id": scan.id, "status_url": url}, HTTPStatus.ACCEPTED, {"Location": url})


@with_problems
def scan_status(request: func.HttpRequest) -> func.HttpResponse:
    status = status_of_scan(current_wiring().stored(), request.route_params.get("id", ""))
    if status is None:
        raise ProblemError(HTTPStatus.NOT_FOUND, "There is no such scan. Scans are kept for seven days.")
    return json_reply(status)


@with_problems
def list_findings(request: func.HttpRequest) -> func.HttpResponse:
    only_parameters(request, *RECORDED_FILTERS, "status", "limit", "after")
    everything = request.params.get("status") == "all"
    statuses = tuple(Status) if everything else listed(request, "status", Status) or (Status.OPEN,)
    limit, after = single(request, "limit", _page_size, _PAGE), request.params.get("after", "")
    records = current_wiring().records()
    listing = records.listing(replace(_recorded_filters(request, records), statuses=statuses))
    # In the order of their ids, so that a page is not shifted by findings that come and go.
    chosen = sorted(listing.records, key=lambda record: record.finding.id)
    rest = [record for record in chosen if record.finding.id > after]
    page, next_url = rest[:limit], None
    if len(rest) > limit:
        query = {
            name: value for name, value in request.params.items() if name in (*RECORDED_FILTERS, "status", "limit")
        }
        next_url = f"{_own_url(request)}?{urlencode(query | {'after': page[-1].finding.id})}"
    return json_reply(records.listing_json(listing._replace(records=page)) | {"total": len(chosen), "next": next_url})


@with_problems
def get_finding(request: func.HttpRequest) -> func.HttpResponse:
    records = current_wiring().records()
    return json_reply({"format_version": 1} | records.record_json(requested_record(request, records)))


@with_problems
def health(request: func.HttpRequest) -> func.HttpResponse:
    wiring = current_wiring()
    records = wiring.records()
    # Scans after events leave readings too, but only a full scan finds out what there is to read.
    gaps = records.gaps or ([] if records.health.planned_at else [Gap("the scan", "no full one has run yet")])
    gaps += filter(None, (failure_of(channel, wiring.store) for channel in wiring.channels))
    facts = {"format_version": 1, "healthy": not gaps, "oldest_reading": records.health.oldest, "gaps": gaps}
    return problem(HTTPStatus.SERVICE_UNAVAILABLE, str(gaps[0]), **facts) if gaps else json_reply(facts)


@with_problems
def report(request: func.HttpRequest) -> func.HttpResponse:
    name, wiring = format_of(request, "html"), current_wiring()
    if name != "html" or not wants_a_page(request):
        only_parameters(request, *RECORDED_FILTERS, "format")
    if name == "html":
        visit = visit_of(request, PageVisit(wiring.settings.links.report), RECORDED_FILTERS, "format")
        return page_reply(request, wiring.records(), visit)
    records = wiring.records()
    return compressed_for(request, report_reply(records.report(_recorded_filters(request, records)), name))


@with_problems
def doctor(request: func.HttpRequest) -> func.HttpResponse:
    checks = current_wiring(fresh_settings=True).doctor(deployed=True).examine()
    return json_reply({"format_version": 1, "healthy": not any(check.failed for check in checks), "checks": checks})


def report_reply(result: Report, format_name: str) -> func.HttpResponse:
    return document(render(result, format_name), format_name, result)


def page_reply(request: func.HttpRequest, records: StoreSnapshot, visit: PageVisit) -> func.HttpResponse:
    from reconciler.reports.html import render_html

    result = records.report(_recorded_filters(request, records))
    if beyond := [each for each in result.findings[limits.ROWS_IN_A_PAGE :] if each.id == visit.linked]:
        result = replace(result, findings=beyond, pending=[], filter=f"id {visit.linked}")
    page = render_html(with_events(result, current_wiring().store, records, visit.linked), visit)
    return compressed_for(request, document(page, "html", result))


def requested_record(request: func.HttpRequest, records: StoreSnapshot) -> Record:
    record = records.recorded.get(request.route_params.get("id", "").lower())
    if record is None:
        raise ProblemError(HTTPStatus.NOT_FOUND, "There is no such finding.")
    return record


def _recorded_filters(request: func.HttpRequest, records: StoreSnapshot) -> Filters:
    filters = filters_of(request, records.scope_names)
    with as_bad_request():
        records.check_names(filters)
    return replace(filters, states=listed(request, "state", str), inherited=switch(request, "inherited"))


def _page_size(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _LARGEST_PAGE:
        raise ValueError(f"give a number from 1 to {_LARGEST_PAGE}")
    return int(text)


def _own_url(request: func.HttpRequest) -> str:
    """The request's URL without the query, which may hold the function key."""
    return urlsplit(str(request.url))._replace(query="", fragment="").geturl().rstrip("/")
