"""Decides whether an answer is complete: it is not if it turns on something that was not read."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding, Severity
from reconciler.model.report import Report
from reconciler.model.text import counted

NO_STATES = Gap("the states", "none was read, so nothing counts as managed. Give --state, or set states.sources")


def sorted_out(gaps: Iterable[Gap], optional: Iterable[Gap]) -> tuple[list[Gap], list[Gap]]:
    """Gives what makes an answer partial, and what is only mentioned.

    A run can do without the `optional` reads. But one that should have worked, and did not, may hide a finding.
    """
    unread = set(optional)
    partial = {*gaps, *(each for each in unread if each.transient)}
    return sorted(partial), sorted(unread - partial)


def with_gaps(report: Report, gaps: Sequence[Gap]) -> Report:
    return replace(report, complete=False, gaps=[*report.gaps, *gaps]) if gaps else report


def unread_roles(number: int, noun: str, question: str) -> list[Gap]:
    reason = (
        f"without them, {counted(number, noun)} may match {question}. Grant the "
        "right to read them, or add them to --live"
    )
    return [Gap("role definitions", reason)] if number else []


def for_gate(report: Report, fail_on: Sequence[str]) -> Report:
    """Partial if it would pass only because some severities are guesses."""
    answers = [_fails(each, fail_on) for each in report.new_findings]
    return report if True in answers else with_gaps(report, unread_roles(answers.count(None), "finding", "--fail-on"))


def fails_gate(report: Report, fail_on: Sequence[str]) -> bool:
    return any(_fails(each, fail_on) for each in report.new_findings)


def _fails(finding: Finding, fail_on: Sequence[str]) -> bool | None:
    if not fail_on or finding.kind in fail_on:
        return True
    answers = {finding.severity.reaches(each, finding.role_can_grant) for each in Severity if each in fail_on}
    return True if True in answers else None if None in answers else False
