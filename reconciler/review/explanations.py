"""What `explain` says about each error that an assignment may answer: a finding, or what else it needs."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.fixes.actions import Advise, Remedy
from reconciler.fixes.remedies import deleting
from reconciler.fixes.steps import fix_of
from reconciler.model import ids
from reconciler.model.claims import (
    PIM_ACTIVE,
    PIM_ELIGIBLE,
    ROLE_ASSIGNMENT,
    Claim,
    ClaimType,
    NoState,
    Placeholder,
    is_known_address,
)
from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding, Fix, Kind, Step
from reconciler.model.hcl import ADDRESS
from reconciler.model.import_ids import scope_read_back
from reconciler.model.live import Assignment, LiveGrant
from reconciler.model.plans import MASK, Failure, Plan, PlannedChange, Tool
from reconciler.review.answers import Answer
from reconciler.review.apply_errors import unsettled
from reconciler.review.apply_errors.diagnosis import Diagnosis, finding_of
from reconciler.review.apply_errors.predictions import NAME_ADVICE, Prediction
from reconciler.review.clues import FailedResource, pattern_of
from reconciler.review.plan_review import PlanReview, failing_update, malformed_scope
from reconciler.review.survey import Survey
from reconciler.rules.collisions import unknown_config
from reconciler.rules.describe import describe, id_for
from reconciler.rules.evidence import Evidence
from reconciler.rules.unclaimed import is_orphan

NO_ERRORS = "The log has no error about access that this release knows."
_TYPES = {
    ClaimType.ASSIGNMENT: ROLE_ASSIGNMENT,
    ClaimType.ELIGIBILITY: PIM_ELIGIBLE,
    ClaimType.ACTIVE_SCHEDULE: PIM_ACTIVE,
}
_SCRIPT_ADVICE = (
    "Let the script accept it.",
    "Look for the grant first, or treat RoleAssignmentExists as success.",
)
_FOR_OTHER_TOOLS = {
    Tool.TEMPLATE: (
        "Use the existing assignment's name.",
        "In the Bicep or ARM template, set the assignment's `name` to '{name}'. The deployment then takes it over.",
    ),
    Tool.PULUMI: (
        "Bring it into the stack.",
        "Give the resource '{name}' as the assignment's name, and {id} as its `import` option.",
    ),
    Tool.SCRIPT: _SCRIPT_ADVICE,
    Tool.TERRAFORM: _SCRIPT_ADVICE,
}
_SHOWN_BY_TEXT = (Kind.NEEDLESS_REPLACE, Kind.MISSING_MOVE, Kind.MALFORMED_SCOPE, Kind.APPLY_ERROR)
_LISTED = 5
_WITNESSES = 20
_MASKED_ADDRESS = Step("note", f"The log masks a part of the address. Put it back where {MASK} stands below.")


class ExplainInputs(NamedTuple):
    plan: Plan
    survey: Survey
    # Whether the plan was given beside the log.
    has_plan: bool
    reads_azure: bool
    # For a log without errors: those that its plan's text shows, by address.
    predicted: Mapping[str, Prediction]
    stack: str


class Explanation:
    def __init__(self, answers: Sequence[Answer], inputs: ExplainInputs, evidence: Evidence) -> None:
        """Without answers, it judges what the plan's text shows by itself."""
        self.gaps: list[Gap] = []
        self._findings: dict[str, Finding] = {}
        self._inputs = inputs
        self._evidence = evidence
        self._imported = {
            (claim.address, holder.id): claim.state
            for claim in evidence.states.claims
            if (holder := inputs.survey.held_by(claim))
        }
        answers = _without_echoes(answers)
        failed = [_failed_change(answer) for answer in answers]
        plan = _with_changes(inputs.plan, [*filter(None, failed), *_holding(answers, inputs.plan)])
        self._review = PlanReview(plan, inputs.survey, evidence, inputs.predicted)
        for planned in () if answers else inputs.plan.changes:
            if (finding := self._review.finding_for(planned)) and finding.kind in _SHOWN_BY_TEXT:
                self._findings.setdefault(finding.id, _with_id_from_text(finding, planned))
        for answer, change in zip(answers, failed, strict=True):
            outcome = self._outcome(answer, change)
            if isinstance(outcome, Finding):
                self._findings.setdefault(outcome.id, _as_logged(outcome, answer))
            elif isinstance(outcome, Gap):
                self.gaps.append(outcome)
            else:
                finding = finding_of(
                    outcome, _failed_claim(answer, inputs.survey), evidence.lookups, stack=inputs.stack
                )
                self._findings.setdefault(finding.id, replace(finding, source=answer.case.error.source))

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def _outcome(self, answer: Answer, change: PlannedChange | None) -> Finding | Gap | Diagnosis:
        case, holder, survey = answer.case, answer.holder, self._inputs.survey
        if case.error.failure is Failure.MALFORMED_SCOPE:
            return _for_malformed_scope(case, survey, self._evidence)
        if case.error.failure is Failure.NOT_UPDATABLE:
            return _for_failed_update(case, self._inputs, self._evidence)
        if case.error.failure is Failure.NOT_UNDERSTOOD:
            return Gap(case.subject, "it is about access, and is no error that this release knows.")
        if case.error.failure is Failure.NAME_REUSED:
            return _for_reused_name(case, survey, self._evidence)
        if holder is None:
            # Files may be older than the error, but Azure itself is as it stands.
            reading = survey.reading_of(ids.normalize(case.scope)) if self._inputs.reads_azure else None
            if answer.is_exact and reading and not (reading.live.gaps and case.holds is not ClaimType.ASSIGNMENT):
                return unsettled.cleared(case.subject, "the conflicting assignment no longer exists")
            if case.error.failure is Failure.LOST and not case.is_ambiguous:
                return unsettled.lost(case.subject, _failed_claim(answer, survey), answer.candidates)
            return self._unsettled(answer)
        if change is None:
            return _for_template(case, holder, self._evidence)
        unexplained = f"{holder.id} is in its way, and the plan does not show why. Give a new plan."
        finding = self._review.finding_for(change)
        if finding and finding.kind is Kind.BLOCKS_CREATE and (state := self._imported.get((case.address, holder.id))):
            return unsettled.cleared(case.subject, f"{state} has imported {holder.id} since")
        return finding or Gap(case.subject, unexplained)

    def _unsettled(self, answer: Answer) -> Gap:
        reads_azure = self._inputs.reads_azure
        listed = [each.id for each in answer.candidates[:_LISTED]]
        listed += ["and more"] if len(answer.candidates) > _LISTED else []
        fitting = f" What fits so far: {'; '.join(listed)}." if listed else ""
        if answer.is_exact or answer.case.error.existing_name:
            where = "name its subscription with --scope" if reads_azure else "give --live a new export of its scope"
            problem = f"the assignment in its way is not among those that were read: {where}."
            return Gap(answer.case.subject, problem + fitting)
        if answer.case.is_ambiguous:
            problem = (
                "several stacks in the log have this address. Give the lines of the one that failed, or its --plan."
            )
            return Gap(answer.case.subject, problem + fitting)
        if answer.case.error.outside_terraform:
            how = "`az role assignment list --assignee ID --scope SCOPE` shows the one in its way"
            return Gap(answer.case.subject, f"the grant exists already, and the text does not name it: {how}.{fitting}")
        if self._inputs.has_plan:
            more = ["a new plan, in which values that this apply made are known"]
        else:
            more = ["--plan with `terraform show -json` of a new plan", "the whole log with its plan"]
        if reads_azure:
            more.append("--scope, so that the Activity Log is searched (it lags by minutes)")
        else:
            more.append("access to Azure instead of --live, for the Activity Log")
        problem = f"the log does not show which grant it wanted. Give {', or '.join(more)}."
        return Gap(answer.case.subject, problem + fitting)


def suspected_orphans(answers: Sequence[Answer], survey: Survey) -> set[str]:
    """With some other principals, because only a look-up that finds others proves that one is deleted."""
    reused = (answer.case for answer in answers if answer.case.error.failure is Failure.NAME_REUSED)
    holders = [holder for case in reused if (holder := _holder_of_name(case, survey))]
    if not holders:
        return set()
    others = dict.fromkeys(each.grant.principal for each in survey.holders(ClaimType.ASSIGNMENT))
    creators = {holder.created_by for holder in holders if holder.created_by}
    return {*(holder.grant.principal for holder in holders), *creators, *islice(others, _WITNESSES)}


def _without_echoes(answers: Sequence[Answer]) -> list[Answer]:
    """A wrapper may repeat an error without its address."""
    placed = {answer.holder.id for answer in answers if answer.holder and answer.case.address}
    return [each for each in answers if each.case.address or not each.holder or each.holder.id not in placed]


def _holding(answers: Sequence[Answer], plan: Plan) -> list[PlannedChange]:
    """Other addresses at which the log shows an assignment that is in the way, as changes that keep it."""
    planned = {each.address for each in plan.changes} | {each.case.address for each in answers}
    holders = {ids.last_segment(each.holder.id): each.holder for each in answers if each.holder and each.case.address}
    held = (replace(each, grant=holders[each.name].grant) for each in plan.own if each.name in holders)
    made = {each.address: each for each in held}
    creating = {each.address for each in plan.changes if each.creates and not each.deletes}
    failing = {each.case.address for each in answers}
    return [
        PlannedChange(address=address, actions=("no-op",), before=claim, after=claim)
        for address, claim in made.items()
        if address not in planned or address in creating - failing
    ]


def _with_id_from_text(finding: Finding, change: PlannedChange) -> Finding:
    if finding.assignment_id or not (change.before and change.before.name):
        return finding
    return replace(finding, assignment_id=ids.id_at(change.before.scope, change.before.name))


def _failed_change(answer: Answer) -> PlannedChange | None:
    """What the plan could not know, or the log hid, is filled in from the holder."""
    case, holder = answer.case, answer.holder
    if holder is None or case.error.outside_terraform:
        return None
    wanted = _wanted_claim(case, holder)
    scope = wanted.scope if wanted.scope and MASK not in wanted.scope else scope_read_back(holder)
    role_id = wanted.role_id or case.error.role_id
    if MASK in role_id:
        # A mask hides the subscription's id, but not whether the prefix is there.
        is_bare = role_id.lower().startswith(ids.AUTHORIZATION.lower())
        role_id = ids.role_id_at(ids.TENANT, holder.grant.role) if is_bare else holder.role_id
    after = replace(wanted, grant=holder.grant, scope=scope, role_id=role_id)
    if case.change and case.change.creates:
        return replace(case.change, after=after)
    return PlannedChange(address=wanted.address, actions=("create",), after=after)


def _failed_claim(answer: Answer, survey: Survey) -> Claim:
    """As much of the grant as the error and the plan show."""
    case = answer.case
    claim = case.wanted or Claim("", NoState.PLAN, _TYPES[case.holds], case.holds, ids.Grant("", "", ""))
    return replace(
        claim,
        address=case.address or case.error.block,
        grant=answer.holder.grant if answer.holder else pattern_of(case, survey),
        scope=case.scope or case.error.scope or claim.scope,
        role_id=claim.role_id or case.error.role_id,
    )


def _wanted_claim(case: FailedResource, holder: LiveGrant) -> Claim:
    if case.wanted:
        return case.wanted
    parsed = ADDRESS.fullmatch(case.address)
    resource_type = parsed["type"] if parsed else case.error.block.partition(".")[0] or _TYPES[case.holds]
    return unknown_config(case.address or f"{resource_type}.{Placeholder.NAME}", resource_type, case.holds, holder)


def _with_changes(plan: Plan, changes: Sequence[PlannedChange]) -> Plan:
    replaced = {change.address for change in changes}
    return replace(plan, changes=[*changes, *(each for each in plan.changes if each.address not in replaced)])


def _as_logged(finding: Finding, answer: Answer) -> Finding:
    case, reason, fix = answer.case, finding.reason, finding.fix
    if case.error.failure is Failure.LOST and finding.kind is Kind.BLOCKS_CREATE:
        reason = f"The apply made this for {case.subject} and then lost track of it, so it is live but in no state."
    if MASK in case.address:
        fix = replace(fix, steps=(_MASKED_ADDRESS, *fix.steps))
    places = [(address, state) for address, state in finding.claims if is_known_address(address)]
    return replace(
        finding,
        reason=f"{reason} {answer.inference}".strip(),
        certain=finding.certain and not answer.inference,
        addresses=tuple(address for address, _ in places),
        states=tuple(state for _, state in places),
        source=case.error.source,
        fix=fix,
    )


def _for_template(case: FailedResource, holder: LiveGrant, evidence: Evidence) -> Finding:
    summary, advice = _FOR_OTHER_TOOLS[case.error.tool]
    step = Step("note", advice.format(name=ids.last_segment(holder.id), id=holder.id))
    fix = Fix(f"{summary} Deleting it would take access away.", (step,))
    claims = [_wanted_claim(case, holder)] if case.address else []
    who = "Pulumi" if case.error.tool is Tool.PULUMI else f"A {case.error.tool}"
    reason = f"{who} tried to create this grant under another name."
    return describe(Kind.BLOCKS_CREATE, holder, claims, reason, fix, evidence.lookups)


def _holder_of_name(case: FailedResource, survey: Survey) -> Assignment | None:
    return survey.named(case.error.attempted_name or (case.wanted.name if case.wanted else ""))


def _for_reused_name(case: FailedResource, survey: Survey, evidence: Evidence) -> Finding | Diagnosis:
    holder = _holder_of_name(case, survey)
    if holder is None or not is_orphan(holder, evidence):
        return unsettled.name_reused(case.subject, holder)
    actions = (Advise(title=NAME_ADVICE), deleting("Remove the old one", holder, id_for(Kind.ORPHANED, holder)))
    reason = "Its principal has been deleted, and it still has the name that the new assignment is to get."
    return describe(Kind.ORPHANED, holder, [], reason, fix_of(Remedy("Free the name.", actions)), evidence.lookups)


def _for_failed_update(case: FailedResource, inputs: ExplainInputs, evidence: Evidence) -> Finding:
    address = case.address or case.error.block
    unknown = Claim(address, NoState.PLAN, ROLE_ASSIGNMENT, ClaimType.ASSIGNMENT, ids.Grant("", "", ""))
    logged = next((each for each in reversed(inputs.plan.own) if each.address == address), unknown)
    claim = (case.change and case.change.before) or logged
    return failing_update(claim, inputs.survey.named(claim.name), evidence, has_failed=True)


def _for_malformed_scope(case: FailedResource, survey: Survey, evidence: Evidence) -> Finding:
    name, scope = case.error.existing_name.lower(), case.error.scope
    grant = ids.grant_of(scope, "", "")
    there = (claim for claim in evidence.states.claims if claim.grant.scope == grant.scope)
    held = next((claim for claim in there if (claim.name == name if name else claim.address == case.address)), None)
    logged = Claim(case.address, NoState.PLAN, ROLE_ASSIGNMENT, ClaimType.ASSIGNMENT, grant, name, scope)
    # The name in a failed create is not live. That in a failed refresh is, and some state has it.
    if held is None and survey.named(name):
        held = logged
    claim = replace(held or survey.with_role(case.wanted or logged), scope=scope)
    holder = survey.held_by(claim) or survey.holder(claim.grant, claim.holds)
    return malformed_scope(claim, held, holder, evidence)
