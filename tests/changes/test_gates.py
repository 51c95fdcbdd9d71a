"""Each gate on both sides of its limit.

A scene is named after its gate. It sets an estate up just within the limit or just `beyond`, and runs a command.
"""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from reconciler.changes import gates
from reconciler.model import tags
from reconciler.setup.wiring import ApiOverrides
from reconciler.terraform.sources import local_source
from tests.standin import (
    CONTRIBUTOR,
    PERSON,
    RBAC_ADMINISTRATOR,
    READER,
    READER_IDENTITY,
    SUBSCRIPTION,
    SUBSCRIPTION_SCOPE,
    TERRAFORM_IDENTITY,
)
from tests.support import GROUP, RESOURCE, claim, guid

from .bench import CONDITION, ONE_ASSIGNMENT, OTHER_CONDITION, gates_of, stages_of

LISTS = ("EVERY_CHANGE", "UNATTENDED", "UNATTENDED_REMOVAL")
LISTED = [gate.__name__ for name in LISTS for gate in getattr(gates, name)]
SCENES = {}
# These do not pass by themselves, so what they hold gets no notice either.
LASTING = ["opted_in", "not_kept", *(gate.__name__ for gate in gates.UNATTENDED_REMOVAL if gate not in gates.PASSING)]
ALSO_HELD_BY = {gate: {"notice-and-grace"} for gate in LASTING}
ALSO_HELD_BY |= {"not_scheduled": set(), "not_claimed": {"fresh-evidence"}, "changeable": {"not-owned"}}


def scene(function):
    SCENES[function.__name__] = function
    return function


def unattended(bench):
    bench.scan()
    return bench.remediate()


@scene
def switched_on(bench, beyond):
    bench.configure("enabled = false" if beyond else "")
    return bench.remove(bench.found(bench.estate.unmanaged()))


@scene
def no_open_harm(bench, beyond):
    """A create fails. Putting the duplicate back works, or fails too."""
    twin, stray = bench.found(bench.estate.replaced()[1]), bench.found(bench.estate.unmanaged())
    bench.standin.fail("PUT", "roleAssignments", status=403, times=2 if beyond else 1)
    bench.remove(twin)
    bench.standin.requests.clear()
    return bench.remove(stray)


@scene
def changeable(bench, beyond):
    grant = (GROUP, READER, bench.estate.principal("pat", "User"))
    return bench.remove(bench.found(bench.tenant.make_eligible(*grant) if beyond else bench.tenant.assign(*grant)))


@scene
def within_scope(bench, beyond):
    finding = bench.found(bench.estate.unmanaged())
    return bench.removing(scopes=[RESOURCE if beyond else GROUP]).apply([finding])


@scene
def as_confirmed(bench, beyond):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    shown = bench.removing().preview([finding])
    bench.tenant.edit(stray, **({"condition": CONDITION} if beyond else {"description": "only words"}))
    return bench.remove(bench.found(stray), confirmed=shown.ready_keys)


@scene
def complete_evidence(bench, beyond):
    other = bench.tenant.add_subscription(guid("other"))
    bench.estate.manage("there", other, READER, PERSON, state="second")
    finding = bench.found(bench.estate.unmanaged())
    if beyond:
        bench.estate.put("second.tfstate", b'{"version": 4, "resour')
    else:
        (bench.estate.folder / "second.tfstate").unlink()
    return bench.remove(finding)


@scene
def accepted_states(bench, beyond):
    bench.estate.save()
    finding = bench.found(bench.estate.unmanaged())
    bench.estate.serials["app"] -= 2 if beyond else 1
    bench.estate.save()
    return bench.remove(finding)


@scene
def no_lease(bench, beyond):
    other = bench.tenant.add_subscription(guid("other"))
    bench.estate.manage("there", other, READER, PERSON, state="unrelated")
    finding = bench.found(bench.estate.unmanaged())
    bench.lock_state("app" if beyond else "unrelated")
    return bench.remove(finding)


@scene
def fresh_evidence(bench, beyond):
    cover, narrow = bench.estate.redundant()
    finding = bench.found(narrow)
    bench.tenant.edit(cover, **({"condition": CONDITION} if beyond else {"description": "only words"}))
    return bench.remove(finding)


@scene
def not_claimed(bench, beyond):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.estate.hold(claim("imported", bench.tenant.get(stray), mode="managed" if beyond else "data"))
    return bench.remove(finding)


@scene
def not_owned(bench, beyond):
    _, twin = bench.estate.replaced()
    bench.configure(top=f'[[exemptions]]\nreason = "theirs"\nscope = "{GROUP if beyond else RESOURCE}"')
    return bench.remove(bench.found(twin))


@scene
def not_acknowledged(bench, beyond):
    finding = bench.found(bench.estate.unmanaged())
    bench.estate.run("ack", finding, "--until", "2h", "--reason", "in use")
    bench.wait(minutes=115 if beyond else 120)
    return bench.remove(finding)


@scene
def not_our_own(bench, beyond):
    return bench.remove(bench.found(bench.tenant.assign(GROUP, READER, READER_IDENTITY if beyond else PERSON)))


@scene
def gone_for_good(bench, beyond):
    return bench.remove(bench.found(bench.orphan(soft=beyond)))


@scene
def equal_conditions(bench, beyond):
    principal = bench.estate.principal("twin")
    bench.tenant.revoke(bench.estate.manage("twin", GROUP, READER, principal, condition=CONDITION))
    condition = OTHER_CONDITION if beyond else CONDITION.replace(" ", "  ")
    return bench.remove(bench.found(bench.tenant.assign(GROUP, READER, principal, condition=condition)))


@scene
def plain_claim(bench, beyond):
    principal = bench.estate.principal("twin")
    gone = bench.tenant.assign(GROUP, READER, principal)
    delegated = {"id": f"{gone}|{guid('tenant')}"} if beyond else {}
    bench.estate.hold(claim("twin", bench.tenant.get(gone), attributes=delegated))
    bench.tenant.revoke(gone)
    return bench.remove(bench.found(bench.tenant.assign(GROUP, READER, principal)))


@scene
def may_create(bench, beyond):
    """The identity may delete any role, and grant all but one."""
    limit = (
        "((!(ActionMatches{'Microsoft.Authorization/roleAssignments/write'})) OR "
        "(@Request[Microsoft.Authorization/roleAssignments:RoleDefinitionId] ForAnyOfAllValues:GuidNotEquals "
        f"{{{READER if beyond else CONTRIBUTOR}}}))"
    )
    bench.tenant.assign(SUBSCRIPTION_SCOPE, RBAC_ADMINISTRATOR, READER_IDENTITY, condition=limit)
    bench.tenant.enforce_permissions = True
    return bench.remove(bench.found(bench.estate.replaced()[1]))


@scene
def room_for_tag(bench, beyond):
    room = tags.DESCRIPTION_LIMIT - len(" [rbac-reconciler: unmanaged 0123456789]")
    return bench.tag(bench.found(bench.estate.unmanaged(description="x" * (room + beyond))))


@scene
def opted_in(bench, beyond):
    bench.estate.redundant()
    bench.opt_in(within=f"{GROUP}2" if beyond else GROUP)
    return unattended(bench)


@scene
def not_kept(bench, beyond):
    """It was exempted from a laptop, whose settings the store has forgotten since."""
    _, spare = bench.estate.redundant()
    if beyond:
        bench.estate.run("exempt", bench.found(spare), "--reason", "in use")
    bench.opt_in()
    return unattended(bench)


@scene
def not_tried_before(bench, beyond):
    bench.estate.unmanaged()
    bench.configure(tag=["unmanaged"])
    for _ in range(3 if beyond else 2):
        bench.standin.fail("PUT", "roleAssignments", status=503)
        unattended(bench)
    bench.standin.requests.clear()
    return unattended(bench)


@scene
def visible_locks(bench, beyond):
    """As with S3, whose locks may be in DynamoDB."""
    bench.estate.redundant()
    bench.opt_in("" if beyond else 'accept_unseen_locks = ["app*"]')
    source = local_source(bench.estate.source)
    hiding = SimpleNamespace(location=source.location, name=source.name, remote=False, read=source.read)
    hiding.files = lambda: [replace(each, hides_locks=True) for each in source.files()]
    bench.estate.given = ApiOverrides(sources=[hiding])
    return unattended(bench)


@scene
def no_sign_of_a_template(bench, beyond):
    _, narrow = bench.estate.redundant()
    bench.tenant.add_deployment(f"{GROUP}/providers/Microsoft.Resources/deployments/main", [narrow] * beyond)
    bench.opt_in(top="[owners]\ndeployments = false")
    return unattended(bench)


@scene
def made_by_a_person(bench, beyond):
    bench.estate.redundant(created_by=TERRAFORM_IDENTITY)
    bench.opt_in(f'trusted_creators = ["{guid("another") if beyond else TERRAFORM_IDENTITY}"]')
    return unattended(bench)


@scene
def never_claimed(bench, beyond):
    _, narrow = bench.estate.redundant()
    bench.opt_in()
    if beyond:
        bench.estate.hold(claim("narrow", bench.tenant.get(narrow)))
        bench.scan()
        bench.estate.drop("narrow")
    bench.scan()
    bench.wait(days=15)
    return unattended(bench)


@scene
def steady_cover(bench, beyond):
    principal = bench.estate.principal("wide")
    age = timedelta(days=30, minutes=-5 if beyond else 0)
    bench.estate.manage("wide", GROUP, READER, principal, created_on=bench.estate.now() - age)
    bench.tenant.assign(RESOURCE, READER, principal)
    bench.opt_in()
    return unattended(bench)


@scene
def cannot_grant_roles(bench, beyond):
    withheld = [] if beyond else ["Microsoft.Authorization/*/write"]
    bench.estate.redundant(role=bench.tenant.add_role(guid("custom"), "Custom", ["*"], withheld))
    bench.opt_in()
    return unattended(bench)


@scene
def inside_a_subscription(bench, beyond):
    group = bench.tenant.add_management_group("corp")
    bench.tenant.add_subscription(SUBSCRIPTION, group)
    bench.orphan(scope=group if beyond else SUBSCRIPTION_SCOPE)
    bench.opt_in(within=group, scopes=[group])
    return unattended(bench)


@scene
def ordinary_principal(bench, beyond):
    bench.estate.redundant("wide")
    bench.opt_in(f'protected_principals = ["{guid("wide" if beyond else "another")}"]')
    return unattended(bench)


@scene
def never_came_back(bench, beyond):
    bench.estate.redundant("wide")
    bench.opt_in()
    unattended(bench)
    bench.tenant.assign(RESOURCE if beyond else f"{RESOURCE}2", READER, guid("wide"))
    bench.standin.requests.clear()
    return unattended(bench)


@scene
def notice_and_grace(bench, beyond):
    bench.estate.redundant()
    bench.configure(remove=["redundant"])
    unattended(bench)
    bench.wait(days=7, minutes=-5 if beyond else 0)
    return unattended(bench)


@scene
def no_surge(bench, beyond):
    """Six fall due, of 19 or of 20."""
    for number in range(6):
        bench.orphan(f"gone{number}")
    for number in range(12 if beyond else 13):
        bench.estate.unmanaged(f"stays{number}")
    bench.opt_in()
    return unattended(bench)


@scene
def daily_limit(bench, beyond):
    bench.opt_in("daily_limit = 1")
    bench.orphan("first")
    unattended(bench)
    bench.orphan("second")
    bench.wait(hours=24, minutes=-5 if beyond else 0)
    bench.standin.requests.clear()
    return unattended(bench)


def check_that_it_holds(gate, bench):
    report = SCENES[gate](bench, beyond=True)
    assert gates_of(report) == {gate.replace("_", "-"), *ALSO_HELD_BY.get(gate, ())}
    assert bench.writes() == []


@scene
def not_scheduled(bench, beyond):
    """A person sets a later day while `remediate` is reading Azure."""
    finding = bench.found(bench.orphan())
    bench.opt_in()
    if beyond:
        bench.standin.on("GET", ONE_ASSIGNMENT, lambda _: bench.schedule(finding, days=3))
    return bench.remediate()


def test_every_listed_gate_has_a_scene_and_every_scene_a_listed_gate():
    assert sorted(LISTED) == sorted(SCENES)


@pytest.mark.parametrize("gate", SCENES)
def test_just_within_its_limit_a_gate_lets_the_change_through(gate, bench):
    report = SCENES[gate](bench, beyond=False)
    assert (gates_of(report), set(stages_of(report))) == (set(), {"done"})
    assert bench.writes()


@pytest.mark.parametrize("gate", SCENES)
def test_just_beyond_its_limit_a_gate_holds_the_change_back(gate, bench):
    check_that_it_holds(gate, bench)


@pytest.mark.parametrize("gate", LISTED)
def test_taking_a_gate_out_of_its_list_fails_its_test(gate, bench, monkeypatch):
    for name in LISTS:
        monkeypatch.setattr(gates, name, [each for each in getattr(gates, name) if each.__name__ != gate])
    with pytest.raises(AssertionError):
        check_that_it_holds(gate, bench)


def test_five_at_once_are_no_surge_whatever_their_share(bench):
    for number in range(5):
        bench.orphan(f"gone{number}")
    bench.opt_in()
    assert stages_of(unattended(bench)) == ["done"] * 5


def test_the_oldest_go_first_and_the_default_limit_is_25(bench):
    for number in range(70):
        bench.estate.unmanaged(f"stays{number}")
    long_ago = bench.estate.now() - timedelta(days=100)
    orphans = [bench.orphan(f"gone{number}", created_on=long_ago - timedelta(days=number)) for number in range(26)]
    bench.opt_in()
    assert gates_of(unattended(bench)) == {"daily-limit"}
    assert [each for each in orphans if bench.tenant.get(each)] == orphans[:1]


@pytest.mark.parametrize("instance", [{"status": "tainted"}, {"deposed": "00000001"}])
def test_a_cover_that_terraform_is_about_to_replace_is_not_steady(bench, instance):
    principal = bench.estate.principal("wide")
    bench.estate.manage("wide", GROUP, READER, principal, instance=instance)
    bench.tenant.assign(RESOURCE, READER, principal)
    bench.opt_in()
    assert "steady-cover" in gates_of(unattended(bench))


def test_a_cover_on_a_management_group_is_not_steady(bench):
    group = bench.tenant.add_management_group("corp")
    bench.tenant.add_subscription(SUBSCRIPTION, group)
    bench.estate.manage("wide", group, READER, PERSON)
    bench.tenant.assign(GROUP, READER, PERSON)
    bench.opt_in()
    assert "steady-cover" in gates_of(unattended(bench))


def test_a_foreign_group_is_not_an_ordinary_principal(bench):
    partner = bench.estate.principal("partner", "ForeignGroup")
    bench.estate.manage("wide", GROUP, READER, partner)
    bench.tenant.assign(RESOURCE, READER, partner)
    bench.opt_in()
    assert "ordinary-principal" in gates_of(unattended(bench))


def test_a_custom_role_that_was_widened_after_the_scan_is_not_removed(bench):
    bench.estate.redundant(role=bench.tenant.add_role(guid("custom"), "Custom", ["*/read"]))
    bench.opt_in()
    bench.scan()
    bench.tenant.add_role(guid("custom"), "Custom", ["*"])
    assert gates_of(bench.remediate()) == {"cannot-grant-roles"}


def test_an_orphan_that_a_state_claims_is_never_removed(bench):
    managed = bench.estate.manage("old", GROUP, READER, bench.estate.principal("old"))
    bench.tenant.delete_principal(guid("old"))
    assert gates_of(bench.remove(bench.found(managed))) == {"not-claimed", "not-owned"}


def test_an_import_that_lands_during_the_look_ups_stops_the_removal(bench):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.standin.on("POST", "getByIds", lambda: bench.estate.hold(claim("imported", bench.tenant.get(stray))))
    assert "not-claimed" in gates_of(bench.remove(finding))
    assert bench.writes() == []


def test_a_cover_that_goes_during_the_look_ups_stops_the_removal(bench):
    cover, narrow = bench.estate.redundant()
    finding = bench.found(narrow)
    bench.standin.on("POST", "getByIds", lambda: bench.tenant.revoke(cover))
    assert gates_of(bench.remove(finding)) == {"fresh-evidence"}


def test_a_new_state_that_is_locked_blocks_changes(bench):
    finding = bench.found(bench.estate.unmanaged())
    bench.estate.put("new.tfstate", b"")
    bench.lock_state("new")
    assert gates_of(bench.remove(finding)) == {"no-lease"}


def test_pim_that_cannot_be_read_blocks_changes(bench):
    finding = bench.found(bench.estate.unmanaged())
    bench.standin.fail("GET", "ScheduleInstances", status=403, times=None)
    assert gates_of(bench.remove(finding)) == {"complete-evidence"}


def test_an_activation_that_holds_a_claimed_grant_is_never_swapped(bench):
    bench.tenant.revoke(bench.estate.manage("pat", GROUP, READER, PERSON))
    activation = bench.tenant.activate(GROUP, READER, PERSON)
    bench.wait(minutes=10)
    assert gates_of(bench.remove(bench.found(activation))) == {"not-owned"}
