import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from reconciler.reports.html import render_html
from tests.harness import require
from tests.harness.sign_in_proxy import SignInProxy
from tests.support.deployed import APPROVERS

from .browsing import HANG_MILLISECONDS

# Chromium is outside the tests' own network guard, so it is told to reach nothing but loopback.
OFFLINE = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


# Playwright keeps an event loop running in this thread, which must end before other modules' tests start.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(chromium, "chromium is not on PATH")
    expect.set_options(timeout=HANG_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report from a file. No page may make a request or log an error, such as a policy violation."""
    path = tmp_path / "report.html"
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})
    context.set_default_timeout(HANG_MILLISECONDS)
    requests, errors = [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def show(report, suffix="", now=None):
        path.write_text(render_html(report), encoding="utf-8")
        page = context.new_page()
        page.clock.set_fixed_time(now or report.generated_at)
        page.goto(path.as_uri() + suffix)
        return page

    yield show
    context.close()
    assert [url for url in requests if not url.startswith((path.as_uri(), "blob:"))] == []
    assert errors == []


@pytest.fixture
def app(deployed):
    with SignInProxy(deployed) as proxy:
        proxy.person = ("approver@example.com", [APPROVERS])
        deployed.turn_on_sign_in(proxy.url)
        yield proxy


@pytest.fixture
def page(browser):
    context, errors = browser.new_context(viewport={"width": 1400, "height": 900}), []
    context.set_default_timeout(HANG_MILLISECONDS)
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    yield context.new_page()
    context.close()
    assert errors == []
