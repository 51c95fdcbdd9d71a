"""Roles as the providers, az, ARM and PowerShell write them, with all of their keys."""

import json

import pytest

from tests.roles.roles import ACTIONS, ADDRESS, GRANT, RESTART, ROLE, in_state
from tests.roles.test_exports import BLOCK, DEFINITIONS, LIST_VIEW, POWERSHELL, az, scan  # noqa: F401
from tests.standin import READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, guid
from tests.support.states import resource

# ruff: noqa: F811
OTHER = f"/subscriptions/{guid('other')}"
PLATFORM = "/providers/Microsoft.Management/managementGroups/platform"
BARE = "/providers/Microsoft.Authorization/roleDefinitions"
BLOBS = "Microsoft.Storage/storageAccounts/blobServices/containers/blobs/read"
SAME = POWERSHELL | BLOCK | {"Actions": list(ACTIONS)}
BODY = {
    "properties": {
        "roleName": "Operator",
        "assignableScopes": [SUBSCRIPTION_SCOPE],
        "permissions": [{"actions": list(ACTIONS)}],
    }
}


def azurerm(scopes=(), **block):
    attributes = {
        "id": f"{DEFINITIONS}/{ROLE}|{SUBSCRIPTION_SCOPE}",
        "name": "Operator",
        "scope": SUBSCRIPTION_SCOPE,
        "assignable_scopes": list(scopes),
        "permissions": [dict.fromkeys(("actions", "not_actions", "data_actions", "not_data_actions")) | block],
    }
    return resource(ADDRESS, attributes)


def before_2_27():
    role = azurerm([SUBSCRIPTION_SCOPE], actions=ACTIONS)
    role["instances"][0]["attributes"] |= {"id": f"{DEFINITIONS}/{ROLE}", "scope": None}
    return role


def azapi(body, parent=SUBSCRIPTION_SCOPE):
    kind = "Microsoft.Authorization/roleDefinitions@2022-04-01"
    attributes = {"id": f"{parent}{BARE}/{ROLE}", "name": ROLE, "parent_id": parent, "type": kind, "body": body}
    return resource("azapi_resource.role", attributes)


def arm(role=ROLE, prefix=SUBSCRIPTION_SCOPE, kind="CustomRole", scopes=(SUBSCRIPTION_SCOPE,), **block):
    permissions = [{"actions": [], "notActions": [], "dataActions": [], "notDataActions": []} | block]
    values = {"roleName": "Operator", "type": kind, "assignableScopes": list(scopes), "permissions": permissions}
    row = {"id": f"{prefix}{BARE}/{role}", "name": role, "type": "Microsoft.Authorization/roleDefinitions"}
    return row | {"properties": values}


def reader(prefix=SUBSCRIPTION_SCOPE):
    return arm(READER, prefix, "BuiltInRole", ["/"], actions=["*/read"])


@pytest.mark.parametrize(
    "role",
    [
        azurerm(actions=ACTIONS),
        before_2_27(),
        azapi(BODY),
        azapi(BODY, PLATFORM),
        azapi(json.dumps(BODY)),
        azapi({"value": BODY, "type": ["object", {}]}),
        azapi({"value": json.dumps(BODY), "type": "string"}),
    ],
)
@pytest.mark.parametrize(("data", "kinds"), [([], []), ([BLOBS], ["role-altered"])])
def test_each_form_of_state_is_compared(scan, role, data, kinds):
    rows = [arm(prefix=each, actions=ACTIONS, dataActions=data) for each in (SUBSCRIPTION_SCOPE, OTHER, "")]
    assert scan({"value": rows}, managed=[role], held=ROLE).kinds == kinds


def test_the_data_source_owns_nothing(scan):
    assert scan([az()], managed=[in_state() | {"mode": "data"}], held=ROLE).kinds == ["role-unmanaged"]


@pytest.mark.parametrize(
    ("stated", "live", "added"),
    [
        ({"actions": ["Microsoft.Compute/*"]}, {"actions": [RESTART, "microsoft.compute/*"]}, None),
        ({"actions": [RESTART], "not_actions": [GRANT]}, {"actions": [RESTART]}, None),
        ({"actions": ["*"], "not_actions": [GRANT]}, {"actions": ["*"]}, [GRANT]),
        ({"actions": ["*"]}, {"actions": ["*"], "notActions": [GRANT]}, []),
        ({"actions": ["*"]}, {"actions": ["*"], "dataActions": [BLOBS]}, [f"data action {BLOBS}"]),
        ({"data_actions": ["*"], "not_data_actions": [BLOBS]}, {"dataActions": ["*"]}, [f"data action {BLOBS}"]),
        ({"actions": ["*/read"]}, {"actions": ["*"]}, ["*"]),
        ({"actions": [RESTART]}, {"actions": [RESTART], "scopes": [SUBSCRIPTION_SCOPE, GROUP]}, None),
        ({"actions": [RESTART]}, {"actions": [RESTART], "scopes": [GROUP]}, []),
        ({"actions": [RESTART]}, {"actions": [RESTART], "scopes": [PLATFORM]}, [f"assignable scope {PLATFORM}"]),
    ],
)
def test_what_counts_as_added(scan, stated, live, added):
    findings = scan({"value": [arm(**live)]}, managed=[azurerm(**stated)]).findings
    assert [each["custom_role"]["added"] for each in findings] == ([] if added is None else [added])


@pytest.mark.parametrize(
    ("rows", "kinds"),
    [
        ([reader(), arm(guid("one")), reader(OTHER), arm(guid("one"), OTHER)], ["role-missing"]),
        ([reader(), arm(guid("one")), arm(guid("two"), "", scopes=[PLATFORM])], ["role-missing"]),
        ([reader(OTHER), arm(guid("one")), arm(guid("two"))], []),
        ([reader(), reader(OTHER)], []),
    ],
)
def test_a_list_with_several_prefixes_is_whole_where_it_has_built_in_roles(scan, rows, kinds):
    assert scan({"value": rows}).kinds == kinds


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_lists_without_times_the_wider_scopes_count(scan, order):
    files = [[SAME], [SAME | {"AssignableScopes": [SUBSCRIPTION_SCOPE, OTHER]}]]
    assert scan(*files[::order]).kinds == ["role-altered"]


def test_scopes_that_are_cut_do_not_pass_as_unchanged(scan):
    text = (LIST_VIEW % ACTIONS[1]).replace(
        f"{{{SUBSCRIPTION_SCOPE}}}", f"{{{SUBSCRIPTION_SCOPE}, /subscriptions/...}}"
    )
    run = scan(text)
    assert (run.findings, "where Operator can be assigned" in run.out) == ([], True)


@pytest.mark.parametrize("left_out", ["Actions", "NotActions", "DataActions", "NotDataActions"])
def test_a_list_that_select_object_left_out_is_not_empty(scan, left_out):
    """`adopt` would write the role without it, and the apply would change the role."""
    row = SAME | {"Description": "", "DataActions": [BLOBS]}
    del row[left_out]
    run = scan([row], managed=[], held=ROLE)
    assert (run.only["kind"], run.only.get("role_permissions")) == ("role-unmanaged", None)


def test_a_state_that_does_not_show_the_permissions_does_not_pass_as_unchanged(scan):
    """azapi keeps nothing of `sensitive_body`."""
    run = scan([az(["*"])], managed=[azapi({"properties": {"roleName": "Operator"}})])
    assert (run.findings, "does not show what azapi_resource.role allows" in run.out) == ([], True)
