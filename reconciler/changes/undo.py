"""`restore` and `untag`."""

from collections.abc import Sequence

from msgspec.structs import replace

from reconciler.changes import gates
from reconciler.changes.changer import Changer, Proposer, outcome_of
from reconciler.changes.fresh_evidence import doubt_of_granting
from reconciler.changes.operations import Result, holder_of
from reconciler.ledger.history import History
from reconciler.model import ids, tags
from reconciler.model.changes import Action, Change, ChangeReport, Hold, Intent, Outcome, Stage, key_for
from reconciler.model.claims import same_condition
from reconciler.model.errors import InputError, ReadError
from reconciler.model.live import Assignment
from reconciler.model.text import minute

_SWITCHED_OFF = Hold(gates.name_of(gates.switched_on), *gates.SWITCHED_OFF)
_OUT_OF_SCOPE = Hold(gates.name_of(gates.within_scope), "it is outside the scopes that were given", "widen --scope")
_NOT_AS_CONFIRMED = Hold(
    gates.name_of(gates.as_confirmed), "it was not on the confirmed list as it is now", "run the command again"
)


class Undoing:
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
        plans = [
            self._plan(change, proposer, proposer.history, run="", who="") for change in self._changes(proposer, names)
        ]
        return ChangeReport(outcomes=[each if isinstance(each, Outcome) else self._shown(each) for each in plans])

    def apply(self, names: Sequence[str], confirmed: frozenset[str] | None = None) -> ChangeReport:
        """`confirmed` has the keys of the preview that a person agreed to."""
        with self._changer.run() as run:
            proposer = self._changer.proposer(run.history)
            for change in self._changes(proposer, names):
                if not run.may_go_on():
                    break
                plan = self._plan(change, proposer, run.history, run.id, run.who)
                if isinstance(plan, Outcome):
                    run.report.outcomes.append(plan)
                elif confirmed is not None and self._shown(plan).key not in confirmed:
                    run.report.outcomes.append(self._held(plan, _NOT_AS_CONFIRMED))
                else:
                    run.perform(plan)
        return run.report

    def _shown(self, intent: Intent) -> Outcome:
        key = key_for(intent.action, intent.undoes, intent.former.name)
        return replace(outcome_of(intent, self._store), key=key, detail=intent.why)

    def _fits(self, change: Change) -> bool:
        is_of_the_kind = change.intent.action is Action.TAG if self._untag else change.intent.action.removes
        return is_of_the_kind and change.stage not in (Stage.REFUSED, Stage.UNDONE)

    def _changes(self, proposer: Proposer, names: Sequence[str]) -> list[Change]:
        """Each name is a finding, for its latest change, or a change itself."""
        return list({change.id: change for change in (self._latest(proposer, name) for name in names)}.values())

    def _latest(self, proposer: Proposer, name: str) -> Change:
        name = name.strip().lower()
        # A tagged assignment may have another finding by now, under another id.
        record = proposer.records.by_id.get(name) if self._untag else None
        assignment = ids.last_segment(record.finding.assignment_id or "") if record else None
        for change in reversed(proposer.history.changes):
            is_named = name in (change.id, change.intent.finding_id) or change.intent.former.name == assignment
            if is_named and self._fits(change):
                return change
        what = "tagged" if self._untag else "removed"
        raise InputError(f"The journal has nothing {what} for {name!r}. `rbac-reconciler journal` lists what it has.")

    def _plan(self, change: Change, proposer: Proposer, history: History, run: str, who: str) -> Intent | Outcome:
        """What to do, or why nothing is done."""
        action = Action.UNTAG if self._untag else Action.RESTORE
        why = f"Undoes the {change.intent.action} of {minute(change.began)}, in run {change.intent.run}."
        intent = replace(
            change.intent, run=run, action=action, why=why, who=who, unattended=False, successor=None, undoes=change.id
        )
        try:
            if not self._changer.scanner.settings.changes.enabled:
                return self._held(intent, _SWITCHED_OFF)
            if self._scopes and not proposer.records.hierarchy.within(intent.former.scope, self._scopes):
                return self._held(intent, _OUT_OF_SCOPE)
            return self._untagging(intent, change) if self._untag else self._restoring(intent, change, history)
        except ReadError as error:
            return self._held(intent, Hold("complete-evidence", f"Azure could not be read: {error}", "try again"))

    def _untagging(self, intent: Intent, change: Change) -> Intent | Outcome:
        if hold := self._lease_hold(intent):
            return self._held(intent, hold)
        current, written = self._reader.assignment(intent.former.id), change.intent.successor
        if current is None or not tags.is_tagged(current.description):
            return self._nothing_to_do(intent, "It has no tag." if current else "It is gone.")
        # The former text may have been empty rather than absent, which only the journal knows.
        is_as_written = written is not None and current.description == written.description
        description = change.intent.former.description if is_as_written else tags.without_tag(current.description)
        return replace(intent, former=current, successor=replace(current, description=description))

    def _restoring(self, intent: Intent, change: Change, history: History) -> Intent | Outcome:
        former = change.intent.former
        holder = self._reader.assignment(former.id) or holder_of(self._reader, former)
        if holder is None:
            if history.is_undone(change):
                way = "someone deleted it since; if that was a mistake, create it anew from the journal's record"
                return self._held(intent, Hold("not-restored-before", "it has been restored once already", way))
            return intent
        if holder.grant != former.grant:
            return self._held(intent, Hold("fresh-evidence", "its name is now that of another grant", "create it anew"))
        if holder.name == former.name:
            return self._nothing_to_do(intent, "It is in place.")
        if history.is_undone(change) or not _was_made_by(change, holder):
            way = "Azure allows one assignment per grant, so that one would have to go first"
            return self._held(intent, Hold("fresh-evidence", f"{holder.id} holds the grant", way))
        if objection := gates.objection_to_harms(history.harms):
            return self._held(intent, Hold(gates.name_of(gates.no_open_harm), *objection))
        return self._swapping_back(intent, holder)

    def _swapping_back(self, intent: Intent, holder: Assignment) -> Intent | Outcome:
        """What our own swap created has to make way, which is a swap the other way round."""
        former = intent.former
        if hold := self._lease_hold(intent):
            return self._held(intent, hold)
        if doubt := doubt_of_granting(self._changer.writer, former.grant.role, former.scope):
            return self._held(intent, Hold("may-create", doubt, "let the identity grant that role there"))
        cost = "Terraform's own assignment makes way for it: access lapses briefly, and it is `replaced` again."
        return replace(intent, former=holder, successor=former, why=f"{intent.why} {cost}")

    def _lease_hold(self, intent: Intent) -> Hold | None:
        index, root = self._changer.index, ids.root_of(intent.former.grant.scope)
        for state in index.refresh(()).unsettled(root) if index.sources else ():
            if state.lock:
                return Hold("no-lease", f"{state.name} is locked", "wait for the run to end")
        return None

    def _held(self, intent: Intent, hold: Hold) -> Outcome:
        return outcome_of(intent, self._store, holds=(hold,))

    def _nothing_to_do(self, intent: Intent, why: str) -> Outcome:
        return replace(outcome_of(intent, self._store, Result(Stage.DONE, why)), needless=True)


def _was_made_by(swap: Change, holder: Assignment) -> bool:
    successor = swap.intent.successor
    if successor is None or swap.stage is not Stage.DONE:
        return False
    return holder.name == successor.name and same_condition(holder.condition, successor.condition)
