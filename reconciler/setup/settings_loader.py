"""Reads the settings from their file, the environment and the flags, and knows where they came from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reconciler.model import limits, urls
from reconciler.model.changes import key_for
from reconciler.model.errors import InputError, ReadError
from reconciler.model.restrictions import Switch, restrictions_of
from reconciler.model.settings import Settings
from reconciler.setup import found_settings
from reconciler.setup.settings_parser import (
    PREFIX,
    BareGuids,
    document_of,
    parse_settings,
    parse_toml,
    setting_keys,
    variable_for,
)
from reconciler.transport.files import display_name, read_input, to_utf8

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


from reconciler.logs import log
from reconciler.model.restrictions import SettingsOrigin

CONFIG_VARIABLE = "RECONCILER_CONFIG"
_SWITCH_VARIABLE = variable_for("changes.enabled")
_OTHER_VARIABLES = (
    "CONFIG",
    "FIND_CONFIG",
    "TEAMS_WEBHOOK",
    "SMTP_PASSWORD",
    "SCAN_SCHEDULE",
    "NOTIFY_SCHEDULE",
    "REMEDIATE_SCHEDULE",
)


class SettingsLoader:
    """`config` is a path or a blob URL, and `given` a program's own settings. `flags` overrides by dotted key."""

    def __init__(
        self,
        config: str | None,
        given: Settings | None,
        environment: Mapping[str, str],
        flags: Mapping[str, Any],
        credential: Callable[[], TokenCredential],
        on_found: Callable[[Path], None] | None = None,
    ) -> None:
        """Only with `on_found` is a file looked for where none is named."""
        self.flags = dict(flags)
        self._config = None if given else config or environment.get(CONFIG_VARIABLE)
        self.found = found_settings.find_settings(environment) if on_found and not (given or self._config) else None
        if on_found and self.found:
            self._config = str(self.found)
            on_found(self.found)
        self._has_found_store = False
        self.guids = BareGuids()
        self._given = given
        self._environment = environment
        self._credential = credential
        self._switches: list[Switch] = []
        self._piped_config: bytes | None = None

    def load(self) -> Settings:
        name = display_name(urls.without_query(self._config or "the settings"))
        try:
            document = (
                parse_toml(self._read_config(self._config)) if self._config else document_of(self._given or Settings())
            )
        except (ValueError, ReadError) as error:
            raise InputError(f"{name}: {error}") from None
        settings = parse_settings(document, name, self._environment, self.flags, self.guids)
        if self.found:
            found_settings.check_found(self.found, document, settings.arm_endpoint)
            store, sources = (not self._is_overridden(key) for key in ("store", "states.sources"))
            settings = found_settings.with_paths_from(self.found.parent, settings, store=store, sources=sources)
            # Printed commands name that very store with --store.
            own = found_settings.store_at(self.found.parent, document.get("store"))
            self._has_found_store = own is not None and own == found_settings.store_at(Path.cwd(), settings.store)
        is_on, self._switches = settings.changes.enabled, []
        if self._environment.get(_SWITCH_VARIABLE, "").strip():
            self._switches.append(Switch(_SWITCH_VARIABLE, is_on))
        in_file = document.get("changes", {}).get("enabled")
        if in_file is not None and (not self._switches or in_file is is_on):
            self._switches.append(Switch(self._name, is_on))
        return settings

    @property
    def origin(self) -> SettingsOrigin:
        return SettingsOrigin(self._name, self._switches, bool(self._config), bool(self._given), bool(self.found))

    def check_source(self, location: str, settings: Settings) -> None:
        """A store names the sources of its last scan, and one that a found file chose may have come with that file."""
        is_safe = location in settings.states.sources or found_settings.is_safe_source(location, settings.arm_endpoint)
        if self.found and self._has_found_store and not is_safe:
            problem = f"store may not be one that was scanned with {urls.without_query(location)}"
            raise found_settings.refusal(self.found, [problem])

    def check_unattended(self, settings: Settings) -> None:
        """Its states and scopes would choose what the opt-ins of the environment reach."""
        if self.found and (settings.changes.remove or settings.changes.tag):
            raise found_settings.refusal(
                self.found, ["scopes and states may not be used with changes.remove or changes.tag"]
            )

    @property
    def path(self) -> str:
        """For a command that adds to it."""
        if not self._config or urls.is_url(self._config) or not Path(self._config).is_file():
            raise InputError(
                "An exemption goes into the settings file: run `rbac-reconciler init`, or give its path as --config."
            )
        return self._config

    def warn_of_unknown_variables(self, settings: Settings) -> None:
        known = {*map(variable_for, setting_keys()), *(PREFIX + name for name in _OTHER_VARIABLES)}
        known |= {route.webhook_env or "" for route in settings.routes}
        for name in sorted(self._environment):
            if name.startswith(PREFIX) and name not in known:
                log.warning("%s is not a setting, and is ignored", name)

    def _is_overridden(self, key: str) -> bool:
        return bool(self.flags.get(key) or self._environment.get(variable_for(key), "").strip())

    @property
    def _name(self) -> str:
        if not self._config:
            # A program has no name, so each set of restrictions stands by itself and no other replaces it.
            given = self._given
            return f"a Python program ({key_for(restrictions_of(given))})" if given else "the environment"
        return urls.without_query(self._config) if urls.is_url(self._config) else str(Path(self._config).absolute())

    def _read_config(self, location: str) -> bytes:
        if not urls.is_url(location):
            # A pipe can be read only once.
            if self._piped_config is None and not Path(location).is_file():
                self._piped_config = read_input(location, limits.SETTINGS)
            return read_input(location, limits.SETTINGS) if self._piped_config is None else self._piped_config
        from reconciler.transport.blob_reader import download_blob
        from reconciler.transport.blobs import blob_service, parse_blob_url

        url = parse_blob_url(location)
        service = blob_service(url, self._credential, {})
        if not url.path:
            raise ReadError("the URL names no blob", status=400)
        return to_utf8(download_blob(service, f"{url.container}/{url.path}", limit=limits.SETTINGS).data)
