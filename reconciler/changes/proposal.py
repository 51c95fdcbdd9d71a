"""A change that might be made, with all that the gates need to know about it."""

from abc import abstractmethod
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model import ids, tags
from reconciler.model.changes import Action, Change, Intent, Outcome, PlannedRemoval, key_for
from reconciler.model.claims import Claim
from reconciler.model.coverage import Gap
from reconciler.model.findings import Finding, Kind, substance
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.ledger import Acknowledgement, Ending, Record
from reconciler.model.live import Assignment
from reconciler.model.removals import ScheduledRemoval
from reconciler.model.settings import SCHEDULED, OptIn, Settings
from reconciler.model.states import StateRecord


class FreshEvidence(Struct, frozen=True, kw_only=True):
    """What was read just now, for this one change."""

    # A direct read. None where it is gone.
    assignment: Assignment | None
    # What the rules make of the assignment now.
    finding: Finding | None = None
    # What has become of it, where that is no finding.
    ending: Ending | None = None
    cover_holds: bool = False
    # For a swap: the assignment that the state holds.
    successor: Assignment | None = None
    # A claim on the assignment's own id, in any state or copy of one.
    claim: Claim | None = None
    once_claimed: bool = False
    role_can_grant: bool = False
    # The identities that read and write.
    callers: tuple[str, ...] = ()
    # Of those, and of the principals that the settings spare: the members of its group. None where that is not known.
    members: frozenset[str] | None = frozenset()
    # The removal that the ledger has now.
    scheduled: ScheduledRemoval | None = None
    doubt_of_deletion: str | None = None
    doubt_of_creating: str | None = None


class ChangeRequest(Struct, frozen=True, kw_only=True):
    """What the gates need to know about any change, also one that undoes another."""

    now: datetime
    settings: Settings
    gaps: tuple[Gap, ...] = ()
    # The unreadable states, and the locked, vanished and suspect ones that bear on it.
    states: tuple[StateRecord, ...] = ()
    # Earlier changes that may have cost access, anywhere.
    harms: tuple[Change, ...] = ()
    # Those of --scope.
    scopes: tuple[str, ...] = ()
    is_in_scope: bool = True
    # The keys of the list that a person agreed to. None where no list was shown.
    confirmed: frozenset[str] | None = None

    @property
    @abstractmethod
    def key(self) -> str:
        """Names exactly what would be done."""
        raise NotImplementedError

    @property
    @abstractmethod
    def scope(self) -> str:
        raise NotImplementedError

    @property
    def is_certain(self) -> bool:
        return True

    @property
    def doubt_of_creating(self) -> str | None:
        return None


class Proposal(ChangeRequest, frozen=True, kw_only=True):
    """To remove or tag the assignment of a finding."""

    record: Record
    action: Action
    unattended: bool
    # A filter chose it, so nobody has named it.
    by_filter: bool = False
    acknowledgement: Acknowledgement | None = None
    # A person has adopted or exempted it, which may not have been applied or deployed yet.
    kept: Acknowledgement | None = None
    # Earlier changes to its grant.
    history: tuple[Change, ...] = ()
    is_opted_in: bool = False
    # When its notice said that it would go.
    due: datetime | None = None
    due_in_root: int = 0
    assignments_in_root: int = 0
    removed_today: int = 0
    # None until it has been read. No change is made without it.
    fresh: FreshEvidence | None = None
    reason: str = ""

    @property
    def scheduled(self) -> ScheduledRemoval | None:
        """The scheduled removal that this carries out."""
        return self.record.scheduled if self.unattended and self.action.removes else None

    @property
    def opt_in_kind(self) -> str:
        return SCHEDULED if self.scheduled else self.finding.kind

    @property
    def finding(self) -> Finding:
        latest = self.fresh.finding if self.fresh else None
        return latest if latest and latest.id == self.record.finding.id else self.record.finding

    @property
    def key(self) -> str:
        return key_of(self.action, self.record.finding)

    @property
    def outcome(self) -> Outcome:
        """As it is shown before any gate has been asked."""
        finding = self.finding
        return Outcome(
            finding_id=finding.id,
            kind=finding.kind,
            headline=finding.headline,
            assignment_id=finding.assignment_id,
            action=self.action,
            key=self.key,
            detail=finding.reason,
        )

    @property
    def scope(self) -> str:
        return self.finding.scope

    @property
    def is_certain(self) -> bool:
        return self.finding.certain

    @property
    def doubt_of_creating(self) -> str | None:
        return self.fresh.doubt_of_creating if self.fresh else None


def key_of(action: Action, finding: Finding) -> str:
    return key_for(action, finding.id, substance(finding))


def removal_for(kind: Kind) -> Action:
    return {Kind.REPLACED: Action.SWAP, Kind.BLOCKS_CREATE: Action.HAND_OVER}.get(kind, Action.DELETE)


def opt_in_for(action: Action, settings: Settings) -> OptIn | None:
    return settings.changes.tag if action is Action.TAG else settings.changes.remove


def is_opted_in(kind: str, finding: Finding, opt_in: OptIn | None, settings: Settings, hierarchy: Hierarchy) -> bool:
    if not (opt_in and kind in opt_in.kinds and hierarchy.within(finding.scope, opt_in.scopes)):
        return False
    is_named = finding.root in (ids.root_of(ids.normalize(scope)) for scope in settings.scopes)
    return is_named or hierarchy.within(finding.scope, settings.exclude_scopes) is False


def is_opted_in_to_scheduled(finding: Finding, settings: Settings, hierarchy: Hierarchy) -> bool:
    return is_opted_in(SCHEDULED, finding, settings.changes.remove, settings, hierarchy)


def successor_for(claim: Claim, duplicate: Assignment) -> Assignment | None:
    """The assignment that Terraform's state describes, or None where the state does not describe all of it."""
    if claim.is_pim or claim.tenant or claim.condition is None or not ids.GUID.fullmatch(claim.name):
        return None
    return Assignment(
        ids.id_at(ids.tidy(claim.scope), claim.name),
        claim.name,
        claim.grant,
        ids.tidy(claim.scope),
        claim.role_id,
        duplicate.principal_type,
        claim.description or None,
        claim.condition,
        (claim.condition_version or duplicate.condition_version) if claim.condition else None,
    )


def intent_for(proposal: Proposal, former: Assignment, successor: Assignment | None, run: str, who: str) -> Intent:
    finding = proposal.finding
    if proposal.action is Action.TAG:
        successor = replace(former, description=tags.with_tag(former.description, finding.kind, finding.id))
    return Intent(
        run=run,
        action=proposal.action,
        finding_id=finding.id,
        kind=finding.kind,
        headline=finding.headline,
        why=finding.reason,
        who=who,
        unattended=proposal.unattended,
        former=former,
        successor=successor,
        states=finding.states,
        reason=f"Scheduled for {proposal.scheduled}" if proposal.scheduled else proposal.reason,
    )


def planned_for(record: Record, before: PlannedRemoval | None, now: datetime) -> PlannedRemoval:
    """The same plan while the finding stays as it is. One that reopens or changes needs a new notice."""
    return (
        before
        if before and is_current(before, record)
        else PlannedRemoval(f"{_version(record)} {now.isoformat()}", now)
    )


def is_current(planned: PlannedRemoval, record: Record) -> bool:
    return planned.key.startswith(_version(record))


def _version(record: Record) -> str:
    return f"{record.finding.id} {record.changed_at.isoformat() if record.changed_at else ''}"
