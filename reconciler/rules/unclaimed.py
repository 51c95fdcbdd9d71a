"""Judges a holder that no state owns. The first kind that fits is its finding."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from reconciler.model import ids
from reconciler.model.basis import fix_facts_of
from reconciler.model.claims import ROLE_ASSIGNMENT, Claim, ClaimType, Placeholder, Wanted, same_condition
from reconciler.model.findings import Finding, Kind, Related
from reconciler.model.import_ids import import_id
from reconciler.model.live import Assignment, LiveGrant, Schedule
from reconciler.model.text import minute
from reconciler.rules.collisions import collision, unknown_config
from reconciler.rules.describe import describe, placed
from reconciler.rules.evidence import Evidence
from reconciler.rules.matching import MatchedReading
from reconciler.rules.ownership import Ownership

_DELETABLE_TYPES = (None, "User", "Group", "ServicePrincipal", "Unknown")


def is_orphan(holder: LiveGrant, evidence: Evidence) -> bool:
    """A partner's group or another tenant's identity is absent from our directory without being deleted."""
    if holder.grant.principal not in evidence.lookups.directory.absent:
        return False
    return holder.principal_type in _DELETABLE_TYPES and not (
        isinstance(holder, Assignment) and holder.delegated_identity
    )


class UnclaimedJudge:
    def __init__(self, matched: MatchedReading, evidence: Evidence, held_by_copies: Collection[str]) -> None:
        self._held_by_copies = held_by_copies
        self._matched = matched
        self._evidence = evidence
        self._wanted = {each.grant: each for each in evidence.wanted}
        live = matched.live
        # Whatever was not read may own the holder.
        self._certain = not (evidence.states.gaps or live.gaps or evidence.lookups.gaps)

    def judge(self, holder: LiveGrant, former: Claim | None, ownership: Ownership) -> Finding | None:
        """`former` claims the holder's grant under a name that is gone."""
        temporary = self._matched.temporary(holder) if isinstance(holder, Assignment) else None
        protected = ownership.protection
        if temporary or isinstance(holder, Schedule):
            protected = protected or "it is a PIM schedule"
        if is_orphan(holder, self._evidence):
            return self.orphaned(holder, [former] if former else [], protected)
        if former:
            reason = f"{placed(former)} lost its assignment, and one made outside Terraform now gives the same access."
            certain = former.state not in self._evidence.states.lost
            return collision(
                Kind.REPLACED,
                holder,
                former,
                reason,
                self._matched,
                self._evidence,
                protected=protected,
                certain=certain,
            )
        wanted = None if self._matched.is_spare_twin(holder) else self._wanted.get(holder.grant)
        # A state that has come to count as a copy has not let go of anything.
        if wanted and _is_wanted_as(wanted, holder) and holder.id not in self._held_by_copies:
            return self._blocks_create(holder, wanted, protected)
        if ownership.owner:
            return None
        more = {"protected": protected, "certain": self._certain and not ownership.hint}
        if isinstance(holder, Schedule):
            return self._describe(Kind.UNMANAGED, holder, [], "This PIM eligibility is in no Terraform state.", **more)
        if cover := self._cover_of(holder):
            return self._redundant(holder, *cover, more)
        if temporary is None and (eligibility := self._eligibility_of(holder)):
            return self._bypasses_pim(holder, eligibility, more)
        ending = f" It ends at {minute(temporary.ends)}." if temporary and temporary.ends else ""
        return self._describe(Kind.UNMANAGED, holder, [], f"This assignment is in no Terraform state.{ending}", **more)

    def orphaned(self, holder: LiveGrant, claims: Sequence[Claim], protected: str | None) -> Finding:
        protected = protected or ("it is in a Terraform state" if claims else None)
        basis = fix_facts_of(holder, claims=tuple(claims[:1]), is_settled=self._certain)
        reason = "Its principal has been deleted from the directory, so it grants nothing and uses up quota."
        return describe(Kind.ORPHANED, holder, claims, reason, basis, self._evidence.lookups, protected=protected)

    def _blocks_create(self, holder: LiveGrant, wanted: Wanted, protected: str | None) -> Finding:
        claim = wanted.claim
        if claim:
            reason = (
                f"{placed(claim)} has dropped out of state while its grant is live, so the next apply fails with 409."
            )
        else:
            known = self._evidence.lookups.directory.known.get(wanted.caller.lower())
            by = f" by {known.name if known else wanted.caller}" if wanted.caller else ""
            reason = (
                f"A write{by} failed with 409 at {minute(wanted.since)}, because this "
                "assignment already gives the same access."
            )
            claim = unknown_config(
                f"{ROLE_ASSIGNMENT}.{Placeholder.NAME}", ROLE_ASSIGNMENT, ClaimType.ASSIGNMENT, holder
            )
        return collision(Kind.BLOCKS_CREATE, holder, claim, reason, self._matched, self._evidence, protected=protected)

    def _redundant(self, holder: Assignment, cover: Assignment, claim: Claim, more: dict[str, Any]) -> Finding:
        reason = (
            f"{placed(claim)} already gives this role to this principal on {self._evidence.lookups.place(cover.scope)}."
        )
        related = Related(
            relation="cover",
            id=cover.id,
            scope=cover.scope,
            description=cover.description,
            condition=cover.condition or None,
            created_on=cover.created_on,
            unsteady=_unsteadiness(cover, claim),
        )
        return self._describe(Kind.REDUNDANT, holder, [claim], reason, related=related, **more)

    def _bypasses_pim(self, holder: Assignment, eligibility: Schedule, more: dict[str, Any]) -> Finding:
        where = self._evidence.lookups.place(eligibility.scope)
        group = self._evidence.lookups.groups.get(holder.grant.principal, {}).get(eligibility.grant.principal)
        who = f"As a member of {group}, the principal" if group else "The principal"
        reason = f"{who} is meant to activate this role through PIM on {where}, and has it all the time."
        related = Related(
            relation="eligibility",
            id=eligibility.id,
            scope=eligibility.scope,
            condition=eligibility.condition or None,
            created_on=eligibility.created_on,
            through=eligibility.grant.principal if group else None,
        )
        claims = self._matched.owners.get(eligibility.id, [])
        return self._describe(Kind.BYPASSES_PIM, holder, claims, reason, related=related, **more)

    def _describe(self, kind: Kind, holder: LiveGrant, claims: Sequence[Claim], reason: str, **more: Any) -> Finding:
        temporary = self._matched.temporary(holder) if isinstance(holder, Assignment) else None
        is_spare = self._matched.is_spare_twin(holder)
        basis = fix_facts_of(holder, temporary, is_settled=self._certain, is_spare_twin=is_spare)
        identifier = None if is_spare or kind is Kind.BYPASSES_PIM else import_id(basis.schedule or holder)
        return describe(kind, holder, claims, reason, basis, self._evidence.lookups, import_id=identifier, **more)

    def _cover_of(self, assignment: Assignment) -> tuple[Assignment, Claim] | None:
        matched = self._matched
        covers = [
            (cover, claim)
            for cover in matched.covers_of(assignment)
            for claim in matched.owners.get(cover.id, ())
            if claim.ends is None and (claim.grant == cover.grant or not claim.grant.known)
        ]
        # A steady one if there is any, and then the nearest.
        return min(covers, key=lambda pair: (bool(_unsteadiness(*pair)), *_nearness(pair[0])), default=None)

    def _eligibility_of(self, assignment: Assignment) -> Schedule | None:
        matched, grant = self._matched, assignment.grant
        found = [
            each
            for principal in (grant.principal, *self._evidence.lookups.groups.get(grant.principal, ()))
            for each in self._eligible.get((principal, grant.role), ())
            if matched.is_above(each.grant.scope, grant.scope) or matched.is_above(grant.scope, each.grant.scope)
        ]
        return min(
            found,
            key=lambda each: (
                each.grant.principal != grant.principal,
                each.id not in matched.owners,
                *_nearness(each),
                each.id,
            ),
            default=None,
        )

    @cached_property
    def _eligible(self) -> dict[tuple[str, str], list[Schedule]]:
        found = defaultdict(list)
        for grant, schedule in self._matched.eligible.items():
            found[grant.principal, grant.role].append(schedule)
        return found


def _is_wanted_as(wanted: Wanted, holder: LiveGrant) -> bool:
    return (wanted.claim is not None and wanted.claim.holds is ClaimType.ELIGIBILITY) == isinstance(holder, Schedule)


def _nearness(holder: LiveGrant) -> tuple[bool, int, str]:
    scope = holder.grant.scope
    return not scope.startswith(ids.SUBSCRIPTIONS), -len(scope), scope


def _unsteadiness(cover: Assignment, claim: Claim) -> str | None:
    if claim.tainted or claim.deposed:
        return "tainted" if claim.tainted else "deposed"
    return None if same_condition(claim.condition, cover.condition) else "altered"
