"""A browser on the real routes, behind a proxy that plays the platform's sign-in."""

import csv
import io
import json
import shlex

from playwright.sync_api import expect

from reconciler.model.alerts import Digest
from reconciler.notify.channels.mail import mail_for
from tests.harness.sign_in_proxy import SignInProxy
from tests.standin import OWNER, READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, cli, guid
from tests.support.cards import links_of
from tests.support.deployed import APPROVERS, KEY, READERS

from .browsing import acknowledge, day_in, downloaded, listed, pasted
from .samples import HOSTILE_TEXTS, NOW, finding

HOSTILE = " ".join(HOSTILE_TEXTS.values())


def test_from_a_card_to_a_decision_in_two_clicks(deployed, app, page, teams):
    deployed.full_scan()
    deployed.estate.unmanaged("Contractors", OWNER)
    deployed.full_scan()
    deployed.timer("notify_timer")
    page.goto(links_of(teams[0])["Acknowledge"])
    expect(page.get_by_label("Why it may stay")).to_be_focused()
    page.get_by_label("Last day").fill(day_in(90))
    acknowledge(page, "ticket 4711")
    for _ in range(2):
        expect(page.locator(".acknowledgement")).to_contain_text(f"until {day_in(90)}, by approver@example.com")
        expect(page.locator(".history b")).to_have_text(["appeared", "acknowledged"])
        page.reload()
    assert deployed.findings()[0]["acknowledged"]["reason"] == "ticket 4711"


def test_a_refused_acknowledgement_says_so(deployed, app, page, tenant):
    assignment = deployed.estate.unmanaged()
    deployed.full_scan()
    page.goto(f"{app.url}/api/view?finding={deployed.findings()[0]['id']}")
    tenant.revoke(assignment)
    deployed.full_scan()
    acknowledge(page, "late")
    expect(page.locator(".outcome")).to_have_text("Not saved. This finding has been resolved meanwhile.")


def test_a_reader_gets_no_form_and_can_ask_who_has_access(deployed, app, page):
    app.person = ("reader@example.com", [READERS])
    deployed.estate.manage("admins", SUBSCRIPTION_SCOPE, OWNER, deployed.estate.principal("Admins"))
    deployed.estate.unmanaged()
    deployed.full_scan()
    page.goto(f"{app.url}/api/view?finding={deployed.findings()[0]['id']}")
    expect(page.get_by_text("Only an approver can acknowledge it.")).to_be_visible()
    page.get_by_role("link", name="Who has access").click()
    page.get_by_label("Can grant roles").check()
    expect(page.locator("#access tbody tr")).to_contain_text(["azurerm_role_assignment.admins"])


def test_a_link_from_the_keyed_report_opens_the_same_view_for_someone_with_no_key(deployed, app, page):
    deployed.estate.unmanaged("a", OWNER)
    deployed.estate.unmanaged("b", READER)
    deployed.full_scan()
    page.goto(f"{app.url}/api/report?code={KEY}&kind=unmanaged")
    page.select_option("[name=role]", "Owner")
    page.get_by_role("button", name="Copy link to this view").click()
    expect(page.locator("#announcement")).to_have_text("Copied")
    shown, link = listed(page), pasted(page)
    assert link == f"{app.url}/api/view?kind=unmanaged#role=Owner"
    page.goto(link)
    assert (listed(page), len(shown)) == (shown, 1)


def test_a_filtered_report_with_no_findings_is_not_green(deployed, app, page):
    deployed.estate.redundant()
    deployed.full_scan()
    page.goto(f"{app.url}/api/report?code={KEY}&severity=critical")
    expect(page.locator("#filter")).to_contain_text("critical")
    expect(page.locator(".good, #trend")).to_have_count(0)


def test_a_page_of_another_site_cannot_make_the_browser_post(deployed, app, page):
    deployed.estate.unmanaged()
    deployed.full_scan()
    page.goto(f"{app.url}/api/view")
    # Another port of one host gets the cookie sent along, which is the worst case.
    with SignInProxy(deployed) as other:
        page.goto(f"{other.url}/api/health?code={KEY}")
    app.answered.clear()
    page.evaluate(
        """async (url) => {
          const body = JSON.stringify({reason: "forged", until: "30d"});
          const options = {method: "POST", credentials: "include", body, headers: {"Content-Type": "application/json"}};
          for (const mode of ["no-cors", "cors"]) await fetch(url, {...options, mode}).catch(() => {});
        }""",
        f"{app.url}/api/findings/{deployed.findings()[0]['id']}/ack",
    )
    assert (app.answered, deployed.findings()[0]["acknowledged"]) == ([("POST", 403), ("OPTIONS", 404)], None)


def test_hostile_text_in_every_field_stays_text(deployed, app, page, tenant):
    estate = deployed.estate
    subscription = tenant.add_subscription(guid("hostile"), name=HOSTILE)
    tenant.add_role(guid("role"), HOSTILE, ["*/read"])
    estate.configure(scopes=[subscription])
    who = estate.principal(HOSTILE)
    estate.manage("cover", subscription, guid("role"), who, state="<b id=injected>")
    scope = f"{subscription}/resourceGroups/rg"
    tenant.assign(scope, guid("role"), who, description=HOSTILE, condition=HOSTILE, created_by=who)
    deployed.full_scan()
    app.person = (HOSTILE, [APPROVERS])
    page.goto(f"{app.url}/api/view?finding={deployed.findings()[0]['id']}")
    acknowledge(page, HOSTILE_TEXTS["html"] + HOSTILE_TEXTS["script"])
    for _ in range(2):
        expect(page.locator(".acknowledgement")).to_contain_text(HOSTILE_TEXTS["script"])
        page.select_option("[name=creator]", index=1)
        page.locator(".finding summary").click()
        assert page.evaluate("[window.ran, document.querySelector('img, #injected')]") == [None, None]
        page.reload()
        page.locator(".finding summary").click()
    page.goto(f"{app.url}/api/view/access")
    expect(page.locator("#access")).to_contain_text(HOSTILE_TEXTS["html"])
    assert page.evaluate("[window.ran, document.querySelector('img, #injected')]") == [None, None]


def test_ten_thousand_findings_are_filtered_exported_and_triaged(deployed, app, page, tenant, tmp_path):
    estate = deployed.estate
    for number in range(10_000):
        tenant.assign(GROUP, OWNER if number % 100 == 0 else READER, guid(number), principal_type="Group")
    (tmp_path / "live.json").write_text(json.dumps({"value": tenant.rows()}))
    estate.save()
    assert estate.run("scan", "--live", tmp_path / "live.json").code == 1
    page.goto(f"{app.url}/api/view")
    expect(page.locator("#count")).to_have_text("10,000 findings")
    page.select_option("[name=role]", "Owner")
    assert downloaded(page, "the import blocks").count("\nimport {") == 100
    rows = list(csv.DictReader(io.StringIO(downloaded(page, "the CSV").removeprefix("\ufeff"))))
    with (tmp_path / "decided.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, rows[0])
        sheet.writeheader()
        sheet.writerows(row | {"decision": "ack", "decision_reason": "reviewed", "until": "30d"} for row in rows)
    assert estate.run("triage", tmp_path / "decided.csv", "--yes").code == 0
    page.goto(f"{app.url}/api/view?severity=low#status=acknowledged")
    expect(page.locator("#count")).to_have_text("100 of 10,000 findings")


def test_a_scans_page_has_its_access_and_commands_that_work_from_any_folder(estate, page, tmp_path, monkeypatch):
    _, stray = estate.redundant("Auditors")
    monkeypatch.chdir(tmp_path)
    cli("scan", "--state", "states", "--config", estate.config, "--store", "here", "--format", "html", "-o", "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    page.get_by_role("button", name="Who has access").click()
    expect(page.locator("#access-rows tr")).to_contain_text(["azurerm_role_assignment.Auditors", "nobody"])
    page.get_by_role("link", name="redundant").click()
    expect(page.locator(".history b")).to_have_text(["appeared"])
    command = page.locator("pre", has_text="rbac-reconciler remove").first.inner_text()
    monkeypatch.chdir(tmp_path.parent)
    assert (cli(*shlex.split(command)[1:], "--yes").code, estate.tenant.get(stray)) == (0, None)


def test_a_mail_fits_a_phone(browser):
    digest = Digest(created_at=NOW, new=(finding(principal_name="long" * 60),))
    with browser.new_context(offline=True, is_mobile=True, viewport={"width": 375, "height": 700}) as phone:
        page = phone.new_page()
        page.set_content(mail_for(digest).html)
        assert page.evaluate("document.documentElement.scrollWidth") == 375
