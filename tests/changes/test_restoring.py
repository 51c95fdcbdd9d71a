import shutil

import pytest

from tests.standin import READER
from tests.support import GROUP, guid

from .bench import CONDITION, ONE_ASSIGNMENT, gates_of


@pytest.mark.parametrize("principal_type", ["User", "Group", "ServicePrincipal"])
def test_restore_gives_back_the_same_record(bench, principal_type):
    principal = bench.estate.principal("someone", principal_type)
    stray = bench.tenant.assign(GROUP, READER, principal, description='say "é"\n', condition=CONDITION)
    finding, before = bench.found(stray), bench.record(stray)
    bench.remove(finding)
    assert (bench.estate.run("restore", finding).code, bench.record(stray)) == (0, None)
    assert (bench.estate.run("restore", finding, "--yes").code, bench.record(stray)) == (0, before)


def test_a_whole_run_is_restored_with_the_command_in_its_one_alert(bench, teams):
    strays = [bench.estate.unmanaged(f"stray{number}") for number in range(6)]
    before = [bench.record(each) for each in strays]
    run = bench.remove(*(each.id for each in bench.scan())).run
    assert bench.notify().count(f"restore --run {run}") == 1
    assert bench.estate.run("restore", "--run", run, "--yes").code == 0
    assert [bench.record(each) for each in strays] == before


@pytest.mark.parametrize("damage", ["garbled", "gone"])
def test_restore_works_while_the_states_are_unreadable(bench, damage):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.remove(finding)
    if damage == "gone":
        shutil.rmtree(bench.estate.folder)
    else:
        bench.estate.put("app.tfstate", b"{")
    assert bench.estate.run("restore", finding, "--yes").code == 0
    assert bench.tenant.get(stray)


def test_a_second_restore_does_not_bring_back_what_was_revoked_since(bench):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.remove(finding)
    bench.restore(finding)
    bench.tenant.revoke(stray)
    assert gates_of(bench.restore(finding)) == {"not-restored-before"}


def test_restore_never_displaces_an_assignment_that_it_did_not_make(bench):
    finding = bench.found(bench.estate.unmanaged("stray"))
    bench.remove(finding)
    bench.tenant.assign(GROUP, READER, guid("stray"))
    assert (gates_of(bench.restore(finding)), bench.writes()) == ({"fresh-evidence"}, ["DELETE"])


def test_restoring_a_swap_says_that_terraforms_assignment_makes_way(bench):
    managed, twin = bench.estate.replaced()
    finding = bench.found(twin)
    bench.remove(finding)
    assert "Terraform's own assignment is deleted first" in bench.estate.run("restore", finding).out
    bench.restore(finding)
    assert (bench.tenant.get(managed), bench.tenant.get(twin)["id"]) == (None, twin)


def test_restore_does_not_delete_what_terraform_made_after_a_failed_swap(bench):
    managed, twin = bench.estate.replaced("twin")
    finding = bench.found(twin)
    bench.standin.fail("PUT", ONE_ASSIGNMENT, status=403, times=2)
    bench.remove(finding)
    bench.tenant.assign(GROUP, READER, guid("twin"), name=managed.rpartition("/")[2])
    assert gates_of(bench.restore(finding)) == {"fresh-evidence"}


def test_restore_does_only_what_was_confirmed(bench):
    finding = bench.found(bench.estate.unmanaged("stray"))
    bench.remove(finding)
    other = bench.tenant.assign(GROUP, READER, guid("stray"))
    shown = bench.undoing().preview([finding])
    bench.tenant.revoke(other)
    assert gates_of(bench.undoing().apply([finding], shown.ready_keys)) == {"as-confirmed"}


def test_a_restored_assignment_is_never_removed_unattended_again(bench):
    _, narrow = bench.estate.redundant()
    bench.opt_in()
    finding = bench.found(narrow)
    bench.remediate()
    bench.restore(finding)
    bench.wait(days=60)
    bench.scan()
    assert "never-came-back" in gates_of(bench.remediate())
