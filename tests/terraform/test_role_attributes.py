"""Custom roles in each form of state."""

import json

import pytest

from reconciler.model.custom_roles import Permissions
from reconciler.terraform.state_parser import parse_state
from tests.support.states import resource, state

SCOPE, GUID = "/subscriptions/s", "0e0e0e0e-0000-4000-8000-000000000001"
ARM_ID = f"{SCOPE}/providers/Microsoft.Authorization/roleDefinitions/{GUID}"
BLOCK = {"actions": ["A/*"], "not_actions": ["A/delete"], "data_actions": None, "not_data_actions": []}
AZURERM = {"id": f"{ARM_ID}|{SCOPE}", "name": "Op", "scope": SCOPE, "permissions": [BLOCK], "assignable_scopes": []}
PROPERTIES = {
    "roleName": "Op",
    "assignableScopes": [SCOPE],
    "permissions": [{"actions": ["A/*"], "NotActions": ["A/delete"]}],
}
AZAPI = {"id": ARM_ID, "name": GUID, "parent_id": SCOPE, "type": "Microsoft.Authorization/roleDefinitions@2022-04-01"}
FLAT = {"name": "Op", "permissions.#": "1", "permissions.0.actions.#": "1", "permissions.0.actions.0": "A/*"}
FLAT |= {"permissions.0.not_actions.0": "A/delete", "assignable_scopes.#": "1", "assignable_scopes.0": SCOPE}
V3 = {"azurerm_role_definition.op": {"type": "azurerm_role_definition", "primary": {"id": ARM_ID, "attributes": FLAT}}}
SHOWN = {"address": "azurerm_role_definition.op", "type": "azurerm_role_definition", "values": AZURERM}


def roles_in(document):
    return parse_state(json.dumps(document).encode(), "a.tfstate", all_subscriptions=False).roles


@pytest.mark.parametrize(
    "document",
    [
        state(resource("azurerm_role_definition.op", AZURERM)),
        state(
            resource(
                "azurerm_role_definition.op",
                AZURERM | {"id": ARM_ID.upper(), "scope": None, "assignable_scopes": [SCOPE]},
            )
        ),
        state(resource("azapi_resource.op", AZAPI | {"body": json.dumps({"properties": PROPERTIES})})),
        state(resource("azapi_resource.op", AZAPI | {"body": {"value": {"properties": PROPERTIES}, "type": []}})),
        {"version": 3, "lineage": "l", "modules": [{"path": ["root"], "resources": V3}]},
        {"format_version": "1.0", "values": {"root_module": {"resources": [SHOWN]}}},
    ],
)
def test_each_form_gives_the_same_role(document):
    (claim,) = roles_in(document)
    role = claim.definition
    assert (claim.scope, role.guid, role.name, role.assignable_scopes) == (SCOPE, GUID, "Op", (SCOPE,))
    assert role.permissions == (Permissions(("A/*",), ("A/delete",)),)


def test_a_data_source_manages_nothing():
    assert roles_in(state(resource("azurerm_role_definition.op", AZURERM, mode="data"))) == ()


@pytest.mark.parametrize("body", [None, "not JSON", {"properties": {"permissions": [{"actions": "A/*"}]}}])
def test_a_body_that_does_not_show_the_permissions_leaves_them_unknown(body):
    (claim,) = roles_in(state(resource("azapi_resource.op", AZAPI | {"body": body})))
    assert (claim.definition.guid, claim.definition.permissions) == (GUID, None)
