"""What the Event Grid, timer and queue triggers do."""

from typing import Any

import msgspec

from reconciler.functions.events import read_event
from reconciler.functions.host import current_wiring
from reconciler.logs import log
from reconciler.model.errors import BusyError, InputError
from reconciler.model.jobs import AnyJob
from reconciler.notify.notifier import raise_if_undelivered

_JOB = msgspec.json.Decoder[AnyJob](AnyJob)


def on_event(event: Any) -> None:
    if (found := read_event(event)) is None:
        return
    wiring = current_wiring()
    if found.has_succeeded:
        wiring.scheduler.scan_once_settled(found.root)
    elif found.is_refused_write:
        wiring.scheduler.look_for_conflicts(found.root)
    if found.write:
        wiring.early_scanner.on_write(found.write, str(event.id))


def on_scan_timer() -> None:
    current_wiring().scheduler.request_scan()


def on_message(body: bytes) -> None:
    current_wiring().worker.run(_decode(body))


def on_poison(body: bytes) -> None:
    try:
        job = _decode(body)
    except InputError as error:
        log.error("%s It is dropped; the next full scan will pick up any change.", error)
        return
    log.error("A job kept failing and is given up: %s", msgspec.json.encode(job).decode())
    current_wiring().worker.give_up(job)


def _decode(body: bytes) -> AnyJob:
    try:
        job = _JOB.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"A queue message is not a job: {error}.") from None
    if job.format_version > 1:
        raise InputError(f"A queue message has format version {job.format_version}, which is of a newer release.")
    return job


def on_notify_timer() -> None:
    wiring = current_wiring()
    wiring.share_restrictions()
    # A failed run shows in Application Insights, which is the only place left to say it.
    raise_if_undelivered(wiring.notifier.notify())


def on_remediate_timer() -> None:
    wiring = current_wiring(fresh_settings=True)
    wiring.share_restrictions()
    try:
        for problem in wiring.remediation(deployed=True).run().problems:
            log.warning("%s", problem)
    except BusyError as error:
        log.warning("%s", error)
