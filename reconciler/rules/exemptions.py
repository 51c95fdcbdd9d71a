"""Finds the exemptions that fit an assignment."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import lru_cache

from reconciler.model import ids, roles
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.live import Assignment, LiveGrant, Role
from reconciler.model.settings import AsDecided, Exemption
from reconciler.model.terms import Terms, digest_of

_ANY = ""


class Exemptions:
    """Each is filed under its narrowest part, so that an assignment is compared with few of them."""

    def __init__(self, exemptions: Sequence[Exemption]) -> None:
        self._by_key: dict[str, list[tuple[int, Exemption]]] = defaultdict(list)
        for position, each in enumerate(exemptions):
            self._by_key[_key_of(each)].append((position, each))
        self._by_place: dict[tuple[str, str | None], list[Exemption]] = defaultdict(list)
        for each in exemptions:
            if each.assignment and each.principal and each.role:
                self._by_place[ids.normalize(ids.scope_of(each.assignment)), each.principal].append(each)
        given = {each.role for each in exemptions if each.role}
        self.role_names = sorted(each for each in given if not ids.GUID.fullmatch(ids.role_guid(each)))

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def fitting(self, holder: LiveGrant, role: Role | None, hierarchy: Hierarchy) -> Iterator[tuple[Exemption, bool]]:
        """In the order of the settings, each with whether it is sure to fit."""
        if not self:
            return
        grant = holder.grant
        paths = (grant.scope[:end] for end in range(1, len(grant.scope) + 1) if grant.scope[end : end + 1] in "/")
        keys = {ids.last_segment(holder.id), grant.principal, _ANY, *paths}
        for _, exemption in sorted(each for key in keys for each in self._by_key.get(key, ())):
            if (answer := fits(exemption, holder, role, hierarchy)) is not False:
                yield exemption, bool(answer)

    def for_the_same_grant(self, holder: LiveGrant, role: Role | None) -> Exemption | None:
        """One that names an assignment with this scope, role and principal, such as one that was made again since."""
        alike = self._by_place.get((holder.grant.scope, holder.grant.principal), ())
        return next((each for each in alike if _has_role(each.role, holder, role) is not False), None)

    def name_without_terms(self, name: str) -> bool:
        """Whether one names this assignment, and does not say how it was."""
        return any(each.assignment and not each.as_decided for _, each in self._by_key.get(name, ()))

    def name_without_permissions(self, name: str) -> bool:
        """Whether one names this assignment, and does not say what its role allowed."""
        naming = (each for _, each in self._by_key.get(name, ()) if each.assignment)
        return any(not each.as_decided or each.as_decided.permissions is None for each in naming)


@lru_cache(maxsize=4)
def in_force(exemptions: tuple[Exemption, ...], day: date) -> Exemptions:
    return Exemptions([each for each in exemptions if each.expires is None or each.expires >= day])


def is_expired(exemption: Exemption, now: datetime) -> bool:
    return exemption.expires is not None and exemption.expires < now.date()


def fits(exemption: Exemption, holder: LiveGrant, role: Role | None, hierarchy: Hierarchy) -> bool | None:
    """None where that turns on something that is not known."""
    grant = holder.grant
    if exemption.principal not in (None, grant.principal) or (
        exemption.assignment and ids.last_segment(exemption.assignment) != ids.last_segment(holder.id)
    ):
        return False
    answers = (
        hierarchy.within(grant.scope, [exemption.scope]) if exemption.scope else True,
        _has_role(exemption.role, holder, role),
        _was_made_by(exemption.created_by, holder),
    )
    return False if False in answers else None if None in answers else True


def terms_in(decided: AsDecided) -> Terms:
    return Terms(
        condition=digest_of(decided.condition),
        ends=decided.ends,
        severity=decided.severity,
        created_on=decided.created_on,
        permissions=decided.permissions,
    )


def name_of(role: Role | None, holder: LiveGrant) -> str | None:
    """In lower case. A role whose definition could not be read goes by its GUID."""
    return role.name.lower() if role and role.name != holder.grant.role else None


def _key_of(exemption: Exemption) -> str:
    scope = ids.normalize(exemption.scope or "")
    by_path = scope if scope != ids.TENANT and not ids.is_management_group(scope) else _ANY
    return ids.last_segment(exemption.assignment or "") or exemption.principal or by_path


def _has_role(wanted: str | None, holder: LiveGrant, role: Role | None) -> bool | None:
    if not wanted:
        return True
    if ids.GUID.fullmatch(guid := ids.role_guid(wanted)):
        return guid == holder.grant.role
    if name := name_of(role, holder):
        return name == wanted.strip().lower()
    # A built-in role's name cannot be another's.
    return False if any(each.name.lower() == wanted.lower() for each in roles.WELL_KNOWN.values()) else None


def _was_made_by(creator: str | None, holder: LiveGrant) -> bool | None:
    if creator is None or not isinstance(holder, Assignment):
        return creator is None
    return holder.created_by == creator if holder.created_by else None
