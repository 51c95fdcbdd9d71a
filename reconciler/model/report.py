"""The one value that every output format renders."""

from collections import Counter
from datetime import datetime

from msgspec import Struct

from reconciler.model import ids
from reconciler.model.coverage import Coverage, Gap
from reconciler.model.findings import Finding
from reconciler.model.ledger import Day
from reconciler.model.states import StateRecord


class Counts(Struct, frozen=True):
    assignments: int = 0
    managed: int = 0
    owned_elsewhere: dict[str, int] = {}
    pending: int = 0
    not_judged: int = 0


class Quota(Struct, frozen=True):
    scope: str
    used: int
    limit: int
    reclaimable: int

    @property
    def share(self) -> float:
        return self.used / self.limit

    @property
    def is_filling_up(self) -> bool:
        """Reports say so before `alerts.quota_warning` does."""
        return self.share >= 0.8


class Revocation(Struct, frozen=True, kw_only=True):
    """Access that a plan takes away."""

    address: str
    scope: str
    role_id: str
    role_name: str | None = None
    principal_id: str
    principal_name: str | None = None
    how: str

    def __str__(self) -> str:
        who, where = self.principal_name or self.principal_id, ids.short_scope(self.scope)
        return f"{self.role_name or self.role_id} for {who} on {where}: {self.address} {self.how}"


class Report(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    # scan, check, explain, or ledger for what the store holds.
    command: str
    generated_at: datetime
    complete: bool
    counts: Counts = Counts()
    findings: list[Finding] = []
    pending: list[Finding] = []
    # What could not be read or settled. Any of these makes the report partial.
    gaps: list[Gap] = []
    # What was not read, but does not make the evidence partial.
    not_read: list[Gap] = []
    # Planned grants with a value that is unknown until apply, by address.
    not_judged: list[Gap] = []
    # For `check`. It does not change the exit code: a plan may mean to do this.
    taken_away: list[Revocation] = []
    notes: list[str] = []
    scopes: list[Coverage] = []
    states: list[StateRecord] = []
    # Fullest first.
    quotas: list[Quota] = []
    trend: list[Day] = []
    # By finding id, where there is a ledger.
    first_seen: dict[str, datetime] = {}
    acknowledged_until: dict[str, datetime] = {}

    def by_kind(self) -> Counter[str]:
        return Counter(finding.kind.value for finding in self.findings)
