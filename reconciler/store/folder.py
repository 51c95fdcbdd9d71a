"""A store in a folder."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from reconciler.model.errors import BusyError, StoreError
from reconciler.store.backend import ConflictError, HeldLease, Lease, Stored


class FolderBackend:
    persistent = True

    def __init__(self, path: str) -> None:
        self._root = Path(path).expanduser()
        # Commands name it, and are pasted in other folders.
        self.location = str(self._root.absolute())

    def read(self, name: str, known: Stored | None = None) -> Stored | None:
        with self._errors():
            try:
                data = (self._root / name).read_bytes()
            except FileNotFoundError:
                return None
        etag = _etag(data)
        return known if known and known.etag == etag else Stored(data, etag)

    def write(self, name: str, data: bytes, etag: str | None) -> str:
        path = self._root / name
        with self._errors(), self._lock("write"):
            current = self.read(name)
            if (current and current.etag) != etag:
                raise ConflictError(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
            try:
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        return _etag(data)

    def delete(self, name: str) -> None:
        with self._errors():
            (self._root / name).unlink(missing_ok=True)

    def etags(self, folder: str) -> dict[str, str]:
        with self._errors():
            paths = sorted((self._root / folder).iterdir()) if (self._root / folder).exists() else []
        names = [f"{folder}/{path.name}" for path in paths if path.suffix == ".json"]
        return {name: stored.etag for name in names if (stored := self.read(name))}

    @contextmanager
    def lease(self, name: str, wait_seconds: float) -> Iterator[Lease]:
        with self._errors():
            lock = self._lock(name)
            try:
                lock.acquire(timeout=wait_seconds)
            except Timeout:
                raise BusyError(f"another run holds the `{name}` lease of {self.location}") from None
        try:
            yield HeldLease()
        finally:
            lock.release()

    def _lock(self, name: str) -> FileLock:
        (self._root / "leases").mkdir(parents=True, exist_ok=True)
        return FileLock(self._root / "leases" / f"{name}.lock")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"the store {self.location} cannot be used: {error.strerror}") from None


def _etag(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
