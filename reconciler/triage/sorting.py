"""Sorts a sheet's decisions into those that still fit their findings and those that do not."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.model import ids
from reconciler.model.findings import Finding, fingerprint
from reconciler.model.ledger import Acknowledgement, Event, Status
from reconciler.model.report import Report
from reconciler.model.settings import ADOPTABLE, CHANGEABLE, Exemption
from reconciler.model.triage import Row
from reconciler.rules.exemptions import is_expired
from reconciler.setup.exemptions import EXEMPTABLE
from reconciler.triage.cells import CellChecker
from reconciler.triage.sheet import Choice, Decision, refusal

_AS_ASKED = {(Choice.ADOPT, Event.ADOPTED), (Choice.REMOVE, Event.GONE), (Choice.EXEMPT, Event.EXEMPTED)}
_FITS = {Choice.ADOPT: ADOPTABLE, Choice.REMOVE: CHANGEABLE, Choice.EXEMPT: EXEMPTABLE}
Chosen = list[tuple[Decision, Finding]]


def row_of(decision: Decision, headline: str, reason: str) -> Row:
    return Row(decision.row, decision.finding_id, decision.choice.value, headline, reason, decision.until)


def sort_out(
    name: str,
    decisions: Sequence[Decision],
    records: StoreSnapshot,
    fresh: Report | None,
    exemptions: Sequence[Exemption],
) -> tuple[dict[Choice, Chosen], list[Row], list[Row]]:
    """The rows to carry out, those that are done already, and those to leave alone.

    `fresh` is a scan of just now, where one can be made. Raises InputError for a row that could never be done.
    """
    current = {each.id: each for each in (*fresh.findings, *fresh.pending)} if fresh else {}
    fully_read = {ids.normalize(each.scope) for each in fresh.scopes if each.complete} if fresh else set()
    exempt = {
        ids.last_segment(each.assignment)
        for each in exemptions
        if each.assignment and not is_expired(each, records.now)
    }
    chosen: dict[Choice, Chosen] = {choice: [] for choice in Choice}
    done, left, problems = list[Row](), list[Row](), []
    cells = CellChecker([*(each.finding for each in records.recorded.values()), *current.values()])
    for decision in decisions:
        if (record := records.recorded.get(decision.finding_id)) is None:
            left.append(row_of(decision, "", "the store has no such finding"))
            continue
        finding, latest = record.finding, current.get(decision.finding_id)
        prints = {decision.fingerprint or fingerprint(finding), *map(fingerprint, filter(None, (finding, latest)))}
        row = partial(row_of, decision, finding.headline)
        is_removal = decision.choice is Choice.REMOVE
        # Where the grant itself has changed, its old cells prove nothing.
        is_outdated = bool(decision.fingerprint) and not cells.has_fingerprint(decision.fingerprint)
        mismatch = None if is_outdated else cells.mismatch(decision.finding_id, decision.cells, needs_all=is_removal)
        if mismatch and mismatch.fits_another:
            problems.append(
                f"row {decision.row}: {mismatch}. Were some columns sorted without the others? Make a new sheet"
            )
        elif finding.kind not in _FITS.get(decision.choice, (finding.kind,)):
            problems.append(f"row {decision.row}: `{decision.choice}` does not fit a finding that is {finding.kind}")
        elif (
            decision.choice is Choice.EXEMPT and ids.last_segment(finding.assignment_id or "") in exempt and not latest
        ):
            done.append(row("it is exempted now"))
        elif decision.choice is Choice.ACK and _is_as_asked(records.acknowledged.get(finding.id), decision):
            done.append(row("it is acknowledged now"))
        elif record.status is Status.RESOLVED and latest is None:
            event = record.ending.event if record.ending else "resolved"
            (done if (decision.choice, event) in _AS_ASKED else left).append(row(f"it is {event} now"))
        elif latest is None and not fully_read.isdisjoint(ids.path_up(ids.normalize(finding.scope))):
            left.append(row("it is no longer such a finding; scan again"))
        elif len(prints) > 1:
            left.append(row("it has changed since the sheet was made"))
        elif mismatch:
            left.append(row(f"{mismatch}; make a new sheet"))
        else:
            chosen[decision.choice].append((decision, finding))
    if problems:
        raise refusal(name, problems)
    return chosen, done, left


def _is_as_asked(noted: Acknowledgement | None, decision: Decision) -> bool:
    """Whether it is acknowledged as the row asks, give or take a day: a duration ends later with each run."""
    if noted is None or decision.until is None:
        return False
    return noted.reason == decision.reason and abs(noted.until - decision.until) < timedelta(days=1)
