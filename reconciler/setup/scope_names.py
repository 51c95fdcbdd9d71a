"""Turns what people write for a scope into its id. A bare GUID may be a subscription's or a management group's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from reconciler.evidence.live.source import LiveSource
from reconciler.model import ids
from reconciler.model.errors import InputError, ReadError, ReconcilerError
from reconciler.model.filters import is_scope_name, scope_named
from reconciler.model.hierarchy import groups_among
from reconciler.model.settings import Settings
from reconciler.setup.settings_loader import SettingsLoader
from reconciler.store.store import Store

if TYPE_CHECKING:
    from reconciler.evidence.live.from_azure import AzureLive


@dataclass
class ScopeNames:
    """Each method that learns something gives the settings as they are with it."""

    loader: SettingsLoader
    store: Callable[[], Store]
    # The names of the scopes that the store has, by id.
    recorded: Callable[[], dict[str, str]]
    azure: Callable[[], AzureLive]
    # None where Azure itself is read.
    exports: Callable[[], LiveSource] | None
    _asked: set[str] = field(default_factory=set)

    def watched(self, settings: Settings) -> dict[str, str]:
        """Those of the settings and of the store's last scans, for `scope_named`. Their names are not known."""
        return dict.fromkeys((*settings.scopes, *self._scanned()), "")

    def with_scopes(self, given: Sequence[str]) -> Settings:
        """Takes ids and names. Exported files have no names, but an earlier scan may have."""
        if wanted := list(filter(is_scope_name, given)):
            try:
                names = self._in_exports(self.exports(), wanted) if self.exports else self.azure().scope_names()
            except ReadError as error:
                problem = f"is not a scope, and Azure could not be asked for that name: {error}"
                raise InputError(f"{wanted[0]!r} {problem}") from None
            given = [scope_named(each, names) if each in wanted else each for each in given]
        self.loader.flags["scopes"] = tuple(given)
        return self.after_asking(self.loader.load())

    def as_the_store_knows(self, settings: Settings) -> Settings:
        """Even a command that reads only the store goes by exemptions and routes, so for those it asks Azure."""
        if not self.loader.guids.seen:
            return settings
        settings = self._with_groups(settings, scanned := self._scanned())
        choosing = [each.scope or "" for each in settings.exemptions]
        choosing += (scope for route in settings.routes for scope in route.scopes)
        unplaced = self.loader.guids.seen & set(map(ids.last_segment, choosing)) - set(map(ids.last_segment, scanned))
        return self.after_asking(settings) if unplaced else settings

    def after_asking(self, settings: Settings, *, must_know: bool = False) -> Settings:
        """Asks which bare GUIDs are management groups. A scan goes on without the answer, and reports what it lacks."""
        guids = self.loader.guids
        if unsure := guids.seen - guids.groups - self._asked:
            try:
                found = self._in_exports(self.exports(), unsure) if self.exports else self.azure().groups_among(unsure)
            except ReadError:
                if must_know:
                    raise
                return settings
            self._asked |= unsure
            return self._with_groups(settings, found)
        return settings

    def _scanned(self) -> list[str]:
        # Whatever needs the store says why it cannot be read.
        with suppress(ReconcilerError):
            return [target.scope for entry in self.store().watch.read().values() for target in entry.targets]
        return []

    def _in_exports(self, exports: LiveSource, wanted: Iterable[str]) -> dict[str, str]:
        groups = (each for each in map(ids.group_named, wanted) if each and exports.covers(ids.normalize(each)))
        return dict.fromkeys(groups, "") | self.recorded()

    def _with_groups(self, settings: Settings, scopes: Iterable[str]) -> Settings:
        guids = self.loader.guids
        if found := guids.seen & {ids.last_segment(group) for group in groups_among(scopes)}:
            guids.groups |= found
            return self.loader.load()
        return settings
