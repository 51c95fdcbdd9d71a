"""The fixes as a Terraform file. All that is not a block to add is a comment."""

import re
from collections.abc import Iterator
from itertools import groupby

from reconciler.model.findings import Finding
from reconciler.model.report import Report
from reconciler.model.text import one_line
from reconciler.reports.wording import verdict

_BLOCK = re.compile(r"^[ \t]*(?:resource|import|moved|module)[ \t][^=\n]*\{", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_QUOTED = re.compile(r'"(/[^"\n]*)"')
# Our resource names end in the finding's id.
_NAME_ENDING = re.compile(r'_([a-z2-7]{10})"')


def render_hcl(report: Report) -> str:
    head = [_comment(verdict(report)), *(_comment(f"Not read: {gap}") for gap in report.gaps)]
    head += (_comment(f"Access removed: {each}") for each in report.taken_away)
    parts = ["\n".join(head)]
    has_stacks = any(each.likely_stack_reason for each in report.findings)
    for stack, findings in groupby(sorted(report.findings, key=_stack_order), lambda each: each.likely_stack):
        if has_stacks:
            parts.append(_comment(f"==== For the stack of {stack} ====" if stack else "==== No likely stack ===="))
        parts += ("\n".join(_lines(finding)) for finding in findings)
    return "\n\n".join(parts) + "\n"


def _stack_order(finding: Finding) -> tuple[bool, str]:
    return finding.likely_stack is None, finding.likely_stack or ""


def has_blocks(text: str) -> bool:
    return _BLOCK.search(text) is not None


def additions_to(existing: str, report: Report) -> list[str]:
    """The findings that a file does not have yet, each as its text."""
    code = _COMMENT.sub("", existing)
    imported = {each.lower() for each in _QUOTED.findall(code)}
    names = set(_NAME_ENDING.findall(code))
    paragraphs = set(map(str.strip, existing.replace("\r\n", "\n").split("\n\n")))
    new = (each for each in report.findings if each.id not in names and (each.import_id or "-").lower() not in imported)
    texts = ("\n".join(_lines(finding)) for finding in new)
    return [text for text in texts if not paragraphs.issuperset(text.split("\n\n"))]


def import_text(finding: Finding) -> str | None:
    """A finding's part of the file, if its fix is to import it."""
    imports = any(each.text.startswith("import {") for each in finding.fix.steps if not each.alternative)
    return "\n".join(_lines(finding)) if imports else None


def _lines(finding: Finding) -> Iterator[str]:
    yield _comment(f"{finding.kind} {finding.id}: {finding.headline}")
    yield _comment(f"{finding.reason} {finding.fix.summary}")
    if finding.likely_stack_reason and not finding.likely_stack:
        yield _comment(f"Its stack is not known: {finding.likely_stack_reason}.")
    if finding.missing_state:
        yield _comment(finding.missing_state)
    is_sure = finding.certain and not finding.missing_state
    # Applied before its config change or untagging, an import destroys the grant. Before `state rm`, it is ignored.
    waits = "" if is_sure else "once you have made sure that no unread state owns it"
    for step in finding.fix.steps:
        is_block = step.type == "hcl" and not step.alternative
        if is_block and not waits:
            yield step.text
            continue
        yield _comment(f"Uncomment this {waits}:" if is_block else step.title + (":" if step.text else ""))
        yield from (_comment(f"  {line}") for line in step.text.split("\n") if step.text)
        if step.type in ("edit", "command") and not step.alternative:
            waits = "after the change above"


def _comment(text: str) -> str:
    return f"# {one_line(text)}".rstrip()
