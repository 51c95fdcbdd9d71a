"""Downloads blobs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from azure.core import MatchConditions
from azure.core.exceptions import DecodeError
from azure.core.rest import HttpRequest
from azure.storage.blob import BlobClient, BlobServiceClient, ContainerClient

from reconciler.model import limits
from reconciler.model.errors import ReadError
from reconciler.transport.retries import retried


class Download(NamedTuple):
    data: bytes
    # Without quotes, as in a listing.
    etag: str


class BlobReader:
    """Reads below the URL of an account or a container."""

    def __init__(self, client: BlobServiceClient | ContainerClient) -> None:
        self._client = client

    def download(
        self, path: str, *, limit: int | None = None, first_bytes: int | None = None, unless_etag: str | None = None
    ) -> Download:
        """Raises ReadError, whose status is 304 for `unless_etag`, and 413 past `limit`."""
        options: dict[str, Any] = {"offset": 0, "length": first_bytes} if first_bytes else {}
        if unless_etag:
            options |= {"etag": f'"{unless_etag}"', "match_condition": MatchConditions.IfModified}

        def attempt() -> Download:
            with as_storage_reply("the reply is not a blob; a proxy may have answered in the place of storage"):
                download = self._blob(path).download_blob(**options)
                _check_size(download.size, limit)
                data, etag = download.readall(), download.properties.etag.strip('"')
            # A blob may be stored compressed.
            _check_size(len(data), limit)
            if len(data) < download.size and not download.properties.content_settings.content_encoding:
                raise ReadError("the reply was cut short")
            return Download(data, etag)

        return retried(attempt)

    def query(self, parameters: Mapping[str, str]) -> bytes:
        """The bare reply to any other read. To be called within `retried`."""
        url, _, signature = self._client.url.partition("?")
        query = "&".join(filter(None, (urlencode(parameters, quote_via=quote), signature)))
        request = HttpRequest("GET", f"{url}?{query}", headers={"x-ms-version": self._client.api_version})
        response = self._client._pipeline.run(request, stream=False).http_response
        response.raise_for_status()
        return bytes(response.content)

    def _blob(self, path: str) -> BlobClient:
        if isinstance(self._client, ContainerClient):
            return self._client.get_blob_client(path)
        container, _, name = path.partition("/")
        return self._client.get_blob_client(container, name)


@contextmanager
def as_storage_reply(otherwise: str) -> Iterator[None]:
    """The SDK trips over a reply that is not storage's, such as a proxy's page, wherever it first needs a field."""
    try:
        yield
    except (AttributeError, TypeError, ValueError, DecodeError):
        raise ReadError(otherwise) from None


def _check_size(size: int, limit: int | None) -> None:
    if limit is not None and size > limit:
        raise ReadError(limits.too_large(limit), status=413)
