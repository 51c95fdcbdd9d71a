"""Each gate by itself, on plain values: what it holds, and what it lets through."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from reconciler.changes import gates, undo_gates
from reconciler.changes.proposal import FreshEvidence, Proposal, intent_for
from reconciler.changes.undo_gates import Reversal
from reconciler.model.changes import Action, Change, JournalEntry, Stage
from reconciler.model.coverage import Gap
from reconciler.model.findings import Kind
from reconciler.model.ledger import Acknowledgement, Record, Status
from reconciler.model.removals import removal_of
from reconciler.model.settings import ChangeSettings, Settings
from reconciler.model.states import Lock, StateRecord, StateStatus
from tests.standin import PERSON
from tests.support import GROUP, guid
from tests.support.values import LONG_AGO, NOW, WHO, assignment, claim_of, verdict

STRAY, COVER = assignment(), assignment("cover", GROUP)
FINDING = replace(verdict([STRAY, COVER], [claim_of(COVER)]).findings[0], created_by_type="User")
READY = Proposal(
    record=Record(finding=FINDING, status=Status.OPEN, first_seen=LONG_AGO, last_seen=NOW),
    action=Action.DELETE,
    unattended=True,
    now=NOW,
    settings=Settings(),
    is_opted_in=True,
    due=NOW,
    fresh=FreshEvidence(assignment=STRAY, finding=FINDING, cover_holds=True, callers=(PERSON,)),
)
STATE = StateRecord(location="app", name="app", status=StateStatus.READ)
GROUP_ABOVE = "/providers/Microsoft.Management/managementGroups/corp"
SECOND = timedelta(seconds=1)


def but(base=READY, **fields):
    return replace(base, **fields)


def fresh(base=READY, **fields):
    return but(base, fresh=replace(base.fresh, **fields))


def finding(base=READY, **fields):
    changed = replace(FINDING, **fields)
    return fresh(but(base, record=replace(base.record, finding=changed)), finding=changed)


def cover(**fields):
    return finding(related=replace(FINDING.related, **fields))


def changes(base=READY, **fields):
    return but(base, settings=Settings(changes=ChangeSettings(**fields)))


def earlier(stage, action=Action.DELETE, successor=None):
    intent = intent_for(but(action=action), STRAY, successor, "run", "who")
    return Change("run-1", intent, (JournalEntry(change="run-1", stage=stage, at=LONG_AGO, intent=intent),))


SWAP, TAG = but(action=Action.SWAP), but(action=Action.TAG)
AGELESS = fresh(finding(created_on=None), assignment=assignment(created_on=None))
REMOVAL = removal_of(FINDING, NOW, "INC-1", "someone", NOW - timedelta(days=3))


def scheduled(removal=REMOVAL):
    return fresh(but(record=replace(READY.record, removal=removal)), scheduled=removal)


LATER = scheduled(replace(REMOVAL, due=NOW + SECOND))
# By gate: what it holds, and what else it lets through besides READY.
TABLE = {
    gates.switched_on: ([changes(enabled=False)], []),
    gates.no_open_harm: ([but(harms=(earlier(Stage.ATTENTION, Action.SWAP),))], []),
    gates.changeable: (
        [
            finding(kind=Kind.ALTERED),
            finding(assignment_id=None),
            but(record=replace(READY.record, status=Status.PENDING)),
        ],
        [finding(kind=Kind.UNMANAGED)],
    ),
    gates.within_scope: ([but(is_in_scope=False)], []),
    gates.as_confirmed: (
        [but(confirmed=frozenset()), but(TAG, confirmed=frozenset([READY.key]))],
        [but(confirmed=frozenset([READY.key]))],
    ),
    gates.complete_evidence: ([but(gaps=(Gap("PIM", "403"),)), finding(certain=False)], []),
    gates.accepted_states: ([but(states=(replace(STATE, suspect="its serial fell"),))], [but(states=(STATE,))]),
    gates.no_lease: ([but(states=(replace(STATE, lock=Lock(LONG_AGO)),))], [but(states=(STATE,))]),
    gates.fresh_evidence: (
        [
            fresh(assignment=None),
            fresh(finding=None),
            fresh(finding=replace(FINDING, id="other")),
            fresh(cover_holds=False),
            fresh(assignment=assignment(condition="x")),
            fresh(assignment=assignment(created_on=NOW)),
            finding(pending="it is young"),
            but(AGELESS, record=replace(AGELESS.record, first_seen=NOW)),
        ],
        [fresh(assignment=assignment(description="only words")), AGELESS],
    ),
    gates.not_claimed: ([fresh(claim=claim_of(STRAY))], []),
    gates.not_owned: ([finding(protected="it belongs to PIM")], []),
    gates.not_acknowledged: ([but(acknowledgement=Acknowledgement(NOW + SECOND, "in use", "pat", NOW))], []),
    gates.not_our_own: (
        [fresh(callers=(WHO,)), fresh(callers=("",)), but(settings=Settings(own_principals=(WHO,)))],
        [],
    ),
    gates.gone_for_good: ([fresh(doubt_of_deletion="it can be restored")], [fresh(TAG, doubt_of_deletion="it can be")]),
    gates.equal_conditions: (
        [finding(SWAP, condition="x"), finding(SWAP, related=None)],
        [SWAP, finding(condition="x")],
    ),
    gates.plain_claim: ([SWAP], [fresh(SWAP, successor=assignment("twin"))]),
    gates.may_create: ([fresh(doubt_of_creating="it may not")], []),
    gates.room_for_tag: (
        [
            fresh(TAG, assignment=assignment(description=text))
            for text in ("x" * 2040, "[rbac-reconciler: redundant a]")
        ],
        [TAG],
    ),
    gates.opted_in: ([but(is_opted_in=False)], []),
    gates.not_kept: ([but(kept=Acknowledgement(NOW + SECOND, "adopted", "pat", NOW))], []),
    gates.not_tried_before: (
        [but(history=(earlier(Stage.REFUSED),)), but(history=(earlier(Stage.ABANDONED),) * 3)],
        [but(history=(earlier(Stage.ABANDONED),) * 2), but(history=(earlier(Stage.DONE, Action.TAG),))],
    ),
    gates.visible_locks: (
        [hidden := but(states=(replace(STATE, hides_locks=True),))],
        [but(states=(STATE,)), changes(hidden, accept_unseen_locks=("a*",))],
    ),
    gates.no_sign_of_a_template: ([finding(template_sign="it was made by a deployment")], [finding()]),
    gates.made_by_a_person: (
        [finding(created_by_type="ServicePrincipal"), finding(created_by_type=None, created_by=None)],
        [
            changes(finding(created_by_type=None), trusted_creators=(PERSON,)),
            finding(created_by_type=None, kind=Kind.ORPHANED),
        ],
    ),
    gates.never_claimed: (
        [fresh(once_claimed=True), but(record=replace(READY.record, once_claimed=True))],
        [fresh(finding(kind=Kind.ORPHANED), once_claimed=True)],
    ),
    gates.steady_cover: (
        [
            cover(scope=GROUP_ABOVE),
            cover(unsteady="tainted"),
            cover(created_on=None),
            cover(created_on=NOW - timedelta(days=30) + SECOND),
        ],
        [cover(created_on=NOW - timedelta(days=30))],
    ),
    gates.cannot_grant_roles: (
        [finding(role_can_grant=True), finding(role_can_grant=None), fresh(role_can_grant=True)],
        [],
    ),
    gates.inside_a_subscription: ([finding(scope=GROUP_ABOVE), finding(scope="/")], []),
    gates.ordinary_principal: ([changes(protected_principals=(WHO,)), finding(principal_type="ForeignGroup")], []),
    gates.never_came_back: (
        [but(history=(earlier(stage),)) for stage in (Stage.DONE, Stage.ATTENTION, Stage.BEGUN)],
        [but(history=(earlier(stage),)) for stage in (Stage.REFUSED, Stage.UNDONE)],
    ),
    gates.notice_and_grace: ([but(due=None), but(due=NOW + SECOND)], []),
    gates.no_surge: (
        [but(due_in_root=6, assignments_in_root=19)],
        [but(due_in_root=6, assignments_in_root=20), but(due_in_root=5, assignments_in_root=5)],
    ),
    gates.daily_limit: ([but(removed_today=25), changes(daily_limit=0)], [but(removed_today=24)]),
    gates.not_scheduled: (
        [fresh(scheduled=REMOVAL), but(LATER, unattended=False, by_filter=True)],
        [but(LATER, unattended=False), but(scheduled(), unattended=False, by_filter=True)],
    ),
    gates.as_scheduled: (
        [fresh(scheduled(), scheduled=None), fresh(scheduled(), assignment=assignment(description="for good"))],
        [scheduled()],
    ),
    gates.reminded: ([LATER, but(scheduled(), due=None), but(scheduled(), due=NOW + SECOND)], [scheduled()]),
}


def test_every_gate_has_a_row_and_none_holds_the_ready_proposal():
    assert set(TABLE) == {*gates.EVERY_CHANGE, *gates.UNATTENDED, *gates.UNATTENDED_REMOVAL, *gates.SCHEDULED_REMOVAL}
    assert gates.holds(READY) == ()


@pytest.mark.parametrize("gate", TABLE, ids=gates.name_of)
def test_a_gate_holds_its_cases_and_no_other(gate):
    held, passed = TABLE[gate]
    named = [gates.name_of(gate) in {hold.gate for hold in gates.holds(each)} for each in (*held, *passed)]
    assert named == [True] * len(held) + [False] * len(passed)


TWIN = assignment("twin")
RESTORE = Reversal(change=earlier(Stage.DONE), action=Action.RESTORE, now=NOW, settings=Settings())
SWAP_BACK = but(RESTORE, change=earlier(Stage.DONE, Action.SWAP, TWIN), holder=TWIN)
TROUBLE = {"states": (replace(STATE, lock=Lock(NOW)),), "harms": (earlier(Stage.ATTENTION, Action.SWAP),)}


@pytest.mark.parametrize(
    ("reversal", "names"),
    [
        (RESTORE, []),
        (but(RESTORE, **TROUBLE), []),
        (but(RESTORE, holder=STRAY, was_undone=True), []),
        (changes(RESTORE, enabled=False), ["switched-on"]),
        (but(RESTORE, is_in_scope=False), ["within-scope"]),
        (but(RESTORE, gaps=(Gap("Azure", "503"),)), ["complete-evidence"]),
        (but(RESTORE, was_undone=True), ["not-restored-before"]),
        (but(RESTORE, holder=TWIN), ["fresh-evidence"]),
        (but(RESTORE, holder=assignment(principal=guid("other"))), ["fresh-evidence"]),
        (SWAP_BACK, []),
        (but(SWAP_BACK, holder=assignment("twin", condition="x")), ["fresh-evidence"]),
        (but(SWAP_BACK, was_undone=True), ["fresh-evidence"]),
        (but(SWAP_BACK, doubt_of_granting="it may not", **TROUBLE), ["no-open-harm", "no-lease", "may-create"]),
        (but(RESTORE, action=Action.UNTAG, holder=STRAY, **TROUBLE), ["no-lease"]),
    ],
)
def test_what_holds_an_undo(reversal, names):
    assert [hold.gate for hold in undo_gates.holds(reversal)] == names
