"""The bundled example. Its history comes from scanning the made-up tenant as it was on each earlier day."""

import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from reconciler.setup.wiring import Wiring
from reconciler.store.backend import NoBackend
from reconciler.store.store import Store

_FOLDER = Path(__file__).parent.parent / "example"
_DAYS_OF_HISTORY = 28


class _Removed(msgspec.Struct):
    """An assignment that is gone by now. Days count back from today, so that the history never grows old."""

    made_days_ago: int
    removed_days_ago: int
    assignment: dict[str, Any]


def example_wiring(location: str | None, *, with_history: bool) -> Wiring:
    """Ready for today's scan. A store that has been scanned before gets no made-up history."""
    wiring = _wiring(location)
    if with_history:
        if not location:
            wiring.store = Store(NoBackend()).draft()
        if not any(wiring.store.ledgers()):
            _scan_earlier_days(location, wiring.store)
    return wiring


def _scan_earlier_days(location: str | None, store: Store) -> None:
    removed = msgspec.json.decode((_FOLDER / "removed.json").read_bytes(), type=list[_Removed])
    now = datetime.now(UTC)
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "assignments.json")
        for days_ago in range(_DAYS_OF_HISTORY, 0, -1):
            rows = [
                each.assignment | {"createdOn": now - timedelta(days=each.made_days_ago, hours=1)}
                for each in removed
                if each.removed_days_ago < days_ago <= each.made_days_ago
            ]
            export.write_bytes(msgspec.json.encode(rows))
            earlier = _wiring(location, str(export), at=now - timedelta(days=days_ago))
            earlier.store = store
            earlier.scanner.scan(())


def _wiring(store: str | None, *more_exports: str, at: datetime | None = None) -> Wiring:
    folder = Path(os.path.relpath(_FOLDER)) if _FOLDER.is_relative_to(Path.cwd()) else _FOLDER
    return Wiring(
        config=str(folder / "reconciler.toml"),
        flags={"store": store, "states.sources": (str(folder / "states"),)},
        live=[str(folder / "live"), *more_exports],
        environment={},
        clock=(lambda: at) if at else None,
    )
