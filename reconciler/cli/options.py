"""Options that commands share. Nothing here imports an SDK, so `--help` is quick."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from msgspec.structs import replace

from reconciler.cli.output import warn
from reconciler.model.end_dates import parse_end
from reconciler.model.filters import NAME_FILTERS, Filters, is_scope_name, scope_named
from reconciler.model.findings import Kind, Severity
from reconciler.model.ids import GUID, last_segment, parse_scope
from reconciler.reports.formats import FORMATS

if TYPE_CHECKING:
    from reconciler.setup.wiring import Wiring

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

KINDS = [kind.value for kind in Kind]
SEVERITIES = [severity.value for severity in Severity]
_WORTH_A_BAR = 20


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def formats(*names: str) -> Callable[[F], F]:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(names),
        default="text",
        show_default=True,
        help="The output format.",
    )


def _scopes(_context: click.Context, _parameter: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    with as_bad_parameter():
        return tuple(each.strip() if _is_bare(each) else parse_scope(each) for each in given)


def _is_bare(scope: str) -> bool:
    """A name, or an id that does not say whether it is a subscription's or a management group's."""
    return is_scope_name(scope) or bool(GUID.fullmatch(scope.strip()))


def _at_most_one(_context: click.Context, _parameter: click.Parameter, given: Sequence[str]) -> str | None:
    if len(set(given)) > 1:
        raise click.BadParameter("this command takes only one")
    return given[0] if given else None


def scopes(help_text: str) -> Callable[[F], F]:
    return click.option("--scope", "scopes", multiple=True, metavar="NAME|ID", callback=_scopes, help=help_text)


config = click.option(
    "--config",
    metavar="PATH|URL",
    help="The settings file. Default: $RECONCILER_CONFIG, or else reconciler.toml here or at the repository's root.",
)
store = click.option(
    "--store", metavar="DIR|URL", help="The folder or blob container that records findings and changes."
)
states = click.option(
    "--state",
    "states",
    multiple=True,
    metavar="SRC",
    help="A state file, a folder, a blob, container or prefix URL, or hcp://, gitlab://, s3:// or gs://.",
)
live = click.option("--live", multiple=True, metavar="PATH", help="Read these exports instead of Azure.")
output = click.option("--output", "-o", metavar="FILE", help="Write to this file. Text is UTF-8.")
fail_on = click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice([*KINDS, *SEVERITIES, "none"]),
    metavar="KIND|SEVERITY",
    help="Exit 1 only for this kind, or for this severity and worse; `none` for never.",
)
filters: Callable[[Any], Any] = together(
    click.option(
        "--kind",
        "kinds",
        multiple=True,
        type=click.Choice(KINDS),
        metavar="KIND",
        help=f"Only this kind: {', '.join(KINDS)}.",
    ),
    click.option("--severity", type=click.Choice(SEVERITIES), help="Only this severity and worse."),
    *(
        click.option("--" + name.replace("_", "-"), field, multiple=True, metavar="NAME|ID", help=text)
        for field, name, text in NAME_FILTERS
    ),
    scopes("Only this subscription, management group or narrower scope."),
)
inherited = click.option("--inherited", is_flag=True, help="With --scope: also what that scope inherits from above.")
repo = click.option(
    "--repo",
    metavar="DIR",
    multiple=True,
    callback=_at_most_one,
    help="The Terraform code, to name the file and line to change.",
)
details = click.option("--details", is_flag=True, help="In text, list every finding instead of a summary.")
report_output: Callable[[Any], Any] = together(formats(*FORMATS), output, fail_on)
stored: Callable[[Any], Any] = together(store, config)


def take_filters(given: dict[str, Any]) -> Filters:
    """Takes the values of `filters` out of a command's arguments."""
    names = {field: given.pop(field) for field in (*(each.field for each in NAME_FILTERS), "scopes")}
    if any(not each.strip() for values in names.values() for each in values):
        raise click.UsageError("an option was given an empty value")
    severity = Severity(given.pop("severity") or Severity.LOW)
    return Filters(kinds=tuple(map(Kind, given.pop("kinds"))), severity=severity, **names)


def wire(
    config: str | None,
    *,
    store: str | None = None,
    states: Sequence[str] = (),
    scopes: Sequence[str] = (),
    live: Sequence[str] = (),
) -> Wiring:
    from reconciler.setup.wiring import Wiring

    # An unset shell variable must not quietly turn into the current folder, or into a default.
    if "" in (config, store, *states, *live):
        raise click.UsageError("an option was given an empty value")
    scope_ids = tuple(each for each in scopes if not is_scope_name(each))
    flags = {"store": store, "states.sources": tuple(states), "scopes": scope_ids}
    config = config or click.get_current_context().obj
    wiring = Wiring(config=config, flags=flags, live=live, progress=_progress, on_found=_say_found)
    if any(map(_is_bare, scopes)):
        wiring.name_scopes(scopes)
    return wiring


def _say_found(path: Path) -> None:
    warn(f"Using the settings in {os.path.relpath(path)}.")


def resolve_names(filters: Filters, wiring: Wiring, *, ask_azure: bool = False) -> Filters:
    """Looks the names of scopes up in the store. A role, team or stack that does not exist is an error."""
    if ask_azure and (bare := {each.casefold() for each in filters.scopes if _is_bare(each)}):
        known = wiring.watched_scopes() | (wiring.recorded_names())
        if bare - {*map(last_segment, known), *(name.casefold() for name in known.values())}:
            wiring.name_scopes(filters.scopes)
            filters = replace(filters, scopes=wiring.settings.scopes)
    has_names = filters.roles or filters.teams or filters.stacks
    if not (has_names and wiring.settings.store) and not any(map(is_scope_name, filters.scopes)):
        names = wiring.watched_scopes() if any(map(_is_bare, filters.scopes)) else {}
    else:
        records = wiring.records()
        records.check_names(filters)
        names = wiring.watched_scopes() | records.scope_names
    return replace(filters, scopes=tuple(scope_named(each, names) for each in filters.scopes))


def wire_as_group(config: str | None, store: str | None) -> Wiring:
    """For a subcommand: `states --store X accept` means the same as `states accept --store X`."""
    parent = click.get_current_context().parent
    given = parent.params if parent else {}
    config, store = (given.get(name) if own is None else own for name, own in (("config", config), ("store", store)))
    return wire(config, store=store)


@contextmanager
def as_bad_parameter(flag: str | None = None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=flag) from None


def end_of(text: str, now: datetime, flag: str = "--until") -> datetime:
    with as_bad_parameter(flag):
        return parse_end(text, now)


def _progress(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    hidden = total < _WORTH_A_BAR or not sys.stderr.isatty() or "CI" in os.environ
    with click.progressbar(items, total, f"{label:15}", hidden=hidden, show_pos=True, file=sys.stderr) as bar:
        yield from bar
