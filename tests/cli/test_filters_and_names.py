import pytest

from reconciler.reports.formats import TEXT_FORMATS
from tests.standin import CONTRIBUTOR, READER, SUBSCRIPTION, SUBSCRIPTION_SCOPE
from tests.support.estate import GROUP, RESOURCE, guid


@pytest.fixture
def named(estate):
    estate.tenant.add_subscription(SUBSCRIPTION, name="Production")
    estate.manage("own", GROUP, READER, estate.principal("own"))
    estate.unmanaged("alpha", scope=SUBSCRIPTION_SCOPE)
    estate.unmanaged("beta", role=CONTRIBUTOR, scope=RESOURCE, created_by=guid("alpha"))
    return estate


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize("command", ["scan", "report", "findings"])
def test_a_filtered_result_says_so_and_names_the_subscription(named, command, name):
    named.scan("--role", "none")
    out = named.run(command, "--created-by", "Alpha", "--format", name).out
    assert "created by Alpha" in out and "beta" in out and "Reader" not in out.replace("Reader for beta", "")
    assert "Production" in named.run(command, "--principal", "alpha", "--format", name).out


def test_a_filter_that_leaves_nothing_does_not_look_clean(named):
    assert '"badge good"' not in named.run("scan", "--role", "Owner", "--format", "html").out
    assert "Filtered by role Owner" in named.run("scan", "--role", "Owner", "--format", "csv").err
    named.configure("graph = false")
    named.unmanaged("gamma")
    assert "1 finding with no known name might match" in named.run("scan", "--principal", "gamma").out


def test_scope_takes_a_name_and_an_ambiguous_one_lists_the_matches(named):
    group = named.tenant.add_management_group("mg-1", display_name="Landing zones")
    named.tenant.add_subscription(guid("one"), "mg-1", name="Sandbox")
    named.unmanaged("gamma", scope=group)
    assert named.scan("--scope", "landing ZONES").only["root_name"] == "Landing zones"
    assert len(named.scan("--scope", "production").findings) == 2
    assert len(named.json("findings", "--scope", "Production").findings) == 2
    named.tenant.add_subscription(guid("two"), name="Sandbox")
    run = named.run("scan", "--scope", "Sandbox")
    assert run.code == 2 and guid("one") in run.err and guid("two") in run.err
    assert named.run("scan", "--scope", "Prod").code == 2


def test_a_deleted_principal_keeps_its_name_even_if_it_was_in_no_finding(named):
    named.scan()
    named.tenant.delete_principal(guid("own"))
    for _ in range(2):
        assert named.scan("--kind", "orphaned").only["principal_name"] == "own"


def test_remove_and_ack_choose_by_the_same_filters(named):
    named.scan()
    assert named.run("remove", "--role", "Reader").code == 2
    preview = named.json("remove", "--principal", "beta")
    assert (
        named.run("remove", "--principal", "beta", "--confirm", preview.json["confirm"], "--reason", "Left").code == 0
    )
    assert named.json("journal").json["changes"][0]["intent"]["reason"] == "Left"
    acking = ("ack", "--scope", "Production", "--until", "30d", "--reason", "Soon")
    assert "add --yes" in named.run(*acking).out and not named.scan().json["acknowledged"]
    named.run(*acking, "--yes")
    assert list(named.scan().json["acknowledged"]) == [named.scan().only["id"]]
    [resolved] = named.records("resolved")
    assert all(
        "import {" not in named.run("findings", resolved["id"], "--format", name).out for name in ("text", "hcl")
    )


def test_the_http_api_has_the_same_filters(deployed, blob_estate):
    blob_estate.tenant.add_subscription(SUBSCRIPTION, name="Production")
    blob_estate.redundant()
    blob_estate.unmanaged("beta", role=CONTRIBUTOR)
    blob_estate.scan()
    page = deployed.get("findings", scope="production", role="Contributor", principal="BETA")
    assert (page["total"], page["filter"]) == (1, "role Contributor; principal BETA; scope Production")


def test_a_long_list_is_summed_up_unless_details_are_asked_for(named, monkeypatch):
    named.put("main.tf", b"resource {}")
    named.tenant.make_eligible(GROUP, CONTRIBUTOR, named.principal("on-call"))
    named.hold({**named.resources["app"]["own"], "name": "twice", "module": 'module.m["a"]'})
    for number in range(10):
        named.unmanaged(f"p{number}")
    summary, details = named.run("scan").out, named.run("scan", "--details").out
    assert summary.count("  Assignment ") == 2 and "By likely stack" in summary and "main.tf" not in summary
    assert details.count("  Assignment ") == 14 and "PIM eligibility as Contributor for on-call" in details
    assert "PSNativeCommand" not in details
    monkeypatch.setenv("PSModulePath", "/opt/modules")
    assert "PSNativeCommand" in named.run("scan", "--details").out


def test_remove_takes_no_name_that_two_have_and_says_what_it_could_not_see(named):
    named.tenant.add_principal(guid("namesake"), "beta")
    named.tenant.assign(GROUP, READER, guid("namesake"))
    named.scan()
    run = named.run("remove", "--principal", "beta")
    assert run.code == 2 and guid("namesake") in run.err
    run = named.json("remove", "--principal", "alpha", "--scope", guid("never scanned"))
    assert run.code == 3 and run.json["gaps"] and "principal alpha" in run.json["filter"]
