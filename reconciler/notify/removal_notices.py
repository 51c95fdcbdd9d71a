"""What alerts say about removals to come: those that `remediate` plans, and those that a person has scheduled."""

from datetime import datetime, timedelta

from reconciler.model import shell
from reconciler.model.alerts import Notice
from reconciler.model.findings import Finding, Kind
from reconciler.model.removals import ScheduledRemoval
from reconciler.model.text import minute


def of_plan(key: str, finding: Finding, due: datetime, store: str) -> Notice:
    swapped = "swapped for Terraform's own, during which access lapses briefly,"
    verb = swapped if finding.kind is Kind.REPLACED else "removed"
    text = f"{finding.assignment_id} will be {verb} from {minute(due)}. {finding.reason} To keep it, adopt it, or:"
    command = shell.ack_command(store, finding.id, due)
    return Notice((key,), f"On {due:%Y-%m-%d}: {finding.headline}", text, command, finding=finding.id)


def overdue_key(removal: ScheduledRemoval) -> str:
    return f"{removal.key} overdue"


def reminder(removal: ScheduledRemoval, finding: Finding, due: datetime, store: str, *, is_opted_in: bool) -> Notice:
    how = "It will be removed" if is_opted_in else "Someone has to remove it"
    text = f"Its removal was scheduled for {removal}. {how} from {minute(due)}. To put that off:"
    later = f"{due + timedelta(days=7):%Y-%m-%d}"
    command = shell.own_command(store, "remove", finding.id, "--after", later, "--reason", "WHY", "--yes")
    return Notice(
        (removal.key,), f"Ends soon: {finding.headline}", text, command, scope=finding.scope, finding=finding.id
    )


def overdue(removal: ScheduledRemoval, finding: Finding, why: str, store: str) -> Notice:
    text = f"Its removal was scheduled for {removal}. It is still in place: {why.rstrip('.')}. To remove it:"
    command = shell.own_command(store, "remove", finding.id, "--yes")
    # The reminder is of no use any more.
    keys = (overdue_key(removal), removal.key)
    return Notice(keys, f"Remove now: {finding.headline}", text, command, True, finding.scope, finding.id)
