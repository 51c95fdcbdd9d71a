"""A finding as the page's script shows it."""

from datetime import datetime

from reconciler.model import ids, limits
from reconciler.model.audit import AuditEvent, Standing, Unlisted
from reconciler.model.findings import Finding, Related, Step, worst_first
from reconciler.model.ledger import Event, Status
from reconciler.model.report import Report
from reconciler.model.text import last_moment, minute
from reconciler.model.urls import portal_url
from reconciler.reports.csv import cell_of, columns_of
from reconciler.reports.facts import addresses_of, facts_of
from reconciler.reports.hcl import import_text
from reconciler.reports.html_data import Value, table_json
from reconciler.reports.visit import PageVisit

_RELATIONS = {
    "twin": "The assignment in Terraform",
    "cover": "The wider assignment",
    "eligibility": "The PIM eligibility that it bypasses",
}
# The facts that a duplicate shows beside those of the related assignment, and so not again in its list.
_COMPARED = {"Scope", "Address", "Description", "Condition", "Created"}
_ENDINGS = {
    Event.ADOPTED: "was adopted into Terraform",
    Event.GONE: "was found to be gone from Azure",
    Event.EXEMPTED: "was exempted",
    Event.OWNED_ELSEWHERE: "was found to have another owner",
    Event.MENDED: "was resolved, as Azure and Terraform agreed again,",
    "removed": "was removed",
    "resolved": "was resolved",
}
_NOT_ENDED = {
    Status.OPEN: "It is still open, but this page's filter leaves it out.",
    Status.PENDING: "It is pending: it may be part of an apply that is still running.",
    Status.RESOLVED: "Its scope is no longer scanned, or how it ended was not recorded.",
}


def findings_json(report: Report, visit: PageVisit) -> str:
    """The table of findings. Its last column has the cells of each finding's line in the CSV."""
    sheet, listed = columns_of(report).values(), worst_first(report.findings)[: limits.ROWS_IN_A_PAGE]
    rows = (
        _row(each, report)
        | _decisions(each, report, visit)
        | {"cells": [cell_of(value_of(each)) for value_of in sheet]}
        for each in listed
    )
    return table_json(rows, len(report.findings))


def _row(finding: Finding, report: Report) -> dict[str, Value]:
    imports = import_text(finding)
    related = finding.related
    said_elsewhere = {"Removal"} if finding.id in report.scheduled else set()
    said_elsewhere |= _COMPARED if related else set()
    facts = [each for each in facts_of(finding, "html", report) if each.label not in said_elsewhere]
    return {
        "id": finding.id,
        "kind": finding.kind.value,
        "severity": finding.severity.value,
        "certain": finding.certain,
        "role": finding.access,
        "principal": finding.principal,
        "is_a_role": finding.custom_role is not None,
        "place": finding.place,
        "within": _within(finding),
        "root": finding.root,
        "portal": portal_url(finding.scope, report.portal) if finding.scope else None,
        "created": _time(finding.created_on),
        "creator": finding.creator,
        "first_seen": _time(report.first_seen.get(finding.id)),
        "reason": finding.reason,
        # The heading of the related assignment's column.
        "relation": _RELATIONS[related.relation] if related else None,
        "comparison": _comparison(finding, related) if related else [],
        "facts": [(each.label, each.text) for each in facts],
        "fix": finding.fix.summary,
        "steps": [_step(step) for step in finding.fix.steps],
        "states": tuple(dict.fromkeys(filter(None, finding.states))),
        "stack": finding.likely_stack,
        "team": finding.team,
        "history": _history(report, finding.id, finding.reason),
        "imports": imports,
        # Otherwise its blocks are commented out, until someone has checked or changed something.
        "is_importable": "\nimport {" in (imports or ""),
    }


def _decisions(finding: Finding, report: Report, visit: PageVisit) -> dict[str, Value]:
    standing, removal = (report.standing or {}).get(finding.id, Standing()), report.scheduled.get(finding.id)
    noted = standing.acknowledgement
    return {
        "acknowledgement": str(noted) if noted else report.acknowledgement_of(finding),
        "is_silenced": finding.id in report.acknowledged_until,
        "is_inherited": standing.is_inherited,
        "ack_form": (noted.reason, _last_day(noted.until)) if noted else None,
        "removal": str(removal) if removal else None,
        "removal_form": (removal.reason, _last_day(removal.due)) if removal else None,
        "may_schedule": finding.id in visit.schedulable,
        "widened": standing.widened or _widened_since_baseline(finding, report),
        "supersedes": standing.supersedes,
        "version": standing.version,
    }


def _widened_since_baseline(finding: Finding, report: Report) -> str | None:
    how = report.baseline.new.get(finding.id) if report.baseline else None
    return f"Since the baseline, {how}." if how else None


def unlisted_json(report: Report) -> str:
    """The findings that an old link may name."""
    unlisted = report.unlisted or []
    return table_json((_unlisted_row(each, report) for each in unlisted), len(unlisted))


def _unlisted_row(finding: Unlisted, report: Report) -> dict[str, Value]:
    events = (report.history or {}).get(finding.id, [])
    ends = [each for each in events if each.event in _ENDINGS and finding.status is Status.RESOLVED]
    if ends:
        last = ends[-1]
        how = "turned into another finding" if _is_change_of_kind(last) else _ENDINGS[last.event]
        outcome = f"It {how} on {minute(last.at)}."
    else:
        outcome = _NOT_ENDED[finding.status]
    return {
        "id": finding.id,
        "headline": finding.headline,
        "kind": finding.kind.value if finding.kind else None,
        "outcome": outcome,
        "is_open": finding.status is Status.OPEN,
        "superseded_by": ends[-1].superseded_by if ends else None,
        "history": _history(report, finding.id),
    }


def _history(report: Report, finding_id: str, said_already: str = "") -> Value:
    events = (report.history or {}).get(finding_id, ())
    return [
        (
            minute(each.at),
            "changed kind" if _is_change_of_kind(each) else each.event,
            each.by,
            each.detail.removesuffix(said_already),
        )
        for each in events
    ]


def _is_change_of_kind(event: AuditEvent) -> bool:
    return bool(event.superseded_by) and event.event in (Event.MENDED, "resolved")


def _last_day(end: datetime) -> str:
    return last_moment(end)[: len("2027-03-31")]


def _comparison(finding: Finding, related: Related) -> list[tuple[str, str | None, str | None]]:
    """Each line is a label, this one's value and the related one's."""
    lines = [
        ("Scope", finding.scope, related.scope),
        ("Name", _name(finding.assignment_id), _name(related.id)),
        ("Terraform", None, "\n".join(each.text for each in addresses_of(finding))),
        ("Description", finding.description, related.description),
        ("Condition", finding.condition, related.condition),
        ("Created", _time(finding.created_on), _time(related.created_on)),
        ("About to change", None, related.unsteady),
    ]
    return [(label, own, other) for label, own, other in lines if own or other]


def _step(step: Step) -> Value:
    return step.type, step.title, step.text.rstrip(), step.powershell, step.alternative


def _within(finding: Finding) -> str | None:
    """The resource group and subscription that tell one scope from another of the same name."""
    normalized = ids.normalize(finding.scope)
    wider = [outer for outer in (ids.resource_group_of(normalized), finding.root) if outer and outer != normalized]
    return ", ".join(ids.short_scope(each, finding.root_name) for each in wider[: 1 + bool(finding.root_name)]) or None


def _name(assignment_id: str | None) -> str | None:
    return ids.last_segment(assignment_id) if assignment_id else None


def _time(moment: datetime | None) -> str | None:
    return minute(moment) if moment else None
