"""Recognises assignments that are in no state because something else owns them."""

from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.model import ids, roles
from reconciler.model.changes import key_for
from reconciler.model.claims import same_condition
from reconciler.model.custom_roles import permissions_of
from reconciler.model.live import Assignment, LiveGrant, PolicyUse, Principal, Role, Schedule
from reconciler.model.principal_types import SERVICE_PRINCIPAL, base_type, may_be_service
from reconciler.model.settings import Exemption, Settings
from reconciler.model.terms import Terms, how_wider
from reconciler.rules import exemptions, templates
from reconciler.rules.defender import is_defenders, is_named_like_defenders
from reconciler.rules.describe import severity_of
from reconciler.rules.evidence import Evidence
from reconciler.rules.matching import MatchedReading

_CLASSIC_CONVERTER = "0469d4cd-df37-4d93-8a61-f8c75b809164"
MICROSOFT_TENANT = "f8cdef31-a31e-4b4a-93e4-5f571e91255a"
_SERVICE_APPS = {
    "01fc33a7-78ba-4d2f-a4b7-768e336e890e": "Privileged Identity Management",
    "ddbf3205-c6bd-46ae-8127-60eb93363864": "Azure Batch",
}
_SERVICE_RESOURCES = {
    "/providers/microsoft.security/": "Microsoft Defender",
    "/providers/microsoft.dataprotection/backupvaults/": "Azure Backup",
}
_ML_WORKSPACES = "/providers/microsoft.machinelearningservices/workspaces/"
_POLICY_ASSIGNMENTS = "/providers/microsoft.authorization/policyassignments/"
_MANAGING_SERVICE = "the service that manages its resource group"
_UNCHECKED = "it was exempted, but its custom role could not be read, and may have been widened since"
_NOBODY = Principal("")


class Owner(NamedTuple):
    label: str
    exemption: Exemption | None = None


class Ownership(NamedTuple):
    """Who owns a grant that no state claims: a known owner, an unknown one, or with no field set, nobody."""

    owner: Owner | None = None
    # Why it is likely to have an owner, so that its finding is not certain.
    hint: str | None = None
    # Why it might have one. Its finding is certain all the same.
    doubt: str | None = None

    @property
    def protection(self) -> str | None:
        """Why it must not be changed. None only where it is known that nobody owns it."""
        return f"it belongs to {self.owner.label}" if self.owner else self.hint or self.doubt


class OwnerFinder:
    """Finds the owners outside Terraform for one target's grants, once for each grant."""

    def __init__(self, matched: MatchedReading, evidence: Evidence, settings: Settings) -> None:
        self._found: dict[str, Ownership] = {}
        self._matched = matched
        self._lookups = evidence.lookups
        self._settings = settings
        self._exemptions = exemptions.in_force(settings.exemptions, matched.live.read_at.date())
        self._first_exempted = evidence.exempted
        # An exemption may give only an id. The store knows which grant that was.
        self._exempt_names = {
            terms.grant: name for name, terms in evidence.exempted.items() if self._exemptions.name_without_terms(name)
        }
        # By the holder's id: what older copies of states claim.
        self.in_copies = {held.id: claim for claim in evidence.states.copied if (held := matched.held_by(claim))}

    def ownership_of(self, holder: LiveGrant) -> Ownership:
        if holder.id not in self._found:
            owner = self._owner_of(holder)
            self._found[holder.id] = (
                Ownership(owner) if owner else Ownership(None, self._hint_about(holder), self._doubt_about(holder))
            )
        return self._found[holder.id]

    def _owner_of(self, holder: LiveGrant) -> Owner | None:
        role = self._lookups.roles.get(holder.grant.role)
        for exemption, is_sure in self._exemptions.fitting(holder, role, self._lookups.hierarchy):
            if (
                is_sure
                and not self._outgrown(exemption, holder, role)
                and not self._is_unchecked(exemption, holder, role)
            ):
                return Owner("an exemption", exemption)
        label = self._activation(holder)
        if not label and isinstance(holder, Assignment):
            label = self._declared(holder, role) or self._azure_itself(holder, role) or self._service(holder, role)
        # It takes proof to excuse the power to grant roles.
        if not label and role and role.can_grant is False:
            label = self._guess(holder, role) or self._deployment(holder)
        return Owner(label) if label else None

    def _hint_about(self, holder: LiveGrant) -> str | None:
        if claim := self.in_copies.get(holder.id):
            altered = "" if same_condition(claim.condition, holder.condition) else ", with another condition"
            copy = f"{claim.address} in {claim.state} has it{altered}, but that state is treated as an older copy"
            return f"{copy}. If it was split off, list it in states.split"
        role = self._lookups.roles.get(holder.grant.role)
        for exemption, is_sure in self._exemptions.fitting(holder, role, self._lookups.hierarchy):
            if is_sure and self._is_unchecked(exemption, holder, role) and not self._outgrown(exemption, holder, role):
                return _UNCHECKED
        if not isinstance(holder, Assignment) or base_type(holder.principal_type) != SERVICE_PRINCIPAL:
            return None
        if role and role.can_grant:
            return None
        if self._may_be_in_a_node_group(holder):
            return "it may belong to an AKS cluster"
        is_defenders = (holder.grant.principal, holder.created_by) in self._defenders
        return "it may belong to Microsoft Defender" if is_defenders or is_named_like_defenders(role) else None

    def _doubt_about(self, holder: LiveGrant) -> str | None:
        role = self._lookups.roles.get(holder.grant.role)
        for exemption, is_sure in self._exemptions.fitting(holder, role, self._lookups.hierarchy):
            if is_sure:
                how = self._outgrown(exemption, holder, role)
                return f"it was exempted, and since then {how}" if how else _UNCHECKED
            unknown = "its role's name, its creator or its management group is not known"
            return f"the exemption for {exemption.label} may apply to it, as {unknown}"
        if earlier := self._exemptions.for_the_same_grant(holder, role):
            return f"this grant was exempted under another id, {ids.last_segment(earlier.assignment or '')}"
        if self._exempt_names and (name := self._exempt_names.get(key_for(holder.grant))):
            return f"this grant was exempted under another id, {name}"
        if guess := self._guess(holder, role):
            return f"it may belong to {guess}"
        if isinstance(holder, Assignment) and self._may_be_in_a_node_group(holder):
            return "it may belong to an AKS cluster"
        if isinstance(holder, Assignment) and _is_like_elevation(holder) and not holder.created_by:
            return "it may be a Global Administrator's elevated access, as its creator is not known"
        if not isinstance(holder, Assignment) or not self._lookups.is_looked_up:
            return None
        if deployments := self._lookups.doubtful_deployments:
            return f"the template deployment {deployments[0]} may have made it"
        if doubt := templates.doubt_of_template(holder, self._lookups):
            return doubt
        if (
            self._settings.owners.deployments
            and (role is None or role.can_grant is None)
            and (deployment := templates.deployment_of(holder, self._lookups))
        ):
            return f"it belongs to {deployment}, unless its role can grant roles, which is not known"
        unread = self._unread_about_services(holder, role) if may_be_service(holder.principal_type) else None
        return unread and f"it may belong to an Azure service, as {unread} could not be read"

    def _outgrown(self, exemption: Exemption, holder: LiveGrant, role: Role | None) -> str | None:
        if not (then := self._decided(exemption, holder)):
            return None
        severity = severity_of(role, holder.grant.scope) if role and role.can_grant is not None else None
        now = replace(self._matched.terms_of(holder), severity=severity, permissions=permissions_of(role))
        return how_wider(then, now)

    def _is_unchecked(self, exemption: Exemption, holder: LiveGrant, role: Role | None) -> bool:
        """Whether it is for one assignment of a custom role, and that role was not read."""
        if not exemption.assignment or (role and role.powers is not None):
            return False
        then = self._decided(exemption, holder)
        return bool(role and role.is_custom) or (then is not None and then.permissions is not None)

    def _decided(self, exemption: Exemption, holder: LiveGrant) -> Terms | None:
        """The assignment as it was exempted. What the exemption does not say, the store may know."""
        first = self._first_exempted.get(ids.last_segment(holder.id)) if exemption.assignment else None
        if not exemption.as_decided:
            return first
        stated = exemptions.terms_in(exemption.as_decided)
        return replace(stated, permissions=first.permissions) if first and stated.permissions is None else stated

    @cached_property
    def _defenders(self) -> set[tuple[str, str | None]]:
        """Defender's identities, each with who gave it Defender's role. They get ordinary roles too."""
        own = (each for each in self._matched.unclaimed if is_defenders(self._lookups.roles.get(each.grant.role)))
        return {(each.grant.principal, each.created_by) for each in own}

    def _may_be_in_a_node_group(self, assignment: Assignment) -> bool:
        """MC_ is only the default name of an AKS node group. Without the look-up, it is a hint and no more."""
        group = ids.resource_group_of(assignment.grant.scope) or ""
        is_hinted = base_type(assignment.principal_type) == SERVICE_PRINCIPAL and "/resourcegroups/mc_" in group
        return is_hinted and group not in self._lookups.services.groups

    def _unread_about_services(self, assignment: Assignment, role: Role | None) -> str | None:
        directory, principal = self._lookups.directory, assignment.grant.principal
        creator = directory.known.get(assignment.created_by or "", _NOBODY)
        is_trusted = assignment.created_by in self._settings.changes.trusted_creators
        unread = {
            "its principal's type": base_type(assignment.principal_type) != SERVICE_PRINCIPAL,
            "the resource groups and policies": self._lookups.services_are_unknown,
            "the policy that it may serve": self._is_required_by_policy(assignment) is None,
            "the directory (which needs `graph` on, and Directory.Read.All)": bool(directory.problem)
            and principal not in directory.absent,
            "its principal's details": directory.known.get(principal, _NOBODY).is_incomplete,
            "its creator's details": creator.is_incomplete and not creator.resource and not is_trusted,
            "its role's name": exemptions.name_of(role, assignment) is None,
        }
        return next((what for what, is_unread in unread.items() if is_unread), None)

    def unknown_roles(self) -> dict[str, str]:
        """Where every assigned role has a name, one that an exemption gives and no role has is misspelt."""
        named, known = self._exemptions.role_names, self._lookups.roles
        if not named or not all(exemptions.name_of(known.get(each.grant.role), each) for each in self._matched.judged):
            return {}
        names = {role.name.lower(): role.name for role in known.values()}
        unknown = {
            name: get_close_matches(name.lower(), names, 1) for name in named if name.strip().lower() not in names
        }
        return {name: names[near[0]] if near else "" for name, near in unknown.items()}

    def _activation(self, holder: LiveGrant) -> str | None:
        schedule = self._matched.schedule_of(holder)
        return "a PIM activation" if schedule and schedule.activated else None

    def _guess(self, holder: LiveGrant, role: Role | None) -> str | None:
        """By signs that anyone who makes an assignment can give it."""
        if (schedule := self._matched.schedule_of(holder)) and self._is_short(schedule, holder):
            return "a short time-bound grant"
        if isinstance(holder, Assignment) and holder.delegated_identity:
            return "Azure Lighthouse"
        if not isinstance(holder, Assignment) or base_type(holder.principal_type) != SERVICE_PRINCIPAL:
            return None
        group = self._lookups.services.groups.get(ids.resource_group_of(holder.grant.scope) or "")
        if group and group.principals is None:
            return _MANAGING_SERVICE
        return "Microsoft Defender" if is_named_like_defenders(role) else None

    def _is_short(self, schedule: Schedule, holder: LiveGrant) -> bool:
        start = schedule.starts or holder.created_on or self._matched.live.read_at
        return schedule.ends is not None and schedule.ends - start <= self._settings.short_grant

    def _declared(self, assignment: Assignment, role: Role | None) -> str | None:
        if self._lookups.deployed and ids.normalize(assignment.id) in self._lookups.deployed:
            return "a template deployment in state"
        if stack := templates.stack_of(assignment, self._lookups):
            return stack
        # Our own roles never grant roles without a condition, so one that does was added by someone else.
        unbounded = _may_grant(role) and not assignment.condition
        if assignment.grant.principal in self._settings.own_principals and not unbounded:
            return "the reconciler itself"
        return None

    def _deployment(self, holder: LiveGrant) -> str | None:
        """The portal and a one-off template make deployments too, so they are no proof."""
        counts = self._settings.owners.deployments
        return templates.deployment_of(holder, self._lookups) if counts and isinstance(holder, Assignment) else None

    def _is_required_by_policy(self, assignment: Assignment) -> bool | None:
        """None where that turns on something that was not read."""
        grant, policies = assignment.grant, self._lookups.policies
        uses = policies.uses.get(grant.principal, ())
        if any((grant.scope, grant.role) in use.listed for use in uses):
            return True
        reaching = (use for use in uses if not use.is_shared or _reaches(use, grant.scope))
        required = [policies.required.get(use.definition) for use in reaching]
        if any(each and grant.role in each for each in required):
            return True
        is_one_elsewhere = _POLICY_ASSIGNMENTS in self._lookups.directory.known.get(grant.principal, _NOBODY).resource
        return (
            None if None in required or grant.principal in policies.unread or (is_one_elsewhere and not uses) else False
        )

    def _azure_itself(self, assignment: Assignment, role: Role | None) -> str | None:
        known = self._lookups.directory.known
        if assignment.created_by == _CLASSIC_CONVERTER:
            return "the conversion of a classic administrator"
        # Elevating grants the role to the caller, and to nobody else.
        if _is_like_elevation(assignment) and assignment.created_by == assignment.grant.principal:
            return "a Global Administrator's elevated access"
        if service := _SERVICE_APPS.get(known.get(assignment.grant.principal, _NOBODY).app_id):
            return service
        # PIM and managed identities also write on behalf of people, so only a grant to a service counts.
        by_microsoft = known.get(assignment.created_by or "", _NOBODY)
        is_service = base_type(assignment.principal_type) == SERVICE_PRINCIPAL
        if is_service and by_microsoft.owner_tenant == MICROSOFT_TENANT and by_microsoft.app_id not in _SERVICE_APPS:
            return "an Azure service"
        return "Microsoft Defender" if is_service and is_defenders(role) else None

    def _service(self, assignment: Assignment, role: Role | None) -> str | None:
        grant, services = assignment.grant, self._lookups.services
        if base_type(assignment.principal_type) != SERVICE_PRINCIPAL:
            return None
        group = services.groups.get(ids.resource_group_of(grant.scope) or "")
        if group and grant.principal in (group.principals or ()):
            return _MANAGING_SERVICE
        if self._is_required_by_policy(assignment):
            return "Azure Policy"
        resource = self._lookups.directory.known.get(grant.principal, _NOBODY).resource
        if not resource or _may_grant(role):
            return None
        if _ML_WORKSPACES in resource and ids.resource_group_of(resource) == ids.resource_group_of(grant.scope):
            return "Azure Machine Learning"
        return next((name for path, name in _SERVICE_RESOURCES.items() if path in resource), None)


def _may_grant(role: Role | None) -> bool:
    return role is None or role.can_grant is not False


def _is_like_elevation(assignment: Assignment) -> bool:
    return assignment.grant.scope == ids.TENANT and assignment.grant.role == roles.USER_ACCESS_ADMINISTRATOR


def _reaches(use: PolicyUse, scope: str) -> bool:
    """A policy assignment at a group is listed only for what lies at or below that group."""
    return ids.is_management_group(use.scope) or ids.contains(use.scope, scope)
