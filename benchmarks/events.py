"""From an event to its card, on the large estate, with Azure's latency and limits."""

import gc
import json
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import estate
from benchmarks.from_files import Row
from benchmarks.measured import measure
from benchmarks.through_loopback import ARM_SECONDS, STORAGE_SECONDS, load, storage
from reconciler.model.jobs import QUEUE
from reconciler.scan.turns import GAP
from tests.harness import Certificates, write_event
from tests.harness.events import AZURE_CLI, PORTAL
from tests.standin import CONTRIBUTOR, StandIn
from tests.standin.buckets import Buckets

_BURST, _BURST_SECONDS = 500, 60
_SETTLE_SECONDS = 30
_ROUNDS = 3
_STORAGE = ("RECONCILER_STORE", "RECONCILER_STATES_SOURCES")
_LONGEST_WAIT_SECONDS = 180

# Makes a grant in a subscription with a client, and sends its event.
_Grant = Callable[[str, str], None]


def alerts(folder: Path, scratch: Path, count: int) -> Iterator[Row]:
    scratch.mkdir()
    with StandIn(Certificates(scratch)) as standin, storage(standin, folder) as (azurite, settings):
        subscriptions = [estate.Subscription(number) for number in range(count)]
        scopes = [each.scope for each in subscriptions]
        settings |= {
            "RECONCILER_SCOPES": load(standin.tenant, subscriptions),
            "RECONCILER_STORE": azurite.new_container().url,
            "RECONCILER_TEAMS_WEBHOOK": standin.plain_webhook_url,
        }
        azurite.queues.create_queue(QUEUE)
        # Not through a proxy, which shows delayed messages at once.
        settings["AzureWebJobsStorage"] = azurite.connection_string
        with azurite.proxy() as proxy:
            # A state is known by its URL, so the first scan has to use the same ones.
            settings |= {name: proxy.through(settings[name]) for name in _STORAGE}
            for command in ("scan", "notify"):
                measure("reconciler", command, environment=settings)
            busy = scopes[-_ROUNDS:]
            for scope in busy:
                standin.tenant.fill_deployment_history(scope)
            gc.freeze()
            standin.latency, standin.buckets, proxy.latency = ARM_SECONDS, Buckets(), STORAGE_SECONDS
            with _worker(standin, settings | {"RECONCILER_SETTLE": f"{_SETTLE_SECONDS}s"}) as grant:
                seconds = _to_a_card(standin, partial(grant, busy[0], AZURE_CLI), 0) - _SETTLE_SECONDS
                yield "Any other grant, from the end of `settle` to the card", f"{seconds:.0f} s"
            with _worker(standin, settings | {"RECONCILER_SETTLE": "1h"}) as grant:
                cold, *warm = (_to_a_card(standin, partial(grant, each, PORTAL)) for each in busy)
                yield "A portal grant, from its event to the card", f"{max(warm):.1f} s warm, {cold:.1f} s new"
                yield f"{_BURST} portal grants in a minute, in one subscription", _burst(standin, grant, scopes[:1])
                yield "The same over 50 subscriptions", _burst(standin, grant, scopes[1:51])


@contextmanager
def _worker(standin: Any, settings: dict[str, str]) -> Iterator[_Grant]:
    """It starts with its first event, so that the time to that card has the start of the process in it."""
    started: list[subprocess.Popen[str]] = []
    own = {name: value for name, value in os.environ.items() if not name.startswith(("RECONCILER_", "ARM_", "AZURE_"))}

    def grant(scope: str, client: str) -> None:
        person = str(uuid.uuid4())
        standin.tenant.add_principal(person, f"person-{person[:8]}")
        made = standin.tenant.assign(scope, CONTRIBUTOR, person, created_on=datetime.now(UTC))
        event = write_event(made, client=client)
        if not started:
            command = [sys.executable, "-m", "benchmarks.worker", "events"]
            started.append(subprocess.Popen(command, env=own | settings, stdin=subprocess.PIPE, text=True))
        fields = {"id": event.id, "subject": event.subject, "event_type": event.event_type, "data": event.get_json()}
        print(json.dumps(fields), file=started[0].stdin, flush=True)

    try:
        yield grant
    finally:
        for process in started:
            process.communicate()
            if process.returncode:
                raise RuntimeError("an event failed")


def _to_a_card(standin: Any, act: Callable[[], None], rest_seconds: float = GAP.total_seconds()) -> float:
    time.sleep(rest_seconds)
    before, started = len(standin.cards), time.perf_counter()
    act()
    while len(standin.cards) == before:
        if time.perf_counter() - started > _LONGEST_WAIT_SECONDS:
            raise RuntimeError("no card came")
        time.sleep(0.02)
    return time.perf_counter() - started


def _burst(standin: Any, grant: _Grant, scopes: Sequence[str]) -> str:
    time.sleep(GAP.total_seconds())
    before, started, standin.buckets = len(standin.cards), time.perf_counter(), Buckets()
    for number in range(_BURST):
        time.sleep(max(started + number * _BURST_SECONDS / _BURST - time.perf_counter(), 0))
        grant(scopes[number % len(scopes)], PORTAL)
    while (told := sum(map(_new_in, standin.cards[before:]))) < _BURST:
        if time.perf_counter() - started > _LONGEST_WAIT_SECONDS:
            break
        time.sleep(0.5)
    reads = max(taken for (subscription, _, _), taken in standin.buckets.taken.items() if subscription)
    cards, seconds = len(standin.cards) - before, time.perf_counter() - started
    return f"{cards} cards with {told} findings, the last after {seconds:.0f} s; {reads} reads in one subscription"


def _new_in(card: Any) -> int:
    title = card["attachments"][0]["content"]["body"][0]["inlines"][0]["text"]
    return int(title.partition(": ")[2].partition(" new finding")[0]) if " new finding" in title else 0
