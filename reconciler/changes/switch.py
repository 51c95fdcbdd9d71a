"""Stops changes, by the off switch or by an interrupt, and lets them go on again."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime

from msgspec.structs import replace

from reconciler.ledger.journal import Journal
from reconciler.model.changes import Change
from reconciler.model.errors import InputError
from reconciler.model.restrictions import Restrictions, Switch, shares_of, switched, with_share
from reconciler.store.store import Store
from reconciler.transport.signals import on_interrupt


def switch_off(store: Store, by: str) -> None:
    store.restrictions.update(lambda stored: switched(stored, [Switch(by, is_on=False)]))


def switch_on(store: Store) -> None:
    store.restrictions.update(lambda stored: replace(stored, enabled=True, switched_off_by=()))


def forget_settings(store: Store, origin: str) -> None:
    """Drops the store's copy of the restrictions of one settings file."""
    if origin not in shares_of(store.restrictions.read()):
        raise InputError(
            f"The store has no settings from {origin!r}. `rbac-reconciler changes` lists the files that it has."
        )
    store.restrictions.update(lambda stored: with_share(stored, origin, Restrictions()))


def resume(store: Store, by: str, clock: Callable[[], datetime]) -> list[Change]:
    """Lets changes go on after one that may have cost access, and gives those that had stopped them."""
    with store.lease("changes"):
        return Journal(store, clock).resume(by)


def stop_on_interrupt(stop: threading.Event) -> AbstractContextManager[None]:
    """Makes an interrupt only ask the run to end. In the middle of a swap it would leave access lapsed."""
    return on_interrupt(lambda _: stop.set())
