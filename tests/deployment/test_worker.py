"""The zip in the real Python worker, with only what its lock installs. The host's part is played."""

import json
import re
import shutil
from datetime import UTC, datetime

import pytest

from reconciler.model.jobs import QUEUE
from tests.harness import write_event
from tests.harness.events import PORTAL
from tests.standin import OWNER, SUBSCRIPTION
from tests.support.cards import text_of
from tests.support.deployed import functions

from .real_worker import RealWorker, WorkerError

UNION_APP = """
import azure.functions as func

app = func.FunctionApp()

@app.event_grid_trigger("event")
def role_event(event: func.EventGridEvent | func.CloudEvent) -> None: ...
"""


@pytest.fixture
def worker(worker_python, unpacked, blob_estate, queues, teams, monkeypatch):
    """Signed in to the queue with its identity, as the module sets it up."""
    monkeypatch.setenv("RECONCILER_CONFIG", str(blob_estate.config))
    monkeypatch.delenv("AzureWebJobsStorage")
    monkeypatch.setenv("AzureWebJobsStorage__queueServiceUri", queues.url)
    with RealWorker(worker_python, unpacked) as worker:
        yield worker


def in_event_grid_schema(event):
    fields = {"id": event.id, "topic": event.topic, "subject": event.subject, "eventType": event.event_type}
    return fields | {"eventTime": "2026-01-15T10:01:00.1234567Z", "dataVersion": "2", "data": event.get_json()}


def as_cloud_event(event):
    fields = {"id": event.id, "source": event.topic, "subject": event.subject, "type": event.event_type}
    return fields | {"time": "2026-01-15T10:01:00.1234567Z", "specversion": "1.0", "data": event.get_json()}


@pytest.mark.parametrize("schema", [in_event_grid_schema, as_cloud_event])
def test_an_event_goes_through_the_queue_to_a_ledger_and_a_card(worker, blob_estate, queues, teams, schema):
    _, twin = blob_estate.replaced("made_again")
    pump = worker.pump(queues, QUEUE)
    worker.event(schema(write_event(twin)))
    assert pump.waiting == [303]
    assert (pump.run(), pump.errors) == (1, [])

    [record] = blob_estate.records()
    assert (record["kind"], record["assignment_id"]) == ("replaced", twin)
    assert worker.get(f"findings/{record['id']}")["assignment_id"] == twin

    [card] = teams
    assert "made_again" in text_of(card)
    [scan] = (line for logger, line in worker.logs if logger == "reconciler" and json.loads(line)["event"] == "scan")
    assert SUBSCRIPTION in scan


@pytest.mark.parametrize("schema", [in_event_grid_schema, as_cloud_event])
def test_a_grant_in_the_portal_goes_from_its_event_to_a_card_with_no_timer_and_no_job(
    worker, blob_estate, teams, schema
):
    blob_estate.scan()
    made = blob_estate.unmanaged("by_hand", OWNER, created_on=datetime.now(UTC))
    worker.event(schema(write_event(made, client=PORTAL)))
    [card] = teams
    assert ("by_hand got Owner" in text_of(card), worker.invoked) == (True, {"role_event"})


def test_every_function_is_indexed_and_runs(worker, blob_estate, queues):
    assert worker.functions.keys() == functions().keys()
    stray = blob_estate.unmanaged()
    pump = worker.pump(queues, QUEUE)
    started = worker.request("POST", "scans", json.dumps({"scope": SUBSCRIPTION}))
    assert started.status == 202
    worker.event(in_event_grid_schema(write_event(stray)))
    for name, trigger in worker.triggers.items():
        if trigger["type"] == "timerTrigger":
            worker.timer(name)
    pump.run()
    assert pump.errors == []
    assert worker.get(started.headers["location"].partition("/api/")[2])["complete"]
    assert [each["assignment_id"] for each in worker.get("findings", kind="unmanaged")["findings"]] == [stray]
    page = worker.request("GET", "report")
    assert (page.headers["content-type"], "stray" in page.text) == ("text/html; charset=utf-8", True)

    queues.create(QUEUE).send_message("not a job")
    pump.run()
    assert pump.poisoned == ["not a job"]

    answers = {
        (method, trigger["route"]): worker.request(method, re.sub(r"\{\w+\}", "0", trigger["route"])).status
        for trigger in worker.triggers.values()
        for method in trigger.get("methods", ())
    }
    assert {route: status for route, status in answers.items() if status >= 500} == {}
    unkeyed = {each["route"] for each in worker.triggers.values() if each.get("authLevel") == "ANONYMOUS"}
    assert {status for (_, route), status in answers.items() if route in unkeyed} == {404}
    assert worker.invoked == worker.functions.keys()


def test_a_reply_names_the_build_even_before_the_first_scan(worker, unpacked):
    reply = worker.request("GET", "health")
    assert (reply.status, reply.headers["x-reconciler-build"]) == (503, (unpacked / "build-id").read_text())


def test_the_worker_would_refuse_a_union(worker_python, unpacked, tmp_path):
    shutil.copy(unpacked / "host.json", tmp_path)
    (tmp_path / "function_app.py").write_text(UNION_APP)
    assert list(worker_python.functions(tmp_path)) == ["role_event"]
    with pytest.raises(WorkerError, match="FunctionLoadError"):
        RealWorker(worker_python, tmp_path)
