"""An estate with the changing steps at hand, on one clock that a test can move."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta

from reconciler.changes.remove import Remover
from reconciler.changes.undo import Undoer
from reconciler.ledger.journal import read_journal
from reconciler.triage.accepting import removal_scheduler
from tests.harness import REPOSITORY
from tests.standin import ACR_PULL, READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP

ONE_ASSIGNMENT = r"/roleAssignments/[0-9a-f-]{36}"
CONDITION = "@Resource[Microsoft.Storage/storageAccounts/blobServices/containers:name] StringEquals 'logs'"
OTHER_CONDITION = CONDITION.replace("logs", "audit")
_RECORD = ("scope", "roleDefinitionId", "principalId", "principalType", "description", "condition", "conditionVersion")


class Bench:
    def __init__(self, estate, standin):
        self.estate = estate
        self.standin = standin
        self.tenant = estate.tenant
        self.tenant.now = estate.now
        # So that there is a state, and it reaches the subscription.
        estate.manage("base", GROUP, ACR_PULL, estate.principal("base"))

    def configure(self, changes="", *, remove=(), tag=(), within=SUBSCRIPTION_SCOPE, top="", **options):
        """`changes` is lines for the [changes] table, and `top` is lines for before it."""
        toml = f"{top}\n[changes]\n{changes}\n"
        for table, kinds in (("remove", remove), ("tag", tag)):
            if kinds:
                toml += f'[changes.{table}]\nkinds = {json.dumps(list(kinds))}\nscopes = ["{within}"]\n'
        self.estate.configure(toml, **options)

    def opt_in(self, changes="", **options):
        """Every kind, with no grace."""
        self.configure(f'grace = "0"\n{changes}', remove=("redundant", "orphaned", "replaced"), **options)

    def orphan(self, name="gone", *, soft=False, **options):
        assignment = self.estate.unmanaged(name, **options)
        self.tenant.delete_principal(self.tenant.get(assignment)["properties"]["principalId"], soft=soft)
        return assignment

    def blocking(self, name="blocker", **options):
        """An assignment that an apply has just run into."""
        assignment = self.estate.unmanaged(name, **options)
        self.tenant.fail_write(GROUP, READER, self.estate.principal(name))
        return assignment

    def lock_state(self, name="app"):
        info = {"ID": "lock", "Operation": "OperationTypeApply", "Created": self.estate.now().isoformat()}
        (self.estate.folder / f".{name}.tfstate.lock.info").write_text(json.dumps(info))

    def unlock_state(self, name="app"):
        (self.estate.folder / f".{name}.tfstate.lock.info").unlink(missing_ok=True)

    def wait(self, **duration):
        self.estate.ahead += timedelta(**duration)

    def scan(self):
        wiring = self.estate.wiring()
        return wiring.scanner.scan(wiring.settings.scopes).findings

    def found(self, assignment):
        """Scans, and gives the id of the assignment's finding."""
        [finding] = [each for each in self.scan() if each.assignment_id == assignment]
        return finding.id

    def removing(self, *, tag=False, scopes=(), stop=None):
        return Remover(self.estate.wiring().changer(stop=stop), tag=tag, scopes=scopes)

    def remove(self, *findings, **options):
        return self.removing().apply(findings, **options)

    def tag(self, *findings):
        return self.removing(tag=True).apply(findings)

    def schedule(self, *findings, reason="INC-9001", **duration):
        """With no duration, it cancels."""
        due = self.estate.now() + timedelta(**duration) if duration else None
        return removal_scheduler(self.estate.wiring(), lambda _: due, lambda _: reason).apply(findings)

    def undoing(self, *, untag=False):
        return Undoer(self.estate.wiring().changer(), untag=untag)

    def restore(self, *findings):
        return self.undoing().apply(findings)

    def remediate(self):
        return self.estate.wiring().remediation().run()

    def notify(self):
        """The text of the cards that this sends."""
        before = len(self.standin.cards)
        self.estate.wiring().notifier.notify()
        return json.dumps(self.standin.cards[before:], ensure_ascii=False)

    def journal(self):
        return read_journal(self.estate.wiring().store)[0].changes

    def stages(self):
        return [change.stage for change in self.journal()]

    def writes(self):
        """The method of each write that reached ARM."""
        return [method for method, _, _ in self.standin.requests if method in ("PUT", "DELETE")]

    def record(self, assignment):
        """What `restore` has to give back."""
        row = self.tenant.get(assignment)
        return row and {"id": row["id"]} | {key: row["properties"][key] for key in _RECORD}

    @contextmanager
    def process(self, *arguments, program=("-m", "reconciler")):
        command = [sys.executable, *program, *arguments, "--config", str(self.estate.config)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        with subprocess.Popen(command, cwd=REPOSITORY, text=True, **pipes) as process:
            signal.signal(signal.SIGINT, before)
            try:
                yield process
            finally:
                process.kill()


def gates_of(report):
    return {hold.gate for outcome in report.outcomes for hold in outcome.holds}


def stages_of(report):
    return [outcome.stage for outcome in report.outcomes if outcome.stage]
