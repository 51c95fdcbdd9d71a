"""What to do about each kind of finding that a scan gives."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from reconciler.fixes import imports
from reconciler.fixes.actions import Action, Advise, Delete, Forget, Remedy, RunTerraform, SetArguments
from reconciler.fixes.import_actions import declaring, importing, untagging
from reconciler.fixes.roles import remedy_for_role
from reconciler.model.basis import FixFacts
from reconciler.model.claims import Claim
from reconciler.model.findings import Finding, Kind
from reconciler.model.live import LiveGrant, Schedule
from reconciler.model.text import minute
from reconciler.rules.describe import placed

RESCAN_FIRST = Advise(
    title="Fix the read errors and scan again before you act: something that could not be read may manage it."
)
_DUPLICATE = "Azure lists this grant twice, and importing both would give it two owners."
_MAKING_WAY = {
    Kind.REPLACED: "Or delete it and create it again under the name in the state (access is briefly lost)",
    Kind.BLOCKS_CREATE: "Or delete it so that the next apply can create it (access is lost until then)",
}


def remedy_for(finding: Finding) -> Remedy:
    if finding.custom_role:
        return remedy_for_role(finding)
    if (
        not isinstance(basis := finding.basis, FixFacts)
        or finding.kind not in _REMEDIES
        or not _fits(basis, finding.kind)
    ):
        return Remedy("Review it.")
    if not finding.certain and not finding.protected:
        # The ledger keeps a finding that a later scan could not confirm.
        basis = replace(basis, is_settled=False)
    return _REMEDIES[finding.kind](finding, basis)


def deleting(title: str, live: LiveGrant, finding_id: str, *, alternative: bool = False) -> Action:
    if isinstance(live, Schedule):
        return Advise(title="Or end it in Privileged Identity Management." if alternative else "End it in PIM.")
    return Delete(finding_id, live.id, title=title, alternative=alternative)


def for_double_claim(claimants: Sequence[Claim], keeper: Claim) -> Remedy:
    listed: list[Action] = [Advise(title=f"Keep {placed(keeper)}, and delete the other blocks or keys.")]
    listed += [
        Forget(
            claim.address,
            title=f"In {claim.state}, remove it from the state first, or the next apply deletes the grant for both",
        )
        for claim in claimants
        if claim.is_in_state and (claim.address, claim.state) != (keeper.address, keeper.state)
    ]
    if not any(claim.is_in_state for claim in claimants):
        listed.append(Advise(title="If keys are built from ids, pass the ids through lower() before de-duplicating."))
    return Remedy("Give the grant one owner. Do not import it: either owner could then delete it.", tuple(listed))


def for_missing(claim: Claim, *, expired: bool) -> Remedy:
    renew = Advise(title="Give it a new schedule in the config, and apply.")
    drop = Forget(
        claim.address,
        title="Or, if it was removed on purpose, delete its block and remove it from the state",
        alternative=True,
    )
    first = renew if expired else RunTerraform(("apply",), title="Create it again")
    return Remedy(f"{'Renew it' if expired else 'Apply again'}, or drop it from the config.", (first, drop))


def for_altered(claim: Claim, live: LiveGrant) -> Remedy:
    listed: list[Action] = [
        RunTerraform(("plan", f"-target={claim.address}"), title="See what Terraform would do about it")
    ]
    if live.grant == claim.grant and not claim.is_azapi:
        kept = tuple(each for each in imports.differences(claim, live, name_is_set=False) if "condition" in each.name)
        if kept:
            listed.append(SetArguments(claim.address, kept, title="Or keep the live condition.", alternative=True))
    return Remedy("Review the change: apply to put it back, or change the config to match.", tuple(listed))


def _fits(basis: FixFacts, kind: Kind) -> bool:
    """A damaged row of the ledger must not hide the other findings."""
    needs_claims = kind in (*_MAKING_WAY, Kind.DOUBLE_CLAIM, Kind.MISSING, Kind.ALTERED)
    needs_holder = kind not in (Kind.DOUBLE_CLAIM, Kind.MISSING)
    return (not needs_claims or 0 <= basis.keeper < len(basis.claims)) and (not needs_holder or bool(basis.holder))


def _collision(finding: Finding, basis: FixFacts) -> Remedy:
    live, wanted = _live(basis), basis.claims[0]
    if basis.assignment and basis.schedule:
        until = f" ends at {minute(basis.schedule.ends)}" if basis.schedule.ends else " ends"
        return Remedy(f"PIM grants this access for now. Do not import it: apply after it{until}, or end it in PIM.")
    listed = [*([] if finding.certain else [RESCAN_FIRST]), *untagging(live)]
    if finding.kind is Kind.REPLACED:
        listed.append(
            Forget(
                wanted.address, title=f"In the stack of {wanted.state}, remove the deleted assignment from the state"
            )
        )
    listed += importing(wanted, live, name_is_set=basis.name_is_set, import_blocks=basis.has_import_blocks)
    if basis.assignment and basis.is_settled and not finding.protected:
        listed.append(Delete(finding.id, live.id, makes_way=True, title=_MAKING_WAY[finding.kind], alternative=True))
    copies = (
        "Azure lists another for the same grant"
        if basis.has_twin
        else "It is the only copy, so deleting it takes access away"
    )
    return Remedy(f"Import the live assignment. {copies}.", tuple(listed))


def _orphaned(finding: Finding, basis: FixFacts) -> Remedy:
    if not basis.claims:
        return Remedy("Remove it, unless the principal is to be restored.", (_removal(finding, basis),))
    advice = f"Delete {placed(basis.claims[0])} from the config, or give it the new principal, and apply."
    return Remedy("Remove it through Terraform.", (Advise(title=advice),))


def _redundant(finding: Finding, basis: FixFacts) -> Remedy:
    if basis.is_spare_twin:
        return Remedy(f"Remove it. {_DUPLICATE}", (_removal(finding, basis),))
    adoption = replace(_adoption(finding, basis), title="Or adopt it, if it is the wider grant that should go")
    instead = (replace(each, alternative=True) for each in (*untagging(_live(basis)), adoption))
    return Remedy("Remove it: the wider grant gives the same access.", (_removal(finding, basis), *instead))


def _unmanaged(finding: Finding, basis: FixFacts) -> Remedy:
    if basis.is_spare_twin:
        return Remedy(f"Adopt the other assignment, and then remove or exempt this one. {_DUPLICATE}")
    listed = [*untagging(_live(basis)), _adoption(finding, basis)]
    if not basis.is_settled:
        listed.insert(0, RESCAN_FIRST)
    elif not finding.protected:
        listed.append(deleting("Or remove it, if nobody needs this access", _live(basis), finding.id, alternative=True))
    return Remedy("Adopt it into Terraform, or exempt it in the settings.", tuple(listed))


def _adoption(finding: Finding, basis: FixFacts) -> Action:
    is_time_bound = bool(basis.assignment and basis.schedule)
    action = declaring(basis.schedule or _live(basis), finding.role_name, finding.id, time_bound=is_time_bound)
    return replace(action, title=f"Add this to the stack of {finding.likely_stack}") if finding.likely_stack else action


def _removal(finding: Finding, basis: FixFacts) -> Action:
    if finding.protected:
        return Advise(title=f"The reconciler will not remove it, because {finding.protected}.")
    # Without a store the command is the Azure CLI's, which has no gate.
    return deleting("Remove it", _live(basis), finding.id) if basis.is_settled else RESCAN_FIRST


def _live(basis: FixFacts) -> LiveGrant:
    assert basis.holder
    return basis.holder


_REMEDIES: Mapping[Kind, Callable[[Finding, FixFacts], Remedy]] = {
    Kind.REPLACED: _collision,
    Kind.BLOCKS_CREATE: _collision,
    Kind.ORPHANED: _orphaned,
    Kind.REDUNDANT: _redundant,
    Kind.UNMANAGED: _unmanaged,
    Kind.BYPASSES_PIM: lambda finding, basis: Remedy(
        "Remove the permanent assignment, so that the role has to be activated in PIM.", (_removal(finding, basis),)
    ),
    Kind.DOUBLE_CLAIM: lambda _, basis: for_double_claim(basis.claims, basis.claims[basis.keeper]),
    Kind.MISSING: lambda _, basis: for_missing(basis.claims[0], expired=basis.has_expired),
    Kind.ALTERED: lambda _, basis: for_altered(basis.claims[0], _live(basis)),
}
