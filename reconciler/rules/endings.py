"""Says what has become of a finding that a scan no longer gives."""

from reconciler.model import ids
from reconciler.model.findings import Finding, Kind
from reconciler.model.ledger import Ending, Event
from reconciler.model.live import LiveGrant
from reconciler.model.settings import CHANGEABLE
from reconciler.rules.assessment import Assessments
from reconciler.rules.describe import placed
from reconciler.rules.matching import MatchedReading


def ending_of(finding: Finding, grants: Assessments) -> Ending:
    holder = _holder_of(finding, grants.matched)
    if holder is None:
        return _without_its_holder(finding, grants.matched)
    assessment = grants.of(holder)
    if claims := assessment.claims:
        if finding.kind in CHANGEABLE and finding.kind is not Kind.ORPHANED:
            return Ending(Event.ADOPTED, f"{placed(claims[0])} manages it now.")
        return Ending(Event.MENDED, f"It agrees with {placed(claims[0])} again.")
    owner = assessment.ownership.owner
    if owner and owner.exemption:
        return Ending(
            Event.EXEMPTED, f"It is still in place, and exempt: {owner.exemption.in_words}", owner.exemption.approved_by
        )
    if owner:
        return Ending(Event.OWNED_ELSEWHERE, f"It is still in place, and belongs to {owner.label}.")
    return Ending(Event.MENDED, "It is a finding of another kind now.")


def _holder_of(finding: Finding, matched: MatchedReading) -> LiveGrant | None:
    if not finding.assignment_id:
        return None
    if ids.is_assignment(finding.assignment_id):
        return matched.named(ids.last_segment(finding.assignment_id), finding.grant.scope)
    return matched.eligible.get(finding.grant) or matched.scheduled.get(finding.grant)


def _without_its_holder(finding: Finding, matched: MatchedReading) -> Ending:
    successor = matched.by_grant.get(finding.grant) or matched.eligible.get(finding.grant)
    claims = matched.owners.get(successor.id) if successor else None
    if claims:
        return Ending(Event.MENDED, f"{placed(claims[0])} now gives this access with its own assignment.")
    if finding.assignment_id:
        return Ending(Event.GONE, f"It is no longer in {'the exports' if matched.live.from_files else 'Azure'}.")
    return Ending(Event.MENDED, "It is no longer in any Terraform state.")
