"""A scope means that scope and all below it, through management groups, wherever it is named."""

import json

import pytest

from tests.changes.bench import Bench
from tests.standin import OWNER, READER, READER_IDENTITY, SUBSCRIPTION, SUBSCRIPTION_SCOPE
from tests.support import GROUP, guid
from tests.support.cards import text_of

GROUPS = "/providers/Microsoft.Management/managementGroups"
TOP, MIDDLE, ELSEWHERE = (f"{GROUPS}/{name}" for name in ("top", "middle", "elsewhere"))


@pytest.fixture
def bench(estate, standin, tenant):
    """Only the subscription is scanned, and no group passes an assignment down to it."""
    tenant.add_management_group("top")
    tenant.add_management_group("middle", TOP)
    tenant.add_management_group("elsewhere")
    tenant.add_subscription(SUBSCRIPTION, MIDDLE)
    return Bench(estate, standin)


def exemption(scope):
    return f'exemptions = [{{ scope = "{scope}", reason = "a sandbox" }}]'


@pytest.mark.parametrize("command", ["remove", "remediate"])
def test_the_exemption_of_a_group_keeps_what_lies_in_its_subscriptions(bench, estate, tenant, command):
    _, spare = estate.redundant()
    bench.opt_in()
    finding = bench.found(spare)

    assert estate.run("exempt", "--scope", TOP, "--reason", "a sandbox").code == 0
    estate.run(command, *([finding] if command == "remove" else []), "--yes")

    assert tenant.get(spare)
    assert estate.scan().code == 0
    assert len(estate.json("exemptions").json["exemptions"][0]["findings"]) == 1


def test_an_exemption_ends_when_the_subscription_leaves_its_group(bench, estate, tenant):
    estate.unmanaged(role=OWNER)
    bench.configure(top=exemption(TOP))
    assert estate.scan().code == 0
    tenant.add_subscription(SUBSCRIPTION, ELSEWHERE)
    assert estate.scan().only["protected"] is None


def test_a_group_that_may_not_be_listed_hides_nothing_and_protects(bench, estate, standin):
    estate.unmanaged()
    bench.configure(top=exemption(TOP))
    standin.fail("GET", "top/descendants", status=403, code="AuthorizationFailed", times=None)

    finding = estate.scan().only

    assert "may apply to it" in finding["protected"]
    assert "not-owned" in estate.json("remove", finding["id"], "--yes").gates


@pytest.mark.parametrize(("scope", "is_below"), [(TOP, True), (ELSEWHERE, False)])
def test_a_route_and_an_opt_in_reach_through_groups(bench, estate, tenant, standin, monkeypatch, scope, is_below):
    monkeypatch.setenv("TEAM_HOOK", standin.plain_webhook_url)
    _, spare = estate.redundant()
    route = f'[[alerts.routes]]\nname = "team"\nwebhook_env = "TEAM_HOOK"\nscopes = ["{scope}"]'
    bench.opt_in(top=route, within=scope)
    estate.scan()

    for command in (["notify"], ["remediate", "--yes"]) * 2:
        estate.run(*command)

    assert any("Reader for wide" in text_of(each) or "wide got" in text_of(each) for each in standin.cards) == is_below
    assert (tenant.get(spare) is None) == is_below


def test_an_excluded_group_need_not_be_scanned_itself(bench, estate, tenant):
    other = tenant.add_subscription(guid("other"), ELSEWHERE)
    tenant.assign(other, READER, estate.principal("there"))
    estate.unmanaged("here")
    estate.configure(f'exclude_scopes = ["{ELSEWHERE}"]', scopes=())
    assert estate.scan().only["principal_name"] == "here"


def test_adopt_takes_what_lies_below_a_group(bench, estate, tmp_path):
    estate.unmanaged()
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo" / "main.tf").write_text("locals {}\n")
    adoption = estate.json("adopt", "--repo", tmp_path / "repo", "--scope", TOP).json
    assert len(adoption["stacks"]) + len(adoption["left_out"]) == 1


@pytest.mark.parametrize("has_graph", [True, False])
def test_the_grant_of_the_callers_own_group_is_not_removed(bench, estate, tenant, has_graph):
    tenant.graph_allowed = has_graph
    admins, inner, others = (estate.principal(name, "Group") for name in ("admins", "inner", "others"))
    tenant.add_members(admins, inner)
    tenant.add_members(inner, READER_IDENTITY)
    own, foreign = (tenant.assign(SUBSCRIPTION_SCOPE, OWNER, each) for each in (admins, others))

    assert estate.json("remove", bench.found(own), "--yes").gates == ["not-our-own"]
    assert estate.json("remove", bench.found(foreign), "--yes").gates == []
    assert (bool(tenant.get(own)), bool(tenant.get(foreign))) == (True, False)


def test_a_group_whose_members_are_not_known_is_not_removed(bench, estate, tenant, standin):
    finding = bench.found(tenant.assign(GROUP, READER, estate.principal("admins", "Group")))
    standin.fail("GET", "assignedTo|transitiveMemberOf", status=403, times=None)
    assert estate.json("remove", finding, "--yes").gates == ["not-our-own"]


def test_a_protected_principal_keeps_what_it_has_through_a_group(bench, estate, tenant):
    group, member = estate.principal("on call", "Group"), estate.principal("pat", "User")
    tenant.add_members(group, member)
    estate.manage("wide", SUBSCRIPTION_SCOPE, READER, group)
    spare = tenant.assign(GROUP, READER, group)
    bench.opt_in(f"protected_principals = {json.dumps([member])}")
    estate.scan()
    assert (estate.json("remediate", "--yes").gates, bool(tenant.get(spare))) == (["ordinary-principal"], True)
