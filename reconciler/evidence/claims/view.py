"""The states as one listing showed them, arranged for questions about one root."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property, partial

from reconciler.evidence.claims.states import bears_on, gap_for
from reconciler.model.claims import Claim
from reconciler.model.completeness import NO_STATES
from reconciler.model.coverage import Gap
from reconciler.model.states import StateRecord, StateStatus
from reconciler.rules.evidence import RolesInStates, StateEvidence

_ClaimsByDigest = Mapping[str, Mapping[str, list[Claim]]]


class StateView:
    def __init__(
        self,
        records: Sequence[StateRecord],
        claims: _ClaimsByDigest,
        managed: Callable[[StateRecord], frozenset[str]] = lambda _: frozenset(),
        roles: Callable[[Sequence[StateRecord]], RolesInStates] = lambda _: RolesInStates({}, {}, []),
    ) -> None:
        """`claims` is by digest and then by root. It has the states that reach the roots that were asked for."""
        self.records = records
        self._claims = claims
        self._unsettled = [each for each in records if each.lock or each.hides_locks or each.is_lost or each.suspect]
        # Each template deployment, with the state that holds it. Those of a copy protect too.
        by_rank = sorted(records, key=lambda record: not record.copy_of)
        self.deployments = {found: record for record in by_rank for found in record.deployments}
        self._has_states = any(each.status is not StateStatus.SKIPPED for each in records)
        # A cached method would make a cycle, and the claims would outlive the view.
        self._alike = cache(partial(_are_alike, {record.name: record for record in records}, claims))
        self._lineages = {record.name: record.lineage for record in records}
        self._by_root: dict[str, list[StateRecord]] = defaultdict(list)
        self._managed = managed
        self._roles = roles
        self._managing: dict[str, list[StateRecord]] = defaultdict(list)
        for record in records:
            for root in record.roots:
                self._by_root[root].append(record)
            for root in () if record.copy_of else record.managed_roots:
                self._managing[root].append(record)

    @property
    def claimed_roots(self) -> set[str]:
        return {root for root, records in self._by_root.items() if any(record.claims for record in records)}

    def count_in(self, roots: Collection[str]) -> int:
        """The claims of the states that reach the roots, loaded or not."""
        return sum(record.claims for record in self.records if not record.roots.isdisjoint(roots))

    def without_claims(self) -> "StateView":
        return StateView(self.records, {}, self._managed, self._roles)

    def digest(self, root: str) -> str:
        parts = [f"{record.digest} {record.copy_of}" for record in self._by_root.get(root, ()) if record.claims]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]

    def claims_the_same(self, other: "StateView", roots: Collection[str]) -> bool:
        """Whether both have the same claims in the roots, and the same template deployments anywhere."""
        return self.deployments.keys() == other.deployments.keys() and all(
            self.digest(root) == other.digest(root) for root in roots
        )

    def has_claims_of(self, roots: Collection[str]) -> bool:
        records = (record for root in roots for record in self._by_root.get(root, ()))
        return all(record.digest in self._claims for record in records if record.digest)

    def gaps_in(self, roots: Collection[str]) -> list[Gap]:
        lost = (record for record in self._unsettled if record.is_lost)
        gaps = [gap_for(record) for record in lost if record.is_new or not record.roots.isdisjoint(roots)]
        return gaps if self._has_states else [NO_STATES]

    def unsettled(self, root: str) -> list[StateRecord]:
        """The states that bear on the root, and are unreadable, suspect, locked or perhaps locked."""
        return [record for record in self._unsettled if bears_on(record, root)]

    def claims_in(self, roots: Collection[str], *, copies: bool = False) -> list[Claim]:
        found: list[Claim] = []
        for root in roots:
            for record in self._by_root.get(root, ()):
                if record.claims and bool(record.copy_of) == copies:
                    found += self._claims.get(record.digest, {}).get(root, ())
        return found

    @cached_property
    def roles(self) -> RolesInStates:
        """The custom roles of all states, whichever roots they reach."""
        return self._roles(self.records)

    def evidence(self, root: str, above: Collection[str] = ()) -> StateEvidence:
        unsettled = self.unsettled(root)
        return StateEvidence(
            claims=self.claims_in([root, *sorted(above)]),
            copied=self.claims_in([root], copies=True),
            locks={record.name: record.lock for record in unsettled if record.lock},
            lost=frozenset(record.name for record in unsettled if record.is_lost),
            gaps=tuple(self.gaps_in([root])),
            digest=self.digest(root),
            lineages=self._lineages,
            are_alike=self._alike,
            managed=lambda: {each.name: self._managed(each) for each in self._managing.get(root, ())},
        )


def _are_alike(by_name: Mapping[str, StateRecord], loaded: _ClaimsByDigest, one: str, other: str) -> bool:
    """One assignment at the same address in two states may well be a mistake. Most of a state is a migration."""
    first, second = by_name[one], by_name[other]
    held = [
        {(claim.address, claim.name) for claims in loaded.get(each.digest, {}).values() for claim in claims}
        for each in (first, second)
    ]
    shared = len(held[0] & held[1])
    has_more_in_common = shared > 1 or bool(first.managed_digest and first.managed_digest == second.managed_digest)
    return has_more_in_common and 2 * shared > min(map(len, held))
