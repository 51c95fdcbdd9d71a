"""Lists and downloads blobs."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import format_datetime
from typing import Any, NamedTuple

from azure.core import MatchConditions
from azure.core.exceptions import DecodeError
from azure.storage.blob import BlobProperties, BlobServiceClient, ContainerClient

from reconciler.model import limits
from reconciler.model.errors import ReadError
from reconciler.transport.retries import retried

PAGE_SIZE = 5000


class Download(NamedTuple):
    data: bytes
    # Without quotes, as in a listing.
    etag: str


def download_blob(
    client: BlobServiceClient,
    path: str,
    *,
    limit: int | None = None,
    first_bytes: int | None = None,
    unless_etag: str | None = None,
) -> Download:
    """Reads `container/name`. Raises ReadError, whose status is 304 for `unless_etag`, and 413 past `limit`."""
    container, _, name = path.partition("/")
    options: dict[str, Any] = {"offset": 0, "length": first_bytes} if first_bytes else {}
    if unless_etag:
        options |= {"etag": f'"{unless_etag}"', "match_condition": MatchConditions.IfModified}

    def attempt() -> Download:
        with as_storage_reply("the reply is not a blob; a proxy may have answered in the place of storage"):
            download = client.get_blob_client(container, name).download_blob(**options)
            _check_size(download.size, limit)
            data, etag = download.readall(), download.properties.etag.strip('"')
        # A blob may be stored compressed.
        _check_size(len(data), limit)
        if len(data) < download.size and not download.properties.content_settings.content_encoding:
            raise ReadError("the reply was cut short")
        return Download(data, etag)

    return retried(attempt)


@contextmanager
def as_storage_reply(otherwise: str) -> Iterator[None]:
    """Turns the SDK's crash on a reply that is not storage's, such as a proxy's page, into a ReadError."""
    try:
        yield
    except (AttributeError, TypeError, ValueError, DecodeError):
        raise ReadError(otherwise) from None


def _check_size(size: int, limit: int | None) -> None:
    if limit is not None and size > limit:
        raise ReadError(limits.too_large(limit), status=413)


class ListedBlob(NamedTuple):
    name: str
    size: int
    # Without quotes, which Azurite and Azure put differently.
    etag: str
    md5: str
    last_modified: str
    is_leased: bool
    # By lower-case key.
    metadata: Mapping[str, str]


def list_blobs(container: ContainerClient, prefix: str) -> list[ListedBlob]:
    """The blobs below a prefix, without snapshots and versions. Raises ReadError."""
    found: list[ListedBlob] = []
    markers: list[str | None] = [None]
    while True:
        blobs, marker = retried(lambda: _page(container, prefix, markers[-1]))
        found += blobs
        if not marker:
            return found
        if marker in markers:
            raise ReadError("the list's pages go round in a circle")
        markers.append(marker)


def first_blobs(container: ContainerClient, most: int) -> list[ListedBlob]:
    """For a quick look, so it tries only once. Raises ReadError."""
    return retried(lambda: _page(container, "", None, most), 1)[0]


def _page(
    container: ContainerClient, prefix: str, marker: str | None, size: int | None = None
) -> tuple[list[ListedBlob], str | None]:
    """The blobs, and the marker of the next page."""
    with as_storage_reply("the list of blobs could not be understood"):
        pages: Any = container.list_blobs(prefix or None, ["metadata"], results_per_page=size or PAGE_SIZE).by_page(
            marker
        )
        return list(map(_listed, next(pages))), pages.continuation_token


def _listed(blob: BlobProperties) -> ListedBlob:
    return ListedBlob(
        blob.name,
        int(blob.size),
        blob.etag.strip('"'),
        base64.b64encode(blob.content_settings.content_md5 or b"").decode(),
        format_datetime(blob.last_modified),
        blob.lease.status != "unlocked",
        {key.lower(): value for key, value in (blob.metadata or {}).items()},
    )
