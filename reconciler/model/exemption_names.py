"""Says in names what an exemption is for. It may give only ids, and what it covers is no finding."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from reconciler.model import ids, roles
from reconciler.model.changes import key_for
from reconciler.model.coverage import Coverage, ExemptGrants
from reconciler.model.findings import Finding
from reconciler.model.live import Role
from reconciler.model.settings import NO_TEAM, Exemption
from reconciler.model.teams import TeamFinder

WARNING_AHEAD = timedelta(days=14)


def id_of(exemption: Exemption) -> str:
    """For the command line. It stays the same when the exemption is renewed."""
    return key_for(f"{exemption.label}\n{exemption.reason}")[:8]


def days_left(exemption: Exemption, now: datetime) -> int | None:
    """0 on its last day, and less once it has expired."""
    return (exemption.expires - now.date()).days if exemption.expires else None


def is_due(exemption: Exemption, now: datetime) -> bool:
    """Whether it has expired, or will soon."""
    return exemption.expires is not None and exemption.expires - now.date() <= WARNING_AHEAD


def place_of(exemption: Exemption) -> str | None:
    """The scope that it is limited to, if it gives one."""
    assignment = exemption.assignment or ""
    return ids.scope_of(assignment) if "/" in assignment else exemption.scope


class ExemptionNames:
    """Takes the names from what scans noted of exempt grants, and else from findings, also resolved ones."""

    def __init__(
        self, scopes: Iterable[Coverage], findings: Iterable[Finding], known_roles: Mapping[str, Role] | None = None
    ) -> None:
        self._noted: dict[str, list[ExemptGrants]] = defaultdict(list)
        self._names = {key: role.name for key, role in {**roles.WELL_KNOWN, **(known_roles or {})}.items()}
        self._findings: dict[str, Finding] = {}
        for finding in findings:
            self._findings[ids.last_segment(finding.assignment_id or "")] = finding
            self._learn(finding.principal_id, finding.principal_name)
            self._learn(finding.created_by, finding.created_by_name)
            self._learn(ids.role_guid(finding.role_id), finding.role_name)
        for scope in scopes:
            self._learn(ids.root_of(ids.normalize(scope.scope)), scope.root_name)
            for label, grants in scope.exempt.items():
                self._noted[label].append(grants)
                self._names |= grants.names

    def of(self, exemption: Exemption) -> str:
        scope, role = place_of(exemption), exemption.role
        principal: str | None = exemption.principal
        if exemption.assignment:
            finding = self._finding_of(exemption)
            if noted := self._noted.get(exemption.label):
                scope, role, principal = noted[0].scope, noted[0].role, noted[0].principal
            elif finding:
                scope, role, principal = finding.scope, role or finding.role_id, principal or finding.principal_id
            elif not (role and principal):
                return f"assignment {ids.last_segment(exemption.assignment)}{self._on(scope)}"
        what = self._names.get(ids.role_guid(role), role) if role else "any role"
        who = self._names.get(principal, principal) if principal else "anyone"
        creator = exemption.created_by
        return f"{what} for {who}{self._on(scope)}" + (
            f", made by {self._names.get(creator, creator)}" if creator else ""
        )

    def team_of(self, exemption: Exemption, teams: TeamFinder) -> str | None:
        """That of the grants which it covers. None where they are of several teams."""
        if found := {team for each in self._noted.get(exemption.label, ()) for team in each.teams}:
            return found.pop() if len(found) == 1 and NO_TEAM not in found else None
        if finding := self._finding_of(exemption):
            return finding.team
        return teams.of((), scope) if (scope := place_of(exemption)) else None

    def _finding_of(self, exemption: Exemption) -> Finding | None:
        return self._findings.get(ids.last_segment(exemption.assignment)) if exemption.assignment else None

    def _on(self, scope: str | None) -> str:
        return f" on {ids.short_scope(scope, self._names.get(ids.root_of(ids.normalize(scope))))}" if scope else ""

    def _learn(self, key: str | None, name: str | None) -> None:
        if key and name:
            self._names[key] = name
