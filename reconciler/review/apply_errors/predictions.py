"""The errors that a plan shows before it is applied. A healthy plan must get none, and a likely one is not certain."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from reconciler.ledger.summary import quotas
from reconciler.model import claims, hcl, ids
from reconciler.model.claims import Claim, ClaimType
from reconciler.model.coverage import Coverage
from reconciler.model.ids import Grant
from reconciler.model.plans import Plan, PlannedChange
from reconciler.model.settings import USUAL_LIMIT, Settings
from reconciler.model.text import counted
from reconciler.review.apply_errors import definitions, principals, scopes
from reconciler.review.apply_errors.diagnosis import Diagnosis, Inquiry, Question, as_guid, exact_scope
from reconciler.review.replacements import creates_first, may_keep_grant
from reconciler.review.survey import Survey

# Each looks at one planned create. The first that has a diagnosis counts.
_PREDICTORS: tuple[Callable[[Question], Diagnosis | None], ...] = (
    scopes.not_a_resource_id,
    principals.not_a_guid,
    definitions.id_with_bar,
    principals.of_an_application,
    principals.follows_planner,
    principals.future_path,
    scopes.future_url,
    definitions.pim_id_is_bare,
)
# If Azure has the grant already, the import comes first, and it puts these right as well.
_AFTER_COLLISIONS = ("pim-role-id", "name-reused")
# Of those that are not certain, the ones that do not rest on a guess about an expression.
_SEEN_IN_VALUES = ("follows-planner", "pim-role-id")
# Other types that are read as grants only update one, or leave it in place when they are destroyed.
_OWNING_TYPES = (claims.ROLE_ASSIGNMENT, claims.AZAPI_RESOURCE)
NAME_ADVICE = "Derive the name from the principal's id, or leave it out. Do not import."


class Prediction(NamedTuple):
    """The error that one change of a plan will end in."""

    claim: Claim
    diagnosis: Diagnosis

    @property
    def comes_first(self) -> bool:
        """Whether the planned values are so wrong that there is no point in comparing them with Azure."""
        return self.diagnosis.cause not in _AFTER_COLLISIONS


def from_values(plan: Plan, inquiry: Inquiry) -> dict[str, Prediction]:
    """What the values of each create show, by address."""
    found = {}
    working = {
        hcl.without_keys(each.address) for each in plan.changes if each.before and each.after and not each.creates
    }
    for change in (each for each in plan.changes if each.creates and each.after):
        question = Question(change.address, change, plan, inquiry)
        # A plan shows what an expression refers to, but not what it does with that. One that has worked does right.
        has_worked = hcl.without_keys(change.address) in working or _may_stay(change)
        diagnoses = filter(None, (predict(question) for predict in _PREDICTORS))
        trusted = (each for each in diagnoses if each.certain or each.cause in _SEEN_IN_VALUES or not has_worked)
        if diagnosis := next(trusted, None):
            found[change.address] = _prediction(change, question.claim, diagnosis)
    return found


def from_names(plan: Plan, survey: Survey) -> dict[str, Prediction]:
    """Creates whose `name` belongs to another grant. A name is unique in its tenant."""
    changes = [survey.resolved(each) for each in plan.changes]
    freed = {each.before.name for each in changes if each.before and each.deletes and not creates_first(each)}
    # By name: the first address that has or wants it.
    taken = {each.after.name: each.after for each in changes if each.after and not each.creates}
    found = {}
    for change in changes:
        wanted = change.after
        if not (wanted and change.creates and wanted.type in _OWNING_TYPES and as_guid(wanted.name)):
            continue
        planned, live = (
            taken.setdefault(wanted.name, wanted),
            None if wanted.name in freed else survey.named(wanted.name),
        )
        if other := next((each for each in (planned, live) if each and _differ(each.grant, wanted.grant)), None):
            holder = other.address if isinstance(other, Claim) else other.id
            reason = (
                f"Its `name` belongs to {holder}, which is another grant. Azure does not change the grant of a name."
            )
            found[change.address] = _prediction(change, wanted, Diagnosis(reason, NAME_ADVICE, cause="name-reused"))
    return found


def from_locks(plan: Plan, inquiry: Inquiry, skipped: Collection[str]) -> Iterator[Prediction]:
    """Deletes under a lock that the plan does not delete itself."""
    for change in plan.changes:
        held = change.before
        if not (held and change.deletes and _is_assignment(held)) or change.address in skipped:
            continue
        scope = exact_scope(held.scope)
        locks = inquiry.locks_over(scope) if held.grant.scope.startswith(ids.SUBSCRIPTIONS) and scope else None
        if staying := [each for each in locks or () if ids.normalize(each.id) not in plan.lifted_locks]:
            diagnosis = scopes.under_locks(staying)
            reason = f"{change.address} will fail with ScopeLocked. {diagnosis.reason}"
            yield Prediction(held, diagnosis._replace(reason=reason, assignment_id=ids.id_at(scope, held.name)))


def from_limits(
    plan: Plan, inquiry: Inquiry, skipped: Collection[str], settings: Settings, now: datetime
) -> tuple[list[Prediction], list[str]]:
    """Creates for which a subscription or management group has no room, and notes where its limit is not known."""
    creates: dict[str, list[Claim]] = defaultdict(list)
    deletes: Counter[str] = Counter()
    for change in (each for each in plan.changes if each.address not in skipped):
        if change.creates and change.after and _is_assignment(change.after) and exact_scope(change.after.scope):
            creates[ids.root_of(change.after.grant.scope)].append(change.after)
        if change.deletes and change.before and _is_assignment(change.before):
            deletes[ids.root_of(change.before.grant.scope)] += 1
    found, notes = [], []
    for root, wanted in creates.items():
        added = len(wanted) - deletes[root]
        used = scopes.assignments_in(root, inquiry) if added > 0 else None
        for quota in quotas([Coverage(scope=root, observed_at=now, assignments=used)], settings) if used else ():
            if not quota.used <= quota.limit < quota.used + added:
                continue
            numbers = f"The {quota.place} has {counted(quota.used, 'assignment')}, and the plan adds {added:,}."
            if quota.is_assumed and quota.used + added <= USUAL_LIMIT:
                notes.append(f"{numbers} {quota.causes[-1]}")
                continue
            limit = f"Most tenants allow {USUAL_LIMIT:,}" if quota.is_assumed else f"The limit is {quota.limit:,}"
            reason = f"{numbers} {limit}, so the apply will fail with RoleAssignmentLimitExceeded."
            found.append(Prediction(wanted[-1], scopes.at_limit(reason, root)._replace(certain=not quota.is_assumed)))
    return found, notes


def _prediction(change: PlannedChange, claim: Claim, diagnosis: Diagnosis) -> Prediction:
    if diagnosis.cause == "follows-planner":
        return Prediction(
            claim, diagnosis._replace(reason=f"{change.address} moves to another principal. {diagnosis.reason}")
        )
    # With a type, Azure takes an id that it does not know for that of a new principal.
    is_unchecked = diagnosis.cause == "client-id" and (claim.principal_type or claim.skips_check)
    outcome = "give the role to nobody" if is_unchecked else "fail"
    reason = f"{change.address} {'will' if diagnosis.certain else 'is likely to'} {outcome}. {diagnosis.reason}"
    if change.deletes and not creates_first(change):
        reason += " The apply destroys the working grant first."
    return Prediction(claim, diagnosis._replace(reason=reason))


def _may_stay(change: PlannedChange) -> bool:
    return change.before is not None and change.after is not None and may_keep_grant(change.before, change.after)


def _is_assignment(claim: Claim) -> bool:
    return claim.holds is ClaimType.ASSIGNMENT and claim.type in _OWNING_TYPES


def _differ(one: Grant, other: Grant) -> bool:
    """A part that is not known yet, or a role that is known only by name, may be any."""
    pairs: Sequence[tuple[str, str]] = (
        (one.scope, other.scope),
        (as_guid(one.role), as_guid(other.role)),
        (one.principal, other.principal),
    )
    return any(first != second for first, second in pairs if first and second)
