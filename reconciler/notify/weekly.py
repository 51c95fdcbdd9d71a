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
    new = [each for each in records if each.opened_at and each.opened_at > since and not each.backlog]
    ended = [each for each in records if each.status is Status.RESOLVED and not each.superseded_by]
    return Week(
        since=since,
        new=tuple(worst_first(each.finding for each in new)),
        resolved=tuple(worst_first(each.finding for each in ended if each.resolved_at and each.resolved_at > since)),
        overdue=tuple(worst_first(each.finding for each in waiting if now - (each.opened_at or now) > fix_within)),
        standing=standing + (f" The evidence is partial, so there may be more: {gaps[0]}." if gaps else ""),
    )
