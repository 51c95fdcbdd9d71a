"""What a folder and a blob container both offer."""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Protocol


class Stored(NamedTuple):
    data: bytes
    etag: str


class ConflictError(Exception):
    """The document is no longer as it was read."""


class Lease(Protocol):
    def confirm(self) -> None:
        """Raises BusyError unless the lease is still ours."""


class StoreBackend(Protocol):
    """Every method raises StoreError where the storage fails."""

    location: str
    persistent: bool

    def read(self, name: str, known: Stored | None = None) -> Stored | None:
        """Gives `known` back, without a download, while its ETag is current."""

    def write(self, name: str, data: bytes, etag: str | None) -> str:
        """Creates the document where `etag` is None. Gives the new ETag, or raises ConflictError."""

    def delete(self, name: str) -> None: ...

    def etags(self, folder: str) -> dict[str, str]: ...

    def lease(self, name: str, wait_seconds: float) -> AbstractContextManager[Lease]:
        """Raises BusyError if someone else holds it for that long."""


class HeldLease:
    """A lease that cannot be lost while the process lives."""

    def confirm(self) -> None:
        return


class NoBackend:
    """For a run without `--store`: it has nothing and keeps nothing."""

    location = ""
    persistent = False

    def read(self, name: str, known: Stored | None = None) -> Stored | None:
        return known

    def write(self, name: str, data: bytes, etag: str | None) -> str:
        return ""

    def delete(self, name: str) -> None:
        return

    def etags(self, folder: str) -> dict[str, str]:
        return {}

    def lease(self, name: str, wait_seconds: float) -> AbstractContextManager[Lease]:
        return nullcontext(HeldLease())


class DraftBackend:
    """Reads come from the store below until a document is written. Writes stay in memory."""

    def __init__(self, below: StoreBackend) -> None:
        self.location = below.location
        self.persistent = True
        self._below = below
        self._written: dict[str, Stored | None] = {}
        self._writes = 0
        self._lock = threading.Lock()

    def read(self, name: str, known: Stored | None = None) -> Stored | None:
        if name not in self._written:
            return self._below.read(name, known)
        stored = self._written[name]
        return known if known and stored and known.etag == stored.etag else stored

    def write(self, name: str, data: bytes, etag: str | None) -> str:
        with self._lock:
            if (current := self._written.get(name)) and current.etag != etag:
                raise ConflictError(name)
            self._writes += 1
            self._written[name] = stored = Stored(data, f"draft-{self._writes}")
        return stored.etag

    def delete(self, name: str) -> None:
        self._written[name] = None

    def etags(self, folder: str) -> dict[str, str]:
        written = {name: each for name, each in self._written.items() if name.startswith(f"{folder}/")}
        below = {name: etag for name, etag in self._below.etags(folder).items() if name not in written}
        return below | {name: each.etag for name, each in written.items() if each}

    def lease(self, name: str, wait_seconds: float) -> AbstractContextManager[Lease]:
        return nullcontext(HeldLease())
