"""Reads an event from Event Grid. It only says where to look, and how soon: nothing in it is told or acted on."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from reconciler.logs import log
from reconciler.model import ids, roles
from reconciler.model.jobs import Write

_COLLECTIONS = (
    "roleassignments",
    "roleassignmentschedulerequests",
    "roleeligibilityschedulerequests",
    "roledefinitions",
)
_OPERATIONS = tuple(f"microsoft.authorization/{each}/" for each in _COLLECTIONS)
# The portal and Azure PowerShell. Terraform may use the tokens of the Azure CLI and of Cloud Shell.
# https://github.com/merill/microsoft-info
_NOT_TERRAFORM = ("c44b4083-3bb0-49c1-b47d-974e53cbdf3c", "1950a258-227b-4e31-a9cf-717495945fc2")
_OBJECT_ID = "http://schemas.microsoft.com/identity/claims/objectidentifier"
# It goes into the path of a request.
_PLAIN_PATH = re.compile(r"(?:/(?!\.\.?/)[^/?#%\\\s]+){4,40}")


class RoleEvent(NamedTuple):
    """Something has happened to roles in a subscription."""

    root: str
    has_succeeded: bool
    is_refused_write: bool
    # The assignment, if one was written.
    write: Write | None


def read_event(event: Any) -> RoleEvent | None:
    """Takes an EventGridEvent or a CloudEvent. None for one about something else."""
    data = _mapping(event.get_json())
    event_type = str(getattr(event, "event_type", None) or getattr(event, "type", ""))
    operation = str(data.get("operationName") or "").lower()
    resource = str(event.subject or data.get("resourceUri") or "")
    if not operation.startswith(_OPERATIONS) and not (not operation and ids.is_assignment(resource)):
        return None
    try:
        root = ids.parse_scope(ids.root_of(ids.normalize(ids.scope_of(resource))))
    except ValueError:
        log.warning("An event named no scope, and was ignored")
        return None
    is_grant = operation in ("", roles.WRITE_ASSIGNMENTS.lower())
    is_written = is_grant and event_type.endswith("WriteSuccess") and _is_assignment_id(resource)
    write = Write(resource, _person(_mapping(data.get("claims")))) if is_written else None
    return RoleEvent(root, event_type.endswith("Success"), is_grant and event_type.endswith("WriteFailure"), write)


def _is_assignment_id(text: str) -> bool:
    return ids.is_assignment(text) and bool(_PLAIN_PATH.fullmatch(text) and ids.GUID.fullmatch(ids.last_segment(text)))


def _person(claims: Mapping[str, Any]) -> str | None:
    if str(claims.get("appid") or claims.get("azp")).lower() not in _NOT_TERRAFORM:
        return None
    object_id = str(claims.get(_OBJECT_ID) or claims.get("oid")).lower()
    return object_id if ids.GUID.fullmatch(object_id) else ""


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
