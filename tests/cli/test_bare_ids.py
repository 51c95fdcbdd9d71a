"""A management group's id, without its path, wherever a scope is given. And forgetting what is gone."""

import json

import pytest

import reconciler
from reconciler.model.ids import MANAGEMENT_GROUPS
from tests.standin import READER, SUBSCRIPTION, TENANT
from tests.support.command import cli
from tests.support.estate import guid

INSIDE = guid("inside")
GROUP_IDS = pytest.mark.parametrize("name", ["mg-platform", TENANT, guid("a group")], ids=["word", "root", "guid"])


@pytest.fixture
def group(estate, tenant, name):
    """With an unmanaged grant in its subscription, and another outside, unless it is the root group."""
    scope = add_group(tenant, name)
    estate.unmanaged("inside", scope=tenant.add_subscription(INSIDE, scope))
    if name != TENANT:
        estate.unmanaged("outside")
    return scope


def add_group(tenant, name):
    return MANAGEMENT_GROUPS + name if name == TENANT else tenant.add_management_group(name, display_name="Platform")


def principals(findings):
    return sorted(each["principal_name"] for each in findings)


@GROUP_IDS
def test_in_a_flag_a_variable_the_file_and_the_api(estate, group, name, monkeypatch):
    bare = ("scan", "--state", estate.source, "--format", "json")
    runs = [cli(*bare, "--scope", name.upper())]
    estate.configure(scopes=[name])
    runs += [estate.scan(), estate.json("findings"), estate.json("report", "--scope", name)]
    report = reconciler.scan_estate(states=estate.source, scopes=name)
    assert (report.complete, [each.principal_name for each in report.findings]) == (True, ["inside"])
    monkeypatch.setenv("RECONCILER_SCOPES", name)
    for run in (*runs, cli(*bare)):
        assert (run.json["complete"], principals(run.findings)) == (True, ["inside"])
    assert f"reading {group}" in estate.run("doctor").out
    assert estate.run("scopes", "forget", name).out.lower() == f"forgot {group}.\n".lower()


@GROUP_IDS
@pytest.mark.parametrize("setting", ['exclude_scopes = ["{}"]', '[[exemptions]]\nreason = "theirs"\nscope = "{}"'])
def test_in_an_exclusion_and_an_exemption(estate, group, name, setting):
    estate.configure(setting.format(name), scopes=[])
    assert principals(estate.scan().findings) == ([] if name == TENANT else ["outside"])


@GROUP_IDS
def test_in_exempt_before_any_scan_and_in_skip_groups(estate, group, name):
    estate.configure(f'owners.skip_groups = ["{name}"]')
    estate.store.mkdir()
    assert estate.run("exempt", "--scope", name, "--reason", "theirs").code == 0
    settings = estate.wiring().settings
    assert settings.owners.skip_groups == (settings.exemptions[0].scope,) == (group,)


@GROUP_IDS
def test_an_exemption_for_it_holds_a_removal_back_and_can_be_renewed(estate, group, name):
    estate.configure(scopes=[INSIDE])
    finding = estate.scan().only["id"]
    estate.configure(f'[[exemptions]]\nreason = "theirs"\nscope = "{name}"\nexpires = 2098-01-01', scopes=[INSIDE])
    assert estate.run("remove", finding, "--yes").code == 3
    [exemption] = estate.json("exemptions").json["exemptions"]
    assert estate.run("exemptions", "renew", exemption["id"], "--until", "2099-01-01", "--yes").code == 0
    assert f'scope = "{name}"\nexpires = 2099-01-01' in estate.config.read_text()


@pytest.mark.parametrize("name", [guid("a group")])
def test_nothing_is_removed_while_azure_does_not_say_what_a_guid_is(estate, standin, tenant, group, name):
    estate.configure(scopes=[f"/subscriptions/{INSIDE}"])
    finding = estate.scan().only
    estate.configure(f'[[exemptions]]\nreason = "theirs"\nscope = "{name}"', scopes=[f"/subscriptions/{INSIDE}"])
    standin.fail("GET", r"/managementGroups\?", status=503, times=None)
    assert estate.run("remove", finding["id"], "--yes").code == 3
    assert tenant.get(finding["assignment_id"])


@GROUP_IDS
def test_with_exported_files(estate, tenant, group, name, tmp_path):
    row = tenant.get(tenant.assign(group, READER, estate.principal("above")))
    (tmp_path / "live.json").write_text(json.dumps({"value": [row]}))
    run = cli("scan", "--state", estate.source, "--live", tmp_path / "live.json", "--scope", name, "--format", "json")
    assert (run.code, run.only["scope"]) == (1, group)


@pytest.mark.parametrize("name", ["mg-platform", TENANT])
def test_in_the_function(deployed, tenant, name):
    scope = add_group(tenant, name)
    deployed.estate.unmanaged("inside", scope=tenant.add_subscription(INSIDE, scope))
    deployed.estate.configure(scopes=[name])
    deployed.full_scan()
    assert principals(deployed.findings(scope=name)) == ["inside"]
    assert deployed.request("POST", "scans", {"scope": name}).status_code == 202
    assert deployed.request("POST", "scans", scope="another-group").status_code == 400


def test_a_subscriptions_guid_stays_a_subscription(estate):
    estate.unmanaged()
    estate.configure(scopes=[SUBSCRIPTION])
    assert estate.scan().kinds == estate.json("findings", "--scope", SUBSCRIPTION).kinds == ["unmanaged"]


@pytest.mark.parametrize("kind", ["estate", "blob_estate"])
def test_a_state_that_has_just_been_deleted_can_be_forgotten(request, kind):
    estate = request.getfixturevalue(kind)
    estate.manage("kept", f"/subscriptions/{SUBSCRIPTION}", READER, estate.principal("kept"), state="old")
    assert estate.scan().code == 0
    refused = estate.run("states", "forget", "old.tfstate")
    assert (refused.code, "is still there" in refused.err) == (2, True)
    estate.container.client.delete_blob("old.tfstate") if estate.container else (estate.folder / "old.tfstate").unlink()
    assert estate.run("states", "forget", "old.tfstate").code == 0
    after = estate.scan()
    assert (after.code, after.kinds) == (1, ["unmanaged"])


def test_a_state_is_not_forgotten_while_its_source_cannot_be_listed(blob_estate, standin):
    blob_estate.store = blob_estate.config.parent / "store"
    blob_estate.configure()
    assert blob_estate.scan().code == 0
    standin.fail("GET", "/msi/token", status=400, times=None)
    run = blob_estate.run("states", "forget", "app.tfstate")
    assert (run.code, "may still be there" in run.err) == (3, True)
    assert len(blob_estate.json("states").json["states"]) == 1
