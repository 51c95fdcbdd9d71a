"""Turns actions into steps to paste: HCL, and commands for bash and PowerShell."""

from collections.abc import Iterable
from typing import assert_never

from msgspec import UNSET
from msgspec.structs import replace

from reconciler.fixes import actions, blocks, imports
from reconciler.fixes.actions import Action, Remedy
from reconciler.fixes.remedies import RESCAN_FIRST, remedy_for
from reconciler.model import hcl, shell
from reconciler.model.findings import Finding, Fix, Step


def with_fix(finding: Finding, store: str = "", remedy: Remedy | None = None) -> Finding:
    """The finding as it is shown. `store` is for the commands, and empty where there is none."""
    if remedy is None and finding.basis is UNSET:
        return finding if finding.certain else replace(finding, fix=_without_removal(finding.fix))
    return replace(finding, fix=fix_of(remedy or remedy_for(finding), store), basis=UNSET)


def fix_of(remedy: Remedy, store: str = "") -> Fix:
    return Fix(remedy.summary, steps_of(remedy.actions, store))


def steps_of(listed: Iterable[Action], store: str = "") -> tuple[Step, ...]:
    possible = (each for each in listed if store or not (isinstance(each, actions.Delete) and each.makes_way))
    return tuple(step_of(each, store) for each in possible)


def step_of(action: Action, store: str = "") -> Step:
    step = _step(action, store)
    return replace(step, alternative=True) if action.alternative else step


def command(title: str, *words: str, alternative: bool = False) -> Step:
    bash, powershell = shell.bash(*words), shell.powershell(*words)
    return Step("command", title, bash, powershell if powershell != bash else None, alternative)


def _step(action: Action, store: str) -> Step:
    title = action.title
    match action:
        case actions.Advise(values):
            return Step("note", title, blocks.aligned(values))
        case actions.SetArguments():
            return _edit(action)
        case actions.Import(address, identifier, as_block):
            if as_block:
                return Step("hcl", title, blocks.import_block(address, identifier))
            return command(title, "terraform", "import", address, identifier)
        case actions.Declare():
            return Step("hcl", title, _declaration(action))
        case actions.AddBlocks(text):
            return Step("hcl", title, text)
        case actions.Forget(address):
            return command(title, "terraform", "state", "rm", address)
        case actions.Move(source, destination, as_block):
            if as_block:
                return Step("hcl", title, blocks.moved_block(source, destination))
            return command(title, "terraform", "state", "mv", source, destination)
        case actions.RunTerraform(arguments):
            return command(title, "terraform", *arguments)
        case actions.Untag(finding_id):
            return command(title, *shell.own_words(store, "untag", finding_id))
        case actions.Delete(finding_id, assignment_id):
            return command(title, *deletion_words([finding_id], [assignment_id], store))
        case _:
            assert_never(action)


def deletion_words(finding_ids: list[str], assignment_ids: list[str], store: str) -> tuple[str, ...]:
    if store:
        return shell.own_words(store, "remove", *finding_ids)
    return ("az", "role", "assignment", "delete", "--ids", *assignment_ids)


def _declaration(action: actions.Declare) -> str:
    arguments = blocks.aligned(imports.arguments_for(action.type, action.live, action.description))
    lifecycle = blocks.lifecycle_block(imports.to_be_ignored(action.type, action.live))
    resource = blocks.resource_block(action.type, action.name, f"{arguments}\n{lifecycle}" if lifecycle else arguments)
    return f"{blocks.import_block(f'{action.type}.{action.name}', action.id)}\n\n{resource}"


def _edit(action: actions.SetArguments) -> Step:
    address, settings = action.address, action.settings
    block = hcl.without_keys(address)
    valued = [setting for setting in settings if setting.value]
    lines = blocks.aligned(valued).split("\n") if valued else []
    if block == address or not valued:
        is_shared = valued and address.startswith("module.")
        how = " (through a variable, if other calls share the module)" if is_shared else ""
        title = f"Set this in the block of {block}{how}"
        ignored = [setting.name for setting in settings if not setting.value]
    else:
        # A literal value would reach the block's other instances, and replace those instead.
        title = f"Give this one instance the values in the comment, or add this to the block of {block}"
        lines, ignored = [f"# {line}" for line in lines], [setting.name for setting in settings]
    title += " (a block can have only one `lifecycle`)" if ignored else ""
    lines += [blocks.lifecycle_block(ignored)] if ignored else []
    return Step("edit", f"{action.title} {title}".lstrip(), "\n".join(lines))


def _without_removal(fix: Fix) -> Fix:
    """For a fix that store format 1 kept as text."""
    removals = (shell.own_command("", "remove"), "az role assignment delete")
    steps = [step for step in fix.steps if not step.text.startswith(removals)]
    return fix if len(steps) == len(fix.steps) else Fix(fix.summary, (step_of(RESCAN_FIRST), *steps))
