"""Every error that `explain` knows: the words that show it, the facts to take from it, and what answers it.

To add one, write its entry here and its row in docs/errors.md. The first entry that fits counts.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from reconciler.model.plans import Failure, Operation
from reconciler.review.apply_errors import callers, definitions, imports, pim, principals, scopes
from reconciler.review.apply_errors.diagnosis import Diagnose, plainly


class About(Enum):
    """What an error has to be about, where its words alone do not show that it is about access."""

    ANYTHING = auto()
    # An Azure role assignment or PIM schedule, whichever tool makes it.
    GRANT = auto()
    # That, or a role definition, an access policy or another service's assignment.
    ACCESS = auto()
    # Of those, one that is no grant.
    OTHER_ACCESS = auto()
    # A Terraform resource of any type that is no grant, no deployment and no script.
    OTHER_RESOURCE = auto()
    # It names no resource, as when only its first line is pasted.
    UNSTATED = auto()


@dataclass(frozen=True)
class KnownError:
    """One entry of the table."""

    # It is the finding's cause, unless the diagnosis has a more exact one.
    name: str
    # Any one of these shows it, whatever the white space and letter case. `…` stands for other text.
    # One that begins with `Error:` has to be how the error begins.
    says: tuple[str, ...]
    # A diagnosis, with its look-ups. Or a failure for which `answers.py` finds the assignment.
    answer: Diagnose | Failure
    about: About = About.ANYTHING
    # Patterns whose named groups are the error's details. They run on the text without white space.
    reads: tuple[str, ...] = ()
    # Its words are so common that they count only in what begins with `Error:`.
    needs_heading: bool = False
    # For an error that names neither an address nor an id: whether it can have come from an operation.
    comes_from: Callable[[Operation], bool] | None = None

    @cached_property
    def phrases(self) -> list[list[str]]:
        return ["".join(each.lower().split()).split("…") for each in self.says]

    def is_said_in(self, lowered: str) -> bool:
        return any(
            all(part in lowered for part in parts)
            and (not parts[0].startswith(_HEADING) or lowered.find(parts[0]) == lowered.find(_HEADING))
            for parts in self.phrases
        )

    def details_in(self, squeezed: str) -> dict[str, str]:
        """What its patterns find. Of two for one detail, the first counts. `code` is Azure's name for the error."""
        found = (re.search(each, squeezed) for each in (*self.reads, *_ANY_ERROR))
        pairs = [pair for each in found if each for pair in each.groupdict().items() if pair[1]]
        codes = list(dict.fromkeys(code[0] for each in self.says if (code := _CODE.match(each))))
        # A paste may have only the message. Where the entry has just one code, that is the error's.
        said = (each for each in codes if each.lower() in squeezed.lower() or codes == [self.says[0]])
        return dict(reversed(pairs)) | {"code": next(said, "")}


_HEADING = "error:"
_CODE = re.compile(r"[A-Z][a-z]+(?:_?[A-Z][a-z]+)+(?= …|$)")
_ID = r"""[^'"]{1,2000}+"""
_GUID = r"[0-9a-fA-F]{32}|[0-9a-fA-F-]{36}"
# How azurerm and azapi say what they were working on.
_ANY_ERROR = (
    rf'ResourceId"(?P<target>{_ID})"',
    rf'\bScope:?"(?P<scope>{_ID})"',
    rf'PrincipalId"(?P<principal>{_ID})"',
    rf'RoleDefinitionId"(?P<role_id>{_ID})"',
)
_REFUSAL = (
    rf"(?:objectid'|requestor)(?P<caller>{_GUID})",
    r"(?:authorization|fulfilled|nothavepermissions?)toperformaction(?:\(s\))?'(?P<action>[\w./]{1,200}+)",
    r"(?:overscope|atscope|linkedscope\(s\))'?(?P<target>/[^',]{0,2000}+)",
    r"(?P<abac>ABACcondition)",
)
_VAULT = (
    rf"\boid=(?P<caller>{_GUID})",
    r"(?:Vault:|keyvault')(?P<vault>[\w*-]{1,60}+);",
    r"https://(?P<vault>[\w*-]{1,60}+)\.vault\.",
)

ERRORS = (
    # An assignment is in the way, or the apply has lost track of its own.
    KnownError(
        "exists-elsewhere",
        ("resource with the ID … already exists",),
        imports.exists_elsewhere,
        About.OTHER_ACCESS,
        (rf'(?i:resourcewiththeID)"(?P<id>{_ID})"',),
    ),
    KnownError(
        "exists-in-another-service",
        ("RoleAssignmentExists", "role assignment already exists"),
        plainly(
            "The grant exists already. This resource is not an Azure role assignment, but has the same error.",
            "Import the existing one as the resource's manual describes, or leave it to whatever made it.",
        ),
        About.OTHER_RESOURCE,
    ),
    KnownError(
        "name-reused",
        ("RoleAssignmentUpdateNotPermitted", "principal ID, and scope are not allowed to be updated"),
        Failure.NAME_REUSED,
    ),
    KnownError(
        "assignment-limit", ("RoleAssignmentLimitExceeded", "No more role assignments can be created"), scopes.full
    ),
    KnownError(
        "taken",
        (
            "RoleAssignmentExists",
            "role assignment already exists",
            "ID of the existing role assignment is",
            "New-AzRoleAssignment … Conflict",
        ),
        Failure.TAKEN,
    ),
    KnownError("name-taken", ("a resource with the ID",), Failure.TAKEN, About.GRANT),
    KnownError(
        "schedule-lost",
        ("Schedule Request … to become found", "waiting for Role Management Policy … to become ready"),
        Failure.LOST,
    ),
    KnownError(
        "lost",
        ("was present, but now absent", "RoleAssignmentNotFound", "to finish replicating"),
        Failure.LOST,
        About.GRANT,
    ),
    KnownError("skip-check", ("doesn't support update",), Failure.NOT_UPDATABLE, About.GRANT),
    # The principal
    KnownError(
        "invalid-principal",
        ("InvalidPrincipalId", "Principal ID must be a GUID", "A valid principal ID must be provided"),
        principals.invalid,
        reads=(rf"PrincipalID'(?P<principal>{_ID})'",),
    ),
    KnownError(
        "principal-no-uuid",
        ('expected "principal_id" to be a valid UUID', 'expected "object_id" to be a valid UUID'),
        principals.invalid,
        About.ACCESS,
        (rf"UUID,got(?P<principal>/[a-zA-Z]{{1,20}}/(?:{_GUID}))",),
    ),
    KnownError(
        "principal-not-found",
        ("PrincipalNotFound", "Principal … does not exist in the directory"),
        principals.not_found,
        reads=(rf"Principal'?(?P<principal>{_GUID})'?doesnot",),
    ),
    KnownError("subject-not-found", ("SubjectNotFound",), principals.not_found, About.GRANT),
    KnownError(
        "directory-object-not-found",
        ("Request_ResourceNotFound",),
        plainly(
            "Microsoft Graph does not find the principal, role or application. Most likely an id is a client id where "
            "an object id belongs; or the object is new, or deleted.",
            "Check the id that the error names. If it is right and new, run the apply again.",
            certain=False,
        ),
        About.ACCESS,
    ),
    KnownError(
        "application-id",
        ("PrincipalTypeNotSupported", "Principals of type Application cannot validly be used"),
        principals.is_application,
    ),
    KnownError(
        "group-type",
        ("GroupTypeNotSupported", "Only security-enabled groups can be used in role assignments"),
        plainly(
            "The group is not security-enabled. A distribution list or a plain "
            "Microsoft 365 group cannot be given a role.",
            "Pass a security group. If the group is looked up by name, add `security_enabled = true` to the look-up.",
        ),
    ),
    KnownError(
        "principal-type",
        ("UnmatchedPrincipalType", "has type … which is different from specified Princi"),
        principals.wrong_type,
        reads=(
            rf"PrincipalId'(?P<principal>{_GUID})'",
            r"hastype'(?P<actual>[A-Za-z]{1,40}+)'",
            r"differentfrom[A-Za-z]{0,40}+'(?P<sent>[A-Za-z]{1,40}+)'",
        ),
    ),
    KnownError(
        "identity-not-ready",
        (
            'argument "principal_id" is required',
            'argument "object_id" is required',
            "invalid new value for .principal_id",
            "invalid new value for .object_id",
            "identity is empty list",
            "Invalid index … .identity",
            "Attempt to get attribute from null value … .identity",
        ),
        principals.identity_is_late,
        About.ACCESS,
        (
            r"_id=(?P<owner>azurerm_\w{1,100}+\.[\w-]{1,200}+)(?:\[[^\]]{1,200}+\])?\.identity",
            r"(?P<identity>\.identity|newvaluefor)",
        ),
    ),
    # The identity that applies
    KnownError(
        "deny-assignment",
        ("DenyAssignmentAuthorizationFailed", "access is denied because of the deny assignment"),
        plainly(
            "A deny assignment blocks this, and it counts before any role. Managed applications, Databricks and "
            "deployment stacks put them on what they manage.",
            "Make the change through whatever owns the deny assignment, or at another scope. No role helps.",
            "The portal lists them under Access control (IAM), Deny assignments.",
        ),
        reads=(rf"(?:on|at)scope'(?P<target>{_ID})'",),
    ),
    KnownError(
        "vault-firewall",
        (
            "ForbiddenByFirewall",
            "ForbiddenByConnection",
            "Client address is not authorized and caller is not a trusted",
        ),
        plainly(
            "The vault's firewall or private endpoint does not admit the network that Terraform runs in.",
            "Run it from a network that the vault admits. No role helps.",
        ),
    ),
    KnownError(
        "vault-role",
        ("ForbiddenByRbac", "Caller is not authorized to perform action on resource"),
        callers.vault_refused,
        reads=(*_VAULT, r"Action:'(?P<action>[\w./]{1,200}+)'", rf"Resource:'(?P<target>{_ID})'"),
    ),
    KnownError(
        "vault-compound-identity",
        ("policy requires the caller … on-behalf-of",),
        plainly(
            "The caller's access policy also names an application, so it counts only for requests through that one.",
            "Take `application_id` out of that access policy, unless that is meant. No further permission helps.",
        ),
    ),
    KnownError(
        "vault-access-policy",
        ("does not have … permission on key vault", "ForbiddenByPolicy"),
        callers.vault_policy_refused,
        reads=(*_VAULT, r"nothave(?P<kind>secrets|keys|certificates|storage)(?P<permission>[a-zA-Z]{1,30}?)permission"),
    ),
    KnownError(
        "storage-data-role",
        ("AuthorizationPermissionMismatch", "not authorized to perform this operation using this permission"),
        plainly(
            "Storage refuses the identity that applies. It has no data role for this, which Owner and Contributor do "
            "not include, or it got one minutes ago.",
            "If the grant is new, wait up to 10 minutes. If there is none, give it the narrowest data role for the "
            "container or queue, such as Storage Blob Data Reader to read blobs.",
            certain=False,
        ),
    ),
    KnownError(
        "storage-firewall",
        ("AuthorizationFailure … request is not authorized to perform this operation",),
        plainly(
            "Storage refuses the request. Most likely the account's firewall or private endpoint does not admit the "
            "network that Terraform runs in. A missing role has another code.",
            "Run it from a network that the account admits. Grant no role for this.",
            certain=False,
        ),
    ),
    KnownError(
        "storage-keys-off",
        ("KeyBasedAuthenticationNotPermitted", "Key based authentication is not permitted"),
        plainly(
            "The provider used the storage account's key, and the account does not allow keys.",
            "Set `storage_use_azuread = true` in the provider block, and leave the keys switched off.",
        ),
    ),
    KnownError(
        "synapse-role",
        ("does not have the required Synapse RBAC permission",),
        plainly(
            "Synapse has roles of its own. The identity that applies has none that allows this, or got it minutes ago.",
            "If the grant is new, wait. If there is none, have a Synapse Administrator give it the narrowest Synapse "
            "role for the action that the error names.",
            certain=False,
        ),
    ),
    KnownError(
        "synapse-firewall",
        ("ClientIpAddressNotAuthorized",),
        plainly(
            "The workspace's firewall does not admit the address that Terraform runs at.",
            "Run it from a network that the workspace admits, or let this depend on the firewall rule. No role helps.",
        ),
    ),
    KnownError(
        "subscription-move",
        ("Permission to write and delete on resources of type … roleAssignments … is required on the subscription",),
        plainly(
            "Moving a subscription between management groups changes who has access to it, so it takes the right to "
            "write and delete role assignments there. The identity lacks that, or would lose it by the move.",
            "Have an Owner of the subscription make this move, and plan again.",
            "Owner through the management group that it leaves may not be enough, nor a role with a condition.",
            certain=False,
        ),
    ),
    KnownError(
        "resource-identity-lacks-role",
        (
            "CustomKubeletIdentityMissingPermissionError",
            "ResourceMissingPermissionError",
            "UserErrorMissingRequiredPermissions",
            "KeyVaultAuthenticationFailure",
            "ApplicationGatewayKeyVaultSecretAccessDenied",
        ),
        plainly(
            "The resource's own managed identity is refused, and not the identity that applies. Most likely its grant "
            "is missing or made too late; or the grant is minutes old.",
            "Check which roles the resource's identity has. The identity that applies needs no further role.",
            "If the grant is in the code, let the resource depend on a time_sleep that depends on the assignment.",
            "If there is none, give that identity the narrowest role for the action, on the one resource that it uses.",
            certain=False,
        ),
    ),
    KnownError(
        "entra-licence",
        ("Authorization_RequestDenied … purchased AAD Premium",),
        plainly(
            "Entra roles for groups need a licence that the tenant does not have.",
            "Get Entra ID P1 for the tenant, or assign the role to each member. No permission helps.",
        ),
    ),
    KnownError(
        "graph-permission",
        ("Authorization_RequestDenied",),
        plainly(
            "Microsoft Graph refuses the identity that applies. Azure roles give no rights in the directory.",
            "Give it the least Graph permission that the resource's manual names, with an administrator's consent.",
        ),
    ),
    KnownError(
        "pim-request-delete",
        ("AuthorizationFailed … ScheduleRequests/delete",),
        plainly(
            "A PIM request cannot be deleted, whatever roles the identity has. Only a new request ends a schedule.",
            "Send a request of the type AdminRemove, and take this one out of the state. No role helps.",
            "azurerm's PIM resources do that by themselves.",
        ),
    ),
    KnownError(
        "other-tenant",
        ("is not authorized to access linked subscription", "InvalidAuthenticationTokenTenant"),
        plainly(
            "The request names a subscription of another tenant than the one that the provider is signed in to.",
            "Check the subscription in each id, and the provider's `tenant_id`. No role in this tenant helps.",
            "If it is meant, use a provider for that tenant, or name it in `auxiliary_tenant_ids`.",
        ),
    ),
    KnownError("caller-lacks-linked-role", ("LinkedAuthorizationFailed",), callers.refused, reads=_REFUSAL),
    KnownError(
        "caller-lacks-role",
        (
            "AuthorizationFailed",
            "does not have authorization to perform action",
            "ABAC condition that is not fulfilled",
        ),
        callers.refused,
        reads=_REFUSAL,
    ),
    KnownError("caller-lacks-pim-right", ("InsufficientPermissions",), callers.refused, About.GRANT, _REFUSAL),
    # The role
    KnownError(
        "role-not-found",
        ("Role Definition … could not find role", "could not find role `"),
        definitions.name_not_found,
        reads=(r"""couldnotfindrole(?P<quote>[`'"])(?P<role_name>.{1,200}?)(?P=quote)""",),
    ),
    KnownError(
        "invalid-role-id",
        ("InvalidRoleDefinitionId", "The role definition ID ' … ' is not valid"),
        definitions.invalid_id,
        reads=(rf"definitionID'(?P<role_id>{_ID})'",),
    ),
    KnownError(
        "malformed-request",
        ("BadRequestFormat", "MalformedRoleAssignmentRequest"),
        plainly(
            "Azure cannot read the request. Most likely the role's id is a name or a bare GUID; or a value is missing.",
            "Pass the role's whole id, which ends in /roleDefinitions/GUID. A name belongs in `role_definition_name`.",
            certain=False,
        ),
        About.GRANT,
    ),
    KnownError(
        "invalid-name",
        ("InvalidRoleAssignmentId", "does not support http method 'PUT'"),
        plainly(
            "Most likely the assignment's `name` is no GUID; or its scope is no resource id.",
            "Leave `name` out, or make it a GUID.",
            certain=False,
        ),
        About.GRANT,
    ),
    KnownError(
        "role-still-assigned",
        ("RoleDefinitionHasAssignments", "existing role assignments referencing role"),
        definitions.still_assigned,
        reads=(rf"(?i:roleDefinitions/|RoleDefinition:?\"|RoleId:?\")(?P<role>{_GUID})",),
    ),
    KnownError(
        "role-scope-still-assigned",
        ("assignments found under scope", "RoleScopeBeingRemovedContainsAssignments"),
        definitions.still_assigned,
        reads=(
            rf"underscope'(?P<leaving>{_ID})'",
            rf"(?i:roleDefinitions/|RoleDefinition:?\"|RoleId:?\")(?P<role>{_GUID})",
        ),
    ),
    KnownError(
        "role-not-read-back",
        (
            "RoleDefinitionDoesNotExist … RoleDefinitionsClient#Get",
            "RoleDefinitionDoesNotExist … retrieving Role Definition",
        ),
        plainly(
            "Azure does not find the role definition. Most likely it is new, and not replicated yet; or it is deleted.",
            "Plan again in a few minutes. If the next apply says that its name is taken, import the role.",
            certain=False,
        ),
    ),
    KnownError(
        "role-not-assignable",
        (
            "RoleDefinitionDoesNotExist",
            "RoleAssignmentScopeNotAssignableToRoleDefinition",
            "ScopeDoesNotMatchRoleDefinition",
            "is not available for assignment at the requested scope",
            "The specified role definition with ID … does not exist",
        ),
        definitions.id_not_found,
        reads=(rf"definition(?:withID)?'(?P<role>{_GUID})'",),
    ),
    KnownError(
        "role-name-taken",
        ("RoleDefinitionWithSameNameExists", "role definition cannot be updated with a name that already exists"),
        plainly(
            "Another custom role has that name. Names are unique in the tenant, also among roles that you cannot see.",
            "If it is this role, import it as `ROLE_ID|SCOPE`. If it is another, choose another name.",
            "`az role definition list --custom-role-only true --scope SCOPE` shows its id.",
        ),
    ),
    KnownError(
        "role-limit",
        ("RoleDefinitionLimitExceeded",),
        plainly("The tenant is at its limit of custom roles.", "Delete custom roles that are not assigned."),
    ),
    KnownError(
        "invalid-action",
        ("InvalidActionOrNotAction", "InvalidDataActionOrNotDataAction"),
        plainly(
            "The role lists an action that Azure does not have, or a data action among the others, or the reverse.",
            "Correct the action that the error names. Do not widen it to a wildcard.",
            "`az provider operation show --namespace NAMESPACE` lists each action, and whether it is a data action.",
        ),
    ),
    # PIM
    KnownError(
        "pim-policy",
        ("RoleAssignmentRequestPolicyValidationFailed", "RoleRequestPolicyValidationFailed", 'policy rules failed: ["'),
        pim.policy_refused,
        reads=(r"rulesfailed:(?P<rules>\[[^\]]{1,300}+\]|[A-Za-z]{1,40}Rule)",),
    ),
    KnownError(
        "pim-too-soon",
        ("ActiveDurationTooShort",),
        plainly("PIM does not remove a schedule in its first minutes.", "Wait five minutes, and run the apply again."),
    ),
    KnownError(
        "pim-removal-timed-out",
        ("waiting for removal request … deadline exceeded", "waiting for removal request … timeout while waiting"),
        plainly(
            "The provider's time ran out. Most likely it was retrying ActiveDurationTooShort, as PIM does not remove "
            "a schedule in its first minutes; or PIM was slow.",
            "Wait five minutes, and run the apply again. Until then the access may stay.",
            certain=False,
        ),
    ),
    KnownError(
        "pim-licence",
        ("AadPremiumLicenseRequired",),
        plainly(
            "PIM needs a licence that the tenant does not have.", "Get Entra ID P2 or ID Governance for the tenant."
        ),
    ),
    KnownError(
        "pim-schedule-gone",
        ("RoleAssignmentDoesNotExist",),
        plainly(
            "The schedule that was to be removed has expired, or has been removed already.",
            "Plan again. If it is still in the state, take it out with `terraform state rm`.",
        ),
        About.GRANT,
    ),
    # Imports and moves
    KnownError(
        "import-id",
        (
            "ID was missing the `roleAssignments` element",
            "ID was missing the 'roleAssignments' element",
            "could not parse Role Assignment ID",
            "unable to find the scope prefix … /roleAssignments/",
            "Role Assignment ID … is not in the expected format",
        ),
        imports.refused_id,
        reads=(
            rf'(?:RoleAssignmentID|parsing|parsingResourceID)"(?P<id>{_ID})"',
            r"\(importid:(?P<id>[^)]{1,2000}+)\)",
        ),
        comes_from=imports.is_misspelt,
    ),
    KnownError(
        "role-import-id",
        ("could not parse Role Definition ID",),
        plainly(
            "The id of an azurerm_role_definition is the role's id, a bar and its scope, and this one lacks a part.",
            "Import it as `/providers/Microsoft.Authorization/roleDefinitions/GUID|SCOPE`, in an import block.",
        ),
    ),
    KnownError(
        "nothing-to-import", ("Cannot import non-existent remote object",), imports.nothing_to_import, About.ACCESS
    ),
    KnownError("moved-from-declared", ("Moved object still exists",), imports.moved_from_declared, About.ACCESS),
    # The scope
    KnownError(
        "scope-locked",
        ("ScopeLocked", "following scope(s) are locked"),
        scopes.locked,
        About.ACCESS,
        (rf"Thescope'(?P<target>{_ID})'cannotperform(?P<verb>delete|write)", rf"arelocked:'(?P<locked>{_ID})'"),
    ),
    KnownError(
        "last-owner",
        ("CannotDeleteLastRbacAdminAssignment", "Cannot delete the last RBAC admin assignment"),
        plainly(
            "It is the subscription's last assignment that can manage access, and Azure keeps that one.",
            "Let the subscription's next owner get its role in an earlier apply, or keep this assignment.",
        ),
    ),
    KnownError(
        "scope-not-found",
        (
            "ResourceNotFound",
            "ParentResourceNotFound",
            "ResourceGroupNotFound",
            "SubscriptionNotFound",
            "ManagementGroupNotFound",
        ),
        scopes.absent,
        About.ACCESS,
    ),
    KnownError(
        "subscription-disabled",
        ("ReadOnlyDisabledSubscription",),
        plainly(
            "The subscription is disabled, and takes no writes.", "Have it enabled, or take its grants out of the code."
        ),
        About.ACCESS,
    ),
    KnownError(
        "azure-policy",
        ("RequestDisallowedByPolicy",),
        plainly(
            "An Azure Policy forbids this assignment. Such a policy often tests the role or the principal's type.",
            "Meet the policy that the error names. If it tests the type, set `principal_type`. No role helps.",
        ),
        About.ACCESS,
    ),
    KnownError(
        "invalid-condition",
        (
            "role assignment condition is invalid",
            "InvalidRoleAssignmentCondition",
            "`condition` and `condition_version`",
        ),
        plainly(
            "The assignment's own condition is not valid, or does not fit the role's actions.",
            'Correct `condition`, with `condition_version = "2.0"`. Leaving it out would widen the access.',
        ),
        About.GRANT,
    ),
    # What Terraform has against the code, before anything is sent. These may point at any argument.
    KnownError(
        "unknown-keys",
        ("Invalid for_each argument", "Invalid count argument"),
        plainly(
            "Terraform cannot tell which instances the block has, mostly because a key is an id that the apply makes.",
            "Use a map whose keys are written in the code, and put the ids in its values.",
        ),
        About.ACCESS,
    ),
    KnownError(
        "changed-during-apply",
        ("inconsistent final plan", "When expanding the plan for … produced an invalid new value"),
        plainly("One of its values changed between the plan and the apply.", "Plan and apply again."),
        About.ACCESS,
    ),
    KnownError(
        "invalid-code",
        tuple(
            f"Error: {start}"
            for start in (
                *("Unsupported", "Missing", "Reference to", "Cycle", "Incorrect", "Duplicate", "Conflicting conf"),
                *("Insufficient", "Error in function", "Attempt to", "Instance cannot", "Invalid combination"),
                *(
                    "Invalid index",
                    "Invalid reference",
                    "Invalid function",
                    "Invalid template",
                    "Invalid resource type",
                ),
            )
        ),
        plainly("Terraform refuses the code, and has sent nothing to Azure.", "Correct the line that the error names."),
        About.ACCESS,
        needs_heading=True,
    ),
    KnownError(
        "invalid-scope",
        (
            "invalid value for scope",
            'parse "scope" as a resource id',
            *(
                "MissingSubscription",
                "InvalidSubscriptionId",
                "InvalidApiVersionParameter",
                "NoRegisteredProviderFound",
            ),
            *("InvalidResourceType", "InvalidResourceNamespace", "InvalidScope", "MissingApiVersionParameter"),
            "did not have a subscription or a valid tenant level resource provider",
            "No HTTP resource was found that matches the request URI",
            # The provider's checks of that argument end with its line of code.
            "Error: … : scope =",
        ),
        scopes.invalid,
        About.ACCESS,
        (rf'[Pp]ars(?:e|ing)"(?!scope")(?P<scope>{_ID})"', r"underscope'(?P<scope>[^']{1,2000}+)'"),
    ),
    KnownError("missing-subscription", ("MissingSubscription",), scopes.invalid, About.UNSTATED),
    KnownError(
        "invalid-argument",
        ("Error: expected", "Error: Invalid value", "Error: parsing"),
        plainly("The provider refuses one of the block's values.", "Correct the argument that the error names."),
        About.ACCESS,
        needs_heading=True,
    ),
    # No answer
    KnownError(
        "no-answer",
        ('": timeout', "i/o timeout", "handshake timeout", "no such host", "connection refused", "connection reset"),
        plainly(
            "Azure could not be reached, or did not answer.",
            "Run the apply again.",
            "If the request did get through, the next apply ends in a 409, and `explain` gives the import.",
        ),
        About.ACCESS,
        needs_heading=True,
    ),
    KnownError(
        "timed-out",
        ("context deadline exceeded", "timeout while waiting for state"),
        principals.timed_out,
        About.GRANT,
        needs_heading=True,
    ),
)
BY_NAME = {each.name: each for each in ERRORS}
# Most of a log is no error, and this tells so quickly.
_KEY_WORDS = tuple({max(parts, key=len) for each in ERRORS for parts in each.phrases})
_CODES = tuple({code[0] for each in ERRORS for words in each.says if (code := _CODE.match(words))})
_LONG_WORD = re.compile(r"\b[A-Z][a-z]\w{10,100}+")


def without_other_codes(text: str) -> str:
    """Leaves out each code that only ends like a known one, as ServicePrincipalNotFound does."""
    return _LONG_WORD.sub(lambda word: word[0] if word[0] in _CODES or not word[0].endswith(_CODES) else "", text)


def entry_for(lowered: str, subjects: Collection[About], *, has_heading: bool) -> KnownError | None:
    """`lowered` is an error's text in lower case and without white space."""
    if not any(map(lowered.__contains__, _KEY_WORDS)):
        return None
    possible = (each for each in ERRORS if each.about in subjects and (has_heading or not each.needs_heading))
    return next((each for each in possible if each.is_said_in(lowered)), None)
