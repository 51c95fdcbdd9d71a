"""Answers questions from the store, without a look at Azure."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from reconciler.fixes.steps import with_fix
from reconciler.ledger import summary
from reconciler.ledger.acknowledgements import covering, in_force, outgrown
from reconciler.ledger.recording import widest
from reconciler.ledger.removals import scheduled_among
from reconciler.ledger.watch import LedgerHealth, coverage_of, hierarchy_of, left_out_of, status_of
from reconciler.model import ids
from reconciler.model.coverage import DIRECTORY, Gap
from reconciler.model.errors import InputError
from reconciler.model.exemption_names import ExemptionNames
from reconciler.model.filters import Filters
from reconciler.model.findings import Finding, Fix, worst_first
from reconciler.model.jobs import ScanStatus
from reconciler.model.ledger import EVERYTHING_VISIBLE, Record, Status, targets_of
from reconciler.model.live import Target
from reconciler.model.report import Report
from reconciler.model.settings import NO_TEAM, Settings
from reconciler.model.states import matches
from reconciler.model.teams import TeamFinder
from reconciler.model.text import counted
from reconciler.model.times import ID
from reconciler.rules.missing_states import missing_states, with_missing_state
from reconciler.store.store import Store


class Listing(NamedTuple):
    """The recorded findings that a person asked for, and what the list may lack."""

    # Without their fixes.
    records: list[Record]
    gaps: list[Gap]
    filter: str | None
    # Left out only because they lie above the scopes that were asked for.
    inherited: list[Record]


class StoreSnapshot:
    """The store, read once. A damaged document is a gap, and does not hide the others."""

    def __init__(self, store: Store, settings: Settings, now: datetime) -> None:
        self.now = now
        self._settings = settings
        self._location = store.location
        self.all_ledgers, self.damaged = store.ledgers()
        catalog = store.catalog.read_or_empty(self.damaged)
        self.states, self._patterns = list(catalog.states.values()), catalog.patterns
        self.watch = store.watch.read_or_empty(self.damaged)
        self.left_out = left_out_of(self.watch.values())
        self.ledgers = [ledger for ledger in self.all_ledgers if ledger.root not in self.left_out]
        self.all_acknowledged = store.acknowledgements.read_or_empty(self.damaged)
        self.by_root = {ledger.root: ledger for ledger in self.ledgers}
        self.hierarchy = hierarchy_of(self.watch, (each for one in self.all_ledgers for each in one.coverage.values()))
        self.teams = TeamFinder(settings.teams, self.hierarchy)
        # Without their fixes.
        self.recorded = self._up_to_date({key: each for ledger in self.ledgers for key, each in ledger.records.items()})
        unexpired = in_force(self.all_acknowledged, now)
        self.outgrown = outgrown(unexpired, self.recorded)
        self.acknowledged = covering(unexpired, self.recorded)
        self.scheduled = scheduled_among(self.recorded.values(), self.all_acknowledged)
        self._roles = store.roles
        self.kept = store.kept.read_or_empty(self.damaged)
        self.planned = store.planned.read_or_empty(self.damaged)
        self.health = LedgerHealth(self.watch, self.ledgers, settings, now)

    def _up_to_date(self, records: dict[str, Record]) -> dict[str, Record]:
        """With today's teams, which the last scan may not have known, and with what only all ledgers together show."""
        still_open = (each.finding for each in records.values() if each.status is Status.OPEN)
        missing = missing_states(still_open, (each for one in self.all_ledgers for each in widest(one.coverage)))
        for key, record in records.items() if self.teams or missing else ():
            finding = self.teams.with_team(record.finding) if self.teams else record.finding
            if (finding := with_missing_state(finding, missing)) is not record.finding:
                records[key] = replace(record, finding=finding)
        return records

    @cached_property
    def scope_names(self) -> dict[str, str]:
        """The names of the subscriptions and management groups that have been scanned, by id."""
        readings = ((ledger.root, each) for ledger in self.ledgers for each in ledger.coverage.values())
        return {root: each.root_name or "" for root, each in sorted(readings, key=lambda pair: bool(pair[1].root_name))}

    @cached_property
    def exemption_names(self) -> ExemptionNames:
        if not self._settings.exemptions:
            return ExemptionNames((), ())
        scopes = (each for ledger in self.ledgers for each in widest(ledger.coverage))
        return ExemptionNames(scopes, (each.finding for each in self.recorded.values()), self._roles.read().roles)

    def with_scope_names(self, filters: Filters) -> Filters:
        names = tuple(self.scope_names.get(ids.normalize(each)) or each for each in filters.scopes)
        return replace(filters, scopes=names)

    def reaches(self, scope: str, others: Sequence[str]) -> bool:
        """Whether it lies within any of the others, or passes access down to one."""
        return any(self.hierarchy.within(scope, [each]) or self.hierarchy.within(each, [scope]) for each in others)

    def filter_in_words(self, filters: Filters) -> str | None:
        wider = self.matching(Filters(statuses=filters.statuses, scopes=filters.scopes))
        words = self.with_scope_names(filters).in_words(each.finding for each in wider)
        states = f"state {' or '.join(filters.states)}" if filters.states else ""
        return "; ".join(filter(None, (words, states))) or None

    @property
    def gaps(self) -> list[Gap]:
        return list(dict.fromkeys([*self.damaged, *self.health.gaps]))

    def gaps_for(self, filters: Filters) -> list[Gap]:
        """What may hide findings that match. A scope or state that was never read must not look clean."""
        # Of these, only what they pass down to a watched scope is read.
        above = {each.key for each in targets_of(self.watch.values()) if each.via}
        scopes = (
            Gap(each.scope, "it has not been scanned as a whole")
            for each in map(Target, filters.scopes)
            if each.key != ids.TENANT and (each.key in above or not coverage_of(each, self.by_root.get(each.root)))
        )
        states = (
            Gap(f"state {pattern}", "no known state has that name")
            for pattern in filters.states
            if not any(matches(each.name, [pattern]) for each in self.states)
        )
        chosen = self._candidates(filters)
        not_read = (gap for ledger in self.ledgers for each in ledger.coverage.values() for gap in each.not_read)
        return [*self.gaps, *scopes, *states, *replace(filters, scopes=()).gaps_among(chosen, not_read)]

    def check_names(self, filters: Filters) -> None:
        scanned = {team for ledger in self.ledgers for each in ledger.coverage.values() for team in each.teams}
        filters.check_owners(self._settings.team_names or scanned - {NO_TEAM}, self.states)
        if filters.roles:
            filters.check_roles(self._roles.read().roles, (each.finding.role_name for each in self.recorded.values()))

    def lacks_lookups(self, finding: Finding) -> bool:
        """Whether its latest scan failed to read something that could be known of it."""
        latest = coverage_of(Target(finding.scope), self.by_root.get(finding.root))
        return (
            latest is None
            or bool(latest.gaps)
            or any(each.transient or each.subject == DIRECTORY for each in latest.not_read)
        )

    def get(self, finding_id: str) -> Record:
        if record := self.recorded.get(finding_id.strip().lower()):
            return self._with_fix(record)
        unless = f", unless it is in a document that cannot be read ({self.damaged[0].reason})" if self.damaged else ""
        raise InputError(f"The store has no finding {finding_id!r}{unless}. `rbac-reconciler findings` lists them.")

    def matching(self, filters: Filters) -> list[Record]:
        """The records that match, worst first, and without their fixes."""
        chosen = filter(replace(filters, scopes=()).matches, self._candidates(filters))
        return [self.recorded[each.id] for each in worst_first(chosen)]

    def listing(self, filters: Filters) -> Listing:
        return Listing(
            self.matching(filters), self.gaps_for(filters), self.filter_in_words(filters), self._inherited(filters)
        )

    def record_json(self, record: Record) -> dict[str, Any]:
        """A finding as a scan prints it, with its history beside its other fields."""
        history = asdict(self._with_fix(record))
        finding = asdict(history.pop("finding"))
        del finding["basis"]
        del history["removal"]
        key = record.finding.id
        return finding | history | {"acknowledged": self.acknowledged.get(key), "scheduled": self.scheduled.get(key)}

    def listing_json(self, listing: Listing) -> dict[str, Any]:
        return {
            "format_version": 1,
            "complete": not listing.gaps,
            "gaps": listing.gaps,
            "filter": listing.filter,
            "findings": list(map(self.record_json, listing.records)),
            "inherited": [each.finding.id for each in listing.inherited],
        }

    def report(self, filters: Filters) -> Report:
        """Like a scan's report. Where open findings are asked for, it has the pending ones too."""
        is_usual = filters.statuses == (Status.OPEN,)
        shown = self.matching(replace(filters, statuses=(Status.OPEN, Status.PENDING)) if is_usual else filters)
        watched = self._settings.scopes or list(self.watch)
        report = summary.summarise(
            "ledger",
            self.now,
            self._settings,
            scopes=[each for ledger in self.ledgers for each in widest(ledger.coverage)],
            findings=[finding_to_show(self._with_fix(each)) for each in shown],
            states=self.states,
            gaps=self.gaps_for(filters),
            left_out=self.left_out,
            asked=[] if EVERYTHING_VISIBLE in watched else watched,
            patterns=self._patterns,
            names=self.exemption_names,
        )
        note = inheritance_note(self._inherited(filters), "--inherited, or inherited=true,")
        notes = [note, *report.notes] if note else report.notes
        words = [self.filter_in_words(filters), None if is_usual else f"status {' or '.join(filters.statuses)}"]
        report = replace(report, notes=notes, filter="; ".join(filter(None, words)) or None)
        first_seen = {record.finding.id: record.first_seen for record in shown}
        return summary.with_history(report, self.ledgers, first_seen, self.acknowledged, self.scheduled)

    def _with_fix(self, record: Record) -> Record:
        return replace(record, finding=with_fix(record.finding, self._location))

    def _candidates(self, filters: Filters) -> Iterator[Finding]:
        """The findings of its statuses, scopes and states."""
        in_scope = self.reaches if filters.inherited else self.hierarchy.within
        for finding in (each.finding for each in self.recorded.values() if each.status in filters.statuses):
            is_in_scope = not filters.scopes or any(in_scope(each, filters.scopes) for each in finding.scopes)
            if is_in_scope and (not filters.states or any(matches(each, filters.states) for each in finding.states)):
                yield finding

    def _inherited(self, filters: Filters) -> list[Record]:
        if filters.inherited or not filters.scopes:
            return []
        wider = self.matching(replace(filters, inherited=True))
        return [each for each in wider if not Filters(scopes=filters.scopes).matches(each.finding, self.hierarchy)]


def finding_to_show(record: Record) -> Finding:
    """A resolved finding is shown without its fix, which could undo what resolved it."""
    return replace(record.finding, fix=Fix("")) if record.status is Status.RESOLVED else record.finding


def inheritance_note(inherited: Sequence[Record], option: str) -> str | None:
    if not inherited:
        return None
    worst = inherited[0].finding
    return (
        f"Not listed: {counted(len(inherited), 'finding')} inherited from above. "
        f"The worst is {worst.headline} ({worst.severity}, {worst.id}). Add {option} to see them."
    )


def status_of_scan(store: Store, scan_id: str) -> ScanStatus | None:
    request = store.scan(scan_id).read() if ID.fullmatch(scan_id) else None
    return status_of(request, *store.ledgers()) if request else None
