"""The gates that `restore` and `untag` have to pass. Most are those of every other change."""

from collections.abc import Callable, Sequence

from reconciler.changes import gates
from reconciler.changes.gates import Objection
from reconciler.changes.proposal import ChangeRequest
from reconciler.model.changes import Action, Blocker, Change, Stage, key_for
from reconciler.model.claims import same_condition
from reconciler.model.live import Assignment


class Reversal(ChangeRequest, frozen=True, kw_only=True):
    change: Change
    action: Action
    was_undone: bool = False
    # By a direct read: the tagged assignment, or whatever has the removed one's name or grant.
    holder: Assignment | None = None
    doubt_of_granting: str | None = None

    @property
    def key(self) -> str:
        return key_for(self.action, self.change.id, (self.holder or self.change.intent.former).name)

    @property
    def scope(self) -> str:
        return self.change.intent.former.scope

    @property
    def doubt_of_creating(self) -> str | None:
        return self.doubt_of_granting

    @property
    def is_in_place(self) -> bool:
        former = self.change.intent.former
        return self.holder is not None and (self.holder.name, self.holder.grant) == (former.name, former.grant)

    @property
    def swaps_back(self) -> bool:
        """What our own swap created has to make way, which is a swap the other way round."""
        made, holder = self.change.intent.successor, self.holder
        if self.action is not Action.RESTORE or self.was_undone or self.change.stage is not Stage.DONE:
            return False
        if made is None or holder is None:
            return False
        return (holder.name, holder.grant) == (made.name, made.grant) and same_condition(
            holder.condition, made.condition
        )


def not_restored_before(p: Reversal) -> Objection:
    if p.holder or not p.was_undone:
        return None
    way = "someone deleted it since; if that was a mistake, create it anew from the journal's record"
    return "it has been restored once already", way


def fresh_evidence(p: Reversal) -> Objection:
    if p.holder is None or p.is_in_place or p.swaps_back:
        return None
    if p.holder.grant != p.change.intent.former.grant:
        return "its name is now that of another grant", "create it anew"
    return (
        f"{p.holder.id} already gives this access",
        "Azure allows one assignment per grant, so that one would have to go first",
    )


_Gates = Sequence[Callable[[Reversal], Objection]]
# Without these, Azure is not even read.
PRECONDITIONS: _Gates = (gates.switched_on, gates.within_scope, gates.complete_evidence)
UNTAG: _Gates = (gates.no_lease,)
RESTORE: _Gates = (not_restored_before, fresh_evidence)
SWAP_BACK: _Gates = (gates.no_open_harm, gates.no_lease, gates.may_create)


def holds(reversal: Reversal) -> tuple[Blocker, ...]:
    own = UNTAG if reversal.action is Action.UNTAG else SWAP_BACK if reversal.swaps_back else RESTORE
    return gates.holds_among(PRECONDITIONS, reversal) or gates.holds_among(own, reversal)
