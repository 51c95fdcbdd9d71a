"""Which acknowledgements keep an assignment from being changed."""

from collections.abc import Mapping
from datetime import datetime

from reconciler.model import ids
from reconciler.model.findings import Finding, Kind
from reconciler.model.ledger import Acknowledgement
from reconciler.rules.describe import id_for_assignment


def in_force(noted: Mapping[str, Acknowledgement], now: datetime) -> dict[str, Acknowledgement]:
    return {key: each for key, each in noted.items() if each.until > now}


def ids_sharing_assignment(finding: Finding) -> set[str]:
    """Its id, and those that its assignment would have as a finding of another kind."""
    if not finding.assignment_id or not ids.is_assignment(finding.assignment_id):
        return {finding.id}
    scope, name = ids.fold(finding.scope), ids.last_segment(finding.assignment_id)
    return {finding.id, *(id_for_assignment(kind, scope, name) for kind in Kind)}


def holding_back(finding: Finding, noted: Mapping[str, Acknowledgement], now: datetime) -> Acknowledgement | None:
    """The one that lasts longest. A person asked to keep the assignment, whatever it is later found to be."""
    if not noted:
        return None
    found = {key: noted[key] for key in ids_sharing_assignment(finding) if key in noted}
    return max(in_force(found, now).values(), key=lambda each: each.until, default=None)
