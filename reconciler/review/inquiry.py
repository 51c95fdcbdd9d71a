"""Makes the look-ups that a diagnosis asks for: each once, and none of them needed for an answer."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from reconciler.ledger import watch
from reconciler.model import ids
from reconciler.model.claims import Claim
from reconciler.model.coverage import Gap
from reconciler.model.ledger import targets_of
from reconciler.model.live import Assignment, IdMeaning, LiveGrant, ManagementLock, Role
from reconciler.review.reading import ReviewReader
from reconciler.transport.parallel import parallel_map

T = TypeVar("T")

_NO_ROLES = Gap("role definitions", "they could not be read, so only a few built-in roles are known")
_NO_ROLE_FILES = Gap("role definitions", "the exports have none. Add `az role definition list` to --live")


class LiveInquiry:
    """The `Inquiry` of one run. What it cannot read goes to the report as not read, and leaves the exit code alone."""

    def __init__(self, reader: ReviewReader, scopes: Sequence[str] = ()) -> None:
        """`scopes` are where to look for an error that names none."""
        self.reads_azure = reader.source.reads_azure
        self._reader, self._scopes = reader, scopes
        self._answers: dict[tuple[object, ...], object] = {}
        # Look-ups that got no answer at all. Each further one would wait as long.
        self._given_up: set[object] = set()
        self._roles = cache(reader.source.roles_at)
        self._around = cache(self._read_around)
        self._claims = cache(self._read_claims)

    def held_by(self, principal: str, scope: str) -> Sequence[Assignment] | None:
        return self._ask(self._reader.source.held_by, principal, scope)

    def assignments_at(self, scope: str) -> Sequence[Assignment] | None:
        return self._ask(self._reader.source.assignments_at, scope) if scope else None

    def meaning_of(self, guid: str) -> IdMeaning | None:
        return self._ask(self._reader.source.meaning_of, guid)

    def locks_over(self, scope: str) -> Sequence[ManagementLock] | None:
        normalized, read = ids.normalize(scope), self._reader.source.locks_at
        # One list serves a whole subscription, but a pipeline's identity may be allowed only its own resource groups.
        locks = self._ask(read, ids.root_of(normalized), is_quiet=True)
        locks = self._ask(read, scope) if locks is None else locks
        return (
            None if locks is None else [each for each in locks if ids.contains(ids.normalize(each.scope), normalized)]
        )

    def roles_at(self, scope: str) -> tuple[Mapping[str, Role], bool]:
        roles = self._roles(scope or next(iter(self._scopes), ids.TENANT))
        if not (are_all := any(each.powers for each in roles.values())):
            self._reader.mention(_NO_ROLES if self.reads_azure else _NO_ROLE_FILES)
        return roles, are_all

    def grants_around(self, scope: str) -> Sequence[LiveGrant] | None:
        return self._around(ids.root_of(ids.normalize(scope)) if scope and self.reads_azure else "")

    def owners_of(self, assignment: LiveGrant) -> Sequence[Claim]:
        held = self._claims(ids.root_of(assignment.grant.scope))
        if isinstance(assignment, Assignment):
            return [each for each in held if each.name == assignment.name]
        return [each for each in held if each.is_pim and each.grant == assignment.grant]

    def _ask(self, read: Callable[..., T | Gap], *arguments: str, is_quiet: bool = False) -> T | None:
        if (key := (read, *arguments)) not in self._answers:
            if read in self._given_up:
                return None
            self._answers[key] = read(*arguments)
        answer: T | Gap = self._answers[key]  # type: ignore[assignment]
        if not isinstance(answer, Gap):
            return answer
        self._given_up |= {read} if answer.transient else set()
        if answer.transient or not is_quiet:
            self._reader.mention(answer)
        return None

    def _read_around(self, root: str) -> Sequence[LiveGrant] | None:
        source, now = self._reader.source, self._reader.clock()
        planned = list(source.plan([*self._scopes, *filter(None, [root])], now, inherited=False).values())
        readings = list(parallel_map(lambda target: source.read(target, now), targets_of(planned), source.threads))
        self._reader.mention(*watch.gaps_of(planned), *(gap for each in readings for gap in each.gaps))
        if all(each.assignments is None for each in readings):
            return None
        grants: list[LiveGrant] = [
            one for each in readings for one in (*(each.assignments or ()), *(each.eligibilities or ()))
        ]
        return list({each.id.lower(): each for each in grants}.values())

    def _read_claims(self, root: str) -> Sequence[Claim]:
        with self._reader.optionally():
            return self._reader.states_in({root}).claims
