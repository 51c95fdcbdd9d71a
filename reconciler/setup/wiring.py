"""Constructs the clients and the steps from the settings, and decides nothing. SDKs are imported on first use."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from reconciler.azure.exports import Exports
from reconciler.changes import policy
from reconciler.evidence.claims.index import StateIndex
from reconciler.evidence.claims.known_sources import last_catalog, other_sources
from reconciler.evidence.live.source import ExportedLive, LiveSource
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import urls
from reconciler.model.alerts import Channel
from reconciler.model.errors import InputError
from reconciler.model.progress import Progress, silently
from reconciler.model.report import Report
from reconciler.model.settings import Settings, StateSettings
from reconciler.notify.creators import CreatorMailer
from reconciler.notify.news import send_news
from reconciler.notify.notifier import Notifier
from reconciler.review.check import Checker
from reconciler.review.explain import Explainer
from reconciler.review.reading import ReviewReader, store_for_review
from reconciler.scan.gathering import Gatherer
from reconciler.scan.jobs import Worker
from reconciler.scan.planning import with_last_scopes
from reconciler.scan.scanner import Scanner
from reconciler.scan.scheduling import Scheduler
from reconciler.setup.locations import StateSourceOpener, open_store
from reconciler.setup.scope_names import ScopeNames
from reconciler.setup.settings_loader import SettingsLoader
from reconciler.store.backend import NoBackend
from reconciler.store.store import Store
from reconciler.terraform.sources import StateSource
from reconciler.transport.clock import ServiceClock
from reconciler.transport.files import STANDARD_INPUT, replace_file

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

    from reconciler.adopt.adopter import Adopter
    from reconciler.adopt.fixing import Fixer
    from reconciler.azure.app_service import AppServiceAuthentication
    from reconciler.azure.credentials import SharedTokens
    from reconciler.azure.writer import Writer
    from reconciler.changes.changer import Changer
    from reconciler.changes.remediate import Remediation
    from reconciler.evidence.claims.outlines import Outlines
    from reconciler.evidence.live.from_azure import AzureLive
    from reconciler.model.plans import Plan
    from reconciler.scan.access.lister import AccessLister, Locate
    from reconciler.scan.early import EarlyScanner
    from reconciler.setup.doctor import Doctor
    from reconciler.store.queue import JobQueue

# A token for one cloud is never sent to another's Graph.
_GRAPH_FOR = {
    "management.azure.com": "https://graph.microsoft.com",
    "management.usgovcloudapi.net": "https://graph.microsoft.us",
    "management.chinacloudapi.cn": "https://microsoftgraph.chinacloudapi.cn",
}


@dataclass(frozen=True)
class ApiOverrides:
    """What a Python program passes in the place of what would be built here."""

    settings: Settings | None = None
    sources: Sequence[StateSource] = ()
    channels: Sequence[Channel] = ()
    credential: TokenCredential | None = None


class Wiring:
    """All that one run, or one worker, is built from."""

    def __init__(
        self,
        *,
        config: str | None = None,
        flags: Mapping[str, Any] | None = None,
        live: Sequence[str] = (),
        environment: Mapping[str, str] = os.environ,
        clock: Callable[[], datetime] | None = None,
        progress: Progress = silently,
        given: ApiOverrides | None = None,
        on_found: Callable[[Path], None] | None = None,
    ) -> None:
        """`flags` overrides settings by dotted key. `live` names export files to read instead of Azure.

        With `on_found`, a settings file is looked for where none is named.
        """
        self.environment = environment
        self._service_clock = clock if isinstance(clock, ServiceClock) else ServiceClock()
        self.clock = clock or self._service_clock
        self._given = given or ApiOverrides()
        self._live = live
        self._progress = progress
        self._loader = SettingsLoader(
            config, self._given.settings, environment, flags or {}, lambda: self.credential, on_found
        )
        exports = (lambda: self.source) if live else None
        self._names = ScopeNames(self._loader, lambda: self.store, self.recorded_names, lambda: self.azure, exports)
        self.settings = self._loader.load()
        self._loader.warn_of_unknown_variables(self.settings)
        self.settings = self._names.as_the_store_knows(self.settings)

    def read_settings(self) -> Settings:
        return self._loader.load()

    def name_scopes(self, given: Sequence[str]) -> None:
        self.settings = self._names.with_scopes(given)

    def watched_scopes(self) -> dict[str, str]:
        return self._names.watched(self.settings)

    def recorded_names(self) -> dict[str, str]:
        """Of the scopes that the store has, if there is one."""
        return StoreSnapshot(self.store, self.settings, self.clock()).scope_names

    def _tell_groups_from_subscriptions(self, *, must_know: bool = False) -> None:
        self.settings = self._names.after_asking(self.settings, must_know=must_know)

    @property
    def settings_file(self) -> str:
        return self._loader.path

    def replace_settings(self, data: bytes) -> None:
        """From then on the store holds changes back by them, too."""
        replace_file(self.settings_file, data)
        self.settings = self.read_settings()
        self.share_restrictions()

    @cached_property
    def credential(self) -> SharedTokens:
        from reconciler.azure.credentials import SharedTokens, signed_in_identity

        return SharedTokens(self._given.credential) if self._given.credential else signed_in_identity()

    def _credential_for(self, audience: str) -> TokenCredential:
        self.credential.expect(audience)
        return self.credential

    @cached_property
    def store(self) -> Store:
        return Store(open_store(self.settings.store, self._credential_for, self._service_clock))

    def stored(self, *, must_exist: bool = True) -> Store:
        """The store, for a command that is of no use without one."""
        location = self.settings.store
        if not location:
            raise InputError("This needs a store: give --store, or set `store` or RECONCILER_STORE.")
        if must_exist and not urls.is_url(location) and not Path(location).expanduser().is_dir():
            raise InputError(f"{location}: there is no store here. `rbac-reconciler scan --store` makes one.")
        return self.store

    def records(self) -> StoreSnapshot:
        return StoreSnapshot(self.stored(), self.settings, self.clock())

    @cached_property
    def state_sources(self) -> list[StateSource]:
        """Those of the settings or flags, or else those that the store was last scanned with."""
        given = self.settings.states.sources
        if not given:
            given = tuple(each for each in self.store.catalog.read().sources if each != STANDARD_INPUT)
        return [self.open_source(source) for source in dict.fromkeys(given)]

    @cached_property
    def azure(self) -> AzureLive:
        return self._azure_live(self.store)

    def _azure_live(self, store: Store, cache: Store | None = None) -> AzureLive:
        from reconciler.azure.api import Api
        from reconciler.azure.graph import Graph
        from reconciler.azure.reader import Reader
        from reconciler.evidence.live.from_azure import AzureLive
        from reconciler.evidence.live.lookups import CachedLookups

        settings = self.settings
        reader = Reader(Api(settings.arm_endpoint, self._credential_for(settings.arm_endpoint), self._service_clock))
        endpoint = settings.graph_endpoint or _GRAPH_FOR.get(urlsplit(settings.arm_endpoint).hostname or "")
        graph = Graph(Api(endpoint, self._credential_for(endpoint))) if endpoint and settings.graph else None
        return AzureLive(reader, graph, CachedLookups(reader, store, cache, settings.owners.skip_groups))

    @cached_property
    def source(self) -> LiveSource:
        return ExportedLive(Exports(self._live, self._progress)) if self._live else self.azure

    @cached_property
    def index(self) -> StateIndex:
        sources, patterns = self.state_sources, self.settings.states
        if patterns == StateSettings():
            # The last scan's sources come with its patterns.
            patterns = self.store.catalog.read().patterns
        displaced = other_sources(last_catalog(self.store), sources)
        return StateIndex(self.store, sources, patterns, progress=self._progress, displaced=displaced)

    @cached_property
    def scanner(self) -> Scanner:
        self._tell_groups_from_subscriptions()
        return Scanner(self.settings, self.store, self.index, self.source, self.clock, self._progress)

    @cached_property
    def checker(self) -> Checker:
        return Checker(self._review_reader, self.settings)

    @cached_property
    def explainer(self) -> Explainer:
        self._tell_groups_from_subscriptions()
        return Explainer(self._review_reader, self.settings.scopes, lambda: self.store.ledgers()[0])

    @cached_property
    def channels(self) -> list[Channel]:
        from reconciler.notify.channels.configured import channels_for

        return list(self._given.channels) or channels_for(self.settings, self.environment, lambda: self.credential)

    @cached_property
    def notifier(self) -> Notifier:
        mailer = self._creator_mailer() if self.settings.alerts.tell_creator else None
        return Notifier(self.settings, self.stored(), self.channels, self.clock, mailer)

    def _creator_mailer(self) -> CreatorMailer:
        from reconciler.notify.channels.configured import mailer_to

        return CreatorMailer(
            self.settings,
            self.stored(),
            lambda user: graph.people.contact_of(user) if (graph := self.azure.graph) else None,
            lambda address: mailer_to(address, self.settings.email, self.environment, lambda: self.credential),
        )

    def changer(self, *, deployed: bool = False, stop: threading.Event | None = None) -> Changer:
        from reconciler.changes.changer import Changer
        from reconciler.changes.examinations import Examiner

        store, origin = self.stored(), self._loader.origin
        self._tell_groups_from_subscriptions(must_know=True)
        settings, draft = policy.with_shared_restrictions(self.settings, origin, store), store.draft()
        indexes = policy.indexes_for_changes(settings, origin, store, draft, self.open_source, self._progress)
        azure = self._azure_live(draft, cache=Store(NoBackend()).draft())
        return Changer(
            Scanner(settings, store, indexes.recorded, self.azure, self.clock, self._progress),
            Examiner(Gatherer(settings, draft, indexes.widest, azure, self.clock, silently), azure),
            self.writer(deployed=deployed),
            lambda: policy.with_shared_restrictions(self.read_settings(), self._loader.origin, store),
            stop or threading.Event(),
        )

    def adopter(self) -> Adopter:
        need_the_parser()
        from reconciler.adopt.adopter import Adopter

        graph = None if self._live else self.azure.graph
        return Adopter(self.dry_scanner, self._progress, graph.people if graph else None)

    @cached_property
    def dry_scanner(self) -> Scanner:
        """It records nothing."""
        if not self.index.sources:
            raise InputError("This needs the states: give --state, or set `states.sources`.")
        return self._new_dry_scanner()

    def access_lister(self) -> AccessLister:
        from reconciler.scan.access.lister import AccessLister

        graph = None if self._live else self.azure.graph
        return AccessLister(self._new_dry_scanner(), graph.people if graph else None)

    def locator(self, repo: str, index: StateIndex) -> Locate:
        need_the_parser()
        from reconciler.code.locating import located_access
        from reconciler.code.repository import Repository
        from reconciler.evidence.claims.outlines import Outlines

        repository = Repository(repo)
        return lambda rows: located_access(rows, repository, Outlines(index, index.refresh(()).records))

    def _new_dry_scanner(self) -> Scanner:
        self._tell_groups_from_subscriptions()
        store = self.store.draft() if self.store.persistent else self.store
        source = self.source if self._live else self._azure_live(store)
        settings = self.settings if self._live else with_last_scopes(self.settings, store)
        return Scanner(settings, store, self._index_on(store), source, self.clock, self._progress)

    def _index_on(self, store: Store) -> StateIndex:
        return StateIndex(store, self.index.sources, self.index.patterns, progress=self._progress)

    def located(self, report: Report, repo: str | None) -> Report:
        if repo is None:
            return report
        need_the_parser()
        from reconciler.code.locating import located
        from reconciler.code.repository import Repository

        return located(report, Repository(repo), self._outlines_for(report))

    def fixer(self, report: Report, plans: Sequence[Plan], plan_text: bytes) -> Fixer:
        need_the_parser()
        from reconciler.adopt.fixing import Fixer

        return Fixer(report, self._outlines_for(report), self.source, self.clock(), plans, plan_text)

    def _outlines_for(self, report: Report) -> Outlines:
        from reconciler.evidence.claims.outlines import Outlines

        index = self._index_for_review()
        return Outlines(index, index.refresh(()).records if report.states else ())

    def share_restrictions(self) -> None:
        policy.share_restrictions(self.settings, self._loader.origin, self.store)

    def remediation(self, *, deployed: bool = False, stop: threading.Event | None = None) -> Remediation:
        from reconciler.changes.remediate import Remediation

        self._loader.check_unattended(self.settings)
        return Remediation(self.changer(deployed=deployed, stop=stop), has_channels=bool(self.channels))

    def writer(self, *, deployed: bool) -> Writer:
        """At the command line it has the person's own identity, whatever the settings name."""
        from reconciler.azure.api import Api
        from reconciler.azure.credentials import managed_identity
        from reconciler.azure.writer import Writer

        client_id = self.settings.changes.writer_client_id if deployed else None
        credential = managed_identity(client_id) if client_id else self.credential
        return Writer(Api(self.settings.arm_endpoint, credential), self.azure.reader)

    def doctor(self, *, deployed: bool = False) -> Doctor:
        from reconciler.setup.doctor import Doctor

        self._tell_groups_from_subscriptions()
        return Doctor(
            self.settings,
            self.store,
            lambda: self.state_sources,
            self.azure,
            self.writer(deployed=deployed),
            self.channels,
            self.clock(),
            self.queue.probe if deployed else None,
            self.authentication.is_on,
        )

    @cached_property
    def authentication(self) -> AppServiceAuthentication:
        from reconciler.azure.app_service import AppServiceAuthentication

        return AppServiceAuthentication(self.environment)

    def _review_reader(self) -> ReviewReader:
        return ReviewReader(
            self.source, self._index_for_review(), self.clock, self.store.location, portal=self.settings.links.portal
        )

    def _index_for_review(self) -> StateIndex:
        is_named = bool(self._loader.flags.get("states.sources"))
        store = store_for_review(self.store, self.index, names_states=is_named)
        return self.index if store is self.store else self._index_on(store)

    @cached_property
    def queue(self) -> JobQueue:
        from reconciler.store.queue import JobQueue

        return JobQueue(self.environment, lambda: self.credential)

    @cached_property
    def scheduler(self) -> Scheduler:
        # The app keeps what it builds here, so a guess would last.
        self._tell_groups_from_subscriptions(must_know=True)
        return Scheduler(self.settings, self.stored(must_exist=False), self.queue, self.clock)

    @cached_property
    def worker(self) -> Worker:
        scheduler = self.scheduler
        return Worker(self.scanner, scheduler, self._send_news)

    @cached_property
    def early_scanner(self) -> EarlyScanner:
        from reconciler.scan.early import EarlyScanner

        return EarlyScanner(self.scanner, self.azure, self.scheduler, self._send_news)

    def _send_news(self) -> None:
        send_news(self.notifier)

    def open_source(self, location: str) -> StateSource:
        self._loader.check_source(location, self.settings)
        own = self._given.sources
        return StateSourceOpener(self.settings, self.environment, self.store, self._credential_for, own)(location)


def need_the_parser() -> None:
    if not all(map(find_spec, ("tree_sitter", "tree_sitter_hcl", "yaml"))):
        raise InputError("Reading Terraform code needs an extra: add `[adopt]` to the install, as the README shows.")
