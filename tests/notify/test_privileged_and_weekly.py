"""What is told only on request, and where a message's links lead."""

from datetime import timedelta

import pytest

from reconciler.model.settings import Settings
from tests.standin import OWNER, READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, guid
from tests.support.cards import faults_of, links_of, text_of
from tests.support.deployed import KEY

from .test_digests import tell

PRIVILEGED, WEEKLY = "[alerts]\ntell_privileged = true\n", "[alerts]\nweekly_digest = true\n"


def test_each_new_grant_that_can_grant_roles_is_told_once_whoever_owns_it(estate, tenant, teams):
    estate.configure(PRIVILEGED)
    estate.manage("old", GROUP, OWNER, estate.principal("Old hands"))
    tell(estate)
    assert teams == []
    estate.manage("new", GROUP, OWNER, estate.principal("Deployer"), created_on=estate.now())
    estate.manage("harmless", GROUP, READER, estate.principal("Auditors"), created_on=estate.now())
    for _ in range(2):
        tell(estate)
    [card] = teams
    assert (faults_of(card), text_of(card).split("\n")[0]) == ([], "Role assignments: 1 privileged grant")
    assert "Deployer got Owner on resource group rg-app" in text_of(card)
    assert "Its owner is azurerm_role_assignment.new in" in text_of(card)


def test_an_activation_is_told_even_if_it_is_over_by_then(estate, tenant, teams):
    estate.configure(PRIVILEGED)
    estate.save()
    tell(estate)
    activation = tenant.activate(SUBSCRIPTION_SCOPE, OWNER, estate.principal("On call", "User"), hours=1)
    estate.scan()
    tenant.revoke(activation)
    tell(estate)
    [card] = teams
    assert "On call activated Owner on subscription" in text_of(card)
    assert "It ends at" in text_of(card)


def test_turning_it_on_tells_no_older_grant_whichever_part_is_scanned_first(estate, teams):
    estate.manage("earlier", SUBSCRIPTION_SCOPE, OWNER, estate.principal("Admins"), created_on=estate.now())
    tell(estate)
    estate.ahead = timedelta(days=10)
    estate.configure(PRIVILEGED)
    estate.wiring().scanner.scan([GROUP])
    tell(estate)
    [ledger] = estate.wiring().records().ledgers
    assert ([each.news_at for each in ledger.privileged.grants.values()], teams) == ([None], [])


def test_without_the_setting_an_activation_is_no_news(estate, tenant, teams):
    estate.save()
    tell(estate)
    tenant.activate(SUBSCRIPTION_SCOPE, OWNER, estate.principal("On call", "User"), hours=1)
    tell(estate)
    assert teams == []


def test_the_weekly_digest_comes_once_a_week_with_each_routes_own_findings(estate, tenant, teams, mailbox):
    other = tenant.add_subscription(guid("other"))
    route = f'[[alerts.routes]]\nname = "shop"\nto = ["shop@example.com"]\nscopes = ["{other}"]'
    estate.configure(f'{WEEKLY}fix_within = "3d"\n{route}', scopes=[SUBSCRIPTION_SCOPE, other])
    estate.save()
    estate.ahead = timedelta(days=7 - estate.now().weekday())
    mended = estate.unmanaged("mended")
    estate.unmanaged("waiting", scope=other)
    tell(estate)
    estate.unmanaged("fresh")
    tenant.revoke(mended)
    tell(estate, days=5)
    assert "the week" not in text_of(teams[-1])
    del teams[:], mailbox[:]
    for days in (2, 1):
        tell(estate, days=days)
    assert {each["To"]: each["Subject"] for each in mailbox} == {
        "ops@example.com": "Role assignments: the week (1 new, 1 resolved, 1 overdue)",
        "shop@example.com": "Role assignments: the week (0 new, 0 resolved, 1 overdue)",
    }
    assert (len(mailbox), len(teams), faults_of(teams[0])) == (2, 1, [])


def test_a_week_with_partial_evidence_says_so(estate, teams):
    estate.configure(WEEKLY)
    estate.put("app.tfstate", b'{"version": 4, "resources": [')
    tell(estate)
    assert "One is overdue after 30 days. The results are incomplete" in text_of(teams[0])


def test_a_message_leads_with_who_got_what_folds_the_code_and_links_without_a_key(deployed, teams, mailbox):
    deployed.turn_on_sign_in()
    deployed.estate.configure('portal_endpoint = "https://portal.azure.us"')
    deployed.full_scan()
    deployed.estate.unmanaged("Contractors", OWNER)
    deployed.full_scan()
    deployed.timer("notify_timer")
    [card], [mail], [finding] = teams, mailbox, deployed.findings()
    lead = f"in subscription {finding['root_name']}, from {finding['created_by_name']}"
    assert text_of(card).split("\n")[2] == f"Contractors got Owner on resource group rg-app {lead}"
    assert ("import {" in text_of(card), "import {" in text_of(card, folded=False)) == (True, False)
    assert links_of(card) == {
        "Open the finding": f"https://app.example/api/view?finding={finding['id']}",
        "Acknowledge": f"https://app.example/api/view?finding={finding['id']}&then=acknowledge",
        "Open in the portal": f"https://portal.azure.us/#@/resource{GROUP}/users",
        "Open the report": "https://app.example/api/view",
    }
    plain, html = (mail.get_body((each,)).get_content() for each in ("plain", "html"))
    assert all(each in plain for each in links_of(card).values())
    assert html.index("then=acknowledge") < html.index("<details>") < html.index("import {")
    assert (faults_of(card), KEY in plain + html) == ([], False)
    assert "https://portal.azure.us/" in deployed.request("GET", "report").get_body().decode()


@pytest.mark.parametrize(
    ("arm", "portal"),
    [("azure.com", "azure.com"), ("usgovcloudapi.net", "azure.us"), ("chinacloudapi.cn", "azure.cn")],
)
def test_the_portal_is_that_of_the_cloud(arm, portal):
    assert Settings(arm_endpoint=f"https://management.{arm}").links.portal == f"https://portal.{portal}"


def test_a_change_of_kind_is_neither_new_in_the_week_nor_any_less_overdue(estate, tenant, teams):
    estate.configure(f'{WEEKLY}fix_within = "10d"')
    tell(estate, days=7 - estate.now().weekday())
    stray = estate.unmanaged()
    tell(estate, days=1), tell(estate, days=6)
    estate.manage("cover", SUBSCRIPTION_SCOPE, READER, guid("stray"))
    tell(estate, days=1), tell(estate, days=6)
    tenant.revoke(stray)
    tell(estate, days=1), tell(estate, days=6)
    weeks = [
        line.rpartition(": ")[2] for card in teams for line in text_of(card).split("\n") if line.startswith("Since ")
    ]
    assert weeks[1:] == ["1 new, 0 resolved, 0 overdue", "0 new, 0 resolved, 1 overdue", "0 new, 1 resolved, 0 overdue"]


def test_a_card_names_every_new_finding_before_it_repeats_the_week(estate, teams):
    estate.configure(WEEKLY)
    tell(estate, days=7 - estate.now().weekday())
    for number in range(40):
        estate.unmanaged(f"earlier-{number}")
    tell(estate, days=1)
    for number in range(40):
        estate.unmanaged(f"fresh-{number:02}")
    tell(estate, days=6)
    news, _, week = text_of(teams[-1]).partition("The week")
    assert [number for number in range(40) if f"fresh-{number:02}" not in news] == []
    assert ("import {" in news, "80 new" in week, faults_of(teams[-1])) == (True, True, [])


def test_a_planned_removal_links_to_its_finding(deployed, teams):
    deployed.turn_on_sign_in()
    deployed.estate.configure(f'[changes.remove]\nkinds = ["redundant"]\nscopes = ["{SUBSCRIPTION_SCOPE}"]')
    deployed.estate.redundant()
    deployed.full_scan(), deployed.timer("notify_timer")
    deployed.estate.run("remediate", "--yes"), deployed.timer("notify_timer")
    assert "Planned removals (1)" in text_of(teams[-1])
    assert links_of(teams[-1])["Open the finding"].endswith(f"?finding={deployed.findings()[0]['id']}")
