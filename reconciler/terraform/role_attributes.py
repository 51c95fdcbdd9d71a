"""Turns the attributes of a role definition, azurerm's or azapi's, into a claim on that role.

A part of an odd shape is unknown. It does not make the state unreadable.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from reconciler.model import ids
from reconciler.model.claims import AZAPI_RESOURCE
from reconciler.model.custom_roles import ROLE_DEFINITION, Permissions, RoleClaim, RoleDefinition
from reconciler.terraform.attributes import Attributes, arm_type, body_properties
from reconciler.transport.json_text import decode

_LISTS = ("actions", "not_actions", "data_actions", "not_data_actions")
_ANY = msgspec.json.Decoder()


def is_role(resource_type: str, values: Attributes) -> bool:
    return resource_type == ROLE_DEFINITION or (
        resource_type == AZAPI_RESOURCE and arm_type(values) == "microsoft.authorization/roledefinitions"
    )


def role_claim(resource_type: str, address: str, state: str, values: Attributes, *, deposed: bool) -> RoleClaim:
    # Before azurerm 2.27 the id had no bar, and `scope` could be null.
    arm_id, _, scope = (values.id or "").partition("?")[0].partition("|")
    if resource_type == ROLE_DEFINITION:
        guid, scope = arm_id or values.role_definition_id, values.scope or scope
        name, description = values.name, values.description
        blocks, scopes = _decoded(values.permissions), _texts(_decoded(values.assignable_scopes))
    else:
        guid, scope = arm_id or values.name, values.parent_id or ""
        properties = _by_plain_key(body_properties(values.body))
        name, description = properties.get("rolename"), properties.get("description")
        blocks, scopes = properties.get("permissions"), _texts(properties.get("assignablescopes"))
    scope = ids.tidy(scope or next(iter(scopes or ()), "") or ids.scope_of(arm_id))
    definition = RoleDefinition(
        guid=ids.role_guid(guid or ""),
        name=name if isinstance(name, str) else "",
        description=description if isinstance(description, str) else None,
        permissions=_permissions(blocks),
        # azurerm makes a role with no scopes assignable at its own.
        assignable_scopes=scopes or ((scope,) if resource_type == ROLE_DEFINITION else None),
    )
    return RoleClaim(address=address, state=state, scope=scope, definition=definition, deposed=deposed)


def nested(flat: Mapping[str, Raw]) -> dict[str, object]:
    """A role's lists, which a state of version 3 has under keys such as `permissions.0.actions.1`."""

    def listed(path: str) -> list[Raw]:
        return [value for key, value in flat.items() if key.startswith(f"{path}.") and not key.endswith("#")]

    if "permissions.#" not in flat:
        return {}
    numbers = sorted({key.split(".")[1] for key in flat if key.startswith("permissions.")} - {"#"})
    blocks = [{name: listed(f"permissions.{number}.{name}") for name in _LISTS} for number in numbers]
    return {"permissions": blocks, "assignable_scopes": listed("assignable_scopes")}


def _permissions(blocks: Any) -> tuple[Permissions, ...] | None:
    if not isinstance(blocks, list) or not all(isinstance(each, dict) for each in blocks):
        return None
    found = []
    for block in map(_by_plain_key, blocks):
        fields = {name: block.get(name.replace("_", "")) or [] for name in _LISTS}
        try:
            found.append(msgspec.convert(fields | {"condition": block.get("condition") or ""}, Permissions))
        except msgspec.ValidationError:
            return None
    return tuple(found)


def _texts(value: Any) -> tuple[str, ...] | None:
    return tuple(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else None


def _by_plain_key(members: dict[str, Any]) -> dict[str, Any]:
    """azurerm's `not_actions` is ARM's `notActions`, in any letter case."""
    return {key.replace("_", "").lower(): value for key, value in members.items()}


def _decoded(value: Raw) -> Any:
    return decode(value, _ANY) if len(value) else None
