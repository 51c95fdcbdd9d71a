"""The `doctor` command, which checks the setup."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli import options
from reconciler.cli.output import finish_listing, show_text_or_json
from reconciler.model.text import one_line

if TYPE_CHECKING:
    from reconciler.setup.doctor import Check

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@options.states
@options.scopes("A scope to try. Default: those of the settings.")
@options.stored
@options.formats("text", "json")
def doctor(output_format: str, **inputs: Any) -> None:
    """Try each permission, source and channel that the settings need, and print what is missing."""
    checks = options.wire(**inputs).doctor().examine()
    healthy = not any(check.failed for check in checks)
    show_text_or_json(output_format, checks_as_text(checks), healthy=healthy, checks=checks)
    finish_listing(failed=not healthy)


def checks_as_text(checks: Iterable["Check"]) -> str:
    lines = []
    for check in checks:
        status = click.style(f"{check.status:8}", fg=_COLOURS[check.status], bold=True)
        lines.append(status + one_line(f"{check.name}: {check.detail}" if check.detail else check.name))
        lines += [click.style(f"{'':8}Fix: {one_line(check.fix)}", fg="cyan")] if check.fix else []
    return "\n".join(lines) + "\n"


COMMANDS = [doctor]
