"""ARM's rows, and the model values that they become."""

import sys
from operator import attrgetter
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from reconciler.model import ids
from reconciler.model.live import Assignment, Schedule
from reconciler.model.times import time_or_none

T = TypeVar("T")
# Decoded apart from the row, so that one odd time does not fail a whole list.
Time = str
_LEFT_OUT = "\0"
_NOT_IN_FORCE = ("revoked", "canceled", "denied", "admindenied", "failed", "expired", "timedout", "invalid")


class Page(Struct, Generic[T]):
    value: list[T]
    arm_link: str | None = msgspec.field(default=None, name="nextLink")
    # The list of management groups has this spelling.
    groups_link: str | None = msgspec.field(default=None, name="@nextLink")
    graph_link: str | None = msgspec.field(default=None, name="@odata.nextLink")

    @property
    def next_link(self) -> str | None:
        return self.arm_link or self.groups_link or self.graph_link


class Reply(Struct, Generic[T]):
    """One of ARM's objects, where only its properties are needed."""

    properties: T


class Resource(Struct, Generic[T]):
    id: str
    properties: T


class GrantProperties(Struct, rename="camel", gc=False):
    role_definition_id: str
    principal_id: str
    scope: str | None = None
    principal_type: str | None = None
    description: str | None = None
    condition: str | None = None
    condition_version: str | None = None
    created_on: str | None = None
    created_by: str | None = None
    updated_on: str | None = None
    updated_by: str | None = None
    delegated_managed_identity_resource_id: str | None = None
    # PIM
    start_date_time: str | None = None
    end_date_time: str | None = None
    assignment_type: str | None = None
    member_type: str | None = None
    status: str | None = None
    origin_role_assignment_id: str | None = None
    role_assignment_schedule_id: str | None = None
    role_eligibility_schedule_id: str | None = None
    role_assignment_schedule_request_id: str | None = None
    role_eligibility_schedule_request_id: str | None = None


class GrantRow(Struct, gc=False):
    """An assignment, a schedule or a schedule instance."""

    id: str
    properties: GrantProperties


class _ArmProperties(GrantProperties, gc=False):
    """ARM gives null for what an assignment lacks. Each of these can protect it, so leaving one out says nothing."""

    principal_type: str | None = _LEFT_OUT
    condition: str | None = _LEFT_OUT
    created_on: str | None = _LEFT_OUT
    created_by: str | None = _LEFT_OUT
    delegated_managed_identity_resource_id: str | None = _LEFT_OUT


class ArmRow(GrantRow, gc=False):
    """An assignment that comes straight from ARM."""

    properties: _ArmProperties


GRANT_ROW = msgspec.json.Decoder(GrantRow)
GRANT_PAGE = msgspec.json.Decoder(Page[GrantRow])
_TO_BE_STATED = {
    field.name: field.encode_name for field in msgspec.structs.fields(_ArmProperties) if field.default == _LEFT_OUT
}
_stated_values = attrgetter(*_TO_BE_STATED)


def assignment_from(row: GrantRow) -> Assignment:
    values = row.properties
    unstated: tuple[str, ...] = ()
    if _LEFT_OUT in _stated_values(values):
        names = [name for name in _TO_BE_STATED if getattr(values, name) == _LEFT_OUT]
        values = msgspec.structs.replace(values, **dict.fromkeys(names))
        unstated = tuple(_TO_BE_STATED[name] for name in names)
    scope = sys.intern(values.scope or ids.scope_of(row.id))
    role_id, created = sys.intern(values.role_definition_id), time_or_none(values.created_on)
    return Assignment(
        row.id,
        ids.last_segment(row.id),
        ids.grant_of(scope, role_id, values.principal_id),
        scope,
        role_id,
        values.principal_type and sys.intern(values.principal_type),
        values.description,
        None if "condition" in unstated else values.condition or "",
        values.condition_version,
        created,
        sys.intern(values.created_by.lower()) if values.created_by else None,
        created if values.updated_on == values.created_on else time_or_none(values.updated_on),
        values.delegated_managed_identity_resource_id or None,
        unstated,
        sys.intern(values.updated_by.lower()) if values.updated_by else None,
    )


def schedule_from(row: GrantRow) -> Schedule | None:
    """A row's PIM schedule. None if it is not in force, or only repeats a group's eligibility for a member.

    An activation through a group is marked the same way, but has an assignment of its own.
    """
    values = row.properties
    is_repeat = (values.member_type or "").lower() == "group" and "/roleeligibilityschedule" in row.id.lower()
    if is_repeat or (values.status or "").lower().startswith(_NOT_IN_FORCE):
        return None
    ends = time_or_none(values.end_date_time)
    scope = ids.tidy(values.scope or ids.scope_of(row.id))
    request = values.role_eligibility_schedule_request_id or values.role_assignment_schedule_request_id
    return Schedule(
        values.role_eligibility_schedule_id or values.role_assignment_schedule_id or row.id,
        ids.grant_of(scope, values.role_definition_id, values.principal_id),
        scope,
        values.role_definition_id,
        values.principal_type,
        values.condition or "",
        values.condition_version,
        time_or_none(values.created_on),
        time_or_none(values.start_date_time),
        ends,
        activated=(values.assignment_type or "").lower() == "activated",
        origin=ids.last_segment(values.origin_role_assignment_id or ""),
        request=ids.last_segment(request or ""),
        has_unknown_end=ends is None and values.end_date_time is not None,
    )
