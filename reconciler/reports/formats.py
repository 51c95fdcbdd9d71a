"""The output formats by name."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryFile

import msgspec

from reconciler.model.errors import InputError
from reconciler.model.report import Report
from reconciler.reports.checksums import zip_with_checksum
from reconciler.reports.csv import PIECE, csv_pieces, render_csv
from reconciler.reports.hcl import render_hcl
from reconciler.reports.markdown import render_markdown
from reconciler.reports.text import render_text

_FINDINGS = '\n  "findings": ['


def to_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value, order="deterministic")).decode() + "\n"


def _render_html(report: Report) -> str:
    # Jinja is slow to import, and most runs do not need it.
    from reconciler.reports.html import render_html

    return render_html(report)


_RENDERERS: dict[str, Callable[[Report], str]] = {
    "text": render_text,
    "json": to_json,
    "markdown": render_markdown,
    "html": _render_html,
    "csv": render_csv,
    "hcl": render_hcl,
}
WORKBOOK = "xlsx"
TEXT_FORMATS = tuple(_RENDERERS)
FORMATS = (*TEXT_FORMATS, WORKBOOK)


def render(report: Report, name: str) -> str:
    return _RENDERERS[name](report)


def workbook_pieces(report: Report) -> Iterator[bytes]:
    """The workbook, with its checksum. It is built in a temporary file."""
    # openpyxl is slow to import, and the deployed app does not have it.
    from reconciler.reports.workbook import write_workbook

    try:
        with TemporaryFile() as file:
            write_workbook(report, file)
            yield from zip_with_checksum(file)
    except OSError as error:
        raise InputError(f"The workbook could not be built in the temporary folder: {error.strerror}") from None


def in_pieces(report: Report, name: str) -> Iterator[str]:
    """Renders as `render` does, without holding all of a long JSON or CSV text in memory."""
    if name == "csv":
        yield from csv_pieces(report)
    elif name != "json" or len(report.findings) <= PIECE:
        yield render(report, name)
    else:
        before, _, after = to_json(msgspec.structs.replace(report, findings=[])).partition(f"{_FINDINGS}]")
        yield before + _FINDINGS
        for start in range(0, len(report.findings), PIECE):
            text = to_json({"findings": report.findings[start : start + PIECE]})
            yield "," * bool(start) + text.removeprefix("{" + _FINDINGS).removesuffix("\n  ]\n}\n")
        yield f"\n  ]{after}"
