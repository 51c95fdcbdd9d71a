"""Errors about the identity that applies: a role that it lacks, one that is late, or a condition on one that it has."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.fixes.steps import command
from reconciler.model import claims, hcl, ids, roles
from reconciler.model.findings import Step
from reconciler.model.live import Assignment, Role
from reconciler.model.plans import PlannedChange, Verb
from reconciler.model.principal_types import IN_TERRAFORM, SERVICE_PRINCIPAL
from reconciler.model.text import listed, minute
from reconciler.review.apply_errors import built_in_roles, conditions, scopes
from reconciler.review.apply_errors.conditions import PRINCIPAL, PRINCIPAL_TYPE, ROLE
from reconciler.review.apply_errors.diagnosis import Diagnosis, Question, as_guid, exact_scope, note

_ON_ASSIGNMENTS = (roles.WRITE_ASSIGNMENTS.lower(), roles.DELETE_ASSIGNMENTS.lower())
_RBAC_ADMINISTRATOR = roles.WELL_KNOWN[built_in_roles.RBAC_ADMINISTRATOR].name
_ONLY_THIS_ROLE = (
    "((!(ActionMatches{{'{action}'}})) OR (@{source}[Microsoft.Authorization/roleAssignments:RoleDefinitionId] "
    "ForAnyOfAnyValues:GuidEquals {{{role}}}))"
)
_TESTED = {PRINCIPAL_TYPE: "the principal's type", ROLE: "the role", PRINCIPAL: "the principal"}
_LOOK_FIRST = "Check which roles it has before you grant anything."
_WAIT = "Wait up to 10 minutes, sign in again, and run the apply again. No further role is needed."
_ORDER = "If the same apply makes the grant, let what needs it depend on a time_sleep that depends on the assignment."
_KEEP_TO_IT = (
    "On a delete, the condition is tested against the existing assignment, so no "
    "argument helps. Ask whoever set the condition "
    "to remove this one assignment."
)
_NO_GROUPS = " The files do not show which roles it has through groups."


class _Holdings(NamedTuple):
    """What the caller holds at a scope, sorted by whether the role allows one action."""

    all: Sequence[Assignment]
    roles: Mapping[str, Role]
    allowing: Sequence[Assignment]
    # Some role's definition is not known, so it may allow the action too.
    has_unknown: bool

    def named(self, held: Assignment) -> str:
        role = self.roles.get(held.grant.role)
        return f"{role.name if role else held.grant.role} on {ids.short_scope(held.scope)}"

    def in_words(self) -> str:
        return f"only {listed([self.named(each) for each in self.all], 6)}" if self.all else "no role there"


def refused(question: Question) -> Diagnosis:
    """AuthorizationFailed, for any action."""
    if fault := scopes.not_a_resource_id(question):
        return fault
    is_grant = question.resource_type in (claims.ROLE_ASSIGNMENT, claims.PIM_ELIGIBLE, claims.PIM_ACTIVE)
    # A template's error may spell it in the singular.
    action = question.detail("action").replace("/roleAssignment/", "/roleAssignments/") or (
        roles.WRITE_ASSIGNMENTS if is_grant else ""
    )
    caller, may_not = (
        _caller(question),
        f"{_who(question)} may not perform {action or 'the action'} on {question.place}",
    )
    held = _holdings(question, question.scope, action, is_data=False) if action else None
    assigns, is_conditional = action.lower() in _ON_ASSIGNMENTS, bool(question.detail("abac"))
    if held and action.lower() == roles.DELETE_ASSIGNMENTS.lower():
        question = _with_live_grant(question)
    if held and held.allowing:
        return _despite_a_role(question, held, action, may_not)
    if is_conditional:
        reason = f"{may_not}. It has a role that allows this, under a condition that the request does not meet."
        steps = [_listing(caller, question.scope), *_meeting_a_condition(question, list(_TESTED))]
        return Diagnosis(reason, "Meet the condition. Another role is not needed.", steps, cause="caller-condition")
    if held is None:
        other = "it has one under a condition that the request does not meet" if assigns else "its role is minutes old"
        reason = f"{may_not}. Most likely it has no role that allows this; or {other}; or the scope does not exist."
        steps = [_listing(caller, question.scope)]
        if assigns:
            instead = _KEEP_TO_IT if _is_delete(question) else _set_the_type(question)
            steps.append(note(f"If a role there has a condition, grant nothing. {instead}"))
        steps.append(note(f"If it has no such role: {_needed(question, action)}"))
        return Diagnosis(reason, _LOOK_FIRST, steps, certain=False)
    is_settled = question.inquiry.reads_azure and not held.has_unknown
    reason = f"{may_not}. It has {held.in_words()}."
    reason += " Contributor leaves out access control." if _lacks_as_contributor(held, action) else ""
    reason += "" if question.inquiry.reads_azure else _NO_GROUPS
    if not is_settled:
        steps = [_listing(caller, question.scope), note(f"If it has no such role: {_needed(question, action)}")]
        return Diagnosis(reason, _LOOK_FIRST, steps, certain=False)
    return _delegating(question, held, reason) if assigns else Diagnosis(reason, _needed(question, action))


def vault_refused(question: Question) -> Diagnosis:
    """ForbiddenByRbac: the caller's data role is missing, or only late."""
    action, resource = question.detail("action"), question.claim.scope
    vault = "/".join(resource.split("/")[:9])
    name = question.detail("vault") or ids.last_segment(vault)
    refusal = (
        f"{_who(question)} may not perform {action or 'the action'} in {f'the vault {name}' if name else 'the vault'}"
    )
    held = _holdings(question, exact_scope(resource), action, is_data=True) if action else None
    if held is None and action and vault != resource:
        held = _holdings(question, exact_scope(vault), action, is_data=True)
    made = _made_over(question, resource, name)
    if held and held.allowing:
        grant = max(held.allowing, key=lambda each: each.name in made)
        origin = f", which this apply made at {made[grant.name]}" if grant.name in made else _since(grant)
        reason = f"{refusal}. It has {held.named(grant)}{origin}, so the grant is live and had not taken effect yet."
        reason += " Or that grant's condition does not allow this." if grant.condition else ""
        return Diagnosis(reason, _WAIT, [note(_ORDER)], not grant.condition, "vault-role-late", grant.id)
    role = _narrowest_for(question, action)
    on_vault = exact_scope(vault) or "VAULT_ID"
    grant_it = ("az", "role", "assignment", "create", "--assignee-object-id", _caller(question) or "OBJECT_ID")
    granting = command("Grant it on this vault alone", *grant_it, "--role", role or "DATA_ROLE", "--scope", on_vault)
    if_none = note(f"If it has none, give it {role or 'the narrowest data role that allows this'} on this vault alone.")
    missing = "it has no data role for this, which Owner and Contributor do not include"
    seen = {each.name for each in question.inquiry.assignments_at(exact_scope(vault)) or ()} if held and made else set()
    unseen = [address for assignment, address in made.items() if assignment not in seen]
    if held and not unseen:
        is_settled = question.inquiry.reads_azure and not held.has_unknown
        reason = f"{refusal}. It has {held.in_words()}: {missing}." + (
            "" if question.inquiry.reads_azure else _NO_GROUPS
        )
        if is_settled:
            steps = [granting, note(_ORDER)]
            return Diagnosis(reason, f"Give it {role or 'a data role'}.", steps, cause="vault-role-missing")
        steps = [_listing(_caller(question), exact_scope(vault)), if_none, note(_ORDER)]
        return Diagnosis(reason, _LOOK_FIRST, steps, False, "vault-role-missing")
    late = f"the grant that this apply made at {unseen[0]}" if unseen else "a role that it got minutes ago"
    causes = [missing, f"{late} has not taken effect yet"][:: -1 if unseen else 1]
    steps = [
        _listing(_caller(question), exact_scope(vault)),
        note(f"If it has {role or 'a data role'} or a wider data role, wait up to 10 minutes and run the apply again."),
        note(_ORDER),
        if_none,
    ]
    reason = f"{refusal}. Most likely {causes[0]}; or {causes[1]}."
    return Diagnosis(reason, _LOOK_FIRST, steps, certain=False)


def vault_policy_refused(question: Question) -> Diagnosis:
    kind, permission, vault = question.detail("kind"), question.detail("permission"), question.detail("vault")
    needed = f"the {kind} permission `{permission}`" if permission else "that permission"
    reason = (
        f"The vault {vault}".rstrip() + f" uses access policies, and none gives {_caller(question) or 'the caller'} "
        f"{needed}. Role assignments have no effect on its data."
    )
    order = note("If the same apply makes the policy, let what needs it depend on the policy.")
    return Diagnosis(reason, f"Add {needed} to that identity's access policy.", [order])


def _with_live_grant(question: Question) -> Question:
    """The error of a delete names only the assignment, and a condition tests its role and principal."""
    name = ids.last_segment(question.detail("target"))
    live = next((each for each in question.inquiry.assignments_at(question.scope) or () if each.name == name), None)
    if live is None:
        return question
    held = replace(question.claim, grant=live.grant, role_id=live.role_id, principal_type=live.principal_type or "")
    return dataclasses.replace(
        question, change=PlannedChange(address=question.address, actions=("delete",), before=held)
    )


def _despite_a_role(question: Question, held: _Holdings, action: str, may_not: str) -> Diagnosis:
    request = _request(question, held.roles, action)
    verdicts = [
        (
            each,
            None
            if each.condition is None
            else not each.condition or conditions.allows(each.condition, action, request),
        )
        for each in held.allowing
    ]
    if free := next((each for each, verdict in verdicts if verdict), None):
        reason = (
            f"{may_not}, although it has {held.named(free)}{_since(free)}, which allows this. Most likely that role "
            "was too new; or the scope does not exist."
        )
        if action.lower() in _ON_ASSIGNMENTS and free.grant.role not in roles.WELL_KNOWN:
            reason += " Or its definition limits the roles that it may assign, as a Data Access Administrator's does."
        return Diagnosis(reason, _WAIT, [note(_ORDER)], certain=False, cause="caller-role-late")
    # The one that comes nearest to allowing it says best what to change.
    blamed = [(each, verdict, _in_the_way(each.condition, action, request)) for each, verdict in verdicts]
    grant, verdict, tested = min(blamed, key=lambda each: (each[1] is False, each[2] != [PRINCIPAL_TYPE], len(each[2])))
    reason = f"{may_not}. It has {held.named(grant)}, "
    shown = Step("note", f"The condition of {grant.id}", grant.condition or "")
    shown = shown if grant.condition else _listing(_caller(question), question.scope)
    is_settled = verdict is False
    if is_settled and tested == [PRINCIPAL_TYPE] and not (request.get(PRINCIPAL_TYPE) or _is_delete(question)):
        types = [each for each in IN_TERRAFORM if _passes(grant, action, {**request, PRINCIPAL_TYPE: each})]
        meaning = question.inquiry.meaning_of(question.principal) if question.principal else None
        actual = meaning.principal_type if meaning else ""
        if types and actual in ("", *types):
            reason += f"under a condition that admits only the type {' or '.join(types)}. The request names none."
            steps = [question.setting("principal_type", hcl.quote(actual or types[0])), shown]
            summary = "Set `principal_type` (azurerm 3.87 or later) to the principal's type. No further role is needed."
            return Diagnosis(reason, summary, steps, cause="caller-condition")
        request = {**request, PRINCIPAL_TYPE: actual}
    what = " or ".join(_TESTED[each] for each in tested) or "the request"
    if is_settled:
        reason += f"under a condition that does not allow {what}."
        steps = [shown, *_meeting_a_condition(question, [each for each in tested if not request.get(each)] or [ROLE])]
    else:
        having = "under a condition" if grant.condition else "which may have a condition"
        reason += f"{having}. Most likely that does not allow {what}; or the role was too new."
        steps = [shown, *_meeting_a_condition(question, tested or list(_TESTED))]
    return Diagnosis(reason, "Meet the condition. Another role is not needed.", steps, is_settled, "caller-condition")


def _passes(held: Assignment, action: str, request: conditions.Attributes) -> bool:
    return conditions.allows(held.condition or "", action, request) is not False


def _in_the_way(condition: str | None, action: str, request: conditions.Attributes) -> list[str]:
    """The attributes that make the condition fail, or else the unknown ones that it tests."""
    tested = [each for each in _TESTED if f":{each}]" in (condition or "").lower()]
    if conditions.allows(condition or "", action, request) is not False:
        return [each for each in tested if each not in request]
    without = {each: {name: value for name, value in request.items() if name != each} for each in tested}
    return [each for each in tested if conditions.allows(condition or "", action, without[each]) is not False] or tested


def _request(question: Question, known_roles: Mapping[str, Role], action: str) -> dict[str, str]:
    """What a condition sees. Of a write that is only the request, not what Azure could look up."""
    claim, is_write = question.claim, action.lower().endswith("/write")
    values = {ROLE: _role_guid(question, known_roles), PRINCIPAL: question.principal}
    request = {name: value for name, value in values.items() if value}
    sent = claim.principal_type or (SERVICE_PRINCIPAL if claim.skips_check and is_write else "")
    # A replacement's text hides the arguments that stay the same.
    is_seen = question.change is not None and not (question.change.abridged and question.change.deletes)
    if sent or (is_write and is_seen and claim.type == claims.ROLE_ASSIGNMENT):
        request[PRINCIPAL_TYPE] = sent
    return request


def _role_guid(question: Question, known_roles: Mapping[str, Role]) -> str:
    name = question.claim.role_name.lower()
    by_name = (guid for guid, role in known_roles.items() if role.name.lower() == name)
    return as_guid(question.claim.grant.role) or next(by_name, "")


def _meeting_a_condition(question: Question, tested: Sequence[str]) -> list[Step]:
    if _is_delete(question):
        return [note(_KEEP_TO_IT)]
    steps = [note(_set_the_type(question))] if PRINCIPAL_TYPE in tested else []
    if list(tested) != [PRINCIPAL_TYPE]:
        steps.append(
            note(
                "Assign only a role and a principal that the condition allows. If this grant is needed as it is, ask "
                "whoever set the condition to make it, or to admit just this. Do not remove the condition."
            )
        )
    return steps


def _is_delete(question: Question) -> bool:
    return question.detail("action").lower().endswith("/delete")


def _set_the_type(question: Question) -> str:
    return f"A condition sees only what is in the request, so set {question.argument('principal_type')} first."


def _needed(question: Question, action: str) -> str:
    if action.lower() in _ON_ASSIGNMENTS:
        return (
            f"Give it {_RBAC_ADMINISTRATOR} on {question.place} alone, with a condition that limits the roles that it "
            "may assign."
        )
    return f"Give it the narrowest role that allows {action or 'the action'}, on {question.place} alone."


def _delegating(question: Question, held: _Holdings, reason: str) -> Diagnosis:
    """The right to assign a role is offered only where that role is known not to assign roles itself."""
    guid = _role_guid(question, held.roles)
    role = held.roles.get(guid)
    if role and role.can_grant:
        summary = f"Whoever may assign {role.name} can take any role there, so have a person make or remove this one."
        return Diagnosis(reason, summary, [note("Then import it, or plan again.")])
    summary = _needed(question, roles.WRITE_ASSIGNMENTS)
    if role is None or role.can_grant is None:
        caution = (
            "The role that it assigns is not known here. If that role can assign roles itself, as Owner can, have a "
            "person make or remove this one assignment instead."
        )
        return Diagnosis(reason, summary, [note(caution)])
    clauses = (
        _ONLY_THIS_ROLE.format(action=action, source=source, role=guid)
        for action, source in ((roles.WRITE_ASSIGNMENTS, "Request"), (roles.DELETE_ASSIGNMENTS, "Resource"))
    )
    words = ("az", "role", "assignment", "create", "--assignee-object-id", _caller(question))
    grant = ("--role", _RBAC_ADMINISTRATOR, "--scope", question.scope)
    condition = ("--condition", " AND ".join(clauses), "--condition-version", "2.0")
    return Diagnosis(
        reason, summary, [command("This lets it assign and remove that one role", *words, *grant, *condition)]
    )


def _lacks_as_contributor(held: _Holdings, action: str) -> bool:
    is_contributor = any(each.grant.role == roles.CONTRIBUTOR for each in held.all)
    return is_contributor and action.lower().startswith("microsoft.authorization/")


def _holdings(question: Question, scope: str, action: str, *, is_data: bool) -> _Holdings | None:
    held = question.inquiry.held_by(_caller(question), scope) if scope and _caller(question) else None
    # An identity that got this far has some role, so files that show none leave something out.
    if held is None or not (held or question.inquiry.reads_azure):
        return None
    known = built_in_roles.with_built_in(question.inquiry.roles_at(scope)[0])
    verdicts = [built_in_roles.allows(known.get(each.grant.role), action, is_data=is_data) for each in held]
    # A condition on an action shows that the role has that action, where its definition is not known.
    allowing = [
        each
        for each, does in zip(held, verdicts, strict=True)
        if does or (does is None and action.lower() in (each.condition or "").lower())
    ]
    return _Holdings(held, known, allowing, None in verdicts)


def _narrowest_for(question: Question, action: str) -> str:
    """A resource reads before it writes, so what it needs is more than the action that failed."""
    address = hcl.without_keys(question.address).split(".")
    writes = question.resource_type.startswith("azurerm_key_vault_") and address[-3:-2] != ["data"]
    fitting = (
        role.name
        for role in built_in_roles.VAULT_ROLES.values()
        if built_in_roles.allows(role, action, is_data=True) and (not writes or role.name.endswith("Officer"))
    )
    return next((name for name in fitting if not name.endswith("Administrator")), "")


def _made_over(question: Question, resource: str, vault: str) -> dict[str, str]:
    """The addresses at which this apply made an assignment that reaches the resource, by the assignment's name."""
    made = (each for each in question.operations if each.verb is Verb.CREATE and ids.is_assignment(each.id))
    return {
        ids.last_segment(each.id): each.address
        for each in made
        if ids.contains(scope := ids.normalize(ids.scope_of(each.id)), ids.normalize(resource))
        or scope.endswith(f"/vaults/{vault.lower()}")
    }


def _since(held: Assignment) -> str:
    return f" since {minute(held.created_on)}" if held.created_on else ""


def _caller(question: Question) -> str:
    return as_guid(question.detail("caller"))


def _who(question: Question) -> str:
    return f"The identity {_caller(question)}" if _caller(question) else "The identity that applies"


def _listing(caller: str, scope: str) -> Step:
    words = ("az", "role", "assignment", "list", "--assignee", caller or "OBJECT_ID", "--scope", scope or "SCOPE")
    return command("See its roles, and their conditions", *words, "--include-inherited", "--include-groups")
