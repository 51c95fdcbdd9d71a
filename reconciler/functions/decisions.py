"""An approver's decisions about a finding. They are recorded in the store, and none changes Azure."""

from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

import azure.functions as func
import msgspec

from reconciler.changes.proposal import is_opted_in_to_scheduled
from reconciler.functions.host import current_wiring
from reconciler.functions.replies import Handler, ProblemError, json_reply
from reconciler.functions.requests import as_bad_request, body_of, only_parameters
from reconciler.functions.routes import requested_record
from reconciler.functions.sign_in import SignedInUser, signed_in
from reconciler.ledger.acknowledgements import AcknowledgementIndex
from reconciler.ledger.page_history import standing_of
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import ids
from reconciler.model.end_dates import over_a_year, parse_end
from reconciler.model.findings import Finding
from reconciler.model.ledger import Status
from reconciler.model.removals import SCHEDULABLE
from reconciler.model.settings import SCHEDULED, Settings
from reconciler.model.text import one_line
from reconciler.reports.visit import LONGEST_REASON
from reconciler.setup.wiring import Wiring
from reconciler.transport.json_text import decode
from reconciler.triage import accepting

_STALE = "The finding, or a decision about it, has changed since you loaded it."


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    reason: str
    until: str
    over_a_year: bool = False


class _Withdrawal(msgspec.Struct, forbid_unknown_fields=True):
    reason: str = ""


_DECISION, _WITHDRAWAL = msgspec.json.Decoder(_Decision), msgspec.json.Decoder(_Withdrawal)


class _Case(NamedTuple):
    """An open finding, as the approver saw it."""

    wiring: Wiring
    records: StoreSnapshot
    finding: Finding
    by: str


def _by_an_approver(decide: Callable[[func.HttpRequest, _Case], dict[str, object]]) -> Handler:
    @signed_in
    def handle(request: func.HttpRequest, person: SignedInUser) -> func.HttpResponse:
        if not person.is_approver:
            raise ProblemError(HTTPStatus.FORBIDDEN, "Only an approver may decide about a finding.")
        only_parameters(request)
        wiring = current_wiring()
        records = wiring.records()
        record = requested_record(request, records)
        if record.status is Status.RESOLVED:
            raise ProblemError(HTTPStatus.CONFLICT, "This finding has been resolved meanwhile.")
        version = standing_of(record, AcknowledgementIndex(records.all_acknowledged, records.now)).version
        if request.headers.get("If-Match", version).strip('"') != version:
            raise ProblemError(HTTPStatus.PRECONDITION_FAILED, _STALE)
        try:
            result = decide(request, _Case(wiring, records, record.finding, person.label))
        except accepting.OvertakenError:
            raise ProblemError(HTTPStatus.PRECONDITION_FAILED, _STALE) from None
        return json_reply({"format_version": 1, "id": record.finding.id, **result})

    return handle


@_by_an_approver
def acknowledge(request: func.HttpRequest, case: _Case) -> dict[str, object]:
    until, reason = _decision(request, case.records.now)
    added = accepting.replace_acknowledgement(case.wiring, case.records, case.finding, until, reason, case.by)
    return {"acknowledgement": added}


@_by_an_approver
def withdraw(request: func.HttpRequest, case: _Case) -> dict[str, object]:
    reason = _withdrawal(request)
    accepting.withdraw(case.wiring, [case.finding], reason, case.by, case.wiring.clock(), case.records)
    return {"acknowledgement": None}


@_by_an_approver
def schedule_removal(request: func.HttpRequest, case: _Case) -> dict[str, object]:
    if not is_opted_in_to_scheduled(case.finding, case.wiring.settings, case.records.hierarchy):
        raise ProblemError(HTTPStatus.FORBIDDEN, f'changes.remove does not opt in to "{SCHEDULED}" for this scope.')
    return _with_removal(case, *_decision(request, case.records.now))


@_by_an_approver
def cancel_removal(request: func.HttpRequest, case: _Case) -> dict[str, object]:
    return _with_removal(case, None, _withdrawal(request))


def may_be_scheduled(finding: Finding, records: StoreSnapshot, settings: Settings) -> bool:
    """Whether a page offers it. The scheduler's own gates decide."""
    is_removable = finding.kind in SCHEDULABLE and ids.is_assignment(finding.assignment_id or "")
    return is_removable and not finding.protected and is_opted_in_to_scheduled(finding, settings, records.hierarchy)


def _with_removal(case: _Case, due: datetime | None, reason: str) -> dict[str, object]:
    scheduler = accepting.removal_scheduler(case.wiring, lambda _: due, lambda _: reason, by=case.by)
    [outcome] = scheduler.apply([case.finding.id]).outcomes
    if outcome.holds:
        first = outcome.holds[0]
        raise ProblemError(HTTPStatus.CONFLICT, f"It is blocked: {first.why.rstrip('.')}.", gate=first.gate)
    return {"detail": outcome.detail}


def _decision(request: func.HttpRequest, now: datetime) -> tuple[datetime, str]:
    with as_bad_request("the body"):
        decision = decode(body_of(request), _DECISION)
    with as_bad_request("until"):
        until = parse_end(decision.until, now)
    if not (reason := _reason(decision.reason)):
        raise ProblemError(HTTPStatus.BAD_REQUEST, "give one", "reason")
    if not decision.over_a_year and (distance := over_a_year(until, now)):
        detail = f'{distance}. If that is meant, also send "over_a_year": true'
        raise ProblemError(HTTPStatus.BAD_REQUEST, detail, "until", to_confirm=distance)
    return until, reason


def _withdrawal(request: func.HttpRequest) -> str:
    with as_bad_request("the body"):
        return _reason(decode(body_of(request).strip() or b"{}", _WITHDRAWAL).reason)


def _reason(text: str) -> str:
    if len(reason := one_line(text).strip()) > LONGEST_REASON:
        raise ProblemError(HTTPStatus.BAD_REQUEST, f"it may have at most {LONGEST_REASON:,} characters", "reason")
    return reason
