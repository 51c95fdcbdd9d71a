"""The commands that send alerts and silence them: `notify` and `ack`."""

from typing import Any

import click

from reconciler.cli import options
from reconciler.cli.output import can_ask, finish_listing, say, show_text_or_json, warn
from reconciler.model.end_dates import over_a_year
from reconciler.model.errors import InputError
from reconciler.model.filters import Filters
from reconciler.model.text import counted, last_moment, one_line

_NO_CHANNEL = "No channel is set up: set RECONCILER_TEAMS_WEBHOOK, or `email.to` in the settings."


@click.command()
@click.option("--test", is_flag=True, help="Send a test message to every channel instead.")
@options.stored
@options.formats("text", "json")
def notify(test: bool, store: str | None, config: str | None, output_format: str) -> None:
    """Send the alerts that have not been sent yet, to Teams and by email."""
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
    show_text_or_json(output_format, "\n".join(lines or [_NO_CHANNEL]) + "\n", deliveries=deliveries)
    finish_listing(failed=any(each.problem for each in deliveries))


@click.command()
@click.argument("finding_ids", nargs=-1, metavar="FINDING_ID...")
@click.option(
    "--until", metavar="DATE|DURATION", help="The last day, such as 2027-03-31, or a time from now, such as 30d."
)
@click.option("--reason", help="Why. It is shown wherever the finding is.")
@click.option("--clear", is_flag=True, help="Take the acknowledgement back, with or without a reason.")
@options.filters
@click.option("--yes", "-y", is_flag=True, help="With filters: do it. Without it, the findings are only listed.")
@options.stored
def ack(
    finding_ids: tuple[str, ...], until: str | None, reason: str | None, clear: bool, yes: bool, **inputs: Any
) -> None:
    """Acknowledge findings: pause their alerts, and block changes to them, until a date."""
    from reconciler.triage import accepting

    filters = options.take_filters(inputs)
    if clear == bool(until) or not (clear or (until and reason and reason.strip())):
        raise click.UsageError("give --until and --reason, or --clear")
    if bool(finding_ids) == (filters != Filters()):
        raise click.UsageError("give finding ids, or filters")
    wiring = options.wire(**inputs)
    records, now, filters = wiring.records(), wiring.clock(), options.resolve_names(filters, wiring)
    chosen = [each.finding for each in (map(records.get, finding_ids) if finding_ids else records.matching(filters))]
    gaps = [] if finding_ids else records.gaps_for(filters)
    end = options.end_of(until, now) if until else None
    if not finding_ids and not (yes and chosen):
        for finding in chosen:
            say(f"{finding.id}  {finding.headline}")
        what = f"{counted(len(chosen), 'finding')}, filtered by {records.filter_in_words(filters)}"
        say(f"{what}. Nothing was changed{'; add --yes' if chosen else ''}.")
        finish_listing(gaps)
    if end and (distance := over_a_year(end, now)):
        _ask_if_meant(distance)
    by, why = accepting.current_user(wiring), (reason or "").strip()
    if end:
        accepting.acknowledge(wiring, [(each, end, why) for each in chosen], by, now)
    else:
        accepting.withdraw(wiring, chosen, why, by, now)
    for finding in chosen:
        say(
            f"{finding.id} is acknowledged until {last_moment(end)}."
            if end
            else f"{finding.id} is no longer acknowledged."
        )
    finish_listing(gaps)


def _ask_if_meant(distance: str) -> None:
    if not can_ask():
        warn(f"Warning: {distance}.")
    elif not click.confirm(f"{distance}. Is that what you mean?"):
        raise InputError("Nothing was acknowledged. Correct --until.")


COMMANDS = [notify, ack]
