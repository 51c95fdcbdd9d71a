"""A wider role makes its holders' grants wider than what was decided, also at the same severity."""

import json

import pytest

from tests.roles.roles import ACTIONS, DELETE, GRANT, RESTART, ROLE, START, of_kind
from tests.support import GROUP

WIDER = f"the role now also allows {DELETE}"


@pytest.fixture
def stray(managed, estate):
    """The id of the finding on a grant of the role, which the channel has been told of."""
    estate.unmanaged(role=ROLE)
    assert "stray got Operator" in managed.news()
    return estate.scan().only["id"]


def narrow_and_restore(role):
    for actions in ([START, RESTART], [RESTART], ACTIONS):
        role.apply(actions)
        yield


def test_a_told_grant_is_told_again(stray, managed):
    managed.apply([START, RESTART.upper()])
    assert managed.news() == ""
    managed.apply([*ACTIONS, DELETE])
    assert WIDER[1:] in managed.news()
    managed.apply([RESTART])
    assert managed.news() == ""


@pytest.mark.parametrize("decision", [("ack", "--until", "9d"), ("exempt",)])
def test_it_outgrows_an_acknowledgement_and_an_exemption(stray, managed, estate, decision):
    assert estate.run(*decision, stray, "--reason", "agreed").code == 0
    for _ in narrow_and_restore(managed):
        run = estate.scan()
        assert [each["id"] for each in run.findings] == list(run.json["acknowledged"])
    managed.apply([*ACTIONS, DELETE])
    run = estate.scan()
    assert (run.only["id"], run.only["severity"], run.json["acknowledged"]) == (stray, "medium", {})
    assert estate.json("remove", stray, "--yes").code == 3


def test_an_acknowledgement_of_an_unread_role_ends_once_the_role_is_read(role, estate, standin):
    role.apply()
    estate.unmanaged(role=ROLE)
    refusal = standin.fail("GET", "roleDefinitions", status=403, times=None)
    assert estate.run("ack", estate.scan().only["id"], "--until", "90d", "--reason", "agreed").code == 0
    assert estate.scan().json["acknowledged"]
    refusal.times = 0
    assert estate.scan().json["acknowledged"] == {}


@pytest.mark.parametrize("as_decided", ["", 'as_decided = { severity = "medium" }'])
def test_an_exemption_without_permissions_covers_the_role_as_first_seen(managed, estate, as_decided):
    estate.configure(f'[[exemptions]]\nreason = "agreed"\nassignment = "{estate.unmanaged(role=ROLE)}"\n{as_decided}')
    assert estate.scan().code == 0
    managed.apply([*ACTIONS, DELETE])
    assert WIDER in estate.scan().only["protected"]


def test_an_exemption_is_not_known_to_hold_while_its_role_cannot_be_read(stray, estate, standin):
    estate.run("exempt", stray, "--reason", "agreed")
    standin.fail("GET", "roleDefinitions", status=403, times=None)
    finding = estate.scan().only
    assert (finding["certain"], "may have been widened" in finding["protected"]) == (False, True)


def test_a_scheduled_removal_lapses(stray, managed, estate):
    assert estate.run("remove", stray, "--after", "5d", "--reason", "trial", "--yes").code == 0
    for _ in narrow_and_restore(managed):
        assert list(estate.scan().json["scheduled"]) == [stray]
    managed.apply([*ACTIONS, DELETE])
    assert estate.scan().json["scheduled"] == {}


def test_the_gate_fails_for_the_role_and_for_its_holders(role, estate, tmp_path):
    baseline = tmp_path / "baseline.json"
    role.write()
    estate.unmanaged(role=ROLE)
    estate.scan("--write-baseline", baseline)
    for actions in ([START, RESTART], [RESTART]):
        role.write(actions)
        assert estate.scan("--baseline", baseline).code == 0
    role.write([*ACTIONS, DELETE])
    run = estate.scan("--baseline", baseline)
    assert (run.code, list(run.json["baseline"]["new"].values())) == (1, [WIDER, WIDER])


def test_a_baseline_of_an_earlier_release_knows_no_roles(role, estate, tmp_path):
    baseline = tmp_path / "baseline.json"
    baseline.write_text(json.dumps({"format_version": 1, "known_findings": []}))
    role.write()
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"))
    run = estate.scan("--baseline", baseline)
    assert (run.code, of_kind(run, "role-unmanaged")["certain"], "Write it again" in run.out) == (0, True, True)
    baseline.write_text(json.dumps({"format_version": 1, "knows_roles": True, "known_findings": []}))
    assert estate.scan("--baseline", baseline).code == 1


def test_each_holder_of_a_role_that_can_grant_is_told_when_it_widens(managed, estate):
    estate.configure("[alerts]\ntell_privileged = true")
    assert managed.news() == ""
    for actions, is_news in (([*ACTIONS, GRANT], True), ([*ACTIONS, GRANT, DELETE], True), ([GRANT], False)):
        managed.apply(actions)
        assert ("ops has a wider Operator on resource group rg-app" in managed.news()) is is_news
        assert managed.news() == ""
