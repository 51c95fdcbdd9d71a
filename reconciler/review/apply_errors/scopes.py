"""Errors about the scope: a value that is no resource id, a lock on it, and a scope that is full."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from reconciler.fixes.steps import command
from reconciler.model import hcl, ids
from reconciler.model.findings import Step
from reconciler.model.live import ManagementLock
from reconciler.model.plans import MASK
from reconciler.model.shell import PROGRAM
from reconciler.model.text import listed
from reconciler.review.apply_errors.diagnosis import (
    Diagnosis,
    Inquiry,
    Question,
    exact_scope,
    note,
    printable_scope,
)

_SUMMARY = "Pass the Resource Manager id of the same resource."
_FORM = "/subscriptions/GUID/resourceGroups/NAME/providers/NAMESPACE/TYPE/NAME"
# What people get wrong, and how it is spelled.
_SLIPS = (
    (re.compile(r"^.*[^/](?=/+subscriptions/[0-9a-f-]{36}(?:/|$))", re.IGNORECASE), ""),
    (re.compile(r"^/?(?:subscription/)?(?=[0-9a-f-]{36}(?:/|$))", re.IGNORECASE), ids.SUBSCRIPTIONS),
    (re.compile(r"^(/subscriptions/[^/]+)/resource[_-]?groups?(?=/)", re.IGNORECASE), r"\1/resourceGroups"),
    (re.compile(r"^(/subscriptions/[^/]+(?:/resourceGroups/[^/]+)?)/provider(?=/)", re.IGNORECASE), r"\1/providers"),
)
_RESOURCES = r"(?:/providers/[^/]+(?:/[^/]+/[^/]+)*)"
_RESOURCE_ID = re.compile(rf"/|{_RESOURCES}|/subscriptions/[^/]+(?:/resourcegroups/[^/]+)?{_RESOURCES}?", re.IGNORECASE)
# By the service in a storage URL's host.
_IN_STORAGE = {
    "blob": "blobServices/default/containers",
    "dfs": "blobServices/default/containers",
    "file": "fileServices/default/fileshares",
    "queue": "queueServices/default/queues",
}
_OF_URLS = (
    "A storage container, share or queue has it as `resource_manager_id`, and a vault's secret or key as "
    "`resource_versionless_id`. The account's or the vault's own id would grant more."
)


def is_resource_id(scope: str) -> bool:
    """Stray slashes do not count against it: the SDKs and Azure put them right."""
    return _RESOURCE_ID.fullmatch(ids.tidy(f"/{scope}")) is not None and "|" not in scope


def not_a_resource_id(question: Question) -> Diagnosis | None:
    scope, argument = question.claim.scope, question.argument("scope")
    shown = printable_scope(scope)
    if not scope or is_resource_id(scope):
        return None
    if "://" in scope:
        reason = (
            f"{argument} is {f'the URL {shown}' if shown else 'a URL'}, and Azure takes only a Resource Manager id."
        )
        return Diagnosis(reason, _SUMMARY, _instead_of_url(shown), cause="invalid-scope")
    right = ids.tidy(f"/{scope}")
    for slip, spelling in _SLIPS:
        right = ids.tidy(slip.sub(spelling, right))
    reason = f"{argument} is not a Resource Manager id{f': {shown}' if shown else ''}."
    if re.match("[A-Za-z]:/", scope):
        reason = f"Git Bash has put its own folder in front of {argument}."
        return Diagnosis(reason, "Set MSYS_NO_PATHCONV=1, or use another shell.", cause="invalid-scope")
    if is_resource_id(right) and exact_scope(right):
        steps = [question.setting("scope", hcl.quote(right))]
        return Diagnosis(reason, "Correct the spelling. No permission is missing.", steps, cause="invalid-scope")
    # In a log, a mask or a placeholder may stand for any number of segments.
    is_from_text = question.change is None or question.change.abridged
    if MASK in scope or not shown or (is_from_text and not question.scope):
        return None
    return Diagnosis(reason, _SUMMARY, [Step("note", "It has this form", _FORM)], certain=False, cause="invalid-scope")


def future_url(question: Question) -> Diagnosis | None:
    if question.claim.scope or (origin := question.origin("scope")) not in question.plan.url_ids:
        return None
    reason = f"`scope` comes from {origin}, which is a URL, and Azure takes only a Resource Manager id."
    return Diagnosis(reason, _SUMMARY, [note(_OF_URLS)], certain=False, cause="invalid-scope")


def invalid(question: Question) -> Diagnosis:
    if found := not_a_resource_id(question) or future_url(question):
        return found._replace(certain=True)
    reason = (
        f"Most likely {question.argument('scope')} is not a Resource Manager id, but a URL, a bare GUID or a misspelt "
        "path; or the provider is too old for that kind of scope."
    )
    steps = [
        Step("note", "It has this form, with `resourceGroups` and `providers` in the plural", _FORM),
        note(_OF_URLS),
    ]
    if question.error and question.error.outside_terraform:
        steps.append(note("Git Bash puts its own folder in front of an argument with a slash: set MSYS_NO_PATHCONV=1."))
    return Diagnosis(reason, _SUMMARY, steps, certain=False, cause="invalid-scope")


def absent(question: Question) -> Diagnosis:
    reason = f"Azure does not find {question.place}: it is misspelt, not made yet, or in another tenant."
    summary = f"Take {question.argument('scope')} from the resource's `id`, so that Terraform makes the resource first."
    return not_a_resource_id(question) or Diagnosis(reason, summary)


def locked(question: Question) -> Diagnosis:
    found = question.inquiry.locks_over(question.scope) if question.scope else None
    scopes = [printable_scope(each) for each in question.detail("locked").split(",") if printable_scope(each)]
    target = exact_scope(question.detail("target"))
    diagnosis = under_locks(found or (), scopes, is_delete=question.detail("verb") != "write")
    if found is not None and not found:
        diagnosis = diagnosis._replace(summary="No lock is there any more. Run the apply again.", steps=())
    return diagnosis._replace(assignment_id=target if ids.is_assignment(target) else None)


def under_locks(locks: Sequence[ManagementLock], scopes: Sequence[str] = (), *, is_delete: bool = True) -> Diagnosis:
    """`scopes` are where an error says that the locks are, for when they could not be read."""
    names = [f"the {each.level} lock `{each.id.rpartition('/')[2]}` on {ids.short_scope(each.scope)}" for each in locks]
    what = listed(
        names or [f"a lock on {ids.short_scope(each)}" for each in scopes] or ["a lock at or above its scope"]
    )
    effect = "deleted, so the access stays" if is_delete else "made"
    steps = [Step("note", "The lock", each.id) for each in locks]
    if not locks:
        subscription = ids.last_segment(ids.root_of(ids.normalize(exact_scope(scopes[0])))) if scopes else ""
        steps += [Step("note", "The locked scope", each) for each in scopes]
        steps.append(
            command("Find the lock", "az", "lock", "list", "--subscription", subscription or "SUBSCRIPTION_ID")
        )
    steps.append(note("If Terraform manages the lock, remove it in one apply and put it back in a later one."))
    summary = "Have whoever owns the lock lift it for the apply, and put it back afterwards."
    return Diagnosis(f"Because of {what}, the assignment cannot be {effect}.", summary, steps, cause="scope-locked")


def full(question: Question) -> Diagnosis:
    root = ids.root_of(ids.normalize(question.scope)) if question.scope else ""
    used = assignments_in(root, question.inquiry) if root else None
    where = ids.short_scope(root) if root else "subscription or management group"
    return at_limit(f"The {where} is at its limit of role assignments{f', with {used:,}' if used else ''}.", root)


def assignments_in(root: str, inquiry: Inquiry) -> int | None:
    """How many assignments count against the limit of a subscription or management group."""
    found = inquiry.assignments_at(root)
    return None if found is None else sum(ids.root_of(each.grant.scope) == root for each in found)


def at_limit(reason: str, root: str) -> Diagnosis:
    scan = (PROGRAM, "scan", *(("--scope", root) if root else ()))
    steps = [command("See what can be removed, such as redundant and orphaned assignments", *scan)]
    return Diagnosis(
        reason, "Remove assignments that are not needed, or assign to groups.", steps, cause="assignment-limit"
    )


def _instead_of_url(url: str) -> list[Step]:
    parts = urlsplit(url)
    account, service, *_ = [*parts.netloc.split("."), ""]
    names = parts.path.strip("/").split("/")
    if service in _IN_STORAGE and names[0]:
        tail = f"Microsoft.Storage/storageAccounts/{account}/{_IN_STORAGE[service]}/{names[0]}"
    elif service == "vault" and len(names) > 1:
        tail = f"Microsoft.KeyVault/vaults/{account}/{names[0]}/{names[1]}"
    else:
        return [note(_OF_URLS)]
    return [
        note(_OF_URLS),
        Step("note", "It has this form", f"/subscriptions/GUID/resourceGroups/NAME/providers/{tail}"),
    ]
