"""One wiring per worker process, so that a warm instance keeps its tokens, connections and claims."""

import logging
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from reconciler.model import urls
from reconciler.setup.wiring import Wiring

_SETTINGS_KEPT_SECONDS = 60

logging.getLogger("reconciler").setLevel(logging.INFO)
# At INFO the SDKs log every request, which costs more in Application Insights than all else together.
logging.getLogger("azure").setLevel(logging.WARNING)


class _Current:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wiring: Wiring | None = None
        self._checked_at = 0.0

    def __call__(self, *, fresh_settings: bool = False) -> Wiring:
        """The wiring for the current settings. An edit to their file takes effect within a minute, with no restart."""
        with self._lock:
            wiring, environment = self._wiring, dict(os.environ)
            is_due = fresh_settings or time.monotonic() - self._checked_at > _SETTINGS_KEPT_SECONDS
            if (
                wiring is None
                or wiring.environment != environment
                or (is_due and wiring.read_settings() != wiring.settings)
            ):
                wiring, is_due = Wiring(environment=environment), True
                _make_folder(wiring.settings.store)
            self._wiring = wiring
            if is_due:
                self._checked_at = time.monotonic()
            return wiring


def _make_folder(store: str | None) -> None:
    """On a laptop the store is a folder, which timers and routes read before the first scan has made it."""
    if store and not urls.is_url(store):
        # Whatever uses the store next says why it cannot.
        with suppress(OSError):
            Path(store).expanduser().mkdir(parents=True, exist_ok=True)


current_wiring = _Current()
