"""What holds every change back, and a person's word that lifts it."""

from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from reconciler.ledger.journal import Journal
from reconciler.model.changes import Change
from reconciler.model.errors import InputError
from reconciler.model.restrictions import Restrictions, Switch, shares_of, switched, with_share
from reconciler.store.store import Store


def switch_off(store: Store, by: str) -> None:
    store.restrictions.update(lambda stored: switched(stored, [Switch(by, is_on=False)]))


def switch_on(store: Store) -> None:
    store.restrictions.update(lambda stored: replace(stored, enabled=True, switched_off_by=()))


def forget_settings(store: Store, origin: str) -> None:
    if origin not in shares_of(store.restrictions.read()):
        raise InputError(f"The store keeps no settings of {origin!r}. `rbac-reconciler changes` lists what it does.")
    store.restrictions.update(lambda stored: with_share(stored, origin, Restrictions()))


def resume(store: Store, by: str, clock: Callable[[], datetime]) -> list[Change]:
    with store.lease("changes"):
        return Journal(store, clock).resume(by)
