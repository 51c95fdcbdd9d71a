"""What every changing command shares: the one lease, recovery, and the way through the gates."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from msgspec.structs import replace

from reconciler.azure.writer import Writer
from reconciler.changes import gates
from reconciler.changes.examinations import Examiner
from reconciler.changes.fresh_evidence import with_fresh_evidence
from reconciler.changes.operations import LONGEST_WAIT, Operations, Result
from reconciler.changes.proposal import Proposal, intent_for
from reconciler.changes.proposer import Proposer
from reconciler.changes.recovery import recover
from reconciler.evidence.live.from_azure import AzureLive
from reconciler.ledger import watch
from reconciler.ledger.history import ChangeHistory, undo_command
from reconciler.ledger.journal import Journal, read_journal
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.logs import log
from reconciler.model import ids
from reconciler.model.changes import Blocker, ChangeReport, Intent, Outcome, Stage
from reconciler.model.errors import ReconcilerError
from reconciler.model.live import Assignment, Target
from reconciler.model.settings import Settings
from reconciler.model.times import new_id
from reconciler.scan.scanner import Scanner
from reconciler.transport.signals import cancelled_by

# Without these there is nothing to read fresh evidence about.
_PRECONDITIONS = (gates.switched_on, gates.no_open_harm, gates.changeable, gates.within_scope)
_ABOUT_STATES = (gates.name_of(gates.accepted_states), gates.name_of(gates.complete_evidence))
_INTERRUPTED = "The run was interrupted."


@dataclass(frozen=True)
class Changer:
    """What `remove`, `tag`, `restore` and `remediate` work with. changes/policy.py says what it has to obey."""

    # Brings the ledger up to date afterwards.
    scanner: Scanner
    # Reads fresh evidence. It knows every state, and writes nothing to the store.
    examiner: Examiner
    writer: Writer
    read_settings: Callable[[], Settings]
    stop: threading.Event

    @property
    def azure(self) -> AzureLive:
        return self.examiner.azure

    def proposer(self, history: ChangeHistory | None = None) -> Proposer:
        store, settings = self.scanner.store, self.scanner.settings
        return Proposer(
            StoreSnapshot(store, settings, self.scanner.clock()), history or read_journal(store)[0], settings
        )

    def in_turn(self, proposals: Sequence[Proposal], label: str) -> Iterable[Proposal]:
        # With nobody watching, each change gets a scan of its own.
        attended = (each for each in proposals if not each.unattended)
        self.examiner.expect(each.finding for each in attended if not gates.holds(each, but=gates.READ_AGAIN))
        return self.scanner.progress(proposals, len(proposals), label)

    def examined(self, proposal: Proposal) -> Proposal:
        """With fresh evidence, which takes the place of what the store said."""
        if any(gate(proposal) for gate in _PRECONDITIONS):
            return proposal
        with cancelled_by(self.stop):
            return with_fresh_evidence(proposal, self.examiner, self.writer)

    @contextmanager
    def run(self, wait: timedelta = LONGEST_WAIT, say: Callable[[str], None] = lambda _: None) -> Iterator["Run"]:
        """Holds the store's one lease for changes, and first sees to what an earlier run left unfinished."""
        scanner = self.scanner
        with scanner.store.lease("changes") as lease:
            journal = Journal(scanner.store, scanner.clock)
            operations = Operations(self.azure.reader, self.writer, journal, lease, scanner.clock, self.stop, wait, say)
            run = Run(self, operations)
            try:
                run.recover()
                yield run
            except ReconcilerError as error:
                # What was done so far still has to be shown.
                if not run.report.outcomes and not run.report.recovered and not run.begun:
                    raise
                run.report.problems.append(f"The run stopped: {error}")
        run.rescan()


class Run:
    """One run of changes, under the store's lease: each goes through the gates and into the journal."""

    def __init__(self, changer: Changer, operations: Operations) -> None:
        self.operations = operations
        self.id = new_id(changer.scanner.clock())
        self.report = ChangeReport(run=self.id)
        self.begun = 0
        self._changer = changer
        self._store = changer.scanner.store
        self._changed_scopes: set[str] = set()

    @property
    def history(self) -> ChangeHistory:
        return self.operations.journal.history

    @property
    def who(self) -> str:
        return self._changer.writer.api.caller().label

    def may_go_on(self) -> bool:
        """The off switch, and any other edit to the settings, stops a run between two changes."""
        if not self.report.problems:
            if self._changer.stop.is_set():
                self.report.problems.append(_INTERRUPTED)
            elif self._changer.read_settings() != self._changer.scanner.settings:
                self.report.problems.append("The settings changed, so the run stopped.")
        return not self.report.problems

    def recover(self) -> None:
        for change in self.history.unfinished:
            result = recover(change, self.operations, may_write=self._changer.scanner.settings.changes.enabled)
            self._changed_scopes.add(change.intent.former.scope)
            self.report.recovered.append(outcome_of(change.intent, self._store.location, result))
            self.operations.journal.append(change.id, *result)

    def attempt(self, proposal: Proposal) -> None:
        """Reads fresh evidence, and makes the change if every gate lets it through."""
        proposal = self._changer.examined(replace(proposal, harms=tuple(self.history.harms)))
        held, fresh = gates.holds(proposal), proposal.fresh
        if held or fresh is None or fresh.assignment is None:
            self.report.outcomes.append(preview_of(proposal))
            if fresh and fresh.assignment is None:
                self._record_gone(proposal)
        else:
            self.perform(intent_for(proposal, fresh.assignment, fresh.successor, self.id, self.who))

    def perform(self, intent: Intent) -> None:
        # Reading the evidence took time, in which a person may have asked the run to stop.
        if self._changer.stop.is_set():
            self.report.problems.append(_INTERRUPTED)
            return
        change = self._next_change()
        self._changed_scopes.add(intent.former.scope)
        result = self.operations.perform(change, intent)
        # The report comes first: if the journal fails, the person still has to see the command that undoes it.
        self.report.outcomes.append(outcome_of(intent, self._store.location, result))
        self.operations.journal.append(change, *result)

    def rescan(self) -> None:
        """Brings the ledger up to date. The next scan would do the same, so a failure is only a warning."""
        scanner = self._changer.scanner
        try:
            targets = set()
            ledger_of = cache(lambda root: self._store.ledger(root).read())
            for scope in map(ids.normalize, self._changed_scopes):
                if covered := watch.coverage_of(Target(scope), ledger_of(ids.root_of(scope))):
                    targets.add(Target(covered.scope))
            if not scanner.index.sources or self._changer.stop.is_set():
                return
            if any(hold.gate in _ABOUT_STATES for each in self.report.outcomes for hold in each.holds):
                # So that `states accept` and `states forget` know of what held a change back.
                scanner.index.refresh(())
            if targets:
                scanner.scan_readings(scanner.read(sorted(targets, key=lambda each: each.key), scanner.index.stored()))
        except ReconcilerError as error:
            log.warning("The findings in the store could not be updated: %s", error)

    def _record_gone(self, proposal: Proposal) -> None:
        finding = proposal.finding
        self._changed_scopes.add(finding.scope)
        name = ids.last_segment(finding.assignment_id or "")
        earlier = (each for each in self.history.of_grant(finding.grant) if each.intent.former.name == name)
        if any(each.began >= proposal.record.last_seen for each in earlier):
            return
        role_id = ids.role_id_at(finding.scope, finding.role_id)
        last_seen = Assignment(finding.assignment_id or "", name, finding.grant, finding.scope, role_id)
        intent = replace(intent_for(proposal, last_seen, None, self.id, self.who), successor=None)
        self.operations.journal.append(self._next_change(), Stage.REFUSED, "It was gone already.", intent)

    def _next_change(self) -> str:
        self.begun += 1
        return f"{self.id}-{self.begun}"


def preview_of(proposal: Proposal) -> Outcome:
    return replace(proposal.outcome, holds=gates.holds(proposal))


def outcome_of(intent: Intent, store: str, result: Result | None = None, holds: tuple[Blocker, ...] = ()) -> Outcome:
    return Outcome(
        finding_id=intent.finding_id,
        kind=intent.kind,
        headline=intent.headline,
        assignment_id=intent.former.id,
        action=intent.action,
        holds=holds,
        stage=result.stage if result else None,
        detail=result.detail if result else "",
        undo=undo_command(intent, result.stage, store) if result else None,
    )
