"""Ledger records as the HTTP API and the `findings` command give them."""

from typing import Any

import msgspec

from reconciler.model.ledger import Acknowledgement, Record


def record_as_json(record: Record, acknowledgement: Acknowledgement | None) -> dict[str, Any]:
    """A finding as a scan prints it, with its history beside its other fields."""
    history = msgspec.structs.asdict(record)
    finding = msgspec.structs.asdict(history.pop("finding"))
    del finding["basis"]
    return finding | history | {"acknowledged": acknowledgement}
