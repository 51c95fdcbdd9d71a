"""Lists blobs, and reads the reply itself: the SDK's models take a second per thousand blobs."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from azure.storage.blob import ContainerClient

from reconciler.model.errors import ReadError
from reconciler.transport.blob_reader import BlobReader
from reconciler.transport.retries import retried

PAGE_SIZE = 5000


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
    """Raises ReadError. Snapshots and versions are left out, because they are not asked for."""
    reader = BlobReader(container)
    query = {"restype": "container", "comp": "list", "include": "metadata", "maxresults": str(PAGE_SIZE)}
    query |= {"prefix": prefix} if prefix else {}
    found: list[ListedBlob] = []
    markers = set()
    while True:
        blobs, marker = retried(lambda: _page(reader.query(query)))
        found += blobs
        if not marker:
            return found
        if marker in markers:
            raise ReadError("the list's pages go round in a circle")
        markers.add(marker)
        query["marker"] = marker


def _page(reply: bytes) -> tuple[list[ListedBlob], str]:
    """The blobs, and the marker of the next page. A proxy's own page must not pass for an empty container."""
    try:
        page = ElementTree.fromstring(reply)
        if page.tag != "EnumerationResults" or (blobs := page.find("Blobs")) is None:
            raise ValueError("it is not a list of blobs")
        return list(map(_blob, blobs.iterfind("Blob"))), page.findtext("NextMarker", "")
    except (ElementTree.ParseError, ValueError):
        raise ReadError("the list of blobs could not be understood") from None


def _blob(element: ElementTree.Element) -> ListedBlob:
    name, properties, metadata = (element.find(tag) for tag in ("Name", "Properties", "Metadata"))
    if name is None or properties is None:
        raise ValueError("a blob has no name or properties")
    return ListedBlob(
        unquote(name.text or "") if name.get("Encoded") == "true" else name.text or "",
        int(properties.findtext("Content-Length", "")),
        properties.findtext("Etag", "").strip('"'),
        properties.findtext("Content-MD5", ""),
        properties.findtext("Last-Modified", ""),
        properties.findtext("LeaseStatus") == "locked",
        {each.tag.lower(): each.text or "" for each in (() if metadata is None else metadata)},
    )
