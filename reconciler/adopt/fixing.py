"""`check --fix` and `explain --fix`: the edit that lets Terraform import the assignment that is in its way."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from dataclasses import replace as replace_field
from datetime import datetime

from msgspec import UNSET
from msgspec.structs import replace

from reconciler.adopt.adopter import AdoptionPlan, plan_edits
from reconciler.adopt.grants import DECLARED_KINDS
from reconciler.adopt.stack_editor import Importable, StackEdit, StackEditor
from reconciler.code.draft import Draft
from reconciler.code.repository import Repository
from reconciler.code.stacks.choosing import Destination, StackChooser
from reconciler.code.stacks.environments import NAMES_AN_ENVIRONMENT, StackOverrides, naming_variables, stages_in
from reconciler.code.stacks.guards import value_in_the_code
from reconciler.code.stacks.stack import STACK_ERRORS, Stack, agrees
from reconciler.code.stacks.state_folders import StateFolderIndex
from reconciler.evidence.claims.outlines import Outlines
from reconciler.evidence.live.source import LiveSource
from reconciler.model import hcl, ids
from reconciler.model.adoption import Adoption, CannotPlaceError, LeftOut
from reconciler.model.basis import FixFacts, fix_facts_of
from reconciler.model.claims import Claim, ClaimType
from reconciler.model.findings import Finding, Fix
from reconciler.model.live import Live, LiveGrant, Target
from reconciler.model.plans import Plan
from reconciler.model.progress import silently
from reconciler.model.report import Report
from reconciler.model.states import StateOutline
from reconciler.terraform.state_outline import parse_prior_state, words_given
from reconciler.transport.json_text import JsonError

_BY_THE_EDIT = Fix("Import the live assignment. The edit that does so is shown with this report.")


@dataclass(frozen=True)
class Fixer:
    """Plans the edits for the findings of a plan or a log whose fix is an import. It writes no file."""

    report: Report
    outlines: Outlines
    source: LiveSource
    now: datetime
    # What was planned, as a plan or a log shows it, and the text of the plan if there is one.
    plans: Sequence[Plan]
    plan_text: bytes = b"{}"
    _readings: dict[str, Live] = field(default_factory=dict)

    def plan(self, repository: Repository) -> AdoptionPlan:
        findings, left_out = [], []
        for finding in (each for each in self.report.findings if each.kind in DECLARED_KINDS):
            try:
                findings.append(replace(finding, basis=self._facts(finding)))
            except CannotPlaceError as error:
                left_out.append(LeftOut(finding, str(error)))
        draft = Draft(repository)
        self.outlines.records.pop(name := self._name_of_its_state(), None)
        index = StateFolderIndex(draft, self.outlines)
        states = {each.id: _state_with(index, each) for each in findings}
        if unplaced := [each for each in findings if states[each.id] is None]:
            self.outlines.add(name, self._outline(unplaced))
            index = StateFolderIndex(draft, self.outlines)
        chooser = StackChooser(index, None, StackOverrides())

        def destination_of(finding: Finding) -> Destination:
            state = states[finding.id] or name
            return Destination(index.folder_of(state), state)

        def edit(destination: Destination, draft: Draft, grants: Sequence[Importable]) -> StackEdit:
            stack = chooser.stack(destination)
            self._check_environment(stack, draft)
            if stack.state == name:
                stack = replace_field(stack, outline=replace(stack.outline, claims=self._held()))
            return StackEditor(stack, draft, grants, lambda _: ()).add_grants()

        planned = plan_edits(index, findings, destination_of, edit, silently)
        # `check` and `explain` have no --into.
        left_out += (replace(each, reason=_without_flags(each.reason)) for each in planned.adoption.left_out)
        return AdoptionPlan(replace(planned.adoption, left_out=left_out), planned.parts)

    def _check_environment(self, stack: Stack, draft: Draft) -> None:
        """The plan has the values that the pipeline passed. They count for more than what names suggest."""
        given = dict(stack.environment.given)
        names = dict.fromkeys((*given, *naming_variables(stack.folder)))
        planned = self._words_planned(names.__contains__) if names else {}
        for name in names:
            assumed = given.get(name) or value_in_the_code(stack, name, draft)
            if isinstance(assumed, str) and planned.get(name, assumed) != assumed:
                raise CannotPlaceError(
                    f"the plan has another value of var.{name} than {stack.folder.name} gives for {stack.state}. "
                    f"Use `adopt` with --into and --var {name}=VALUE"
                )

    def _words_planned(self, is_wanted: Callable[[str], object]) -> dict[str, str]:
        try:
            return words_given(self.plan_text, is_wanted)
        except JsonError:
            return {}

    def _facts(self, finding: Finding) -> FixFacts:
        if not finding.import_id or len(finding.addresses) != 1:
            raise CannotPlaceError("an import to one known address is not its fix")
        if finding.root not in self._readings:
            scope = "/".join(ids.tidy(finding.scope).split("/")[: finding.root.count("/") + 1])
            self._readings[finding.root] = self.source.read(Target(scope), self.now)
        live = self._readings[finding.root]
        listed: list[LiveGrant] = [*(live.assignments or ()), *(live.eligibilities or ())]
        holder = next((each for each in listed if each.id == finding.assignment_id), None)
        if holder is None:
            raise CannotPlaceError("its assignment could not be read again")
        planned = (each.after for plan in self.plans for each in plan.changes if each.address == finding.addresses[0])
        place = holder.grant.scope, holder.grant.principal
        wanted = [each for each in planned if each and (each.grant.scope, each.grant.principal) == place]
        return fix_facts_of(holder, claims=tuple(wanted[:1]))

    def _held(self) -> list[Claim]:
        return [claim for plan in self.plans for claim in plan.own]

    def _name_of_its_state(self) -> str:
        """With the environment in it, as the name of a real state would have."""
        words = [each for each in self._words_planned(NAMES_AN_ENVIRONMENT.fullmatch).values() if stages_in(each)]
        return f"the plan for {words[0]}" if words else "the plan"

    def _outline(self, findings: Sequence[Finding]) -> StateOutline:
        """The state that the plan was made from, as if it had these grants too. They help to tell the environment."""
        claims = list({each.address: each for each in (*self._held(), *map(_claim_for, findings))}.values())
        try:
            outline = parse_prior_state(self.plan_text, claims)
        except JsonError:
            outline = StateOutline(claims)
        return replace(outline, blocks=outline.blocks | {hcl.root_block(each.address) for each in claims})


def with_edits(report: Report, edits: Adoption) -> Report:
    """The steps by hand are not shown for what the edits do."""
    done = {each.finding.id for stack in edits.stacks for each in stack.adopted} | set(edits.waiting)
    findings = [replace(each, fix=_BY_THE_EDIT, basis=UNSET) if each.id in done else each for each in report.findings]
    return replace(report, findings=findings, edits=edits)


def _state_with(index: StateFolderIndex, finding: Finding) -> str | None:
    """The one among the states that were read whose code asks for this grant at this address."""
    if finding.likely_stack in index.outlines.records:
        return finding.likely_stack
    claim, found = _claim_for(finding), []
    for folder in (each for each in index.folders.values() if hcl.root_block(claim.address) in each.addresses):
        with suppress(*STACK_ERRORS):
            for state in index.states_of(folder):
                instances = index.stack(folder, state).evaluation(index.draft).instances()
                own = (each for each in instances if each.address == claim.address and agrees(each, claim))
                found += [state for each in own if isinstance(each.arguments.get("scope"), str)]
    return found[0] if len(found) == 1 else None


def _claim_for(finding: Finding) -> Claim:
    address, role = finding.addresses[0], finding.role_name or ""
    return Claim(address, "", "", ClaimType.ASSIGNMENT, finding.grant, scope=finding.scope, role_name=role)


def _without_flags(reason: str) -> str:
    return re.sub(
        r"\. (?!Use `adopt`)[^.]*--into.*", ". Give its state with --state, or use `adopt` with --into", reason
    )
