"""Who may do what, judged from the tenant's own assignments and role definitions."""

import re
from fnmatch import fnmatchcase

from . import scopes
from .constants import TERRAFORM_IDENTITY

EVERYTHING = {"actions": ["*"], "notActions": [], "dataActions": [], "notDataActions": []}
GUARDED_ACTION = re.compile(r"ActionMatches\s*\{\s*'([^']*)'\s*\}", re.IGNORECASE)
ROLE_TEST = re.compile(
    r"@(Request|Resource)\[Microsoft\.Authorization/roleAssignments:RoleDefinitionId\]\s*"
    r"(ForAnyOfAllValues:GuidNotEquals|ForAnyOfAnyValues:GuidEquals)\s*\{([^}]*)\}",
    re.IGNORECASE,
)


def unrestricted(tenant, caller):
    return not tenant.enforce_permissions or caller == TERRAFORM_IDENTITY


def permissions(tenant, caller, scope):
    """Each with the condition of the assignment that gives it, which the permissions API does not show."""
    if unrestricted(tenant, caller):
        return [(EVERYTHING, None)]
    return [
        (tenant.roles[held.role].permission, held.condition)
        for held in tenant.assignments.of_principal(caller)
        if held.role in tenant.roles and tenant.hierarchy.holds(held.scope, scope)
    ]


def allows(tenant, caller, action, scope, role=None):
    """`role` is that of the assignment being written or deleted, which a condition may test."""
    if any(scopes.path_holds(scopes.key(forbidden), scopes.key(scope)) for forbidden in tuple(tenant.forbidden)):
        return False
    return any(
        matches(action, permission["actions"])
        and not matches(action, permission["notActions"])
        and condition_holds(condition or "", action, role)
        for permission, condition in permissions(tenant, caller, scope)
    )


def sees(tenant, caller, subscription):
    """Any role at, above or inside a subscription puts it in the caller's list."""
    return unrestricted(tenant, caller) or any(
        tenant.hierarchy.holds(held.scope, subscription) or tenant.hierarchy.holds(subscription, held.scope)
        for held in tenant.assignments.of_principal(caller)
    )


def matches(action, patterns):
    return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)


def condition_holds(condition, action, role):
    """Knows ANDed clauses of "not this action, or a test of the role". Any other test of the action fails."""
    _, *clauses = GUARDED_ACTION.split(condition)
    return all(
        role_passes(expression, action, role)
        for guarded, expression in zip(clauses[::2], clauses[1::2], strict=True)
        if matches(action, [guarded])
    )


def role_passes(expression, action, role):
    if not (test := ROLE_TEST.search(expression)):
        return False
    source, operator, guids = (part.lower() for part in test.groups())
    if source != ("request" if action.endswith("/write") else "resource"):
        return False
    listed = (role or "").replace("-", "") in re.findall(r"[0-9a-f]{32}", guids.replace("-", ""))
    return listed != operator.endswith("notequals")
