"""`notify` and `ack`."""

import sys
from datetime import datetime, timedelta

import click

from reconciler.cli import options
from reconciler.cli.output import CLEAN, PARTIAL, show
from reconciler.model.errors import InputError
from reconciler.model.ledger import Acknowledgement
from reconciler.model.text import minute, one_line, parse_duration
from reconciler.model.times import parse_time
from reconciler.reports.formats import to_json

_NO_CHANNEL = "No channel is set up: set RECONCILER_TEAMS_WEBHOOK, or `email.to` in the settings."


@click.command()
@click.option("--test", is_flag=True, help="Send a test message to every channel instead.")
@options.stored
@options.formats("text", "json")
def notify(test: bool, store: str | None, config: str | None, output_format: str) -> None:
    """Send each channel, at once, whatever it has not been told."""
    from reconciler.notify.notifier import send_test

    wiring = options.wire(config, store=store)
    if test and not wiring.channels:
        raise InputError(_NO_CHANNEL)
    if test:
        deliveries = send_test(wiring.channels, wiring.clock())
    else:
        notifier = wiring.notifier
        wiring.share_restrictions()
        deliveries = notifier.notify()
    lines = [
        one_line(
            f"{each.channel}: {f'failed: {each.problem}' if each.problem else 'sent: ' * each.sent + each.summary}"
        )
        for each in deliveries
    ]
    text = "\n".join(lines or [_NO_CHANNEL]) + "\n"
    show(to_json({"format_version": 1, "deliveries": deliveries}) if output_format == "json" else text, output_format)
    sys.exit(PARTIAL if any(each.problem for each in deliveries) else CLEAN)


@click.command()
@click.argument("finding_id")
@click.option(
    "--until", metavar="DATE|DURATION", help="The last day, such as 2027-03-31, or a time from now, such as 30d."
)
@click.option("--reason", help="Why. It is shown wherever the acknowledgement holds something back.")
@click.option("--clear", is_flag=True, help="Take the acknowledgement back.")
@options.stored
def ack(
    finding_id: str, until: str | None, reason: str | None, clear: bool, store: str | None, config: str | None
) -> None:
    """Silence one finding's alerts for a while, and keep it from being changed."""
    from reconciler.ledger.snapshot import acknowledge, clear_acknowledgements

    if clear == bool(until or reason) or not (clear or (until and reason and reason.strip())):
        raise click.UsageError("give --until and --reason, or --clear")
    wiring = options.wire(config, store=store)
    finding, now = wiring.records().get(finding_id).finding, wiring.clock()
    if until and reason:
        noted = Acknowledgement(_end(until, now), reason.strip(), options.user(), now)
        acknowledge(wiring.store, finding.id, noted, now)
        click.echo(f"{finding.id} is acknowledged until {minute(noted.until)}.")
    else:
        clear_acknowledgements(wiring.store, finding)
        click.echo(f"{finding.id} is no longer acknowledged.")


def _end(text: str, now: datetime) -> datetime:
    try:
        if text.strip()[-1:].lower() in tuple("smhdw"):
            end = now + parse_duration(text)
        else:
            # A bare date includes that day.
            end = (parse_time(text) or now) + timedelta(days=1 if len(text.strip()) <= 10 else 0)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "give a date such as 2027-03-31, or a duration such as 30d", param_hint="--until"
        ) from None
    if end <= now:
        raise click.BadParameter("that is not in the future", param_hint="--until")
    return end


COMMANDS = [notify, ack]
