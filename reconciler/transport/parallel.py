"""Reads side by side."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = 8
# `processor` in proc(5), counted from the field after the name.
_CORE_FIELD = 36


def side_by_side(work: Callable[[T], R], items: Sequence[T], threads: int = THREADS) -> Iterator[R]:
    """Results in the order of the items."""
    if len(items) < 2 or threads < 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=_stay_on, initargs=(_current_core(),))
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _current_core() -> int | None:
    """The caller is about to wait, so its core is free. Only Linux tells."""
    try:
        return int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[_CORE_FIELD])
    except (OSError, ValueError, IndexError):
        return None


def _stay_on(core: int | None) -> None:
    """Only one thread runs Python at a time, and TLS lets go of that lock every 16 KB.

    Passing it between cores so often costs a fifth of a large scan's time.
    """
    if sys.platform == "linux" and core is not None:
        with suppress(OSError):
            os.sched_setaffinity(0, {core})


class ByteBudget:
    """Bounds the bytes in hand at once. An item larger than the whole budget goes alone."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._changed = threading.Condition()

    @contextmanager
    def take(self, size: int) -> Iterator[None]:
        size = min(size, self._size)
        with self._changed:
            self._changed.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()
