"""The last step of a scan: writes a verdict to the store and to the log."""

from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.ledger import recording
from reconciler.ledger.archive import archive
from reconciler.ledger.events import lost_between, to_archive
from reconciler.logs import log_event
from reconciler.model import ids
from reconciler.model.coverage import Coverage, Gap
from reconciler.model.errors import DocumentError
from reconciler.model.ledger import Ledger
from reconciler.rules.assess import Verdict
from reconciler.scan.gathering import Gathered
from reconciler.store.store import Store


def record(
    gathered: Gathered, verdict: Verdict, store: Store, history_kept: timedelta, clock: Callable[[], datetime]
) -> tuple[Verdict, Ledger | None]:
    """Gives the ledger as it is now, if one is kept, and the verdict with a gap for what could not be written."""
    after, document = None, gathered.ledger_document
    if store.persistent and gathered.ledger is not None:
        once_claimed = gathered.save_history().let_go

        def merged(before: Ledger) -> Ledger:
            return recording.record(before, verdict, clock(), once_claimed)

        def archiving(before: Ledger) -> Ledger:
            ledger = merged(before)
            archive(store, before.root, to_archive(before, ledger), history_kept)
            return ledger

        def losing_nothing(before: Ledger) -> Ledger:
            ledger = merged(before)
            kept = {each.finding: before.records[each.finding] for each in lost_between(before, ledger)}
            return replace(ledger, records=ledger.records | kept)

        try:
            after = document.update(archiving, from_last_read=True)
            log_changes(gathered.ledger, after)
        except DocumentError as error:
            gaps = (*verdict.coverage.gaps, Gap("the store", str(error)))
            verdict = replace(verdict, coverage=replace(verdict.coverage, gaps=gaps))
            after = document.update(losing_nothing)
    _log_scan(verdict)
    return verdict, after


def record_early(gathered: Gathered, verdict: Verdict, store: Store, history_kept: timedelta) -> Ledger:
    def archiving(before: Ledger) -> Ledger:
        ledger = recording.record_early(before, verdict)
        archive(store, before.root, to_archive(before, ledger), history_kept)
        return ledger

    after = gathered.ledger_document.update(archiving)
    log_changes(gathered.ledger or after, after)
    return after


def record_failure(store: Store, coverage: Coverage) -> None:
    verdict = Verdict(coverage)
    store.ledger(ids.root_of(ids.normalize(coverage.scope))).update(
        lambda ledger: recording.record(ledger, verdict, written_at=coverage.observed_at)
    )
    _log_scan(verdict)


def _log_scan(verdict: Verdict) -> None:
    coverage, pending = verdict.coverage, sum(bool(finding.pending) for finding in verdict.findings)
    log_event(
        "scan",
        scope=coverage.scope,
        complete=coverage.complete,
        assignments=coverage.assignments,
        managed=coverage.managed,
        findings=len(verdict.findings) - pending,
        pending=pending,
        gaps=[str(gap) for gap in coverage.gaps[:10]],
    )


def log_changes(before: Ledger, after: Ledger) -> None:
    for key, record in after.records.items():
        earlier, finding = before.records.get(key), record.finding
        if earlier is None or (earlier.status, earlier.changed_at) != (record.status, record.changed_at):
            log_event(
                "finding",
                id=key,
                status=record.status,
                was=earlier.status if earlier else None,
                kind=finding.kind,
                severity=finding.severity,
                scope=finding.scope,
                assignment_id=finding.assignment_id,
                addresses=finding.addresses,
                created_by=finding.created_by,
            )
