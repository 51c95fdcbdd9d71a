"""Which team a grant belongs to: that of its state, else of its likely stack, else of its nearest scope."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.basis import FixFacts
from reconciler.model.findings import Finding
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.settings import Team
from reconciler.model.states import matches


class TeamFinder:
    def __init__(self, teams: Sequence[Team], hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._by_scope = {ids.normalize(scope): team.name for team in reversed(teams) for scope in team.scopes}
        # The pattern that spells out most of a name comes first, so `*` can stand for the rest.
        patterns = [(pattern, team.name) for team in teams for pattern in team.states]
        self._patterns = sorted(patterns, key=lambda pair: -len(pair[0].replace("*", "")))
        self._by_state: dict[str, str | None] = {}

    def __bool__(self) -> bool:
        return bool(self._by_scope or self._patterns)

    def of(self, states: Iterable[str], scope: str, stack_near: str = "") -> str | None:
        """`stack_near` is set where the state is only the nearest with any grant. A team's scope below that wins."""
        if not self:
            return None
        by_state = next(filter(None, map(self.of_state, states)), None)
        if by_state and not stack_near:
            return by_state
        nearest = self._hierarchy.nearest(scope, self._by_scope)
        if nearest is None or (by_state and self._hierarchy.within(stack_near, [nearest])):
            return by_state
        return self._by_scope[nearest]

    def of_state(self, name: str) -> str | None:
        if name not in self._by_state:
            self._by_state[name] = next((team for pattern, team in self._patterns if matches(name, [pattern])), None)
        return self._by_state[name]

    def with_team(self, finding: Finding) -> Finding:
        stack_near = finding.basis.stack_near if isinstance(finding.basis, FixFacts) else ""
        team = self.of(finding.stacks, finding.scope, stack_near)
        if team is None and finding.holders:
            team = next(
                filter(None, (self.of(filter(None, [each.stack]), each.scope) for each in finding.holders)), None
            )
        return finding if team == finding.team else replace(finding, team=team)
