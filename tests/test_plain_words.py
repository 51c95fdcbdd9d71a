"""What the product prints uses the words of Azure and Terraform, not those of its own source."""

import ast
import re
from pathlib import Path

import pytest

from reconciler.cli.main import main

SOURCE = Path(__file__).parent.parent / "reconciler"
# A word inside a name, such as `double-claim`, is not prose. To hold a named lease is ordinary usage.
PRIVATE = re.compile(
    r"(?<![\w.-])(?:mend(?:s|ed)?|twins?|hand(?:s|ed)?[ -](?:the \w+ |it )?over|carr(?:y|ies|ied)|claim(?:s|ed)?"
    r"|cover(?:s|ed)?|told|evidence|way past|holds?(?! the `)|held|ledger|gaps?|judge[sd]?|estate)(?![\w-])",
    re.I,
)


def sentences(source):
    """Each string with a space in it, but for docstrings. One word alone is a key or a stored value."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and " " in node.value and node not in docstrings:
            yield node.value


def private_words(source):
    return [text for text in sentences(source) if PRIVATE.search(text)]


def test_no_message_has_a_private_word():
    found = {path.name: texts for path in SOURCE.rglob("*.py") if (texts := private_words(path.read_text("utf-8")))}
    assert found == {}


def test_no_help_has_a_private_word():
    def helps(command):
        yield command.help or ""
        for each in getattr(command, "commands", {}).values():
            yield from helps(each)

    texts = list(helps(main))
    assert len(texts) > 20
    assert [text for text in texts if PRIVATE.search(text)] == []


@pytest.mark.parametrize(
    ("source", "is_found"),
    [('say(f"{n} can be mended")', True), ('say("Or hand the grant over")', True), ('kind = "a double-claim"', False)],
)
def test_the_search_finds_prose_and_not_names(source, is_found):
    assert bool(private_words(source)) is is_found
