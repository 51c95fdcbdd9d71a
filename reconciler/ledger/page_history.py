"""What the store adds to a page: each finding's history and decisions, and what became of earlier findings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from reconciler.ledger import events
from reconciler.ledger.acknowledgements import AcknowledgementIndex, outgrown
from reconciler.ledger.audit import known_events
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import ids, limits
from reconciler.model.audit import AuditEvent, Standing, Unlisted
from reconciler.model.changes import key_for
from reconciler.model.coverage import Gap
from reconciler.model.findings import fingerprint
from reconciler.model.ledger import ROLES, Acknowledgement, Record, Status
from reconciler.model.live import Target
from reconciler.model.report import Report
from reconciler.model.text import minute
from reconciler.store.store import Store

# Of the findings that ended lately, a page has this many. The signed-in one asks the app for any other.
_MOST_ENDED = 1000


def with_events(
    report: Report, store: Store, records: StoreSnapshot | None = None, linked: str | None = None
) -> Report:
    """`linked` is the id of a finding that the page has to tell of, however long ago it ended."""
    if not store.persistent:
        return report
    unread: list[Gap] = []
    if records:
        noted, recorded = records.all_acknowledged, records.recorded
    else:
        noted, roots = (
            store.acknowledgements.read_or_empty(unread),
            {ROLES, *(Target(each.scope).root for each in report.scopes)},
        )
        recorded = {
            key: each for root in roots for key, each in store.ledger(root).read_or_empty(unread).records.items()
        }
    listed = {each.id for each in report.findings[: limits.ROWS_IN_A_PAGE]}
    others = {*_ended_lately(report, recorded), *filter(None, [linked])} - listed
    wanted = listed | others
    # An ended finding's last event names the one that took its place.
    told = (each for key, each in recorded.items() if key in wanted or each.superseded_by in listed)
    known, damaged = known_events(store, told, events.of_acknowledgements(noted, report.generated_at))
    history, earlier = defaultdict(list), {each.superseded_by: each.finding for each in known}
    for event in (each for each in known if each.finding in wanted):
        history[event.finding].append(event)
    in_force = AcknowledgementIndex(noted, report.generated_at)
    standing = {
        key: replace(standing_of(recorded[key], in_force, history[key]), supersedes=earlier.get(key))
        for key in listed & recorded.keys()
    }
    unlisted = [found for key in sorted(others) if (found := _unlisted(key, recorded.get(key), history[key]))]
    lost = (Gap("the history of findings", each.reason) for each in (*unread, *damaged))
    return replace(
        report, history=dict(history), standing=standing, unlisted=unlisted, not_read=[*report.not_read, *lost]
    )


def standing_of(record: Record, in_force: AcknowledgementIndex, history: Sequence[AuditEvent] = ()) -> Standing:
    finding, removal = record.finding, record.scheduled
    concerning = in_force.concerning(finding)
    noted = concerning.get(finding.id) or max(concerning.values(), key=lambda each: each.until, default=None)
    decided = (*(each.at.isoformat() for _, each in sorted(concerning.items())), removal.key if removal else "")
    return Standing(
        acknowledgement=noted,
        is_inherited=noted is not None and finding.id not in concerning,
        widened=_how_widened(record, concerning.get(finding.id), history),
        version=key_for(" ".join((fingerprint(finding), *decided))),
    )


def _how_widened(record: Record, noted: Acknowledgement | None, history: Sequence[AuditEvent]) -> str | None:
    key = record.finding.id
    if noted:
        how = outgrown({key: noted}, {key: record}).get(key)
        return how and f"Since it was acknowledged, {how}."
    latest = [each for each in history if each.event in (events.APPEARED, events.WIDENED)][-1:]
    return next((f"{each.detail} Seen {minute(each.at)}." for each in latest if each.event == events.WIDENED), None)


def _ended_lately(report: Report, recorded: Mapping[str, Record]) -> list[str]:
    """A page that was narrowed may be meant for one team, so it gets no findings from elsewhere."""
    scanned = defaultdict(list)
    for coverage in report.scopes:
        scanned[Target(coverage.scope).root].append(Target(coverage.scope))
    ended = [
        (each.resolved_at, key)
        for key, each in ({} if report.filter else recorded).items()
        if each.resolved_at and any(one.judges(ids.normalize(each.finding.scope)) for one in scanned[each.finding.root])
    ]
    return [key for _, key in sorted(ended)[-_MOST_ENDED:]]


def _unlisted(key: str, record: Record | None, history: Sequence[AuditEvent]) -> Unlisted | None:
    if record:
        return Unlisted(key, record.finding.headline, record.finding.kind, record.status)
    return Unlisted(key, history[-1].headline, history[-1].kind, Status.RESOLVED) if history else None
