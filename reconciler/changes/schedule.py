"""Sets, puts off or cancels the removal of findings on a later day. It records that, and changes nothing in Azure."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.changes import gates
from reconciler.changes.proposal import Proposal, is_opted_in_to_scheduled
from reconciler.changes.proposer import Proposer
from reconciler.ledger.edits import ending, set_removals
from reconciler.ledger.journal import read_journal
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import shell
from reconciler.model.changes import Action, Blocker, ChangeReport, Outcome, Stage
from reconciler.model.findings import substance
from reconciler.model.ledger import Record
from reconciler.model.removals import RemovalEnd, ScheduledRemoval, removal_of
from reconciler.model.settings import SCHEDULED, Settings
from reconciler.model.text import last_moment
from reconciler.store.store import Store

_TO_CANCEL = (gates.within_scope, gates.as_confirmed)
_TO_SCHEDULE = (gates.changeable, gates.schedulable, *_TO_CANCEL, gates.not_owned, gates.not_acknowledged)
_OVERTAKEN = Blocker("as-confirmed", "a scan has just changed the finding", "look at it again")


@dataclass(frozen=True)
class RemovalScheduler:
    store: Store
    settings: Settings
    clock: Callable[[], datetime]
    _: KW_ONLY
    # Gives a finding's id the time of its removal, or None to cancel that.
    due_for: Callable[[str], datetime | None]
    reason_for: Callable[[str], str]
    # Who decides. It is asked only when something is recorded.
    who: Callable[[], str]
    scopes: Sequence[str] = ()

    def preview(self, finding_ids: Sequence[str]) -> ChangeReport:
        return ChangeReport(outcomes=[outcome for _, outcome in self._decided(finding_ids, None)])

    def apply(self, finding_ids: Sequence[str], confirmed: frozenset[str] | None = None) -> ChangeReport:
        """`confirmed` has the keys of the preview that a person agreed to."""
        decided, now, who = self._decided(finding_ids, confirmed), self.clock(), self.who()
        ready = {record.finding.assignment_id: record.finding for record, outcome in decided if outcome.is_ready}

        def removal_for(record: Record) -> ScheduledRemoval | None:
            shown = ready.get(record.finding.assignment_id)
            if shown is None or (shown.id == record.finding.id and substance(shown) != substance(record.finding)):
                return None
            due, reason = self.due_for(shown.id), self.reason_for(shown.id)
            if due is None:
                return ending(RemovalEnd("cancelled", now, reason, who))(record)
            return removal_of(shown, due, reason, who, now)

        done = set_removals(self.store, ready.values(), removal_for, self.settings.history_kept)
        outcomes = [self._after(each, each.finding_id in done) if each.is_ready else each for _, each in decided]
        return ChangeReport(run="", outcomes=outcomes)

    def _decided(self, finding_ids: Sequence[str], confirmed: frozenset[str] | None) -> list[tuple[Record, Outcome]]:
        records = StoreSnapshot(self.store, self.settings, self.clock())
        proposer = Proposer(records, read_journal(self.store)[0], self.settings)
        chosen = {record.finding.id: record for record in map(records.get, finding_ids)}
        decided = []
        for key, record in chosen.items():
            action = Action.CANCEL if self.due_for(key) is None else Action.SCHEDULE
            proposal = proposer.propose(record, action, unattended=False, scopes=self.scopes)
            decided.append((record, self._outcome(replace(proposal, confirmed=confirmed), records)))
        return decided

    def _outcome(self, proposal: Proposal, records: StoreSnapshot) -> Outcome:
        finding, before = proposal.finding, proposal.record.scheduled
        due, noted = self.due_for(finding.id), proposal.acknowledgement
        if due is None:
            holds = gates.holds_among(_TO_CANCEL, proposal)
            detail = f"It was to be removed {before}." if before else "No removal is scheduled."
            is_needless = before is None
        else:
            # An acknowledgement that is over by then does not stand in the way.
            outlasting = noted if noted and noted.until > due else None
            holds = gates.holds_among(_TO_SCHEDULE, replace(proposal, acknowledgement=outlasting))
            how = (
                "`remediate` then removes it"
                if is_opted_in_to_scheduled(finding, self.settings, records.hierarchy)
                else "An alert will then give you the command to run, because changes.remove "
                f'does not include "{SCHEDULED}" there'
            )
            instead = f" It was to be removed {before}." if before else ""
            detail = f"It is to be removed after {last_moment(due)}. {how}.{instead}"
            is_needless = before is not None and _is_as_asked(before, due, self.reason_for(finding.id))
        return replace(
            proposal.outcome,
            holds=holds,
            detail=detail,
            stage=Stage.DONE if is_needless and not holds else None,
            needless=is_needless and not holds,
        )

    def _after(self, outcome: Outcome, is_done: bool) -> Outcome:
        if not is_done:
            return replace(outcome, holds=(_OVERTAKEN,))
        cancel = shell.own_command(self.store.location, "remove", outcome.finding_id, "--cancel", "--yes")
        return replace(outcome, stage=Stage.DONE, undo=cancel if outcome.action is Action.SCHEDULE else None)


def _is_as_asked(removal: ScheduledRemoval, due: datetime, reason: str) -> bool:
    return not removal.from_description and removal.reason == reason and abs(removal.due - due) < timedelta(minutes=1)
