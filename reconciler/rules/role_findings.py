"""Compares each custom role with the state that manages it. A role is one finding, however many scopes show it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model import ids, roles
from reconciler.model.basis import FixFacts
from reconciler.model.custom_roles import Holder, KnownRole, RoleClaim, RoleDefinition, RoleFacts
from reconciler.model.findings import SEVERITY_ORDER, Finding, Kind, Severity, finding_id
from reconciler.model.ledger import Ending, Event
from reconciler.model.principal_types import SERVICE_PRINCIPAL
from reconciler.model.role_changes import Within, gained, scopes_gained
from reconciler.model.settings import Settings
from reconciler.model.states import Lock
from reconciler.model.text import listed, minute, span
from reconciler.rules.describe import severity_of
from reconciler.rules.evidence import RolesInStates
from reconciler.rules.pending import why_unsettled

_MOST_NAMED = 8


class RoleEvidence(Struct, frozen=True, kw_only=True):
    """All that the rules are told about custom roles, besides the roles themselves. The maps are by GUID."""

    now: datetime
    states: RolesInStates
    holders: Mapping[str, Sequence[Holder]]
    within: Within
    # By state name.
    locks: Mapping[str, Lock] = {}
    lost: frozenset[str] = frozenset()
    # False where a state that could not be read may manage any role.
    has_all_states: bool = True
    # The open `role-altered` findings, and who has acknowledged one since its state took the edit in.
    altered: Mapping[str, Finding] = {}
    accepted_by: Mapping[str, str] = {}
    # The service principals that made assignments which a state holds.
    pipelines: Collection[str] = ()
    # False where no later scan will know of this one, or it is the first.
    can_wait: bool = False
    scope_names: Mapping[str, str] = {}


class RoleJudge:
    def __init__(self, evidence: RoleEvidence, settings: Settings) -> None:
        self._evidence = evidence
        self._settings = settings

    def with_intended(self, guid: str, known: KnownRole) -> KnownRole:
        """A refresh copies an edit into the state. So a wider state counts only once the edit is known to be meant."""
        claims, live, intended = self._claims(guid), known.definition, known.intended
        if not claims:
            if not self._evidence.has_all_states:
                return known
            writers = filter(None, (*known.written_by_hand, *((live.created_by, live.updated_by) if live else ())))
            return replace(known, intended=None, writer=None, written_by_hand=tuple(sorted(set(writers))))
        stated = self._nearest(claims, live).definition
        if intended == stated or stated.permissions is None:
            return known
        if intended and self._added(intended, stated) and not self._is_meant(known):
            return known
        is_as_stated = live is not None and not self._differs(stated, live)
        return replace(known, intended=stated, writer=live.updated_by if live and is_as_stated else known.writer)

    def finding(self, guid: str, known: KnownRole) -> Finding | None:
        claims, live = self._claims(guid), known.definition
        if known.absent_since:
            return self._missing(claims, known.absent_since) if claims else None
        if live is None:
            return None
        if claims:
            return self._altered(claims, known, live)
        return None if guid in self._evidence.states.claims else self._unmanaged(known, live)

    def ending_of(self, finding: Finding, known: KnownRole) -> Ending | None:
        """For a recorded finding that its role no longer gives. None where that may be only for lack of evidence."""
        guid, live = finding.role_id, known.definition
        claims = self._claims(guid)
        is_uncompared = finding.kind is Kind.ROLE_ALTERED and live and live.permissions is None
        if not self._evidence.has_all_states or is_uncompared:
            return None
        if finding.kind is Kind.ROLE_UNMANAGED:
            if claims:
                return Ending(Event.ADOPTED, f"{_placed(claims)} manages it now.")
            return Ending(Event.GONE, "It is no longer assigned in the scopes that are scanned.")
        if not claims:
            refresh = " A refresh drops a deleted role too: check that its block is gone." * bool(known.absent_since)
            return Ending(Event.MENDED, f"No state manages it any more.{refresh}")
        if known.absent_since:
            return Ending(Event.GONE, "It is no longer in Azure.")
        if live is None:
            return Ending(Event.MENDED, "Its scope is no longer scanned.")
        if by := self._evidence.accepted_by.get(guid):
            return Ending(Event.MENDED, f"{_placed(claims)} has the edit, and {by} has accepted it.", by)
        if finding.kind is Kind.ROLE_ALTERED and not self._differs(_definition_in(finding), live):
            return Ending(
                Event.MENDED, f"{_placed(claims)} now has the edit in its state. Check that the code has it too."
            )
        return Ending(Event.MENDED, f"It agrees with {_placed(claims)} again.")

    def _claims(self, guid: str) -> list[RoleClaim]:
        return [each for each in self._evidence.states.claims.get(guid, ()) if not each.deposed]

    def _nearest(self, claims: Sequence[RoleClaim], live: RoleDefinition | None) -> RoleClaim:
        """Where two addresses manage one role, it is enough that one agrees with Azure."""
        return next((each for each in claims if live and not self._differs(each.definition, live)), claims[0])

    def _is_meant(self, known: KnownRole) -> bool:
        live, evidence = known.definition, self._evidence
        if live is None or known.intended is None or not self._added(known.intended, live):
            return False
        if live.guid in evidence.accepted_by:
            return True
        # An edit that has been reported came from outside Terraform, whoever made it.
        told = evidence.altered.get(live.guid)
        is_told = told and told.custom_role and told.custom_role.added and live.updated_by == told.created_by
        return self._is_terraforms(known, live) and not is_told

    def _is_terraforms(self, known: KnownRole, live: RoleDefinition) -> bool:
        """A person's apply looks just like their edit in the portal, so only a program's edit passes by itself."""
        writer, pipelines = live.updated_by, self._evidence.pipelines
        if known.updated_by_type:
            is_program = known.updated_by_type == SERVICE_PRINCIPAL
            return is_program and writer in (known.writer, live.created_by, *pipelines)
        return writer in pipelines and writer not in known.written_by_hand

    def _added(self, before: RoleDefinition, after: RoleDefinition) -> tuple[str, ...]:
        found: list[str] = []
        if before.permissions is not None and after.permissions is not None:
            found += sorted(gained(before.permissions, after.permissions), key=_granting_first)
        if before.assignable_scopes and after.assignable_scopes:
            scopes = scopes_gained(before.assignable_scopes, after.assignable_scopes, self._evidence.within)
            found += (f"assignable scope {each}" for each in scopes)
        return tuple(found)

    def _differs(self, one: RoleDefinition, other: RoleDefinition) -> bool:
        return bool(self._added(one, other) or self._added(other, one) or _is_renamed(one, other))

    def _altered(self, claims: Sequence[RoleClaim], known: KnownRole, live: RoleDefinition) -> Finding | None:
        claim, intended = self._nearest(claims, live), known.intended
        is_in_state = bool(intended and self._added(intended, claim.definition) and self._added(intended, live))
        before = intended if intended and is_in_state else claim.definition
        if not self._differs(before, live):
            return None
        facts = RoleFacts(
            added=self._added(before, live), taken_away=self._added(live, before), is_in_state=is_in_state
        )
        sentences = (
            f"{_placed(claims)} was changed{', perhaps' * is_in_state} outside Terraform.",
            _labelled("Added", facts.added),
            _labelled("Taken away", facts.taken_away),
            f"Its name was {before.name}." if _is_renamed(before, live) else "",
            "The state has the edit too, as after a refresh, so the code may not." if is_in_state else "",
        )
        severity = self._severity(live) if facts.added else Severity.LOW
        return self._described(Kind.ROLE_ALTERED, claim.scope, claims, known, facts, sentences, severity)

    def _missing(self, claims: Sequence[RoleClaim], since: datetime) -> Finding:
        claim, evidence, settle = claims[0], self._evidence, self._settings.settle
        sentences = [f"{_placed(claims)} is in state, but no longer in Azure."]
        known = KnownRole(definition=claim.definition)
        finding = self._described(Kind.ROLE_MISSING, claim.scope, claims, known, RoleFacts(), sentences, Severity.LOW)
        if evidence.can_wait and evidence.now - since < settle and not finding.pending:
            return replace(finding, pending=f"Azure can take {span(settle)} to show a role everywhere")
        return finding

    def _unmanaged(self, known: KnownRole, live: RoleDefinition) -> Finding | None:
        holders = self._evidence.holders.get(live.guid, ())
        is_ours = all(each.principal_id in self._settings.own_principals for each in holders)
        if not holders or is_ours or live.is_microsofts or known.is_made_by_microsoft:
            return None
        copy = self._evidence.states.copied.get(live.guid)
        sentences = (
            "This custom role is in no Terraform state.",
            f"Only {_placed([copy])} manages it, and that state counts as an older copy." if copy else "",
            _labelled("Its last edit added", known.widened_by),
        )
        scope = ids.tidy(live.assignable_scopes[0]) if live.assignable_scopes else holders[0].scope
        facts = RoleFacts(added=known.widened_by)
        finding = self._described(Kind.ROLE_UNMANAGED, scope, (), known, facts, sentences, self._severity(live))
        stack, why = _likely_stack(holders)
        return replace(
            finding,
            certain=self._evidence.has_all_states and not copy,
            import_id=f"{ids.role_id_at(scope, live.guid)}|{scope}" if live.assignable_scopes else None,
            likely_stack=stack,
            likely_stack_reason=why,
        )

    def _severity(self, live: RoleDefinition) -> Severity:
        """A role that nobody holds counts as held on one resource."""
        scopes = {ids.normalize(each.scope) for each in self._evidence.holders.get(live.guid, ())} or {""}
        return min((severity_of(live.role, each) for each in scopes), key=SEVERITY_ORDER.__getitem__)

    def _described(
        self,
        kind: Kind,
        scope: str,
        claims: Sequence[RoleClaim],
        known: KnownRole,
        facts: RoleFacts,
        sentences: Sequence[str],
        severity: Severity,
    ) -> Finding:
        evidence, role = self._evidence, known.definition
        assert role
        holders = sorted(evidence.holders.get(role.guid, ()), key=lambda each: _depth(each.scope))
        when = f"at {minute(role.updated_on)}" if role.updated_on else None
        who = known.updated_by_name or role.updated_by
        changed = " ".join(filter(None, (when, who and f"by {who}")))
        held = f"Assigned to {listed(list(map(str, holders)))}." if holders else "No assignment of it was found."
        places, states = sorted((each.address, each.state) for each in claims), {each.state for each in claims}
        in_state: dict[str, Any] = (
            {"likely_stack": claims[0].state, "likely_stack_reason": "it declares the role"} if claims else {}
        )
        return Finding(
            id=finding_id(kind, role.guid),
            kind=kind,
            severity=severity,
            certain=states.isdisjoint(evidence.lost),
            reason=" ".join(filter(None, (*sentences, changed and f"Last changed {changed}.", held))),
            addresses=tuple(address for address, _ in places),
            states=tuple(state for _, state in places),
            scope=scope,
            root_name=evidence.scope_names.get(ids.root_of(ids.normalize(scope))),
            role_id=role.guid,
            role_name=role.name or None,
            role_can_grant=role.role.can_grant,
            role_permissions=role.permissions,
            principal_id="",
            description=role.description,
            created_by=role.updated_by,
            created_by_name=known.updated_by_name,
            pending=why_unsettled(role.updated_on, states, evidence.locks, self._settings.settle, evidence.now),
            holders=tuple(holders),
            custom_role=replace(facts, assignable_scopes=role.assignable_scopes or (), updated_on=role.updated_on),
            basis=FixFacts(),
            **in_state,
        )


def _definition_in(finding: Finding) -> RoleDefinition:
    scopes = finding.custom_role.assignable_scopes if finding.custom_role else None
    name = finding.role_name or ""
    return RoleDefinition(
        guid=finding.role_id, name=name, permissions=finding.role_permissions, assignable_scopes=scopes
    )


def _is_renamed(one: RoleDefinition, other: RoleDefinition) -> bool:
    return bool(one.name and other.name) and one.name.strip().casefold() != other.name.strip().casefold()


def _likely_stack(holders: Sequence[Holder]) -> tuple[str | None, str]:
    ranked = Counter(each.stack for each in holders if each.stack).most_common()
    best = sorted(stack for stack, number in ranked if number == ranked[0][1])
    if len(best) > 1:
        return None, f"a tie: each of {listed(best)} has or should have grants of the role"
    return (
        (best[0], "it has or should have the role's grants") if best else (None, "no state is near the role's grants")
    )


def _granting_first(action: str) -> bool:
    return not roles.covers([action], roles.WRITE_ASSIGNMENTS)


def _depth(scope: str) -> int:
    return ids.normalize(scope).count("/") if ids.normalize(scope).startswith(ids.SUBSCRIPTIONS) else 0


def _labelled(label: str, items: Sequence[str]) -> str:
    return f"{label}: {listed(items, _MOST_NAMED)}." if items else ""


def _placed(claims: Sequence[RoleClaim]) -> str:
    return " and ".join(f"{each.address} in {each.state}" for each in claims)
