"""Failures that people have reported in public, rebuilt with made-up ids. The answers are ours, not the threads'."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.standin import CONTRIBUTOR, OWNER, READER, SUBSCRIPTION_SCOPE, TERRAFORM_IDENTITY
from tests.support import GROUP, RESOURCE, claim, guid
from tests.support.states import resource

from .logs import NEW_409, OLD_409, error, framed, naming, needs_import, planned
from .plans import (
    APP,
    ASSIGNMENT,
    ELIGIBLE,
    THIS,
    UNKNOWN,
    azapi,
    change,
    create,
    delete,
    fix_text,
    held,
    name_of,
    replacement,
    role_id,
    wanted,
)

AZAPI = "azapi_resource.this"
PIM_ID = f"{GROUP}|{role_id()}|{APP}"


def verdict(run):
    return run.only["kind"], run.only["import_id"]


def held_by_azapi(assignment):
    return azapi(name_of(assignment)) | {"id": assignment}


def eligibility_claim(**attributes):
    return resource(f"{ELIGIBLE}.this", {"id": PIM_ID} | attributes)


# https://github.com/hashicorp/terraform-provider-azurerm/issues/28557
def test_a_409_without_an_id_is_answered_from_the_plan(explain, stray):
    run = explain(error(OLD_409), create())
    assert verdict(run) == ("blocks-create", stray)
    assert f'import {{\n  to = {THIS}\n  id = "{stray}"\n}}' in fix_text(run.only)


# https://github.com/Azure/terraform-azurerm-avm-res-authorization-roleassignment/issues/120
def test_a_rerun_is_imported_at_its_keyed_address(explain, stray):
    address = f'module.m.{ASSIGNMENT}.basic["k"]'
    fix = fix_text(explain(framed(planned(address) + error(NEW_409, address))).only)
    assert f"to = {address}\n" in fix
    assert f"terraform import '{address}' {stray}" in fix


# https://github.com/Azure/azure-cli/issues/31995
def test_a_reworded_409_is_known_by_its_code(explain, stray):
    name = name_of(stray)
    logs = [
        error(naming(name)),
        error(naming(name.replace("-", ""))),
        planned() + error("RoleAssignmentExists: Taken."),
    ]
    assert [verdict(explain(log)) for log in logs] == [("blocks-create", stray)] * 3


# https://github.com/hashicorp/terraform-provider-azurerm/pull/28694
def test_a_provider_that_names_the_conflict_is_understood(explain, stray):
    assert verdict(explain(error(needs_import(stray)))) == ("blocks-create", stray)


# https://github.com/hashicorp/terraform-provider-azurerm/issues/9379
def test_a_write_that_never_reached_state_is_imported_not_deleted(explain, tenant, app):
    lost = tenant.assign(GROUP, READER, app, created_by=TERRAFORM_IDENTITY, created_on=datetime.now(UTC))
    first, retry = (explain(planned() + error(text)) for text in ('Code="RoleAssignmentNotFound"', OLD_409))
    assert verdict(first) == verdict(retry) == ("blocks-create", lost)
    assert "lost track" in first.only["reason"]
    assert not any(word in fix_text(retry.only) for word in ("delete", "remove"))


# https://github.com/hashicorp/terraform-provider-azurerm/issues/12060
def test_a_live_grant_that_drops_out_of_state_is_still_wanted(estate, app):
    live = estate.manage("this", RESOURCE, READER, app)
    estate.scan()
    estate.drop("this")
    run = estate.scan()
    assert (verdict(run), run.only["addresses"]) == (("blocks-create", live), [THIS])


# https://github.com/Azure/bicep/issues/5694
def test_a_template_is_given_the_name_to_pin(explain, tenant, stray):
    tenant.fail_write(GROUP, READER, APP)
    inner = json.dumps({"error": {"code": "RoleAssignmentExists", "message": "The role assignment already exists."}})
    run = explain("ERROR: " + json.dumps({"error": {"code": "DeploymentFailed", "details": [{"message": inner}]}}))
    assert verdict(run) == ("blocks-create", None)
    assert f"`name` to '{name_of(stray)}'" in fix_text(run.only)


# https://github.com/Azure/bicep/issues/19936
def test_a_name_that_two_tools_derive_alike_does_not_make_one_owner(check, estate, app):
    estate.manage("other", GROUP, READER, app, name=guid("derived"))
    assert verdict(check(create(after=wanted(name=guid("derived"))))) == ("double-claim", None)


# https://github.com/microsoft/bedrock/issues/854
def test_a_second_environment_is_told_who_owns_the_grant(explain, estate, app):
    estate.manage("this", GROUP, READER, app, state="first")
    run = explain(planned() + error(OLD_409))
    assert verdict(run) == ("double-claim", None)
    assert "first.tfstate" in run.only["reason"]


# https://github.com/Azure/terraform-azurerm-caf-enterprise-scale/issues/346
def test_keys_that_differ_in_the_case_of_a_role_id_claim_one_grant(check):
    spellings = {f'{THIS}["a"]': role_id(prefix=""), f'{THIS}["b"]': role_id(prefix="").lower()}
    finding = check(*(create(key, wanted(role_definition_id=role)) for key, role in spellings.items())).only
    assert (finding["kind"], finding["addresses"]) == ("double-claim", list(spellings))
    assert "lower()" in fix_text(finding)


# https://github.com/hashicorp/terraform/issues/36896
def test_an_inherited_create_before_destroy_predicts_the_409(check, tenant, stray):
    run = check(replacement(held(tenant, stray), actions=("create", "delete")))
    assert verdict(run) == ("needless-replace", None)
    assert "409" in run.only["reason"]


# https://github.com/Azure/terraform-azurerm-avm-res-storage-storageaccount/issues/335
def test_a_module_upgrade_into_azapi_gets_a_moved_block_and_keeps_the_name(check, tenant, stray):
    old, new = f'{ASSIGNMENT}.x["k"]', f'module.r.{AZAPI}["k"]'
    run = check(delete(old, held(tenant, stray)), create(new, azapi()))
    assert verdict(run) == ("missing-move", None)
    assert f"from = {old}\n  to   = {new}" in fix_text(run.only)
    assert name_of(stray) in fix_text(run.only)


# https://github.com/Azure/terraform-azurerm-avm-res-network-virtualnetwork/issues/137
def test_a_new_random_name_is_pinned(check, stray):
    finding = check(change(AZAPI, ["delete", "create"], held_by_azapi(stray), azapi())).only
    assert finding["causes"] == ["random-name"]
    assert f'name = "{name_of(stray)}"' in fix_text(finding)


# https://github.com/Azure/terraform-azurerm-caf-enterprise-scale/issues/90
def test_a_burst_of_changes_under_a_state_lock_waits_for_the_apply(blob_estate, tenant):
    now = datetime.now(UTC)
    for name in "abc":
        blob_estate.replaced(name, created_on=now - timedelta(minutes=10))
    blob_estate.container.lock("app.tfstate", created=now - timedelta(minutes=20))
    run = blob_estate.scan()
    assert (run.findings, len(run.json["pending"])) == ([], 3)


# https://github.com/hashicorp/terraform-provider-azurerm/issues/24434
def test_a_scope_in_another_case_shows_both_spellings(check, tenant, stray):
    reason = check(replacement(held(tenant, stray), options={"importing": {}}, scope=GROUP.lower())).only["reason"]
    assert GROUP in reason
    assert GROUP.lower() in reason


# https://github.com/hashicorp/terraform-provider-azurerm/issues/31623
def test_a_type_segment_in_another_case_gets_the_spelling_that_is_read_back(check, tenant, app):
    scope = f"{GROUP}/providers/Microsoft.DesktopVirtualization/applicationGroups/ag1"
    live = tenant.assign(scope, READER, app)
    run = check(create(after=wanted(scope=scope.replace("applicationGroups", "applicationgroups"))))
    assert verdict(run) == ("blocks-create", live)
    assert f'scope = "{scope}"' in fix_text(run.only)


# https://github.com/ansible-collections/azure/pull/1807
@pytest.mark.parametrize(("live_scope", "spelled"), [(GROUP, f"{GROUP}/"), ("/", "/")])
def test_a_trailing_slash_hides_nothing_and_the_root_stays_a_scope(check, tenant, app, live_scope, spelled):
    live = tenant.assign(live_scope, READER, app)
    assert verdict(check(create(after=wanted(scope=spelled)))) == ("blocks-create", live)


# https://github.com/Azure/terraform-azurerm-lz-vending/issues/478
@pytest.mark.parametrize("prefix", ["", "/providers/Microsoft.Management/managementGroups/platform"])
def test_a_role_id_under_any_prefix_is_the_same_role(check, tenant, stray, prefix):
    run = check(replacement(held(tenant, stray), role_definition_id=role_id(prefix=prefix)))
    assert run.only["causes"] == ["role-id-prefix"]


# https://github.com/Azure/terraform-provider-azapi/issues/870
def test_an_import_into_azapi_that_replaces_is_warned_of(check, estate, stray):
    after = azapi(roleDefinitionId=UNKNOWN)
    finding = check(change(AZAPI, ["delete", "create"], held_by_azapi(stray), after, importing={"id": stray})).only
    assert (finding["kind"], finding["certain"]) == ("needless-replace", False)
    estate.hold(resource(AZAPI, held_by_azapi(stray)))
    assert estate.scan().findings == []


# https://github.com/hashicorp/terraform-provider-azurerm/issues/15557
def test_a_scope_known_after_apply_may_be_unchanged(check, tenant, stray):
    run = check(replacement(held(tenant, stray), scope=UNKNOWN))
    assert (run.code, run.only["kind"], run.only["certain"]) == (1, "needless-replace", False)


# https://github.com/hashicorp/terraform-provider-azurerm/issues/24118
def test_an_eligibility_whose_request_has_aged_out_is_not_missing(estate, tenant, app):
    tenant.make_eligible(GROUP, READER, app)
    estate.hold(eligibility_claim())
    assert not tenant.schedule_requests
    assert estate.scan().code == 0


# https://github.com/hashicorp/terraform-provider-azurerm/issues/23111
def test_a_pim_import_that_the_provider_cannot_find_is_not_revoked(explain, tenant, app):
    tenant.make_eligible(GROUP, READER, app)
    run = explain(error(needs_import(PIM_ID), f"{ELIGIBLE}.this"))
    assert verdict(run) == ("blocks-create", PIM_ID)
    assert "do not revoke" in fix_text(run.only)
    detail = f'While attempting to import an existing object to "{ELIGIBLE}.this", the provider detected that'
    assert "do not revoke" in fix_text(explain(error("Cannot import non-existent remote object", "", detail)).only)


# https://github.com/hashicorp/terraform-provider-azurerm/issues/23432
def test_an_expired_schedule_is_to_be_renewed_or_dropped(estate, app):
    estate.hold(eligibility_claim(schedule=[{"expiration": [{"end_date_time": "2024-01-01T00:00:00Z"}]}]))
    finding = estate.scan().only
    assert (finding["kind"], finding["fix"]["summary"]) == ("missing", "Renew it, or drop it from the config.")
    assert "expired" in finding["reason"]


# https://github.com/humanascode/azure-rbac-controller/issues/2
def test_an_activation_is_neither_drift_nor_a_cover(estate, tenant, app):
    tenant.activate(GROUP, READER, app)
    narrow = tenant.assign(RESOURCE, READER, app)
    estate.save()
    assert verdict(estate.scan()) == ("unmanaged", narrow)


# https://github.com/hashicorp/terraform-provider-azurerm/issues/24353
def test_a_manual_grant_that_no_plan_shows_is_found(estate, tenant):
    estate.redundant("wide")
    tenant.assign(GROUP, CONTRIBUTOR, guid("wide"))
    assert estate.scan().kinds == ["redundant", "unmanaged"]


# https://github.com/Azure/bicep/issues/5831
def test_a_deleted_identity_that_holds_the_name_is_orphaned(explain, tenant, stray):
    tenant.delete_principal(APP)
    log = error("RoleAssignmentUpdateNotPermitted: Tenant ID, application ID, principal ID, and scope are not allowed")
    run = explain(log, create(after=wanted(name=name_of(stray), principal_id=guid("reborn"))))
    assert (verdict(run), run.only["assignment_id"]) == (("orphaned", None), stray)
    assert "Derive the name from the principal's id" in fix_text(run.only)


# https://github.com/openshift/hypershift/pull/8322
def test_the_same_name_for_another_principal_is_altered(estate, tenant, stray):
    estate.hold(claim("this", tenant.get(stray), attributes={"principal_id": estate.principal("rebuilt")}))
    assert estate.scan().kinds == ["altered"]


# https://github.com/Azure/azure-powershell/issues/29311
@pytest.mark.parametrize(("graph_allowed", "kind"), [(True, "orphaned"), (False, "unmanaged")])
def test_only_the_directory_proves_a_deletion(estate, tenant, stray, graph_allowed, kind):
    estate.manage("alive", GROUP, READER, estate.principal("alive"))
    tenant.delete_principal(APP)
    tenant.graph_allowed = graph_allowed
    assert estate.scan().kinds == [kind]


# https://github.com/openshift/release/pull/78278
def test_a_full_subscription_shows_what_can_be_reclaimed(estate, explain):
    estate.configure("assignment_limit = 2")
    estate.redundant()
    quota = {"scope": SUBSCRIPTION_SCOPE, "used": 2, "limit": 2, "reclaimable": 1, "name": "Subscription 11111111"}
    assert estate.scan().json["quotas"] == [quota | {"savings": [], "is_assumed": False}]
    run = explain(error("RoleAssignmentLimitExceeded: No more role assignments can be created."))
    assert "can be removed" in fix_text(run.only)


# https://github.com/Azure/enterprise-azure-policy-as-code/issues/1126
def test_a_description_that_a_list_left_out_survives_a_write(estate, tenant, standin):
    estate.save()
    live = estate.unmanaged()
    finding = estate.scan().only
    standin.on("GET", f"roleAssignments/{name_of(live)}", lambda: tenant.edit(live, description="keep"))
    estate.run("tag", finding["id"], "--yes")
    assert tenant.get(live)["properties"]["description"].startswith("keep")


# https://github.com/pulumi/pulumi-azure-native/issues/4339
def test_a_cross_tenant_grant_that_no_list_shows_is_not_missing(estate, tenant, app):
    delegated = {"attributes": {"delegated_managed_identity_resource_id": RESOURCE}}
    tenant.revoke(estate.manage("this", GROUP, READER, app, instance=delegated))
    run = estate.scan()
    assert run.findings == []
    assert "delegated across tenants" in run.out


# https://github.com/Azure/azure-cli/issues/18616
def test_a_partners_group_is_never_orphaned(estate, tenant, app):
    estate.manage("this", GROUP, READER, app)
    tenant.assign(SUBSCRIPTION_SCOPE, OWNER, guid("reseller"), principal_type="ForeignGroup")
    assert "orphaned" not in estate.scan().kinds


# https://github.com/Azure/AKS/issues/4610
def test_only_a_clusters_former_identity_goes_to_review(estate, tenant):
    cluster = f"{GROUP}/providers/Microsoft.ContainerService/managedClusters/aks"
    identity = {"type": "SystemAssigned", "principalId": estate.principal("current")}
    tenant.add_resource(cluster, {"identity": identity, "properties": {}})
    nodes = tenant.add_resource_group(f"{SUBSCRIPTION_SCOPE}/resourceGroups/MC_x", managed_by=cluster)
    tenant.assign(nodes, CONTRIBUTOR, guid("current"))
    former = estate.unmanaged("former", CONTRIBUTOR, nodes)
    estate.save()
    assert verdict(estate.scan()) == ("unmanaged", former)


# https://github.com/Azure/enterprise-azure-policy-as-code/issues/423
def test_a_removed_policys_grant_is_reported_once_for_all_subscriptions(estate, tenant):
    group = tenant.add_management_group("platform")
    estate.configure(scopes=[tenant.add_subscription(guid(name), group) for name in "ab"])
    estate.unmanaged("policy", CONTRIBUTOR, group)
    tenant.delete_principal(guid("policy"))
    estate.save()
    assert estate.scan().kinds == ["orphaned"]
