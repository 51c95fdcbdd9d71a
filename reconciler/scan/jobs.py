"""Works off the queue's jobs. Any of them may come twice, late, or at once on two instances."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.evidence.claims.history import with_refused_writes
from reconciler.ledger import watch
from reconciler.ledger.archive import expire
from reconciler.ledger.recording import has_news
from reconciler.logs import log_event
from reconciler.model.coverage import Coverage, Gap
from reconciler.model.errors import BusyError, DocumentError
from reconciler.model.findings import Kind
from reconciler.model.jobs import AnyJob, BatchJob, ConflictJob, PlanJob, ScanJob
from reconciler.model.ledger import Ledger
from reconciler.model.live import Target
from reconciler.model.times import id_stamp, is_later
from reconciler.scan.custom_roles import ScannedRoles
from reconciler.scan.planning import plan_scan
from reconciler.scan.recording import record_failure
from reconciler.scan.scanner import Scanner, batches_of
from reconciler.scan.scheduling import Scheduler
from reconciler.transport.parallel import parallel_map

_RETRY_AFTER = [timedelta(minutes=minutes) for minutes in (1, 3, 10)]
_LOOK_AGAIN_AFTER = [timedelta(minutes=minutes) for minutes in (1, 2, 4, 8)]
_LOG_WINDOW = timedelta(hours=1)
# Enough for four instances.
_BATCHES = 8
_REQUESTS_KEPT = timedelta(days=7)


class Worker:
    """Runs the jobs of the queue: planning a full scan, scanning targets, and looking for failed writes."""

    def __init__(self, scanner: Scanner, scheduler: Scheduler, send_news: Callable[[], None]) -> None:
        self._send_news = send_news
        self._scanner = scanner
        self._scheduler = scheduler
        self._store = scanner.store
        self._clock = scanner.clock
        self._queue = scheduler.queue

    def run(self, job: AnyJob) -> None:
        try:
            if isinstance(job, PlanJob):
                self._plan(job)
            elif isinstance(job, ScanJob):
                self._scan([job])
            elif isinstance(job, BatchJob):
                self._scan(job.singly)
            else:
                self._look_for_conflicts(job)
        except BusyError:
            # A first indexing of many states can outlast our wait. That is no failure of this job.
            self._queue.send(job, _RETRY_AFTER[0])

    def give_up(self, job: AnyJob) -> None:
        """For a poison message: what the job should have read is recorded as not read."""
        reason = "its scan kept failing and was given up; the logs have the error"
        if isinstance(job, PlanJob):
            failed = (Gap("the scan", reason),)
            self._store.scan(job.scan_id).update(lambda each: each and replace(each, targets=(), gaps=failed))
            self._store.watch.update(lambda all_: {key: replace(each, gaps=failed) for key, each in all_.items()})
        elif isinstance(job, BatchJob):
            # So that one target cannot take the others with it.
            self._send(job.singly)
        elif isinstance(job, ScanJob) and not _is_done(job, self._store.ledger(job.target.root).read(), self._clock()):
            gaps = (Gap(job.target.scope, reason),)
            record_failure(self._store, Coverage(scope=job.target.scope, observed_at=self._clock(), gaps=gaps))

    def _plan(self, job: PlanJob) -> None:
        document = self._store.scan(job.scan_id)
        if (request := document.read()) is None:
            return
        scanner = self._scanner
        scanner.index.refresh((), save_locks=True)
        scopes = request.scopes or scanner.settings.scopes
        _, _, targets, gaps = plan_scan(
            scopes, scanner.source, self._store, scanner.settings, self._clock(), remember=not request.scopes
        )
        self._send(_jobs_for(targets, request.requested_at))
        document.update(lambda _: replace(request, targets=tuple(targets), gaps=tuple(gaps)))
        log_event("plan", id=request.id, targets=len(targets), gaps=[str(gap) for gap in gaps[:10]])
        if any(gap.transient for gap in gaps) and job.attempt < len(_RETRY_AFTER):
            self._queue.send(replace(job, attempt=job.attempt + 1), _RETRY_AFTER[job.attempt])
        expire(self._store, self._scanner.settings.history_kept, self._clock())
        for old in self._store.scan_ids():
            if old < id_stamp(request.requested_at - _REQUESTS_KEPT):
                self._store.scan(old).delete()

    def _send(self, jobs: Sequence[AnyJob]) -> None:
        list(parallel_map(lambda job: self._queue.send(job, timedelta()), jobs))

    def _scan(self, jobs: Sequence[ScanJob]) -> None:
        ledgers = dict(zip(jobs, parallel_map(self._begun, jobs), strict=True))
        to_do = [job for job, ledger in ledgers.items() if ledger is None or not _is_done(job, ledger, self._clock())]
        before, roles = dict(ledgers), ScannedRoles()
        if to_do:
            readings = self._scanner.read([job.target for job in to_do], self._scanner.index.stored())
            results = self._scanner.scan_readings(readings, look_for_conflicts=jobs[0].full)
            ledgers |= {job: each.ledger for job, each in zip(to_do, results, strict=True)}
            roles = results[0].roles
        for job, ledger in ledgers.items():
            if ledger:
                self._follow_up(job, ledger, roles)
        compared = ((old, new) for job, old in before.items() if old and (new := ledgers[job]))
        if roles.has_news or any(has_news(old, new, self._clock()) for old, new in compared):
            self._send_news()

    def _begun(self, job: ScanJob) -> Ledger | None:
        if not job.full:
            self._scheduler.started(job.target.root, "scan", job.due)
        try:
            return self._store.ledger(job.target.root).read()
        except DocumentError:
            return None

    def _follow_up(self, job: ScanJob, ledger: Ledger, roles: ScannedRoles) -> None:
        coverage = watch.coverage_of(job.target, ledger)
        if coverage and _is_worth_retrying(coverage) and job.attempt < len(_RETRY_AFTER):
            self._queue.send(replace(job, attempt=job.attempt + 1), _RETRY_AFTER[job.attempt])
        elif coverage:
            records = [*ledger.records.values(), *roles.records_in(job.target.root)]
            self._scheduler.scan_when_settled(job.target.root, records, coverage)

    def _look_for_conflicts(self, job: ConflictJob) -> None:
        root, now = job.subscription, self._clock()
        if job.attempt == 0:
            self._scheduler.started(root, "conflicts")
        writes = self._scanner.source.refused_writes(root, now - _LOG_WINDOW, now + timedelta(minutes=1))
        if writes and not isinstance(writes, Gap):
            history = self._store.claim_history(root).update(lambda before: with_refused_writes(before, writes))
            findings = (
                each.finding for each in self._store.ledger(root).read().records.values() if not each.resolved_at
            )
            answered = {finding.grant for finding in findings if finding.kind is Kind.BLOCKS_CREATE}
            if any(wanted.grant not in answered for wanted in history.wanted):
                self._scheduler.scan_in(timedelta(), root)
        if job.attempt < len(_LOOK_AGAIN_AFTER):
            self._queue.send(replace(job, attempt=job.attempt + 1), _LOOK_AGAIN_AFTER[job.attempt])


def _jobs_for(targets: Sequence[Target], due: datetime) -> list[AnyJob]:
    batches = (BatchJob(targets=tuple(batch), due=due) for batch in batches_of(targets, _BATCHES) if batch)
    return [each if len(each.targets) > 1 else each.singly[0] for each in batches]


def _is_done(job: ScanJob, ledger: Ledger, now: datetime) -> bool:
    coverage = watch.coverage_of(job.target, ledger)
    if coverage is None or not coverage.complete or _is_worth_retrying(coverage):
        return False
    return coverage.observed_at == job.due or is_later(coverage.observed_at, job.due, now)


def _is_worth_retrying(coverage: Coverage) -> bool:
    return any(gap.transient for gap in (*coverage.gaps, *coverage.not_read))
