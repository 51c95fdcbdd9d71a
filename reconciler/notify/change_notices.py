"""What alerts say about changes: those to come, those made, and those that a person has to look at."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from reconciler.ledger.history import undo_command
from reconciler.model import shell
from reconciler.model.alerts import Notice
from reconciler.model.changes import Action, Change, Stage
from reconciler.model.text import counted, minute

# Longer than a hand-over waits.
_STALLED_AFTER = timedelta(minutes=15)
_LISTED_ONE_BY_ONE = 5
_DONE = {
    Action.DELETE: "Removed",
    Action.SWAP: "Replaced with Terraform's own",
    Action.HAND_OVER: "Deleted for Terraform to create",
    Action.TAG: "Tagged",
    Action.UNTAG: "Untagged",
    Action.RESTORE: "Restored",
}
_OPPOSITE = {Action.TAG: "untag"}
_OTHERWISE = {Stage.UNDONE: "Put back", Stage.REFUSED: "Refused", Stage.ABANDONED: "Not done"}


def key_of(change: Change) -> str:
    return f"{change.id} {change.stage if change.stage.is_final else 'stalled'}"


def is_worth_sending(change: Change, now: datetime) -> bool:
    return change.stage.is_final or now - change.began > _STALLED_AFTER


def needs_a_person(change: Change) -> bool:
    return change.stage is Stage.ATTENTION or not change.stage.is_final


def of_changes(changes: Sequence[Change], store: str) -> Iterator[Notice]:
    """Notices of changes. A person who clears a backlog causes one notice, not hundreds."""
    runs: dict[tuple[str, Action], list[Change]] = defaultdict(list)
    for change in sorted(changes, key=lambda each: not needs_a_person(each)):
        if change.stage is Stage.DONE and not change.intent.unattended:
            runs[change.intent.run, change.intent.action].append(change)
        else:
            yield _of_change(change, store)
    for (run, action), done in runs.items():
        if len(done) <= _LISTED_ONE_BY_ONE:
            yield from (_of_change(change, store) for change in done)
            continue
        undo = "restore" if action.removes else _OPPOSITE.get(action)
        yield Notice(
            tuple(map(key_of, done)),
            f"{_DONE[action]}: {counted(len(done), 'assignment')}",
            f"By {done[0].intent.who}, in run {run}. `rbac-reconciler journal --run {run}` lists them.",
            undo and shell.own_command(store, undo, "--run", run),
        )


def of_lost_cover(change: Change, store: str, returns: int) -> Notice:
    """The notice that a removed grant's cover is gone. It is sent again each time the cover `returns` and goes."""
    text = (
        f"{change.intent.former.id} was removed at {minute(change.began)} because a wider assignment gave the same "
        "access. That one is now gone or narrower. If the access is still needed, restore the removed one."
    )
    restore = shell.own_command(store, "restore", change.intent.finding_id)
    key = f"{change.id} uncovered" + (f" {returns}" if returns else "")
    return Notice((key,), f"Access was lost: {change.intent.headline}", text, restore, True)


def _of_change(change: Change, store: str) -> Notice:
    intent, urgent = change.intent, needs_a_person(change)
    state = "Needs your attention" if urgent else _OTHERWISE.get(change.stage, _DONE[intent.action])
    stalled = "" if change.stage.is_final else "Its run has not finished it, so access may have lapsed."
    by = f"{intent.action.label.capitalize()} of {intent.former.id}, by {intent.who} at {minute(change.began)}."
    text = " ".join(filter(None, (by, intent.why, change.detail, stalled)))
    undo = undo_command(intent, change.stage, store)
    return Notice((key_of(change),), f"{state}: {intent.headline}", text, undo, urgent)
