"""The commands that answer an auditor: `access` and `history`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn

import click
from msgspec.structs import replace

from reconciler.cli import options
from reconciler.cli.output import finish_listing, show, show_pieces, uses_powershell, warn
from reconciler.model.access import ACCESS_SWITCHES, AccessQuestion
from reconciler.model.coverage import Gap
from reconciler.model.end_dates import parse_bound
from reconciler.reports.visit import PageVisit


@click.command()
@options.states
@options.live
@options.filters
@click.option("--can-grant", is_flag=True, help="Only roles that can grant roles, or may.")
@click.option("--guests", is_flag=True, help="Only guests, also those who get access through a group.")
@click.option("--disabled", is_flag=True, help="Only disabled accounts, also those in a group.")
@click.option("--changed-since", metavar="DATE|DURATION", help="Only what was made or edited on that day or later.")
@click.option("--expand-groups", is_flag=True, help="Also list the people in each group.")
@options.repo
@options.stored
@options.formats("text", "json", "csv", "html")
@options.output
def access(changed_since: str | None, repo: str | None, output_format: str, output: str | None, **inputs: Any) -> None:
    """List who has access to a scope, inherited access included, and who owns each grant.

    --principal takes an object id, a sign-in name or a display name. It adds what comes through groups, and ends with
    what to do to take that access away. Exits 0, or 3 where something could not be read.
    """
    from reconciler.reports.access import render_access

    filters = options.take_filters(inputs)
    switches = {name: inputs.pop(name) for name in ACCESS_SWITCHES}
    wiring = options.wire(scopes=filters.scopes, **inputs)
    question = AccessQuestion(changed_since=_bound("--changed-since", changed_since, wiring.clock()), **switches)
    lister = wiring.access_lister()
    report = lister.report(
        replace(filters, scopes=wiring.settings.scopes if filters.scopes else ()),
        question,
        locate=None if repo is None else wiring.locator(repo, lister.gatherer.index),
    )
    visit = PageVisit(wiring.settings.links.report)
    show_pieces(render_access(report, output_format, visit, powershell=uses_powershell()), output_format, output)
    _finish(report.gaps, [f"Not read: {each}" for each in report.not_read], output_format, output)


@click.command()
@click.option("--since", metavar="DATE|DURATION", help="The first day, such as 2026-07-01, or a time ago, such as 90d.")
@click.option("--until", metavar="DATE|DURATION", help="The last day. Days are in UTC.")
@options.filters
@options.stored
@options.formats("text", "json", "csv")
@options.output
def history(since: str | None, until: str | None, output_format: str, output: str | None, **inputs: Any) -> None:
    """List what has happened to findings: when each appeared, how it ended, and who decided what."""
    from reconciler.ledger.audit import history_of
    from reconciler.reports.history import render_history

    filters, wiring = options.take_filters(inputs), options.wire(**inputs)
    start, end = _bound("--since", since, wiring.clock()), _bound("--until", until, wiring.clock())
    report = history_of(wiring.stored(), wiring.records(), options.resolve_names(filters, wiring), start, end)
    show(render_history(report, output_format), output_format, output)
    remarks = [*report.notes, f"Filtered by {report.filter}."] if report.filter else report.notes
    _finish(report.gaps, remarks, output_format, output)


def _bound(flag: str, text: str | None, now: datetime) -> datetime | None:
    with options.as_bad_parameter(flag):
        return None if text is None else parse_bound(text, now, is_end=flag == "--until")


def _finish(gaps: Sequence[Gap], remarks: Sequence[str], output_format: str, output: str | None) -> NoReturn:
    # A CSV has no place for remarks, and text on the screen has shown the gaps already.
    for each in remarks if output_format == "csv" else ():
        warn(each)
    finish_listing(() if output_format == "text" and not output else gaps, failed=bool(gaps))


COMMANDS = [access, history]
