"""The facts behind a finding that its fix is made from."""

from typing import Any

from msgspec import Struct

from reconciler.model.claims import Claim
from reconciler.model.live import Assignment, LiveGrant, Schedule


class FixFacts(Struct, frozen=True, kw_only=True):
    assignment: Assignment | None = None
    # The holder, where there is no assignment. Else the schedule that makes the assignment temporary.
    schedule: Schedule | None = None
    claims: tuple[Claim, ...] = ()
    # For a double claim: the position of the one to keep.
    keeper: int = 0
    # False where something that was not read may own the holder.
    is_settled: bool = True
    has_expired: bool = False
    # None where only a state or a log is at hand, which cannot tell.
    name_is_set: bool | None = None
    has_import_blocks: bool = True
    # Another live assignment has the same grant.
    has_twin: bool = False
    # And that other one is Terraform's, or the one to import.
    is_spare_twin: bool = False
    # Where the likely stack has grants, if it was chosen only because no other has any nearer.
    stack_near: str = ""

    @property
    def holder(self) -> LiveGrant | None:
        return self.assignment or self.schedule


def fix_facts_of(holder: LiveGrant | None, temporary: Schedule | None = None, **facts: Any) -> FixFacts:
    if isinstance(holder, Assignment):
        return FixFacts(assignment=holder, schedule=temporary, **facts)
    return FixFacts(schedule=holder, **facts)
