"""What is sent to a channel, and the record of what it has been sent."""

from datetime import datetime
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.custom_roles import Permissions
from reconciler.model.findings import Finding, Severity
from reconciler.model.live import Contact
from reconciler.model.settings import Route
from reconciler.model.terms import Terms
from reconciler.model.text import counted
from reconciler.model.urls import Links


class Notice(Struct, frozen=True):
    """Something to say other than a finding: trouble, a planned removal or a change that was made."""

    # What it is about, so that each thing is sent once.
    keys: tuple[str, ...]
    title: str
    text: str
    command: str | None = None
    urgent: bool = False
    # For a link to the portal.
    scope: str | None = None
    # Its id, for links to the signed-in report.
    finding: str | None = None


class Week(Struct, frozen=True, kw_only=True):
    """The weekly digest: what was found, resolved and left overdue since the last one."""

    since: datetime
    new: tuple[Finding, ...] = ()
    resolved: tuple[Finding, ...] = ()
    overdue: tuple[Finding, ...] = ()
    # What is open now, and what could not be read.
    standing: str = ""

    def __str__(self) -> str:
        return f"{len(self.new):,} new, {len(self.resolved):,} resolved, {len(self.overdue):,} overdue"


class Digest(Struct, frozen=True, kw_only=True):
    """One message. Each list has the worst first."""

    created_at: datetime
    # What was removed or tagged, and changes that a person has to look at. Each has the command that undoes it.
    changes: tuple[Notice, ...] = ()
    # What will be removed on which day. Each has the command that prevents it.
    planned: tuple[Notice, ...] = ()
    trouble: tuple[Notice, ...] = ()
    new: tuple[Finding, ...] = ()
    # What the first scan of a scope found: summarised, not listed.
    backlog: tuple[Finding, ...] = ()
    reminders: tuple[Finding, ...] = ()
    resolved: tuple[Finding, ...] = ()
    # Sent before, and now with more access.
    worse: tuple[Finding, ...] = ()
    # Over before they could be sent.
    passed: tuple[Finding, ...] = ()
    # No longer findings, although they are in place and in no state.
    excused: tuple[Finding, ...] = ()
    # By finding id: how it got worse, or why it ended.
    remarks: dict[str, str] = {}
    # For the commands that it prints.
    store: str = ""
    # New grants that can grant roles.
    privileged: tuple[Notice, ...] = ()
    week: Week | None = None
    links: Links = Links()
    # By finding id: who made it, where they are to be told.
    creators: dict[str, Contact] = {}

    @property
    def title(self) -> str:
        """The subject line. It has only our own words and numbers, so it is safe in a mail header."""
        if len(self.trouble) == 1 and replace(self, trouble=()).is_empty:
            return self.trouble[0].title
        parts = (
            (self.new, counted(len(self.new), "new finding")),
            (self.privileged, counted(len(self.privileged), "privileged grant")),
            (self.worse, f"{len(self.worse):,} worse"),
            (self.passed, f"{len(self.passed):,} came and went"),
            (self.backlog, f"{counted(len(self.backlog), 'finding')} in the first scan"),
            (self.changes, counted(sum(len(each.keys) for each in self.changes), "change")),
            (self.planned, counted(len(self.planned), "planned removal")),
            (self.trouble, counted(len(self.trouble), "warning")),
            (self.reminders, f"{len(self.reminders):,} still open"),
            (self.resolved, f"{len(self.resolved):,} resolved"),
            (self.excused, f"{len(self.excused):,} exempt or owned elsewhere"),
            (self.week, f"the week ({self.week})"),
        )
        return ", ".join(text for items, text in parts if items) or "Nothing new"

    @property
    def is_empty(self) -> bool:
        notices = self.changes or self.planned or self.trouble or self.privileged or self.week
        ended = self.resolved or self.excused or self.passed
        return not (notices or ended or self.new or self.worse or self.backlog or self.reminders)


class SentAlert(Struct, frozen=True, array_like=True):
    """The record that a channel was sent a finding."""

    opened_at: datetime
    at: datetime
    # The finding as it was last seen here, to notice when it gets worse.
    severity: Severity | None = None
    grant: str = ""
    condition: str = ""
    has_ended: bool = False
    # It has been acknowledged since, and is sent again if it outlasts that.
    is_silenced: bool = False
    ends: datetime | None = None
    permissions: tuple[Permissions, ...] | None = None
    assignable_scopes: tuple[str, ...] = ()

    @property
    def terms(self) -> Terms:
        return Terms(
            grant=self.grant,
            condition=self.condition,
            ends=self.ends,
            severity=self.severity,
            permissions=self.permissions,
            assignable_scopes=self.assignable_scopes,
        )


class Delivered(Struct, frozen=True):
    """What one channel has been sent. Whatever is not here is still to be sent, so a failed send loses nothing."""

    since: datetime | None = None
    checked_at: datetime | None = None
    findings: dict[str, SentAlert] = {}
    trouble: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()
    # By notice key: the time before which that notice promised no removal.
    planned: dict[str, datetime] = {}
    # From when `findings` also keeps those that have ended.
    ends_since: datetime | None = None
    # Set while the channel refuses what is sent.
    failing_since: datetime | None = None
    problem: str = ""
    privileged: frozenset[str] = frozenset()
    # When it last got the weekly digest.
    week_at: datetime | None = None


class CreatorMail(Struct, frozen=True, array_like=True):
    """The last attempt to tell the creator of one grant."""

    at: datetime
    failures: int = 0
    # None once it was sent, or is not to be.
    retry_at: datetime | None = None


class CreatorsTold(Struct, frozen=True):
    # When `alerts.tell_creator` was turned on. None while it is off.
    since: datetime | None = None
    grants: dict[str, CreatorMail] = {}


class Delivery(Struct, frozen=True):
    """The outcome of a run for one channel."""

    channel: str
    sent: bool
    summary: str = ""
    problem: str = ""


class Channel(Protocol):
    """Somewhere that alerts go, such as a Teams channel or a list of email addresses."""

    name: str
    # Says which findings it gets.
    route: Route
    # The channels of the top-level settings get every notice, whatever their filter for findings.
    is_default: bool

    def send(self, digest: Digest) -> frozenset[str]:
        """Sends a digest, and gives the keys of the notices that the message had room for. Raises DeliveryError."""

    def probe(self) -> str:
        """Checks what can be checked without sending, and says what that was. Raises DeliveryError."""
