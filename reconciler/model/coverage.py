"""What a scan read, and what it could not."""

from datetime import datetime

from msgspec import Struct

from reconciler.model.text import counted

# Subjects of gaps that others look for.
INHERITED, DIRECTORY = "what is inherited from above", "the directory"


class Gap(Struct, frozen=True, order=True):
    """Something that was not read."""

    subject: str
    reason: str
    # Trying again soon may close it.
    transient: bool = False

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}"


class Unread(Struct, frozen=True):
    """What a look-up could not read. Those of several look-ups are merged with `+`."""

    # These make the evidence partial.
    gaps: tuple[Gap, ...] = ()
    # These do not: the scan works without them.
    not_read: tuple[Gap, ...] = ()

    def __add__(self, other: "Unread") -> "Unread":
        return Unread(self.gaps + other.gaps, self.not_read + other.not_read)


class Saving(Struct, frozen=True, kw_only=True):
    """Principals that hold one role on much the same scopes."""

    role: str
    principals: int
    # In the singular, as are the scopes'.
    principal_noun: str
    scopes: int
    scope_noun: str
    assignments: int
    # The nearest scope above them all, in words.
    parent: str

    @property
    def by_one_group(self) -> int:
        return self.assignments - self.scopes

    @property
    def widened(self) -> int:
        """The grants that one group would add."""
        return self.principals * self.scopes - self.assignments

    def __str__(self) -> str:
        who, where = counted(self.principals, self.principal_noun), counted(self.scopes, self.scope_noun)
        effect = f"but widen access by {counted(self.widened, 'grant')}" if self.widened else "with the same access"
        group = f" One group would free {self.by_one_group:,}, {effect}." if self.principals > 1 else ""
        above = f" One assignment on {self.parent} would free {self.assignments - 1:,}, but widen access to all of it."
        return f"{self.role} for {who} on {where} takes {self.assignments:,}.{group}{above if self.scopes > 1 else ''}"


class Share(Struct, frozen=True):
    """A number of assignments, and how many of them have an owner."""

    assignments: int
    owned: int


class ExemptGrants(Struct, frozen=True):
    """The grants of one target that an exemption fits, or did until it expired."""

    # Of the first.
    scope: str
    role: str
    principal: str
    # By id: its role, its principal and its creator.
    names: dict[str, str]
    # Of them all.
    teams: tuple[str, ...]


class Coverage(Struct, frozen=True, kw_only=True):
    """What one scan of one target read and counted."""

    scope: str
    observed_at: datetime
    # As in `Unread`.
    gaps: tuple[Gap, ...] = ()
    not_read: tuple[Gap, ...] = ()
    assignments: int = 0
    managed: int = 0
    owned_elsewhere: dict[str, int] = {}
    # Assignments whose removal takes away no access that anyone can use.
    reclaimable: int = 0
    # Removals of redundant assignments whose access nothing gives any more, by change id.
    uncovered: tuple[str, ...] = ()
    exemptions_used: tuple[str, ...] = ()
    # The roles that exemptions name and that no definition has, each with the nearest name, if any.
    unknown_roles: dict[str, str] = {}
    # The normalized scopes above it that pass assignments down.
    above: tuple[str, ...] = ()
    root_name: str | None = None
    # Near the limit of assignments: the patterns that take most.
    savings: tuple[Saving, ...] = ()
    # By normalized id, for the management groups that the settings name: whether it lies below each, if known.
    groups: dict[str, bool] = {}
    # Exported files do not say when they were made, only that it was after their newest row.
    from_files: bool = False
    newest_row: datetime | None = None
    notes: tuple[str, ...] = ()
    # Those of `groups` that it lies below, the nearest first.
    groups_upward: tuple[str, ...] = ()
    teams: dict[str, Share] = {}
    # The service principals that made assignments which a state holds. None where an earlier release did not say.
    creators_in_state: tuple[str, ...] | None = None
    # By the exemption's label.
    exempt: dict[str, ExemptGrants] = {}

    @property
    def complete(self) -> bool:
        return not self.gaps
