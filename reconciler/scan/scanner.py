"""The one scan behind every trigger and the command line. It records, and never changes Azure."""

import dataclasses
import gc
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.evidence.claims.index import CLAIMS_AT_ONCE
from reconciler.evidence.claims.view import StateView
from reconciler.fixes.steps import with_fix
from reconciler.ledger import summary
from reconciler.ledger.acknowledgements import covering, in_force
from reconciler.ledger.archive import expire
from reconciler.ledger.removals import scheduled_among
from reconciler.model.access import Access, AccessReport
from reconciler.model.coverage import Gap
from reconciler.model.exemption_names import ExemptionNames
from reconciler.model.ledger import Ledger
from reconciler.model.live import Live, Target
from reconciler.model.removals import asked_by_description
from reconciler.model.report import Report
from reconciler.rules.assess import Verdict, assess
from reconciler.rules.known_roles import Holdings, holdings_in
from reconciler.rules.missing_states import missing_states, with_missing_state
from reconciler.scan.access.rows import rows_of, widest_first
from reconciler.scan.custom_roles import RoleScan, ScannedRoles
from reconciler.scan.gathering import Gatherer, Readings
from reconciler.scan.planning import ScanPlan, plan_scan
from reconciler.scan.recording import record
from reconciler.transport.parallel import THREADS, parallel_map

# The targets whose assignments are in memory at once, and whose names fit one queue message.
LARGEST_BATCH = 250
_OUTSIDE = "Terraform has assignments or resources there, but it is outside this scan"
_NOT_RECORDED = "The store has read Azure itself, and exports may be older, so their findings are not recorded."


def batches_of(targets: Sequence[Target], at_least: int = 1) -> list[Sequence[Target]]:
    parts = max(min(at_least, len(targets)), math.ceil(len(targets) / LARGEST_BATCH), 1)
    return [targets[part * len(targets) // parts : (part + 1) * len(targets) // parts] for part in range(parts)]


class ScannedTarget(NamedTuple):
    verdict: Verdict
    # None where no ledger is kept, or it is damaged.
    ledger: Ledger | None
    access: Sequence[Access]
    holdings: Holdings
    # Those of its whole batch.
    roles: ScannedRoles = ScannedRoles()


class Scanner(Gatherer):
    """Takes each target through the three steps of a scan: gather, assess and record."""

    def scan(self, scopes: Sequence[str], *, with_fixes: bool = True, with_access: bool = False) -> Report:
        """Everything that the scopes stand for, in this process."""
        plan = plan_scan(scopes, self.source, self.store, self.settings, self.clock())
        # Each batch loads its own claims. Exports are in memory already, and make one batch.
        states = self.index.refresh(() if self.source.reads_azure else plan.roots, save_locks=True)
        parts = math.ceil(states.count_in(plan.roots) / CLAIMS_AT_ONCE)
        batches = batches_of(plan.targets, parts) if self.source.reads_azure else [plan.targets]
        results: list[ScannedTarget] = []
        roles: list[ScannedRoles] = []
        lost_states: list[Gap] = []
        for batch in batches:
            readings = self.read(batch, states)
            targets, of_batch = self._scan_batch(readings, self.store.persistent, with_access)
            results += targets
            roles.append(of_batch)
            states = readings.states.without_claims()
            lost_states += states.gaps_in(plan.roots)
            # Or two batches would be in memory while the next is read.
            del readings
            if len(batches) > 1:
                # The SDKs' errors refer to themselves and to their callers' frames, so one can hold on to the batch.
                gc.collect()
        expire(self.store, self.settings.history_kept, self.clock())
        report = self._report(plan, results, roles, states, lost_states, with_fixes)
        return replace(report, access=_access_report(report, results)) if with_access else report

    def scan_readings(
        self, readings: Readings, *, look_for_conflicts: bool = False, with_access: bool = False
    ) -> list[ScannedTarget]:
        """One target that fails does not stop the rest."""
        targets, roles = self._scan_batch(readings, look_for_conflicts, with_access)
        return [each._replace(roles=roles) for each in targets]

    def _scan_batch(
        self, readings: Readings, look_for_conflicts: bool, with_access: bool
    ) -> tuple[list[ScannedTarget], ScannedRoles]:
        from_azure = set() if self.source.reads_azure else self._roots_from_azure()
        unrecorded = dataclasses.replace(self, store=self.store.draft()) if from_azure else self

        custom = {*readings.roles.current, *readings.roles.before.roles}

        def scan_target(live: Live) -> ScannedTarget:
            scanner = unrecorded if live.target.root in from_azure else self
            gathered = scanner.gather(live, readings, look_for_conflicts=look_for_conflicts)
            assessed = assess(gathered.matched, gathered.evidence, self.settings)
            verdict, ledger = record(gathered, assessed.verdict, scanner.store, self.settings.history_kept, self.clock)
            if scanner is not self:
                notes = (*verdict.coverage.notes, _NOT_RECORDED)
                verdict = replace(verdict, coverage=replace(verdict.coverage, notes=notes))
            holdings = holdings_in(assessed.grants, custom, gathered.evidence.lookups)
            return ScannedTarget(verdict, ledger, rows_of(assessed) if with_access else (), holdings)

        threads = max(self.source.threads, THREADS if self.store.persistent else 1)
        done = list(self.progress(parallel_map(scan_target, readings.live, threads), len(readings.live), "Comparing"))
        pipelines = {creator for each in done for creator in each.verdict.coverage.creators_in_state or ()}
        roles = RoleScan(unrecorded, readings, [each.holdings for each in done], pipelines).run()
        return done, roles

    def _report(
        self,
        plan: ScanPlan,
        results: list[ScannedTarget],
        roles: list[ScannedRoles],
        states: StateView,
        lost_states: list[Gap],
        with_fixes: bool,
    ) -> Report:
        gaps, unscanned = list(plan.gaps), states.claimed_roots - plan.roots - plan.left_out
        if not plan.targets and not gaps and unscanned:
            gaps.append(Gap("the exports", "they contain no assignment at all, although the states have some"))
        found = [finding for each in results for finding in each.verdict.findings]
        # A later batch knows the holders of the earlier ones too.
        found += filter(None, {guid: each for batch in roles for guid, each in batch.findings.items()}.values())
        gaps += (gap for batch in roles for gap in batch.gaps)
        scopes = [each.verdict.coverage for each in results]
        missing = missing_states((each for each in found if not each.pending), scopes)
        findings = (with_missing_state(each, missing) for each in found)
        recorded = (record.finding for each in results if each.ledger for record in each.ledger.records.values())
        names = (
            ExemptionNames(scopes, (*recorded, *found), self.source.known_roles()) if self.settings.exemptions else None
        )
        report = summary.summarise(
            "scan",
            self.clock(),
            self.settings,
            scopes=scopes,
            findings=(with_fix(each, self.store.location) for each in findings) if with_fixes else findings,
            states=states.records,
            names=names,
            gaps=[*gaps, *lost_states],
            not_read=[Gap(root, _OUTSIDE) for root in unscanned],
            left_out=plan.left_out,
            asked=plan.scopes,
            patterns=self.index.patterns,
        )
        ledgers = [each.ledger for each in results if each.ledger]
        ledgers += [each.ledger for each in roles if each.ledger][-1:]
        records = {key: each for ledger in ledgers for key, each in ledger.records.items()}
        first_seen = {key: each.first_seen for key, each in records.items()}
        # They change no verdict of a scan. Alerts and changes report any damage.
        noted, now = self.store.acknowledgements.read_or_empty([]), self.clock()
        unrecorded = (each for each in report.findings if each.description and each.id not in records)
        scheduled = {each.id: asked for each in unrecorded if (asked := asked_by_description(each, now))}
        scheduled |= scheduled_among(records.values(), noted)
        return summary.with_history(report, ledgers, first_seen, covering(in_force(noted, now), records), scheduled)

    def _roots_from_azure(self) -> set[str]:
        """Only a scan of Azure itself puts a scope on the watch list."""
        return {each.root for entry in self.store.watch.read().values() for each in (*entry.targets, *entry.lost)}


def _access_report(report: Report, results: Iterable[ScannedTarget]) -> AccessReport:
    return AccessReport(
        generated_at=report.generated_at,
        complete=report.complete,
        scopes=[each.scope for each in report.scopes],
        gaps=report.gaps,
        not_read=report.not_read,
        access=sorted((row for each in results for row in each.access), key=widest_first),
        readings=report.scopes,
    )
