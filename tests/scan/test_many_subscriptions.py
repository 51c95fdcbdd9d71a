"""What a scan asks of Azure and of storage as subscriptions multiply."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import msgspec
from azure.functions.queue import QueueMessage

from reconciler.evidence.claims import index
from reconciler.evidence.claims.index import StateIndex
from reconciler.model.jobs import BatchJob
from reconciler.model.live import Target
from reconciler.model.settings import StateSettings
from reconciler.scan import scanner
from reconciler.setup.wiring import Wiring
from reconciler.terraform.sources import local_source
from reconciler.transport.throttle import Throttle
from tests.harness.stopping import HANG_SECONDS
from tests.standin import READER
from tests.standin.buckets import DOCUMENTED, Buckets
from tests.support import Estate, claim, guid
from tests.support.deployed import Deployed


def grow(estate, numbers):
    """Subscriptions with one finding each."""
    tenant = estate.tenant
    group = tenant.add_management_group("estate") if 0 in numbers else None
    strays = []
    for number in numbers:
        scope = tenant.add_resource_group(f"{tenant.add_subscription(guid(number), 'estate')}/resourceGroups/app")
        estate.manage("kept", scope, READER, estate.principal(f"kept {number}"), state=f"stack{number}")
        strays.append(estate.unmanaged(f"stray {number}", scope=scope))
    if group:
        estate.configure(scopes=[group])
    return strays


def test_a_scan_takes_at_most_a_tenth_of_a_read_bucket(estate, standin):
    grow(estate, range(12))
    standin.buckets = Buckets()
    assert len(estate.scan().findings) == 12
    assert max(number for (subscription, *_), number in standin.buckets.taken.items() if subscription) <= 25


def test_a_throttled_scan_still_ends_complete(estate, standin):
    grow(estate, range(12))
    # Time passes only when a request is refused, so the buckets run dry on a machine of any speed.
    standin.buckets = Buckets(DOCUMENTED | {"reads": (3, 3)}, clock=lambda: standin.buckets.refused)
    run = estate.scan()
    assert standin.buckets.refused
    assert (run.code, run.json["complete"], len(run.findings)) == (1, True, 12)


def test_one_429_holds_back_the_other_requests_too():
    pace, entered = Throttle(2), threading.Event()

    def another():
        with pace.turn():
            entered.set()

    with ThreadPoolExecutor() as pool, pace.turn():
        pace.slow_down(sent_at=1, pause=0)
        pool.submit(another)
        assert not entered.wait(0.3)
    assert entered.is_set()


def test_a_full_scan_on_the_queue_lists_the_states_no_more_often_for_more_subscriptions(
    tenant, tmp_path, azurite, blob_proxy, queues, monkeypatch
):
    estate = Estate(tenant, tmp_path, azurite.new_container())
    estate.source = blob_proxy.through(estate.source)
    app, listings = Deployed(estate, queues, monkeypatch), []
    for numbers in (range(10), range(10, 30)):
        grow(estate, numbers)
        blob_proxy.reset()
        app.full_scan()
        assert len(app.findings()) == numbers.stop
        listings.append(sum(path.startswith(f"{urlsplit(estate.source).path}?") for _, path in blob_proxy.requests))
    assert 0 < listings[1] <= listings[0]


def test_a_batch_sees_a_claim_that_was_saved_while_it_read_azure(deployed, standin, tenant):
    estate = deployed.estate
    [*_, last] = grow(estate, range(20))
    standin.on("GET", rf"{guid(19)}.*/roleAssignments\?", lambda: estate.hold(claim("new", tenant.get(last))))
    deployed.full_scan()
    assert len(deployed.findings()) == 19


def test_a_batch_that_keeps_failing_is_tried_one_subscription_at_a_time(deployed):
    estate = deployed.estate
    grow(estate, range(2))
    batch = BatchJob(targets=tuple(Target(f"/subscriptions/{guid(each)}") for each in range(2)), due=estate.now())
    deployed.function("poison_worker")(QueueMessage(body=msgspec.json.encode(batch)))
    assert deployed.work(max_delay=0) == 2
    assert len(deployed.findings()) == 2


def test_a_scan_in_batches_gives_the_same_report(estate, monkeypatch):
    grow(estate, range(7))
    whole = estate.scan().json
    monkeypatch.setattr(scanner, "LARGEST_BATCH", 2)
    in_batches = estate.scan().json
    assert [in_batches[key] for key in ("findings", "counts", "complete")] == [whole["findings"], whole["counts"], True]


def test_with_a_store_only_the_claims_of_one_batch_are_in_memory(estate, monkeypatch, tmp_path):
    grow(estate, range(8))
    whole = estate.scan("--store", tmp_path / "whole").json
    for module in (scanner, index):
        monkeypatch.setattr(module, "CLAIMS_AT_ONCE", 3)
    views, held, read = weakref.WeakSet(), [], scanner.Scanner.read

    def watched(self, targets, before):
        readings = read(self, targets, before)
        views.add(readings.states)
        held.append(sum(len(view.claims_in(view.claimed_roots)) for view in views))
        return readings

    monkeypatch.setattr(scanner.Scanner, "read", watched)
    for _ in ("first", "repeat"):
        views.clear()
        in_batches = estate.scan("--store", tmp_path / "batches").json
        assert [each["id"] for each in in_batches["findings"]] == [each["id"] for each in whole["findings"]]
        assert (in_batches["counts"], in_batches["complete"]) == (whole["counts"], True)
    assert len(held) > 4
    assert max(held) <= 3


def test_claims_past_the_limit_are_not_loaded_twice_for_the_same_roots(estate, monkeypatch, tmp_path):
    grow(estate, range(4))
    estate.scan("--store", tmp_path / "store")
    monkeypatch.setattr(index, "CLAIMS_AT_ONCE", 1)
    states = Wiring(flags={"store": str(tmp_path / "store")}, config=str(estate.config)).index
    roots = [f"/subscriptions/{guid(each)}" for each in range(4)]
    first, second = (states.refresh(roots).claims_in(roots) for _ in range(2))
    assert (len(first), list(map(id, first))) == (4, list(map(id, second)))


def test_a_missing_assignment_has_its_principals_name_in_any_batch(estate, monkeypatch):
    grow(estate, range(2))
    team, (first, second) = estate.principal("team"), (f"/subscriptions/{guid(each)}" for each in range(2))
    estate.manage("held", first, READER, team, state="stack0")
    estate.tenant.revoke(estate.manage("lost", second, READER, team, state="stack1"))
    monkeypatch.setattr(scanner, "LARGEST_BATCH", 1)
    assert [each["principal_name"] for each in estate.scan().findings if each["kind"] == "missing"] == ["team"]


def test_callers_that_wait_for_a_listing_share_the_next_and_never_the_one_under_way(estate):
    begun, go_on, listings = threading.Event(), threading.Event(), []
    folder = local_source(str(estate.folder))

    class Slow:
        def __getattr__(self, name):
            return getattr(folder, name)

        def files(self):
            listings.append(folder.files())
            begun.set()
            go_on.wait(HANG_SECONDS)
            return listings[-1]

    index = StateIndex(estate.wiring().store, [Slow()], StateSettings())
    go_on.set()
    index.refresh(())
    for each in (begun, go_on, listings):
        each.clear()
    asking = threading.Semaphore(0)

    class Counting:
        """The index's lock, which says when a caller has come to it."""

        def __init__(self, lock):
            self.lock = lock

        def __enter__(self):
            asking.release()
            self.lock.acquire()

        def __exit__(self, *_):
            self.lock.release()

    index._refreshing = Counting(index._refreshing)
    with ThreadPoolExecutor(5) as pool:
        calls = [pool.submit(index.refresh, ())]
        begun.wait(HANG_SECONDS)
        calls += [pool.submit(index.refresh, ()) for _ in range(4)]
        for _ in calls:
            asking.acquire()
        go_on.set()
    assert ([len(each.result().records) for each in calls], len(listings)) == ([1] * 5, 2)
