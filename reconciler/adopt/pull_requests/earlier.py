"""The grants that an earlier run has proposed on a branch. A later run must not drop them."""

import re
from collections.abc import Iterable

from reconciler.model import ids
from reconciler.model.findings import Finding
from reconciler.model.report import Report
from reconciler.model.settings import ADOPTABLE

_IMPORT_ID = re.compile(rb'"(/[^"\n]*(?:/roleassignments/|\|)[^"\n]*)"')


def import_ids_in(texts: Iterable[bytes]) -> set[str]:
    return {plain(each.decode(errors="replace")) for text in texts for each in _IMPORT_ID.findall(text.lower())}


def import_ids_of(finding: Finding) -> set[str]:
    return {plain(each) for each in (finding.import_id, finding.assignment_id) if each}


def still_open(import_ids: set[str], report: Report) -> tuple[list[Finding], list[str]]:
    """Those that are still to adopt, and those of which the scan cannot tell. The rest are gone or have an owner."""
    findings = [each for each in (*report.findings, *report.pending) if import_ids & import_ids_of(each)]
    others = import_ids.difference(*map(import_ids_of, findings))
    read = {ids.normalize(each.scope) for each in report.scopes if each.complete}
    # One whose principal was deleted is still a finding, but none to adopt.
    findings = [each for each in findings if each.kind in ADOPTABLE]
    return findings, sorted(each for each in others if read.isdisjoint(ids.path_up(_scope_of(each))))


def plain(import_id: str) -> str:
    """An assignment's id may be followed by a tenant or an API version. That of an eligibility has three parts."""
    return (import_id if import_id.count("|") == 2 else re.split("[|?]", import_id)[0]).lower()


def _scope_of(import_id: str) -> str:
    return ids.normalize(import_id.partition("|")[0].partition(ids.ROLE_ASSIGNMENTS.lower())[0] or "/")
