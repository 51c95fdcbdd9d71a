"""Custom roles in scans of Azure."""

import csv
import io
from datetime import timedelta

import pytest

from reconciler.model.live import Target
from tests.roles.roles import ACTIONS, ADDRESS, DELETE, GRANT, RESTART, ROLE, of_kind
from tests.standin import SUBSCRIPTION_SCOPE
from tests.support import GROUP, guid

OTHER = f"/subscriptions/{guid('other')}"
THIRD = f"/subscriptions/{guid('third')}"


def test_a_widened_role_is_seen_at_once_told_once_and_resolved_by_an_apply(managed, estate):
    managed.write([RESTART, GRANT])
    text = managed.news()
    finding = estate.scan().only
    assert (finding["kind"], finding["severity"], finding["addresses"]) == ("role-altered", "high", [ADDRESS])
    for words in (f"Added: {GRANT}", "Taken away: Microsoft.Compute", "by mallory", "ops on resource group rg-app"):
        assert words in finding["reason"]
        assert words in text
    assert managed.news() == ""
    managed.apply()
    assert "1 resolved" in managed.news()
    events = estate.json("history", "--principal", "ops").json["events"]
    assert [(each["event"], each["by"]) for each in events] == [("appeared", "mallory"), ("mended", None)]


def test_a_narrower_role_is_low_and_a_respelled_one_is_nothing(managed, estate):
    managed.write([each.upper() for each in reversed(ACTIONS)])
    assert estate.scan().code == 0
    managed.write([RESTART])
    assert estate.scan().only["severity"] == "low"


def test_a_repeat_scan_asks_for_roles_once(managed, estate, standin):
    before = len(standin.requests)
    estate.scan()
    assert len([each for each in standin.requests[before:] if "roledefinitions" in each[1].lower()]) == 1


def test_an_edit_waits_to_settle_and_an_older_replica_does_not_undo_it(managed, estate):
    managed.write(["*"], at=estate.now())
    assert [each["kind"] for each in estate.scan().json["pending"]] == ["role-altered"]
    managed.write(ACTIONS)
    estate.ahead += timedelta(minutes=6)
    assert [each.kind for each in estate.wiring().scanner.scan([SUBSCRIPTION_SCOPE]).findings] == ["role-altered"]


@pytest.mark.parametrize("is_seen_first", [True, False])
@pytest.mark.parametrize("ending", ["apply", "ack"])
def test_a_refresh_does_not_close_it(managed, estate, is_seen_first, ending):
    managed.write([*ACTIONS, GRANT])
    if is_seen_first:
        managed.news()
    managed.refresh([*ACTIONS, GRANT])
    assert "resolved" not in managed.news()
    finding = estate.scan().only
    assert (finding["custom_role"]["added"], finding["custom_role"]["is_in_state"]) == ([GRANT], True)
    if ending == "ack":
        assert estate.run("ack", finding["id"], "--until", "1d", "--reason", "it is in the code").code == 0
    else:
        managed.apply()
    assert (estate.scan().code, estate.scan().code) == (0, 0)
    assert [each["status"] for each in estate.records()] == ["resolved"]


def test_a_role_that_terraform_widens_is_no_finding(managed, estate):
    managed.apply([*ACTIONS, DELETE])
    assert estate.scan().code == 0
    managed.write([*ACTIONS, DELETE, GRANT])
    assert estate.scan().only["custom_role"]["added"] == [GRANT]


def test_workers_that_scan_one_subscription_each_agree_on_one_finding(role, estate, tenant):
    for scope in (OTHER, THIRD):
        tenant.add_subscription(scope.rpartition("/")[2])
    estate.configure(scopes=(SUBSCRIPTION_SCOPE, OTHER, THIRD))
    role.scopes = (SUBSCRIPTION_SCOPE, OTHER)
    role.apply()
    estate.manage("here", GROUP, ROLE, estate.principal("here"))
    estate.manage("there", OTHER, ROLE, estate.principal("there"))
    assert estate.scan().code == 0
    role.write([*ACTIONS, GRANT])
    for scope in (SUBSCRIPTION_SCOPE, THIRD, OTHER, THIRD):
        scanner = estate.wiring().scanner
        scanner.scan_readings(scanner.read([Target(scope)], scanner.index.stored()))
        (record,) = estate.records()
        assert (record["status"], record["certain"], record["severity"]) == ("open", True, "critical")
        assert sorted(each["principal_name"] for each in record["holders"]) == ["here", "there"]
    assert estate.scan().kinds == ["role-altered"]
    assert [estate.json("findings", "--scope", each).kinds for each in (OTHER, THIRD)] == [["role-altered"], []]
    assert [estate.scan("--principal", each).kinds for each in ("there", "mallory")] == [["role-altered"], []]
    assert estate.scan("--created-by", "mallory").kinds == ["role-altered"]


def test_a_role_that_only_a_resource_group_has_is_read_directly(role, estate, tenant):
    role.scopes = (GROUP,)
    role.apply()
    assert estate.scan().code == 0
    role.write(["*"])
    assert estate.scan().kinds == ["role-altered"]


def test_a_deleted_role_is_missing_once_a_later_scan_confirms_it(role, estate, tenant):
    role.apply()
    estate.scan()
    del tenant.roles[ROLE]
    assert [each["kind"] for each in estate.scan().json["pending"]] == ["role-missing"]
    estate.ahead += timedelta(minutes=6)
    assert [each.kind for each in estate.wiring().scanner.scan([SUBSCRIPTION_SCOPE]).findings] == ["role-missing"]
    estate.drop(ADDRESS)
    estate.ahead += timedelta(minutes=1)
    assert estate.wiring().scanner.scan([SUBSCRIPTION_SCOPE]).findings == []
    assert "A refresh drops a deleted role too" in estate.records()[0]["ending"]["detail"]


@pytest.mark.parametrize("status", [403, 500])
def test_roles_that_cannot_be_read_resolve_nothing(managed, estate, standin, status):
    managed.write(["*"])
    estate.scan()
    managed.apply()
    standin.fail("GET", "roleDefinitions", status=status, times=None)
    run = estate.scan()
    assert "a change to a custom role would not be seen" in run.out
    assert [each["status"] for each in estate.records()] == ["open"]


def test_a_hand_made_role_is_a_finding_while_someone_holds_it(role, estate, tenant):
    role.write()
    assert estate.scan().code == 0
    held = estate.manage("ops", GROUP, ROLE, estate.principal("ops"))
    finding = estate.scan().only
    assert (finding["kind"], finding["addresses"], finding["assignment_id"]) == ("role-unmanaged", [], None)
    assert finding["likely_stack"].endswith("app.tfstate")
    role.write([*ACTIONS, DELETE])
    assert f"Its last edit added: {DELETE}" in estate.scan().only["reason"]
    assert [each["event"] for each in estate.json("history").json["events"]] == ["appeared", "widened"]
    tenant.revoke(held)
    estate.drop("ops")
    assert estate.scan().code == 0
    assert estate.records()[0]["ending"]["event"] == "gone"


def test_an_unreadable_state_makes_an_unmanaged_role_uncertain(role, estate):
    role.write()
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"))
    estate.put("roles.tfstate", b'{"version": 4, "lineage": ')
    run = estate.scan()
    assert (run.code, of_kind(run, "role-unmanaged")["certain"]) == (3, False)


def test_a_role_goes_to_the_team_of_its_state(managed, estate):
    estate.configure('[[teams]]\nname = "platform"\nstates = ["app.tfstate"]')
    managed.write(["*"])
    assert estate.scan("--team", "platform").only["team"] == "platform"


@pytest.mark.parametrize("command", [("remove",), ("tag",), ("remove", "--after", "2d", "--reason", "why")])
def test_no_command_changes_a_role(role, estate, standin, command):
    role.write()
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"))
    finding = estate.scan().only["id"]
    run = estate.run(*command, finding, "--yes")
    assert (run.code, "roles are reported, never changed" in run.out) == (3, True)
    assert estate.run("exempt", finding, "--reason", "why").code == 2
    assert {each[0] for each in standin.requests if "authorization" in each[1].lower()} == {"GET"}


@pytest.mark.parametrize("form", ["text", "markdown", "html", "csv", "hcl"])
def test_each_format_shows_it(managed, estate, form):
    managed.write([*ACTIONS, GRANT])
    run = estate.run("scan", "--format", form)
    assert (run.code, "role-altered" in run.out, "roleAssignments" in run.out) == (1, True, True)
    if form == "csv":
        assert next(csv.DictReader(io.StringIO(run.out.lstrip("\ufeff"))))["role_name"] == "Operator"


@pytest.mark.parametrize("writer", ["its maker", "not stated"])
def test_a_refresh_between_scans_passes_only_for_a_service_principals_edit(role, estate, tenant, writer):
    maker = estate.principal("mallory", "User")

    def write(actions):
        role.write(actions)
        tenant.roles[ROLE].details |= {"createdBy": maker} | ({"updatedBy": None} if writer == "not stated" else {})
        role.refresh(actions)

    write(ACTIONS)
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"), created_by=maker)
    assert estate.scan().code == 0
    write([*ACTIONS, GRANT])
    finding = estate.scan().only
    assert (finding["custom_role"]["added"], "perhaps outside Terraform" in finding["reason"]) == ([GRANT], True)
    assert estate.run("ack", finding["id"], "--until", "1d", "--reason", "it is in the code").code == 0
    assert (estate.scan().findings, estate.records()[0]["status"]) == ([], "resolved")


def test_without_the_directory_whoever_made_a_role_by_hand_is_no_pipeline(role, estate, standin):
    standin.fail("POST", "getByIds", status=403, times=None)
    role.write()
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"), created_by=estate.principal("mallory", "User"))
    assert estate.scan().only["created_by_name"] is None
    role.refresh()
    assert estate.scan().findings == []
    role.write([*ACTIONS, GRANT])
    role.refresh([*ACTIONS, GRANT])
    assert estate.scan().kinds == ["role-altered"]
