"""A custom role as Azure has it and as a state has it, and who holds it."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import astuple

from reconciler.model import ids, roles
from reconciler.model.live import Role, RolePermissions

ROLE_DEFINITION = "azurerm_role_definition"


class Permissions(RolePermissions, frozen=True, array_like=False, omit_defaults=True):
    """The same with the names of its lists, for what people read: reports, baselines and settings."""


class RoleDefinition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Spelled as its source has it. What is None was not stated."""

    guid: str
    name: str = ""
    description: str | None = None
    permissions: tuple[Permissions, ...] | None = None
    assignable_scopes: tuple[str, ...] | None = None
    created_by: str | None = None
    updated_on: datetime | None = None
    updated_by: str | None = None

    @property
    def role(self) -> Role:
        return roles.role_with(self.name or self.guid, as_powers(self.permissions), is_custom=True)

    @property
    def is_microsofts(self) -> bool:
        """A tenant cannot make a role that is assignable at the root."""
        return ids.TENANT in (self.assignable_scopes or ())


class RoleClaim(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A Terraform address that manages a custom role."""

    address: str
    state: str
    # Where the provider reads and writes it.
    scope: str
    definition: RoleDefinition
    deposed: bool = False

    @property
    def scopes(self) -> tuple[str, ...]:
        return self.definition.assignable_scopes or (self.scope,)


def as_powers(blocks: tuple[Permissions, ...] | None) -> tuple[RolePermissions, ...] | None:
    return None if blocks is None else tuple(RolePermissions(*astuple(each)) for each in blocks)


def newer(one: RoleDefinition | None, other: RoleDefinition) -> RoleDefinition:
    """For minutes after an edit, Azure's replicas give either version. Where the times do not tell, it is `other`."""
    if one and one.updated_on and other.updated_on and one.updated_on > other.updated_on:
        return one
    return other
