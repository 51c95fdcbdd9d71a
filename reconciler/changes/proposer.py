"""Makes the proposal of a change from what the store holds, with no look at Azure."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reconciler.changes.proposal import Proposal, is_opted_in, opt_in_for
from reconciler.evidence.claims.states import gap_for
from reconciler.evidence.claims.view import StateView
from reconciler.ledger import watch
from reconciler.ledger.acknowledgements import by_finding_and_grant, holding_back, keeping
from reconciler.ledger.history import ChangeHistory
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import ids
from reconciler.model.changes import Action
from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding
from reconciler.model.ledger import Record
from reconciler.model.live import Target
from reconciler.model.settings import Settings
from reconciler.model.states import StateRecord, StateStatus


class Proposer:
    def __init__(self, records: StoreSnapshot, history: ChangeHistory, settings: Settings) -> None:
        self.records = records
        self.history = history
        self._settings = settings
        self._states = StateView(records.states, {})
        self._acknowledged = by_finding_and_grant(records.all_acknowledged, records.now)
        self._kept = by_finding_and_grant(records.kept, records.now)
        self._harms = tuple(history.harms)

    def propose(self, record: Record, action: Action, *, unattended: bool, scopes: Sequence[str] = ()) -> Proposal:
        finding, hierarchy = record.finding, self.records.hierarchy
        ledger = self.records.by_root[finding.root]
        latest = watch.coverage_of(Target(finding.scope), ledger)
        whole = watch.coverage_of(Target(finding.root), ledger) or latest
        bearing = states_bearing_on(finding, self._states)
        gaps = [*(latest.gaps if latest else ()), *state_gaps(self._states, bearing)]
        proposal = Proposal(
            record=record,
            action=action,
            unattended=unattended,
            now=self.records.now,
            settings=self._settings,
            gaps=tuple(dict.fromkeys(gaps)),
            states=bearing,
            acknowledgement=holding_back(finding, self._acknowledged, self.records.now),
            kept=keeping(record, self._kept, self.records.now),
            history=tuple(self.history.of_grant(finding.grant)),
            harms=self._harms,
            scopes=tuple(scopes),
            is_in_scope=not scopes or bool(hierarchy.within(finding.scope, scopes)),
            assignments_in_root=whole.assignments if whole else 0,
        )
        opt_in = opt_in_for(action, self._settings)
        return replace(
            proposal, is_opted_in=is_opted_in(proposal.opt_in_kind, finding, opt_in, self._settings, hierarchy)
        )


def roots_of(finding: Finding) -> list[str]:
    """Its own root, and its cover's."""
    scopes = [finding.scope, finding.related.scope] if finding.related else [finding.scope]
    return sorted({ids.root_of(ids.normalize(scope)) for scope in scopes})


def states_bearing_on(finding: Finding, view: StateView) -> tuple[StateRecord, ...]:
    """A state is read only once it has changed, so one that cannot be read may claim anything by now."""
    unreadable = (each for each in view.records if each.status is StateStatus.UNREADABLE)
    return tuple(dict.fromkeys([*(each for root in roots_of(finding) for each in view.unsettled(root)), *unreadable]))


def state_gaps(view: StateView, bearing: Iterable[StateRecord]) -> list[Gap]:
    return [*(gap_for(each) for each in bearing if each.is_lost), *view.gaps_in(())]
