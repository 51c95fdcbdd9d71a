"""`doctor`: tries each permission, source and channel that the settings need. It changes nothing in Azure."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reconciler.azure import probes
from reconciler.azure.reader import is_refusal, lacks_pim_licence
from reconciler.azure.writer import Writer
from reconciler.evidence.claims.known_sources import last_catalog
from reconciler.evidence.claims.listing import read_state
from reconciler.evidence.claims.states import is_selected
from reconciler.evidence.live.from_azure import AzureLive
from reconciler.ledger import watch
from reconciler.model import ids, roles, shell
from reconciler.model.alerts import Channel
from reconciler.model.errors import ReadError, ReconcilerError
from reconciler.model.findings import Kind
from reconciler.model.ledger import targets_of
from reconciler.model.live import Target
from reconciler.model.settings import SCHEDULED, Settings
from reconciler.model.states import UNKNOWN_SIZE, StateRecord, StateStatus, matches
from reconciler.model.text import counted
from reconciler.notify.notifier import failure_of
from reconciler.store.store import Store
from reconciler.terraform.sources import StateSource
from reconciler.transport.parallel import parallel_map

EVENT_FUNCTION = "role_event"
_READ_EVENTS = "Microsoft.EventGrid/eventSubscriptions/read"
_READ_PERMISSIONS = "Microsoft.Authorization/permissions/read"


class Check(Struct, frozen=True):
    name: str
    # A warning is for what the reconciler works without.
    status: Literal["ok", "warning", "failed"]
    detail: str = ""
    # The exact grant or setting that is missing.
    fix: str | None = None

    @property
    def failed(self) -> bool:
        return self.status == "failed"


@dataclass(frozen=True)
class Doctor:
    settings: Settings
    store: Store
    sources: Callable[[], Sequence[StateSource]]
    azure: AzureLive
    writer: Writer
    channels: Sequence[Channel]
    now: datetime
    # Only a deployed reconciler has a queue, and gets events.
    probe_queue: Callable[[], None] | None
    platform_signs_in: Callable[[], bool]

    def examine(self) -> list[Check]:
        try:
            caller = self.azure.reader.api.caller()
        except ReadError as error:
            signed_in, who = [Check("sign-in", "failed", str(error), error.fix or None)], "<object id>"
        else:
            who = caller.oid or "<object id>"
            signed_in = [
                Check("sign-in", "ok", caller.label),
                *self._scopes(who),
                self._directory(who),
                *self._changes(),
            ]
        return [*signed_in, *self._states(who), *self._storage(who), *self._channels(), *self._pages()]

    def _scopes(self, who: str) -> Iterator[Check]:
        planned = self.azure.plan(self.settings.scopes, self.now, inherited=False)
        named = list(self.settings.scopes)
        # Rights pass down, so below a named scope one subscription stands for the rest.
        below = [
            next((t.scope for t in entry.targets if ids.is_subscription(t.key)), None) for entry in planned.values()
        ]
        for scope in dict.fromkeys(filter(None, (*named, *below))):
            yield from self._lacking(scope, who, probes.probes_for(scope, self.now)) or [
                Check(f"reading {scope}", "ok")
            ]
        yield from self._groups_above(list(filter(None, (*named, *below))), who)
        if not named:
            yield from (
                Check("scopes", "failed", str(gap), "set `scopes`") for gap in watch.gaps_of(list(planned.values()))
            )
        if self.probe_queue:
            yield from self._events(
                [each for each in targets_of(planned.values()) if ids.is_subscription(each.key)], who
            )

    def _groups_above(self, scopes: Sequence[str], who: str) -> Iterator[Check]:
        """A deployment stack there can own what lies below."""
        known = set(map(ids.normalize, (*scopes, *self.settings.owners.skip_groups)))
        inherited = self.azure.plan(scopes, self.now, inherited=True).values() if scopes else ()
        for target in targets_of(inherited):
            if target.via and target.key not in known:
                # A role on `/` can deploy at any group, and the root group has the tenant's id for a name.
                is_top = target.key == ids.TENANT
                group = ids.tidy(ids.MANAGEMENT_GROUPS + self.azure.reader.api.caller().tid) if is_top else target.scope
                for check in self._lacking(group, who, probes.template_probes(group))[:1]:
                    way = f'list "{target.scope}" in owners.skip_groups'
                    yield replace(check, fix=check.fix and f"{way}, or {check.fix}")

    def _lacking(self, scope: str, who: str, needed: Iterable[probes.Probe]) -> list[Check]:
        def tried(probe: probes.Probe) -> Check | None:
            try:
                probes.try_probe(self.azure.reader.api, probe)
            except ReadError as error:
                if lacks_pim_licence(error):
                    return None
                lost = f" It is needed only for {probe.optional_for}." if probe.optional_for else ""
                fix = _grant(probe.action, who, "Reader", scope) if is_refusal(error) else None
                return Check(f"{probe.action} on {scope}", "warning" if lost else "failed", f"{error}.{lost}", fix)
            return None

        return list(filter(None, parallel_map(tried, list(needed))))

    def _events(self, subscriptions: Sequence[Target], who: str) -> list[Check]:
        def tried(target: Target) -> Check | None:
            try:
                if probes.sends_role_events(self.azure.reader.api, target.scope, EVENT_FUNCTION):
                    return None
            except ReadError as error:
                fix = _grant(_READ_EVENTS, who, "Reader", target.scope) if error.status == 403 else None
                return Check(f"{_READ_EVENTS} on {target.scope}", "warning", str(error), fix)
            detail = "it sends no events, so changes there wait for the hourly scan"
            return Check(f"events from {target.scope}", "warning", detail, "apply the module again, with events on")

        silent = list(filter(None, parallel_map(tried, subscriptions)))
        return silent or [Check("events", "ok", f"from {counted(len(subscriptions), 'subscription')}")]

    def _directory(self, who: str) -> Check:
        problem = self.azure.directory([who])[0].problem
        if not problem:
            return Check("the directory", "ok")
        removal = self.settings.changes.remove
        is_needed = removal is not None and (
            Kind.ORPHANED in removal.kinds or SCHEDULED in removal.kinds or not self.settings.changes.trusted_creators
        )
        detail = f"{problem}. Without it there are no names, no orphans, and no creator is known to be a person"
        fix = (
            f"grant {who} the Microsoft Graph permission Directory.Read.All"
            + (". If it has that, wait: the app's token is cached for up to 24 hours" if self.probe_queue else "")
            if self.azure.graph
            else "set `graph` and `graph_endpoint`"
        )
        return Check("the directory", "failed" if is_needed else "warning", detail, fix)

    def _changes(self) -> Iterator[Check]:
        changes = self.settings.changes
        needs = [(scope, roles.DELETE_ASSIGNMENTS) for scope in (changes.remove.scopes if changes.remove else ())]
        swaps = changes.remove.scopes if changes.remove and Kind.REPLACED in changes.remove.kinds else ()
        needs += [(scope, roles.WRITE_ASSIGNMENTS) for scope in (*swaps, *(changes.tag.scopes if changes.tag else ()))]
        for scope, action in dict.fromkeys(needs) if changes.enabled else ():
            who, detail = "<the writer>", "the identity that makes changes may not"
            try:
                who = self.writer.api.caller().oid
                if self.writer.may(action, scope):
                    yield Check(f"{action} on {scope}", "ok")
                    continue
            except ReadError as error:
                action, detail = _READ_PERMISSIONS, str(error)
            yield Check(f"{action} on {scope}", "failed", detail, f"add {action} to the role that {who} has on {scope}")

    def _states(self, who: str) -> list[Check]:
        try:
            sources = self.sources()
        except ReconcilerError as error:
            return [Check("states", "failed", str(error))]
        none = Check("states", "failed", "no source is set", "set `states.sources`, or give --state")
        lost = {key: each for key, each in last_catalog(self.store).states.items() if each.is_lost}
        vanished = (each for each in lost.values() if each.status is StateStatus.VANISHED)
        checks = list(parallel_map(lambda source: self._source(source, who, lost), sources)) or [none]
        return [*checks, *(Check(f"the state {each.name}", "failed", each.problem) for each in vanished)]

    def _source(self, source: StateSource, who: str, lost: Mapping[str, StateRecord]) -> Check:
        """`lost` has the states that the last scan could not read."""
        name = f"states in {source.name}"
        try:
            files = [file for file in source.files() if is_selected(file.name, self.settings.states)]
            # Reading every state would take as long as a first scan.
            again = (
                read_state(source, each, lost[each.location], all_subscriptions=False)
                for each in files
                if each.location in lost
            )
            unreadable = [each for each in again if isinstance(each, StateRecord) and each.is_lost]
            if hidden := [file for file in files if file.problem] or unreadable:
                more = f" (and {counted(len(hidden) - 1, 'more state')})" if hidden[1:] else ""
                return Check(name, "failed", f"{hidden[0].name}: {hidden[0].problem}{more}")
            if smallest := min((file for file in files if file.size), key=lambda file: file.size, default=None):
                # Only a whole state shows whether its key is at hand.
                source.read(smallest, None if smallest.size <= UNKNOWN_SIZE else 1)
        except ReadError as error:
            lacks_role = source.remote and error.code == "AuthorizationPermissionMismatch"
            return Check(
                name,
                "failed",
                str(error),
                _storage_grant(who, "Storage Blob Data Reader", source.name) if lacks_role else None,
            )
        except ReconcilerError as error:
            return Check(name, "failed", str(error))
        changes = self.settings.changes
        if changes.remove and any(
            each.hides_locks and not matches(each.name, changes.accept_unseen_locks) for each in files
        ):
            detail = "their locks cannot be seen, so nothing that they reach is removed unattended"
            return Check(name, "warning", detail, "list them in changes.accept_unseen_locks")
        return (
            Check(name, "ok", counted(len(files), "file"))
            if files
            else Check(name, "warning", "it contains no state, so every scan is partial")
        )

    def _storage(self, who: str) -> Iterator[Check]:
        if not self.store.persistent:
            yield Check("the store", "warning", "none is set, so nothing is recorded", "set `store`, or give --store")
        else:
            try:
                with self.store.lease("doctor", wait_seconds=5):
                    damaged = [*self.store.ledgers()[1], *self.store.journal_pages()[1], *self.store.all_delivered()[1]]
                yield from [Check("the store", "failed", gap.reason) for gap in damaged] or [Check("the store", "ok")]
            except ReconcilerError as error:
                fix = (
                    f"give {who} Storage Blob Data Contributor on {self.store.location}"
                    if "Permission" in str(error)
                    else None
                )
                yield Check("the store", "failed", str(error), fix)
        if self.probe_queue:
            try:
                self.probe_queue()
                yield Check("the queue", "ok")
            except ReadError as error:
                yield Check(
                    "the queue", "failed", str(error), f"give {who} Storage Queue Data Contributor on the app's storage"
                )

    def _channels(self) -> Iterator[Check]:
        if not self.channels:
            yield Check("alerts", "warning", "no channel is set up", "set RECONCILER_TEAMS_WEBHOOK, or `email.to`")
        for channel in self.channels:
            try:
                probed = channel.probe()
                if failure := failure_of(channel, self.store):
                    yield Check(
                        failure.subject, "failed", failure.reason, "fix the error above; the next `notify` tries again"
                    )
                else:
                    yield Check(f"channel {channel.name}", "ok", probed)
            except ReconcilerError as error:
                yield Check(f"channel {channel.name}", "failed", str(error))

    def _pages(self) -> Iterator[Check]:
        name = "the signed-in report"
        if not (self.probe_queue and self.settings.sign_in):
            return
        try:
            if self.platform_signs_in():
                yield Check(name, "ok", self.settings.links.report or "")
            else:
                detail = "App Service authentication is off, so the pages are not served"
                yield Check(name, "failed", detail, "turn on App Service authentication, and restart the app")
        except ReadError as error:
            detail = f"the pages are not served until App Service authentication is known to be on: {error}"
            yield Check(name, "failed", detail, "let the app reach its own address")


def _grant(action: str, who: str, role: str, scope: str) -> str:
    command = shell.bash("az", "role", "assignment", "create", "--assignee", who, "--role", role, "--scope", scope)
    return f"add {action} to the identity's role, or run: {command}"


def _storage_grant(who: str, role: str, source_name: str) -> str:
    account, _, path = source_name.partition("/")
    container = f"/blobServices/default/containers/{path.partition('/')[0]}" if path else ""
    command = shell.bash("az", "role", "assignment", "create", "--assignee", who, "--role", role, "--scope")
    account_id = shell.bash("az", "storage", "account", "show", "--name", account, "--query", "id", "-o", "tsv")
    return f'{command} "$({account_id})"' + (shell.bash(container) if container else "")
