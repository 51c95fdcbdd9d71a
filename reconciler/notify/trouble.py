"""The reconciler's own trouble, as notices."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from reconciler.ledger.summary import quotas
from reconciler.ledger.watch import LedgerHealth
from reconciler.model import ids, shell
from reconciler.model.alerts import Notice
from reconciler.model.changes import Change, PlannedRemoval
from reconciler.model.coverage import Coverage, Gap
from reconciler.model.settings import Settings
from reconciler.model.states import StateRecord
from reconciler.model.text import minute, span
from reconciler.rules.pending import LONGEST_APPLY

# A full scan is worked off in minutes, and is given this long before what it has not reached counts as trouble.
_SCAN_TAKES = timedelta(minutes=30)


def is_scanning(health: LedgerHealth, now: datetime) -> bool:
    return bool(health.unscanned) and health.planned_at is not None and now - health.planned_at < _SCAN_TAKES


def of_scans(health: LedgerHealth, damaged: Sequence[Gap], now: datetime, store: str) -> Iterator[Notice]:
    doctor = shell.own_command(store, "doctor")
    if health.overdue and health.oldest:
        text = f"New drift may go unreported: {health.overdue.reason}."
        yield Notice(("overdue",), "The scan is overdue", text, doctor, urgent=True)
    for gap in (*damaged, *health.partial):
        key = f"partial {gap if gap.subject == 'the store' else gap.subject}"
        yield Notice(
            (key,),
            "A scan is partial",
            f"{gap}. Until that is fixed, no finding there is resolved and nothing there is changed.",
            doctor,
        )
    if health.planned_at and not is_scanning(health, now):
        for target in health.unscanned:
            yield Notice(
                (f"partial {target.scope}",), "A scan is partial", f"{target.scope} has not been scanned.", doctor
            )


def of_states(states: Sequence[StateRecord], now: datetime, store: str) -> Iterator[Notice]:
    for state in states:
        if (lock := state.lock) and lock.is_dated and now - lock.since >= LONGEST_APPLY:
            by = f" by {lock.who}" if lock.who else ""
            text = (
                f"{state.name} has been locked{by} since {minute(lock.since)}, for {span(now - lock.since)}. "
                "It blocks applies, and changes in the scopes that it manages. If its run has died, unlock it."
            )
            unlock = shell.bash("terraform", "force-unlock", lock.id) if ids.GUID.fullmatch(lock.id) else None
            yield Notice((f"lock {state.location} {lock.since}",), "A state lock is stuck", text, unlock)
        if state.suspect:
            text = (
                f"{state.name}: {state.suspect}. Nothing is changed in its scopes until "
                "you run `rbac-reconciler states accept`."
            )
            accept = shell.own_command(store, "states", "accept", state.name)
            yield Notice((f"suspect {state.location}",), "A state was rolled back or replaced", text, accept)


def of_harms(harms: Sequence[Change], store: str) -> Iterator[Notice]:
    for harm in harms:
        text = (
            f"The {harm.intent.action.label} of {harm.intent.headline} may have cost "
            "access, so nothing more is changed. "
            "Find out why it failed. Then restore it, or leave it as it is and run:"
        )
        yield Notice(
            (f"harm {harm.id}",), "Changes have stopped", text, shell.own_command(store, "changes", "resume"), True
        )


def of_channels(failures: Sequence[Gap], store: str) -> Iterator[Notice]:
    for gap in failures:
        test = shell.own_command(store, "notify", "--test")
        yield Notice((gap.subject,), "Alerts are not getting through", f"{gap}.", test, urgent=True)


def of_quotas(scopes: Sequence[Coverage], settings: Settings, store: str) -> Iterator[Notice]:
    for quota in quotas(scopes, settings):
        if quota.reaches(settings.alerts.quota_warning):
            text = (
                f"The {quota.place} has {quota.used:,} of {quota.limit:,} role assignments. At the limit, every new "
                f"one fails. {quota.reclaimable:,} are redundant or orphaned, and could be removed."
            )
            text = " ".join((text, *quota.causes))
            words = ("remove", "--kind", "redundant", "--kind", "orphaned", "--scope", quota.scope)
            command = shell.own_command(store, *words) if quota.reclaimable else None
            yield Notice((f"quota {quota.scope.lower()}",), "The limit of assignments is near", text, command)


def of_surges(planned: Mapping[str, PlannedRemoval], store: str) -> Iterator[Notice]:
    for surge in sorted({each.surge for each in planned.values() if each.surge}):
        text = f"{surge}. None is removed there: so many at once usually means that a state is missing."
        yield Notice((f"surge {surge}",), "Removals are blocked", text, shell.own_command(store, "remediate"), True)
