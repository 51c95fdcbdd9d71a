"""Terraform's lock info."""

from datetime import datetime

import msgspec

from reconciler.model.states import Lock
from reconciler.model.times import time_or_none


class _LockInfo(msgspec.Struct, rename="pascal"):
    id: str = msgspec.field(default="", name="ID")
    operation: str = ""
    who: str = ""
    created: str = ""


def parse_lock(info: bytes, modified: datetime) -> Lock:
    """The lock is held whatever `info` says: Terraform writes it after taking the lease and clears it before."""
    try:
        lock = msgspec.json.decode(info, type=_LockInfo)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Lock(modified)
    # `created` is from the runner's clock, and cannot be later than the write that stored it.
    return Lock(min(time_or_none(lock.created) or modified, modified), lock.operation, lock.who, lock.id)
