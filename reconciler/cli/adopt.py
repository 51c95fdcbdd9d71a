"""`adopt`."""

from __future__ import annotations

import sys
from typing import Any

import click
from msgspec.structs import replace

from reconciler.cli import options
from reconciler.cli.output import CLEAN, PARTIAL, show
from reconciler.model.filters import Filters
from reconciler.model.settings import Settings
from reconciler.reports.formats import to_json


@click.command()
@click.argument("finding_ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--repo",
    "repos",
    multiple=True,
    metavar="DIR",
    help="A repository with Terraform code. With --pull-request also its URL, and by default that of every team.",
)
@click.option("--into", metavar="STACK", help="Use this state, folder or variable file, not the likely stack.")
@click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=VALUE",
    help="With --into: a variable that the stack's pipeline passes to Terraform.",
)
@click.option(
    "--workspace", metavar="NAME", help="With --into: the stack's workspace, if the state's name does not show it."
)
@click.option(
    "--one-state",
    is_flag=True,
    help="With --into: the folder has only this state, so imports need no condition on the environment.",
)
@click.option(
    "--verify", is_flag=True, help="Run each changed stack's plan on a copy, and keep only edits that just import."
)
@click.option("--yes", is_flag=True, help="Write the files. Without it, only the diff is shown.")
@click.option(
    "--pull-request", is_flag=True, help="Open or update a pull request for each stack, instead of editing your files."
)
@click.option(
    "--base", metavar="BRANCH", help="The branch that pull requests target. Default: the remote's default branch."
)
@click.option("--tidy", is_flag=True, help="Delete the import blocks that `adopt` wrote, once they are applied.")
@options.filters
@options.states
@options.live
@options.stored
@options.formats("text", "json")
def adopt(
    finding_ids: tuple[str, ...],
    repos: tuple[str, ...],
    into: str | None,
    variables: tuple[str, ...],
    workspace: str | None,
    one_state: bool,
    verify: bool,
    yes: bool,
    pull_request: bool,
    base: str | None,
    tidy: bool,
    config: str | None,
    output_format: str,
    **inputs: Any,
) -> None:
    """Write Terraform code and import blocks for unmanaged assignments. It changes nothing in Azure or in a state."""
    filters = options.take_filters(inputs)
    if "" in (*repos, into, base, workspace):
        raise click.UsageError("an option was given an empty value")
    if not repos and not pull_request:
        raise click.UsageError("give --repo")
    if tidy and (finding_ids or into or verify or filters.has_more_than_scopes):
        raise click.UsageError("--tidy takes no ids, no --into, no --verify, and no filter but --scope")
    if base and not pull_request:
        raise click.UsageError("--base is for --pull-request")
    if (variables or workspace or one_state) and not into:
        raise click.UsageError("--var, --workspace and --one-state are for --into")
    if not all("=" in each for each in variables):
        raise click.UsageError("--var takes NAME=VALUE")
    wiring = options.wire(config, scopes=filters.scopes, **inputs)
    filters = replace(filters, scopes=wiring.settings.scopes if filters.scopes else ())
    repos = repos or _repositories_of_teams(wiring.settings, filters)
    adopter = wiring.adopter()

    from reconciler.adopt.adopter import AdoptionRequest
    from reconciler.adopt.run import AdoptionRun
    from reconciler.code.stacks.environments import StackOverrides
    from reconciler.reports.adoption import render_adoption
    from reconciler.triage.accepting import keep_adopted

    overrides = StackOverrides(
        tuple((name, value) for name, _, value in (each.partition("=") for each in variables)), workspace, one_state
    )
    request = AdoptionRequest(finding_ids, filters, into, overrides, verify)
    run = AdoptionRun(adopter, wiring.environment, apply=yes, pull_request=pull_request, base=base)
    adoption = run.tidy(repos) if tidy else run.adopt(repos, request)
    if yes and not tidy:
        keep_adopted(wiring, adopter, adoption)
    next_step = "" if yes else "propose" if pull_request else "write"
    show(
        to_json(adoption) if output_format == "json" else render_adoption(adoption, next_step=next_step), output_format
    )
    sys.exit(CLEAN if adoption.complete else PARTIAL)


def _repositories_of_teams(settings: Settings, filters: Filters) -> tuple[str, ...]:
    wanted = {each.strip().lower() for each in filters.teams}
    teams = [each for each in settings.teams if each.name.lower() in wanted] or settings.teams
    if not (found := tuple(each.repository for each in teams if each.repository)):
        raise click.UsageError("give --repo, or set the `repository` of a team in the settings")
    return found


COMMANDS = [adopt]
