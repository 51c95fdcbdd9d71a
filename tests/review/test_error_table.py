"""Every error of the table, from its text alone, in each way that it is printed."""

import json
import shlex

import pytest

from reconciler.model.plans import Failure
from reconciler.review.apply_errors.table import ERRORS
from reconciler.review.logs.parser import parse_log
from tests.harness.paths import REPOSITORY
from tests.standin import READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, cli, guid

from .logs import LAYOUTS, error, json_error, needs_import, planned
from .plans import APP, ELIGIBLE, THIS, fix_text, role_id
from .refusals import ASSIGNED, CALLER, STYLES, VAULT, WRITE, forbidden, vault_forbidden

POLICY = f"{VAULT}/objectId/{APP}"
LOCKED = f"The scope '{ASSIGNED}' cannot perform delete operation because following scope(s) are locked: '{GROUP}'."
# Azure's code and message, the cause, and words that the answer needs.
REPLIES = [
    ("InvalidPrincipalId", f"The Principal ID '/users/{APP}' is not valid.", "principal-path", "object_id"),
    ("InvalidPrincipalId", "A valid principal ID must be provided.", "invalid-principal", "object id"),
    ("PrincipalNotFound", f"Principal {APP.replace('-', '')} does not exist in it.", "principal-not-found", APP),
    ("PrincipalTypeNotSupported", "Principals of type Application cannot", "application-id", "service principal"),
    (
        "UnmatchedPrincipalType",
        f"The PrincipalId '{APP}' has type 'User' , which is different from specified PrinciaplType 'Group'.",
        "principal-type",
        '"User"',
    ),
    ("AuthorizationFailed", forbidden(), "caller-lacks-role", f"--assignee {CALLER} --scope {GROUP} "),
    ("AuthorizationFailed", forbidden(by_condition=True), "caller-condition", "Another role is not needed"),
    (
        "LinkedAuthorizationFailed",
        f"The client 'a' with object id '{CALLER}' has permission to perform action 'A.B/c/write' on scope '{VAULT}'; "
        "however, it does not have permission to perform action(s) 'A.B/d/join/action' on the linked scope(s) "
        f"'{GROUP}'",
        "caller-lacks-linked-role",
        "A.B/d/join/action, on resource group rg-app alone",
    ),
    ("AuthorizationFailed", forbidden("A/roleEligibilityScheduleRequests/delete"), "pim-request-delete", "AdminRemove"),
    (
        "InvalidTemplateDeployment",
        "Authorization failed for template resource 'a'. The client 'a' does not have permission to perform action "
        f"'{WRITE}' at scope '{ASSIGNED}'.",
        "caller-lacks-role",
        f"{WRITE} on resource group rg-app",
    ),
    ("BadRequestFormat", "The request was incorrectly formatted.", "malformed-request", "bare GUID"),
    ("InsufficientPermissions", f"The requestor {CALLER} does not have", "caller-lacks-pim-right", CALLER),
    ("DenyAssignmentAuthorizationFailed", forbidden(), "deny-assignment", "No role helps"),
    ("InvalidRoleDefinitionId", f"The role definition ID '{READER}|' is", "role-id-with-scope", "_resource_id"),
    ("InvalidRoleDefinitionId", "The role definition ID 'Reader' is not valid.", "invalid-role-id", "role's name"),
    ("RoleDefinitionDoesNotExist", f"The specified role definition with ID '{APP}'", "role-not-assignable", "wrong"),
    ("RoleAssignmentScopeNotAssignableToRoleDefinition", "The role x is not", "role-not-assignable", "assignable_"),
    ("RoleDefinitionHasAssignments", "There are existing role assignments", "role-still-assigned", "--role"),
    ("RoleDefinitionWithSameNameExists", "A custom role with the same name", "role-name-taken", "another name"),
    ("RoleDefinitionLimitExceeded", "No more role definitions can be created.", "role-limit", "Delete custom"),
    ("InvalidActionOrNotAction", "'a/b' does not match any of the actions", "invalid-action", "wildcard"),
    ("MissingSubscription", "The request did not have a subscription", "invalid-scope", "Resource Manager id"),
    ("InvalidApiVersionParameter", "The api-version '2022-04-01' is invalid.", "invalid-scope", "resourceGroups"),
    ("ResourceGroupNotFound", "Resource group 'a' could not be found.", "scope-not-found", "`id`"),
    ("ScopeLocked", LOCKED, "scope-locked", "a lock on resource group rg-app"),
    ("RoleAssignmentLimitExceeded", "No more role assignments can be created.", "assignment-limit", "can be removed"),
    ("CannotDeleteLastRbacAdminAssignment", "Cannot delete the last", "last-owner", "next owner"),
    ("ReadOnlyDisabledSubscription", "The subscription is disabled", "subscription-disabled", "enabled"),
    ("RequestDisallowedByPolicy", "Resource 'a' was disallowed by policy.", "azure-policy", "principal_type"),
    (
        "InvalidCreateOrUpdateRoleAssignmentRequest",
        "The given role assignment condition is invalid.",
        "invalid-condition",
        "widen",
    ),
    (
        "RoleAssignmentRequestPolicyValidationFailed",
        'The following policy rules failed: ["ExpirationRule","JustificationRule"]',
        "pim-policy",
        "JustificationRule: Set `justification`",
    ),
    ("ActiveDurationTooShort", "The Active duration is too short.", "pim-too-soon", "Wait"),
    ("AadPremiumLicenseRequired", "The tenant needs a license.", "pim-licence", "P2"),
    ("RoleAssignmentDoesNotExist", "The Role assignment does not exist.", "pim-schedule-gone", "state rm"),
    ("SubjectNotFound", "The subject is not found.", "subject-not-found", "client id"),
]
SECRET = "azurerm_key_vault_secret.a"
# The provider's and Terraform's own: the summary, the address, the detail, the cause and the words.
OTHERS = [
    ("listing role definitions: could not find role `AcrPul`", THIS, "", "role-not-found", '"AcrPull"'),
    (
        "loading Role Definition List: could not find role 'Global Reader'",
        THIS,
        "",
        "role-of-another-service",
        "azuread_",
    ),
    ("could not find role `Synapse Administrator`", THIS, "", "role-of-another-service", "azurerm_synapse_"),
    ("could not find role `Cosmos DB Built-in Data Reader`", THIS, "", "role-of-another-service", "_cosmosdb_"),
    (
        "Missing required argument",
        THIS,
        'The argument "principal_id" is required, but',
        "identity-not-ready",
        "-target",
    ),
    (f'expected "principal_id" to be a valid UUID, got /groups/{APP}', f"{ELIGIBLE}.a", "", "principal-path", APP),
    (vault_forbidden(), SECRET, "", "vault-role", "Key Vault Secrets Officer on this vault alone"),
    (vault_forbidden(), f"module.m.data.{SECRET}", "", "vault-role", "Key Vault Secrets User on this vault alone"),
    (
        "'oid=1' does not have secrets get permission on key vault 'kv;location=x'",
        SECRET,
        "",
        "vault-access-policy",
        "`get`",
    ),
    ('Status=403 InnerError={"code":"ForbiddenByFirewall"}', SECRET, "", "vault-firewall", "No role helps"),
    ("403 with AuthorizationPermissionMismatch: no", "azurerm_storage_blob.a", "", "storage-data-role", "data role"),
    ("403 with OData error: Authorization_RequestDenied: no", "azuread_group.a", "", "graph-permission", "Graph"),
    (needs_import(POLICY), "azurerm_key_vault_access_policy.a", "", "exists-elsewhere", f'id = "{POLICY}"'),
    (needs_import(f"{GROUP}/ws|{APP}"), "azurerm_synapse_role_assignment.a", "", "exists-elsewhere", f'ws|{APP}"'),
    (
        needs_import(f"{GROUP}/sqlRoleAssignments/{APP}"),
        "azurerm_cosmosdb_sql_role_assignment.a",
        "",
        "exists-elsewhere",
        "import {",
    ),
    (
        "Resource already exists",
        "azapi_resource.a",
        needs_import(f"{GROUP}/sqlRoleAssignments/{APP}"),
        "exists-elsewhere",
        "import {",
    ),
    (
        needs_import(f"https://h.managedhsm.azure.net//providers/Microsoft.Authorization/roleAssignments/{APP}"),
        "azurerm_key_vault_managed_hardware_security_module_role_assignment.a",
        "",
        "exists-elsewhere",
        'id = "https://h.managedhsm',
    ),
    (needs_import(f"{role_id()}|{GROUP}"), "azurerm_role_definition.a", "", "exists-elsewhere", f'|{GROUP}"'),
    ("RoleAssignmentExists", "azuread_directory_role_assignment.a", "", "exists-in-another-service", "Import"),
    (
        f"Role assignments found under scope '{GROUP}' which is",
        "azurerm_role_definition.a",
        "",
        "role-scope-still-assigned",
        "Remove",
    ),
    (
        "RoleDefinitionsClient#Get: RoleDefinitionDoesNotExist",
        "azurerm_role_definition.a",
        "",
        "role-not-read-back",
        "new",
    ),
    (
        'could not parse Role Definition ID, invalid format "a"',
        "azurerm_role_definition.a",
        "",
        "role-import-id",
        "|SCOPE",
    ),
    ("invalid value for scope (Subscription scope is invalid)", THIS, "", "invalid-scope", "Resource Manager id"),
    (
        "400: ResourceMissingPermissionError",
        "azurerm_kubernetes_cluster.a",
        "",
        "resource-identity-lacks-role",
        "time_sleep",
    ),
    ("404: Request_ResourceNotFound", "azuread_app_role_assignment.a", "", "directory-object-not-found", "client id"),
    ("404: ParentResourceNotFound", THIS, "", "scope-not-found", "`scope`"),
    (
        "ForbiddenByPolicy: The policy requires the caller 'a' to use on-behalf-of",
        SECRET,
        "",
        "vault-compound-identity",
        "`application_id`",
    ),
    (
        "Authorization_RequestDenied: for those who have purchased AAD Premium",
        "azuread_group.a",
        "",
        "entra-licence",
        "No permission",
    ),
    (
        "LinkedAuthorizationFailed: 'a' is not authorized to access linked subscription 'b'",
        THIS,
        "",
        "other-tenant",
        "No role",
    ),
    (
        vault_forbidden("keys/unwrap/action"),
        "azurerm_disk_encryption_set.a",
        "",
        "vault-role",
        "Crypto Service Encryption User on",
    ),
    ("400: GroupTypeNotSupported", THIS, "", "group-type", "security group"),
    ("400: InvalidRoleAssignmentId", THIS, "", "invalid-name", "GUID"),
    (
        "403 (This request is not authorized to perform this operation.) with AuthorizationFailure",
        "azurerm_storage_account.a",
        "",
        "storage-firewall",
        "Grant no role",
    ),
    (
        "403 with KeyBasedAuthenticationNotPermitted",
        "azurerm_storage_account.a",
        "",
        "storage-keys-off",
        "storage_use_azuread",
    ),
    (
        "'a' does not have the required Synapse RBAC permission",
        "azurerm_synapse_role_assignment.a",
        "",
        "synapse-role",
        "narrowest",
    ),
    ("403: ClientIpAddressNotAuthorized", "azurerm_synapse_role_assignment.a", "", "synapse-firewall", "No role"),
    (
        "Permission to write and delete on resources of type 'A/roleAssignments' is required on the subscription",
        "azapi_resource.a",
        "",
        "subscription-move",
        "Owner of the subscription",
    ),
    ("Invalid for_each argument", THIS, "", "unknown-keys", "keys"),
    ("Unsupported argument", THIS, "", "invalid-code", "sent nothing"),
    ('expected "name" to be a valid UUID, got a', THIS, "", "invalid-argument", "argument"),
    ("dial tcp: i/o timeout", THIS, "", "no-answer", "again"),
    ("context deadline exceeded", THIS, "", "timed-out", "client id"),
]
# These name the address in their own text.
IN_DETAIL = [
    (
        "Provider produced inconsistent final plan",
        f'When expanding the plan for module.a.{THIS}["k"] to include new values learned so far during apply, provider '
        '"azurerm" produced an invalid new value for .principal_id: was cty.StringVal("a"), but now null.',
        "identity-not-ready",
    ),
    (
        "Provider produced inconsistent final plan",
        f'When expanding the plan for module.a.{THIS}["k"] to include new values, an invalid new value for .scope',
        "changed-during-apply",
    ),
    (
        "Moved object still exists",
        f'This statement declares a move from module.a.{THIS}["k"], but that resource instance is still declared',
        "moved-from-declared",
    ),
    (
        "Cannot import non-existent remote object",
        f'While attempting to import an existing object to "module.a.{THIS}["k"]", the provider detected that no',
        "nothing-to-import",
    ),
]


@pytest.fixture
def explain(tmp_path):
    """Against an export that has nothing to do with the errors."""
    scope = f"/subscriptions/{guid('elsewhere')}"
    values = {"scope": scope, "roleDefinitionId": role_id(), "principalId": guid("someone")}
    row = {"id": f"{scope}/providers/Microsoft.Authorization/roleAssignments/{guid(1)}", "properties": values}
    (live := tmp_path / "live.json").write_text(json.dumps({"value": [row]}))
    return lambda log: cli("explain", "-", "--live", live, "--format", "json", stdin=log)


def said(finding):
    return f"{finding['reason']}\n{finding['fix']['summary']}\n{fix_text(finding)}"


def assert_same_in_every_layout(summary, address, detail):
    def read(log):
        return [
            (each.address, each.entry, [(k, v.replace(" ", "")) for k, v in each.details])
            for each in parse_log(log.encode()).errors
        ]

    plain = error(summary, address, detail)
    logs = {name: decorate(plain) for name, decorate in LAYOUTS.items()} | {
        "json": json_error(summary, address, detail)
    }
    assert {name for name, log in logs.items() if read(log) != read(plain)} == set()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("code", "message", "cause", "words"), REPLIES, ids=[each[2] for each in REPLIES])
def test_each_reply_of_azures_is_answered_however_it_is_printed(explain, style, code, message, cause, words):
    summary, address, detail = STYLES[style](code, message)
    run = explain(error(summary, address, detail))
    assert (run.code, run.only["addresses"], run.only["causes"]) == (1, [address], [cause])
    assert words in said(run.only)
    assert_same_in_every_layout(summary, address, detail)


@pytest.mark.parametrize(("summary", "address", "detail", "cause", "words"), OTHERS, ids=[each[3] for each in OTHERS])
def test_each_other_error_is_answered(explain, summary, address, detail, cause, words):
    run = explain(error(summary, address, detail))
    assert (run.code, run.only["addresses"], run.only["causes"]) == (1, [address], [cause])
    assert words in said(run.only)
    assert_same_in_every_layout(summary, address, detail)


@pytest.mark.parametrize(("summary", "detail", "cause"), IN_DETAIL, ids=[each[2] for each in IN_DETAIL])
def test_an_address_in_the_errors_own_text_is_found(explain, summary, detail, cause):
    for log in (error(summary, "", detail), json_error(summary, "", detail)):
        finding = explain(log).only
        assert (finding["addresses"], finding["causes"]) == ([f'module.a.{THIS}["k"]'], [cause])


def test_the_manual_has_each_entry_and_each_code():
    manual = (REPOSITORY / "docs" / "errors.md").read_text(encoding="utf-8")
    codes = [word for each in ERRORS for word in each.says if word.isidentifier()]
    causes = [each.name for each in ERRORS if not isinstance(each.answer, Failure)]
    assert [each for each in (*codes, *causes) if f"`{each}`" not in manual] == []


@pytest.mark.parametrize(
    ("given", "source"),
    [
        (ASSIGNED.replace("roleAssignments", "RoleAssignments"), "the ID was missing the `roleAssignments` element"),
        (f"C:/Program Files/Git{ASSIGNED}", 'could not parse Role Assignment ID "{}"'),
        (ASSIGNED[1:], 'could not parse Role Assignment ID "{}"'),
    ],
)
def test_a_refused_import_is_respelled_beside_one_that_is_sound(explain, given, source):
    log = f'{THIS}2: Preparing import... [id={ASSIGNED[:-4]}0000]\n{THIS}: Importing from ID "{given}"...\n'
    finding = explain(log + error(source.format(given), "")).only
    assert (finding["addresses"], finding["import_id"]) == ([THIS], ASSIGNED)


def test_an_error_without_an_address_is_placed_by_the_id_that_was_being_destroyed(explain):
    log = f"{THIS}2: Destroying... [id={ASSIGNED[:-4]}0000]\n{THIS}: Destroying... [id={ASSIGNED}]\n"
    assert explain(log + error(f"ScopeLocked: {LOCKED}", "")).only["addresses"] == [THIS]


def test_a_destroy_that_times_out_is_not_blamed_on_the_principal(explain):
    finding = explain(f"{THIS}: Destroying... [id={ASSIGNED}]\n" + error("context deadline exceeded")).only
    assert finding["causes"] == ["timed-out"] and "principal" not in said(finding)


def test_an_error_that_fits_several_creates_is_given_to_none_of_them(explain):
    log = planned() + planned(f"{THIS}2", principal_id=f'"{guid(2)}"')
    unclear = explain(log + error("unexpected status 400: PrincipalTypeNotSupported", "")).only
    assert unclear["addresses"] == [] and f"One of {THIS} and {THIS}2" in unclear["reason"]
    assert explain(log + error(f"Principal {APP} does not exist in the directory", "")).only["addresses"] == [THIS]


def test_two_stacks_with_one_error_each_get_a_finding(explain):
    lines = error("PrincipalTypeNotSupported").splitlines()
    run = explain("".join(f"14:02:10.487 STDERR [{unit}] terraform: {line}\n" for line in lines for unit in "ab"))
    assert sorted(each["reason"][:5] for each in run.findings) == ["In a:", "In b:"]


def test_one_access_policy_is_imported_once(explain):
    first, second = (f"azurerm_key_vault_access_policy.{name}" for name in "ab")
    both = explain(error(needs_import(POLICY), first) + error(needs_import(POLICY), second))
    assert sorted(str(each["import_id"]) for each in both.findings) == [POLICY, "None"]
    made = explain(f"{first}: Creation complete after 7s [id={POLICY}]\n" + error(needs_import(POLICY), second)).only
    assert made["import_id"] is None and first in made["reason"]


def test_a_grant_that_was_made_and_lost_is_answered_from_the_text(explain):
    lost = explain(error("Root resource was present, but now absent"))
    assert (lost.code, lost.only["causes"], lost.only["certain"]) == (1, ["lost"], False)
    bare = planned(f"{ELIGIBLE}.a", role_definition_name=None, role_definition_id=f'"{role_id(prefix="")}"')
    timed_out = explain(bare + error("waiting for Schedule Request to become found", f"{ELIGIBLE}.a"))
    assert timed_out.code == 1 and f"{GROUP}|{role_id()}|{APP}" in fix_text(timed_out.only)


def test_a_plans_text_explains_a_create_that_hangs_but_not_one_that_completed(explain):
    log = planned(principal_id=f'"/groups/{APP}"')
    assert (explain(log).code, explain(log).only["causes"]) == (1, ["principal-path"])
    bare = planned(f"{ELIGIBLE}.a", role_definition_name=None, role_definition_id=f'"{role_id(prefix="")}"')
    assert explain(f"{bare}{ELIGIBLE}.a: Creation complete after 9s [id=a]\n").code == 0


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (error(needs_import(GROUP), "azurerm_resource_group.a"), 0),
        (error(f"ScopeLocked: The scope '{VAULT}' cannot perform delete operation", "azurerm_key_vault.a"), 0),
        (error("unexpected status 404 with error: ResourceNotFound", "azurerm_subnet.a"), 0),
        (error("Missing required argument", "azurerm_subnet.a", 'The argument "name" is required'), 0),
        ("[DEBUG] retrying PrincipalNotFound\nApply complete! Resources: 1 added.\n", 0),
        ("Plan: 1 to add, 0 to change, 0 to destroy.\n(PrincipalNotFound) Principal a does not exist", 1),
        (error("unexpected status 404 with error: MissingSubscription", ""), 1),
        (error("unexpected status 403 with error: SomethingNew", "azurerm_subnet.a"), 3),
        (error("something new", "azurerm_key_vault_access_policy.a"), 3),
        (f"{THIS}: Destroying... [id={ASSIGNED}]\n", 3),
    ],
)
def test_only_an_error_that_is_not_about_access_is_clean(explain, log, code):
    assert explain(log).code == code


@pytest.mark.parametrize(
    "log",
    [
        error("InvalidPrincipalId: The Principal ID 's3cret' is not valid."),
        planned(principal_id='"s3cret@x"') + error("InvalidPrincipalId"),
        planned(scope='"https://a.blob.core.windows.net/b?sig=s3cret"') + error("MissingSubscription"),
        planned(scope='"https://me:s3cret@host/b"') + error("MissingSubscription"),
        error('cannot parse "scope" as a resource id: parse "s3cret": invalid URI'),
        error("InvalidRoleDefinitionId: The role definition ID 's3cret' is not valid."),
        error(needs_import("https://h/a?sig=s3cret"), "azurerm_synapse_role_assignment.a"),
        error('expected "description" to be short, got s3cret'),
        planned(description='"s3cret"', condition='"s3cret"') + error(f"AuthorizationFailed: {forbidden()}"),
    ],
)
def test_a_value_that_may_be_a_secret_is_not_printed(explain, log):
    run = explain(log)
    assert run.code == 1 and "s3cret" not in run.out + run.err


@pytest.mark.parametrize("odd", ["$(id)", "a;b", "a&b", "`id`", "a b"])
def test_odd_text_of_a_log_stays_one_word_of_a_command_or_is_left_out(explain, odd):
    address = f'azurerm_key_vault_access_policy.a["{odd}"]'
    steps = explain(error(needs_import(POLICY), address)).only["fix"]["steps"]
    assert shlex.split(steps[-1]["text"]) == ["terraform", "import", address, POLICY]
    refusal = forbidden(scope=f"{SUBSCRIPTION_SCOPE}/resourceGroups/{odd.replace(' ', '>')}")
    steps = explain(error(f"AuthorizationFailed: {refusal}")).only["fix"]["steps"]
    assert "--scope SCOPE " in steps[0]["text"]


@pytest.mark.parametrize(
    "refusal",
    [
        "Status=403",
        "unexpected status 401 with error: SomethingNew",
        "waiting for the key (last state: 'Forbidden')",
        "400: SomethingAccessDenied",
        "Insufficient privileges for this",
        "400: the identity does not have the required permissions",
        "400: the user does not have access to it",
    ],
)
def test_a_refusal_in_any_words_is_not_clean(explain, refusal):
    assert explain(error(refusal, "azurerm_app_configuration_key.a")).code == 3


@pytest.mark.parametrize(
    ("code", "address"), [("ServicePrincipalNotFound", "azurerm_kubernetes_cluster.a"), ("OtherScopeLocked", THIS)]
)
def test_a_code_that_only_ends_like_a_known_one_is_not_taken_for_it(explain, code, address):
    run = explain(error(f'Code="{code}"', address))
    assert (run.code, run.findings) == (3, [])


@pytest.mark.parametrize("by_condition", [False, True])
def test_a_refused_delete_is_not_told_to_set_an_argument(explain, by_condition):
    refusal = forbidden(WRITE.replace("write", "delete"), by_condition=by_condition)
    text = said(explain(error(f"AuthorizationFailed: {refusal}", "")).only)
    assert "principal_type" not in text and "remove this one assignment" in text


def test_a_scripts_error_has_the_address_of_its_provisioner(explain):
    output = "Error running command './grant.sh': exit status 1. Output: Granting\nERROR: (GroupTypeNotSupported) No."
    finding = explain(error("local-exec provisioner error", "null_resource.a", output)).only
    assert (finding["addresses"], finding["causes"]) == (["null_resource.a"], ["group-type"])


@pytest.mark.parametrize(
    ("address", "summary", "place"),
    [
        ("azurerm_key_vault_access_policy.a", needs_import(POLICY), ("vault.tf", 1)),
        (f'{SECRET}["k"]', vault_forbidden(), ("vault.tf", 2)),
        (f"data.{SECRET}", vault_forbidden(), ("main.tf", 7)),
    ],
    ids=range(3),
)
def test_the_repository_declares_what_is_no_role_assignment_too(tmp_path, address, summary, place):
    (repo := tmp_path / "repo").mkdir()
    (repo / "vault.tf").write_text(
        'resource "azurerm_key_vault_access_policy" "a" {}\n'
        'resource "azurerm_key_vault_secret" "a" { for_each = { k = 1 } }\n'
        'data "azurerm_key_vault_secret" "a" {}\n'
        'provider "azurerm" {}\n'
    )
    row = {"id": ASSIGNED, "scope": GROUP, "roleDefinitionId": READER, "principalId": APP}
    (live := tmp_path / "live.json").write_text(json.dumps([row]))
    run = cli("explain", "-", "--live", live, "--repo", repo, "--format", "json", stdin=error(summary, address))
    assert (run.only["source"]["file"], run.only["source"]["line"], run.json["notes"]) == (*place, [])
