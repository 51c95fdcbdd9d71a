"""The site, its settings, its events and its alerts, as the module makes them."""

import json
import re
import tomllib
from datetime import datetime, timedelta

import pytest

from reconciler.model.settings import Settings
from reconciler.setup.settings_parser import parse_settings, setting_keys, variable_for
from tests.harness import REPOSITORY, delete_event, failure_event, write_event
from tests.standin import constants as ids

SECOND = "/subscriptions/33333333-3333-4333-8333-333333333333"
STATES = ("https://tfstates.blob.core.example/tfstate",)
OUTSIDE_THE_FILE = {"RECONCILER_CONFIG", "RECONCILER_TEAMS_WEBHOOK", "RECONCILER_SCAN_SCHEDULE"}


def unknown_variables(names):
    known = OUTSIDE_THE_FILE | {variable_for(key) for key in setting_keys()}
    return [name for name in names if name.startswith("RECONCILER_") and name not in known]


def test_the_loader_accepts_the_settings_of_every_run(made):
    for name, run in made.items():
        others = ("hcp://app.terraform.io/acme", "s3://states/azure/")
        assert run.settings.states.sources == (others if name == "other_backends" else STATES)
        assert unknown_variables(run.app_settings) == []


def test_the_default_settings_only_report(made):
    settings = made["default"].settings
    assert settings.scopes == (ids.SUBSCRIPTION_SCOPE, SECOND)
    assert settings.store == "https://own.blob.core.example/store"
    assert settings.changes == Settings().changes
    assert not settings.graph


def test_the_app_is_pointed_at_the_file_that_is_written(made):
    blob = made["default"].one("storage_blob")
    url = f"https://own.blob.core.example/{blob['storage_container_name']}/{blob['name']}"
    assert made["default"].app_settings["RECONCILER_CONFIG"] == url


@pytest.mark.parametrize(("switch", "other"), [("remove", "tag"), ("tag", "remove")])
def test_an_opt_in_covers_exactly_the_scopes_that_are_granted(made, switch, other):
    changes = made[switch].settings.changes
    assert getattr(changes, switch).scopes == (made[switch].one("role_assignment", "writer")["scope"],)
    assert getattr(changes, other) is None


def test_added_toml_shares_tables_with_the_modules(made):
    settings = made["full"].settings
    assert (settings.settle, settings.changes.grace) == (timedelta(minutes=10), timedelta(days=14))
    assert settings.changes.remove.kinds == ("orphaned", "redundant", "scheduled")
    assert settings.states.ephemeral == ("*/preview-*",)
    assert settings.exemptions[0].reason == "Break-glass account"
    assert settings.alerts.routes[0].webhook_env in made["full"].app_settings
    assert made["email"].settings.states.exclude == ("*.bak",)
    assert made["own_surroundings"].settings.alerts.kinds == ("replaced",)


def test_nothing_that_the_module_grants_is_a_finding(made):
    for run in made.values():
        settings = run.settings
        exempt = {(each.principal, each.scope) for each in settings.exemptions}
        others = {(principal, scope) for principal, scope, _ in run.grants if principal not in settings.own_principals}
        assert others <= exempt
    assert made["tag"].settings.own_principals == (ids.READER_IDENTITY, ids.WRITER_IDENTITY)


def test_the_system_identity_reads_and_the_writer_is_named(made):
    run = made["full"]
    assert run.site["identity"]["type"] == "SystemAssigned, UserAssigned"
    assert list(run.site["identity"]["userAssignedIdentities"]) == [run.one("user_assigned_identity")["id"]]
    assert run.settings.changes.writer_client_id == ids.WRITER_CLIENT_ID
    assert run.app_settings["AZURE_TOKEN_CREDENTIALS"] == "ManagedIdentityCredential"
    assert not {"AZURE_CLIENT_ID", "AzureWebJobsStorage__clientId"} & run.app_settings.keys()
    assert "keyVaultReferenceIdentity" not in run.site["properties"]


def test_the_settings_file_serves_a_person_under_their_own_identity(made):
    settings = parse_settings(tomllib.loads(made["full"].one("storage_blob")["source_content"]), "file", {}, {})
    assert (settings.store, settings.states.sources) == (made["full"].settings.store, STATES)
    assert settings.changes.writer_client_id is None


def test_storage_is_reached_by_identity_alone(made):
    for run in made.values():
        assert run.all("function_app_flex_consumption") == []
        assert "azurewebjobsstorage" not in map(str.lower, run.app_settings)
        assert run.app_settings["AzureWebJobsStorage__queueServiceUri"] == "https://own.queue.core.example"
        assert run.app_settings["AzureWebJobsStorage__accountName"] == run.one("storage_account")["name"]
        assert run.one("storage_account")["shared_access_key_enabled"] is False


def test_the_store_keeps_versions_for_a_while(made):
    assert made["default"].one("storage_account")["blob_properties"][0]["versioning_enabled"]
    (rule,) = made["default"].one("storage_management_policy")["rule"]
    (actions,) = rule["actions"]
    assert actions["version"][0]["delete_after_days_since_creation"] == 14
    assert actions["base_blob"] == []


def test_it_runs_on_the_python_of_the_remote_build_with_its_own_packages(made):
    run = made["default"]
    assert run.one("service_plan")["sku_name"] == "FC1"
    assert run.site["properties"]["functionAppConfig"]["runtime"] == {"name": "python", "version": "3.11"}
    assert run.app_settings["PYTHON_ISOLATE_WORKER_DEPENDENCIES"] == "1"
    assert "virtualNetworkSubnetId" not in run.site["properties"]


def test_secrets_reach_neither_state_nor_outputs(made):
    run = made["full"]
    for name in ("RECONCILER_TEAMS_WEBHOOK", "PAYMENTS_WEBHOOK"):
        assert run.app_settings[name].startswith("@Microsoft.KeyVault(SecretUri=https://")
    assert "top-secret" not in json.dumps([run.resources, run.outputs])
    assert "?" not in json.dumps(run.outputs)


def test_each_subscription_sends_its_own_events(made):
    def sources(run):
        return [each["scope"] for each in made[run].all("eventgrid_event_subscription")]

    assert sources("before_publishing") == []
    assert sources("default") == [ids.SUBSCRIPTION_SCOPE, SECOND]
    assert sources("full") == [SECOND, "/subscriptions/44444444-4444-4444-8444-444444444444"]
    assert made["default"].all("eventgrid_system_topic") == []


@pytest.mark.parametrize("event", [write_event, delete_event, failure_event])
@pytest.mark.parametrize(
    ("resource", "wanted"),
    [
        ("roleAssignments", True),
        ("roleAssignmentScheduleRequests", True),
        ("roleEligibilityScheduleRequests", True),
        ("policyAssignments", False),
    ],
)
def test_the_filter_passes_role_events_only(made, event, resource, wanted):
    subscription = made["default"].all("eventgrid_event_subscription")[0]
    (test,) = subscription["advanced_filter"][0]["string_begins_with"]
    sent = event(f"{SECOND}/providers/Microsoft.Authorization/roleAssignments/{ids.PERSON}")
    operation = sent.get_json()[test["key"].removeprefix("data.")].replace("roleAssignments", resource)
    assert sent.event_type in subscription["included_event_types"]
    assert operation.startswith(tuple(test["values"])) == wanted
    assert subscription["retry_policy"] == [{"event_time_to_live": 1440, "max_delivery_attempts": 30}]


def test_no_scan_or_no_notify_run_raises_an_alert(made):
    watched = set()
    for rule in made["full"].all("monitor_scheduled_query_rules_alert_v2"):
        (criteria,) = rule["criteria"]
        assert (criteria["time_aggregation_method"], criteria["operator"]) == ("Count", "GreaterThan")
        assert criteria["threshold"] == 0
        assert "| summarize runs = count()\n| where runs == 0 and " in criteria["query"]
        assert rule["action"][0]["action_groups"] == [made["full"].one("monitor_action_group")["id"]]
        watched.update(re.findall(r"parse_json\(message\)\.event\) == '(\w+)'", criteria["query"]))
    assert watched == {"scan", "notify"}


@pytest.mark.parametrize(("run", "window"), [("default", timedelta(hours=3)), ("own_surroundings", timedelta(days=2))])
def test_silence_counts_only_from_one_window_after_the_app_was_made(made, run, window):
    deployed_at = made[run].resources["terraform_data.first_deployed"]["values"]["output"]
    rules = made[run].all("monitor_scheduled_query_rules_alert_v2")
    starts = [re.search(r"now\(\) > datetime\((.*)\)", rule["criteria"][0]["query"])[1] for rule in rules]
    assert [datetime.fromisoformat(each) - datetime.fromisoformat(deployed_at) for each in starts] == [window] * 2
    assert deployed_at == made["before_publishing"].resources["terraform_data.first_deployed"]["values"]["output"]


def test_the_local_settings_example_loads_and_changes_nothing():
    values = json.loads((REPOSITORY / "local.settings.example.json").read_text())["Values"]
    assert unknown_variables(values) == []
    assert not parse_settings({}, "local.settings.json", values, {}).changes.enabled
