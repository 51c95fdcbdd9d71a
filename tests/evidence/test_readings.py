"""What Azure and the states say reaches the rules whole."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.standin import CONTRIBUTOR, OWNER, PERSON, READER, SUBSCRIPTION, SUBSCRIPTION_SCOPE
from tests.support import GROUP, RESOURCE, claim, guid, state
from tests.support.states import resource


def days(number):
    return datetime.now(UTC) + timedelta(days=number)


def pim_claim(kind, scope, role, principal, end=""):
    role_id = f"{SUBSCRIPTION_SCOPE}/providers/Microsoft.Authorization/roleDefinitions/{role}"
    schedule = [{"start_date_time": "", "expiration": [{"duration_days": 0, "end_date_time": end}]}]
    attributes = {"scope": scope, "role_definition_id": role_id, "principal_id": principal, "schedule": schedule}
    return resource(f"azurerm_pim_{kind}_role_assignment.ops", {"id": f"{scope}|{role_id}|{principal}", **attributes})


def test_an_estate_that_terraform_manages_is_clean(estate):
    estate.manage("reader", GROUP, READER, estate.principal("app"))
    run = estate.scan()
    assert (run.code, run.findings, run.json["complete"]) == (0, [], True)
    assert run.json["counts"]["managed"] == run.json["counts"]["assignments"] == 1


def test_a_finding_says_who_made_it_when_and_where_its_claim_lies(estate):
    gone, twin = estate.replaced(created_on=datetime(2026, 3, 2, 9, 15, tzinfo=UTC))
    finding = estate.scan().only
    assert (finding["assignment_id"], finding["import_id"], finding["related"]["id"]) == (twin, twin, gone)
    assert (finding["role_name"], finding["principal_name"]) == ("Reader", "twin")
    assert (finding["created_by"], finding["created_by_type"]) == (PERSON, "User")
    assert finding["created_on"] == "2026-03-02T09:15:00Z"
    assert finding["states"] == [str(estate.folder / "app.tfstate")]


def test_a_custom_role_that_can_grant_roles_is_as_severe_as_owner(estate, tenant):
    tenant.add_role(guid("role"), "Access desk", ["Microsoft.Authorization/*"], assignable_scopes=[GROUP])
    estate.unmanaged(role=guid("role"))
    found = [(each["kind"], each["severity"], each["role_name"]) for each in estate.scan().findings]
    assert found == [("unmanaged", "high", "Access desk"), ("role-unmanaged", "high", "Access desk")]


def test_a_management_group_covers_its_own_subscriptions_only(estate, tenant):
    above, beside = tenant.add_management_group("above"), tenant.add_management_group("beside")
    tenant.add_subscription(SUBSCRIPTION, "above")
    for name, group in (("covered", above), ("uncovered", beside)):
        estate.manage(name, group, READER, estate.principal(name))
        tenant.assign(GROUP, READER, guid(name))
    estate.configure(scopes=[above, beside])
    found = {each["principal_name"]: each["kind"] for each in estate.scan().findings}
    assert found == {"covered": "redundant", "uncovered": "unmanaged"}


@pytest.mark.parametrize("prefixed", [False, True])
def test_an_unmanaged_eligibility_imports_by_its_grant(estate, tenant, prefixed):
    tenant.pim_prefixes_scope = prefixed
    schedule = tenant.make_eligible(GROUP, CONTRIBUTOR, estate.principal("on-call", "Group"))
    finding = estate.scan().only
    assert (finding["kind"], finding["assignment_id"]) == ("unmanaged", schedule)
    assert (
        finding["import_id"]
        == pim_claim("eligible", GROUP, CONTRIBUTOR, guid("on-call"))["instances"][0]["attributes"]["id"]
    )


def test_what_azure_services_grant_themselves_is_owned_elsewhere(estate, tenant):
    nodes = estate.aks_cluster()
    former = estate.unmanaged("former cluster identity", CONTRIBUTOR, nodes)
    tenant.add_policy_assignment(SUBSCRIPTION_SCOPE, "tags", estate.principal("policy"), [CONTRIBUTOR])
    tenant.assign(SUBSCRIPTION_SCOPE, CONTRIBUTOR, guid("policy"), created_on=days(-9))
    by_hand = tenant.assign(GROUP, READER, guid("policy"), created_on=days(-2))
    estate.unmanaged("classic", OWNER, SUBSCRIPTION_SCOPE, created_by="0469d4cd-df37-4d93-8a61-f8c75b809164")
    workspace = f"{GROUP}/providers/Microsoft.MachineLearningServices/workspaces/ml"
    tenant.assign(RESOURCE, CONTRIBUTOR, estate.principal("ml", alternativeNames=["isExplicit=False", workspace]))
    run = estate.scan()
    assert {each["assignment_id"] for each in run.findings} == {former, by_hand}
    assert sum(run.json["counts"]["owned_elsewhere"].values()) == 4


def test_a_template_deployment_in_state_owns_what_its_live_deployment_lists(estate, tenant, standin):
    deployment = f"{GROUP}/providers/Microsoft.Resources/deployments/roles"
    tenant.add_deployment(deployment, [estate.unmanaged("templated").upper()])
    estate.hold(resource("azurerm_resource_group_template_deployment.roles", {"id": deployment}))
    stray = estate.unmanaged()
    assert estate.scan().only["assignment_id"] == stray
    standin.fail("GET", "deployments", status=403, times=None)
    estate.save()
    assert (estate.scan().code, len(estate.scan().findings)) == (3, 1)


def test_an_older_copy_protects_but_never_owns_covers_or_goes_missing(estate, tenant):
    only_in_copy = tenant.assign(GROUP, READER, estate.principal("a"))
    gone = tenant.assign(GROUP, READER, estate.principal("b"))
    rows = [
        tenant.get(each) for each in (only_in_copy, gone, estate.manage("kept", GROUP, READER, estate.principal("c")))
    ]
    tenant.revoke(gone)
    narrow = tenant.assign(RESOURCE, READER, guid("a"))
    estate.put(
        "backup.tfstate", state(*(claim(f"old{n}", row) for n, row in enumerate(rows)), lineage=guid("app"), serial=0)
    )
    run = estate.scan()
    found = [(each["kind"], each["assignment_id"], each["certain"]) for each in run.findings]
    assert found == [("unmanaged", only_in_copy, False), ("unmanaged", narrow, True)]
    assert sum("older copy" in note for note in run.json["notes"]) == 1
    estate.configure(states='split = ["backup.tfstate"]')
    assert estate.scan().kinds == ["double-claim", "missing", "redundant"]


@pytest.mark.parametrize("name", ["app - Copy.tfstate", "app-backup.tfstate", "a-copy-of-app.tfstate"])
def test_a_fresh_copy_does_not_take_the_place_of_its_original(estate, name):
    estate.replaced()
    estate.put(name, (estate.folder / "app.tfstate").read_bytes())
    assert estate.scan().only["states"] == [str(estate.folder / "app.tfstate")]


def test_pim_schedules_are_read_with_their_kind_and_term_and_matched_to_claims(estate, tenant):
    tenant.activate(GROUP, CONTRIBUTOR, estate.principal("activated", "User"))
    for name, start, end in (("short", -1, 7), ("long", -1, 300), ("later", 9, 99)):
        tenant.assign_time_bound(GROUP, READER, estate.principal(name), start=days(start), end=days(end))
    estate.hold(pim_claim("active", GROUP, READER, guid("later"), days(99).isoformat()), "later")
    estate.hold(pim_claim("eligible", GROUP, READER, estate.principal("old"), "2026-01-31T00:00:00Z"), "old")
    estate.configure('settle = "0"')
    run = estate.scan()
    assert run.json["counts"]["owned_elsewhere"] == {"a PIM activation": 1, "a short time-bound grant": 1}
    found = {each["kind"]: each for each in run.findings}
    assert run.kinds == ["missing", "unmanaged"]
    assert found["unmanaged"]["principal_name"] == "long"
    assert "azurerm_pim_active_role_assignment" in found["unmanaged"]["fix"]["steps"][0]["text"]
    assert "expired at 2026-01-31" in found["missing"]["reason"]


def test_a_management_groups_reading_has_the_eligibilities_below_it(estate, tenant):
    group, person = tenant.add_management_group("above"), estate.principal("on-call", "Group")
    tenant.add_subscription(SUBSCRIPTION, "above")
    tenant.make_eligible(GROUP, CONTRIBUTOR, person)
    estate.hold(pim_claim("eligible", GROUP, CONTRIBUTOR, person))
    tenant.assign(group, CONTRIBUTOR, person)
    assert estate.scan().kinds == ["bypasses-pim"]


def test_a_deleted_principal_is_told_from_those_of_other_tenants(estate, tenant):
    orphan = estate.unmanaged("deleted")
    tenant.delete_principal(guid("deleted"))
    partner = tenant.assign(GROUP, READER, guid("partner"), principal_type="ForeignGroup")
    tenant.assign(GROUP, READER, guid("delegated"), principal_type="ServicePrincipal", delegated=f"{GROUP}/identity")
    run = estate.scan()
    assert {each["assignment_id"]: each["kind"] for each in run.findings} == {orphan: "orphaned", partner: "unmanaged"}
    assert run.json["counts"]["owned_elsewhere"] == {"Azure Lighthouse": 1}
