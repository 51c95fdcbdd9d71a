"""What `triage` did or would do, for a terminal."""

from collections.abc import Sequence

from click import style

from reconciler.model.adoption import Adoption
from reconciler.model.changes import Stage
from reconciler.model.text import last_moment, one_line
from reconciler.model.triage import Row, Triage
from reconciler.reports.adoption import render_adoption
from reconciler.reports.changes import render_changes


def render_triage(result: Triage) -> str:
    """Lays out each kind of decision. Removals come last, next to the closing line."""
    parts = [
        _titled("Adopt", _adoption(result.adoption) if result.adoption else ""),
        _titled("Exempt", _rows(result.exempted)),
        _titled("Acknowledge", _rows(result.acknowledged)),
        _titled("Remove later", render_changes(result.scheduled) if result.scheduled else ""),
        _titled("Remove", render_changes(result.removal) if result.removal else ""),
        _titled("Left alone", _rows(result.left_alone, with_decision=True)),
    ]
    return "".join(parts) + style(_closing(result), fg="green" if result.complete else "yellow", bold=True) + "\n"


def _adoption(adoption: Adoption) -> str:
    text = render_adoption(adoption, next_step="write")
    # The reasons are worded for `adopt`. Without ids, it would also take the rows that have no decision.
    if any("--into" in each.reason for each in adoption.left_out):
        text += "`triage` has no --into. Add it to `rbac-reconciler adopt ID... --repo DIR`, with the ids above.\n"
    return text


def _titled(title: str, text: str) -> str:
    return f"{style(f'== {title} ==', bold=True)}\n{text}\n" if text else ""


def _rows(rows: Sequence[Row], *, with_decision: bool = False) -> str:
    def line(row: Row) -> str:
        note = (
            f" (was to {row.decision})" if with_decision else f" (until {last_moment(row.until)})" if row.until else ""
        )
        return one_line(f"row {row.row:<4} {row.finding_id}  {row.headline}{note}: {row.reason}")

    return "".join(f"{line(each)}\n" for each in rows)


def _closing(result: Triage) -> str:
    outcomes = result.removal.outcomes if result.removal else []
    removed = sum(each.stage is Stage.DONE or each.is_ready for each in outcomes)
    adopted = sum(len(each.adopted) for each in result.adoption.stacks) if result.adoption else 0
    later = result.scheduled.outcomes if result.scheduled else []
    counts = {
        "adopted": adopted,
        "removed": removed,
        "scheduled for removal": sum(not each.holds for each in later),
        "exempted": len(result.exempted),
        "acknowledged": len(result.acknowledged),
        "done already": len(result.done_already) + (len(result.adoption.waiting) if result.adoption else 0),
        "not done": len(result.left_alone)
        + sum(bool(each.holds) for each in later)
        + len(outcomes)
        - removed
        + (len(result.adoption.left_out) if result.adoption else 0),
    }
    if not (summary := ", ".join(f"{number:,} {what}" for what, number in counts.items() if number)):
        return "No row has a decision. Fill in adopt, remove, ack or exempt."
    return f"Done: {summary}." if result.done else f"With --yes: {summary}. Nothing was changed."
