"""Who is Owner on production, and what does a leaver have?"""

import csv
import io
import json
import shlex
from datetime import timedelta

import pytest

from tests.standin import CONTRIBUTOR, OWNER, READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, RESOURCE, cli, guid

OWNERS = ("access", "--scope", "Production", "--role", "Owner")
ADA = ("access", "--principal", "ada@example.com")


def rows(run):
    return run.json["access"]


def tasks(run):
    return {each["title"]: each["items"] for each in run.json["offboarding"]}


def test_the_owners_of_production_each_with_who_owns_the_grant(company, estate):
    run = estate.json(*OWNERS)
    assert run.code == 0 and not estate.store.joinpath("ledger").exists()
    assert {r["assignment_id"]: (r["owned_by"], r["inherited"], r["access"]) for r in rows(run)} == {
        company.of_admins: ("terraform", True, "standing"),
        company.breakglass: ("exemption", True, "standing"),
        company.of_left: ("nobody", False, "standing"),
        company.eligible: ("nobody", False, "eligible"),
    }
    text = estate.run(*OWNERS).out
    for words in ("azurerm_role_assignment.admins in", "Emergencies", "approved by Security", "Lee (disabled)"):
        assert words in text
    assert rows(estate.json("access", "--scope", "Production", "--can-grant")) == rows(run)


def test_a_narrow_scope_has_all_that_it_inherits_and_nothing_from_beside_it(company, estate, tenant):
    estate.unmanaged(scope=tenant.add_resource_group(f"{GROUP}2"))
    activated = tenant.activate(SUBSCRIPTION_SCOPE, OWNER, guid("Ada"))
    found = {each["assignment_id"]: each for each in rows(estate.json("access", "--scope", RESOURCE))}
    above = (company.of_admins, company.breakglass, company.of_left, company.eligible, company.of_team)
    assert found.keys() == {*above, activated, company.by_hand[0], company.in_code}
    assert [key for key, each in found.items() if not each["inherited"]] == [company.in_code]
    assert (found[activated]["access"], found[company.of_team]["owned_by"]) == ("activated", "terraform")


@pytest.mark.parametrize("select", ["honoured", "ignored", "refused"])
def test_the_people_behind_a_group(company, estate, tenant, select):
    tenant.get_by_ids_select, tenant.page_size = select, 1
    run = estate.json(*OWNERS, "--expand-groups")
    people = {(r["principal_name"], r["account_enabled"], r["is_guest"]) for r in rows(run) if r["through"]}
    assert people == {("Ada", True, False), ("Gus", True, True)}
    assert [r["account_enabled"] for r in rows(run) if r["principal_name"] == "Lee"] == [False]
    assert run.code == 0 and "service principal" in json.dumps(run.json["not_read"])
    accounts = {f["principal_name"]: (f["account_enabled"], f["is_guest"]) for f in estate.scan().findings}
    assert (accounts["Lee"], accounts["Gus"]) == ((False, False), (True, True))


def test_a_leaver_has_nothing_left_once_the_list_is_worked_off(company, estate, tenant):
    run = estate.json(*ADA)
    assert {each["assignment_id"]: each["through"] for each in rows(run)} == {
        company.of_admins: ["team", "engineering", "admins"],
        company.of_team: ["team"],
        **{each: [] for each in (company.eligible, company.in_code, *company.by_hand)},
    }
    assert tasks(run)["Take it out of these groups"] == ["team"]
    assert "azurerm_role_assignment.ada in" in tasks(run)["Take out of the code, and apply"][0]
    assert len(tasks(run)["End in Privileged Identity Management"]) == 1
    assert rows(estate.json("access", "--principal", guid("Ada").upper())) == rows(run)
    for line in estate.run(*ADA).out.splitlines():
        if line.strip().startswith("rbac-reconciler"):
            words = shlex.split(line)[1:]
            estate.run(*words, *["--yes"] * ("remove" in words and "--yes" not in words))
    tenant.revoke(company.eligible), tenant.revoke(company.in_code), estate.drop("ada")
    tenant.member_of[guid("Ada")].remove(guid("team"))
    assert rows(estate.json(*ADA)) == []


def test_a_service_principals_groups_are_asked_from_its_own_side(company, estate):
    found = rows(estate.json("access", "--principal", "bot"))
    assert {each["assignment_id"] for each in found} == {company.of_admins, company.of_team}


def test_a_name_that_fits_none_or_several_is_refused(company, estate, tenant):
    tenant.add_principal(guid("twin"), "Ada", "Group")
    for name, cause in (("Ada", guid("twin")), ("o'nobody", "No known principal")):
        run = estate.run("access", "--principal", name)
        assert run.code == 2 and cause in run.err


@pytest.mark.parametrize(
    ("path", "question"),
    [
        *((path, OWNERS) for path in ("roleAssignments", "roleEligibility", "roleAssignmentScheduleInstances")),
        ("transitiveMembers", (*OWNERS, "--expand-groups")),
        *((path, ADA) for path in ("transitiveMemberOf", "descendants", f"{guid('sandbox')}/.*roleAssignments")),
    ],
)
@pytest.mark.parametrize("status", [403, 500])
def test_each_answer_says_when_a_read_failed(company, estate, standin, path, question, status):
    standin.fail("GET", path, times=None, status=status)
    run = estate.json(*question)
    assert (run.code, run.json["complete"]) == (3, False) and run.json["gaps"]
    assert "incomplete" in estate.run(*question).out


def test_with_a_state_unread_no_grant_is_said_to_be_nobodys(company, estate):
    estate.put("platform.tfstate", b"{")
    run = estate.json(*OWNERS)
    assert run.code == 3 and {each["owned_by"] for each in rows(run)} == {"unknown", "exemption"}
    assert "Remove what was made by hand" not in tasks(estate.json(*ADA))


def test_exported_files_and_the_repository_give_the_line_in_code():
    example = "reconciler/example"
    given = ("--live", f"{example}/live", "--state", f"{example}/states", "--repo", f"{example}/repo")
    run = cli("access", *given, "--format", "csv")
    listed = list(csv.DictReader(io.StringIO(run.out.lstrip("\ufeff"))))
    assert run.code == 0 and {"terraform", "nobody"} <= {each["owned_by"] for each in listed}
    assert any(each["source"].startswith("platform/") for each in listed)


def test_names_stay_text(estate, tenant):
    tenant.assign(GROUP, READER, estate.principal("=<script>\x1b[2J", "User"))
    assert "=<script>" not in estate.run("access", "--format", "html").out
    assert "'=<script>" in estate.run("access", "--format", "csv").out
    assert "\x1b" not in estate.run("access").out


def test_an_eligibility_through_a_group_is_bypassed_too(company, estate, tenant, standin):
    tenant.make_eligible(company.top, CONTRIBUTOR, guid("admins"))
    standin.fail("GET", "transitiveMemberOf", times=None, status=500)
    assert estate.scan().code == 3
    standin._faults.clear()
    [finding] = [each for each in estate.scan().findings if each["assignment_id"] == company.by_hand[1]]
    assert finding["kind"] == "bypasses-pim" and "member of admins" in finding["reason"]
    assert estate.run("remove", finding["id"], "--yes").code == 0


def test_what_a_group_or_a_broader_role_gives_is_only_advice(company, estate, tenant):
    narrower = tenant.assign(GROUP, READER, guid("Lee"))
    found = {each["assignment_id"]: each for each in estate.scan().findings}
    assert "as Contributor on resource group rg-app through the group team" in found[company.by_hand[0]]["advice"]
    assert "as Owner on subscription Production" in found[narrower]["advice"]
    assert {found[each]["kind"] for each in (narrower, company.by_hand[0])} == {"unmanaged"}
    assert found[company.of_left]["advice"] is None


def test_the_quota_warning_names_what_takes_most(estate, tenant):
    estate.manage("base", GROUP, OWNER, estate.principal("base"))
    people = [estate.principal(f"person {number}", "User") for number in range(40)]
    for account in range(98):
        for person in people[account == 0 :]:
            tenant.assign(f"{RESOURCE}{account}", READER, person)
    text = estate.run("scan").out
    assert "Reader for 40 users on 98 storage accounts takes 3,919" in text
    assert "One group would free 3,821, but widen access by 1 grant" in text
    estate.configure("assignment_limit = 5000")
    assert "would free" not in estate.run("scan").out


def test_the_route(deployed, tenant):
    estate = deployed.estate
    estate.manage("admins", SUBSCRIPTION_SCOPE, OWNER, estate.principal("admins", "Group"))
    tenant.add_members(guid("admins"), estate.principal("Ada", "User"))
    estate.unmanaged()
    assert len(deployed.get("access")["access"]) == 2
    expanded = deployed.get("access", scope=GROUP, can_grant="true", expand_groups="true")["access"]
    assert [each["principal_name"] for each in expanded] == ["admins", "Ada"]
    assert deployed.get("access", principal="ada@example.com")["offboarding"][0]["items"] == ["admins"]
    for wrong in ({"scope": f"/subscriptions/{guid('other')}"}, {"can_grant": "perhaps"}, {"principal": "nobody"}):
        assert deployed.request("GET", "access", **wrong).status_code == 400


@pytest.mark.parametrize("kind", ["AgentUser", "AgentServicePrincipal"])
@pytest.mark.parametrize("has_own_grant", [True, False])
def test_an_agent_has_what_its_groups_have(company, estate, tenant, standin, kind, has_own_grant):
    tenant.add_members(guid("team"), agent := estate.principal("agent", kind))
    own = {tenant.assign(RESOURCE, READER, agent)} if has_own_grant else set()
    for given in (agent, "agent"):
        run = estate.json("access", "--principal", given)
        assert (run.code, {each["assignment_id"] for each in rows(run)}) == (
            0,
            {company.of_team, company.of_admins, *own},
        )
    standin.fail("GET", f"{agent}/transitiveMemberOf", status=404, code="Request_ResourceNotFound", times=None)
    assert estate.json("access", "--principal", agent).code == 3


def test_a_type_of_principal_that_is_not_known_is_a_gap(company, estate, tenant):
    tenant.add_members(guid("team"), novel := estate.principal("novel", "Workload"))
    own = tenant.assign(RESOURCE, READER, novel)
    run = estate.json("access", "--principal", novel)
    assert (run.code, [each["assignment_id"] for each in rows(run)]) == (3, [own])
    assert "Workload" in run.json["gaps"][0]["reason"]


def test_a_management_group_on_a_later_page_is_found_by_name(company, estate, tenant):
    tenant.page_size = 1
    assert company.breakglass in {each["assignment_id"] for each in rows(estate.json("access", "--scope", "corp"))}


def test_guests_and_disabled_accounts_are_found_behind_groups_too(company, estate):
    guests = estate.json("access", "--guests", "--scope", "Production")
    assert [(each["principal_name"], each["through"]) for each in rows(guests)] == [("Gus", ["admins"])]
    disabled = estate.json("access", "--disabled")
    assert (disabled.code, [each["assignment_id"] for each in rows(disabled)]) == (0, [company.of_left])
    assert disabled.json["filter"] == "disabled accounts"


def test_exports_that_do_not_say_who_is_a_guest_are_no_all_clear():
    run = cli("access", "--live", "reconciler/example/live", "--guests", "--format", "json")
    assert (run.code, rows(run)) == (3, [])


def test_what_has_changed_since_the_last_review_and_by_whom(company, estate, tenant):
    new = estate.unmanaged("new", created_on=estate.now() - timedelta(days=2), created_by=guid("Ada"))
    tenant.edit(company.of_team, by=estate.principal("Eve", "User"), description="edited")
    run = estate.json("access", "--changed-since", "7d")
    assert {each["assignment_id"]: each["changed_by_name"] for each in rows(run)} == {
        new: "Ada",
        company.of_team: "Eve",
    }
    assert "by Eve" in estate.run("access", "--changed-since", "7d").out
    assert estate.run("access", "--changed-since", "lately").code == 2


def test_one_persons_answer_names_the_access_that_was_not_looked_at(company, estate):
    assert "Key Vault access policies, Cosmos DB data roles" in estate.run(*ADA).out
