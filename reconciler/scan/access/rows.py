"""Turns the assessments of one target into rows of access."""

from datetime import datetime
from typing import Any

from reconciler.model import ids
from reconciler.model.access import Access, Exempted, OwnedBy, Tenure
from reconciler.model.completeness import NO_STATES
from reconciler.model.findings import SEVERITY_ORDER
from reconciler.model.live import Account, Assignment, LiveGrant, Principal, Schedule
from reconciler.rules.assess import AssessedTarget
from reconciler.rules.assessment import Assessment
from reconciler.rules.describe import severity_of
from reconciler.rules.matching import MatchedReading
from reconciler.rules.team_shares import team_of

_NOBODY = Principal("")


def rows_of(assessed: AssessedTarget) -> list[Access]:
    gaps = assessed.verdict.coverage.gaps
    unread = "no state was given" if NO_STATES in gaps else f"{gaps[0].subject} could not be read" if gaps else None
    return [_row(each, assessed, unread) for each in assessed.grants]


def _row(assessment: Assessment, assessed: AssessedTarget, unread: str | None) -> Access:
    holder, schedule, claims, _, finding = assessment
    grant, lookups, matched = holder.grant, assessed.evidence.lookups, assessed.grants.matched
    role, principal = lookups.roles.get(grant.role), lookups.directory.known.get(grant.principal, _NOBODY)
    creator = holder.created_by if isinstance(holder, Assignment) else None
    account = lookups.accounts.get(grant.principal) or Account()
    changed_on, changed_by = _last_change(holder)
    return Access(
        assignment_id=holder.id,
        scope=holder.scope,
        root_name=lookups.scope_names.get(ids.root_of(grant.scope)),
        inherited=bool(matched.live.target.via),
        role_id=grant.role,
        role_name=role.name if role and role.name != grant.role else (claims[0].role_name or None) if claims else None,
        role_can_grant=role.can_grant if role else None,
        severity=severity_of(role, grant.scope),
        principal_id=grant.principal,
        principal_name=principal.name or lookups.former_names.get(grant.principal),
        principal_type=holder.principal_type or principal.type or None,
        sign_in_name=principal.sign_in_name or None,
        account_enabled=account.is_enabled,
        is_guest=account.is_guest,
        access=_tenure(schedule, matched),
        ends=schedule.ends if schedule else None,
        condition=holder.condition or None,
        created_on=holder.created_on,
        created_by=creator,
        created_by_name=lookups.directory.known.get(creator or "", _NOBODY).name or None,
        finding=finding.id if finding else None,
        kind=finding.kind if finding else None,
        team=team_of(assessment, assessed.teams),
        likely_stack=finding.likely_stack if finding else None,
        changed_on=changed_on,
        changed_by=changed_by,
        changed_by_name=lookups.directory.known.get(changed_by or "", _NOBODY).name or None,
        **_owner(assessment, unread),
    )


def _last_change(holder: LiveGrant) -> tuple[datetime | None, str | None]:
    """An export that leaves out the time of the last edit does not say that there was none."""
    if not isinstance(holder, Assignment):
        return holder.created_on, None
    is_unedited = holder.updated_on is not None and holder.updated_on == holder.created_on
    return holder.updated_on, holder.updated_by or (holder.created_by if is_unedited else None)


def _tenure(schedule: Schedule | None, matched: MatchedReading) -> Tenure:
    if schedule is None:
        return Tenure.STANDING
    if matched.eligible.get(schedule.grant) is schedule:
        return Tenure.ELIGIBLE
    return Tenure.ACTIVATED if schedule.activated else Tenure.TIME_BOUND


def _owner(assessment: Assessment, unread: str | None) -> dict[str, Any]:
    _, _, claims, ownership, finding = assessment
    if claims:
        addresses, states = zip(*{(each.address, each.state): None for each in claims}, strict=True)
        return {"owned_by": OwnedBy.TERRAFORM, "addresses": addresses, "states": states}
    if ownership.owner and (exemption := ownership.owner.exemption):
        terms = Exempted(exemption.reason, exemption.approved_by, exemption.expires)
        return {"owned_by": OwnedBy.EXEMPTION, "owner": f"an exemption: {exemption.in_words}", "exemption": terms}
    if ownership.owner:
        return {"owned_by": OwnedBy.ELSEWHERE, "owner": ownership.owner.label}
    doubt = unread or ownership.protection or (finding and finding.pending)
    return {"owned_by": OwnedBy.UNKNOWN, "owner": doubt} if doubt else {"owned_by": OwnedBy.NOBODY}


def widest_first(row: Access) -> tuple[bool, bool, str, int, str, str, str]:
    """From the widest scope down, and the most powerful first."""
    scope = ids.normalize(row.scope)
    return (
        not row.inherited,
        scope.startswith(ids.SUBSCRIPTIONS),
        scope,
        SEVERITY_ORDER[row.severity],
        row.role,
        row.principal_name or "",
        row.assignment_id,
    )
