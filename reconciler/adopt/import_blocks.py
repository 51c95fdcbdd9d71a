"""The import blocks that `adopt` writes, and how they are found and taken out again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from reconciler.adopt import names
from reconciler.adopt.custom_roles import RoleToImport
from reconciler.adopt.grants import GrantToImport
from reconciler.code.draft import Draft
from reconciler.code.hcl.modules import Module, text_of
from reconciler.code.hcl.syntax import Block, CodeError, Splice
from reconciler.code.stacks.stack import Guard
from reconciler.fixes import blocks
from reconciler.model.text import one_line, shorten

FORMAT_VERSION = 1
_MARK = "# rbac-reconciler adopt, format "
_MARKED = re.compile(re.escape(_MARK.encode()) + rb"(\d{1,9}):[^\n]*\n(?:(?:#|//)(?! rbac-reconciler)[^\n]*\n)*")
_GUARDED = re.compile(r"(?P<condition>.*) \? (?P<key>\[.*\]) : \[\]")
_LINE_ENDS = re.compile(rb"[ \t]*(?:\r?\n){0,2}")
_BLANK_LINE = re.compile(rb"(?<=\n)\r?\n\Z")


class ImportBlock(NamedTuple):
    """An import block that was found in the repository."""

    block: Block
    address: str
    id: str
    # The condition under which it runs. Empty for always.
    condition: str
    # Where the mark starts that `adopt` puts above its own.
    mark: int | None


def marked_import(grant: GrantToImport | RoleToImport, address: str, guard: Guard | None) -> str:
    block = blocks.import_block(address, grant.import_id, guard.condition if guard else "")
    what = names.comment_for(grant) if isinstance(grant, GrantToImport) else shorten(one_line(grant.finding.role), 200)
    return f"{_MARK}{FORMAT_VERSION}: {what}\n{block}"


def imports_in(module: Module) -> Iterator[ImportBlock]:
    for source in module.sources:
        marks = {each.end(): each for each in _MARKED.finditer(source.code)}
        for block in source.body.of_kind("import"):
            texts = {name: source.text(each.expression) for name, each in block.attributes.items()}
            mark, address = marks.get(block.node.start_byte), texts.get("to", "")
            if mark and int(mark[1]) > FORMAT_VERSION:
                raise CodeError(f"{source.name} was written by a newer release: upgrade rbac-reconciler")
            if guarded := _GUARDED.fullmatch(texts.get("for_each", "")):
                address = address.replace(blocks.EACH_KEY, guarded["key"])
            condition = guarded["condition"] if guarded else texts.get("for_each", "")
            yield ImportBlock(block, address, text_of(block, "id"), condition, mark.start() if mark else None)


def without(draft: Draft, imports: Iterable[ImportBlock]) -> Draft:
    edits: dict[Path, list[Splice]] = defaultdict(list)
    for each in imports:
        source, node = each.block.source, each.block.node
        ends = _LINE_ENDS.match(source.code, node.end_byte)
        start = node.start_byte if each.mark is None else each.mark
        edits[source.path].append(Splice(start, ends.end() if ends else node.end_byte, ""))
    return draft.with_edits({path: each + _last_gap(draft.source(path).code, each) for path, each in edits.items()})


def _last_gap(code: bytes, removals: list[Splice]) -> list[Splice]:
    """What is left does not end in a blank line."""
    end = len(code)
    for each in reversed(removals):
        end = each.start if each.end == end else end
    blank = _BLANK_LINE.search(code, max(end - 3, 0), end) if end < len(code) else None
    return [Splice(*blank.span(), "")] if blank else []
