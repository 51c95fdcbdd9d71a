"""The report as a pull request comment or a job summary."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count

from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding, Kind, Severity, Step, worst_first
from reconciler.model.report import Report
from reconciler.model.text import counted, minute
from reconciler.reports.facts import Fact, facts_of
from reconciler.reports.markdown_text import code, fenced, instruction, prose
from reconciler.reports.wording import TAKEN_AWAY, baseline_status, verdict

# GitHub refuses a comment of over 65,536 characters. Sizes here are in bytes, which are never fewer,
# and leave room for a pipeline to add a line of its own.
_MOST_BYTES = 64_000
_MOST_LIST_BYTES = 5_000
_MOST_FIX_BYTES = 12_000
_LANGUAGES = {"hcl": "hcl", "edit": "hcl", "command": "bash"}


def render_markdown(report: Report) -> str:
    opening = [f"## RBAC Reconciler: {prose(verdict(report))}", *_partial_warning(report), *_overview(report)]
    closing = [*_remarks(report), f"<sub>{prose(report.command)} · {minute(report.generated_at)}</sub>"]
    room = _MOST_BYTES - sum(map(_size, [*opening, *closing]))
    findings = sorted(worst_first(report.findings), key=lambda each: baseline_status(report, each) == "known")
    shown = _as_many_as_fit((_finding(finding, report) for finding in findings), room)
    return "\n\n".join([*opening, *shown, *_cut_notice(findings[len(shown) :]), *closing]) + "\n"


def _partial_warning(report: Report) -> Iterator[str]:
    if report.complete and not report.gaps:
        return
    lines = ["[!WARNING]", "**The results are incomplete.** There may be findings that this report cannot show."]
    lines += _bullets([_gap(gap) for gap in report.gaps])
    yield "\n".join(f"> {line}" for line in lines)


def _overview(report: Report) -> Iterator[str]:
    counts = report.counts
    if counts.assignments:
        elsewhere = sum(counts.owned_elsewhere.values())
        managed = f"Terraform manages {counts.managed:,} of {counted(counts.assignments, 'assignment')}"
        yield managed + (f"; {elsewhere:,} owned elsewhere." if elsewhere else ".")
    if report.teams:
        yield f"With an owner, by team: {'; '.join(map(str, report.teams))}."
    if report.findings:
        yield _kind_table(report.findings)


def _kind_table(findings: list[Finding]) -> str:
    tally = Counter((finding.kind, finding.severity) for finding in findings)
    rows = [["Kind", *(severity.title() for severity in Severity)], [":--", *("--:" for _ in Severity)]]
    for kind in Kind:
        numbers = [tally[kind, severity] for severity in Severity]
        if any(numbers):
            rows.append([code(kind), *(f"{number:,}" if number else "" for number in numbers)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _finding(finding: Finding, report: Report) -> str:
    doubt = "" if finding.certain else " (uncertain)"
    return "\n\n".join(
        [
            f"### {finding.severity.title()} · {code(finding.kind)}{doubt} · {prose(finding.headline)}",
            prose(finding.reason),
            "\n".join(_bullets([_fact(each) for each in facts_of(finding, "markdown", report)])),
            f"**Fix:** {prose(finding.fix.summary)}" if finding.fix.summary else "It is resolved.",
            *_steps(finding.fix.steps),
        ]
    )


def _fact(fact: Fact) -> str:
    value = code(fact.value) if fact.is_code else prose(fact.value)
    return f"{fact.label}: {value}" + (f" in {code(fact.state)}" if fact.state else "")


def _steps(steps: tuple[Step, ...]) -> Iterator[str]:
    if not steps:
        return
    body = "\n\n".join(_step_blocks(steps))
    # Half a command could do harm, so a fix is given whole or not at all.
    if _size(body) > _MOST_FIX_BYTES:
        yield "The steps are too long for a comment. `--format html` has them."
    else:
        yield _details("Steps", body)


def _step_blocks(steps: tuple[Step, ...]) -> Iterator[str]:
    numbers = count(1)
    for step in steps:
        if step.alternative:
            yield f"**Or:** {instruction(step.title.removeprefix('Or, ').removeprefix('Or '))}"
        else:
            yield f"**{next(numbers)}.** {instruction(step.title)}"
        if step.text:
            yield prose(step.text) if step.type == "note" else fenced(step.text, _LANGUAGES[step.type])
        if step.powershell:
            yield "In PowerShell:"
            yield fenced(step.powershell, "powershell")


def _cut_notice(left_out: list[Finding]) -> Iterator[str]:
    if left_out:
        tally = Counter(finding.severity for finding in left_out)
        severities = ", ".join(f"{number:,} {severity}" for severity, number in tally.items())
        yield f"**{counted(len(left_out), 'more finding')} did not fit** ({severities}). `--format html` has them all."


def _remarks(report: Report) -> Iterator[str]:
    lists = {
        "Near the limit of assignments": [
            f"{prose(quota.place)}: {quota.used:,} of {quota.limit:,} used, {quota.reclaimable:,} reclaimable"
            + prose("".join(f". {each.rstrip('.')}" for each in quota.causes))
            for quota in report.quotas
            if quota.is_filling_up
        ],
        "Pending, may be part of a running apply": [
            f"{prose(f.headline)}: {prose(f.pending or f.reason)}" for f in report.pending
        ],
        TAKEN_AWAY: [prose(str(each)) for each in report.taken_away],
        "Not checked, as a value is unknown until apply": [_gap(gap) for gap in report.not_judged],
        "Not read, which does not change the exit code": [_gap(gap) for gap in report.not_read],
        "Notes": [prose(note) for note in report.notes],
    }
    if any(lists.values()):
        yield "---"
    for title, items in lists.items():
        if items:
            yield _details(f"{title} ({len(items):,})", "\n".join(_bullets(items)))


def _gap(gap: Gap) -> str:
    return f"{prose(gap.subject)}: {prose(gap.reason)}"


def _details(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _bullets(items: list[str]) -> list[str]:
    shown = _as_many_as_fit((f"- {item}" for item in items), _MOST_LIST_BYTES)
    left_out = len(items) - len(shown)
    return [*shown, f"- and {left_out:,} more"] if left_out else shown


def _as_many_as_fit(blocks: Iterable[str], room: int) -> list[str]:
    fitting = []
    for block in blocks:
        room -= _size(block)
        if room < 0:
            break
        fitting.append(block)
    return fitting


def _size(block: str) -> int:
    """The bytes of a block, with the two that join it to the next."""
    return len(block.encode(errors="replace")) + 2
