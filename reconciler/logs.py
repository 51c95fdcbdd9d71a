"""Structured log lines. The JSON is the message itself, because the Functions host drops `extra=` fields."""

import logging

import msgspec

_log = logging.getLogger("reconciler")


def log_event(event: str, **fields: object) -> None:
    if _log.isEnabledFor(logging.INFO):
        _log.info("%s", msgspec.json.encode({"event": event, **fields}).decode())
