import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from reconciler.cli.help import COMPLETION, EXAMPLES, TASKS, commands_below, examples_of
from reconciler.cli.main import main
from reconciler.model.findings import Kind
from scripts import command_reference
from tests.harness.paths import REPOSITORY
from tests.support.command import cli

COMMANDS = dict(commands_below(main))


def test_the_reference_is_up_to_date():
    written = command_reference.PAGE.read_text(encoding="utf-8")
    assert written == command_reference.page(), "Run `python3 scripts/dev.py docs`"


def test_help_lists_each_command_once_by_task_and_every_kind():
    assert sorted(name for names in TASKS.values() for name in names) == sorted(main.commands)
    shown = cli("--help").out
    assert shown.index("Find what differs:\n  scan ") < shown.index("\n  remediate ") < shown.index("Kinds of finding")
    assert [name for name in (*main.commands, *Kind) if f"\n  {name} " not in shown] == []


def test_every_command_has_examples_and_every_option_is_explained():
    assert sorted(name for name, examples in EXAMPLES.items() if examples) == sorted(COMMANDS)
    options = ((name, each) for name, command in COMMANDS.items() for each in command.params)
    assert [(name, each.name) for name, each in options if isinstance(each, click.Option) and not each.help] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_example_is_in_the_help_and_parses(name):
    shown = cli(*name.split(), "--help").out
    for line in examples_of(name):
        assert f"    {line}\n" in shown
        if words := shlex.split(line, comments=True):
            COMMANDS[name].make_context(name, words[1 + len(name.split()) :])


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [("exe", "exempt exemptions"), ("states fo", "forget"), ("scan --kind red", "redundant"), ("init --y", "--yes")],
)
def test_bash_completes_with_the_line_that_help_gives(typed, offered):
    script = f"""{COMPLETION["bash"]}
        COMP_WORDS=(rbac-reconciler {typed}); COMP_CWORD={len(typed.split())}
        _rbac_reconciler_completion rbac-reconciler; echo "${{COMPREPLY[@]}}" """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(REPOSITORY)}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True).strip() == offered
