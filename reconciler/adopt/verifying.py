"""`adopt --verify`: keeps an edit only if it adds nothing but its imports to the stack's real plan."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from msgspec.structs import replace

from reconciler.adopt.plan_runner import PlanFailedError, PlannedAction, PlanRunner
from reconciler.adopt.principal_lookups import GroupsNamed
from reconciler.adopt.stack_editor import Importable, StackEdit, StackEditor
from reconciler.code.draft import Draft
from reconciler.code.stacks.stack import Stack
from reconciler.model.adoption import Adopted, AdoptionMethod, Assurance, CannotPlaceError, LeftOut

_MOST_PLANS = 4
_Plan = Mapping[str, PlannedAction]


def verified_edit(
    stack: Stack, draft: Draft, grants: Sequence[Importable], groups_named: GroupsNamed, runner: PlanRunner
) -> StackEdit:
    """A grant whose edit fails is tried once more, as a block that refers to nothing, and then left out."""

    @cache
    def before() -> _Plan:
        try:
            return runner.plan(stack, draft)
        except PlanFailedError as error:
            raise CannotPlaceError(
                f"--verify could not plan {stack.folder.name} even without the edit: {error}"
            ) from None

    literal: dict[Importable, str] = {}
    refused: dict[Importable, str] = {}
    by_finding = {each.finding.id: each for each in grants}
    for _ in range(_MOST_PLANS):
        rest = [each for each in grants if each not in refused]
        edit = StackEditor(stack, draft, rest, groups_named).add_grants(literal)
        left_out = [*edit.left_out, *(LeftOut(each.finding, why) for each, why in refused.items())]
        adopted = edit.change.adopted
        faults = _faults(adopted, partial(runner.plan, stack, edit.draft), before) if adopted else {}
        if not faults:
            change = replace(edit.change, adopted=[replace(each, assurance=Assurance.VERIFIED) for each in adopted])
            return StackEdit(change, edit.draft, left_out)
        for each in (each for each in adopted if each.address in faults):
            grant, fault = by_finding[each.finding.id], faults[each.address]
            if grant in literal or each.way is AdoptionMethod.IMPORT:
                refused[grant] = f"--verify refused its edit: {fault}"
            else:
                literal[grant] = f"--verify refused an edit modelled on similar code: {fault}"
    raise CannotPlaceError(f"--verify found a fault in each of {_MOST_PLANS} plans. Adopt fewer grants at once")


def _faults(adopted: Sequence[Adopted], plan: Callable[[], _Plan], before: Callable[[], _Plan]) -> dict[str, str]:
    """By the address of a grant. What cannot be traced to one counts against those that may have caused it."""
    entries = [each for each in adopted if each.way is not AdoptionMethod.BLOCK]
    try:
        after = dict(plan())
    except PlanFailedError as error:
        before()
        return {each.address: str(error) for each in entries or adopted}
    found = {}
    for each in adopted:
        change = after.pop(each.address, None)
        if change is None or change.importing is None or change.importing.id != each.import_id:
            found[each.address] = f"the plan would not import it to {each.address}"
        elif change.actions != ["no-op"]:
            found[each.address] = f"the plan would {' and '.join(change.actions)} {each.address}"
    # The plan without the edit is needed only if this one has more than the imports.
    others = (address for address, change in after.items() if before().get(address) != change)
    if not found and (address := next(others, None)):
        actions = " and ".join(after[address].actions).replace("no-op", "import")
        found = {each.address: f"the plan would also {actions} {address}" for each in entries or adopted}
    return found
