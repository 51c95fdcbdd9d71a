"""The scan that a change rests on. In a bulk change, one scan of a subscription serves its findings for a minute."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from msgspec.structs import replace

from reconciler.changes.proposer import roots_of
from reconciler.evidence.claims.view import StateView
from reconciler.evidence.live.cache import is_fresh
from reconciler.evidence.live.from_azure import AzureLive
from reconciler.ledger.watch import coverage_of
from reconciler.model import ids
from reconciler.model.findings import Finding
from reconciler.model.ledger import ClaimHistory
from reconciler.model.live import Schedule, Target
from reconciler.rules.assess import AssessedTarget, assess
from reconciler.rules.evidence import Evidence
from reconciler.rules.matching import MatchedReading
from reconciler.scan.gathering import Gatherer, Readings

_KEPT = timedelta(minutes=1)
# Fewer are quicker one at a time.
_BULK = 10


@dataclass(frozen=True)
class Examination:
    """A fresh assessment of the scope in which a change is to be made."""

    assessed: AssessedTarget
    readings: Readings
    history: ClaimHistory

    @property
    def matched(self) -> MatchedReading:
        return self.assessed.grants.matched

    @cached_property
    def schedules(self) -> dict[str, list[Schedule]]:
        """PIM's rows, by principal."""
        found: dict[str, list[Schedule]] = {}
        for each in (*(self.matched.live.eligibilities or ()), *(self.matched.live.active_schedules or ())):
            found.setdefault(each.grant.principal, []).append(each)
        return found

    def finding_about(self, recorded: Finding) -> Finding | None:
        return self.assessed.grants.finding_about(recorded.assignment_id)


class Examiner:
    """Makes the examinations of one run of changes. It has a gatherer and no scanner, so it cannot record."""

    def __init__(self, gatherer: Gatherer, azure: AzureLive) -> None:
        self.gatherer = gatherer
        self.azure = azure
        self._in_bulk: set[str] = set()
        self._shared: dict[str, Examination] = {}

    def expect(self, findings: Iterable[Finding]) -> None:
        """Nothing that was read before counts any more."""
        self._in_bulk = {root for root, number in Counter(each.root for each in findings).items() if number >= _BULK}
        self._shared = {}

    def of(self, recorded: Finding, callers: Sequence[str]) -> Examination:
        """A shared one is used only where it has the finding, and the states, PIM and owners still agree with it."""
        # A list of PIM for one principal leaves out its groups' rows.
        only_for = "" if recorded.related and recorded.related.through else recorded.principal_id
        shared = self._shared_for(recorded, callers) if only_for and recorded.root in self._in_bulk else None
        if shared and self._still_holds(shared, recorded):
            return shared
        return self._examined(Target(ids.tidy(recorded.scope)), callers, only_for)

    def _shared_for(self, recorded: Finding, callers: Sequence[str]) -> Examination | None:
        now, root = self.gatherer.clock(), recorded.root
        self._shared = {
            key: each for key, each in self._shared.items() if is_fresh(each.matched.live.read_at, now, _KEPT)
        }
        if root not in self._shared:
            watched = coverage_of(Target(recorded.scope), self.gatherer.store.ledger(root).read())
            if watched is None:
                return None
            self._shared[root] = self._examined(Target(watched.scope), callers)
        return self._shared[root]

    def _still_holds(self, shared: Examination, recorded: Finding) -> bool:
        finding, matched = shared.finding_about(recorded), shared.matched
        if (
            not shared.assessed.verdict.coverage.complete
            or finding is None
            or finding.id != recorded.id
            or finding.pending
        ):
            return False
        # Whether a management group still lies above the subscription shows only in a new list.
        if len(roots := roots_of(finding)) > 1:
            return False
        states = self.gatherer.index.refresh(roots)
        if not states.claims_the_same(shared.readings.states, roots):
            self._shared.pop(recorded.root)
            return False
        scope, principal = ids.normalize(recorded.scope), recorded.principal_id
        now = self.azure.schedules_of(recorded.scope, principal)
        before = (
            each
            for each in shared.schedules.get(principal, ())
            if matched.is_above(each.grant.scope, scope) or matched.is_above(scope, each.grant.scope)
        )
        return now is not None and set(now) == set(before) and self._has_no_owner(shared, finding, states)

    def _has_no_owner(self, shared: Examination, finding: Finding, states: StateView) -> bool:
        live = shared.matched.live
        own = [each for each in live.assignments or () if each.id == finding.assignment_id]
        alone = MatchedReading(replace(live, assignments=own, eligibilities=[], active_schedules=[]), ())
        self.azure.forget_owners()
        directory, hierarchy = shared.readings.directory, shared.assessed.evidence.lookups.hierarchy
        lookups = replace(self.azure.look_up(alone, states), directory=directory, hierarchy=hierarchy)
        lookups = replace(lookups, roles={**lookups.roles, **shared.readings.roles.current})
        grants = assess(alone, Evidence(lookups=lookups), self.gatherer.settings).grants
        return bool(own) and not lookups.gaps and not grants.of(own[0]).ownership.protection

    def _examined(self, target: Target, callers: Sequence[str], only_for: str = "") -> Examination:
        gatherer = self.gatherer
        self.azure.forget_owners()
        readings = gatherer.read([target], gatherer.index.stored(), principal=only_for, callers=callers)
        gathered = gatherer.gather(readings.live[0], readings)
        return Examination(assess(gathered.matched, gathered.evidence, gatherer.settings), readings, gathered.history)
