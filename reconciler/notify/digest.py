"""Decides what one channel has not been sent yet."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from reconciler.fixes.steps import with_fix
from reconciler.ledger.recording import RESOLVED_KEPT
from reconciler.ledger.removals import assignment_of
from reconciler.model.alerts import Delivered, Digest, Notice, SentAlert, Week
from reconciler.model.changes import Change, Stage
from reconciler.model.findings import Finding, Severity, worst_first
from reconciler.model.ledger import Event, Record, Status
from reconciler.model.removals import ScheduledRemoval
from reconciler.model.settings import Settings
from reconciler.model.terms import how_wider, terms_of
from reconciler.model.text import minute
from reconciler.notify import change_notices, weekly
from reconciler.notify.exemption_notices import of_expiries
from reconciler.notify.inputs import AlertInputs
from reconciler.notify.removal_notices import RemovalNotices
from reconciler.notify.routing import Audience, Subject, subject_of

# A new channel hears of earlier findings as a backlog, and of earlier changes not at all.
_RECENT = timedelta(days=1)
_CHECK_NOTED_EVERY = timedelta(hours=12)
_SCAN_AWAITED = timedelta(minutes=15)


class ChannelDigest:
    """One channel's digest, and what to record once it is sent."""

    def __init__(self, inputs: AlertInputs, audience: Audience, delivered: Delivered, settings: Settings) -> None:
        self._inputs = inputs
        self._audience = audience
        self._before = delivered
        self._since = delivered.since or inputs.now
        self._to_come = RemovalNotices(inputs, audience, delivered.planned, settings)
        self._trouble = self._all_trouble(settings)
        self._ends_since = delivered.ends_since or (inputs.now if delivered.since else inputs.now - _RECENT)
        self._remarks: dict[str, str] = {}
        self._removals = {
            change.intent.finding_id: change
            for change in inputs.changes
            if change.intent.action.removes and change.stage is Stage.DONE
        }
        findings = self._open_findings(settings.alerts.remind_after) | self._ended_findings()
        listed: dict[str, Any] = {
            section: tuple(with_fix(each, inputs.store) for each in worst_first(found))
            for section, found in findings.items()
        }
        self.digest = Digest(
            created_at=inputs.now,
            changes=tuple(self._changes()),
            planned=self._to_come.unsent,
            trouble=(*(each for each in self._trouble if each.keys[0] not in delivered.trouble), *self._expiries()),
            **listed,
            remarks=self._remarks,
            store=inputs.store,
            privileged=tuple(self._privileged()) if settings.alerts.tell_privileged else (),
            week=self._week(settings.alerts.fix_within) if settings.alerts.weekly_digest else None,
            links=settings.links,
            creators={each.id: inputs.creators[each.id] for each in findings["new"] if each.id in inputs.creators},
        )

    def after_sending(self, shown: frozenset[str]) -> Delivered:
        """What to record after a send. A notice, or a grant that can grant roles, waits if it is not in `shown`."""
        inputs, before, digest = self._inputs, self._before, self.digest
        findings = {key: each for key, sent in before.findings.items() if (each := self._updated(key, sent))}
        news = [*digest.new, *digest.worse]
        # A program's own channel may not say what it showed.
        if any(each.id in shown for each in news):
            news = [each for each in news if each.id in shown or not each.role_can_grant]
        for finding in (*news, *digest.backlog, *digest.reminders):
            sent = sent_alert_of(inputs.records[finding.id], inputs.now)
            findings[finding.id] = replace(sent, is_silenced=finding.id in inputs.scheduled)
        for key, record in inputs.records.items():
            if record.status is Status.RESOLVED and not self._was_sent_as_ended(record):
                findings[key] = SentAlert(record.opened_at or inputs.now, inputs.now, has_ended=True)
        return Delivered(
            since=self._since,
            ends_since=self._ends_since,
            checked_at=self.after_attempt().checked_at,
            findings=findings,
            trouble=(before.trouble | shown)
            & {*(each.keys[0] for each in self._trouble), *(each.key for each in inputs.expiries)},
            changes=frozenset(filter(self._still_applies, before.changes))
            | (shown & {key for each in digest.changes for key in each.keys}),
            planned=self._to_come.after_sending(shown),
            privileged=((before.privileged | shown) & {each.key for each in inputs.privileged})
            | (before.privileged if inputs.is_partial else frozenset()),
            week_at=inputs.now if digest.week else before.week_at,
        )

    def after_attempt(self) -> Delivered:
        """What to record after any attempt: the channel is in use, so a removal waits for its notice."""
        last, now = self._before.checked_at, self._inputs.now
        return replace(
            self._before,
            since=self._since,
            ends_since=self._ends_since,
            checked_at=last if last and now - last < _CHECK_NOTED_EVERY else now,
        )

    def _open_findings(self, remind_after: timedelta | None) -> dict[str, list[Finding]]:
        inputs = self._inputs
        new, worse, backlog, reminders = [], [], [], []
        for key, record in inputs.records.items():
            finding, sent = record.finding, self._before.findings.get(key)
            if record.status is not Status.OPEN or not _is_worth_sending(record) or not self._is_wanted(record):
                continue
            sent = sent if sent and sent.opened_at == record.opened_at else None
            how = how_it_got_worse(sent, record) if sent else None
            if not how and (sent is None or sent.is_silenced) and key in inputs.outgrown:
                how = f"since it was acknowledged, {inputs.outgrown[key]}"
            removal = inputs.scheduled.get(key)
            is_decided = removal is not None and not removal.from_description
            if removal and removal.from_description and sent and sent.at < removal.at:
                how = how or "its description now gives another date for its removal"
            if remark := _about_its_removal(record, removal):
                self._remarks[key] = remark
            # A person may have decided on it as it has become.
            if how and not (is_decided or (key in inputs.acknowledged and inputs.acknowledged[key].terms)):
                worse.append(finding)
                self._remarks[key] = f"{how[0].upper()}{how[1:]}. {remark}".strip()
            elif key in inputs.acknowledged or (removal and (is_decided or sent) and inputs.now < removal.due):
                continue
            elif removal and (is_decided or sent):
                last = max(removal.due, sent.at) if sent else removal.due
                reminders += [finding] if remind_after and inputs.now - last >= remind_after else []
            elif sent and not sent.is_silenced and not _has_lapsed_since(record, sent.at):
                reminders += [finding] if remind_after and inputs.now - sent.at >= remind_after else []
            elif (sent and remark) or (not record.backlog and (record.opened_at or inputs.now) > self._since - _RECENT):
                new.append(finding)
            elif not inputs.is_scanning:
                backlog.append(finding)
        return {"new": new, "worse": worse, "backlog": backlog, "reminders": reminders}

    def _ended_findings(self) -> dict[str, list[Finding]]:
        sections: dict[str, list[Finding]] = {"resolved": [], "excused": [], "passed": []}
        for key, record in self._inputs.records.items():
            if record.status is not Status.RESOLVED or record.superseded_by or key in self._inputs.acknowledged:
                continue
            sent, ending = self._before.findings.get(key), record.ending
            if sent and not sent.has_ended:
                section = "excused" if ending and ending.leaves_it_unmanaged else "resolved"
            elif self._ended_before_it_was_sent(record):
                section = "passed"
            else:
                continue
            sections[section].append(record.finding)
            self._remarks[key] = self._why_it_ended(record)
        return sections

    def _ended_before_it_was_sent(self, record: Record) -> bool:
        """Whether it came and went between two messages, without a person adopting, exempting or removing it."""
        was_handled = record.ending is None or record.ending.event not in (Event.GONE, Event.MENDED)
        was_handled |= record.removal is not None and not record.removal.from_description
        if was_handled or record.backlog or self._removal_of(record) or self._was_sent_as_ended(record):
            return False
        is_recent = (record.resolved_at or self._inputs.now) >= self._ends_since
        return _is_worth_sending(record) and self._is_wanted(record) and is_recent

    def _was_sent_as_ended(self, record: Record) -> bool:
        sent = self._before.findings.get(record.finding.id)
        return sent is not None and sent.has_ended and sent.opened_at == record.opened_at

    def _removal_of(self, record: Record) -> Change | None:
        removal = self._removals.get(record.finding.id)
        return removal if removal and removal.began >= (record.opened_at or record.first_seen) else None

    def _why_it_ended(self, record: Record) -> str:
        removal = self._removal_of(record)
        why = f"It was removed by {removal.intent.who}." if removal else record.ending.detail if record.ending else ""
        return f"{why} Last seen {minute(record.last_seen)}.".strip()

    def _is_wanted(self, record: Record) -> bool:
        return self._audience.gets_finding(record.finding)

    def _updated(self, key: str, sent: SentAlert) -> SentAlert | None:
        record = self._inputs.records.get(key)
        if record is None:
            return sent if self._inputs.is_partial else None
        if sent.has_ended:
            return sent
        is_silenced = sent.is_silenced or key in self._inputs.acknowledged or key in self._inputs.scheduled
        if record.opened_at == sent.opened_at:
            sent = sent_alert_of(record, sent.at, sent)
        return replace(sent, is_silenced=is_silenced)

    def _all_trouble(self, settings: Settings) -> list[Notice]:
        if not self._audience.gets_trouble:
            return []
        is_overdue = self._inputs.never_scanned and self._inputs.now - self._since > settings.alerts.overdue_after
        overdue = Notice(("overdue",), "The scan is overdue", "None has been recorded yet.", urgent=True)
        return sorted([*self._inputs.trouble, *([overdue] if is_overdue else [])], key=lambda each: not each.urgent)

    def _expiries(self) -> Iterable[Notice]:
        inputs, sent = self._inputs, self._before.trouble
        # Their names and teams come from the scan.
        if inputs.is_scanning or inputs.never_scanned:
            return ()
        unsent = [each for each in inputs.expiries if each.key not in sent and self._audience.gets_expiry(each.team)]
        return of_expiries(unsent, inputs.store)

    def _changes(self) -> list[Notice]:
        inputs, sent = self._inputs, self._before.changes
        fresh = [
            change
            for change in inputs.changes
            if change_notices.is_worth_sending(change, inputs.now)
            and change_notices.key_of(change) not in sent
            and self._gets_change(change, is_urgent=change_notices.needs_a_person(change))
            if change.entries[-1].at > self._since - _RECENT or not change.stage.is_final
        ]
        lost = (
            change_notices.of_lost_cover(change, inputs.store, inputs.cover_returns.get(change.id, 0))
            for change in inputs.uncovered
            if self._gets_change(change, is_urgent=True)
        )
        return [*(each for each in lost if each.keys[0] not in sent), *change_notices.of_changes(fresh, inputs.store)]

    def _still_applies(self, key: str) -> bool:
        """Whether to remember that this notice was sent. A lost cover is forgotten once it is back."""
        change, _, what = key.partition(" ")
        is_lost = self._inputs.is_partial or any(each.id == change for each in self._inputs.uncovered)
        return is_lost or not what.startswith("uncovered")

    def _privileged(self) -> list[Notice]:
        """Notices of new grants that can grant roles. They have no kind, so a route with `kinds` gets none."""
        sent, now = self._before.privileged, self._inputs.now
        # Until the scan at the end of `settle`, Terraform's own would be told as having no owner.
        awaiting_scan = {
            assignment_of(each.finding): each.last_seen
            for each in self._inputs.records.values()
            if each.status is Status.PENDING and now - each.last_seen < _SCAN_AWAITED
        }
        return [
            Notice((each.key,), each.headline, each.details, urgent=True, scope=each.scope)
            for each in self._inputs.privileged
            if each.key not in sent and each.news_at and self._since - _RECENT < each.news_at <= now
            if awaiting_scan.get(each.key.rpartition(" ")[0], now) >= each.news_at
            if self._audience.gets_notice(Subject(None, each.scope, each.states, each.team), is_urgent=True)
        ]

    def _week(self, fix_within: timedelta) -> Week | None:
        inputs, last = self._inputs, self._before.week_at
        if inputs.is_scanning or inputs.never_scanned or not weekly.is_due(last, inputs.now):
            return None
        not_due = (key for key, each in inputs.scheduled.items() if inputs.now < each.due)
        records = list(filter(self._is_wanted, inputs.records.values()))
        return weekly.week_of(records, {*inputs.acknowledged, *not_due}, inputs.gaps, last, inputs.now, fix_within)

    def _gets_change(self, change: Change, *, is_urgent: bool) -> bool:
        intent = change.intent
        if record := self._inputs.records.get(intent.finding_id):
            subject = subject_of(record.finding)
        elif self._inputs.teams and not is_urgent and self._inputs.now - change.began >= RESOLVED_KEPT - _RECENT:
            # The ledger has forgotten its finding, and with that the team that was told.
            return False
        else:
            team = self._inputs.teams.of(intent.states, intent.former.scope)
            subject = Subject(intent.kind, intent.former.scope, intent.states, team)
        return self._audience.gets_notice(subject, is_urgent=is_urgent)


def _about_its_removal(record: Record, removal: ScheduledRemoval | None) -> str:
    if removal:
        return f"It is to be removed {removal}."
    end = record.removal and record.removal.ended
    if not end or end.how == "over":
        return ""
    what = f"was cancelled by {end.by}" if end.how == "cancelled" else f"has lapsed, because {end.detail}"
    return f"Its scheduled removal {what}."


def _has_lapsed_since(record: Record, moment: datetime) -> bool:
    end = record.removal.ended if record.removal else None
    return end is not None and end.how == "lapsed" and end.by is None and end.at > moment


def _is_worth_sending(record: Record) -> bool:
    """Whether it is confirmed, or too severe to wait: what could not be read may stay so for good."""
    finding = record.finding
    return record.is_established or finding.severity.reaches(Severity.HIGH, finding.role_can_grant) is not False


def sent_alert_of(record: Record, at: datetime, earlier: SentAlert | None = None) -> SentAlert:
    now = terms_of(record.finding)
    severity = now.severity or (earlier and earlier.severity) or record.finding.severity
    # A role that cannot be read for a while is compared, once it can, with what was last known.
    permissions = earlier.permissions if earlier and now.permissions is None else now.permissions
    return SentAlert(
        record.opened_at or at,
        at,
        severity,
        now.grant,
        now.condition or "",
        ends=now.ends,
        permissions=permissions,
        assignable_scopes=now.assignable_scopes,
    )


def how_it_got_worse(sent: SentAlert, record: Record) -> str | None:
    if sent.severity is None:
        # An earlier release sent it, and noted only when.
        return "it has changed since the last alert" if record.changed_at and record.changed_at > sent.at else None
    return how_wider(sent.terms, terms_of(record.finding))
