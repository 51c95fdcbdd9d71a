"""`access`: every assignment and eligibility that reaches some scopes. It records nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from reconciler.azure.people import People
from reconciler.model import ids
from reconciler.model.access import Access, AccessQuestion, AccessReport, Task
from reconciler.model.completeness import NO_STATES, sorted_out
from reconciler.model.coverage import Coverage, Gap
from reconciler.model.filters import Filters
from reconciler.model.findings import Finding
from reconciler.model.ledger import Status
from reconciler.model.live import Live
from reconciler.model.states import StateRecord
from reconciler.model.text import counted
from reconciler.rules.assess import assess
from reconciler.scan.access.groups import GroupReader
from reconciler.scan.access.inheritance import inherited_by
from reconciler.scan.access.offboarding import tasks_for
from reconciler.scan.access.rows import rows_of, widest_first
from reconciler.scan.gathering import Gatherer
from reconciler.scan.planning import plan_scan
from reconciler.transport.parallel import parallel_map

# Gives rows their file and line, and says which it could not.
Locate = Callable[[list[Access]], tuple[list[Access], list[Gap]]]

_OTHER_ACCESS = Gap(
    "other kinds of access",
    "Key Vault access policies, Cosmos DB data roles, Entra roles and access keys were not looked at",
)
_NEW_MEMBERS = Gap("changes to groups", "someone who has joined a group since then is not listed as a change")


@dataclass
class _Estate:
    rows: list[Access] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)
    recorded: set[str] = field(default_factory=set)
    scopes: list[str] = field(default_factory=list)
    readings: list[Coverage] = field(default_factory=list)
    states: list[StateRecord] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    not_read: list[Gap] = field(default_factory=list)


@dataclass(frozen=True)
class AccessLister:
    """Lists who has access. Its gatherer has a draft of the store, so that the watch list and index stay."""

    gatherer: Gatherer
    people: People | None

    def report(self, filters: Filters, question: AccessQuestion, locate: Locate | None = None) -> AccessReport:
        """The scopes of `filters` choose what is read; without any, those of the settings do."""
        source = self.gatherer.source
        estate = self._read(filters.scopes or self.gatherer.settings.scopes)
        filters.check_roles(source.known_roles(), (each.role_name for each in estate.rows))
        filters.check_owners(self.gatherer.settings.team_names, estate.states)
        groups = self._group_reader()
        rows = _chosen(estate, replace(filters, scopes=(), principals=()), question)
        reaches = [each for given in filters.principals if (each := groups.reach_of(given, rows, estate.rows))]
        if filters.principals:
            rows = [row for each in reaches for row in each.rows]
        rows.sort(key=widest_first)
        if locate:
            rows, unplaced = locate(rows)
            estate.not_read += unplaced
        offboarding = list[Task]()
        if len(reaches) == len(filters.principals) == 1:
            store = self.gatherer.store.location
            offboarding = tasks_for(rows, reaches[0].first_steps, estate.findings, store, estate.recorded)
        rows = groups.with_editors(rows)
        rows = list(groups.expanded(rows)) if question.lists_members else rows
        rows = list(filter(question.keeps_account, groups.with_accounts(rows, is_needed=question.is_about_accounts)))
        estate.not_read += [_OTHER_ACCESS] * bool(filters.principals) + [_NEW_MEMBERS] * bool(question.changed_since)
        # Who has access does not turn on the states.
        optional = (*estate.not_read, *groups.not_read, *(each for each in estate.gaps if each == NO_STATES))
        gaps, not_read = sorted_out({*estate.gaps, *groups.gaps} - {NO_STATES}, optional)
        names = {
            ids.normalize(each.scope): each.root_name
            for each in estate.rows
            if ids.normalize(each.scope) in map(ids.normalize, filters.scopes)
        }
        named = replace(
            filters, scopes=tuple(ids.short_scope(each, names.get(ids.normalize(each))) for each in filters.scopes)
        )
        return AccessReport(
            generated_at=self.gatherer.clock(),
            complete=not gaps,
            filter="; ".join(filter(None, (named.in_words(), *question.in_words()))) or None,
            changed_since=question.changed_since,
            scopes=estate.scopes,
            gaps=gaps,
            not_read=not_read,
            offboarding=offboarding,
            access=rows,
            readings=estate.readings,
            lists_members=question.lists_members or bool(filters.principals),
        )

    def completed(self, report: AccessReport) -> AccessReport:
        """Adds to a scan's rows what the scan itself had no need to look up."""
        groups = self._group_reader()
        return replace(report, access=groups.with_accounts(groups.with_editors(report.access)))

    def _group_reader(self) -> GroupReader:
        source = self.gatherer.source
        return GroupReader(self.people, lambda asked: source.directory(asked)[0], reads_azure=source.reads_azure)

    def _read(self, scopes: Sequence[str]) -> _Estate:
        gatherer = self.gatherer
        plan = plan_scan(scopes, gatherer.source, gatherer.store, gatherer.settings, gatherer.clock())
        targets = [each for each in plan.targets if not each.via]
        readings = gatherer.read(targets, gatherer.index.refresh({each.root for each in targets}))
        estate = _Estate(scopes=[each.scope for each in targets], states=list(readings.states.records), gaps=plan.gaps)
        estate.not_read += [Gap(root, "exclude_scopes leaves it out") for root in plan.left_out]
        estate.gaps += [] if targets or plan.gaps else [Gap("the exports", "they contain no assignment at all")]

        def add(live: Live) -> None:
            gathered = gatherer.gather(live, readings)
            assessed = assess(gathered.matched, gathered.evidence, gatherer.settings)
            records = gathered.ledger.records if gathered.ledger else {}
            estate.rows.extend(rows_of(assessed))
            estate.findings.update({each.id: each for each in assessed.verdict.findings})
            estate.recorded.update([key for key, each in records.items() if each.status is Status.OPEN])
            estate.readings.append(assessed.verdict.coverage)
            estate.gaps.extend(assessed.verdict.coverage.gaps)
            estate.not_read.extend(gathered.evidence.lookups.not_read + live.not_read)

        lives = [*readings.live, *inherited_by(readings.live)]
        list(gatherer.progress(parallel_map(add, lives, gatherer.source.threads), len(lives), "Comparing"))
        return estate


def _chosen(estate: _Estate, filters: Filters, question: AccessQuestion) -> list[Access]:
    rows = list(filter(question.keeps_grant, estate.rows))
    if question.changed_since and (undated := sum(each.changed_on is None for each in rows)):
        estate.not_read.append(Gap("dates", f"{counted(undated, 'grant')} with no date of change may be older"))
    if filters == Filters():
        return rows
    if gaps := filters.gaps_among(rows, estate.not_read, "grant"):
        estate.gaps += gaps
    elif unnamed := sum(map(filters.may_match, rows)):
        estate.not_read.append(Gap("names", f"{counted(unnamed, 'grant')} with no known name might match too"))
    return list(filter(filters.matches, rows))
