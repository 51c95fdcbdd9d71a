"""Turns ledgers, acknowledgements and the journal into the events of the history."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from reconciler.model.audit import AuditEvent
from reconciler.model.changes import Action, Change, Stage
from reconciler.model.findings import Finding
from reconciler.model.ledger import Acknowledgement, Ending, Event, Ledger, Record, Status
from reconciler.model.settings import SCHEDULED
from reconciler.model.terms import how_role_is_wider, how_wider, terms_of
from reconciler.model.text import last_moment, minute

APPEARED, REMOVED, ACKNOWLEDGED, WITHDRAWN = "appeared", "removed", "acknowledged", "withdrawn"
EXPIRED, WIDENED, RESOLVED = "expired", "widened", "resolved"
_DONE = {Action.TAG: "tagged", Action.UNTAG: "untagged", Action.RESTORE: "restored"}
_REMADE = "It was removed, and made again under the same name."
_REACH = attrgetter("condition", "ends", "severity", "role_permissions", "custom_role")
_OWN_FIELDS = ("at", "finding", "event", "by", "detail", "superseded_by")
_FACTS = tuple(name for name in AuditEvent.__struct_fields__ if name not in _OWN_FIELDS)


def _with_facts_of(subject: Finding | AuditEvent, event: AuditEvent) -> AuditEvent:
    return replace(event, **{name: getattr(subject, name) for name in _FACTS})


def of_record(record: Record) -> Iterator[AuditEvent]:
    finding, ending = record.finding, record.ending
    if record.opened_at:
        made = f"Made {minute(finding.created_on)}. " if finding.created_on else ""
        detail = f"{made}{'It was there at the first scan. ' if record.backlog else ''}{finding.reason}"
        by = None if finding.addresses and not (finding.related or finding.custom_role) else finding.creator
        yield _with_facts_of(
            finding, AuditEvent(at=record.opened_at, finding=finding.id, event=APPEARED, by=by, detail=detail)
        )
    yield from _of_removal(record)
    if record.resolved_at:
        # An early release did not record how a finding ended.
        event, by, detail = (ending.event.value, ending.by, ending.detail) if ending else (RESOLVED, None, "")
        if successor := record.superseded_by:
            detail = f"{detail} The finding {successor} took its place.".lstrip()
        end = AuditEvent(at=record.resolved_at, finding=finding.id, event=event, by=by, detail=detail)
        yield _with_facts_of(finding, replace(end, superseded_by=successor))


def _of_removal(record: Record) -> Iterator[AuditEvent]:
    finding, removal = record.finding, record.removal
    if removal is None:
        return
    source = "Its description asks for that: " if removal.from_description else ""
    detail = f"To be removed after {last_moment(removal.due)}. {source}{removal.reason}"
    events = [AuditEvent(at=removal.at, finding=finding.id, event=SCHEDULED, by=removal.by, detail=detail)]
    if (end := removal.ended) and end.how != "over":
        detail = f"Its scheduled removal has lapsed: {end.detail}." if end.how == "lapsed" else end.detail
        events.append(AuditEvent(at=end.at, finding=finding.id, event=end.how, by=end.by, detail=detail))
    yield from (_with_facts_of(finding, each) for each in events)


def to_archive(before: Ledger, after: Ledger) -> list[AuditEvent]:
    """For a scan: the events that the ledger will not show."""
    return [*lost_between(before, after), *_widened_between(before, after)]


def lost_between(before: Ledger, after: Ledger) -> Iterator[AuditEvent]:
    """The events that could be worked out from `before`, and no longer can from `after`."""
    for key, record in before.records.items():
        later = after.records.get(key)
        if later and record.finding.custom_role and record.status is later.status is Status.OPEN:
            yield from _before_widening(record, later)
        if (
            later
            and later.status is Status.OPEN
            and record.status is Status.OPEN
            and later.opened_at != record.opened_at
        ):
            # It was made again between two scans.
            gone = Ending(Event.GONE, _REMADE)
            yield from of_record(replace(record, resolved_at=later.last_seen, ending=gone))
        elif later is None or _as_history(later) != _as_history(record, later):
            yield from of_record(record)
        elif record.removal and not (later.removal and later.removal.at == record.removal.at):
            yield from _of_removal(record)


def _before_widening(before: Record, after: Record) -> Iterator[AuditEvent]:
    """A role that is a finding already is widened again. Its record will show only what it has become."""
    if how_role_is_wider(terms_of(before.finding), terms_of(after.finding)):
        yield from of_record(before)


def _widened_between(before: Ledger, after: Ledger) -> Iterator[AuditEvent]:
    """A ledger keeps only the latest terms of a grant, so this is the one moment at which both are known."""
    for key, later in after.records.items():
        record = before.records.get(key)
        is_same = record and record.status is later.status is Status.OPEN and record.opened_at == later.opened_at
        if record and is_same and (how := _how_wider(record.finding, later.finding)):
            # Azure says who last changed a role. For an assignment, a finding has only who made it.
            by, detail = later.finding.creator if later.finding.custom_role else None, f"{how[0].upper()}{how[1:]}."
            event = AuditEvent(at=later.last_seen, finding=key, event=WIDENED, by=by, detail=detail)
            yield _with_facts_of(later.finding, event)


def _how_wider(then: Finding, now: Finding) -> str | None:
    if _REACH(then) == _REACH(now):
        return None
    terms = terms_of(now)
    # An export that leaves conditions out has widened nothing.
    return None if terms.condition is None else how_wider(terms_of(then), terms)


def _as_history(record: Record, later: Record | None = None) -> tuple[object, ...]:
    """The fields that its events are made from. A later resolution loses none of those events."""
    finding = record.finding
    resolved_at = record.resolved_at or (later and later.resolved_at)
    return record.opened_at, resolved_at, record.opened_at and (finding.created_on, finding.created_by, finding.grant)


def of_acknowledgements(noted: Mapping[str, Acknowledgement], now: datetime) -> Iterator[AuditEvent]:
    for key, each in noted.items():
        detail = f"Until {last_moment(each.until)}: {each.reason}"
        yield AuditEvent(at=each.at, finding=key, event=ACKNOWLEDGED, by=each.by, detail=detail)
        if each.until <= now:
            detail = f"The acknowledgement by {each.by} has ended: {each.reason}"
            yield AuditEvent(at=each.until, finding=key, event=EXPIRED, detail=detail)


def of_changes(changes: Iterable[Change]) -> Iterator[AuditEvent]:
    for change in changes:
        intent, former = change.intent, change.intent.former
        if change.stage in (Stage.REFUSED, Stage.ABANDONED):
            continue
        outcome = {Stage.DONE: _DONE.get(intent.action, REMOVED), Stage.UNDONE: "put-back"}.get(change.stage)
        unattended = "Unattended." if intent.unattended else ""
        yield AuditEvent(
            at=change.began,
            finding=intent.finding_id,
            event=outcome or "change-unfinished",
            by=intent.who,
            detail=" ".join(filter(None, (unattended, intent.reason or intent.why, change.detail))),
            headline=intent.headline,
            kind=intent.kind,
            assignment_id=former.id,
            scope=former.scope,
            role_id=former.grant.role,
            principal_id=former.grant.principal,
            created_by=former.created_by,
        )


def in_order(events: Iterable[AuditEvent]) -> list[AuditEvent]:
    """Sorts events by time, drops copies, and gives each the facts of its finding."""
    unique: dict[object, AuditEvent] = {}
    for each in events:
        unique.setdefault(each.key, each)
    ordered = sorted(unique.values(), key=lambda each: (each.at, _rank(each), each.finding, each.event))
    # Those that it had at the time, or else its first.
    facts = {each.finding: each for each in reversed(ordered) if each.severity}
    found, removed = [], set()
    for each in ordered:
        facts |= {each.finding: each} if each.severity else {}
        # The scan after a removal only confirms it.
        if each.finding not in removed or each.event not in (Event.GONE, Event.MENDED, RESOLVED):
            found.append(_with_facts_of(facts[each.finding], each) if each.finding in facts else each)
        if each.event == REMOVED:
            removed.add(each.finding)
        elif each.event in (APPEARED, _DONE[Action.RESTORE]):
            removed.discard(each.finding)
    return found


def _rank(event: AuditEvent) -> int:
    """Orders events of one moment. A grant that one scan finds gone and back went first."""
    return 0 if event.detail == _REMADE else 1 if event.event == APPEARED else 2
