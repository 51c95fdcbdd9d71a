"""The `init` command, which writes the first settings file."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler.cli import options
from reconciler.cli.doctor import checks_as_text
from reconciler.cli.output import can_ask, finish_listing, say, show, warn
from reconciler.model import ids, shell
from reconciler.model.errors import InputError, ReadError
from reconciler.model.filters import scope_named
from reconciler.model.text import counted

if TYPE_CHECKING:
    from reconciler.setup.wiring import Wiring


@click.command()
@options.scopes("A subscription or management group to scan. Without it, those that you can see are offered.")
@options.states
@click.option("--repo", "repos", multiple=True, metavar="DIR", help="Look for states in this code's backend settings.")
@click.option(
    "--yes", is_flag=True, help="Ask nothing: use every subscription that you can see, and every state found."
)
def init(scopes: tuple[str, ...], states: tuple[str, ...], repos: tuple[str, ...], yes: bool) -> None:
    """Write reconciler.toml with your subscriptions and states, and check that they can be read.

    Without --state, it looks for states in the storage accounts of those subscriptions. It changes nothing in Azure,
    and never overwrites a file.
    """
    from reconciler.setup import first_settings
    from reconciler.setup.settings_loader import CONFIG_VARIABLE
    from reconciler.setup.wiring import Wiring

    if "" in (*states, *repos):
        raise click.UsageError("an option was given an empty value")
    if click.get_current_context().obj:
        raise click.UsageError("it writes reconciler.toml into the current folder, and takes no --config")
    first_settings.refuse_to_overwrite()
    if not (yes or (scopes and states and not repos) or can_ask()):
        way = "to use every state that --repo shows" if scopes and states else "or --scope and --state with no --repo"
        raise click.UsageError(f"there is no terminal to ask in: give --yes, {way}")
    environment = {name: value for name, value in os.environ.items() if name != CONFIG_VARIABLE}
    wiring = Wiring(environment=environment, flags={"states.sources": states})
    sources = {first_settings.source_to_write(each, wiring): "" for each in wiring.settings.states.sources}
    chosen = _scopes(wiring, scopes, yes)
    sources |= _found_sources(wiring, chosen, repos, yes, in_storage=not sources)
    if not sources:
        other = "" if repos else ", or your Terraform code as --repo"
        raise InputError(
            f"No Terraform state was found or chosen, so nothing was written. Give its URL or path as --state{other}."
        )
    first_settings.write_settings(chosen, sources)
    _check(environment, counted(len(chosen), "scope") if chosen else "every subscription", len(sources))


def _scopes(wiring: Wiring, given: Sequence[str], yes: bool) -> dict[str, str]:
    """With their names."""
    from reconciler.setup.first_settings import scope_to_write

    names: Mapping[str, str] | ReadError = {}
    if not given or not all(each.startswith("/") for each in given):
        try:
            names = wiring.azure.scope_names()
        except ReadError as error:
            names = error
    if not given and isinstance(names, ReadError):
        raise ReadError(f"Your subscriptions could not be listed: {names}")
    known = {} if isinstance(names, ReadError) else dict(sorted(names.items(), key=lambda pair: pair[1].casefold()))
    if given:
        chosen = [scope_to_write(each, names) for each in given]
    elif known:
        labels = {key: f"{name} ({ids.short_scope(key)})" for key, name in known.items()}
        _offer("You can see these subscriptions and management groups:", labels)
        question = "Which should be scanned? Give numbers or names, or press Enter for every subscription"
        chosen = [] if yes else _ask(question, list(known), lambda text: scope_named(text, known))
    else:
        raise ReadError("You can see no subscription. Run `az login`, with --tenant if you have several.")
    return {each: known.get(each, "") for each in chosen}


def _found_sources(
    wiring: Wiring, scopes: Mapping[str, str], repos: Sequence[str], yes: bool, *, in_storage: bool
) -> dict[str, str]:
    """With the reason for each."""
    from reconciler.setup.first_settings import source_to_write
    from reconciler.setup.state_search import StateSearch

    search, offered = StateSearch(wiring, warn), {}
    found = [each for repo in repos for each in search.in_repository(repo)]
    if in_storage:
        warn("Looking for Terraform states in your storage accounts...")
        wiring.name_scopes(list(scopes))
        found += search.in_storage(wiring.settings.scopes)
    for location, why in reversed(found):
        try:
            offered[source_to_write(location, wiring)] = why
        except InputError as error:
            warn(f"Left out {why}: {error}")
    offered = dict(sorted(offered.items()))
    if offered:
        _offer("Found Terraform states here:", {key: f"{key} ({why})" for key, why in offered.items()})
    if yes or not (offered or in_storage):
        return offered
    question = (
        "Which should be read? Give numbers, and any other URL or path, or press Enter for all"
        if offered
        else "No states were found. Give their URL or path"
    )
    chosen = _ask(question, list(offered), lambda text: source_to_write(text, wiring))
    return {each: offered.get(each, "") for each in chosen} or offered


def _offer(title: str, labels: Mapping[str, str]) -> None:
    say(title)
    for number, label in enumerate(labels.values(), 1):
        say(f"{number:4}. {label}")


def _ask(question: str, offered: Sequence[str], other: Callable[[str], str]) -> list[str]:
    """Asks until the answer is understood. `other` reads whatever is not a number."""
    numbered = {str(number): each for number, each in enumerate(offered, 1)}

    def meant(part: str) -> list[str]:
        if not all(word.isdigit() for word in part.split()):
            return [other(part)]
        if wrong := [word for word in part.split() if word not in numbered]:
            raise InputError(f"There is no number {wrong[0]} in the list.")
        return [numbered[word] for word in part.split()]

    while True:
        try:
            answer: str = click.prompt(question, default="", show_default=False)
            return [each for part in answer.split(",") for each in meant(part.strip())]
        except (InputError, ValueError) as error:
            warn(f"{error} Put commas between your answers.")
        except click.Abort:
            raise KeyboardInterrupt from None


def _check(environment: Mapping[str, str], scopes: str, sources: int) -> None:
    """Runs `doctor` on the new file, and names the next command."""
    from reconciler.setup.found_settings import FILE_NAME
    from reconciler.setup.wiring import Wiring

    say(f"Wrote {FILE_NAME}, to scan {scopes} against {counted(sources, 'state source')}. Checking it:")
    wiring = Wiring(config=FILE_NAME, environment=environment)
    checks = wiring.doctor().examine()
    show(f"\n{checks_as_text(checks)}\n")
    named: tuple[str, ...] = ()
    if not _is_found(Path(FILE_NAME).absolute()):
        named = ("--config", FILE_NAME)
        say("Commands will not use this file unless you name it, with --config or RECONCILER_CONFIG.")
    if failed := any(check.failed for check in checks):
        say(f"Fix what failed, and check again with: {shell.own_command('', 'doctor', *named)}")
    say(f"{'Then' if failed else 'Next'}, run: {shell.own_command('', 'scan', *named)}")
    finish_listing(failed=failed)


def _is_found(path: Path) -> bool:
    from reconciler.setup.settings_loader import CONFIG_VARIABLE
    from reconciler.setup.wiring import Wiring

    found: list[Path] = []
    if not os.environ.get(CONFIG_VARIABLE):
        try:
            Wiring(on_found=found.append)
        except InputError:
            say("Its states are outside Azure Blob Storage, or its store is committed to Git.")
            return False
    return found == [path]


COMMANDS = [init]
