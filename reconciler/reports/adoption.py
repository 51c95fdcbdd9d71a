"""What `adopt` did or would do, for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from click import style

from reconciler.model.adoption import Adopted, Adoption, AdoptionMethod, Assurance, StackChange, Why
from reconciler.model.text import counted, listed, one_line
from reconciler.reports.text import section

_LISTED = 5
_METHODS = {
    AdoptionMethod.ENTRY: "added to existing maps or lists",
    AdoptionMethod.CALL: "added as module calls",
    AdoptionMethod.BLOCK: "added as new resource blocks",
    AdoptionMethod.IMPORT: "declared already",
}
_ASSURANCES = {
    Assurance.VERIFIED: "verified by a plan",
    Assurance.WORKED_OUT: "checked against the code and the state",
    Assurance.COPIED: "modelled on similar code, and not checked (--verify checks it)",
}
_PASSED_OVER = {
    Why.ELSEWHERE: "of another team or repository",
    Why.NO_STACK: "without a likely stack",
    Why.MISSING_STATE: "probably in a state that was not read",
    Why.ACKNOWLEDGED: "acknowledged",
    Why.SCHEDULED: "scheduled for removal",
    Why.DECLINED: "refused in a pull request",
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def render_adoption(adoption: Adoption, *, next_step: str) -> str:
    """Lays out the diff and the outcome. `next_step` is the verb for what --yes would do."""
    pull_requests = [f"{each.outcome:9} {each.url}  {each.branch}" for each in adoption.pull_requests]
    parts = [
        _privileged(adoption),
        "\n".join(map(_diff_line, adoption.diff.splitlines())),
        *("\n".join(_stack(each)) for each in adoption.stacks),
        section("Passed over", _by_reason((e.reason, e.id, e.headline) for e in adoption.passed_over), limit=None),
        _left_out(adoption),
        section("Could not be read or done", adoption.gaps, "red", limit=None),
        section("Pull requests", pull_requests, limit=None),
        "\n".join(_closing(adoption, next_step)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def counted_with_roles(adopted: Sequence[Adopted], noun: str) -> str:
    roles = sum(each.finding.custom_role is not None for each in adopted)
    return counted(len(adopted) - roles, noun) + (f" and {counted(roles, 'custom role')}" if roles else "")


def _privileged(adoption: Adoption) -> str:
    lines = [
        f"{each.headline}, {'last changed' if each.custom_role else 'made'} by "
        f"{each.creator or 'someone unknown'}  {each.id}"
        for each in (adopted.finding for stack in adoption.stacks for adopted in stack.adopted)
        if each.role_can_grant
    ]
    return section("These allow granting roles to others. Check that each is still needed", lines, "red", limit=None)


def _diff_line(line: str) -> str:
    return (
        style(line, bold=True) if line.startswith(("--- ", "+++ ", "=== ")) else style(line, fg=_DIFF_COLOURS[line[0]])
    )


def _stack(stack: StackChange) -> Iterator[str]:
    ways = Counter(each.way for each in stack.adopted)
    where = f"{stack.folder} ({stack.environment})" if stack.environment else stack.folder
    where = f"{stack.repository}: {where}" if stack.repository else where
    yield (
        style(one_line(where), bold=True)
        + ": "
        + ", ".join(f"{ways[way]:,} {_METHODS[way]}" for way in AdoptionMethod if ways[way])
    )
    reasons = Counter(each.remark for each in stack.adopted if each.way is AdoptionMethod.BLOCK)
    lines = [f"{counted(number, 'block')}, because {reason}." for reason, number in reasons.most_common()]
    lines += [
        f"{each.address}: {each.remark}." for each in stack.adopted if each.way is AdoptionMethod.IMPORT and each.remark
    ]
    for assurance, words in _ASSURANCES.items():
        addresses = [each.address for each in stack.adopted if each.assurance is assurance]
        if len(addresses) == len(stack.adopted):
            lines.append(f"{'All' if addresses[1:] else 'It is'} {words}.")
        elif addresses:
            lines.append(f"{words[0].upper()}{words[1:]}: {listed(addresses, _LISTED)}.")
    yield from (f"  {one_line(line)}" for line in (*lines, *stack.notes))
    for command in (each.first for each in stack.adopted if each.first):
        yield style("  Run this before the plan, or Terraform ignores the import: ", fg="yellow") + style(
            command, fg="cyan"
        )


def _left_out(adoption: Adoption) -> str:
    lines = _by_reason((each.reason, each.finding.id, each.finding.headline) for each in adoption.left_out)
    return section("Left out", lines, "yellow", limit=None)


def _by_reason(rows: Iterable[tuple[str, str, str]]) -> list[str]:
    by_reason = defaultdict(list)
    for reason, key, headline in rows:
        by_reason[reason].append(f"  {key}  {headline}")
    lines = []
    for reason, findings in by_reason.items():
        lines += [f"{reason}:", *findings[:_LISTED]]
        lines += [f"  and {len(findings) - _LISTED:,} more (--format json has all)"] * (len(findings) > _LISTED)
    return lines


def _closing(adoption: Adoption, next_step: str) -> Iterator[str]:
    yield from adoption.notes
    if whys := Counter(each.why for each in adoption.passed_over):
        numbers = ", ".join(f"{whys[why]:,} {words}" for why, words in _PASSED_OVER.items() if whys[why])
        yield f"{counted(len(adoption.passed_over), 'finding')} skipped: {numbers}."
    if adoption.waiting:
        yield f"{counted(len(adoption.waiting), 'grant')} in the repository already, and waiting for an apply."
    grants = counted_with_roles([each for stack in adoption.stacks for each in stack.adopted], "grant")
    what = f"{grants} in {counted(len(adoption.stacks), 'stack')}"
    what = f"the removal of {counted(len(adoption.tidied), 'applied import')}" if adoption.tidied else what
    if not adoption.diff:
        text = "Nothing to write."
    elif adoption.written:
        text = f"Wrote {what}."
        text += "" if adoption.tidied else " Each plan must show only imports. After the apply, run `adopt --tidy`."
    elif next_step:
        text = f"Nothing was changed. Add --yes to {next_step} {what}."
    else:
        text = f"Proposed {what}." if not adoption.gaps else f"{counted(len(adoption.pull_requests), 'pull request')}."
    rest = f" {counted(len(adoption.left_out), 'finding')} left out." if adoption.left_out else ""
    yield style(text + rest, fg="green" if adoption.complete else "yellow", bold=True)
