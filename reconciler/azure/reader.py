"""Reads assignments, PIM, roles and the scope hierarchy from ARM. Every method raises ReadError."""

from collections.abc import Iterator

import msgspec

from reconciler.azure import rows
from reconciler.azure.api import Api
from reconciler.azure.rows import Page
from reconciler.model import ids
from reconciler.model.errors import ReadError
from reconciler.model.live import Assignment, Role, Schedule

_RBAC = {"api-version": "2022-04-01"}
_PIM = {"api-version": "2020-10-01"}
AT_SCOPE = "atScope()"


class _Named(msgspec.Struct):
    id: str
    state: str = ""


class _Placement(msgspec.Struct):
    parent: _Named | None = None


class _Descendant(msgspec.Struct):
    id: str
    properties: _Placement | None = None


class _Outputs(msgspec.Struct, rename="camel"):
    output_resources: list[_Named] | None = None


class _Deployment(msgspec.Struct):
    properties: _Outputs


_NAMED_PAGE = msgspec.json.Decoder(Page[_Named])
_DESCENDANT_PAGE = msgspec.json.Decoder(Page[_Descendant])
_DEPLOYMENT = msgspec.json.Decoder(_Deployment)


def for_principal(principal: str) -> str:
    return "principalId eq '" + principal.replace("'", "''") + "'"


class Reader:
    def __init__(self, api: Api) -> None:
        self.api = api

    def subscriptions(self) -> list[str]:
        found = self.api.rows("/subscriptions", {"api-version": "2022-12-01"}, _NAMED_PAGE)
        return [row.id for row in found if row.state.lower() != "deleted"]

    def descendants(self, group: str) -> dict[str, str]:
        """Each group and subscription below, with its parent."""
        found = self.api.rows(f"{group}/descendants", {"api-version": "2020-05-01"}, _DESCENDANT_PAGE)
        return {
            row.id: row.properties.parent.id if row.properties and row.properties.parent else group for row in found
        }

    def assignments(self, scope: str, only: str = "") -> list[Assignment]:
        """At, above and below the scope. A row that paging gave twice counts once."""
        return list({row.id: rows.assignment_from(row) for row in self._list(scope, "roleAssignments", only)}.values())

    def assignment(self, assignment_id: str) -> Assignment | None:
        """A direct read, which lists can lag behind."""
        try:
            return rows.assignment_from(self.api.get(assignment_id, _RBAC, rows.GRANT_ROW))
        except ReadError as error:
            if error.status == 404:
                return None
            raise

    def eligibilities(self, scope: str, only: str = "") -> list[Schedule]:
        return _schedules(self._list(scope, "roleEligibilitySchedules", only))

    def active_schedules(self, scope: str, only: str = "") -> list[Schedule]:
        """Those in force and those still to start."""
        return _schedules(self._list(scope, "roleAssignmentSchedules", only))

    def temporary_instances(self, scope: str, only: str = "") -> list[Schedule]:
        """Activations and time-bound grants. PIM lists every ordinary assignment too, which proves nothing."""
        return _schedules(
            row
            for row in self._list(scope, "roleAssignmentScheduleInstances", only)
            if row.properties.end_date_time or (row.properties.assignment_type or "").lower() == "activated"
        )

    def roles(self, scope: str) -> dict[str, Role]:
        path = f"{scope.rstrip('/')}{ids.AUTHORIZATION}roleDefinitions"
        return dict(map(rows.role_from, self.api.rows(path, _RBAC, rows.ROLE_PAGE)))

    def role(self, role_id: str) -> Role:
        return rows.role_from(self.api.get(role_id, _RBAC, rows.ROLE_ROW))[1]

    def deployed_assignments(self, deployment_id: str) -> frozenset[str]:
        outputs = self.api.get(deployment_id, {"api-version": "2021-04-01"}, _DEPLOYMENT).properties.output_resources
        return frozenset(ids.fold(row.id) for row in outputs or () if ids.is_assignment(row.id))

    def _list(self, scope: str, collection: str, only: str) -> Iterator[rows.GrantRow]:
        query = (_RBAC if collection == "roleAssignments" else _PIM) | ({"$filter": only} if only else {})
        return self.api.rows(f"{scope.rstrip('/')}{ids.AUTHORIZATION}{collection}", query, rows.GRANT_PAGE)


def lacks_pim_licence(error: ReadError) -> bool:
    return error.code == "AadPremiumLicenseRequired"


def _schedules(found: Iterator[rows.GrantRow]) -> list[Schedule]:
    return [schedule for row in found if (schedule := rows.schedule_from(row))]
