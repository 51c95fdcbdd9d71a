"""The first step of a scan: reads all that the rules need from Azure, the states and the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.evidence.claims import history as claim_history
from reconciler.evidence.claims.index import StateIndex
from reconciler.evidence.claims.view import StateView
from reconciler.evidence.live.source import LiveSource
from reconciler.ledger.journal import read_journal
from reconciler.ledger.watch import coverage_of
from reconciler.model import ids
from reconciler.model.changes import Change
from reconciler.model.claims import ClaimType
from reconciler.model.coverage import INHERITED, Coverage, Gap
from reconciler.model.custom_roles import KnownRoles, RoleReading
from reconciler.model.errors import DocumentError
from reconciler.model.findings import Finding, Kind
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.ids import Grant
from reconciler.model.ledger import ClaimHistory, Ledger, Status
from reconciler.model.live import Directory, FailedWrite, Live, Role, Target
from reconciler.model.progress import Progress
from reconciler.model.settings import Settings
from reconciler.rules import exemptions
from reconciler.rules.evidence import Evidence, Lookups, StateEvidence
from reconciler.rules.known_roles import with_reading
from reconciler.rules.matching import MatchedReading
from reconciler.store.documents import Document
from reconciler.store.store import Store
from reconciler.transport.parallel import parallel_map

# The Activity Log lags, so each look goes back well past the last one.
_LOG_OVERLAP = timedelta(hours=2)
_LOG_REACH = timedelta(days=1)
_KNOWN_PRINCIPALS = 20


class CustomRoles(NamedTuple):
    read_at: datetime
    reading: RoleReading
    # What earlier scans have stored, and why that could not be read.
    before: KnownRoles
    damage: Sequence[Gap]
    # By GUID: what takes the place of any cached definition, and as `Lookups.widened`.
    current: dict[str, Role]
    widened: dict[str, tuple[datetime, tuple[str, ...]]]


class Readings(NamedTuple):
    """What is read once for several targets. The states are no older than any live read."""

    live: list[Live]
    states: StateView
    # Grants whose claims changed while Azure was being read.
    in_flux: frozenset[Grant]
    directory: Directory
    hierarchy: Hierarchy
    # Redundant assignments that were removed and not restored.
    removed: tuple[Change, ...]
    not_read: tuple[Gap, ...]
    roles: CustomRoles


class Gathered(NamedTuple):
    """The evidence on one target, with what `record` needs to save it."""

    matched: MatchedReading
    evidence: Evidence
    # None where it is damaged.
    ledger: Ledger | None
    ledger_document: Document[Ledger]
    # With this reading in it, although it is saved only by calling `save_history`.
    history: ClaimHistory
    save_history: Callable[[], ClaimHistory]


@dataclass(frozen=True)
class Gatherer:
    """Reads evidence. It fills the store's index and caches, and records no finding."""

    settings: Settings
    store: Store
    index: StateIndex
    source: LiveSource
    clock: Callable[[], datetime]
    progress: Progress

    def read(
        self, targets: Sequence[Target], before: StateView, *, principal: str = "", callers: Sequence[str] = ()
    ) -> Readings:
        """`principal` narrows the read of PIM. A change gives its `callers`, which are looked up too."""
        return self.readings_of(*self._read_between_states(targets, before, principal), callers)

    def readings_of(
        self, live: list[Live], states: StateView, in_flux: frozenset[Grant] = frozenset(), callers: Sequence[str] = ()
    ) -> Readings:
        roles = self._custom_roles(live, states)
        writers = (each for role in roles.reading.definitions.values() for each in (role.created_by, role.updated_by))
        principals = {*callers, *filter(ids.GUID.fullmatch, filter(None, writers))}
        if callers:
            # A look-up proves a deletion only if it finds someone else.
            claims = states.claims_in([each.target.root for each in live])
            principals.update(each.grant.principal for each in islice(claims, _KNOWN_PRINCIPALS))
        for one in live if self.source.reads_azure else ():
            principals.update(each.grant.principal for each in (*(one.assignments or ()), *(one.eligibilities or ())))
            principals.update(each.created_by for each in one.assignments or () if each.created_by)
            if one.assignments and not one.is_early:
                # The principal of a missing assignment may have no other in this batch.
                key, claimed = one.target.key, (each.grant for each in states.claims_in([one.target.root]))
                principals.update(each.principal for each in claimed if ids.contains(key, each.scope))
        directory, not_read = self.source.directory(principals)
        hierarchy, unlisted = self.source.hierarchy(self._named_groups)
        changes, damaged = read_journal(self.store)
        removed = tuple(changes.removed_as_redundant(self.clock()))
        return Readings(live, states, in_flux, directory, hierarchy, removed, (*not_read, *unlisted, *damaged), roles)

    def gather(self, live: Live, readings: Readings, *, look_for_conflicts: bool = False) -> Gathered:
        """A damaged document makes its root partial, and is left as it is."""
        root = live.target.root
        ledger_document, history_document = self.store.ledger(root), self.store.claim_history(root)
        ledger_damage, history_damage = list[Gap](), list[Gap]()
        ledger, before = ledger_document.read_or_empty(ledger_damage), history_document.read_or_empty(history_damage)
        live = replace(live, gaps=(*live.gaps, *ledger_damage, *history_damage, *readings.roles.damage))
        stored_ledger = None if ledger_damage else ledger
        states = readings.states.evidence(root, live.above)
        matched = self._matched(live, states, ledger, before)
        writes, unlogged = self._refused_writes(matched, ledger) if look_for_conflicts and stored_ledger else ([], ())
        lookups = self._lookups(matched, readings, ledger)

        def updated(history: ClaimHistory) -> ClaimHistory:
            history = claim_history.with_refused_writes(history, writes)
            history = claim_history.with_names(history, matched, readings.directory)
            exempt = exemptions.in_force(self.settings.exemptions, live.read_at.date())
            history = claim_history.with_exempted(history, matched, exempt, ledger, lookups.roles)
            return claim_history.remember(history, matched, states, self.settings.wanted_for, self.clock())

        history = updated(before) if self.store.persistent else before

        def save_history() -> ClaimHistory:
            is_saved = bool(history_damage) or history == before
            return history if is_saved else history_document.update(updated, from_last_read=True)

        groups = dict(readings.hierarchy.placing(root, self._named_groups))
        # A group that passes an assignment down is above, whether or not it may be listed.
        groups |= dict.fromkeys(live.above.intersection(self._named_groups), True)
        upward = readings.hierarchy.upward([group for group, is_above in groups.items() if is_above])
        placed = Coverage(scope=live.target.scope, observed_at=live.read_at, groups=groups, groups_upward=upward)
        evidence = Evidence(
            states=states,
            lookups=replace(
                lookups,
                former_names={**lookups.former_names, **history.names},
                hierarchy=Hierarchy(readings=[placed]),
                not_read=(*lookups.not_read, *readings.not_read, *unlogged, *self._uninherited(live)),
            ),
            wanted=history.wanted,
            exempted=history.exempted,
            in_flux=readings.in_flux,
            removed=readings.removed,
            recorded=tuple(each.finding for each in ledger.records.values() if each.status is not Status.RESOLVED),
            groups=groups,
            groups_upward=upward,
            store=self.store.location,
        )
        return Gathered(matched, evidence, stored_ledger, ledger_document, history, save_history)

    def _read_between_states(
        self, targets: Sequence[Target], before: StateView, principal: str
    ) -> tuple[list[Live], StateView, frozenset[Grant]]:
        """Reads Azure between two looks at the states, and reads again where they moved meanwhile."""
        live = dict(zip(targets, self._read_live(targets, principal), strict=True))
        roots = {root for each in live.values() for root in (each.target.root, *each.above)}
        after = self.index.refresh(roots) if self.source.reads_azure or not before.has_claims_of(roots) else before
        moved = [target for target in targets if before.digest(target.root) != after.digest(target.root)]
        if not moved:
            return list(live.values()), after, frozenset()
        live.update(zip(moved, self._read_live(moved, principal), strict=True))
        last = self.index.refresh(roots)
        moving = {target.root for target in targets if after.digest(target.root) != last.digest(target.root)}
        changed = set(after.claims_in(moving)) ^ set(last.claims_in(moving))
        return list(live.values()), last, frozenset(claim.grant for claim in changed)

    def _custom_roles(self, live: Sequence[Live], states: StateView) -> CustomRoles:
        damage, now = list[Gap](), self.clock()
        before = self.store.custom_roles.read_or_empty(damage)
        readable = [each for each in live if each.assignments is not None]
        reading = self.source.custom_roles(readable, states.roles.claims, before.roles)
        known = with_reading(before.roles, reading, Directory(), now, from_azure=self.source.reads_azure)
        current = {guid: newest.role for guid in reading.definitions if (newest := known[guid].definition)}
        cached = self.source.known_roles()
        current |= {guid: Role(cached.get(guid, Role(guid)).name, is_custom=True) for guid in reading.unread}
        widened = {guid: (each.widened_at, each.widened_by) for guid, each in known.items() if each.widened_at}
        return CustomRoles(now, reading, before, damage, current, widened)

    def _read_live(self, targets: Sequence[Target], principal: str) -> list[Live]:
        threads = self.source.threads
        readings = parallel_map(lambda target: self.source.read(target, self.clock(), principal), targets, threads)
        return list(self.progress(readings, len(targets), "Reading Azure"))

    def _lookups(self, matched: MatchedReading, readings: Readings, ledger: Ledger) -> Lookups:
        try:
            lookups = self.source.look_up(matched, readings.states)
        except DocumentError as error:
            return Lookups(has_failed=True, gaps=(Gap("the store", str(error)),))
        directory = readings.directory
        if directory.problem:
            # Without the directory, what it proved earlier stands.
            deleted = frozenset(each.principal_id for each in _open_findings(ledger) if each.kind is Kind.ORPHANED)
            directory = replace(directory, absent=deleted - directory.known.keys())
        recorded = (each.finding for each in ledger.records.values())
        names = {each.principal_id: each.principal_name for each in recorded if each.principal_name}
        roles = readings.roles
        return replace(
            lookups,
            directory=directory,
            scope_names=matched.live.names,
            former_names=names,
            roles={**lookups.roles, **roles.current} if roles.current else lookups.roles,
            widened=roles.widened,
            not_read=(*lookups.not_read, *roles.reading.not_read.get(matched.live.target.key, ())),
        )

    @cached_property
    def _named_groups(self) -> list[str]:
        return self.settings.named_groups

    def _uninherited(self, live: Live) -> list[Gap]:
        if live.target.key != live.target.root:
            return [Gap(INHERITED, "a scan of a part of a subscription leaves it out")]
        return (
            [] if self.settings.inherited or live.from_files else [Gap(INHERITED, "`inherited = false` leaves it out")]
        )

    def _matched(self, live: Live, states: StateEvidence, ledger: Ledger, history: ClaimHistory) -> MatchedReading:
        matched = MatchedReading(live, states.claims)
        if live.assignments is None or live.is_early or not self.source.reads_azure:
            return matched
        needs_schedules = any(claim.holds is ClaimType.ACTIVE_SCHEDULE for claim in matched.unheld)
        completed = self.source.complete(matched, _doubted(matched, ledger, history), active_schedules=needs_schedules)
        return matched if completed is live else MatchedReading(completed, states.claims)

    def _refused_writes(self, matched: MatchedReading, ledger: Ledger) -> tuple[list[FailedWrite], tuple[Gap, ...]]:
        target, now = matched.live.target, matched.live.read_at
        if not matched.unclaimed or not ids.is_subscription(target.root):
            return [], ()
        last = coverage_of(target, ledger)
        since = max(last.observed_at - _LOG_OVERLAP, now - _LOG_REACH) if last else now - _LOG_REACH
        writes = self.source.refused_writes(target.root, min(since, now - _LOG_OVERLAP), now + timedelta(minutes=1))
        return ([], (writes,)) if isinstance(writes, Gap) else (writes, ())


def _doubted(matched: MatchedReading, ledger: Ledger, history: ClaimHistory) -> set[str]:
    """Assignments on whose presence in the list a new finding or a resolution would rest. Lists lag."""
    target = matched.live.target
    if target.via:
        return set()
    findings = _open_findings(ledger)
    known_missing = {finding.grant for finding in findings if finding.assignment_id is None}
    listed = {each.name for each in matched.judged}
    last_claimed = {claim.name for claim in history.claims} if matched.unclaimed else set()
    # An event's direct read may have recorded a pending one that no list shows yet.
    unresolved = (each.finding for each in ledger.records.values() if each.status is not Status.RESOLVED)
    recorded = (finding.assignment_id for finding in unresolved if target.judges(ids.normalize(finding.scope)))
    return {
        *(
            ids.id_at(claim.scope, claim.name)
            for claim in matched.unheld
            if claim.name and target.judges(claim.grant.scope) and not claim.deposed and not claim.tenant
            if claim.grant not in matched.by_grant and claim.grant not in known_missing
        ),
        *(each for each in recorded if each and ids.is_assignment(each) and ids.last_segment(each) not in listed),
        *(each.id for each in matched.unclaimed if each.name in last_claimed),
    }


def _open_findings(ledger: Ledger) -> list[Finding]:
    return [each.finding for each in ledger.records.values() if each.status is Status.OPEN]
