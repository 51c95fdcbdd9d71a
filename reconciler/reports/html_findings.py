"""A finding as the page's script shows it."""

from datetime import datetime

from reconciler.model import ids, limits
from reconciler.model.findings import Finding, Related, Step, worst_first
from reconciler.model.report import Report
from reconciler.model.text import minute
from reconciler.model.urls import portal_url
from reconciler.reports.csv import cell_of, columns_of
from reconciler.reports.facts import addresses_of, facts_of
from reconciler.reports.hcl import import_text
from reconciler.reports.html_data import Value, table_json

_RELATIONS = {
    "twin": "Its twin in Terraform",
    "cover": "The assignment that covers it",
    "eligibility": "The PIM eligibility that it bypasses",
}
# The facts that a duplicate shows beside those of the related assignment, and so not again in its list.
_COMPARED = {"Scope", "Address", "Description", "Condition", "Created"}


def findings_json(report: Report) -> str:
    """The table of findings. Its last column has the cells of each finding's line in the CSV."""
    sheet, listed = columns_of(report).values(), worst_first(report.findings)[: limits.ROWS_IN_A_PAGE]
    rows = (_row(each, report) | {"cells": [cell_of(value_of(each)) for value_of in sheet]} for each in listed)
    return table_json(rows, len(report.findings))


def _row(finding: Finding, report: Report) -> dict[str, Value]:
    events = (report.history or {}).get(finding.id, ())
    related = finding.related
    facts = [each for each in facts_of(finding, "html", report) if not (related and each.label in _COMPARED)]
    return {
        "id": finding.id,
        "kind": finding.kind.value,
        "severity": finding.severity.value,
        "certain": finding.certain,
        "role": finding.access,
        "principal": finding.principal,
        "place": finding.place,
        "within": _within(finding),
        "root": finding.root,
        "portal": portal_url(finding.scope, report.portal) if finding.scope else None,
        "created": _time(finding.created_on),
        "creator": finding.creator,
        "first_seen": _time(report.first_seen.get(finding.id)),
        "acknowledged_until": _time(report.acknowledged_until.get(finding.id)),
        "reason": finding.reason,
        # The heading of the related assignment's column.
        "relation": _RELATIONS[related.relation] if related else None,
        "comparison": _comparison(finding, related) if related else [],
        "facts": [(each.label, each.text) for each in facts],
        "fix": finding.fix.summary,
        "steps": [_step(step) for step in finding.fix.steps],
        "states": tuple(dict.fromkeys(filter(None, finding.states))),
        "stack": finding.likely_stack,
        "removal": str(report.scheduled[finding.id]) if finding.id in report.scheduled else None,
        "team": finding.team,
        "acknowledgement": report.acknowledgement_of(finding),
        "history": [
            (minute(each.at), each.event, each.by, each.detail.removesuffix(finding.reason)) for each in events
        ],
        "imports": import_text(finding),
    }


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
