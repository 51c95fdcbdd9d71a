"""What comes through groups: from a principal up, and from a group down. What Graph does not give is noted."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from reconciler.azure.people import Member, People
from reconciler.model import ids
from reconciler.model.access import Access, PrincipalError
from reconciler.model.coverage import Gap
from reconciler.model.errors import ReadError
from reconciler.model.findings import Kind
from reconciler.model.live import Account, Directory, Principal
from reconciler.model.text import counted
from reconciler.transport.parallel import parallel_map

T = TypeVar("T")

_UNSEEN_MEMBERS = Gap("members", "Graph lists no service principal or managed identity as one: ask with --principal")
_UNSEEN_GROUPS = Gap("groups", "hidden memberships, and those that PIM for Groups makes eligible, are not seen")


class Reach(NamedTuple):
    """One principal's access."""

    member: Member
    rows: list[Access]
    # The groups to leave: those that it is directly in, and that lead to a grant. None where that is not known.
    first_steps: list[str] | None


class GroupReader:
    def __init__(
        self, people: People | None, directory: Callable[[list[str]], Directory], *, reads_azure: bool
    ) -> None:
        """`people` is None where Graph is not in use. That is a gap unless the rows come from files."""
        self.gaps: list[Gap] = []
        self.not_read: list[Gap] = []
        self._people = people
        self._directory = directory
        self._reads_azure = reads_azure

    def reach_of(self, given: str, rows: Sequence[Access], unfiltered: Sequence[Access]) -> Reach | None:
        if (member := self._identified(given.strip(), unfiltered)) is None:
            return None
        who = member.principal.name or member.id
        own = [each for each in rows if each.principal_id == member.id]
        groups = self._asked(f"the groups of {who}", lambda people: self._groups_of(people, member, who)) or {}
        self.not_read += [_UNSEEN_GROUPS] if self._people else []
        of_groups = [each for each in rows if each.principal_id in groups]
        parents = self._parents(member, groups) if of_groups else {}
        paths = _paths(member.id, parents)
        for row in of_groups:
            path = paths.get(row.principal_id, (row.principal_id,))
            own.append(_for_member(row, member, tuple(groups.get(each, each) for each in path)))
        granting = {each.principal_id for each in of_groups}
        steps = [each for each in parents.get(member.id, ()) if granting & {each, *_paths(each, parents)}]
        return Reach(member, own, [groups.get(each, each) for each in steps] if granting <= paths.keys() else None)

    def expanded(self, rows: Sequence[Access]) -> Iterator[Access]:
        """Each group's row is followed by those of its members."""
        of_groups = {each.principal_id: each for each in rows if each.is_group}
        members = dict(zip(of_groups, parallel_map(self._members, list(of_groups.values())), strict=True))
        self.not_read += [_UNSEEN_MEMBERS] if of_groups and self._people else []
        for row in rows:
            yield row
            path = (row.principal_name or row.principal_id, *row.through)
            yield from (_for_member(row, each, path) for each in members.get(row.principal_id, ()))

    def with_accounts(self, rows: list[Access], *, is_needed: bool = False) -> list[Access]:
        """Says who is a guest or disabled. It `is_needed` where the rows are chosen by that."""
        unknown = [each for each in rows if each.has_unknown_account and each.kind is not Kind.ORPHANED]
        users, subject = {each.principal_id for each in unknown}, "which accounts are disabled or guests"
        accounts = self._asked(subject, lambda people: people.accounts(users), is_needed=False) if users else None
        rows = [
            replace(each, account_enabled=found.is_enabled, is_guest=found.is_guest)
            if accounts and (found := accounts.get(each.principal_id))
            else each
            for each in rows
        ]
        untold = {each.principal_id for each in rows if each.has_unknown_account} & users
        if is_needed and untold:
            self.gaps.append(Gap(subject, f"that is not known of {counted(len(untold), 'principal')}"))
        return rows

    def with_editors(self, rows: list[Access]) -> list[Access]:
        """A scan looks up who made an assignment, but not who edited it."""
        unnamed = {each.changed_by for each in rows if each.changed_by not in (None, each.created_by)}
        known = self._directory(sorted(filter(None, unnamed))).known if unnamed else {}
        return [
            replace(each, changed_by_name=found.name or None) if (found := known.get(each.changed_by or "")) else each
            for each in rows
        ]

    def _groups_of(self, people: People, member: Member, who: str) -> dict[str, str] | None:
        kind = member.principal.type
        if (groups := people.groups_of(member.id, kind)) is None:
            reason = f"Graph does not give them for the type {kind}" if kind else "the directory does not show it"
            self.gaps.append(Gap(f"the groups of {who}", reason))
        return groups

    def _identified(self, given: str, rows: Iterable[Access]) -> Member | None:
        wanted, is_an_id = given.casefold(), ids.GUID.fullmatch(given)
        found = {
            each.principal_id: Member(
                each.principal_id,
                Principal(each.principal_name or "", each.principal_type or "", sign_in_name=each.sign_in_name or ""),
                Account(),
            )
            for each in rows
            if wanted
            in (each.principal_id, (each.principal_name or "").casefold(), (each.sign_in_name or "").casefold())
        }
        if is_an_id:
            return found.get(wanted) or self._with_no_grant(wanted)
        listed = self._asked(f"who {given} is", lambda people: people.named(given))
        found |= {each.id: each for each in listed or ()}
        if len(found) > 1:
            matches = "".join(
                f"\n  {key} {each.principal.sign_in_name or each.principal.type}" for key, each in found.items()
            )
            raise PrincipalError(
                f"{given!r} is the name of {len(found)} principals. Give the object id of one:{matches}"
            )
        if not found and not self.gaps:
            raise PrincipalError(f"No known principal is called {given!r}. Give its object id or sign-in name.")
        return next(iter(found.values()), None)

    def _with_no_grant(self, principal: str) -> Member:
        known = self._directory([principal]).known.get(principal)
        return Member(principal, known or Principal(""), Account())

    def _members(self, row: Access) -> list[Member]:
        subject = f"the members of {row.principal}"
        if row.principal_type != "Group" and self._people:
            self.gaps.append(Gap(subject, "it is a group of another tenant"))
            return []
        found = self._asked(subject, lambda people: people.members_of(row.principal_id)) or []
        return sorted(found, key=lambda each: (each.principal.name.casefold(), each.id))

    def _parents(self, member: Member, groups: Iterable[str]) -> dict[str, list[str]]:
        def direct(key: str) -> list[str]:
            kind = member.principal.type if key == member.id else "Group"
            subject = "the path through nested groups"
            return sorted(
                self._asked(subject, lambda people: people.groups_of(key, kind, nested=False), is_needed=False) or ()
            )

        asked = [member.id, *groups]
        return dict(zip(asked, parallel_map(direct, asked), strict=True))

    def _asked(self, subject: str, ask: Callable[[People], T], *, is_needed: bool = True) -> T | None:
        if self._people is None:
            reason = "Graph is not in use" if self._reads_azure else "exported files do not show that"
            (self.gaps if is_needed and self._reads_azure else self.not_read).append(Gap(subject, reason))
            return None
        try:
            return ask(self._people)
        except ReadError as error:
            reason = f"Graph answered {error.status} {error.code}".strip() if error.status else str(error)
            is_a_gap = is_needed or error.status not in (401, 403)
            (self.gaps if is_a_gap else self.not_read).append(Gap(subject, reason, error.transient))
            return None


def _paths(start: str, parents: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """The shortest to each group. Groups may be members of each other."""
    found: dict[str, tuple[str, ...]] = {start: ()}
    for current in (queue := [start]):
        for parent in parents.get(current, ()):
            if parent not in found:
                found[parent] = (*found[current], parent)
                queue.append(parent)
    return found


def _for_member(row: Access, member: Member, through: tuple[str, ...]) -> Access:
    return replace(
        row,
        principal_id=member.id,
        principal_name=member.principal.name or None,
        principal_type=member.principal.type or None,
        sign_in_name=member.principal.sign_in_name or None,
        account_enabled=member.account.is_enabled,
        is_guest=member.account.is_guest,
        through=through,
        group_id=row.group_id or row.principal_id,
    )
