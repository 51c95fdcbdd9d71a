"""Where a step gets Azure's side from: Azure itself, or exported files."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from reconciler.azure.exports import Exports
from reconciler.evidence.claims.view import StateView
from reconciler.evidence.live.exported_roles import read_from_files
from reconciler.evidence.live.target_roles import Claims
from reconciler.model import ids, roles
from reconciler.model.coverage import DIRECTORY, Gap
from reconciler.model.custom_roles import KnownRole, RoleReading
from reconciler.model.hierarchy import Hierarchy, groups_among
from reconciler.model.ledger import Watched, watch_keys
from reconciler.model.live import (
    Assignment,
    Directory,
    FailedWrite,
    IdKind,
    IdMeaning,
    Live,
    ManagementLock,
    Role,
    Target,
)
from reconciler.model.text import listed
from reconciler.rules.evidence import Lookups
from reconciler.rules.matching import MatchedReading


class LiveSource(Protocol):
    """What Azure holds. No method raises for what cannot be read: that comes back as a gap."""

    # Unlike files, Azure is current, can be asked about principals and roles, and is read one piece at a time.
    reads_azure: bool
    # How many reads are worth making at once.
    threads: int

    def plan(self, scopes: Sequence[str], now: datetime, *, inherited: bool) -> dict[str, Watched]:
        """What each scope stands for, by its key in the watch list."""

    def covers(self, root: str) -> bool:
        """Whether it can say anything about the root. Files cannot, where they have no row in it."""

    def read(self, target: Target, now: datetime, principal: str = "") -> Live:
        """Reads the target's assignments and schedules. With a principal, PIM is read for that principal alone."""

    def complete(self, matched: MatchedReading, doubted: Collection[str], *, active_schedules: bool) -> Live:
        """Adds what only the claims show a need for, and reads the `doubted` assignments directly."""

    def directory(self, principals: Collection[str]) -> tuple[Directory, tuple[Gap, ...]]: ...

    def hierarchy(self, groups: Collection[str]) -> tuple[Hierarchy, tuple[Gap, ...]]:
        """What lies below these normalized management groups, as of now."""

    def look_up(self, matched: MatchedReading, states: StateView) -> Lookups: ...

    def known_roles(self) -> Mapping[str, Role]:
        """The roles that have been read so far."""

    def custom_roles(self, lives: Sequence[Live], claims: Claims, known: Mapping[str, KnownRole]) -> RoleReading:
        """Those that are held, can be assigned or are claimed in the targets, as of now."""

    def roles_at(self, scope: str) -> Mapping[str, Role]: ...

    def refused_writes(self, subscription: str, since: datetime, until: datetime) -> list[FailedWrite] | Gap: ...

    def assignments_at(self, scope: str) -> list[Assignment] | Gap:
        """The assignments at, above and below the scope."""

    def held_by(self, principal: str, scope: str) -> list[Assignment] | Gap:
        """The assignments that give a principal a role at the scope. Only Azure knows those of its groups."""

    def meaning_of(self, guid: str) -> IdMeaning | Gap: ...

    def locks_at(self, scope: str) -> list[ManagementLock] | Gap:
        """The locks at, above and below the scope."""


class ExportedLive:
    reads_azure = False
    threads = 1

    def __init__(self, exports: Exports) -> None:
        self._exports = exports
        self._roles = roles.with_well_known(exports.roles)
        self._roots = frozenset(exports.roots)
        self._gaps = tuple(exports.gaps)

    def plan(self, scopes: Sequence[str], now: datetime, *, inherited: bool) -> dict[str, Watched]:
        if not scopes:
            return {watch_keys(scopes)[0]: Watched(now, tuple(map(Target, self._exports.roots)), gaps=self._gaps)}
        hierarchy, groups = self._exports.hierarchy, groups_among(scopes)
        answers = {root: hierarchy.within(root, groups) for root in self._exports.roots_and_children}
        below = [root for root, answer in answers.items() if answer and root not in groups]
        targets = [Target(each) for each in (*scopes, *below) if self._exports.has_rows_in(ids.normalize(each))]
        empty = [each for each in scopes if not any(hierarchy.within(target.scope, [each]) for target in targets)]
        empty += [each for each in below if ids.is_subscription(each) and not self.covers(each)]
        unplaced = (each for each, answer in answers.items() if answer is None and ids.is_subscription(each))
        gaps = (
            *(Gap(each, "the exports have no assignment in this scope") for each in empty),
            *(Gap(each, f"the files do not show whether it lies below {listed(groups)}") for each in unplaced),
        )
        return {watch_keys(scopes)[0]: Watched(now, tuple(targets), gaps=(*self._gaps, *gaps))}

    def covers(self, root: str) -> bool:
        return root in self._roots

    def read(self, target: Target, now: datetime, principal: str = "") -> Live:
        exports, above = self._exports, self._exports.above(target.root)
        roots = [target.root, *sorted(above)]
        candidates = () if ids.is_subscription(target.root) else exports.eligibilities
        below = [root for root in candidates if target.key in exports.above(root)]
        eligibilities = [each for root in (*roots, *below) for each in exports.eligibilities.get(root, ())]
        active = [each for root in roots for each in exports.active_schedules.get(root, ())]
        has_pim = bool(exports.eligibilities or exports.active_schedules)
        no_pim = Gap(
            "PIM", "the exports have no PIM schedules, so an activated role would look like a permanent assignment"
        )
        not_read = [*exports.not_read, *(() if has_pim else (no_pim,))]
        return Live(
            target,
            now,
            [each for root in roots for each in exports.assignments.get(root, {}).values()],
            eligibilities if exports.eligibilities else None,
            active if has_pim else None,
            above,
            self._gaps,
            tuple(not_read),
            names=exports.scope_names,
            from_files=True,
        )

    def complete(self, matched: MatchedReading, doubted: Collection[str], *, active_schedules: bool) -> Live:
        return matched.live

    def directory(self, principals: Collection[str]) -> tuple[Directory, tuple[Gap, ...]]:
        gap = Gap(DIRECTORY, "exports do not show which principals are deleted, or whether a creator is a person")
        return Directory(self._exports.principals), (gap,)

    def hierarchy(self, groups: Collection[str]) -> tuple[Hierarchy, tuple[Gap, ...]]:
        return self._exports.hierarchy, ()

    def known_roles(self) -> Mapping[str, Role]:
        return self._roles

    def look_up(self, matched: MatchedReading, states: StateView) -> Lookups:
        gap = Gap("template deployments", "files cannot show which assignments they made")
        return Lookups(roles=self._roles, not_read=(gap,) if states.deployments else ())

    def custom_roles(self, lives: Sequence[Live], claims: Claims, known: Mapping[str, KnownRole]) -> RoleReading:
        return read_from_files(self._exports, lives, claims)

    def roles_at(self, scope: str) -> Mapping[str, Role]:
        return self._roles

    def refused_writes(self, subscription: str, since: datetime, until: datetime) -> list[FailedWrite] | Gap:
        return []

    def assignments_at(self, scope: str) -> list[Assignment] | Gap:
        normalized, exports = ids.normalize(scope), self._exports
        if not self.covers(root := ids.root_of(normalized)):
            return Gap(f"the assignments at {scope}", "the exports have no assignment there")
        inherited = [
            each for above in sorted(exports.above(root)) for each in exports.assignments.get(above, {}).values()
        ]
        return inherited + [
            each
            for each in exports.assignments.get(root, {}).values()
            if ids.contains(each.grant.scope, normalized) or ids.contains(normalized, each.grant.scope)
        ]

    def held_by(self, principal: str, scope: str) -> list[Assignment] | Gap:
        if isinstance(found := self.assignments_at(scope), Gap):
            return found
        key = ids.normalize(scope)
        own = (each for each in found if each.grant.principal == principal)
        return [each for each in own if each.grant.scope == key or not ids.contains(key, each.grant.scope)]

    def meaning_of(self, guid: str) -> IdMeaning | Gap:
        # `az role assignment list` names a service principal by its client id.
        for object_id, principal in self._exports.principals.items():
            if principal.app_id == guid != object_id:
                return IdMeaning(IdKind.CLIENT_ID, principal.name, service_principal=object_id)
        return Gap(DIRECTORY, "files cannot show whose id that is")

    def locks_at(self, scope: str) -> list[ManagementLock] | Gap:
        return Gap("management locks", "files cannot show them")
