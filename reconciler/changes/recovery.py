"""Finishes, undoes or raises a change whose run died."""

from datetime import timedelta

from reconciler.changes.operations import IF_NEEDED, MAY_RECREATE_FOR, Deletion, Operations, Result, holder_of
from reconciler.model.changes import Action, Change, Stage
from reconciler.model.errors import ReadError


def recover(change: Change, operations: Operations, *, may_write: bool) -> Result:
    """The caller adds the result to the journal."""
    operations.lease.confirm()
    intent = change.intent
    try:
        if intent.action in (Action.TAG, Action.UNTAG):
            return operations.check_description(intent)
        if intent.action is Action.RESTORE and intent.successor is None:
            is_restored = operations.reader.assignment(intent.former.id) is not None
            return Result(Stage.DONE) if is_restored else Result(Stage.ATTENTION, "Its run died before the create.")
        return _recover_removal(change, operations, may_write)
    except ReadError as error:
        return Result(Stage.ATTENTION, f"Its run died, and its outcome could not be read ({error}). {IF_NEEDED}")


def _recover_removal(change: Change, operations: Operations, may_write: bool) -> Result:
    former, successor = change.intent.former, change.intent.successor
    was_deleted = change.stage is not Stage.BEGUN
    holder = holder_of(operations.reader, successor or former, deleted=former if was_deleted else None)
    if holder and holder.name == former.name:
        return Result(Stage.UNDONE if was_deleted else Stage.ABANDONED, "Its run died, and the assignment is in place.")
    if change.intent.action is Action.DELETE:
        return Result(Stage.DONE, "Its run died, and the assignment is gone.")
    if holder:
        is_as_meant = successor is None or holder.name == successor.name
        return Result(
            Stage.DONE if is_as_meant else Stage.ATTENTION, f"Its run died, and {holder.id} gives this access now."
        )
    # Only here does the journal prove that our DELETE answered 200, and that no create of ours has followed.
    if may_write and change.stage is Stage.DELETED:
        deletion = Deletion(former, change.entries[-1].at)
        if timedelta() <= operations.clock() - deletion.at <= MAY_RECREATE_FOR:
            operations.journal.append(change.id, Stage.CREATING)
            return operations.take_back(deletion, "Its run died while waiting for the apply")
    return Result(
        Stage.ATTENTION, f"Its run died after the delete, and no assignment gives this access now. {IF_NEEDED}"
    )
