"""Findings and access as RFC 4180 CSV, one line each."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, TypeVar

from reconciler.model import ids
from reconciler.model.access import Access, AccessReport
from reconciler.model.findings import Finding, SourceLine, fingerprint, worst_first
from reconciler.model.report import Report
from reconciler.model.text import one_line
from reconciler.reports.wording import baseline_status

T = TypeVar("T")

# A long list is written this many rows at a time.
PIECE = 250
# Where the list separator is a semicolon, Excel starts a new cell after each one, whatever the quotes say.
_FORMULA_START = re.compile('(?:^|(?<=;))(?=[\\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')

# For a person to fill in. A second `reason` would hide the finding's own from programs that read columns by name.
DECISION_COLUMNS = ("decision", "decision_reason", "until")

Value = str | bool | datetime | SourceLine | tuple[str, ...] | None
DERIVED_COLUMNS: dict[str, Callable[[Finding], str]] = {
    "subscription_or_group": lambda f: ids.short_scope(f.root, f.root_name).removeprefix("subscription "),
    "access": lambda f: "eligible" if f.is_eligibility else "time-bound" if f.ends else "standing",
}


def render_csv(report: Report) -> str:
    return "".join(csv_pieces(report))


def csv_pieces(report: Report) -> Iterator[str]:
    return as_csv(columns_of(report), worst_first(report.findings))


def as_csv(columns: Mapping[str, Callable[[T], Value]], items: Sequence[T]) -> Iterator[str]:
    """A header and a row for each item, `PIECE` rows at a time."""
    for start in range(0, len(items) or 1, PIECE):
        output = io.StringIO()
        writer = csv.writer(output, lineterminator="\r\n")
        writer.writerows([] if start else [list(columns)])
        writer.writerows(
            [cell_of(value_of(each)) for value_of in columns.values()] for each in items[start : start + PIECE]
        )
        yield output.getvalue()


def field_columns(*names: str) -> dict[str, Callable[[Any], Value]]:
    return {name: attrgetter(name) for name in names}


def columns_of(report: Report) -> dict[str, Callable[[Finding], Value]]:
    """Each column's name, and how to get its value from a finding."""
    noted, narrowing = report.acknowledged, report.narrowing
    return {
        **field_columns("id", "kind", "severity", "certain", "role_name", "principal_name", "principal_type"),
        **field_columns("scope", "reason"),
        "fix": lambda f: f.fix.summary,
        "addresses": lambda f: f.addresses,
        "states": lambda f: f.states if any(f.states) else None,
        **field_columns("source", "assignment_id", "import_id", "role_id", "principal_id", "description"),
        **field_columns("condition", "created_on", "created_by", "created_by_name"),
        "relation": lambda f: f.related.relation if f.related else None,
        "related_id": lambda f: f.related.id if f.related else None,
        "related_scope": lambda f: f.related.scope if f.related else None,
        "protected": lambda f: f.protected,
        "first_seen": lambda f: report.first_seen.get(f.id),
        "acknowledged_until": lambda f: report.acknowledged_until.get(f.id),
        **field_columns("likely_stack", "likely_stack_reason"),
        **DERIVED_COLUMNS,
        "ends": lambda f: f.ends,
        "acknowledged_by": lambda f: noted[f.id].by if f.id in noted else None,
        "acknowledged_because": lambda f: noted[f.id].reason if f.id in noted else None,
        "baseline": lambda f: baseline_status(report, f),
        "filter": lambda _: narrowing,
        "fingerprint": fingerprint,
        **field_columns("sign_in_name", "account_enabled", "is_guest"),
        **dict.fromkeys(DECISION_COLUMNS, lambda _: None),
        # Programs may read by position, so new columns go last. `checksums.py` needs them to hold no comma.
        "team": lambda f: f.team,
        "remove_after": lambda f: report.scheduled[f.id].due if f.id in report.scheduled else None,
    }


def access_columns(report: AccessReport) -> dict[str, Callable[[Access], Value]]:
    later = ("team", "likely_stack", "changed_on", "changed_by", "changed_by_name")
    return {
        **field_columns(*(name for name in Access.__struct_fields__ if name not in ("exemption", *later))),
        "through": lambda row: " > ".join(row.through),
        "exemption_reason": lambda row: row.exemption.reason if row.exemption else None,
        "approved_by": lambda row: row.exemption.approved_by if row.exemption else None,
        "evidence": lambda _: "complete" if report.complete else "partial",
        "filter": lambda _: report.filter,
        **field_columns(*later),
    }


def cell_of(value: Value) -> str:
    """A value as text on one line, which no spreadsheet runs as a formula."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    text = "; ".join(value) if isinstance(value, tuple) else str(value)
    return _FORMULA_START.sub("'", one_line(text))
