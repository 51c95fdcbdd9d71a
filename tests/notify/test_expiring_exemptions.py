"""Warnings about exemptions that expire."""

import re
from datetime import timedelta

from tests.notify.test_teams import DATA, OTHER, PAYMENTS, TEAMS, channels, tell, told  # noqa: F401
from tests.standin import CONTRIBUTOR
from tests.support import guid
from tests.support.cards import text_of


def exempting(estate, assignments, days):
    last = (estate.now() + timedelta(days=days)).date()
    lines = (f'assignment = "{each.rpartition("/")[2]}"\nreason = "r"\nexpires = {last}\n' for each in assignments)
    return "".join(f"[[exemptions]]\n{each}" for each in lines)


def test_twelve_are_warned_of_once_in_one_line_of_names_and_again_after_a_renewal(estate, teams):
    grants = [estate.unmanaged(f"vendor-{number}") for number in range(12)]
    estate.configure(exempting(estate, grants, 15))
    tell(estate)
    assert teams == []
    for _ in range(2):
        tell(estate, days=1)
    [line] = [each for each in told(teams).splitlines() if "vendor" in each]
    assert (len(teams), line.count("on resource group rg-app"), "Reader for vendor-11" in line) == (1, 12, True)
    assert not re.search("[0-9a-f]{8}-", line)
    estate.configure(exempting(estate, grants, 30))
    for days in (1, 15, 14):
        tell(estate, days=days)
    assert ["12 exemptions expire soon" in text_of(each) for each in teams] == [True, True]
    for _ in range(2):
        tell(estate, days=1)
    assert (told(teams).count("12 exemptions have expired"), "New (12)" in text_of(teams[2])) == (1, True)


def test_a_warning_goes_to_its_team_alone_and_else_to_the_default_channel(estate, channels, teams):  # noqa: F811
    scopes = {"payments": PAYMENTS, "data": DATA, "nobody": OTHER}
    grants = [estate.unmanaged(f"for-{name}", scope=scope) for name, scope in scopes.items()]
    for scope in (PAYMENTS, DATA):
        estate.unmanaged("shared", CONTRIBUTOR, scope)
    shared = f'[[exemptions]]\nprincipal = "{guid("shared")}"\nreason = "r"\nexpires = {estate.now().date()}\n'
    estate.configure(TEAMS.replace('["*"]', '["app.tfstate"]') + exempting(estate, grants, 3) + shared)
    tell(estate)
    heard = {"payments": told(channels["payments"]), "data": told(channels["data"]), "nobody": told(teams)}
    assert {name: re.findall(r"for-(\w+)", text) for name, text in heard.items()} == {name: [name] for name in heard}
    assert (["any role for shared" in each for each in heard.values()], channels["platform"]) == ([0, 0, 1], [])


def test_a_long_list_is_counted_and_not_sent_again(estate, teams):
    estate.configure(exempting(estate, [estate.unmanaged(f"vendor-{number}") for number in range(60)], 3))
    tell(estate)
    tell(estate)
    assert (len(teams), told(teams).count("vendor-") + int(re.search(r"and (\d+) more", told(teams))[1])) == (1, 60)


def test_notes_have_names(estate):
    estate.configure(exempting(estate, [estate.unmanaged("vendor")], -2))
    for run in (estate.scan(), estate.json("report")):
        assert run.json["notes"][0].startswith("The exemption for Reader for vendor on resource group rg-app expired")
