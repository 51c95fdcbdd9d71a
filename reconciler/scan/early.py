"""Judges the assignments that events name, without waiting for the scan of their subscription.

It only adds to the ledger. The scan that follows once they have settled has the last word.
"""

from collections import deque
from collections.abc import Callable, Sequence
from datetime import timedelta

from msgspec.structs import replace

from reconciler.evidence.live.from_azure import AzureLive
from reconciler.evidence.live.written import WrittenReader
from reconciler.ledger import recording, watch
from reconciler.logs import log
from reconciler.model import ids
from reconciler.model.coverage import Coverage
from reconciler.model.errors import ReconcilerError
from reconciler.model.findings import Finding, Kind
from reconciler.model.jobs import Write
from reconciler.model.ledger import PrivilegedGrant, Record, Status
from reconciler.model.live import Assignment, Target
from reconciler.rules.assess import assess
from reconciler.rules.templates import has_derived_name
from reconciler.scan.gathering import Gatherer
from reconciler.scan.recording import record_early
from reconciler.scan.scheduling import Scheduler
from reconciler.scan.turns import take_turn, take_writes

# Azure stamps a new assignment's two times a moment apart.
_SAME_WRITE = timedelta(seconds=5)
_EVENTS_KEPT = 1000


class EarlyScanner:
    def __init__(
        self, gatherer: Gatherer, azure: AzureLive, scheduler: Scheduler, send_news: Callable[[], None]
    ) -> None:
        self._gatherer = gatherer
        self._azure = azure
        self._scheduler = scheduler
        self._send_news = send_news
        # Event Grid may deliver an event more than once.
        self._latest_events: deque[tuple[str, Write]] = deque(maxlen=_EVENTS_KEPT)

    def on_write(self, write: Write, event_id: str) -> None:
        """A failure is only logged, because the scan is queued already."""
        if (event_id, write) in tuple(self._latest_events):
            return
        self._latest_events.append((event_id, write))
        scope = ids.normalize(ids.scope_of(write.assignment_id))
        root, store = ids.root_of(scope), self._gatherer.store
        try:
            if not self._scheduler.watches(scope):
                return
            document = store.writes(root)
            if take_turn(document, self._gatherer.clock, write) and self._scan(root, take_writes(document)):
                self._send_news()
        except ReconcilerError as error:
            log.warning("%s waits for the scan of its subscription: %s", write.assignment_id, error)

    def _scan(self, root: str, writes: Sequence[Write]) -> bool:
        """Whether there is news."""
        ledger = self._gatherer.store.ledger(root).read()
        by_scope: dict[str, tuple[Coverage, list[Write]]] = {}
        for write in writes:
            # Where no scan has read Azure yet, the index may be empty, and all that is there is one backlog.
            scanned = watch.coverage_of(Target(ids.scope_of(write.assignment_id)), ledger)
            if scanned and (scanned.complete or scanned.assignments) and not scanned.from_files:
                by_scope.setdefault(scanned.scope, (scanned, []))[1].append(write)
        return sum(self._scan_within(*each) for each in by_scope.values()) > 0

    def _scan_within(self, scanned: Coverage, writes: Sequence[Write]) -> bool:
        gatherer, reader = self._gatherer, WrittenReader(self._azure.reader, scanned)
        callers = {ids.last_segment(each.assignment_id): each.person for each in writes}
        written = reader.assignments([each.assignment_id for each in writes])
        by_hand = {each.id for each in written if _is_by_hand(each, callers[each.name])}
        chosen = {each.id: each for each in written if each.id in by_hand or self._may_grant_roles(each)}
        if not chosen:
            return False
        live = reader.around(list(chosen.values()), gatherer.clock())
        states = gatherer.index.refresh({live.target.root, *live.above})
        gathered = gatherer.gather(live, gatherer.readings_of([live], states))
        verdict = assess(gathered.matched, gathered.evidence, gatherer.settings).verdict
        records = gathered.ledger.records if gathered.ledger else {}
        findings = [
            _as_recorded(each, assignment, records.get(each.id), is_by_hand=assignment.id in by_hand)
            for each in verdict.findings
            if (assignment := chosen.get(each.assignment_id or ""))
            if assignment.id in by_hand or each.role_can_grant is not False
        ]
        privileged = [
            self._with_time_to_tell(grant, assignment, is_by_hand=assignment.id in by_hand)
            for grant in verdict.privileged or ()
            for assignment in chosen.values()
            if grant.key.startswith(f"{assignment.id.lower()} ")
        ]
        early = replace(verdict, findings=findings, privileged=privileged)
        after = record_early(gathered, early, gatherer.store, gatherer.settings.history_kept)
        return recording.has_news(gathered.ledger or after, after, gatherer.clock())

    def _may_grant_roles(self, assignment: Assignment) -> bool:
        role = self._azure.known_roles().get(assignment.grant.role)
        # A custom role may have been widened since it was read.
        return role is None or role.is_custom or role.can_grant is not False

    def _with_time_to_tell(
        self, grant: PrivilegedGrant, assignment: Assignment, *, is_by_hand: bool
    ) -> PrivilegedGrant:
        """Until Terraform has written its state, the owner is not known."""
        made = assignment.created_on or self._gatherer.clock()
        return replace(grant, news_at=made if is_by_hand else made + self._gatherer.settings.settle)


def _is_by_hand(assignment: Assignment, person: str | None) -> bool:
    """The portal and PowerShell also run templates, and ask PIM to write for a person."""
    if person is None or has_derived_name(assignment):
        return False
    return not _is_new(assignment) or not person or assignment.created_by in (None, person)


def _as_recorded(finding: Finding, assignment: Assignment, before: Record | None, *, is_by_hand: bool) -> Finding:
    """Open where neither Terraform nor a template can have a part in it, and otherwise pending."""
    # An edit may be to a grant of a running apply. A new principal takes a while to show in the directory.
    is_known = _is_new(assignment) or finding.kind is Kind.ALTERED or (before and before.status is Status.OPEN)
    if is_by_hand and is_known and finding.kind is not Kind.ORPHANED:
        return replace(finding, pending=None)
    return replace(finding, pending=finding.pending or "no scan has looked at it yet")


def _is_new(assignment: Assignment) -> bool:
    made, changed = assignment.created_on, assignment.updated_on
    return made is not None and (changed is None or changed - made < _SAME_WRITE)
