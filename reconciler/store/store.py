"""Every document of the store, by name. docs/store.md describes them."""

import hashlib
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import msgspec

from reconciler.model import ids
from reconciler.model.alerts import CreatorsTold, Delivered
from reconciler.model.audit import AuditPage
from reconciler.model.changes import JournalPage, PlannedRemoval
from reconciler.model.claims import Claim, sharing_text
from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import KnownRoles, RoleClaim
from reconciler.model.errors import DocumentError
from reconciler.model.jobs import Due, ScanRequest, Turn
from reconciler.model.ledger import Acknowledgement, ClaimHistory, Ledger, Watched
from reconciler.model.lookups import (
    DeploymentLookup,
    GroupTree,
    PrincipalLookup,
    RequiredRoles,
    RoleCatalog,
    ServiceLookup,
    Templates,
)
from reconciler.model.restrictions import Restrictions
from reconciler.model.states import Catalog
from reconciler.store.backend import DraftBackend, Lease, StoreBackend
from reconciler.store.documents import FORMAT_VERSION, Document, Format
from reconciler.store.ledger_format import LEDGER_FORMAT
from reconciler.transport.parallel import parallel_map

T = TypeVar("T")

_INDEX_WAIT_SECONDS = 120

ClaimsByRoot = dict[str, list[Claim]]


def _history_from(_version: int, body: msgspec.Raw) -> ClaimHistory:
    history = msgspec.json.decode(body, type=ClaimHistory)
    return msgspec.structs.replace(history, claims=list(map(sharing_text, history.claims)))


_HISTORY_FORMAT = Format(FORMAT_VERSION, lambda history: history, _history_from)


class Store:
    def __init__(self, backend: StoreBackend) -> None:
        self._backend = backend
        self._documents: dict[str, Document[Any]] = {}
        self.location = backend.location
        self.persistent = backend.persistent
        self.catalog = Document(backend, "index/states.json", Catalog, Catalog())
        self.watch = Document(backend, "watch.json", dict[str, Watched], {})
        self.acknowledgements = Document(backend, "acknowledgements.json", dict[str, Acknowledgement], {})
        self.kept = Document(backend, "kept.json", dict[str, Acknowledgement], {})
        self.planned = Document(backend, "planned.json", dict[str, PlannedRemoval], {})
        self.creators = Document(backend, "creators.json", CreatorsTold, CreatorsTold(), disposable=True)
        self.restrictions = Document(backend, "restrictions.json", Restrictions, Restrictions())
        self.next_alert = Document(backend, "next-alert.json", Turn, Turn(), disposable=True)
        self.custom_roles = Document(backend, "roles.json", KnownRoles, KnownRoles())
        self.roles = Document(backend, "lookups/roles.json", RoleCatalog, RoleCatalog(), disposable=True)
        self.deployments = Document(
            backend, "lookups/deployments.json", dict[str, DeploymentLookup], {}, disposable=True
        )
        self.groups = Document(backend, "lookups/groups.json", GroupTree, GroupTree(), disposable=True)
        self.policies = Document(backend, "lookups/policies.json", dict[str, RequiredRoles], {}, disposable=True)

    def draft(self) -> "Store":
        """Reads as this one does, and keeps its writes to itself."""
        return Store(DraftBackend(self._backend))

    def claims(self, digest: str) -> Document[ClaimsByRoot]:
        return Document(self._backend, f"index/claims/{digest}.json", ClaimsByRoot, {}, disposable=True)

    def managed(self, digest: str) -> Document[frozenset[str]]:
        return Document(self._backend, f"index/resources/{digest}.json", frozenset[str], frozenset(), disposable=True)

    def role_claims(self, digest: str) -> Document[tuple[RoleClaim, ...]]:
        return Document(self._backend, f"index/roles/{digest}.json", tuple[RoleClaim, ...], (), disposable=True)

    def ledger(self, root: str) -> Document[Ledger]:
        return Document(self._backend, f"ledger/{_file_name(root)}", Ledger, Ledger(root), stored_as=LEDGER_FORMAT)

    def claim_history(self, root: str) -> Document[ClaimHistory]:
        return Document(
            self._backend, f"memory/{_file_name(root)}", ClaimHistory, ClaimHistory(), stored_as=_HISTORY_FORMAT
        )

    def lookups(self, root: str) -> Document[ServiceLookup]:
        return Document(self._backend, f"lookups/{_file_name(root)}", ServiceLookup, ServiceLookup(), disposable=True)

    def templates(self, root: str) -> Document[dict[str, Templates]]:
        """What stacks and deployments own in the root, by normalized scope."""
        return Document(self._backend, f"templates/{_file_name(root)}", dict[str, Templates], {})

    def people(self, root: str) -> Document[dict[str, PrincipalLookup]]:
        return Document(
            self._backend, f"lookups/people/{_file_name(root)}", dict[str, PrincipalLookup], {}, disposable=True
        )

    def audit_page(self, month: str, root: str) -> Document[AuditPage]:
        return self._audit_page(f"history/{month}-{_file_name(root)}")

    def audit_pages(self) -> tuple[list[AuditPage], list[Gap]]:
        return self._read_folder("history", self._audit_page)

    def audit_pages_by_month(self) -> list[tuple[str, Document[AuditPage]]]:
        return [(name.removeprefix("history/")[:7], self._audit_page(name)) for name in self._backend.etags("history")]

    def _audit_page(self, name: str) -> Document[AuditPage]:
        return Document(self._backend, name, AuditPage, AuditPage())

    def due(self, root: str) -> Document[Due]:
        return Document(self._backend, f"due/{_file_name(root)}", Due, Due(), disposable=True)

    def writes(self, root: str) -> Document[Turn]:
        return Document(self._backend, f"writes/{_file_name(root)}", Turn, Turn(), disposable=True)

    def scan(self, scan_id: str) -> Document[ScanRequest | None]:
        return Document(self._backend, f"scans/{scan_id}.json", ScanRequest | None, None)  # type: ignore[arg-type]

    def scan_ids(self) -> list[str]:
        return [name.removeprefix("scans/").removesuffix(".json") for name in self._backend.etags("scans")]

    def delivered(self, channel: str) -> Document[Delivered]:
        return Document(self._backend, f"alerts/{channel}.json", Delivered, Delivered())

    def journal_page(self, number: int) -> Document[JournalPage]:
        return self._cached(f"journal/{number:08}.json", JournalPage, JournalPage())

    def ledgers(self) -> tuple[list[Ledger], list[Gap]]:
        return self._read_folder("ledger", lambda name: self._cached(name, Ledger, Ledger(""), LEDGER_FORMAT))

    def all_delivered(self) -> tuple[list[Delivered], list[Gap]]:
        return self._read_folder("alerts", lambda name: self._cached(name, Delivered, Delivered()))

    def journal_pages(self) -> tuple[list[JournalPage], list[Gap]]:
        return self._read_folder("journal", lambda name: self._cached(name, JournalPage, JournalPage()))

    def lease(self, name: str, wait_seconds: float = 0) -> AbstractContextManager[Lease]:
        return self._backend.lease(name, wait_seconds)

    def index_lease(self) -> AbstractContextManager[Lease]:
        return self.lease("index", _INDEX_WAIT_SECONDS)

    def _cached(self, name: str, kind: type[T], empty: T, stored_as: Format[T] | None = None) -> Document[T]:
        return self._documents.setdefault(name, Document(self._backend, name, kind, empty, stored_as=stored_as))

    def _read_folder(self, folder: str, document: Callable[[str], Document[T]]) -> tuple[list[T], list[Gap]]:
        def read(listed: tuple[str, str]) -> T | Gap:
            try:
                return document(listed[0]).read(listed[1])
            except DocumentError as error:
                return Gap("the store", str(error))

        results = list(parallel_map(read, sorted(self._backend.etags(folder).items())))
        return [item for item in results if not isinstance(item, Gap)], [gap for gap in results if isinstance(gap, Gap)]


def _file_name(root: str) -> str:
    name = root.rpartition("/")[2]
    if ids.is_subscription(root) and ids.GUID.fullmatch(name):
        return f"{name}.json"
    return f"{re.sub('[^a-z0-9-]', '_', name)[:60] or 'tenant'}-{hashlib.sha256(root.encode()).hexdigest()[:10]}.json"
