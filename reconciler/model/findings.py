"""A disagreement between Azure and Terraform, and its fix."""

import base64
import hashlib
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, json

from reconciler.model import ids, tags
from reconciler.model.basis import FixFacts
from reconciler.model.claims import PIM_ELIGIBLE
from reconciler.model.custom_roles import Holder, Permissions, RoleFacts
from reconciler.model.named_grant import NamedGrant
from reconciler.model.text import listed


class Kind(StrEnum):
    REPLACED = "replaced"
    BLOCKS_CREATE = "blocks-create"
    REDUNDANT = "redundant"
    BYPASSES_PIM = "bypasses-pim"
    DOUBLE_CLAIM = "double-claim"
    UNMANAGED = "unmanaged"
    ORPHANED = "orphaned"
    MISSING = "missing"
    ALTERED = "altered"
    ROLE_ALTERED = "role-altered"
    ROLE_MISSING = "role-missing"
    ROLE_UNMANAGED = "role-unmanaged"
    NEEDLESS_REPLACE = "needless-replace"
    MISSING_MOVE = "missing-move"
    MALFORMED_SCOPE = "malformed-scope"
    APPLY_ERROR = "apply-error"


ROLE_KINDS = (Kind.ROLE_ALTERED, Kind.ROLE_MISSING, Kind.ROLE_UNMANAGED)


class Severity(StrEnum):
    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    def at_least(self, other: "Severity") -> bool:
        return SEVERITY_ORDER[self] <= SEVERITY_ORDER[other]

    def reaches(self, other: "Severity", role_can_grant: bool | None) -> bool | None:
        """Whether it is at least `other`. None where that turns on whether its unread role can grant roles."""
        steps_short = SEVERITY_ORDER[self] - SEVERITY_ORDER[other]
        return None if steps_short == 1 and role_can_grant is None else steps_short <= 0


SEVERITY_ORDER = {severity: position for position, severity in enumerate(Severity)}
_KIND_ORDER = {kind: position for position, kind in enumerate(Kind)}


class Step(Struct, frozen=True, omit_defaults=True):
    """One thing to do. `hcl` is whole blocks to add; `edit` is lines to set in the resource's own block."""

    type: Literal["hcl", "edit", "command", "note"]
    title: str
    text: str = ""
    # The command for PowerShell, where it is not the same as for bash.
    powershell: str | None = None
    # One of the ways to go instead of the steps before it.
    alternative: bool = False


class Fix(Struct, frozen=True):
    """What to do about a finding: a sentence, and the steps."""

    summary: str
    steps: tuple[Step, ...] = ()


class Related(Struct, frozen=True, kw_only=True):
    """What a duplicate is a duplicate of."""

    relation: Literal["twin", "cover", "eligibility"]
    id: str | None
    scope: str
    description: str | None = None
    condition: str | None = None
    created_on: datetime | None = None
    # Why Terraform is about to replace or change it.
    unsteady: str | None = None
    # The group that holds it, where the principal does not.
    through: str | None = None


class SourceLine(Struct, frozen=True):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Finding(Struct, NamedGrant, frozen=True, kw_only=True):
    """One disagreement between Azure and Terraform about one grant, or about one custom role."""

    id: str
    kind: Kind
    severity: Severity
    certain: bool = True
    reason: str
    addresses: tuple[str, ...] = ()
    # The state that each address lies in, in the same order. Empty text for an address of a plan or log.
    states: tuple[str, ...] = ()
    assignment_id: str | None = None
    import_id: str | None = None
    scope: str
    role_id: str
    role_name: str | None = None
    # None where the role's definition was not read.
    role_can_grant: bool | None = None
    principal_id: str
    principal_name: str | None = None
    principal_type: str | None = None
    description: str | None = None
    condition: str | None = None
    created_on: datetime | None = None
    created_by: str | None = None
    created_by_name: str | None = None
    created_by_type: str | None = None
    related: Related | None = None
    # For needless-replace and apply-error: what brings it about.
    causes: tuple[str, ...] = ()
    source: SourceLine | None = None
    # Why the reconciler never changes this assignment.
    protected: str | None = None
    # Why it is too early to call this a finding.
    pending: str | None = None
    # The name of the state that should own or mend it. None where there is a tie or no match, as the reason says.
    likely_stack: str | None = None
    likely_stack_reason: str | None = None
    root_name: str | None = None
    # When PIM ends it.
    ends: datetime | None = None
    # What suggests that an ARM or Bicep template has it, short of proof.
    template_sign: str | None = None
    # Of a user. None where it is not known.
    sign_in_name: str | None = None
    account_enabled: bool | None = None
    is_guest: bool | None = None
    # What gives the same access already, short of making it redundant.
    advice: str | None = None
    team: str | None = None
    # Why a state that was not given probably holds it.
    missing_state: str | None = None
    # What a custom role allows. None for a built-in one, and where its definition was not read.
    role_permissions: tuple[Permissions, ...] | None = None
    # Only for a finding about a role. It has no principal of its own, and `created_by` is who last changed the role.
    custom_role: RoleFacts | None = None
    holders: tuple[Holder, ...] = ()
    # A finding from the rules or the ledger has a basis. Before it is shown, its fix takes the basis's place.
    fix: Fix = Fix("")
    basis: FixFacts | UnsetType = UNSET

    @property
    def grant(self) -> ids.Grant:
        return ids.grant_of(self.scope, self.role_id, self.principal_id)

    @property
    def creator(self) -> str | None:
        return self.created_by_name or self.created_by

    @property
    def scopes(self) -> list[str]:
        """Its own, and for a role also those where it is held."""
        return [self.scope, *(each.scope for each in self.holders)]

    @property
    def principal(self) -> str:
        if self.custom_role:
            return listed(list(dict.fromkeys(each.principal for each in self.holders)), 2) or "nobody"
        return super().principal

    @property
    def headline(self) -> str:
        if self.custom_role:
            return f"Custom role {self.role} on {self.place}"
        if self.kind is Kind.APPLY_ERROR and not (
            self.scope and self.principal_id and (self.role_name or self.role_id)
        ):
            # Many errors do not say which grant it was.
            return f"{', '.join(self.causes)} at {self.addresses[0]}" if self.addresses else ", ".join(self.causes)
        return f"{self.access} for {self.principal} on {self.place}"

    @property
    def is_eligibility(self) -> bool:
        if self.assignment_id:
            return "/roleeligibilityschedule" in self.assignment_id.lower()
        return any(f"{PIM_ELIGIBLE}." in each for each in self.addresses)

    @property
    def access(self) -> str:
        return f"PIM eligibility as {self.role}" if self.is_eligibility else self.role

    @property
    def stack_in_words(self) -> str | None:
        return self.likely_stack_reason and f"{self.likely_stack or 'not known'} ({self.likely_stack_reason})"

    @property
    def own_states(self) -> list[str]:
        """Those that hold or held it. The addresses of these two kinds are those of another assignment."""
        return [] if self.kind in (Kind.REDUNDANT, Kind.BYPASSES_PIM) else list(filter(None, self.states))

    @property
    def stacks(self) -> list[str]:
        """The states that own it or should, the likeliest first."""
        return list(dict.fromkeys(filter(None, (self.likely_stack, *self.own_states))))

    @property
    def claims(self) -> list[tuple[str, str]]:
        return list(zip(self.addresses, self.states, strict=True))


# The fix of a finding asks for its id several times.
@lru_cache(maxsize=16)
def finding_id(kind: Kind, subject: str) -> str:
    # The kind is part of the id, so a command copied from an alert cannot act on what has become something else.
    digest = hashlib.sha256(f"{kind}\n{subject}".encode()).digest()
    return base64.b32encode(digest[:10]).decode()[:10].lower()


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (SEVERITY_ORDER[f.severity], _KIND_ORDER[f.kind], f.scope.lower(), f.id))


def substance(finding: Finding) -> tuple[object, ...]:
    """What has to stay the same for a finding to count as unchanged. Names and our own tag are not part of it."""
    related, role = finding.related, finding.custom_role
    return (
        finding.kind,
        finding.grant,
        finding.condition,
        finding.created_on and finding.created_on.replace(microsecond=0),
        finding.addresses,
        (related.id or "").lower() if related else None,
        related.condition if related else None,
        *((role.added, role.taken_away, role.is_in_state) if role else ()),
    )


def fingerprint(finding: Finding) -> str:
    """A digest of what a decision rests on. It starts with letters, so no spreadsheet takes it for a number."""
    decided_by = (substance(finding), finding.ends, finding.severity, tags.without_tag(finding.description) or "")
    return "fp" + hashlib.sha256(json.encode(decided_by)).hexdigest()[:10]
