"""What a scan does with the scheduled removals in a ledger: it carries each over, or lets it lapse."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec.structs import replace

from reconciler.ledger.acknowledgements import by_finding_and_grant, holding_back
from reconciler.model.findings import Finding
from reconciler.model.ledger import Acknowledgement, Event, Record, Status
from reconciler.model.removals import RemovalEnd, ScheduledRemoval, asked_by_description, description_digest, time_asked
from reconciler.model.terms import CAME_BACK

_LAPSING = {
    Event.ADOPTED: "it was adopted",
    Event.EXEMPTED: "it was exempted",
    Event.OWNED_ELSEWHERE: "it has an owner",
}


def carried_over(before: Mapping[str, Record], after: dict[str, Record], now: datetime) -> dict[str, Record]:
    """A removal belongs to the assignment, so it follows that to a finding of another kind."""
    by_age = sorted((each for each in before.values() if each.removal), key=_latest_last)
    earlier = {assignment_of(each.finding): each.removal for each in by_age}
    changed = {}
    for key, record in after.items():
        removal = earlier.get(assignment_of(record.finding))
        if record.status is Status.OPEN:
            removal = _still_applying(record, removal, now)
        elif record.removal and not record.removal.ended:
            removal = replace(record.removal, ended=_end_with(record, now))
        else:
            continue
        if removal != record.removal:
            changed[key] = replace(record, removal=removal)
    return after | changed | _outlasting(before, after)


def _outlasting(before: Mapping[str, Record], after: Mapping[str, Record]) -> dict[str, Record]:
    """Old records to keep while their assignment may stand. Its overruled date would otherwise look like a new one."""
    remembered = {assignment_of(each.finding) for each in after.values() if each.removal}
    return {
        key: replace(each, status=Status.RESOLVED)
        for key, each in before.items()
        if key not in after and each.removal and each.removal.asked and assignment_of(each.finding) not in remembered
        if each.ending and each.ending.event is not Event.GONE
    }


def scheduled_among(records: Iterable[Record], noted: Mapping[str, Acknowledgement]) -> dict[str, ScheduledRemoval]:
    """By finding id, those in force. An acknowledgement that lasts longer puts a removal off until it ends."""
    found = {}
    for record in records:
        if removal := record.scheduled:
            longer = holding_back(record.finding, by_finding_and_grant(noted, removal.due), removal.due)
            found[record.finding.id] = replace(removal, due=longer.until) if longer else removal
    return found


def _still_applying(record: Record, removal: ScheduledRemoval | None, now: datetime) -> ScheduledRemoval | None:
    finding = record.finding
    how = removal.how_changed(finding) if removal else None
    # A date that was cancelled or put off stays so, and a duration does not start again with a restore.
    is_new_request = removal is None or (
        not removal.has_description(finding.description) and (how == CAME_BACK or removal.asked != time_asked(finding))
    )
    # One from a state's own description is no request to us.
    if is_new_request and not record.once_claimed and (asked := asked_by_description(finding, now)):
        return asked
    if removal and removal.ended:
        return record.removal or (removal if removal.ended.how == "over" else replace(removal, ended=_over(now)))
    if not (removal and how):
        return removal
    if removal.from_description and not removal.has_description(finding.description):
        # So that a date which was taken out counts when it is typed in again.
        removal = replace(removal, asked=time_asked(finding), description=description_digest(finding.description))
    return replace(removal, ended=RemovalEnd("lapsed", now, how))


def _end_with(record: Record, now: datetime) -> RemovalEnd:
    why = _LAPSING.get(record.ending.event) if record.ending else None
    return RemovalEnd("lapsed", now, why) if why else _over(now)


def _over(now: datetime) -> RemovalEnd:
    return RemovalEnd("over", now)


def _latest_last(record: Record) -> tuple[datetime, bool]:
    assert record.removal
    return record.removal.at, record.status is Status.OPEN


def assignment_of(finding: Finding) -> str:
    return (finding.assignment_id or finding.id).lower()
