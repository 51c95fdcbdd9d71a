"""Says when it is too early to call something a finding."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from reconciler.model.claims import Claim
from reconciler.model.ids import Grant
from reconciler.model.states import Lock
from reconciler.model.text import span
from reconciler.rules.evidence import Evidence

# Terraform's leases are infinite, so a crashed apply would otherwise hold findings back for ever.
LONGEST_APPLY = timedelta(hours=2)
# The lock's time is from the runner's clock, and the assignment's from Azure's.
_CLOCK_SKEW = timedelta(minutes=1)
_FURTHEST_AHEAD = timedelta(minutes=15)


def why_pending(
    grant: Grant,
    written: datetime | None,
    claims: Sequence[Claim],
    evidence: Evidence,
    settle: timedelta,
    now: datetime,
) -> str | None:
    """`written` is when Azure's side was made. `claims` are those that an apply under way may be changing."""
    if grant in evidence.in_flux:
        return "its state changed while Azure was being read"
    return why_unsettled(written, {claim.state for claim in claims}, evidence.states.locks, settle, now)


def why_unsettled(
    written: datetime | None, states: Collection[str], locks: Mapping[str, Lock], settle: timedelta, now: datetime
) -> str | None:
    if written and written - now > _FURTHEST_AHEAD:
        # One of the two clocks is wrong, and waiting for the other could take for ever.
        written = None
    if written and now - written < settle:
        return f"it is less than {span(settle)} old" if settle else "it was made while Azure was being read"
    for state, lock in locks.items():
        if written and not lock.is_dated and now - written < LONGEST_APPLY:
            return f"it may have been made by the run that has locked {state}"
        if not lock.may_change_azure or abs(now - lock.since) >= LONGEST_APPLY:
            continue
        if written and written >= lock.since - _CLOCK_SKEW:
            return f"it was made during an apply that still locks {state}"
        if state in states:
            return f"an apply still locks {state}"
    return None
