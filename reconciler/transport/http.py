"""The HTTP session that all clients share, with a connection pool sized for parallel reads."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import urlsplit

import requests
from azure.core.pipeline.policies import UserAgentPolicy
from azure.core.pipeline.transport import RequestsTransport
from requests.adapters import HTTPAdapter

from reconciler.transport.parallel import IN_FLIGHT
from reconciler.version import __version__

CONNECT_SECONDS = 10
READ_SECONDS = 30
# The SDK's default is 4 KB, and a list of assignments can have megabytes.
_BLOCK_BYTES = 1 << 20
_USER_AGENT = f"rbac-reconciler/{__version__}"

# urllib3 logs every URL, and that of a webhook or a signed download is a secret.
_url_is_secret = ContextVar("url_is_secret", default=False)
for _name in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_name).addFilter(lambda _: not _url_is_secret.get())


class _Session(requests.Session):
    """Looks for the proxy and the CA bundle once for each host. Each look goes through the whole environment twice."""

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any) -> Any:
        parts = urlsplit(url)
        return host_settings(f"{parts.scheme}://{parts.netloc}", frozenset(proxies.items()), stream, verify, cert)


@lru_cache(maxsize=256)
def host_settings(origin: str, proxies: frozenset[tuple[str, str]], *options: Any) -> Mapping[str, Any]:
    return requests.Session().merge_environment_settings(origin, dict(proxies), *options)


def transport() -> RequestsTransport:
    return RequestsTransport(
        session=session(),
        session_owner=False,
        connection_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        connection_data_block_size=_BLOCK_BYTES,
    )


def user_agent() -> UserAgentPolicy:
    return UserAgentPolicy(user_agent=_USER_AGENT)


@cache
def session() -> requests.Session:
    shared = _Session()
    for scheme in ("https://", "http://"):
        shared.mount(scheme, HTTPAdapter(pool_connections=32, pool_maxsize=IN_FLIGHT))
    # Otherwise an entry in .netrc would take the token's place.
    shared.auth = lambda request: request
    shared.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
    return shared


@contextmanager
def unlogged_request(method: str, url: str, headers: Mapping[str, str], **options: Any) -> Iterator[requests.Response]:
    """Sends one request to a URL that may be secret, with no retry and no redirect. The reply's body is streamed.

    Its errors quote the URL, so the caller must not pass them on.
    """
    token = _url_is_secret.set(True)
    options.setdefault("timeout", (CONNECT_SECONDS, READ_SECONDS))
    try:
        with session().request(
            method, url, headers={"User-Agent": _USER_AGENT, **headers}, allow_redirects=False, stream=True, **options
        ) as response:
            yield response
    finally:
        _url_is_secret.reset(token)
