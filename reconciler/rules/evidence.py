"""Everything that the rules are told about one target, besides its live grants."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from reconciler.model import ids
from reconciler.model.changes import Change
from reconciler.model.claims import Claim, Wanted
from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import RoleClaim
from reconciler.model.findings import Finding
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.ids import Grant
from reconciler.model.live import Account, Directory, PolicyUse, Role, Services
from reconciler.model.states import Lock
from reconciler.model.terms import Terms


class TemplateEvidence(Struct, frozen=True):
    # From an assignment's normalized id to that of its stack, and of the deployment that wrote it.
    in_stacks: Mapping[str, str] = {}
    deployed: Mapping[str, str] = {}
    # By root or resource group: why a template may have more there.
    doubts: Mapping[str, str] = {}


class PolicyEvidence(Struct, frozen=True):
    # By principal.
    uses: Mapping[str, tuple[PolicyUse, ...]] = {}
    # The roles of each definition that could be read.
    required: Mapping[str, frozenset[str]] = {}
    # Principals that are said to be those of a policy assignment which could not be read.
    unread: frozenset[str] = frozenset()


class Lookups(Struct, frozen=True, kw_only=True):
    """What was looked up around the assignments."""

    roles: Mapping[str, Role] = {}
    # The custom roles that scans have seen widened: when, and by what.
    widened: Mapping[str, tuple[datetime, tuple[str, ...]]] = {}
    directory: Directory = Directory()
    services: Services = Services()
    # The normalized ids of assignments that template deployments in state made.
    deployed: frozenset[str] = frozenset()
    # Deployments that may have made more than that.
    doubtful_deployments: tuple[str, ...] = ()
    templates: TemplateEvidence = TemplateEvidence()
    policies: PolicyEvidence = PolicyEvidence()
    # By principal, where it could matter: the names of its groups by id, and its account.
    groups: Mapping[str, Mapping[str, str]] = {}
    accounts: Mapping[str, Account] = {}
    # False for exported files, where nothing could be asked about services. Else a missing answer is a doubt.
    is_looked_up: bool = False
    services_are_unknown: bool = False
    # A document that they rest on is damaged, so nothing can be judged.
    has_failed: bool = False
    gaps: tuple[Gap, ...] = ()
    not_read: tuple[Gap, ...] = ()
    # Of subscriptions and management groups, by normalized id.
    scope_names: Mapping[str, str] = {}
    # What earlier scans called the principals.
    former_names: Mapping[str, str] = {}
    hierarchy: Hierarchy = Hierarchy()

    def place(self, scope: str) -> str:
        return ids.short_scope(scope, self.scope_names.get(ids.normalize(scope)))


class StateEvidence(Struct, frozen=True, kw_only=True):
    claims: list[Claim] = []
    # From states that are older copies of another.
    copied: list[Claim] = []
    # By state name, for states that are new or touch the root.
    locks: dict[str, Lock] = {}
    # The names of states whose claims are the last that could be read.
    lost: frozenset[str] = frozenset()
    gaps: tuple[Gap, ...] = ()
    # Changes whenever the root's own claims do.
    digest: str = ""
    # Of every known state, by name.
    lineages: Mapping[str, str] = {}
    # The normalized ids of the resources that each state manages. Only a finding needs them.
    managed: Callable[[], Mapping[str, frozenset[str]]] = dict
    # By their names: whether two states hold much the same, as when one was migrated with a new lineage.
    are_alike: Callable[[str, str], bool] = lambda _one, _other: False


class RolesInStates(NamedTuple):
    """By GUID: the claims on each custom role, and those of older copies of states."""

    claims: dict[str, list[RoleClaim]]
    copied: dict[str, RoleClaim]
    gaps: list[Gap]


class Evidence(Struct, frozen=True, kw_only=True):
    states: StateEvidence = StateEvidence()
    lookups: Lookups = Lookups()
    wanted: tuple[Wanted, ...] = ()
    # Grants whose claims changed while Azure was being read.
    in_flux: frozenset[Grant] = frozenset()
    # Redundant assignments that were removed and not restored.
    removed: tuple[Change, ...] = ()
    # The ledger's findings that have not been resolved.
    recorded: tuple[Finding, ...] = ()
    # By normalized id, for the management groups that the settings name: whether the target lies below each.
    groups: dict[str, bool] = {}
    # Those that it lies below, the nearest first.
    groups_upward: tuple[str, ...] = ()
    # By GUID: assignments as they were first seen exempt.
    exempted: Mapping[str, Terms] = {}
    # Where the store is, for the commands in fixes. Empty where there is none.
    store: str = ""
