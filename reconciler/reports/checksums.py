"""A checksum inside what we write, which tells later whether a person has edited it.

It lies in the text itself, so it needs no store, and goes wherever the file is copied or committed.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import IO, BinaryIO
from zipfile import ZipFile

from reconciler.reports.csv import DECISION_COLUMNS

# With the format version. The digest follows, and is of the whole text without itself.
_MARK = "rbac-reconciler:1:"
_MARKED = re.compile(re.escape(_MARK).encode() + rb"([0-9a-f]{16})")
_LAST_LINE = {
    "text": f"Checksum: {_MARK}\n",
    "hcl": f"# Checksum: {_MARK}\n",
    "markdown": f"\n<!-- Checksum: {_MARK} -->\n",
    "html": f"<!-- Checksum: {_MARK} -->\n",
}
_PART = 65_536
_COLUMN = "file_checksum"
_DECISIONS = "".join(f",{each}" for each in DECISION_COLUMNS)
# With no row to hold a checksum.
_ONLY_A_HEADER = re.compile(f"[a-z_,]+,{_COLUMN}(?:{_DECISIONS}[a-z_,]*)?\r?\n".encode())


def with_checksum(pieces: Iterable[str], output_format: str) -> Iterator[bytes]:
    digest, last = hashlib.sha256(), ""
    is_csv = output_format == "csv"
    for piece in _with_column(pieces) if is_csv else pieces:
        digest.update(_as_summed(data := last.encode()))
        yield data
        last = piece
    if is_csv and _ONLY_A_HEADER.fullmatch(last.encode()):
        yield last.encode()
        return
    if output_format == "json":
        last = last.rstrip().removesuffix("}").rstrip() + f',\n  "{_COLUMN}": "{_MARK}"\n}}\n'
    elif not is_csv:
        last += _LAST_LINE[output_format]
    digest.update(_as_summed(last.encode()))
    before, _, after = last.rpartition(_MARK)
    yield f"{before}{_MARK}{digest.hexdigest()[:16]}{after}".encode()


def zip_with_checksum(file: IO[bytes]) -> Iterator[bytes]:
    """The checksum is the zip's comment, which is its last bytes. A spreadsheet drops it when it saves."""
    with ZipFile(file, "a") as archive:
        archive.comment = _MARK.encode() + bytes(16)
    digest, end = hashlib.sha256(), file.seek(-16, os.SEEK_END)
    for position in range(file.seek(0), end, _PART):
        digest.update(_as_summed(data := file.read(min(_PART, end - position))))
        yield data
    yield digest.hexdigest()[:16].encode()


def has_checksum(data: bytes) -> bool:
    return _MARKED.search(data) is not None


def is_unedited(file: BinaryIO) -> bool:
    """Reads it in parts, since a report may be as large as the scan that is about to replace it."""
    start = file.seek(max(file.seek(0, os.SEEK_END) - _PART, 0))
    end = file.read()
    if not (found := _MARKED.match(end, max(end.rfind(_MARK.encode()), 0))):
        return not start and _ONLY_A_HEADER.fullmatch(end) is not None
    digest = hashlib.sha256()
    for position in range(file.seek(0), start, _PART):
        digest.update(_as_summed(file.read(min(_PART, start - position))))
    digest.update(_as_summed(end[: found.start(1)] + end[found.end() :]))
    return digest.hexdigest()[:16] == found[1].decode()


def _as_summed(data: bytes) -> bytes:
    """The bytes that the checksum covers. Git and web forms change line ends, and trim the last one."""
    return data.replace(b"\r", b"").replace(b"\n", b"")


def _with_column(pieces: Iterable[str]) -> Iterator[str]:
    """Adds a column for the checksum, as CSV has no comments. It comes before those that a person fills in."""
    lines = (line for piece in pieces for line in piece.split("\r\n") if line)
    header = next(lines)
    after = header[header.index(_DECISIONS) :].count(",") if _DECISIONS in header else 0

    def with_cell(line: str, cell: str) -> str:
        start, *rest = line.rsplit(",", after)
        return ",".join((start, cell, *rest)) + "\r\n"

    yield with_cell(header, _COLUMN)
    row = next(lines, None)
    while row is not None:
        following = next(lines, None)
        yield with_cell(row, "" if following else _MARK)
        row = following
