"""Custom roles in the files of az and PowerShell."""

import json

import pytest

from tests.roles.roles import ACTIONS, GRANT, RESTART, ROLE, START, in_state
from tests.standin import READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, cli, guid
from tests.support.states import claim, state

DEFINITIONS = f"{SUBSCRIPTION_SCOPE}/providers/Microsoft.Authorization/roleDefinitions"
BLOCK = {"Actions": [*ACTIONS, GRANT], "NotActions": [], "DataActions": [], "NotDataActions": []}
POWERSHELL = {"Name": "Operator", "Id": ROLE, "IsCustom": True, "AssignableScopes": [SUBSCRIPTION_SCOPE]}
LIST_VIEW = f"""
Name             : Operator
Id               : {ROLE}
IsCustom         : True
Description      :
Actions          : {{{RESTART},
                   %s}}
NotActions       : {{}}
DataActions      : {{}}
NotDataActions   : {{}}
AssignableScopes : {{{SUBSCRIPTION_SCOPE}}}
"""


def az(actions=ACTIONS, role=ROLE, scopes=(SUBSCRIPTION_SCOPE,), **more):
    row = {"id": f"{DEFINITIONS}/{role}", "name": role, "roleName": "Operator", "roleType": "CustomRole"}
    return (
        row | {"permissions": [{"actions": list(actions), "condition": None}], "assignableScopes": list(scopes)} | more
    )


OTHERS = [az(role=guid("one")), az(role=guid("two"))]


@pytest.fixture
def scan(tmp_path):
    def run(*files, managed=None, held=READER):
        values = {"scope": SUBSCRIPTION_SCOPE, "roleDefinitionId": f"{DEFINITIONS}/{held}", "principalId": guid("ops")}
        row = {
            "id": f"{SUBSCRIPTION_SCOPE}/providers/Microsoft.Authorization/roleAssignments/{guid('a')}",
            "properties": values,
        }
        (tmp_path / "live").mkdir()
        for number, content in enumerate(([row], *files)):
            (tmp_path / "live" / f"{number}.json").write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        resources = [in_state()] if managed is None else managed
        (tmp_path / "a.tfstate").write_text(json.dumps(state(claim("ops", row), *resources)))
        return cli("scan", "--state", tmp_path / "a.tfstate", "--live", tmp_path / "live", "--format", "json")

    return run


@pytest.mark.parametrize(
    "content",
    [
        POWERSHELL | BLOCK,
        [POWERSHELL | {"Permissions": [BLOCK]}],
        [POWERSHELL | {"Permissions": [BLOCK | {"Actions": " ".join(BLOCK["Actions"]), "NotActions": ""}]}],
        LIST_VIEW % f"{START}, {GRANT}",
    ],
)
def test_powershells_forms_show_what_was_added(scan, content):
    role = scan(content).only["custom_role"]
    assert (role["added"], role["taken_away"]) == ([GRANT], [])


@pytest.mark.parametrize(
    "content",
    [
        [POWERSHELL | {"Permissions": ["Microsoft.Azure.Commands.Resources.Models.Authorization.PSPermission"]}],
        [POWERSHELL | {"Permissions": [BLOCK | {"Actions": "System.Collections.Generic.List`1[System.String]"}]}],
        LIST_VIEW % "Microsoft.Compute/virtualMachines/read...",
        LIST_VIEW % "Microsoft.Compute/virtualMachines/read\u2026",
    ],
)
def test_a_definition_that_is_cut_is_unknown_and_never_narrower(scan, content):
    run = scan(content)
    assert (run.findings, "do not show what Operator can do" in run.out) == ([], True)


@pytest.mark.parametrize(
    ("content", "options", "kinds"),
    [
        (OTHERS, {}, ["role-missing"]),
        (OTHERS[:1], {}, []),
        ({"value": OTHERS, "nextLink": "https://management.azure.com/more"}, {}, []),
        (OTHERS, {"held": ROLE}, []),
        (OTHERS, {"managed": [in_state(scopes=[GROUP])]}, []),
        (OTHERS, {"managed": [in_state(scopes=[SUBSCRIPTION_SCOPE, f"/subscriptions/{guid('other')}"])]}, []),
    ],
)
def test_a_role_is_missing_only_from_a_whole_list_that_should_have_it(scan, content, options, kinds):
    assert scan(content, **options).kinds == kinds


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("newest", "kinds"), [(ACTIONS, []), (["*"], ["role-altered"])])
def test_of_two_lists_the_newer_counts(scan, order, newest, kinds):
    files = [[az([GRANT], updatedOn="2026-01-01T10:00:00Z")], [az(newest, updatedOn="2026-01-01T10:01:00Z")]]
    assert scan(*files[::order]).kinds == kinds


@pytest.mark.parametrize(("scope", "kinds"), [("/", []), (SUBSCRIPTION_SCOPE, ["role-unmanaged"])])
def test_a_custom_role_that_is_assignable_at_the_root_is_microsofts(scan, scope, kinds):
    assert scan([az(scopes=[scope])], managed=[], held=ROLE).kinds == kinds


def test_a_new_name_or_an_added_condition_is_low(scan):
    permissions = [{"actions": list(ACTIONS), "condition": "@Resource[x] StringEquals 'y'"}]
    finding = scan([az(roleName="Helper", permissions=permissions)]).only
    assert (finding["severity"], "Its name was Operator" in finding["reason"]) == ("low", True)
