"""Writes `-o FILE`. It replaces only an empty file or our own unedited output, and only adds to Terraform code."""

import os
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from reconciler.model import limits
from reconciler.model.errors import InputError
from reconciler.model.report import Report
from reconciler.model.text import counted
from reconciler.reports.checksums import has_checksum, is_unedited, with_checksum
from reconciler.reports.formats import WORKBOOK
from reconciler.reports.hcl import additions_to, has_blocks, render_hcl
from reconciler.transport.files import holding, read_bytes, replace_file, to_utf8, update_file

_LARGEST = 2048 * limits.MEGABYTE


def check(path: str, output_format: str) -> None:
    """Raises InputError for a file that has to stay as it is."""
    if Path(path).suffix.lower() == f".{WORKBOOK}" and output_format != WORKBOOK:
        raise InputError(
            f"{path} is named as a workbook, but the format is {output_format}. Change the name, or --format."
        )
    if _is_stream(path) or not Path(path).is_file():
        return
    # `read_bytes` says why a file cannot be read.
    with suppress(OSError), Path(path).open("rb") as file:
        if is_unedited(file):
            return
    _code_to_keep(path, read_bytes(path, _LARGEST), output_format)


def write(path: str, pieces: Iterable[str], output_format: str) -> None:
    data = (each.encode() for each in pieces) if _is_stream(path) else with_checksum(pieces, output_format)
    write_bytes(path, data, output_format)


def write_bytes(path: str, pieces: Iterable[bytes], output_format: str) -> None:
    if _is_stream(path):
        with Path(path).open("ab") as stream:
            stream.writelines(pieces)
        return
    with holding(path):
        check(path, output_format)
        replace_file(path, pieces)


def write_code(path: str, report: Report) -> str | None:
    """Writes `--format hcl`. Gives a message if it added to code that was there."""
    message = None

    def edit(before: bytes | None) -> bytes:
        nonlocal message
        if not before or is_unedited(BytesIO(before)) or not (kept := _code_to_keep(path, before, "hcl")):
            text = render_hcl(report)
            # Once applied, a block is all that keeps its grant from being destroyed. With no checksum, it stays.
            return text.encode() if has_blocks(text) else b"".join(with_checksum([text], "hcl"))
        additions = additions_to(kept.decode(errors="replace"), report)
        message = f"{path} keeps what it had, and gained {counted(len(additions), 'finding')}."
        added = "".join(f"\n{text}\n" for text in additions).encode()
        return kept + (added.replace(b"\n", b"\r\n") if b"\r\n" in kept else added)

    if _is_stream(path):
        write(path, [render_hcl(report)], "hcl")
    else:
        update_file(path, edit, _LARGEST)
    return message


def _code_to_keep(path: str, data: bytes, output_format: str) -> bytes:
    """The Terraform code to add to, in a file that is not our unedited output. Empty for a blank one."""
    if not (text := to_utf8(data).decode(errors="replace")).strip():
        return b""
    # A report in another format quotes blocks too.
    is_code = output_format == "hcl" and has_blocks(text) and not has_checksum(data)
    if not (is_code or Path(path).suffix.lower() in (".tf", ".tofu")):
        raise InputError(
            f"{path} was left as it is: -o did not write it, or it was edited since. Give another name, or delete it."
        )
    if output_format != "hcl":
        raise InputError(f"{path} has Terraform code, and was left as it is. To add to it, give --format hcl.")
    if b"\0" in data:
        raise InputError(f"{path} was left as it is: it is not UTF-8, which Terraform needs. Save it as UTF-8.")
    return data


def _is_stream(path: str) -> bool:
    """Whether it is a pipe, a device, or a file that the shell opened as `/dev/stdout`. None has anything to lose."""
    file = Path(path)
    for descriptor in (1, 2) if path.startswith(("/dev/", "/proc/")) else ():
        with suppress(OSError):
            if os.path.samestat(file.stat(), os.fstat(descriptor)):
                return True
    return file.exists() and not file.is_file()
