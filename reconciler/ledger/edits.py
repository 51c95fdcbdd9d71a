"""A person's edits to the store: scheduling a removal, accepting a state, forgetting a state, source or scope."""

from collections.abc import Callable, Collection, Iterable
from datetime import timedelta

from msgspec.structs import replace

from reconciler.evidence.claims.listing import is_gone
from reconciler.ledger import events
from reconciler.ledger.archive import archive
from reconciler.ledger.removals import assignment_of
from reconciler.model import ids
from reconciler.model.errors import InputError
from reconciler.model.findings import Finding
from reconciler.model.ledger import Ledger, Record, Status, Watched
from reconciler.model.removals import RemovalEnd, ScheduledRemoval
from reconciler.model.states import Catalog, StateRecord, StateStatus
from reconciler.rules.known_roles import without_root
from reconciler.store.store import Store
from reconciler.terraform.sources import StateSource


def accept_states(store: Store, names: Collection[str]) -> list[StateRecord]:
    """Lifts the block of states that were rolled back or replaced."""
    return _edit_states(store, names, lambda record: replace(record, suspect="", fingerprint=""))


def forget_states(store: Store, names: Collection[str], open_source: Callable[[str], StateSource]) -> list[StateRecord]:
    """Drops states that are gone, and their claims. For one that the last scan still saw, it looks again."""
    sources = store.catalog.read().sources

    def forgotten(record: StateRecord) -> None:
        own = [each for each in sources if record.location.startswith(each)]
        if record.status is not StateStatus.VANISHED and not is_gone(record, list(map(open_source, own))):
            raise InputError(f"{record.name} is still there. To leave it out, add it to states.exclude.")

    records = _edit_states(store, names, forgotten)
    forget_sources(store, lambda source: any(each.location == source for each in records))
    return records


def forget_sources(store: Store, is_meant: Callable[[str], bool]) -> list[str]:
    """Drops sources that are no longer scanned, and that are still read before each change."""
    meant = list(filter(is_meant, store.catalog.read().displaced))
    store.catalog.update(lambda each: replace(each, displaced=tuple(s for s in each.displaced if s not in meant)))
    return meant


def forget_scope(store: Store, scope: str, kept: timedelta) -> None:
    """Drops a scope's ledger and its place on the watch list. The journal and the history keep what happened there."""
    key = ids.normalize(scope)

    def without(watch: dict[str, Watched]) -> dict[str, Watched]:
        return {
            name: replace(
                entry,
                targets=tuple(each for each in entry.targets if each.key != key),
                lost=tuple(each for each in entry.lost if each.key != key),
            )
            for name, entry in watch.items()
            if name != key
        }

    watched, ledger = store.watch.read(), store.ledger(key)
    if without(watched) == watched and ledger.read() == Ledger(key):
        raise InputError(f"The store has no scan of {scope}. `rbac-reconciler scopes` lists the scopes that it has.")
    archive(store, key, events.lost_between(ledger.read(), Ledger(key)), kept)
    store.watch.update(without)
    store.custom_roles.update(lambda known: without_root(known, key))
    for document in (
        ledger,
        store.claim_history(key),
        store.lookups(key),
        store.people(key),
        store.due(key),
        store.writes(key),
    ):
        document.delete()


def set_removals(
    store: Store,
    findings: Iterable[Finding],
    removal_for: Callable[[Record], ScheduledRemoval | None],
    history_kept: timedelta,
) -> set[str]:
    """Gives the open records of the findings' assignments a new removal, and returns the ids of those that got one."""
    by_root: dict[str, set[str]] = {}
    for finding in findings:
        by_root.setdefault(finding.root, set()).add(assignment_of(finding))
    done: dict[str, set[str]] = {}

    def edited(before: Ledger) -> Ledger:
        chosen = (each for each in before.records.values() if assignment_of(each.finding) in by_root[before.root])
        changed = {
            each.finding.id: replace(each, removal=removal)
            for each in chosen
            if each.status is Status.OPEN and (removal := removal_for(each))
        }
        after, done[before.root] = replace(before, records=before.records | changed), set(changed)
        archive(store, before.root, list(events.lost_between(before, after)), history_kept)
        return after

    for root in by_root:
        store.ledger(root).update(edited)
    return set().union(*done.values())


def ending(end: RemovalEnd) -> Callable[[Record], ScheduledRemoval | None]:
    """For `set_removals`: ends whatever is scheduled."""
    return lambda record: record.scheduled and replace(record.scheduled, ended=end)


def _edit_states(
    store: Store, names: Collection[str], edit: Callable[[StateRecord], StateRecord | None]
) -> list[StateRecord]:
    with store.index_lease():
        catalog = store.catalog.read()
        chosen = [_state_named(catalog, name) for name in names]
        edited = {record.location: edit(record) for record in chosen}
        store.catalog.update(
            lambda before: replace(before, states={key: each for key, each in (before.states | edited).items() if each})
        )
    return chosen


def _state_named(catalog: Catalog, name: str) -> StateRecord:
    records = catalog.states.values()
    found = [each for each in records if name in (each.name, each.location)] or [
        each for each in records if each.name.endswith(f"/{name}")
    ]
    if len(found) != 1:
        problem = f"fits {len(found)} states" if found else "is not a known state"
        raise InputError(f"{name!r} {problem}. `rbac-reconciler states` lists their names.")
    return found[0]
