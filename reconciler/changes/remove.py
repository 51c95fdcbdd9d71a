"""Removes or tags the findings that a person has chosen."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta

from msgspec.structs import replace

from reconciler.changes.changer import Changer, preview_of
from reconciler.changes.operations import LONGEST_WAIT
from reconciler.changes.proposal import Proposal, key_of, removal_for
from reconciler.changes.proposer import Proposer
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model.changes import Action, ChangeReport
from reconciler.model.filters import Filters, refuse_ambiguous_names
from reconciler.model.findings import Finding
from reconciler.model.ledger import Record
from reconciler.model.settings import CHANGEABLE


def select(records: StoreSnapshot, filters: Filters) -> list[str]:
    """The ids of the findings that match. With no kind given, only kinds that can be changed do."""
    chosen = [record.finding for record in records.matching(replace(filters, kinds=filters.kinds or CHANGEABLE))]
    refuse_ambiguous_names(filters, chosen)
    return [each.id for each in chosen]


@dataclass(frozen=True)
class Remover:
    changer: Changer
    _: KW_ONLY
    tag: bool
    scopes: Sequence[str] = ()
    by_filter: bool = False
    # Gives a finding's id the reason that the journal keeps.
    reason_for: Callable[[str], str] = lambda _: ""

    def keys_of(self, findings: Sequence[Finding]) -> frozenset[str]:
        """The keys that confirm these findings as they are, and not as a later scan may record them."""
        return frozenset(key_of(self._action_for(each), each) for each in findings)

    def preview(self, finding_ids: Sequence[str]) -> ChangeReport:
        proposals = self._proposals(self.changer.proposer(), finding_ids)
        shown = self.changer.in_turn(proposals, "Checking")
        return ChangeReport(outcomes=[preview_of(self.changer.examined(each)) for each in shown])

    def apply(
        self,
        finding_ids: Sequence[str],
        confirmed: frozenset[str] | None = None,
        wait: timedelta = LONGEST_WAIT,
        say: Callable[[str], None] = lambda _: None,
    ) -> ChangeReport:
        """Makes the changes. `confirmed` has the keys of the preview that a person agreed to."""
        with self.changer.run(wait, say) as run:
            proposals = self._proposals(self.changer.proposer(run.history), finding_ids)
            for proposal in self.changer.in_turn(proposals, "Changing"):
                if run.may_go_on():
                    run.attempt(replace(proposal, confirmed=confirmed))
        return run.report

    def apply_preview(self, shown: ChangeReport, wait: timedelta, say: Callable[[str], None]) -> ChangeReport:
        """Makes exactly the changes that were shown as ready. Those that were held back stay in the report."""
        report = self.apply([each.finding_id for each in shown.ready], shown.ready_keys, wait, say)
        report.outcomes.extend(each for each in shown.outcomes if each.holds)
        return report

    def _proposals(self, proposer: Proposer, finding_ids: Sequence[str]) -> list[Proposal]:
        records = {record.finding.id: record for record in map(proposer.records.get, finding_ids)}
        return [self._proposal(proposer, record) for record in records.values()]

    def _proposal(self, proposer: Proposer, record: Record) -> Proposal:
        proposal = proposer.propose(record, self._action_for(record.finding), unattended=False, scopes=self.scopes)
        return replace(proposal, by_filter=self.by_filter, reason=self.reason_for(record.finding.id))

    def _action_for(self, finding: Finding) -> Action:
        return Action.TAG if self.tag else removal_for(finding.kind)
