"""The page never looks cleaner than it is, and a view of it can be sent, exported and printed."""

import csv
import io
import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from reconciler.model.coverage import Coverage, Gap
from reconciler.model.findings import Severity
from reconciler.model.report import Counts
from reconciler.model.states import StateStatus
from reconciler.reports.csv import render_csv

from .browsing import downloaded, is_dark, listed, pasted
from .samples import (
    HOSTILE_TEXTS,
    NOW,
    finding,
    full_report,
    many_findings,
    report,
    report_holding,
    state,
    subscription,
)

READ = {
    "counts": Counts(assignments=3, managed=3),
    "scopes": [Coverage(scope=subscription(), observed_at=NOW, assignments=3, managed=3)],
    "states": [state("app.tfstate", claims=3)],
}


def test_only_a_whole_and_recent_reading_is_green(show):
    page = show(report(**READ), now=NOW + timedelta(hours=3))
    expect(page.locator(".good")).to_have_text("Complete results")
    expect(page.locator("#standing dd")).to_have_text(
        [
            "3 assignments in 1 scope, and 1 state with 3 assignments",
            "Nothing",
            "2026-03-02 09:30 UTC, 3 hours ago",
            "None",
        ]
    )
    expect(show(report(**READ), now=NOW + timedelta(days=40)).locator("#cautions .badge")).to_have_text("40 days old")


@pytest.mark.parametrize(
    ("changes", "caution", "said"),
    [
        ({"counts": Counts(), "scopes": []}, "No assignment was read", "0 assignments in 0 scopes"),
        ({"not_read": [Gap("the other half", "left out")]}, "Not everything was read", "the other half"),
        ({"states": []}, "No state was read", "0 states"),
        ({"states": [state("app.tfstate")]}, "No state has an assignment", "0 assignments"),
        ({"states": [state("new.tfstate", StateStatus.STARTING)]}, "A state is empty", "new.tfstate (empty)"),
        ({"states": [*READ["states"], state("far", StateStatus.VANISHED)]}, "A state could not be read", "far"),
        ({"pending": [finding(pending="It is young.")]}, "Not everything was checked", "3 assignments"),
        ({"filter": "severity critical"}, "Filtered", "severity critical"),
    ],
)
def test_the_top_says_why_no_findings_may_not_be_all(show, changes, caution, said):
    page = show(report(**READ | changes))
    expect(page.locator("#cautions .badge")).to_have_text(caution)
    expect(page.locator("#standing")).to_contain_text(said)
    expect(page.locator(".good")).to_have_count(0)


def test_a_view_survives_a_reload_and_the_back_button(show):
    page = show(report(*many_findings(400)))
    everything = listed(page)
    page.select_option("[name=role]", "Reader")
    page.select_option("[name=order]", "oldest")
    by_role = listed(page)
    page.get_by_role("searchbox").press_sequentially("rg-app")
    page.get_by_role("button", name="Next", exact=True).click()
    last = listed(page)
    page.reload()
    assert (listed(page), len(last)) == (last, 30)
    expect(page.locator("#filter")).to_have_text("search rg-app; role Reader")
    for _ in range(2):
        page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    assert listed(page) == by_role
    for _ in range(2):
        page.go_back()
    expect(page.locator("[name=role]")).to_have_value("")
    assert listed(page) == everything


def test_a_sent_filter_that_nothing_matches_any_more_still_applies(show):
    page = show(report(finding()), "#creator=Gone&status=constructor&order=toString&page=x")
    expect(page.locator("#filter")).to_have_text("creator Gone; status constructor")
    assert listed(page) == []


def test_a_link_within_the_page_keeps_the_view(show):
    page = show(report(*many_findings(9), not_read=[Gap("names", "no permission")]), "#role=Reader")
    page.get_by_role("link", name="names").click()
    expect(page.get_by_text("names: no permission")).to_be_in_viewport()
    assert page.url.endswith("#role=Reader")


def test_a_shared_view_and_the_next_page_start_at_the_top_of_the_list(show):
    page = show(full_report(*many_findings(600)), "#role=Reader")
    expect(page.locator(".finding").first).to_be_in_viewport()
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#pages span")).to_have_text("Page 2 of 3")
    expect(page.locator(".finding").first).to_be_in_viewport()
    expect(page.locator("#findings")).to_be_focused()


def test_each_choice_counts_what_the_other_filters_let_through(show):
    owners = [finding(number, role_name="Owner", severity=Severity.HIGH) for number in range(2)]
    page = show(report(*owners, finding(2, role_name="Owner"), finding(3, role_name="Reader")), "#severity=high")
    expect(page.locator("[name=role] option")).to_have_text(["All roles", "Owner (2)", "Reader (0)"])
    page.select_option("[name=role]", "Owner")
    expect(page.locator("[name=severity] option")).to_have_text(["All severities", "high (2)", "medium (1)"])


@pytest.mark.parametrize("query", ["jdoe@example.com", "Doe, Jane"])
def test_search_finds_a_person_by_either_name(show, query):
    jane = finding(0, principal_name="Doe, Jane", sign_in_name="JDoe@example.com")
    page = show(report(jane, finding(1)))
    page.get_by_role("searchbox").fill(query)
    assert listed(page) == [jane.id]


def test_print_gives_every_row_that_the_filter_lets_through(show):
    page = show(report(*many_findings(600)), "#role=Reader&page=2")
    shown = listed(page)
    page.evaluate(
        "addEventListener('beforeprint', () => (window.printed = document.querySelectorAll('.finding').length))"
    )
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) > 3
    assert (page.evaluate("printed"), listed(page)) == (120, shown)


def test_the_theme_is_remembered(show):
    page = show(report())
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    assert is_dark(page)


@pytest.mark.parametrize("text", HOSTILE_TEXTS.values(), ids=HOSTILE_TEXTS)
def test_the_csv_is_the_commands_own(show, text):
    rendered = report_holding(text)
    assert downloaded(show(rendered), "the CSV") == "\ufeff" + render_csv(rendered)


def test_the_csv_says_its_filter_and_no_search_becomes_a_formula(show):
    page = show(report(finding(0, description="a;=1"), finding(1)))
    page.get_by_role("searchbox").fill("a;=1")
    [row] = csv.DictReader(io.StringIO(downloaded(page, "the CSV")[1:]))
    assert (row["id"], row["filter"]) == (finding(0).id, "search a;'=1")


def test_the_import_blocks_are_those_of_the_filtered_list_and_a_doubtful_one_is_commented_out(show):
    sure, doubtful = finding(0, likely_stack="shop.tfstate"), finding(1, certain=False)
    page = show(report(sure, doubtful, finding(2, severity=Severity.LOW)), "#severity=medium")
    text = downloaded(page, "the import blocks")
    assert "\n".join(line for line in text.split("\n") if not line.startswith("#")).strip() == sure.fix.steps[0].text
    assert [each in text for each in ("shop.tfstate", doubtful.id, finding(2).id)] == [True, True, False]
    assert text.startswith("# 1 of 2 findings can be imported.")
    expect(page.locator("#exports")).to_contain_text("Import blocks (1, and 1 commented out)")
    page.get_by_role("button", name="Copy the import blocks").click()
    expect(page.locator("#announcement")).to_have_text("Copied")
    assert pasted(page) == text
