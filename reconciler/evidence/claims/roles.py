"""The custom roles that each state manages. A role is the whole tenant's, so they are kept apart from the claims."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import RoleClaim
from reconciler.model.errors import StoreError
from reconciler.model.states import Catalog, StateRecord
from reconciler.rules.evidence import RolesInStates
from reconciler.store.documents import encode
from reconciler.store.store import Store
from reconciler.transport.parallel import parallel_map


class ManagedRoles:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By a state's location: the digest of its roles, and the roles.
        self._known: dict[str, tuple[str, tuple[RoleClaim, ...]]] = {}

    def indexed(self, record: StateRecord, roles: tuple[RoleClaim, ...]) -> StateRecord:
        if not roles:
            return record
        data = encode(roles)
        digest = hashlib.sha256(data).hexdigest()[:32]
        self._store.role_claims(digest).create(roles, data)
        self._known[record.location] = digest, roles
        return replace(record, roles_digest=digest)

    def of(self, states: Sequence[StateRecord]) -> RolesInStates:
        found = RolesInStates({}, {}, [])
        records = [each for each in states if each.roles_digest]
        for record, claims in zip(records, parallel_map(self._of_one, records), strict=True):
            if claims is None:
                found.gaps.append(
                    Gap(f"state {record.name}", "the store's cached copy of its custom roles is missing", True)
                )
            for claim in claims or ():
                if record.copy_of:
                    found.copied[claim.definition.guid] = claim
                else:
                    found.claims.setdefault(claim.definition.guid, []).append(claim)
        return found

    def _of_one(self, record: StateRecord) -> tuple[RoleClaim, ...] | None:
        """None where the store has lost them. The next refresh then reads the state again."""
        digest, roles = self._known.get(record.location, ("", ()))
        if digest == record.roles_digest:
            return roles
        with suppress(StoreError):
            if roles := self._store.role_claims(record.roles_digest).read():
                self._known[record.location] = record.roles_digest, roles
                return roles
            self._store.catalog.update(lambda catalog: _to_be_read_again(catalog, record.roles_digest))
        return None


def _to_be_read_again(catalog: Catalog, digest: str) -> Catalog:
    lost = {key: replace(each, claims_version=0) for key, each in catalog.states.items() if each.roles_digest == digest}
    return replace(catalog, states=catalog.states | lost)
