"""Errors about the principal: an id of the wrong kind, a wrong type, or an identity that is not there yet."""

import re

from reconciler.fixes.steps import command
from reconciler.model import hcl, ids
from reconciler.model.claims import SKIP_CHECK
from reconciler.model.findings import Step
from reconciler.model.live import IdKind, IdMeaning
from reconciler.model.plans import MASK, Verb
from reconciler.model.principal_types import IN_TERRAFORM, SERVICE_PRINCIPAL
from reconciler.review.apply_errors.diagnosis import Diagnosis, Question, as_guid, note

_PATH = re.compile(r"/(groups|users|serviceprincipals|applications|directoryobjects)/([\w*-]{1,40})", re.IGNORECASE)
_CLIENT_ID = re.compile(r"(?:client|application|app)_?id$", re.IGNORECASE)
_PROVIDERS_CLIENT_ID = re.compile(r"(?:^|\.)azure(?:rm|ad)_\w+\.[\w.-]+\.(?:client_id|application_id)$")
_OUTPUT_CLIENT_ID = re.compile(r"(?:(?:^|\.)module\.[\w-]+|\.outputs)\.(?:client_id|application_id)$")
_APPLICATION_ID = re.compile(r"(?:^|\.)azuread_application(?:_registration)?\.[\w-]+\.(?:object_)?id$")
_DIRECTORY_ID = re.compile(r"(?:^|\.)azuread_(?:group|user|service_principal)\.[\w-]+\.id$")
_PLANNER = re.compile(r"(?:^|\.)data\.azure(?:rm|ad)_client_config\.[\w-]+\.object_id$")
_RIGHT_IDS = (
    "Pass the object id: `principal_id` of a managed identity, or `object_id` of a user, a group or an "
    "azuread_service_principal (not of the azuread_application)."
)
_NO_SKIPPING = (
    f"Do not set `{SKIP_CHECK}` or `principal_type` to get past it: with a wrong id that makes a grant to nobody."
)


def not_a_guid(question: Question) -> Diagnosis | None:
    """A principal whose very form Azure refuses. Any other odd value may be one that a person has typed over."""
    value, argument = question.claim.grant.principal, question.argument("principal_id")
    if path := _PATH.fullmatch(value):
        if path[1] == "applications":
            return _application(question, f"{argument} is the path of an app registration", "")
        reason = f"{argument} is a path, and Azure takes only the GUID. Since azuread 3, `id` is such a path."
        guid = as_guid(path[2])
        step = question.passing("principal_id", "object_id")
        steps = [step] if step else [Step("note", "Its GUID is", hcl.quote(guid))] if guid else []
        return Diagnosis(reason, "Pass `object_id` instead of `id`.", steps, cause="principal-path")
    if "/userassignedidentities/" in value:
        step = question.passing("principal_id", "principal_id")
        reason = f"{argument} is the resource id of a managed identity, and Azure takes only its object id."
        summary = "Pass the identity's `principal_id` instead of its `id`."
        return Diagnosis(reason, summary, [step] if step else [], cause="invalid-principal")
    if MASK not in value and ("@" in value or value.startswith("/")):
        reason = f"{argument} is a name or a resource id, and Azure takes only an object id, which is a GUID."
        return Diagnosis(reason, _RIGHT_IDS, cause="invalid-principal")
    return None


def future_path(question: Question) -> Diagnosis | None:
    origin = question.origin("principal_id")
    if question.claim.grant.principal or not (question.plan.has_directory_paths and _DIRECTORY_ID.search(origin)):
        return None
    reason = f"`principal_id` comes from {origin}. Since azuread 3 that is a path, and Azure takes only the GUID."
    steps = filter(None, [question.passing("principal_id", "object_id")])
    return Diagnosis(reason, "Pass `object_id` instead of `id`.", list(steps), certain=False, cause="principal-path")


def of_an_application(question: Question) -> Diagnosis | None:
    """A client id or an app registration's object id, as far as the plan shows or suggests one."""
    change, principal, origin = question.change, question.principal, _origin_of_principal(question)
    if known := question.plan.application_ids.get(principal):
        what = f"{question.argument('principal_id')} has the value of {known.reference}"
        if known.reference.endswith(".object_id"):
            return _application(question, what, "")
        return _client_id(question, what, known.principal)
    is_client_id, is_application = bool(_CLIENT_ID.search(origin)), bool(_APPLICATION_ID.search(origin))
    if change is None or not (is_client_id or is_application):
        return None
    # What the state shows to be an object id is one, whatever the attribute or output is called.
    if principal and any(each.principal == principal for each in question.plan.application_ids.values()):
        return None
    if principal and (meaning := question.inquiry.meaning_of(principal)):
        return _by_directory(question, meaning)
    # A variable's name proves nothing, and a known value from a collection may be any of its entries.
    is_picked = principal and any(
        each.endswith("each.value") for each in (change.references or {}).get("principal_id", ())
    )
    is_attribute = is_application or _PROVIDERS_CLIENT_ID.search(origin) or _OUTPUT_CLIENT_ID.search(origin)
    if not is_attribute or (is_picked and origin == question.origin("principal_id")):
        return None
    diagnose = _application if is_application else _client_id
    return diagnose(question, f"`principal_id` comes from {origin}", "")._replace(certain=False)


def follows_planner(question: Question) -> Diagnosis | None:
    change, new = question.change, question.principal
    old = as_guid(change.before.grant.principal) if change and change.before and change.deletes else ""
    if change is None or not old or not new or old == new:
        return None
    origins = change.origins.get("principal_id", ())
    source = next(filter(_PLANNER.search, origins), "")
    # A plan does not show what a local is set from.
    may_be_hidden = any("local" in each.split(".") for each in origins)
    is_planner = new in question.plan.planners if question.plan.planners else origins == (source,)
    if not is_planner or not (source or may_be_hidden):
        return None
    reason = (
        f"`principal_id` comes from {source or 'a local that has the value of azurerm_client_config'}, which is "
        f"whoever makes the plan. The apply takes the role from {old} and gives it to {new}."
    )
    steps = [
        Step("note", "To leave the role with its current principal, give `principal_id` this value", hcl.quote(old)),
        note("If the role is meant to move, name the new principal instead."),
    ]
    return Diagnosis(reason, "Name the principal.", steps, certain=False, cause="follows-planner")


def invalid(question: Question) -> Diagnosis:
    reason = (
        f"{question.argument('principal_id')} is not a GUID. It may be a path such as /groups/…, which `id` is since "
        "azuread 3, or it is empty, as from an identity that is switched off or a `client_config` without an object id."
    )
    return not_a_guid(question) or Diagnosis(reason, _RIGHT_IDS, certain=False)


def not_found(question: Question) -> Diagnosis:
    principal = question.principal
    planned = of_an_application(question)
    if planned and planned.certain:
        return planned
    if principal and (meaning := question.inquiry.meaning_of(principal)):
        return _by_directory(question, meaning) or _not_replicated(question, meaning)
    if planned:
        return planned
    wrong = "it is a client id or another id that is no object id of this tenant"
    new = "the principal is so new that Azure has not replicated it"
    # The provider waits for replication for 30 minutes, and a template does not wait at all.
    causes = (wrong, new) if question.is_azurerm else (new, wrong)
    steps = [
        command("See whether it is a client id. If so, this prints the object id to use", *_show_principal(principal)),
        note(_RIGHT_IDS),
        note(
            f"Only if the id is right and the identity is new, set {question.argument('principal_type')} to its type. "
            "With a wrong id that makes a grant to nobody."
        ),
    ]
    reason = f"The directory has no principal {principal or 'with that id'}. Most likely {causes[0]}; or {causes[1]}."
    return Diagnosis(reason, "Check the id first.", steps, certain=False)


def timed_out(question: Question) -> Diagnosis:
    """The provider retries PrincipalNotFound until its time is up, and may then leave the cause out."""
    if question.operation and question.operation.verb is not Verb.CREATE:
        return Diagnosis("The provider's time ran out before Azure had answered.", "Run it again.")
    meaning = question.inquiry.meaning_of(question.principal) if question.principal else None
    if found := of_an_application(question) or (meaning and _by_directory(question, meaning)):
        return found
    reason = "The provider's time ran out. " + (
        "The principal exists, so Azure was slow to answer."
        if meaning
        else "Most likely it was retrying a principal that Azure does not find, such as a client id; or Azure was slow."
    )
    steps = [
        *([] if meaning else [note(_RIGHT_IDS)]),
        note("If the next apply ends in a 409, `explain` gives the import."),
    ]
    summary = "Run the apply again." if meaning else "Check the principal's id, and run the apply again."
    return Diagnosis(reason, summary, steps, certain=False)


def is_application(question: Question) -> Diagnosis:
    meaning = question.inquiry.meaning_of(question.principal) if question.principal else None
    what = f"{question.argument('principal_id')} is the object id of an app registration"
    return (meaning and _by_directory(question, meaning)) or _application(question, what, "")


def wrong_type(question: Question) -> Diagnosis:
    actual, sent, claim = question.detail("actual"), question.detail("sent"), question.claim
    if actual == "Application":
        return is_application(question)
    argument = question.argument("principal_type")
    reason = f"The principal's type is {actual or 'another'}, and the request said {sent or 'otherwise'}."
    correct = [question.setting("principal_type", hcl.quote(actual))] if actual in IN_TERRAFORM else []
    take_out = note(f"Take `{SKIP_CHECK}` out of the block, or set it only for service principals.")
    if not question.is_azurerm or claim.principal_type or sent not in ("", SERVICE_PRINCIPAL):
        return Diagnosis(reason, f"Correct {argument}, or leave it out.", correct)
    because = f"`{SKIP_CHECK} = true` sends the type ServicePrincipal, also for a user or a group"
    if claim.skips_check:
        return Diagnosis(f"{reason} {because}.", take_out.title)
    steps = [take_out, note(f"If the block sets {argument}, correct that or leave it out.")]
    reason = f"{reason} Most likely {because}; or {argument} is wrong."
    return Diagnosis(reason, "Do not send a type that the principal does not have.", steps, certain=False)


def identity_is_late(question: Question) -> Diagnosis:
    owner, is_certain = question.detail("owner"), bool(question.detail("identity"))
    reason = (
        "The principal's id is empty or changes during the apply. That happens when a system-assigned identity is "
        "switched on or made again in the same plan: the provider does not mark its new id as unknown."
    )
    reason += "" if is_certain else " If it does not come from an `identity` block, the argument is null or left out."
    target = "".join(question.address.rpartition(f"{question.resource_type}.")[:1]) + owner if owner else "RESOURCE"
    steps = [
        command(
            "Apply the resource that has the identity first, and then the rest",
            "terraform",
            "apply",
            f"-target={target}",
        ),
        Step("note", "Or give it a user-assigned identity, whose id does not depend on it.", alternative=True),
    ]
    return Diagnosis(reason, "Let the identity exist before the grant is planned.", steps, certain=is_certain)


def _origin_of_principal(question: Question) -> str:
    """Where a block walks over another block's instances, `each.value.name` is an attribute of that one."""
    match question.change.origins.get("principal_id", ()) if question.change else ():
        case (attribute, collection) if "each.value." in attribute:
            return f"{collection}.{attribute.rpartition('each.value.')[2]}"
        case _:
            return question.origin("principal_id")


def _by_directory(question: Question, meaning: IdMeaning) -> Diagnosis | None:
    """None for a principal that exists."""
    argument, named = question.argument("principal_id"), f" of {meaning.name}" if meaning.name else ""
    if meaning.kind in (IdKind.CLIENT_ID, IdKind.APPLICATION):
        is_client_id = meaning.kind is IdKind.CLIENT_ID
        what = f"{argument} is the {'client id' if is_client_id else 'object id of the app registration'}{named}"
        found = (_client_id if is_client_id else _application)(question, what, meaning.service_principal)
        create = note("It has no service principal in this tenant yet: add an azuread_service_principal for it.")
        return found if meaning.service_principal else found._replace(steps=[create, *found.steps])
    if meaning.kind is IdKind.DELETED:
        reason = f"The principal {meaning.name or question.principal} has been deleted, and can still be restored."
        summary = "Take the grant out of the code, or pass the object id of the principal that took its place."
        return Diagnosis(reason, summary, cause="principal-deleted")
    if meaning.kind is IdKind.NOTHING:
        reason = (
            f"The directory has no object and no client id {question.principal}. Most likely it is an object id from "
            "another tenant, or mistyped; or its principal was deleted for good, as when an identity is made again."
        )
        return Diagnosis(reason, _RIGHT_IDS, [note(_NO_SKIPPING)], certain=False, cause="principal-not-found")
    return None


def _not_replicated(question: Question, meaning: IdMeaning) -> Diagnosis:
    reason = (
        f"The object id is right: {meaning.name or question.principal} exists now. Azure had not replicated it yet."
    )
    is_typed = meaning.principal_type in IN_TERRAFORM and not question.claim.is_pim
    steps = [question.setting("principal_type", hcl.quote(meaning.principal_type))] if is_typed else []
    summary = "Run the apply again." + (" With its type, Azure takes a new principal at once." if is_typed else "")
    return Diagnosis(reason, summary, steps, cause="principal-not-replicated")


def _client_id(question: Question, what: str, object_id: str) -> Diagnosis:
    reason = f"{what}, and Azure needs the object id."
    if question.error is None and not (question.claim.principal_type or question.claim.skips_check):
        reason += " It answers PrincipalNotFound, which the provider retries for 30 minutes."
    origin = question.origin("principal_id")
    attribute = "principal_id" if "azurerm_user_assigned_identity." in origin else "object_id"
    has_both = _PROVIDERS_CLIENT_ID.search(origin) and not re.search("azuread_application|_client_config", origin)
    step = (has_both and question.passing("principal_id", attribute)) or note(_RIGHT_IDS)
    steps = [step, *_object_id_steps(object_id), note(_NO_SKIPPING)]
    return Diagnosis(reason, "Pass the object id instead of the client id.", steps, cause="client-id")


def _application(question: Question, what: str, object_id: str) -> Diagnosis:
    reason = f"{what}. Roles go to the application's service principal, which has another object id."
    client_id = ("az", "ad", "app", "show", "--id", question.principal or "OBJECT_ID", "--query", "appId")
    finding_it = [
        command("Outside Terraform, this prints the application's client id", *client_id),
        command("And this its service principal's object id", *_show_principal("")),
    ]
    steps = [
        note("Pass `object_id` of the azuread_service_principal, not of the azuread_application."),
        *(_object_id_steps(object_id) or finding_it),
    ]
    return Diagnosis(reason, "Pass the object id of its service principal.", steps, cause="application-id")


def _object_id_steps(object_id: str) -> list[Step]:
    return [Step("note", "The service principal's object id is", object_id)] if ids.GUID.fullmatch(object_id) else []


def _show_principal(client_id: str) -> tuple[str, ...]:
    return ("az", "ad", "sp", "show", "--id", client_id or "CLIENT_ID", "--query", "id")
