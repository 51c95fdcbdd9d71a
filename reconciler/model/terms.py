"""How much access a grant gives, to tell when it has outgrown a decision or an alert."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.basis import FixFacts
from reconciler.model.changes import key_for
from reconciler.model.custom_roles import Permissions
from reconciler.model.findings import Finding, Severity
from reconciler.model.role_changes import gained, scopes_gained
from reconciler.model.text import listed

# Exports round their times.
_PRECISION = timedelta(seconds=1)
CAME_BACK = "it was removed, and made again"


class Terms(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is empty or None was not known, unless it says otherwise."""

    # A digest of the scope, the role and the principal.
    grant: str = ""
    # A digest. Empty for no condition.
    condition: str | None = ""
    # None for no end.
    ends: datetime | None = None
    severity: Severity | None = None
    # The assignment's GUID.
    name: str = ""
    created_on: datetime | None = None
    # Of a custom role.
    permissions: tuple[Permissions, ...] | None = None
    # For a decision about the role itself.
    assignable_scopes: tuple[str, ...] = ()
    # Whoever decided could not see what the role allows.
    role_was_unread: bool = False


def how_wider(then: Terms, now: Terms) -> str | None:
    """None if whoever accepted `then` has accepted `now` too."""
    is_renamed = then.name and now.name and then.name != now.name
    if is_renamed or is_remade(then.created_on, now.created_on):
        return CAME_BACK
    if then.grant and now.grant and then.grant != now.grant:
        return "it now has another role or principal"
    if then.condition and now.condition is None:
        return "its condition is not known"
    if then.condition and now.condition != then.condition:
        return "its condition was changed" if now.condition else "its condition was removed, which widens the access"
    if then.ends and (now.ends is None or now.ends > then.ends + _PRECISION):
        return "it lasts longer"
    how = how_role_is_wider(then, now)
    if then.severity and now.severity and not then.severity.at_least(now.severity):
        return ", and ".join(filter(None, (how, f"its severity rose from {then.severity} to {now.severity}")))
    return how


def how_role_is_wider(then: Terms, now: Terms) -> str | None:
    if then.role_was_unread and now.permissions is not None:
        return "its custom role, which could not be read then, may have been widened"
    are_known = then.permissions is not None and now.permissions is not None
    if are_known and (added := gained(then.permissions, now.permissions)):
        return f"the role now also allows {listed(added)}"
    if then.assignable_scopes and (added := scopes_gained(then.assignable_scopes, now.assignable_scopes)):
        return f"the role can now also be assigned on {listed(list(map(ids.short_scope, added)))}"
    return None


def is_remade(then: datetime | None, now: datetime | None) -> bool:
    """By the times of creation. An assignment that is edited keeps its own."""
    return then is not None and now is not None and now > then + _PRECISION


def terms_of(finding: Finding) -> Terms:
    holder = finding.basis.holder if isinstance(finding.basis, FixFacts) else None
    is_assignment = ids.is_assignment(finding.assignment_id or "")
    return Terms(
        grant=grant_digest(finding),
        condition=None if holder and holder.condition is None else digest_of(finding.condition),
        ends=finding.ends,
        # While its role cannot be read, its severity is a guess.
        severity=None if finding.role_can_grant is None else finding.severity,
        name=ids.last_segment(finding.assignment_id or "") if is_assignment else "",
        created_on=finding.created_on,
        permissions=finding.role_permissions,
        assignable_scopes=finding.custom_role.assignable_scopes if finding.custom_role else (),
    )


def terms_decided(finding: Finding) -> Terms:
    """A person saw its severity, guess or not, and has accepted no more than that."""
    return replace(terms_of(finding), severity=finding.severity, role_was_unread=finding.role_can_grant is None)


def grant_digest(finding: Finding) -> str:
    return key_for(finding.role_id if finding.custom_role else finding.grant)


def digest_of(condition: str | None) -> str:
    return key_for(condition) if condition else ""
