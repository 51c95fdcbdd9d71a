"""Writes docs/commands.md from the commands themselves."""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from reconciler.cli.help import COMPLETION, KINDS, TASKS, commands_below, examples_of
from reconciler.cli.main import main
from reconciler.model.shell import PROGRAM

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
_INTRODUCTION = f"""\
# Commands

<!-- `python3 scripts/dev.py docs` writes this page. Change the commands' help, not this file. -->

`{PROGRAM} COMMAND --help` prints the same. The examples use the [settings](settings.md) that `init` writes.

Exit codes: 0 clean, 1 findings, 2 bad usage or input, 3 something could not be read, or a change was refused."""
_COMPLETION = """\
## Tab completion

To complete commands, options and their choices with the Tab key, add your shell's line to its start-up file: \
`~/.bashrc` (bash 4.4 or later), `~/.zshrc` (after `compinit`) or `~/.config/fish/config.fish`."""


def page() -> str:
    return "\n\n".join(_paragraphs()) + "\n"


def _paragraphs() -> Iterator[str]:
    yield _INTRODUCTION
    links = ((task, ", ".join(f"[`{name}`](#{name})" for name in names)) for task, names in TASKS.items())
    yield _table(("Task", "Commands"), links)
    for task, names in TASKS.items():
        yield f"## {task}"
        for top in names:
            for name, command in commands_below(main):
                yield from _command(name, command) if name.split()[0] == top else ()
    yield "## Kinds of finding"
    yield _table(("Kind", "Meaning"), ((f"`{kind}`", meaning) for kind, meaning in KINDS.items()))
    yield _COMPLETION
    yield _script(line for shell, command in COMPLETION.items() for line in (f"# {shell}", command))


def _command(name: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command)
    yield f"### {name}"
    yield f"`{' '.join((PROGRAM, name, *command.collect_usage_pieces(context)))}`"
    yield from (" ".join(each.split()) for each in inspect.cleandoc(command.help or "").split("\n\n"))
    yield _script(examples_of(name))
    if records := list(filter(None, (each.get_help_record(context) for each in command.params))):
        yield _table(("Option", "Meaning"), ((f"`{flag}`", " ".join(text.split())) for flag, text in records))


def _script(lines: Iterable[str]) -> str:
    return "\n".join(("```sh", *lines, "```"))


def _table(head: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    first, *rest = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (head, *rows))
    return "\n".join((first, "|---|---|", *rest))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
