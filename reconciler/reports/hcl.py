"""The fixes as a Terraform file. All that is not a block to add is a comment."""

from collections.abc import Iterator

from reconciler.model import shell
from reconciler.model.findings import Finding
from reconciler.model.report import Report
from reconciler.model.text import one_line
from reconciler.reports.wording import verdict

_UNTAG = shell.own_command("", "untag")


def render_hcl(report: Report) -> str:
    head = [_comment(verdict(report)), *(_comment(f"Not read: {gap}") for gap in report.gaps)]
    return "\n\n".join(["\n".join(head), *("\n".join(_lines(finding)) for finding in report.findings)]) + "\n"


def _lines(finding: Finding) -> Iterator[str]:
    yield _comment(f"{finding.kind} {finding.id}: {finding.headline}")
    yield _comment(f"{finding.reason} {finding.fix.summary}")
    # An import that is applied before its config change or untagging would destroy the grant.
    waits = "" if finding.certain else "once you have made sure that no unread state owns it"
    for step in finding.fix.steps:
        is_block = step.type == "hcl" and not step.alternative
        if is_block and not waits:
            yield step.text
            continue
        yield _comment(f"Uncomment this {waits}:" if is_block else step.title + (":" if step.text else ""))
        yield from (_comment(f"  {line}") for line in step.text.split("\n") if step.text)
        if step.type == "edit" or step.text.startswith(_UNTAG):
            waits = "after the change above"


def _comment(text: str) -> str:
    return f"# {one_line(text)}".rstrip()
