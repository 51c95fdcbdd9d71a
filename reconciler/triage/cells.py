"""Tells whether the cells that a person saw in a row are those of the finding that its `id` names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from reconciler.model import tags
from reconciler.model.findings import Finding, fingerprint
from reconciler.model.text import one_line, shorten
from reconciler.reports.csv import DERIVED_COLUMNS, field_columns

SHOWN = {
    **field_columns("role_name", "principal_name", "scope", "kind", "severity", "principal_type", "sign_in_name"),
    **DERIVED_COLUMNS,
    **field_columns("assignment_id", "role_id", "principal_id", "condition", "description"),
    **field_columns("created_by", "created_by_name"),
}
# A row that is empty here looks like the grant of a deleted principal, or like none at all.
_NEEDED = ("role_name", "principal_name", "scope")
# The workbook shows the id where a name is not known.
_IDS = {"role_name": "role_id", "principal_name": "principal_id", "created_by_name": "created_by"}
# A spreadsheet takes such text for a number, a date or a truth value, and saves it in its own way.
_CONVERTED = re.compile(
    r"(?:[\d.,:/%$€£()+e-]|[ap]m|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})+|true|false"
)
# Longer text is no such value, and would only slow the pattern down.
_LONGEST_CONVERTED = 30


class CellMismatch(NamedTuple):
    finding_id: str
    column: str
    cell: str
    value: str
    # The cell fits some other finding, so the sheet is mixed up and none of its rows can be trusted.
    fits_another: bool

    def __str__(self) -> str:
        cell, value = (repr(shorten(each, 200)) if each else "none" for each in (self.cell, self.value))
        return f"its `{self.column}` shows {cell}, but {self.finding_id} has {value}"


class CellChecker:
    def __init__(self, findings: Iterable[Finding]) -> None:
        """A finding may come twice: as it was recorded, and as it is now."""
        self._findings = defaultdict[str, list[Finding]](list)
        for each in findings:
            self._findings[each.id].append(each)
        self._fingerprints = {fingerprint(each) for same in self._findings.values() for each in same}
        self._columns: dict[str, set[str]] = {}

    def has_fingerprint(self, given: str) -> bool:
        return given in self._fingerprints

    def mismatch(self, finding_id: str, cells: Mapping[str, str], *, needs_all: bool) -> CellMismatch | None:
        """The worst cell that differs from the finding. `needs_all` forbids an empty role, principal or scope."""
        found = []
        for column, cell in cells.items():
            values = [str(value) for each in self._findings[finding_id] if (value := SHOWN[column](each))]
            plain, own = _plain(cell), set(map(_plain, values))
            if plain in own or not (plain or (values and needs_all and column in _NEEDED)):
                continue
            if (id_column := _IDS.get(column)) and plain and plain in self._column(id_column):
                if other := self.mismatch(finding_id, {id_column: cell}, needs_all=needs_all):
                    found.append(other._replace(column=column))
                continue
            fits_another = bool(plain) and plain in self._column(column)
            # A name may be unknown today, and a description is a natural place for a note. A lost condition is wider.
            is_free = (not values and column != "condition") or column == "description"
            if fits_another or not (is_free or (plain and any(_is_respelled(plain, each) for each in own))):
                found.append(CellMismatch(finding_id, column, cell, next(iter(values), ""), fits_another))
        return max(found, key=lambda each: each.fits_another, default=None)

    def _column(self, column: str) -> set[str]:
        if column not in self._columns:
            every = (each for same in self._findings.values() for each in same)
            self._columns[column] = {_plain(str(SHOWN[column](each) or "")) for each in every}
        return self._columns[column]


def _plain(text: str) -> str:
    """Without our tag, and without the apostrophes that keep a cell from being a formula."""
    return re.sub(r"[\s'\"]", "", one_line(tags.without_tag(text) or "")).lower()


def _is_respelled(cell: str, value: str) -> bool:
    """Whether saving the sheet could have made the one from the other."""
    if len(value) <= _LONGEST_CONVERTED and _CONVERTED.fullmatch(value):
        # The names of months and of truth values are those of the person's language.
        return value in ("true", "false") or any(map(str.isdigit, cell))
    if value.isascii():
        return False
    # Another code page turns a letter into `?`, into several signs, or into the nearest one that it has.
    return _outline(cell) == _outline(value) or (
        len(cell) == len(value) and all(a == b or not b.isascii() for a, b in zip(cell, value, strict=True))
    )


def _outline(text: str) -> str:
    return re.sub(r"(?:[^\x00-\x7f]|\?)+", "?", text)
