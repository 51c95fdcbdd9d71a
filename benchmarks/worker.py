"""One queue worker: `lead` starts a full scan, `help` joins it, and `events` takes events."""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from azure.storage.queue import QueueClient, QueueMessage

from reconciler.functions import triggers
from reconciler.model.jobs import QUEUE
from reconciler.transport.blobs import STORAGE_VERSION
from reconciler.transport.parallel import parallel_map

_POLL_SECONDS = 0.5
# `maxPollingInterval` in host.json.
_SLOWEST_POLL_SECONDS = 10
# On Azure, more instances would take the events while some wait for their turn.
_EVENTS_AT_ONCE = 64


def drain(queue: QueueClient) -> None:
    """As many messages at a time as the host hands to one instance."""

    def work(message: QueueMessage) -> None:
        triggers.on_message(message.content.encode())
        queue.delete_message(message)

    batch = json.loads(Path("host.json").read_bytes())["extensions"]["queues"]["batchSize"]
    while queue.get_queue_properties().approximate_message_count:
        messages = list(queue.receive_messages(max_messages=batch, visibility_timeout=3600))
        list(parallel_map(work, messages))
        time.sleep(0 if messages else _POLL_SECONDS)


def serve(queue: QueueClient) -> None:
    """Takes events from standard input, each on a thread, and polls the queue as slowly as the host may."""

    def poll() -> None:
        while True:
            time.sleep(_SLOWEST_POLL_SECONDS)
            for message in queue.receive_messages(visibility_timeout=3600):
                triggers.on_message(message.content.encode())
                queue.delete_message(message)

    def handle(event: dict[str, Any]) -> None:
        triggers.on_event(SimpleNamespace(**event, get_json=lambda: event["data"]))

    threading.Thread(target=poll, daemon=True).start()
    with ThreadPoolExecutor(_EVENTS_AT_ONCE) as pool:
        for handled in [pool.submit(handle, json.loads(line)) for line in sys.stdin]:
            handled.result()


def main(role: str) -> None:
    import function_app  # noqa: F401  (for its share of the memory, and of a new worker's time)

    queue = QueueClient.from_connection_string(os.environ["AzureWebJobsStorage"], QUEUE, api_version=STORAGE_VERSION)  # noqa: SIM112
    if role == "events":
        serve(queue)
        return
    if role == "lead":
        triggers.on_scan_timer()
    while not queue.get_queue_properties().approximate_message_count:
        time.sleep(_POLL_SECONDS)
    drain(queue)


if __name__ == "__main__":
    main(*sys.argv[1:])
