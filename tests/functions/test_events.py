"""Event Grid, the timer and the queue worker."""

import json
import logging
from datetime import UTC, datetime, timedelta

import azure.functions as func
import pytest

from reconciler.model.jobs import QUEUE
from tests.harness import delete_event, failure_event, write_event
from tests.standin import READER, SUBSCRIPTION, SUBSCRIPTION_SCOPE
from tests.support import GROUP, guid


def kinds(app, **filters):
    return sorted(each["kind"] for each in app.findings(**filters))


def logged(caplog, event):
    lines = (json.loads(record.getMessage()) for record in caplog.records if record.name == "reconciler")
    return [line for line in lines if line["event"] == event]


def test_an_event_brings_one_delayed_scan_forward_however_often_it_comes(deployed):
    _, twin = deployed.estate.replaced()
    for _ in range(10):
        deployed.event(write_event(twin))
    assert deployed.pump.waiting == [303]
    assert (deployed.work(), kinds(deployed)) == (1, ["replaced"])


def test_late_and_repeated_events_give_the_same_ledger(deployed, tenant):
    stray = deployed.estate.unmanaged()
    deployed.event(write_event(stray))
    deployed.work()
    tenant.revoke(stray)
    for event in (delete_event(stray), write_event(stray), delete_event(stray)):
        deployed.event(event)
        deployed.work()
        assert [each["status"] for each in deployed.findings(status="all")] == ["resolved"]


def test_a_cloud_event_works_too(deployed):
    stray = deployed.estate.unmanaged()
    data = {"operationName": "Microsoft.Authorization/roleAssignments/write"}
    kind = "Microsoft.Resources.ResourceWriteSuccess"
    deployed.event(
        func.CloudEvent(id="1", source="x", type=kind, specversion="1.0", data=data, subject=stray, time=None)
    )
    deployed.work()
    assert kinds(deployed) == ["unmanaged"]


@pytest.mark.parametrize(
    "resource",
    [
        f"{GROUP}/providers/Microsoft.Storage/storageAccounts/other",
        f"/subscriptions/{guid('unwatched')}/providers/Microsoft.Authorization/roleAssignments/{guid(1)}",
        f"/subscriptions/a?b/providers/Microsoft.Authorization/roleAssignments/{guid(1)}",
    ],
)
def test_an_event_about_anything_else_is_ignored(deployed, resource):
    deployed.event(write_event(resource))
    assert deployed.pump.waiting == []


def test_pending_queues_another_scan(deployed):
    deployed.estate.unmanaged(created_on=datetime.now(UTC))
    deployed.full_scan()
    [delay] = deployed.pump.waiting
    assert (kinds(deployed), kinds(deployed, status="pending"), delay <= 303) == ([], ["unmanaged"], True)


def test_the_timer_scans_each_subscription_and_group_with_a_job_of_its_own(deployed, tenant):
    group = tenant.add_management_group("all")
    scopes = [group, *(tenant.add_subscription(each, "all") for each in (SUBSCRIPTION, guid("other")))]
    deployed.estate.configure(scopes=[group])
    for scope in scopes:
        deployed.estate.unmanaged(scope, scope=scope)
    deployed.timer()
    assert deployed.work() == 4
    assert sorted(each["scope"] for each in deployed.findings()) == sorted(scopes)


def test_a_passing_failure_is_tried_again_before_the_next_hour(deployed, standin):
    deployed.estate.unmanaged()
    standin.fail("GET", r"roleAssignments\?api-version=[\d-]+$", status=429, retry_after=600)
    deployed.full_scan()
    assert (kinds(deployed), deployed.pump.waiting) == ([], [60])
    deployed.work()
    assert (kinds(deployed), deployed.get("health")["healthy"]) == (["unmanaged"], True)


def test_a_poison_message_is_recorded_as_failed_coverage(deployed, queues, tenant):
    stray = deployed.estate.unmanaged()
    deployed.full_scan()
    tenant.revoke(stray)
    deployed.event(delete_event(stray))

    def crash(message):
        raise MemoryError

    queues.pump(QUEUE, crash, deployed.function("poison_worker")).run()
    assert "given up" in deployed.get("health")["detail"]
    assert kinds(deployed) == ["unmanaged"]


def test_a_message_that_is_no_job_ends_in_the_log_and_harms_nothing(deployed, queues, caplog):
    queues.create(QUEUE).send_message("not a job")
    deployed.pump.run()
    assert (len(deployed.pump.poisoned), "It is dropped" in caplog.text) == (1, True)


def test_each_scan_and_each_change_of_a_finding_is_one_json_log_line(deployed, tenant, caplog):
    caplog.set_level(logging.INFO, "reconciler")
    stray = deployed.estate.unmanaged()
    deployed.full_scan()
    deployed.full_scan()
    tenant.revoke(stray)
    deployed.full_scan()
    assert [(each["scope"], each["findings"]) for each in logged(caplog, "scan")] == [
        (SUBSCRIPTION_SCOPE, n) for n in (1, 1, 0)
    ]
    assert [(each["was"], each["status"]) for each in logged(caplog, "finding")] == [
        (None, "open"),
        ("open", "resolved"),
    ]


@pytest.mark.parametrize("pascal_case", [True, False])
def test_a_409_against_an_unmanaged_assignment_blocks_a_create_once_the_log_shows_it(deployed, tenant, pascal_case):
    tenant.activity_log_pascal_case, tenant.activity_log_lag = pascal_case, timedelta(minutes=5)
    stray = deployed.estate.unmanaged("app")
    deployed.full_scan()
    deployed.event(failure_event(tenant.fail_write(GROUP, READER, guid("app"))))
    deployed.work(rounds=2)
    assert (kinds(deployed), deployed.pump.waiting) == (["unmanaged"], [120])
    tenant.activity_log_lag = timedelta()
    deployed.work()
    [finding] = deployed.findings()
    assert (finding["kind"], finding["import_id"]) == ("blocks-create", stray)


def test_the_timer_finds_a_409_that_sent_no_event(deployed, tenant):
    deployed.estate.unmanaged("app")
    tenant.fail_write(GROUP, READER, guid("app"))
    deployed.full_scan()
    assert kinds(deployed) == ["blocks-create"]


def test_a_409_against_a_managed_assignment_stays_quiet(deployed, tenant):
    deployed.estate.manage("kept", GROUP, READER, deployed.estate.principal("app"))
    deployed.event(failure_event(tenant.fail_write(GROUP, READER, guid("app"))))
    deployed.work()
    assert (deployed.findings(status="all"), deployed.pump.waiting) == ([], [])


def test_a_log_without_the_failed_request_changes_nothing(deployed, tenant):
    tenant.activity_log_keeps_failed_body = False
    deployed.estate.unmanaged("app")
    deployed.event(failure_event(tenant.fail_write(GROUP, READER, guid("app"))))
    deployed.work()
    deployed.full_scan()
    assert kinds(deployed) == ["unmanaged"]


def test_no_trigger_but_the_remediate_timer_writes_to_azure(deployed, standin):
    deployed.estate.configure(f'[changes.tag]\nkinds = ["replaced"]\nscopes = ["{SUBSCRIPTION}"]')
    deployed.event(write_event(deployed.estate.replaced()[1]))
    deployed.request("POST", "scans")
    deployed.full_scan()
    deployed.work()
    deployed.timer("notify_timer")
    assert {method for method, path, _ in standin.requests if not path.startswith("/v1.0/")} == {"GET"}
