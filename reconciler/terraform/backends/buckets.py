"""States in S3 or Google Cloud Storage."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from reconciler.model import limits
from reconciler.model.errors import ReadError
from reconciler.model.states import Lock, StateFile
from reconciler.terraform.backends.addresses import Address
from reconciler.terraform.backends.bucket_access import CUSTOMER_KEYS, customer_key, open_bucket, secrets_of
from reconciler.terraform.backends.bucket_errors import DENIED, NEEDS_KEY, tried
from reconciler.terraform.sources import parse_lock

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import GCSStore, S3Store

T = TypeVar("T")

_LOCK = ".tflock"
_WORKSPACES = "env:/"
_IN_WORKSPACE = re.compile(r"env:/([^/]+)/(.+)")
_LOCK_BYTES = 1 << 16
_TO_LIST = {"s3": "s3:ListBucket", "gs": "storage.objects.list"}
_TO_READ = {"s3": "s3:GetObject, and kms:Decrypt if it is under a KMS key", "gs": "storage.objects.get"}


class BucketSource:
    remote = True

    def __init__(self, address: Address, environment: Mapping[str, str]) -> None:
        self.location = self.name = str(address)
        self._address = address
        self._top = str(address._replace(path=""))
        self._is_s3 = address.scheme == "s3"
        self._environment = environment

    def files(self) -> list[StateFile]:
        # A listing takes whole segments only, and S3 keeps a key's workspaces outside its prefix.
        folder = self._address.path.rpartition("/")[0]
        is_apart = self._is_s3 and folder and not self._address.path.startswith(_WORKSPACES)
        objects = self._list(folder) + (self._list_workspaces() if is_apart else [])
        listed = {each["path"]: each for each in objects}
        # A state that is being started has its lock before it has content.
        keys = dict.fromkeys(self._locked_by(key) if key.endswith(_LOCK) else key for key in listed)
        found = [self._describe(key, listed) for key in keys if self._location_of(key).startswith(self.location)]
        if not found:
            raise ReadError("no object has that name or prefix", status=404)
        return found

    def read(self, file: StateFile, first_bytes: int | None = None) -> bytes:
        return self._download(file.name.removeprefix(self._top), first_bytes)

    @cached_property
    def _store(self) -> S3Store | GCSStore:
        return open_bucket(self._address, self._environment)

    @cached_property
    def _store_with_key(self) -> S3Store | GCSStore | None:
        key = customer_key(self._address, self._environment)
        return open_bucket(self._address, self._environment, key) if key else None

    def _tried(self, call: Callable[[], T], if_denied: str) -> T:
        return tried(call, secrets_of(self._environment), if_denied)

    def _list(self, folder: str) -> list[ObjectMeta]:
        need = (
            f"s3:ListBucket for the prefix {folder.rstrip('/')}/"
            if self._is_s3 and folder
            else _TO_LIST[self._address.scheme]
        )
        try:
            listed = self._tried(lambda: list(self._store.list(folder or None).collect()), f"Allow {need}")
        except ReadError as error:
            # Only a listing that succeeds can show that the states are gone.
            raise ReadError(str(error), status=403) if error.status == 404 else error from None
        # A console marks a folder with an empty object, whose last slash the listing drops.
        return [each for each in listed if each["size"] or "." in each["path"].rpartition("/")[2]]

    def _list_workspaces(self) -> list[ObjectMeta]:
        try:
            return self._list(_WORKSPACES)
        except ReadError as error:
            if error.code != DENIED:
                raise
            # OpenTofu passes over this refusal, so credentials that can apply may well get it.
            why = "The states of workspaces are kept there, so without it they cannot be found"
            raise ReadError(f"{error}. {why}", status=error.status) from None

    def _download(self, key: str, first_bytes: int | None) -> bytes:
        def read_from(store: S3Store | GCSStore) -> bytes:
            if first_bytes:
                return bytes(store.get_range(key, start=0, length=first_bytes))
            result = store.get(key)
            if result.meta["size"] > limits.STATE:
                raise ReadError(limits.too_large(limits.STATE), status=413)
            return bytes(result.bytes())

        # A bucket refuses a customer key for an object that has none, and may hold both kinds.
        try:
            return self._tried(lambda: read_from(self._store), f"Allow {_TO_READ[self._address.scheme]}")
        except ReadError as error:
            if error.code != NEEDS_KEY:
                raise
            variable = CUSTOMER_KEYS[self._address.scheme]
            if not (with_key := self._store_with_key):
                raise ReadError(f"{error}. Set {variable} to the backend's key", status=error.status) from None
        return self._tried(lambda: read_from(with_key), f"Check that {variable} is the key of this state")

    def _location_of(self, key: str) -> str:
        """A workspace follows its key, as it does in blob storage, so that the source's location begins it."""
        is_named = self._address.path.startswith(_WORKSPACES)
        found = _IN_WORKSPACE.fullmatch(key) if self._is_s3 and not is_named else None
        return self._top + (f"{found[2]}env:{found[1]}" if found else key)

    def _locked_by(self, lock: str) -> str:
        return lock.removesuffix(_LOCK) + ("" if self._is_s3 else ".tfstate")

    def _describe(self, key: str, listed: Mapping[str, ObjectMeta]) -> StateFile:
        state, lock = listed.get(key), listed.get((key if self._is_s3 else key.removesuffix(".tfstate")) + _LOCK)
        return StateFile(
            self._location_of(key),
            self._top + key,
            f"{state['size']}-{state['e_tag'] or state['last_modified']}" if state else "none",
            state["size"] if state else 0,
            self._lock(lock) if lock else None,
            # The lock may be in DynamoDB.
            hides_locks=self._is_s3,
        )

    def _lock(self, lock: ObjectMeta) -> Lock:
        with suppress(ReadError):
            return parse_lock(self._download(lock["path"], _LOCK_BYTES), lock["last_modified"])
        return Lock(lock["last_modified"])
