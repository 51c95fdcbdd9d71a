"""What has happened to findings, for `history`."""

from datetime import datetime

from msgspec import Struct

from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import Holder
from reconciler.model.findings import Kind, Severity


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

    @property
    def scopes(self) -> list[str]:
        return [self.scope, *(each.scope for each in self.holders)]

    @property
    def stacks(self) -> list[str]:
        return list(filter(None, [self.likely_stack]))

    @property
    def key(self) -> tuple[datetime, str, str]:
        return self.at, self.finding, self.event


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
