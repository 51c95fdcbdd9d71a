"""Which findings and notices a channel gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reconciler.model.alerts import Channel
from reconciler.model.findings import Finding, Kind
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.settings import Route, Team
from reconciler.model.states import matches
from reconciler.model.teams import TeamFinder


class Subject(NamedTuple):
    """What a finding or a notice is about."""

    # None for a grant that is no finding.
    kind: Kind | None
    scope: str
    states: Sequence[str]
    team: str | None
    # For a role: where it is held.
    held_at: Sequence[str] = ()


def subject_of(finding: Finding) -> Subject:
    return Subject(finding.kind, finding.scope, (*finding.stacks, *finding.states), finding.team, finding.scopes[1:])


@dataclass(frozen=True)
class Audience:
    """The rules for one channel."""

    route: Route
    is_default: bool
    # There is no default channel, so this one has to hear of what nobody else might.
    stands_in: bool
    teams_with_channels: frozenset[str]
    teams: TeamFinder
    hierarchy: Hierarchy

    @classmethod
    def of(cls, channel: Channel, channels: Sequence[Channel], teams: TeamFinder, hierarchy: Hierarchy) -> "Audience":
        with_channels = frozenset(each.route.name for each in channels if isinstance(each.route, Team))
        stands_in = not any(each.is_default for each in channels)
        return cls(channel.route, channel.is_default, stands_in, with_channels, teams, hierarchy)

    @property
    def gets_trouble(self) -> bool:
        return self.route.trouble or self.stands_in

    def gets_finding(self, finding: Finding) -> bool:
        is_severe = finding.severity.reaches(self.route.min_severity, finding.role_can_grant) is not False
        return is_severe and self._passes_filters(subject_of(finding))

    def gets_notice(self, subject: Subject, *, is_urgent: bool = False) -> bool:
        """A team and the default channels get their notices, whatever their filter for findings."""
        if isinstance(self.route, Team):
            return self._covers(subject)
        if self.is_default or self.stands_in:
            return is_urgent or subject.team not in self.teams_with_channels
        return self._passes_filters(subject)

    def gets_expiry(self, team: str | None) -> bool:
        """Whether it hears that an exemption of this team expires."""
        if isinstance(self.route, Team) or self.is_default:
            return self.gets_notice(Subject(None, "", (), team))
        return self.route.trouble or (self.stands_in and team not in self.teams_with_channels)

    def _passes_filters(self, subject: Subject) -> bool:
        return (not self.route.kinds or subject.kind in self.route.kinds) and self._covers(subject)

    def _covers(self, subject: Subject) -> bool:
        route, is_taken = self.route, subject.team in self.teams_with_channels
        # Each team that claims the grant has a part in ending a double claim.
        sharing = set(map(self.teams.of_state, subject.states)) if subject.kind is Kind.DOUBLE_CLAIM else set()
        if isinstance(route, Team):
            return route.name in (subject.team, *sharing) or (self.stands_in and not is_taken)
        if self.is_default and is_taken and sharing <= self.teams_with_channels:
            return False
        scopes = (subject.scope, *subject.held_at)
        return (
            not route.scopes or any(self.hierarchy.within(each, route.scopes) is not False for each in scopes)
        ) and (not route.states or any(matches(state, route.states) for state in subject.states))
