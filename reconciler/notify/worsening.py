"""Tells when a finding that a channel knows of has come to give more access."""

from datetime import datetime

from reconciler.model.alerts import Told
from reconciler.model.changes import key_for
from reconciler.model.ledger import Record


def as_told(record: Record, at: datetime, earlier: Told | None = None) -> Told:
    finding = record.finding
    severity = finding.severity
    if earlier and earlier.severity and finding.role_can_grant is None:
        # While its role cannot be read, its severity is a guess.
        severity = earlier.severity
    condition = key_for(finding.condition) if finding.condition else ""
    return Told(record.opened_at or at, at, severity, key_for(finding.grant), condition)


def how_it_got_worse(told: Told, record: Record) -> str | None:
    if not record.finding.certain:
        return None
    if told.severity is None:
        # An earlier release told it, and noted only when.
        return "It has changed since it was told." if record.changed_at and record.changed_at > told.at else None
    now = as_told(record, told.at, told)
    if told.condition and now.condition != told.condition:
        return "Its condition was changed." if now.condition else "Its condition was removed, which widens the access."
    if now.grant != told.grant:
        return "It now has another role or principal."
    if now.severity and not told.severity.at_least(now.severity):
        return f"Its severity rose from {told.severity} to {now.severity}."
    return None
