"""Every setting, with its default. docs/settings.md describes them."""

import re
from collections import Counter
from datetime import date, datetime, timedelta
from typing import Annotated, Literal, NewType

from msgspec import Meta, Struct

from reconciler.model import ids, urls
from reconciler.model.custom_roles import Permissions
from reconciler.model.findings import Kind, Severity
from reconciler.model.hierarchy import groups_among

# These are checked and tidied when the settings are read.
Scope = NewType("Scope", str)
Group = NewType("Group", str)
ObjectId = NewType("ObjectId", str)
Endpoint = NewType("Endpoint", str)
MailAddress = NewType("MailAddress", str)

Text = Annotated[str, Meta(min_length=1)]
Positive = Annotated[int, Meta(gt=0)]

PUBLIC_ARM = Endpoint("https://management.azure.com")
# Some tenants may have this many assignments in a subscription, and most the usual number.
LOWEST_LIMIT, USUAL_LIMIT = 4000, 5000
HISTORY_KEPT = timedelta(days=400)
VAULT_KEY = re.compile(r"(?P<vault>https?://[^/@?#]+)/keys/(?P<name>[A-Za-z0-9-]+)(?:/\w*)?")
MAIL_ADDRESS = re.compile(r"[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9.-]+")
_ORIGIN = re.compile(r"https?://[^/@?#\s]+", re.IGNORECASE)
UNATTENDED_REMOVAL = (Kind.REDUNDANT, Kind.ORPHANED, Kind.REPLACED)
CHANGEABLE = (*UNATTENDED_REMOVAL, Kind.BLOCKS_CREATE, Kind.UNMANAGED, Kind.BYPASSES_PIM)
NO_TEAM = "none"
# Stands among the kinds of `changes.remove` for the removals that people have scheduled.
SCHEDULED = "scheduled"
ADOPTABLE = (Kind.UNMANAGED, Kind.REDUNDANT, Kind.REPLACED, Kind.BLOCKS_CREATE, Kind.ROLE_UNMANAGED)


class SettingsTable(Struct, frozen=True, kw_only=True):
    def problems(self) -> list[tuple[str, str]]:
        """Keys that are wrong in combination, each with the cause."""
        return []


class StateSettings(SettingsTable, frozen=True, kw_only=True):
    sources: tuple[Text, ...] = ()
    include: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    ephemeral: tuple[Text, ...] = ()
    split: tuple[Text, ...] = ()


class EncryptionSettings(SettingsTable, frozen=True, kw_only=True):
    vault_keys: tuple[Endpoint, ...] = ()

    def problems(self) -> list[tuple[str, str]]:
        wrong = [each for each in self.vault_keys if not VAULT_KEY.fullmatch(each)]
        return [("vault_keys", "give each as https://VAULT.vault.azure.net/keys/NAME")] if wrong else []


class OwnerSettings(SettingsTable, frozen=True, kw_only=True):
    deployments: bool = True
    skip_groups: tuple[Group, ...] = ()

    def problems(self) -> list[tuple[str, str]]:
        wrong = [
            each for each in self.skip_groups if each != ids.TENANT and not ids.is_management_group(ids.normalize(each))
        ]
        return [("skip_groups", f"{each} is no management group") for each in wrong]


class AsDecided(SettingsTable, frozen=True, kw_only=True):
    """An assignment as it was when it was exempted."""

    condition: str = ""
    created_on: datetime | None = None
    ends: datetime | None = None
    severity: Severity | None = None
    # Of a custom role.
    permissions: tuple[Permissions, ...] | None = None


class Exemption(SettingsTable, frozen=True, kw_only=True, cache_hash=True):
    reason: Text
    scope: Scope | None = None
    role: Text | None = None
    principal: ObjectId | None = None
    created_by: ObjectId | None = None
    assignment: Text | None = None
    expires: date | None = None
    approved_by: Text | None = None
    as_decided: AsDecided | None = None

    @property
    def in_words(self) -> str:
        terms = [
            f"approved by {self.approved_by}" if self.approved_by else "",
            f"until {self.expires}" if self.expires else "",
        ]
        return self.reason + (f" ({', '.join(filter(None, terms))})" if any(terms) else "")

    @property
    def label(self) -> str:
        chosen = ((name, getattr(self, name)) for name in ("assignment", "principal", "role", "scope", "created_by"))
        return ", ".join(f"{name} {value}" for name, value in chosen if value)

    def problems(self) -> list[tuple[str, str]]:
        if self.as_decided and not self.assignment:
            return [("as_decided", "is only for the exemption of one `assignment`")]
        return [] if self.label else [("scope", "give at least one of scope, role, principal, created_by, assignment")]


class Route(SettingsTable, frozen=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9-]{0,39}\Z")]
    webhook_env: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")] | None = None
    to: tuple[MailAddress, ...] = ()
    scopes: tuple[Scope, ...] = ()
    states: tuple[Text, ...] = ()
    kinds: tuple[Kind, ...] = ()
    min_severity: Severity = Severity.LOW
    trouble: bool = False

    def problems(self) -> list[tuple[str, str]]:
        return [] if self.webhook_env or self.to else [("to", "a route needs `webhook_env`, `to` or both")]


class Team(Route, frozen=True, kw_only=True):
    """A route that gets what belongs to its team. It may have no channel, and then only names an owner."""

    repository: Text | None = None

    def problems(self) -> list[tuple[str, str]]:
        checks = [
            (not self.states and not self.scopes, "states", "a team needs `states`, `scopes` or both"),
            (self.name == NO_TEAM, "name", f"`{NO_TEAM}` is reserved for findings that have no team"),
        ]
        return [(key, cause) for wrong, key, cause in checks if wrong]


class AlertSettings(SettingsTable, frozen=True, kw_only=True):
    kinds: tuple[Kind, ...] = ()
    min_severity: Severity = Severity.LOW
    remind_after: timedelta | None = None
    overdue_after: timedelta = timedelta(hours=3)
    quota_warning: Annotated[float, Meta(gt=0, le=1)] = 0.9
    routes: tuple[Route, ...] = ()
    tell_privileged: bool = False
    weekly_digest: bool = False
    fix_within: timedelta = timedelta(days=30)
    tell_creator: bool = False

    def problems(self) -> list[tuple[str, str]]:
        names = [route.name for route in self.routes]
        return [("routes", "two routes have the same name")] if len(set(names)) < len(names) else []


class EmailSettings(SettingsTable, frozen=True, kw_only=True):
    to: tuple[MailAddress, ...] = ()
    sender: MailAddress | None = None
    smtp_host: Text | None = None
    smtp_port: Annotated[int, Meta(gt=0, lt=65536)] = 587
    smtp_tls: Literal["starttls", "implicit"] = "starttls"
    smtp_user: Text | None = None
    acs_endpoint: Endpoint | None = None

    @property
    def can_send(self) -> bool:
        return bool(self.smtp_host or self.acs_endpoint)

    def problems(self) -> list[tuple[str, str]]:
        checks = [
            (self.smtp_host and self.acs_endpoint, "acs_endpoint", "give `smtp_host` or `acs_endpoint`, not both"),
            (self.can_send and not self.sender, "sender", "is needed to send email"),
            (self.to and not self.can_send, "to", "needs `smtp_host` or `acs_endpoint`"),
        ]
        return [(key, cause) for wrong, key, cause in checks if wrong]


class OptIn(SettingsTable, frozen=True, kw_only=True):
    kinds: tuple[Text, ...]
    scopes: tuple[Scope, ...]

    def problems(self) -> list[tuple[str, str]]:
        return [(key, "is empty, which never means all") for key in ("kinds", "scopes") if not getattr(self, key)]


class ChangeSettings(SettingsTable, frozen=True, kw_only=True):
    enabled: bool = True
    remove: OptIn | None = None
    tag: OptIn | None = None
    grace: timedelta = timedelta(days=7)
    cover_age: timedelta = timedelta(days=30)
    daily_limit: Annotated[int, Meta(ge=0)] = 25
    trusted_creators: tuple[ObjectId, ...] = ()
    protected_principals: tuple[ObjectId, ...] = ()
    writer_client_id: ObjectId | None = None
    accept_unseen_locks: tuple[Text, ...] = ()

    def problems(self) -> list[tuple[str, str]]:
        opt_ins = (("remove", self.remove, (*UNATTENDED_REMOVAL, SCHEDULED)), ("tag", self.tag, CHANGEABLE))
        return [
            (f"{key}.kinds", f"{kind} is never done unattended; choose from {', '.join(allowed)}")
            for key, chosen, allowed in opt_ins
            for kind in (chosen.kinds if chosen else ())
            if kind not in allowed
        ]


class SignIn(SettingsTable, frozen=True, kw_only=True):
    url: Endpoint
    tenant: ObjectId
    readers: tuple[ObjectId, ...] = ()
    approvers: tuple[ObjectId, ...] = ()
    contact: Text | None = None

    def problems(self) -> list[tuple[str, str]]:
        checks = [
            (not _ORIGIN.fullmatch(self.url), "url", "give the app's address alone, with no path or query"),
            (not self.readers and not self.approvers, "readers", "name a group here, or in `approvers`"),
        ]
        return [(key, cause) for wrong, key, cause in checks if wrong]


class Settings(SettingsTable, frozen=True, kw_only=True):
    scopes: tuple[Scope, ...] = ()
    exclude_scopes: tuple[Scope, ...] = ()
    inherited: bool = True
    store: Text | None = None
    settle: timedelta = timedelta(minutes=5)
    wanted_for: timedelta = timedelta(days=14)
    short_grant: timedelta = timedelta(days=30)
    assignment_limit: Positive = LOWEST_LIMIT
    own_principals: tuple[ObjectId, ...] = ()
    arm_endpoint: Endpoint = PUBLIC_ARM
    graph_endpoint: Endpoint | None = None
    graph: bool = True
    states: StateSettings = StateSettings()
    exemptions: tuple[Exemption, ...] = ()
    alerts: AlertSettings = AlertSettings()
    email: EmailSettings = EmailSettings()
    changes: ChangeSettings = ChangeSettings()
    encryption: EncryptionSettings = EncryptionSettings()
    owners: OwnerSettings = OwnerSettings()
    history_kept: timedelta = HISTORY_KEPT
    portal_endpoint: Endpoint | None = None
    sign_in: SignIn | None = None
    teams: tuple[Team, ...] = ()

    @property
    def routes(self) -> tuple[Route, ...]:
        return (*self.alerts.routes, *self.teams)

    @property
    def team_names(self) -> list[str]:
        return [team.name for team in self.teams]

    @property
    def named_groups(self) -> list[str]:
        """The management groups that choose among findings, normalized."""
        scopes = [scope for route in self.routes for scope in route.scopes]
        scopes += (scope for each in (self.changes.remove, self.changes.tag) if each for scope in each.scopes)
        return groups_among((*scopes, *self.exclude_scopes, *(each.scope for each in self.exemptions)))

    @property
    def links(self) -> urls.Links:
        portal = self.portal_endpoint or urls.portal_of_cloud(self.arm_endpoint)
        return urls.Links(portal, self.sign_in.url + urls.VIEW if self.sign_in else None)

    def problems(self) -> list[tuple[str, str]]:
        for normalized in map(ids.normalize, self.exclude_scopes):
            if not (ids.is_subscription(normalized) or ids.is_management_group(normalized)):
                return [("exclude_scopes", f"{normalized} is no subscription or management group; exempt it instead")]
        if any(route.to for route in self.routes) and not self.email.can_send:
            return [("email.smtp_host", "a route or a team gets email, so `smtp_host` or `acs_endpoint` is needed")]
        if self.alerts.tell_creator and not self.email.can_send:
            return [("alerts.tell_creator", "sends email, so `email.smtp_host` or `email.acs_endpoint` is needed")]
        if self.alerts.tell_creator and not self.graph:
            return [("alerts.tell_creator", "takes addresses from the directory, so `graph` has to be on")]
        names = [route.name for route in self.routes]
        if twice := next((team.name for team in self.teams if names.count(team.name) > 1), None):
            return [("teams", f"another team or a route is also named {twice}")]
        scopes = [scope for team in self.teams for scope in set(map(ids.normalize, team.scopes))]
        states = [pattern for team in self.teams for pattern in set(team.states)]
        if shared := [each for each, number in Counter((*scopes, *states)).items() if number > 1]:
            return [("teams", f"two teams have {shared[0]}. Give it to one, and the other an [[alerts.routes]] entry")]
        return []
