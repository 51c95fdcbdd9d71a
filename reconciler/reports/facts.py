"""The labelled facts that are shown with a finding. Each format lays them out in its own way."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from reconciler.model import ids
from reconciler.model.findings import Finding
from reconciler.model.removals import read_request
from reconciler.model.report import Report
from reconciler.model.text import minute, one_line
from reconciler.reports.wording import baseline_status

Layout = Literal["text", "markdown", "html", "alert"]

_TEXT: set[Layout] = {"text"}
_MARKDOWN: set[Layout] = {"markdown"}
_HTML: set[Layout] = {"html"}
_REPORTS = _TEXT | _MARKDOWN | _HTML
_ALL: set[Layout] = _REPORTS | {"alert"}
_RELATIONS = {"twin": "In state", "cover": "Wider grant", "eligibility": "Eligibility"}
_MOST_LINES = 50


class Fact(NamedTuple):
    """A label and its value, such as "Likely stack" and the name of a state."""

    label: str
    value: str
    # It is copied rather than read, so it is set as code.
    is_code: bool = False
    # The state that an address lies in.
    state: str = ""

    @property
    def text(self) -> str:
        return f"{self.value} in {self.state}" if self.state else self.value


def facts_of(finding: Finding, layout: Layout, report: Report | None) -> list[Fact]:
    """The facts that have a value and that this layout shows, in order. An alert has no report."""
    facts = []

    def add(label: str, value: object, layouts: Collection[Layout] = _ALL, *, is_code: bool = False) -> None:
        if value and layout in layouts:
            facts.append(Fact(label, str(value), is_code))

    related, when = finding.related, minute(finding.created_on) if finding.created_on else None
    is_own_stack = finding.likely_stack in finding.states and not related
    add("Finding", finding.id, _MARKDOWN | _HTML, is_code=True)
    add("Baseline", report and baseline_status(report, finding), _REPORTS)
    add("In", finding.within, _TEXT | _MARKDOWN)
    add("Assignment", finding.assignment_id, _REPORTS, is_code=True)
    add("Scope", finding.scope, _HTML if finding.assignment_id else _MARKDOWN | _HTML, is_code=True)
    add("Principal", _above_id(finding.principal_id, finding.principal_name, finding.principal_type), _HTML)
    add("Sign-in name", finding.sign_in_name, _HTML)
    power = "can grant roles" if finding.role_can_grant else None
    add("Role", _above_id(ids.role_guid(finding.role_id), finding.role_name, power), _HTML)
    creator = _above_id(finding.created_by, finding.created_by_name, finding.created_by_type)
    if role := finding.custom_role:
        # The reason has the first few of each.
        add("Added", _lines(role.added), _HTML, is_code=True)
        add("Taken away", _lines(role.taken_away), _HTML, is_code=True)
        add("Assigned to", _lines(finding.holders), _HTML)
        add("Last changed by", creator, _HTML)
    else:
        add("Created", " ".join(filter(None, (when, finding.creator and f"by {finding.creator}"))), _TEXT | _MARKDOWN)
        add("Created", when, _HTML)
        add("Created by", creator, _HTML)
    add("Description", finding.description)
    if isinstance(problem := read_request(finding), str):
        add("Removal", f"not scheduled, as `remove-after` cannot be used ({problem})")
    add("Condition", finding.condition, _HTML, is_code=True)
    if related:
        layouts = _TEXT | _MARKDOWN if related.id else _MARKDOWN
        add(_RELATIONS[related.relation], related.id or related.scope, layouts, is_code=True)
    add("Likely stack", finding.stack_in_words, _ALL - _TEXT if is_own_stack else _ALL)
    add("Team", finding.team)
    add("Caution", finding.missing_state)
    add("Source", finding.source, _REPORTS, is_code=True)
    add("Forced by", ", ".join(finding.causes), _HTML)
    add("Protected", finding.protected, _MARKDOWN | _HTML)
    if report:
        first_seen, acknowledgement = report.first_seen.get(finding.id), report.acknowledgement_of(finding)
        add("First seen", first_seen and minute(first_seen), _HTML)
        add("Removal", report.scheduled.get(finding.id))
        add("Silenced", acknowledgement and f"acknowledged {acknowledgement}", _TEXT | _MARKDOWN)
    # They come last, because there can be many, and Markdown cuts a long list short.
    return facts + (addresses_of(finding) if layout in _REPORTS else [])


def addresses_of(finding: Finding) -> list[Fact]:
    return [Fact("Address", one_line(address), True, one_line(state)) for address, state in finding.claims]


def _lines(items: Sequence[object]) -> str:
    more = [f"and {len(items) - _MOST_LINES:,} more"] if len(items) > _MOST_LINES else []
    return "\n".join([*(one_line(str(each)) for each in items[:_MOST_LINES]), *more])


def _above_id(identifier: str | None, *words: str | None) -> str:
    return "\n".join(filter(None, [" · ".join(filter(None, words)), identifier]))
