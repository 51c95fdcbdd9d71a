"""ARM's rows of role definitions, and the model values that they become."""

from msgspec import Struct
from msgspec.structs import replace

from reconciler.azure.rows import Resource
from reconciler.model import ids, roles
from reconciler.model.custom_roles import Permissions, RoleDefinition, as_powers
from reconciler.model.live import Role
from reconciler.model.times import time_or_none

CUSTOM = "CustomRole"


class PermissionRow(Struct, rename="camel", gc=False):
    actions: list[str] | None = None
    not_actions: list[str] | None = None
    data_actions: list[str] | None = None
    not_data_actions: list[str] | None = None
    # None where an export leaves conditions out.
    condition: str | None = ""


class RoleProperties(Struct, rename="camel"):
    role_name: str
    permissions: list[PermissionRow] | None = None
    type: str | None = None
    description: str | None = ""
    assignable_scopes: list[str] | None = None
    created_by: str | None = None
    updated_on: str | None = None
    updated_by: str | None = None


RoleRow = Resource[RoleProperties]


def role_from(row: RoleRow) -> tuple[str, Role]:
    guid, values = ids.role_guid(row.id), row.properties
    powers = as_powers(_permissions(values))
    if guid in roles.WELL_KNOWN:
        return guid, replace(roles.WELL_KNOWN[guid], powers=powers)
    return guid, roles.role_with(values.role_name, powers, is_custom=values.type == CUSTOM)


def definition_from(row: RoleRow) -> RoleDefinition:
    values = row.properties
    return RoleDefinition(
        guid=ids.role_guid(row.id),
        name=values.role_name,
        description=values.description,
        permissions=_permissions(values),
        assignable_scopes=tuple(values.assignable_scopes) if values.assignable_scopes else None,
        created_by=values.created_by.lower() if values.created_by else None,
        updated_on=time_or_none(values.updated_on),
        updated_by=values.updated_by.lower() if values.updated_by else None,
    )


def _permissions(values: RoleProperties) -> tuple[Permissions, ...] | None:
    if values.permissions is None:
        return None
    return tuple(
        Permissions(
            tuple(each.actions or ()),
            tuple(each.not_actions or ()),
            tuple(each.data_actions or ()),
            tuple(each.not_data_actions or ()),
            each.condition,
        )
        for each in values.permissions
    )
