"""PIM schedules, their instances and the requests that make them, 2020-10-01."""

from .. import scopes
from ..calls import ApiError
from ..loopback import json_reply
from ..records import Assignment
from ..times import as_duration, as_time, stamp, trimmed_stamp
from .assignments import ACTION, check_principal, check_role
from .table import AUTHORIZATION, NAME, route

SCHEDULE = f"{AUTHORIZATION}/role(?P<kind>Eligibility|Assignment)Schedule"


@route("GET", f"{SCHEDULE}(?P<suffix>s|Instances)")
def list_schedules(call, scope, kind, suffix):
    if call.tenant.each_list_needs_its_own_action:
        require(call, f"Microsoft.Authorization/role{kind}Schedule{suffix}/read", scope)
    require_pim(call, "read", scope)
    tenant, kind, instances = call.tenant, kind.title(), suffix.lower() == "instances"
    principal = call.caller if "astarget()" in call.filter.lower() else call.compared("principalId")
    below = not call.at_scope and bool(principal or tenant.unfiltered_pim_covers_children)
    reach = {"below": below, "child_containers": bool(principal)}
    found = tenant.hierarchy.around(tenant.schedules[kind], scope, **reach)
    if instances:
        now = tenant.now()
        found = [each for each in found if each.start <= now]
    if kind == "Assignment" and tenant.pim_lists_ordinary_assignments:
        found += [each for each in tenant.hierarchy.around(tenant.assignments, scope, **reach) if not each.schedule]
    if principal:
        found = [each for each in found if each.principal == principal.lower()]
    if role := call.compared("roleDefinitionId"):
        found = [each for each in found if each.role == scopes.last_segment(role).lower()]
    here = scopes.key(scope)

    def render(record):
        inherited = not scopes.path_holds(here, record.grant[0]) and tenant.hierarchy.holds(record.scope, scope)
        variant = (instances, inherited, tenant.pim_prefixes_scope)
        return record.encoded(variant, lambda: schedule_row(tenant, record, instances, inherited))

    return call.page(found, render)


@route("GET", f"{SCHEDULE}s/{NAME}")
def get_schedule(call, scope, kind, name):
    require_pim(call, "read", scope)
    record = call.tenant.schedules[kind.title()].find(call.path)
    if not record and kind.title() == "Assignment":
        record = call.tenant.assignments.find(scopes.authorization_id(scope, "roleAssignments", name))
    if not record:
        raise ApiError(404, f"Role{kind.title()}ScheduleNotFound", f"The schedule '{name}' is not found.")
    return json_reply(schedule_row(call.tenant, record, instance=False, inherited=False))


@route("GET", f"{SCHEDULE}Requests")
def list_requests(call, scope, kind):
    require_pim(call, "read", scope)
    prefix, principal = scopes.key(call.path), call.compared("principalId")
    return call.page(
        [
            row
            for key, row in call.tenant.schedule_requests.items()
            if scopes.path_holds(prefix, key) and principal in (None, row["properties"]["principalId"])
        ]
    )


@route("GET", f"{SCHEDULE}Requests/{NAME}")
def get_request(call, scope, kind, name):
    require_pim(call, "read", scope)
    if not (row := call.tenant.schedule_requests.get(scopes.key(call.path))):
        raise ApiError(404, f"Role{kind.title()}ScheduleRequestNotFound", f"The request '{name}' is not found.")
    return json_reply(row)


@route("PUT", f"{SCHEDULE}Requests/{NAME}")
def put_request(call, scope, kind, name):
    tenant, kind, sent = call.tenant, kind.title(), call.json()["properties"]
    _, role, principal = scopes.grant(scope, sent["roleDefinitionId"], sent["principalId"])
    require_pim(call, "write", scope, role)
    held = list(tenant.schedules[kind].holding(scope, role, principal))
    if kind == "Assignment":
        held += tenant.assignments.holding(scope, role, principal)

    if sent.get("requestType") == "AdminRemove":
        target, outcome = remove(tenant, held), {"status": "Revoked"}
    elif sent.get("requestType") == "AdminAssign":
        if held:
            raise ApiError(400, "RoleAssignmentExists", "The Role assignment already exists.")
        check_role(tenant, role)
        check_principal(tenant, principal, None)
        start, end, info = window(tenant, sent.get("scheduleInfo") or {})
        details = {"start": start, "end": end, "name": name, "condition": sent.get("condition") or None}
        target = tenant.add_schedule(kind, scope, role, principal, **details)
        outcome = {"status": "Provisioned", "scheduleInfo": info}
    else:
        raise ApiError(400, "InvalidRequestType", "The stand-in knows only AdminAssign and AdminRemove.")

    properties = sent | target.grant_properties() | outcome
    properties |= {
        f"targetRole{kind}ScheduleId": target.name,
        "requestorId": call.caller,
        "createdOn": stamp(tenant.now()),
    }
    row = {"properties": properties, "name": name, "id": call.path}
    row["type"] = f"Microsoft.Authorization/Role{kind}ScheduleRequests"
    tenant.schedule_requests[scopes.key(call.path)] = row
    return json_reply(row, 201)


def require(call, action, scope, role=None):
    try:
        call.require(action, scope, role)
    except ApiError as error:
        if error.status != 403:
            raise
        message = f"The requestor {call.caller} does not have permissions for this request."
        raise ApiError(400, "InsufficientPermissions", message) from None


def require_pim(call, verb, scope, role=None):
    require(call, f"{ACTION}/{verb}", scope, role)
    if not call.tenant.pim_licensed:
        message = "The tenant needs to have Microsoft Entra ID P2 or Microsoft Entra ID Governance license."
        raise ApiError(400, "AadPremiumLicenseRequired", message)


def remove(tenant, held):
    if not held:
        raise ApiError(400, "RoleAssignmentDoesNotExist", "The Role assignment does not exist.")
    if tenant.now() - held[0].created_on < as_duration(tenant.pim_minimum_duration):
        raise ApiError(400, "ActiveDurationTooShort", "The Active duration is too short.")
    tenant.revoke(held[0].id)
    return held[0]


def window(tenant, info):
    start = as_time(info.get("startDateTime")) or tenant.now()
    expiration = info.get("expiration") or {"type": "NoExpiration"}
    duration = expiration.get("duration")
    end = start + as_duration(duration) if duration else as_time(expiration.get("endDateTime")) or None
    return start, end, {"startDateTime": info.get("startDateTime") or stamp(start), "expiration": expiration}


def schedule_row(tenant, record, instance, inherited):
    schedule = record.as_schedule() if isinstance(record, Assignment) else record
    kind, scope = schedule.kind, schedule.scope
    properties = schedule.grant_properties() | {
        "status": "Provisioned",
        "startDateTime": trimmed_stamp(schedule.start),
        "endDateTime": trimmed_stamp(schedule.end),
        "memberType": "Group" if schedule.through_group else "Inherited" if inherited else "Direct",
        "expandedProperties": expanded_properties(tenant, schedule),
    }
    if tenant.pim_prefixes_scope and scopes.in_subscription(scope):
        properties["scope"] = f"/providers/Microsoft.Subscription{scope}"
    if instance:
        properties[f"role{kind}ScheduleId"] = schedule.id
    else:
        request_id = scopes.authorization_id(scope, f"role{kind}ScheduleRequests", schedule.name)
        properties[f"role{kind}ScheduleRequestId"] = request_id
    if kind == "Assignment":
        properties["assignmentType"] = "Activated" if schedule.activated else "Assigned"
        properties["linkedRoleEligibilityScheduleId"] = schedule.eligibility_id
        if instance:
            properties["originRoleAssignmentId"] = schedule.assignment_id
    collection = f"{kind}Schedule{'Instances' if instance else 's'}"
    return {
        # PIM leaves out what is not set.
        "properties": {name: value for name, value in properties.items() if value is not None},
        "name": schedule.name,
        "id": scopes.authorization_id(scope, f"role{collection}", schedule.name),
        "type": f"Microsoft.Authorization/Role{collection}",
    }


def expanded_properties(tenant, schedule):
    role = tenant.roles.get(schedule.role)
    return {
        "principal": {
            "id": schedule.principal,
            "displayName": tenant.principals.get(schedule.principal, {}).get("displayName"),
            "type": schedule.principal_type,
        },
        "roleDefinition": {
            "id": scopes.role_id(schedule.scope, schedule.role),
            "displayName": role and role.name,
            "type": role and role.type,
        },
        "scope": {"id": schedule.scope, "displayName": scopes.last_segment(schedule.scope)},
    }
