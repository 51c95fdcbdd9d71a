"""Which folder and environment a grant goes to, and what is said where that cannot be told."""

import json

import pytest

from tests.standin import SUBSCRIPTION_SCOPE
from tests.support.estate import GROUP, guid
from tests.support.states import resource

from .styles import FLAT, FLAT_VALUES, REMOTE_STATE

OTHER = f"{SUBSCRIPTION_SCOPE}/resourceGroups/rg-other"
PLAIN = 'resource "azurerm_role_assignment" "this" {\n  scope = var.scope\n}\n'


def other_values():
    return FLAT_VALUES.replace("@group@", OTHER).replace("@team@", guid("others"))


def seed_two(repo, first="app", second="other"):
    repo.estate.tenant.add_resource_group(OTHER)
    repo.seed(key="team-reader", state=first)
    repo.seed(key="team-reader", state=second, scope=OTHER, principal="others")


def test_a_stack_that_does_not_parse_is_left_and_the_others_go_on(repo):
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    repo.stack(FLAT + 'locals {\n  password = "hunter2\n', "other", tfvars=other_values())
    seed_two(repo)
    repo.estate.unmanaged("one")
    repo.estate.unmanaged("two", scope=OTHER)
    before = repo.files()
    run = repo.adopt("--yes")
    assert run.code == 3 and "other/main.tf:" in run.json["left_out"][0]["reason"] and "hunter2" not in run.out
    changed = {name for name, data in repo.files().items() if before.get(name) != data}
    assert changed == {"app/terraform.tfvars", "app/adopted_imports.tf"}


def test_folders_with_the_same_addresses_are_told_apart_by_their_values(repo):
    for name, values in (("dev", other_values()), ("prod", FLAT_VALUES)):
        repo.write(f"{name}/main.tf", FLAT)
        repo.write(f"{name}/terraform.tfvars", values)
    seed_two(repo)
    repo.estate.unmanaged()
    assert repo.adopt_one()["file"] == "prod/terraform.tfvars"


def test_a_tie_of_folders_is_refused_until_into_settles_it(repo):
    for name in ("dev", "prod"):
        repo.write(f"{name}/main.tf", PLAIN)
    repo.seed(key=None)
    repo.estate.unmanaged()
    assert "a tie: dev and prod each fit" in repo.refusal()
    assert repo.adopt_one("--into", "prod")["file"] == "prod/main.tf"


def test_a_tie_of_states_is_refused_until_into_settles_it(repo):
    for name in ("app", "other"):
        repo.stack(PLAIN, name)
        repo.seed(key=None, state=name, principal=name)
    repo.estate.unmanaged()
    assert repo.refusal().startswith("a tie")
    assert repo.adopt("--into", "nowhere").code == 2
    assert repo.adopt_one("--into", "other.tfstate")["file"] == "other/main.tf"


def test_a_state_of_another_repository_is_said(repo):
    repo.stack('resource "azurerm_resource_group" "x" {}\n', "unrelated")
    repo.seed()
    repo.estate.unmanaged()
    assert "no folder of the repository has" in repo.refusal()


def test_partial_evidence_adopts_nothing_that_an_unread_state_may_own(repo):
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    repo.seed(key="team-reader")
    repo.estate.put("broken.tfstate", b'{"version": 4, "resour')
    repo.estate.unmanaged()
    assert "could not be read" in repo.refusal()


def test_a_partial_backend_is_completed_by_what_init_left_and_its_secrets_stay_unsaid(repo):
    for name in ("one", "two"):
        repo.write(f"{name}/main.tf", 'terraform {\n  backend "azurerm" {}\n}\n' + PLAIN)
    backend = {"backend": {"type": "azurerm", "config": {"key": "app.tfstate", "access_key": "hunter2"}}}
    repo.write("two/.terraform/terraform.tfstate", json.dumps(backend))
    repo.seed(key=None)
    repo.estate.unmanaged()
    run = repo.adopt()
    assert run.json["left_out"][0]["reason"].startswith("two serves several") and "hunter2" not in run.out + run.err


def test_environments_without_a_variable_that_names_them_get_a_switch_of_their_own(repo):
    repo.write("main.tf", FLAT)
    repo.write("live.tfvars", FLAT_VALUES)
    repo.write("test.tfvars", other_values())
    seed_two(repo, "a", "b")
    repo.estate.unmanaged()
    assert repo.adopt_one()["file"] == "live.tfvars"
    assert "var.adopting_in_live ? " in repo.read("adopted_imports_live.tf")
    assert repo.read("live.tfvars").endswith("\nadopting_in_live = true\n")
    assert "default     = false" in repo.read("adopted_role_assignments_live.tf")


def test_a_map_that_all_environments_share_is_not_joined(repo):
    main = FLAT.replace("= var.grants", "= merge(local.everywhere, {})").replace("each.value.scope", "var.scope")
    main = main[: main.index("  description          =")] + "}\n"
    main += 'variable "scope" {}\nvariable "env" {}\nlocals {\n  everywhere = { team-reader = { role = "Reader", principal_id = "@team@" } }\n}\n'  # noqa: E501
    repo.write("main.tf", main)
    repo.write("prod.tfvars", 'env   = "prod"\nscope = "@group@"\n')
    repo.write("dev.tfvars", f'env   = "dev"\nscope = "{OTHER}"\n')
    repo.seed(key="team-reader", state="prod")
    repo.estate.unmanaged()
    assert "other environments" in repo.adopt_one()["remark"]
    assert 'count = var.env == "prod" ? 1 : 0' in repo.read("main.tf")


def test_environments_that_nothing_tells_apart_get_nothing(repo):
    repo.write("main.tf", PLAIN)
    repo.estate.tenant.add_resource_group(OTHER)
    repo.seed(key=None)
    repo.seed(key=None, state="other", scope=OTHER)
    repo.estate.unmanaged()
    assert "serves several environments" in repo.refusal()


def test_a_terragrunt_unit_gets_plain_blocks_and_nothing_of_it_runs(repo):
    repo.write("live/terragrunt.hcl", REMOTE_STATE)
    repo.write("live/app/terragrunt.hcl", f'locals {{\n  x = run_cmd("touch", "{repo.path}/ran")\n}}\n')
    repo.write("modules/rbac/main.tf", FLAT)
    repo.seed()
    repo.estate.unmanaged()
    assert repo.adopt_one()["file"] == "live/app/adopted_role_assignments.tf"
    assert not (repo.path / "ran").exists()


@pytest.mark.parametrize("name", ["terraform.tfvars", "adopted_imports.tf"])
def test_nothing_is_written_through_a_link(repo, tmp_path, name):
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    link, outside = repo.path / "app" / name, tmp_path / "outside"
    outside.write_bytes(before := link.read_bytes() if link.exists() else b"")
    link.unlink(missing_ok=True)
    link.symlink_to(outside)
    repo.seed(key="team-reader")
    repo.estate.unmanaged()
    repo.adopt("--yes")
    assert link.is_symlink() and outside.read_bytes() == before


def test_a_stack_without_a_default_provider_keeps_to_its_alias(repo):
    repo.stack('provider "azurerm" {\n  alias = "hub"\n}\n' + PLAIN)
    repo.seed(key=None)
    repo.estate.unmanaged(scope=GROUP)
    assert "provider = azurerm.hub" in repo.read(repo.adopt_one()["file"])


PARTIAL = 'terraform {\n  backend "azurerm" {}\n}\n'
NAMED = 'variable "environment" {}\n\nresource "azurerm_resource_group" "main" {\n  name = "rg-${var.environment}"\n}\n'


def manage_group(repo, state, scope=GROUP):
    repo.estate.hold(resource("azurerm_resource_group.main", {"id": scope}), state=state)
    repo.estate.unmanaged(state, scope=scope)


def test_an_environment_that_a_flag_chooses_has_to_be_told_even_if_no_other_state_was_read(repo):
    repo.write("main.tf", PARTIAL + NAMED)
    manage_group(repo, "prod")
    assert "serves several environments" in repo.refusal()
    adopted = repo.adopt_one("--into", "prod", "--var", "environment=app")
    assert 'count = var.environment == "app" ? 1 : 0' in repo.read(adopted["file"])


def test_a_hosted_workspace_has_to_be_told(repo):
    cloud = 'terraform {\n  cloud {\n    workspaces {\n      tags = ["app"]\n    }\n  }\n}\n'
    repo.write("main.tf", cloud + 'resource "azurerm_resource_group" "main" {}\n')
    manage_group(repo, "pulled")
    assert "serves several environments" in repo.refusal()
    adopted = repo.adopt_one("--into", "pulled", "--workspace", "app-prod")
    assert 'terraform.workspace == "app-prod"' in repo.read(adopted["file"])


@pytest.mark.parametrize("state", ["non-prod", "anything"])
def test_the_names_of_resources_tell_the_environment_better_than_the_name_of_the_state(repo, state):
    repo.write("app/main.tf", PARTIAL + NAMED)
    repo.write("environments/prod.tfvars", 'environment = "live"\nof_another_component = 1\n')
    repo.write("environments/nonprod.tfvars", 'environment = "app"\nof_another_component = 1\n')
    manage_group(repo, state)
    assert 'var.environment == "app"' in repo.read(repo.adopt_one()["file"])


def test_values_that_contradict_the_state_are_not_its_environment(repo):
    repo.write("main.tf", PARTIAL + NAMED)
    repo.write("dev.tfvars", 'environment = "dev"\n')
    manage_group(repo, "prod")
    assert "serves several environments" in repo.refusal()


def test_variable_files_of_one_name_get_switches_of_their_own(repo):
    repo.write("main.tf", PARTIAL + FLAT)
    repo.write("envs/eu/prod.tfvars", FLAT_VALUES)
    repo.write("envs/us/prod.tfvars", other_values())
    seed_two(repo, "a", "b")
    repo.estate.unmanaged("one")
    repo.estate.unmanaged("two", scope=OTHER)
    assert repo.adopt("--yes").code == 0
    assert all(f"adopting_in_{each}_prod = true" in repo.read(f"envs/{each}/prod.tfvars") for each in ("eu", "us"))


@pytest.mark.parametrize("stray", ["example.tfvars", "secrets.tfvars", "tests/unit.tfvars"])
def test_a_stray_variable_file_is_no_environment(repo, stray):
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    repo.write(f"app/{stray}", 'password = "x"\n')
    repo.seed(key="team-reader")
    repo.estate.unmanaged()
    assert repo.adopt_one()["way"] == "entry" and "for_each" not in repo.read("app/adopted_imports.tf")


def test_a_file_that_git_ignores_gets_no_entry(repo):
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    repo.write(".gitignore", "*.tfvars\n")
    repo.seed(key="team-reader")
    repo.estate.unmanaged()
    adopted = repo.adopt_one()
    assert adopted["way"] == "block" and "Git ignores app/terraform.tfvars" in adopted["remark"]


def test_a_grant_that_unapplied_code_may_declare_gets_no_second_owner(repo):
    arguments = 'scope = "@group@"\nrole_definition_name = "Reader"\nprincipal_id = data.azuread_group.new.object_id'
    repo.stack(FLAT + f'resource "azurerm_role_assignment" "new" {{\n{arguments}\n}}\n', tfvars=FLAT_VALUES)
    repo.seed(key="team-reader")
    repo.estate.unmanaged()
    assert "azurerm_role_assignment.new is not applied yet" in repo.refusal()


def test_a_module_that_terragrunt_shares_is_no_stack(repo):
    repo.write("live/prod/terragrunt.hcl", 'terraform {\n  source = "${get_repo_root()}/components//app"\n}\n')
    repo.write("components/app/main.tf", PLAIN)
    repo.seed(key=None, state="unconventional")
    repo.estate.unmanaged()
    assert repo.refusal().startswith("live/prod serves several environments")


def test_a_common_address_alone_does_not_tie_another_teams_state(repo):
    repo.write("main.tf", 'resource "azurerm_resource_group" "main" {\n  name = "rg-ours"\n}\n')
    manage_group(repo, "theirs")
    assert "no folder of the repository has" in repo.refusal()
