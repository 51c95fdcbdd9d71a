"""What ARM and Bicep have to do with an assignment that is in no state."""

import uuid
from itertools import permutations

from reconciler.model import ids
from reconciler.model.live import Assignment
from reconciler.rules.evidence import Lookups

# That of the template function guid().
_NAMESPACE = uuid.UUID("11fb06fb-712d-4ddd-98c7-e71bbd588830")
_VERSION_AT = 14


def stack_of(assignment: Assignment, lookups: Lookups) -> str | None:
    found = lookups.templates.in_stacks and lookups.templates.in_stacks.get(ids.normalize(assignment.id))
    return _named("the deployment stack", found, lookups) if found else None


def deployment_of(assignment: Assignment, lookups: Lookups) -> str | None:
    found = lookups.templates.deployed and lookups.templates.deployed.get(ids.normalize(assignment.id))
    return _named("the deployment", found, lookups) if found else None


def doubt_of_template(assignment: Assignment, lookups: Lookups) -> str | None:
    scope, doubts = assignment.grant.scope, lookups.templates.doubts
    doubt = doubts and (doubts.get(ids.resource_group_of(scope) or "") or doubts.get(ids.root_of(scope)))
    return f"a template may own it, as {doubt}" if doubt else None


def sign_of_template(assignment: Assignment, lookups: Lookups) -> str | None:
    """For one that is a finding all the same."""
    if deployment := deployment_of(assignment, lookups):
        return f"it was made by {deployment}"
    return (
        "its name looks like the result of Bicep's guid(), so a template may manage it"
        if _is_derived(assignment)
        else None
    )


def has_derived_name(assignment: Assignment) -> bool:
    """Whether its name is a hash, as guid() gives. The portal and PowerShell make random ones."""
    return assignment.name[_VERSION_AT : _VERSION_AT + 1] == "5"


def _is_derived(assignment: Assignment) -> bool:
    if not has_derived_name(assignment):
        return False
    grant, bare = assignment.grant, f"{ids.AUTHORIZATION}roleDefinitions/{assignment.grant.role}"
    # It hashes text, so each spelling that a template may use has to be tried.
    scopes = {assignment.scope, assignment.scope.replace("/resourcegroups/", "/resourceGroups/")}
    roles = {assignment.role_id, ids.role_id_at(assignment.scope, grant.role), bare, grant.role}
    orders = (order for scope in scopes for role in roles for order in permutations((scope, grant.principal, role)))
    return any(str(uuid.uuid5(_NAMESPACE, "-".join(each))) == assignment.name for each in orders)


def _named(kind: str, identifier: str, lookups: Lookups) -> str:
    scope = identifier[: identifier.lower().rfind("/providers/microsoft.resources/")]
    return f"{kind} {identifier.rpartition('/')[2]} in {lookups.place(scope)}"
