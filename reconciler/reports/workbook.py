"""The findings as an Excel workbook: a sheet to decide in, one with the other columns, and one about the scan."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from reconciler.model import limits
from reconciler.model.findings import Finding, worst_first
from reconciler.model.report import Report
from reconciler.model.shell import PROGRAM
from reconciler.model.text import minute, one_line, shorten
from reconciler.reports.csv import DECISION_COLUMNS, Value, cell_of, columns_of
from reconciler.reports.wording import verdict

Columns = Mapping[str, Callable[[Finding], Value]]

# With their widths. The last two tie a row to its grant, so they have to be sorted with it.
_TO_DECIDE_ON = {
    "decision": 12,
    "decision_reason": 22,
    "until": 12,
    "severity": 11,
    "kind": 14,
    "role_name": 22,
    "principal_name": 24,
    "principal_type": 17,
    "subscription_or_group": 24,
    "scope": 68,
    "finding": 60,
    "created_by_name": 24,
    "id": 14,
    "fingerprint": 15,
}
_ON_BOTH_SHEETS = ("id", "role_name", "principal_name", "scope")
_CHOICES = {
    "adopt": "Write it into the Terraform code.",
    "remove": "Delete it from Azure. With an until and a reason, delete it after that day.",
    "exempt": "It may stay outside Terraform. Needs a reason.",
    "ack": "No alerts and no changes for now. Needs a reason and an until.",
}
# Excel allows 32,767, and counts some characters twice.
_LONGEST_CELL = 16_000
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
# A spreadsheet reads `_x0041_` as the letter A.
_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")

_LINE_HEIGHT = 15
_WRAPPED = Alignment(vertical="top", wrap_text=True)
_HEADER = {"font": Font(name="Calibri", size=11, bold=True, color="FFFFFF"), "fill": PatternFill("solid", "1F3864")}
_WARNING = {"font": Font(name="Calibri", size=11, bold=True, color="C00000")}
_TO_FILL_IN = {
    "fill": PatternFill("solid", "FFF9E5"),
    "border": Border(*[Side("thin", "D9D9D9")] * 4),
    "alignment": _WRAPPED,
}
# It stays text when a person edits the cell, too.
_TEXT = {"number_format": "@"}


def write_workbook(report: Report, file: IO[bytes]) -> None:
    """Each row goes to a temporary file at once, so memory does not grow with the report."""
    findings = worst_first(report.findings)[: limits.ROWS_IN_A_WORKBOOK]
    summary, is_cut = verdict(report), len(findings) < len(report.findings)
    if is_cut:
        summary = f"Only the worst {len(findings):,} are listed: use a filter, or --format csv. {summary}"
    needs_saying = is_cut or report.filter or not report.complete or not findings
    columns = columns_of(report)
    book = Workbook(write_only=True)
    book.properties.creator = PROGRAM
    warning = f"{summary} See the sheet About." if needs_saying else ""
    _add_decisions(book.create_sheet("Decisions"), columns, findings, warning)
    _add_details(book.create_sheet("Details"), columns, findings)
    _add_about(book.create_sheet("About"), _about(report, summary))
    book.save(file)


def _add_decisions(sheet: Any, columns: Columns, findings: Sequence[Finding], warning: str) -> None:
    columns = {
        **columns,
        # Under its name in the CSV, it could be taken for the person's own reason.
        "finding": columns["reason"],
        "role_name": lambda f: f.role_name or f.role_id,
        "principal_name": lambda f: f.principal_name or f.principal_id,
        "created_by_name": lambda f: f.created_by_name or f.created_by,
    }
    styles = {name: _TO_FILL_IN if name in DECISION_COLUMNS else _TEXT | {"alignment": _WRAPPED} for name in columns}
    styles["until"] = _TO_FILL_IN | {"number_format": "yyyy-mm-dd"}
    # LibreOffice does not fit rows to their text on opening, and sorting in Excel leaves each row its height.
    sheet.sheet_format.defaultRowHeight, sheet.sheet_format.customHeight = 3 * _LINE_HEIGHT, True
    first = _add_header(sheet, _TO_DECIDE_ON, len(findings), warning)
    cells = {name: _cell(sheet, None, styles[name]) for name in _TO_DECIDE_ON}
    for finding in findings:
        sheet.append([_filled(cell, columns[name](finding)) for name, cell in cells.items()])
    if findings:
        last = first + len(findings) - 1
        choices = DataValidation(type="list", formula1=f'"{",".join(_CHOICES)}"', allow_blank=True)
        choices.showErrorMessage, choices.error = True, f"Choose one of {', '.join(_CHOICES)}, or leave it empty."
        choices.add(f"A{first}:A{last}")
        sheet.data_validations.append(choices)


def _add_details(sheet: Any, columns: Columns, findings: Sequence[Finding]) -> None:
    names = [*_ON_BOTH_SHEETS, *(name for name in columns if name not in (*_TO_DECIDE_ON, "reason"))]
    _add_header(sheet, {name: _TO_DECIDE_ON.get(name, 24) for name in names}, len(findings))
    cells = {name: _cell(sheet, None, _TEXT) for name in names}
    for finding in findings:
        values = ((cell, columns[name](finding)) for name, cell in cells.items())
        sheet.append([None if value is None else _filled(cell, value) for cell, value in values])


def _add_header(sheet: Any, widths: Mapping[str, int], rows: int, warning: str = "") -> int:
    """Gives the number of the row below it."""
    header = 2 if warning else 1
    for position, width in enumerate(widths.values(), 1):
        sheet.column_dimensions[get_column_letter(position)].width = width
    sheet.freeze_panes = f"B{header + 1}"
    sheet.auto_filter.ref = f"A{header}:{get_column_letter(len(widths))}{header + rows}"
    for number in range(1, header + 1):
        sheet.row_dimensions[number].height = _LINE_HEIGHT + 3
    if warning:
        sheet.append([_cell(sheet, warning, _WARNING)])
    sheet.append([_cell(sheet, name, _HEADER) for name in widths])
    return header + 1


def _add_about(sheet: Any, lines: Iterable[tuple[str, str]]) -> None:
    sheet.column_dimensions["A"].width, sheet.column_dimensions["B"].width = 20, 120
    for number, (label, text) in enumerate(lines, 1):
        sheet.row_dimensions[number].height = _LINE_HEIGHT * min(len(text) // 110 + 1, 20)
        sheet.append(
            [_cell(sheet, label, _HEADER | {"alignment": _WRAPPED}), _cell(sheet, text, {"alignment": _WRAPPED})]
        )


def _about(report: Report, summary: str) -> Iterator[tuple[str, str]]:
    yield "Result", summary
    yield "Made", minute(report.generated_at)
    yield "How to decide", f"Fill in the first three columns of Decisions, save, and run: {PROGRAM} triage FILE"
    yield from _CHOICES.items()
    yield "until", "The last day, such as 2027-03-31, or a duration, such as 90d."
    yield from (("Could not be read", str(each)) for each in report.gaps)
    yield from (("Not read", str(each)) for each in report.not_read)
    yield from (("Not checked", str(each)) for each in report.not_judged)
    yield from (("Note", each) for each in report.notes)


def _cell(sheet: Any, value: Value, style: Mapping[str, object]) -> Any:
    cell = WriteOnlyCell(sheet)
    for name, setting in style.items():
        setattr(cell, name, setting)
    return _filled(cell, value)


def _filled(cell: Any, value: Value) -> Any:
    """The cell, with the value as text. A column uses one cell for all its rows, as styling a new one is slow."""
    text = "; ".join(value) if isinstance(value, tuple) else value if isinstance(value, str) else cell_of(value)
    cell.value = shorten(_ESCAPE_START.sub("_x005F_", _NOT_IN_XML.sub("\ufffd", one_line(text))), _LONGEST_CELL) or None
    if text:
        # openpyxl takes `=1+1` for a formula, and `#N/A` for an error.
        cell.data_type = "s"
    return cell
