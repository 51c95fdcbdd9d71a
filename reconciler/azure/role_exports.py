"""The role definitions in exports of ARM, az, PowerShell and Resource Graph."""

import re
from collections import Counter
from typing import Any

import msgspec

from reconciler.azure.export_rows import lower_keys
from reconciler.azure.role_rows import CUSTOM, RoleRow, definition_from, role_from
from reconciler.model import ids
from reconciler.model.custom_roles import RoleDefinition, newer
from reconciler.model.live import Role
from reconciler.model.role_changes import gained, scopes_gained

_LISTS = ("actions", "notActions", "dataActions", "notDataActions")
# PowerShell writes the name of a type for what lies past its -Depth, and cuts a long list short on the screen.
_CUT = re.compile(r"^System\.|\.\.\.|\u2026")
# PowerShell's ids do not say which subscription was listed.
_UNNAMED = ""


class ExportedRoles:
    """The custom roles in the files, and the subscriptions whose whole list of them is there."""

    def __init__(self) -> None:
        self.definitions: dict[str, RoleDefinition] = {}
        self._listed: set[str] = set()
        self._unfinished: set[str] = set()
        self._finished: set[str] = set()
        # Of the list that is being read: the subscription in each row's id, and those of built-in roles.
        self._prefixes = Counter[str]()
        self._of_built_in: set[str] = set()

    def add(self, flat: dict[str, Any]) -> tuple[str, Role]:
        """Takes a flattened row, and gives the role as all rows so far have it. Raises ValueError."""
        row = msgspec.convert(_as_role_row(flat), RoleRow)
        prefix = _UNNAMED if ids.GUID.fullmatch(row.id) else ids.root_of(ids.normalize(row.id))
        self._prefixes[prefix] += 1
        if row.properties.type != CUSTOM:
            self._of_built_in.add(prefix)
            return role_from(row)
        found = definition_from(row)
        kept = self.definitions[found.guid] = _better(self.definitions.get(found.guid), found)
        return kept.guid, kept.role

    def end_list(self, *, has_more: bool) -> None:
        prefixes, self._prefixes = self._prefixes, Counter()
        # A custom role may come under another prefix than that of the list. A built-in one never does.
        asked, self._of_built_in = set(prefixes) if len(prefixes) == 1 else self._of_built_in, set()
        (self._unfinished if has_more else self._finished).update(prefixes)
        # `--name` gives a list of one.
        self._listed.update(each for each in asked if prefixes[each] > 1)

    def listed_among(self, subscriptions: list[str]) -> list[str]:
        whole = self._listed - (self._unfinished - self._finished)
        is_the_only_one = _UNNAMED in whole and len(subscriptions) == 1
        return [each for each in subscriptions if each in whole or is_the_only_one]


def is_role_row(flat: dict[str, Any]) -> bool:
    return "principalid" not in flat and not flat.keys().isdisjoint(("rolename", "actions", "permissions", "iscustom"))


def _better(one: RoleDefinition | None, other: RoleDefinition) -> RoleDefinition:
    """The newer of two rows of a role. Where the times do not tell, the one that shows or allows more."""
    if one is None or (one.updated_on and other.updated_on and one.updated_on != other.updated_on):
        return newer(one, other)
    if one.permissions is None or other.permissions is None:
        return other if one.permissions is None else one
    if gained(one.permissions, other.permissions):
        return other
    reaches_further = scopes_gained(one.assignable_scopes or (), other.assignable_scopes or ())
    return other if reaches_further and not gained(other.permissions, one.permissions) else one


def _as_role_row(flat: dict[str, Any]) -> dict[str, Any]:
    scopes = _texts(flat.get("assignablescopes"))
    properties = {
        "roleName": flat.get("rolename") or flat.get("name"),
        "type": CUSTOM if _is_custom(flat, scopes) else None,
        "permissions": _permissions(flat),
        "description": flat["description"] or "" if "description" in flat else None,
        "assignableScopes": scopes,
        **{name: flat.get(name.lower()) for name in ("createdBy", "updatedBy")},
        "updatedOn": str(flat.get("updatedon") or ""),
    }
    return {"id": flat.get("id") or flat.get("name"), "properties": properties}


def _is_custom(flat: dict[str, Any], scopes: list[str] | None) -> bool:
    said = {str(flat.get(key)).lower() for key in ("roletype", "type", "iscustom")}
    if said & {"customrole", "true", "builtinrole", "false"}:
        return bool(said & {"customrole", "true"})
    # `--query` may have left the type out. Every built-in role is assignable at the root.
    return bool(scopes) and ids.TENANT not in (scopes or ())


def _permissions(flat: dict[str, Any]) -> list[dict[str, Any]] | None:
    """None where any part is cut: a role must not look narrower for it."""
    blocks = flat.get("permissions")
    blocks = [blocks] if isinstance(blocks, dict) else blocks
    # PowerShell writes all four lists, so one that is absent was left out by a query and may not be empty.
    # Exclusions of data actions take nothing from a role that has none.
    needed = _LISTS if flat.get("dataactions") else _LISTS[:-1]
    if not blocks and all(name.lower() in flat for name in needed):
        blocks = [flat]
    if not isinstance(blocks, list) or not all(isinstance(each, dict) for each in blocks):
        return None
    found = []
    for block in map(lower_keys, blocks):
        lists = {name: _texts(block.get(name.lower())) for name in _LISTS}
        if None in lists.values():
            return None
        found.append({**lists, "condition": block["condition"] or "" if "condition" in block else None})
    return found


def _texts(value: Any) -> list[str] | None:
    """Past its -Depth, ConvertTo-Json joins a list with spaces. On the screen, a list is `{one, two}`."""
    listed = re.findall(r"[^\s,{}]+", value) if isinstance(value, str) else value or []
    is_whole = isinstance(listed, list) and all(isinstance(each, str) and not _CUT.search(each) for each in listed)
    return listed if is_whole else None
