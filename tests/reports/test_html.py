import pytest
from playwright.sync_api import expect

from reconciler.model.coverage import Gap
from reconciler.model.findings import Kind, Severity
from reconciler.model.report import Counts
from reconciler.model.states import Lock, StateStatus
from reconciler.model.text import one_line
from reconciler.model.urls import portal_url
from reconciler.reports.wording import verdict

from .browsing import is_dark, listed, pasted
from .samples import (
    HOSTILE_TEXTS,
    NOW,
    duplicate,
    finding,
    full_report,
    guid,
    many_findings,
    report,
    report_holding,
    state,
    subscription,
)

OLD = finding(
    200,
    severity=Severity.CRITICAL,
    principal_name="Release managers",
    likely_stack="shop.tfstate",
    created_by_name="Night shift",
)
NEW = duplicate(1, severity=Severity.LOW, principal_name="Auditors", certain=False)
UNDATED = finding(4, kind=Kind.MISSING, created_on=None, principal_name="Build agents")


def show_open(show, rendered):
    return show(rendered, f"#{rendered.findings[0].id}")


class TestOverview:
    def test_it_shows_the_share_the_chart_the_trend_and_the_headroom(self, show):
        rendered = full_report(OLD, NEW, UNDATED)
        page = show(rendered)
        expect(page.locator("h1")).to_have_text(verdict(rendered))
        expect(page.locator("#ownership")).to_contain_text("86% 869 of 1,000 assignments")
        expect(page.locator(".kind-bar code")).to_have_text(["redundant", "unmanaged", "missing"])
        expect(page.locator("#trend")).to_contain_text("57 fewer in the 29 days to 2026-03-02")
        expect(page.locator("#quotas")).to_contain_text("300 free of 4,000")
        expect(page.locator("#gaps")).to_have_count(0)

    def test_nearly_all_is_not_rounded_up_to_all(self, show):
        page = show(report(counts=Counts(assignments=10_000, managed=9_999)))
        expect(page.locator("#ownership .figure b")).to_have_text("99%")

    def test_a_single_day_is_shown_as_one(self, show):
        trend = show(full_report(trend=full_report().trend[:1])).locator("#trend")
        expect(trend).to_contain_text("of one day")
        expect(trend.locator("path")).to_have_count(1)

    def test_partial_days_are_marked_and_not_compared(self, show):
        days = full_report().trend
        trend = show(full_report(partial_days=[days[0].day, days[-1].day])).locator("#trend")
        expect(trend).to_contain_text(f"{days[1].open - days[-2].open} fewer in the 27 days to {days[-2].day}")
        expect(trend.locator("path.partial")).to_have_count(2)

    def test_a_check_has_no_counts_quotas_or_trend(self, show):
        page = show(report(command="check", not_judged=[Gap("azurerm_role_assignment.new", "unknown scope")]))
        expect(page.locator("#ownership, #quotas, #trend")).to_have_count(0)
        expect(page.get_by_text("azurerm_role_assignment.new")).to_be_visible()

    def test_a_partial_report_without_findings_is_no_all_clear(self, show):
        page = show(full_report(gaps=[Gap(f"state-{number}", "access was denied") for number in range(7)]))
        expect(page.get_by_text("state-0: access was denied")).to_be_in_viewport()
        expect(page.locator("#gaps summary")).to_have_text("2 more")
        expect(page.locator(".verdict .badge").first).to_have_text("Incomplete results")
        expect(page.locator(".good")).to_have_count(0)

    def test_states_with_trouble_come_first(self, show):
        states = [
            state("a"),
            state("b", copy_of="a"),
            state("c", lock=Lock(NOW, who="pipeline")),
            state("d", StateStatus.SKIPPED),
            state("e", StateStatus.UNREADABLE, problem="It is not JSON."),
            state("f", StateStatus.VANISHED, ever_read=True),
        ]
        statuses = show(report(states=states)).locator("#states td:nth-child(2)")
        expect(statuses).to_have_text(["unreadable", "vanished", "copy", "locked", "skipped", "read"])


class TestList:
    @pytest.mark.parametrize("query", ["AUDITORS", "readers platform.tfstate", NEW.id, NEW.assignment_id])
    def test_search_finds_names_addresses_and_ids(self, show, query):
        page = show(report(OLD, NEW, UNDATED))
        page.get_by_role("searchbox").fill(query)
        assert listed(page) == [NEW.id]
        expect(page.locator("#count")).to_have_text("1 of 3 findings")

    @pytest.mark.parametrize(
        ("name", "value", "expected"),
        [
            ("severity", "critical", [OLD]),
            ("kind", "missing", [UNDATED]),
            ("root", subscription(1), [NEW]),
            ("status", "uncertain", [NEW]),
            ("state", "platform.tfstate", [NEW]),
            ("stack", "shop.tfstate", [OLD]),
            ("stack", "(not known)", [UNDATED, NEW]),
            ("role", "AcrPull", [UNDATED]),
            ("creator", "Night shift", [OLD]),
            ("status", "unacknowledged", [UNDATED, NEW]),
            ("order", "", [OLD, UNDATED, NEW]),
            ("order", "newest", [NEW, OLD, UNDATED]),
            ("order", "oldest", [OLD, NEW, UNDATED]),
            ("order", "principal", [NEW, UNDATED, OLD]),
        ],
    )
    def test_it_filters_and_sorts(self, show, name, value, expected):
        page = show(report(NEW, OLD, UNDATED, acknowledged_until={OLD.id: NOW}))
        page.select_option(f"[name={name}]", value)
        assert listed(page) == [each.id for each in expected]

    def test_a_bar_of_the_chart_turns_its_filter_on_and_off(self, show):
        page = show(report(OLD, NEW))
        page.click(".kind-bar[value=redundant]")
        assert listed(page) == [NEW.id]
        page.click(".kind-bar[aria-pressed=true]")
        assert listed(page) == [OLD.id, NEW.id]

    def test_a_search_without_a_match_offers_a_way_back(self, show):
        page = show(report(OLD))
        page.get_by_role("searchbox").fill("nothing like it")
        page.get_by_role("button", name="Clear the filters").click()
        assert listed(page) == [OLD.id]

    def test_only_an_uncertain_finding_is_marked_so(self, show):
        expect(show(report(OLD, NEW)).locator(".finding", has_text="uncertain")).to_have_id(NEW.id)

    def test_twenty_thousand_findings_are_shown_a_page_at_a_time(self, show):
        page = show(full_report(*many_findings(20_000)))
        first_page = listed(page)
        page.get_by_role("button", name="Next", exact=True).click()
        expect(page.locator("#pages span")).to_have_text("Page 2 of 400")
        assert len(first_page) == len(set(listed(page)) - set(first_page)) == 50
        assert page.locator("*").count() < 2000
        page.get_by_role("searchbox").fill(guid(19_999))
        assert listed(page) == [finding(19_999).id]


class TestFinding:
    def test_a_duplicate_is_beside_its_cover(self, show):
        own, cover = show_open(show, report(NEW)).locator(".side").all()
        expect(own).to_contain_text(NEW.scope)
        expect(cover).to_contain_text(f"{NEW.addresses[0]} in platform.tfstate")
        assert own.bounding_box()["y"] == cover.bounding_box()["y"]

    def test_it_links_to_its_scope_in_the_portal(self, show):
        link = show_open(show, report(OLD)).get_by_role("link", name="Open scope in portal")
        expect(link).to_have_attribute("href", portal_url(OLD.scope))

    def test_an_unknown_scope_has_no_link(self, show):
        page = show_open(show, report(finding(scope="")))
        expect(page.locator(".body")).to_be_visible()
        expect(page.locator(".body a")).to_have_count(0)

    @pytest.mark.parametrize(
        ("button", "text"),
        [("Import it", OLD.fix.steps[0].text), ("PowerShell: Apply", OLD.fix.steps[1].powershell)],
        ids=["hcl", "powershell"],
    )
    @pytest.mark.parametrize("clipboard_api", [True, False])
    def test_a_step_is_copied_exactly(self, show, button, text, clipboard_api):
        page = show_open(show, report(OLD))
        if not clipboard_api:
            page.evaluate("delete Navigator.prototype.clipboard")
        page.get_by_role("button", name=button).click()
        expect(page.locator("#announcement")).to_have_text("Copied")
        assert pasted(page) == text

    def test_a_copied_link_leaves_out_a_key_or_a_signature(self, show):
        page = show(report(OLD), f"?code=secret&sv=2024-11-04&sig=secret#{OLD.id}")
        page.get_by_role("button", name="Copy link to this finding").click()
        expect(page.locator("#announcement")).to_have_text("Copied")
        assert pasted(page).endswith(f"/report.html#{OLD.id}")

    def test_a_link_opens_it_on_a_later_page_and_past_a_filter(self, show):
        last = finding(999, severity=Severity.LOW, kind=Kind.MALFORMED_SCOPE)
        page = show(report(*many_findings(120), last))
        page.select_option("[name=severity]", "critical")
        page.goto(f"{page.url}&finding={last.id}")
        expect(page.locator(f"[id='{last.id}'] .reason")).to_be_in_viewport()
        expect(page.locator(f"[id='{last.id}'] summary")).to_be_focused()

    def test_a_link_to_a_finding_that_is_gone_says_so(self, show):
        expect(show(report(), f"#{OLD.id}").get_by_text(f"Finding {OLD.id} is not in this report")).to_be_visible()

    @pytest.mark.parametrize("text", HOSTILE_TEXTS.values(), ids=HOSTILE_TEXTS)
    def test_hostile_text_stays_text(self, show, text):
        tags = "[...document.querySelectorAll('*')].map(node => node.tagName)"
        harmless = show_open(show, report_holding("harmless")).evaluate(tags)
        page = show_open(show, report_holding(text))
        assert page.evaluate(tags) == harmless
        assert page.evaluate("window.ran") is None
        expect(page.locator(".reason")).to_have_text(one_line(text))
        expect(page.locator("#notes li")).to_have_text(one_line(text))


class TestAccess:
    def test_the_keyboard_alone_searches_opens_and_copies(self, show):
        page = show(report(OLD, NEW, UNDATED))
        page.keyboard.press("/")
        page.keyboard.type(subscription(0))
        for key in ("Enter", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".body")).to_be_visible()
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#announcement")).to_have_text("Copied")
        assert pasted(page) == UNDATED.fix.steps[0].text

    def test_the_first_tab_stop_skips_to_the_findings(self, show):
        page = show(full_report(OLD))
        for key in ("Tab", "Enter", "Tab"):
            page.keyboard.press(key)
        expect(page.get_by_role("searchbox")).to_be_focused()

    def test_the_theme_follows_the_system_until_it_is_switched(self, show):
        page = show(report(OLD))
        assert not is_dark(page)
        page.emulate_media(color_scheme="dark")
        assert is_dark(page)
        page.get_by_role("button", name="Dark theme", pressed=True).click()
        assert not is_dark(page)

    @pytest.mark.parametrize("width", [375, 920, 1400])
    def test_long_names_never_widen_the_page(self, show, width):
        page = show_open(show, report_holding("long" * 100))
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".finding").evaluate("row => row.scrollWidth <= row.clientWidth")
