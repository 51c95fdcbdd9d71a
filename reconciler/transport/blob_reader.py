"""Reads from blob storage with the SDK's pipeline and sign-in. Its own reads spend most of their time on models."""

import io
from collections.abc import Mapping
from email.utils import formatdate
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from azure.core import PipelineClient
from azure.core.exceptions import HttpResponseError
from azure.core.pipeline.policies import BearerTokenCredentialPolicy
from azure.core.rest import HttpRequest, HttpResponse
from azure.storage.blob import BlobServiceClient, ContainerClient

from reconciler.model import limits
from reconciler.model.errors import ReadError
from reconciler.transport.http import transport, user_agent
from reconciler.transport.retries import retried

_TOKEN_SCOPE = "https://storage.azure.com/.default"


class Download(NamedTuple):
    data: bytes
    # Without quotes, as in a listing.
    etag: str


class _StorageError(HttpResponseError):
    def __init__(self, response: HttpResponse) -> None:
        response.read()
        super().__init__(response=response)
        self.error_code = response.headers.get("x-ms-error-code")


class BlobReader:
    """Reads below the URL of an account or a container. Every method raises ReadError."""

    def __init__(self, client: BlobServiceClient | ContainerClient) -> None:
        # The SDK has moved a signature into the URL, and made a signing policy of an account key.
        url, _, self._signature = client.url.partition("?")
        sign_in = client.credential
        if hasattr(sign_in, "get_token"):
            sign_in = BearerTokenCredentialPolicy(sign_in, _TOKEN_SCOPE)
        self._url = url.rstrip("/")
        self._headers = {"x-ms-version": client.api_version, "Accept": "application/xml"}
        self._client: PipelineClient[HttpRequest, Any] = PipelineClient(
            url, policies=[user_agent(), *filter(None, [sign_in])], transport=transport()
        )

    def download(
        self, path: str, *, limit: int | None = None, first_bytes: int | None = None, unless_etag: str | None = None
    ) -> Download:
        """The error's status is 304 for `unless_etag`, and 413 past `limit`."""
        headers = {"x-ms-range": f"bytes=0-{first_bytes - 1}"} if first_bytes else {}
        if unless_etag:
            headers["If-None-Match"] = f'"{unless_etag}"'
        return retried(lambda: self._get(f"/{quote(path)}", {}, headers, limit))

    def query(self, parameters: Mapping[str, str]) -> bytes:
        """Tried once, so that the caller can also repeat a reply that makes no sense."""
        return self._get("", parameters, {}, None).data

    def _get(self, path: str, parameters: Mapping[str, str], headers: dict[str, str], limit: int | None) -> Download:
        query = "&".join(filter(None, (urlencode(parameters, quote_via=quote), self._signature)))
        headers = self._headers | headers | {"x-ms-date": formatdate(usegmt=True)}
        request = HttpRequest("GET", self._url + path + (query and f"?{query}"), headers=headers)
        response = self._client.send_request(request, stream=True)
        if response.status_code not in (200, 206):
            raise _StorageError(response)
        return Download(_body(response, limit), response.headers.get("ETag", "").strip('"'))


def _body(response: HttpResponse, limit: int | None) -> bytes:
    """Counted as it comes: a blob can grow after it was listed, or be stored compressed."""
    blocks = response.iter_bytes()
    # One buffer that grows in place: joining the blocks would hold a large state twice. A lone block is not copied.
    body = io.BytesIO(next(blocks, b""))
    body.seek(0, io.SEEK_END)
    while limit is None or body.tell() <= limit:
        if not (block := next(blocks, b"")):
            return body.getvalue()
        body.write(block)
    response.close()
    raise ReadError(limits.too_large(limit), status=413)
