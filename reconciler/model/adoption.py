"""What `adopt` does, or would do, to a repository."""

from enum import StrEnum

from msgspec import Struct

from reconciler.model.coverage import Gap
from reconciler.model.errors import ReconcilerError
from reconciler.model.findings import Finding


class CannotPlaceError(ReconcilerError):
    """Why a grant, or all those of a stack, cannot be written. The others go on."""


class AdoptionMethod(StrEnum):
    """How a grant gets its declaration: as an entry of a map or list, a module call, a block, or existing code."""

    ENTRY = "entry"
    # One more call of a module that makes one grant.
    CALL = "call"
    BLOCK = "block"
    # The code declares the grant already.
    IMPORT = "import"


class Assurance(StrEnum):
    """What shows that an edit gives exactly the live grant."""

    # Terraform's own plan.
    VERIFIED = "verified"
    # Evaluating the code, with the ids in the state.
    WORKED_OUT = "worked-out"
    # Only that the same code gave the right value for another grant in the state.
    COPIED = "copied"


class Adopted(Struct, frozen=True, kw_only=True):
    """A grant that was written into a stack, and where."""

    finding: Finding
    way: AdoptionMethod
    address: str
    import_id: str
    # Where it is declared, from the top of the repository.
    file: str
    # Why it is a plain block, or what was changed so that the import works.
    remark: str = ""
    # What a person has to do before the plan.
    first: str = ""
    assurance: Assurance = Assurance.WORKED_OUT


class LeftOut(Struct, frozen=True):
    """A finding that could not be adopted, and why."""

    finding: Finding
    reason: str


class Why(StrEnum):
    """Why a finding is not for this run to adopt."""

    ELSEWHERE = "elsewhere"
    NO_STACK = "no-stack"
    MISSING_STATE = "missing-state"
    ACKNOWLEDGED = "acknowledged"
    SCHEDULED = "scheduled"
    DECLINED = "declined"


class PassedOver(Struct, frozen=True, kw_only=True):
    """A finding that is only counted. Unlike one that is left out, it does not fail the run."""

    id: str
    headline: str
    team: str | None
    why: Why
    reason: str


class PullRequest(Struct, frozen=True):
    """A pull request that `adopt` opened, updated, closed or found up to date."""

    folder: str
    branch: str
    url: str
    # opened, updated, closed or unchanged
    outcome: str
    # Where the run has several.
    repository: str = ""


class StackChange(Struct, frozen=True, kw_only=True):
    """The grants that one stack adopts."""

    state: str | None
    folder: str
    # What to pass to Terraform, or select, to plan this environment.
    environment: str = ""
    adopted: list[Adopted] = []
    notes: list[str] = []
    # Where the run has several.
    repository: str = ""


class Adoption(Struct, frozen=True, kw_only=True):
    """The result of `adopt`, as it is printed."""

    format_version: int = 1
    written: bool = False
    stacks: list[StackChange] = []
    left_out: list[LeftOut] = []
    # The ids of the findings that the repository imports already.
    waiting: list[str] = []
    # For `--tidy`: the addresses whose imports are taken out.
    tidied: list[str] = []
    pull_requests: list[PullRequest] = []
    gaps: list[Gap] = []
    notes: list[str] = []
    diff: str = ""
    passed_over: list[PassedOver] = []
    repositories: list[str] = []

    @property
    def complete(self) -> bool:
        return not (self.gaps or self.left_out or any(each.first for stack in self.stacks for each in stack.adopted))
