"""Sentences and labels that several formats share."""

from collections import Counter

from reconciler.model.access import Access, AccessReport, OwnedBy, Tenure
from reconciler.model.findings import Finding
from reconciler.model.report import Report
from reconciler.model.text import counted, minute, tallied

TAKEN_AWAY = "Access that the plan takes away"
_OWNERS = {
    OwnedBy.TERRAFORM: "in Terraform",
    OwnedBy.ELSEWHERE: "owned elsewhere",
    OwnedBy.EXEMPTION: "exempt",
    OwnedBy.NOBODY: "with no owner",
    OwnedBy.UNKNOWN: "whose owner is not known",
}


def verdict(report: Report) -> str:
    """The sentence that sums up a report."""
    loss = f" The plan takes away {counted(len(report.taken_away), 'grant')}." if report.taken_away else ""
    baseline = f" Against the baseline: {report.baseline}." if report.baseline else ""
    return f"{_about_findings(report)}{loss}{baseline} {narrowing(report)}".rstrip()


def narrowing(report: Report) -> str:
    """Says what the scan and its list were limited to. Empty if they were not."""
    scanned = f"Scanned: {report.narrowed_to}." if report.narrowed_to else ""
    filtered = f"Filtered by {report.filter}; there may be others." if report.filter else ""
    return f"{scanned} {filtered}".strip()


def baseline_status(report: Report, finding: Finding) -> str | None:
    """ "known", or "new" with how it has widened. None where there is no baseline."""
    if report.baseline is None or finding.id not in report.baseline.new:
        return "known" if report.baseline else None
    return ": ".join(filter(None, ("new", report.baseline.new[finding.id])))


def access_verdict(report: AccessReport) -> str:
    """The closing sentence: how many grants there are, by owner, and what may be missing."""
    held = {each.assignment_id: each.owned_by for each in report.access}
    tally = Counter(held.values())
    owners = ", ".join(f"{tally[key]:,} {words}" for key, words in _OWNERS.items() if tally[key])
    found = f"{counted(len(held), 'grant')}: {owners}." if held else "No access was found."
    unread = " Not everything was read." if report.not_read and report.complete else ""
    partial = "" if report.complete else " The results are incomplete, so there may be more."
    return found + partial + unread + (f" Filtered by {report.filter}." if report.filter else "")


def access_labels(row: Access) -> list[str]:
    """How the row differs from a plain, standing assignment to one principal."""
    labels = [
        "group" if row.is_group else "",
        f"through {' > '.join(row.through)}" if row.through else "",
        "" if row.access is Tenure.STANDING else row.access + (f" until {minute(row.ends)}" if row.ends else ""),
        "with a condition" if row.condition else "",
        "role not read" if row.role_can_grant is None and not row.role_name else "",
    ]
    return list(filter(None, labels))


def _about_findings(report: Report) -> str:
    kinds = tallied(each.kind for each in report.findings)
    found = f"{counted(len(report.findings), 'finding')}: {kinds}" if report.findings else "No findings"
    if not report.complete:
        return f"{found}. The results are incomplete, so there may be {'more' if report.findings else 'some'}."
    waiting = [
        f"{report.counts.pending:,} pending" if report.counts.pending else "",
        f"{counted(report.counts.not_judged, 'grant')} not checked" if report.counts.not_judged else "",
    ]
    if report.command in ("scan", "ledger") and not report.scopes:
        waiting.append("no scope was checked")
    if not report.findings and report.not_read:
        waiting.append("not everything was read")
    caveats = "; ".join(filter(None, waiting))
    return f"{found} ({caveats})." if caveats else f"{found}."
