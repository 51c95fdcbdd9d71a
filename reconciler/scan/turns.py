"""Lets the events of a burst share one piece of work, across instances and with no delayed job.

The first caller goes at once. The next waits in its own function until the gap has passed, and then does the work for
all who came meanwhile. Those return at once.
"""

import secrets
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from time import sleep

from reconciler.model.jobs import Turn, Write
from reconciler.store.documents import Document

# Event Grid waits 30 seconds for a reply: https://learn.microsoft.com/azure/event-grid/delivery-and-retry
GAP = timedelta(seconds=25)
_MOST_WRITES = 1000
# The events of one instance would only collide in the store.
_JOINING = threading.Lock()


def take_turn(document: Document[Turn], clock: Callable[[], datetime], write: Write | None = None) -> bool:
    """Whether the work is this caller's to do, now. Otherwise another will do it, and will find `write` listed."""
    holder = secrets.token_hex(8)

    def joined(before: Turn) -> Turn:
        now = clock()
        others = [each for each in before.writes if each != write]
        writes = (*others, write)[-_MOST_WRITES:] if write else before.writes
        # A start further ahead than the gap is from a wrong clock.
        if before.start and (before.holder == holder or now < before.start <= now + GAP):
            return Turn(before.start, before.holder, writes)
        return Turn(max(now, before.start + GAP) if before.start and before.start <= now else now, holder, writes)

    with _JOINING:
        turn = document.update(joined)
    if turn.holder != holder or turn.start is None:
        return False
    sleep(max((turn.start - clock()).total_seconds(), 0))
    return True


def take_writes(document: Document[Turn]) -> list[Write]:
    taken: dict[Write, None] = {}

    def emptied(before: Turn) -> Turn:
        taken.update(dict.fromkeys(before.writes))
        return Turn(before.start, before.holder)

    with _JOINING:
        document.update(emptied)
    return list(taken)
