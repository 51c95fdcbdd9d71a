"""Records that a person accepts a grant, by an acknowledgement, an exemption or an adoption."""

from __future__ import annotations

import getpass
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING

from reconciler.changes.schedule import RemovalScheduler
from reconciler.ledger import events
from reconciler.ledger.acknowledgements import ADOPTED, AcknowledgementIndex, in_force
from reconciler.ledger.archive import ACKNOWLEDGEMENTS, archive
from reconciler.ledger.edits import ending, set_removals
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.logs import log
from reconciler.model.adoption import Adoption, Why
from reconciler.model.audit import AuditEvent
from reconciler.model.errors import ReadError, StoreError
from reconciler.model.filters import Filters
from reconciler.model.findings import Finding
from reconciler.model.ledger import Acknowledgement, Status
from reconciler.model.removals import RemovalEnd
from reconciler.model.settings import Exemption
from reconciler.model.terms import terms_decided
from reconciler.setup import exemptions
from reconciler.setup.wiring import Wiring
from reconciler.transport.files import holding

if TYPE_CHECKING:
    from reconciler.adopt.adopter import Adopter

_ByFinding = dict[str, Acknowledgement]
_KEPT_FOR = timedelta(days=365)


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "someone"


def current_user(wiring: Wiring) -> str:
    """Whoever is signed in to Azure, or else to this computer."""
    try:
        return wiring.azure.reader.api.caller().label
    except ReadError:
        return local_user()


class OvertakenError(Exception):
    """Someone else has decided about the finding in the meantime."""


def acknowledge(wiring: Wiring, decided: Iterable[tuple[Finding, datetime, str]], by: str, now: datetime) -> _ByFinding:
    """Silences each finding until its time, with its reason."""
    added = {
        finding.id: Acknowledgement(until, reason, by, now, terms_decided(finding))
        for finding, until, reason in decided
    }
    _update_acknowledgements(wiring, now, lambda before: in_force(before, now) | added)
    return added


def replace_acknowledgement(
    wiring: Wiring, seen: StoreSnapshot, finding: Finding, until: datetime, reason: str, by: str
) -> Acknowledgement:
    """Acknowledges a finding in the place of what `seen` has in force for it. Raises OvertakenError."""
    now = wiring.clock()
    added = Acknowledgement(until, reason, by, now, terms_decided(finding))

    def replaced(before: _ByFinding) -> _ByFinding:
        earlier = _as_seen(before, [finding], seen, now)
        # One grant can have two open findings, each with an acknowledgement of its own.
        ended = {key for key in earlier if key not in seen.recorded or seen.recorded[key].status is Status.RESOLVED}
        return {key: each for key, each in in_force(before, now).items() if key not in ended} | {finding.id: added}

    _update_acknowledgements(wiring, now, replaced)
    return added


def withdraw(
    wiring: Wiring, findings: Sequence[Finding], reason: str, by: str, now: datetime, seen: StoreSnapshot | None = None
) -> None:
    """Takes acknowledgements back, also those from when the grant had another kind of finding, or another id.

    Raises OvertakenError if they are no longer those that `seen` has.
    """
    told: list[str] = []

    def without(before: _ByFinding) -> _ByFinding:
        ended, index = _as_seen(before, findings, seen, now), AcknowledgementIndex(before, now)
        # One that was made for an earlier finding ends in the history of both.
        told[:] = sorted({*ended, *(each.id for each in findings if index.concerning(each))})
        return {key: each for key, each in before.items() if key not in ended}

    _update_acknowledgements(wiring, now, without)
    withdrawals = (AuditEvent(at=now, finding=key, event=events.WITHDRAWN, by=by, detail=reason) for key in told)
    archive(wiring.store, ACKNOWLEDGEMENTS, withdrawals, wiring.settings.history_kept)


def _as_seen(noted: _ByFinding, findings: Sequence[Finding], seen: StoreSnapshot | None, now: datetime) -> _ByFinding:
    """Those in force for the findings. Raises OvertakenError if `seen` has others."""

    def among(every: _ByFinding) -> _ByFinding:
        index = AcknowledgementIndex(every, now)
        return {key: each for finding in findings for key, each in index.concerning(finding).items()}

    found = among(noted)
    if seen and found != among(seen.all_acknowledged):
        raise OvertakenError
    return found


def removal_scheduler(
    wiring: Wiring,
    due_for: Callable[[str], datetime | None],
    reason_for: Callable[[str], str],
    scopes: Sequence[str] = (),
    by: str | None = None,
) -> RemovalScheduler:
    def who() -> str:
        return by or current_user(wiring)

    return RemovalScheduler(
        wiring.stored(), wiring.settings, wiring.clock, due_for=due_for, reason_for=reason_for, who=who, scopes=scopes
    )


def exempt_findings(wiring: Wiring, finding_ids: Sequence[str], terms: Exemption) -> int:
    """Exempts the assignment of each, and gives the number of exemptions that are new."""
    findings = [each.finding for each in map(wiring.records().get, finding_ids)]
    added = add_exemptions(wiring, [exemptions.for_finding(each, terms) for each in findings])
    keep(wiring, findings, "exempted")
    return added


def exempt_pattern(wiring: Wiring, filters: Filters, terms: Exemption) -> int:
    """Exempts whatever the filters match, now or later. Gives 0 if the settings have that exemption already."""
    known = [each.finding for each in wiring.records().recorded.values()] if wiring.settings.store else []
    return add_exemptions(wiring, [exemptions.for_pattern(filters, terms, known)])


def add_exemptions(wiring: Wiring, additions: Sequence[exemptions.Addition]) -> int:
    with holding(wiring.settings_file):
        data, added = exemptions.with_exemptions(wiring.settings_file, additions)
        wiring.replace_settings(data)
    return added


def renew_exemptions(wiring: Wiring, chosen: Collection[Exemption], last: date, approved_by: str | None) -> None:
    with holding(wiring.settings_file):
        wiring.replace_settings(exemptions.with_renewed(wiring.settings_file, chosen, last, approved_by))


def delete_exemptions(wiring: Wiring, named: Mapping[Exemption, str]) -> None:
    with holding(wiring.settings_file):
        wiring.replace_settings(exemptions.without(wiring.settings_file, named))


def keep(wiring: Wiring, findings: Iterable[Finding], how: str) -> None:
    """Holds unattended changes back until an edit to the code or the settings has been applied or deployed."""
    now, by, findings = wiring.clock(), local_user(), list(findings)
    added = {each.id: Acknowledgement(now + _KEPT_FOR, how, by, now, terms_decided(each)) for each in findings}
    try:
        if added:
            wiring.store.kept.update(lambda before: in_force(before, now) | added)
            lapse = ending(RemovalEnd("lapsed", now, f"it was {how}", by))
            set_removals(wiring.store, findings, lapse, wiring.settings.history_kept)
    except StoreError as error:
        log.warning("the store could not note this, so `remediate` may still remove what was %s: %s", how, error)


def keep_adopted(wiring: Wiring, adopter: Adopter, adoption: Adoption) -> None:
    adopted = {each.finding.id for stack in adoption.stacks for each in stack.adopted} | set(adoption.waiting)
    keep(wiring, (each for each in adopter.report.findings if each.id in adopted), ADOPTED)
    # No import is on its way for these any more.
    declined = {each.id for each in adoption.passed_over if each.why is Why.DECLINED} - adopted
    with suppress(StoreError):
        if declined:
            wiring.store.kept.update(
                lambda before: {key: e for key, e in before.items() if key not in declined or e.reason != ADOPTED}
            )


def _update_acknowledgements(wiring: Wiring, now: datetime, change: Callable[[_ByFinding], _ByFinding]) -> None:
    """Those that it drops go to the archive first, so that the history keeps them."""

    def archiving(before: _ByFinding) -> _ByFinding:
        after = change(before)
        lost = {key: each for key, each in before.items() if after.get(key) != each}
        archive(wiring.store, ACKNOWLEDGEMENTS, events.of_acknowledgements(lost, now), wiring.settings.history_kept)
        return after

    wiring.store.acknowledgements.update(archiving)
