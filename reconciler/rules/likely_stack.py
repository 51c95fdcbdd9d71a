"""Which stack should own a grant: the one that grants such access already, else the one that manages its scope."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import chain, starmap

from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.basis import FixFacts
from reconciler.model.claims import Claim
from reconciler.model.findings import Finding
from reconciler.model.text import listed
from reconciler.rules.evidence import Evidence

_NONE_NEAR = "no state manages its scope, or has a grant near it"
_States = Mapping[str, set[str]]


def with_holding_stack(finding: Finding) -> Finding | None:
    """For a finding about something that a state holds or held."""
    if not (states := finding.own_states):
        return None
    if isinstance(finding.basis, FixFacts) and finding.basis.claims:
        states[0] = finding.basis.claims[finding.basis.keeper].state or states[0]
    return replace(finding, likely_stack=states[0], likely_stack_reason="it declares the grant")


class StackFinder:
    """For the findings of one root."""

    def __init__(self, evidence: Evidence) -> None:
        self._states = evidence.states
        self._place = evidence.lookups.place
        self._answers: dict[tuple[str, str], tuple[str | None, str, str]] = {}

    def placed(self, finding: Finding) -> Finding:
        if held := with_holding_stack(finding):
            return held
        principal = finding.principal_id.lower()
        # All principals that no state knows get the same answer.
        key = ids.normalize(finding.scope), principal if principal in self._by_principal else ""
        if key not in self._answers:
            self._answers[key] = self._likely(*key, is_person=finding.principal_type in ("User", "Group"))
        stack, reason, near = self._answers[key]
        basis = replace(finding.basis, stack_near=near) if near and finding.basis else finding.basis
        return replace(finding, likely_stack=stack, likely_stack_reason=reason, basis=basis)

    def _likely(self, scope: str, principal: str, *, is_person: bool) -> tuple[str | None, str, str]:
        """The state, the reason, and where its grants are if being the nearest is all that speaks for it."""
        path, held = ids.path_up(scope), self._by_principal.get(principal, [])
        # Whoever made a subscription has seldom made what lies in it.
        made = next((each for each in path[:-1] or path if each in self._managers), "")
        managers, knowing = self._managers.get(made, set()), {each.state for each in held}
        here = {each.state for each in held if each.grant.scope == scope}

        def answer(states: set[str], why: str) -> tuple[str | None, str]:
            nearest = (each for each, _, _ in self._with_grants(path))
            for better in chain((here, knowing, managers, self._for_access), nearest if states <= managers else ()):
                if len(states) == 1:
                    break
                states = states & better or states
            return _answer(states, why)

        def options() -> Iterator[tuple[set[str], str]]:
            on_scope = self._grants_on.get(scope, set())
            # On a shared registry, say, each application's stack grants to its own identity.
            is_shared = on_scope and not is_person and on_scope.isdisjoint(knowing | managers | self._for_access)
            if is_shared and len(knowing) == 1:
                yield knowing, "has the principal's other grants"
            if on_scope:
                yield on_scope, f"has grants on {self._place(scope)}"
            for place in path[:-1]:
                if there := {each.state for each in held if ids.contains(place, each.grant.scope)}:
                    yield there, f"has grants for the principal in {self._place(place)}"
            is_for_others = managers and managers.isdisjoint(self._granting) and len(self._for_access) == 1
            if is_for_others and self._for_access <= knowing:
                yield self._for_access, "has the principal's other grants"
            if managers:
                yield managers, f"manages {self._place(made)}"

        # A tie is passed over for the next rule that has an answer.
        ties = []
        for state, reason in starmap(answer, options()):
            if state:
                return state, reason, ""
            ties.append((state, reason, ""))
        nearest = ((*answer(states, why), place) for states, why, place in self._with_grants(path) if states)
        return next(chain(ties, nearest), (None, _NONE_NEAR, ""))

    @cached_property
    def _by_principal(self) -> Mapping[str, list[Claim]]:
        found = defaultdict(list)
        for claim in self._states.claims:
            found[claim.grant.principal].append(claim)
        return found

    @cached_property
    def _granting(self) -> set[str]:
        return {each.state for each in self._states.claims}

    @cached_property
    def _for_access(self) -> set[str]:
        """The states that have grants, and make nothing to grant on."""
        managed = self._states.managed()
        return {state for state in self._granting if not managed.get(state)}

    def _with_grants(self, path: list[str]) -> Iterator[tuple[set[str], str, str]]:
        for place in path:
            yield self._grants_on.get(place, set()), f"has grants on {self._place(place)}", place
            yield self._grants_below.get(place, set()), f"has grants in {self._place(place)}", place
        yield self._above(path[-1]), f"has grants above {self._place(path[-1])}", ids.TENANT

    def _above(self, root: str) -> set[str]:
        return {state for other, states in self._by_root.items() if other != root for state in states}

    @cached_property
    def _by_root(self) -> _States:
        return {place: states for place, states in self._grants_on.items() if place == ids.root_of(place)}

    @cached_property
    def _managers(self) -> _States:
        found = defaultdict(set)
        for state, scopes in self._states.managed().items():
            for scope in scopes:
                found[scope].add(state)
        return found

    @cached_property
    def _grants_on(self) -> _States:
        found = defaultdict(set)
        for claim in self._states.claims:
            found[claim.grant.scope].add(claim.state)
        return found

    @cached_property
    def _grants_below(self) -> _States:
        found: dict[str, set[str]] = defaultdict(set)
        for scope, states in self._grants_on.items():
            for place in ids.path_up(scope)[1:]:
                found[place] |= states
        return found


def _answer(states: Collection[str], why: str) -> tuple[str | None, str]:
    if len(states) == 1:
        return next(iter(states)), f"it {why}"
    return None, f"a tie: each of {listed(sorted(states))} {why}"
