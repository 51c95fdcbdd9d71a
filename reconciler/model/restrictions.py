"""The settings that hold changes back. The store keeps a copy, for commands that are given no settings file."""

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.settings import Exemption, ObjectId, Settings


class Restrictions(Struct, frozen=True):
    """Each field can only forbid, so whoever writes the store gains nothing by it."""

    enabled: bool = True
    exemptions: tuple[Exemption, ...] = ()
    own_principals: tuple[ObjectId, ...] = ()
    protected_principals: tuple[ObjectId, ...] = ()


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
