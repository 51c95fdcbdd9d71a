"""Which restrictions and which states a change obeys: its own run's, and those of everyone who shares the store."""

from collections.abc import Callable
from typing import NamedTuple

from reconciler.evidence.claims.index import StateIndex
from reconciler.evidence.claims.known_sources import last_catalog, other_sources, patterns_for_changes
from reconciler.logs import log
from reconciler.model.errors import StoreError
from reconciler.model.progress import Progress
from reconciler.model.restrictions import (
    Restrictions,
    SettingsOrigin,
    combined,
    restricted,
    restrictions_of,
    shares_of,
    switched,
    with_share,
)
from reconciler.model.settings import Settings
from reconciler.store.store import Store
from reconciler.terraform.sources import StateSource


class ChangeIndexes(NamedTuple):
    # The states of the store's last scan. The ledger is brought up to date with these alone.
    recorded: StateIndex
    # Every state that is known to the run or to the store. Any of them can hold a change back.
    widest: StateIndex


def share_restrictions(settings: Settings, origin: SettingsOrigin, store: Store) -> None:
    """Alerts print commands without --config, and those have to obey the off switch and the exemptions too."""

    def shared(stored: Restrictions) -> Restrictions:
        stored, share = switched(stored, origin.switches), restrictions_of(settings)
        if origin.is_found:
            share = combined(shares_of(stored).get(origin.name, Restrictions()), share)
        is_stated = origin.is_file or origin.is_program or share != Restrictions(share.enabled)
        return with_share(stored, origin.name, share) if is_stated else stored

    try:
        store.restrictions.update(shared)
    except StoreError as error:
        log.warning("%s", error)


def with_shared_restrictions(settings: Settings, origin: SettingsOrigin, store: Store) -> Settings:
    stored = switched(store.restrictions.read(), origin.switches)
    # The store's copy of this very file may be out of date.
    is_replaced = origin.is_file and not origin.is_found
    return restricted(settings, with_share(stored, origin.name, Restrictions()) if is_replaced else stored)


def indexes_for_changes(
    settings: Settings,
    origin: SettingsOrigin,
    store: Store,
    draft: Store,
    open_source: Callable[[str], StateSource],
    progress: Progress,
) -> ChangeIndexes:
    """A flag can add states to those of the store, and never takes one away. What it adds goes into `draft`."""
    catalog = last_catalog(store)
    given = [open_source(each) for each in dict.fromkeys(settings.states.sources)]
    sources = [*given, *map(open_source, other_sources(catalog, given))]
    recorded = [each for location in catalog.sources for each in sources if each.location == location]
    patterns = patterns_for_changes(catalog, settings.states, given, is_stated=origin.is_file)
    return ChangeIndexes(
        StateIndex(store, recorded, catalog.patterns, displaced=catalog.displaced),
        StateIndex(draft, sources, patterns, progress=progress),
    )
