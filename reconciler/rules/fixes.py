"""The fix for each kind of finding, as steps to paste."""

import re
from collections.abc import Iterator, Sequence

from reconciler.model import claims, hcl, ids, shell, tags
from reconciler.model.claims import Claim, same_condition
from reconciler.model.findings import Fix, Step
from reconciler.model.live import Assignment, Holder, Schedule
from reconciler.model.plans import SECRET, UNSEEN
from reconciler.rules import imports
from reconciler.rules.describe import placed
from reconciler.rules.imports import Setting

MEND_FIRST = Step("note", "Mend the gaps and scan again before you act: what could not be read may own it.")
PLAN_FIRST = "Run `terraform plan` before you apply: it must destroy nothing."


def command(title: str, *words: str, alternative: bool = False) -> Step:
    bash, powershell = shell.bash(*words), shell.powershell(*words)
    return Step("command", title, bash, powershell if powershell != bash else None, alternative)


def own_command(title: str, store: str, *words: str, alternative: bool = False) -> Step:
    return command(title, *shell.own_words(store, *words), alternative=alternative)


def removal(title: str, holder: Holder, finding_id: str, store: str, *, alternative: bool = False) -> Step:
    if isinstance(holder, Schedule):
        return Step("note", "Or end it in Privileged Identity Management." if alternative else "End it in PIM.")
    if store:
        return own_command(title, store, "remove", finding_id, alternative=alternative)
    return command(title, "az", "role", "assignment", "delete", "--ids", holder.id, alternative=alternative)


def without_removal(fix: Fix) -> Fix:
    """For a finding that is not certain."""
    removals = (shell.own_command("", "remove"), "az role assignment delete")
    steps = [step for step in fix.steps if not step.text.startswith(removals)]
    return fix if len(steps) == len(fix.steps) else Fix(fix.summary, (MEND_FIRST, *steps))


def forget(claim: Claim, title: str, *, alternative: bool = False) -> Step:
    return command(title, "terraform", "state", "rm", claim.address, alternative=alternative)


def untag(holder: Holder, store: str) -> list[Step]:
    tagged = tags.tagged_finding(holder.description) if isinstance(holder, Assignment) else None
    title = "Take the reconciler's tag off first, or Terraform will replace the assignment"
    return [own_command(title, store, "untag", tagged)] if tagged else []


def reimport(claim: Claim, holder: Holder) -> list[Step]:
    """For a state whose own spelling of an id is wrong."""
    identifier = imports.import_id(holder, claim)
    if identifier is None:
        return []
    return [
        forget(claim, "The state has the wrong spelling too, so forget the assignment"),
        command(
            "And import it again, which leaves it as it is in Azure", "terraform", "import", claim.address, identifier
        ),
    ]


def config_change(address: str, settings: Sequence[Setting]) -> list[Step]:
    if not settings:
        return []
    block = hcl.without_keys(address)
    valued = [setting for setting in settings if setting.value]
    lines = imports.aligned(valued).split("\n") if valued else []
    if block == address or not valued:
        shared = " (through a variable, if other calls share the module)" if valued and _in_module(address) else ""
        title = f"Set this in the block of {block}{shared}"
        ignored = [setting.name for setting in settings if not setting.value]
    else:
        # A literal value would reach the block's other instances, and replace those instead.
        title = f"Give this one instance the values in the comment, or add this to the block of {block}"
        lines, ignored = [f"# {line}" for line in lines], [setting.name for setting in settings]
    title += " (a block can have only one `lifecycle`)" if ignored else ""
    return [Step("edit", title, "\n".join([*lines, *imports.ignoring(ignored)]))]


def _in_module(address: str) -> bool:
    return address.startswith("module.")


def import_steps(wanted: Claim, holder: Holder, *, name_is_set: bool | None, import_blocks: bool = True) -> list[Step]:
    """`name_is_set` is None where only a state or a log is at hand, which cannot tell."""
    identifier = imports.import_id(holder, wanted)
    if identifier is None:
        return [
            Step("note", f"{wanted.type} cannot import this. Use an azurerm resource for it, or remove the holder.")
        ]
    steps = config_change(wanted.address, imports.differences(wanted, holder, name_is_set=bool(name_is_set)))
    steps += _cautions(wanted, holder, name_is_set)
    words, plan_first = ("terraform", "import", wanted.address, identifier), Step("note", PLAN_FIRST)
    if not import_blocks:
        return [*steps, command("Import it", *words), plan_first]
    block = Step("hcl", "Add this to the root module", imports.import_block(wanted.address, identifier))
    older = command("Before Terraform 1.5, this command takes the import block's place", *words, alternative=True)
    return [*steps, block, plan_first, older]


def _cautions(wanted: Claim, holder: Holder, name_is_set: bool | None) -> Iterator[Step]:
    if imports.is_unseen(wanted) and not wanted.is_azapi:
        title = "The config was not seen. Where its block sets any of these, it has to have the same value"
        yield Step("note", title, imports.aligned(imports.live_values(holder)))
    elif wanted.condition in (UNSEEN, SECRET):
        yield Step("note", "The condition that Terraform wanted was not seen: compare it with the live one first.")
    elif not same_condition(wanted.condition, holder.condition):
        yield Step("note", "The live condition is not the one that Terraform wanted: review it first.")
    if wanted.is_pim:
        yield Step("note", _PIM_IMPORT)
    elif name_is_set is None and not wanted.is_azapi:
        yield Step("note", f"If the block sets `name`, set it to {hcl.quote(ids.last_segment(holder.id))}.")


_PIM_IMPORT = (
    "The live schedule stays as it is: take `ignore_changes` out when you mean to renew it. If the import says that "
    "the object does not exist, that is a known fault of older providers: upgrade azurerm, and do not revoke it."
)


def adoption(holder: Holder, role_name: str | None, finding_id: str, *, time_bound: bool) -> tuple[str, Step]:
    """The import id, and the blocks that bring an unmanaged holder under Terraform."""
    if isinstance(holder, Schedule):
        resource_type = claims.PIM_ACTIVE if time_bound else claims.PIM_ELIGIBLE
    else:
        is_marketplace = holder.grant.scope == ids.MARKETPLACE.lower()
        resource_type = claims.MARKETPLACE_ASSIGNMENT if is_marketplace else claims.ROLE_ASSIGNMENT
    words = re.sub("[^a-z0-9]+", "_", (role_name or "").lower()).lstrip("_0123456789")[:40].rstrip("_")
    name, identifier = f"{words or 'grant'}_{finding_id}", imports.import_id(holder) or ""
    description = tags.without_tag(holder.description) if isinstance(holder, Assignment) else None
    blocks = (
        imports.import_block(f"{resource_type}.{name}", identifier),
        imports.resource_block(resource_type, name, holder, description),
    )
    return identifier, Step("hcl", "Add this to the stack that should own it", "\n\n".join(blocks))


def one_owner(claimants: Sequence[Claim], keeper: Claim) -> Fix:
    steps = [Step("note", f"Keep {placed(keeper)}, and delete the other blocks or keys.")]
    steps += [
        forget(claim, f"In {claim.state}, forget it first, or the next apply deletes the grant for both")
        for claim in claimants
        if claim.is_in_state and (claim.address, claim.state) != (keeper.address, keeper.state)
    ]
    if not any(claim.is_in_state for claim in claimants):
        steps.append(Step("note", "If keys are built from ids, pass the ids through lower() before de-duplicating."))
    return Fix("Give the grant one owner. Do not import it: either owner could then delete it.", tuple(steps))


def recreate(claim: Claim, *, expired: bool) -> Fix:
    first = (
        Step("note", "Give it a new schedule in the config, and apply.")
        if expired
        else command("Create it again", "terraform", "apply")
    )
    drop = forget(claim, "Or, if it was removed on purpose, delete its block and forget it", alternative=True)
    return Fix(f"{'Renew it' if expired else 'Apply again'}, or drop it from the config.", (first, drop))


def review(claim: Claim, holder: Holder) -> Fix:
    steps = [command("See what Terraform would do about it", "terraform", "plan", f"-target={claim.address}")]
    if holder.grant == claim.grant and not claim.is_azapi:
        kept = [each for each in imports.differences(claim, holder, name_is_set=False) if "condition" in each.name]
        steps += [
            Step(step.type, f"Or keep the live condition. {step.title}", step.text, alternative=True)
            for step in config_change(claim.address, kept)
        ]
    return Fix("Review the change: apply to put it back, or change the config to match.", tuple(steps))
