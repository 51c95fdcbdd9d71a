"""What a tenant holds, and the ARM row of each."""

from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from . import scopes
from .times import stamp


@dataclass(slots=True)
class Role:
    guid: str
    name: str
    permission: dict
    custom: bool
    assignable_scopes: list
    # More of its properties, such as `description` and `updatedBy`.
    details: dict

    @property
    def type(self):
        return "CustomRole" if self.custom else "BuiltInRole"

    def row(self, scope):
        return {
            "id": scopes.role_id(scope, self.guid),
            "name": self.guid,
            "type": "Microsoft.Authorization/roleDefinitions",
            "properties": {
                "roleName": self.name,
                "type": self.type,
                "description": f"The {self.name} role.",
                "assignableScopes": self.assignable_scopes,
                "permissions": [self.permission],
                **self.details,
            },
        }


@dataclass(slots=True)
class Lock:
    scope: str
    name: str
    level: str

    @property
    def id(self):
        return scopes.authorization_id(self.scope, "locks", self.name)

    def row(self):
        kind = "Microsoft.Authorization/locks"
        return {"properties": {"level": self.level}, "id": self.id, "type": kind, "name": self.name}


@dataclass(slots=True, eq=False)
class Granted:
    """A role given to a principal at a scope. Never changed in place, as its encoded rows are cached."""

    name: str
    scope: str
    role: str
    principal: str
    principal_type: str
    created_on: datetime
    condition: str | None = None
    condition_version: str | None = None
    grant: tuple = field(init=False)
    _encoded: dict = field(init=False, default_factory=dict)

    def __post_init__(self):
        self.grant = scopes.grant(self.scope, self.role, self.principal)
        _, self.role, self.principal = self.grant
        self.scope = self.scope.rstrip("/") or "/"
        self.condition_version = (self.condition_version or "2.0") if self.condition else None

    def encoded(self, variant, build_row):
        if variant not in self._encoded:
            self._encoded[variant] = msgspec.Raw(msgspec.json.encode(build_row()))
        return self._encoded[variant]

    def grant_properties(self):
        return {
            "roleDefinitionId": scopes.role_id(self.scope, self.role),
            "principalId": self.principal,
            "principalType": self.principal_type,
            "scope": self.scope,
            "condition": self.condition,
            "conditionVersion": self.condition_version,
            "createdOn": stamp(self.created_on),
        }


@dataclass(slots=True, eq=False)
class Schedule(Granted):
    """A PIM schedule. `kind` is "Eligibility" or "Assignment", as in the names of the routes."""

    kind: str = "Eligibility"
    start: datetime | None = None
    end: datetime | None = None
    activated: bool = False
    eligibility_id: str | None = None
    through_group: bool = False
    assignment_name: str | None = None

    @property
    def id(self):
        return scopes.authorization_id(self.scope, f"role{self.kind}Schedules", self.name)

    @property
    def assignment_id(self):
        return scopes.authorization_id(self.scope, "roleAssignments", self.assignment_name)


@dataclass(slots=True, eq=False)
class Assignment(Granted):
    description: str | None = None
    delegated: str | None = None
    created_by: str | None = None
    updated_on: datetime | None = None
    updated_by: str | None = None
    schedule: Schedule | None = None

    @property
    def id(self):
        return scopes.authorization_id(self.scope, "roleAssignments", self.name)

    def row(self):
        return {
            "properties": self.grant_properties()
            | {
                "updatedOn": stamp(self.updated_on or self.created_on),
                "createdBy": self.created_by,
                "updatedBy": self.updated_by or self.created_by,
                "delegatedManagedIdentityResourceId": self.delegated,
                "description": self.description,
            },
            "id": self.id,
            "type": "Microsoft.Authorization/roleAssignments",
            "name": self.name,
        }

    def as_schedule(self):
        """How PIM shows an ordinary permanent assignment."""
        return Schedule(
            *(self.name, self.scope, self.role, self.principal, self.principal_type, self.created_on, self.condition),
            kind="Assignment",
            start=self.created_on,
            assignment_name=self.name,
        )
