"""Edits the entries of a list of tables in TOML text, and leaves every other character as it is.

The text must be valid TOML. tomllib gives no positions, and libraries that write TOML normalise some of what they read.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]|\\.)*+"'''
    r"""|'''.*?'{3,5}|'[^']*+'|#[^\n]*+|[\n\[\]{},=]|[^\s\[\]{},="'#\ufeff]++""",
    re.DOTALL,
)
_REST_OF_LINE = re.compile(r"[ \t]*(?:#[^\n]*)?(?:\r?\n|\Z)")
_Tokens = list[re.Match[str]]
# A start, an end, and what takes the place of the text between them.
Edit = tuple[int, int, str]


@dataclass
class Entry:
    """One table of the list."""

    text: str
    is_inline: bool
    # The starts and ends of all that belongs to it.
    spans: list[tuple[int, int]]
    # By key: where the pair starts, and where its value starts and ends.
    pairs: dict[str, tuple[int, int, int]] = field(default_factory=dict)

    def setting(self, key: str, value: str, *, before: str) -> Edit:
        """Gives a key this value, in TOML. A new key goes before the key `before`."""
        if key in self.pairs:
            return self.pairs[key][1], self.pairs[key][2], value
        start = self.pairs[before][0]
        newline = "\r\n" if "\r\n" in self.text else "\n"
        gap = ", " if self.is_inline else newline + self.text[self._line_start(start) : start]
        return start, start, f"{key} = {value}{gap}"

    def removal(self, comment: str) -> Iterator[Edit]:
        """Lines that it has to itself go whole. The comment above it goes only if it is this one."""
        for position, (start, end) in enumerate(self.spans):
            line, rest = self._line_start(start), _REST_OF_LINE.match(self.text, end)
            if rest and not self.text[line:start].strip():
                start, end = line, rest.end()
                for above in (f"# {comment}", *([] if self.is_inline else [""])) if position == 0 else ():
                    if start and self.text[(line := self._line_start(start - 1)) : start].strip() == above:
                        start = line
            yield start, end, ""

    def _line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1 or int(self.text.startswith("\ufeff"))

    def note(self, pair: _Tokens) -> None:
        key, value = _key_and_value(self.text, pair)
        self.pairs[".".join(key)] = (pair[0].start(), value[0].start(), value[-1].end())


def entries_of(text: str, name: str) -> list[Entry]:
    """In order, whether they are written as `[[name]]` or as `name = [{…}]`."""
    entries: list[Entry] = []
    table: list[str] = []
    for statement, _ in _split([each for each in _TOKEN.finditer(text) if each[0][0] != "#"], "\n"):
        span = (statement[0].start(), statement[-1].end())
        if statement[0][0] == "[":
            table = _path(text[span[0] : span[1]].strip("[]"))
            if table == [name]:
                entries.append(Entry(text, False, []))
        if table[:1] == [name]:
            entries[-1].spans.append(span)
            if table == [name] and statement[0][0] != "[":
                entries[-1].note(statement)
        elif not table and (pair := _key_and_value(text, statement))[0] == [name]:
            entries += _inline_entries(text, [each for each in pair[1][1:-1] if each[0] != "\n"])
    return entries


def edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[position:start], new]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def _inline_entries(text: str, tokens: _Tokens) -> Iterator[Entry]:
    for item, comma in _split(tokens, ","):
        spans = [(item[0].start(), item[-1].end())]
        if comma:
            is_next = not text[item[-1].end() : comma.start()].strip(" \t")
            spans = [(item[0].start(), comma.end())] if is_next else [*spans, comma.span()]
        entry = Entry(text, True, spans)
        for pair, _ in _split(item[1:-1], ","):
            entry.note(pair)
        yield entry


def _split(tokens: Sequence[re.Match[str]], separator: str) -> Iterator[tuple[_Tokens, re.Match[str] | None]]:
    """The parts between the separators that lie outside brackets, each with the separator after it."""
    part: _Tokens = []
    depth = 0
    for token in tokens:
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth or token[0] != separator:
            part.append(token)
        elif part:
            yield part, token
            part = []
    if part:
        yield part, None


def _key_and_value(text: str, pair: _Tokens) -> tuple[list[str], _Tokens]:
    equals = next(position for position, each in enumerate(pair) if each[0] == "=")
    return _path(text[pair[0].start() : pair[equals].start()]), pair[equals + 1 :]


def _path(key: str) -> list[str]:
    """The parts of a key, which may be dotted and quoted."""
    path, value = [], tomllib.loads(f"{key} = 0")
    while value:
        [(part, value)] = value.items()
        path.append(part)
    return path
