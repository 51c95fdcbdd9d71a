"""Storage accounts and their containers, as ARM lists them. Reader is enough for both."""

from typing import NamedTuple

import msgspec

from reconciler.azure.api import Api
from reconciler.azure.rows import Page

_VERSION = {"api-version": "2023-05-01"}


class _Endpoints(msgspec.Struct):
    blob: str | None = None


class _Properties(msgspec.Struct, rename="camel"):
    primary_endpoints: _Endpoints | None = None


class _Row(msgspec.Struct):
    id: str
    name: str
    properties: _Properties | None = None


class StorageAccount(NamedTuple):
    id: str
    name: str
    blob_url: str


def accounts_in(api: Api, subscription: str) -> list[StorageAccount]:
    """Those that can hold blobs. Raises ReadError."""
    return [
        StorageAccount(row.id, row.name, endpoints.blob.rstrip("/"))
        for row in api.rows(f"{subscription}/providers/Microsoft.Storage/storageAccounts", _VERSION, Page[_Row])
        if row.properties and (endpoints := row.properties.primary_endpoints) and endpoints.blob
    ]


def containers_in(api: Api, account: StorageAccount) -> list[str]:
    """Raises ReadError."""
    return [row.name for row in api.rows(f"{account.id}/blobServices/default/containers", _VERSION, Page[_Row])]
