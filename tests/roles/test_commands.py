"""Commands that are mostly about assignments, given a finding about a role."""

import pytest

from tests.adopt.conftest import repo  # noqa: F401
from tests.adopt.test_pull_requests import clone, forge, outcomes  # noqa: F401
from tests.roles.roles import ACTIONS, DELETE, ROLE
from tests.standin import SUBSCRIPTION_SCOPE, forges
from tests.support import GROUP
from tests.triage.sheets import rows_of, save


@pytest.fixture
def hand_made(role, estate):
    role.write()
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"))
    return role


def sheet(estate, tmp_path, decision):
    (row,) = rows_of(estate)
    until = "9d" if decision == "ack" else ""
    return save(tmp_path / "a.csv", [row | {"decision": decision, "decision_reason": "agreed", "until": until}])


def test_triage_acknowledges_a_role_until_it_widens(hand_made, estate, tmp_path):
    run = estate.run("triage", sheet(estate, tmp_path, "ack"), "--yes")
    assert run.code == 0, run.out + run.err
    assert len(estate.scan().json["acknowledged"]) == 1
    hand_made.write([*ACTIONS, DELETE])
    assert estate.scan().json["acknowledged"] == {}


def test_triage_does_not_accept_more_than_the_sheet_showed(hand_made, estate, tmp_path):
    path = sheet(estate, tmp_path, "ack")
    hand_made.write([*ACTIONS, DELETE])
    run = estate.run("triage", path, "--yes")
    assert estate.scan().json["acknowledged"] == {}, run.out


@pytest.mark.parametrize("decision", ["remove", "exempt"])
def test_triage_neither_removes_nor_exempts_a_role(hand_made, estate, standin, tmp_path, decision):
    run = estate.run("triage", sheet(estate, tmp_path, decision), "--yes")
    assert (run.code, "does not fit" in run.err, estate.scan().kinds) == (2, True, ["role-unmanaged"])
    assert {each[0] for each in standin.requests if "authorization" in each[1].lower()} == {"GET"}


def test_remediate_leaves_a_role_alone(hand_made, estate, standin):
    estate.scan()
    run = estate.json("remediate", "--yes")
    assert (run.code, run.json["outcomes"]) == (0, [])
    assert {each[0] for each in standin.requests if "authorization" in each[1].lower()} == {"GET"}


@pytest.mark.parametrize("forge", [forges.GitLab], indirect=True)
def test_a_pull_request_describes_a_role_and_is_found_again(clone, forge):  # noqa: F811
    clone.estate.tenant.add_role(ROLE, "Ops [x](y)", ACTIONS, assignable_scopes=[SUBSCRIPTION_SCOPE])
    clone.estate.unmanaged("ops", ROLE)
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "opened"}
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "unchanged"}
    (request,) = forge.requests
    assert request["title"] == "Adopt 1 role assignment and 1 custom role in app"
    assert ("[x](y)" in request["description"], request["description"].count("It allows changes")) == (False, 2)
