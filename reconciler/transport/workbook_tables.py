"""Reads the tables in an .xlsx workbook as a spreadsheet has saved it, with every cell as text."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, time, timedelta
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple

from reconciler.model import limits
from reconciler.transport.csv_table import trimmed

_ZIP = b"PK\x03\x04"
# Excel 97 to 2003 saved this container, and an encrypted workbook still comes in it.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_REDIRECTED = "\ufeffPK\x03\x04".encode("utf-16-le")
_OTHER_FORMATS = {
    "mimetype": "an OpenDocument file (.ods)",
    "xl/workbook.bin": "a binary workbook (.xlsb)",
    "Index/Document.iwa": "a Numbers file",
}
_SAVE_AS = "save it as an Excel workbook (.xlsx)"
_MOST_ROWS_ABOVE_A_HEADER = 100
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+(\d+):[A-Z]+(\d+))"')
_MOST_ROWS = 1 << 20
# The counts of days that stand for a date even in a cell that has lost its format.
_FIRST_DAY, _LAST_DAY = 40_000, 80_000

Row = tuple[int, list[str]]


class SheetTable(NamedTuple):
    title: str
    header: list[str]
    # Each with its number. Blank rows are left out, and rows that a filter hides are not.
    rows: list[Row]


class _UnusableError(ValueError):
    pass


def is_workbook(data: bytes) -> bool:
    """Also for the kinds that `read_tables` refuses by name."""
    return data.startswith((_ZIP, _COMPOUND_FILE, _REDIRECTED))


def read_tables(data: bytes, is_header: Callable[[list[str]], bool]) -> list[SheetTable]:
    """The table of each sheet that has such a header. Raises ValueError."""
    try:
        _check_kind_and_size(data)
        # openpyxl warns of each feature that it would lose if it saved the file.
        with warnings.catch_warnings(action="ignore"), closing(_opened(data, results=False)) as book:
            tables = (_table(sheet, data, is_header) for sheet in book.worksheets)
            return [each for each in tables if each]
    except _UnusableError:
        raise
    except Exception as error:
        # Damage shows as an error of zip, zlib or XML, or as whatever openpyxl trips over.
        raise ValueError(f"it is damaged, cut short or not a workbook; open it and {_SAVE_AS}") from error


def _check_kind_and_size(data: bytes) -> None:
    if data.startswith(_REDIRECTED):
        raise _UnusableError("PowerShell's `>` has damaged it; write the workbook with -o")
    if data.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise _UnusableError("it is encrypted, by a password or a sensitivity label; save a copy without that")
        raise _UnusableError(f"it is in the format of Excel 97 to 2003 (.xls); {_SAVE_AS}")
    with zipfile.ZipFile(BytesIO(data)) as archive:
        # zipfile unpacks no more than a part's stated size.
        if sum(each.file_size for each in archive.infolist()) > limits.UNPACKED_WORKBOOK:
            raise _UnusableError(f"unpacked, {limits.too_large(limits.UNPACKED_WORKBOOK)}")
        for part, kind in _OTHER_FORMATS.items():
            if part in archive.namelist():
                raise _UnusableError(f"it is {kind}; {_SAVE_AS}")
        if b"purl.oclc.org/ooxml" in archive.read("_rels/.rels"):
            raise _UnusableError(f"it is a Strict Open XML spreadsheet; {_SAVE_AS}")


def _opened(data: bytes, *, results: bool) -> Any:
    """A cell with a formula gives either that formula or the result that was saved with it."""
    # It is slow to import, and a CSV does not need it.
    from openpyxl import load_workbook

    return load_workbook(BytesIO(data), read_only=True, data_only=results, keep_links=False)


def _table(sheet: Any, data: bytes, is_header: Callable[[list[str]], bool]) -> SheetTable | None:
    rows = _rows(sheet, data)
    for header_row, cells in islice(rows, _MOST_ROWS_ABOVE_A_HEADER + 1):
        if is_header(header := list(map(trimmed, cells))):
            _refuse_merged_rows(sheet, header_row)
            return SheetTable(sheet.title, header, [(number, row[: len(header)]) for number, row in rows])
    return None


def _refuse_merged_rows(sheet: Any, header_row: int) -> None:
    """A merged cell shows its value beside each of its rows, but only the first row has it."""
    # openpyxl tells of merged cells only if it holds the whole sheet in memory.
    with sheet._get_source() as source:
        text = b""
        while more := source.read(limits.MEGABYTE):
            text = text[-100:] + more
            for area, first, last in _MERGED.findall(text):
                if header_row < int(first) < int(last):
                    raise _UnusableError(
                        f"the cells {area.decode()} of the sheet {sheet.title!r} are merged; "
                        "unmerge them, and give each row its own value"
                    )


def _rows(sheet: Any, data: bytes) -> Iterator[Row]:
    results = None
    for number, cells in _numbered(sheet):
        if formulas := [position for position, cell in enumerate(cells) if cell.data_type == "f"]:
            results = results or _numbered(_opened(data, results=True)[sheet.title])
            cells = next(row for at, row in results if at == number)
            # Taken for empty, an `until` would turn a later removal into one at once. Empty text has the type `str`.
            if lost := [cells[at] for at in formulas if cells[at].value is None and cells[at].data_type != "str"]:
                raise _UnusableError(
                    f"the formula in {lost[0].coordinate} of the sheet {sheet.title!r} was saved without its result; "
                    "open the file in a spreadsheet, and save it again"
                )
        texts = ["" if cell.value is None else _text(cell.value, sheet.parent.epoch) for cell in cells]
        while texts and not trimmed(texts[-1]):
            texts.pop()
        if texts:
            yield number, texts


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs state a size that is too small, and openpyxl would stop there.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_ROWS:
            raise _UnusableError(f"the sheet {sheet.title!r} has more than {_MOST_ROWS:,} rows")
        if cells:
            yield number, cells


def _text(value: object, epoch: datetime) -> str:
    if isinstance(value, int | float) and epoch.year == 1904 and _FIRST_DAY <= value < _LAST_DAY:
        # As a bare number, it would be counted from 1900, and so be four years early.
        value = epoch + timedelta(days=value)
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(timespec="seconds")
    # These are how the format writes a carriage return and an underscore.
    return str(value).replace("_x000D_", "\r").replace("_x005F_", "_")
