"""How the index follows the states: what a reading, a failure or an absence makes of a state's record."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reconciler.model.coverage import Gap
from reconciler.model.settings import StateSettings
from reconciler.model.states import CLAIMS_VERSION, StateContent, StateFile, StateRecord, StateStatus, matches


def is_selected(name: str, settings: StateSettings) -> bool:
    return (not settings.include or matches(name, settings.include)) and not matches(name, settings.exclude)


def widest_patterns(one: StateSettings, other: StateSettings) -> StateSettings:
    """Whatever either of them reads and counts."""
    return StateSettings(
        include=(*one.include, *other.include) if one.include and other.include else (),
        exclude=tuple(each for each in one.exclude if each in other.exclude),
        ephemeral=tuple(each for each in one.ephemeral if each in other.ephemeral),
        split=(*one.split, *other.split),
    )


def after_reading(before: StateRecord | None, file: StateFile, content: StateContent, digest: str) -> StateRecord:
    suspect = (before.suspect or _setback(before, content)) if before else ""
    return StateRecord(
        location=file.location,
        name=file.name,
        status=StateStatus.READ,
        fingerprint=file.fingerprint,
        ever_read=True,
        lineage=content.lineage,
        serial=content.serial,
        resources=content.resources,
        claims=len(content.claims),
        digest=digest,
        # Until it is accepted, it blocks changes wherever it used to reach as well.
        roots=content.roots | before.roots if before and suspect else content.roots,
        deployments=content.deployments,
        suspect=suspect,
        claims_version=CLAIMS_VERSION,
    )


def after_failure(
    before: StateRecord | None, file: StateFile, problem: str, *, lasting: bool, transient: bool = False
) -> StateRecord:
    """The record of an unreadable state. If `lasting`, it is not downloaded again until it changes."""
    known = before if before and before.ever_read else _blank(file, StateStatus.UNREADABLE)
    fingerprint = file.fingerprint if lasting else ""
    return replace(known, status=StateStatus.UNREADABLE, problem=problem, fingerprint=fingerprint, transient=transient)


def after_no_state(before: StateRecord | None, file: StateFile, problem: str) -> StateRecord:
    """For an empty blob, which Terraform makes when it first locks a state, or one that holds something else."""
    if before and (before.resources or (before.ever_read and file.size)):
        return after_failure(before, file, f"it was a state, and now {problem}", lasting=True)
    if file.size == 0:
        return _blank(file, StateStatus.STARTING)
    return replace(_blank(file, StateStatus.SKIPPED), problem=problem)


def after_vanishing(before: StateRecord, present: Sequence[StateRecord], settings: StateSettings) -> StateRecord | None:
    """The record of a state that is no longer listed. None where nothing is lost by forgetting it."""
    if not before.roots or matches(before.name, settings.ephemeral) or not is_selected(before.name, settings):
        return None
    # A state that was split off shares the lineage, and has other claims.
    heirs = (each for each in present if each.lineage == before.lineage and not matches(each.name, settings.split))
    has_moved = any(each.serial >= before.serial for each in heirs)
    if before.lineage and has_moved and not before.suspect and not matches(before.name, settings.split):
        return None
    problem = "it is no longer among the states; if that is as it should be, run `rbac-reconciler states forget`"
    return replace(before, status=StateStatus.VANISHED, problem=problem, fingerprint="", lock=None, transient=False)


def with_copies_marked(records: Iterable[StateRecord], settings: StateSettings) -> list[StateRecord]:
    ordered = sorted(records, key=lambda record: record.name)
    lineages = defaultdict(list)
    for record in ordered:
        if record.lineage and not matches(record.name, settings.split):
            lineages[record.lineage].append(record)
    newest: dict[str, StateRecord] = {}
    for family in lineages.values():
        # A fresh copy has the same serial, and people name one by adding to the name.
        latest = max(family, key=lambda each: (each.serial, -len(each.name)))
        newest |= {record.location: latest for record in family}
    marks = ((record, newest.get(record.location, record)) for record in ordered)
    return [replace(record, copy_of="" if winner is record else winner.name) for record, winner in marks]


def bears_on(record: StateRecord, root: str) -> bool:
    """A state that is new, or was never read, could be about to claim anything."""
    return root in record.roots or record.is_new


def gap_for(record: StateRecord) -> Gap:
    reach = (
        "its assignments are taken from the last time it was read"
        if record.ever_read
        else "it has never been read, so it may manage any assignment"
    )
    return Gap(f"state {record.name}", f"{record.problem} ({reach})", record.transient)


def _blank(file: StateFile, status: StateStatus) -> StateRecord:
    return StateRecord(location=file.location, name=file.name, status=status, fingerprint=file.fingerprint)


def _setback(before: StateRecord, content: StateContent) -> str:
    if not before.resources or not before.lineage:
        return ""
    if content.lineage != before.lineage:
        return "its lineage changed, so it was replaced"
    return f"its serial fell from {before.serial} to {content.serial}" if content.serial < before.serial else ""
