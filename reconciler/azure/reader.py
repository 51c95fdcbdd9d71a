"""Reads assignments, PIM, roles and the scope hierarchy from ARM. Every method raises ReadError."""

from collections.abc import Iterable, Iterator

import msgspec

from reconciler.azure import rows
from reconciler.azure.api import Api
from reconciler.azure.role_rows import CUSTOM, RoleRow, definition_from, role_from
from reconciler.azure.rows import Page
from reconciler.model import ids
from reconciler.model.custom_roles import RoleDefinition
from reconciler.model.errors import ReadError
from reconciler.model.live import Assignment, Role, Schedule

_RBAC = {"api-version": "2022-04-01"}
# The first version that shows a role's condition. `az role definition list` uses it too.
_ROLES = {"api-version": "2022-05-01-preview"}
_PIM = {"api-version": "2020-10-01"}
_GROUPS = {"api-version": "2020-05-01"}
AT_SCOPE = "atScope()"


class _Named(msgspec.Struct):
    id: str


class _Placement(msgspec.Struct, rename="camel"):
    parent: _Named | None = None
    display_name: str | None = None


class _Descendant(msgspec.Struct):
    id: str
    properties: _Placement | None = None


def for_principal(principal: str) -> str:
    return "principalId eq '" + principal.replace("'", "''") + "'"


def held_by(principal: str) -> str:
    """A filter for what the principal holds at and above a scope, through groups too."""
    return f"{AT_SCOPE} and assignedTo('" + principal.replace("'", "''") + "')"


class Reader:
    def __init__(self, api: Api) -> None:
        self.api = api
        # The display names of the groups and subscriptions that have been seen, by normalized id.
        self.names: dict[str, str] = {}

    def descendants(self, group: str) -> dict[str, str]:
        """Each group and subscription below, with its parent."""
        found = self._noting_names(self.api.rows(f"{group}/descendants", _GROUPS, Page[_Descendant]))
        return {
            row.id: row.properties.parent.id if row.properties and row.properties.parent else group for row in found
        }

    def groups(self) -> dict[str, str]:
        """The display names of the management groups in view, by id."""
        found = self._noting_names(self.api.rows(ids.MANAGEMENT_GROUPS.rstrip("/"), _GROUPS, Page[_Descendant]))
        return {row.id: self.names[ids.normalize(row.id)] for row in found}

    def name_group(self, group: str) -> None:
        """Adds the group to `names`. One that the identity may not read goes by its id."""
        if ids.normalize(group) not in self.names:
            try:
                self._noting_names([self.api.get(group, _GROUPS, _Descendant)])
            except ReadError as error:
                self.names |= {} if error.transient else {ids.normalize(group): ""}

    def _noting_names(self, found: Iterable[_Descendant]) -> list[_Descendant]:
        listed = list(found)
        self.names |= {ids.normalize(row.id): (row.properties and row.properties.display_name) or "" for row in listed}
        return listed

    def assignments(self, scope: str, only: str = "") -> list[Assignment]:
        """The assignments at, above and below the scope. A row that paging gave twice counts once."""
        found = self.api.rows(_path(scope, "roleAssignments"), _RBAC | _filter(only), Page[rows.ArmRow])
        return list({row.id: rows.assignment_from(row) for row in found}.values())

    def assignment(self, assignment_id: str) -> Assignment | None:
        """A direct read, which lists can lag behind."""
        row = self.api.find(assignment_id, _RBAC, rows.ArmRow)
        return None if row is None else rows.assignment_from(row)

    def eligibilities(self, scope: str, only: str = "") -> list[Schedule]:
        return _schedules(self._list(scope, "roleEligibilitySchedules", only))

    def active_schedules(self, scope: str, only: str = "") -> list[Schedule]:
        """Those in force and those still to start."""
        return _schedules(self._list(scope, "roleAssignmentSchedules", only))

    def temporary_instances(self, scope: str, only: str = "") -> list[Schedule]:
        """Activations and time-bound grants. PIM lists every ordinary assignment too, which proves nothing."""
        return _schedules(filter(_is_temporary, self._list(scope, "roleAssignmentScheduleInstances", only)))

    def roles(self, scope: str) -> dict[str, Role]:
        return dict(map(role_from, self.api.rows(_path(scope, "roleDefinitions"), _RBAC, Page[RoleRow])))

    def role(self, role_id: str) -> Role:
        return role_from(self.api.get(role_id, _RBAC, RoleRow))[1]

    def custom_roles(self, scope: str) -> list[RoleDefinition]:
        """Those that can be assigned at the scope. One that can be assigned only further down is not among them."""
        found = self.api.rows(_path(scope, "roleDefinitions"), _ROLES | _filter(f"type eq '{CUSTOM}'"), Page[RoleRow])
        return [definition_from(row) for row in found]

    def custom_role(self, scope: str, guid: str) -> RoleDefinition | None:
        row = self.api.find(_path(scope, f"roleDefinitions/{guid}"), _ROLES, RoleRow)
        return None if row is None else definition_from(row)

    def _list(self, scope: str, collection: str, only: str) -> Iterator[rows.GrantRow]:
        return self.api.rows(_path(scope, collection), _PIM | _filter(only), Page[rows.GrantRow])


def _path(scope: str, collection: str) -> str:
    return f"{scope.rstrip('/')}{ids.AUTHORIZATION}{collection}"


def _filter(only: str) -> dict[str, str]:
    return {"$filter": only} if only else {}


def _is_temporary(instance: rows.GrantRow) -> bool:
    values = instance.properties
    if values.end_date_time is None and not values.assignment_type:
        raise ReadError("an instance says neither when it ends nor whether it is an activation", status=422)
    return values.end_date_time is not None or (values.assignment_type or "").lower() == "activated"


def is_refusal(error: ReadError) -> bool:
    """The identity lacks a right. PIM says that with a 400: https://github.com/JustinGrote/JAz.PIM/issues/14"""
    return error.status == 403 or error.code == "InsufficientPermissions"


def lacks_pim_licence(error: ReadError) -> bool:
    # https://github.com/mondoohq/mql/issues/8955
    return error.code == "AadPremiumLicenseRequired"


def _schedules(found: Iterator[rows.GrantRow]) -> list[Schedule]:
    return [schedule for row in found if (schedule := rows.schedule_from(row))]
