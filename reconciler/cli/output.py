"""Prints a result, and picks the exit code."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

import click

from reconciler.cli import output_file
from reconciler.cli.pipelines import annotate, safe_for_runner, without_commands
from reconciler.model import limits
from reconciler.model.completeness import fails_gate, for_gate
from reconciler.model.coverage import Gap
from reconciler.model.report import Report
from reconciler.model.text import one_line
from reconciler.reports.formats import WORKBOOK, in_pieces, to_json, workbook_pieces
from reconciler.reports.wording import narrowing, verdict

CLEAN, FINDINGS, BAD_INPUT, PARTIAL = range(4)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def check_destination(output_format: str | None, output: str | None) -> None:
    """Refuses a file that `-o` may not replace, and a workbook on the screen."""
    if output and output != "-":
        output_file.check(output, output_format or "text")
    elif output_format == WORKBOOK and sys.stdout.isatty():
        raise click.UsageError("a workbook cannot be shown in a terminal: add -o findings.xlsx")


def finish(
    report: Report, output_format: str, output: str | None, fail_on: Sequence[str], details: bool = False
) -> NoReturn:
    """Prints a report, annotates the pipeline, and exits with the code that `fail_on` asks for."""
    report = for_gate(report, fail_on)
    write_report(report, output_format, output, details)
    annotate(report, to_stdout=output not in (None, "", "-") or output_format == "text")
    # Text on the screen has shown these already.
    if output or output_format != "text":
        if report.baseline:
            warn(f"Against the baseline: {report.baseline}.")
        _warn_of(report.gaps)
        for each in report.taken_away:
            warn(f"Access removed: {each}")
    if not report.complete or (report.edits and not report.edits.complete):
        sys.exit(PARTIAL)
    sys.exit(FINDINGS if fails_gate(report, fail_on) else CLEAN)


def write_report(report: Report, output_format: str, output: str | None = None, details: bool = True) -> None:
    if output and output != "-" and output_format == "hcl":
        if message := output_file.write_code(output, report):
            warn(message)
    elif output_format == WORKBOOK:
        _write_workbook(report, output)
    elif output_format == "text":
        from reconciler.reports.adoption import render_adoption
        from reconciler.reports.text import render_text

        text = render_text(report, details=details, powershell=uses_powershell())
        edits = f"\n{render_adoption(report.edits, next_step='write')}" if report.edits else ""
        show(text + edits, output_format, output)
    else:
        show_pieces(in_pieces(report, output_format), output_format, output)
    # A table without rows has no cell to say it in.
    if output_format == "csv" and (message := narrowing(report)):
        warn(message)


def _write_workbook(report: Report, output: str | None) -> None:
    if output and output != "-":
        output_file.write_bytes(output, workbook_pieces(report), WORKBOOK)
        warn(f"Wrote {output}. {verdict(report)}")
    else:
        for each in workbook_pieces(report):
            click.echo(each, nl=False)
    if len(report.findings) > limits.ROWS_IN_A_WORKBOOK:
        warn(
            f"The workbook lists only the worst {limits.ROWS_IN_A_WORKBOOK:,} findings. Use a filter, or --format csv."
        )


def uses_powershell() -> bool:
    """Git Bash on Windows sets SHELL. Elsewhere only PowerShell sets PSModulePath."""
    return "SHELL" not in os.environ if os.name == "nt" else "PSModulePath" in os.environ


def finish_listing(gaps: Sequence[Gap] = (), *, failed: bool = False) -> NoReturn:
    """Warns of what could not be read, and exits with 3 if there is any, or if something `failed`."""
    _warn_of(gaps)
    sys.exit(PARTIAL if gaps or failed else CLEAN)


def show(text: str, output_format: str = "text", output: str | None = None) -> None:
    if output and output != "-":
        show_pieces([text], output_format, output)
    elif output_format == "text":
        colour = False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
        click.echo(safe_for_runner(text), nl=False, color=colour)
    else:
        # As bytes, so that neither the console's code page nor its line ends change a document.
        click.echo(safe_for_runner(text, is_json=output_format == "json").encode(), nl=False)


def show_text_or_json(output_format: str, text: str, **fields: object) -> None:
    show(to_json({"format_version": 1, **fields}) if output_format == "json" else text, output_format)


def show_pieces(pieces: Iterable[str], output_format: str, output: str | None) -> None:
    """Writes a document piece by piece, so that a long one is not held in memory twice."""
    if not output or output == "-":
        for each in pieces:
            show(each, output_format)
        return
    output_file.write(output, map(click.unstyle, pieces) if output_format == "text" else pieces, output_format)


def say(text: str) -> None:
    show(one_line(text) + "\n")


def warn(text: str) -> None:
    click.echo(without_commands(one_line(text)), err=True)


def _warn_of(gaps: Sequence[Gap]) -> None:
    for gap in gaps:
        warn(f"Partial: {gap}")
