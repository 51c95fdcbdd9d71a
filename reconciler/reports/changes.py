"""What a changing command did or would do, and the journal, for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from click import style

from reconciler.model.changes import Action, Change, ChangeReport, Outcome, Stage
from reconciler.model.text import counted, minute, one_line
from reconciler.reports.text import table

_MEANING = {
    Action.SWAP: "It is deleted, and at once created again under the name in the state. Access is briefly lost.",
    Action.HAND_OVER: "It is deleted so that your apply can create it. Access is lost "
    "until then, or until it is put back.",
    Action.TAG: "A marker is added to its description. Untag it before you import it.",
}
_ENDINGS = {
    Stage.DONE: ("Done", "green"),
    Stage.UNDONE: ("Put back", "yellow"),
    Stage.REFUSED: ("Refused", "red"),
    Stage.ABANDONED: ("Not done", "red"),
    Stage.ATTENTION: ("NEEDS YOUR ATTENTION", "bright_red"),
}
# What these alone hold is what opting in would change, which is what a team reads a dry run for.
_WAITING_GATES = {"opted-in", "notice-and-grace", "reminded"}
_JOURNAL_COLUMNS = ("WHEN", "RUN", "ACTION", "OUTCOME", "FINDING", "WHO", "GRANT", "WHY")


def render_changes(report: ChangeReport) -> str:
    """Lays out each outcome. What is changed comes last, next to the summary and the prompt."""
    held = sorted((each for each in report.outcomes if each.holds), key=_only_waits)
    others = [each for each in report.outcomes if not each.holds]
    paragraphs = [
        *map(_lines, held),
        _ways_past(held),
        *(_lines(each, "Left by an earlier run. ") for each in report.recovered),
        *map(_lines, others),
        [*(style(one_line(problem), fg="red") for problem in report.problems), style(_summary(report), bold=True)],
    ]
    return "\n\n".join(filter(None, map("\n".join, paragraphs))) + "\n"


def render_journal(changes: Sequence[Change]) -> str:
    return table(_JOURNAL_COLUMNS, map(_journal_row, changes), "The journal has no such change.")


def _journal_row(change: Change) -> tuple[str, ...]:
    intent = change.intent
    who = f"{intent.who} (unattended)" if intent.unattended else intent.who
    why = f"{intent.why} {change.detail}" + (f" Reason given: {intent.reason}" if intent.reason else "")
    return (
        minute(change.began),
        intent.run,
        intent.action.label,
        change.stage,
        intent.finding_id,
        who,
        intent.headline,
        why,
    )


def _lines(outcome: Outcome, prefix: str = "") -> Iterator[str]:
    label, colour = _label(outcome)
    title = f"{outcome.action.label} {outcome.finding_id} ({outcome.kind})  {one_line(outcome.headline)}"
    yield f"{style(f'{label}:', fg=colour, bold=True)} {style(title, bold=True)}"
    facts = [outcome.assignment_id, prefix + outcome.detail, _MEANING.get(outcome.action) if outcome.is_ready else None]
    yield from (f"  {one_line(fact)}" for fact in facts if fact)
    for hold in outcome.holds:
        yield f"  - {style(hold.gate, fg='yellow')}: {one_line(hold.why)}"
    if outcome.undo:
        yield f"  {'To undo' if outcome.stage is Stage.DONE else 'If needed'}: {style(outcome.undo, fg='cyan')}"


def _label(outcome: Outcome) -> tuple[str, str]:
    if outcome.needless:
        return "Nothing to do", "green"
    if outcome.stage:
        return _ENDINGS[outcome.stage]
    if outcome.holds:
        return "Waiting" if _only_waits(outcome) else "Blocked", "yellow"
    return "Would do", "cyan"


def _only_waits(outcome: Outcome) -> bool:
    return bool(outcome.holds) and all(hold.gate in _WAITING_GATES for hold in outcome.holds)


def _ways_past(held: Sequence[Outcome]) -> Iterator[str]:
    """The advice for each gate, once for all findings: a backlog would repeat it hundreds of times."""
    ways: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome in held:
        for hold in outcome.holds:
            ways[hold.gate][hold.way_past] += 1
    if ways:
        yield style("What to do about each safety check:", bold=True)
    for gate, advice in ways.items():
        for way, number in advice.most_common():
            yield f"  - {style(gate, fg='yellow')} (blocks {number:,}): {one_line(way)}"


def _summary(report: ChangeReport) -> str:
    held = f"{sum(bool(each.holds) for each in report.outcomes):,} blocked"
    if waiting := sum(map(_only_waits, report.outcomes)):
        held += f" ({waiting:,} only waiting for their date, or to be turned on in the settings)"
    if report.run is None:
        return f"Dry run: {counted(len(report.ready), 'change')} would be made, {held}. Nothing was changed."
    stages = [each.stage for each in report.outcomes if each.stage and not each.needless]
    done = stages.count(Stage.DONE)
    if not report.run:
        return f"{done:,} recorded, {held}. Nothing was changed in Azure."
    return f"Run {report.run}: {done:,} done, {len(stages) - done:,} failed, {held}."
