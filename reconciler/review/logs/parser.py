"""Reads a log or a paste: it is unwrapped and split into units, and each unit gives its errors and its plan."""

import re
from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from reconciler.model.plans import Log, Plan, Verb
from reconciler.review.logs.gathering import ErrorReader
from reconciler.review.logs.lines import lines_of_units
from reconciler.review.logs.progress import ProgressReader
from reconciler.review.logs.wrappers import Unit

_PLAN_JSON = re.compile(rb'\s*+\{\s*+"format_version"')
_MOST_STRAY_NULS = 4
_MOST_UNITS = 10_000
_TERRAFORMS_OWN = re.compile(
    r"(?:Terraform|OpenTofu) (?:used the|will perform|has been succ|has compared|v\d)|(?:Apply|Destroy) complete!"
    r"|No changes\.|Plan: \d|# \S{1,2000}+ (?:will|must) be |with \S{1,2000}+,?$|on \S{1,300}+ line \d"
    r"|Error: (?:A resource with the ID|.{0,2000}?(?:StatusCode=|unexpected status ))"
)
_CHANGES = {Verb.CREATE: "created", Verb.DESTROY: "destroyed"}
_NOT_A_LOG = "it contains neither Terraform's output nor a known error about a role assignment"
_STRAY_REPLACEMENT = "something forces a replacement, and the line `# … must be replaced` above it is missing"


def parse_log(data: bytes) -> Log:
    """Raises ValueError."""
    if not data.strip():
        raise ValueError("it is empty")
    if data.count(b"\0", 0, 4096) > _MOST_STRAY_NULS or data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise ValueError("it is not text. If it is an archive of logs, unpack it and give the step that failed")
    if _PLAN_JSON.match(data):
        raise ValueError("it is a plan or a state, not a log. `rbac-reconciler check` reads a plan")
    readers: dict[Unit, _UnitReader] = defaultdict(_UnitReader)
    # Ids and error codes are ASCII, so a wrong code page can spoil no more than a key's accent.
    for number, unit, line in lines_of_units(data.decode(errors="replace")):
        if len(readers) > _MOST_UNITS:
            raise ValueError(f"it names more than {_MOST_UNITS:,} stacks or steps. Give the part that failed")
        readers[unit].feed(number, line)
    return _together(readers)


def _together(readers: Mapping[Unit, "_UnitReader"]) -> Log:
    by_unit, is_known = (
        {unit: each.log() for unit, each in readers.items()},
        any(each.knows_it for each in readers.values()),
    )
    applying = {unit for unit, each in readers.items() if each.has_applied or by_unit[unit].errors}
    units = {
        unit: each for unit, each in by_unit.items() if each.errors or each.plan.changes or each.plan.own or each.doubt
    }
    # What a wrapper says in its own name repeats what a unit has said.
    said = {(error.address, error.existing_name) for unit, each in units.items() if unit.stack for error in each.errors}
    said |= {("", name) for _, name in said}
    for unit, each in list(units.items()):
        if not unit.stack and not readers[unit].has_applied:
            units[unit] = replace(each, errors=[e for e in each.errors if (e.address, e.existing_name) not in said])
    # CDKTF may log a stack's error only in its own name.
    if len(stacks := [unit for unit in units if unit.stack]) == 1 and len(units) == 2:
        [own] = (unit for unit in units if not unit.stack)
        named = {error.address for error in units[own].errors}
        if named and named <= set(units[stacks[0]].unfinished) and not readers[own].has_applied:
            errors = [*units[stacks[0]].errors, *units.pop(own).errors]
            units[stacks[0]] = replace(units[stacks[0]], errors=errors, doubt="")
    # One job may plan what the next applies. That is certain only where there is one of each.
    by_stack = defaultdict(list)
    for unit in units:
        by_stack[unit.stack].append(unit)
    for steps in by_stack.values():
        planning, failing = [e for e in steps if units[e].plan.changes], [e for e in steps if e in applying]
        if len(planning) == len(failing) == 1 and planning != failing:
            plan, failed = units.pop(planning[0]).plan, units[failing[0]]
            units[failing[0]] = replace(failed, plan=replace(plan, own=[*plan.own, *failed.plan.own]))
    logs = list(units.values())
    if len(logs) < 2:
        return logs[0] if logs else Log([], Plan(), doubt="" if is_known else _NOT_A_LOG)
    return Log(
        [error for each in logs for error in each.errors],
        Plan(changes=[c for each in logs for c in each.plan.changes], own=[c for each in logs for c in each.plan.own]),
        tuple(address for each in logs for address in each.unfinished),
        tuple((str(unit), each) for unit, each in units.items()),
    )


class _UnitReader:
    def __init__(self) -> None:
        self._progress = ProgressReader()
        self._errors = ErrorReader(self._progress.attempt_at)
        # Some line is plainly Terraform's.
        self.knows_it = False

    def feed(self, number: int, line: str) -> None:
        is_progress = self._progress.feed(line)
        self.knows_it = self.knows_it or is_progress or _TERRAFORMS_OWN.match(line) is not None
        if is_progress:
            self._errors.close()
        else:
            self._errors.feed(number, line)

    @property
    def has_applied(self) -> bool:
        return bool(self._progress.attempts)

    def log(self) -> Log:
        self._errors.close()
        errors, unfinished = self._errors.found(), tuple(self._progress.creating)
        doubt = f"{unfinished[0]} began to be created, and neither its end nor its error is there" if unfinished else ""
        operations = self._progress.operations.values()
        if not doubt and (cut := next((e for e in operations if not e.is_done and e.verb in _CHANGES), None)):
            doubt = f"{cut.address} began to be {_CHANGES[cut.verb]}, and neither its end nor its error is there"
        doubt = _STRAY_REPLACEMENT if self._progress.has_stray_replacement else doubt
        return Log(
            errors,
            self._progress.plan(),
            unfinished,
            doubt="" if errors else doubt,
            contested=self._progress.contested(),
            operations=tuple(self._progress.operations.values()),
        )
