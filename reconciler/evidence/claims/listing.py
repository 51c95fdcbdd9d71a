"""Lists the state sources, and reads one state."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.evidence.claims import states
from reconciler.model import ids, limits
from reconciler.model.errors import InputError, ReadError
from reconciler.model.settings import StateSettings
from reconciler.model.states import Catalog, StateContent, StateFile, StateRecord, StateStatus, matches
from reconciler.store.store import ClaimsByRoot
from reconciler.terraform.sources import StateSource
from reconciler.terraform.state_parser import (
    HEAD_BYTES,
    BlankStateError,
    NotAStateError,
    UnreadableStateError,
    may_be_state,
    parse_state,
)
from reconciler.transport.parallel import parallel_map

# Above this size, the first bytes are looked at before the whole is downloaded.
_WORTH_A_LOOK = 4 * limits.MEGABYTE


class StateListing(NamedTuple):
    # By location.
    files: dict[str, tuple[StateSource, StateFile]]
    # For each source that could not be listed: one for the source, and one for each state that it had.
    failures: dict[str, StateRecord]
    # The locations of the files of each source that has to give a state.
    expected: list[tuple[StateSource, list[str]]]


def list_sources(sources: Sequence[StateSource], catalog: Catalog, settings: StateSettings) -> StateListing:
    listing = StateListing({}, {}, [])
    for source, result in zip(sources, parallel_map(_files_or_error, sources), strict=True):
        if not isinstance(result, ReadError):
            chosen = [file for file in result if _is_chosen(file, settings)]
            is_narrowed = any(_is_named_like_a_state(source, file) for file in result if not _is_chosen(file, settings))
            if not is_narrowed and not _may_be_empty(source, settings):
                listing.expected.append((source, [file.location for file in chosen]))
            for file in chosen:
                if file.size == 0 and not file.lock:
                    _refuse_if_named(source, file, catalog.states.get(file.location), "it is empty")
            listing.files.update({file.location: (source, file) for file in chosen})
            continue
        whole = StateFile(f"{source.location}*", source.name, "", 0)
        is_known = source.location in (*catalog.sources, *catalog.displaced)
        if result.status == 404 and is_known and whole.location not in catalog.states:
            listing.expected.extend([] if _may_be_empty(source, settings) else [(source, [])])
            continue
        if result.status in (400, 404) and not source.remote:
            raise InputError(f"{source.name}: {result}")
        problem = f"it could not be listed: {result}"
        known = [
            each for each in catalog.states.values() if each.location.startswith(source.location) and each.ever_read
        ]
        for before in (None, *known):
            failure = states.after_failure(before, whole, problem, lasting=False, transient=result.transient)
            listing.failures[failure.location] = failure
    return listing


def without_a_state(listing: StateListing, records: Mapping[str, StateRecord]) -> Iterator[StateRecord]:
    """A record for each source that gives none. A wrong path would make all that its states hold look unmanaged."""
    vanished = [each.location for each in records.values() if each.status is StateStatus.VANISHED]
    for source, locations in listing.expected:
        has_states = any(_is_a_state(records[each], *listing.files[each]) for each in locations)
        if not has_states and not any(each.startswith(source.location) for each in vanished):
            whole = StateFile(f"{source.location}?", source.name, "", 0)
            problem = "this source contains no Terraform state. Correct it, or take it out of the sources"
            yield states.after_failure(None, whole, problem, lasting=False)


def is_gone(record: StateRecord, sources: Sequence[StateSource]) -> bool:
    """Whether its sources no longer list it. Raises ReadError where that cannot be told."""
    for source in sources:
        listed = _files_or_error(source)
        if isinstance(listed, ReadError) and listed.status != 404:
            raise ReadError(f"{source.name} could not be listed, so {record.name} may still be there: {listed}")
        for file in () if isinstance(listed, ReadError) else listed:
            if file.location == record.location or (file.problem and record.location.startswith(file.location)):
                return False
    # A record that ends in one of these stands for a whole source.
    return bool(sources) and not record.location.endswith(("*", "?"))


def _is_a_state(record: StateRecord, source: StateSource, file: StateFile) -> bool:
    """Any empty file is taken for a state that is being started, so here its name or its lock has to agree."""
    if record.status is StateStatus.STARTING:
        return bool(file.lock) or _is_named_like_a_state(source, file)
    return record.status is not StateStatus.SKIPPED


def _is_named_like_a_state(source: StateSource, file: StateFile) -> bool:
    """A workspace or a blob's key needs no extension."""
    return may_be_state(file.name, b"") or (source.remote and "." not in file.name.rpartition("/")[2])


def _is_chosen(file: StateFile, settings: StateSettings) -> bool:
    """What could not be listed may hold any name that `include` asks for."""
    is_unlisted = bool(file.problem) and file.name.endswith("/")
    return states.is_selected(file.name, replace(settings, include=()) if is_unlisted else settings)


def _may_be_empty(source: StateSource, settings: StateSettings) -> bool:
    return any(matches(name, (*settings.ephemeral, *settings.exclude)) for name in (source.name, f"{source.name}/"))


def read_state(
    source: StateSource, file: StateFile, before: StateRecord | None, *, all_subscriptions: bool
) -> StateContent | StateRecord:
    """The content, or the record that says why there is none."""
    if file.problem:
        return states.after_failure(before, file, file.problem, lasting=False)
    try:
        if file.size == 0 and not (source.remote or file.lock) and may_be_state(file.name, b""):
            raise BlankStateError("it is empty, as a failed `terraform state pull` leaves it")
        if file.size == 0:
            return states.after_no_state(before, file, "it is empty")
        if file.size > _WORTH_A_LOOK and not may_be_state(file.name, source.read(file, HEAD_BYTES)):
            raise NotAStateError("it is not a Terraform state")
        if file.size > limits.STATE:
            raise UnreadableStateError(limits.too_large(limits.STATE))
        return parse_state(source.read(file), file.name, all_subscriptions=all_subscriptions)
    except NotAStateError as error:
        if file.location == source.location and not source.remote and not (before and before.ever_read):
            raise InputError(f"{file.name} is not a Terraform state: {error}") from None
        return states.after_no_state(before, file, str(error))
    except UnreadableStateError as error:
        if isinstance(error, BlankStateError):
            _refuse_if_named(source, file, before, str(error))
        return states.after_failure(before, file, str(error), lasting=True)
    except ReadError as error:
        return states.after_failure(before, file, str(error), lasting=False, transient=error.transient)


def _refuse_if_named(source: StateSource, file: StateFile, before: StateRecord | None, problem: str) -> None:
    """A failed `terraform state pull` leaves such a file, which would make all that it manages look unmanaged."""
    if file.location == source.location and not source.remote and not (before and before.resources):
        raise InputError(f"{file.name}: {problem}. Check the command that wrote it.")


def by_root(content: StateContent) -> ClaimsByRoot:
    grouped = defaultdict(list)
    for claim in content.claims:
        grouped[ids.root_of(claim.grant.scope)].append(claim)
    return dict(grouped)


def _files_or_error(source: StateSource) -> list[StateFile] | ReadError:
    try:
        return source.files()
    except ReadError as error:
        return error
