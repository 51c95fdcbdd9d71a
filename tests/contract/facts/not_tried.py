"""What is assumed of Azure and is not asked, with the reason."""

from typing import NamedTuple


class NotTried(NamedTuple):
    what: str
    why: str
    switches: tuple = ()


NOT_TRIED = [
    NotTried(
        "Whether the last Owner of a subscription can be deleted",
        "it would put your own access at risk",
        ("protects_last_owner",),
    ),
    NotTried(
        "The limit of 5,000 assignments, and the error at that limit",
        "it would block every other grant in the subscription",
        ("assignment_limit",),
    ),
    NotTried(
        "Which action each list needs, and whether the permissions list shows a condition",
        "it needs a second sign-in with fewer rights, and a custom role outside the resource group",
        ("enforce_permissions", "each_list_needs_its_own_action"),
    ),
    NotTried(
        "Whether a person's writes need a second factor",
        "it needs a sign-in without one, which then could not run the rest",
        ("writes_need_multi_factor",),
    ),
    NotTried(
        "How soon a PIM schedule can be removed, and how activations are listed and logged",
        "a schedule's request cannot be deleted, and only a person can activate a role",
        ("pim_minimum_duration",),
    ),
    NotTried("Disabled subscriptions, and those of the offer 'Access to Azure Active Directory'", "this is not one"),
    NotTried("The error that a deny assignment gives", "it could block the clean-up"),
    NotTried(
        "Which stacks a subscription lists, and which steps a failed deployment lists",
        "the product asks at each scope, and takes a failed deployment's list for incomplete, whatever the answer",
    ),
    NotTried(
        "The grants that AKS, Backup, Batch, Policy, Blueprints and managed applications make, and Bicep's Graph steps",
        "those services cost money, or make things outside the resource group",
    ),
    NotTried(
        "Agent identities, partners' groups, and that deleted principals are kept for 30 days",
        "it needs changes to the directory, another tenant, or 30 days",
    ),
    NotTried(
        "Whether a subscription finds a custom role that is assignable only at one of its resource groups",
        "it needs a custom role, which belongs to the tenant and would outlast the resource group",
        ("gets_roles_of_narrower_scopes",),
    ),
    NotTried("Whether a role's notActions count for each entry alone", "it needs a custom role, and a sign-in with it"),
    NotTried(
        "Event Grid, the Functions host, Storage, Teams, email, GitHub and GitLab",
        "they need a deployed app or an account of their own",
    ),
]
