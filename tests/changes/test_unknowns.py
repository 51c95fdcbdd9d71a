"""What could not be read, or was not said, protects an assignment."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.standin import (
    CONTRIBUTOR,
    PERSON,
    RBAC_ADMINISTRATOR,
    READER,
    READER_IDENTITY,
    SUBSCRIPTION,
    SUBSCRIPTION_SCOPE,
)
from tests.support import GROUP, claim, cli, guid, state
from tests.support.states import resource

from .bench import ONE_ASSIGNMENT, gates_of, stages_of

DEPLOYMENT = f"{GROUP}/providers/Microsoft.Resources/deployments/main"


def by_store(bench, *arguments):
    """As a command from an alert, which names no settings."""
    return cli(*arguments, "--store", bench.estate.store)


def stored_files(bench):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in bench.estate.store.rglob("*") if path.is_file()
    }


@pytest.fixture
def eight_twins(bench):
    twins = [bench.estate.replaced(f"twin{number}")[1] for number in range(8)]
    for number in range(20):
        bench.estate.unmanaged(f"stays{number}")
    bench.opt_in()
    bench.scan()
    return twins


@pytest.mark.parametrize("fault", [{"status": 403}, {"status": 503}, {"status": 429, "retry_after": 61}])
def test_the_first_lost_grant_stops_this_run_and_later_ones(bench, eight_twins, fault):
    bench.standin.fail("PUT", ONE_ASSIGNMENT, times=None, **fault)
    for _ in range(2):
        assert bench.estate.run("remediate", "--yes").code == 3
        bench.scan()
    assert sum(bench.tenant.get(each) is None for each in eight_twins) == 1


@pytest.mark.parametrize("way", ["restore", "resume"])
def test_changes_go_on_once_a_person_has_dealt_with_it(bench, eight_twins, teams, way):
    bench.notify(), bench.remediate(), bench.notify()
    bench.standin.fail("PUT", ONE_ASSIGNMENT, status=403, times=2)
    [lost] = [each.finding_id for each in bench.remediate().outcomes if each.stage]
    assert "Changes have stopped" in bench.notify()
    assert lost in by_store(bench, "changes").out
    assert by_store(bench, *(("restore", lost, "--yes") if way == "restore" else ("changes", "resume"))).code == 0
    assert by_store(bench, "changes").out == "Changes are on.\n"
    assert stages_of(bench.remediate()) == ["done"] * 7


def test_undoing_a_run_of_swaps_stops_at_the_first_harm_too(bench, eight_twins):
    run = bench.remediate().run
    before = len(bench.tenant.rows())
    bench.standin.fail("PUT", ONE_ASSIGNMENT, status=403, times=None)
    assert bench.estate.run("restore", "--run", run, "--yes").code == 3
    assert len(bench.tenant.rows()) == before - 1


@pytest.mark.parametrize("spoil", [lambda data: data[:-40], lambda _: b'{"encrypted_data": "AAAA"}'])
def test_a_state_that_reached_elsewhere_and_is_now_unreadable_may_claim_anything(bench, spoil):
    bench.estate.manage("there", bench.tenant.add_subscription(guid("other")), READER, PERSON, state="far")
    stray = bench.estate.unmanaged()
    finding, far = bench.found(stray), bench.estate.folder / "far.tfstate"
    bench.estate.hold(claim("imported", bench.tenant.get(stray)), state="far")
    far.write_bytes(spoil(far.read_bytes()))
    refused = bench.estate.run("remove", finding, "--yes")
    assert (refused.code, bench.writes(), "states.exclude" in refused.out) == (3, [], True)
    bench.configure(states='exclude = ["far.tfstate"]')
    bench.scan()
    assert bench.estate.run("remove", finding, "--yes").code == 0


@pytest.fixture
def old_copy(bench, tmp_path):
    return shutil.copy(bench.estate.folder / "app.tfstate", tmp_path / "old.tfstate")


@pytest.mark.parametrize("command", [("remove", "ID"), ("tag", "ID"), ("remediate",)])
def test_a_dry_run_writes_nothing(bench, old_copy, command):
    bench.opt_in()
    finding = bench.found(bench.orphan())
    bench.estate.manage("later", GROUP, CONTRIBUTOR, PERSON)
    before = stored_files(bench)
    run = bench.estate.run(*(finding if word == "ID" else word for word in command), "--state", old_copy)
    assert ("Would do" in run.out, stored_files(bench) == before) == (True, True)


@pytest.mark.parametrize("earlier", [("remove", "ID"), ("scan", "--scope", SUBSCRIPTION_SCOPE), ("states",)])
@pytest.mark.parametrize("names_the_copy", [False, True])
def test_a_flag_never_narrows_the_stores_states(bench, old_copy, earlier, names_the_copy):
    stray = bench.estate.unmanaged()
    finding, flag = bench.found(stray), ("--state", old_copy)
    by_store(bench, *(finding if word == "ID" else word for word in earlier), *(flag if earlier[1:] else ()))
    bench.estate.hold(claim("imported", bench.tenant.get(stray)))
    run = by_store(bench, "remove", finding, *(flag if names_the_copy else ()), "--yes")
    assert (run.code, bench.writes()) == (3, [])


def test_a_flag_adds_a_state_that_the_stores_patterns_would_leave_out(bench, tmp_path):
    bench.configure(states='include = ["app.tfstate"]')
    stray = bench.estate.unmanaged()
    finding, extra = bench.found(stray), tmp_path / "extra.tfstate"
    extra.write_text(json.dumps(state(claim("mine", bench.tenant.get(stray)))))
    assert (by_store(bench, "remove", finding, "--state", extra, "--yes").code, bench.writes()) == (3, [])


def test_a_displaced_source_can_be_forgotten(bench, old_copy):
    finding = bench.found(bench.estate.unmanaged())
    by_store(bench, "scan", "--state", old_copy)
    bench.estate.put("app.tfstate", b"{")
    assert by_store(bench, "remove", finding, "--yes").code == 3
    assert bench.estate.source in by_store(bench, "states").out
    assert by_store(bench, "states", "forget", bench.estate.source).code == 0
    assert by_store(bench, "remove", finding, "--yes").code == 0


@pytest.mark.parametrize("status", [403, 500])
def test_an_exemption_for_a_role_whose_name_cannot_be_read_protects(bench, status):
    role = bench.tenant.add_role(guid("custom"), "Break Glass", ["*/read"])
    bench.configure(top='[[exemptions]]\nreason = "theirs"\nrole = "Break Glass"')
    bench.standin.fail("GET", "roleDefinitions", status=status, times=None)
    finding = bench.found(bench.tenant.assign(GROUP, role, PERSON))
    assert (gates_of(bench.remove(finding)), bench.writes()) == ({"not-owned"}, [])


def test_an_activation_through_a_group_is_pims_own(bench):
    team = bench.estate.principal("team", "Group")
    bench.tenant.make_eligible(GROUP, CONTRIBUTOR, team)
    activation = bench.tenant.activate(GROUP, CONTRIBUTOR, PERSON, through=team)
    bench.wait(minutes=10)
    assert activation not in [each.assignment_id for each in bench.scan()]


@pytest.mark.parametrize("outcome", ["Failed", "Running", "Canceled"])
def test_an_unfinished_deployment_owns_what_its_operations_name_and_may_own_the_rest(bench, outcome):
    made, other = bench.estate.unmanaged("made"), bench.estate.unmanaged("other")
    nested = bench.tenant.add_deployment(f"{DEPLOYMENT}-module", [made], outcome)
    bench.tenant.add_deployment(DEPLOYMENT, [nested], outcome)
    bench.estate.hold(resource("azurerm_resource_group_template_deployment.d", {"id": DEPLOYMENT}))
    run = bench.estate.scan()
    assert (run.code, run.only["assignment_id"], run.only["certain"]) == (3, other, False)
    assert (bench.estate.run("remove", run.only["id"], "--yes").code, bench.writes()) == (3, [])


@pytest.mark.parametrize("was_read", [False, True])
def test_a_purged_deployment_may_own_anything_unless_it_was_read_in_time(bench, was_read):
    stray = bench.estate.unmanaged()
    bench.estate.hold(resource("azurerm_resource_group_template_deployment.d", {"id": DEPLOYMENT}))
    if was_read:
        bench.tenant.add_deployment(DEPLOYMENT, [])
        bench.scan()
        del bench.tenant.resources[DEPLOYMENT.lower()]
        bench.wait(days=2)
    assert gates_of(bench.remove(bench.found(stray))) == (set() if was_read else {"not-owned"})


def test_a_subscription_that_has_left_the_opted_in_group_is_left_alone(bench):
    group = bench.tenant.add_management_group("corp")
    bench.tenant.add_subscription(SUBSCRIPTION, group)
    bench.orphan()
    bench.opt_in(within=group, scopes=[group])
    bench.scan()
    bench.tenant.add_subscription(SUBSCRIPTION)
    assert (gates_of(bench.remediate()), bench.writes()) == ({"opted-in"}, [])


def test_a_state_that_was_split_off_does_not_stand_for_the_one_that_vanished(bench):
    bench.configure(states='split = ["part.tfstate"]')
    bench.estate.put("part.tfstate", state(lineage=guid("app"), serial=9))
    bench.scan()
    (bench.estate.folder / "app.tfstate").unlink()
    run = bench.estate.scan()
    assert (run.code, run.findings) == (3, [])


@pytest.mark.parametrize("later", ["", "enabled = true"])
def test_another_settings_file_does_not_switch_changes_on(bench, tmp_path, later):
    finding = bench.found(bench.estate.unmanaged())
    bench.configure("enabled = false")
    cli("scan", "--config", shutil.copy(bench.estate.config, tmp_path / "off.toml"))
    bench.configure(later)
    bench.estate.scan()
    assert by_store(bench, "remove", finding, "--yes").code == 3
    assert (bench.estate.json("remove", finding, "--yes").gates, bench.writes()) == (["switched-on"], [])
    by_store(bench, "changes", "on")
    assert by_store(bench, "remove", finding, "--yes").code == 0


def test_a_switch_that_only_a_variable_sets_stays_off(bench, monkeypatch):
    finding = bench.found(bench.estate.unmanaged())
    with monkeypatch.context() as patch:
        patch.setenv("RECONCILER_CHANGES_ENABLED", "false")
        by_store(bench, "scan")
    by_store(bench, "scan")
    assert (by_store(bench, "remove", finding, "--yes").code, bench.writes()) == (3, [])
    assert "RECONCILER_CHANGES_ENABLED" in by_store(bench, "changes").out


def test_a_person_can_switch_changes_off_in_the_middle_of_a_run(bench):
    findings = [bench.found(bench.estate.unmanaged(name)) for name in "ab"]
    bench.standin.on("DELETE", ONE_ASSIGNMENT, lambda: by_store(bench, "changes", "off"))
    assert (stages_of(bench.remove(*findings)), bench.writes()) == (["done"], ["DELETE"])


def test_another_settings_file_does_not_take_exemptions_out_of_the_store(bench, tmp_path):
    stray = bench.estate.unmanaged()
    bench.configure(top=f'[[exemptions]]\nreason = "break glass"\nassignment = "{stray}"')
    cli("scan", "--config", shutil.copy(bench.estate.config, tmp_path / "deployed.toml"))
    bench.configure()
    assert (by_store(bench, "remove", bench.estate.scan().only["id"], "--yes").code, bench.writes()) == (3, [])


@pytest.mark.parametrize(("other_role", "writes"), [(READER, []), (RBAC_ADMINISTRATOR, ["DELETE", "PUT"])])
def test_a_condition_on_the_writer_counts_unless_another_role_lets_it_grant(bench, other_role, writes):
    limit = (
        "((!(ActionMatches{'Microsoft.Authorization/roleAssignments/write'})) OR (@Request"
        "[Microsoft.Authorization/roleAssignments:PrincipalType] ForAnyOfAnyValues:StringEqualsIgnoreCase {'User'}))"
    )
    bench.tenant.assign(SUBSCRIPTION_SCOPE, RBAC_ADMINISTRATOR, READER_IDENTITY, condition=limit)
    bench.tenant.assign(GROUP, other_role, READER_IDENTITY)
    bench.tenant.enforce_permissions = True
    bench.remove(bench.found(bench.estate.replaced()[1]))
    assert bench.writes() == writes


def test_nothing_is_removed_where_it_could_not_be_restored(bench):
    bench.tenant.add_subscription(SUBSCRIPTION, state="Disabled")
    assert (gates_of(bench.remove(bench.found(bench.estate.unmanaged()))), bench.writes()) == ({"may-create"}, [])


@pytest.mark.parametrize(("principal_type", "gates"), [("ServicePrincipal", {"not-owned"}), ("User", set())])
def test_without_graph_a_service_principal_may_be_a_services_own(bench, principal_type, gates):
    bench.tenant.graph_allowed = False
    assignment = bench.tenant.assign(GROUP, READER, bench.estate.principal("who", principal_type))
    assert gates_of(bench.remove(bench.found(assignment))) == gates


def test_a_cover_from_year_one_is_of_unknown_age(bench):
    principal = bench.estate.principal("wide")
    cover = bench.estate.manage(
        "wide", SUBSCRIPTION_SCOPE, READER, principal, created_on=datetime(1, 1, 1, 8, tzinfo=UTC)
    )
    assert bench.tenant.get(cover)["properties"]["createdOn"].startswith("0001-")
    bench.tenant.assign(GROUP, READER, principal)
    bench.opt_in()
    bench.scan()
    assert ("steady-cover" in gates_of(bench.remediate()), bench.writes()) == (True, [])


def test_a_fast_clock_does_not_skip_the_grace_period(bench):
    bench.orphan()
    bench.configure(remove=["orphaned"])
    bench.scan()
    bench.remediate()
    bench.tenant.now = lambda: datetime.now(UTC)
    bench.wait(days=8)
    assert (gates_of(bench.remediate()), bench.writes()) == ({"notice-and-grace"}, [])


def test_a_slow_clock_does_not_shorten_the_grace_period(bench):
    """The command line goes by this machine's clock, which is 8 days behind Azure's."""
    bench.orphan()
    bench.configure(remove=["orphaned"])
    bench.wait(days=8)
    bench.scan()
    bench.estate.run("remediate", "--yes")
    assert (gates_of(bench.remediate()), bench.writes()) == ({"notice-and-grace"}, [])
    bench.estate.ahead += timedelta(days=7, minutes=1)
    assert stages_of(bench.remediate()) == ["done"]


def test_a_look_with_other_settings_does_not_narrow_the_stores_states(bench, tmp_path):
    bench.estate.manage("there", GROUP, CONTRIBUTOR, PERSON, state="other")
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.configure(states='include = ["app.tfstate"]')
    (tmp_path / "plan.json").write_text('{"format_version": "1.2", "planned_values": {}, "resource_changes": []}')
    assert bench.estate.run("check", tmp_path / "plan.json").code == 0
    bench.estate.hold(claim("imported", bench.tenant.get(stray)), state="other")
    assert (by_store(bench, "remove", finding, "--yes").code, bench.writes()) == (3, [])


def test_settings_that_name_a_copy_do_not_hide_the_state_itself(bench, old_copy):
    stray = bench.estate.unmanaged()
    finding, bench.estate.source = bench.found(stray), str(old_copy)
    bench.configure()
    bench.scan()
    bench.estate.hold(claim("imported", bench.tenant.get(stray)))
    assert (bench.estate.run("remove", finding, "--yes").code, bench.writes()) == (3, [])


def test_a_deployment_that_ran_again_since_the_scan_is_read_again(bench):
    bench.estate.hold(resource("azurerm_resource_group_template_deployment.d", {"id": DEPLOYMENT}))
    bench.tenant.add_deployment(DEPLOYMENT, [])
    made = bench.estate.unmanaged()
    finding = bench.found(made)
    bench.tenant.add_deployment(DEPLOYMENT, [made], "Running")
    assert (bench.estate.run("remove", finding, "--yes").code, bench.writes()) == (3, [])


def test_a_delete_that_may_still_land_stops_the_swaps(bench, eight_twins):
    bench.standin.fail("DELETE", ONE_ASSIGNMENT, status=504, times=None)
    assert (stages_of(bench.remediate()), bench.writes()) == (["attention"], ["DELETE"])


def test_nothing_is_removed_unattended_where_the_settings_leave_a_scope_out(bench):
    bench.orphan()
    bench.scan()
    bench.opt_in(top=f'exclude_scopes = ["{SUBSCRIPTION}"]', scopes=())
    assert ("opted-in" in gates_of(bench.remediate()), bench.writes()) == (True, [])


def test_a_scan_that_fails_still_records_the_off_switch(bench):
    finding = bench.found(bench.estate.unmanaged())
    bench.configure("enabled = false")
    assert bench.estate.run("scan", "--state", "no-such-state").code == 2
    assert (by_store(bench, "remove", finding, "--yes").code, bench.writes()) == (3, [])


def test_what_an_earlier_release_stored_holds_until_a_person_drops_it(bench):
    stray = bench.estate.unmanaged()
    finding, body = bench.found(stray), {"enabled": False, "exemptions": [{"reason": "theirs", "assignment": stray}]}
    (bench.estate.store / "restrictions.json").write_text(json.dumps({"format_version": 1, "body": body}))
    bench.configure("enabled = true")
    bench.estate.scan()
    assert "switched-on" in by_store(bench, "remove", finding, "--yes").out
    by_store(bench, "changes", "on")
    assert ("exempt: theirs" in by_store(bench, "remove", finding, "--yes").out, bench.writes()) == (True, [])
    assert by_store(bench, "changes", "forget", "an earlier release").code == 0
    assert by_store(bench, "remove", finding, "--yes").code == 0
