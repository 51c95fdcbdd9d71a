"""Looks up what the rules need besides the assignments: their roles, and who else may own them."""

import threading
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from reconciler.azure import services
from reconciler.azure.deployments import deployed_by
from reconciler.azure.policies import policy_identities
from reconciler.azure.reader import Reader
from reconciler.evidence.claims.view import StateView
from reconciler.evidence.live.cache import MAX_AGE, SHORT_MAX_AGE, StoredAnswers, is_fresh, is_lasting, may_predate
from reconciler.evidence.live.policies import PolicyLookups
from reconciler.evidence.live.roles import RoleLookups
from reconciler.evidence.live.templates import TemplateLookups
from reconciler.model import ids
from reconciler.model.coverage import Gap, Unread
from reconciler.model.errors import ReadError
from reconciler.model.live import Assignment, Live, ManagedGroup, Services
from reconciler.model.lookups import DeploymentLookup, ServiceLookup
from reconciler.model.principal_types import SERVICE_PRINCIPAL, base_type
from reconciler.model.states import StateRecord
from reconciler.rules.evidence import Lookups
from reconciler.rules.matching import MatchedReading
from reconciler.store.store import Store
from reconciler.transport.parallel import parallel_map


class CachedLookups:
    def __init__(self, reader: Reader, store: Store, cache: Store | None, skip_groups: Sequence[str]) -> None:
        """`cache` takes the store's place, for a run that has to read everything afresh."""
        self.roles = RoleLookups(reader)
        self._reader = reader
        self._store = store
        self._skip_groups = skip_groups
        self._reading_deployments = threading.Lock()
        self.start_afresh(cache or store)

    def start_afresh(self, cache: Store) -> None:
        """Of what was looked up so far, only the roles count from here on."""
        self.cache = cache
        self._templates = TemplateLookups(self._reader, self._store, cache, self._skip_groups)
        self._policies = PolicyLookups(self._reader.api, cache)

    def look_up(self, matched: MatchedReading, states: StateView) -> Lookups:
        live, standing = matched.live, [each for each in matched.unclaimed if not matched.temporary(each)]
        of_services = [each for each in matched.unclaimed if base_type(each.principal_type) == SERVICE_PRINCIPAL]
        roles, unread_roles = self.roles.look_up(live, self.cache.roles)
        found, unread_services = self._services(live, of_services)
        policies, unread_policies = self._policies.look_up(of_services, found.services.identities, live.read_at)
        templates, unread_templates = self._templates.look_up(live, standing)
        deployments = self._deployments(states.deployments, live.read_at) if matched.unclaimed else {}
        doubtful, unread_deployments = _doubts(deployments, states.deployments, live.target.root)
        unread = unread_roles + unread_services + unread_policies + unread_templates + unread_deployments
        return Lookups(
            roles=roles,
            services=found.services,
            deployed=frozenset().union(*(each.assignments for each in deployments.values())),
            doubtful_deployments=doubtful,
            templates=templates,
            policies=policies,
            is_looked_up=True,
            services_are_unknown=bool(found.services_problem),
            gaps=unread.gaps,
            not_read=unread.not_read,
        )

    def _services(self, live: Live, candidates: Sequence[Assignment]) -> tuple[ServiceLookup, Unread]:
        # A list of policy assignments includes the inherited ones.
        root, now = ids.root_of(ids.normalize(live.target.via or live.target.scope)), live.read_at
        if not candidates or not (ids.is_subscription(root) or ids.is_management_group(root)):
            return ServiceLookup(), Unread()
        document = self.cache.lookups(root)
        known, unread = document.read(), Unread()
        read_at = known.services_read_at
        is_of_an_earlier_release = not all(each.uses for each in known.services.identities.values())
        if not read_at or not is_fresh(read_at, now) or may_predate(read_at, candidates) or is_of_an_earlier_release:
            try:
                known = self._read_services(root, now)
                document.update(lambda _: known, from_last_read=True)
            except ReadError as error:
                unread = Unread(gaps=(Gap(f"what Azure services own in {root}", str(error), transient=True),))
        if known.services_problem:
            reason = f"their grants may show as findings: {known.services_problem}"
            unread += Unread(not_read=(Gap("what Azure services own", reason),))
        return known, unread

    def _read_services(self, root: str, now: datetime) -> ServiceLookup:
        groups: dict[str, ManagedGroup] = {}
        found, problem = Services(), ""
        try:
            groups = services.managed_groups(self._reader.api, root) if ids.is_subscription(root) else {}
            found = Services(groups, policy_identities(self._reader.api, root))
        except ReadError as error:
            if not is_lasting(error):
                raise
            found, problem = Services(groups), f"{error.status} {error.code}"
        return ServiceLookup(now, found, problem)

    def _deployments(self, in_state: Mapping[str, StateRecord], now: datetime) -> dict[str, DeploymentLookup]:
        """What each template deployment in a state is known to have made."""
        if not in_state:
            return {}
        with self._reading_deployments:
            answers = StoredAnswers(self._store, self.cache, lambda store: store.deployments)
            stale = [key for key, state in in_state.items() if _is_stale(answers.cached.get(key), state, now)]
            results = parallel_map(lambda key: self._read_deployment(key, in_state[key], answers.stored, now), stale)
            fresh = dict(zip(stale, results, strict=True))
            known = answers.add(
                fresh, lambda before: {key: each for key, each in (before | fresh).items() if key in in_state}
            )
        return {key: known[key] for key in in_state}

    def _read_deployment(
        self, deployment: str, state: StateRecord, stored: Mapping[str, DeploymentLookup], now: datetime
    ) -> DeploymentLookup:
        earlier = stored.get(deployment) or DeploymentLookup(now, "")
        lookup = replace(earlier, read_at=now, fingerprint=state.fingerprint, purged=False, is_whole=False)
        try:
            found = deployed_by(self._reader.api, deployment)
        except ReadError as error:
            if error.status != 404:
                return replace(lookup, fingerprint="" if error.transient else state.fingerprint, problem=str(error))
            problem = "it is no longer in Azure's deployment history: apply its stack again"
            return replace(lookup, problem=problem, purged=True, is_whole=earlier.is_whole)
        # A rerun that fails hides what the run before it made.
        assignments = found.assignments | earlier.assignments if found.doubt else found.assignments
        problem = found.doubt and f"{found.doubt}: apply its stack again"
        return replace(lookup, assignments=assignments, problem=problem, is_whole=not problem, roots=found.roots)


def _doubts(
    deployments: Mapping[str, DeploymentLookup], in_state: Mapping[str, StateRecord], target_root: str
) -> tuple[tuple[str, ...], Unread]:
    """The deployments that may have made more in the root than is known, and why."""
    doubtful, unread = list[str](), Unread()
    for key, lookup in deployments.items():
        root = ids.root_of(ids.normalize(key))
        # One at a management group can reach any subscription below it.
        if lookup.problem and (target_root in (*in_state[key].roots, *lookup.roots) or not ids.is_subscription(root)):
            gap = Gap(f"template deployment {key}", lookup.problem)
            # Of a deployment elsewhere, only the rows that we can see are ours to judge.
            unread += Unread(gaps=(gap,)) if root == target_root and not lookup.purged else Unread(not_read=(gap,))
            doubtful += [] if lookup.is_whole else [key]
    return tuple(doubtful), unread


def _is_stale(known: DeploymentLookup | None, state: StateRecord, now: datetime) -> bool:
    if known is None or known.fingerprint != state.fingerprint or not (known.is_whole or known.problem):
        return True
    return abs(now - known.read_at) > (SHORT_MAX_AGE if known.problem and not known.purged else MAX_AGE)
