"""Looks up what deployment stacks own and deployments made, only where an assignment is in no state."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from reconciler.azure.deployments import history_at, stacks_at
from reconciler.azure.reader import Reader
from reconciler.evidence.live.cache import MAX_AGE, SHORT_MAX_AGE, StoredAnswers, is_fresh, is_lasting, may_predate
from reconciler.evidence.live.groups import GroupLookups
from reconciler.model import ids
from reconciler.model.coverage import Gap, Unread
from reconciler.model.errors import DocumentError, ReadError
from reconciler.model.live import Assignment, Live
from reconciler.model.lookups import Templates
from reconciler.rules.evidence import TemplateEvidence
from reconciler.store.store import Store
from reconciler.transport.parallel import parallel_map

T = TypeVar("T")

# A scope that has not been asked for this long has had no unclaimed assignment, or is gone.
_FORGOTTEN_AFTER = timedelta(days=90)
_SUBJECT = "deployment stacks and deployments"
_SKIP_UNSEEN = '"/" in owners.skip_groups leaves them out'
_WAY_TO_SEE = 'the identity may read the tenant root group, or "/" is in owners.skip_groups'

# The unclaimed assignments that something at each normalized scope could own.
_Asked = Mapping[str, Sequence[Assignment]]
_Found = dict[str, Templates]


class TemplateLookups:
    def __init__(self, reader: Reader, store: Store, cache: Store, skipped: Sequence[str]) -> None:
        """Nothing in `store` counts as fresh unless it is the `cache` too."""
        self._reader = reader
        self._store = store
        self._cache = cache
        self._skipped = set(map(ids.normalize, skipped))
        self._groups = GroupLookups(reader, cache)
        # Many subscriptions share a group, and each would ask for it.
        self._of_groups: dict[str, _Found] = {}
        self._locks: dict[str, threading.Lock] = {}

    def look_up(self, live: Live, candidates: Sequence[Assignment]) -> tuple[TemplateEvidence, Unread]:
        root = live.target.root
        if not candidates or not (ids.is_subscription(root) or ids.is_management_group(root)):
            return TemplateEvidence(), Unread()
        if live.is_early:
            return self._as_stored(root), Unread()
        asked = defaultdict(list, {root: list(candidates)})
        for each in candidates:
            if group := ids.resource_group_of(each.grant.scope):
                asked[group].append(each)
        unread, doubts, found = Unread(), dict[str, str](), list[tuple[str, Templates]]()
        try:
            try:
                above, closed = self._groups.above(root, live.above, live.read_at)
            except ReadError as error:
                above, closed = set(), set()
                unread += Unread(gaps=(Gap(f"the management groups above {root}", str(error), transient=True),))
                doubts[root] = "the management groups above it could not be read"
            for by_scope, failed in self._at_roots(asked, (above | closed) - self._skipped, live):
                found += by_scope.items()
                unread += failed
        except DocumentError as error:
            doubts = {root: "the store's record of templates could not be read"}
            return TemplateEvidence(doubts=doubts), unread + Unread(gaps=(Gap("the store", str(error)),))
        not_read = []
        if not doubts and ids.TENANT not in self._skipped and self._groups.may_hide_templates(live, above):
            doubts[root] = f"the management groups above it cannot be seen ({_SKIP_UNSEEN})"
            not_read.append(Gap("the management groups above", f"nothing is removed until {_WAY_TO_SEE}"))
        in_stacks, deployed = dict[str, str](), dict[str, str]()
        for scope, known in found:
            in_stacks |= known.in_stacks
            deployed |= known.deployed
            is_above = scope in above
            # At a closed group that passes nothing down, only a role on `/` could deploy.
            if scope in asked or is_above:
                if known.refusal:
                    not_read.append(_refused(scope, known.refusal, is_above=is_above))
                if doubt := _doubt(scope, known, is_above=is_above, is_closed=is_above and scope in closed):
                    doubts.setdefault(root if is_above else scope, doubt)
        return TemplateEvidence(in_stacks, deployed, doubts), unread + Unread(not_read=tuple(dict.fromkeys(not_read)))

    def _as_stored(self, root: str) -> TemplateEvidence:
        """A busy subscription's list of deployments takes about nine seconds."""
        stored = self._store.templates(root).read().values()
        return TemplateEvidence(
            {key: stack for each in stored for key, stack in each.in_stacks.items()},
            {key: deployment for each in stored for key, deployment in each.deployed.items()},
            {root: "no scan has looked for one yet"},
        )

    def _at_roots(self, asked: _Asked, groups: set[str], live: Live) -> Iterator[tuple[_Found, Unread]]:
        """Looks up the target's root and the groups, and stores which groups own something in the root."""
        root, found = live.target.root, dict[str, Templates]()

        def at(scope: str) -> tuple[_Found, Unread]:
            return self._at_root(scope, asked if scope == root else {scope: asked[root]}, live)

        for by_scope, unread in parallel_map(at, [root, *sorted(groups)]):
            found |= by_scope
            yield by_scope, unread
        # A stack goes on owning what it made in a subscription that has left its group.
        own = found[root]
        for by_scope, unread in map(at, sorted(own.owning_groups - groups - self._skipped)):
            found |= by_scope
            yield by_scope, unread
        unclaimed = {ids.normalize(each.id) for each in asked[root]}
        owning = {scope for scope, known in found.items() if ids.is_management_group(scope) and _owns(known, unclaimed)}
        if not owning <= own.owning_groups and ids.is_subscription(root):
            entry = replace(own, owning_groups=own.owning_groups | owning)
            self._store.templates(root).update(lambda before: before | {root: entry})

    def _at_root(self, root: str, asked: _Asked, live: Live) -> tuple[_Found, Unread]:
        if ids.is_subscription(root):
            return self._renewed(root, asked, live)
        with self._locks.setdefault(root, threading.Lock()):
            unread = Unread()
            if _is_stale(self._of_groups.get(root, {}).get(root), asked[root], live.read_at):
                self._of_groups[root], unread = self._renewed(root, asked, live)
            return self._of_groups[root], unread

    def _renewed(self, root: str, asked: _Asked, live: Live) -> tuple[_Found, Unread]:
        answers, now = StoredAnswers(self._store, self._cache, lambda store: store.templates(root)), live.read_at
        # A stack in one resource group may own an assignment in another.
        unclaimed = {ids.normalize(each.id) for each in asked[root]}
        owning = (scope for scope, each in answers.stored.items() if not unclaimed.isdisjoint(each.in_stacks))
        asked = dict.fromkeys(owning, asked[root]) | dict(asked)
        stale = [scope for scope, each in asked.items() if _is_stale(answers.cached.get(scope), each, now)]
        results = parallel_map(lambda scope: self._read(scope, answers.stored.get(scope) or Templates(now), now), stale)
        fresh, unread = dict[str, Templates](), Unread()
        for scope, (found, failed) in zip(stale, results, strict=True):
            fresh[scope], unread = found, unread + failed

        def merged(before: _Found) -> _Found:
            kept = {scope: each for scope, each in before.items() if not _is_of_no_use(scope, each, live)}
            for scope, each in fresh.items():
                kept[scope] = replace(each, deployed=before.get(scope, each).deployed | each.deployed)
            return kept

        return answers.add(fresh, merged, from_last_read=True), unread

    def _read(self, scope: str, before: Templates, now: datetime) -> tuple[Templates, Unread]:
        """Reads the stacks and deployments at one scope. What cannot be read stays as it was."""
        api, path, failures = self._reader.api, ids.tidy(scope), list[ReadError]()

        def tried(read: Callable[[], T]) -> T | None:
            try:
                return read()
            except ReadError as error:
                failures.extend([] if error.code == "ResourceGroupNotFound" else [error])
                return None

        stacks, history = tried(lambda: stacks_at(api, path)), tried(lambda: history_at(api, path, before.examined))
        in_stacks, doubt = stacks or (before.in_stacks if failures else {}, "")
        # A stack that has not succeeded may list less than it owns.
        in_stacks = before.in_stacks | in_stacks if doubt else in_stacks
        found = replace(before, read_at=now, in_stacks=in_stacks, doubt=doubt, refusal="")
        if history:
            deployed = before.deployed | history.deployed
            found = replace(found, deployed=deployed, examined=history.examined, doubt=doubt or history.doubt)
        if refusals := list(filter(is_lasting, failures)):
            found = replace(found, refusal=f"{refusals[-1].status} {refusals[-1].code}")
        gaps = [Gap(f"{_SUBJECT} in {scope}", str(each), transient=True) for each in failures if not is_lasting(each)]
        if gaps:
            found = replace(found, doubt=f"{_SUBJECT} could not be read", read_at=now - MAX_AGE)
        return found, Unread(gaps=tuple(gaps))


def _owns(known: Templates, assignments: set[str]) -> bool:
    return not (known.in_stacks.keys().isdisjoint(assignments) and known.deployed.keys().isdisjoint(assignments))


def _is_stale(known: Templates | None, candidates: Sequence[Assignment], now: datetime) -> bool:
    if known is None or not is_fresh(known.read_at, now, SHORT_MAX_AGE if known.doubt or known.refusal else MAX_AGE):
        return True
    return known.read_at < now and may_predate(known.read_at, candidates)


def _is_of_no_use(scope: str, known: Templates, live: Live) -> bool:
    is_old = live.read_at - known.read_at > _FORGOTTEN_AFTER and live.target.judges(scope) and not live.gaps
    return is_old and known.deployed.keys().isdisjoint(ids.normalize(each.id) for each in live.assignments or ())


def _doubt(scope: str, known: Templates, *, is_above: bool, is_closed: bool) -> str:
    place = ids.short_scope(ids.tidy(scope))
    way = " (owners.skip_groups leaves a group out)" if is_above else ""
    if known.refusal:
        return f"{_SUBJECT} could not be read in {place}{way}"
    if is_closed:
        return f"the subscriptions and groups below {place} could not be read{way}"
    return known.doubt and f"{known.doubt} in {place}{way}"


def _refused(scope: str, refusal: str, *, is_above: bool) -> Gap:
    way = "grant the rights that `doctor` names" + (", or list it in owners.skip_groups" if is_above else "")
    reason = f"{refusal}, so what they own shows as findings and nothing below is removed: {way}"
    return Gap(f"{_SUBJECT} in {scope}" if is_above else _SUBJECT, reason)
