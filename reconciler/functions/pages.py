"""The pages for people who are signed in. They need no key."""

from http import HTTPStatus

import azure.functions as func
from msgspec.structs import replace

from reconciler.functions.audit_routes import ACCESS_PARAMETERS, access_reply
from reconciler.functions.decisions import may_be_scheduled
from reconciler.functions.host import current_wiring
from reconciler.functions.replies import CONTENT_TYPES, ProblemError, reply, wants_a_page
from reconciler.functions.requests import only_parameters, visit_of
from reconciler.functions.routes import RECORDED_FILTERS, page_reply, requested_record
from reconciler.functions.sign_in import SignedInUser, signed_in
from reconciler.ledger.page_history import with_events
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model.filters import Filters
from reconciler.model.ledger import Status
from reconciler.reports.html import render_access_form
from reconciler.reports.html_findings import findings_json
from reconciler.reports.visit import PageVisit


@signed_in
def view(request: func.HttpRequest, person: SignedInUser) -> func.HttpResponse:
    records, linked = current_wiring().records(), request.params.get("finding", "").strip().lower()
    visit = visit_of(request, _visit(person, records), RECORDED_FILTERS, "finding", "then")
    return page_reply(request, records, visit._replace(linked=linked or None))


@signed_in
def view_finding(request: func.HttpRequest, person: SignedInUser) -> func.HttpResponse:
    """One finding as the page's script holds it, so that the page can show what a decision has changed."""
    only_parameters(request)
    wiring = current_wiring()
    records = wiring.records()
    record = requested_record(request, records)
    if record.status is not Status.OPEN:
        raise ProblemError(HTTPStatus.CONFLICT, "This finding is no longer open.")
    principals = tuple(filter(None, [record.finding.principal_id]))
    around = records.report(Filters(kinds=(record.finding.kind,), principals=principals))
    alone = replace(around, findings=[each for each in around.findings if each.id == record.finding.id])
    return reply(findings_json(with_events(alone, wiring.store, records), _visit(person, records)), "application/json")


@signed_in
def view_access(request: func.HttpRequest, person: SignedInUser) -> func.HttpResponse:
    # A form sends its empty fields too.
    given = {name: value for name, value in request.params.items() if value.strip()}
    request = func.HttpRequest("GET", request.url, headers=request.headers, params=given, body=b"")
    visit = visit_of(request, person.visit(), ACCESS_PARAMETERS, "ask")
    if "ask" in given:
        return reply(render_access_form(visit, {}), CONTENT_TYPES["html"])
    try:
        return access_reply(request, "html", visit)
    except ProblemError as error:
        if error.field not in ("scope", "principal") or not wants_a_page(request):
            raise
        return reply(render_access_form(visit, {error.field: error.cause}), CONTENT_TYPES["html"], error.status)


def _visit(person: SignedInUser, records: StoreSnapshot) -> PageVisit:
    settings, decidable = current_wiring().settings, records.recorded if person.is_approver else {}
    schedulable = {key for key, each in decidable.items() if may_be_scheduled(each.finding, records, settings)}
    return person.visit()._replace(schedulable=schedulable)
