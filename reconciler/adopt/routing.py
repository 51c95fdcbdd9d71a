"""Which repository takes each finding, and which findings are not for this run to take."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from reconciler.adopt.adopter import AdoptionRequest, held_back, passed_over
from reconciler.adopt.checkouts import Checkout, label_of
from reconciler.code.stacks.choosing import StackChooser
from reconciler.model.adoption import Adoption, LeftOut, PassedOver, Why
from reconciler.model.basis import FixFacts
from reconciler.model.errors import InputError
from reconciler.model.findings import Finding
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.report import Report
from reconciler.model.settings import Team
from reconciler.model.teams import TeamFinder
from reconciler.model.text import listed


class Router:
    """Deals the findings of one request out to the repositories."""

    def __init__(
        self, checkouts: Sequence[Checkout], request: AdoptionRequest, report: Report, teams: Sequence[Team]
    ) -> None:
        self._checkouts, self._request, self._report = checkouts, request, report
        self._repositories = {each.name: each.repository for each in teams if each.repository}
        self._of_team = {
            team: [each for each in checkouts if each.is_meant_by(repository)]
            for team, repository in self._repositories.items()
        }
        self._team_of_state = TeamFinder(teams, Hierarchy()).of_state
        self._into = self._checkout_with(request.into) if request.into else None

    def deal(self, findings: Sequence[Finding]) -> tuple[dict[Checkout, list[Finding]], Adoption]:
        """The findings of each repository, and what there is to say of the others."""
        taken, rest = defaultdict[Checkout, list[Finding]](list), Adoption()
        for finding in findings:
            found = self._reason_to_wait(finding) or self._place(finding)
            others = (each for each in self._checkouts if each is not found)
            if any(each.imports(finding) for each in others):
                rest.waiting.append(finding.id)
            elif isinstance(found, Checkout):
                taken[found].append(finding)
            elif isinstance(found, PassedOver) and not self._request.ids:
                rest.passed_over.append(found)
            else:
                reason = found.reason if isinstance(found, PassedOver) else found
                rest.left_out.append(LeftOut(replace(finding, basis=UNSET), reason))
        return taken, rest

    def _reason_to_wait(self, finding: Finding) -> PassedOver | None:
        if self._request.ids:
            return None
        if held := held_back(finding, self._report):
            return held
        if finding.missing_state and not self._request.filters.creators:
            reason = f"{finding.missing_state} To adopt them anyway, give their ids or --created-by"
            return passed_over(finding, Why.MISSING_STATE, reason)
        return None

    def _place(self, finding: Finding) -> Checkout | PassedOver | str:
        """Text says why a finding that is ours cannot be placed."""
        if self._into:
            return self._into
        state, own = finding.likely_stack, self._of_team.get(finding.team or "")
        holders = self._holders(finding, state, own) if state else []
        if len(holders) == 1:
            return holders[0]
        if holders:
            names = listed([each.name for each in holders])
            return f"a tie: {names} each fit the state {state}. Give only one --repo, or set the team's `repository`"
        if own == []:
            repository = label_of(self._repositories[finding.team or ""])
            return passed_over(finding, Why.ELSEWHERE, f"it belongs to the team {finding.team}, in {repository}")
        if not any(each.has_any_stack for each in own or self._checkouts):
            # Probably the wrong folder or the wrong states, which must not look like a clean run.
            return (own or self._checkouts)[0]
        if state and not (own and self._is_only_near(finding)):
            reason = f"no folder of the repository has the backend or the addresses of the state {state}"
            return passed_over(finding, Why.ELSEWHERE, f"{reason}. If one is its stack, name it with --into")
        why = (
            f"no stack of the team {finding.team} has assignments near its scope"
            if state
            else finding.likely_stack_reason or ""
        )
        tied = [] if state else [each.name for each in self._report.states if each.name in why]
        reason = f"{why}. Choose a stack with --into"
        is_ours = any(checkout.has_stack(each) for checkout in self._checkouts for each in tied)
        return reason if is_ours else passed_over(finding, Why.NO_STACK, reason)

    def _holders(self, finding: Finding, state: str, own: list[Checkout] | None) -> list[Checkout]:
        """`own` is those that its team's `repository` means, if it has one."""
        found = [each for each in self._checkouts if each.has_stack(state)]
        by_backend = [each for each in found if each.index.has_backend_of(state)]
        if own is None:
            return by_backend or found
        # Repositories that began as copies have the same addresses, so only a backend outweighs the team's word.
        return [each for each in found if each in own] or ([] if self._is_only_near(finding) else by_backend)

    def _is_only_near(self, finding: Finding) -> bool:
        """Whether its likely stack is not its team's, and merely has grants further up."""
        is_near = isinstance(finding.basis, FixFacts) and bool(finding.basis.stack_near)
        return is_near and self._team_of_state(finding.likely_stack or "") != finding.team

    def _checkout_with(self, into: str) -> Checkout:
        if len(self._checkouts) == 1:
            return self._checkouts[0]
        found, errors = [], []
        for checkout in self._checkouts:
            try:
                state = StackChooser(checkout.index, into, self._request.overrides).named_state
                found += [checkout] if state is None or checkout.has_stack(state) else []
            except InputError as error:
                errors.append(error)
        if len(found) == 1:
            return found[0]
        if len(errors) == len(self._checkouts):
            raise errors[0]
        names = listed([each.name for each in found]) or "none of the repositories"
        raise InputError(f"--into {into} fits {names}. Give only the --repo that is meant.")
