"""Finds the rows in an export, and brings those of az, PowerShell, Resource Graph and the portal into ARM's shape."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from reconciler.azure.rows import GRANT_PAGE, GrantProperties, GrantRow, Page
from reconciler.model import ids, limits
from reconciler.model.end_dates import in_iso_form
from reconciler.model.times import parse_time
from reconciler.transport.csv_table import CsvTable, read_table, trimmed
from reconciler.transport.json_text import JsonError, decode, documents

_ALIASES = {
    "objectid": "principalid",
    "objecttype": "principaltype",
    "roleassignmentdescription": "description",
    "roleassignmentid": "id",
    # Azure Governance Visualizer's
    "roleid": "roledefinitionid",
    "roleclear": "roledefinitionname",
    "objectdisplayname": "displayname",
}
_FIELDS = {field.encode_name.lower(): field.encode_name for field in msgspec.structs.fields(GrantProperties)}
_TIMES = ("createdOn", "updatedOn", "startDateTime", "endDateTime")
_IN_EVERY_AZ_ROW = {"id", "name", "type", "scope", "createdon", "updatedon"}
_CLASSIC_ROLES = re.compile("(?:co|service|account)administrator", re.IGNORECASE)
_CSV_HEADER = re.compile(r"(?=.*(?:object|principal)[ _]?id)[^{\[\r\n:]*scope[^{\[\r\n:]*(?:[\r\n]|$)", re.IGNORECASE)
_LIST_START = re.compile(rb"^(?:\x1b\[[0-9;]*+m)?(?:RoleAssignment(?:Id|Name)|IsCustom) ++: ", re.MULTILINE)
_LIST_LINE = re.compile(r"(\w{1,60}+) ++:(?: (.*))?")
_COLOUR = re.compile(r"\x1b\[[0-9;]*+m")
_TYPES = {"user": "User", "group": "Group", "sp": "ServicePrincipal"}
# A larger list is decoded row by row, which is slower and takes a third of the memory.
_DECODED_AT_ONCE = 16 * limits.MEGABYTE
_NOT_IN_KEYS = re.compile(r"[\s_]|^properties[._]")


class _Envelope(Page[Raw]):
    value: list[Raw] | None = None  # type: ignore[assignment]


Row = GrantRow | Raw | dict[str, Any]


class ExportedRows(NamedTuple):
    rows: Sequence[Row]
    has_more: bool = False
    # Resource Graph mixes management groups from anywhere in the tenant with subscriptions.
    shows_inheritance: bool = True
    is_json: bool = True


_TOP = msgspec.json.Decoder(list[Raw] | _Envelope)
_ANY = msgspec.json.Decoder()


def listings(data: bytes) -> list[ExportedRows]:
    """The lists of rows in a file of JSON, CSV or PowerShell's text. Raises ValueError."""
    try:
        return [_listing(data)]
    except JsonError:
        if table := read_table(data, lambda cells: bool(_CSV_HEADER.match(",".join(cells))), strict=True):
            return [ExportedRows(list(_csv_rows(table)), is_json=False)]
        if _LIST_START.search(data[:8192].replace(b"\r", b"\n").replace("\xa0".encode(), b" ")):
            return [ExportedRows(list(_list_rows(data.decode(errors="replace"))), is_json=False)]
    return [_listing(document) for document in documents(data)]


def flatten(row: Raw | dict[str, Any]) -> dict[str, Any]:
    """One level of lower-case keys."""
    value = decode(row, _ANY) if isinstance(row, Raw) else row
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    flat = lower_keys(value)
    properties = flat.pop("properties", None)
    if isinstance(properties, str) and properties.startswith("{"):
        properties = decode(properties.encode(), _ANY)
    return flat | (lower_keys(properties) if isinstance(properties, dict) else {})


def with_its_nulls(flat: dict[str, Any]) -> dict[str, Any]:
    """From 2.88 on, `az` leaves out what is null. A row that `--query` has cut down stays as it is."""
    has_nulls = any(value is None for key, value in flat.items() if key != "roledefinitionname")
    is_whole = flat.keys() >= _IN_EVERY_AZ_ROW and not has_nulls
    return {"condition": None, "description": None} | flat if is_whole else flat


def is_classic_administrator(flat: dict[str, Any]) -> bool:
    return bool(_CLASSIC_ROLES.match(str(flat.get("roledefinitionname") or "")))


def repeats_a_group(flat: dict[str, Any]) -> bool:
    """The Visualizer lists a group's assignment again for each member."""
    return str(flat.get("assignmenttype")).lower() == "indirect"


def may_be_translated(flat: dict[str, Any]) -> bool:
    """The portal's download has role names in the language that the portal was set to."""
    return "signinname" in flat and "candelegate" not in flat


def _without_labels(flat: dict[str, Any]) -> dict[str, Any]:
    """The Visualizer words its scopes, types and creators."""
    creator = ids.GUID.findall(str(flat.get("createdby") or ""))
    kind = str(flat.get("principaltype") or "").partition(" ")[0]
    return flat | {
        "scope": None,
        "createdby": creator[-1] if creator else None,
        "principaltype": _TYPES.get(kind.lower(), kind),
    }


def as_grant_row(flat: dict[str, Any]) -> dict[str, Any]:
    flat = _without_labels(flat) if "assignmentinheritfrom" in flat else flat
    properties = {name: flat[key] for key, name in _FIELDS.items() if flat.get(key) not in (None, "")}
    for name in filter(properties.__contains__, _TIMES):
        given = properties[name]
        properties[name] = in_iso_form(str(given.get("value") if isinstance(given, dict) else given))
    row_id = str(flat.get("id") or flat.get("name") or flat.get("roleassignmentname") or "")
    scope = str(properties.get("scope") or ids.scope_of(row_id))
    if ids.GUID.fullmatch(row_id):
        row_id = ids.id_at(scope, row_id)
    if not row_id.startswith("/") or not scope.startswith("/"):
        raise ValueError("it has no assignment id and scope")
    for name in ("principalId", "roleDefinitionId"):
        if not ids.GUID.fullmatch(ids.last_segment(str(properties.get(name, "")))):
            raise ValueError(f"it has no valid {name}")
    if ids.GUID.fullmatch(properties["roleDefinitionId"]):
        properties["roleDefinitionId"] = ids.role_id_at(scope, properties["roleDefinitionId"])
    return {"id": row_id, "properties": properties}


def check_times(row: GrantRow) -> None:
    """A spreadsheet may have respelled them, and then day and month could be either way round. Raises ValueError."""
    values = row.properties
    for text in (values.created_on, values.updated_on, values.start_date_time, values.end_date_time):
        parse_time(text)


def _listing(document: bytes | memoryview) -> ExportedRows:
    if len(document) <= _DECODED_AT_ONCE:
        with suppress(JsonError):
            page = decode(document, GRANT_PAGE)
            return ExportedRows(page.value, bool(page.next_link))
    top = decode(document, _TOP)
    if isinstance(top, list):
        return ExportedRows(top)
    if top.value is not None:
        return ExportedRows(top.value, bool(top.next_link))
    return _other_listing(lower_keys(decode(document, _ANY)))


def _other_listing(top: dict[str, Any]) -> ExportedRows:
    if isinstance(error := top.get("error"), dict):
        if error.get("code") == "AadPremiumLicenseRequired":
            return ExportedRows([])
        raise ValueError(f"it contains an error from Azure ({str(error.get('code'))[:80]}) instead of a list")
    if "terraformversion" in top or "formatversion" in top:
        raise ValueError("it is a Terraform state or plan, not an export of role assignments")
    rows = top.get("data", top.get("value"))
    if isinstance(rows, dict) and "columns" in rows:
        raise ValueError("it is Resource Graph's table format; ask for resultFormat objectArray")
    if not isinstance(rows, list):
        # PowerShell writes a list of one as a bare object.
        return ExportedRows([top])
    more = any(top.get(key) for key in ("nextlink", "@nextlink", "skiptoken", "$skiptoken"))
    return ExportedRows(rows, more or str(top.get("resulttruncated")).lower() == "true", "data" not in top)


def _csv_rows(table: CsvTable) -> Iterator[dict[str, Any]]:
    for number, cells in table.rows:
        # Terraform compares a description exactly: it keeps its spaces, and only a name may rest on a guessed encoding.
        pairs = list(zip(table.header, cells, strict=False))
        if table.is_guessed and not all(cell.isascii() or "name" in name.lower() for name, cell in pairs):
            raise ValueError(f"row {number} is neither UTF-8 nor UTF-16; save the file again as CSV UTF-8")
        yield {name: cell if "description" in name.lower() else trimmed(cell) for name, cell in pairs}


def _list_rows(text: str) -> Iterator[dict[str, Any]]:
    """PowerShell's default output: `Name : value` lines, which wrap at the window's edge."""
    row: dict[str, str] = {}
    name = ""
    for line in _COLOUR.sub("", text).replace("\xa0", " ").splitlines():
        found = _LIST_LINE.fullmatch(line)
        if found and found[1] in row:
            yield row
            row = {}
        if found and (row or found[1].startswith("RoleAssignment") or found[1] == "Name"):
            name, row[found[1]] = found[1], (found[2] or "").strip()
        elif name and line.startswith(" ") and line.strip():
            if name in ("Description", "Condition"):
                # Where its spaces and line ends were is lost, so it counts as not stated.
                row.pop(name, None)
            else:
                row[name] += (" " if name in ("DisplayName", "RoleDefinitionName", "Name") else "") + line.strip()
        elif line.strip():
            name = ""
    if row:
        yield row


def lower_keys(value: dict[str, Any]) -> dict[str, Any]:
    keys = (_NOT_IN_KEYS.sub("", key.lower()) for key in value)
    return {_ALIASES.get(key, key): member for key, member in zip(keys, value.values(), strict=True)}
