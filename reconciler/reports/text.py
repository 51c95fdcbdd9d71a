"""The report for a terminal. The caller strips the colours where they are not wanted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from click import style

from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding, Fix, Kind, Severity
from reconciler.model.report import Report
from reconciler.model.shell import PROGRAM
from reconciler.model.states import StateStatus
from reconciler.model.text import counted, one_line, shorten
from reconciler.reports.csv import DERIVED_COLUMNS
from reconciler.reports.facts import facts_of
from reconciler.reports.wording import TAKEN_AWAY, verdict

_COLOURS = {Severity.CRITICAL: "bright_red", Severity.HIGH: "red", Severity.MEDIUM: "yellow", Severity.LOW: "blue"}
_LISTED = 10
_WORST = 2
_MOST_OWNERS = 8
_ROWS = 6
_WIDEST = 48
_GROUPINGS: dict[str, Callable[[Finding], str]] = {
    "By subscription or group": DERIVED_COLUMNS["subscription_or_group"],
    "By likely stack": lambda each: each.likely_stack or "(not known)",
    "By creator": lambda each: each.creator or "(not known)",
}


def render_text(report: Report, *, details: bool = True, powershell: bool = False) -> str:
    """Lays out a report. Without `details`, a long list is summed up, and a baseline's findings are only counted."""
    findings = report.findings if details else report.new_findings
    is_summary = not details and len(findings) > _LISTED and report.command in ("scan", "ledger")
    parts = [
        "\n".join(finding_lines(each, report=report, powershell=powershell))
        for each in (findings[:_WORST] if is_summary else findings)
    ]
    if is_summary:
        parts = [style(f"The worst {_WORST} of {len(findings):,}", bold=True), *parts, summary_of(findings)]
    offers_baseline = report.command == "scan" and not (report.baseline or report.filter)
    skipped = [Gap(each.name, each.problem) for each in report.states if each.status is StateStatus.SKIPPED]
    sections = (
        section(TAKEN_AWAY, report.taken_away, colour="yellow", limit=None),
        section("Pending", [f"{each.headline}: {each.pending}" for each in report.pending]),
        section("Not checked", report.not_judged),
        section("Skipped, because they are not Terraform states", skipped),
        section("Not read (this does not change the exit code)", report.not_read),
        section("Fixed since the baseline was written", report.baseline.fixed if report.baseline else ()),
        section("Notes", [*report.notes, *_quota_notes(report)], limit=None if details else _LISTED),
        section("Could not be read or determined", report.gaps, colour="red", limit=None),
        "\n".join(next_steps(findings, offers_baseline=offers_baseline)) if is_summary else "",
    )
    needs_a_look = report.new_findings or report.taken_away or report.filter
    colour = "red" if not report.complete else "yellow" if needs_a_look else "green"
    closing = "\n".join([*_totals(report), style(verdict(report), fg=colour, bold=True)])
    return "\n\n".join(filter(None, (*parts, *sections, closing))) + "\n"


def finding_lines(finding: Finding, *, report: Report, powershell: bool) -> Iterator[str]:
    label = style(f"{finding.severity.upper()} {finding.kind}", fg=_COLOURS[finding.severity], bold=True)
    doubt = "" if finding.certain else " (not certain)"
    yield f"{label}{doubt}  {style(one_line(finding.headline), bold=True)}  {style(finding.id, dim=True)}"
    yield f"  {one_line(finding.reason)}"
    for fact in facts_of(finding, "text", report):
        yield f"  {style(f'{fact.label:12}', dim=True)} {one_line(fact.text)}"
    if finding.fix.summary:
        yield from _fix_lines(finding.fix, powershell)


def _fix_lines(fix: Fix, powershell: bool) -> Iterator[str]:
    yield f"  {style('Fix', fg='green', bold=True)} {one_line(fix.summary)}"
    for step in fix.steps:
        yield f"    {one_line(step.title)}{':' if step.text else ''}"
        text = (step.powershell if powershell else None) or step.text
        yield from (style(f"      {one_line(line)}".rstrip(), fg="cyan") for line in text.split("\n") if text)


def section(title: str, items: Sequence[object], colour: str | None = None, limit: int | None = _LISTED) -> str:
    lines = [f"  {one_line(str(item))}" for item in islice(items, limit)]
    if len(lines) < len(items):
        lines.append(f"  and {len(items) - len(lines):,} more (--format json has all)")
    return "\n".join([style(title, fg=colour, bold=True), *lines]) if lines else ""


def _quota_notes(report: Report) -> Iterator[str]:
    for quota in report.quotas:
        if quota.is_filling_up:
            used = f"The {quota.place} uses {quota.used:,} of {quota.limit:,} assignments"
            yield f"{used}; {quota.reclaimable:,} could be removed."
            yield from (f"  {each}" for each in quota.causes)


def _totals(report: Report) -> Iterator[str]:
    if report.command not in ("scan", "ledger"):
        return
    counts, states = report.counts, sum(each.status is StateStatus.READ for each in report.states)
    yield (
        f"Read {counted(states, 'state')} and {counted(counts.assignments, 'assignment')} "
        f"in {counted(len(report.scopes), 'scope')}. Terraform manages {counts.managed:,}."
    )
    if report.teams:
        yield f"With an owner, by team: {'; '.join(map(str, report.teams))}."
    if counts.owned_elsewhere:
        owners = [f"{number:,} by {owner}" for owner, number in counts.owned_elsewhere.items()]
        if rest := list(counts.owned_elsewhere.values())[_MOST_OWNERS:]:
            owners[_MOST_OWNERS:] = [
                f"{sum(rest):,} by {counted(len(rest), 'more owner')}, which the JSON and HTML name"
            ]
        yield f"Owned elsewhere: {'; '.join(owners)}."


def summary_of(findings: Sequence[Finding]) -> str:
    groups = {title: _rows(findings, key) for title, key in _GROUPINGS.items()}
    width = max(len(name) for rows in groups.values() for name in (*rows, *groups))

    def line(name: str, cells: Sequence[object]) -> str:
        return f"{name:{width + 2}}" + "".join(f"{cell or '':>10}" for cell in cells).rstrip()

    def counts(name: str, tally: Counter[Severity]) -> str:
        return line(
            name, [f"{number:,}" if number else "" for number in (tally.total(), *(tally[each] for each in Severity))]
        )

    lines = [style(line("", ["all", *map(str, Severity)]), dim=True)]
    lines.append(style(counts("By severity", Counter(each.severity for each in findings)), bold=True))
    for title, rows in groups.items():
        lines += ["", style(title, bold=True), *(counts(f"  {name}", tally) for name, tally in rows.items())]
    return "\n".join(lines)


def next_steps(findings: Sequence[Finding], *, offers_baseline: bool) -> Iterator[str]:
    unmanaged = sum(each.kind is Kind.UNMANAGED and each.certain and not each.missing_state for each in findings)
    steps = {
        "add --details, or a filter such as --severity high": f"see all {len(findings):,}",
        "add --write-baseline rbac-baseline.json": "fail only on new drift from now on" * offers_baseline,
        f"{PROGRAM} adopt --repo .": f"write {counted(unmanaged, 'unmanaged grant')} into code" * bool(unmanaged),
        f"add --format xlsx -o findings.xlsx, then {PROGRAM} triage": "decide in a spreadsheet",
    }
    yield style("Next", bold=True)
    width = max(len(why) for why in steps.values())
    yield from (f"  To {why + ':':{width + 1}} {style(how, fg='cyan')}" for how, why in steps.items() if why)


def _rows(findings: Sequence[Finding], key: Callable[[Finding], str]) -> dict[str, Counter[Severity]]:
    tallies: dict[str, Counter[Severity]] = {}
    for finding in findings:
        tallies.setdefault(key(finding), Counter())[finding.severity] += 1
    ranked = sorted(tallies, key=lambda name: -tallies[name].total())
    shown, rest = (ranked, []) if len(ranked) <= _ROWS else (ranked[: _ROWS - 1], ranked[_ROWS - 1 :])
    # The end of a state's name tells more than its start.
    rows = {shorten(one_line(name)[::-1], _WIDEST)[::-1]: tallies[name] for name in shown}
    return rows | ({f"{len(rest):,} others": sum((tallies[name] for name in rest), Counter())} if rest else {})


def table(header: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> str:
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    if not cells:
        return empty + "\n"
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *cells)]
    return "\n".join([style(lines[0], bold=True), *lines[1:]]) + "\n"
