"""Changes to Azure, and the journal that records each step of them."""

import hashlib
from datetime import datetime
from enum import StrEnum

from msgspec import Struct, json

from reconciler.model.findings import Kind
from reconciler.model.live import Assignment


class Action(StrEnum):
    DELETE = "delete"
    SWAP = "swap"
    HAND_OVER = "hand-over"
    TAG = "tag"
    UNTAG = "untag"
    RESTORE = "restore"
    # These two change only the ledger, and are in no journal.
    SCHEDULE = "schedule"
    CANCEL = "cancel"

    @property
    def label(self) -> str:
        """The name in text for people. The value is stored, and stays in JSON."""
        return "delete-for-apply" if self is Action.HAND_OVER else self.value

    @property
    def removes(self) -> bool:
        return self in (Action.DELETE, Action.SWAP, Action.HAND_OVER)


class Stage(StrEnum):
    # Written before the first write to Azure.
    BEGUN = "begun"
    # Our DELETE answered 200, and a hand-over waits for the apply.
    DELETED = "deleted"
    # Written before a PUT that creates. After it, an absent grant may have been revoked on purpose.
    CREATING = "creating"
    DONE = "done"
    # The duplicate was deleted, and put back.
    UNDONE = "undone"
    # Azure refused, or the assignment was gone already. It is not tried again unattended.
    REFUSED = "refused"
    # Nothing was changed, and it may be tried again.
    ABANDONED = "abandoned"
    # A person has to look.
    ATTENTION = "attention"

    @property
    def is_final(self) -> bool:
        return self not in (Stage.BEGUN, Stage.DELETED, Stage.CREATING)


class Intent(Struct, frozen=True, kw_only=True):
    """Who changes what and why, with everything that is needed to undo it."""

    run: str
    action: Action
    finding_id: str
    kind: Kind
    headline: str
    why: str
    who: str
    unattended: bool
    # The assignment as it was. For the restore of a deletion, as it is to be again.
    former: Assignment
    # What a swap creates or a tag writes. The restore of a swap is a swap too, with the two the other way round.
    successor: Assignment | None = None
    states: tuple[str, ...] = ()
    # For a restore: the change that it undoes.
    undoes: str | None = None
    # The reason that the person gave.
    reason: str = ""


class JournalEntry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    change: str
    stage: Stage
    at: datetime
    detail: str = ""
    # On the first entry of a change.
    intent: Intent | None = None
    # Who let changes go on after this one went wrong.
    resumed_by: str = ""


class JournalPage(Struct, frozen=True):
    number: int = 0
    entries: tuple[JournalEntry, ...] = ()


class Change(Struct, frozen=True):
    """The entries of one change, gathered."""

    id: str
    intent: Intent
    entries: tuple[JournalEntry, ...]

    @property
    def stage(self) -> Stage:
        return self.entries[-1].stage

    @property
    def detail(self) -> str:
        return self.entries[-1].detail

    @property
    def began(self) -> datetime:
        return self.entries[0].at

    @property
    def may_have_removed(self) -> bool:
        return self.intent.action.removes and self.stage not in (Stage.REFUSED, Stage.ABANDONED, Stage.UNDONE)

    @property
    def may_have_harmed(self) -> bool:
        """It deleted only to create again, and did not end as meant."""
        action = self.intent.action
        is_swap_back = action is Action.RESTORE and self.intent.successor is not None
        return self.stage is Stage.ATTENTION and (action in (Action.SWAP, Action.HAND_OVER) or is_swap_back)


class Blocker(Struct, frozen=True):
    """A gate that holds a change back."""

    gate: str
    why: str
    way_past: str


class PlannedRemoval(Struct, frozen=True):
    """An unattended removal that waits for its notice and its grace period."""

    # Changes when the finding reopens or changes, which starts the clock again.
    key: str
    since: datetime
    # Set where no channel is set up, and recording the notice stands for sending it.
    recorded_due: datetime | None = None
    # Why its whole subscription is held back, for the alert.
    surge: str = ""
    # For a scheduled removal that is due: why it was not made.
    held: str = ""


class Outcome(Struct, frozen=True, kw_only=True):
    """What a changing command did about one finding, or would do."""

    finding_id: str
    kind: Kind
    headline: str
    assignment_id: str | None
    action: Action
    # Names exactly what would be done, for a person to confirm.
    key: str = ""
    holds: tuple[Blocker, ...] = ()
    # None where nothing was begun.
    stage: Stage | None = None
    detail: str = ""
    undo: str | None = None
    # It was as asked for already.
    needless: bool = False

    @property
    def is_ready(self) -> bool:
        return not self.holds and self.stage is None

    @property
    def is_refusal(self) -> bool:
        return bool(self.holds) or self.stage not in (None, Stage.DONE)


class ChangeReport(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    # None for a dry run, and empty where only the ledger was changed.
    run: str | None = None
    # Changes that an earlier run left unfinished.
    recovered: list[Outcome] = []
    outcomes: list[Outcome] = []
    # What kept the run from seeing or doing everything.
    problems: list[str] = []

    @property
    def ready(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.is_ready]

    @property
    def ready_keys(self) -> frozenset[str]:
        return frozenset(outcome.key for outcome in self.ready)

    @property
    def fingerprint(self) -> str:
        """Ties a confirmation to the list that was shown."""
        return key_for(*sorted(self.ready_keys))


def key_for(*parts: object) -> str:
    return hashlib.sha256(json.encode(parts)).hexdigest()[:12]
