"""Who has access, and who owns each grant."""

from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct

from reconciler.model.coverage import Coverage, Gap
from reconciler.model.errors import InputError
from reconciler.model.findings import Kind, Severity, SourceLine
from reconciler.model.named_grant import NamedGrant
from reconciler.model.principal_types import USER, base_type
from reconciler.model.text import minute

ACCESS_SWITCHES = ("can_grant", "guests", "disabled", "expand_groups")


class PrincipalError(InputError):
    """A name fits no principal, or several."""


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
    # Its last edit, or else its creation.
    changed_on: datetime | None = None
    changed_by: str | None = None
    changed_by_name: str | None = None

    @property
    def is_group(self) -> bool:
        return (self.principal_type or "").endswith("Group")

    @property
    def has_unknown_account(self) -> bool:
        """It may be a user, and whether that is a guest or disabled is not known."""
        return base_type(self.principal_type) in ("", USER) and None in (self.account_enabled, self.is_guest)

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


class AccessQuestion(Struct, frozen=True, kw_only=True):
    """What a review of access asks, beyond the filters that findings have too."""

    can_grant: bool = False
    guests: bool = False
    disabled: bool = False
    changed_since: datetime | None = None
    expand_groups: bool = False

    @property
    def is_about_accounts(self) -> bool:
        return self.guests or self.disabled

    @property
    def lists_members(self) -> bool:
        """Most guests get their access through a group."""
        return self.expand_groups or self.is_about_accounts

    def keeps_grant(self, row: Access) -> bool:
        """A role that was not read may be able to grant roles, and a grant with no date may be new."""
        is_older = self.changed_since and row.changed_on and row.changed_on < self.changed_since
        return not is_older and not (self.can_grant and row.role_can_grant is False)

    def keeps_account(self, row: Access) -> bool:
        return (not self.guests or bool(row.is_guest)) and (not self.disabled or row.account_enabled is False)

    def in_words(self) -> list[str]:
        asked = {
            "roles that can grant roles": self.can_grant,
            "guests": self.guests,
            "disabled accounts": self.disabled,
        }
        since = [f"changed since {minute(self.changed_since)}"] if self.changed_since else []
        return [*(words for words, is_asked in asked.items() if is_asked), *since]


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
    changed_since: datetime | None = None
    # The scopes that were read.
    scopes: list[str] = []
    gaps: list[Gap] = []
    not_read: list[Gap] = []
    # For one principal.
    offboarding: list[Task] = []
    access: list[Access] = []
    # These two are only for the page, whose filters need to know what lies above each scope.
    readings: list[Coverage] = []
    lists_members: bool = False
