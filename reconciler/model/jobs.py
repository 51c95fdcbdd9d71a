"""Work that waits in the queue."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from reconciler.model.coverage import Gap
from reconciler.model.live import Target

QUEUE = "reconciler-jobs"


class Job(Struct, frozen=True, tag_field="job", kw_only=True):
    format_version: int = 1


class PlanJob(Job, frozen=True, tag="plan", kw_only=True):
    """Refresh the index, then queue the scans of the request's targets."""

    scan_id: str
    attempt: int = 0


class ScanJob(Job, frozen=True, tag="scan", kw_only=True):
    target: Target
    # A complete reading from this time or later has already done the job's work.
    due: datetime
    full: bool = False
    attempt: int = 0


class BatchJob(Job, frozen=True, tag="batch", kw_only=True):
    """A part of a full scan. Its targets share one listing of the states, made after all of them were read."""

    targets: tuple[Target, ...]
    due: datetime

    @property
    def singly(self) -> list[ScanJob]:
        return [ScanJob(target=each, due=self.due, full=True) for each in self.targets]


class ConflictJob(Job, frozen=True, tag="conflict", kw_only=True):
    """Look for refused writes in the Activity Log, which lags, so the job comes round a few times."""

    subscription: str
    attempt: int = 0


AnyJob = PlanJob | ScanJob | BatchJob | ConflictJob


class Due(Struct, frozen=True):
    """When the jobs that already wait for one root will run. Events before then need no job of their own."""

    scan: datetime | None = None
    conflicts: datetime | None = None


class Write(Struct, frozen=True):
    """An assignment that an event names."""

    assignment_id: str
    # Where the portal or PowerShell wrote it: the caller's object id, or empty text. Otherwise None.
    person: str | None = None


class Turn(Struct, frozen=True):
    """The latest piece of work that a burst of events shares. Its start may be still to come."""

    start: datetime | None = None
    holder: str = ""
    writes: tuple[Write, ...] = ()


class ScanRequest(Struct, frozen=True):
    id: str
    requested_at: datetime
    # Empty for everything that is watched.
    scopes: tuple[str, ...] = ()
    # None until the request has been planned.
    targets: tuple[Target, ...] | None = None
    gaps: tuple[Gap, ...] = ()


class ScanStatus(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    id: str
    status: Literal["queued", "running", "done"]
    # Whether it is done with nothing left unread.
    complete: bool
    requested_at: datetime
    scopes: tuple[str, ...]
    targets: int
    scanned: int
    open_findings: int
    gaps: list[Gap]
