"""Checks what `init` is given, and writes the first settings file."""

import os
from collections.abc import Mapping
from pathlib import Path

from reconciler.model import ids, urls
from reconciler.model.errors import InputError, ReadError
from reconciler.model.filters import is_scope_name, scope_named
from reconciler.model.text import one_line
from reconciler.setup.exemptions import as_toml
from reconciler.setup.found_settings import FILE_NAME
from reconciler.setup.wiring import Wiring
from reconciler.terraform.backends.addresses import address_of
from reconciler.transport.files import Replacement, replace_files

STORE = ".reconciler"
_TEMPLATE = """\
# Settings of rbac-reconciler. Its commands find this file by themselves. It contains no secret, so you can commit it.

# The subscriptions and management groups to scan. With none, every subscription that you can see.
scopes = {scopes}

# The folder that records the findings, and keeps what `restore` needs to undo a removal.
store = "{store}"

[states]
# Where the Terraform states are. A role assignment that is in none of them is reported as unmanaged.
sources = {sources}
"""


def refuse_to_overwrite() -> None:
    if os.path.lexists(FILE_NAME):
        raise InputError(f"{FILE_NAME} already exists, and is left as it is. `rbac-reconciler doctor` checks it.")


def scope_to_write(given: str, names: Mapping[str, str] | ReadError) -> str:
    """Its full id. What Azure does not list stays as it was given, and `doctor` then tries it."""
    known = {} if isinstance(names, ReadError) else names
    if is_scope_name(given) and isinstance(names, ReadError):
        if not ids.group_named(given):
            raise InputError(f"{given!r} is not a scope, and Azure could not be asked for that name: {names}")
        return given.strip()
    scope = scope_named(given, known)
    is_listed = ids.normalize(scope) in map(ids.normalize, known)
    return given.strip() if ids.GUID.fullmatch(given.strip()) and not is_listed else scope


def source_to_write(location: str, wiring: Wiring) -> str:
    """Refuses one that cannot work, because the file is written only once."""
    if urls.is_url(location) and ("?" in location or "@" in location.split("/")[2]):
        raise InputError("A state's URL has a secret, which does not belong in a file. Put a SAS in ARM_SAS_TOKEN.")
    if "://" in location:
        if not (urls.is_url(location) or address_of(location)):
            raise InputError("A state's address is not a blob URL, and not hcp://, gitlab://, s3:// or gs://.")
        wiring.open_source(location)
        return location
    path = Path(os.path.expanduser(location))  # noqa: PTH111
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{location}: there is no such file or folder of states.")
    # The file is committed, and used in other checkouts.
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else location


def write_settings(scopes: Mapping[str, str], sources: Mapping[str, str]) -> None:
    """Each scope and source comes with a remark. The store is made too, and Git is told to ignore it."""
    text = _TEMPLATE.format(scopes=_as_list(scopes), store=STORE, sources=_as_list(sources))
    files = [Replacement(Path(FILE_NAME).absolute(), FILE_NAME, None, text.encode())]
    refuse_to_overwrite()
    if not os.path.lexists(STORE):
        Path(STORE).mkdir()
        files.append(Replacement(Path(STORE, ".gitignore").absolute(), STORE, None, b"*\n"))
    replace_files(files)


def _as_list(items: Mapping[str, str]) -> str:
    lines = (f"  {as_toml(item)},{f'  # {one_line(why)}' if why else ''}\n" for item, why in items.items())
    return f"[\n{''.join(lines)}]" if items else "[]"
