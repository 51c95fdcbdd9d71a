"""Finds `reconciler.toml`, and limits what it may do.

A file that nobody named may have come with someone else's repository. So it may set only the keys listed here, none of
which sends a credential anywhere new or makes a change to Azure easier. A new setting is refused until it is listed.
"""

import operator
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from reconciler.model import urls
from reconciler.model.errors import InputError
from reconciler.model.settings import Settings
from reconciler.setup.settings_parser import is_off, parse_settings
from reconciler.transport.files import STANDARD_INPUT

FILE_NAME = "reconciler.toml"
FIND_VARIABLE = "RECONCILER_FIND_CONFIG"

_ANY_VALUE = {
    # What is looked at. Every report says what it left out.
    "scopes",
    "exclude_scopes",
    "inherited",
    "graph",
    "assignment_limit",
    # These can only hold a change back.
    "own_principals",
    "changes.protected_principals",
    *(f"exemptions.{key}" for key in ("scope", "role", "principal", "created_by", "assignment", "as_decided")),
    *(f"exemptions.{key}" for key in ("reason", "expires", "approved_by")),
    # What is told, and never where it goes.
    *(f"teams.{key}" for key in ("name", "states", "scopes", "kinds", "min_severity", "trouble")),
    *(f"alerts.{key}" for key in ("kinds", "min_severity", "remind_after", "overdue_after", "quota_warning")),
    *(f"alerts.{key}" for key in ("tell_privileged", "weekly_digest", "fix_within")),
}
# How the value has to compare with the default.
_ONLY_STRICTER: dict[str, tuple[Callable[[Any, Any], bool], str]] = {
    **dict.fromkeys(
        ("settle", "wanted_for", "short_grant", "history_kept", "changes.grace", "changes.cover_age"),
        (operator.ge, "may not be shorter than its default"),
    ),
    "changes.daily_limit": (operator.le, "may not be higher than its default"),
    "owners.deployments": (operator.eq, "may only be true"),
    # `true` would lift a switch that the store remembers.
    "changes.enabled": (operator.ne, "may only be false"),
}
ALLOWED_KEYS = frozenset((*_ANY_VALUE, *_ONLY_STRICTER, "store", "states.sources"))


def find_settings(environment: Mapping[str, str]) -> Path | None:
    """In the current folder, or else at the root of its repository."""
    if is_off(environment.get(FIND_VARIABLE, "")):
        return None
    folders = filter(None, (Path.cwd(), _repository_root(Path.cwd())))
    return next((each / FILE_NAME for each in folders if (each / FILE_NAME).is_file()), None)


def check_found(path: Path, document: Mapping[str, Any], arm_endpoint: str) -> None:
    """Raises InputError, with every key that only a named file may have."""
    if path.is_symlink():
        raise refusal(path, ["it may not be a link"])
    keys = list(dict.fromkeys(_keys_in(document)))
    problems = [f"{key} may not be set" for key in keys if key not in ALLOWED_KEYS]
    # Without the variables, the keys that are refused anyway may not be valid.
    with suppress(*([InputError] if problems else [])):
        problems += _wrong_values(path, keys, document, arm_endpoint)
    if problems:
        raise refusal(path, problems)


def refusal(path: Path, problems: list[str]) -> InputError:
    lines = "".join(f"\n  {each}" for each in problems)
    return InputError(
        f"{path} was found automatically, so it could be someone else's. In such a file:{lines}\n"
        f"If you trust it, name it with --config or RECONCILER_CONFIG. To ignore it, set {FIND_VARIABLE}=false."
    )


def is_safe_source(location: str, arm_endpoint: str) -> bool:
    """The owner of an Azure storage account never sees the token that is sent to it."""
    return _is_path(location) or urls.is_storage_of_cloud(location, arm_endpoint)


def store_at(folder: Path, location: str | None) -> Path | None:
    """The store's real path, if it is a local one."""
    return Path(os.path.realpath(folder / Path(location).expanduser())) if location and _is_path(location) else None


def with_paths_from(folder: Path, settings: Settings, *, store: bool, sources: bool) -> Settings:
    """Has relative paths start at the file, so that they mean the same in every folder of the repository."""

    def placed(location: str) -> str:
        return str(folder / Path(location).expanduser()) if _is_path(location) else location

    if folder == Path.cwd():
        return settings
    states = replace(settings.states, sources=tuple(map(placed, settings.states.sources)))
    return replace(
        settings,
        store=placed(settings.store) if store and settings.store else settings.store,
        states=states if sources else settings.states,
    )


def _keys_in(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Goes only into tables that have allowed keys, so whatever else there is comes out as a key to refuse."""
    for name, value in table.items():
        key, entries = prefix + name, value if isinstance(value, list) else [value]
        are_tables = all(isinstance(each, Mapping) for each in entries)
        if are_tables and any(each.startswith(f"{key}.") for each in ALLOWED_KEYS):
            yield from (inner for each in entries for inner in _keys_in(each, f"{key}."))
        elif isinstance(value, Mapping) and key not in ALLOWED_KEYS:
            yield from (f"{key}.{inner}" for inner in value)
        else:
            yield key


def _wrong_values(path: Path, keys: list[str], document: Mapping[str, Any], arm_endpoint: str) -> Iterator[str]:
    own = parse_settings(document, str(path), {}, {})
    for key in filter(_ONLY_STRICTER.__contains__, keys):
        (fits, rule), value_in = _ONLY_STRICTER[key], operator.attrgetter(key)
        if not fits(value_in(own), value_in(Settings())):
            yield f"{key} {rule}"
    if not all(is_safe_source(each, arm_endpoint) for each in own.states.sources):
        yield "states.sources may only have local paths and Azure Blob Storage URLs"
    # Even in Azure, a container's owner would get the findings.
    store = store_at(path.parent, own.store)
    if own.store and not store:
        yield "store may only be a local folder"
    elif store and _is_committed(store):
        yield "store may not be a folder that is committed to Git, because `restore` trusts its journal"


def _is_path(location: str) -> bool:
    """Windows signs in to the host of a network path."""
    is_remote = "://" in location or location.replace("\\", "/").startswith(("//", "/??/"))
    is_usable = "\0" not in location and (not location.startswith("~") or location.startswith(("~/", "~\\")))
    return is_usable and not is_remote and location != STANDARD_INPUT


def _is_committed(folder: Path) -> bool:
    root = _repository_root(folder) if folder.is_dir() else None
    # Given a bare name, Windows would run the git.exe of the current folder.
    programs = (Path(each, "git.exe" if os.name == "nt" else "git") for each in os.get_exec_path())
    program = next((each for each in programs if each.is_absolute() and os.path.isfile(each)), None)  # noqa: PTH113
    if root is None or program is None:
        return False
    # A repository's own configuration can name a program to run as its file monitor.
    git = [str(program), "-C", str(root), "-c", "core.fsmonitor=", "-c", f"safe.directory={root.as_posix()}"]
    within = [] if folder == root else [f":(literal,icase){folder.relative_to(root).as_posix()}"]
    return bool(subprocess.run([*git, "ls-files", "--", *within], capture_output=True, check=False).stdout)


def _repository_root(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
