"""One connection pool for all SDK clients, sized for reads side by side."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import requests
from azure.core.pipeline.policies import UserAgentPolicy
from azure.core.pipeline.transport import RequestsTransport
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

from reconciler import __version__

CONNECT_SECONDS = 10
READ_SECONDS = 30
# The SDK's default is 4 KB, and a list of assignments can have megabytes.
_BLOCK_BYTES = 1 << 20


class _Session(requests.Session):
    """Hands each request straight to the pool.

    A session's cookies and .netrc are not wanted, and merging its settings with the environment's takes longer than
    the rest of a call.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pool = HTTPAdapter(pool_connections=32, pool_maxsize=32)

    def request(  # type: ignore[override]
        self, method: str, url: str, *, headers: Mapping[str, str], data: Any, timeout: Any, **options: Any
    ) -> requests.Response:
        prepared = requests.PreparedRequest()
        prepared.prepare_method(method)
        prepared.prepare_url(url, None)
        prepared.prepare_headers({"Accept": "*/*", "Accept-Encoding": "gzip", **headers})
        prepared.prepare_body(data, None)
        parts = urlsplit(url)
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        proxies = _proxies_for(f"{parts.scheme}://{parts.netloc}")
        response = self._pool.send(prepared, stream=True, timeout=timeout, verify=bundle or True, proxies=proxies)
        if not options.get("stream"):
            _ = response.content
        return response


def transport() -> RequestsTransport:
    return RequestsTransport(
        session=_session(),
        session_owner=False,
        connection_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        connection_data_block_size=_BLOCK_BYTES,
    )


def user_agent() -> UserAgentPolicy:
    return UserAgentPolicy(user_agent=f"rbac-reconciler/{__version__}")


@cache
def _session() -> requests.Session:
    return _Session()


@cache
def _proxies_for(origin: str) -> dict[str, str]:
    return dict(get_environ_proxies(origin))
