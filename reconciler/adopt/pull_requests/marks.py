"""Short digests of the grants that a pull request proposes. Its description keeps them when its branch is deleted."""

import base64
import hashlib
from collections.abc import Collection
from itertools import product

from reconciler.model.changes import key_for
from reconciler.model.findings import Finding, Severity
from reconciler.model.report import Report
from reconciler.model.terms import terms_of


def of_grant(finding: Finding) -> str:
    terms = terms_of(finding)
    return _mark(finding, terms.condition or "", terms.ends, finding.severity)


def is_among(finding: Finding, marks: Collection[str]) -> bool:
    """Whether this assignment is marked, as it is now or with more access than now."""
    terms = terms_of(finding)
    severities = [each for each in Severity if terms.severity is None or each.at_least(terms.severity)]
    wider = product({terms.condition or "", ""}, {terms.ends, None}, severities)
    return bool(marks) and any(_mark(finding, *each) in marks for each in wider)


def of_decisions(finding: Finding, report: Report) -> set[str]:
    """Of its acknowledgement and its scheduled removal. A request has them if it was asked for in spite of those."""
    removal = report.scheduled.get(finding.id)
    times = (
        report.acknowledged_until.get(finding.id),
        removal and (removal.asked if removal.from_description else removal.due),
    )
    return {_mark(finding, number, int(each.timestamp())) for number, each in enumerate(times) if each}


def _mark(finding: Finding, *terms: object) -> str:
    made = finding.created_on and int(finding.created_on.timestamp())
    text = "\n".join(map(str, ((finding.assignment_id or "").lower(), key_for(finding.grant), made, *terms)))
    return base64.b32encode(hashlib.sha256(text.encode()).digest()[:5]).decode().lower()
