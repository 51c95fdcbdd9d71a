"""When a grant joins a map, when it must not, and how the entry is laid out."""

import json

import pytest

from tests.standin import CONTRIBUTOR, READER
from tests.support.estate import GROUP, RESOURCE, guid
from tests.support.states import resource

from .styles import FLAT, FLAT_VALUES

READERS = """
resource "azurerm_role_assignment" "this" {
  for_each = toset(local.readers)

  scope                = "@group@"
  role_definition_name = "Reader"
  principal_id         = each.value
}
"""
ONE_READER = 'locals {\n  readers = ["@team@"]\n}\n'
VERIFIED = """
module "vault" {
  source = "Azure/avm-res-keyvault-vault/azurerm"

  role_assignments = {
    team = {
      role_definition_id_or_name = "Reader"
      principal_id               = "@team@"
    }
  }
}
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('readers = ["@team@"]', 'readers = ["@team@", "NEW"]'),
        ('readers = [\n    "@team@",\n  ]', '"@team@",\n    # stray (ServicePrincipal)\n    "NEW",\n  ]'),
        ('readers = [\n    "@team@", # ours\n  ]', '"@team@", # ours\n    "NEW", # stray (ServicePrincipal)\n  ]'),
        ('readers = [\n    "@team@" // ours\n    # "old"\n  ]', '"@team@", // ours\n    # "old"\n    # stray'),
        ('readers = ["@team@"] # one\n  other   = 1' + " " * 40 + "# two", '"NEW"] # one'),
    ],
)
def test_a_list_keeps_its_layout(repo, before, after):
    repo.stack(f"locals {{\n  {before}\n}}\n{READERS}")
    repo.seed(key=guid("team"))
    repo.estate.unmanaged()
    assert repo.is_formatted()
    assert repo.adopt_one()["address"] == f'azurerm_role_assignment.this["{guid("stray")}"]'
    assert after.replace("@team@", guid("team")).replace("NEW", guid("stray")) in repo.read("app/main.tf")


@pytest.mark.parametrize(
    ("before", "opens_up"),
    [("readers = []", True), ("longer_name = 1\n  readers     = []", True), ("readers = []\n  a       = 1", False)],
)
def test_an_empty_list_opens_up_unless_its_neighbours_would_have_to_move(repo, before, opens_up):
    repo.stack(f"locals {{\n  {before}\n}}\n{READERS}")
    repo.estate.hold(resource("azurerm_resource_group.app", {"id": GROUP}))
    repo.write("app/group.tf", 'resource "azurerm_resource_group" "app" {}\n')
    repo.estate.unmanaged()
    assert repo.adopt_one()["way"] == "entry"
    assert ("readers = [\n" in repo.read("app/main.tf")) is opens_up


@pytest.mark.parametrize(
    ("more", "grant", "why"),
    [
        ("", {"role": CONTRIBUTOR}, "cannot express its role"),
        ("", {"scope": RESOURCE}, "can express its scope"),
        ("", {"description": "why"}, "cannot express its description"),
        ("", {"condition": "@Resource[x] StringEquals 'y'"}, "cannot express its condition"),
        (
            'resource "azuread_group_member" "also" {\n  for_each = toset(local.readers)\n}\n',
            {},
            "it would also add azuread_group_member.also",
        ),
        (
            'resource "azurerm_key_vault" "main" {\n  tags = { readers = jsonencode(local.readers) }\n}\n',
            {},
            "it would also change azurerm_key_vault.main",
        ),
        (
            'resource "time_sleep" "wait" {\n  triggers = { for key, each in azurerm_role_assignment.this : key => each.id }\n}\n',  # noqa: E501
            {},
            "it would also change time_sleep.wait",
        ),
        (READERS.replace('"this"', '"second"').replace("Reader", "Owner"), {}, "granting more"),
    ],
)
def test_a_map_that_would_not_give_exactly_the_grant_is_left_alone(repo, more, grant, why):
    repo.stack(ONE_READER + READERS + more)
    repo.seed(key=guid("team"))
    repo.estate.unmanaged(**grant)
    before = repo.read("app/main.tf")
    adopted = repo.adopt_one()
    assert adopted["way"] == "block" and repo.read("app/main.tf").startswith(before.partition("\n}\n")[0] + "\n}\n")
    assert why in adopted["remark"]


@pytest.mark.parametrize(
    ("argument", "way"),
    [
        ("skip_service_principal_aad_check = true", "block"),
        ('name = uuidv5("url", each.key)', "block"),
        ('name = uuidv5("url", each.key)\nlifecycle {\nignore_changes = [name]\n}', "entry"),
        ('principal_type = "Group"', "block"),
        ('principal_type = "ServicePrincipal"', "entry"),
        ('description = "Managed by Terraform"', "block"),
        ("lifecycle {\nprecondition {\ncondition = each.key == local.readers[0]\n}\n}", "block"),
    ],
)
def test_what_the_block_sets_by_itself_has_to_fit_too(repo, argument, way):
    repo.stack(ONE_READER + READERS.replace("each.value\n", f"each.value\n{argument}\n"))
    repo.seed(key=guid("team"))
    repo.estate.unmanaged()
    assert repo.adopt_one()["way"] == way


def test_a_field_that_the_type_would_drop_cannot_carry_a_description(repo):
    main = FLAT.replace("    description       = optional(string)\n", "")
    repo.stack(main.replace("each.value.description", "try(each.value.description, null)"), tfvars=FLAT_VALUES)
    repo.seed(key="team-reader")
    repo.estate.unmanaged(description="why")
    assert "cannot express its description" in repo.adopt_one()["remark"]


def test_a_validation_that_would_refuse_the_entry_keeps_it_out(repo):
    repo.stack(
        FLAT.replace('can(regex("^[0-9a-f-]{36}$", each.principal_id))', 'each.role == "Reader"'), tfvars=FLAT_VALUES
    )
    repo.seed(key="team-reader")
    repo.estate.unmanaged("refused", role=CONTRIBUTOR)
    repo.estate.unmanaged("allowed")
    ways = {each["finding"]["principal_name"]: each["way"] for each in repo.adopt().json["stacks"][0]["adopted"]}
    assert ways == {"refused": "block", "allowed": "entry"}


def test_the_file_that_wins_gets_the_entry(repo):
    repo.stack(FLAT, tfvars=FLAT_VALUES.replace("team-reader", "overridden"))
    repo.write("app/z.auto.tfvars", FLAT_VALUES)
    repo.seed(key="team-reader")
    repo.estate.unmanaged()
    assert repo.adopt_one()["file"] == "app/z.auto.tfvars"


def test_values_that_the_state_was_not_applied_with_are_left_alone(repo):
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    repo.seed(key="from-a-flag")
    repo.estate.unmanaged()
    assert "the code and the state differ" in repo.adopt_one()["remark"]


def test_a_table_of_scopes_or_principals_is_used_by_its_keys(repo):
    repo.stack("""
data "azuread_group" "known" {
  for_each     = toset(["team", "stray"])
  display_name = each.key
}

locals {
  scopes = { app = "@group@" }
  grants = [{ where = "app", who = "team", role = "Reader", enabled = true }]
}

resource "azurerm_role_assignment" "this" {
  for_each = { for each in local.grants : "${each.who}:${each.role}" => each if each.enabled }

  scope                = local.scopes[each.value.where]
  role_definition_name = each.value.role
  principal_id         = data.azuread_group.known[each.value.who].object_id
}
""")
    for name in ("team", "stray"):
        repo.estate.hold(resource("azuread_group.known", {"object_id": guid(name)}, "data", index_key=name), name)
    repo.seed(key="team:Reader")
    repo.estate.unmanaged()
    assert repo.adopt_one()["address"] == 'azurerm_role_assignment.this["stray:Reader"]'
    assert '{ where = "app", who = "stray", role = "Reader", enabled = true }]' in repo.read("app/main.tf")


@pytest.mark.parametrize(
    ("grant", "way"), [({}, "entry"), ({"description": "x"}, "block"), ({"scope": RESOURCE}, "block")]
)
def test_a_module_that_is_not_at_hand_is_known_by_its_entries_in_state(repo, grant, way):
    repo.stack(VERIFIED)
    repo.seed("module.vault.azurerm_role_assignment.this")
    repo.estate.unmanaged(role=CONTRIBUTOR, **grant)
    adopted = repo.adopt_one()
    assert adopted["way"] == way
    assert way == "block" or adopted["address"] == 'module.vault.azurerm_role_assignment.this["stray_contributor"]'


def test_a_module_that_terraform_has_downloaded_is_read(repo):
    repo.stack(f'module "rbac" {{\n  source = "git::https://example.com/rbac"\n\n{FLAT_VALUES}}}\n')
    repo.write("app/.terraform/modules/rbac/main.tf", FLAT)
    manifest = {"Modules": [{"Key": "rbac", "Source": "x", "Dir": ".terraform/modules/rbac"}]}
    repo.write("app/.terraform/modules/modules.json", json.dumps(manifest))
    repo.seed("module.rbac.azurerm_role_assignment.this", "team-reader")
    repo.estate.unmanaged(scope=RESOURCE, description="why")
    assert (repo.adopt_one()["file"], repo.read("app/.terraform/modules/rbac/main.tf")) == (
        "app/main.tf",
        FLAT.lstrip(),
    )


def test_a_reference_is_not_written_where_it_would_make_a_cycle(repo):
    values = FLAT_VALUES.replace("grants =", "locals {\ngrants =") + "}\n"
    group = 'resource "azurerm_resource_group" "app" {\n  name = local.grants["team-reader"].role\n}\n'
    repo.stack(
        values
        + group
        + FLAT.replace("= var.grants", "= local.grants")
        .replace("each.value.description", "null")
        .replace("each.value.condition_version", "null")
        .replace("each.value.condition", "null")
    )
    repo.estate.hold(resource("azurerm_resource_group.app", {"id": GROUP}))
    repo.seed(key="team-reader")
    repo.estate.unmanaged()
    assert repo.adopt_one()["way"] == "entry"
    assert "azurerm_resource_group.app.id" not in repo.read("app/main.tf")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_encoding_and_line_ends_stay_and_only_bytes_are_added(repo, newline, mark):
    values = f"{mark}# für alle{FLAT_VALUES.rstrip()}".replace("\n", newline)
    repo.stack(FLAT.replace("\n", newline), tfvars=values)
    repo.seed(key="team-reader")
    repo.estate.unmanaged()
    before = repo.read("app/terraform.tfvars")
    repo.adopt_one()
    after = repo.read("app/terraform.tfvars")
    assert after.startswith(before[:-1]) and after.endswith(f"  }}{newline}}}")
    assert after.count("\n") == after.count(newline)


def test_json_on_one_line_stays_json_and_its_secrets_stay_out_of_the_diff(repo):
    entry = {"scope": GROUP, "role": "Reader", "principal_id": guid("team")}
    repo.stack(FLAT)
    repo.write(
        "app/terraform.tfvars.json",
        json.dumps({"password": "hunter2${", "grants": {"team": entry}}).replace("/", "\\/"),
    )
    repo.seed()
    repo.estate.unmanaged(description="${x}")
    assert "hunter2" not in repo.adopt().out
    repo.adopt_one()
    added = json.loads(repo.read("app/terraform.tfvars.json"))["grants"]["stray_reader"]
    assert added == entry | {"principal_id": guid("stray"), "description": "${x}"}


def test_a_grant_that_the_code_has_already_is_only_imported(repo):
    repo.stack(ONE_READER.replace('"]', f'", "{guid("stray")}"]') + READERS)
    repo.seed(key=guid("team"))
    repo.estate.unmanaged(role=READER)
    before = repo.read("app/main.tf")
    assert (repo.adopt_one()["way"], repo.read("app/main.tf")) == ("import", before)


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ('output "only" {\n  value = one(local.readers)\n}\n', "would also change output.only"),
        (
            'import {\n  for_each = toset(local.readers)\n  to       = a.b[each.key]\n  id       = ""\n}\n',
            "change import",
        ),
        (f'moved {{\n  from = azurerm_role_assignment.this["{guid("stray")}"]\n  to   = a.b\n}}\n', "`moved` block"),
    ],
)
def test_what_is_no_resource_must_not_fail_either(repo, more, why):
    repo.stack(ONE_READER + READERS + more)
    repo.seed(key=guid("team"))
    repo.estate.unmanaged()
    assert why in repo.adopt_one()["remark"]


@pytest.mark.parametrize(("settings", "way"), [("", "entry"), ("\n  sensitive = true\n", "block")])
def test_a_scope_that_only_the_state_shows_is_taken_from_it_unless_it_is_sensitive(repo, settings, way):
    repo.stack(
        f'variable "id" {{{settings}}}\n' + ONE_READER + READERS.replace("@group@", "/subscriptions/${var.id}/x")
    )
    repo.seed(key=guid("team"))
    repo.estate.unmanaged()
    assert repo.adopt_one()["way"] == way


def test_a_module_for_one_grant_gets_one_more_instance(repo):
    repo.stack(
        ONE_READER
        + 'module "one" {\n  source   = "../one"\n  for_each = toset(local.readers)\n  who      = each.key\n}\n'
    )
    module = READERS.replace("  for_each = toset(local.readers)\n\n", "").replace("each.value", "var.who")
    repo.write("one/main.tf", f'variable "who" {{}}\n{module}')
    repo.seed(f'module.one["{guid("team")}"].azurerm_role_assignment.this', None)
    repo.estate.unmanaged()
    assert repo.adopt_one()["address"] == f'module.one["{guid("stray")}"].azurerm_role_assignment.this'


def test_a_role_that_is_looked_up_already_can_be_used_again(repo):
    lookup = 'data "azurerm_role_definition" "by" {\n  for_each = toset([for each in var.grants : each.role])\n}\n'
    by_id = "role_definition_id   = data.azurerm_role_definition.by[each.value.role].id"
    repo.stack(lookup + FLAT.replace("role_definition_name = each.value.role", by_id), tfvars=FLAT_VALUES)
    role = repo.estate.tenant.get(repo.seed(key="team-reader"))["properties"]["roleDefinitionId"]
    repo.estate.hold(resource("azurerm_role_definition.by", {"id": role}, "data", index_key="Reader"))
    repo.estate.unmanaged()
    assert repo.adopt_one()["way"] == "entry"


def test_a_module_that_is_not_at_hand_may_set_the_principals_type_itself(repo):
    repo.stack(VERIFIED.replace("role_definition_id_or_name", "role"))
    repo.seed("module.vault.azurerm_role_assignment.this")
    repo.estate.unmanaged("robot")
    repo.estate.tenant.assign(GROUP, READER, repo.estate.principal("person", "User"))
    ways = {each["finding"]["principal_name"]: each["way"] for each in repo.adopt().json["stacks"][0]["adopted"]}
    assert ways == {"robot": "entry", "person": "block"}


def test_the_diff_shows_no_secret_beside_a_change(repo):
    repo.stack('variable "key" {}\nvariable "readers" {}\n' + READERS.replace("local.", "var."))
    repo.write("app/terraform.tfvars", 'readers = ["@team@"] # was hunter2\nkey = "/hunter2"')
    repo.seed(key=guid("team"))
    repo.estate.unmanaged()
    assert guid("stray") in (diff := repo.adopt().json["diff"]) and "hunter2" not in diff
