"""Opens, updates or closes one pull request for each stack."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace as replace_field
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from reconciler.adopt import names
from reconciler.adopt.adopter import Adopter, AdoptionPlan, AdoptionRequest, held_back, passed_over
from reconciler.adopt.diff import diff_of
from reconciler.adopt.pull_requests import earlier, marks
from reconciler.adopt.pull_requests.forges import KnownPullRequest, NewPullRequest, forge_for, remote_of
from reconciler.adopt.pull_requests.git import Git
from reconciler.code.draft import EditedFile
from reconciler.code.repository import Repository
from reconciler.code.stacks.state_folders import StateFolderIndex
from reconciler.model import urls
from reconciler.model.adoption import Adoption, PassedOver, PullRequest, StackChange, Why
from reconciler.model.coverage import Gap
from reconciler.model.errors import DeliveryError, InputError
from reconciler.model.findings import Finding
from reconciler.model.live import Role
from reconciler.model.report import Report
from reconciler.model.shell import PROGRAM
from reconciler.model.text import listed
from reconciler.reports import pull_request

_Part = tuple[StackChange, list[EditedFile]]


class PullRequester:
    """Plans an adoption against the remote's base branch, and proposes each stack's edits as a pull request."""

    def __init__(self, folder: Path, base: str | None, environment: Mapping[str, str]) -> None:
        self._git = Git(folder, environment)
        remote = remote_of(self._git.url)
        self._forge = forge_for(remote, environment)
        if urls.is_secure(remote.url):
            self._git.authorize(remote.url, self._forge.git_header)
        self._base = base or self._git.default_branch()
        if (commit := self._git.fetch(self._base)) is None:
            raise InputError(f"The remote has no branch {self._base}.")
        self._commit = commit
        # What the remote has, not what the work tree has.
        self._files = self._git.files(commit)
        self.repository = Repository(folder, self._files)
        # Each branch as it was first seen. A push is refused if it has moved since.
        self._tips: dict[str, str | None] = {}
        self._open_request = cache(self._forge.open_request)
        # By branch, what `plan` found for `propose`.
        self._marks: dict[str, list[str]] = {}
        self._emptied: dict[str, KnownPullRequest] = {}

    def check_out(self) -> None:
        self._git.check_out(self._commit)

    def plan(
        self, adopter: Adopter, index: StateFolderIndex, request: AdoptionRequest, findings: Sequence[Finding]
    ) -> AdoptionPlan:
        """For each stack, what is asked for and was not declined, and what its request proposes already."""
        planned = adopter.plan(index, request, findings, apart=True)
        asked = {self._branch(change): (change, files) for change, files in planned.parts if change}
        others = [] if request.ids else self._git.branches(f"{PROGRAM}/adopt-")
        parts: list[tuple[StackChange | None, list[EditedFile]]] = []
        gaps, declined = [], list[PassedOver]()
        for branch in dict.fromkeys((*asked, *others)):
            try:
                part = asked.get(branch)
                wanted = self._wanted(branch, part, request, adopter.report, declined)
                if wanted is None:
                    continue
                if wanted:
                    parts.append(self._with_exactly(wanted, branch, part, adopter, index, request))
                    self._marks[branch] = _marks_of(wanted, adopter.report)
                elif found := self._open_request(branch):
                    self._emptied[branch] = found
            except DeliveryError as error:
                gaps.append(Gap(f"the pull request of {branch}", str(error)))
        stacks, diff = [each for each, _ in parts if each], diff_of(file for _, files in parts for file in files)
        notes = [f"{each.url} has no grant left to adopt, so --yes closes it." for each in self._emptied.values()]
        adoption = replace(planned.adoption, stacks=stacks, diff=diff, gaps=gaps, passed_over=declined, notes=notes)
        return AdoptionPlan(adoption, parts)

    def propose(self, planned: AdoptionPlan, roles_at: Callable[[str], Mapping[str, Role]]) -> Adoption:
        requests, gaps = [], []
        for change, files in (each for each in planned.parts if each[1]):
            roots = dict.fromkeys(each.finding.root for each in (change.adopted if change else ()))
            roles = {guid: role for root in roots for guid, role in roles_at(root).items()}
            try:
                requests.append(self._propose(change, files, roles, planned.adoption.tidied))
            except DeliveryError as error:
                gaps.append(Gap(f"the pull request of {self._branch(change)}", str(error)))
        for branch, found in self._emptied.items():
            try:
                self._forge.close(found, pull_request.withdrawn(found.description, self._forge.longest_description))
                requests.append(PullRequest("", branch, found.url, "closed"))
            except DeliveryError as error:
                gaps.append(Gap(f"the pull request of {branch}", str(error)))
        notes = [] if self._emptied else planned.adoption.notes
        return replace(planned.adoption, pull_requests=requests, gaps=[*planned.adoption.gaps, *gaps], notes=notes)

    def _wanted(
        self, branch: str, part: _Part | None, request: AdoptionRequest, report: Report, declined: list[PassedOver]
    ) -> list[Finding] | None:
        """What the branch should propose, or None to leave it as it is. It adds to `declined`."""
        found = self._open_request(branch)
        if not part and not (found and found.base == self._base):
            return None
        closed = self._forge.declined(branch) if part else []
        tip = self._tip(branch)
        # A closed request may have left its branch behind.
        is_current = tip and (found or not closed) and self._git.is_ours(tip)
        on_branch = earlier.import_ids_in(self._git.added_by(tip)) if tip and is_current else set()
        asked = {each.finding.id for each in part[0].adopted} if part else set()
        on_branch -= self._imported if on_branch else set()
        proposed, unread = earlier.still_open(on_branch, report)
        if unread and part:
            raise DeliveryError(
                f"it proposes {listed(unread, 2)}, which this scan did not read in full, so it was left alone. "
                "Scan that scope too, or merge the request first"
            )
        own_marks = pull_request.marks_in(found.description) if found else set()
        kept = {e.id for e in proposed if not held_back(e, report) or marks.of_decisions(e, report) <= own_marks}
        if not part and (
            unread or not on_branch.difference(*(earlier.import_ids_of(e) for e in proposed if e.id in kept))
        ):
            return None
        refusals = {} if request.ids else {each.url: pull_request.marks_in(each.description) for each in closed}
        wanted = []
        # In the scan's order, so that the same grants give the same files.
        for finding in (each for each in (*report.findings, *report.pending) if each.id in asked or each.id in kept):
            url = next((url for url, refused in refusals.items() if marks.is_among(finding, refused)), None)
            if url and finding.id not in kept and not marks.is_among(finding, own_marks):
                reason = f"{url} was closed without a merge. To propose it again, give its id"
                declined.append(passed_over(finding, Why.DECLINED, reason))
            else:
                wanted.append(finding)
        return wanted if wanted or is_current else None

    def _with_exactly(
        self,
        wanted: Sequence[Finding],
        branch: str,
        part: _Part | None,
        adopter: Adopter,
        index: StateFolderIndex,
        request: AdoptionRequest,
    ) -> _Part:
        asked = {each.finding.id for each in part[0].adopted} if part else set()
        if part and asked == {each.id for each in wanted}:
            return part
        # The earlier run may have been told the stack.
        for into in dict.fromkeys((request.into, request.into or (part[0].state if part else None))):
            named = replace_field(request, ids=[each.id for each in wanted], into=into)
            for other, edits in adopter.plan(index, named, wanted, apart=True).parts:
                if other and self._branch(other) == branch and len(other.adopted) == len(wanted):
                    return other, edits
        raise DeliveryError(
            f"it proposes {listed([each.id for each in wanted if each.id not in asked])}, which this run cannot write "
            "there again, so it was left alone. Give the --into and --var of the earlier run, or merge it first"
        )

    @cached_property
    def _imported(self) -> set[str]:
        return earlier.import_ids_in(each for each in self._files.values() if isinstance(each, bytes))

    def _propose(
        self, change: StackChange | None, files: Sequence[EditedFile], roles: Mapping[str, Role], tidied: Sequence[str]
    ) -> PullRequest:
        def worded(room: int) -> tuple[str, str]:
            if change is None:
                return pull_request.for_tidying(tidied)
            return pull_request.for_stack(change, roles, room, self._marks[self._branch(change)])

        def described(existing: str = "") -> str:
            return pull_request.described(lambda room: worded(room)[1], self._forge.longest_description, existing)

        branch, title = self._branch(change), worded(0)[0]
        if change and (found := self._taken_over(branch)):
            return PullRequest(change.folder, branch, found.url, "unchanged")
        was_pushed = self._git.push(branch, self._tip(branch), self._commit, files, title)
        url, is_new = self._forge.propose(
            NewPullRequest(branch, self._base, title, described()),
            lambda old_title, old_text: (pull_request.retitled(old_title, title), described(old_text)),
        )
        outcome = "opened" if is_new else "updated" if was_pushed else "unchanged"
        return PullRequest(change.folder if change else "", branch, url, outcome)

    def _taken_over(self, branch: str) -> KnownPullRequest | None:
        """An open request that a person has committed to, and that has just the grants which it should have."""
        found, tip = self._open_request(branch), self._tip(branch)
        is_complete = found and pull_request.marks_in(found.description) == set(self._marks[branch])
        return found if is_complete and tip and not self._git.is_ours(tip) else None

    def _tip(self, branch: str) -> str | None:
        if branch not in self._tips:
            self._tips[branch] = self._git.fetch(branch)
        return self._tips[branch]

    def _branch(self, change: StackChange | None) -> str:
        """The same from one run to the next, and from one machine to another."""
        folder = (self.repository.root / (change.folder if change else "")).relative_to(self._git.top).as_posix()
        environment = change.environment if change else ""
        words = names.slug(f"{folder} {Path(environment).name.partition('.')[0]}").replace("_", "-")
        digest = hashlib.sha256(f"{self._base}\n{folder}\n{environment}".encode()).hexdigest()[:6]
        return f"{PROGRAM}/{'-'.join(filter(None, ('adopt' if change else 'tidy', words, digest)))}"


def _marks_of(findings: Sequence[Finding], report: Report) -> list[str]:
    decisions = sorted(mark for each in findings for mark in marks.of_decisions(each, report))
    return [*decisions, *map(marks.of_grant, findings)]
