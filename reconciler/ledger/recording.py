"""Merges a verdict into the ledger. Repeated, late and concurrent scans end in the same ledger."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from reconciler.ledger.removals import carried_over
from reconciler.model import ids
from reconciler.model.coverage import Coverage
from reconciler.model.findings import Finding, substance
from reconciler.model.ledger import Day, Ending, Event, Ledger, PrivilegedGrant, PrivilegedGrants, Record, Status
from reconciler.model.live import Target
from reconciler.model.settings import CHANGEABLE
from reconciler.model.terms import how_wider, is_remade, terms_of
from reconciler.model.times import is_later
from reconciler.rules.assess import Verdict

RESOLVED_KEPT = timedelta(days=30)
DAYS_KEPT = 90
# At the first look, older privileged grants are no news.
_FIRST_REACH = timedelta(days=1)
# How long a list may lack what a direct read has shown.
_LISTS_LAG = timedelta(seconds=30)


def record(
    ledger: Ledger, verdict: Verdict, written_at: datetime, once_claimed: frozenset[str] = frozenset()
) -> Ledger:
    target, now = Target(verdict.coverage.scope), verdict.coverage.observed_at
    newer = [Target(key) for key, each in ledger.coverage.items() if is_later(each.observed_at, now, written_at)]
    if any(other.judges(target.key) for other in newer):
        return ledger

    def is_ours(finding: Finding) -> bool:
        scope = ids.normalize(finding.scope)
        return target.judges(scope) and not any(other.judges(scope) for other in newer)

    def is_ahead_of_the_list(each: Record) -> bool:
        """An event has recorded it since this scan read Azure, or so shortly before that the list may lack it."""
        is_from_an_event = all(scan.observed_at < each.last_seen for scan in ledger.coverage.values())
        ending = verdict.endings.get(each.finding.id)
        may_lag = is_from_an_event and ending is not None and ending.event in (Event.GONE, Event.MENDED)
        return is_later(each.last_seen, now, written_at) or (may_lag and abs(now - each.last_seen) < _LISTS_LAG)

    is_first = not ledger.history
    found = {finding.id: finding for finding in verdict.findings if is_ours(finding)}
    records = dict(ledger.records)
    still_open = (each.finding for each in records.values() if each.status is Status.OPEN)
    reported = {} if verdict.coverage.complete else {(each.assignment_id, each.grant): each for each in still_open}
    for finding in found.values():
        # Partial evidence resolves nothing, so the assignment's earlier finding would be listed beside this one.
        earlier = None if finding.certain else reported.get((finding.assignment_id, finding.grant))
        is_a_repeat = earlier is not None and not how_wider(terms_of(earlier), terms_of(finding))
        if finding.id in records and is_later(records[finding.id].last_seen, now, written_at):
            continue
        if finding.id in records or not is_a_repeat:
            records[finding.id] = _seen(records.get(finding.id), finding, now, is_first, once_claimed)
    if not verdict.coverage.complete:
        unconfirmed = (each for key, each in records.items() if key not in found and is_ours(each.finding))
        records |= {each.finding.id: _doubted(each) for each in unconfirmed if each.status is Status.OPEN}
    else:
        successors = {finding.grant: finding for finding in found.values()}
        for key, each in ledger.records.items():
            if key not in found and is_ours(each.finding) and not is_ahead_of_the_list(each):
                del records[key]
                if after := _not_seen(each, successors.get(each.finding.grant), verdict.endings.get(key), now):
                    records[key] = after
    records = carried_over(ledger.records, records, now)
    coverage = _with_coverage(ledger.coverage, target, verdict.coverage, newer)
    was_read = verdict.coverage.complete or verdict.coverage.assignments
    history = _with_day(ledger.history, records.values(), coverage, now) if was_read else ledger.history
    returned = _uncovered(ledger.coverage) - _uncovered(coverage)
    returns = ledger.cover_returns | {change: ledger.cover_returns.get(change, 0) + 1 for change in returned}
    partial_days = _with_partial_day(ledger.partial_days, coverage, now)
    return Ledger(
        ledger.root, coverage, records, history, returns, partial_days, _privileged(ledger.privileged, verdict)
    )


def record_early(ledger: Ledger, verdict: Verdict) -> Ledger:
    """Adds the findings of a look at a few assignments. It resolves nothing, and leaves a change of kind to a scan."""
    now, records = verdict.coverage.observed_at, dict(ledger.records)
    unresolved = {
        each.finding.assignment_id: key for key, each in records.items() if each.status is not Status.RESOLVED
    }
    for finding in verdict.findings:
        before = records.get(finding.id)
        if unresolved.get(finding.assignment_id, finding.id) == finding.id and not (before and before.last_seen > now):
            records[finding.id] = _seen(before, finding, now, False, frozenset())
    grants = {each.key: each for each in verdict.privileged or () if each.news_at and now - each.news_at < _FIRST_REACH}
    privileged = replace(ledger.privileged, grants=grants | ledger.privileged.grants)
    return replace(ledger, records=carried_over(ledger.records, records, now), privileged=privileged)


def has_news(before: Ledger, after: Ledger, now: datetime) -> bool:
    """Whether an alert may have something to say that it had not before."""

    def to_tell(ledger: Ledger) -> object:
        told = {key: each for key, each in ledger.records.items() if each.status is not Status.PENDING}
        return (
            {key: (each.status, each.changed_at, terms_of(each.finding), each.removal) for key, each in told.items()},
            _uncovered(ledger.coverage),
        )

    # One that was recorded early becomes news by the passing of time.
    last_scan = min((each.observed_at for each in before.coverage.values()), default=now)
    return to_tell(before) != to_tell(after) or any(
        each.news_at and each.news_at <= now and (key not in before.privileged.grants or each.news_at > last_scan)
        for key, each in after.privileged.grants.items()
    )


def record_roles(
    ledger: Ledger, findings: Sequence[Finding], endings: Mapping[str, Ending | None], now: datetime, is_first: bool
) -> Ledger:
    """For the ledger of custom roles. A finding that is not given again stays, in doubt, unless it has an ending."""
    records = {each.id: _seen(ledger.records.get(each.id), each, now, is_first, frozenset()) for each in findings}
    successors = {each.role_id: each for each in findings}
    for key, before in ledger.records.items():
        if key in records:
            continue
        if before.status is Status.OPEN and not endings.get(key):
            records[key] = _doubted(before)
        elif after := _not_seen(before, successors.get(before.finding.role_id), endings.get(key), now):
            records[key] = after
    history = _with_day(ledger.history, records.values(), {}, now) if records or ledger.records else ledger.history
    return replace(ledger, records=records, history=history)


def widest(coverage: dict[str, Coverage]) -> list[Coverage]:
    """Those that no other one includes, so that their counts can be added up."""
    return [each for key, each in coverage.items() if not any(o != key and Target(o).judges(key) for o in coverage)]


def _seen(
    before: Record | None, finding: Finding, now: datetime, is_first: bool, once_claimed: frozenset[str]
) -> Record:
    was_claimed = ids.last_segment(finding.assignment_id or "") in once_claimed or bool(before and before.once_claimed)
    if before and before.status is Status.OPEN:
        # Doubt or an apply under way does not take back what was established.
        if finding.pending:
            return replace(before, last_seen=now)
        if is_remade(before.finding.created_on, finding.created_on):
            return _seen(replace(before, status=Status.RESOLVED), finding, now, False, once_claimed)
        in_doubt = before.is_established and not finding.certain
        is_same = substance(before.finding) == substance(finding) and before.is_established == (
            finding.certain or in_doubt
        )
        changed_at = before.changed_at if is_same else now
        return replace(
            before, finding=finding, last_seen=now, changed_at=changed_at, once_claimed=was_claimed, in_doubt=in_doubt
        )
    if before and before.status is Status.RESOLVED and finding.pending:
        return replace(before, finding=finding, status=Status.PENDING, last_seen=now)
    opened_at = None if finding.pending else now
    return Record(
        finding=finding,
        status=Status.PENDING if finding.pending else Status.OPEN,
        first_seen=before.first_seen if before else now,
        last_seen=now,
        opened_at=opened_at,
        changed_at=opened_at,
        backlog=is_first and not finding.pending,
        once_claimed=was_claimed,
    )


def _doubted(before: Record) -> Record:
    return replace(before, finding=replace(before.finding, certain=False), in_doubt=before.is_established)


def _not_seen(before: Record, successor: Finding | None, ending: Ending | None, now: datetime) -> Record | None:
    # Minutes of the power to grant roles are enough to keep it, so that is told even if it never settled.
    is_powerful = before.finding.role_can_grant and before.finding.kind in CHANGEABLE
    if before.status is Status.PENDING and is_powerful and not successor and ending and ending.event is Event.GONE:
        before = replace(before, opened_at=before.last_seen, backlog=False)
    elif before.resolved_at:
        return replace(before, status=Status.RESOLVED) if now - before.resolved_at < RESOLVED_KEPT else None
    elif before.status is Status.PENDING:
        return None
    elif successor and successor.pending:
        return before
    superseded_by = successor.id if successor else None
    return replace(before, status=Status.RESOLVED, resolved_at=now, superseded_by=superseded_by, ending=ending)


def _uncovered(coverage: dict[str, Coverage]) -> set[str]:
    return {change for each in coverage.values() for change in each.uncovered}


def _with_coverage(
    known: dict[str, Coverage], target: Target, coverage: Coverage, newer: list[Target]
) -> dict[str, Coverage]:
    kept = {key: each for key, each in known.items() if not target.judges(key) or Target(key) in newer}
    if not coverage.complete and not coverage.assignments:
        # A lost cover is not back just because it could not be looked for.
        lost = (change for key, each in known.items() if key not in kept for change in each.uncovered)
        coverage = replace(coverage, uncovered=tuple(dict.fromkeys((*coverage.uncovered, *lost))))
    return kept | {target.key: coverage}


def _with_day(
    history: tuple[Day, ...], records: Iterable[Record], coverage: dict[str, Coverage], now: datetime
) -> tuple[Day, ...]:
    counts = widest(coverage)
    today = Day(
        now.date(),
        sum(each.status is Status.OPEN for each in records),
        sum(each.managed for each in counts),
        sum(each.assignments for each in counts),
    )
    return (*(day for day in history if day.day < today.day), today)[-DAYS_KEPT:]


def _with_partial_day(days: tuple[date, ...], coverage: dict[str, Coverage], now: datetime) -> tuple[date, ...]:
    is_whole = all(each.complete and not any(gap.transient for gap in each.not_read) for each in coverage.values())
    return (*(day for day in days if day < now.date()), *([] if is_whole else [now.date()]))[-DAYS_KEPT:]


def _privileged(before: PrivilegedGrants, verdict: Verdict) -> PrivilegedGrants:
    """One that has ended is kept for as long as it may still have to be told."""
    if verdict.privileged is None:
        return before
    target, now = Target(verdict.coverage.scope), verdict.coverage.observed_at

    def first_look(scope: str) -> datetime | None:
        return min(
            (at for key, at in before.first_looks.items() if Target(key).judges(ids.normalize(scope))), default=None
        )

    def news_at(grant: PrivilegedGrant) -> datetime | None:
        if grant.key in before.grants:
            return before.grants[grant.key].news_at
        looked = first_look(grant.scope)
        if grant.began is None:
            return now if looked else None
        is_new = grant.began > max((looked or now) - _FIRST_REACH, now - RESOLVED_KEPT)
        return min(grant.began, now) if is_new else None

    kept = {
        key: each
        for key, each in before.grants.items()
        if (each.news_at and now - each.news_at < RESOLVED_KEPT)
        or not (verdict.coverage.complete and target.judges(ids.normalize(each.scope)))
    }
    return PrivilegedGrants(
        kept | {each.key: replace(each, news_at=news_at(each)) for each in verdict.privileged},
        before.first_looks | ({} if first_look(target.scope) else {target.key: now}),
    )
