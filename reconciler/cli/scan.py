"""`scan`, and `example`, which scans the bundled estate."""

import os
from pathlib import Path
from typing import Any

import click

from reconciler.cli import options
from reconciler.cli.output import finish

_EXAMPLE = Path(__file__).parent.parent / "example"


@click.command()
@options.states
@options.live
@options.scopes("A subscription, management group or narrower scope. Default: every subscription in view.")
@options.stored
@options.report_output
def scan(config: str | None, output_format: str, output: str | None, fail_on: tuple[str, ...], **inputs: Any) -> None:
    """Compare live role assignments with Terraform state. It changes nothing in Azure."""
    wiring = options.wire(config, **inputs)
    wiring.share_restrictions()
    finish(wiring.scanner.scan(wiring.settings.scopes), output_format, output, fail_on)


@click.command()
@options.store
@options.report_output
def example(store: str | None, output_format: str, output: str | None, fail_on: tuple[str, ...]) -> None:
    """Scan a small made-up estate. It needs no Azure and no sign-in."""
    from reconciler.wiring import Wiring

    folder = Path(os.path.relpath(_EXAMPLE)) if _EXAMPLE.is_relative_to(Path.cwd()) else _EXAMPLE
    flags = {"store": store, "states.sources": (str(folder / "states"),)}
    wiring = Wiring(flags=flags, live=[str(folder / "live")], environment={})
    finish(wiring.scanner.scan(()), output_format, output, fail_on)


COMMANDS = [scan, example]
