"""The gates that a change has to pass. Each is a pure rule that says why it holds, and the way past it.

docs/safety.md says what each guards against.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TypeVar

from msgspec.structs import replace

from reconciler.changes.proposal import ChangeRequest, Proposal
from reconciler.model import ids, tags
from reconciler.model.changes import Action, Blocker, Stage
from reconciler.model.claims import same_condition
from reconciler.model.findings import Kind, substance
from reconciler.model.ledger import Event, Status
from reconciler.model.removals import SCHEDULABLE
from reconciler.model.settings import CHANGEABLE
from reconciler.model.states import StateStatus, matches
from reconciler.model.text import counted, minute, span
from reconciler.rules.describe import placed

# Why it holds, and the way past it.
Objection = tuple[str, str] | None
Gate = Callable[[Proposal], Objection]
R = TypeVar("R", bound=ChangeRequest)

SURGE_COUNT = 5
SURGE_SHARE = 0.3
MOST_ATTEMPTS = 3
DAY = timedelta(days=1)
SWITCHED_OFF = (
    "changes are switched off",
    "set changes.enabled to true; if the store keeps them off, run `rbac-reconciler changes on`",
)
_MEND_STATE = (
    "make the state readable, leave it out with states.exclude, or drop a former "
    "source with `rbac-reconciler states forget`; "
    "then scan again"
)
_FIND_EXEMPTION = "delete the exemption; `rbac-reconciler changes` lists the settings files whose exemptions apply"
_BY_HAND = "remove it yourself with `rbac-reconciler remove ID`"
_USE_THE_FIX = "use the fix that `rbac-reconciler findings ID` shows"
_SCAN_AGAIN = "scan again, and look at what it is now"


def switched_on(p: ChangeRequest) -> Objection:
    return None if p.settings.changes.enabled else SWITCHED_OFF


def no_open_harm(p: ChangeRequest) -> Objection:
    if not p.harms:
        return None
    intent = p.harms[0].intent
    why = f"the {intent.action.label} of {intent.finding_id} at {minute(p.harms[0].began)} may have cost access"
    way = f"find out why, then run `rbac-reconciler restore {intent.finding_id}`, or `rbac-reconciler changes resume`"
    return why, way


def changeable(p: Proposal) -> Objection:
    finding = p.finding
    if finding.custom_role:
        return "it is about a custom role, and roles are reported, never changed", _USE_THE_FIX
    if finding.kind not in CHANGEABLE:
        return f"a finding of kind {finding.kind} is about Terraform's own assignment", _USE_THE_FIX
    if not ids.is_assignment(finding.assignment_id or ""):
        return "PIM schedules are reported, never changed", "end it in Privileged Identity Management"
    if p.record.status is not Status.OPEN:
        return f"the finding is {p.record.status}", _SCAN_AGAIN
    return None


def within_scope(p: ChangeRequest) -> Objection:
    return None if p.is_in_scope else (f"{p.scope} is outside the scopes that were given", "widen --scope")


def as_confirmed(p: ChangeRequest) -> Objection:
    if p.confirmed is None or p.key in p.confirmed:
        return None
    return "it is new or has changed since you confirmed the list", "run the command again, and read the new list"


def complete_evidence(p: ChangeRequest) -> Objection:
    if p.gaps:
        more = f" (and {counted(len(p.gaps) - 1, 'more error')})" if len(p.gaps) > 1 else ""
        is_a_state = any(each.status is StateStatus.UNREADABLE for each in p.states)
        return f"{p.gaps[0]}{more}", _MEND_STATE if is_a_state else "fix the error above, then scan again"
    if not p.is_certain:
        return "the finding is uncertain, because something could not be read", _SCAN_AGAIN
    return None


def accepted_states(p: Proposal) -> Objection:
    for state in p.states:
        if state.suspect:
            return f"{state.name}: {state.suspect}", "check the state, scan, and run `rbac-reconciler states accept`"
    return None


def no_lease(p: ChangeRequest) -> Objection:
    for state in p.states:
        if state.lock:
            how = f"has been locked for {span(p.now - state.lock.since)}" if state.lock.is_dated else "is locked"
            why = f"{state.name} {how}"
            return why, "wait for the run to end, or use `terraform force-unlock` if it has died"
    return None


def fresh_evidence(p: Proposal) -> Objection:
    if p.fresh is None:
        return None
    now, direct = p.fresh.finding, p.fresh.assignment
    if direct is None:
        return "the assignment is gone already", "nothing is left to do"
    if now is None and (ending := p.fresh.ending):
        is_exempt = ending.event is Event.EXEMPTED
        return f"it is no longer a finding. {ending.detail}", _FIND_EXEMPTION if is_exempt else _SCAN_AGAIN
    if now is None or now.id != p.record.finding.id:
        return f"it is now {now.kind if now else 'no finding at all'}", _SCAN_AGAIN
    if now.pending:
        return f"it is pending: {now.pending}", "wait, and try again"
    has_no_age = direct.created_on is None or direct.created_on > p.now
    if has_no_age and p.now - p.record.first_seen < p.settings.settle:
        return "its age is not known, so an apply may just have made it", "wait, and try again"
    is_as_listed = (
        direct.grant == now.grant
        and (direct.condition or None) == now.condition
        and direct.created_on == now.created_on
    )
    if substance(now) != substance(p.record.finding) or not is_as_listed:
        return "it has changed since the finding was recorded", _SCAN_AGAIN
    if now.related and now.related.relation == "cover" and not p.fresh.cover_holds:
        return "the wider assignment that made it redundant is now gone or narrower", _SCAN_AGAIN
    return None


def not_claimed(p: Proposal) -> Objection:
    claim = p.fresh.claim if p.fresh else None
    return (f"{placed(claim)} manages it", "change it through Terraform") if claim else None


def not_owned(p: Proposal) -> Objection:
    protected = p.finding.protected
    return (
        (protected, "change it where it is owned; if something could not be read, fix that error and scan again")
        if protected
        else None
    )


def not_acknowledged(p: Proposal) -> Objection:
    noted = p.acknowledgement
    if noted is None:
        return None
    why = f"{noted.by} acknowledged it until {minute(noted.until)}: {noted.reason}"
    return why, "wait, or run `rbac-reconciler ack --clear`"


def not_our_own(p: Proposal) -> Objection:
    callers = p.fresh.callers if p.fresh else ()
    if "" in callers:
        return (
            "the token does not say who is signed in, so it may be their own access",
            "sign in with another kind of credential",
        )
    own, members = {*p.settings.own_principals, *callers}, p.fresh.members if p.fresh else frozenset()
    if p.finding.principal_id in own:
        return "it is the access of the reconciler, or of whoever runs it", "have someone else change it"
    if members is None:
        return (
            "it may be the access of whoever runs it, as the group's members are not known",
            "try again, or run `doctor`",
        )
    if own & members:
        return "the reconciler, or whoever runs it, has this access through the group", "have someone else change it"
    return None


def gone_for_good(p: Proposal) -> Objection:
    if not p.action.removes or p.fresh is None or p.fresh.doubt_of_deletion is None:
        return None
    return p.fresh.doubt_of_deletion, "wait until it is purged, which takes 30 days, and see that Graph can be read"


def equal_conditions(p: Proposal) -> Objection:
    twin = p.finding.related
    if p.action is not Action.SWAP or (twin and same_condition(twin.condition or "", p.finding.condition or "")):
        return None
    return "its condition is not the one in state, so a swap would change the access", "review it, and import it"


def plain_claim(p: Proposal) -> Objection:
    if p.action is not Action.SWAP or p.fresh is None or p.fresh.finding is None or p.fresh.successor:
        return None
    return "the state lacks values that are needed to create its assignment again", "import it"


def may_create(p: ChangeRequest) -> Objection:
    if p.doubt_of_creating is None:
        return None
    instead = ", or import it" if isinstance(p, Proposal) else ""
    return p.doubt_of_creating, "see that the identity can grant that role there" + instead


def room_for_tag(p: Proposal) -> Objection:
    if p.action is not Action.TAG:
        return None
    description = p.fresh.assignment.description if p.fresh and p.fresh.assignment else p.finding.description
    if tags.is_tagged(description):
        return "it is tagged already", "nothing is left to do"
    length = len(tags.with_tag(description, p.finding.kind, p.finding.id))
    too_long = f"its description would have {length:,} characters, and {tags.DESCRIPTION_LIMIT:,} is the most"
    return (too_long, "shorten the description") if length > tags.DESCRIPTION_LIMIT else None


def opted_in(p: Proposal) -> Objection:
    section = "changes.tag" if p.action is Action.TAG else "changes.remove"
    way = f'list "{p.opt_in_kind}" in {section}.kinds, and its scope in {section}.scopes'
    return None if p.is_opted_in else ("the settings do not turn on automatic changes for its kind and scope", way)


def not_kept(p: Proposal) -> Objection:
    # Of a person's two decisions, the later counts.
    if p.kept is None or (p.scheduled and not p.scheduled.from_description and p.scheduled.at > p.kept.at):
        return None
    return f"{p.kept.by} {p.kept.reason} it at {minute(p.kept.at)}", f"apply or deploy that edit, or {_BY_HAND}"


def not_tried_before(p: Proposal) -> Objection:
    name = ids.last_segment(p.finding.assignment_id or "")
    tries = [each for each in p.history if each.intent.former.name == name and each.intent.action is p.action]
    if removal := p.scheduled:
        # A description that came back with a restore asks for nothing new.
        tries = [
            each
            for each in tries
            if each.began >= removal.at
            or (removal.from_description and removal.has_description(each.intent.former.description))
        ]
    ended = [each for each in tries if each.stage is not Stage.ABANDONED]
    if not ended and len(tries) < MOST_ATTEMPTS:
        return None
    last = (ended or tries)[-1]
    outcome = f"{last.stage}: {last.detail}" if last.detail else last.stage
    return f"it was tried at {minute(last.began)} ({outcome})", "a person can try it again at the command line"


def schedulable(p: Proposal) -> Objection:
    if p.finding.kind in SCHEDULABLE or p.finding.kind not in CHANGEABLE:
        return None
    return f"Terraform wants the grant of a finding that is {p.finding.kind}", _USE_THE_FIX


def not_scheduled(p: Proposal) -> Objection:
    removal = p.fresh.scheduled if p.fresh and p.unattended else p.record.scheduled
    if removal is None or not p.action.removes or (not p.unattended and removal.due <= p.now):
        return None
    return f"it is to be removed {removal}", f"wait, or {_BY_HAND}"


def as_scheduled(p: Proposal) -> Objection:
    removal, fresh = p.scheduled, p.fresh
    if removal is None or fresh is None or fresh.assignment is None:
        return None
    if fresh.scheduled != removal:
        return "its removal has just been put off or cancelled", "nothing is left to do"
    how = removal.how_changed(replace(p.finding, description=fresh.assignment.description))
    return (f"its scheduled removal has lapsed: {how}", _SCAN_AGAIN) if how else None


def reminded(p: Proposal) -> Objection:
    if p.scheduled and p.now < p.scheduled.due:
        return f"it is to be removed {p.scheduled}", f"wait, or {_BY_HAND}"
    if p.due is None:
        return "no reminder of its removal has been sent yet", "run `notify`, and see that a channel works"
    return notice_and_grace(p)


def made_by_a_person(p: Proposal) -> Objection:
    finding = p.finding
    is_trusted = finding.created_by in p.settings.changes.trusted_creators
    if finding.kind is Kind.ORPHANED or finding.created_by_type == "User" or is_trusted:
        return None
    who = f"{finding.creator}, who is not known to be a person" if finding.creator else "someone unknown"
    return (
        f"it was made by {who}, so another tool may own it",
        f"list the id in changes.trusted_creators, or {_BY_HAND}",
    )


def visible_locks(p: Proposal) -> Objection:
    for state in p.states:
        if state.hides_locks and not matches(state.name, p.settings.changes.accept_unseen_locks):
            why = f"a lock on {state.name} cannot be seen, so an apply may be under way"
            return why, f"list it in changes.accept_unseen_locks, or {_BY_HAND}"
    return None


def no_sign_of_a_template(p: Proposal) -> Objection:
    sign = p.finding.template_sign or p.record.finding.template_sign
    return (sign, f"check that no template has it; then {_BY_HAND}") if sign else None


def never_claimed(p: Proposal) -> Objection:
    was_claimed = p.record.once_claimed or (p.fresh is not None and p.fresh.once_claimed)
    return (
        ("it used to be in a Terraform state", _BY_HAND)
        if was_claimed and p.finding.kind is not Kind.ORPHANED
        else None
    )


def steady_cover(p: Proposal) -> Objection:
    cover, needed = p.finding.related, p.settings.changes.cover_age
    if p.finding.kind is not Kind.REDUNDANT or cover is None:
        return None
    if ids.root_of(ids.normalize(cover.scope)) != p.finding.root:
        return (
            "the wider assignment is above the subscription, and would stop applying if the subscription were moved",
            _BY_HAND,
        )
    if cover.unsteady:
        return f"the wider assignment is {cover.unsteady}, so Terraform is about to change it", "apply that stack first"
    if cover.created_on is None or p.now - cover.created_on < needed:
        age = f"{span(p.now - cover.created_on)} old" if cover.created_on else "of unknown age"
        return f"the wider assignment is {age}, and has to be {span(needed)} old", "wait, or lower changes.cover_age"
    return None


def cannot_grant_roles(p: Proposal) -> Objection:
    can_grant = p.finding.role_can_grant or (p.fresh is not None and p.fresh.role_can_grant)
    if can_grant or p.finding.role_can_grant is None:
        return f"{p.finding.role} {'can' if can_grant else 'was not read, and may'} grant roles", _BY_HAND
    return None


def inside_a_subscription(p: Proposal) -> Objection:
    return None if ids.is_subscription(p.finding.root) else (f"it is on {ids.short_scope(p.finding.scope)}", _BY_HAND)


def ordinary_principal(p: Proposal) -> Objection:
    if p.finding.principal_id in p.settings.changes.protected_principals:
        return "its principal is in changes.protected_principals", _BY_HAND
    if p.fresh and p.fresh.members and not p.fresh.members.isdisjoint(p.settings.changes.protected_principals):
        return "a member of its group is in changes.protected_principals", _BY_HAND
    is_foreign = (p.finding.principal_type or "").startswith("Foreign")
    return ("its principal is of another tenant", _BY_HAND) if is_foreign else None


def never_came_back(p: Proposal) -> Objection:
    for earlier in p.history:
        if earlier.may_have_removed:
            why = f"this grant was removed at {minute(earlier.began)} and came back, so someone needs it"
            return why, "adopt it or exempt it"
    return None


def notice_and_grace(p: Proposal) -> Objection:
    if p.due is None:
        grace = span(p.settings.changes.grace)
        way = f"once the other checks pass, `remediate --yes` schedules it and `notify` announces it {grace} ahead"
        return "its removal has not been announced yet", way
    if p.now < p.due:
        return f"it will be removed at {minute(p.due)}, in {span(p.due - p.now)}", f"wait, or {_BY_HAND}"
    return None


def no_surge(p: Proposal) -> Objection:
    if p.due_in_root <= SURGE_COUNT or p.due_in_root <= SURGE_SHARE * p.assignments_in_root:
        return None
    why = (
        f"{p.due_in_root:,} of the {p.assignments_in_root:,} assignments in "
        f"{p.finding.root} are due for removal at once"
    )
    return f"{why}, which is over {SURGE_SHARE:.0%}", f"check that no state is missing; then {_BY_HAND}"


def daily_limit(p: Proposal) -> Objection:
    limit = p.settings.changes.daily_limit
    why = f"{counted(p.removed_today, 'removal')} in the last 24 hours, and the limit is {limit}"
    return None if p.removed_today < limit else (why, "wait, or raise changes.daily_limit")


# Fresh evidence answers these anew.
READ_AGAIN: Sequence[Gate] = (complete_evidence, accepted_states, no_lease)
# These pass by themselves, so they delay a planned removal without starting its clock again.
PASSING: Sequence[Gate] = (*READ_AGAIN, no_open_harm, notice_and_grace, no_surge, daily_limit)
# These hold whenever Graph or the role definitions cannot be read.
NEEDING_LOOKUPS: Sequence[Gate] = (not_owned, made_by_a_person, cannot_grant_roles)
EVERY_CHANGE: Sequence[Gate] = (
    switched_on,
    no_open_harm,
    changeable,
    within_scope,
    as_confirmed,
    complete_evidence,
    accepted_states,
    no_lease,
    fresh_evidence,
    not_claimed,
    not_owned,
    not_acknowledged,
    not_our_own,
    gone_for_good,
    equal_conditions,
    plain_claim,
    may_create,
    room_for_tag,
)
UNATTENDED: Sequence[Gate] = (opted_in, not_kept, not_tried_before)
UNATTENDED_REMOVAL: Sequence[Gate] = (
    made_by_a_person,
    visible_locks,
    no_sign_of_a_template,
    never_claimed,
    steady_cover,
    cannot_grant_roles,
    inside_a_subscription,
    ordinary_principal,
    never_came_back,
    notice_and_grace,
    no_surge,
    daily_limit,
    not_scheduled,
)
# A person has decided on these, so most of the doubts above are settled.
SCHEDULED_REMOVAL: Sequence[Gate] = (as_scheduled, reminded, no_surge, daily_limit)


def name_of(gate: Callable[[R], Objection]) -> str:
    return gate.__name__.replace("_", "-")


def holds(proposal: Proposal, *, but: Sequence[Gate] = ()) -> tuple[Blocker, ...]:
    """Every gate that holds the change back, not only the first."""
    gates = list(EVERY_CHANGE)
    if scheduled := proposal.scheduled:
        # Nobody knows who typed a description, so it does not overrule the settings.
        gates += [*UNATTENDED, *SCHEDULED_REMOVAL, *([ordinary_principal] if scheduled.from_description else [])]
    elif proposal.unattended:
        gates += [*UNATTENDED, *(UNATTENDED_REMOVAL if proposal.action.removes else ())]
    elif proposal.by_filter:
        gates += [not_kept, not_scheduled]
    return holds_among([gate for gate in gates if gate not in but], proposal)


def holds_among(gates: Sequence[Callable[[R], Objection]], request: R) -> tuple[Blocker, ...]:
    objections = ((gate, gate(request)) for gate in gates)
    return tuple(Blocker(name_of(gate), *objection) for gate, objection in objections if objection)
