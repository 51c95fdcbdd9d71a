"""A custom role as Azure has it and as a state has it, and who holds it."""

from datetime import datetime
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import astuple

from reconciler.model import ids, roles
from reconciler.model.coverage import Gap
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


@lru_cache(maxsize=1024)
def permissions_of(role: Role | None) -> tuple[Permissions, ...] | None:
    """Of a custom role whose definition was read. Nobody in a tenant can edit any other."""
    if role is None or not role.is_custom or role.powers is None:
        return None
    return tuple(Permissions(*astuple(each)) for each in role.powers)


def newer(one: RoleDefinition | None, other: RoleDefinition) -> RoleDefinition:
    """For minutes after an edit, Azure's replicas give either version. Where the times do not tell, it is `other`."""
    if one and one.updated_on and other.updated_on and one.updated_on > other.updated_on:
        return one
    return other


class RoleReading(Struct, frozen=True, kw_only=True):
    """The custom roles of some targets, as Azure or the exports show them now. All are by GUID."""

    definitions: dict[str, RoleDefinition] = {}
    # In a state, and shown to be gone.
    absent: frozenset[str] = frozenset()
    # Known to be custom roles, and not readable now.
    unread: frozenset[str] = frozenset()
    # By a target's key.
    not_read: dict[str, list[Gap]] = {}


class Holder(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A principal that has a role at a scope."""

    scope: str
    principal_id: str
    principal_name: str | None = None
    principal_type: str | None = None
    sign_in_name: str | None = None
    root_name: str | None = None
    is_eligible: bool = False
    # The state that has the grant, or likely should.
    stack: str | None = None

    @property
    def principal(self) -> str:
        return self.principal_name or self.principal_id

    def __str__(self) -> str:
        return f"{self.principal}{' (eligible)' * self.is_eligible} on {ids.short_scope(self.scope, self.root_name)}"


class RoleFacts(Struct, frozen=True, kw_only=True):
    """What only a finding about a role has."""

    added: tuple[str, ...] = ()
    taken_away: tuple[str, ...] = ()
    assignable_scopes: tuple[str, ...] = ()
    updated_on: datetime | None = None
    # The state has the edit too, as after a refresh.
    is_in_state: bool = False


class KnownRole(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What scans have learned of one custom role."""

    # The newest that Azure has shown.
    definition: RoleDefinition | None = None
    updated_by_name: str | None = None
    is_made_by_microsoft: bool = False
    # When it last came to allow more, and what.
    widened_at: datetime | None = None
    widened_by: tuple[str, ...] = ()
    # None while it exists.
    absent_since: datetime | None = None
    # What its state had before taking in an edit that may not be Terraform's, and who had written that to Azure.
    intended: RoleDefinition | None = None
    writer: str | None = None
    # As the directory has it. Empty where it does not say.
    updated_by_type: str = ""
    # Who made or changed it while it was in no state.
    written_by_hand: tuple[str, ...] = ()


class RootHolders(Struct, frozen=True):
    changed_at: datetime
    # By the role's GUID.
    holders: dict[str, tuple[Holder, ...]] = {}


class KnownRoles(Struct, frozen=True):
    """The tenant's custom roles that a state manages or someone holds. Each scan adds what its targets show."""

    roles: dict[str, KnownRole] = {}
    # Every root that has been scanned for them.
    roots: dict[str, RootHolders] = {}
