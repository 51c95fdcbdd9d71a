"""What alerts say about removals to come: those that `remediate` plans, and those that a person has scheduled."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from reconciler.changes.proposal import is_current, is_opted_in_to_scheduled
from reconciler.model import shell
from reconciler.model.alerts import Notice
from reconciler.model.findings import Finding, Kind
from reconciler.model.ledger import Status
from reconciler.model.removals import REMINDER_AHEAD, ScheduledRemoval
from reconciler.model.settings import SCHEDULED, Settings
from reconciler.model.text import minute
from reconciler.notify.inputs import AlertInputs
from reconciler.notify.routing import Audience, subject_of

# A pipeline may run `remediate` only once a day.
_LATEST_RUN = timedelta(days=1)


class RemovalNotices:
    """Those that one channel has not been sent. Each is recorded with the time before which it promises no removal."""

    def __init__(
        self, inputs: AlertInputs, audience: Audience, sent: Mapping[str, datetime], settings: Settings
    ) -> None:
        self._inputs = inputs
        self._audience = audience
        self._sent = sent
        self._promised: dict[str, datetime] = {}
        self.unsent = (*self._scheduled(settings), *self._planned(settings.changes.grace))

    def after_sending(self, shown: frozenset[str]) -> dict[str, datetime]:
        inputs = self._inputs
        current = {plan.key for plan in inputs.planned.values()}
        current |= {key for each in inputs.scheduled.values() for key in (each.key, _overdue_key(each))}
        kept = {key: due for key, due in self._sent.items() if key in current or inputs.is_partial}
        return kept | {key: due for key, due in self._promised.items() if key in shown}

    def _planned(self, grace: timedelta) -> Iterator[Notice]:
        inputs = self._inputs
        for key, plan in inputs.planned.items():
            record = inputs.records.get(key)
            if plan.key in self._sent or key in inputs.acknowledged or key in inputs.scheduled:
                continue
            is_due_a_notice = record and record.status is Status.OPEN and is_current(plan, record)
            if record and is_due_a_notice and self._audience.gets_notice(subject_of(record.finding)):
                self._promised[plan.key] = inputs.now + grace
                yield _of_plan(plan.key, record.finding, inputs.now + grace, inputs.store)

    def _scheduled(self, settings: Settings) -> Iterator[Notice]:
        """A reminder the day before, and on its day the command, if `remediate` has not removed it."""
        inputs, sent, now = self._inputs, self._sent, self._inputs.now
        for key, removal in sorted(inputs.scheduled.items(), key=lambda pair: pair[1].due):
            finding, plan = inputs.records[key].finding, inputs.planned.get(key)
            if now < removal.due - REMINDER_AHEAD or not self._audience.gets_notice(subject_of(finding)):
                continue
            is_automatic = is_opted_in_to_scheduled(finding, settings, inputs.hierarchy)
            due, why = sent.get(removal.key) or removal.promised(now), plan.held if plan else ""
            if not is_automatic and now >= removal.due:
                why = f'changes.remove does not opt in to "{SCHEDULED}" there'
            elif not why and now >= due + _LATEST_RUN:
                why = "`remediate` has not run"
            if why and now >= removal.due:
                notice = _overdue(removal, finding, why, inputs.store)
            else:
                shown = due if is_automatic else removal.due
                notice = _reminder(removal, finding, shown, inputs.store, is_opted_in=is_automatic)
            if notice.keys[0] not in sent and notice.keys[0] not in self._promised:
                self._promised |= dict.fromkeys(notice.keys, due)
                yield notice


def _of_plan(key: str, finding: Finding, due: datetime, store: str) -> Notice:
    swapped = "swapped for Terraform's own, during which access lapses briefly,"
    verb = swapped if finding.kind is Kind.REPLACED else "removed"
    text = f"{finding.assignment_id} will be {verb} from {minute(due)}. {finding.reason} To keep it, adopt it, or:"
    command = shell.ack_command(store, finding.id, due)
    return Notice((key,), f"On {due:%Y-%m-%d}: {finding.headline}", text, command, finding=finding.id)


def _overdue_key(removal: ScheduledRemoval) -> str:
    return f"{removal.key} overdue"


def _reminder(removal: ScheduledRemoval, finding: Finding, due: datetime, store: str, *, is_opted_in: bool) -> Notice:
    how = "It will be removed" if is_opted_in else "Someone has to remove it"
    text = f"Its removal was scheduled for {removal}. {how} from {minute(due)}. To put that off:"
    later = f"{due + timedelta(days=7):%Y-%m-%d}"
    command = shell.own_command(store, "remove", finding.id, "--after", later, "--reason", "WHY", "--yes")
    return Notice(
        (removal.key,), f"Ends soon: {finding.headline}", text, command, scope=finding.scope, finding=finding.id
    )


def _overdue(removal: ScheduledRemoval, finding: Finding, why: str, store: str) -> Notice:
    text = f"Its removal was scheduled for {removal}. It is still in place: {why.rstrip('.')}. To remove it:"
    command = shell.own_command(store, "remove", finding.id, "--yes")
    # The reminder is of no use any more.
    keys = (_overdue_key(removal), removal.key)
    return Notice(keys, f"Remove now: {finding.headline}", text, command, True, finding.scope, finding.id)
