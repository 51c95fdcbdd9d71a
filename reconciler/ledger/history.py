"""What the journal says has been done."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from reconciler.model import shell
from reconciler.model.changes import Action, Change, Entry, Intent, Stage
from reconciler.model.findings import Kind
from reconciler.model.ids import Grant

_COVER_WATCHED_FOR = timedelta(days=365)


class History:
    def __init__(self, entries: Iterable[Entry]) -> None:
        by_change: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_change[entry.change].append(entry)
        # Oldest first.
        self.changes = [Change(key, each[0].intent, tuple(each)) for key, each in by_change.items() if each[0].intent]
        self._by_grant: dict[Grant, list[Change]] = defaultdict(list)
        for change in self.changes:
            self._by_grant[change.intent.former.grant].append(change)
        self._undone = {change.intent.undoes for change in self.changes if change.stage is Stage.DONE}

    @property
    def unfinished(self) -> list[Change]:
        return [change for change in self.changes if not change.stage.is_final]

    @property
    def harms(self) -> list[Change]:
        """The changes that may have cost access, and that nobody has dealt with."""
        return [change for change in self.changes if change.may_have_harmed and not self._is_dealt_with(change)]

    def _is_dealt_with(self, harm: Change) -> bool:
        of_grant = self.of_grant(harm.intent.former.grant)
        later = of_grant[of_grant.index(harm) + 1 :]
        is_restored = any(each.intent.action is Action.RESTORE and each.stage is Stage.DONE for each in later)
        return is_restored or bool(harm.entries[-1].resumed_by)

    def of_grant(self, grant: Grant) -> list[Change]:
        return self._by_grant.get(grant, [])

    def is_undone(self, change: Change) -> bool:
        return change.id in self._undone

    def removed_as_redundant(self, now: datetime) -> Iterator[Change]:
        for change in self.changes:
            is_recent = now - change.began < _COVER_WATCHED_FOR
            is_in_effect = change.may_have_removed and not self.is_undone(change)
            if change.intent.kind is Kind.REDUNDANT and is_recent and is_in_effect:
                yield change

    def unattended_removals_since(self, since: datetime) -> int:
        """One that was put back counts too: access lapsed."""
        removals = (each for each in self.changes if each.intent.unattended and each.intent.action.removes)
        return sum(each.began > since and each.stage not in (Stage.REFUSED, Stage.ABANDONED) for each in removals)


def undo_command(intent: Intent, stage: Stage, store: str) -> str | None:
    """None where there is nothing to undo, or a second try is the way on."""
    if stage in (Stage.REFUSED, Stage.UNDONE) or intent.action is Action.UNTAG:
        return None
    if intent.action is Action.TAG:
        return None if stage is Stage.ABANDONED else shell.own_command(store, "untag", intent.finding_id)
    is_restored = intent.action is Action.RESTORE and stage is Stage.DONE
    return None if is_restored else shell.own_command(store, "restore", intent.finding_id)
