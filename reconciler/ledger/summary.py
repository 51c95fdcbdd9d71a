"""Adds up the verdicts of many targets into one report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime

from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.completeness import sorted_out
from reconciler.model.coverage import INHERITED, Coverage, Gap
from reconciler.model.exemption_names import ExemptionNames, place_of
from reconciler.model.findings import Finding, worst_first
from reconciler.model.ledger import ROLES, Acknowledgement, Day, Ledger
from reconciler.model.removals import ScheduledRemoval
from reconciler.model.report import Counts, Quota, Report, TeamShare
from reconciler.model.settings import LOWEST_LIMIT, NO_TEAM, USUAL_LIMIT, Exemption, Settings, StateSettings
from reconciler.model.states import StateRecord, StateStatus
from reconciler.model.text import listed
from reconciler.rules.exemptions import is_expired

_GROUP_LIMIT = 500
_EXCLUDED = "exclude_scopes leaves it out"
# Nobody takes these for a state, so it is no news that they are not.
_CODE = (".tf", ".tf.json", ".tofu", ".tfvars", ".tfvars.json", ".tfbackend", ".hcl")


def summarise(
    command: str,
    now: datetime,
    settings: Settings,
    *,
    scopes: Sequence[Coverage],
    findings: Iterable[Finding],
    states: Sequence[StateRecord],
    gaps: Iterable[Gap] = (),
    not_read: Iterable[Gap] = (),
    left_out: Iterable[str] = (),
    asked: Sequence[str] = (),
    patterns: StateSettings | None = None,
    names: ExemptionNames | None = None,
) -> Report:
    """Builds the report of a scan or of the store. `asked` is the scopes that were named, if any."""
    ordered = worst_first(findings)
    pending = [finding for finding in ordered if finding.pending]
    unread = {*not_read, *(gap for scope in scopes for gap in scope.not_read)}
    unread |= {Gap(root, _EXCLUDED) for root in left_out}
    all_gaps, mentioned = sorted_out({*gaps, *(gap for scope in scopes for gap in scope.gaps)}, unread)
    owned: Counter[str] = Counter()
    for scope in scopes:
        owned.update(scope.owned_elsewhere)
    return Report(
        command=command,
        generated_at=now,
        complete=not all_gaps,
        counts=Counts(
            assignments=sum(scope.assignments for scope in scopes),
            managed=sum(scope.managed for scope in scopes),
            owned_elsewhere=dict(owned.most_common()),
            pending=len(pending),
        ),
        findings=[finding for finding in ordered if not finding.pending],
        pending=pending,
        gaps=all_gaps,
        not_read=mentioned,
        narrowed_to=_narrowing(asked, scopes, mentioned, patterns or settings.states),
        notes=[
            *dict.fromkeys(note for scope in scopes for note in scope.notes),
            *dict.fromkeys(each.missing_state for each in ordered if each.missing_state),
            *_state_notes(states),
            *_exemption_notes(
                settings,
                scopes,
                names or ExemptionNames(scopes, ()),
                now,
                complete=not all_gaps,
            ),
        ],
        scopes=list(scopes),
        states=[each for each in states if each.status is not StateStatus.SKIPPED or not each.name.endswith(_CODE)],
        quotas=quotas(scopes, settings),
        portal=settings.links.portal,
        teams=_team_shares(scopes, settings),
    )


def with_history(
    report: Report,
    ledgers: Sequence[Ledger],
    first_seen: dict[str, datetime],
    noted: dict[str, Acknowledgement],
    scheduled: dict[str, ScheduledRemoval],
) -> Report:
    until = {key: each.until for key, each in noted.items()}
    days = _trend(ledgers)
    partial = sorted({day for ledger in ledgers for day in _partial_days(ledger, [each.day for each in days])})
    return replace(
        report,
        trend=days,
        partial_days=partial,
        first_seen=first_seen,
        acknowledged_until=until,
        acknowledged=noted,
        scheduled=scheduled,
    )


def quotas(scopes: Iterable[Coverage], settings: Settings) -> list[Quota]:
    found = []
    for scope in scopes:
        normalized = ids.normalize(scope.scope)
        if scope.assignments and (ids.is_subscription(normalized) or ids.is_management_group(normalized)):
            limit = settings.assignment_limit if ids.is_subscription(normalized) else _GROUP_LIMIT
            is_assumed = limit == LOWEST_LIMIT
            limit = USUAL_LIMIT if is_assumed and scope.assignments > limit else limit
            found.append(
                Quota(
                    scope.scope, scope.assignments, limit, scope.reclaimable, scope.root_name, scope.savings, is_assumed
                )
            )
    return sorted(found, key=lambda quota: (not quota.is_filling_up, -quota.share, quota.scope))


def _team_shares(scopes: Sequence[Coverage], settings: Settings) -> list[TeamShare]:
    assignments, owned = Counter[str](), Counter[str]()
    for team, share in (each for scope in scopes for each in scope.teams.items()):
        assignments[team] += share.assignments
        owned[team] += share.owned
    teams = sorted({*assignments, *settings.team_names}, key=lambda each: (each == NO_TEAM, each))
    # Until a scan has run with the teams, nothing is known of their shares.
    return [TeamShare(team, assignments[team], owned[team]) for team in teams] if assignments else []


def _trend(ledgers: Sequence[Ledger]) -> list[Day]:
    """The totals of each day. A root that was not scanned on a day counts as it last stood."""
    by_day: dict[date, dict[str, Day]] = {}
    for ledger in ledgers:
        for day in ledger.history:
            by_day.setdefault(day.day, {})[ledger.root] = day
    latest: dict[str, Day] = {}
    days = []
    for when in sorted(by_day):
        latest |= by_day[when]
        totals = (sum(getattr(each, name) for each in latest.values()) for name in ("open", "managed", "assignments"))
        days.append(Day(when, *totals))
    return days


def _partial_days(ledger: Ledger, days: Sequence[date]) -> Iterator[date]:
    """The days on which this root was not read as a whole."""
    read = {each.day for each in ledger.history}
    for day in () if ledger.root == ROLES else days:
        if day in ledger.partial_days or not read:
            yield day
        elif day < ledger.history[0].day:
            # One that came later with no finding would have added none.
            yield from [day] if ledger.history[0].open else []
        elif day not in read and ids.is_subscription(ledger.root):
            yield day


def _narrowing(
    asked: Sequence[str], scopes: Sequence[Coverage], not_read: Sequence[Gap], patterns: StateSettings
) -> str | None:
    names = {ids.normalize(each.scope): each.root_name for each in scopes}
    places = [ids.short_scope(each, names.get(ids.normalize(each))) for each in asked]
    is_from_files = any(each.from_files for each in scopes)
    is_uninherited = any(each.subject == INHERITED for each in not_read) or (is_from_files and asked)
    excluded = [ids.short_scope(each.subject) for each in not_read if each.reason == _EXCLUDED]
    parts = (
        listed(places) or ("the exported files" if is_from_files else ""),
        f"without {INHERITED}" if is_uninherited else "",
        f"without {listed(excluded)}" if excluded else "",
        f"only the states {listed(list(patterns.include))}" if patterns.include else "",
        f"without the states {listed(list(patterns.exclude))}" if patterns.exclude else "",
    )
    return ", ".join(filter(None, parts)) or None


def _state_notes(states: Sequence[StateRecord]) -> list[str]:
    notes = [
        f"{each.name} is an older copy of {each.copy_of} (same lineage). If it was split off, list it in states.split."
        for each in states
        if each.copy_of
    ]
    notes += [
        f"{each.name}: {each.suspect}. Changes are blocked until you run `rbac-reconciler states accept`."
        for each in states
        if each.suspect
    ]
    notes += [
        f"{each.name} is empty, and is treated as a new state."
        for each in states
        if each.status is StateStatus.STARTING
    ]
    return notes


def _exemption_notes(
    settings: Settings, scopes: Sequence[Coverage], names: ExemptionNames, now: datetime, *, complete: bool
) -> list[str]:
    used = {label for scope in scopes for label in scope.exemptions_used}
    read, notes = {ids.normalize(each.scope) for each in scopes}, []
    for exemption in settings.exemptions:
        if is_expired(exemption, now):
            notes.append(
                f"The exemption for {names.of(exemption)} expired on {exemption.expires} ({exemption.reason})."
            )
        elif scopes and all(exemption.role in scope.unknown_roles for scope in scopes):
            near = next(filter(None, (scope.unknown_roles[exemption.role or ""] for scope in scopes)), None)
            hint = f" Did you mean {near!r}?" if near else ""
            notes.append(
                f"The exemption for {names.of(exemption)} protects nothing: no known role has that name.{hint}"
            )
        elif complete and exemption.label not in used and _was_in_reach(exemption, read):
            notes.append(f"The exemption for {names.of(exemption)} is unused in these scopes ({exemption.reason}).")
    return notes


def _was_in_reach(exemption: Exemption, read: set[str]) -> bool:
    where = place_of(exemption)
    return not where or not read.isdisjoint(ids.path_up(ids.normalize(where)))
