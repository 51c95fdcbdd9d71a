"""The `rbac-reconciler` command."""

import gc
import io
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TextIO

import click

from reconciler.cli import (
    adopt,
    alerts,
    audit,
    changes,
    doctor,
    exemptions,
    init,
    records,
    review,
    scan,
    switch,
    triage,
)
from reconciler.cli.help import ByTask, add_help
from reconciler.cli.output import BAD_INPUT, PARTIAL, check_destination, warn
from reconciler.model.errors import InputError, ReconcilerError
from reconciler.transport.signals import on_interrupt
from reconciler.version import __version__

_OUT_OF_MEMORY = "Error: out of memory. Give the process more, or fewer scopes and states at a time."


class _Program(ByTask):
    """Gives failures our exit codes. Click's own for an interrupt or a closed pipe is 1, which here means findings."""

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        with _failures_as_messages():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_as_messages(), on_interrupt(_unwind):
            return super().invoke(ctx)


class _Interrupt(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def _unwind(number: int) -> NoReturn:
    """Turns a signal into an exception. By default SIGTERM would leave temporary files, leases and child processes."""
    raise _Interrupt(number)


@contextmanager
def _failures_as_messages() -> Iterator[None]:
    try:
        yield
    except ReconcilerError as error:
        _fail(f"Error: {error}", BAD_INPUT if isinstance(error, InputError) else PARTIAL)
    except click.ClickException as error:
        error.show(text := io.StringIO())
        _fail(text.getvalue().rstrip(), error.exit_code)
    except KeyboardInterrupt as interrupt:
        _fail("Interrupted.", 128 + (interrupt.number if isinstance(interrupt, _Interrupt) else signal.SIGINT))
    except MemoryError:
        _fail(_OUT_OF_MEMORY, BAD_INPUT)
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        _fail(_OUT_OF_MEMORY, BAD_INPUT)
    except OSError as error:
        _discard(sys.stdout)
        _fail(f"Error: {error.filename or 'the output could not be written'}: {error.strerror or error}", BAD_INPUT)


def _fail(message: str, code: int) -> NoReturn:
    try:
        for line in message.split("\n"):
            warn(line)
    except OSError:
        _discard(sys.stderr)
    sys.exit(code)


def _discard(stream: TextIO) -> None:
    """Closes a broken stream. Python would try its buffer once more as it ends, and exit 120."""
    with suppress(OSError, ValueError):
        stream.close()


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(f"Warning: {record.getMessage()}")


_WARNINGS = _Warnings(logging.WARNING)
_SILENCE = logging.NullHandler()


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="rbac-reconciler")
@click.option("--config", hidden=True)
@click.pass_context
def main(context: click.Context, config: str | None) -> None:
    """Keeps Azure role assignments and Terraform in agreement.

    New here? Run `rbac-reconciler init`, and then `rbac-reconciler scan`. `rbac-reconciler example` needs no Azure.

    Exit codes: 0 clean, 1 findings, 2 bad usage or input, 3 something could not be read, or a change was refused.
    """
    context.obj = config
    # Most collections find nothing. Rarer ones would let the SDKs' errors pile up, each with its callers' data.
    gc.set_threshold(10_000)
    logging.getLogger("reconciler").addHandler(_WARNINGS)
    # The SDKs' own warnings repeat what our errors say, at length.
    for name in ("azure", "msal", "urllib3"):
        logging.getLogger(name).addHandler(_SILENCE)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _checking_output_first(run: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses a file that `-o` may not replace before a long scan, and before anything is recorded."""

    def checked(**given: Any) -> Any:
        check_destination(given.get("output_format"), given.get("output"))
        return run(**given)

    return checked


for module in (scan, adopt, triage, exemptions, review, audit, records, alerts, changes, switch, init, doctor):
    for command in module.COMMANDS:
        command.callback = command.callback and _checking_output_first(command.callback)
        main.add_command(command)
add_help(main)
