"""Reads a pipeline log, or only the pasted error: the errors about grants, and what else helps to place them."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from reconciler.model import hcl, ids
from reconciler.model.claims import Claim, Holds, NoState
from reconciler.model.plans import Failure, Log, LoggedError, Plan, PlannedChange
from reconciler.terraform.attributes import CLAIM_TYPES
from reconciler.terraform.log_errors import recognise
from reconciler.terraform.log_lines import EDGE, plain_lines
from reconciler.terraform.text_plan import TextPlanReader

_ERROR_START = re.compile(
    r"(?:[^\n]{0,80}?[\]|:] ?)?(?<!Original )(?:Error|ERROR): (?!autorest)|\* [\w.-]{1,500}+(?:\[[^\n]{1,500}?\])?: "
)
# What follows these is no part of an error, although it may quote one.
_ASIDE_START = re.compile(r"Warning: |(?:Terraform|OpenTofu) (?:used the selected|will perform|detected the following)")
_ASIDE_END = "Plan: "
_PROGRESS = re.compile(r": (?P<stage>Creating\.\.\.|Creation complete|Refreshing state\.\.\.|Still )")
_PROGRESS_ID = re.compile(r"\[id=([^\]|]{1,2000}+)")
_PLAN_JSON = re.compile(rb'\s*+\{\s*+"format_version"')
_VERSION = re.compile(r"Terraform v?(\d{1,3})\.(\d{1,3})\.\d")
_HINT = re.compile(r"role ?assignment", re.IGNORECASE)
# No error of interest is longer than this, and a bound keeps the work per error constant.
_LONGEST_ERROR = 32_000
_MOST_STRAY_NULS = 4


def parse_log(data: bytes) -> Log:
    """Raises ValueError."""
    if not data.strip():
        raise ValueError("it is empty")
    if data.count(b"\0", 0, 4096) > _MOST_STRAY_NULS or data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise ValueError("it is not text. If it is an archive of logs, unpack it and give the step that failed")
    if _PLAN_JSON.match(data):
        raise ValueError("it is a plan or a state, not a log. `rbac-reconciler check` reads a plan")
    progress = _Progress()
    errors = _Errors(progress.attempt_at)
    # Ids and error codes are ASCII, so a wrong code page can spoil no more than a key's accent.
    for number, line in plain_lines(data.decode(errors="replace")):
        if progress.feed(line):
            errors.close()
        else:
            errors.feed(number, line)
    errors.close()
    return Log(errors.found(), progress.plan(), tuple(progress.creating))


class _Progress:
    """Follows what Terraform plans, refreshes and creates."""

    def __init__(self) -> None:
        self.creating: dict[str, None] = {}
        self._created: set[str] = set()
        self._text_plan = TextPlanReader()
        self._own: list[Claim] = []
        self._has_import_blocks = True

    def feed(self, line: str) -> bool:
        """Whether the line reports on one resource's progress."""
        self._text_plan.feed(line)
        if version := _VERSION.match(line):
            self._has_import_blocks = (int(version[1]), int(version[2])) >= (1, 5)
        address = hcl.ADDRESS.match(line, 0, 2000) if ": " in line else None
        progress = _PROGRESS.match(line, address.end()) if address else None
        if address and progress and address["type"] in CLAIM_TYPES:
            self._note_stage(address[0], progress["stage"])
            if found := _PROGRESS_ID.search(line, progress.end()):
                self._note_id(address[0], address["type"], found[1])
        return progress is not None

    def attempt_at(self, address: str) -> PlannedChange | None:
        """The latest change planned at the address, unless that has gone through."""
        return None if address in self._created else self._text_plan.latest(address)

    def plan(self) -> Plan:
        changes = self._text_plan.changes()
        own = [*self._own, *(change.before for change in changes if change.before)]
        return Plan(changes=changes, own=own, has_import_blocks=self._has_import_blocks)

    def _note_stage(self, address: str, stage: str) -> None:
        if stage == "Creating...":
            self.creating[address] = None
            self._created.discard(address)
        elif stage == "Creation complete":
            self.creating.pop(address, None)
            self._created.add(address)

    def _note_id(self, address: str, resource_type: str, identifier: str) -> None:
        if ids.is_assignment(identifier):
            scope, name = ids.scope_of(identifier), ids.last_segment(identifier)
            grant = ids.grant_of(scope, "", "")
            self._own.append(Claim(address, NoState.PLAN, resource_type, Holds.ASSIGNMENT, grant, name, scope))


class _Errors:
    """Gathers lines into errors. Text outside any `Error:` counts too, because people paste fragments."""

    def __init__(self, attempt_at: Callable[[str], PlannedChange | None]) -> None:
        self._attempt_at = attempt_at
        # By the error's facts, and then by what was wanted at its address at the time.
        self._found: dict[LoggedError, dict[Claim | None, LoggedError]] = {}
        self._fragments: dict[LoggedError, int] = {}
        self._lines: list[str] = []
        self._length = self._first_line = 0
        self._is_aside = self._has_heading = False

    def feed(self, number: int, line: str) -> None:
        starts_aside, starts_error = bool(_ASIDE_START.match(line)), bool(_ERROR_START.match(line))
        if line == EDGE or starts_aside or starts_error or line.startswith(_ASIDE_END) or self._length > _LONGEST_ERROR:
            self.close()
            self._is_aside, self._has_heading = starts_aside and not starts_error, starts_error
        if line and line != EDGE and not self._is_aside:
            if len(line) > _LONGEST_ERROR and (hint := _HINT.search(line)):
                line = line[max(hint.start() - _LONGEST_ERROR // 4, 0) :]
            self._first_line = self._first_line or number
            self._lines.append(line[:_LONGEST_ERROR])
            self._length += len(self._lines[-1])

    def close(self) -> None:
        text = "\n".join(self._lines)
        if text and (error := recognise(text)):
            if self._has_heading or error.address or error.block:
                planned = self._attempt_at(error.address)
                placed = replace(error, line=self._first_line, planned=planned)
                self._found.setdefault(error, {}).setdefault(planned.after if planned else None, placed)
            elif error.failure is not Failure.MALFORMED_SCOPE or "AuthorizationFailed" in text:
                self._fragments.setdefault(error, self._first_line)
        self._lines, self._length, self._first_line = [], 0, 0
        self._is_aside = self._has_heading = False

    def found(self) -> list[LoggedError]:
        """Each once, although wrappers and retries repeat them, sometimes without the address."""
        if not self._found:
            # Beside real errors, these would be a script's source or a wrapper's summary.
            return [replace(error, line=line) for error, line in self._fragments.items()]
        echoes = {
            replace(error, address="", block="", source=None, outside_terraform=False)
            for error in self._found
            if error.address or error.block
        }
        return [
            placed
            for error, attempts in self._found.items()
            if error not in echoes
            for wanted, placed in attempts.items()
            if wanted or len(attempts) == 1
        ]
