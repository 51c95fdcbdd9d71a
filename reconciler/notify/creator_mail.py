"""Which grants are worth a mail to the person who made them, and what that mail says."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from reconciler.model import shell
from reconciler.model.changes import key_for
from reconciler.model.findings import Finding, Kind
from reconciler.model.ledger import Record, Status
from reconciler.model.removals import SCHEDULABLE, read_request
from reconciler.model.settings import Settings
from reconciler.model.text import counted, last_moment, minute, one_line, shorten
from reconciler.model.urls import portal_url
from reconciler.notify.channels.mail import Mail, rendered
from reconciler.notify.channels.outline import Line, Link, MessageItem, MessageSection
from reconciler.notify.inputs import AlertInputs

# An older grant can become a finding too, as when its exemption expires. That is not its creator's doing.
NEWS_FOR = timedelta(days=14)
_LONGEST_TEXT = 600
_WHAT_IS_WRONG = {
    Kind.UNMANAGED: "It is in no Terraform state, so nobody reviews it and nothing will remove it.",
    Kind.BYPASSES_PIM: "They can activate this role in PIM already, and this assignment bypasses that.",
    Kind.REDUNDANT: "They have this access already, through another assignment.",
    Kind.REPLACED: "It has taken the place of one that Terraform made, so Terraform's next apply will fail.",
    Kind.BLOCKS_CREATE: "Terraform is about to make the same assignment, and will fail while this one exists.",
}


def key_of(finding: Finding) -> str:
    """Of the assignment. A finding's id changes with its kind, which is no reason for another mail."""
    return key_for((finding.assignment_id or "").lower(), finding.created_on and minute(finding.created_on))


def worth_a_mail(record: Record, inputs: AlertInputs, since: datetime) -> bool:
    finding, removal = record.finding, inputs.scheduled.get(record.finding.id)
    if record.status is not Status.OPEN or record.backlog or not finding.certain or finding.kind not in _WHAT_IS_WRONG:
        return False
    if finding.id in inputs.acknowledged or (removal and not removal.from_description):
        return False
    is_recent = finding.created_on is not None and inputs.now - finding.created_on < NEWS_FOR
    return is_recent and finding.created_by_type == "User" and record.first_seen >= since


def mail_about(findings: Sequence[Finding], settings: Settings, store: str, now: datetime) -> Mail:
    grants = MessageSection(
        "What you granted",
        len(findings),
        (_grant(each, settings) for each in findings),
        shell.own_command(store, "findings", "--created-by", findings[0].created_by or ""),
        "Access to Azure is managed in Terraform here. Azure names you as the creator of what follows.",
    )
    choices = list(_choices(findings, now))
    subject = f"You made {counted(len(findings), 'Azure role assignment')} outside Terraform"
    return rendered(subject, [grants, MessageSection("What you can do", len(choices), iter(choices))])


def _grant(finding: Finding, settings: Settings) -> MessageItem:
    repository = next((each.repository for each in settings.teams if each.name == finding.team), None)
    places = (("the stack", finding.likely_stack), ("the repository", repository))
    where = " of ".join(f"{noun} {name}" for noun, name in places if name)
    asked = read_request(finding)
    sentences = (
        f"You made it at {minute(finding.created_on)}." if finding.created_on else "",
        _WHAT_IS_WRONG[finding.kind],
        f"In code, it probably belongs in {where}." if where else "It is not known where in the code it belongs.",
        f"The team to ask is {finding.team}." if finding.team else "",
        f"You asked for it to be removed after {last_moment(asked)}. That is noted."
        if isinstance(asked, datetime)
        else "",
        f"The remove-after in its description cannot be used ({asked})." if isinstance(asked, str) else "",
        f"When you ask about it, name the finding {finding.id}.",
    )
    links = settings.links
    return MessageItem(
        _text(finding.headline + (f" in {finding.within}" if finding.within else "")),
        [Line(_text(each)) for each in sentences if each],
        link=portal_url(finding.scope, links.portal),
        report_links=[Link("Open the finding", links.to_finding(finding.id))] if links.report else [],
    )


def _choices(findings: Sequence[Finding], now: datetime) -> Iterator[MessageItem]:
    adopt = "Ask the team that owns the code to import it. Only adding a resource for it would make the apply fail."
    yield MessageItem("If the access is to stay", [Line(adopt)])
    if any(each.kind in SCHEDULABLE for each in findings):
        how = "Put its last day in the assignment's description, as below. It is then scheduled for removal."
        example = Line(f"remove-after: {now + timedelta(days=7):%Y-%m-%d}", is_code=True)
        yield MessageItem("If it is needed only for a while", [Line(how), example])
    yield MessageItem("If it is no longer needed", [Line("Remove it in the portal, under Access control (IAM).")])
    yield MessageItem("If you did not make it", [Line("Tell your security team: someone may be using your account.")])


def _text(text: str) -> str:
    return shorten(one_line(text), _LONGEST_TEXT)
