"""The settings that hold changes back. The store keeps a copy, for commands that are given no settings file."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.settings import Exemption, ObjectId, Settings

_ORIGINS_KEPT = 20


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


def restrictions_of(settings: Settings) -> Restrictions:
    changes = settings.changes
    return Restrictions(changes.enabled, settings.exemptions, settings.own_principals, changes.protected_principals)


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


def switched(stored: Restrictions, switch: Switch | None) -> Restrictions:
    """Only whatever switched changes off can switch them on again, and only by saying so."""
    if switch is None:
        return stored
    if switch.is_on:
        others = tuple(each for each in stored.switched_off_by if each != switch.origin)
        return replace(stored, enabled=not others, switched_off_by=others)
    return replace(stored, enabled=False, switched_off_by=tuple(sorted({*stored.switched_off_by, switch.origin})))


def with_share(stored: Restrictions, origin: str, settings: Settings) -> Restrictions:
    share, shares = replace(restrictions_of(settings), enabled=True), dict(stored.by_origin)
    if shares.get(origin) == share:
        return stored
    shares.pop(origin, None)
    kept = [*shares.items(), *([] if share == Restrictions() else [(origin, share)])][-_ORIGINS_KEPT:]
    return replace(
        stored,
        exemptions=tuple(dict.fromkeys(item for _, each in kept for item in each.exemptions)),
        own_principals=tuple(dict.fromkeys(item for _, each in kept for item in each.own_principals)),
        protected_principals=tuple(dict.fromkeys(item for _, each in kept for item in each.protected_principals)),
        by_origin=tuple(kept),
    )
