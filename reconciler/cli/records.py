"""Commands that show and tend what the store holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from reconciler.cli import options
from reconciler.cli.output import finish, finish_listing, say, show, show_text_or_json, uses_powershell, write_report
from reconciler.cli.scan import with_events_for
from reconciler.model.filters import Filters, scope_named
from reconciler.model.ledger import Event, Record, Status
from reconciler.model.states import StateRecord
from reconciler.model.text import minute, one_line
from reconciler.reports.formats import FORMATS, to_json
from reconciler.reports.text import table

if TYPE_CHECKING:
    from reconciler.ledger.snapshot import Listing, StoreSnapshot


@click.command()
@click.argument("finding_id", required=False)
@click.option(
    "--status",
    type=click.Choice([*(status.value for status in Status), "all"]),
    default="open",
    show_default=True,
    help="Only findings with this status.",
)
@options.filters
@options.inherited
@options.stored
@options.formats(*FORMATS)
@options.output
def findings(
    finding_id: str | None, status: str, inherited: bool, output_format: str, output: str | None, **inputs: Any
) -> None:
    """List the recorded findings, or show one with its fix."""
    from reconciler.ledger.snapshot import Listing, finding_to_show

    filters, wiring = options.take_filters(inputs), options.wire(**inputs)
    records = wiring.records()
    statuses = tuple(Status) if status == "all" else (Status(status),)
    filters = replace(options.resolve_names(filters, wiring), statuses=statuses, inherited=inherited)
    one = records.get(finding_id) if finding_id else None
    if one:
        listing = Listing([records.recorded[one.finding.id]], records.gaps_for(filters), None, [])
    else:
        listing = records.listing(filters)
    if output_format == "json":
        show(to_json(records.listing_json(listing)), output_format, output)
    elif output_format == "text":
        show(_finding_text(one, records) if one else _listing_text(listing, records), output=output)
    else:
        shown = records.report(filters)
        if one:
            shown = replace(shown, findings=[finding_to_show(one)], pending=[], filter=f"id {finding_id}")
        write_report(with_events_for(output_format, shown, wiring, records), output_format, output)
    finish_listing(listing.gaps)


@click.command()
@options.filters
@options.inherited
@options.stored
@options.report_output
@options.details
def report(store: str | None, config: str | None, inherited: bool, **given: Any) -> None:
    """Report the findings of earlier scans, without scanning again."""
    wiring = options.wire(config, store=store)
    filters = replace(options.resolve_names(options.take_filters(given), wiring), inherited=inherited)
    records = wiring.records()
    finish(with_events_for(given["output_format"], records.report(filters), wiring, records), **given)


@click.group(invoke_without_command=True)
@options.stored
@options.formats("text", "json")
@click.pass_context
def states(context: click.Context, store: str | None, config: str | None, output_format: str) -> None:
    """List the known states, or accept or forget one."""
    if context.invoked_subcommand:
        return
    catalog = options.wire(config, store=store).stored().catalog.read()
    known = list(catalog.states.values())
    rows = ((each.name, each.status, each.serial, each.claims, _remarks(each)) for each in known)
    listed = table(("STATE", "STATUS", "SERIAL", "ASSIGNMENTS", "REMARKS"), rows, "No states are known.")
    listed += "".join(
        one_line(f"Source from an earlier scan, still checked before each change: {each}") + "\n"
        for each in catalog.displaced
    )
    show_text_or_json(output_format, listed, states=known)


@states.command()
@click.argument("names", nargs=-1, required=True)
@options.stored
def accept(names: tuple[str, ...], store: str | None, config: str | None) -> None:
    """Allow changes again after a state was rolled back or replaced."""
    from reconciler.ledger.edits import accept_states

    for record in accept_states(options.wire_as_group(config, store).stored(), names):
        say(f"Accepted {record.name}: {record.suspect or 'it was not blocking anything'}.")


@states.command("forget")
@click.argument("names", nargs=-1, required=True)
@options.stored
def forget_state(names: tuple[str, ...], store: str | None, config: str | None) -> None:
    """Forget a state that was deleted on purpose, or a source of states that is no longer scanned."""
    from reconciler.ledger.edits import forget_sources, forget_states

    wiring = options.wire_as_group(config, store)
    stored = wiring.stored()
    sources = forget_sources(stored, lambda source: source in names and source not in stored.catalog.read().states)
    for source in sources:
        say(f"Forgot the source {source}.")
    for record in forget_states(stored, [name for name in names if name not in sources], wiring.open_source):
        say(f"Forgot {record.name}. Its assignments that still exist in Azure will show as findings.")


@click.group(invoke_without_command=True)
@options.stored
@click.pass_context
def scopes(context: click.Context, store: str | None, config: str | None) -> None:
    """List the scanned scopes, or forget one."""
    if context.invoked_subcommand:
        return
    records = options.wire(config, store=store).records()
    rows = (
        (
            each.scope,
            each.root_name or "",
            minute(each.observed_at),
            each.assignments,
            each.managed,
            each.gaps[0] if each.gaps else "complete",
        )
        for ledger in records.ledgers
        for each in ledger.coverage.values()
    )
    show(table(("SCOPE", "NAME", "SCANNED", "ASSIGNMENTS", "MANAGED", "READ"), rows, "No scan is on record."))
    finish_listing(records.damaged)


@scopes.command("forget")
@click.argument("scope")
@options.stored
def forget_scope(scope: str, store: str | None, config: str | None) -> None:
    """Drop a scope that is gone or no longer watched, and its findings."""
    from reconciler.ledger import edits

    wiring = options.wire_as_group(config, store)
    # Azure no longer knows a scope that is gone, so its name is looked up in the store.
    with options.as_bad_parameter("SCOPE"):
        scope = scope_named(scope, wiring.watched_scopes() | wiring.records().scope_names)
    edits.forget_scope(wiring.stored(), scope, wiring.settings.history_kept)
    say(f"Forgot {scope}.")


def _finding_text(record: Record, records: StoreSnapshot) -> str:
    from reconciler.ledger.snapshot import finding_to_show
    from reconciler.reports.text import finding_lines

    context = records.report(Filters(principals=(record.finding.principal_id,)))
    lines = finding_lines(finding_to_show(record), report=context, powershell=uses_powershell())
    seen = f"first seen {minute(record.first_seen)}, last {minute(record.last_seen)}"
    ending = f" {one_line(record.ending.detail)}" if record.ending else ""
    return "\n".join([*lines, f"  It is {record.status}; {seen}.{ending}", ""])


def _listing_text(listing: Listing, records: StoreSnapshot) -> str:
    from reconciler.ledger.snapshot import inheritance_note

    rows = (
        (
            each.finding.id,
            _status(each, each.finding.id in records.acknowledged),
            each.finding.severity,
            each.finding.kind,
            f"{each.first_seen:%Y-%m-%d}",
            each.finding.headline + _remark(each, records),
        )
        for each in listing.records
    )
    text = table(("ID", "STATUS", "SEVERITY", "KIND", "FIRST SEEN", "GRANT"), rows, "No such findings are recorded.")
    narrowed = listing.filter and f"Filtered by {listing.filter}; there may be others."
    notes = filter(None, (narrowed, inheritance_note(listing.inherited, "--inherited")))
    return text + "".join(f"{one_line(note)}\n" for note in notes)


def _status(record: Record, is_acknowledged: bool) -> str:
    is_resolved = record.status is Status.RESOLVED
    remarks = [
        record.ending.event if record.ending and is_resolved else "",
        "" if record.finding.certain or is_resolved else "not certain",
        "acknowledged" if is_acknowledged else "",
        "scheduled" if record.scheduled else "",
    ]
    return f"{record.status} ({', '.join(filter(None, remarks))})" if any(remarks) else record.status


def _remark(record: Record, records: StoreSnapshot) -> str:
    acknowledgement, removal = records.acknowledged.get(record.finding.id), records.scheduled.get(record.finding.id)
    is_exempt = record.status is Status.RESOLVED and record.ending and record.ending.event is Event.EXEMPTED
    remarks = [
        record.finding.within and f"in {record.finding.within}",
        acknowledgement and f"acknowledged {acknowledgement}",
        removal and f"to be removed {removal}",
        record.finding.team and f"team {record.finding.team}",
    ]
    remarks.append(record.ending.detail if record.ending and is_exempt else None)
    return "".join(f"; {each}" for each in remarks if each)


def _remarks(state: StateRecord) -> str:
    lock = f"locked by {state.lock.who or 'someone'} since {minute(state.lock.since)}" if state.lock else ""
    return "; ".join(filter(None, (state.problem, state.suspect, state.copy_of and f"a copy of {state.copy_of}", lock)))


COMMANDS = [findings, report, states, scopes]
