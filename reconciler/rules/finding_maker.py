"""Compares one target's live grants with the claims of the states, and makes every kind of finding of a scan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.basis import FixFacts, fix_facts_of
from reconciler.model.claims import ALZ_ASSIGNMENTS, AZAPI_UPDATE, Claim, ClaimType, same_condition
from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding, Kind
from reconciler.model.ids import Grant
from reconciler.model.live import Assignment, LiveGrant
from reconciler.model.settings import Settings
from reconciler.model.text import counted, minute
from reconciler.rules.describe import describe, placed
from reconciler.rules.evidence import Evidence
from reconciler.rules.matching import MatchedReading
from reconciler.rules.overlaps import Overlaps
from reconciler.rules.ownership import OwnerFinder
from reconciler.rules.pending import why_pending
from reconciler.rules.templates import sign_of_template
from reconciler.rules.unclaimed import UnclaimedJudge, is_orphan


def owners_among(claims: Sequence[Claim]) -> list[Claim]:
    """One claim per address. An azapi update edits an assignment without competing for it."""
    owning = [claim for claim in claims if claim.type != AZAPI_UPDATE] or claims[:1]
    return list({(claim.state, claim.address): claim for claim in sorted(owning, key=lambda c: not c.deposed)}.values())


def double_claim(claimants: Sequence[Claim], keeper: Claim, holder: LiveGrant | None, evidence: Evidence) -> Finding:
    reason = (
        f"{' and '.join(map(placed, claimants))} declare the same grant, and Azure allows only one assignment for it."
    )
    places = [(claim.state, claim.address) for claim in claimants]
    basis = FixFacts(claims=tuple(claimants), keeper=places.index((keeper.state, keeper.address)))
    certain = not any(claim.state in evidence.states.lost for claim in claimants)
    return describe(Kind.DOUBLE_CLAIM, holder or keeper, claimants, reason, basis, evidence.lookups, certain=certain)


class FindingMaker:
    """Makes the findings of one target, and counts what is none because it has another owner."""

    def __init__(self, matched: MatchedReading, evidence: Evidence, settings: Settings, owners: OwnerFinder) -> None:
        self.owned_elsewhere: Counter[str] = Counter()
        self.exemptions_used: set[str] = set()
        self.alike_states: set[tuple[str, ...]] = set()
        self._matched = matched
        self._evidence = evidence
        self._settings = settings
        self._now = matched.live.read_at
        self._owners = owners
        self._unclaimed = UnclaimedJudge(matched, evidence, owners.in_copies)
        self._overlaps = Overlaps(matched, evidence.lookups)
        self._unverified: Counter[str] = Counter()
        self._dropped: dict[Grant, list[Claim]] = defaultdict(list)
        for wanted in evidence.wanted:
            self._dropped[wanted.grant] += [wanted.claim] if wanted.claim else []
        # An eligibility and an assignment may share a grant. A deposed object that is gone was meant to go,
        # and the fixes for a lost claim would do harm to a resource that holds many.
        self._unheld_active: dict[Grant, list[Claim]] = defaultdict(list)
        self._unheld_eligible: dict[Grant, list[Claim]] = defaultdict(list)
        for claim in matched.unheld:
            if matched.live.target.judges(claim.grant.scope) and not claim.deposed and claim.type != ALZ_ASSIGNMENTS:
                unheld = self._unheld_eligible if claim.holds is ClaimType.ELIGIBILITY else self._unheld_active
                unheld[claim.grant if claim.grant.known else replace(claim.grant, principal=claim.name)].append(claim)

    def findings(self) -> Iterator[Finding]:
        matched = self._matched
        yield from self._judge_holders(matched.judged, self._unheld_active)
        yield from self._judge_holders(matched.judged_eligibilities, self._unheld_eligible)
        for twins in matched.twins.values():
            claimants = owners_among([claim for each in twins for claim in matched.owners.get(each.id, ())])
            owned = [each for each in twins if each.id in matched.owners]
            if len(owned) > 1 and len(claimants) == len(owned):
                yield self._settled(double_claim(claimants, claimants[0], owned[0], self._evidence), None, claimants)
        for claims in (*self._unheld_active.values(), *self._unheld_eligible.values()):
            if finding := self._judge_absent(self._once_each(owners_among(claims))):
                yield self._settled(finding, None, claims)

    def unverified(self) -> list[Gap]:
        scope = self._matched.live.target.scope
        return [
            Gap(f"{counted(number, 'Terraform assignment')} in {scope}", why)
            for why, number in self._unverified.items()
        ]

    def _judge_holders(self, holders: Sequence[LiveGrant], unheld: dict[Grant, list[Claim]]) -> Iterator[Finding]:
        owners, deleted = self._matched.owners, self._evidence.lookups.directory.absent
        for holder in holders:
            claims, grant = owners.get(holder.id), holder.grant
            if claims and len(claims) == 1 and grant not in unheld and grant.principal not in deleted:
                # Nearly every assignment ends here, so the usual case is tested before the general one.
                claim = claims[0]
                if claim.grant == grant and claim.condition == holder.condition and claim.ends is None:
                    continue
            lost = [] if self._matched.is_spare_twin(holder) else unheld.pop(grant, [])
            if finding := self._judge_holder(holder, claims or [], lost):
                yield finding

    def _judge_holder(self, holder: LiveGrant, owners: list[Claim], unheld: list[Claim]) -> Finding | None:
        if len(owners) > 1:
            # Of two that are alike, the one that differs from Azure counts, because it may be the one in use.
            owners = self._once_each(sorted(owners, key=lambda claim: not self._change(holder, claim)))
        claimants = self._once_each(owners_among([*owners, *unheld]))
        if owners and is_orphan(holder, self._evidence):
            return self._settled(self._unclaimed.orphaned(holder, claimants, None), holder.created_on, claimants)
        if len(claimants) > 1:
            keeper = owners_among(owners)[0] if owners else claimants[0]
            return self._settled(double_claim(claimants, keeper, holder, self._evidence), holder.created_on, claimants)
        if owners:
            return self._altered(holder, owners)
        ownership = self._owners.ownership_of(holder)
        owner = ownership.owner
        if owner and owner.exemption:
            self.exemptions_used.add(owner.exemption.label)
        finding = self._unclaimed.judge(holder, claimants[0] if claimants else None, ownership)
        if finding is None:
            if owner and isinstance(holder, Assignment):
                self.owned_elsewhere[owner.label] += 1
            return None
        if not owner and isinstance(holder, Assignment) and (sign := sign_of_template(holder, self._evidence.lookups)):
            finding = replace(finding, template_sign=sign, reason=f"{finding.reason} {sign[0].upper()}{sign[1:]}.")
        if (
            finding.kind in (Kind.UNMANAGED, Kind.BYPASSES_PIM)
            and isinstance(holder, Assignment)
            and (advice := self._overlaps.advice_on(holder))
        ):
            finding = replace(finding, advice=advice, reason=f"{finding.reason} {advice}")
        return self._settled(finding, holder.created_on, [*claimants, *self._dropped.get(holder.grant, ())])

    def _once_each(self, claims: list[Claim]) -> list[Claim]:
        """Without those that only repeat a claim of the state that theirs was migrated from or to."""
        firsts: dict[tuple[str, str], Claim] = {}
        kept = []
        for claim in claims:
            first = firsts.setdefault((claim.address, claim.name), claim)
            if first.state != claim.state and self._evidence.states.are_alike(first.state, claim.state):
                self.alike_states.add(tuple(sorted((first.state, claim.state))))
            else:
                kept.append(claim)
        return kept

    def _altered(self, holder: LiveGrant, owners: list[Claim]) -> Finding | None:
        changes = [self._change(holder, claim) for claim in owners]
        if not all(changes):
            return None
        claim = owners[0]
        reason = f"{placed(claim)} was changed outside Terraform: {changes[0]}."
        certain = claim.state not in self._evidence.states.lost
        basis = fix_facts_of(holder, claims=(claim,))
        finding = describe(Kind.ALTERED, holder, [claim], reason, basis, self._evidence.lookups, certain=certain)
        return self._settled(finding, holder.updated_on if isinstance(holder, Assignment) else None, owners)

    def _change(self, holder: LiveGrant, claim: Claim) -> str | None:
        if claim.grant.principal not in ("", holder.grant.principal):
            return f"its id now belongs to another principal than {claim.grant.principal}"
        if claim.grant.role not in ("", holder.grant.role):
            return f"its id now gives another role than {claim.role_name or claim.grant.role}"
        if claim.ends and self._is_permanent(holder):
            return "it was time-bound, and is now permanent"
        if claim.holds is ClaimType.ACTIVE_SCHEDULE or same_condition(claim.condition, holder.condition):
            return None
        if not holder.condition:
            return "its condition was removed, which widens the access"
        return "its condition is different" if claim.condition else "a condition was added"

    def _is_permanent(self, holder: LiveGrant) -> bool:
        if isinstance(holder, Assignment):
            return self._matched.live.active_schedules is not None and not self._matched.temporary(holder)
        return not holder.is_temporary

    def _judge_absent(self, claimants: list[Claim]) -> Finding | None:
        claim = claimants[0]
        if len(claimants) > 1:
            return double_claim(claimants, claim, None, self._evidence)
        if why := self._why_unverifiable(claim):
            self._unverified[why] += 1
            return None
        expired = claim.ends if claim.ends and claim.ends <= self._now else None
        what = f"expired at {minute(expired)}" if expired else "is in state, but no longer in Azure"
        basis = FixFacts(claims=(claim,), has_expired=bool(expired))
        certain = claim.state not in self._evidence.states.lost
        return describe(
            Kind.MISSING, claim, [claim], f"{placed(claim)} {what}.", basis, self._evidence.lookups, certain=certain
        )

    def _why_unverifiable(self, claim: Claim) -> str | None:
        live = self._matched.live
        if claim.tenant:
            return "a grant that is delegated across tenants may not show in this tenant's lists"
        no_pim = live.eligibilities is None and (claim.holds is ClaimType.ELIGIBILITY or live.active_schedules is None)
        if claim.is_pim and no_pim:
            return "PIM schedules were not read"
        if live.target.via and not self._matched.judged:
            return (
                f"{ids.short_scope(live.target.scope)} was not read directly, and its "
                "subscriptions inherit nothing from it"
            )
        return None

    def _settled(self, finding: Finding, written: datetime | None, claims: Sequence[Claim]) -> Finding:
        why = why_pending(finding.grant, written, claims, self._evidence, self._settings.settle, self._now)
        return replace(finding, pending=why) if why else finding
