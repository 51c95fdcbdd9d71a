"""Predicts from a plan what its apply will run into."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property

from msgspec.structs import replace

from reconciler.fixes import imports
from reconciler.fixes.actions import Action, Advise, Forget, Remedy
from reconciler.fixes.blocks import Setting, aligned
from reconciler.fixes.import_actions import reimporting, setting
from reconciler.fixes.remedies import remedy_for
from reconciler.fixes.steps import fix_of, steps_of, with_fix
from reconciler.model import claims, hcl, ids
from reconciler.model.claims import Claim, ClaimType
from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding, Fix, Kind, Step
from reconciler.model.ids import Grant
from reconciler.model.live import Assignment, LiveGrant
from reconciler.model.plans import MASK, Plan, PlannedChange
from reconciler.review import replacements
from reconciler.review.apply_errors.diagnosis import finding_of
from reconciler.review.apply_errors.predictions import Prediction
from reconciler.review.moves import Moves
from reconciler.review.own_state import of_other_states
from reconciler.review.survey import Survey
from reconciler.rules.collisions import collision
from reconciler.rules.describe import describe, placed
from reconciler.rules.evidence import Evidence
from reconciler.rules.finding_maker import double_claim, owners_among

# An eligibility and an assignment may share a grant. An active schedule and an assignment may not.
_Slot = tuple[Grant, bool]
_MAY_BE_SECRET = ("description", "condition")
_MAY_BE_OWN = "If {} is this stack's own state, there is no second owner: `check` a new plan instead."
_UNNAMED_ROLE = (
    "the role {!r} is not among the definitions that were read, and the principal has a role there. "
    "Add `az role definition list` to --live"
)


def slot_of(claim: Claim) -> _Slot:
    return claim.grant, claim.holds is ClaimType.ELIGIBILITY


class PlanReview:
    def __init__(
        self, plan: Plan, survey: Survey, evidence: Evidence, predicted: Mapping[str, Prediction] = {}
    ) -> None:
        """`predicted` has the errors that the plan's own values show, by address."""
        self._predicted = predicted
        self.not_judged: list[Gap] = []
        self.not_read: list[Gap] = []
        self.gaps: list[Gap] = [Gap("the plan", plan.unfinished)] if plan.unfinished else []
        self._has_compared = False
        self._plan = plan
        self._survey = survey
        self._evidence = evidence
        self._changes = [survey.resolved(change) for change in plan.changes]
        self._held = {change.address: change.held for change in self._changes if change.held}
        self._secrets: dict[Grant, set[str]] = defaultdict(set)
        # Thousands of addresses may share one grant, and so one finding.
        self._claimants = cache(self._claimants_of)
        self._double_claim = cache(self._double_claim_in)
        self._deletes_anothers = cache(self._deletion_in)
        self._deleted: dict[tuple[_Slot, str], list[Claim]] = defaultdict(list)
        self._wanting: dict[_Slot, list[Claim]] = defaultdict(list)
        self._leaving: dict[_Slot, Claim] = {}
        for change in self._changes:
            for claim in filter(None, (change.before, change.after)):
                self._secrets[claim.grant] |= {
                    name for name in _MAY_BE_SECRET if imports.is_secret(getattr(claim, name))
                }
            fails = change.address in predicted and predicted[change.address].comes_first
            if change.after and change.after.grant.known and not change.after.deposed and not fails:
                self._wanting[slot_of(change.after)].append(change.after)
            if change.before and change.deletes and not _keeps_grant(change):
                self._leaving[slot_of(change.before)] = change.before
                self._deleted[slot_of(change.before), change.before.name] += [change.before] * (
                    not change.before.deposed
                )
        self._foreign: dict[_Slot, list[Claim]] = defaultdict(list)
        for claim in of_other_states(plan, evidence.states.claims, survey):
            self._foreign[slot_of(claim)].append(claim)

    def findings(self) -> list[Finding]:
        found = filter(None, map(self.finding_for, self._changes))
        findings = list({finding.id: finding for finding in found}.values())
        if self.not_read and not self._has_compared and not findings:
            self.gaps.append(Gap("the plan", "none of its new grants could be compared with what Azure has"))
        return findings

    def finding_for(self, change: PlannedChange) -> Finding | None:
        predicted = self._predicted.get(change.address) if change.creates else None
        resolved = self._survey.resolved(change)
        # Such a create will not happen, but the delete before it will.
        finding = self._judge(replace(resolved, after=None) if predicted and predicted.comes_first else resolved)
        if predicted and not finding:
            return finding_of(predicted.diagnosis, predicted.claim, self._evidence.lookups)
        return self._without_secrets(finding) if finding else None

    def _judge(self, change: PlannedChange) -> Finding | None:
        before, after = change.before, change.after
        leaves = before and change.deletes and not before.deposed and not _keeps_grant(change)
        if before and leaves and (shared := self._deletes_anothers(slot_of(before), before.name)):
            return shared
        if after is None:
            return None
        if ids.has_malformed_group_prefix(after.scope):
            return malformed_scope(after, before, self._holder(after), self._evidence)
        if len(self._claimants(slot_of(after))) > 1:
            return self._double_claim(slot_of(after))
        if before and (_keeps_grant(change) or change.updates_condition):
            return self._needless_replace(change, before, after)
        # A provider that updates the description has an update.
        if before and change.updates and not change.forcing and imports.skip_difference(after, before):
            return failing_update(before, self._holder(before), self._evidence, has_failed=False)
        if not change.creates and not change.importing:
            return None
        if not after.grant.known:
            unknown = " and ".join(part for part in ("scope", "role", "principal") if not getattr(after.grant, part))
            self.not_judged.append(Gap(after.address, f"its {unknown} will be known only during the apply"))
            return None
        if leaving := self._leaving.get(slot_of(after)):
            return self._missing_move(change, leaving, after) if leaving.address != after.address else None
        return self._blocks_create(change, after) if change.creates else None

    def _claimants_of(self, slot: _Slot) -> list[Claim]:
        return owners_among([*self._foreign.get(slot, ()), *self._wanting.get(slot, ())])

    def _double_claim_in(self, slot: _Slot) -> Finding:
        claimants = self._claimants(slot)
        holding = [claim for claim in claimants if self._holds_already(claim)]
        keeper = next(filter(self._survey.held_by, holding), claimants[0])
        finding = double_claim(claimants, keeper, self._holder(keeper), self._evidence)
        title = "In this stack, remove it from the state first, or the next apply deletes the grant for both"
        more: list[Action] = [
            Forget(claim.address, title=title) for claim in holding if claim is not keeper and not claim.is_in_state
        ]
        planned = {claim.address for claim in claimants if not claim.is_in_state}
        if keeper.is_in_state and keeper.address in planned and not self._plan.own:
            more.append(Advise(title=_MAY_BE_OWN.format(keeper.state)))
        remedy = remedy_for(finding)
        return with_fix(finding, remedy=replace(remedy, actions=(*remedy.actions, *more)))

    def _holds_already(self, claim: Claim) -> bool:
        held = claim if claim.is_in_state else self._held.get(claim.address)
        return held is not None and held.grant == claim.grant

    def _blocks_create(self, change: PlannedChange, wanted: Claim) -> Finding | None:
        reading, holder = self._survey.reading_of(wanted.grant.scope), self._holder(wanted)
        if reading is None or (wanted.holds is ClaimType.ELIGIBILITY and reading.live.eligibilities is None):
            self.not_read.append(Gap(wanted.address, f"the assignments at {wanted.scope} were not read"))
        elif holder is None and self._survey.could_hold(wanted):
            self.gaps.append(Gap(wanted.address, _UNNAMED_ROLE.format(wanted.role_name)))
        else:
            self._has_compared = True
        if reading is None or holder is None:
            return None
        if wanted.type == claims.AZAPI_ACTION and wanted.name == ids.last_segment(holder.id):
            return None
        finding = collision(
            Kind.BLOCKS_CREATE,
            holder,
            wanted,
            f"{wanted.address} cannot be created: Azure already has this grant, and it is not in this state.",
            reading,
            self._evidence,
            name_is_set=change.sets_name,
            import_blocks=self._plan.has_import_blocks,
        )
        if change.held and finding.import_id:
            return with_fix(finding, remedy=_after_making_room(change.held, remedy_for(finding)))
        return with_fix(finding)

    def _needless_replace(self, change: PlannedChange, before: Claim, after: Claim) -> Finding | None:
        if replacements.is_on_purpose(change, before, after) or (change.updates and not change.importing):
            return None
        causes = replacements.causes_of(change, before, after, self._plan, self._evidence.store)
        is_stated = after.grant.known and MASK not in after.grant.role + after.grant.principal
        certain = is_stated or replacements.text_shows_same_grant(change, after)
        act = "imports its assignment only to replace it" if change.importing else "is replaced"
        outcome = "with the same grant" if certain else "with what may be the same grant"
        if change.updates:
            act, outcome = "imports its assignment", "only to change it in place"
        because = "; ".join(cause.text for cause in causes)
        return describe(
            Kind.NEEDLESS_REPLACE,
            self._holder(before) or before,
            [before],
            f"{change.address} {act} {outcome}{': ' if because else ''}{because}.",
            replacements.fix_for(before, after, causes),
            self._evidence.lookups,
            certain=certain,
            causes=tuple(dict.fromkeys(cause.name for cause in causes)),
        )

    def _missing_move(self, change: PlannedChange, old: Claim, new: Claim) -> Finding:
        reason = (
            f"The plan deletes this grant at {old.address} and takes it up at {new.address} in no fixed order, "
            "so access lapses or the apply fails with 409."
        )
        holder = self._holder(old)
        actions = self._moves.actions_for(change, old, new, _as_plan_shows(holder, old))
        fix = fix_of(Remedy("Move it instead.", tuple(actions)))
        return describe(Kind.MISSING_MOVE, holder or old, [old, new], reason, fix, self._evidence.lookups)

    @cached_property
    def _moves(self) -> Moves:
        arriving = (each.after for each in self._changes if each.after and (each.creates or each.importing))
        alone = (each for each in arriving if each.grant.known and len(self._claimants(slot_of(each))) == 1)
        pairs = [(old, new) for new in alone if (old := self._leaving.get(slot_of(new)))]
        return Moves(self._changes, pairs, has_import_blocks=self._plan.has_import_blocks)

    def _deletion_in(self, slot: _Slot, name: str) -> Finding | None:
        """The plan deletes an assignment that another address holds as well."""
        sharing = [claim for claim in self._claimants(slot) if claim.name == name and self._holds_already(claim)]
        if not sharing or not (leaving := self._deleted.get((slot, name))):
            return None
        finding = double_claim([*sharing, *leaving], sharing[0], self._holder(leaving[0]), self._evidence)
        forget = tuple(
            Forget(each.address, title="Remove it from this state instead of deleting it") for each in leaving
        )
        return with_fix(
            finding, remedy=Remedy(f"This apply would take the grant from {placed(sharing[0])} too.", forget)
        )

    def _holder(self, claim: Claim) -> LiveGrant | None:
        if claim.holds is ClaimType.ACTIVE_SCHEDULE and (reading := self._survey.reading_of(claim.grant.scope)):
            return reading.scheduled.get(claim.grant) or reading.by_grant.get(claim.grant)
        return self._survey.holder(claim.grant, claim.holds)

    def _without_secrets(self, finding: Finding) -> Finding:
        return replace(finding, **dict.fromkeys(self._secrets.get(finding.grant, ())))


def _as_plan_shows(holder: LiveGrant | None, held: Claim) -> LiveGrant:
    if holder is None:
        return replacements.as_holder(held)
    if imports.is_secret(held.description) and isinstance(holder, Assignment):
        holder = replace(holder, description=held.description)
    return replace(holder, condition=held.condition) if imports.is_secret(held.condition) else holder


def _after_making_room(held: Claim, remedy: Remedy) -> Remedy:
    """Terraform ignores an import to an address that holds something."""
    forget = Forget(
        held.address, title="The state has another assignment at this address, so remove that from the state first"
    )
    old = f"{held.scope} for {held.grant.principal}" if held.is_pim else ids.id_at(held.scope, held.name)
    revoke = Advise(title=f"The plan would have deleted the old grant. Remove it yourself: {old}")
    return replace(remedy, actions=(forget, revoke, *remedy.actions))


def malformed_scope(claim: Claim, held: Claim | None, holder: LiveGrant | None, evidence: Evidence) -> Finding:
    """`held` is what the state has at that address, which the right spelling alone would replace."""
    right = ids.tidy(claim.scope)
    spelled = Setting("parent_id" if claim.is_azapi else "scope", hcl.quote(right))
    steps = [Step("edit", f"Spell the scope of {claim.address or 'the assignment'} like this", aligned([spelled]))]
    if held and held.address and holder and ids.has_malformed_group_prefix(held.scope):
        steps += steps_of(reimporting(held, holder))
    reason = (
        f"The scope {claim.scope} does not begin with exactly {ids.MANAGEMENT_GROUPS}. Older providers double that "
        "prefix and get a 403 that is not about rights; newer ones refuse it."
    )
    fix = Fix("Correct the spelling. No permission is missing.", tuple(steps))
    return describe(
        Kind.MALFORMED_SCOPE, holder or claim, [claim] if claim.address else [], reason, fix, evidence.lookups
    )


def failing_update(claim: Claim, holder: LiveGrant | None, evidence: Evidence, *, has_failed: bool) -> Finding:
    """A plan does not name the provider's version, so only the error makes it certain."""
    reason = (
        f"{claim.address or 'The block'} sets `{claims.SKIP_CHECK}`, and its state does not have that value, as after "
        'an import. Before azurerm 5.2 every apply then fails with "doesn\'t support update".'
    )
    ignoring = setting(claim.address or "the assignment", [Setting(claims.SKIP_CHECK)])
    fix = fix_of(Remedy("Ignore the argument, which counts only when the assignment is created.", tuple(ignoring)))
    return describe(
        Kind.APPLY_ERROR,
        holder or claim,
        [claim] if claim.address else [],
        reason,
        fix,
        evidence.lookups,
        certain=has_failed,
        causes=("skip-check",),
    )


def _keeps_grant(change: PlannedChange) -> bool:
    before, after = change.before, change.after
    return change.creates and before is not None and after is not None and replacements.may_keep_grant(before, after)
