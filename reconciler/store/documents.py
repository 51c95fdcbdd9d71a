"""Versioned JSON documents, changed only with ETag conditions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from reconciler.logs import log
from reconciler.model.coverage import Gap
from reconciler.model.errors import DocumentError, StoreError
from reconciler.store.backend import ConflictError, StoreBackend, Stored

T = TypeVar("T")

FORMAT_VERSION = 1
_ATTEMPTS = 30


class _Envelope(msgspec.Struct):
    format_version: int
    body: msgspec.Raw = msgspec.Raw()


_ENCODER = msgspec.json.Encoder(order="deterministic")


@dataclass(frozen=True)
class Format(Generic[T]):
    """How a document is stored, where that is not just as it is. `unpack` reads every version up to this one."""

    version: int
    pack: Callable[[T], object]
    unpack: Callable[[int, msgspec.Raw], T]


def encode(value: object, version: int = FORMAT_VERSION) -> bytes:
    return _ENCODER.encode({"format_version": version, "body": value})


class Document(Generic[T]):
    """One document. While this object lives, an unchanged document is neither downloaded nor decoded again.

    A damaged document is an error and is left alone, unless it is `disposable`: a cache that can be made again.
    """

    def __init__(
        self,
        backend: StoreBackend,
        name: str,
        kind: type[T],
        empty: T,
        *,
        disposable: bool = False,
        stored_as: Format[T] | None = None,
    ) -> None:
        self.name = name
        self.kind = kind
        self._backend = backend
        self._format = stored_as or Format(
            FORMAT_VERSION, lambda value: value, lambda _, body: msgspec.json.decode(body, type=kind)
        )
        self._empty = empty
        self._disposable = disposable
        # Only the ETag is kept with the value, not the bytes.
        self._last: tuple[Stored | None, T] = (None, empty)

    def read(self, listed_etag: str | None = None) -> T:
        stored, value = self._last
        return value if stored and stored.etag == listed_etag else self._fetch()[1]

    def read_or_empty(self, damaged: list[Gap]) -> T:
        """Where it is damaged, that is added to `damaged`, and it counts as empty."""
        try:
            return self.read()
        except DocumentError as error:
            damaged.append(Gap("the store", str(error)))
            return self._empty

    def update(self, change: Callable[[T], T], *, from_last_read: bool = False) -> T:
        """Saves what `change` makes of it. That may run again, also on its own result if a write's reply was lost."""
        for attempt in range(_ATTEMPTS):
            trusting = from_last_read and attempt == 0
            stored, before = self._last if trusting else self._fetch()
            after = change(before)
            if after == before and not trusting:
                return before
            try:
                self._put(after, stored)
            except ConflictError:
                continue
            return after
        raise StoreError(f"{self._path} is changed by others too often to be written")

    def create(self, value: T, data: bytes | None = None) -> None:
        """Writes a document whose name settles its content."""
        try:
            self._backend.write(self.name, data or self._encode(value), None)
        except ConflictError:
            self.update(lambda _: value)

    def delete(self) -> None:
        # A newer release's document is not ours to remove either.
        if self._fetch()[0]:
            self._backend.delete(self.name)
        self._last = (None, self._empty)

    @property
    def _path(self) -> str:
        return f"{self._backend.location}/{self.name}"

    def _encode(self, value: T) -> bytes:
        return encode(self._format.pack(value), self._format.version)

    def _put(self, value: T, replacing: Stored | None) -> None:
        data = self._encode(value) if self._backend.persistent else b""
        self._last = (Stored(b"", self._backend.write(self.name, data, replacing.etag if replacing else None)), value)

    def _fetch(self) -> tuple[Stored | None, T]:
        last = self._last
        stored = self._backend.read(self.name, last[0])
        if stored is not last[0]:
            self._last = last = (Stored(b"", stored.etag), self._decode(stored.data)) if stored else (None, self._empty)
        return last

    def _decode(self, data: bytes) -> T:
        try:
            envelope = msgspec.json.decode(data, type=_Envelope)
            if envelope.format_version > self._format.version:
                raise DocumentError(
                    f"{self._path} has format version {envelope.format_version}, and this release reads up to "
                    f"{self._format.version}. It was left as it is: upgrade rbac-reconciler"
                )
            return self._format.unpack(envelope.format_version, envelope.body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            if self._disposable:
                log.warning("%s is damaged (%s); it is a cache and is made again", self._path, error)
                return self._empty
            raise DocumentError(
                f"{self._path} is damaged ({error}). It was left as it is: restore an earlier version, or move it away"
            ) from None
