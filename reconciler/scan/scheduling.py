"""Puts scans on the queue, so that one job serves a burst of events."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from typing import Literal, Protocol

from msgspec.structs import replace

from reconciler.ledger import watch
from reconciler.model import ids
from reconciler.model.basis import FixFacts
from reconciler.model.coverage import Coverage
from reconciler.model.errors import InputError
from reconciler.model.findings import Finding, Kind
from reconciler.model.jobs import AnyJob, ConflictJob, Due, PlanJob, ScanJob, ScanRequest
from reconciler.model.ledger import Record, Status, targets_of
from reconciler.model.live import Target
from reconciler.model.settings import Settings
from reconciler.model.times import new_id
from reconciler.store.store import Store

# Long enough for Azure's lists to catch up with the write.
_AFTER_EVENT = timedelta(seconds=30)
# A scan that starts sooner than this after a write may not see it.
_LISTS_LAG = timedelta(seconds=10)
# For the clocks of Azure and the queue to differ by.
_AFTER_SETTLE = timedelta(seconds=3)
# While grants settle one after another, a subscription is scanned no more often than this.
_BETWEEN_SCANS = timedelta(seconds=20)

# A field of `Due`.
_Work = Literal["scan", "conflicts"]


class Queue(Protocol):
    def send(self, job: AnyJob, delay: timedelta) -> None: ...


class Scheduler:
    def __init__(self, settings: Settings, store: Store, queue: Queue, clock: Callable[[], datetime]) -> None:
        self.queue = queue
        self._settings = settings
        self._store = store
        self._clock = clock
        # What the store said last. It spares a burst of events one read each.
        self._due: dict[str, Due] = {}

    def watches(self, scope: str) -> bool:
        return any(target.judges(scope) for target in self._targets_in(ids.root_of(scope)))

    def request_scan(self, scopes: Sequence[str] = ()) -> ScanRequest:
        for scope in scopes:
            if not self.watches(ids.normalize(scope)):
                raise InputError(f"{scope} is not among the watched scopes")
        now = self._clock()
        request = ScanRequest(new_id(now), now, tuple(scopes))
        self._store.scan(request.id).create(request)
        self.queue.send(PlanJob(scan_id=request.id), timedelta())
        return request

    def scan_once_settled(self, root: str) -> None:
        self.scan_in(max(self._settings.settle + _AFTER_SETTLE, _AFTER_EVENT), root, at_least=_LISTS_LAG)

    def scan_when_settled(self, root: str, records: Collection[Record], scan: Coverage) -> None:
        """After a scan: as soon as the next finding is old enough. One that waits for an apply gets `settle` again."""
        now, settle = self._clock(), self._settings.settle
        written = (_written_at(each.finding) for each in records if each.status is not Status.RESOLVED)
        if ends := [each + settle for each in written if each and scan.observed_at - settle < each <= now]:
            self.scan_in(max(min(ends) - now + _AFTER_SETTLE, _BETWEEN_SCANS), root)
        # Partial evidence may keep one pending for good.
        elif scan.complete and any(each.status is Status.PENDING for each in records):
            self.scan_once_settled(root)

    def scan_in(self, delay: timedelta, root: str, at_least: timedelta = timedelta()) -> None:
        def jobs(due: datetime) -> list[AnyJob]:
            return [ScanJob(target=each, due=due) for each in self._targets_in(root)]

        self._queue_once(root, "scan", delay, jobs, at_least)

    def look_for_conflicts(self, root: str) -> None:
        def jobs(_due: datetime) -> list[AnyJob]:
            return [ConflictJob(subscription=root)] if self._targets_in(root) else []

        if ids.is_subscription(root):
            self._queue_once(root, "conflicts", _AFTER_EVENT, jobs)

    def started(self, root: str, work: _Work, due: datetime | None = None) -> None:
        """From here on, an event may be about something that this job misses. A later job's mark stays."""

        def cleared(before: Due) -> Due:
            waiting: datetime | None = getattr(before, work)
            return before if due and waiting and waiting > due else replace(before, **{work: None})

        self._due[root] = self._store.due(root).update(cleared)

    def _queue_once(
        self,
        root: str,
        work: _Work,
        delay: timedelta,
        jobs: Callable[[datetime], Sequence[AnyJob]],
        at_least: timedelta = timedelta(),
    ) -> None:
        """Unless a job that waits already will run no later, and no sooner than `at_least`."""
        now = self._clock()

        def is_queued(due: Due) -> bool:
            waiting: datetime | None = getattr(due, work)
            return waiting is not None and now + at_least < waiting <= now + delay

        if is_queued(self._due.get(root, Due())):
            return
        document = self._store.due(root)
        self._due[root] = document.read()
        if not is_queued(self._due[root]):
            for job in jobs(now + delay):
                self.queue.send(job, delay)
            # Marked after sending: a crash in between gives a second job, never none.
            self._due[root] = document.update(lambda due: replace(due, **{work: now + delay}), from_last_read=True)

    def _targets_in(self, root: str) -> list[Target]:
        scopes = self._settings.scopes
        named = [Target(scope) for scope in scopes if ids.root_of(ids.normalize(scope)) == root]
        watched = watch.configured(self._store.watch.read(), self._settings)
        planned = [each for each in targets_of(watched, inherited=self._settings.inherited) if each.root == root]
        if planned or named or watched:
            return planned or named
        # Before the first plan, nothing says what lies below a management group.
        may_be_watched = not scopes or not all(ids.normalize(scope).startswith(ids.SUBSCRIPTIONS) for scope in scopes)
        return [Target(root)] if may_be_watched and ids.is_subscription(root) else []


def _written_at(finding: Finding) -> datetime | None:
    assignment = finding.basis.assignment if isinstance(finding.basis, FixFacts) else None
    return assignment.updated_on if assignment and finding.kind is Kind.ALTERED else finding.created_on
