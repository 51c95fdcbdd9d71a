"""Turns a settings file, variables and flags into `Settings`, and lists every mistake at once."""

import difflib
import json
import re
import tomllib
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Any

import msgspec

from reconciler.model import ids, urls
from reconciler.model.custom_roles import Permissions
from reconciler.model.errors import InputError
from reconciler.model.settings import (
    MAIL_ADDRESS,
    Endpoint,
    Group,
    MailAddress,
    ObjectId,
    Scope,
    Settings,
    SettingsTable,
)
from reconciler.model.text import parse_duration

PREFIX = "RECONCILER_"
_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
# tomllib takes time and memory with the square of a key's parts.
_LONG_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){20}""")
_TOO_DEEP = "it is nested too deeply"
_INVALID = object()


class BareGuids:
    """Scopes that are given as a GUID alone. Each is a subscription, unless it is known to be a management group."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.groups: set[str] = set()

    def scope(self, text: str) -> str:
        guid, group = text.strip().lower(), ids.group_named(text)
        if ids.GUID.fullmatch(guid):
            self.seen.add(guid)
            return ids.MANAGEMENT_GROUPS + guid if guid in self.groups else ids.parse_scope(text)
        return group or ids.parse_scope(text)


def parse_settings(
    document: Mapping[str, Any],
    source: str,
    environment: Mapping[str, str],
    flags: Mapping[str, Any],
    guids: BareGuids | None = None,
) -> Settings:
    """`flags` is keyed by dotted name. A flag overrides a variable, which overrides the file."""
    overrides: dict[str, tuple[Any, str]] = {}
    for key in setting_keys():
        if environment.get(variable := variable_for(key), "").strip():
            overrides[key] = (environment[variable], variable)
    overrides.update({key: (value, "the command line") for key, value in flags.items() if value not in (None, ())})
    parser = _Parser(source, overrides, guids or BareGuids())
    settings = parser.section(Settings, document, "")
    if parser.problems:
        raise InputError("The settings are not valid:\n" + "\n".join(f"  {line}" for line in parser.problems))
    assert isinstance(settings, Settings)
    return settings


def document_of(section: SettingsTable) -> dict[str, Any]:
    """As a file would give it, so that settings made in Python get the same checks."""

    def plain(value: Any) -> Any:
        if isinstance(value, SettingsTable):
            return document_of(value)
        if isinstance(value, Permissions):
            # TOML has no null.
            return {name: plain(each) for name, each in msgspec.structs.asdict(value).items() if each}
        if isinstance(value, tuple | list):
            return list(map(plain, value))
        return f"{value.total_seconds():f}s" if isinstance(value, timedelta) else value

    values = ((field, getattr(section, field.name)) for field in msgspec.structs.fields(section))
    return {field.name: plain(value) for field, value in values if value != field.default}


def setting_keys(section: type[SettingsTable] = Settings, prefix: str = "") -> Iterator[str]:
    for field in msgspec.structs.fields(section):
        kind = _without_none(field.type)
        if _is_section(kind):
            yield from setting_keys(kind, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def variable_for(key: str) -> str:
    return PREFIX + key.upper().replace(".", "_")


def is_off(text: str) -> bool:
    return text.strip().lower() in ("false", "0", "no", "off")


def parse_toml(data: bytes) -> dict[str, Any]:
    """Raises ValueError."""
    try:
        text = data.decode()
        if _LONG_DOTTED_KEY.search(text):
            raise ValueError(_TOO_DEEP)
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError("it is neither UTF-8 nor UTF-16; save it again as UTF-8") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


class _Parser:
    def __init__(self, source: str, overrides: dict[str, tuple[Any, str]], guids: BareGuids) -> None:
        self.checked = _CHECKED | {Scope: guids.scope}
        self.source = source
        self.overrides = overrides
        self.problems: list[str] = []

    def section(self, kind: type[SettingsTable], table: Any, prefix: str) -> Any:
        if not isinstance(table, Mapping):
            return self.complain(prefix.rstrip("."), "must be a table")
        fields = {field.name: field for field in msgspec.structs.fields(kind)}
        for name in table:
            if name not in fields:
                near = difflib.get_close_matches(name, fields, 1)
                self.complain(prefix + name, "is not a setting" + (f"; did you mean `{near[0]}`?" if near else ""))
        values = {}
        for name, field in fields.items():
            key = prefix + name
            if key in self.overrides:
                values[name] = self.value(field.type, self.overrides[key][0], key)
            elif name in table or any(other.startswith(key + ".") for other in self.overrides):
                values[name] = self.value(field.type, table.get(name, {}), key)
            elif field.required:
                values[name] = self.complain(key, "is required")
        if any(value is _INVALID for value in values.values()):
            return _INVALID
        section = kind(**values)
        for name, cause in section.problems():
            self.complain(prefix + name, cause)
        return section

    def value(self, kind: Any, given: Any, key: str) -> Any:
        kind = _without_none(kind)
        if _is_section(kind):
            return self.section(kind, given, key + ".")
        try:
            if typing.get_origin(kind) is not tuple:
                return _scalar(kind, given, self.checked.get(kind))
            item_kind = typing.get_args(kind)[0]
            items = [self.value(item_kind, item, f"{key}[{n}]") for n, item in enumerate(_items(given))]
        except (ValueError, msgspec.ValidationError) as error:
            return self.complain(key, str(error))
        return _INVALID if any(item is _INVALID for item in items) else tuple(items)

    def complain(self, key: str, cause: str) -> object:
        origin = self.overrides.get(key.partition("[")[0], (None, self.source))[1]
        self.problems.append(f"{key} (in {origin}): {cause}")
        return _INVALID


def _items(given: Any) -> list[Any]:
    if isinstance(given, str):
        try:
            given = json.loads(given) if given.lstrip().startswith("[") else [item.strip() for item in given.split(",")]
        except RecursionError:
            raise ValueError("is nested too deeply") from None
    if not isinstance(given, list | tuple):
        raise ValueError("must be a list")
    return list(given)


def _scalar(kind: Any, given: Any, check: Callable[[str], Any] | None) -> Any:
    if check:
        if not isinstance(given, str) and given != 0:
            raise ValueError("must be text in quotes" + (', such as "5m"' if kind is timedelta else ""))
        return check(str(given))
    if isinstance(kind, type) and issubclass(kind, Enum) and given not in [member.value for member in kind]:
        raise ValueError(f"{given!r} is not one of {', '.join(member.value for member in kind)}")
    if kind is bool and isinstance(given, str):
        given = _BOOLEANS.get(given.strip().lower(), given.strip())
    if kind is datetime:
        moment = msgspec.convert(given, datetime)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return msgspec.convert(given.date() if isinstance(given, datetime) else given, kind, strict=False)


def _object_id(text: str) -> str:
    if not ids.GUID.fullmatch(text.strip()):
        raise ValueError(f"{text!r} is not a GUID")
    return text.strip().lower()


def _endpoint(text: str) -> str:
    if not urls.is_secure(text.strip()):
        raise ValueError("must be an https URL, or http on loopback")
    return text.strip().rstrip("/")


def _mail_address(text: str) -> str:
    if not MAIL_ADDRESS.fullmatch(text.strip()):
        raise ValueError(f"{text!r} is not a plain email address")
    return text.strip()


_CHECKED: dict[Any, Callable[[str], Any]] = {
    timedelta: parse_duration,
    Group: lambda text: ids.group_named(text) or ids.parse_scope(text),
    ObjectId: _object_id,
    Endpoint: _endpoint,
    MailAddress: _mail_address,
}


def _without_none(kind: Any) -> Any:
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        return next(member for member in typing.get_args(kind) if member is not type(None))
    return kind


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, SettingsTable)
