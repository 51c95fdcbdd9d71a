"""Why a plan replaces a grant with itself, and the line that stops it."""

from typing import NamedTuple

from reconciler.fixes import imports
from reconciler.fixes.actions import RunTerraform
from reconciler.fixes.blocks import Setting
from reconciler.fixes.import_actions import reimporting, setting, untagging
from reconciler.fixes.steps import step_of, steps_of
from reconciler.model import hcl, ids, tags
from reconciler.model.claims import Claim, same_condition
from reconciler.model.findings import Fix, Step
from reconciler.model.live import Assignment
from reconciler.model.plans import MASK, UNSEEN, Plan, PlannedChange
from reconciler.model.principal_types import for_terraform


class Cause(NamedTuple):
    name: str
    text: str
    settings: tuple[Setting, ...] = ()
    steps: tuple[Step, ...] = ()


def may_keep_grant(before: Claim, after: Claim) -> bool:
    """Whether all that is known of the new grant is as it was."""
    old, new = before.grant, after.grant
    pairs = ((old.scope, new.scope), (old.role, new.role), (old.principal, new.principal))
    return before.holds is after.holds and all(_may_be_equal(one, other) for one, other in pairs if one and other)


def _may_be_equal(one: str, other: str) -> bool:
    """People type over the same id differently each time, so only what stands before a mask can differ."""
    if MASK not in one + other:
        return one == other
    shorter, longer = sorted((one.partition(MASK)[0], other.partition(MASK)[0]), key=len)
    return longer.startswith(shorter)


def text_shows_same_grant(change: PlannedChange, after: Claim) -> bool:
    """A plan's text hides what stays the same, such as the principal."""
    touched = {*change.forcing, *change.unknown}
    keeps_role = bool(after.grant.role) and MASK not in after.grant.role
    keeps_scope = bool(after.grant.scope) and (MASK not in after.grant.scope or "scope" not in touched)
    return change.abridged and keeps_role and keeps_scope and "principal_id" not in touched and not after.is_azapi


def creates_first(change: PlannedChange) -> bool:
    return change.actions[0] == "create" or "forget" in change.actions


def is_on_purpose(change: PlannedChange, before: Claim, after: Claim) -> bool:
    """A new condition or schedule changes the access itself."""
    if change.importing or creates_first(change):
        return False
    return _changes_condition(change, before, after) or "schedule" in change.forcing


def _changes_condition(change: PlannedChange, before: Claim, after: Claim) -> bool:
    if "condition" in change.unknown:
        return False
    if change.updates or imports.is_secret(after.condition):
        return "condition" in change.forcing
    return not same_condition(before.condition, after.condition)


def causes_of(change: PlannedChange, before: Claim, after: Claim, plan: Plan, store: str) -> list[Cause]:
    forcing = change.forcing or _differing(change, before, after)
    left_out = {"condition_version"} if "condition" in forcing else set()
    if not change.importing:
        # These changes are wanted. Only their order is wrong.
        left_out |= {"schedule", "condition"} if _changes_condition(change, before, after) else {"schedule"}
    found = [_cause(name, change, before, after, plan, store) for name in forcing if name not in left_out]
    if change.reason == "replace_because_tainted":
        untaint = step_of(RunTerraform(("untaint", change.address), title="If the assignment is sound, clear the mark"))
        found.append(Cause("tainted", "it is marked as tainted", steps=(untaint,)))
    elif change.reason in ("replace_by_request", "replace_by_triggers"):
        how = "-replace" if change.reason == "replace_by_request" else "replace_triggered_by"
        found.append(Cause("requested", f"`{how}` asks for it", steps=(Step("note", f"Leave `{how}` out."),)))
    if "forget" in change.actions:
        note = Step("note", "Take `destroy = false` off this resource.")
        found.append(Cause("forgotten", "the old one stays live, so the new one fails with 409", steps=(note,)))
    elif creates_first(change):
        note = Step(
            "note", "Take `create_before_destroy` off this resource and off all that depends on it: it is inherited."
        )
        found.append(
            Cause("create-before-destroy", "the new one is created first, which fails with 409", steps=(note,))
        )
    return found


def fix_for(before: Claim, after: Claim, causes: list[Cause]) -> Fix:
    if not causes:
        return Fix("Give the whole block of the plan, or run `check` on its JSON: this does not show what forces it.")
    steps = [step for cause in causes for step in cause.steps]
    settings = dict.fromkeys(each for cause in causes for each in cause.settings)
    edits = steps_of(setting(after.address, [*settings, *imports.skip_difference(after, before)]))
    return Fix("Remove the cause, and the plan leaves the assignment alone.", (*edits, *steps))


def _cause(name: str, change: PlannedChange, before: Claim, after: Claim, plan: Plan, store: str) -> Cause:
    if _was_not_read(name, change, before, after):
        note = Step("note", f"Compare both values of `{name}` in the plan itself. If they differ, it is a real change.")
        return Cause("other", f"its `{name}` changes, and the text does not show how", steps=(note,))
    if name == "name":
        pinned = (Setting(name, hcl.quote(before.name)),)
        if name in change.unknown:
            return Cause("random-name", "its name is random, or unknown until apply", pinned)
        return Cause("name", "its name changes", pinned)
    if _is_unknown(change, name):
        return _unknown(name, change, plan)
    if name in ("scope", "parent_id"):
        return _scope(name, before, after)
    if name == "role_definition_id" and before.role_id:
        by_case = before.role_id.lower() == after.role_id.lower()
        text = "its role id differs only in " + ("letter case" if by_case else "the /subscriptions prefix")
        return Cause("letter-case" if by_case else "role-id-prefix", text, (Setting(name, hcl.quote(before.role_id)),))
    if name == "principal_id" and MASK in before.grant.principal + after.grant.principal:
        note = Step("note", "Compare the two principal ids in the plan itself. If they differ, this is a real change.")
        return Cause("other", "its principal id changes, and is masked", steps=(note,))
    if name == "principal_id":
        spelled = hcl.quote(before.miscased_principal or before.grant.principal)
        return Cause("letter-case", "its principal id differs only in letter case", (Setting(name, spelled),))
    if name == "description":
        return _description(before, after, store)
    if name in ("condition", "condition_version"):
        how = "is not the live one" if _changes_condition(change, before, after) else "is written differently"
        return Cause("condition", f"its condition {how}", tuple(imports.condition_of(as_holder(before))))
    if name == "principal_type" and before.principal_type:
        value = imports.literal(for_terraform(before.principal_type))
        return Cause("other", "its `principal_type` differs", (Setting(name, value),))
    return Cause("other", f"its `{name}` differs", (Setting(name),))


def _was_not_read(name: str, change: PlannedChange, before: Claim, after: Claim) -> bool:
    if name == "name":
        return not before.name
    pairs = {
        "scope": (before.scope, after.scope),
        "parent_id": (before.scope, after.scope),
        "role_definition_id": (before.role_id, after.role_id),
        "principal_id": (before.grant.principal, after.grant.principal),
    }
    return name not in change.unknown and not all(pairs.get(name, ()))


def _is_unknown(change: PlannedChange, name: str) -> bool:
    return name in change.unknown and name not in ("condition_version", "schedule")


def _unknown(name: str, change: PlannedChange, plan: Plan) -> Cause:
    # azapi keeps the role and the principal in its body, and replaces through a copy of them.
    arguments = (name, "body") if name.startswith("replace_triggers") else (name,)
    references = [each for argument in arguments for each in (change.references or {}).get(argument, ())]
    read = next((each for each in references if each in plan.deferred_reads), None)
    if read is None and _may_hide_a_read(references):
        read = _deferred_beside(change.address, plan)
    if read is None:
        origin = f", from {references[0]}" if references else ""
        note = Step("note", f"If `{name}` will stay the same, take it from something that is known at plan time.")
        return Cause("unknown-value", f"its `{name}` is unknown until apply{origin}", steps=(note,))
    if waiting := sorted(module for module in plan.dependent_modules if read.startswith(f"{module}.")):
        advice = f"Take `depends_on` off the call of {waiting[0]}"
    else:
        advice = f"Take `depends_on` and references to changing resources off {read}"
    note = Step("note", f"{advice}, or pass the id in as a value instead of reading {read}.")
    text = f"its `{name}` comes from {read}, which is read only during the apply"
    return Cause("deferred-data-source", text, steps=(note,))


def _may_hide_a_read(references: list[str]) -> bool:
    """A plan does not show what a local is set from."""
    return not references or any("local" in each.split(".") for each in references)


def _deferred_beside(address: str, plan: Plan) -> str | None:
    """A deferred data source in the resource's own module, or in one around it that has `depends_on`."""
    block = hcl.without_keys(address)
    own_module = "".join(f"{part}." for part in block.split(".")[:-2])
    lookups = [f"{module}." for module in plan.dependent_modules if block.startswith(f"{module}.")]
    return next(
        (each for each in sorted(plan.deferred_reads) if each.startswith((f"{own_module}data.", *lookups))), None
    )


def _scope(name: str, before: Claim, after: Claim) -> Cause:
    text = f"its scope is spelled {after.scope}, where Azure has {before.scope}"
    if not ids.has_malformed_group_prefix(before.scope):
        return Cause("letter-case", text, (Setting(name, hcl.quote(before.scope)),))
    return Cause(
        "letter-case",
        f"its state has the scope as {before.scope}",
        steps=steps_of(reimporting(before, as_holder(before))),
    )


def _description(before: Claim, after: Claim, store: str) -> Cause:
    untagged = tags.without_tag(before.description) or ""
    is_same = untagged == after.description and not imports.is_secret(untagged)
    settings = () if is_same else (Setting("description", imports.literal(untagged)),)
    if tags.is_tagged(before.description):
        untag = steps_of(untagging(as_holder(before)), store)
        return Cause("tag", "its description has the reconciler's tag", settings, untag)
    return Cause("description", "its description differs, which replaces it before azurerm 5.2", settings)


def _differing(change: PlannedChange, before: Claim, after: Claim) -> tuple[str, ...]:
    """For plans that do not say what forces the replacement: azapi's own triggers, and Terraform before 0.15."""
    if change.reason not in ("", "replace_because_cannot_update"):
        return ()
    scope = "parent_id" if after.is_azapi else "scope"
    differs = {
        "name": after.name != before.name and (bool(after.name) or after.is_azapi),
        scope: after.scope != before.scope,
        "role_definition_id": bool(after.role_id) and after.role_id.lower() != before.role_id.lower(),
        "principal_id": not after.is_azapi
        and (not after.grant.principal or after.miscased_principal != before.miscased_principal),
        "description": not after.is_azapi
        and after.description != before.description
        and (after.description != UNSEEN or "description" in change.unknown),
    }
    return tuple(name for name, does in differs.items() if does and not _was_not_read(name, change, before, after))


def as_holder(claim: Claim) -> Assignment:
    """The assignment as the plan's refresh saw it."""
    return Assignment(
        ids.id_at(claim.scope, claim.name),
        claim.name,
        claim.grant,
        claim.scope,
        claim.role_id,
        claim.principal_type or None,
        claim.description,
        claim.condition,
        claim.condition_version,
    )
