"""News that comes twice, goes before it is told, or meets a channel that is down."""

from datetime import timedelta

import pytest

from tests.changes.bench import CONDITION, OTHER_CONDITION
from tests.standin import OWNER, READER
from tests.support import GROUP, claim, guid
from tests.support.cards import faults_of, text_of


@pytest.fixture
def quiet(estate, teams):
    estate.tenant.now = estate.now
    estate.save()
    scan(estate)
    told(estate, teams)
    return estate


def scan(estate):
    wiring = estate.wiring()
    wiring.scanner.scan(wiring.settings.scopes)


def told(estate, teams):
    before = len(teams)
    estate.wiring().notifier.notify()
    return "\n".join(map(text_of, teams[before:]))


def news(estate, teams):
    scan(estate)
    return told(estate, teams)


@pytest.mark.parametrize("is_return_told", [True, False])
def test_a_cover_that_goes_a_second_time_is_told_again(quiet, tenant, teams, standin, is_return_told):
    cover, _ = quiet.redundant()
    quiet.run("remove", quiet.scan().only["id"], "--yes")
    for _ in range(2):
        tenant.revoke(cover)
        assert "Access was lost" in news(quiet, teams)
        down = standin.fail("GET", "roleAssignments", status=403, times=None)
        scan(quiet)
        down.times = 0
        assert "Access was lost" not in news(quiet, teams)
        cover = quiet.manage("wide", GROUP, READER, guid("wide"))
        scan(quiet)
        if is_return_told:
            told(quiet, teams)


@pytest.mark.parametrize("meanwhile", ["no run", "the webhook is down", "it never settles"])
def test_an_owner_that_comes_and_goes_is_told_once(quiet, tenant, teams, standin, meanwhile):
    made = {"created_on": quiet.now()} if meanwhile == "it never settles" else {}
    owner = quiet.unmanaged("intruder", OWNER, **made)
    scan(quiet)
    if meanwhile == "the webhook is down":
        standin.fail("POST", "workflows", status=500)
        assert told(quiet, teams) == ""
    tenant.revoke(owner)
    text = news(quiet, teams)
    assert ("1 came and went" in text, "Owner for intruder" in text, "by Pat Doe" in text) == (True, True, True)
    assert (faults_of(teams[-1]), news(quiet, teams)) == ([], "")


def test_what_terraform_takes_over_before_it_is_told_is_no_news(quiet, tenant, teams):
    made = quiet.unmanaged("app", OWNER)
    scan(quiet)
    quiet.hold(claim("app", tenant.get(made)))
    assert news(quiet, teams) == ""


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [(CONDITION, None, "condition was removed"), (CONDITION, OTHER_CONDITION, "was changed"), (None, CONDITION, "")],
)
def test_a_told_finding_is_told_again_if_it_gets_worse(quiet, tenant, teams, before, after, words):
    stray = quiet.unmanaged(condition=before)
    news(quiet, teams)
    tenant.edit(stray, condition=after)
    text = news(quiet, teams)
    assert (words in text, bool(text), news(quiet, teams)) == (True, bool(words), "")


def test_a_custom_role_that_is_widened_is_told_again(quiet, tenant, teams):
    quiet.unmanaged(role=tenant.add_role(guid("custom"), "Custom", ["*/read"]))
    news(quiet, teams)
    tenant.add_role(guid("custom"), "Custom", ["*"])
    quiet.ahead += timedelta(days=2)
    assert "rose from low to high" in news(quiet, teams)


ENDINGS = {
    "exempted": (
        lambda estate, owner: estate.configure(f'[[exemptions]]\nreason = "ticket 7"\nassignment = "{owner}"'),
        "It is still in place, and exempt: ticket 7",
    ),
    "adopted": (lambda estate, owner: estate.hold(claim("admin", estate.tenant.get(owner))), "manages it now"),
    "gone": (lambda estate, owner: estate.tenant.revoke(owner), "no longer in Azure"),
    "removed": (lambda estate, _: estate.run("remove", estate.records()[0]["id"], "--yes"), "It was removed by"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_end_of_a_finding_is_told_with_its_reason(quiet, teams, ending):
    owner = quiet.unmanaged("admin", OWNER)
    news(quiet, teams)
    end, words = ENDINGS[ending]
    end(quiet, owner)
    text = news(quiet, teams)
    assert (words in text, "resolved" in text.lower()) == (True, ending != "exempted")
    assert (quiet.records()[0]["ending"]["event"], news(quiet, teams)) == (ending.replace("removed", "gone"), "")


def test_a_webhook_that_refuses_fails_health_and_doctor_until_a_message_gets_through(deployed, standin, teams):
    def verdicts():
        [channel] = [each for each in deployed.get("doctor")["checks"] if each["name"] == "channel teams"]
        return deployed.request("GET", "health").status_code, channel["status"]

    deployed.estate.redundant()
    gone = standin.fail("POST", "workflows", status=404, times=None)
    deployed.full_scan()
    assert verdicts() == (503, "failed")
    gone.times = 0
    deployed.timer("notify_timer")
    assert verdicts() == (200, "ok")


def test_the_other_channels_hear_of_one_that_keeps_failing(estate, standin, teams, mailbox):
    estate.redundant()
    standin.fail("POST", "workflows", status=404, times=None)
    for _ in range(3):
        news(estate, teams)
        estate.ahead += timedelta(minutes=31)
    assert [each["Subject"].partition(": ")[2] for each in mailbox[1:]] == ["Alerts are not getting through"]


def test_an_owner_that_comes_and_goes_is_told_although_it_was_never_certain(quiet, tenant, teams):
    quiet.put("app.tfstate", b"{")
    owner = quiet.unmanaged("intruder", OWNER)
    scan(quiet)
    tenant.revoke(owner)
    quiet.save()
    assert "came and went" in news(quiet, teams)


def test_an_owner_that_comes_and_goes_twice_under_one_name_is_told_twice(quiet, tenant, teams):
    for _ in range(2):
        owner = tenant.assign(GROUP, OWNER, quiet.principal("script"), name=guid("fixed"), created_on=quiet.now())
        scan(quiet)
        tenant.revoke(owner)
        assert "came and went" in news(quiet, teams)


def test_an_acknowledgement_does_not_silence_a_finding_that_gets_worse(quiet, tenant, teams):
    stray = quiet.unmanaged(role=OWNER, condition=CONDITION)
    news(quiet, teams)
    quiet.run("ack", quiet.records()[0]["id"], "--until", "9d", "--reason", "narrow enough")
    assert news(quiet, teams) == ""
    tenant.edit(stray, condition=None)
    assert ("condition was removed" in news(quiet, teams), news(quiet, teams)) == (True, "")
