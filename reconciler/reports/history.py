"""The answer of `history`, in each format."""

from click import style

from reconciler.model.audit import AuditEvent, HistoryReport
from reconciler.model.ledger import Event
from reconciler.model.text import counted, minute, one_line, tallied
from reconciler.reports.csv import as_csv, field_columns
from reconciler.reports.formats import to_json
from reconciler.reports.text import section

_COLUMNS = [name for name in AuditEvent.__struct_fields__ if name != "holders"]


def render_history(report: HistoryReport, name: str) -> str:
    if name == "json":
        return to_json(report)
    if name == "csv":
        return "".join(as_csv(field_columns(*_COLUMNS), report.events))
    width = max((len(_label(each)) for each in report.events), default=0)
    parts = (
        "\n".join(_lines(each, width) for each in report.events),
        section("Notes", report.notes),
        section("Could not be read", report.gaps, colour="red", limit=None),
        style(one_line(_verdict(report)), fg=None if report.complete else "red", bold=True),
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def _label(event: AuditEvent) -> str:
    return "resolved" if event.event == Event.MENDED else event.event


def _lines(event: AuditEvent, width: int) -> str:
    head = one_line(f"{minute(event.at)}  {_label(event):{width}}  {event.finding}  {event.headline}")
    why = " ".join(filter(None, (event.by and f"By {event.by}.", event.detail)))
    return head.rstrip() + (f"\n    {style(one_line(why), dim=True)}" if why else "")


def _verdict(report: HistoryReport) -> str:
    tally = tallied(map(_label, report.events))
    span = "".join(
        f" {word} {minute(time)}" for word, time in (("from", report.since), ("until", report.until)) if time
    )
    found = f"{counted(len(report.events), 'event')}{span}{': ' if tally else ''}{tally}."
    partial = "" if report.complete else " The record is partial, so there may be more."
    return found + partial + (f" Filtered by {report.filter}." if report.filter else "")
