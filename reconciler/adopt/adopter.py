"""`adopt`: chooses the findings, and takes each to its stack. A stack that fails leaves the others to go on."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from reconciler.adopt.custom_roles import role_to_import
from reconciler.adopt.diff import diff_of
from reconciler.adopt.grants import DECLARED_KINDS, grant_to_import
from reconciler.adopt.plan_runner import PlanRunner
from reconciler.adopt.principal_lookups import GroupsNamed
from reconciler.adopt.stack_editor import Importable, StackEdit, StackEditor
from reconciler.adopt.verifying import verified_edit
from reconciler.azure.people import People
from reconciler.code.draft import Draft, EditedFile
from reconciler.code.hcl.literals import literals_in
from reconciler.code.hcl.syntax import CodeError
from reconciler.code.repository import CODE
from reconciler.code.stacks.choosing import Destination, StackChooser
from reconciler.code.stacks.environments import StackOverrides
from reconciler.code.stacks.stack import STACK_ERRORS
from reconciler.code.stacks.state_folders import StateFolderIndex
from reconciler.evidence.claims.outlines import Outlines
from reconciler.model.adoption import Adoption, LeftOut, PassedOver, StackChange, Why
from reconciler.model.errors import InputError, ReadError
from reconciler.model.filters import Filters
from reconciler.model.findings import Finding, Kind
from reconciler.model.hierarchy import groups_among
from reconciler.model.progress import Progress
from reconciler.model.report import Report
from reconciler.model.text import counted, listed
from reconciler.scan.scanner import Scanner

_BY_DEFAULT = (Kind.UNMANAGED, Kind.ROLE_UNMANAGED)
_IMPORT_ID = re.compile(rb"/.*(?:/roleassignments/|\|)", re.IGNORECASE)


@dataclass(frozen=True)
class AdoptionRequest:
    """Which findings to adopt, and where to, as the command line gave them."""

    ids: Sequence[str] = ()
    filters: Filters = Filters()  # noqa: RUF009
    into: str | None = None
    overrides: StackOverrides = StackOverrides()  # noqa: RUF009
    verify: bool = False


class AdoptionPlan(NamedTuple):
    """The report of an adoption, and the edited files that are yet to be written or proposed."""

    adoption: Adoption
    # What to write or propose as one, each with the stack that it is for, if it is for one.
    parts: list[tuple[StackChange | None, list[EditedFile]]]


@dataclass(frozen=True)
class Adopter:
    """Plans the edits that bring live grants into a repository. It writes no file, and its scan records nothing."""

    scanner: Scanner
    progress: Progress
    # None where the directory is not asked, as with exports.
    people: People | None = None

    @cached_property
    def report(self) -> Report:
        return self.scanner.scan(self.scanner.settings.scopes, with_fixes=False)

    @cached_property
    def outlines(self) -> Outlines:
        return Outlines(self.scanner.index, self.report.states)

    @cached_property
    def groups_named(self) -> GroupsNamed:
        """Exports show only the groups that have a role somewhere."""

        def find(name: str) -> list[str]:
            if self.people:
                with suppress(ReadError):
                    return self.people.groups_named(name)
                return []
            known = self.scanner.source.directory(())[0].known
            return [key for key, each in known.items() if each.type == "Group" and each.name.lower() == name.lower()]

        return cache(find)

    def plan(
        self, index: StateFolderIndex, request: AdoptionRequest, findings: Sequence[Finding], *, apart: bool = False
    ) -> AdoptionPlan:
        """With `apart`, each stack's edits start from the repository as it is, as for a pull request each."""
        chooser = StackChooser(index, request.into, request.overrides)

        def destination_of(finding: Finding) -> Destination:
            return chooser.destination(finding, is_declared=finding.kind in DECLARED_KINDS, is_named=bool(request.ids))

        with PlanRunner(index.draft.repository, self.outlines) as runner:

            def edit(destination: Destination, draft: Draft, grants: Sequence[Importable]) -> StackEdit:
                stack = chooser.stack(destination)
                if request.verify:
                    return verified_edit(stack, draft, grants, self.groups_named, runner)
                return StackEditor(stack, draft, grants, self.groups_named).add_grants()

            findings = sorted(findings, key=lambda each: each.role_can_grant is not True)
            return plan_edits(index, findings, destination_of, edit, self.progress, apart=apart)

    def chosen(self, request: AdoptionRequest) -> list[Finding]:
        report, filters = self.report, request.filters
        source = self.scanner.source
        hierarchy, _ = source.hierarchy(groups_among(filters.scopes))
        filters.check_roles(source.known_roles())
        filters.check_owners(self.scanner.settings.team_names, report.states)
        if request.ids:
            by_id = {each.id: each for each in (*report.findings, *report.pending)}
            given = list(dict.fromkeys(each.strip().lower() for each in request.ids))
            if (unknown := [each for each in given if each not in by_id]) and report.complete:
                raise InputError(f"This scan has no finding {listed(unknown)}. It may be resolved, or out of scope.")
            findings = [by_id[each] for each in given if each in by_id]
        else:
            findings = [each for each in report.findings if filters.kinds or each.kind in _BY_DEFAULT]
        return [each for each in findings if filters.matches(each, hierarchy)]

    def notes(self, request: AdoptionRequest) -> Iterator[str]:
        if words := request.filters.in_words(self.report.findings):
            yield f"Filtered by {words}."
        if request.ids or request.filters.has_more_than_scopes:
            return
        for kind, number in Counter(each.kind for each in self.report.findings if each.kind in DECLARED_KINDS).items():
            yield f"{counted(number, f'{kind} finding')} can also be fixed by an import: add `--kind {kind}`."
        if pending := sum(each.kind is Kind.UNMANAGED for each in self.report.pending):
            yield f"{counted(pending, 'grant')} may belong to an apply that is still running. Try again later."


def passed_over(finding: Finding, why: Why, reason: str) -> PassedOver:
    return PassedOver(id=finding.id, headline=finding.headline, team=finding.team, why=why, reason=reason)


def held_back(finding: Finding, report: Report) -> PassedOver | None:
    """A person has decided something else for it."""
    if finding.id in report.scheduled:
        return passed_over(finding, Why.SCHEDULED, "its removal is scheduled. To adopt it anyway, give its id")
    if finding.id in report.acknowledged_until:
        return passed_over(finding, Why.ACKNOWLEDGED, "it is acknowledged. To adopt it anyway, give its id")
    return None


def plan_edits(
    index: StateFolderIndex,
    findings: Sequence[Finding],
    destination_of: Callable[[Finding], Destination],
    edit: Callable[[Destination, Draft, Sequence[Importable]], StackEdit],
    progress: Progress,
    *,
    apart: bool = False,
) -> AdoptionPlan:
    """Edits each stack for its findings, but for those whose grants the repository imports already."""
    draft, imported = index.draft, imported_ids(index)
    left_out: list[LeftOut] = []
    waiting, by_stack = [], defaultdict[Destination, list[Importable]](list)
    for finding in findings:
        with _leaving_out([finding], left_out):
            grant = role_to_import(finding) if finding.kind is Kind.ROLE_UNMANAGED else grant_to_import(finding)
            if grant.import_id.lower() in imported:
                waiting.append(finding.id)
            else:
                destination = destination_of(finding)
                by_stack[destination].append(grant)
    parts: list[tuple[StackChange | None, list[EditedFile]]] = []
    for destination, grants in progress(by_stack.items(), len(by_stack), "Writing code"):
        with _leaving_out([each.finding for each in grants], left_out):
            result = edit(destination, draft, grants)
            left_out += result.left_out
            if result.change.adopted:
                parts.append((result.change, list(result.draft.edited.values()) if apart else []))
                draft = index.draft if apart else result.draft
        draft.forget_parsed()
    stacks = [change for change, _ in parts if change]
    parts = parts if apart else [(None, list(draft.edited.values()))]
    diff = diff_of(file for _, files in parts for file in files)
    return AdoptionPlan(Adoption(stacks=stacks, left_out=left_out, waiting=waiting, diff=diff), parts)


def imported_ids(index: StateFolderIndex) -> set[str]:
    """In lower case. An import may take its id from a local, so any that stands in such a folder counts."""
    importing = (each.path for each in index.folders.values() if each.has_imports)
    files = (each for path in importing for each in index.draft.repository.files_in(path) if each.name.endswith(CODE))
    found = set()
    for path in files:
        with suppress(CodeError):
            code = index.draft.repository.read(path)
            texts = (code[start:end] for start, end, is_comment in literals_in(code) if not is_comment)
            found |= {each.decode(errors="replace").lower() for each in texts if _IMPORT_ID.match(each)}
    return found


@contextmanager
def _leaving_out(findings: Sequence[Finding], left_out: list[LeftOut]) -> Iterator[None]:
    try:
        yield
    except STACK_ERRORS as error:
        reason = "its stack's code is nested too deeply to be read" if isinstance(error, RecursionError) else str(error)
        left_out += (LeftOut(replace(each, basis=UNSET), reason) for each in findings)
