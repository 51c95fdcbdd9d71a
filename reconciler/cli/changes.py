"""The commands that change Azure, and the journal that records them."""

import sys
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NoReturn

import click
import msgspec
from msgspec.structs import replace

from reconciler.cli import options
from reconciler.cli.output import CLEAN, can_ask, finish_listing, show, show_text_or_json, warn
from reconciler.model.changes import ChangeReport, Stage
from reconciler.model.coverage import Gap
from reconciler.model.filters import Filters
from reconciler.model.text import one_line, parse_duration
from reconciler.reports.changes import render_changes, render_journal
from reconciler.reports.formats import to_json

_LONGEST_WAIT_MINUTES = 10

_common: Callable[[Any], Any] = options.together(
    options.states,
    options.stored,
    click.option("--yes", "-y", is_flag=True, help="Make the changes. Without it, they are only shown."),
    options.formats("text", "json"),
)
_selection: Callable[[Any], Any] = options.together(
    click.argument("finding_ids", nargs=-1, metavar="FINDING_ID..."),
    options.filters,
    click.option(
        "--confirm", metavar="CODE", help="With filters: make the changes, if the list is still the one shown."
    ),
)
_undoing: Callable[[Any], Any] = options.together(
    options.scopes("Only at or below this scope."),
    click.argument("names", nargs=-1, metavar="FINDING_ID..."),
    click.option("--run", "run_id", help="All of one run."),
)


@click.command()
@_selection
@click.option("--reason", default="", help="Why. The journal keeps it.")
@click.option("--after", metavar="DATE|DURATION", help="Remove it after this day or time, such as 2027-01-08 or 8h.")
@click.option("--cancel", is_flag=True, help="Cancel a removal that is scheduled.")
@click.option(
    "--wait",
    default=f"{_LONGEST_WAIT_MINUTES}m",
    show_default=True,
    help="After deleting a `blocks-create` assignment, how long to wait for your apply before putting it back.",
)
@_common
def remove(**arguments: Any) -> None:
    """Remove findings by id, or a backlog by filters, now or on a later day.

    With --after, nothing is deleted yet. Run it again with a later date to postpone the removal.

    A `replaced` assignment is deleted and created again under the name in the state. A `blocks-create` one is
    deleted so that your next apply can create it. In both cases, access is briefly lost.
    """
    if arguments["after"] is not None and arguments["cancel"]:
        raise click.UsageError("give --after or --cancel, not both")
    if arguments["after"] is not None and not arguments["reason"].strip():
        raise click.UsageError('--after needs a reason: add --reason "WHY"')
    _remove_or_tag(tag=False, **arguments)


@click.command()
@_selection
@_common
def tag(**arguments: Any) -> None:
    """Add a marker to an assignment's description, so that it shows in the portal."""
    _remove_or_tag(tag=True, wait="0", **arguments)


@click.command()
@_undoing
@_common
def untag(**arguments: Any) -> None:
    """Restore the description that an assignment had before it was tagged."""
    _undo(untag=True, **arguments)


@click.command()
@_undoing
@_common
def restore(**arguments: Any) -> None:
    """Bring back what was removed, with the same name, condition and description."""
    _undo(untag=False, **arguments)


@click.command()
@_common
def remediate(states: tuple[str, ...], store: str | None, config: str | None, yes: bool, output_format: str) -> None:
    """Make the automatic changes that the settings turn on, and show what blocks the others."""
    stop = threading.Event()
    remediation = options.wire(config, store=store, states=states).remediation(stop=stop)
    report = _preview_then_apply(
        remediation.preview, lambda shown: remediation.run(_keys(shown)), stop, yes, output_format
    )
    _finish(report, output_format, refused=_is_in_trouble(report))


@click.command()
@click.option("--run", "run_id", help="Only this run.")
@click.option("--finding", "finding_id", help="Only this finding.")
@options.stored
@options.formats("text", "json")
def journal(run_id: str | None, finding_id: str | None, output_format: str, **inputs: Any) -> None:
    """List the changes that were made: who, when and why. The JSON also has each assignment as it was before."""
    from reconciler.ledger.journal import read_journal

    history, damaged = read_journal(options.wire(**inputs).stored())
    chosen = [
        each
        for each in history.changes
        if run_id in (None, each.intent.run) and finding_id in (None, each.intent.finding_id)
    ]
    show_text_or_json(output_format, render_journal(chosen), changes=chosen)
    finish_listing(damaged)


def _remove_or_tag(
    *,
    tag: bool,
    finding_ids: Sequence[str],
    confirm: str | None,
    wait: str,
    reason: str = "",
    after: str | None = None,
    cancel: bool = False,
    yes: bool,
    output_format: str,
    **inputs: Any,
) -> NoReturn:
    from reconciler.changes.remove import Remover, select
    from reconciler.triage.accepting import removal_scheduler

    filters = options.take_filters(inputs)
    is_bounded = bool(filters.scopes or filters.principals or filters.creators)
    # Like a scope, a team or a stack is too much by itself.
    is_bounded |= bool(filters.teams or filters.stacks) and replace(filters, teams=(), stacks=()) != Filters()
    if bool(finding_ids) == filters.has_more_than_scopes or not (finding_ids or is_bounded):
        raise click.UsageError(
            "give finding ids, or --principal or --created-by, or --scope, --team or --stack and another filter such "
            "as --kind. An empty selection never means all."
        )
    if not finding_ids and yes and confirm is None:
        raise click.UsageError(
            "with filters, run it without --yes first. Read the list, then pass the --confirm code that it prints."
        )
    duration, stop, wiring = _wait(wait), threading.Event(), options.wire(**inputs)
    filters = options.resolve_names(filters, wiring)
    words, gaps = None, list[Gap]()
    if by_filter := not finding_ids:
        records = wiring.records()
        finding_ids, words, gaps = select(records, filters), records.filter_in_words(filters), records.gaps_for(filters)
    if cancel or after is not None:
        due = None if after is None else options.end_of(after, wiring.clock(), "--after")
        scheduler = removal_scheduler(wiring, lambda _: due, lambda _: reason.strip(), filters.scopes)
        report = _preview_then_apply(
            lambda: scheduler.preview(finding_ids),
            lambda shown: scheduler.apply(finding_ids, _keys(shown)),
            stop,
            yes,
            output_format,
            confirm,
        )
        _finish(report, output_format, words=words, gaps=gaps)
    remover = Remover(
        wiring.changer(stop=stop),
        tag=tag,
        scopes=filters.scopes,
        by_filter=by_filter,
        reason_for=lambda _: reason.strip(),
    )

    def apply(shown: ChangeReport | None) -> ChangeReport:
        if shown is None:
            return remover.apply(finding_ids, None, duration, warn)
        return remover.apply_preview(shown, duration, warn)

    report = _preview_then_apply(lambda: remover.preview(finding_ids), apply, stop, yes, output_format, confirm)
    _finish(report, output_format, words=words, gaps=gaps)


def _undo(
    *,
    untag: bool,
    names: Sequence[str],
    run_id: str | None,
    scopes: Sequence[str],
    yes: bool,
    output_format: str,
    **inputs: Any,
) -> NoReturn:
    from reconciler.changes.undo import Undoer

    if bool(names) == bool(run_id):
        raise click.UsageError("give finding ids, or --run")
    stop, wiring = threading.Event(), options.wire(**inputs)
    scopes = options.resolve_names(Filters(scopes=tuple(scopes)), wiring).scopes
    undoer = Undoer(wiring.changer(stop=stop), untag=untag, scopes=scopes)
    names = undoer.select(run_id) if run_id else names
    report = _preview_then_apply(
        lambda: undoer.preview(names), lambda shown: undoer.apply(names, _keys(shown)), stop, yes, output_format
    )
    _finish(report, output_format)


def _preview_then_apply(
    preview: Callable[[], ChangeReport],
    apply: Callable[[ChangeReport | None], ChangeReport],
    stop: threading.Event,
    yes: bool,
    output_format: str,
    code: str | None = None,
) -> ChangeReport:
    """Makes the changes if a person agrees, by --yes, a --confirm `code` or at the prompt. Otherwise gives the preview.

    `apply` gets the preview that was agreed to, or None after a plain --yes.
    """
    from reconciler.changes.switch import stop_on_interrupt

    shown = None
    if not yes or code is not None:
        shown = preview()
        if code not in (None, shown.fingerprint):
            shown.problems.append("The list is no longer the one that was confirmed, so nothing was changed.")
            return shown
        if not (shown.ready and (code or _agrees(shown, output_format))):
            return shown
    with stop_on_interrupt(stop):
        return apply(shown)


def _keys(shown: ChangeReport | None) -> frozenset[str] | None:
    return None if shown is None else shown.ready_keys


def _is_in_trouble(report: ChangeReport) -> bool:
    """Whether `remediate` has to exit with 3. Most of what it looks at is held back by design, and does not count."""
    is_partial = any(
        hold.gate in ("complete-evidence", "no-open-harm") for each in report.outcomes for hold in each.holds
    )
    return is_partial or any(each.stage not in (None, Stage.DONE) for each in report.outcomes)


def _wait(text: str) -> timedelta:
    with options.as_bad_parameter("--wait"):
        if (duration := parse_duration(text)) > timedelta(minutes=_LONGEST_WAIT_MINUTES):
            raise ValueError(f"access may lapse for {_LONGEST_WAIT_MINUTES} minutes at most")
    return duration


def _agrees(preview: ChangeReport, output_format: str) -> bool:
    """Asks at the terminal, if there is one. A no ends the command."""
    if output_format != "text" or not can_ask():
        return False
    show(render_changes(preview))
    changes = "this change" if len(preview.ready) == 1 else f"these {len(preview.ready):,} changes"
    try:
        if click.confirm(f"Make exactly {changes}?"):
            return True
    except click.Abort:
        click.echo()
    click.echo("Nothing was changed.")
    sys.exit(CLEAN)


def _finish(
    report: ChangeReport,
    output_format: str,
    *,
    refused: bool | None = None,
    words: str | None = None,
    gaps: Sequence[Gap] = (),
) -> NoReturn:
    """Prints the report and exits. `words` describes the filters that chose the findings, and `gaps` may hide more."""
    if output_format == "json":
        code = report.fingerprint if report.ready else None
        show(to_json(msgspec.structs.asdict(report) | {"confirm": code, "filter": words, "gaps": gaps}), "json")
    else:
        hint = f"--confirm {report.fingerprint}" if words else "--yes"
        chosen = one_line(f"Filtered by {words}.") + "\n" if words else ""
        show(chosen + render_changes(report) + (f"To make the changes, add {hint}.\n" if report.ready else ""))
    if refused is None:
        refused = any(each.is_refusal for each in report.outcomes)
    needs_a_person = any(each.stage is Stage.ATTENTION for each in report.recovered)
    finish_listing(gaps, failed=refused or needs_a_person or bool(report.problems))


COMMANDS = [remove, tag, untag, restore, remediate, journal]
