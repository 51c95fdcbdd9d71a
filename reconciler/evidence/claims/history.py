"""Remembers what the states have let go of, and which writes Azure refused."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.claims import Claim, ClaimType, Wanted
from reconciler.model.custom_roles import permissions_of
from reconciler.model.ledger import ClaimHistory, Ledger
from reconciler.model.live import Directory, FailedWrite, LiveGrant, Role
from reconciler.model.terms import Terms, terms_decided
from reconciler.model.times import is_later
from reconciler.rules.describe import severity_of
from reconciler.rules.evidence import StateEvidence
from reconciler.rules.exemptions import Exemptions
from reconciler.rules.matching import MatchedReading

_REFUSALS_KEPT = 2000
_LOG_PRECISION = timedelta(minutes=1)


def remember(
    history: ClaimHistory,
    matched: MatchedReading,
    states: StateEvidence,
    wanted_for: timedelta,
    written_at: datetime,
) -> ClaimHistory:
    """Notes the claims that the states have dropped. Equal where nothing has changed, so that nothing is written."""
    live, now = matched.live, matched.live.read_at
    if live.assignments is None or (history.observed_at and is_later(history.observed_at, now, written_at)):
        return history
    current, lineages = history.claims, history.lineages
    dropped: list[Claim] = []
    if states.digest != history.digest:
        current = [claim for claim in states.claims if ids.root_of(claim.grant.scope) == live.target.root]
        lineages = {claim.state: states.lineages[claim.state] for claim in current}
        kept = {(claim.grant, claim.name, claim.holds) for claim in current}
        dropped = [claim for claim in history.claims if (claim.grant, claim.name, claim.holds) not in kept]
    returning = {name for name in {each.state for each in dropped} if _may_return(name, history, states)}
    awaited = (each for each in dropped if each.state in returning and not each.deposed)
    wanted = [*history.wanted, *(Wanted(each.grant, now, each) for each in awaited)]
    still = [each for each in wanted if now - each.since < wanted_for and _is_in_the_way(each, matched)]
    let_go = history.let_go | {held_name for claim in dropped for held_name in _names(claim, matched)}
    if live.target.key == live.target.root:
        let_go &= {assignment.name for assignment in matched.unclaimed}
    after = replace(
        history, digest=states.digest, claims=current, lineages=lineages, wanted=_one_per_grant(still), let_go=let_go
    )
    return history if after == history else replace(after, observed_at=now)


def with_refused_writes(history: ClaimHistory, writes: Iterable[FailedWrite]) -> ClaimHistory:
    """Adds each refused write once. The next reading drops those that ran into a managed assignment."""
    fresh = [write for write in writes if write.rejected_name not in history.refusals]
    if not fresh:
        return history
    wanted = [*history.wanted, *(Wanted(write.grant, write.at, caller=write.caller) for write in fresh)]
    refusals = (*history.refusals, *(write.rejected_name for write in fresh))[-_REFUSALS_KEPT:]
    return replace(history, wanted=_one_per_grant(wanted), refusals=refusals)


def with_names(history: ClaimHistory, matched: MatchedReading, directory: Directory) -> ClaimHistory:
    live = matched.live
    if live.assignments is None:
        return history
    principals = {each.grant.principal for each in (*matched.judged, *(live.eligibilities or ()))}
    is_whole = live.target.key == live.target.root and not live.gaps
    kept = {key: name for key, name in history.names.items() if key in principals or not is_whole}
    known = {key: directory.known[key].name for key in principals if key in directory.known}
    return replace(history, names=kept | {key: name for key, name in known.items() if name})


def with_exempted(
    history: ClaimHistory, matched: MatchedReading, exemptions: Exemptions, ledger: Ledger, roles: Mapping[str, Role]
) -> ClaimHistory:
    """An exemption that was typed, or written by an earlier release, covers its assignment as it was last reported."""
    live = matched.live
    if live.assignments is None or not (exemptions or history.exempted):
        return history
    listed: list[LiveGrant] = [*matched.unclaimed, *matched.eligible.values()]
    holders = {ids.last_segment(each.id): each for each in listed}
    exempt = set(filter(exemptions.name_without_terms, {*holders, *history.exempted}))
    custom = {
        name: allowed
        for name in filter(exemptions.name_without_permissions, holders)
        if (allowed := permissions_of(roles.get(holders[name].grant.role))) is not None
    }
    exempt |= custom.keys()
    is_whole = live.target.key == live.target.root and not live.gaps
    kept = {name: each for name, each in history.exempted.items() if name in exempt or name in holders or not is_whole}
    if new := exempt - kept.keys():
        findings = (each.finding for each in ledger.records.values())
        reported = {ids.last_segment(each.assignment_id or ""): each for each in findings}
        for name in new:
            kept[name] = terms_decided(reported[name]) if name in reported else _terms(holders[name], matched, roles)
    kept |= {
        name: replace(kept[name], permissions=each) for name, each in custom.items() if kept[name].permissions is None
    }
    return replace(history, exempted=kept)


def _terms(holder: LiveGrant, matched: MatchedReading, roles: Mapping[str, Role]) -> Terms:
    return replace(matched.terms_of(holder), severity=severity_of(roles.get(holder.grant.role), holder.grant.scope))


def _may_return(state: str, history: ClaimHistory, states: StateEvidence) -> bool:
    """No apply will come from a state that was forgotten or left out. One that has moved keeps its lineage."""
    lineage = history.lineages.get(state)
    return state in states.lineages or bool(lineage and lineage in states.lineages.values())


def _is_in_the_way(wanted: Wanted, matched: MatchedReading) -> bool:
    """Whether an unmanaged holder has the grant. Where this reading cannot tell, it is taken to."""
    live, holds = matched.live, wanted.claim.holds if wanted.claim else ClaimType.ASSIGNMENT
    if not live.target.judges(wanted.grant.scope) or (holds is ClaimType.ELIGIBILITY and live.eligibilities is None):
        return True
    # A refusal that came after this reading began is about a holder that the reading may not show.
    if wanted.since > live.read_at:
        return True
    holder = matched.holder_of(wanted.grant, holds)
    if holder is None or holder.id in matched.owners:
        return False
    # What was made after a refusal is not what the write ran into.
    return wanted.claim is not None or holder.created_on is None or holder.created_on <= wanted.since + _LOG_PRECISION


def _names(claim: Claim, matched: MatchedReading) -> list[str]:
    holder = matched.by_grant.get(claim.grant) if claim.holds is ClaimType.ACTIVE_SCHEDULE else None
    return [holder.name if holder else claim.name]


def _one_per_grant(wanted: Iterable[Wanted]) -> tuple[Wanted, ...]:
    """A dropped claim knows its address, so it wins over a refused write."""
    ranked = sorted(wanted, key=lambda each: (each.claim is not None, each.since))
    chosen = {(each.grant, bool(each.claim and each.claim.holds is ClaimType.ELIGIBILITY)): each for each in ranked}
    return tuple(chosen[key] for key in sorted(chosen))
