"""Gathers the history of findings from the archive, the ledgers, the acknowledgements and the journal."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from reconciler.ledger import events
from reconciler.ledger.journal import read_journal
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import ids
from reconciler.model.audit import AuditEvent, HistoryReport
from reconciler.model.coverage import Gap
from reconciler.model.errors import InputError
from reconciler.model.filters import Filters
from reconciler.model.ledger import Event, Record
from reconciler.model.text import counted, minute
from reconciler.store.store import Store


def history_of(
    store: Store, records: StoreSnapshot, filters: Filters, since: datetime | None, until: datetime | None
) -> HistoryReport:
    """What happened between two times. The archive is read after `records`, so no event is lost on its way there."""
    if since and until and since >= until:
        raise InputError("The history would end before it begins.")
    every = (each for ledger in records.all_ledgers for each in ledger.records.values())
    known, damaged = known_events(store, every, events.of_acknowledgements(records.all_acknowledged, records.now))
    in_reach = [
        # An event from before there were teams goes to the team that it would have today.
        replace(each, team=records.teams.of(each.stacks, each.scope)) if each.scope and not each.team else each
        for each in known
        if (not since or each.at >= since) and (not until or each.at < until)
        if not filters.scopes or any(scope and records.reaches(scope, filters.scopes) for scope in each.scopes)
    ]
    by_facts, gaps = replace(filters, scopes=()), [*records.damaged, *damaged]
    if records.health.oldest is None:
        gaps.append(Gap("the scan", "none has been recorded yet"))
    notes = [
        f"What happened lately may be missing, because of {gap}." for gap in records.health.gaps if gap not in gaps
    ]
    if since and known and since < known[0].at:
        notes.append(f"The store has nothing from before {minute(known[0].at)}.")
    if unnamed := sum(map(by_facts.may_match, in_reach)):
        notes.append(f"{counted(unnamed, 'event')} with no known name might match too.")
    return HistoryReport(
        complete=not gaps,
        since=since,
        until=until,
        filter=records.with_scope_names(filters).in_words() or None,
        gaps=gaps,
        notes=notes,
        events=list(filter(by_facts.matches, in_reach)),
    )


def came_back(store: Store) -> set[str]:
    """The ids of the findings that appeared after their grant had gone."""
    records = (each for ledger in store.ledgers()[0] for each in ledger.records.values())
    gone, found = set(), set()
    for each in sorted(known_events(store, records, ())[0], key=lambda each: (each.at, each.event == events.APPEARED)):
        grant = ids.grant_of(each.scope, each.role_id, each.principal_id), ids.is_assignment(each.assignment_id or "")
        if each.event in (Event.GONE, events.REMOVED):
            gone.add(grant)
        elif each.event == events.APPEARED and grant in gone:
            found.add(each.finding)
    return found


def known_events(
    store: Store, records: Iterable[Record], of_acknowledgements: Iterable[AuditEvent]
) -> tuple[list[AuditEvent], list[Gap]]:
    (pages, damaged_pages), (journal, damaged_journal) = store.audit_pages(), read_journal(store)
    known = events.in_order(
        (
            *(each for page in pages for each in page.events),
            *(each for record in records for each in events.of_record(record)),
            *of_acknowledgements,
            *events.of_changes(journal.changes),
        )
    )
    return known, [*damaged_pages, *damaged_journal]
