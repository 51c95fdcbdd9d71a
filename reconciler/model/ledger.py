"""The record of findings over time. There is one ledger per subscription, management group or other root."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct, field

from reconciler.model import ids
from reconciler.model.claims import Claim, Wanted
from reconciler.model.coverage import Coverage, Gap
from reconciler.model.findings import Finding
from reconciler.model.live import Target
from reconciler.model.removals import ScheduledRemoval
from reconciler.model.terms import Terms
from reconciler.model.text import last_moment

# The key of the watch list for "every subscription that the identity can see".
EVERYTHING_VISIBLE = "*"
# In the place of a root, for the ledger of custom roles.
ROLES = "roles"


class PrivilegedGrant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    # Its id and its start: PIM may use one id for several activations.
    key: str
    scope: str
    # Who got what and where, and all else that is known of it, in words.
    headline: str
    details: str
    states: tuple[str, ...] = ()
    began: datetime | None = None
    # From when it counts as news. None for one that was there before.
    news_at: datetime | None = None
    team: str | None = None


class PrivilegedGrants(Struct, frozen=True, omit_defaults=True):
    """Those of one root."""

    # By key.
    grants: dict[str, PrivilegedGrant] = {}
    # By normalized scope: when a scan first looked for them there.
    first_looks: dict[str, datetime] = {}


class Status(StrEnum):
    PENDING = "pending"
    OPEN = "open"
    RESOLVED = "resolved"


class Event(StrEnum):
    ADOPTED = "adopted"
    GONE = "gone"
    EXEMPTED = "exempted"
    OWNED_ELSEWHERE = "owned-elsewhere"
    # Azure and the state agree again, by a change to either.
    MENDED = "mended"


class Ending(Struct, frozen=True):
    """Why a finding was resolved."""

    event: Event
    detail: str
    # Who approved an exemption.
    by: str | None = None

    @property
    def leaves_it_unmanaged(self) -> bool:
        return self.event in (Event.EXEMPTED, Event.OWNED_ELSEWHERE)


class Record(Struct, frozen=True, kw_only=True):
    finding: Finding
    status: Status
    first_seen: datetime
    last_seen: datetime
    # When it last became open, and when its substance last changed.
    opened_at: datetime | None = None
    changed_at: datetime | None = None
    resolved_at: datetime | None = None
    # It was there when its scope was first scanned.
    backlog: bool = False
    # The finding that the same assignment has now, where this one ended by turning into it.
    superseded_by: str | None = None
    # Some state once claimed this assignment's id.
    once_claimed: bool = False
    # It was certain, and only the latest scan could not confirm it.
    in_doubt: bool = False
    ending: Ending | None = None
    # The latest that was scheduled, also once it has ended.
    removal: ScheduledRemoval | None = None

    @property
    def scheduled(self) -> ScheduledRemoval | None:
        return self.removal if self.removal and not self.removal.ended and self.status is Status.OPEN else None

    @property
    def is_established(self) -> bool:
        return self.finding.certain or self.in_doubt


class Day(Struct, frozen=True, array_like=True):
    day: date
    open: int
    managed: int
    assignments: int


class Ledger(Struct, frozen=True):
    root: str
    coverage: dict[str, Coverage] = {}
    records: dict[str, Record] = {}
    history: tuple[Day, ...] = ()
    # By change id: how often a removed assignment's cover has come back after it was lost.
    cover_returns: dict[str, int] = {}
    # The days whose last reading was partial.
    partial_days: tuple[date, ...] = ()
    privileged: PrivilegedGrants = field(default_factory=PrivilegedGrants)


class ClaimHistory(Struct, frozen=True):
    """What the states claimed in one root at the last scan, and what they have let go of since."""

    observed_at: datetime | None = None
    # Of the states that the claims came from: while it stays the same, so do they.
    digest: str = ""
    claims: list[Claim] = []
    # Of those states, by name.
    lineages: dict[str, str] = {}
    wanted: tuple[Wanted, ...] = ()
    # The GUIDs of live assignments that a state once claimed.
    let_go: frozenset[str] = frozenset()
    # The names of refused writes that have been taken in already.
    refusals: tuple[str, ...] = ()
    # Of the principals that have a grant there, for when the directory no longer has them.
    names: dict[str, str] = {}
    # By GUID: assignments as they were first seen exempt, where the exemption does not say how they were.
    exempted: dict[str, Terms] = {}


class Watched(Struct, frozen=True):
    """What one named scope stood for at its last full scan."""

    planned_at: datetime
    targets: tuple[Target, ...] = ()
    # Targets that it stood for earlier, and that have dropped out of view.
    lost: tuple[Target, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # For a management group: the parent of each group and subscription below it. All are normalized.
    parents: dict[str, str] = {}
    # The normalized roots that `exclude_scopes` took out.
    left_out: tuple[str, ...] = ()


def watch_keys(scopes: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(ids.normalize, scopes))) or [EVERYTHING_VISIBLE]


def targets_of(watched: Iterable[Watched], *, inherited: bool = True) -> list[Target]:
    """Each scope once, read directly where it can be, and not again as a part of a wider one."""
    chosen: dict[str, Target] = {}
    for target in sorted((each for entry in watched for each in entry.targets), key=lambda t: (bool(t.via), t.key)):
        is_part = target.key != target.root and any(other.judges(target.key) for other in chosen.values())
        if not is_part and (inherited or not target.via):
            chosen.setdefault(target.key, target)
    return list(chosen.values())


class Acknowledgement(Struct, frozen=True):
    until: datetime
    reason: str
    by: str
    at: datetime
    # The grant as it was then. Earlier releases did not keep it.
    terms: Terms | None = None

    def __str__(self) -> str:
        return f"until {last_moment(self.until)}, by {self.by}: {self.reason}"
