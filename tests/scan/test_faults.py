"""Many workers, failing requests, killed processes and floods of events."""

import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from reconciler.model.jobs import QUEUE
from tests.harness import REPOSITORY, write_event
from tests.harness.stopping import HANG_SECONDS
from tests.standin import READER
from tests.support import Estate, guid
from tests.support.cards import text_of

SUBSCRIPTIONS = 8
# ARM's bucket of reads for one principal in one subscription.
READ_BUDGET = 250


@contextmanager
def workers(environment, log):
    def start():
        return subprocess.Popen(
            [sys.executable, "-m", "tests.scan.worker"], cwd=REPOSITORY, env=environment, stdout=log
        )

    running = [start() for _ in range(4)]

    def kill(number):
        running[number].kill()
        running[number].wait()
        running[number] = start()

    try:
        yield kill
    finally:
        for process in running:
            process.kill()
            process.wait()


def ledger_of(estate):
    keys = ("id", "kind", "status", "certain", "reason", "assignment_id", "addresses", "role_name", "principal_name")
    return sorted([each[key] for key in keys] for each in estate.records())


@pytest.mark.slow
def test_four_workers_under_faults_and_kills_end_with_the_ledger_of_one_clean_run(
    deployed, tenant, standin, azurite, blob_proxy, queues, tmp_path, monkeypatch
):
    estate, group, chance = deployed.estate, tenant.add_management_group("all"), random.Random(7)
    scopes = [tenant.add_subscription(guid(number), "all") for number in range(SUBSCRIPTIONS)]
    clean = Estate(tenant, tmp_path / "clean", estate.container)
    estate.source, estate.store = blob_proxy.through(estate.source), blob_proxy.through(estate.store)
    for each in (estate, clean):
        each.configure(scopes=[group])
    lasting = [estate.unmanaged(f"lasting {scope}", scope=scope) for scope in scopes]
    leaving = estate.unmanaged("leaving", scope=scopes[0])
    for number, scope in enumerate(scopes):
        estate.manage("kept", scope, READER, estate.principal(scope), state=f"stack{number}")
    monkeypatch.setenv("RECONCILER_TEAMS_WEBHOOK", standin.webhook_url)
    deployed.full_scan()
    deployed.timer("notify_timer")
    clean.scan()

    tenant.revoke(leaving)
    for number, scope in enumerate(scopes):
        tenant.revoke(estate.manage("twin", scope, READER, estate.principal(number), state=f"stack{number}"))
        deployed.event(write_event(tenant.assign(scope, READER, guid(number))))
    deployed.timer()
    tenant.page_size, standin.cards[:] = 2, []
    faults = [standin.chaos(0.2, seed=1), blob_proxy.chaos(0.2, seed=2), queues.proxy.chaos(0.2, seed=3)]
    queue, deadline = queues.create(QUEUE), time.monotonic() + HANG_SECONDS
    environment = os.environ | {"HOST_QUEUES": azurite.connection_string}
    with (tmp_path / "errors").open("w") as log, workers(environment, log) as kill:
        for _ in range(5):
            requests = len(standin.requests) + chance.randint(5, 25)
            while len(standin.requests) < requests and queue.get_queue_properties().approximate_message_count:
                assert time.monotonic() < deadline
                time.sleep(0.02)
            kill(chance.randrange(4))
        while queue.get_queue_properties().approximate_message_count:
            assert time.monotonic() < deadline
            time.sleep(0.5)
    assert all(fault.struck for fault in faults)
    for server in (standin, blob_proxy):
        server.chaos(0)

    clean.scan()
    assert ledger_of(estate) == ledger_of(clean)
    assert deployed.get("health")["healthy"]
    # One that was resolved in error and opened again would show here.
    assert all(each["opened_at"] == each["first_seen"] for each in estate.records() if each["assignment_id"] in lasting)
    while "another run" in estate.run("notify").out:
        assert time.monotonic() < deadline
        time.sleep(1)
    told = "\n".join(map(text_of, standin.cards))
    counted = sum(int(line[5:-1]) for line in told.splitlines() if line.startswith("New ("))
    assert (counted >= SUBSCRIPTIONS, "Resolved (1)" in told) == (True, True)
    assert estate.run("notify").out == "teams: Nothing new\n"
    assert {line.partition(":")[0] for line in (tmp_path / "errors").read_text().splitlines()} <= {"StoreError"}


def test_10000_events_cost_a_few_scans_and_keep_within_arms_budget(deployed, standin, blob_proxy, queues):
    estate = deployed.estate
    estate.source, estate.store = blob_proxy.through(estate.source), blob_proxy.through(estate.store)
    estate.configure()
    event = write_event(estate.replaced()[1])

    def cost_of(events, scans):
        before = [len(each.requests) for each in (standin, blob_proxy)]
        for _ in range(scans):
            for _ in range(events // scans):
                deployed.event(event)
            deployed.work()
        return [len(each.requests) - count for each, count in zip((standin, blob_proxy), before, strict=True)]

    cost_of(1, scans=1)
    one, flood = cost_of(1, scans=1), cost_of(10_000, scans=4)
    assert flood == [4 * requests for requests in one]
    assert flood[0] < READ_BUDGET / 10


def test_a_full_scan_makes_at_most_eight_arm_requests_per_subscription(deployed, standin):
    deployed.estate.replaced()
    deployed.estate.unmanaged()
    deployed.full_scan()
    standin.requests.clear()
    deployed.full_scan()
    assert 0 < sum(path.startswith("/subscriptions") for _, path, _ in standin.requests) <= 8
