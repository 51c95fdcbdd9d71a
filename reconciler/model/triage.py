"""What `triage` does, or would do, with a spreadsheet."""

from datetime import datetime

from msgspec import Struct

from reconciler.model.adoption import Adoption
from reconciler.model.changes import ChangeReport


class Row(Struct, frozen=True):
    """One row of the spreadsheet, as the result lists it."""

    row: int
    finding_id: str
    decision: str
    headline: str
    # The person's, or why the row was passed over.
    reason: str
    until: datetime | None = None


class Triage(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    done: bool = False
    exempted: list[Row] = []
    acknowledged: list[Row] = []
    adoption: Adoption | None = None
    removal: ChangeReport | None = None
    done_already: list[Row] = []
    left_alone: list[Row] = []
    # For rows that say `remove` with an `until`.
    scheduled: ChangeReport | None = None

    @property
    def complete(self) -> bool:
        removal, scheduled = self.removal or ChangeReport(), self.scheduled or ChangeReport()
        outcomes = (*removal.outcomes, *removal.recovered, *scheduled.outcomes)
        is_refused = removal.problems or any(each.is_refusal for each in outcomes)
        return not (self.left_alone or is_refused) and (self.adoption is None or self.adoption.complete)
