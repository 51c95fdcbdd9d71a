"""Looks up the definitions of the roles that are assigned."""

import threading
from collections.abc import Iterable, Mapping

from reconciler.azure.reader import Reader, is_refusal
from reconciler.evidence.live.cache import SharedAnswer, is_fresh, optional_gap
from reconciler.evidence.live.target_roles import SUBJECT, scopes_by_role
from reconciler.model import ids, roles
from reconciler.model.coverage import Unread
from reconciler.model.custom_roles import RoleDefinition
from reconciler.model.errors import ReadError
from reconciler.model.live import Live, Role
from reconciler.model.lookups import RoleCatalog
from reconciler.store.documents import Document


class RoleLookups:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._catalog = SharedAnswer(RoleCatalog())
        self._lock = threading.Lock()

    @property
    def known(self) -> Mapping[str, Role]:
        return roles.with_well_known(self._catalog.value.roles)

    def look_up(self, live: Live, document: Document[RoleCatalog]) -> tuple[Mapping[str, Role], Unread]:
        needed = scopes_by_role(live)

        def suffices(catalog: RoleCatalog) -> bool:
            return not needed or (is_fresh(catalog.read_at, live.read_at) and needed.keys() <= self.known.keys())

        with self._lock:
            try:
                self._catalog.get(document, suffices, lambda catalog: self._renewed(catalog, needed, live, document))
            except ReadError as error:
                gap = optional_gap(SUBJECT, "role names and permissions may be missing", error)
                return self.known, Unread(not_read=(gap,))
            return self.known, Unread()

    def note(self, definitions: Iterable[RoleDefinition], document: Document[RoleCatalog]) -> None:
        """Takes in custom roles that have just been read."""
        found = {each.guid: each.role for each in definitions}
        with self._lock:
            self._catalog.get(
                document,
                lambda catalog: found.items() <= catalog.roles.items(),
                lambda _: document.update(lambda before: RoleCatalog(before.read_at, before.roles | found)),
            )

    def _renewed(
        self, catalog: RoleCatalog, needed: Mapping[str, str], live: Live, document: Document[RoleCatalog]
    ) -> RoleCatalog:
        now, found = live.read_at, self._reader.roles(live.target.via or live.target.scope)
        unlisted = needed.keys() - found.keys() - set(self.known if is_fresh(catalog.read_at, now) else ())
        found |= {guid: self._read(scope, guid) for guid, scope in needed.items() if guid in unlisted}

        def merged(before: RoleCatalog) -> RoleCatalog:
            if is_fresh(before.read_at, now):
                return RoleCatalog(before.read_at, before.roles | found)
            return RoleCatalog(now, found)

        return document.update(merged)

    def _read(self, scope: str, guid: str) -> Role:
        """For a custom role that can be assigned only further down. One that has been deleted goes by its GUID."""
        try:
            return self._reader.role(f"{scope.rstrip('/')}{ids.AUTHORIZATION}roleDefinitions/{guid}")
        except ReadError as error:
            if error.status != 404 and not is_refusal(error):
                raise
            return Role(guid)
