"""The settings that hold changes back. The store keeps a copy, so that every user of it obeys them."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.settings import Exemption, ObjectId, Settings

# Stands for the origin of what was stored before origins were.
EARLIER_RELEASE = "an earlier release"
_ORIGINS_KEPT = 200


class Restrictions(Struct, frozen=True):
    """Each field can only forbid, so whoever writes the store gains nothing by it."""

    enabled: bool = True
    exemptions: tuple[Exemption, ...] = ()
    own_principals: tuple[ObjectId, ...] = ()
    protected_principals: tuple[ObjectId, ...] = ()
    # The settings files and variables that have switched changes off.
    switched_off_by: tuple[str, ...] = ()
    # What each settings file has added, so that one cannot take away another's. The latest comes last.
    by_origin: tuple[tuple[str, "Restrictions"], ...] = ()


class Switch(NamedTuple):
    """`changes.enabled`, where a file or a variable states it."""

    origin: str
    is_on: bool


class SettingsOrigin(NamedTuple):
    """Where a run's settings come from."""

    # The same from any folder.
    name: str
    switches: Sequence[Switch]
    is_file: bool
    is_program: bool
    # A file that nobody named adds to what the store remembers of it, and takes nothing away.
    is_found: bool = False


def restrictions_of(settings: Settings) -> Restrictions:
    changes = settings.changes
    return Restrictions(changes.enabled, settings.exemptions, settings.own_principals, changes.protected_principals)


def combined(one: Restrictions, other: Restrictions) -> Restrictions:
    return Restrictions(
        one.enabled and other.enabled,
        tuple(dict.fromkeys((*one.exemptions, *other.exemptions))),
        tuple(dict.fromkeys((*one.own_principals, *other.own_principals))),
        tuple(dict.fromkeys((*one.protected_principals, *other.protected_principals))),
    )


def restricted(settings: Settings, by: Restrictions) -> Settings:
    changes = settings.changes
    return replace(
        settings,
        exemptions=(*settings.exemptions, *by.exemptions),
        own_principals=(*settings.own_principals, *by.own_principals),
        changes=replace(
            changes,
            enabled=changes.enabled and by.enabled,
            protected_principals=(*changes.protected_principals, *by.protected_principals),
        ),
    )


def switched(stored: Restrictions, switches: Sequence[Switch]) -> Restrictions:
    """Only whatever switched changes off can switch them on again, and only by saying so."""
    holding = set(stored.switched_off_by) or (set() if stored.enabled else {EARLIER_RELEASE})
    holding -= {each.origin for each in switches if each.is_on}
    holding |= {each.origin for each in switches if not each.is_on}
    return replace(stored, enabled=not holding, switched_off_by=tuple(sorted(holding)))


def shares_of(stored: Restrictions) -> dict[str, Restrictions]:
    whole = Restrictions(True, stored.exemptions, stored.own_principals, stored.protected_principals)
    return dict(stored.by_origin) or ({} if whole == Restrictions() else {EARLIER_RELEASE: whole})


def with_share(stored: Restrictions, origin: str, share: Restrictions) -> Restrictions:
    share, shares = replace(share, enabled=True), shares_of(stored)
    if shares.get(origin, Restrictions()) == share:
        return stored
    shares.pop(origin, None)
    if shares.get(EARLIER_RELEASE) == share:
        del shares[EARLIER_RELEASE]
    kept = [*shares.items(), *([] if share == Restrictions() else [(origin, share)])][-_ORIGINS_KEPT:]
    return replace(
        stored,
        exemptions=tuple(dict.fromkeys(item for _, each in kept for item in each.exemptions)),
        own_principals=tuple(dict.fromkeys(item for _, each in kept for item in each.own_principals)),
        protected_principals=tuple(dict.fromkeys(item for _, each in kept for item in each.protected_principals)),
        by_origin=tuple(kept),
    )
