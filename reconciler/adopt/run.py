"""One run of `adopt` over its repositories. One that fails leaves the others to go on."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from reconciler.adopt.adopter import Adopter, AdoptionRequest
from reconciler.adopt.checkouts import Checkout, address_of, folder_named, label_of
from reconciler.adopt.pull_requests.forges import clone_url, is_address
from reconciler.adopt.pull_requests.git import start_clone
from reconciler.adopt.pull_requests.proposing import PullRequester
from reconciler.adopt.routing import Router
from reconciler.adopt.tidying import tidied
from reconciler.adopt.writing import write
from reconciler.code.draft import Draft
from reconciler.code.repository import Repository
from reconciler.code.stacks.state_folders import StateFolderIndex
from reconciler.model.adoption import Adoption
from reconciler.model.coverage import Gap
from reconciler.model.errors import InputError, ReconcilerError
from reconciler.model.findings import Finding
from reconciler.transport.locks import locked

_Failures = dict[str, ReconcilerError]


@dataclass(frozen=True)
class AdoptionRun:
    """Without `apply`, it only says what it would write or propose."""

    adopter: Adopter
    environment: Mapping[str, str]
    apply: bool
    pull_request: bool = False
    base: str | None = None

    def adopt(self, repositories: Sequence[str], request: AdoptionRequest) -> Adoption:
        with self._opened(repositories, verify=request.verify) as (checkouts, failures):
            router = Router(checkouts, request, self.adopter.report, self.adopter.scanner.settings.teams)
            taken, rest = router.deal(self.adopter.chosen(request))
            results = self._in_each(checkouts, failures, request, taken)
        rest = replace(rest, gaps=self.adopter.report.gaps, notes=list(self.adopter.notes(request)))
        return _combined(results, failures, rest)

    def tidy(self, repositories: Sequence[str]) -> Adoption:
        with self._opened(repositories) as (checkouts, failures):
            results = self._in_each(checkouts, failures, None, {})
        return _combined(results, failures, Adoption(gaps=self.adopter.report.gaps))

    def _in_each(
        self,
        checkouts: Sequence[Checkout],
        failures: _Failures,
        request: AdoptionRequest | None,
        taken: Mapping[Checkout, Sequence[Finding]],
    ) -> dict[str, Adoption]:
        """Without a request, it tidies."""
        results = {}
        for each in checkouts:
            with _noting(failures, each.name):
                results[each.name] = self._carry_out(each, request, taken.get(each, ()))
        if not results:
            raise next(iter(failures.values()))
        return results

    def _carry_out(self, checkout: Checkout, request: AdoptionRequest | None, findings: Sequence[Finding]) -> Adoption:
        adopter, index, requester = self.adopter, checkout.index, checkout.requester
        if request is None:
            planned = tidied(adopter, index)
        else:
            planned = (
                requester.plan(adopter, index, request, findings)
                if requester
                else adopter.plan(index, request, findings)
            )
        if not self.apply:
            return planned.adoption
        if requester:
            return requester.propose(planned, adopter.scanner.source.roles_at)
        write([file for _, files in planned.parts for file in files])
        return replace(planned.adoption, written=bool(planned.adoption.diff))

    @contextmanager
    def _opened(
        self, repositories: Sequence[str], *, verify: bool = False
    ) -> Iterator[tuple[list[Checkout], _Failures]]:
        """Those to be written are locked before they are read, so that two runs at once each add their part."""
        distinct = {folder_named(each) or address_of(each): each for each in reversed(repositories)}
        failures: _Failures = {}
        with ExitStack() as stack:
            opened, checkouts = {}, []
            # In one order, so that two runs never wait for each other's lock.
            for _, given in sorted(distinct.items(), key=lambda pair: str(pair[0])):
                with _noting(failures, label_of(given)):
                    opened[label_of(given)] = self._open(given, stack, verify=verify)
            for name, (repository, requester) in opened.items():
                # The scan comes before the lock, so that other runs do not wait for it.
                outlines = self.adopter.outlines
                with _noting(failures, name):
                    if self.apply and not requester:
                        stack.enter_context(locked(repository.root))
                    index = StateFolderIndex(Draft(repository), outlines)
                    checkouts.append(Checkout(name, index, self.environment, requester))
            if not checkouts:
                raise next(iter(failures.values()))
            yield checkouts, failures

    def _open(self, given: str, stack: ExitStack, *, verify: bool) -> tuple[Repository, PullRequester | None]:
        if folder_named(given) or not is_address(given):
            repository = Repository(given)
            requester = PullRequester(repository.root, self.base, self.environment) if self.pull_request else None
            return requester.repository if requester else repository, requester
        if not self.pull_request:
            raise InputError(f"{label_of(given)}: it is not a folder. An address needs --pull-request")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))).resolve()
        start_clone(folder, clone_url(given, self.environment), self.environment)
        requester = PullRequester(folder, self.base, self.environment)
        if verify:
            # A plan also reads templates and scripts.
            requester.check_out()
        return requester.repository, requester


@contextmanager
def _noting(failures: _Failures, name: str) -> Iterator[None]:
    try:
        yield
    except ReconcilerError as error:
        failures[name] = error


def _combined(results: Mapping[str, Adoption], failures: _Failures, rest: Adoption) -> Adoption:
    names = [*results, *failures]
    if len(names) > 1:
        results = {name: _named(name, each) for name, each in results.items()}
    parts = [rest, *results.values()]
    failed = [Gap(f"the repository {name}", str(error)) for name, error in failures.items()]
    return Adoption(
        written=any(each.written for each in parts),
        repositories=names,
        stacks=[stack for each in parts for stack in each.stacks],
        left_out=[left for each in parts for left in each.left_out],
        passed_over=[passed for each in parts for passed in each.passed_over],
        waiting=[key for each in parts for key in each.waiting],
        tidied=[address for each in parts for address in each.tidied],
        pull_requests=[request for each in parts for request in each.pull_requests],
        gaps=[*(gap for each in parts for gap in each.gaps), *failed],
        notes=[note for each in parts for note in each.notes],
        diff="".join(each.diff for each in parts),
    )


def _named(name: str, adoption: Adoption) -> Adoption:
    return replace(
        adoption,
        stacks=[replace(each, repository=name) for each in adoption.stacks],
        pull_requests=[replace(each, repository=name) for each in adoption.pull_requests],
        gaps=[replace(each, subject=f"{name}: {each.subject}") for each in adoption.gaps],
        notes=[f"{name}: {each}" for each in adoption.notes],
        diff=adoption.diff and f"=== {' '.join(name.split())}\n{adoption.diff}",
    )
