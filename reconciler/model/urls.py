"""URLs: which are safe to send to or show, and links to the portal and the signed-in report."""

import ipaddress
import re
from urllib.parse import quote, urlsplit

from msgspec import Struct

from reconciler.model import ids

PORTAL = "https://portal.azure.com"
VIEW = "/api/view"
_OTHER_PORTALS = {
    "management.usgovcloudapi.net": "https://portal.azure.us",
    "management.chinacloudapi.cn": "https://portal.azure.cn",
}
_BLOBS = "blob.core.windows.net"
_OTHER_BLOBS = {
    "management.usgovcloudapi.net": "blob.core.usgovcloudapi.net",
    "management.chinacloudapi.cn": "blob.core.chinacloudapi.cn",
}


class Links(Struct, frozen=True):
    portal: str = PORTAL
    # Where sign-in is on.
    report: str | None = None

    def to_finding(self, finding_id: str, *, to_acknowledge: bool = False) -> str:
        """In the query, as a fragment may get lost on the way through sign-in."""
        return f"{self.report}?finding={quote(finding_id, safe='')}{'&then=acknowledge' if to_acknowledge else ''}"


def is_url(text: str) -> bool:
    return text.lower().startswith(("https://", "http://"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_secure(url: str) -> bool:
    """HTTPS, or HTTP on loopback."""
    try:
        parts = urlsplit(url)
        host, _port = parts.hostname or "", parts.port
    except ValueError:
        return False
    return bool(host) and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host)))


def without_query(url: str) -> str:
    """The query of a blob URL is a shared access signature, which is a secret."""
    return url.partition("?")[0] if is_url(url) else url


def audience_of_vault(key_url: str) -> str:
    """The service that the host belongs to, which differs by cloud and for a managed HSM."""
    host = urlsplit(key_url).hostname or ""
    return f"https://{'vault.azure.net' if is_loopback(host) else host.partition('.')[2]}"


def portal_of_cloud(arm_endpoint: str) -> str:
    return _OTHER_PORTALS.get(urlsplit(arm_endpoint).hostname or "", PORTAL)


def blob_domain_of_cloud(arm_endpoint: str) -> str:
    return _OTHER_BLOBS.get(urlsplit(arm_endpoint).hostname or "", _BLOBS)


def is_storage_of_cloud(url: str, arm_endpoint: str) -> bool:
    """Whether it leads to Blob Storage in that endpoint's cloud. Where ARM is emulated, storage may be too."""
    domain, arm_host = blob_domain_of_cloud(arm_endpoint), urlsplit(arm_endpoint).hostname or ""
    hosts = [rf"[a-z0-9]+(?:-secondary)?\.(?:privatelink\.)?{re.escape(domain)}"]
    hosts += [r"[a-z0-9]+\.z[0-9]+\.blob\.storage\.azure\.net"] if domain == _BLOBS else []
    hosts += [rf"{re.escape(arm_host)}:[0-9]+"] if is_loopback(arm_host) else []
    return bool(re.match(rf"https://(?:{'|'.join(hosts)})(?:[/?]|\Z)", url, re.IGNORECASE | re.ASCII))


def portal_url(scope: str, portal: str = PORTAL) -> str:
    """The scope's access control page. It opens in whichever directory the reader is signed in to."""
    normalized = ids.normalize(scope)
    if ids.is_management_group(normalized):
        name = quote(ids.tidy(scope).rpartition("/")[2], safe="")
        return f"{portal}/#view/Microsoft_Azure_ManagementGroups/ManagementGroupDrilldownMenuBlade/~/iam/mgId/{name}"
    if normalized.startswith(ids.SUBSCRIPTIONS):
        return f"{portal}/#@/resource{quote(ids.tidy(scope))}/users"
    return portal
