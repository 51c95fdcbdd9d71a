"""Role definitions, and the caller's own permissions."""

from .. import access
from ..calls import ApiError
from ..loopback import Reply, json_reply
from .table import AUTHORIZATION, NAME, route


@route("GET", f"{AUTHORIZATION}/roleDefinitions")
def list_definitions(call, scope):
    name, role_type = call.compared("roleName"), call.compared("type")
    return call.page(
        [
            role.row(scope)
            for role in visible_roles(call, scope)
            if (name is None or role.name.lower() == name.lower())
            and (role.type == role_type if role_type else scope != "/" or not role.custom)
        ]
    )


@route("GET", f"{AUTHORIZATION}/roleDefinitions/{NAME}")
def get_definition(call, scope, name):
    visible, role = visible_roles(call, scope), call.tenant.roles.get(name.lower())
    if role:
        is_below = any(call.tenant.hierarchy.holds(scope, at) for at in role.assignable_scopes)
        if role in visible or (is_below and call.tenant.gets_roles_of_narrower_scopes):
            return json_reply(role.row(scope))
    raise ApiError(404, "RoleDefinitionDoesNotExist", f"The specified role definition '{name}' does not exist.")


@route("DELETE", f"{AUTHORIZATION}/roleDefinitions/{NAME}")
def delete_definition(call, scope, name):
    call.require("Microsoft.Authorization/roleDefinitions/delete", scope)
    if any(each.role == name.lower() for each in call.tenant.assignments):
        raise ApiError(409, "RoleDefinitionHasAssignments", "There are existing role assignments referencing role.")
    role = call.tenant.roles.pop(name.lower(), None)
    return json_reply(role.row(scope)) if role else Reply(204)


@route("GET", f"{AUTHORIZATION}/permissions")
def list_permissions(call, scope):
    granted = access.permissions(call.tenant, call.caller, scope)
    if not granted or call.tenant.each_list_needs_its_own_action or access.unrestricted(call.tenant, call.caller):
        call.require("Microsoft.Authorization/permissions/read", scope)
    return call.page([permission for permission, _ in granted])


def visible_roles(call, scope):
    roles = call.tenant.roles.values()
    if scope == "/":
        return roles
    call.require("Microsoft.Authorization/roleDefinitions/read", scope)
    return [role for role in roles if any(call.tenant.hierarchy.holds(at, scope) for at in role.assignable_scopes)]
