"""The actions that bring a live assignment under Terraform, and never destroy it on the way."""

from collections.abc import Iterator, Sequence

from reconciler.fixes import imports
from reconciler.fixes.actions import Action, Advise, Declare, Forget, Import, SetArguments, Untag
from reconciler.fixes.blocks import Setting, name_for
from reconciler.model import claims, hcl, ids, tags
from reconciler.model.claims import Claim, same_condition
from reconciler.model.import_ids import import_id
from reconciler.model.live import Assignment, LiveGrant, Schedule
from reconciler.model.plans import Hidden

PLAN_FIRST = "Run `terraform plan` before you apply: it must destroy nothing."
# https://github.com/hashicorp/terraform-provider-azurerm/issues/23111
_PIM_IMPORT = (
    "The live schedule stays as it is: take `ignore_changes` out when you mean to renew it. If the import says that "
    "the object does not exist, that is a known fault of older providers: upgrade azurerm, and do not revoke it."
)


def untagging(live: LiveGrant) -> list[Action]:
    tagged = tags.tagged_finding(live.description) if isinstance(live, Assignment) else None
    title = "Take the reconciler's tag off first, or Terraform will replace the assignment"
    return [Untag(tagged, title=title)] if tagged else []


def setting(address: str, settings: Sequence[Setting]) -> list[Action]:
    return [SetArguments(address, tuple(settings))] if settings else []


def reimporting(claim: Claim, live: LiveGrant) -> list[Action]:
    """For a state whose own spelling of an id is wrong."""
    identifier = import_id(live, claim)
    if identifier is None:
        return []
    return [
        *setting(claim.address, imports.skip_difference(claim)),
        Forget(claim.address, title="The state has the wrong spelling too, so remove the assignment from the state"),
        Import(
            claim.address, identifier, as_block=False, title="And import it again, which leaves it as it is in Azure"
        ),
    ]


def importing(wanted: Claim, live: LiveGrant, *, name_is_set: bool | None, import_blocks: bool = True) -> list[Action]:
    """Into a block that exists. `name_is_set` is None where that cannot be told."""
    address, identifier = wanted.address, import_id(live, wanted)
    if identifier is None:
        return [
            Advise(
                title=f"{wanted.type} cannot import this. Use an azurerm resource for it, "
                "or remove the existing assignment."
            )
        ]
    differences = imports.differences(wanted, live, name_is_set=bool(name_is_set))
    first = setting(address, [*differences, *imports.skip_difference(wanted)])
    first += _cautions(wanted, live, name_is_set)
    if not import_blocks:
        return [*first, Import(address, identifier, as_block=False, title="Import it"), Advise(title=PLAN_FIRST)]
    older = "Before Terraform 1.5, this command takes the import block's place"
    return [
        *first,
        Import(address, identifier, title="Add this to the root module"),
        Advise(title=PLAN_FIRST),
        Import(address, identifier, as_block=False, title=older, alternative=True),
    ]


def type_for(live: LiveGrant, *, time_bound: bool) -> str:
    if isinstance(live, Schedule):
        return claims.PIM_ACTIVE if time_bound else claims.PIM_ELIGIBLE
    return claims.MARKETPLACE_ASSIGNMENT if live.grant.scope == ids.MARKETPLACE.lower() else claims.ROLE_ASSIGNMENT


def declaring(live: LiveGrant, role_name: str | None, finding_id: str, *, time_bound: bool) -> Declare:
    resource_type = type_for(live, time_bound=time_bound)
    description = tags.without_tag(live.description) if isinstance(live, Assignment) else None
    name, title = name_for(role_name, finding_id), "Add this to the stack that should own it"
    return Declare(resource_type, name, import_id(live) or "", live, description, title=title)


def _cautions(wanted: Claim, live: LiveGrant, name_is_set: bool | None) -> Iterator[Action]:
    if imports.is_unseen(wanted) and not wanted.is_azapi:
        title = "Check the resource block. If it sets any of these arguments, they must have these values"
        yield Advise(tuple(imports.live_values(live)), title=title)
        if not wanted.is_pim:
            yield Advise(title=f"If the block sets `{claims.SKIP_CHECK}`, put that under `ignore_changes`.")
    elif wanted.condition in tuple(Hidden):
        yield Advise(title="First check that the condition in your code is the same as the live one.")
    elif not same_condition(wanted.condition, live.condition):
        yield Advise(title="The live condition is not the one that Terraform wanted: review it first.")
    if wanted.is_pim:
        yield Advise(title=_PIM_IMPORT)
    elif name_is_set is None and not wanted.is_azapi:
        yield Advise(title=f"If the block sets `name`, set it to {hcl.quote(ids.last_segment(live.id))}.")
