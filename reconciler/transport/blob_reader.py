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
        # The body is not passed on: a proxy's may quote the URL with its signature.
        self.error = None
        self.error_code = response.headers.get("x-ms-error-code")


class BlobReader:
    """Reads below the URL of an account or a container."""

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
        """Raises ReadError, whose status is 304 for `unless_etag`, and 413 past `limit`."""
        headers = {"x-ms-range": f"bytes=0-{first_bytes - 1}"} if first_bytes else {}
        if unless_etag:
            headers["If-None-Match"] = f'"{unless_etag}"'

        def attempt() -> Download:
            response = self._get(f"/{quote(path)}", {}, headers)
            # A proxy's own page would pass for a blob that is no state, or for empty settings.
            if "ETag" not in response.headers or "x-ms-blob-type" not in response.headers:
                response.close()
                raise ReadError("the reply is not a blob; a proxy may have answered in the place of storage")
            return Download(_body(response, limit), response.headers["ETag"].strip('"'))

        return retried(attempt)

    def query(self, parameters: Mapping[str, str]) -> bytes:
        """To be called within `retried`, so that a reply that makes no sense is repeated too."""
        return self._get("", parameters, {}).read()

    def _get(self, path: str, parameters: Mapping[str, str], headers: dict[str, str]) -> HttpResponse:
        query = "&".join(filter(None, (urlencode(parameters, quote_via=quote), self._signature)))
        headers = self._headers | headers | {"x-ms-date": formatdate(usegmt=True)}
        request = HttpRequest("GET", self._url + path + (query and f"?{query}"), headers=headers)
        response: HttpResponse = self._client.send_request(request, stream=True)
        if response.status_code != 200 and not (response.status_code == 206 and "x-ms-range" in headers):
            raise _StorageError(response)
        return response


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
