"""The index of claims. It lets a scan download only the states that changed."""

import hashlib
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, count

from msgspec.structs import replace

from reconciler.evidence.claims import states
from reconciler.evidence.claims.listing import StateListing, by_root, list_sources, read_state, without_a_state
from reconciler.evidence.claims.managed import ManagedResources
from reconciler.evidence.claims.roles import ManagedRoles
from reconciler.evidence.claims.view import StateView
from reconciler.model import limits
from reconciler.model.claims import Claim, sharing_text
from reconciler.model.errors import DocumentError, ReadError, StoreError
from reconciler.model.progress import Progress, silently
from reconciler.model.settings import StateSettings
from reconciler.model.states import CLAIMS_VERSION, Catalog, StateFile, StateRecord, StateStatus
from reconciler.store.backend import NoBackend
from reconciler.store.documents import encode
from reconciler.store.store import ClaimsByRoot, Store
from reconciler.terraform.sources import StateSource
from reconciler.terraform.state_parser import ENCRYPTED
from reconciler.transport.parallel import THREADS, ByteBudget, parallel_map

_BYTES_IN_HAND = 48 * limits.MEGABYTE
# About this many are in a batch of a scan. With a store no more stay in memory, unless one call has needed more.
CLAIMS_AT_ONCE = 40_000


class StateIndex:
    def __init__(
        self,
        store: Store,
        sources: Sequence[StateSource],
        settings: StateSettings,
        *,
        progress: Progress = silently,
        displaced: Sequence[str] = (),
    ) -> None:
        self.sources = sources
        self._store = store
        self.patterns = settings
        self._displaced = tuple(displaced)
        self._progress = progress
        # By digest, the most recently used last.
        self._claims: dict[str, ClaimsByRoot] = {}
        self._count = 0
        self._managed = ManagedResources(store)
        self._roles = ManagedRoles(store)
        self._damage: list[StateRecord] = []
        self._in_memory = Store(NoBackend()).catalog
        self._refreshing = threading.Lock()
        self._ticks = count()
        self._latest: tuple[int, Catalog, StateListing] | None = None
        self._caching = threading.Lock()

    def stored(self) -> StateView:
        """The index as it stands, without claims and without a look at the states."""
        return self._view(self._catalog(), {})

    def refresh(self, roots: Collection[str], *, save_locks: bool = False) -> StateView:
        """The states as they are now, with the claims of those that reach `roots`.

        Locks come and go all the time, so a change of lock alone is saved only on request.
        """
        asked = next(self._ticks)
        with self._refreshing:
            catalog = self._catalog()
            listing = self._listing_since(asked, catalog)
            if not self._changed(catalog, listing):
                current = self._with(catalog, listing, {})
                claims, lacking = self._load(current.states.values(), roots)
                if not lacking and (current == catalog if save_locks else _unlocked(current) == _unlocked(catalog)):
                    return self._view(current, claims)
            with self._store.index_lease():
                return self._update(catalog, listing, roots)

    def _listing_since(self, asked: int, catalog: Catalog) -> StateListing:
        """Callers that waited together share one listing, begun after each of them had asked."""
        if self._latest is None or self._latest[0] < asked or self._latest[1] != catalog:
            begun = next(self._ticks)
            self._latest = begun, catalog, list_sources(self.sources, catalog, self.patterns)
        return self._latest[2]

    def claims_of(self, record: StateRecord) -> list[Claim]:
        """The claims of one state, as the last refresh read it."""
        loaded, lacking = self._load([record], record.roots)
        if lacking:
            raise ReadError("the store's cached copy of its assignments is missing")
        return [claim for claims in loaded.get(record.digest, {}).values() for claim in claims]

    def _catalog(self) -> Catalog:
        """A damaged index is left alone. The states are read without it, and all evidence is partial."""
        try:
            catalog, self._damage = self._store.catalog.read(), []
        except DocumentError as error:
            catalog = self._in_memory.read()
            self._damage = [StateRecord(location="", name="index", status=StateStatus.UNREADABLE, problem=str(error))]
        return catalog

    def _view(self, catalog: Catalog, claims: dict[str, ClaimsByRoot]) -> StateView:
        return StateView([*catalog.states.values(), *self._damage], claims, self._managed.of, self._roles.of)

    def _update(self, listed_against: Catalog, listing: StateListing, roots: Collection[str]) -> StateView:
        catalog = self._catalog()
        if catalog != listed_against:
            # Another owner has been at work while we waited, and our listing may be older than theirs.
            listing = list_sources(self.sources, catalog, self.patterns)
        changed = self._changed(catalog, listing)
        unchanged = [record for location, record in catalog.states.items() if location not in changed]
        claims, lacking = self._load(unchanged, roots)
        downloads = [location for location in listing.files if location in changed or location in lacking]
        read = self._download(catalog, listing, downloads, roots, claims)
        current = self._with(catalog, listing, read)
        more, lacking = self._load((each for each in current.states.values() if each.digest not in claims), roots)
        current = replace(current, states=current.states | {key: _unindexed(current.states[key]) for key in lacking})
        if current != catalog:
            document = self._in_memory if self._damage else self._store.catalog
            if document.update(lambda latest: _only_after(catalog, latest, current), from_last_read=True) is current:
                self._drop_unused(catalog, current)
        return self._view(current, claims | more)

    def _changed(self, catalog: Catalog, listing: StateListing) -> set[str]:
        return {
            location
            for location, (_, file) in listing.files.items()
            if not (known := catalog.states.get(location))
            or (known.fingerprint, known.name) != (file.fingerprint, file.name)
            or (
                known.status is StateStatus.READ
                and (known.managed_digest is None or known.claims_version < CLAIMS_VERSION)
            )
            # An earlier release gave up on these until they changed.
            or known.problem.startswith(ENCRYPTED)
        }

    def _with(self, catalog: Catalog, listing: StateListing, read: dict[str, StateRecord]) -> Catalog:
        records = dict(listing.failures)
        for location, (_, file) in listing.files.items():
            record = read.get(location) or catalog.states[location]
            is_same = (record.lock, record.hides_locks) == (file.lock, file.hides_locks)
            records[location] = record if is_same else replace(record, lock=file.lock, hides_locks=file.hides_locks)
        present = [record for record in records.values() if record.status is StateStatus.READ]
        for location, before in catalog.states.items():
            if location not in records and (kept := states.after_vanishing(before, present, self.patterns)):
                records[location] = kept
        records |= {each.location: each for each in list(without_a_state(listing, records))}
        marked = states.with_copies_marked(records.values(), self.patterns)
        locations = tuple(source.location for source in self.sources)
        return Catalog(
            locations, {each.location: each for each in marked}, replace(self.patterns, sources=()), self._displaced
        )

    def _download(
        self,
        catalog: Catalog,
        listing: StateListing,
        locations: list[str],
        roots: Collection[str],
        claims: dict[str, ClaimsByRoot],
    ) -> dict[str, StateRecord]:
        budget = ByteBudget(_BYTES_IN_HAND)

        def download(location: str) -> StateRecord:
            source, file = listing.files[location]
            with budget.take(file.size):
                record, grouped = self._index_one(source, file, catalog.states.get(location))
            if grouped and not record.roots.isdisjoint(roots):
                claims[record.digest] = grouped
            return record

        # Threads only help while they wait for the network or the disk.
        waits = self._store.persistent or any(source.remote for source in self.sources)
        records = parallel_map(download, locations, THREADS if waits else 1)
        return {each.location: each for each in self._progress(records, len(locations), "Reading states")}

    def _index_one(
        self, source: StateSource, file: StateFile, before: StateRecord | None
    ) -> tuple[StateRecord, ClaimsByRoot]:
        # Where else a state reaches matters only once it is locked or turns unreadable.
        content = read_state(source, file, before, all_subscriptions=self._store.persistent or file.lock is not None)
        if isinstance(content, StateRecord):
            return content, {}
        grouped, digest = by_root(content), ""
        if grouped:
            # Without a store the digest only has to tell two readings apart.
            data = encode(grouped if self._store.persistent else (file.location, file.fingerprint))
            digest = hashlib.sha256(data).hexdigest()[:32]
            self._store.claims(digest).create(grouped, data)
            self._keep(digest, grouped)
        record = self._roles.indexed(states.after_reading(before, file, content, digest), content.roles)
        return self._managed.indexed(record, before, content.managed), grouped

    def _load(self, records: Iterable[StateRecord], roots: Collection[str]) -> tuple[dict[str, ClaimsByRoot], set[str]]:
        """The claims by digest, and the locations of the states whose claims are not in the store."""
        needed = [record for record in records if record.digest and not record.roots.isdisjoint(roots)]
        digests = {record.digest for record in needed}
        loaded = {digest: found for digest in digests if (found := self._claims.get(digest))}
        others = sorted(digests - loaded.keys())
        stored = zip(others, parallel_map(self._stored_claims, others), strict=True)
        # Each pushes older ones out as it arrives, or both would be in memory.
        for digest, grouped in chain(list(loaded.items()), stored):
            loaded[digest] = grouped
            self._keep(digest, grouped, in_use=digests)
        found_claims = {digest: grouped for digest, grouped in loaded.items() if grouped}
        return found_claims, {record.location for record in needed if record.digest not in found_claims}

    def _stored_claims(self, digest: str) -> ClaimsByRoot:
        return {root: list(map(sharing_text, claims)) for root, claims in self._store.claims(digest).read().items()}

    def _keep(self, digest: str, grouped: ClaimsByRoot, in_use: Collection[str] = ()) -> None:
        with self._caching:
            self._count += _size(grouped) - _size(self._claims.pop(digest, {}))
            self._claims[digest] = grouped
            while self._store.persistent and self._count > CLAIMS_AT_ONCE:
                if (oldest := next(iter(self._claims))) in in_use:
                    return
                self._count -= _size(self._claims.pop(oldest))

    def _drop_unused(self, before: Catalog, after: Catalog) -> None:
        store = self._store
        parts = (("managed_digest", store.managed), ("roles_digest", store.role_claims), ("digest", store.claims))
        for field, document in parts:
            had, has = ({getattr(each, field) for each in one.states.values()} for one in (before, after))
            for digest in filter(None, had - has):
                with suppress(StoreError):
                    document(digest).delete()


def _size(grouped: ClaimsByRoot) -> int:
    return sum(map(len, grouped.values()))


def _unlocked(catalog: Catalog) -> Catalog:
    free = {key: replace(each, lock=None) for key, each in catalog.states.items() if each.lock}
    return replace(catalog, states=catalog.states | free)


def _unindexed(record: StateRecord) -> StateRecord:
    """Neither the state nor its indexed claims can be read."""
    problem = record.problem or "the store's cached copy of its assignments is missing"
    status = record.status if record.is_lost else StateStatus.UNREADABLE
    return replace(record, status=status, problem=problem, digest="", fingerprint="")


def _only_after(expected: Catalog, latest: Catalog, ours: Catalog) -> Catalog:
    """If the lease ran out and another owner wrote meanwhile, theirs is the newer index."""
    return ours if latest == expected else latest
