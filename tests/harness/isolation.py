"""Keeps tests away from every other host, and from the developer's own Azure sign-in."""

import ipaddress
import os
import re
import socket
from functools import cache

import pytest

AMBIENT_VARIABLE = re.compile(
    r"(RECONCILER|ARM|AZURE|GITHUB|GH|GITLAB|SYSTEM|CI|IDENTITY|MSI|IMDS|AWS|GOOGLE|TF|WEBSITE)_.*|AzureWebJobs.*|.*_PROXY",
    re.IGNORECASE,
)
violations = []


@cache
def _reserved_socket():
    """Bound but not listening: it refuses every connection, and no other program can take the port."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


def closed_address():
    return f"127.0.0.1:{_reserved_socket().getsockname()[1]}"


def dead_end_environment():
    return {
        "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        "AZURE_CONFIG_DIR": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "AZURE_AUTHORITY_HOST": f"https://{closed_address()}",
        "IDENTITY_ENDPOINT": f"http://{closed_address()}/msi/token",
        "IDENTITY_HEADER": "closed",
        "AWS_ENDPOINT_URL": f"http://{closed_address()}",
        "AWS_METADATA_ENDPOINT": f"http://{closed_address()}",
        "GCE_METADATA_HOST": closed_address(),
        "GOOGLE_STORAGE_CUSTOM_ENDPOINT": f"http://{closed_address()}",
        # A developer may have a reconciler.toml in the checkout.
        "RECONCILER_FIND_CONFIG": "false",
        "RECONCILER_ARM_ENDPOINT": f"https://{closed_address()}",
        "RECONCILER_GRAPH_ENDPOINT": f"https://{closed_address()}",
    }


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refuse_other_hosts(event, arguments):
    """An audit hook. It also records, because a worker thread or a catch-all could swallow the failure."""
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo" and arguments[0]:
        host = arguments[0]
    else:
        return
    if not is_loopback(host):
        violations.append(host)
        pytest.fail(f"Tests may only reach loopback, not {host!r}")
