"""The command line of the GitHub Action and of the Azure Pipelines template, from their `RBAC_STEP_*` variables.

An Azure Pipelines task deletes every `INPUT_*` variable before it starts a script.
"""

import os
import sys
from collections.abc import Mapping

from reconciler.cli.main import main
from reconciler.cli.output import BAD_INPUT, warn
from reconciler.model.shell import PROGRAM

_FLAGS = {"SCOPES": "scope", "STATES": "state", "FAIL_ON": "fail-on"}
_OPTIONS = ("BASELINE", "SCOPES", "STATES", "PLAN", "LOG", "REPO", "CONFIG", "FAIL_ON")
# The input that each command takes as its argument.
_ARGUMENT = {"scan": None, "check": "PLAN", "explain": "LOG"}


def arguments(environment: Mapping[str, str]) -> list[str]:
    """The command line. An input that the command does not take is passed on, and so refused by it."""
    command = environment.get("RBAC_STEP_COMMAND", "").strip()
    if command not in _ARGUMENT:
        warn(f"Error: the command is {command!r}: give scan, check or explain.")
        sys.exit(BAD_INPUT)
    options, positional = [], []
    for name in _OPTIONS:
        for value in filter(None, map(str.strip, environment.get(f"RBAC_STEP_{name}", "").splitlines())):
            if name == _ARGUMENT[command]:
                positional.append(value)
            else:
                options.append(f"--{_FLAGS.get(name, name.lower())}={value}")
    return [command, *options, "--", *positional]


if __name__ == "__main__":
    # Or a pull request could pass the gate by adding a settings file with its own exemptions.
    os.environ["RECONCILER_FIND_CONFIG"] = "false"
    main(arguments(os.environ), prog_name=PROGRAM)
