"""Adds, renews and deletes the exemptions of a settings file."""

import codecs
import json
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from reconciler.model import ids, limits
from reconciler.model.errors import InputError
from reconciler.model.filters import Filters
from reconciler.model.findings import Finding, Kind
from reconciler.model.hierarchy import groups_among
from reconciler.model.settings import AsDecided, Exemption, ObjectId, Scope
from reconciler.model.text import one_line
from reconciler.setup.settings_parser import BareGuids, document_of, parse_settings, parse_toml
from reconciler.setup.toml_entries import Edit, edited, entries_of
from reconciler.transport.files import read_bytes

# An exemption never hides a collision or an orphan.
EXEMPTABLE = (Kind.UNMANAGED, Kind.REDUNDANT, Kind.BYPASSES_PIM)
_INLINE_LIST = re.compile(r"^\ufeff?[ \t]*exemptions[ \t]*=[ \t]*\[", re.MULTILINE)
# An exemption, and a comment for the line above it.
Addition = tuple[Exemption, str]


def last_day(end: datetime | None) -> date | None:
    return (end - timedelta(seconds=1)).date() if end else None


def for_finding(finding: Finding, terms: Exemption) -> Addition:
    """The exemption of one assignment as it is now. It is a finding again if it is widened or made anew."""
    if finding.kind not in EXEMPTABLE or not finding.assignment_id:
        raise InputError(f"{finding.id} is {finding.kind}, which no exemption hides. `ack` silences it for a while.")
    # A GUID can be used again, for another grant.
    grant = {"role": finding.role_id, "principal": finding.principal_id}
    made, ends = (each and each.replace(microsecond=0) for each in (finding.created_on, finding.ends))
    decided = AsDecided(
        condition=finding.condition or "",
        created_on=made,
        ends=ends,
        severity=finding.severity,
        permissions=finding.role_permissions,
    )
    return replace(terms, assignment=finding.assignment_id, as_decided=decided, **grant), finding.headline


def for_pattern(filters: Filters, terms: Exemption, known: Sequence[Finding]) -> Addition:
    """The exemption of whatever the filters match. Principals that are given by name are looked up in `known`."""
    given = {name: getattr(filters, name)[:1] for name in ("scopes", "roles", "principals", "creators")}
    if filters != Filters(**given):
        raise InputError("One exemption takes one --scope, --role, --principal and --created-by, and no other filter.")
    scope, role, principal, creator = (next(iter(each), None) for each in given.values())
    exemption = replace(
        terms,
        scope=Scope(ids.parse_scope(scope)) if scope else None,
        role=role,
        principal=_object_id(principal, [(each.principal_id, each.principal_name) for each in known]),
        created_by=_object_id(creator, [(each.created_by or "", each.created_by_name) for each in known]),
    )
    return exemption, f"For {filters.in_words()}"


def with_exemptions(path: str, additions: Sequence[Addition]) -> tuple[bytes, int]:
    """The file's new content, in which every byte stays, and the number of exemptions that it did not have."""
    text, encoding = _read(path)
    before = _exemptions_in(text, path)
    present = set(before)
    new = [(exemption, comment) for exemption, comment in dict(additions).items() if exemption not in present]
    newline = "\r\n" if "\r\n" in text else "\n"
    if inline := _INLINE_LIST.search(text):
        items = "".join(f"\n{_comment(comment, '  ')}  {{ {', '.join(_pairs(each))} }}," for each, comment in new)
        text = text[: inline.end()] + items.replace("\n", newline) + text[inline.end() :]
    elif new:
        tables = "".join(
            "\n".join([f"\n{_comment(comment)}[[exemptions]]", *_pairs(each), ""]) for each, comment in new
        )
        text += ("\n" * (not text.endswith("\n")) + tables if text else tables[1:]).replace("\n", newline)
    if {*_exemptions_in(text, path)} != {*before, *(each for each, _ in new)}:
        raise InputError(f"{path}: an exemption cannot be added to the way that this file lists them.")
    if len(data := text.encode(encoding)) > limits.SETTINGS:
        raise InputError(f"{path}: with these exemptions {limits.too_large(limits.SETTINGS)}. Exempt by pattern.")
    return data, len(new)


def with_renewed(path: str, chosen: Collection[Exemption], last: date, approved_by: str | None) -> bytes:
    """The file's new content. What was decided of each grant stays as it is."""
    values: dict[str, Any] = {"expires": last, **({"approved_by": approved_by} if approved_by else {})}
    text, encoding = _read(path)
    before = _exemptions_among(text, path, chosen)
    edits = [
        entry.setting(key, as_toml(value), before="expires")
        for exemption, entry in zip(before, entries_of(text, "exemptions"), strict=True)
        if exemption in chosen
        for key, value in values.items()
    ]
    after = [replace(each, **values) if each in chosen else each for each in before]
    return _checked(text, edits, after, path).encode(encoding)


def without(path: str, chosen: Mapping[Exemption, str]) -> bytes:
    """The file's new content. Each exemption comes with its name, which `exempt` wrote in a comment above it."""
    text, encoding = _read(path)
    before = _exemptions_among(text, path, chosen)
    edits = [
        edit
        for exemption, entry in zip(before, entries_of(text, "exemptions"), strict=True)
        if exemption in chosen
        for edit in entry.removal(one_line(chosen[exemption]))
    ]
    return _checked(text, edits, [each for each in before if each not in chosen], path).encode(encoding)


def _read(path: str) -> tuple[str, str]:
    """The text, and an encoding that gives the same bytes again."""
    data = read_bytes(path, limits.SETTINGS)
    # As "utf-16" it would be written in this computer's byte order. This way its mark stays in the text.
    encoding = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else json.detect_encoding(data)
    return data.decode(encoding), encoding


def _checked(text: str, edits: Sequence[Edit], expected: Sequence[Exemption], path: str) -> str:
    after = edited(text, edits)
    others = [_document(each, path) | {"exemptions": None} for each in (text, after)]
    if list(_exemptions_in(after, path, expected)) != expected or others[0] != others[1]:
        raise InputError(f"{path}: the way that this file lists its exemptions cannot be edited. Change it by hand.")
    return after


def _exemptions_among(text: str, path: str, chosen: Collection[Exemption]) -> tuple[Exemption, ...]:
    found = _exemptions_in(text, path, chosen)
    if not set(found).issuperset(chosen):
        raise InputError(f"{path} was changed meanwhile, or a variable sets the exemptions. Nothing was written.")
    return found


def _exemptions_in(text: str, path: str, like: Collection[Exemption] = ()) -> tuple[Exemption, ...]:
    """A bare GUID is taken for a management group where one of `like` has that group."""
    guids = BareGuids()
    guids.groups = set(map(ids.last_segment, groups_among(each.scope for each in like)))
    return parse_settings({"exemptions": _document(text, path).get("exemptions", [])}, path, {}, {}, guids).exemptions


def _document(text: str, path: str) -> dict[str, Any]:
    try:
        return parse_toml(text.removeprefix("\ufeff").encode())
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _pairs(table: Exemption | dict[str, Any]) -> list[str]:
    document = table if isinstance(table, dict) else document_of(table)
    return [f"{name} = {as_toml(value)}" for name, value in document.items()]


def as_toml(value: str | date | dict[str, Any] | Sequence[Any]) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    # A JSON string is a TOML string too, but for the one control character that JSON leaves as it is.
    return (
        value.isoformat()
        if isinstance(value, date)
        else json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    )


def _comment(text: str, indent: str = "") -> str:
    return f"{indent}# {one_line(text)}\n" if text else ""


def _object_id(given: str | None, known: Sequence[tuple[str, str | None]]) -> ObjectId | None:
    if given is None or ids.GUID.fullmatch(given := given.strip()):
        return ObjectId(given.lower()) if given else None
    found = sorted({key for key, name in known if name and name.casefold() == given.casefold()})
    if len(found) != 1:
        problem = f"is the name of {' and '.join(found)}" if found else "is no name that a recorded finding has"
        raise InputError(f"{given!r} {problem}. Give the object id.")
    return ObjectId(found[0])
