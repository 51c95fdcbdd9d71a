"""The weekly digest of one channel."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, time, timedelta

from reconciler.model.alerts import Week
from reconciler.model.coverage import Gap
from reconciler.model.findings import worst_first
from reconciler.model.ledger import Record, Status
from reconciler.model.text import counted, span

_WEEK = timedelta(days=7)


def is_due(last: datetime | None, now: datetime) -> bool:
    """Whether this week's digest is still to be sent. A week begins on Monday in UTC."""
    today = now.astimezone(UTC).date()
    return last is None or last < datetime.combine(today - timedelta(days=today.weekday()), time(), UTC)


def week_of(
    records: Sequence[Record],
    acknowledged: Collection[str],
    gaps: Sequence[Gap],
    last: datetime | None,
    now: datetime,
    fix_within: timedelta,
) -> Week:
    """Sums up the time since the last weekly digest, so that nothing falls between two."""
    since = last or now - _WEEK
    still_open = [each for each in records if each.status is Status.OPEN]
    waiting = [each for each in still_open if each.finding.id not in acknowledged]
    standing = (
        f"{counted(len(still_open), 'finding')} open, of which {len(still_open) - len(waiting):,} "
        "acknowledged or scheduled for removal. "
        f"One is overdue after {span(fix_within)}."
    )
    first = _first_kinds(records)
    new = [
        each
        for each in records
        if not (each.status is Status.RESOLVED and each.superseded_by)
        if (origin := first[each.finding.id]).opened_at and origin.opened_at > since and not origin.backlog
    ]
    ended = [each for each in records if each.status is Status.RESOLVED and not each.superseded_by]
    return Week(
        since=since,
        new=tuple(worst_first(each.finding for each in new)),
        resolved=tuple(worst_first(each.finding for each in ended if each.resolved_at and each.resolved_at > since)),
        overdue=tuple(
            worst_first(
                each.finding for each in waiting if now - (first[each.finding.id].opened_at or now) > fix_within
            )
        ),
        standing=standing + (f" The results are incomplete, so there may be more: {gaps[0]}." if gaps else ""),
    )


def _first_kinds(records: Sequence[Record]) -> dict[str, Record]:
    """By finding id, the record that it began as. An assignment whose finding changes its kind is no newer for that."""
    earlier = {(each.superseded_by, each.resolved_at): each for each in records if each.superseded_by}

    def origin(record: Record) -> Record:
        before = earlier.get((record.finding.id, record.opened_at))
        is_the_same = (
            before and (before.finding.assignment_id or "").lower() == (record.finding.assignment_id or "").lower()
        )
        is_older = before and before.opened_at and record.opened_at and before.opened_at < record.opened_at
        return origin(before) if before and is_the_same and is_older else record

    return {each.finding.id: origin(each) for each in records}
