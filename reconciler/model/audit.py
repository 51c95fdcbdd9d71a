"""What has happened to findings, for `history`."""

from datetime import datetime

from msgspec import Struct

from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import Holder
from reconciler.model.findings import Kind, Severity
from reconciler.model.ledger import Acknowledgement, Status


class AuditEvent(Struct, frozen=True, kw_only=True):
    """One thing that happened to a finding, with the finding as it was then."""

    at: datetime
    finding: str
    event: str
    # None where it is not known.
    by: str | None = None
    detail: str = ""
    # From here on, the finding's own.
    headline: str = ""
    kind: Kind | None = None
    severity: Severity | None = None
    assignment_id: str | None = None
    scope: str = ""
    role_id: str = ""
    role_name: str | None = None
    principal_id: str = ""
    principal_name: str | None = None
    sign_in_name: str | None = None
    created_by: str | None = None
    created_by_name: str | None = None
    team: str | None = None
    likely_stack: str | None = None
    holders: tuple[Holder, ...] = ()
    # On the event that ends a finding: the one that took its place.
    superseded_by: str | None = None

    @property
    def scopes(self) -> list[str]:
        return [self.scope, *(each.scope for each in self.holders)]

    @property
    def stacks(self) -> list[str]:
        return list(filter(None, [self.likely_stack]))

    @property
    def key(self) -> tuple[datetime, str, str]:
        return self.at, self.finding, self.event


class Standing(Struct, frozen=True, kw_only=True):
    """What a page says of an open finding, beyond the finding itself."""

    # The one in force, also if it was made for an earlier finding of that grant, or the grant has widened since.
    acknowledgement: Acknowledgement | None = None
    is_inherited: bool = False
    # How and since when, in words.
    widened: str | None = None
    # The id of the finding whose place it took.
    supersedes: str | None = None
    # Changes with the grant and with each decision about it, so that a form that is out of date can be told.
    version: str = ""


class Unlisted(Struct, frozen=True):
    """A finding that a page does not list, but that a link may still name."""

    id: str
    headline: str
    kind: Kind | None
    status: Status


class AuditPage(Struct, frozen=True):
    """The events of one month and root that no other document shows any more."""

    events: tuple[AuditEvent, ...] = ()
    # The longest that any writer wanted, so that a run with other settings deletes nothing early.
    kept_days: int = 0


class HistoryReport(Struct, frozen=True, kw_only=True):
    """The answer of `history`."""

    format_version: int = 1
    complete: bool
    since: datetime | None = None
    until: datetime | None = None
    filter: str | None = None
    gaps: list[Gap] = []
    notes: list[str] = []
    # Oldest first.
    events: list[AuditEvent] = []
