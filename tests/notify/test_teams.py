"""Findings, access and alerts by team."""

import csv
import io
import json
from datetime import timedelta

import pytest

from tests.standin import CONTRIBUTOR, OWNER, READER, SUBSCRIPTION, SUBSCRIPTION_SCOPE, TERRAFORM_IDENTITY
from tests.support import GROUP, RESOURCE, claim, cli, guid
from tests.support.cards import text_of

PAYMENTS, DATA, OTHER = (f"{SUBSCRIPTION_SCOPE}/resourceGroups/{name}" for name in ("payments", "data", "other"))
TEAMS = f"""
[[teams]]
name = "platform"
states = ["*"]
webhook_env = "PLATFORM_WEBHOOK"

[[teams]]
name = "payments"
states = ["payments*"]
webhook_env = "PAYMENTS_WEBHOOK"

[[teams]]
name = "data"
scopes = ["{DATA}"]
webhook_env = "DATA_WEBHOOK"
"""


def tell(estate, **later):
    estate.ahead += timedelta(**later)
    wiring = estate.wiring()
    wiring.scanner.scan(wiring.settings.scopes)
    assert not any(each.problem for each in wiring.notifier.notify())


def told(cards):
    return "\n".join(map(text_of, cards))


@pytest.fixture
def channels(estate, standin, monkeypatch):
    """By team, the cards that it has got."""
    for group in (PAYMENTS, DATA, OTHER):
        estate.tenant.add_resource_group(group)
    estate.configure(TEAMS)
    estate.manage("admins", GROUP, CONTRIBUTOR, estate.principal("admins"))
    estate.manage("api", PAYMENTS, CONTRIBUTOR, estate.principal("api"), state="payments")
    for name in ("platform", "payments", "data"):
        monkeypatch.setenv(f"{name.upper()}_WEBHOOK", standin.webhook_of(name))
    return standin.cards_of


def teams_of(run):
    return {each["principal_name"]: each["team"] for each in run.findings}


def test_a_finding_goes_to_the_team_of_its_state_then_of_its_likely_stack_then_of_its_scope(estate, channels):
    estate.tenant.revoke(estate.manage("lost", DATA, READER, estate.principal("lost"), state="payments"))
    estate.unmanaged("beside-the-api", scope=PAYMENTS)
    estate.unmanaged("beside-the-admins")
    assert teams_of(estate.scan()) == {
        "lost": "payments",
        "beside-the-api": "payments",
        "beside-the-admins": "platform",
    }


def test_a_scope_wins_over_a_stack_that_only_has_grants_further_up(estate, channels):
    estate.manage("readers", SUBSCRIPTION_SCOPE, READER, estate.principal("readers"))
    estate.unmanaged("analyst", scope=DATA)
    estate.unmanaged("elsewhere", scope=OTHER)
    run = estate.scan()
    assert teams_of(run) == teams_of(estate.json("findings")) == {"analyst": "data", "elsewhere": "platform"}


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearest_scope_wins_also_among_management_groups(estate, order):
    outer = estate.tenant.add_management_group("corp")
    inner = estate.tenant.add_management_group("shop", "corp")
    estate.tenant.add_subscription(SUBSCRIPTION, "shop")
    scopes = {"corp": outer, "shop": inner, "app": GROUP}
    lines = [f'[[teams]]\nname = "{name}"\nscopes = ["{scope}"]\n' for name, scope in scopes.items()]
    estate.configure("".join(lines[::order]))
    estate.unmanaged("narrow", scope=RESOURCE)
    estate.unmanaged("wide", scope=SUBSCRIPTION_SCOPE)
    assert teams_of(estate.scan()) == teams_of(estate.json("findings")) == {"narrow": "app", "wide": "shop"}


def test_each_team_hears_only_of_its_own_and_the_default_channel_of_the_rest(estate, channels, teams):
    estate.configure(TEAMS.replace('["*"]', '["app.tfstate"]'))
    tell(estate)
    for name, scope in {"for-platform": GROUP, "for-payments": PAYMENTS, "for-data": DATA, "for-nobody": OTHER}.items():
        estate.unmanaged(name, scope=scope)
    tell(estate)
    heard = {**{name: told(channels[name]) for name in ("platform", "payments", "data")}, "nobody": told(teams)}
    assert {name: [each for each in heard if f"for-{each}" in text] for name, text in heard.items()} == {
        name: [name] for name in heard
    }


def test_a_team_without_a_channel_leaves_its_findings_to_the_default_one(estate, channels, teams):
    estate.configure(TEAMS.replace('webhook_env = "DATA_WEBHOOK"', ""))
    estate.unmanaged("analyst", scope=DATA)
    tell(estate)
    assert "analyst" in told(teams)
    assert "Team: data" in told(teams)


def test_with_no_default_channel_what_has_no_team_is_not_lost(estate, channels):
    estate.configure(TEAMS.replace('["*"]', '["app.tfstate"]'))
    estate.unmanaged("for-nobody", scope=OTHER)
    estate.unmanaged("for-data", scope=DATA)
    tell(estate)
    assert "for-nobody" in told(channels["payments"])
    assert "for-data" not in told(channels["payments"])


def test_both_teams_hear_of_a_double_claim(estate, channels, teams):
    shared = estate.manage("shared", GROUP, READER, estate.principal("shared"))
    estate.hold(claim("again", estate.tenant.get(shared)), state="payments")
    tell(estate)
    assert ["double-claim" in told(channels[name]) for name in ("platform", "payments", "data")] == [True, True, False]


@pytest.mark.parametrize("without", ["PAYMENTS", "PLATFORM"])
def test_the_default_channel_hears_of_a_double_claim_for_a_team_that_has_none(estate, channels, teams, without):
    estate.configure(TEAMS.replace(f'webhook_env = "{without}_WEBHOOK"', ""))
    shared = estate.manage("shared", GROUP, READER, estate.principal("shared"))
    estate.hold(claim("again", estate.tenant.get(shared)), state="payments")
    tell(estate)
    assert "double-claim" in told(teams)


def test_a_route_with_states_gets_the_unmanaged_findings_of_its_stacks(estate, channels, teams):
    estate.configure('[[alerts.routes]]\nname = "pay"\nstates = ["payments*"]\nwebhook_env = "PAYMENTS_WEBHOOK"')
    estate.unmanaged("ours", scope=PAYMENTS)
    estate.unmanaged("theirs")
    tell(estate)
    assert ("ours" in told(channels["payments"]), "theirs" in told(channels["payments"])) == (True, False)


def test_a_privileged_grant_reaches_its_team_and_the_default_channel(estate, channels, teams):
    estate.configure(f"[alerts]\ntell_privileged = true\n{TEAMS}")
    tell(estate)
    estate.manage("boss", PAYMENTS, OWNER, estate.principal("boss"), state="payments", created_on=estate.now())
    tell(estate, minutes=10)
    assert ["boss got Owner" in told(each) for each in (channels["payments"], teams, channels["data"])] == [1, 1, 0]


def test_a_scan_without_the_settings_does_not_send_a_team_s_findings_elsewhere(estate, channels, teams):
    estate.unmanaged("analyst", scope=DATA)
    tell(estate)
    cli("scan", "--store", estate.store, "--scope", SUBSCRIPTION_SCOPE)
    estate.wiring().notifier.notify()
    assert (len(channels["data"]), teams) == (1, [])


def test_team_and_stack_filter_every_list(estate, channels):
    estate.unmanaged("ours", scope=PAYMENTS)
    estate.unmanaged("theirs")
    estate.scan()
    for flag, value in (("--team", "Payments"), ("--stack", "payments"), ("--stack", "pay*.tfstate")):
        for command in ("scan", "findings", "report"):
            assert list(teams_of(estate.json(command, flag, value))) == ["ours"]
        rows = estate.json("access", flag, value).json["access"]
        assert {each["principal_name"]: each["team"] for each in rows} == {"api": "payments", "ours": "payments"}
        assert [each["principal_name"] for each in estate.json("history", flag, value).json["events"]] == ["ours"]
    assert estate.json("findings", "--team", "none").findings == []
    assert list(teams_of(cli("findings", "--store", estate.store, "--team", "payments", "--format", "json"))) == [
        "ours"
    ]


@pytest.mark.parametrize("command", ["scan", "findings", "access", "history"])
@pytest.mark.parametrize(("flag", "cause"), [("--team", "The teams are"), ("--stack", "No known state")])
def test_a_misspelt_team_or_stack_is_no_all_clear(estate, channels, command, flag, cause):
    estate.scan()
    run = estate.run(command, flag, "paymnets")
    assert (run.code, cause in run.err) == (2, True)


def test_the_api_takes_both_filters(deployed, channels):
    deployed.estate.unmanaged("ours", scope=PAYMENTS)
    deployed.estate.unmanaged("theirs")
    deployed.full_scan()
    for parameter in ("team", "stack"):
        assert [each["team"] for each in deployed.findings(**{parameter: "payments"})] == ["payments"]
        for route in ("findings", "report", "history", "access"):
            assert deployed.request("GET", route, **{parameter: "paymnets"}).status_code == 400


def test_the_report_has_each_team_s_share_with_an_owner(estate, channels):
    estate.unmanaged("ours", scope=PAYMENTS)
    shares = {each["team"]: (each["owned"], each["assignments"]) for each in estate.scan().json["teams"]}
    assert shares == {"data": (0, 0), "payments": (1, 2), "platform": (1, 1)}
    for name in ("text", "markdown"):
        assert "payments: 50% (1 of 2); platform: 100% (1 of 1)" in estate.run("report", "--format", name).out
    assert "With an owner, by team" in estate.run("report", "--format", "html").out
    assert next(csv.DictReader(io.StringIO(estate.run("report", "--format", "csv").out)))["team"] == "payments"


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"name": "a", "states": ["b"]}, "also named a"),
        ({"name": "b"}, "needs `states`, `scopes` or both"),
        ({"name": "none", "states": ["b"]}, "is reserved for findings that have no team"),
        ({"name": "b", "scopes": [GROUP.upper()]}, "two teams have"),
    ],
)
def test_teams_that_cannot_be_told_apart_are_refused(estate, second, cause):
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in second.items())
    estate.configure(f'[[teams]]\nname = "a"\nscopes = ["{GROUP}"]\n[[teams]]\n{lines}')
    run = estate.run("scan")
    assert (run.code, cause in run.err) == (2, True)


def test_a_pipeline_s_grants_that_no_state_has_point_to_a_missing_state(estate, teams):
    pipeline = estate.principal("deploy-data")
    estate.manage("known", GROUP, READER, estate.principal("known"), created_by=TERRAFORM_IDENTITY)
    for number in range(3):
        estate.unmanaged(f"theirs-{number}", created_by=pipeline)
        estate.unmanaged(f"lost-{number}", created_by=TERRAFORM_IDENTITY)
        estate.unmanaged(f"by-hand-{number}")
    estate.unmanaged("once", created_by=estate.principal("script"))
    tell(estate)
    for run in (estate.scan(), estate.json("report")):
        marked = sorted(each["principal_name"] for each in run.findings if each["missing_state"])
        assert marked == ["theirs-0", "theirs-1", "theirs-2"]
        assert [each for each in run.json["notes"] if "deploy-data made 3 grants" in each]
    code = estate.run("scan", "--created-by", guid("deploy-data"), "--format", "hcl").out
    assert "\nimport {" not in code
    assert "probably missing" in code


def test_one_grant_in_a_state_of_another_subscription_shows_that_the_pipeline_is_known(estate):
    other = estate.tenant.add_subscription(guid("second"))
    estate.configure(scopes=(SUBSCRIPTION_SCOPE, other))
    pipeline = estate.principal("deploy")
    estate.manage("known", other, READER, estate.principal("known"), created_by=pipeline)
    for number in range(3):
        estate.unmanaged(number, created_by=pipeline)
    assert not any(each["missing_state"] for run in (estate.scan(), estate.json("findings")) for each in run.findings)
