"""Undoes changes: `restore` brings back what was removed, and `untag` takes a tag off."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reconciler.changes import gates, undo_gates
from reconciler.changes.changer import Changer, outcome_of
from reconciler.changes.fresh_evidence import doubt_of_granting
from reconciler.changes.operations import Result, holder_of
from reconciler.changes.proposer import Proposer
from reconciler.changes.undo_gates import Reversal
from reconciler.ledger.history import ChangeHistory
from reconciler.model import ids, tags
from reconciler.model.changes import Action, Change, ChangeReport, Intent, Outcome, Stage
from reconciler.model.coverage import Gap
from reconciler.model.errors import InputError, ReadError
from reconciler.model.live import Assignment
from reconciler.model.text import minute

_SWAP_BACK = (
    "Terraform's own assignment is deleted first, so access is briefly lost. The `replaced` finding then returns."
)


class Undoer:
    """Restores what was removed, or takes tags off. It goes by the journal, and works while states are unreadable."""

    def __init__(self, changer: Changer, *, untag: bool, scopes: Sequence[str] = ()) -> None:
        self._changer = changer
        self._untag = untag
        self._scopes = scopes
        self._reader = changer.azure.reader
        self._store = changer.scanner.store.location

    def select(self, run_id: str) -> list[str]:
        """The changes of one run that are still in effect, newest first."""
        history = self._changer.proposer().history
        changes = [each for each in history.changes if each.intent.run == run_id.strip().lower()]
        if not changes:
            raise InputError(f"The journal has no run {run_id!r}. `rbac-reconciler journal` lists them.")
        in_effect = (each for each in reversed(changes) if self._fits(each) and each.stage is not Stage.ABANDONED)
        return [each.id for each in in_effect if not history.is_undone(each)]

    def preview(self, names: Sequence[str]) -> ChangeReport:
        proposer = self._changer.proposer()
        changes = self._in_turn(proposer, names, "Checking")
        plans = [self._plan(self._examined(each, proposer, proposer.history), run="", who="") for each in changes]
        return ChangeReport(outcomes=[outcome for outcome, _ in plans])

    def apply(self, names: Sequence[str], confirmed: frozenset[str] | None = None) -> ChangeReport:
        """Undoes the changes. `confirmed` has the keys of the preview that a person agreed to."""
        with self._changer.run() as run:
            proposer = self._changer.proposer(run.history)
            for change in self._in_turn(proposer, names, "Changing"):
                if not run.may_go_on():
                    break
                reversal = replace(self._examined(change, proposer, run.history), confirmed=confirmed)
                outcome, intent = self._plan(reversal, run.id, run.who)
                if outcome.is_ready:
                    run.perform(intent)
                else:
                    run.report.outcomes.append(outcome)
        return run.report

    def _fits(self, change: Change) -> bool:
        is_of_the_kind = change.intent.action is Action.TAG if self._untag else change.intent.action.removes
        return is_of_the_kind and change.stage not in (Stage.REFUSED, Stage.UNDONE)

    def _in_turn(self, proposer: Proposer, names: Sequence[str], label: str) -> Iterable[Change]:
        """The changes to undo. Each name is the id of a change, or of a finding for its latest change."""
        changes = {change.id: change for change in (self._latest(proposer, name) for name in names)}
        return self._changer.scanner.progress(changes.values(), len(changes), label)

    def _latest(self, proposer: Proposer, name: str) -> Change:
        name = name.strip().lower()
        # A tagged assignment may have another finding by now, under another id.
        record = proposer.records.recorded.get(name) if self._untag else None
        assignment = ids.last_segment(record.finding.assignment_id or "") if record else None
        for change in reversed(proposer.history.changes):
            is_named = name in (change.id, change.intent.finding_id) or change.intent.former.name == assignment
            if is_named and self._fits(change):
                return change
        what = "tagged" if self._untag else "removed"
        raise InputError(f"The journal has nothing {what} for {name!r}. `rbac-reconciler journal` lists what it has.")

    def _examined(self, change: Change, proposer: Proposer, history: ChangeHistory) -> Reversal:
        scanner, former = self._changer.scanner, change.intent.former
        reversal = Reversal(
            change=change,
            action=Action.UNTAG if self._untag else Action.RESTORE,
            now=scanner.clock(),
            settings=scanner.settings,
            harms=tuple(history.harms),
            is_in_scope=not self._scopes or bool(proposer.records.hierarchy.within(former.scope, self._scopes)),
            was_undone=history.is_undone(change),
        )
        if gates.holds_among(undo_gates.PRECONDITIONS, reversal):
            return reversal
        try:
            if not self._untag:
                reversal = replace(reversal, holder=self._holder_of(former))
                if not reversal.swaps_back or reversal.harms:
                    return reversal
                doubt = doubt_of_granting(self._changer.writer, former.grant.role, former.scope)
                reversal = replace(reversal, doubt_of_granting=doubt)
            index = self._changer.examiner.gatherer.index
            states = index.refresh(()).unsettled(ids.root_of(former.grant.scope)) if index.sources else ()
            # The states can take minutes, so what is written back or deleted is read after them.
            return replace(reversal, states=tuple(states), holder=self._holder_of(former))
        except ReadError as error:
            return replace(reversal, gaps=(Gap("Azure", str(error), error.transient),))

    def _holder_of(self, former: Assignment) -> Assignment | None:
        return self._reader.assignment(former.id) or (None if self._untag else holder_of(self._reader, former))

    def _plan(self, reversal: Reversal, run: str, who: str) -> tuple[Outcome, Intent]:
        intent = _intent_for(reversal, run, who)
        holds = undo_gates.holds(reversal)
        if not holds and (why := _why_needless(reversal)):
            return replace(outcome_of(intent, self._store, Result(Stage.DONE, why)), needless=True), intent
        if holds := holds or gates.holds_among([gates.as_confirmed], reversal):
            return outcome_of(intent, self._store, holds=holds), intent
        return replace(outcome_of(intent, self._store), key=reversal.key, detail=intent.why), intent


def _why_needless(reversal: Reversal) -> str | None:
    if reversal.action is Action.RESTORE:
        return "It is in place." if reversal.is_in_place else None
    if reversal.holder is None:
        return "It is gone."
    return None if tags.is_tagged(reversal.holder.description) else "It has no tag."


def _intent_for(reversal: Reversal, run: str, who: str) -> Intent:
    change, holder = reversal.change, reversal.holder
    why = f"Undoes the {change.intent.action.label} of {minute(change.began)}, in run {change.intent.run}."
    intent = replace(
        change.intent,
        run=run,
        action=reversal.action,
        why=why,
        who=who,
        unattended=False,
        successor=None,
        undoes=change.id,
    )
    if holder and reversal.swaps_back:
        return replace(intent, former=holder, successor=intent.former, why=f"{why} {_SWAP_BACK}")
    if holder and reversal.action is Action.UNTAG:
        # The former text may have been empty rather than absent, which only the journal knows.
        written = change.intent.successor
        is_as_written = written is not None and holder.description == written.description
        description = change.intent.former.description if is_as_written else tags.without_tag(holder.description)
        return replace(intent, former=holder, successor=replace(holder, description=description))
    return intent
