"""The pure step of a scan: from one target's evidence to its findings, its owners and its coverage."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.changes import Change
from reconciler.model.coverage import Coverage, Saving
from reconciler.model.findings import Finding, Kind
from reconciler.model.ledger import Ending, PrivilegedGrant
from reconciler.model.report import EARLIEST_WARNING
from reconciler.model.settings import Settings
from reconciler.model.teams import TeamFinder
from reconciler.rules.assessment import Assessments
from reconciler.rules.endings import ending_of
from reconciler.rules.evidence import Evidence
from reconciler.rules.exempt_grants import exempt_grants
from reconciler.rules.finding_maker import FindingMaker
from reconciler.rules.likely_stack import StackFinder
from reconciler.rules.matching import MatchedReading
from reconciler.rules.missing_states import creators_in_state
from reconciler.rules.ownership import OwnerFinder
from reconciler.rules.privileged import privileged_among
from reconciler.rules.savings import savings_among
from reconciler.rules.team_shares import shares_among
from reconciler.rules.unclaimed import is_orphan

_ALIKE = (
    "{} and {} have the same assignments at the same addresses, as when a state is migrated. Delete the one that is "
    "no longer in use, or add it to states.exclude. While both are in use, either can delete the other's grants."
)


class Verdict(Struct, frozen=True):
    """What the ledger and the report keep of one target."""

    coverage: Coverage
    # Pending ones too.
    findings: list[Finding] = []
    # By id: what has become of the recorded findings that it no longer has.
    endings: dict[str, Ending] = {}
    # None where they were not looked for.
    privileged: list[PrivilegedGrant] | None = None


class AssessedTarget(NamedTuple):
    verdict: Verdict
    grants: Assessments
    evidence: Evidence
    teams: TeamFinder


def assess(matched: MatchedReading, evidence: Evidence, settings: Settings) -> AssessedTarget:
    live, owners = matched.live, OwnerFinder(matched, evidence, settings)
    teams = TeamFinder(settings.teams, evidence.lookups.hierarchy)
    coverage = Coverage(
        scope=live.target.scope,
        observed_at=live.read_at,
        gaps=(*live.gaps, *evidence.states.gaps, *evidence.lookups.gaps),
        root_name=live.names.get(live.target.root),
    )
    if live.assignments is None or evidence.lookups.has_failed:
        return AssessedTarget(Verdict(coverage), Assessments(matched, owners, ()), evidence, teams)
    maker = FindingMaker(matched, evidence, settings, owners)
    findings = list(map(teams.with_team, map(StackFinder(evidence).placed, maker.findings())))
    grants = Assessments(matched, owners, findings)
    coverage = replace(
        coverage,
        not_read=(*live.not_read, *evidence.lookups.not_read, *maker.unverified()),
        assignments=len(matched.judged),
        managed=len(matched.judged) - len(matched.unclaimed),
        owned_elsewhere=dict(maker.owned_elsewhere),
        reclaimable=sum(each.kind in (Kind.REDUNDANT, Kind.ORPHANED) and not each.protected for each in findings),
        uncovered=tuple(change.id for change in evidence.removed if _lost_its_cover(change, matched, evidence)),
        exemptions_used=tuple(sorted(maker.exemptions_used)),
        exempt=exempt_grants(settings.exemptions, matched, evidence, teams),
        unknown_roles=owners.unknown_roles(),
        above=tuple(sorted(live.above)),
        savings=_savings(matched, evidence, settings),
        groups=evidence.groups,
        groups_upward=evidence.groups_upward,
        teams=shares_among(grants, teams),
        creators_in_state=creators_in_state(matched, evidence.lookups),
        from_files=live.from_files,
        newest_row=_newest_row(matched) if live.from_files else None,
        notes=(*(_ALIKE.format(*each) for each in sorted(maker.alike_states)), *_export_notes(matched, findings)),
    )
    found = {finding.id for finding in findings}
    endings = {each.id: ending_of(each, grants) for each in evidence.recorded if each.id not in found}
    privileged = list(privileged_among(grants, evidence.lookups, teams)) if settings.alerts.tell_privileged else None
    return AssessedTarget(Verdict(coverage, findings, endings, privileged), grants, evidence, teams)


def _export_notes(matched: MatchedReading, findings: Sequence[Finding]) -> Iterator[str]:
    target = matched.live.target
    lacks_claims_below = any(each.kind is Kind.MISSING and each.grant.scope != target.root for each in findings)
    if (
        matched.live.from_files
        and lacks_claims_below
        and all(each.grant.scope == target.root for each in matched.judged)
    ):
        yield f"The exports have no row below {ids.short_scope(target.scope)}. `az role assignment list` needs --all."


def _newest_row(matched: MatchedReading) -> datetime | None:
    return max(filter(None, [each.updated_on or each.created_on for each in matched.judged]), default=None)


def _savings(matched: MatchedReading, evidence: Evidence, settings: Settings) -> tuple[Saving, ...]:
    worth_a_look = min(EARLIEST_WARNING, settings.alerts.quota_warning) * settings.assignment_limit
    if len(matched.judged) < worth_a_look or not ids.is_subscription(matched.live.target.key):
        return ()
    return savings_among([each for each in matched.judged if not matched.temporary(each)], evidence.lookups)


def _lost_its_cover(change: Change, matched: MatchedReading, evidence: Evidence) -> bool:
    former = change.intent.former
    if not matched.live.target.judges(former.grant.scope) or is_orphan(former, evidence):
        return False
    return not matched.covers_of(former)
