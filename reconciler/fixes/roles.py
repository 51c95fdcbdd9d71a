"""What to do about a finding on a custom role. The reconciler itself never changes a role."""

from collections.abc import Sequence

from reconciler.fixes import blocks
from reconciler.fixes.actions import Action, AddBlocks, Advise, Forget, Remedy, RunTerraform
from reconciler.fixes.blocks import Setting
from reconciler.model import hcl
from reconciler.model.custom_roles import ROLE_DEFINITION, Permissions
from reconciler.model.findings import Finding, Kind

_LISTS = ("actions", "not_actions", "data_actions", "not_data_actions")


def remedy_for_role(finding: Finding) -> Remedy:
    if finding.kind is Kind.ROLE_UNMANAGED:
        return _unmanaged(finding)
    address = next(iter(finding.addresses), "")
    if finding.kind is Kind.ROLE_MISSING:
        drop = Forget(
            address,
            title="Or, if it was deleted on purpose, delete its block and remove it from the state",
            alternative=True,
        )
        return Remedy(
            "Apply again, or drop it from the config.", (RunTerraform(("apply",), title="Create it again"), drop)
        )
    listed: list[Action] = [
        RunTerraform(("plan", f"-target={address}"), title="See what Terraform would do about it"),
        Advise(title="If the plan is empty, the block ignores that part or leaves it out: set it in the block."),
    ]
    if finding.custom_role and finding.custom_role.is_in_state:
        accept = (
            f"Or, if the code has the edit and it was reviewed, close this with `rbac-reconciler ack {finding.id}`."
        )
        return Remedy(
            "Check the code: apply to put the role back, or accept the edit.",
            (listed[0], Advise(title=accept, alternative=True)),
        )
    return Remedy("Review the change: apply to put it back, or change the config to match.", tuple(listed))


def why_not_importable(finding: Finding) -> str | None:
    if not finding.import_id or finding.role_permissions is None or finding.description is None:
        return "the export does not show all of its definition"
    if any(each.condition for each in finding.role_permissions):
        return f"{ROLE_DEFINITION} has no argument for its condition"
    return None


def role_block(finding: Finding, name: str, scope: str = "", meta: Sequence[Setting] = ()) -> str:
    """Exactly as Azure has it: the provider compares order and letter case. `scope` is an expression for its scope."""
    assert finding.custom_role
    scope = scope or hcl.quote(finding.scope)
    arguments = [
        Setting("name", hcl.quote(finding.role_name or "")),
        Setting("role_definition_id", hcl.quote(finding.role_id)),
        Setting("scope", scope),
        *([Setting("description", hcl.quote(finding.description))] if finding.description else []),
    ]
    scopes = [scope if each == finding.scope else hcl.quote(each) for each in finding.custom_role.assignable_scopes]
    permissions = map(_permissions_block, finding.role_permissions or ())
    return blocks.resource_block(
        ROLE_DEFINITION,
        name,
        blocks.aligned(meta),
        blocks.aligned(arguments),
        *permissions,
        _list("assignable_scopes", scopes),
    )


def _unmanaged(finding: Finding) -> Remedy:
    summary = "Adopt it into Terraform, so that a change to it is reviewed."
    if why := why_not_importable(finding):
        return Remedy(summary, (Advise(title=f"Write its block by hand, because {why}."),))
    name = blocks.name_for(finding.role_name, finding.id)
    text = f"{blocks.import_block(f'{ROLE_DEFINITION}.{name}', finding.import_id or '')}\n\n{role_block(finding, name)}"
    where = f"of {finding.likely_stack}" if finding.likely_stack else "that should own it"
    first = [] if finding.certain else [Advise(title="Make sure first that no other state manages it.")]
    return Remedy(summary, (*first, AddBlocks(text, title=f"Add this to the stack {where}")))


def _permissions_block(block: Permissions) -> str:
    lists = [_list(name, list(map(hcl.quote, getattr(block, name)))) for name in _LISTS if getattr(block, name)]
    return blocks.inner_block("permissions", *lists)


def _list(name: str, items: Sequence[str]) -> str:
    return (
        f"{name} = [{items[0]}]"
        if len(items) == 1
        else "\n".join([f"{name} = [", *(f"  {each}," for each in items), "]"])
    )
