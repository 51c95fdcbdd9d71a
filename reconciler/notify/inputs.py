"""All that alerts are made from, read from the store once for all channels."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from reconciler.model.alerts import Notice
from reconciler.model.changes import Change, PlannedRemoval
from reconciler.model.coverage import Gap
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.ledger import Acknowledgement, PrivilegedGrant, Record
from reconciler.model.live import Contact
from reconciler.model.removals import ScheduledRemoval
from reconciler.model.teams import TeamFinder
from reconciler.notify.exemption_notices import Expiry


class AlertInputs(Struct, frozen=True, kw_only=True):
    now: datetime
    records: Mapping[str, Record]
    acknowledged: Mapping[str, Acknowledgement]
    hierarchy: Hierarchy
    teams: TeamFinder
    # By finding id: how it is wider than when it was acknowledged.
    outgrown: Mapping[str, str] = {}
    trouble: Sequence[Notice] = ()
    changes: Sequence[Change] = ()
    # Removals whose cover has gone since.
    uncovered: Sequence[Change] = ()
    cover_returns: Mapping[str, int] = {}
    planned: Mapping[str, PlannedRemoval] = {}
    scheduled: Mapping[str, ScheduledRemoval] = {}
    # The first scan is still under way, and its backlog is to be one summary.
    is_scanning: bool = False
    never_scanned: bool = False
    # A document could not be read, so what is absent here may only be out of sight.
    is_partial: bool = False
    store: str = ""
    privileged: Sequence[PrivilegedGrant] = ()
    # Why the findings may not be all.
    gaps: Sequence[Gap] = ()
    expiries: Sequence[Expiry] = ()
    # By finding id: the creators to mention.
    creators: Mapping[str, Contact] = {}
