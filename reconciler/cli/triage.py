"""The `triage` command, which carries out a spreadsheet of decisions."""

from typing import Any

import click

from reconciler.cli import options
from reconciler.cli.output import finish_listing, show, warn
from reconciler.reports.formats import to_json


@click.command()
@click.argument("sheet", metavar="WORKBOOK")
@click.option("--repo", "repos", multiple=True, metavar="DIR", help="A repository, for rows that say `adopt`.")
@click.option("--approved-by", metavar="WHO", help="Who agreed to the rows that say `exempt`.")
@click.option("--yes", "-y", is_flag=True, help="Apply the decisions. Without it, they are only shown.")
@options.states
@options.live
@options.stored
@options.formats("text", "json")
def triage(
    sheet: str, repos: tuple[str, ...], approved_by: str | None, yes: bool, output_format: str, **inputs: Any
) -> None:
    """Apply the decisions in a findings workbook or CSV: adopt, remove, ack or exempt."""
    from reconciler.reports.triage import render_triage
    from reconciler.triage.sheet import Choice
    from reconciler.triage.triager import Triager

    triager = Triager(options.wire(**inputs), sheet, apply=yes)
    if Choice.ADOPT in triager.choices and not (repos and all(repos)):
        raise click.UsageError("some rows say `adopt`: give --repo")
    result = triager.run(repos, approved_by or None, has_exports=bool(inputs["live"]), say=warn)
    show(to_json(result) if output_format == "json" else render_triage(result), output_format)
    finish_listing(failed=not result.complete)


COMMANDS = [triage]
