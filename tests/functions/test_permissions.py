"""With the stand-in enforcing permissions, the module's roles are enough, and `doctor` names each that is missing."""

from datetime import UTC, datetime

import pytest

from tests.deployment import module_roles
from tests.harness import failure_event
from tests.standin import (
    READER,
    READER_IDENTITY,
    SUBSCRIPTION,
    SUBSCRIPTION_SCOPE,
    WRITER_CLIENT_ID,
    WRITER_IDENTITY,
)
from tests.support import GROUP, guid
from tests.support.states import resource

ROLES = module_roles(management_group=True, swap=True)
WRITER_ACTIONS = sorted({*ROLES.remover, *ROLES.tagger})
EVENTS = ["Microsoft.Resources.ResourceWriteSuccess"]
SETTINGS = f"""
own_principals = ["{READER_IDENTITY}", "{WRITER_IDENTITY}"]
[changes]
writer_client_id = "{WRITER_CLIENT_ID}"
grace = "0"
[changes.remove]
kinds = ["redundant", "replaced", "orphaned"]
scopes = ["{SUBSCRIPTION}"]
[changes.tag]
kinds = ["unmanaged"]
scopes = ["{SUBSCRIPTION}"]
"""


def deploy(app, *, without=None, events=True):
    tenant = app.estate.tenant
    group = tenant.add_management_group("watched")
    tenant.add_subscription(SUBSCRIPTION, "watched")
    for name, actions in (("reader", ROLES.reader), ("writer", WRITER_ACTIONS)):
        tenant.add_role(guid(name), name, [action for action in actions if action != without])
    tenant.assign(group, guid("reader"), READER_IDENTITY)
    tenant.assign(SUBSCRIPTION_SCOPE, guid("writer"), WRITER_IDENTITY, condition=ROLES.condition)
    if events:
        function = {"properties": {"resourceId": f"{GROUP}/providers/Microsoft.Web/sites/app/functions/role_event"}}
        tenant.add_event_subscription(SUBSCRIPTION, EVENTS, destination=function)
    tenant.enforce_permissions = tenant.each_list_needs_its_own_action = True
    app.estate.configure(SETTINGS, scopes=[group])
    app.estate.save()


def not_ok(app):
    return [check for check in app.get("doctor")["checks"] if check["status"] != "ok"]


@pytest.fixture(autouse=True)
def webhook(standin, monkeypatch):
    monkeypatch.setenv("RECONCILER_TEAMS_WEBHOOK", standin.webhook_url)


def test_the_whole_flow_passes_with_exactly_the_modules_roles(deployed, tenant, standin):
    estate = deployed.estate
    deploy(deployed)
    (gone, _), (_, narrow), stray = estate.replaced(), estate.redundant(), estate.unmanaged()
    orphan = tenant.assign(GROUP, READER, guid("deleted"), principal_type="User")
    estate.aks_cluster()
    deployment = tenant.add_deployment(
        f"{GROUP}/providers/Microsoft.Resources/deployments/d", [estate.unmanaged("templated")]
    )
    estate.hold(resource("azurerm_resource_group_template_deployment.d", {"id": deployment}))
    estate.unmanaged("in the way")
    tenant.now = lambda: datetime.now(UTC)
    deployed.event(failure_event(tenant.fail_write(GROUP, READER, guid("in the way"))))
    deployed.work()
    deployed.full_scan()
    report = deployed.get("report", format="json")
    assert (report["gaps"], report["not_read"], not_ok(deployed)) == ([], [], [])
    assert sorted(each["kind"] for each in report["findings"]) == [
        "blocks-create",
        "orphaned",
        "redundant",
        "replaced",
        "unmanaged",
    ]

    for timer in ("remediate_timer", "notify_timer", "remediate_timer"):
        deployed.timer(timer)
    assert (bool(tenant.get(gone)), tenant.get(narrow), tenant.get(orphan)) == (True, None, None)
    assert "rbac-reconciler" in tenant.get(stray)["properties"]["description"]
    assert {caller for method, _, caller in standin.requests if method in ("PUT", "DELETE")} == {WRITER_IDENTITY}


@pytest.mark.parametrize("action", [*ROLES.reader, *WRITER_ACTIONS])
def test_doctor_names_each_action_that_is_taken_away(deployed, action):
    deploy(deployed, without=action)
    assert not_ok(deployed)[0]["fix"].startswith(f"add {action} to ")


def test_doctor_lists_subscriptions_that_send_no_events(deployed):
    deploy(deployed, events=False)
    assert [check["name"] for check in not_ok(deployed)] == [f"events from {SUBSCRIPTION_SCOPE}"]


def test_doctor_names_a_broken_source_channel_and_directory(blob_estate, tenant, monkeypatch):
    blob_estate.save()
    assert blob_estate.run("doctor").code == 0
    tenant.graph_allowed = False
    monkeypatch.setenv("RECONCILER_TEAMS_WEBHOOK", "@Microsoft.KeyVault(SecretUri=https://vault.example/secrets/teams)")
    run = blob_estate.run("doctor", "--state", f"{blob_estate.source}-typo")
    assert run.code == 3
    assert all(words in run.out for words in ("Directory.Read.All", "container does not exist", "Key Vault reference"))
