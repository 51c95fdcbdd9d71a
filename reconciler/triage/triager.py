"""Carries out the decisions in a spreadsheet of findings. Each goes through the code of its own command."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from reconciler.changes.proposal import key_of
from reconciler.model.adoption import Adoption
from reconciler.model.changes import Action, ChangeReport
from reconciler.model.errors import ReconcilerError
from reconciler.model.report import Report
from reconciler.model.settings import Exemption
from reconciler.model.triage import Triage
from reconciler.setup import exemptions
from reconciler.setup.wiring import Wiring
from reconciler.triage import accepting
from reconciler.triage.sheet import Choice, Decision, read_decisions
from reconciler.triage.sorting import Chosen, row_of, sort_out

if TYPE_CHECKING:
    from reconciler.adopt.adopter import Adopter


class Triager:
    """Reads one sheet, and carries it out. Without `apply`, it only says what it would do."""

    def __init__(self, wiring: Wiring, sheet: str, *, apply: bool) -> None:
        self._wiring, self._sheet, self._apply = wiring, sheet, apply
        self._records, self._now = wiring.records(), wiring.clock()
        reasons = {key: each.finding.reason for key, each in self._records.recorded.items()}
        self._decisions = read_decisions(sheet, self._now, reasons)
        self.choices = {each.choice for each in self._decisions}

    def run(
        self, repos: Sequence[str], approved_by: str | None, *, has_exports: bool, say: Callable[[str], None]
    ) -> Triage:
        wiring = self._wiring
        settings_file = wiring.settings_file if Choice.EXEMPT in self.choices else None
        adopter = wiring.adopter() if Choice.ADOPT in self.choices else None
        fresh = adopter.report if adopter else self._fresh_scan(has_exports)
        chosen, done, left = sort_out(self._sheet, self._decisions, self._records, fresh, wiring.settings.exemptions)
        to_exempt, to_acknowledge = chosen[Choice.EXEMPT], chosen[Choice.ACK]
        additions = [exemptions.for_finding(finding, _terms(each, approved_by)) for each, finding in to_exempt]
        if settings_file and additions:
            # Only a trial: whatever can be refused is refused before anything is done.
            exemptions.with_exemptions(settings_file, additions)

        adoption = (
            self._adopt(adopter, repos, chosen[Choice.ADOPT]) if adopter and repos and chosen[Choice.ADOPT] else None
        )
        if self._apply and to_exempt:
            accepting.keep(wiring, (finding for _, finding in to_exempt), "exempted")
            accepting.add_exemptions(wiring, additions)
        if self._apply and to_acknowledge:
            decided = [(finding, each.until or self._now, each.reason) for each, finding in to_acknowledge]
            accepting.acknowledge(wiring, decided, accepting.current_user(wiring), self._now)
        later = [(each, finding) for each, finding in chosen[Choice.REMOVE] if each.until]
        at_once = [(each, finding) for each, finding in chosen[Choice.REMOVE] if not each.until]
        scheduled = self._schedule(later) if later else None
        removal = self._remove(at_once, say) if at_once else None

        return Triage(
            done=self._apply,
            exempted=[row_of(each, finding.headline, each.reason) for each, finding in to_exempt],
            acknowledged=[row_of(each, finding.headline, each.reason) for each, finding in to_acknowledge],
            adoption=adoption,
            removal=removal,
            scheduled=scheduled,
            done_already=done,
            left_alone=left,
        )

    def _fresh_scan(self, has_exports: bool) -> Report | None:
        # A store that was filled from exported files has no watch list, and no Azure to ask.
        if not self._decisions or not (self._records.watch or has_exports):
            return None
        return self._wiring.dry_scanner.scan(self._wiring.dry_scanner.settings.scopes)

    def _adopt(self, adopter: Adopter, repos: Sequence[str], chosen: Chosen) -> Adoption:
        # These need an extra, which may not be installed.
        from reconciler.adopt.adopter import AdoptionRequest
        from reconciler.adopt.run import AdoptionRun

        run = AdoptionRun(adopter, self._wiring.environment, apply=self._apply)
        adoption = run.adopt(repos, AdoptionRequest([finding.id for _, finding in chosen]))
        if self._apply:
            accepting.keep_adopted(self._wiring, adopter, adoption)
        return adoption

    def _schedule(self, chosen: Chosen) -> ChangeReport:
        rows = {finding.id: each for each, finding in chosen}
        scheduler = accepting.removal_scheduler(self._wiring, lambda key: rows[key].until, lambda key: rows[key].reason)
        if not self._apply:
            return scheduler.preview(list(rows))
        return scheduler.apply(list(rows), frozenset(key_of(Action.SCHEDULE, finding) for _, finding in chosen))

    def _remove(self, chosen: Chosen, say: Callable[[str], None]) -> ChangeReport:
        from reconciler.changes.remove import Remover
        from reconciler.changes.switch import stop_on_interrupt

        reasons, stop = {finding.id: each.reason for each, finding in chosen}, threading.Event()
        try:
            remover = Remover(self._wiring.changer(stop=stop), tag=False, reason_for=reasons.__getitem__)
            if not self._apply:
                return remover.preview(list(reasons))
            with stop_on_interrupt(stop):
                return remover.apply(list(reasons), remover.keys_of([finding for _, finding in chosen]), say=say)
        except ReconcilerError as error:
            # What the other rows did still has to be shown.
            return ChangeReport(problems=[f"Nothing was removed: {error}"])


def _terms(decision: Decision, approved_by: str | None) -> Exemption:
    return Exemption(reason=decision.reason, approved_by=approved_by, expires=exemptions.last_day(decision.until))
