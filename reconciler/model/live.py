"""What Azure holds."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from reconciler.model import ids
from reconciler.model.coverage import Gap
from reconciler.model.ids import Grant


class Assignment(Struct, frozen=True, gc=False):
    id: str
    name: str
    grant: Grant
    scope: str
    role_id: str
    principal_type: str | None = None
    description: str | None = None
    # Empty for no condition; None where an export leaves conditions out.
    condition: str | None = ""
    condition_version: str | None = None
    created_on: datetime | None = None
    created_by: str | None = None
    updated_on: datetime | None = None
    delegated_identity: str | None = None
    # The fields that Azure's reply left out, where it should have said null.
    unstated: tuple[str, ...] = ()
    updated_by: str | None = None


class Schedule(Struct, frozen=True, gc=False):
    """A PIM eligibility, or PIM's record of an active assignment."""

    id: str
    grant: Grant
    scope: str
    role_id: str
    principal_type: str | None = None
    condition: str | None = ""
    condition_version: str | None = None
    created_on: datetime | None = None
    starts: datetime | None = None
    ends: datetime | None = None
    activated: bool = False
    # The GUIDs of the assignment that it gave rise to, and of the request that made it.
    origin: str = ""
    request: str = ""
    # It has an end, which could not be understood.
    has_unknown_end: bool = False

    @property
    def is_temporary(self) -> bool:
        return self.activated or self.ends is not None or self.has_unknown_end


LiveGrant = Assignment | Schedule


class Target(Struct, frozen=True):
    """One piece of a scan: a subscription, a management group, another root, or a part of one."""

    scope: str
    # For a scope above the watched ones: the watched scope whose list shows its rows.
    via: str | None = None

    @property
    def key(self) -> str:
        return ids.normalize(self.scope)

    @property
    def root(self) -> str:
        return ids.root_of(self.key)

    def judges(self, normalized: str) -> bool:
        return normalized == ids.TENANT if self.key == ids.TENANT else ids.contains(self.key, normalized)


class Live(Struct, frozen=True):
    """One reading of a target, with the rows that it inherits. A list that was not read is None."""

    target: Target
    read_at: datetime
    assignments: list[Assignment] | None
    eligibilities: list[Schedule] | None = None
    active_schedules: list[Schedule] | None = None
    # The roots that are known to lie above the target.
    above: frozenset[str] = frozenset()
    gaps: tuple[Gap, ...] = ()
    not_read: tuple[Gap, ...] = ()
    # The resource group or resource does not exist.
    scope_is_absent: bool = False
    # Why Azure may refuse to create an assignment there, although it still deletes them.
    read_only: str = ""
    # The display names of its root and of those above, as far as they are known.
    names: dict[str, str] = {}
    from_files: bool = False
    # It has only some principals' assignments, and is to be judged within seconds.
    is_early: bool = False


class Subscription(Struct, frozen=True):
    id: str
    # Why its assignments cannot be judged from here.
    unjudged: str = ""
    read_only: str = ""
    name: str = ""


class RolePermissions(Struct, frozen=True, array_like=True):
    """One entry of a role's permissions. Azure ignores letter case in them."""

    actions: tuple[str, ...] = ()
    not_actions: tuple[str, ...] = ()
    data_actions: tuple[str, ...] = ()
    not_data_actions: tuple[str, ...] = ()
    # None where an export leaves conditions out.
    condition: str | None = ""


class Role(Struct, frozen=True, array_like=True):
    name: str
    # None where only the name is known.
    can_grant: bool | None = None
    read_only: bool | None = None
    # Terraform knows only the English name.
    may_be_translated: bool = False
    # None where its definition was not read.
    powers: tuple[RolePermissions, ...] | None = None
    is_custom: bool = False


class Principal(Struct, frozen=True):
    name: str
    type: str = ""
    app_id: str = ""
    owner_tenant: str = ""
    # For a managed identity: the normalized id of its resource.
    resource: str = ""
    # Graph left out what tells a service's identity from any other.
    is_incomplete: bool = False
    sign_in_name: str = ""


class Account(Struct, frozen=True, array_like=True):
    """A user's account. None where Graph did not say."""

    is_enabled: bool | None = None
    is_guest: bool | None = None


class Contact(Struct, frozen=True):
    """How to reach a member of the tenant."""

    name: str
    sign_in_name: str
    # None for an account without a mailbox.
    mail: str | None


class Directory(Struct, frozen=True):
    known: dict[str, Principal] = {}
    # Looked up and not found, by a look-up that did find others.
    absent: frozenset[str] = frozenset()
    problem: str = ""


class IdKind(StrEnum):
    """What a GUID stands for in the directory."""

    PRINCIPAL = "principal"
    CLIENT_ID = "client id"
    APPLICATION = "application"
    DELETED = "deleted"
    NOTHING = "nothing"


class IdMeaning(Struct, frozen=True):
    """The directory's answer about a GUID that was given as a principal."""

    kind: IdKind
    name: str = ""
    principal_type: str = ""
    # For an application or a client id: the object id of its service principal, if it has one in this tenant.
    service_principal: str = ""


class ManagementLock(Struct, frozen=True):
    """A lock of either level. Both keep the role assignments at and below its scope from being deleted."""

    id: str
    level: str

    @property
    def scope(self) -> str:
        return ids.scope_of(self.id)


class PolicyUse(Struct, frozen=True):
    """A policy assignment that acts as some identity."""

    # Normalized.
    scope: str
    # A policy or an initiative. Empty where Azure did not say.
    definition: str
    # The pairs of scope and role that EPAC lists in its metadata.
    listed: tuple[tuple[str, str], ...] = ()
    # A user-assigned identity may have other work too.
    is_shared: bool = False


class ServiceIdentity(Struct, frozen=True):
    """The identity of a policy assignment."""

    owner: str
    # Only an earlier release's store has these times.
    saved: tuple[datetime, ...] = ()
    uses: tuple[PolicyUse, ...] = ()


class ManagedGroup(Struct, frozen=True):
    """A resource group that a service runs. `principals` is None where any service principal counts as its own."""

    owner: str
    principals: tuple[str, ...] | None = None


class Services(Struct, frozen=True):
    groups: dict[str, ManagedGroup] = {}
    identities: dict[str, ServiceIdentity] = {}


class FailedWrite(Struct, frozen=True):
    """A role assignment PUT that Azure refused with RoleAssignmentExists."""

    grant: Grant
    at: datetime
    rejected_name: str
    caller: str = ""
