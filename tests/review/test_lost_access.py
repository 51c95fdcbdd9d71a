"""Neither a written file nor a plan takes access away unnoticed."""

import json

import pytest

from tests.standin import CONTRIBUTOR, OWNER, PERSON, READER
from tests.support import GROUP, cli
from tests.support.printed_fix import block


def test_writing_the_same_file_again_keeps_what_was_adopted(estate, tenant, terraform):
    workspace = terraform()
    file, first = workspace.path / "adopt.tf", estate.unmanaged("first")
    estate.run("scan", "--format", "hcl", "-o", file)
    workspace.run("apply", "-auto-approve")
    estate.put("app.tfstate", (workspace.path / "terraform.tfstate").read_bytes())
    second = estate.unmanaged("second")
    for _ in range(2):
        assert estate.run("scan", "--format", "hcl", "-o", file).code == 1
    workspace.run("apply", "-auto-approve")
    estate.put("app.tfstate", (workspace.path / "terraform.tfstate").read_bytes())
    assert (bool(tenant.get(first)), bool(tenant.get(second)), estate.scan().findings) == (True, True, [])


def test_a_file_gains_nothing_twice_and_no_other_format_replaces_it(estate, tmp_path):
    estate.unmanaged(), estate.redundant(), estate.replaced()
    file = tmp_path / "adopt.tf"
    estate.run("scan", "--format", "hcl", "-o", file)
    written = file.read_text()
    assert "gained 0 findings" in estate.run("scan", "--format", "hcl", "-o", file).err
    assert (estate.run("scan", "-o", file).code, file.read_text()) == (2, written)


@pytest.fixture
def plan(estate, terraform, tmp_path):
    def grant(name, role, **more):
        role_id = f'"{GROUP.partition("/resourceGroups")[0]}/providers/Microsoft.Authorization/roleDefinitions/{role}"'
        return block(name, scope=f'"{GROUP}"', role_definition_id=role_id, principal_id=f'"{PERSON}"', **more)

    workspace = terraform()
    workspace.write("main.tf", grant("dropped", OWNER) + grant("changed", CONTRIBUTOR) + grant("old_name", READER))
    workspace.run("apply", "-auto-approve")
    workspace.write("main.tf", grant("changed", "7f951dda-4ed3-4680-a7ca-43fe172d538d") + grant("new_name", READER))
    workspace.run("plan", "-out=plan")
    (tmp_path / "plan.json").write_text(workspace.run("show", "-json", "plan").stdout)
    return tmp_path / "plan.json"


def test_check_says_which_access_a_plan_takes_away_in_every_format(plan):
    for name in ("text", "markdown", "html", "hcl", "csv"):
        run = cli("check", plan, "--format", name, "--fail-on", "blocks-create")
        assert (run.code, "Owner for Pat Doe on resource group" in run.out + run.err) == (0, True)
    taken = json.loads(cli("check", plan, "--format", "json").out)["taken_away"]
    assert {each["role_name"]: each["how"] for each in taken} == {
        "Owner": "is destroyed",
        "Contributor": "is replaced by another grant",
    }
