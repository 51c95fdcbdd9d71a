"""Carries out one change, step by step, with the journal ahead of Azure.

An assignment is created only for a person's `restore`, or within minutes of our own DELETE that answered 200.
After any other outcome someone may have revoked the access on purpose, and a person is told instead.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from reconciler.azure.reader import AT_SCOPE, Reader
from reconciler.azure.writer import Effect, Writer, WriteResult
from reconciler.ledger.journal import Journal
from reconciler.model.changes import Action, Intent, Stage
from reconciler.model.claims import same_condition
from reconciler.model.errors import ReadError, StoreError
from reconciler.model.live import Assignment
from reconciler.model.text import span
from reconciler.store.backend import Lease
from reconciler.transport.signals import cancelled_by

MAY_RECREATE_FOR = timedelta(minutes=15)
LONGEST_WAIT = timedelta(minutes=10)
IF_NEEDED = "If the access is needed and was not revoked on purpose, restore it."
_EVIDENCE_KEEPS = timedelta(minutes=1)
_POLL_SECONDS = 3.0
# For a moment after a DELETE, Azure may still answer that the grant exists.
_PAUSES_AFTER_CONFLICT = (1.0, 3.0, 8.0)
_log = logging.getLogger("reconciler")


class Result(NamedTuple):
    stage: Stage
    detail: str = ""


class Deletion(NamedTuple):
    """Our own DELETE, which answered 200."""

    assignment: Assignment
    at: datetime


class _Creation(NamedTuple):
    result: Result
    # Another assignment that has come to hold the grant.
    rival: Assignment | None = None


@dataclass(frozen=True)
class Operations:
    reader: Reader
    writer: Writer
    journal: Journal
    lease: Lease
    clock: Callable[[], datetime]
    # Set by an interrupt. A change under way is brought to a safe end first.
    stop: threading.Event
    hand_over_wait: timedelta = LONGEST_WAIT
    say: Callable[[str], None] = lambda _: None

    def perform(self, change: str, intent: Intent) -> Result:
        """The caller adds the result to the journal. Raises only before the first write to Azure."""
        assert intent.successor or intent.action is not Action.SWAP
        examined_at = self.clock()
        self.lease.confirm()
        self.journal.append(change, Stage.BEGUN, intent=intent)
        self.lease.confirm()
        if self.clock() - examined_at > _EVIDENCE_KEEPS:
            return Result(
                Stage.ABANDONED, "Writing the journal took so long that the safety checks were out of date. Try again."
            )
        if intent.action in (Action.TAG, Action.UNTAG):
            return self._describe(intent)
        if intent.action is Action.RESTORE and intent.successor is None:
            return self._create(intent.former).result
        return self._remove(change, intent)

    def take_back(self, deletion: Deletion, why: str) -> Result:
        """Ends a hand-over that no apply has finished."""
        creation = self._create(deletion.assignment, deletion)
        return _handed_over(creation.rival) if creation.rival else _put_back(creation, why)

    def check_description(self, intent: Intent) -> Result:
        """A PUT recreates what was deleted a moment before, and only a GET after it can show that."""
        assert intent.successor
        before, after = intent.former, self.reader.assignment(intent.former.id)
        if after is None:
            return Result(Stage.REFUSED, "Someone else has deleted it.")
        if (after.created_on, after.created_by) != (before.created_on, before.created_by):
            recreated = "It was deleted just before the write, which has created it again."
            return Result(Stage.ATTENTION, f"{recreated} If it was revoked, delete it.")
        if not same_condition(after.condition, before.condition):
            return Result(Stage.ATTENTION, "Its condition is not as it was. The journal has the old one.")
        if (after.description or None) != (intent.successor.description or None):
            return Result(Stage.ABANDONED, "Its description was not written.")
        return Result(Stage.DONE)

    def _remove(self, change: str, intent: Intent) -> Result:
        with cancelled_by(self.stop):
            written = self.writer.delete(intent.former)
        if written.effect is not Effect.DONE:
            return self._not_deleted(intent, written)
        if intent.action is Action.DELETE:
            return Result(Stage.DONE)
        deletion = Deletion(intent.former, self.clock())
        if intent.successor:
            return self._swap(change, deletion, intent.successor)
        return self._hand_over(change, deletion)

    def _not_deleted(self, intent: Intent, written: WriteResult) -> Result:
        is_plain = intent.action is Action.DELETE
        if written.effect is Effect.ABSENT:
            gone = "Someone else deleted it a moment before."
            return Result(Stage.REFUSED, gone) if is_plain else Result(Stage.ATTENTION, f"{gone} {IF_NEEDED}")
        if written.effect is not Effect.UNKNOWN:
            return _failed(written)
        try:
            is_still_there = self.reader.assignment(intent.former.id) is not None
        except ReadError:
            return Result(Stage.ATTENTION, f"The delete may or may not have happened ({written.problem}). {IF_NEEDED}")
        if is_still_there:
            failed = f"The delete failed ({written.problem}), and it was still there afterwards."
            # Should it still land, nothing would create the grant again.
            stage = Stage.ABANDONED if is_plain else Stage.ATTENTION
            return Result(stage, f"{failed} If it goes after all, it can be restored.")
        lost = f"The delete's answer was lost ({written.problem}), and it is gone."
        return Result(Stage.DONE, lost) if is_plain else Result(Stage.ATTENTION, f"{lost} {IF_NEEDED}")

    def _swap(self, change: str, deletion: Deletion, successor: Assignment) -> Result:
        self._note(change, Stage.CREATING)
        creation = self._create(successor, deletion)
        if creation.result.stage is Stage.DONE:
            return creation.result
        why = f"Creating {successor.name} failed ({creation.result.detail})"
        if creation.rival is None:
            creation = self._create(deletion.assignment, deletion)
        if creation.rival is None:
            return _put_back(creation, why)
        if creation.rival.name == successor.name:
            # The create whose answer was lost has taken effect after all.
            return Result(Stage.DONE)
        return Result(
            Stage.ATTENTION,
            f"It was deleted. Before it could be created again, someone made {creation.rival.id} for the same access.",
        )

    def _hand_over(self, change: str, deletion: Deletion) -> Result:
        self._note(change, Stage.DELETED)
        wait = min(self.hand_over_wait, LONGEST_WAIT)
        self._tell(f"Deleted. Run the apply now: access has lapsed, and is put back in {span(wait)} or on Ctrl-C.")
        if holder := self._await_holder(deletion, deletion.at + wait):
            if holder.name == deletion.assignment.name:
                return Result(Stage.UNDONE, "Another run has put it back.")
            return _handed_over(holder)
        self._note(change, Stage.CREATING)
        why = "It was interrupted" if self.stop.is_set() else f"No apply created the assignment within {span(wait)}"
        return self.take_back(deletion, why)

    def _await_holder(self, deletion: Deletion, deadline: datetime) -> Assignment | None:
        while True:
            try:
                if holder := holder_of(self.reader, deletion.assignment, deleted=deletion.assignment):
                    return holder
            except ReadError as error:
                self._tell(f"Could not see whether the grant is back: {error}")
            seconds_left = (deadline - self.clock()).total_seconds()
            if seconds_left <= 0 or self.stop.wait(min(_POLL_SECONDS, seconds_left)):
                return None

    def _create(self, assignment: Assignment, deletion: Deletion | None = None) -> _Creation:
        """Without a deletion, it is a person's `restore`."""
        for pause in (*_PAUSES_AFTER_CONFLICT, None):
            if deletion and self.clock() - deletion.at > MAY_RECREATE_FOR:
                return _Creation(Result(Stage.ATTENTION, f"over {span(MAY_RECREATE_FOR)} had passed since the delete"))
            written = self.writer.put(assignment, patient=deletion is not None)
            is_conflict = written.code == "RoleAssignmentExists"
            if written.effect is Effect.DONE:
                return _Creation(Result(Stage.DONE))
            if not is_conflict and written.effect is not Effect.UNKNOWN:
                return _Creation(_failed(written))
            holder = self._holder_if_known(assignment, deletion)
            if holder and holder.name == assignment.name:
                return _Creation(Result(Stage.DONE))
            if holder:
                return _Creation(Result(Stage.REFUSED, f"{holder.id} gives this access now."), holder)
            if not is_conflict or pause is None:
                break
            time.sleep(pause)
        return _Creation(Result(Stage.ATTENTION, written.problem))

    def _holder_if_known(self, assignment: Assignment, deletion: Deletion | None) -> Assignment | None:
        try:
            return holder_of(self.reader, assignment, deleted=deletion.assignment if deletion else None)
        except ReadError:
            return None

    def _describe(self, intent: Intent) -> Result:
        assert intent.successor
        written = self.writer.put(intent.successor)
        if written.effect in (Effect.REFUSED, Effect.NOT_NOW):
            return _failed(written)
        try:
            return self.check_description(intent)
        except ReadError as error:
            return Result(Stage.ATTENTION, f"It could not be read back ({error}). Check that it is as it should be.")

    def _note(self, change: str, stage: Stage) -> None:
        """While access has lapsed, giving it back comes before the journal."""
        try:
            self.journal.append(change, stage)
        except StoreError as error:
            with suppress(OSError):
                _log.warning("%s", error)

    def _tell(self, text: str) -> None:
        """A terminal that has been closed must not keep access from being given back."""
        with suppress(OSError):
            self.say(text)


def holder_of(reader: Reader, assignment: Assignment, *, deleted: Assignment | None = None) -> Assignment | None:
    """Whatever holds its grant now, by a direct read.

    A list can lag both ways, and even a direct read may still show the assignment that we have just `deleted`.
    """

    def confirmed(assignment_id: str) -> Assignment | None:
        found = reader.assignment(assignment_id)
        if found is None or found.grant != assignment.grant:
            return None
        is_echo = deleted is not None and (found.name, found.created_on) == (deleted.name, deleted.created_on)
        return None if is_echo else found

    if itself := confirmed(assignment.id):
        return itself
    for listed in reader.assignments(assignment.scope, AT_SCOPE):
        if listed.grant == assignment.grant and (holder := confirmed(listed.id)):
            return holder
    return None


def _handed_over(holder: Assignment) -> Result:
    return Result(Stage.DONE, f"{holder.id} gives this access now.")


def _put_back(creation: _Creation, why: str) -> Result:
    if creation.result.stage is Stage.DONE:
        return Result(Stage.UNDONE, f"{why}, so it was put back.")
    failure = creation.result.detail
    return Result(Stage.ATTENTION, f"{why}, and it could not be put back ({failure}). Access has lapsed.")


def _failed(written: WriteResult) -> Result:
    return Result(Stage.REFUSED if written.effect is Effect.REFUSED else Stage.ABANDONED, written.problem)
