"""Chooses findings, access and events, the same way at the command line and in the HTTP API.

A new filter that takes names needs a field in `Filters`, a row in `NAME_FILTERS` and a line in `Filters._verdicts`.
"""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.access import Access
from reconciler.model.audit import AuditEvent
from reconciler.model.completeness import unread_roles, with_gaps
from reconciler.model.coverage import DIRECTORY, Gap
from reconciler.model.errors import InputError
from reconciler.model.findings import ROLE_KINDS, Finding, Kind, Severity
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.ledger import Status
from reconciler.model.live import Role
from reconciler.model.principal_types import USER, base_type
from reconciler.model.report import Report
from reconciler.model.roles import OWNER, WELL_KNOWN
from reconciler.model.settings import NO_TEAM
from reconciler.model.states import StateRecord, matches
from reconciler.model.text import counted, listed

Filterable = Finding | Access | AuditEvent
_BY_PATH = Hierarchy()


class NameFilter(NamedTuple):
    """A filter that takes ids or names, in any letter case. Its flag and its HTTP parameter are made from this."""

    field: str
    parameter: str
    help: str


NAME_FILTERS = (
    NameFilter("roles", "role", "Only this role."),
    NameFilter("principals", "principal", "Only grants to this principal."),
    NameFilter("creators", "created_by", "Only what this principal made."),
    NameFilter("stacks", "stack", "Only what this state owns, or likely should. It may be a pattern."),
    NameFilter("teams", "team", f"Only what belongs to this team; `{NO_TEAM}` for what has no team."),
)


class Filters(Struct, frozen=True, kw_only=True):
    """What to choose. A finding has to match each filter that is given, and any one of its values."""

    kinds: tuple[Kind, ...] = ()
    # This or worse.
    severity: Severity = Severity.LOW
    roles: tuple[str, ...] = ()
    principals: tuple[str, ...] = ()
    creators: tuple[str, ...] = ()
    stacks: tuple[str, ...] = ()
    teams: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    # The rest choose among recorded findings, so `StoreSnapshot` applies them and `matches` does not.
    statuses: tuple[Status, ...] = (Status.OPEN,)
    # Patterns of state names.
    states: tuple[str, ...] = ()
    # Also what `scopes` inherit from above.
    inherited: bool = False

    @property
    def has_more_than_scopes(self) -> bool:
        return self != Filters(scopes=self.scopes)

    def matches(self, finding: Filterable, hierarchy: Hierarchy = _BY_PATH) -> bool:
        if self._verdicts(finding) != {True}:
            return False
        scopes = [finding.scope] if isinstance(finding, Access) else finding.scopes
        return not self.scopes or any(hierarchy.within(each, self.scopes) for each in scopes)

    def gaps_among(self, items: Iterable[Filterable], not_read: Iterable[Gap], noun: str = "finding") -> list[Gap]:
        """The gaps for items that are left out only because a name or a role's definition was not read."""
        undecided = list(filter(self.may_match, items)) if self.has_more_than_scopes else []
        by_role = sum(Filters(severity=self.severity, roles=self.roles).may_match(each) for each in undecided)
        unattributed = sum(map(self._lacks_creator, undecided))
        no_creator = Gap("who made an assignment", f"it is not recorded for {counted(unattributed, noun)}")
        undecided = [each for each in undecided if not self._lacks_creator(each)]
        by_name = Filters(principals=self.principals, creators=self.creators)
        # Where the directory was read, one with no name is deleted or of another tenant.
        unnamed = sum(map(by_name.may_match, undecided)) if any(each.subject == DIRECTORY for each in not_read) else 0
        reason = f"without it, {counted(unnamed, noun)} may match the filter. Give the object id"
        gaps = [*unread_roles(by_role, noun, "the filter"), *([Gap(DIRECTORY, reason)] if unnamed else [])]
        return [*gaps, no_creator] if unattributed else gaps

    def check_roles(self, known: Mapping[str, Role], seen: Iterable[str | None] = ()) -> None:
        """Refuses a misspelt role name, which would match nothing and look like an all clear."""
        given = [each.strip() for each in self.roles if not ids.GUID.fullmatch(ids.last_segment(each.strip()))]
        names = (
            {name.casefold(): name for name in (*(each.name for each in known.values()), *seen) if name}
            if given
            else {}
        )
        # Any whole list of definitions has Owner's. Without one, a name may be that of a role that nobody holds.
        has_all = OWNER in known and known[OWNER].powers is not None
        candidates = names if has_all else {each.name.casefold(): each.name for each in WELL_KNOWN.values()}
        for name in (each for each in given if each.casefold() not in names | candidates):
            near = get_close_matches(name.casefold(), candidates, 1, 0.6 if has_all else 0.87)
            if has_all or near:
                hint = f" Did you mean {candidates[near[0]]!r}?" if near else ""
                raise InputError(f"No known role has the name {name!r}.{hint}")

    def check_owners(self, teams: Collection[str], states: Iterable[StateRecord]) -> None:
        """Refuses a team or a stack that does not exist, for the same reason."""
        for name in (each for each in self.teams if each.strip().lower() not in (*teams, NO_TEAM)):
            advice = "The settings have no teams: add [[teams]] to the file, or name another with --config"
            known = f"The teams are {listed(sorted(teams), 20)}" if teams else advice
            raise InputError(f"No team has the name {name!r}. {known}.")
        names = [each.name for each in states] if self.stacks else []
        for given in (each for each in self.stacks if not any(_is_stack(name, [each]) for name in names)):
            raise InputError(f"No known state has the name {given!r}. `rbac-reconciler states` lists them.")

    def may_match(self, finding: Filterable) -> bool:
        """Whether it fails to match only for lack of a name or of its role's definition."""
        return self._verdicts(finding) == {True, None}

    def in_words(self, findings: Iterable[Finding] = ()) -> str:
        """Describes the filters, if any, and counts the `findings` that might match if their names were known."""
        given = {
            "kind": self.kinds,
            "severity": () if self.severity is Severity.LOW else (f"{self.severity} or worse",),
            **{each.parameter.replace("_", " "): getattr(self, each.field) for each in NAME_FILTERS},
            "scope": self.scopes,
        }
        words = "; ".join(f"{name} {' or '.join(values)}" for name, values in given.items() if values)
        unnamed = sum(map(replace(self, severity=Severity.LOW).may_match, findings)) if words else 0
        return words + (f" ({counted(unnamed, 'finding')} with no known name might match too)" if unnamed else "")

    def _verdicts(self, finding: Filterable) -> set[bool | None]:
        """What each filter but the scopes says of it. None is "not known"."""
        # An event keeps only the severity that was told.
        can_grant = False if isinstance(finding, AuditEvent) else finding.role_can_grant
        is_a_user = isinstance(finding, AuditEvent) or base_type(finding.principal_type) in ("", USER)
        may_sign_in = is_a_user or finding.principal_name
        principals = tuple(each for each in self.principals if may_sign_in or "@" not in each)
        has_creator = bool(finding.assignment_id) or finding.kind in ROLE_KINDS or not self.creators
        return {
            not self.kinds or finding.kind in self.kinds,
            (finding.severity or Severity.LOW).reaches(self.severity, can_grant),
            has_creator and (bool(principals) or not self.principals),
            not self.stacks or any(_is_stack(each, self.stacks) for each in finding.stacks),
            not self.teams or (finding.team or NO_TEAM) in (each.strip().lower() for each in self.teams),
            _names(self.roles, finding.role_id, finding.role_name),
            _has_principal(principals, finding),
            None
            if self._lacks_creator(finding)
            else _names(self.creators, finding.created_by, finding.created_by_name),
        }

    def _lacks_creator(self, finding: Filterable) -> bool:
        """Whether a creator is asked for, and Azure or the export did not give this assignment's."""
        return bool(self.creators) and not finding.created_by and ids.is_assignment(finding.assignment_id or "")


def filtered(report: Report, filters: Filters) -> Report:
    """A scan's report with only what matches. The scopes have chosen what was scanned, and are not applied again."""
    if not filters.has_more_than_scopes:
        return report
    chosen = replace(filters, scopes=())
    access = report.access and replace(report.access, access=list(filter(chosen.matches, report.access.access)))
    return replace(
        with_gaps(report, chosen.gaps_among(report.findings, report.not_read)),
        access=access,
        findings=list(filter(chosen.matches, report.findings)),
        pending=list(filter(chosen.matches, report.pending)),
        filter=filters.in_words(report.findings),
    )


def refuse_ambiguous_names(filters: Filters, chosen: Collection[Finding]) -> None:
    """Refuses a name that two principals have, before a change would reach both."""
    for given, known in (
        (filters.principals, {(each.principal_id, each.principal_name) for each in chosen}),
        (filters.creators, {(each.created_by or "", each.created_by_name) for each in chosen}),
    ):
        for text in given:
            found = sorted({key for key, name in known if name and name.casefold() == text.strip().casefold()})
            if len(found) > 1:
                raise InputError(f"{text!r} is the name of {' and '.join(found)}. Give the object id.")


def is_scope_name(text: str) -> bool:
    return bool(text.strip()) and "/" not in text.strip()[:1] and not ids.GUID.fullmatch(text.strip())


def scope_named(text: str, names: Mapping[str, str]) -> str:
    """An id as it is, or else the subscription or management group of that name. `names` is by id."""
    if not is_scope_name(text):
        # A management group's id can be a GUID too. That of the tenant root group always is.
        group = ids.group_named(text)
        return group if group and ids.normalize(group) in map(ids.normalize, names) else ids.parse_scope(text)
    wanted = text.strip().casefold()
    found = {
        ids.normalize(key): key for key, name in names.items() if wanted in (name.casefold(), ids.last_segment(key))
    }
    if len(found) > 1:
        matches = "".join(f"\n  {each}" for each in sorted(found.values()))
        raise InputError(f"{text!r} is the name of {len(found)} scopes. Give the id of one:{matches}")
    if not found:
        raise InputError(f"{text!r} is not a scope, and no known subscription or management group has that name.")
    return next(iter(found.values()))


def _has_principal(given: tuple[str, ...], finding: Filterable) -> bool | None:
    """A finding about a role is found through its holders."""
    if not given or isinstance(finding, Access) or finding.kind not in ROLE_KINDS:
        return _names(given, finding.principal_id, finding.principal_name, finding.sign_in_name)
    answers = {_names(given, each.principal_id, each.principal_name, each.sign_in_name) for each in finding.holders}
    return True if True in answers else None if None in answers else False


def _is_stack(state: str, given: Iterable[str]) -> bool:
    """People name a stack without the ending of its state file."""
    endings = ("", ".tfstate", ".terraform.tfstate", "/terraform.tfstate")
    return matches(state.lower(), [each.strip().lower() + ending for each in given for ending in endings])


def _names(given: tuple[str, ...], identifier: str | None, name: str | None, alias: str | None = None) -> bool | None:
    """Whether any of `given` names it. None where that turns on a name that is not known."""
    if not given or any(ids.last_segment(each.strip()) == identifier for each in given):
        return True
    by_name = [each.strip().casefold() for each in given if not ids.GUID.fullmatch(ids.last_segment(each.strip()))]
    known = [each.casefold() for each in (name, alias) if each]
    return any(each in by_name for each in known) if known else None if by_name else False
