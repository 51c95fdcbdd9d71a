"""Reads what Azure holds from ARM and Graph."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from reconciler.azure import activity_log, management_locks, subscriptions
from reconciler.azure.graph import Graph
from reconciler.azure.reader import AT_SCOPE, Reader, for_principal, held_by, is_refusal, lacks_pim_licence
from reconciler.evidence.claims.view import StateView
from reconciler.evidence.live.cache import optional_gap
from reconciler.evidence.live.custom_roles import read_from_azure
from reconciler.evidence.live.lookups import CachedLookups
from reconciler.evidence.live.people import PeopleLookups
from reconciler.evidence.live.target_roles import Claims
from reconciler.model import ids, roles
from reconciler.model.coverage import DIRECTORY, Gap
from reconciler.model.custom_roles import KnownRole, RoleReading
from reconciler.model.errors import ReadError
from reconciler.model.hierarchy import Hierarchy, groups_among
from reconciler.model.ledger import EVERYTHING_VISIBLE, Watched, targets_of, watch_keys
from reconciler.model.live import (
    Assignment,
    Directory,
    FailedWrite,
    IdMeaning,
    Live,
    ManagementLock,
    Role,
    Schedule,
    Subscription,
    Target,
)
from reconciler.model.principal_types import GROUP, USER, base_type
from reconciler.rules.evidence import Lookups
from reconciler.rules.matching import MatchedReading
from reconciler.store.backend import NoBackend
from reconciler.store.store import Store
from reconciler.transport.parallel import SCOPES_AT_ONCE, parallel_map

T = TypeVar("T")

_NO_LICENCE = Gap("PIM", "the tenant has no licence for it, so there are no schedules")
# Many differences at once are a real change, not a list that lags.
_MOST_DIRECT_READS = 20
_SUBSCRIPTIONS = "the list of subscriptions"
_SUBSCRIPTIONS_MAX_AGE_SECONDS = 600
# From a legacy Active Directory subscription: https://github.com/lacework-dev/scripts/issues/64
_NO_PROVIDERS = "DisallowedOperation"


class AzureLive:
    """The `LiveSource` that asks Azure itself."""

    reads_azure = True
    threads = SCOPES_AT_ONCE

    def __init__(self, reader: Reader, graph: Graph | None, lookups: CachedLookups) -> None:
        self.reader = reader
        self.graph = graph
        self._lookups = lookups
        self._people = PeopleLookups(graph.people, lookups.cache) if graph else None
        self._subscriptions: tuple[float, Mapping[str, Subscription]] = (0.0, {})

    def plan(self, scopes: Sequence[str], now: datetime, *, inherited: bool) -> dict[str, Watched]:
        spelled = {ids.normalize(scope): scope for scope in scopes}
        keys = watch_keys(scopes)
        clock = self.reader.api.clock
        offset = clock.offset
        in_view = self._list_subscriptions()
        # That reply may be the first to say what time it is.
        now += clock.offset - offset
        planned = parallel_map(
            lambda key: self._plan(spelled.get(key, key), now, inherited, in_view), keys, self.threads
        )
        return dict(zip(keys, planned, strict=True))

    def set_clock(self) -> None:
        """Learns Azure's time, which any reply from ARM gives."""
        self._list_subscriptions()

    def forget_owners(self) -> None:
        """Has all owners looked up again, for a run that must not go by what it read minutes ago."""
        self._lookups.start_afresh(Store(NoBackend()).draft())
        self._people = PeopleLookups(self.graph.people, self._lookups.cache) if self.graph else None

    def covers(self, root: str) -> bool:
        return True

    def scope_names(self) -> dict[str, str]:
        """The names of the subscriptions and management groups in view, by id. Raises ReadError."""
        named = {each.id: each.name for each in subscriptions.in_view(self.reader.api).values()}
        try:
            return named | self.reader.groups()
        except ReadError as error:
            # An identity that may read no group is refused the list.
            if error.transient:
                raise
            return named

    def groups_among(self, guids: Collection[str]) -> list[str]:
        """The management groups that have one of these GUIDs for an id. Raises ReadError."""
        api = self.reader.api
        # The root group has the tenant's id, and few identities may list it.
        found = {api.caller().tid.lower()} & set(guids)
        if others := set(guids) - found:
            others -= set(map(ids.last_segment, subscriptions.in_view(api)))
        if others:
            found |= others & set(map(ids.last_segment, groups_among(self.scope_names())))
        return [ids.MANAGEMENT_GROUPS + each for each in found]

    def read(self, target: Target, now: datetime, principal: str = "") -> Live:
        live = self._read_judged(target, now, principal)
        if ids.is_management_group(target.root) and live.assignments is not None:
            self.reader.name_group(target.scope)
        own = self._subscriptions[1].get(target.root)
        names = {root: name for root in (target.root, *live.above) if (name := self.reader.names.get(root))}
        return replace(live, names=names | ({target.root: own.name} if own and own.name else {}))

    def _read_judged(self, target: Target, now: datetime, principal: str) -> Live:
        if not ids.is_subscription(target.root):
            return self._read(target, now, principal)
        subscription = self._subscription(target.root)
        if isinstance(subscription, Gap):
            live = self._read(target, now, principal)
            return live if live.assignments is None else replace(live, gaps=(*live.gaps, subscription))
        if subscription.unjudged:
            reason = f"{subscription.unjudged}. To leave it out, add it to exclude_scopes"
            return Live(target, now, None, gaps=(Gap(target.root, reason),))
        live = self._read(target, now, principal)
        if not subscription.read_only:
            return live
        reason = f"{subscription.read_only}, so Azure may refuse every write there: no fix can be applied or undone"
        return replace(live, read_only=subscription.read_only, not_read=(*live.not_read, Gap(target.root, reason)))

    def _list_subscriptions(self) -> Mapping[str, Subscription] | Gap:
        try:
            self._subscriptions = (time.monotonic(), subscriptions.in_view(self.reader.api))
        except ReadError as error:
            return _gap(_SUBSCRIPTIONS, error)
        return self._subscriptions[1]

    def _subscription(self, root: str) -> Subscription | Gap:
        listed_at, known = self._subscriptions
        is_fresh = root in known and time.monotonic() - listed_at < _SUBSCRIPTIONS_MAX_AGE_SECONDS
        in_view = known if is_fresh else self._list_subscriptions()
        if isinstance(in_view, Gap):
            return in_view
        return in_view.get(root) or Gap(root, f"it is not in {_SUBSCRIPTIONS}, so it may be another tenant's", True)

    def _read(self, target: Target, now: datetime, principal: str) -> Live:
        scope = target.via or target.scope
        only = "" if target.key.startswith(ids.SUBSCRIPTIONS) else AT_SCOPE
        pim_only = for_principal(principal) if principal else only
        # PIM comes first. An activation that ends between the reads is then gone, and one that starts is young.
        instances, gaps = read_pim(self.reader.temporary_instances, scope, pim_only)
        eligibilities, gaps = (
            (None, gaps) if instances is None else read_pim(self.reader.eligibilities, scope, pim_only)
        )
        try:
            assignments = self.reader.assignments(scope, only)
        except ReadError as error:
            is_absent = error.status == 404 and target.key != target.root and error.code != "SubscriptionNotFound"
            return Live(target, now, None, gaps=(_gap(target.scope, error),), scope_is_absent=is_absent)
        gaps += unstated_in(assignments, target.scope)
        if target.via:
            # The order of the groups above `via` is not known, so none of them can serve as a cover.
            assignments = [each for each in assignments if each.grant.scope in (target.key, ids.TENANT)]
        scopes = {each.grant.scope for each in assignments}
        if not target.via and (not principal or not only):
            scopes |= {each.grant.scope for each in eligibilities or ()}
        above = {root for root in map(ids.root_of, scopes) if ids.is_management_group(root)} | {ids.TENANT}
        unlicensed = (_NO_LICENCE,) if eligibilities is None and not gaps else ()
        above_target = frozenset(above - {target.root})
        return Live(target, now, assignments, eligibilities, instances, above_target, tuple(gaps), unlicensed)

    def schedules_of(self, scope: str, principal: str) -> list[Schedule] | None:
        """A principal's activations, time-bound grants and eligibilities. None where that is not known."""
        instances, gaps = read_pim(self.reader.temporary_instances, scope, for_principal(principal))
        eligibilities, more_gaps = read_pim(self.reader.eligibilities, scope, for_principal(principal))
        return None if gaps or more_gaps else [*(instances or ()), *(eligibilities or ())]

    def complete(self, matched: MatchedReading, doubted: Collection[str], *, active_schedules: bool) -> Live:
        live = matched.live
        scope, gaps = live.target.via or live.target.scope, list(live.gaps)
        if active_schedules and live.active_schedules is not None:
            only = "" if live.target.key.startswith(ids.SUBSCRIPTIONS) else AT_SCOPE
            schedules, failed = read_pim(self.reader.active_schedules, scope, only)
            gaps += failed
            live = replace(live, active_schedules=None if schedules is None else [*schedules, *live.active_schedules])
        if ids.is_management_group(live.target.key) and live.eligibilities is not None:
            below, failed = self._eligible_below(matched, scope)
            gaps += failed
            live = replace(live, eligibilities=[*live.eligibilities, *below])
        if live.assignments is not None and 0 < len(doubted) <= _MOST_DIRECT_READS:
            try:
                direct = {ids.last_segment(each): self.reader.assignment(each) for each in doubted}
                listed = {each.name: each for each in live.assignments if each.name in direct}
                if not live.assignments and any(direct.values()):
                    gaps.append(
                        Gap(scope, "Azure returned an empty list, although the scope has assignments", transient=True)
                    )
                if any(found != listed.get(name) for name, found in direct.items()):
                    others = [each for each in live.assignments if each.name not in direct]
                    live = replace(live, assignments=[*others, *filter(None, direct.values())])
            except ReadError as error:
                gaps += [] if is_refusal(error) else [_gap(live.target.scope, error)]
        return matched.live if live is matched.live and not gaps else replace(live, gaps=tuple(gaps))

    def directory(self, principals: Collection[str]) -> tuple[Directory, tuple[Gap, ...]]:
        # Only a right that was not given, or a Graph that is not in use, counts as lasting.
        transient = self.graph is not None
        try:
            found = self.graph.look_up(principals) if self.graph else Directory(problem="Graph is not in use")
        except ReadError as error:
            found, transient = Directory(problem=f"Graph answered {error}"), error.status not in (401, 403)
        reason = f"names and deleted principals were not checked: {found.problem}"
        reason += ". To do without it, set graph = false" if transient else ""
        return found, (Gap(DIRECTORY, reason, transient),) if found.problem else ()

    def hierarchy(self, groups: Collection[str]) -> tuple[Hierarchy, tuple[Gap, ...]]:
        def below(group: str) -> dict[str, str] | Gap:
            try:
                return self.reader.descendants(ids.tidy(group))
            except ReadError as error:
                return optional_gap(f"what lies below {ids.tidy(group)}", "the settings name that group", error)

        found = dict(zip(groups, parallel_map(below, list(groups)), strict=True))
        lists = {group: each for group, each in found.items() if not isinstance(each, Gap)}
        pairs = (
            (ids.normalize(child), ids.normalize(parent)) for each in lists.values() for child, parent in each.items()
        )
        return Hierarchy(pairs, lists), tuple(each for each in found.values() if isinstance(each, Gap))

    def known_roles(self) -> Mapping[str, Role]:
        return self._lookups.roles.known

    def look_up(self, matched: MatchedReading, states: StateView) -> Lookups:
        lookups = self._lookups.look_up(matched, states)
        return self._people.added_to(lookups, matched) if self._people else lookups

    def custom_roles(self, lives: Sequence[Live], claims: Claims, known: Mapping[str, KnownRole]) -> RoleReading:
        return read_from_azure(self.reader, self._lookups.roles, self._lookups.cache.roles, lives, claims, known)

    def roles_at(self, scope: str) -> Mapping[str, Role]:
        try:
            return self.reader.roles(scope) | dict(roles.WELL_KNOWN)
        except ReadError:
            return roles.WELL_KNOWN

    def refused_writes(self, subscription: str, since: datetime, until: datetime) -> list[FailedWrite] | Gap:
        try:
            return activity_log.refused_writes(self.reader.api, subscription, since, until)
        except ReadError as error:
            return Gap("the Activity Log", str(error), transient=not is_refusal(error))

    def assignments_at(self, scope: str) -> list[Assignment] | Gap:
        return _or_gap(f"the assignments at {scope}", lambda: self.reader.assignments(scope))

    def held_by(self, principal: str, scope: str) -> list[Assignment] | Gap:
        subject = f"the roles of {principal} at {scope}"
        return _or_gap(subject, lambda: self.reader.assignments(scope, held_by(principal)))

    def meaning_of(self, guid: str) -> IdMeaning | Gap:
        if (graph := self.graph) is None:
            return Gap(DIRECTORY, "Graph is not in use")
        return _or_gap(DIRECTORY, lambda: graph.meaning_of(guid))

    def locks_at(self, scope: str) -> list[ManagementLock] | Gap:
        return _or_gap(f"the management locks at {scope}", lambda: management_locks.locks_at(self.reader.api, scope))

    def _plan(self, scope: str, now: datetime, inherited: bool, in_view: Mapping[str, Subscription] | Gap) -> Watched:
        tops = [] if scope == EVERYTHING_VISIBLE else [scope]
        below: dict[str, str] = {}
        gaps = []
        if scope in (EVERYTHING_VISIBLE, ids.TENANT):
            if isinstance(in_view, Gap):
                gaps.append(in_view)
            else:
                tops += [each.id for each in in_view.values()]
        elif ids.is_management_group(ids.normalize(scope)):
            try:
                below = self.reader.descendants(scope)
            except ReadError as error:
                gaps.append(_gap(f"what lies below {scope}", error))
        if not tops and not gaps:
            gaps.append(Gap(_SUBSCRIPTIONS, "the identity can see none"))
        targets = [*map(Target, tops), *map(Target, below)]
        foreign = () if isinstance(in_view, Gap) else [key for key, each in in_view.items() if each.unjudged]
        tops = [top for top in tops if ids.normalize(top) not in foreign]
        whole = [top for top in tops if inherited and ids.normalize(top) == ids.root_of(ids.normalize(top))]
        for found in parallel_map(self._inherited_by, whole, self.threads):
            targets += [] if isinstance(found, Gap) else found
            gaps += [found] if isinstance(found, Gap) else []
        planned = Watched(now, tuple(targets), gaps=tuple(gaps))
        parents = {ids.normalize(child): ids.normalize(parent) for child, parent in below.items()}
        return replace(planned, targets=tuple(targets_of([planned])), parents=parents)

    def _inherited_by(self, scope: str) -> list[Target] | Gap:
        try:
            scopes = {each.grant.scope: each.scope for each in self.reader.assignments(scope, AT_SCOPE)}
        except ReadError as error:
            # A lasting refusal shows when the scope itself is read.
            return (
                []
                if error.status in (403, 404) or error.code == _NO_PROVIDERS
                else _gap(f"what {scope} inherits", error)
            )
        # A group may pass down nothing but an eligibility.
        eligibilities, gaps = read_pim(self.reader.eligibilities, scope, AT_SCOPE)
        if any(each.transient for each in gaps):
            return gaps[0]
        scopes = {each.grant.scope: each.scope for each in eligibilities or ()} | scopes
        above = (key for key in sorted(scopes) if key == ids.TENANT or ids.is_management_group(key))
        return [Target(ids.tidy(scopes[key]), via=scope) for key in above if key != ids.normalize(scope)]

    def _eligible_below(self, matched: MatchedReading, scope: str) -> tuple[list[Schedule], list[Gap]]:
        """The eligibilities below a management group. Its own list stops at the group; one by principal does not."""
        people = {each.grant.principal for each in matched.unclaimed if base_type(each.principal_type) in (USER, GROUP)}
        filters = [for_principal(each) for each in sorted(people)]
        found = list(parallel_map(lambda only: read_pim(self.reader.eligibilities, scope, only), filters))
        return [each for schedules, _ in found for each in schedules or ()], [gap for _, gaps in found for gap in gaps]


def unstated_in(assignments: Iterable[Assignment], scope: str) -> list[Gap]:
    fields = sorted({name for each in assignments for name in each.unstated})
    return [Gap(scope, f"Azure left {', '.join(fields)} out of an assignment", transient=True)] if fields else []


def read_pim(
    read: Callable[[str, str], list[Schedule]], scope: str, only: str
) -> tuple[list[Schedule] | None, list[Gap]]:
    """Reads one of PIM's lists. Any failure but a missing licence is a gap, never "no PIM"."""
    try:
        return read(scope, only), []
    except ReadError as error:
        return None, [] if lacks_pim_licence(error) else [_gap(f"PIM in {scope}", error)]


def _or_gap(subject: str, read: Callable[[], T]) -> T | Gap:
    try:
        return read()
    except ReadError as error:
        return _gap(subject, error)


def _gap(subject: str, error: ReadError) -> Gap:
    return Gap(subject, str(error), error.transient)
