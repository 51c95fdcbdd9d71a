"""The `scan` command, and `example`, which scans the bundled estate."""

from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from reconciler.cli import options
from reconciler.cli.output import finish, warn
from reconciler.model.filters import filtered
from reconciler.model.report import Report

if TYPE_CHECKING:
    from reconciler.ledger.snapshot import StoreSnapshot
    from reconciler.setup.wiring import Wiring


@click.command()
@options.states
@options.live
@options.filters
@click.option("--baseline", metavar="FILE", help="Exit 1 only for findings that this file does not have.")
@click.option("--write-baseline", metavar="FILE", help="Record today's findings in this file.")
@options.stored
@options.report_output
@options.details
def scan(
    output_format: str,
    output: str | None,
    fail_on: tuple[str, ...],
    baseline: str | None,
    write_baseline: str | None,
    details: bool,
    **inputs: Any,
) -> None:
    """Compare live role assignments with Terraform state. It changes nothing in Azure.

    --scope chooses what is scanned; without it, that is every subscription you can see. The other filters narrow only
    what is shown.
    """
    from reconciler.triage.baseline_files import BaselineFiles

    filters = options.take_filters(inputs)
    if write_baseline is not None and filters.has_more_than_scopes:
        raise click.UsageError("a filtered scan writes no baseline: leave the filters out")
    baselines = BaselineFiles(baseline, write_baseline)
    wiring = options.wire(scopes=filters.scopes, **inputs)
    wiring.share_restrictions()
    whole = _scanned(wiring, output_format)
    filters.check_roles(wiring.source.known_roles())
    filters.check_owners(wiring.settings.team_names, whole.states)
    baselines.write(whole, warn)
    shown = baselines.compared(whole, filtered(whole, filters), wiring.store)
    finish(with_events_for(output_format, shown, wiring), output_format, output, fail_on, details)


@click.command()
@options.store
@options.report_output
def example(store: str | None, output_format: str, output: str | None, fail_on: tuple[str, ...]) -> None:
    """Scan a small made-up tenant. It needs no Azure and no sign-in."""
    from reconciler.setup.example import example_wiring

    # Without a store, only the page shows history.
    wiring = example_wiring(store, with_history=bool(store) or output_format == "html")
    finish(with_events_for(output_format, _scanned(wiring, output_format), wiring), output_format, output, fail_on)


def _scanned(wiring: "Wiring", output_format: str) -> Report:
    report = wiring.scanner.scan(wiring.settings.scopes, with_access=output_format == "html")
    return replace(report, access=wiring.access_lister().completed(report.access)) if report.access else report


def with_events_for(
    output_format: str, report: Report, wiring: "Wiring", records: "StoreSnapshot | None" = None
) -> Report:
    """Adds each finding's history, which only the HTML page shows."""
    if output_format != "html":
        return report
    from reconciler.ledger.page_history import with_events

    return with_events(report, wiring.store, records)


COMMANDS = [scan, example]
