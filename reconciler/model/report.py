"""The one value that every output format renders."""

from datetime import date, datetime

from msgspec import UNSET, Struct, UnsetType

from reconciler.model import ids
from reconciler.model.access import AccessReport
from reconciler.model.adoption import Adoption
from reconciler.model.audit import AuditEvent, Standing, Unlisted
from reconciler.model.coverage import Coverage, Gap, Saving
from reconciler.model.findings import Finding
from reconciler.model.ledger import Acknowledgement, Day
from reconciler.model.named_grant import NamedGrant
from reconciler.model.removals import ScheduledRemoval
from reconciler.model.settings import LOWEST_LIMIT, NO_TEAM, USUAL_LIMIT
from reconciler.model.states import StateRecord
from reconciler.model.text import last_moment
from reconciler.model.urls import PORTAL

EARLIEST_WARNING = 0.8


class Counts(Struct, frozen=True):
    """How many assignments were read, and who owns them."""

    assignments: int = 0
    managed: int = 0
    owned_elsewhere: dict[str, int] = {}
    pending: int = 0
    not_judged: int = 0


class Quota(Struct, frozen=True):
    """How near a subscription or management group is to Azure's limit of role assignments."""

    scope: str
    used: int
    limit: int
    reclaimable: int
    name: str | None = None
    savings: tuple[Saving, ...] = ()
    # The settings do not give the tenant's limit, which Azure does not tell.
    is_assumed: bool = False

    @property
    def place(self) -> str:
        return ids.short_scope(self.scope, self.name)

    @property
    def share(self) -> float:
        return self.used / self.limit

    @property
    def is_filling_up(self) -> bool:
        """Whether reports warn of it. Of a known limit, they do so before `alerts.quota_warning` does."""
        return self.reaches(0.9 if self.is_assumed else EARLIEST_WARNING)

    def reaches(self, share: float) -> bool:
        return self.used >= share * (LOWEST_LIMIT if self.is_assumed else self.limit)

    @property
    def causes(self) -> list[str]:
        guess = f"The limit is {LOWEST_LIMIT:,} in some tenants and {USUAL_LIMIT:,} in most: set assignment_limit."
        return [*map(str, self.savings), *([guess] if self.is_assumed else [])]


class TeamShare(Struct, frozen=True):
    """A team's assignments, and how many of them have an owner."""

    team: str
    assignments: int
    owned: int

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * self.owned // self.assignments if self.assignments else 100

    @property
    def label(self) -> str:
        return "no team" if self.team == NO_TEAM else self.team

    def __str__(self) -> str:
        share = f"{self.percent}% ({self.owned:,} of {self.assignments:,})" if self.assignments else "no assignments"
        return f"{self.label}: {share}"


class Revocation(Struct, NamedGrant, frozen=True, kw_only=True):
    """Access that a plan takes away."""

    address: str
    scope: str
    role_id: str
    role_name: str | None = None
    principal_id: str
    principal_name: str | None = None
    how: str
    root_name: str | None = None

    def __str__(self) -> str:
        return f"{self.headline}: {self.address} {self.how}"


class BaselineResult(Struct, frozen=True, kw_only=True):
    """How the findings compare with a baseline file."""

    # By finding id: how a known one has widened, or nothing.
    new: dict[str, str] = {}
    known: int = 0
    # Entries of the baseline that a complete reading no longer finds.
    fixed: list[str] = []

    def __str__(self) -> str:
        return f"{len(self.new):,} new, {self.known:,} known, {len(self.fixed):,} fixed"


class Report(Struct, frozen=True, kw_only=True):
    """The findings of a run, and what was and was not read to get them."""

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
    acknowledged: dict[str, Acknowledgement] = {}
    # What narrows the findings that are listed, in words.
    filter: str | None = None
    # What narrows the scan itself, in words.
    narrowed_to: str | None = None
    baseline: BaselineResult | None = None
    # The days of the trend on which not everything was read.
    partial_days: list[date] = []
    portal: str = PORTAL
    teams: list[TeamShare] = []
    # By finding id.
    scheduled: dict[str, ScheduledRemoval] = {}
    # These are gathered only for a page. The history is by finding id, oldest first.
    history: dict[str, list[AuditEvent]] | UnsetType = UNSET
    standing: dict[str, Standing] | UnsetType = UNSET
    unlisted: list[Unlisted] | UnsetType = UNSET
    access: AccessReport | UnsetType = UNSET
    # For `--fix`.
    edits: Adoption | UnsetType = UNSET

    @property
    def new_findings(self) -> list[Finding]:
        """The findings that the baseline does not know, or all where there is none."""
        return [each for each in self.findings if self.baseline is None or each.id in self.baseline.new]

    @property
    def narrowing(self) -> str | None:
        """What the scan and its list were limited to, in words."""
        return "; ".join(filter(None, (self.narrowed_to, self.filter))) or None

    def acknowledgement_of(self, finding: Finding) -> str | None:
        until = self.acknowledged_until.get(finding.id)
        return str(self.acknowledged.get(finding.id) or f"until {last_moment(until)}") if until else None
