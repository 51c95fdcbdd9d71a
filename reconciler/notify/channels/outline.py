"""A digest as sections of plain-text entries. Cards and mails lay out the same outline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from reconciler.model import shell
from reconciler.model.alerts import Digest, Notice
from reconciler.model.findings import Finding, Kind, Severity
from reconciler.model.settings import CHANGEABLE
from reconciler.model.text import minute, one_line, shorten, tallied
from reconciler.model.urls import Links, portal_url
from reconciler.reports.facts import facts_of

_LONGEST_FACT = 300
_LONGEST_TEXT = 1200
_LONGEST_CODE = 2000
_WORST_OF_BACKLOG = 5
_MOST_IN_FULL = 5
_FIRST_IN_FULL = 2


class Line(NamedTuple):
    """A paragraph or a block of code in a message."""

    text: str
    is_code: bool = False


class Link(NamedTuple):
    title: str
    url: str


class MessageItem(NamedTuple):
    """One finding or notice in a message."""

    title: str
    lines: list[Line]
    urgent: bool = False
    link: str | None = None
    # Of the notice or finding that it stands for.
    keys: tuple[str, ...] = ()
    # Code and commands, which are shown on request.
    folded: Sequence[Line] = ()
    # To the signed-in report.
    report_links: Sequence[Link] = ()
    # What to say instead where room is short.
    brief_title: str | None = None

    @property
    def in_brief(self) -> "MessageItem":
        return MessageItem(self.brief_title, [], self.urgent, keys=self.keys) if self.brief_title else self

    @property
    def links(self) -> list[Link]:
        return [*self.report_links, *([Link("Open in the portal", self.link)] if self.link else [])]


class MessageSection(NamedTuple):
    """A heading of a message and the items below it."""

    title: str
    total: int
    # Made as they are asked for: there may be thousands, and room for ten.
    entries: Iterator[MessageItem]
    # The way to those that are left out. None where they come with the next message.
    rest: str | None = None
    lead: str = ""
    # It repeats what has been told before, so it gets only the room that is left.
    is_recap: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.total:,})"


def outline(digest: Digest) -> list[MessageSection]:
    findings = shell.own_command(digest.store, "findings")

    def notices(title: str, items: Sequence[Notice]) -> MessageSection:
        return MessageSection(title, len(items), (_notice(each, digest.links) for each in items))

    def in_full(items: Sequence[Finding]) -> Iterator[MessageItem]:
        return (_finding(each, digest) for each in items)

    def news(items: Sequence[Finding]) -> Iterator[MessageItem]:
        """Each grant that can grant roles has to be named, so many of them are kept short."""
        if sum(bool(each.role_can_grant) for each in items) <= _MOST_IN_FULL:
            return in_full(items)
        rest = (_brief(each, digest.remarks.get(each.id)) for each in items[_FIRST_IN_FULL:])
        return chain(in_full(items[:_FIRST_IN_FULL]), rest)

    def in_brief(items: Sequence[Finding]) -> Iterator[MessageItem]:
        return (_brief(each, digest.remarks.get(each.id), with_creator=items is digest.passed) for each in items)

    def to_decide(items: Sequence[Finding]) -> Iterator[MessageItem]:
        return (_brief(each, None)._replace(report_links=_report_links(each.id, digest.links)) for each in items)

    resolved = f"{findings} --status resolved"
    worst = islice(in_full(digest.backlog), _WORST_OF_BACKLOG)
    sections = [
        notices("Changes", digest.changes),
        notices("Planned removals", digest.planned),
        notices("The reconciler itself", digest.trouble),
        MessageSection("New", len(digest.new), news(digest.new), findings),
        notices("Assignments that allow granting roles", digest.privileged),
        MessageSection("Worse since the last alert", len(digest.worse), news(digest.worse), findings),
        MessageSection("Appeared and already resolved", len(digest.passed), in_brief(digest.passed), resolved),
        MessageSection("Found by the first scan", len(digest.backlog), worst, findings, _summary(digest.backlog)),
        MessageSection("Still open", len(digest.reminders), to_decide(digest.reminders), findings),
        MessageSection("Resolved", len(digest.resolved), in_brief(digest.resolved), resolved),
        MessageSection("Exempt or owned elsewhere", len(digest.excused), in_brief(digest.excused), resolved),
    ]
    if week := digest.week:
        sections.append(notices("The week", [Notice((), f"Since {minute(week.since)}: {week}", week.standing)]))
        lists = [
            MessageSection("Overdue", len(week.overdue), to_decide(week.overdue), findings),
            MessageSection("New in the week", len(week.new), in_brief(week.new), f"{findings} --status all"),
            MessageSection("Resolved in the week", len(week.resolved), in_brief(week.resolved), resolved),
        ]
        sections += (each._replace(is_recap=True) for each in lists)
    return [section for section in sections if section.total]


def left_out(section: MessageSection, shown: int) -> list[Line]:
    """The lines that end a section of which only `shown` items fit."""
    more = section.total - shown
    if more == 0:
        return []
    if section.rest is None:
        return [Line(f"{more:,} more will come with the next message.")]
    return [Line(f"{more:,} more. To see all, open the report, or run:"), Line(section.rest, is_code=True)]


def _summary(findings: Sequence[Finding]) -> str:
    severities = Counter(each.severity for each in findings)
    by_severity = ", ".join(f"{severities[each]:,} {each}" for each in Severity if severities[each])
    return f"{by_severity}. By kind: {tallied(each.kind for each in findings)}."


def _notice(notice: Notice, links: Links) -> MessageItem:
    command = [Line(one_line(notice.command), is_code=True)] if notice.command else []
    link = _portal_link(notice.scope, links) if notice.scope else None
    lines, opens = [Line(_text(notice.text)), *command], _report_links(notice.finding, links) if notice.finding else []
    return MessageItem(_text(notice.title), lines, notice.urgent, link, notice.keys, report_links=opens)


def _brief(finding: Finding, remark: str | None, *, with_creator: bool = False) -> MessageItem:
    text = " ".join(filter(None, (_made(finding) if with_creator else None, remark)))
    title = _text(f"{finding.kind}: {finding.headline} ({finding.id})")
    is_urgent = with_creator and finding.severity.at_least(Severity.HIGH)
    return MessageItem(title, [Line(_text(text))] if text else [], is_urgent, keys=(finding.id,))


def _made(finding: Finding) -> str | None:
    by = f"by {finding.creator}" if finding.creator else ""
    at = f"at {minute(finding.created_on)}" if finding.created_on else ""
    verb = "Last changed" if finding.custom_role else "Made"
    return f"{verb} {' '.join(filter(None, (by, at)))}." if by or at else None


def _finding(finding: Finding, digest: Digest) -> MessageItem:
    doubt = (
        None
        if finding.certain
        else f"not certain: {finding.protected or 'something that could not be read may manage it'}"
    )
    when = f"made {minute(finding.created_on)}" if finding.created_on else None
    sentences = (
        " · ".join(filter(None, (finding.severity.capitalize(), finding.kind, when, doubt))),
        *(f"{fact.label}: {shorten(fact.text, _LONGEST_FACT)}" for fact in facts_of(finding, "alert", None)),
        " ".join(filter(None, (digest.remarks.get(finding.id), finding.reason))),
        f"Fix: {finding.fix.summary}",
    )
    folded = list(_steps(finding, digest.store))
    if finding.assignment_id and not any(finding.assignment_id in line.text for line in folded):
        folded.insert(0, Line(_text(finding.assignment_id), is_code=True))
    folded += [
        Line("To silence it:"),
        Line(shell.ack_command(digest.store, finding.id, digest.created_at), is_code=True),
    ]
    return MessageItem(
        _text(_who_got_what(finding)),
        [Line(_text(each)) for each in sentences if each],
        finding.severity.at_least(Severity.HIGH),
        _portal_link(finding.scope, digest.links),
        keys=(finding.id,),
        folded=folded,
        report_links=_report_links(finding.id, digest.links),
        brief_title=_text(f"{_brief(finding, None).title}{'' if finding.certain else ', not certain'}"),
    )


def _who_got_what(finding: Finding) -> str:
    within = f" in {finding.within}" if finding.within else ""
    # For the other kinds, the news is not that access was given.
    if finding.kind not in CHANGEABLE or finding.kind is Kind.ORPHANED:
        return finding.headline + within
    giver = f", from {finding.creator}" if finding.creator else ""
    return f"{finding.principal} got {finding.access} on {finding.place}{within}{giver}"


def _portal_link(scope: str, links: Links) -> str:
    return portal_url(scope, links.portal)[:_LONGEST_CODE]


def _report_links(finding_id: str, links: Links) -> list[Link]:
    if not links.report:
        return []
    return [
        Link("Open the finding", links.to_finding(finding_id)),
        Link("Acknowledge", links.to_finding(finding_id, to_acknowledge=True)),
    ]


def _steps(finding: Finding, store: str) -> Iterator[Line]:
    steps = [step for step in finding.fix.steps if not step.alternative]
    # Half a fix would be worse than none.
    if sum(len(step.text.encode("unicode_escape")) for step in steps) > _LONGEST_CODE:
        yield Line(shell.own_command(store, "findings", finding.id), is_code=True)
        return
    for step in steps:
        yield Line(_text(step.title + (":" if step.text else "")))
        if step.text:
            yield Line("\n".join(map(one_line, step.text.split("\n"))), is_code=True)


def _text(text: str) -> str:
    return shorten(one_line(text), _LONGEST_TEXT)
