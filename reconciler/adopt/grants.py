"""A live grant as the arguments that Terraform must have, for its import to change nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from reconciler.code.hcl.evaluation import Instance
from reconciler.code.hcl.values import Value
from reconciler.fixes import imports
from reconciler.fixes.import_actions import type_for
from reconciler.model import claims, ids, tags
from reconciler.model.adoption import CannotPlaceError
from reconciler.model.basis import FixFacts
from reconciler.model.claims import Claim
from reconciler.model.findings import Finding, Kind
from reconciler.model.import_ids import import_id, scope_read_back
from reconciler.model.live import Assignment, LiveGrant, Schedule
from reconciler.model.principal_types import for_terraform
from reconciler.model.settings import ADOPTABLE
from reconciler.model.text import minute

# Findings whose grant the code declares already, so that only an import is missing.
DECLARED_KINDS = (Kind.REPLACED, Kind.BLOCKS_CREATE)
# The arguments that a grant has requirements for.
CHECKED_ARGUMENTS = {
    *("scope", "principal_id", "principal_type", "role_definition_id", "role_definition_name", "name"),
    *("description", "condition", "condition_version", claims.SKIP_CHECK),
}
_PIM_ONLY = ("justification", "schedule", "ticket")


class Requirement(NamedTuple):
    """One thing that the code must say about a grant: the arguments that decide it, and values to try for them."""

    what: str
    arguments: tuple[str, ...]
    is_met: Callable[..., bool]
    candidates: Sequence[Value] = ()


@dataclass(frozen=True, eq=False)
class GrantToImport:
    """A finding's live grant, with what a resource instance must say for its import to change nothing."""

    finding: Finding
    live: LiveGrant
    type: str
    # What a state holds or held for the grant.
    claim: Claim | None = None

    @cached_property
    def scope(self) -> str:
        return scope_read_back(self.live)

    @property
    def import_id(self) -> str:
        return import_id(self.live) or ""

    @property
    def description(self) -> str | None:
        return (self.live.description or None) if isinstance(self.live, Assignment) else None

    @property
    def condition(self) -> str | None:
        return self.live.condition or None

    @property
    def lookup(self) -> tuple[str, str] | None:
        """The type of data source that finds its principal by name, and that name."""
        finding = self.finding
        if finding.principal_type == "Group" and finding.principal_name:
            return "azuread_group", finding.principal_name
        return (
            ("azuread_user", finding.sign_in_name)
            if finding.principal_type == "User" and finding.sign_in_name
            else None
        )

    @cached_property
    def requirements(self) -> list[Requirement]:
        live, is_pim = self.live, isinstance(self.live, Schedule)
        name = None if is_pim else self.finding.role_name
        version = (live.condition_version or "2.0") if self.condition else None
        guid = None if is_pim else ids.last_segment(live.id)

        def is_the_role(identifier: Value, named: Value) -> bool:
            if isinstance(named, str):
                return identifier is None and name is not None and named.lower() == name.lower()
            # For ordinary assignments the provider overlooks letter case in a role id, and nothing else.
            normalize = str if is_pim else str.lower
            return named is None and isinstance(identifier, str) and normalize(identifier) == normalize(live.role_id)

        role_forms = [*filter(None, [name]), live.role_id, live.grant.role]
        return [
            _exactly("its scope", "scope", self.scope, *_scope_parts(self.scope)),
            _exactly("its principal", "principal_id", live.grant.principal, *(self.lookup or ())[1:]),
            Requirement("its role", ("role_definition_id", "role_definition_name"), is_the_role, role_forms),
            _exactly("its description", "description", self.description),
            _exactly("its condition", "condition", self.condition),
            _exactly("its condition", "condition_version", version),
            _if_set("its principal's type", "principal_type", for_terraform(live.principal_type)),
            _if_set("its GUID", "name", guid),
            # An import cannot know that the check was skipped, so the plan would have an update.
            _if_set("a grant that does not skip the directory check", claims.SKIP_CHECK, False),
        ]

    def requirements_for(self, instance: Instance) -> list[Requirement]:
        """What the block ignores need not be right, as long as the code still says who has which access."""
        if not instance.ignored:
            return self.requirements
        ignored = instance.ignored | ({"name", claims.SKIP_CHECK} if "all" in instance.ignored else set())
        loose = {"name", claims.SKIP_CHECK, *(() if self.description else ("description",))}
        return [each for each in self.requirements if each.arguments[0] not in ignored & loose]

    def unmet_by(self, instance: Instance) -> Iterator[Requirement]:
        given = instance.arguments
        return (each for each in self.requirements_for(instance) if not each.is_met(*map(given.get, each.arguments)))

    def obstacles(self, instance: Instance, arguments: Mapping[str, Value]) -> Iterator[str]:
        """What a block cannot carry, whatever its entry says."""
        extra = {name for name, value in arguments.items() if value is not None and name not in CHECKED_ARGUMENTS}
        extra |= {path for path, _ in instance.inner if "." not in path and path != "lifecycle"}
        if unexpected := sorted(extra - (instance.ignored & set(_PIM_ONLY))):
            yield f"a grant without `{unexpected[0]}`"
        needed = set(imports.to_be_ignored(self.type, self.live)) - instance.ignored
        if needed:
            yield "Azure's spelling of its scope" if "scope" in needed else "its condition"
        if isinstance(self.live, Schedule) and self.live.is_temporary:
            yield "its end date"


def grant_to_import(finding: Finding) -> GrantToImport:
    basis = finding.basis
    if finding.kind not in ADOPTABLE or not isinstance(basis, FixFacts) or basis.holder is None:
        raise CannotPlaceError(f"`adopt` does not take a finding of kind {finding.kind}")
    if finding.pending:
        raise CannotPlaceError(f"it is pending: {finding.pending}")
    if not finding.certain:
        raise CannotPlaceError("it may be managed by a state or service that could not be read")
    if basis.is_spare_twin:
        raise CannotPlaceError("Azure lists its grant twice, and only the other assignment is to be imported")
    live, assignment = basis.schedule or basis.holder, basis.assignment
    if assignment and basis.schedule and finding.kind in DECLARED_KINDS:
        until = f"until {minute(basis.schedule.ends)}" if basis.schedule.ends else "for now"
        raise CannotPlaceError(f"PIM grants this access {until}, so it must not be imported")
    if isinstance(live, Schedule) and (live.has_unknown_end or live.activated):
        raise CannotPlaceError("it is temporary access, which does not belong in Terraform code")
    if live.condition is None:
        raise CannotPlaceError(
            "it is not known whether it has a condition, and an import without it could widen the access"
        )
    if assignment and (tagged := tags.tagged_finding(assignment.description)):
        raise CannotPlaceError(f"it has the reconciler's tag: run `rbac-reconciler untag {tagged}` first")
    if assignment and assignment.delegated_identity:
        raise CannotPlaceError("it is delegated across tenants, and its import id needs the other tenant's id")
    wanted = type_for(live, time_bound=bool(assignment and basis.schedule))
    if live.condition and wanted == claims.PIM_ACTIVE:
        raise CannotPlaceError(f"{wanted} has no argument for its condition")
    claim = basis.claims[0] if finding.kind in DECLARED_KINDS and basis.claims else None
    return GrantToImport(replace(finding, basis=UNSET), live, wanted, claim)


def mismatches(grant: GrantToImport, instance: Instance) -> list[str]:
    """What keeps an instance from being exactly the live grant."""
    unmet = (each.what for each in grant.unmet_by(instance))
    return list(dict.fromkeys([*unmet, *grant.obstacles(instance, instance.arguments)]))


def _exactly(what: str, argument: str, value: Value, *forms: str) -> Requirement:
    wanted = (value, None) if value and argument == "scope" and value == ids.MARKETPLACE else (value,)
    return Requirement(what, (argument,), lambda given: given in wanted, [value, *forms])


def _if_set(what: str, argument: str, value: Value) -> Requirement:
    return Requirement(what, (argument,), lambda given: given is None or given == value, [value])


def _scope_parts(scope: str) -> list[str]:
    """The pieces from which code builds a scope: its names, and what follows the subscription or the group."""
    parts = scope.split("/")
    tails = ["/".join(parts[start:]) for start in (3, 5, 6) if start <= len(parts)]
    return [*parts[2::2], *tails, *(f"/{each}" for each in tails), "/".join(parts[:3]), "/".join(parts[:5])]
