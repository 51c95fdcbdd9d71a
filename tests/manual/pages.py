"""The README and the pages of docs/, as the tests read them."""

import re
import textwrap

from tests.harness import REPOSITORY

PAGES = {
    path.relative_to(REPOSITORY).as_posix(): path.read_text(encoding="utf-8")
    for path in (REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md")))
}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [textwrap.dedent(text) for language, text in FENCE.findall(PAGES[page]) if language in languages]


def sessions(page):
    """Each `$ command` with the output that is shown for it."""
    return [tuple(block.removeprefix("$ ").split("\n", 1)) for block in blocks(page, "console")]


def assert_shows(shown, printed):
    """`…` stands for what the manual leaves out."""
    rest = printed
    for part in shown.split("…"):
        _, found, rest = rest.partition(part.strip("\n")) if part.strip() else ("", True, rest)
        assert found, f"{part!r} is not in, or out of order in:\n{printed}"
