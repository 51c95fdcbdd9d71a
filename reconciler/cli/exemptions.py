"""The commands that add, list, renew and prune exemptions: `exempt` and `exemptions`."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli import options
from reconciler.cli.output import finish_listing, say, show_text_or_json
from reconciler.model.coverage import Gap
from reconciler.model.errors import InputError
from reconciler.model.exemption_names import id_of, is_due
from reconciler.model.filters import Filters
from reconciler.model.settings import Exemption
from reconciler.model.text import counted, one_line

if TYPE_CHECKING:
    from reconciler.setup.exemption_matches import ExemptionMatches
    from reconciler.setup.wiring import Wiring

_LISTED = 5


@click.command()
@click.argument("finding_ids", nargs=-1, metavar="[FINDING_ID]...")
@click.option("--reason", required=True, help="Why it needs no owner in Terraform.")
@click.option("--approved-by", metavar="WHO", help="Who agreed to it.")
@click.option("--until", metavar="DATE|DURATION", help="Its last day. Default: it does not end.")
@options.filters
@options.stored
def exempt(
    finding_ids: tuple[str, ...], reason: str, approved_by: str | None, until: str | None, **inputs: Any
) -> None:
    """Add exemptions to the settings file: one for each finding, or one for whatever the filters match."""
    from reconciler.setup.exemptions import last_day
    from reconciler.triage import accepting

    filters = options.take_filters(inputs)
    if bool(finding_ids) == (filters != Filters()) or not reason.strip():
        raise click.UsageError("give a --reason, and either finding ids or filters")
    wiring = options.wire(**inputs)
    path, end = wiring.settings_file, options.end_of(until, wiring.clock()) if until is not None else None
    terms = Exemption(reason=reason.strip(), approved_by=approved_by or None, expires=last_day(end))
    if finding_ids:
        added = accepting.exempt_findings(wiring, finding_ids, terms)
    else:
        added = accepting.exempt_pattern(wiring, options.resolve_names(filters, wiring, ask_azure=True), terms)
    say(f"Added {counted(added, 'exemption')} to {path}. The next scan applies {'it' if added == 1 else 'them'}.")


@click.group("exemptions", invoke_without_command=True)
@options.states
@options.live
@options.scopes("Look only in this scope.")
@options.stored
@options.formats("text", "json")
def list_exemptions(output_format: str, **inputs: Any) -> None:
    """List the exemptions, each with its days left and what it matches in Azure now. Or renew or prune them."""
    if click.get_current_context().invoked_subcommand:
        return
    found, gaps = _matches(options.wire(**inputs), inputs)
    lines = [line for each in found for line in _described(each, gaps)]
    text = "".join(f"{one_line(line)}\n" for line in lines or ["The settings have no exemptions."])
    show_text_or_json(output_format, text, complete=not gaps, gaps=gaps, exemptions=found)
    finish_listing(gaps)


@list_exemptions.command()
@click.argument("exemption_ids", nargs=-1, metavar="[EXEMPTION_ID]...")
@click.option("--expiring", is_flag=True, help="All that expire within two weeks, or have expired.")
@click.option("--until", required=True, metavar="DATE|DURATION", help="The new last day.")
@click.option("--approved-by", metavar="WHO", help="Who agreed to the renewal.")
@click.option("--yes", "-y", is_flag=True, help="Do it. Without it, the exemptions are only listed.")
@options.states
@options.live
@options.stored
def renew(
    exemption_ids: tuple[str, ...], expiring: bool, until: str, approved_by: str | None, yes: bool, **inputs: Any
) -> None:
    """Give exemptions a later last day in the settings file."""
    from reconciler.setup.exemptions import last_day
    from reconciler.triage import accepting

    if bool(exemption_ids) == expiring:
        raise click.UsageError("give the ids that `rbac-reconciler exemptions` lists, or --expiring")
    inputs = _with_those_of_the_group(inputs)
    wiring, wanted = options.wire(**inputs), {each.strip().lower() for each in exemption_ids}
    path, now = wiring.settings_file, wiring.clock()
    last = last_day(options.end_of(until, now)) or date.max
    if unknown := wanted - set(map(id_of, wiring.settings.exemptions)):
        raise InputError(f"{path} has no exemption {min(unknown)!r}. `rbac-reconciler exemptions` lists them.")
    found, gaps = _matches(wiring, inputs)
    named = [each for each in found if each.id in wanted or (expiring and is_due(each.exemption, now))]
    chosen = set()
    for each in named:
        for line in _described(each, gaps):
            say(line)
        if each.widened:
            say(
                "    Not renewed: the grant has changed since it was exempted. To accept the "
                "grant as it is now, `exempt` it again."
            )
        elif (each.exemption.expires or date.max) >= last:
            say("    Not renewed: it lasts that long already.")
        else:
            chosen.add(each.exemption)
            if each.terms_unknown:
                say(
                    "    There is no record of what this grant allowed when it was "
                    "exempted. Renewing accepts it as it is now."
                )
    what = f"{counted(len(chosen), 'exemption')} in {path} until {last}"
    if yes and chosen:
        accepting.renew_exemptions(wiring, chosen, last, (approved_by or "").strip())
        say(f"Renewed {what}.")
    else:
        say(f"This would renew {what}. Nothing was changed; add --yes." if chosen else "There is nothing to renew.")
    finish_listing(gaps, failed=any(each.widened for each in named))


@list_exemptions.command()
@click.option("--expired", "only_expired", is_flag=True, help="Keep those that are only unused.")
@click.option("--yes", "-y", is_flag=True, help="Do it. Without it, the exemptions are only listed.")
@options.states
@options.live
@options.stored
def prune(only_expired: bool, yes: bool, **inputs: Any) -> None:
    """Delete from the settings file the exemptions that have expired, or that match nothing."""
    from reconciler.triage import accepting

    inputs = _with_those_of_the_group(inputs)
    wiring = options.wire(**inputs)
    path = wiring.settings_file
    found, gaps = _matches(wiring, inputs)
    chosen = {each.exemption: each.name for each in found if each.expired or (each.unused and not only_expired)}
    for each in found:
        if each.exemption in chosen:
            for line in _described(each, gaps):
                say(line)
        elif not (only_expired or each.findings or each.widened):
            say(f"Kept {each.id}, {each.name}: it may match something that could not be read.")
    what = f"{counted(len(chosen), 'exemption')} from {path}"
    if yes and chosen:
        accepting.delete_exemptions(wiring, chosen)
        say(f"Deleted {what}.")
    else:
        say(f"This would delete {what}. Nothing was changed; add --yes." if chosen else "There is nothing to prune.")
    finish_listing([] if only_expired else gaps)


def _with_those_of_the_group(inputs: dict[str, Any]) -> dict[str, Any]:
    """`exemptions --config X prune` means the same as `exemptions prune --config X`."""
    parent = click.get_current_context().parent
    given = {name: value for name, value in (parent.params if parent else {}).items() if name != "output_format"}
    return given | {name: value for name, value in inputs.items() if value not in (None, ())}


def _matches(wiring: Wiring, inputs: dict[str, Any]) -> tuple[list[ExemptionMatches], list[Gap]]:
    from reconciler.setup.exemption_matches import matches_of

    scanner = wiring.dry_scanner
    # Where the settings name no scope, it takes those of the last scan.
    is_narrowed = bool(inputs["live"] or inputs["scopes"]) or scanner.settings.scopes != wiring.settings.scopes
    return matches_of(scanner, is_narrowed=is_narrowed)


def _described(matches: ExemptionMatches, gaps: list[Gap]) -> Iterator[str]:
    days, findings = matches.days_left, matches.findings
    left = "" if days is None else " (EXPIRED)" if matches.expired else f" ({counted(days, 'day')} left)"
    yield f"{matches.id}  {matches.name}{' (last day)' if days == 0 else left}"
    yield f"  {matches.exemption.in_words}"
    yield from (f"    {finding.severity:8}  {finding.headline}" for finding in findings[:_LISTED])
    if len(findings) > _LISTED:
        yield f"    and {len(findings) - _LISTED:,} more (`exemptions --format json` has all)"
    yield from (f"    Since it was exempted, {how} (finding {key})." for key, how in matches.widened.items())
    if not findings and not matches.widened:
        yield f"    It matches nothing in {'what could be read' if gaps else 'these scopes'}."


COMMANDS = [exempt, list_exemptions]
