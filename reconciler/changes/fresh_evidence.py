"""Reads again, just before a change, everything that its finding rests on."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from reconciler.azure.reader import held_by
from reconciler.azure.writer import Writer
from reconciler.changes.examinations import Examiner
from reconciler.changes.proposal import FreshEvidence, Proposal, opt_in_for, successor_for
from reconciler.changes.proposer import roots_of, state_gaps, states_bearing_on
from reconciler.evidence.live.from_azure import AzureLive, unstated_in
from reconciler.ledger.acknowledgements import by_finding_and_grant, holding_back, keeping
from reconciler.model import ids, roles
from reconciler.model.changes import Action
from reconciler.model.claims import Claim
from reconciler.model.coverage import Gap
from reconciler.model.errors import ReadError
from reconciler.model.findings import Finding, Kind
from reconciler.model.hierarchy import groups_among
from reconciler.model.live import Assignment, Directory
from reconciler.model.principal_types import SERVICE_PRINCIPAL, USER, base_type


def with_fresh_evidence(proposal: Proposal, examiner: Examiner, writer: Writer) -> Proposal:
    if not examiner.gatherer.index.sources:
        return replace(proposal, gaps=(Gap("the states", "no source is known: give --state"),))
    try:
        return _freshened(proposal, examiner, writer)
    except ReadError as error:
        return replace(proposal, gaps=(Gap("Azure", str(error), error.transient),))


def _freshened(proposal: Proposal, examiner: Examiner, writer: Writer) -> Proposal:
    gatherer, azure = examiner.gatherer, examiner.azure
    recorded, store = proposal.record.finding, gatherer.store
    assignment_id = recorded.assignment_id or ""
    name = ids.last_segment(assignment_id)
    if azure.reader.assignment(assignment_id) is None:
        return replace(proposal, gaps=(), fresh=FreshEvidence(assignment=None))
    callers = (azure.reader.api.caller().oid.lower(), writer.api.caller().oid.lower())
    needs_creating = proposal.action in (Action.SWAP, Action.HAND_OVER)
    doubt_of_creating = doubt_of_granting(writer, recorded.role_id, recorded.scope) if needs_creating else None
    can_grant = proposal.unattended and proposal.action.removes and _can_grant(azure, recorded)
    spared = (*proposal.settings.own_principals, *proposal.settings.changes.protected_principals * proposal.unattended)
    members = _members_among((*callers, *spared), recorded, azure)

    examination = examiner.of(recorded, callers)
    verdict, finding, live = examination.assessed.verdict, examination.finding_about(recorded), examination.matched.live
    claims = examination.readings.states.claims_in([recorded.root])
    is_orphan = recorded.kind is Kind.ORPHANED
    doubt_of_deletion = (
        _doubt_of_deletion(azure, examination.readings.directory, recorded.principal_id) if is_orphan else None
    )

    # The look-ups above can take minutes, so what decides is read last, as near to the write as can be.
    roots = roots_of(finding or recorded)
    view = gatherer.index.refresh(roots)
    acknowledged, kept = store.acknowledgements.read(), store.kept.read()
    latest = store.ledger(recorded.root).read().records.get(recorded.id) if proposal.unattended else None
    proposal = _placed_afresh(proposal, azure)
    cover = _read_cover(azure, finding)
    assignment = azure.reader.assignment(assignment_id)

    bearing, now = states_bearing_on(finding or recorded, view), gatherer.clock()
    # Whatever clock this run was given, nothing falls due before Azure says so.
    now = min(now, azure.reader.api.clock.latest or now)
    gaps = [
        *verdict.coverage.gaps,
        *unstated_in(filter(None, (assignment, cover)), recorded.scope),
        *state_gaps(view, bearing),
    ]
    if not view.claims_the_same(examination.readings.states, roots):
        gaps.append(Gap("the states", "a state changed during the final check", transient=True))
    all_claims = (*view.claims_in(roots), *view.claims_in(roots, copies=True))
    return replace(
        proposal,
        now=now,
        gaps=tuple(dict.fromkeys(gaps)),
        states=bearing,
        acknowledgement=holding_back(recorded, by_finding_and_grant(acknowledged, now), now),
        kept=keeping(proposal.record, by_finding_and_grant(kept, now), now),
        fresh=FreshEvidence(
            assignment=assignment,
            finding=finding,
            ending=verdict.endings.get(recorded.id),
            cover_holds=bool(cover and assignment and examination.matched.gives_access_of(cover, assignment)),
            successor=_successor(finding, assignment, claims) if proposal.action is Action.SWAP else None,
            claim=next((each for each in all_claims if each.name == name), None),
            once_claimed=name in examination.history.let_go,
            role_can_grant=can_grant,
            callers=callers,
            members=members,
            scheduled=latest.scheduled if latest else None,
            doubt_of_deletion=doubt_of_deletion,
            doubt_of_creating=f"{live.read_only}, so a change could not be undone"
            if live.read_only
            else doubt_of_creating,
        ),
    )


def _placed_afresh(proposal: Proposal, azure: AzureLive) -> Proposal:
    """A subscription may have left its management group since the scan."""
    scope, settings = proposal.finding.scope, proposal.settings
    opt_in = opt_in_for(proposal.action, settings) if proposal.unattended else None
    is_named = proposal.finding.root in (ids.root_of(ids.normalize(each)) for each in settings.scopes)
    excluded = settings.exclude_scopes if opt_in and not is_named else ()
    hierarchy, gaps = azure.hierarchy(groups_among((*proposal.scopes, *(opt_in.scopes if opt_in else ()), *excluded)))
    is_in_scope = not proposal.scopes or hierarchy.within(scope, proposal.scopes)
    is_opted_in, is_excluded = not opt_in or hierarchy.within(scope, opt_in.scopes), hierarchy.within(scope, excluded)
    if gaps and None in (is_in_scope, is_opted_in, is_excluded):
        raise ReadError(str(gaps[0]), status=0 if gaps[0].transient else 403)
    return replace(
        proposal,
        is_in_scope=proposal.is_in_scope and bool(is_in_scope),
        is_opted_in=proposal.is_opted_in and bool(is_opted_in) and not is_excluded,
    )


def _members_among(principals: Iterable[str], finding: Finding, azure: AzureLive) -> frozenset[str] | None:
    """Those that have a group's grant as its members. Graph does not show hidden members, and ARM needs no Graph."""
    if finding.kind is Kind.ORPHANED or base_type(finding.principal_type) in (USER, SERVICE_PRINCIPAL):
        return frozenset()
    asked = sorted(set(principals) - {"", finding.principal_id})
    known = azure.directory(asked)[0].known

    def is_member(principal: str) -> bool | None:
        by_graph = by_arm = None
        with suppress(ReadError):
            if azure.graph and principal in known:
                groups = azure.graph.people.groups_of(principal, known[principal].type)
                by_graph = None if groups is None else finding.principal_id in groups
        with suppress(ReadError):
            held = azure.reader.assignments(finding.scope, held_by(principal))
            by_arm = any(each.grant.principal == finding.principal_id for each in held)
        return by_arm if by_graph is None else by_graph or bool(by_arm)

    answers = {principal: is_member(principal) for principal in asked}
    return None if None in answers.values() else frozenset(key for key, answer in answers.items() if answer)


def _read_cover(azure: AzureLive, finding: Finding | None) -> Assignment | None:
    related = finding.related if finding else None
    return azure.reader.assignment(related.id) if related and related.relation == "cover" and related.id else None


def _successor(finding: Finding | None, duplicate: Assignment | None, claims: Iterable[Claim]) -> Assignment | None:
    if finding is None or duplicate is None:
        return None
    twins = (each for each in claims if each.grant == duplicate.grant and (each.address, each.state) in finding.claims)
    return next((successor_for(claim, duplicate) for claim in twins if not claim.deposed), None)


def _can_grant(azure: AzureLive, finding: Finding) -> bool:
    """A custom role may have been widened since its definition was looked up."""
    if finding.role_id in roles.WELL_KNOWN:
        return bool(roles.WELL_KNOWN[finding.role_id].can_grant)
    return azure.reader.role(ids.role_id_at(finding.scope, finding.role_id)).can_grant is not False


def doubt_of_granting(writer: Writer, role: str, scope: str) -> str | None:
    try:
        return None if writer.may_grant(role, scope) else "the identity could not create it again"
    except ReadError as error:
        return f"it is not known whether the identity could create it again ({error})"


def _doubt_of_deletion(azure: AzureLive, directory: Directory, principal: str) -> str | None:
    if azure.graph is None or directory.problem:
        return f"the directory could not confirm the deletion: {directory.problem}"
    try:
        if azure.graph.exists(principal):
            return "its principal still exists in the directory"
        is_recoverable = azure.graph.is_recoverable(principal)
    except ReadError as error:
        return f"the directory's deleted items could not be read ({error})"
    return "its principal is among the deleted items, and can be restored" if is_recoverable else None
