"""Reads a few assignments that have just been written, with as little else as the rules need to judge them."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from reconciler.azure.reader import Reader, for_principal
from reconciler.evidence.live.from_azure import read_pim, unstated_in
from reconciler.model import ids
from reconciler.model.coverage import Coverage
from reconciler.model.live import Assignment, Live, Target
from reconciler.transport.parallel import parallel_map

# For more, one list is cheaper.
_MOST_DIRECT_READS = 3
_MOST_UNLISTED = 10
# A direct read may answer 404 for a while after the write, which is why azurerm waits for five successes in a row.
PAUSES_SECONDS = (1.0, 2.0, 4.0)


class WrittenReader:
    """For one look at one target. Its methods raise ReadError."""

    def __init__(self, reader: Reader, scanned: Coverage) -> None:
        """`scanned` is the target's last scan, which knows its name and the groups above it."""
        self._reader = reader
        self._scanned = scanned
        self._listed: list[Assignment] | None = None

    def assignments(self, assignment_ids: Sequence[str]) -> list[Assignment]:
        """Those that exist. Of those that a list does not show yet, the latest are read directly."""
        wanted = {ids.last_segment(each): each for each in assignment_ids}
        if len(wanted) <= _MOST_DIRECT_READS:
            return list(filter(None, parallel_map(self._directly, list(wanted.values()))))
        self._listed = self._reader.assignments(self._scanned.scope)
        listed = {each.name: each for each in self._listed if each.name in wanted}
        unlisted = [each for name, each in wanted.items() if name not in listed][-_MOST_UNLISTED:]
        return [*listed.values(), *filter(None, parallel_map(self._reader.assignment, unlisted))]

    def around(self, written: Sequence[Assignment], now: datetime) -> Live:
        """They, and what else their principals have."""
        reader, scope, principals = self._reader, self._scanned.scope, {each.grant.principal for each in written}
        only = for_principal(*principals) if len(principals) == 1 else ""
        reads: list[Callable[[], Any]] = [
            lambda: reader.assignments(scope, only) if self._listed is None else self._listed,
            lambda: read_pim(reader.temporary_instances, scope, only),
            # All of them, because a principal may be eligible through a group.
            lambda: read_pim(reader.eligibilities, scope, ""),
        ]
        listed, (instances, gaps), (eligibilities, more_gaps) = parallel_map(lambda read: read(), reads)
        assignments = {each.name: each for each in (*listed, *written) if each.grant.principal in principals}
        target, name = Target(scope), self._scanned.root_name
        return Live(
            target,
            now,
            list(assignments.values()),
            eligibilities,
            instances,
            frozenset(self._scanned.above),
            (*gaps, *more_gaps, *unstated_in(written, scope)),
            names={target.root: name} if name else {},
            is_early=True,
        )

    def _directly(self, assignment_id: str) -> Assignment | None:
        for pause in PAUSES_SECONDS:
            if found := self._reader.assignment(assignment_id):
                return found
            time.sleep(pause)
        return self._reader.assignment(assignment_id)
