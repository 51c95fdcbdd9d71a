"""What the page says of the evidence: what was read, what was not, and how old that is."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from reconciler.model.report import Report
from reconciler.model.states import StateRecord, StateStatus
from reconciler.model.text import counted, listed, minute, shorten

_INPUTS = {"check": "The plan", "explain": "The log"}


class PageHealth(NamedTuple):
    """How far the page can be trusted: what was read, what was not, and when."""

    # Each reason why no findings would not mean that all is well.
    cautions: list[str]
    read: str
    not_read: str
    time_label: str
    oldest: datetime | None


def health_of(report: Report) -> PageHealth:
    scopes = [each for each in report.scopes if each.complete or each.assignments]
    states = [each for each in report.states if each.status is StateStatus.READ]
    empty = [each.name for each in report.states if each.status is StateStatus.STARTING]
    lost = [each.name for each in report.states if each.is_lost]
    is_scan, claims = report.command not in _INPUTS, sum(each.claims for each in states)
    has_nothing = is_scan and not report.counts.assignments and not report.findings
    unread = [*report.gaps, *report.not_read]
    cautions = {
        "Incomplete results": not report.complete or report.gaps,
        "No assignment was read": has_nothing,
        "No state was read": is_scan and not states and not empty,
        "A state could not be read": lost and report.complete,
        "A state is empty": empty,
        "No state has an assignment": is_scan and states and not claims,
        "Not everything was read": report.not_read and report.complete,
        "Not everything was checked": report.pending or report.not_judged,
        "From exports of unknown age": any(each.from_files for each in report.scopes),
        "Filtered": report.filter,
    }
    azure = f"{counted(report.counts.assignments, 'assignment')} in {counted(len(scopes), 'scope')}"
    names = {each.scope: each.root_name for each in report.scopes}
    subjects = [shorten(names.get(each.subject) or each.subject, 80) for each in unread]
    return PageHealth(
        [caution for caution, applies in cautions.items() if applies],
        f"{_INPUTS.get(report.command, azure)}, and "
        f"{counted(len(states), 'state')} with {counted(claims, 'assignment')}",
        listed(list(dict.fromkeys([*subjects, *lost * report.complete, *(f"{each} (empty)" for each in empty)]))),
        *_time_of(report),
    )


def _time_of(report: Report) -> tuple[str, datetime | None]:
    """The label and the time that say how old the evidence is. When exports were read says nothing of their age."""
    if not any(each.from_files for each in report.scopes):
        oldest = min((each.observed_at for each in report.scopes), default=None)
        return "Oldest reading" if oldest else "As of", oldest
    newest = max(filter(None, (each.newest_row for each in report.scopes)), default=None)
    return "Newest change in the exports" if newest else "Undated exports, read", newest


class StateRow(NamedTuple):
    """A state in the page's table, with its badges and the sentences that explain them."""

    record: StateRecord
    labels: list[str]
    remarks: list[str]


def state_rows(states: list[StateRecord]) -> list[StateRow]:
    rows = [StateRow(state, list(_labels(state)), list(_remarks(state))) for state in states]
    return sorted(rows, key=lambda row: (not row.record.is_lost, not row.labels, row.record.name))


def _labels(state: StateRecord) -> Iterator[str]:
    if state.status is not StateStatus.READ:
        yield state.status.value
    if state.lock:
        yield "locked"
    if state.copy_of:
        yield "copy"
    if state.suspect:
        yield "suspect"


def _remarks(state: StateRecord) -> Iterator[str]:
    if state.problem:
        yield state.problem
    if state.is_lost:
        yield "Its assignments are taken from the last time it was read." if state.ever_read else "It was never read."
    if state.lock:
        holder = f" by {state.lock.who}" if state.lock.who else ""
        yield f"Locked{holder} since {minute(state.lock.since)}."
    if state.copy_of:
        yield f"A copy of {state.copy_of}."
    if state.suspect:
        yield f"Changes are blocked until it is accepted: {state.suspect}"
