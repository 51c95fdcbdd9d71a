"""The part of a scan that is about custom roles. They are the whole tenant's, so they have a ledger of their own."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.ledger import recording
from reconciler.ledger.acknowledgements import covering, in_force
from reconciler.ledger.archive import archive
from reconciler.ledger.events import to_archive
from reconciler.ledger.watch import left_out_of
from reconciler.model import ids
from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import KnownRole, KnownRoles
from reconciler.model.errors import DocumentError
from reconciler.model.findings import Finding, Kind
from reconciler.model.hierarchy import groups_among
from reconciler.model.ledger import ROLES, Ledger, Record, Status
from reconciler.model.teams import TeamFinder
from reconciler.rules.known_roles import Holdings, holders_by_role, with_holdings, with_reading
from reconciler.rules.role_findings import RoleEvidence, RoleJudge
from reconciler.scan.gathering import Gatherer, Readings
from reconciler.scan.recording import log_changes


class ScannedRoles(NamedTuple):
    # By GUID, for each role that bears on the targets: its finding, if it has one.
    findings: Mapping[str, Finding | None] = {}
    ledger: Ledger | None = None
    gaps: Sequence[Gap] = ()
    # An alert may have something new to say.
    has_news: bool = False

    def records_in(self, root: str) -> list[Record]:
        """Of the roles that are defined or held there."""
        records = self.ledger.records.values() if self.ledger else ()
        return [each for each in records if root in (ids.root_of(ids.normalize(at)) for at in each.finding.scopes)]


class RoleScan:
    """For one batch of targets."""

    def __init__(
        self, gatherer: Gatherer, readings: Readings, holdings: Sequence[Holdings], pipelines: Collection[str]
    ) -> None:
        self._gatherer = gatherer
        self._store = gatherer.store
        self._readings = readings
        self._holdings = holdings
        self._pipelines = pipelines
        self._tree = cache(lambda group: gatherer.source.hierarchy([group])[0])
        self._now = readings.roles.read_at
        self._roots = {each.target.root for each in holdings}
        self._is_first = self._roots.isdisjoint(readings.roles.before.roots)
        # Those that were read just now.
        self._fresh = {*readings.roles.reading.definitions, *readings.roles.reading.absent}

    def run(self) -> ScannedRoles:
        """A damaged document is left as it is, and makes the scan partial."""
        try:
            return self._run()
        except DocumentError as error:
            return ScannedRoles(gaps=[Gap("the store", str(error))])

    def _run(self) -> ScannedRoles:
        store, document = self._store, self._store.ledger(ROLES)
        before = document.read()
        known = store.custom_roles.update(lambda each: self._remembered(each, before))
        if not known.roles and not before.records:
            return ScannedRoles()
        found: dict[str, Finding | None] = {}

        def recorded(ledger: Ledger) -> Ledger:
            # Another worker may have added holders meanwhile. Whoever writes last has to know of them.
            latest = store.custom_roles.read()
            judge, records = self._judge(latest, ledger), _unresolved(ledger)
            roles = {
                guid: latest.roles.get(guid, KnownRole())
                for guid in self._fresh | {each.finding.role_id for each in records}
            }
            teams = TeamFinder(self._gatherer.settings.teams, self._readings.hierarchy)
            findings = {guid: judge.finding(guid, role) for guid, role in roles.items()}
            found.update({guid: each and teams.with_team(each) for guid, each in findings.items()})
            endings = {each.finding.id: judge.ending_of(each.finding, roles[each.finding.role_id]) for each in records}
            after = recording.record_roles(
                ledger, list(filter(None, found.values())), endings, self._now, self._is_first
            )
            if store.persistent:
                archive(store, ROLES, to_archive(ledger, after), self._gatherer.settings.history_kept)
            return after

        after = document.update(recorded)
        if store.persistent:
            log_changes(before, after)
        own = {guid: each for guid, each in found.items() if guid in self._fresh or not each or self._reaches(each)}
        return ScannedRoles(
            own,
            after if store.persistent else None,
            self._readings.states.roles.gaps,
            recording.has_news(before, after, self._now),
        )

    def _remembered(self, before: KnownRoles, ledger: Ledger) -> KnownRoles:
        readings, from_azure = self._readings, self._gatherer.source.reads_azure
        roles = with_reading(before.roles, readings.roles.reading, readings.directory, self._now, from_azure=from_azure)
        known = KnownRoles(roles, with_holdings(before.roots, self._holdings))
        if not roles:
            return known
        judge, claimed = self._judge(known, ledger), readings.states.roles.claims
        kept = {*claimed, *holders_by_role(known.roots), *(each.finding.role_id for each in _unresolved(ledger))}
        roles |= {guid: judge.with_intended(guid, roles[guid]) for guid in self._fresh}
        return replace(known, roles={guid: each for guid, each in roles.items() if guid in kept})

    def _judge(self, known: KnownRoles, ledger: Ledger) -> RoleJudge:
        states, lives = self._readings.states, self._readings.live
        left_out: set[str] = set()
        with suppress(DocumentError):
            left_out = left_out_of(self._store.watch.read().values())
        unsettled = [each for root in self._roots for each in states.unsettled(root)]
        unsettled += [each for each in states.records if each.roles_digest]
        lost = frozenset(each.name for each in unsettled if each.is_lost)
        altered = {
            each.finding.id: each
            for each in ledger.records.values()
            if each.status is Status.OPEN and each.finding.kind is Kind.ROLE_ALTERED
        }
        evidence = RoleEvidence(
            now=self._gatherer.clock(),
            states=states.roles,
            holders=holders_by_role({root: each for root, each in known.roots.items() if root not in left_out}),
            within=self._within,
            locks={each.name: each.lock for each in unsettled if each.lock},
            lost=lost,
            has_all_states=not (lost or states.roles.gaps or states.gaps_in(self._roots)),
            altered={each.finding.role_id: each.finding for each in altered.values()},
            accepted_by=self._accepted(altered),
            pipelines=self._pipelines,
            can_wait=self._store.persistent and self._gatherer.source.reads_azure and not self._is_first,
            scope_names={
                **{each.finding.root: each.finding.root_name for each in _unresolved(ledger) if each.finding.root_name},
                **{root: name for live in lives for root, name in live.names.items()},
            },
        )
        return RoleJudge(evidence, self._gatherer.settings)

    def _accepted(self, altered: Mapping[str, Record]) -> dict[str, str]:
        """Only a person can say that the code has an edit too. They do so by acknowledging it once the state has it."""
        copied = {
            key: each for key, each in altered.items() if (facts := each.finding.custom_role) and facts.is_in_state
        }
        noted = covering(in_force(self._store.acknowledgements.read_or_empty([]), self._now), copied) if copied else {}
        return {
            record.finding.role_id: noted[key].by
            for key, record in copied.items()
            if key in noted and record.changed_at and noted[key].at >= record.changed_at
        }

    def _within(self, scope: str, outer_scopes: Sequence[str]) -> bool | None:
        """Only a role whose scopes have changed needs the tree of management groups."""
        root, groups = ids.root_of(ids.normalize(scope)), groups_among(outer_scopes)
        if any(live.target.root == root and not live.above.isdisjoint(groups) for live in self._readings.live):
            return True
        return any(self._tree(group).within(scope, [group]) for group in groups)

    def _reaches(self, finding: Finding) -> bool:
        scopes = list(map(ids.normalize, finding.scopes))
        return any(each.target.judges(scope) for each in self._holdings for scope in scopes)


def _unresolved(ledger: Ledger) -> list[Record]:
    return [each for each in ledger.records.values() if each.status is not Status.RESOLVED]
