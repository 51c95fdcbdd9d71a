"""A review of access in a browser: in a scan's page, in the page of `access`, and signed in."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from tests.scan.access.conftest import company  # noqa: F401
from tests.standin import READER
from tests.support import GROUP, cli, guid

from .browsing import day_in, downloaded, pasted

pytestmark = pytest.mark.usefixtures("company")


@pytest.fixture
def estate(blob_estate):
    """The one that the deployed app scans."""
    return blob_estate


@pytest.fixture(params=["scan", "access", "signed in"])
def address(request, estate, tmp_path):
    """Gives a function that makes the page, and gives its address."""

    def make():
        if request.param == "signed in":
            app = request.getfixturevalue("app")
            app.deployed.full_scan()
            return f"{app.url}/api/view/access#"
        estate.run(request.param, "--format", "html", "-o", tmp_path / "page.html")
        return (tmp_path / "page.html").as_uri() + "#tab=access"

    return make


def exported(page):
    text = downloaded(page, "the CSV of access")
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:])))


def ids_of(rows):
    return sorted(each["assignment_id"] for each in rows)


def choose(page, name, label):
    select = page.locator(f"#access-filters [name={name}]")
    select.select_option(select.locator("option", has_text=label).first.get_attribute("value"))


def test_each_page_answers_as_the_command_does(estate, tenant, page, address, request):
    edited = request.getfixturevalue("company").of_team
    tenant.edit(edited, by=estate.principal("Eve", "User"), description="edited")
    page.goto(address())
    page.get_by_label("Can grant roles").check()
    choose(page, "scope", "subscription Production")
    expected = estate.json("access", "--scope", "Production", "--can-grant").json["access"]
    assert (ids_of(exported(page)), len(expected)) == (ids_of(expected), 4)
    assert exported(page)[0]["filter"].endswith("scope subscription Production; can grant roles")

    page.locator("#who").get_by_role("button", name="Copy link to this view").click()
    expect(page.locator("#announcement")).to_have_text("Copied")
    link = pasted(page)
    page.goto("about:blank"), page.goto(link)
    expect(page.locator("#access-rows tr")).to_have_count(4)
    expect(page.locator("#access-rows tr").first).to_be_in_viewport()

    page.get_by_label("Disabled accounts").check()
    expect(page.locator("#access-rows tr")).to_contain_text(["Lee (disabled)"])
    expect(page.locator("#access-doubts")).to_contain_text("the members of groups, which have 1 grant here")

    page.get_by_label("Disabled accounts").uncheck(), page.get_by_label("Can grant roles").uncheck()
    for label, scope in (("rg-app", GROUP), ("management group corp", "corp")):
        choose(page, "scope", label)
        assert ids_of(exported(page)) == ids_of(estate.json("access", "--scope", scope).json["access"])

    page.get_by_label("Changed since").fill(day_in(0))
    expect(page.locator("#access-rows tr")).to_contain_text(["by Eve"])
    assert ids_of(exported(page)) == [edited]


def test_a_scans_page_marks_a_guest_whom_terraform_manages(estate, page, tmp_path):
    estate.manage("guest", GROUP, READER, estate.principal("Gwen", "User", userType="Guest"))
    estate.run("scan", "--format", "html", "-o", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri() + "#tab=access&guests=true&owner=terraform")
    expect(page.locator("#access-rows b")).to_have_text(["Gwen (guest)"])


def test_a_link_to_a_scope_that_was_not_read_is_no_all_clear(deployed, app, page):
    deployed.full_scan()
    page.goto(f"{app.url}/api/view/access#scope=/subscriptions/{guid('other')}")
    expect(page.locator("#access-doubts")).to_contain_text("was not read")


def test_from_a_mistyped_question_to_a_leavers_finding(deployed, app, page, tenant):
    tenant.assign(GROUP, READER, deployed.estate.principal("Doe, Jane", "User"))
    deployed.full_scan()
    page.goto(f"{app.url}/api/view/access?ask=true")
    scope, principal = page.get_by_label("Only this scope"), page.get_by_label("Only this principal")
    for field, wrong, right in ((scope, "Prodcution", "Production"), (principal, "Nobody", "Doe, Jane")):
        field.fill(wrong)
        page.get_by_role("button", name="Ask Azure").click()
        expect(field).to_have_accessible_description(re.compile(wrong))
        expect(field).to_have_value(wrong)
        field.fill(right)
    page.get_by_role("button", name="Ask Azure").click()
    expect(page.locator("#access-rows b")).to_have_text(["Doe, Jane"])
    expect(page.locator("#not-read")).to_contain_text("Key Vault access policies, Cosmos DB data roles")
    page.get_by_role("link", name="unmanaged").click()
    expect(page.locator(".finding[open] summary")).to_contain_text("Doe, Jane")


def test_the_members_of_groups_are_added_and_the_filters_stay(deployed, app, page):
    deployed.full_scan()
    page.goto(f"{app.url}/api/view/access#guests=true&can_grant=true")
    expect(page.locator("#access-rows tr")).to_have_count(1)
    page.get_by_label("Members of groups").check()
    page.get_by_role("button", name="Ask Azure").click()
    expect(page.locator("#access-rows tr")).to_contain_text(["through admins", "Sandbox"])


def test_an_export_with_no_dates_of_change_hides_nothing_from_a_review(page, tmp_path):
    cli("example", "--format", "html", "-o", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri() + f"#tab=access&changed_since={day_in(0)}")
    expect(page.locator("#access-doubts")).to_contain_text("with no date of change")
    expect(page.locator("#access-rows")).to_contain_text("not knownmade 20")
