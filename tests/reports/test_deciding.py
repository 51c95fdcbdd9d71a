"""An approver's decisions, old links and errors, in a browser on the real routes."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.roles.roles import ACTIONS, GRANT, ROLE, Operator
from tests.standin import OWNER, READER, SUBSCRIPTION_SCOPE
from tests.standin.loopback import LoopbackServer, Reply
from tests.support import GROUP, claim, guid
from tests.support.deployed import KEY, READERS

from .browsing import acknowledge, day_in, listed

CONDITION = "@Resource[Microsoft.Storage/storageAccounts/blobServices/containers:name] StringEquals 'logs'"
OPTED_IN = f'[changes.remove]\nkinds = ["scheduled"]\nscopes = ["{SUBSCRIPTION_SCOPE}"]'


@pytest.fixture
def finding(deployed, app, page):
    """The page has it open."""
    deployed.estate.unmanaged("Contractors", OWNER, condition=CONDITION)
    deployed.full_scan()
    [found] = deployed.findings()
    page.goto(f"{app.url}/api/view?finding={found['id']}")
    return found


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def outcome(page, form="acknowledge"):
    return page.locator(f".{form} .outcome")


def acknowledged(deployed):
    return deployed.findings()[0]["acknowledged"]


def test_an_acknowledgement_is_changed_and_withdrawn_on_a_phone(deployed, finding, page):
    page.set_viewport_size({"width": 375, "height": 600})
    acknowledge(page, "first")
    expect(outcome(page)).to_have_text(f"Saved. It is acknowledged until {day_in(30)}.")
    expect(outcome(page)).to_be_in_viewport(ratio=1)
    expect(page.locator("[name=status] [value=acknowledged]")).to_have_text("Acknowledged (1)")
    page.reload()
    expect(page.get_by_label("Why it may stay")).to_have_value("first")
    expect(page.get_by_label("Last day")).to_have_value(day_in(30))
    page.get_by_label("Last day").fill(day_in(3))
    click(page, "Change")
    expect(page.locator(".acknowledgement")).to_contain_text(f"until {day_in(3)}, by approver@")
    click(page, "Withdraw")
    expect(outcome(page)).to_contain_text("withdrawn")
    expect(page.locator(".history b")).to_have_text(["appeared", "acknowledged", "acknowledged", "withdrawn"])
    assert acknowledged(deployed) is None


def test_a_form_does_not_replace_a_decision_that_it_has_not_shown(deployed, finding, page):
    deployed.estate.run("ack", finding["id"], "--until", "5d", "--reason", "a colleague's")
    acknowledge(page, "mine")
    expect(outcome(page)).to_contain_text("Not saved. The finding, or a decision about it, has changed")
    expect(page.locator(".acknowledgement")).to_contain_text("a colleague's")
    expect(outcome(page)).to_contain_text("You had typed: mine")
    assert acknowledged(deployed)["reason"] == "a colleague's"
    acknowledge(page, "mine")
    expect(page.locator(".acknowledgement")).to_contain_text("mine")


def test_more_than_a_year_is_asked_about_and_an_error_stands_beside_its_field(deployed, finding, page):
    acknowledge(page, "  ")
    expect(page.locator(".grows .problem")).to_have_text("Not saved: give one")
    page.get_by_label("Last day").fill("2207-01-31")
    acknowledge(page, "typo")
    expect(outcome(page)).to_contain_text("years from now. Is that what you mean?")
    page.get_by_label("Last day").fill(day_in(500))
    expect(outcome(page)).to_be_hidden()
    acknowledge(page, "meant")
    assert acknowledged(deployed) is None
    click(page, f"Yes, {day_in(500)}")
    expect(page.locator(".acknowledgement")).to_contain_text(f"until {day_in(500)}")


def test_a_save_says_that_it_is_under_way_and_what_is_known_without_a_reply(deployed, finding, page):
    held = []
    page.route("**/ack", lambda route: held.append(route))
    page.get_by_label("Why it may stay").fill("kept")

    def saving():
        click(page, "Acknowledge")
        expect(outcome(page)).to_have_text("Saving…")
        expect(page.get_by_label("Last day")).to_be_disabled()
        return held.pop()

    saving().abort()
    expect(outcome(page)).to_contain_text("No reply came. Nothing has been saved so far.")
    page.route("**/view/findings/*", lambda route: route.abort(), times=1)
    saving().abort()
    expect(outcome(page)).to_contain_text("It is not known whether this was saved.")
    route = saving()
    route.fetch(), route.abort()
    expect(outcome(page)).to_contain_text("probably saved")
    expect(page.locator(".acknowledgement")).to_contain_text("kept")


def test_after_the_sign_in_has_expired_nothing_typed_is_lost(deployed, app, finding, page):
    app.sessions.clear()
    acknowledge(page, "typed once")
    expect(outcome(page)).to_contain_text("Not saved: your sign-in has expired.")
    with page.expect_popup() as tab:
        page.get_by_role("link", name="Sign in in a new tab").click()
    expect(tab.value.locator("#count")).to_be_visible()
    click(page, "Acknowledge")
    expect(page.locator(".acknowledgement")).to_contain_text("typed once")


def test_a_removal_is_set_put_off_and_cancelled_where_the_settings_opt_in(deployed, finding, page, tenant):
    expect(page.locator(".decision")).to_have_count(1)
    deployed.estate.configure(OPTED_IN)
    # This route reads the settings again at once.
    deployed.get("doctor")
    page.reload()
    page.get_by_label("Why it is to go").fill("INC-1")
    click(page, "Schedule removal")
    expect(page.locator(".removal")).to_contain_text(f"after {day_in(7)}, by approver@example.com")
    page.get_by_label("Remove after").fill(day_in(14))
    click(page, "Reschedule")
    expect(page.locator(".removal")).to_contain_text(f"after {day_in(14)}")
    assert deployed.findings()[0]["scheduled"]["due"].startswith(day_in(15))
    click(page, "Cancel removal")
    expect(outcome(page, "schedule")).to_contain_text("cancelled")
    expect(page.locator(".history b")).to_have_text(["appeared", "scheduled", "scheduled", "cancelled"])
    assert deployed.findings()[0]["scheduled"] is None and tenant.get(finding["assignment_id"])


def test_an_old_link_leads_to_the_new_kind_where_the_acknowledgement_still_holds(deployed, finding, page):
    acknowledge(page, "still holds")
    deployed.estate.manage("cover", SUBSCRIPTION_SCOPE, OWNER, guid("Contractors"))
    deployed.full_scan()
    [successor] = deployed.findings()
    page.reload()
    expect(page.locator("#unlisted .ending")).to_contain_text("It turned into another finding on")
    expect(page.locator("#unlisted .ending")).to_be_in_viewport()
    expect(page.locator("#unlisted .history b")).to_have_text(["appeared", "acknowledged", "changed kind"])
    page.locator("#unlisted").get_by_role("link", name=successor["id"]).click()
    expect(page.locator(".acknowledgement")).to_contain_text("still holdsThat was for an earlier finding")
    expect(page.get_by_role("link", name=finding["id"])).to_be_visible()
    click(page, "Withdraw")
    expect(outcome(page)).to_contain_text("withdrawn")
    assert deployed.estate.run("remove", successor["id"], "--yes").code == 0


def test_a_finding_says_that_it_has_widened_until_that_is_acknowledged(deployed, finding, page, tenant):
    tenant.edit(finding["assignment_id"], condition=None)
    deployed.full_scan()
    acknowledge(page, "as it was")
    expect(outcome(page)).to_contain_text("Not saved.")
    expect(page.locator(".widened")).to_contain_text("Its condition was removed")
    acknowledge(page, "as it is")
    expect(page.locator(".history b")).to_have_text(["appeared", "widened", "acknowledged"])
    expect(page.locator(".widened")).to_have_count(0)


def test_a_link_to_a_finding_that_has_ended_says_how(deployed, app, page, tenant, tmp_path):
    estate = deployed.estate
    made = {name: estate.unmanaged(name) for name in ("adopted", "removed", "gone", "exempted")}
    deployed.full_scan()
    found = {each["principal_name"]: each["id"] for each in deployed.findings()}
    estate.hold(claim("adopted", tenant.get(made["adopted"])))
    estate.run("remove", found["removed"], "--yes")
    tenant.revoke(made["gone"])
    estate.configure(f'[[exemptions]]\nprincipal = "{guid("exempted")}"\nreason = "Vendor"\napproved_by = "Security"')
    estate.run("scan", "--format", "html", "-o", tmp_path / "page.html")
    # A filtered page has none of them, and asks the app.
    for address in ((tmp_path / "page.html").as_uri(), f"{app.url}/api/view?severity=high"):
        for name, key in found.items():
            page.goto("about:blank"), page.goto(f"{address}#{key}", wait_until="commit")
            expect(page.locator("#unlisted .ending")).to_contain_text(name)
            expect(page.locator("#unlisted .history b")).to_have_text(["appeared", name])
    page.goto(f"{app.url}/api/view?finding=madeup")
    expect(page.locator("#unlisted")).to_contain_text("There is no record of a finding madeup.")


def test_someone_in_neither_group_learns_whom_to_ask_and_signs_out(deployed, app, page, monkeypatch):
    monkeypatch.setenv("RECONCILER_SIGN_IN_CONTACT", "platform@example.com")
    app.person = ("stranger@example.com", [guid("other")])
    assert page.goto(f"{app.url}/api/view").status == 403
    for words in ("signed in as stranger@example.com", "ask platform@example.com", READERS):
        expect(page.locator("#error")).to_contain_text(words)
    app.person = ("reader@example.com", [READERS])
    page.get_by_role("link", name="Sign out").click()
    expect(page.locator(".masthead")).to_contain_text("reader@example.com, reader")


def test_a_store_that_refuses_and_a_wrong_filter_give_a_page(deployed, app, page, monkeypatch):
    assert page.goto(f"{app.url}/api/report?code={KEY}&kind=duplicate").status == 400
    expect(page.locator("#error")).to_contain_text("duplicate")
    with closing(LoopbackServer(lambda _: Reply(403))) as store:
        monkeypatch.setenv("RECONCILER_STORE", f"{store.url}/account/store?sig=secret")
        assert page.goto(f"{app.url}/api/view").status == 503
    expect(page.locator("#error")).to_contain_text("signed in as approver@example.com")
    assert "secret" not in page.locator("#error").inner_text()


def test_what_a_mail_program_adds_to_a_link_does_no_harm(deployed, app, finding, page):
    page.goto(f"{app.url}/api/view?finding={finding['id']}&utm_source=mail&sevrity=low")
    expect(page.locator(".finding[open]")).to_have_id(finding["id"])
    expect(page.locator("#ignored")).to_contain_text("has ignored: sevrity.")


def test_teams_have_a_card_and_a_filter(deployed, app, page):
    estate = deployed.estate
    estate.configure(f'[[teams]]\nname = "shop"\nscopes = ["{GROUP}"]')
    estate.manage("own", GROUP, READER, estate.principal("own"))
    estate.unmanaged("ours"), estate.unmanaged("theirs", scope=SUBSCRIPTION_SCOPE)
    deployed.full_scan()
    page.goto(f"{app.url}/api/view")
    expect(page.locator("#teams li").first).to_contain_text("shop 50% 1 of 2 assignments")
    page.get_by_label("Team").select_option("shop")
    assert listed(page) == [each["id"] for each in deployed.findings(team="shop")] != []
    page.goto(f"{app.url}/api/view/access#team=shop")
    expect(page.locator("#access-rows b")).to_have_text(["ours", "own"])


def test_a_finding_about_a_role_shows_its_holders_and_is_acknowledged(deployed, app, page, teams):
    estate, role = deployed.estate, Operator(deployed.estate, teams)
    role.apply()
    estate.manage("ops", GROUP, ROLE, estate.principal("ops"))
    role.write([*ACTIONS, GRANT])
    deployed.full_scan()
    page.goto(f"{app.url}/api/view?finding={deployed.findings()[0]['id']}")
    expect(page.locator(".finding .grant")).to_contain_text("assigned to ops")
    expect(page.locator(".about")).to_contain_text(GRANT)
    acknowledge(page, "agreed")
    expect(page.locator(".acknowledgement")).to_contain_text("agreed")
    click(page, "Withdraw")
    expect(outcome(page)).to_contain_text("withdrawn")
    assert acknowledged(deployed) is None
