"""`remediate`: the changes that the settings opt in, made with no person watching."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.changes import gates
from reconciler.changes.changer import Changer, Run, preview_of
from reconciler.changes.proposal import Proposal, is_current, planned_for, removal_for
from reconciler.changes.proposer import Proposer
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import tags
from reconciler.model.changes import Action, ChangeReport, PlannedRemoval, Stage
from reconciler.model.filters import Filters
from reconciler.model.findings import Kind
from reconciler.model.ledger import Record
from reconciler.model.settings import UNATTENDED_REMOVAL
from reconciler.model.text import span

# A run stays well inside the Functions timeout. What is left waits for the next.
_LONGEST_RUN = timedelta(minutes=20)
# A channel that has not been served for this long has been taken out of the settings.
_CHANNEL_FORGOTTEN_AFTER = timedelta(days=30)


@dataclass(frozen=True)
class Remediation:
    changer: Changer
    has_channels: bool

    def preview(self) -> ChangeReport:
        """What a run would do. It stores nothing, and reads Azure only for what the store's evidence lets through."""
        proposer = self.changer.proposer()
        # With no grace, a run removes what it has just planned, and its preview has to say so.
        removals, _ = self._removals(proposer, record_notices=not self.changer.scanner.settings.changes.grace)
        report = ChangeReport(problems=[str(gap) for gap in proposer.records.damaged])
        removed_today = proposer.history.unattended_removals_since(proposer.records.now - gates.DAY)
        removed: set[str] = set()
        for proposal in self.changer.in_turn([*removals, *self._tags(proposer)], "Checking"):
            if proposal.finding.id in removed:
                continue
            proposal = replace(proposal, removed_today=removed_today + len(removed))
            is_held = gates.holds(proposal, but=gates.READ_AGAIN)
            outcome = preview_of(proposal if is_held else self.changer.examined(proposal))
            if outcome.is_ready and proposal.action.removes:
                removed.add(outcome.finding_id)
            report.outcomes.append(outcome)
        return report

    def run(self, confirmed: frozenset[str] | None = None) -> ChangeReport:
        """Plans removals, and makes the changes that are due. `confirmed` keeps it to those that a person agreed to."""
        with self.changer.run() as run:
            if self.changer.scanner.settings.changes.remove:
                # The grace period starts now, and a slow clock would shorten it.
                self.changer.azure.set_clock()
            proposer = self.changer.proposer(run.history)
            removals, planned = self._removals(proposer, record_notices=True)
            self.changer.scanner.store.planned.update(lambda _: planned)
            self._carry_out(run, [*removals, *self._tags(proposer)], confirmed)
            held = _held_on_their_day(removals, run.report)
            self.changer.scanner.store.planned.update(lambda _: planned | held)
            run.report.problems.extend(str(gap) for gap in proposer.records.damaged)
        return run.report

    def _carry_out(self, run: Run, proposals: list[Proposal], confirmed: frozenset[str] | None) -> None:
        clock = self.changer.scanner.clock
        deadline = clock() + _LONGEST_RUN
        removed_today = run.history.unattended_removals_since(clock() - gates.DAY)
        removed: set[str] = set()
        for proposal in self.changer.in_turn(proposals, "Changing"):
            if proposal.finding.id in removed:
                continue
            proposal = replace(proposal, removed_today=removed_today)
            # The store's word on locks and gaps may be an hour old, so fresh evidence decides those.
            if gates.holds(proposal, but=gates.READ_AGAIN):
                run.report.outcomes.append(preview_of(proposal))
            elif clock() >= deadline:
                run.report.problems.append(
                    f"The run stopped after {span(_LONGEST_RUN)}. The next run continues with the rest."
                )
                return
            elif run.may_go_on():
                run.attempt(replace(proposal, confirmed=confirmed))
                removed |= {each.finding_id for each in run.report.outcomes[-1:] if each.stage is Stage.DONE}
                if proposal.action.removes:
                    removed_today = run.history.unattended_removals_since(clock() - gates.DAY)

    def _removals(
        self, proposer: Proposer, *, record_notices: bool
    ) -> tuple[list[Proposal], dict[str, PlannedRemoval]]:
        """The possible removals, oldest first and with the day that each notice named, and their plans by finding."""
        records, grace = proposer.records, self.changer.scanner.settings.changes.grace
        noticed, has_channels = self._notices(records.now)
        proposals, planned = [], {}
        candidates = {each.finding.id: each for each in records.matching(Filters(kinds=UNATTENDED_REMOVAL))}
        candidates |= {key: records.recorded[key] for key in records.scheduled}
        for record in sorted(candidates.values(), key=_age):
            finding = record.finding
            proposal = proposer.propose(record, removal_for(finding.kind), unattended=True)
            if removal := records.scheduled.get(finding.id):
                proposal = replace(proposal, due=noticed.get(removal.key) if has_channels else removal.due)
            elif record.is_established and not gates.holds(proposal, but=gates.PASSING):
                plan = planned_for(record, records.planned.get(finding.id), records.now)
                if record_notices and not has_channels and plan.recorded_due is None:
                    plan = replace(plan, recorded_due=records.now + grace)
                planned[finding.id] = plan
                if named := noticed.get(plan.key) or (None if has_channels else plan.recorded_due):
                    # A grace period that has been made longer since the notice counts. A shorter one does not.
                    proposal = replace(proposal, due=max(named, plan.since + grace))
            elif (before := records.planned.get(finding.id)) and _outlasts_a_failure(before, proposal, records):
                planned[finding.id] = before
            proposals.append(proposal)

        due = (each for each in proposals if each.is_opted_in and each.due and each.due <= records.now)
        due_by_root = Counter(each.finding.root for each in due)
        proposals = [replace(each, due_in_root=due_by_root[each.finding.root]) for each in proposals]
        surges = {each.finding.id: objection[0] for each in proposals if (objection := gates.no_surge(each))}
        return proposals, {key: replace(plan, surge=surges.get(key, "")) for key, plan in planned.items()}

    def _notices(self, now: datetime) -> tuple[Mapping[str, datetime], bool]:
        """The latest day that any channel was told, and whether there is a channel, here or where alerts are sent."""
        channels, damaged = self.changer.scanner.store.all_delivered()
        noticed: dict[str, datetime] = {}
        for channel in channels:
            for key, due in channel.planned.items():
                noticed[key] = max(due, noticed.get(key, due))
        in_use = any(each.checked_at and now - each.checked_at < _CHANNEL_FORGOTTEN_AFTER for each in channels)
        return noticed, self.has_channels or in_use or bool(damaged)

    def _tags(self, proposer: Proposer) -> list[Proposal]:
        opt_in = self.changer.scanner.settings.changes.tag
        if opt_in is None:
            return []
        found = proposer.records.matching(Filters(kinds=tuple(map(Kind, opt_in.kinds)), scopes=opt_in.scopes))
        untagged = (each for each in sorted(found, key=_age) if not tags.is_tagged(each.finding.description))
        return [proposer.propose(each, Action.TAG, unattended=True) for each in untagged]


def _held_on_their_day(proposals: list[Proposal], report: ChangeReport) -> dict[str, PlannedRemoval]:
    """Why scheduled removals that are due were not made, for the alert that gives the command."""
    outcomes = {each.finding_id: each for each in report.outcomes if each.action.removes and each.is_refusal}
    return {
        each.finding.id: PlannedRemoval(removal.key, each.now, held=why)
        for each in proposals
        if (removal := each.scheduled) and each.is_opted_in and not gates.reminded(each)
        if (outcome := outcomes.get(each.finding.id))
        if (why := outcome.holds[0].why if outcome.holds else outcome.detail)
    }


def _age(record: Record) -> tuple[datetime, datetime, str]:
    return record.opened_at or record.first_seen, record.finding.created_on or record.first_seen, record.finding.id


def _outlasts_a_failure(planned: PlannedRemoval, proposal: Proposal, records: StoreSnapshot) -> bool:
    """Whether a plan stays although a look-up failed. That is no reason to start its grace period again."""
    is_otherwise_free = not gates.holds(proposal, but=(*gates.PASSING, *gates.NEEDING_LOOKUPS))
    return is_otherwise_free and is_current(planned, proposal.record) and records.lacks_lookups(proposal.finding)
