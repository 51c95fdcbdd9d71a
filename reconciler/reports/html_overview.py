"""The numbers and shapes of the page's charts. Positions and lengths are percentages."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple

from reconciler.model.findings import Finding, Kind, Severity
from reconciler.model.ledger import Day
from reconciler.model.report import Counts

MEANINGS = {
    Kind.REPLACED: "Terraform's assignment was deleted and made again outside Terraform",
    Kind.BLOCKS_CREATE: "The next apply fails with 409 RoleAssignmentExists",
    Kind.REDUNDANT: "Terraform grants the same at a wider scope",
    Kind.BYPASSES_PIM: "Permanent access where PIM should be used",
    Kind.DOUBLE_CLAIM: "Two Terraform resources declare the same grant",
    Kind.UNMANAGED: "In Azure, but in no state",
    Kind.ORPHANED: "The principal is deleted",
    Kind.MISSING: "In a state, but not in Azure",
    Kind.ALTERED: "Changed outside Terraform",
    Kind.ROLE_ALTERED: "A custom role was changed outside Terraform",
    Kind.ROLE_MISSING: "A custom role is in a state, but not in Azure",
    Kind.ROLE_UNMANAGED: "A custom role is assigned, but is in no state",
    Kind.NEEDLESS_REPLACE: "The plan replaces a grant with itself",
    Kind.MISSING_MOVE: "The plan deletes a grant and creates it at another address",
    Kind.MALFORMED_SCOPE: "A doubled or miscased management group prefix",
    Kind.APPLY_ERROR: "The apply fails for a reason other than an existing assignment",
}
# One critical finding has to be visible beside thousands of others.
_SHORTEST_SEGMENT = 1.5
# A single finding should not fill the chart.
_SMALLEST_SCALE = 5


class Segment(NamedTuple):
    """One coloured part of a stacked bar."""

    name: str
    number: int
    start: float
    length: float


class OwnershipChart(NamedTuple):
    """The bar that divides the assignments by owner."""

    percent: int
    segments: list[Segment]
    owned: int


class KindBar(NamedTuple):
    """The findings of one kind, divided by severity."""

    kind: Kind
    meaning: str
    total: int
    segments: list[Segment]


class Point(NamedTuple):
    """One day of the trend."""

    day: Day
    x: float
    y: float
    percent_managed: int
    is_partial: bool


class Trend(NamedTuple):
    """The line of open findings over time."""

    points: list[Point]
    peak: int
    # From the first whole day to the last.
    days: int
    change: int

    @property
    def whole(self) -> list[Point]:
        """The days on which everything was read. Only these are joined and compared."""
        return [each for each in self.points if not each.is_partial]


def ownership(counts: Counts) -> OwnershipChart | None:
    if not counts.assignments:
        return None
    parts = {"managed": counts.managed, "elsewhere": sum(counts.owned_elsewhere.values())}
    owned = min(sum(parts.values()), counts.assignments)
    parts["unmanaged"] = counts.assignments - owned
    return OwnershipChart(_percent(owned, counts.assignments), _stack(parts, counts.assignments), owned)


def severity_totals(findings: list[Finding]) -> dict[str, int]:
    tally = Counter(finding.severity for finding in findings)
    return {severity.value: tally[severity] for severity in Severity}


def kind_bars(findings: list[Finding]) -> list[KindBar]:
    tally = Counter((finding.kind, finding.severity) for finding in findings)
    by_kind = {kind: {severity.value: tally[kind, severity] for severity in Severity} for kind in Kind}
    totals = {kind: sum(parts.values()) for kind, parts in by_kind.items()}
    longest = max(*totals.values(), _SMALLEST_SCALE)
    return [
        KindBar(kind, MEANINGS.get(kind, ""), total, _stack(by_kind[kind], longest))
        for kind, total in totals.items()
        if total
    ]


def roots(findings: list[Finding]) -> list[tuple[str, int]]:
    return Counter(finding.root for finding in findings if finding.scope).most_common()


def trend(history: list[Day], partial_days: Collection[date]) -> Trend | None:
    days = sorted(history, key=lambda day: day.day)
    if not days:
        return None
    first, span = days[0].day, (days[-1].day - days[0].day).days
    peak = max(day.open for day in days) or 1
    points = [
        Point(
            day,
            x=round(100 * (day.day - first).days / span, 2) if span else 50,
            y=round(100 - 100 * day.open / peak, 2),
            percent_managed=_percent(day.managed, day.assignments),
            is_partial=day.day in partial_days,
        )
        for day in days
    ]
    whole = [each for each in days if each.day not in partial_days] or days[:1]
    return Trend(points, peak, (whole[-1].day - whole[0].day).days, whole[-1].open - whole[0].open)


def _percent(part: int, whole: int) -> int:
    """A percentage, rounded down so that 100 means all."""
    return 100 * part // whole if whole else 0


def _stack(parts: Mapping[str, int], whole: int) -> list[Segment]:
    lengths = {name: max(100 * number / whole, _SHORTEST_SEGMENT) for name, number in parts.items() if number}
    scale = 100 / max(sum(lengths.values()), 100)
    segments, start = [], 0.0
    for name, length in lengths.items():
        segments.append(Segment(name, parts[name], round(start, 2), round(length * scale, 2)))
        start += length * scale
    return segments
