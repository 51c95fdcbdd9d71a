"""Notes the names and teams of exempt grants. They are no findings, so nothing else keeps them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from reconciler.model.basis import fix_facts_of
from reconciler.model.coverage import ExemptGrants
from reconciler.model.findings import Finding, Kind
from reconciler.model.live import LiveGrant
from reconciler.model.settings import NO_TEAM, Exemption
from reconciler.model.teams import TeamFinder
from reconciler.rules.describe import describe
from reconciler.rules.evidence import Evidence
from reconciler.rules.exemptions import in_force
from reconciler.rules.likely_stack import StackFinder
from reconciler.rules.matching import MatchedReading


def exempt_grants(
    exemptions: tuple[Exemption, ...], matched: MatchedReading, evidence: Evidence, teams: TeamFinder
) -> dict[str, ExemptGrants]:
    """By the exemption's label. Expired ones count too."""
    if not exemptions:
        return {}
    lookups, every, stacks = evidence.lookups, in_force(exemptions, date.min), StackFinder(evidence)
    eligible = (each for each in matched.judged_eligibilities if each.id not in matched.owners)
    holders: Sequence[LiveGrant] = [*matched.unclaimed, *eligible]
    firsts: dict[str, Finding] = {}
    owners: dict[str, set[str]] = defaultdict(set)
    for holder in holders:
        for exemption, is_sure in every.fitting(holder, lookups.roles.get(holder.grant.role), lookups.hierarchy):
            if is_sure and (teams or exemption.label not in firsts):
                # The finding that it will be once the exemption has expired.
                finding = describe(Kind.UNMANAGED, holder, (), "", fix_facts_of(holder), lookups)
                firsts.setdefault(exemption.label, finding)
                owners[exemption.label].add(
                    (teams.with_team(stacks.placed(finding)).team if teams else None) or NO_TEAM
                )
    return {label: _noted(first, owners[label]) for label, first in sorted(firsts.items())}


def _noted(first: Finding, teams: set[str]) -> ExemptGrants:
    pairs = (
        (first.role_id, first.role_name),
        (first.principal_id, first.principal_name),
        (first.created_by, first.created_by_name),
    )
    names = {key: name for key, name in pairs if key and name}
    return ExemptGrants(first.scope, first.role_id, first.principal_id, names, tuple(sorted(teams)))
