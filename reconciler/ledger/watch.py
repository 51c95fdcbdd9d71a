"""Which targets are watched, how well each is covered, and how far a requested scan has come."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.coverage import Coverage, Gap
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.jobs import ScanRequest, ScanStatus
from reconciler.model.ledger import Ledger, Status, Watched, targets_of, watch_keys
from reconciler.model.live import Target
from reconciler.model.settings import Settings
from reconciler.model.text import span


def carry_over(before: Watched | None, now: Watched, in_view: Collection[str]) -> Watched:
    """Updates an entry of the watch list, and keeps what it no longer shows as lost. `in_view` is of all entries."""
    if before is None:
        return now
    seen = {target.key for target in now.targets}
    absent = [target for target in (*before.targets, *before.lost) if target.key not in seen]
    # A subscription that has left a group no longer shows its rows, so the group is read through one that does.
    absent = [target for target in absent if not (target.via and target.key in in_view)]
    # A scope above shows only while it passes something down, and a failed listing shows nothing.
    kept = [target for target in absent if target.via or (now.gaps and target in before.targets)]
    lost = tuple(each for each in absent if each not in kept)
    return replace(now, targets=(*now.targets, *kept), lost=lost, parents=before.parents if now.gaps else now.parents)


def without_excluded(entry: Watched, excluded: Sequence[str], named: Sequence[str], tree: Hierarchy) -> Watched:
    """Leaves out the excluded roots. A scope that is `named` is scanned, even if it is excluded too."""
    own, kept = hierarchy_of({"": entry}), {ids.root_of(ids.normalize(scope)) for scope in named}
    roots = {target.root for target in (*entry.targets, *entry.lost)}
    left_out = {root for root in roots - kept if tree.within(root, excluded) or own.within(root, excluded)}
    return replace(
        entry,
        targets=tuple(each for each in entry.targets if each.root not in left_out),
        lost=tuple(each for each in entry.lost if each.root not in left_out),
        left_out=tuple(sorted(left_out)),
    )


def left_out_of(watched: Collection[Watched]) -> set[str]:
    return {root for entry in watched for root in entry.left_out} - {each.root for each in targets_of(watched)}


def gaps_of(watched: Sequence[Watched]) -> list[Gap]:
    seen = {target.key for target in targets_of(watched)}
    reason = "it was scanned before, and can no longer be seen; if it is gone, run `rbac-reconciler scopes forget`"
    lost = {Gap(target.scope, reason) for entry in watched for target in entry.lost if target.key not in seen}
    return sorted(lost | {gap for entry in watched for gap in entry.gaps})


def configured(watch: Mapping[str, Watched], settings: Settings) -> list[Watched]:
    keys = watch_keys(settings.scopes) if settings.scopes else list(watch)
    return [watch[key] for key in keys if key in watch]


def coverage_of(target: Target, ledger: Ledger | None) -> Coverage | None:
    """The latest reading that took in the whole target."""
    readings = [each for key, each in (ledger.coverage if ledger else {}).items() if Target(key).judges(target.key)]
    return max(readings, key=lambda each: each.observed_at, default=None)


def hierarchy_of(watch: Mapping[str, Watched], readings: Iterable[Coverage] = ()) -> Hierarchy:
    by_age = sorted(watch.values(), key=lambda entry: entry.planned_at)
    parents = {child: parent for entry in by_age for child, parent in entry.parents.items()}
    listed = [key for key, entry in watch.items() if ids.is_management_group(key) and not entry.gaps]
    return Hierarchy(parents.items(), listed, readings)


class LedgerHealth:
    """How far the ledgers can be trusted now."""

    def __init__(
        self, watch: Mapping[str, Watched], ledgers: Sequence[Ledger], settings: Settings, now: datetime
    ) -> None:
        watched, by_root = configured(watch, settings), {ledger.root: ledger for ledger in ledgers}
        targets = targets_of(watched, inherited=settings.inherited)
        targets += [Target(scope) for scope in settings.scopes if ids.normalize(scope) not in watch]
        # Scans of exported files plan nothing, so there the ledgers themselves say what is watched.
        targets = targets or [Target(each.scope) for ledger in ledgers for each in ledger.coverage.values()]
        readings = [(target, coverage_of(target, by_root.get(target.root))) for target in targets]
        times = [each.observed_at for _, each in readings if each] + [entry.planned_at for entry in watched]
        self.planned_at = min((entry.planned_at for entry in watched), default=None)
        self.oldest = min(times, default=None)
        self.unscanned = [target for target, each in readings if each is None]
        # A reading of a part is kept only while it is later than that of the whole.
        parts = (
            each
            for target in targets
            for key, each in by_root.get(target.root, Ledger(target.root)).coverage.items()
            if target.judges(key)
        )
        read = (*(each for _, each in readings if each), *parts)
        self.partial = sorted({*gaps_of(watched), *(gap for each in read for gap in each.gaps)})
        self.overdue: Gap | None = None
        if self.oldest is None:
            self.overdue = Gap("the scan", "none has been recorded yet")
        elif now - self.oldest > settings.alerts.overdue_after:
            self.overdue = Gap("the scan", f"the last full one is {span(now - self.oldest)} old")
        elif self.oldest - now > settings.alerts.overdue_after:
            self.overdue = Gap("the scan", f"it is dated {span(self.oldest - now)} ahead, so some clock is wrong")

    @property
    def gaps(self) -> list[Gap]:
        unscanned = [Gap(target.scope, "it has not been scanned yet") for target in self.unscanned]
        return [*filter(None, [self.overdue]), *self.partial, *unscanned]


def status_of(request: ScanRequest, ledgers: Sequence[Ledger], damaged: Sequence[Gap]) -> ScanStatus:
    """How far a scan is. A target is done once it has a reading from after the request, or an unreadable ledger."""
    by_root, targets = {ledger.root: ledger for ledger in ledgers}, request.targets or ()
    readings = (coverage_of(target, by_root.get(target.root)) for target in targets)
    done = [each for each in readings if each and each.observed_at >= request.requested_at]
    unreadable = damaged[: sum(target.root not in by_root for target in targets)]
    gaps = sorted({*request.gaps, *unreadable, *(gap for each in done for gap in each.gaps)})
    is_planned = request.targets is not None
    is_finished = is_planned and len(done) + len(unreadable) == len(targets)
    return ScanStatus(
        id=request.id,
        status="done" if is_finished else "running" if is_planned else "queued",
        complete=is_finished and not gaps,
        requested_at=request.requested_at,
        scopes=request.scopes,
        targets=len(targets),
        scanned=len(done),
        open_findings=sum(_open_in(target, by_root[target.root]) for target in targets if target.root in by_root),
        gaps=gaps,
    )


def _open_in(target: Target, ledger: Ledger) -> int:
    findings = (each.finding for each in ledger.records.values() if each.status is Status.OPEN)
    return sum(target.judges(ids.normalize(finding.scope)) for finding in findings)
