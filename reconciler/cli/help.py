"""What `--help` says besides each command's own text: the commands by task, the examples and the kinds of finding.

docs/commands.md is made from this. `python3 scripts/dev.py docs` writes it again.
"""

from collections.abc import Iterator

import click

from reconciler.model.findings import Kind
from reconciler.model.shell import PROGRAM
from reconciler.reports.html_overview import MEANINGS

TASKS = {
    "Find what differs": ("scan", "findings", "report"),
    "Resolve findings": ("adopt", "triage", "remove", "exempt", "ack"),
    "Plans and failed applies": ("check", "explain"),
    "Set up": ("init", "doctor", "example"),
    "Audit": ("access", "history", "journal"),
    "Undo and control changes": ("restore", "tag", "untag", "remediate", "changes"),
    "Maintain": ("exemptions", "states", "scopes", "notify"),
}

_CONTAINER = "https://sttfstate.blob.core.windows.net/tfstate"
# For each command: what an example does, and its arguments.
EXAMPLES = {
    "scan": {
        "Scan what reconciler.toml names": "",
        "Scan one subscription, with no settings file": f"--scope Production --state {_CONTAINER}",
        "Write a page for the browser": "--format html -o report.html",
        "Write an Excel workbook to fill in for `triage`": "--format xlsx -o findings.xlsx",
    },
    "findings": {"List the serious ones": "--severity high", "Show one with its fix": "FINDING_ID"},
    "report": {"Write the last scan's findings for one team as a page": "--team payments --format html -o report.html"},
    "adopt": {
        "Show the code that it would add": "--repo .",
        "Write it for one finding": "FINDING_ID --repo . --yes",
        "Open a pull request for each stack": "--repo . --pull-request --yes",
    },
    "triage": {
        "Show what the decisions would do": "findings.xlsx --repo .",
        "Apply the decisions": "findings.xlsx --repo . --yes",
    },
    "remove": {
        "Show what would be removed, and ask": "FINDING_ID",
        "Do the same for all that are redundant in a subscription": "--kind redundant --scope Production",
        "Schedule a removal": 'FINDING_ID --after 7d --reason "INC-9001" --yes',
    },
    "exempt": {"Stop reporting one assignment": 'FINDING_ID --reason "Break-glass account" --until 90d'},
    "ack": {"Silence a finding for a month": 'FINDING_ID --until 30d --reason "Ticket 4711"'},
    "check": {
        "Check a plan before the apply": "plan.json",
        "Also show the edits that fix it": "plan.json --repo . --fix",
    },
    "explain": {"Explain why an apply failed": "apply.log", "Use its plan too": "apply.log --plan plan.json"},
    "init": {
        "Choose from what it finds in Azure and in this repository": "--repo .",
        "Ask nothing, and search nowhere": f"--scope Production --state {_CONTAINER} --yes",
    },
    "doctor": {"Check the settings and your permissions": ""},
    "example": {"See what a scan prints": "", "See it as a page": "--format html -o example.html"},
    "access": {
        "List who can grant roles in a subscription": "--scope Production --can-grant",
        "List all the access of one person": "--principal ada@example.com",
    },
    "history": {"List what happened in one quarter": "--since 2026-07-01 --until 2026-09-30"},
    "journal": {"List the changes made for one finding": "--finding FINDING_ID"},
    "restore": {"Undo one removal": "FINDING_ID --yes", "Undo all the removals of one run": "--run RUN --yes"},
    "tag": {"Mark an assignment in the portal": "FINDING_ID --yes"},
    "untag": {"Take the mark off again": "FINDING_ID --yes"},
    "remediate": {"Show what would be changed, and what is blocked": "--config reconciler.toml"},
    "changes": {"See whether changes are on": ""},
    "changes off": {"Stop all changes to Azure": ""},
    "changes on": {"Allow them again": ""},
    "changes resume": {"Allow changes again after you have looked into the failure": ""},
    "changes forget": {"Forget a file that `changes` lists": "/home/ada/old/reconciler.toml"},
    "exemptions": {"List them": ""},
    "exemptions renew": {"Renew all that expire soon": "--expiring --until 90d --yes"},
    "exemptions prune": {"Delete those that have expired": "--expired --yes"},
    "states": {"List the states of the last scan": ""},
    "states accept": {"Accept a state that you rolled back on purpose": "payments.tfstate"},
    "states forget": {"Forget a state that you deleted": "old-network.tfstate"},
    "scopes": {"See when each scope was last scanned": ""},
    "scopes forget": {"Forget a subscription that was cancelled": "Sandbox"},
    "notify": {"Send what is new": "", "Send a test message": "--test"},
}

COMPLETION = {
    "bash": f'eval "$(_RBAC_RECONCILER_COMPLETE=bash_source {PROGRAM})"',
    "zsh": f'eval "$(_RBAC_RECONCILER_COMPLETE=zsh_source {PROGRAM})"',
    "fish": f"_RBAC_RECONCILER_COMPLETE=fish_source {PROGRAM} | source",
}
KINDS = {kind.value: MEANINGS[kind] for kind in Kind}


class ByTask(click.Group):
    """Lists its commands by task, where click has one alphabetical list."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), self.commands[name].short_help or "") for name in names])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Kinds of finding"):
            formatter.write_dl(list(KINDS.items()))
        with formatter.section("Tab completion (add the line to your shell's start-up file)"):
            for shell, line in COMPLETION.items():
                formatter.write(f"  {shell:6}{line}\n")
        formatter.write_paragraph()
        formatter.write_text(f"`{PROGRAM} COMMAND --help` has the options of a command, and examples.")


def commands_below(group: click.Group, above: str = "") -> Iterator[tuple[str, click.Command]]:
    """Each with its whole name, such as `states forget`."""
    for name, command in group.commands.items():
        yield above + name, command
        if isinstance(command, click.Group):
            yield from commands_below(command, f"{above}{name} ")


def examples_of(name: str) -> list[str]:
    """As lines of a shell script."""
    examples = EXAMPLES.get(name, {}).items()
    return [line for what, arguments in examples for line in (f"# {what}", f"{PROGRAM} {name} {arguments}".rstrip())]


def add_help(program: click.Group) -> None:
    for name, command in commands_below(program):
        # Click would cut the first sentence short to fit one line.
        command.short_help = command.get_short_help_str(limit=200)
        # Click does not rewrap a paragraph that starts with a backspace.
        command.epilog = "\n  ".join(("\b\nExamples:", *examples_of(name)))
