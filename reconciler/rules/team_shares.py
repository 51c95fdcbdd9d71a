"""Counts each team's assignments, and those of them that have an owner."""

from collections import Counter

from reconciler.model.coverage import Share
from reconciler.model.settings import NO_TEAM
from reconciler.model.teams import TeamFinder
from reconciler.rules.assessment import Assessment, Assessments


def team_of(assessment: Assessment, teams: TeamFinder) -> str | None:
    if assessment.finding:
        return assessment.finding.team
    return teams.of([each.state for each in assessment.claims], assessment.holder.scope)


def shares_among(grants: Assessments, teams: TeamFinder) -> dict[str, Share]:
    assignments, owned = Counter[str](), Counter[str]()
    for assessment in map(grants.of, grants.matched.judged if teams else ()):
        team = team_of(assessment, teams) or NO_TEAM
        assignments[team] += 1
        owned[team] += bool(assessment.claims or (assessment.ownership.owner and not assessment.finding))
    return {team: Share(number, owned[team]) for team, number in assignments.items()}
