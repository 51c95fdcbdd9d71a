"""Who has access, and who owns each grant."""

from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct

from reconciler.model.coverage import Gap
from reconciler.model.findings import Kind, Severity, SourceLine
from reconciler.model.named_grant import NamedGrant


class Tenure(StrEnum):
    """How a principal holds a role: for good, for a time, or through PIM."""

    STANDING = "standing"
    TIME_BOUND = "time-bound"
    ACTIVATED = "activated"
    ELIGIBLE = "eligible"


class OwnedBy(StrEnum):
    """Who is responsible for a grant."""

    TERRAFORM = "terraform"
    ELSEWHERE = "elsewhere"
    EXEMPTION = "exemption"
    NOBODY = "nobody"
    # Something that was not read may own it.
    UNKNOWN = "unknown"


class Exempted(Struct, frozen=True):
    """The exemption that excuses a grant from having an owner."""

    reason: str
    approved_by: str | None = None
    expires: date | None = None


class Access(Struct, NamedGrant, frozen=True, kw_only=True, gc=False):
    """An assignment or eligibility, for the principal that holds it or for a member of the group that does."""

    assignment_id: str
    scope: str
    root_name: str | None = None
    # It lies above the scopes that were asked for.
    inherited: bool = False
    role_id: str
    role_name: str | None = None
    role_can_grant: bool | None = None
    severity: Severity
    principal_id: str
    principal_name: str | None = None
    principal_type: str | None = None
    sign_in_name: str | None = None
    account_enabled: bool | None = None
    is_guest: bool | None = None
    # The names of the groups from the principal to the one that holds it, and that one's id.
    through: tuple[str, ...] = ()
    group_id: str | None = None
    access: Tenure = Tenure.STANDING
    ends: datetime | None = None
    condition: str | None = None
    created_on: datetime | None = None
    created_by: str | None = None
    created_by_name: str | None = None
    owned_by: OwnedBy
    # For any but Terraform: the owner, or why it is not known.
    owner: str | None = None
    addresses: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    source: SourceLine | None = None
    exemption: Exempted | None = None
    finding: str | None = None
    kind: Kind | None = None
    team: str | None = None
    likely_stack: str | None = None

    @property
    def stacks(self) -> Sequence[str]:
        return self.states or list(filter(None, [self.likely_stack]))

    @property
    def owner_in_words(self) -> str:
        if self.owned_by is OwnedBy.TERRAFORM:
            claims = " and ".join(
                f"{address} in {state}" for address, state in zip(self.addresses, self.states, strict=True)
            )
            return claims + (f" ({self.source})" if self.source else "")
        return f"not known: {self.owner}" if self.owned_by is OwnedBy.UNKNOWN else self.owner or "nobody"


class Task(Struct, frozen=True):
    """One part of taking a principal's access away."""

    title: str
    items: tuple[str, ...]
    # Each as its words.
    commands: tuple[tuple[str, ...], ...] = ()


class AccessReport(Struct, frozen=True, kw_only=True):
    """The answer of `access`."""

    format_version: int = 1
    generated_at: datetime
    complete: bool
    filter: str | None = None
    # The scopes that were read.
    scopes: list[str] = []
    gaps: list[Gap] = []
    not_read: list[Gap] = []
    # For one principal.
    offboarding: list[Task] = []
    access: list[Access] = []
