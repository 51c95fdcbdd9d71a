"""What the manual shows is what the product does."""

import json
import re
import shlex

import click
import msgspec
import pytest

from reconciler.cli.main import main
from reconciler.model.adoption import Adoption
from reconciler.model.changes import ChangeReport
from reconciler.model.triage import Triage
from reconciler.setup.wiring import Wiring
from reconciler.version import __version__
from tests.harness import REPOSITORY
from tests.support import cli

from .pages import FENCE, PAGES, assert_shows, blocks, sessions

# The usage lines of commands.md are written by Click itself.
WRITTEN = [page for page in PAGES if page != "docs/commands.md"]


def prose(page):
    return FENCE.sub("", PAGES[page])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_anchor_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = ((REPOSITORY / page).parent / path).resolve() if path else REPOSITORY / page
        if not target.exists() or (anchor and anchor not in anchors(target.relative_to(REPOSITORY).as_posix())):
            broken.append(link)
    assert broken == []


def test_the_index_lists_every_page():
    listed = {f"docs/{name}" for name in re.findall(r"\]\(([\w-]+\.md)\)", PAGES["docs/README.md"])}
    assert set(PAGES) - listed == {"README.md", "docs/README.md"}


def test_the_upgrade_notes_lead_to_this_version():
    assert f" to {__version__.rpartition('.')[0]}:" in PAGES["docs/upgrading.md"]


def command_lines(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    lines += [command for command, _ in sessions(page)] + re.findall(r"`([^`\n]+)`", prose(page))
    found = (re.search(r"(?:^|\| |\.venv/bin/)rbac-reconciler (.*)", line) for line in lines)
    return [shlex.split(each[1], comments=True) for each in found if each]


def parse(command, arguments, parent=None):
    """As a run does, but nothing is invoked."""
    context = click.Context(command, parent)
    _, rest, _ = command.make_parser(context).parse_args(list(arguments))
    if isinstance(command, click.Group) and rest:
        _, inner, rest = command.resolve_command(context, rest)
        parse(inner, rest, context)
    elif "--help" not in arguments:
        command.make_context(command.name, list(arguments), parent)


def test_every_command_line_parses():
    lines = [(page, arguments) for page in WRITTEN for arguments in command_lines(page)]
    wrong = []
    for page, arguments in lines:
        try:
            parse(main, arguments)
        except click.UsageError as error:
            wrong.append((page, arguments, error.format_message()))
    assert wrong == [] and len(lines) > 60


@pytest.mark.parametrize("sample", [pytest.param(text, id=page) for page in PAGES for text in blocks(page, "toml")])
def test_every_sample_of_settings_loads(sample, tmp_path):
    (file := tmp_path / "sample.toml").write_text(sample)
    assert Wiring(config=str(file), environment={}).settings != Wiring(environment={}).settings


@pytest.mark.parametrize(
    ("command", "shown"),
    [pytest.param(*each, id=page) for page in PAGES for each in sessions(page) if "example" in each[0]],
)
def test_what_is_quoted_from_the_examples_is_current(command, shown, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    assert_shows(shown, cli(*shlex.split(command)[1:]).out)


def keys_in(value, path=""):
    if isinstance(value, list):
        for each in value:
            yield from keys_in(each, f"{path}[]")
    elif isinstance(value, dict):
        for key, each in value.items():
            yield (inner := f"{path}.{key}".lstrip("."))
            yield from keys_in(each, inner)


def keys_of(kind, path=""):
    if isinstance(kind, msgspec.inspect.StructType):
        for field in kind.fields:
            yield (inner := f"{path}.{field.encode_name}".lstrip("."))
            yield from keys_of(field.type, inner)
    elif item := getattr(kind, "item_type", None):
        yield from keys_of(item, f"{path}[]")


@pytest.mark.parametrize(("command", "result"), [("adopt", Adoption), ("remove", ChangeReport), ("triage", Triage)])
def test_the_documented_json_keys_are_those_of_the_output(command, result):
    """The golden files are real output. For a list that is empty there, the keys come from the type that it encodes."""
    section = PAGES["docs/json.md"].partition(f"\n## {command}\n")[2].partition("\n## ")[0].partition("| `stage` |")[0]
    cells = re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE)
    documented = set(re.findall("`(.*?)`", " ".join(cells)))
    output = json.loads((REPOSITORY / "tests" / "golden" / "expected" / f"{command}.json").read_text())
    assert documented - set(keys_in(output)) - set(keys_of(msgspec.inspect.type_info(result))) == set()
    assert {re.split(r"\W", key)[0] for key in documented} == set(output)
