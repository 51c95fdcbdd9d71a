"""A worker process that plays the Functions host for one queue: `python -m tests.scan.worker`."""

import contextlib
import os
import time

from azure.core.exceptions import AzureError
from azure.functions.queue import QueueMessage
from azure.storage.queue import QueueClient

from reconciler.model.jobs import QUEUE
from tests.harness.azurite import NEWEST_VERSION
from tests.support.deployed import functions

# A killed worker's message comes back after this long.
HOLD_SECONDS = 8


def main():
    queue = QueueClient.from_connection_string(os.environ["HOST_QUEUES"], QUEUE, api_version=NEWEST_VERSION)
    scan, notify = (functions()[name].get_user_function() for name in ("scan_worker", "notify_timer"))
    parent = os.getppid()
    while os.getppid() == parent:
        if (message := queue.receive_message(visibility_timeout=HOLD_SECONDS)) is None:
            time.sleep(0.2)
            continue
        try:
            scan(QueueMessage(body=message.content))
        except Exception as error:
            print(f"{type(error).__name__}: {error}", flush=True)
            continue
        with contextlib.suppress(AzureError):
            queue.delete_message(message)
        with contextlib.suppress(Exception):
            notify(None)


if __name__ == "__main__":
    main()
