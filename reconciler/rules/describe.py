"""Fills in what every finding says about its grant, such as its id and its severity."""

from collections.abc import Sequence
from typing import Any

from reconciler.model import ids
from reconciler.model.basis import FixFacts
from reconciler.model.claims import Claim
from reconciler.model.custom_roles import permissions_of
from reconciler.model.findings import Finding, Fix, Kind, Severity, finding_id
from reconciler.model.live import Assignment, LiveGrant, Role
from reconciler.rules.evidence import Lookups

# For a resource, a resource group, a subscription, and anything wider.
_GRANTS_ROLES = (Severity.HIGH, Severity.HIGH, Severity.CRITICAL, Severity.CRITICAL)
_WRITES = (Severity.MEDIUM, Severity.MEDIUM, Severity.HIGH, Severity.HIGH)
_READS = (Severity.LOW, Severity.LOW, Severity.LOW, Severity.MEDIUM)


def id_for(kind: Kind, subject: LiveGrant | Claim) -> str:
    """Stable across scans and machines: it holds no state name, no letter case and no schedule GUID."""
    grant = subject.grant
    if isinstance(subject, Assignment):
        return id_for_assignment(kind, grant.scope, subject.name)
    owner = f"{subject.address}|{subject.name}" if isinstance(subject, Claim) else "schedule"
    return finding_id(kind, f"{grant.scope}|{grant.role}|{grant.principal}|{owner}")


def id_for_assignment(kind: Kind, normalized_scope: str, name: str) -> str:
    return finding_id(kind, f"{normalized_scope}|{name}")


def describe(
    kind: Kind,
    subject: LiveGrant | Claim,
    claims: Sequence[Claim],
    reason: str,
    fix: Fix | FixFacts,
    lookups: Lookups,
    **more: Any,
) -> Finding:
    """`subject` is the live holder, or the claim where nothing is live. `more` sets other fields of the finding."""
    grant, known = subject.grant, lookups.directory.known
    named_by_state = next((Role(claim.role_name) for claim in claims if claim.role_name), None)
    role = lookups.roles.get(grant.role) or named_by_state
    if role and role.may_be_translated:
        # It would not work as `role_definition_name`.
        role = named_by_state
    principal = known.get(grant.principal)
    places = sorted({(claim.address, claim.state) for claim in claims})
    fields: dict[str, Any] = {}
    if not isinstance(subject, Claim):
        fields = {"assignment_id": subject.id, "created_on": subject.created_on}
    if isinstance(subject, Assignment):
        creator = known.get(subject.created_by or "")
        fields |= {"description": subject.description, "created_by": subject.created_by}
        fields |= {"created_by_name": creator.name or None, "created_by_type": creator.type} if creator else {}
    if account := lookups.accounts.get(grant.principal):
        fields |= {"account_enabled": account.is_enabled, "is_guest": account.is_guest}
    if isinstance(fix, FixFacts) and fix.schedule:
        fields["ends"] = fix.schedule.ends
    fields["basis" if isinstance(fix, FixFacts) else "fix"] = fix
    return Finding(
        id=id_for(kind, subject),
        kind=kind,
        severity=severity_of(role, grant.scope),
        reason=reason,
        addresses=tuple(address for address, _ in places),
        states=tuple(state for _, state in places),
        scope=subject.scope,
        role_id=grant.role,
        role_name=role.name if role else None,
        role_can_grant=role.can_grant if role else None,
        role_permissions=permissions_of(role) if role and role.is_custom else None,
        principal_id=grant.principal,
        principal_name=(principal.name if principal else lookups.former_names.get(grant.principal)) or None,
        sign_in_name=(principal and principal.sign_in_name) or None,
        root_name=lookups.scope_names.get(ids.root_of(grant.scope)),
        principal_type=subject.principal_type or (principal.type if principal else None),
        # What a plan wants may be secret.
        condition=None if isinstance(subject, Claim) and not subject.is_in_state else subject.condition or None,
        **(fields | more),
    )


def placed(claim: Claim) -> str:
    return f"{claim.address} in {claim.state}" if claim.is_in_state else claim.address


def severity_of(role: Role | None, normalized_scope: str) -> Severity:
    """A role whose definition is not known counts as one that writes."""
    scale = _GRANTS_ROLES if role and role.can_grant else _READS if role and role.read_only else _WRITES
    return scale[_width(normalized_scope)]


def _width(normalized: str) -> int:
    if not normalized.startswith(ids.SUBSCRIPTIONS):
        return 3 if normalized else 0
    return 2 if ids.is_subscription(normalized) else int(normalized == ids.resource_group_of(normalized))
