"""`adopt` writes a hand-made role, and the grants of it."""

import json

import pytest

from tests.harness import Workspace
from tests.roles.roles import ROLE
from tests.standin import READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, cli, guid
from tests.support.states import claim

MAIN = f"""resource "azurerm_role_assignment" "seed" {{
  scope                = "{GROUP}"
  role_definition_name = "Reader"
  principal_id         = "{guid("seed")}"
}}
"""
BY_ID = "role_definition_id = azurerm_role_definition.restart_vms_now.role_definition_resource_id"
BY_NAME = "role_definition_name = azurerm_role_definition.restart_vms_now.name"


def make_by_hand(estate, scope):
    """Gives the id of a grant that Terraform is to have already."""
    actions = ["Microsoft.Web/*", "Microsoft.Compute/*/restart/action"]
    data = ["Microsoft.KeyVault/vaults/secrets/readMetadata/action"]
    details = {"assignable_scopes": [scope], "description": 'CHG-7: "urgent" %{ if x } $${y}\n\\ '}
    estate.tenant.add_role(ROLE, 'Restart "VMs" ${now}', actions, ["Microsoft.Web/*/delete"], data, **details)
    estate.unmanaged("ops", ROLE)
    return estate.tenant.assign(GROUP, READER, estate.principal("seed"))


@pytest.fixture
def repo(estate, tmp_path):
    estate.hold(claim("seed", estate.tenant.get(make_by_hand(estate, SUBSCRIPTION_SCOPE))))
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo" / "main.tf").write_text(MAIN)
    return tmp_path / "repo"


def test_the_role_is_written_once_and_its_grant_refers_to_it(estate, repo):
    run = estate.run("adopt", "--repo", repo, "--yes")
    assert (run.code, "Wrote 1 grant and 1 custom role in 1 stack" in run.out) == (0, True)
    assert BY_ID in (repo / "main.tf").read_text()
    assert f"/roleDefinitions/{ROLE}|{SUBSCRIPTION_SCOPE}" in (repo / "adopted_imports.tf").read_text()
    again = estate.json("adopt", "--repo", repo, "--yes").json
    assert (again["diff"], len(again["waiting"])) == ("", 2)


def test_a_role_that_the_code_declares_is_not_declared_twice(estate, repo):
    (repo / "roles.tf").write_text(
        'resource "azurerm_role_definition" "mine" {\n  name = "restart \\"VMs\\" $${now}"\n}\n'
    )
    (left,) = estate.json("adopt", "--repo", repo).json["left_out"]
    assert "azurerm_role_definition.mine declares a role of that name" in left["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("where", ["subscription", "management group", "resource group"])
def test_terraform_applies_it_with_only_its_import(estate, standin, tenant, tmp_path, where):
    group = tenant.add_management_group("platform")
    tenant.add_subscription(SUBSCRIPTION_SCOPE.rpartition("/")[2], group)
    scope = {"subscription": SUBSCRIPTION_SCOPE, "management group": group, "resource group": GROUP}[where]
    # The provider reads a grant's role by the id that Azure gives, which has only the subscription in front.
    tenant.gets_roles_of_narrower_scopes = True
    terraform = Workspace(tmp_path / "repo", standin)
    terraform.write("main.tf", MAIN)
    terraform.init()
    terraform.run("import", "azurerm_role_assignment.seed", make_by_hand(estate, scope))
    sources = ("--state", terraform.path / "terraform.tfstate", "--scope", SUBSCRIPTION_SCOPE)
    assert cli("adopt", *sources, "--repo", terraform.path, "--yes").code == 0
    assert (BY_NAME if scope == group else BY_ID) in (terraform.path / "main.tf").read_text()

    terraform.run("plan", "-out=adopted.plan")
    changes = [
        each["change"] for each in json.loads(terraform.run("show", "-json", "adopted.plan").stdout)["resource_changes"]
    ]
    assert ([each["actions"] for each in changes], sum("importing" in each for each in changes)) == ([["no-op"]] * 3, 2)
    terraform.run("apply", "adopted.plan")

    assert {method for method, path, _ in standin.requests if "authorization/role" in path.lower()} == {"GET"}
    assert cli("scan", *sources).code == 0
    assert cli("adopt", *sources, "--repo", terraform.path, "--tidy", "--yes").code == 0
    assert not (terraform.path / "adopted_imports.tf").exists()
