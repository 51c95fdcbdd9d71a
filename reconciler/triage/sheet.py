"""Reads the decisions out of the findings' workbook or CSV, as a spreadsheet has saved it."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from difflib import SequenceMatcher
from enum import StrEnum
from typing import NamedTuple

from reconciler.model import limits
from reconciler.model.end_dates import is_day_first, parse_end
from reconciler.model.errors import InputError
from reconciler.model.text import listed, shorten
from reconciler.transport.csv_table import CsvTable, read_table, trimmed
from reconciler.transport.files import display_name, read_bytes
from reconciler.transport.workbook_tables import SheetTable, is_workbook, read_tables
from reconciler.triage.cells import SHOWN

_OWN = ("id", "decision", "until", "fingerprint")
_PROBLEMS_SHOWN = 20


class Choice(StrEnum):
    EXEMPT = "exempt"
    ACK = "ack"
    ADOPT = "adopt"
    REMOVE = "remove"


class Decision(NamedTuple):
    row: int
    finding_id: str
    choice: Choice
    reason: str
    until: datetime | None
    # Only a removal is sure to have one.
    fingerprint: str
    # What the row shows of its finding, by column.
    cells: Mapping[str, str]


def read_decisions(path: str, now: datetime, own_reasons: Mapping[str, str]) -> list[Decision]:
    """`own_reasons` is the `reason` of each finding, by id. Raises InputError with every faulty row."""
    name = display_name(path)
    try:
        rows = _decided_rows(read_bytes(path, limits.DECISIONS), name)
    except ValueError as error:
        raise InputError(f"{name}: {error}.") from None
    day_first = is_day_first(row["until"] for _, row in rows)
    decisions: dict[str, Decision] = {}
    problems = []
    for number, row in rows:
        if not row["reason"] and _is_typed_over(row, own_reasons):
            row["reason"] = row["findings_reason"]
        try:
            decision = _decision(number, row, now, day_first)
            if (other := decisions.setdefault(decision.finding_id, decision))[1:] != decision[1:]:
                raise ValueError(f"row {other.row} has a different decision for {decision.finding_id}")
        except ValueError as error:
            problems.append(f"row {number}: {error}")
    if problems:
        raise refusal(name, problems)
    return list(decisions.values())


def refusal(name: str, problems: list[str]) -> InputError:
    rest = [f"and {len(problems) - _PROBLEMS_SHOWN:,} more"] * (len(problems) > _PROBLEMS_SHOWN)
    return InputError("\n  ".join([f"{name}: nothing was changed.", *problems[:_PROBLEMS_SHOWN], *rest]))


def _decided_rows(data: bytes, name: str) -> list[tuple[int, dict[str, str]]]:
    """The cells by column of each row with a decision, and its number. Raises InputError or ValueError."""
    if is_workbook(data):
        sheets = {each.title: list(_rows(each, name)) for each in read_tables(data, _is_header)}
    else:
        table = read_table(data, _is_header, strict=False)
        sheets = {name: list(_rows(table, name))} if table else {}
    if not sheets:
        raise InputError(f"{name} has no header with `id` and `decision`. Start from `scan --format xlsx`.")
    # One may be an older copy of the other.
    if len(decided := [repr(title) for title, rows in sheets.items() if rows]) > 1:
        raise InputError(f"{name} has decisions on the sheets {listed(decided)}. Keep them on one sheet.")
    return max(sheets.values(), key=len)


def _is_header(cells: list[str]) -> bool:
    return {"id", "decision"} <= set(map(str.lower, cells))


def _rows(table: CsvTable | SheetTable, name: str) -> Iterator[tuple[int, dict[str, str]]]:
    header = ["_".join(cell.lower().split()) for cell in table.header]
    if header.count("decision") > 1 or header.count("id") > 1:
        raise InputError(f"{name} has two columns named `id` or `decision`.")
    columns: dict[str, int] = {column: header.index(column) for column in (*_OWN, *SHOWN) if column in header}
    for position, column in enumerate(header):
        # The finding's own `reason` comes before the decision.
        is_the_only_one = "decision_reason" not in header and position > columns["decision"]
        if column == "decision_reason" or (column == "reason" and is_the_only_one):
            columns["reason"] = position
        elif column == "reason":
            columns["findings_reason"] = position
    for number, row in table.rows:
        cells = {column: re.sub("\r\n?", "\n", trimmed(row[at])) for column, at in columns.items() if at < len(row)}
        if cells.get("decision") and cells.get("id", "").lower() != "id":
            yield number, dict.fromkeys((*_OWN, "reason"), "") | cells


def _is_typed_over(row: dict[str, str], own_reasons: Mapping[str, str]) -> bool:
    """A person may take the finding's `reason` for theirs. Ours changes little from one scan to the next."""
    own, cell = own_reasons.get(row["id"].lower()), row.get("findings_reason", "")
    return bool(own and cell) and SequenceMatcher(None, own or "", cell[:1000]).ratio() < 0.4


def _decision(number: int, row: dict[str, str], now: datetime, day_first: bool | None) -> Decision:
    if row["decision"].lower() not in set(Choice):
        raise ValueError(
            f"{shorten(row['decision'], 40)!r} is not a decision: give adopt, remove, ack, exempt or nothing"
        )
    choice = Choice(row["decision"].lower())
    needed = {Choice.ACK: ("id", "reason", "until"), Choice.EXEMPT: ("id", "reason")}.get(choice, ("id",))
    if missing := [each for each in needed if not row[each]]:
        raise ValueError(f"`{choice}` needs {' and '.join(missing).replace('reason', 'decision_reason')}")
    if row["until"] and choice is Choice.REMOVE and not row["reason"]:
        raise ValueError("`remove` with an `until` needs a decision_reason")
    if row["until"] and choice is Choice.ADOPT:
        raise ValueError(f"`{choice}` happens at once, and takes no `until`")
    if choice is Choice.REMOVE and not row["fingerprint"]:
        raise ValueError("`remove` needs its cell of the `fingerprint` column, which ties it to the grant that you saw")
    if re.fullmatch(r"[\d.]+ *[sm]", row["until"], re.IGNORECASE):
        raise ValueError(f"`until` is {row['until']!r}, which would be minutes or seconds: give days, such as 90d")
    try:
        until = parse_end(row["until"], now, day_first) if row["until"] else None
    except ValueError as error:
        raise ValueError(f"`until` is {shorten(row['until'], 40)!r}; {error}") from None
    key, printed = (row[each].lstrip("'").lower() for each in ("id", "fingerprint"))
    return Decision(
        number, key, choice, row["reason"], until, printed, {each: row[each] for each in SHOWN if each in row}
    )
