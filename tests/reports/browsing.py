"""What a person does with a page."""

from datetime import UTC, datetime, timedelta

# Shorter than the usual guard, because every failing assertion waits it out.
HANG_MILLISECONDS = 120_000


def listed(page):
    return page.locator(".finding").evaluate_all("rows => rows.map(row => row.id)")


def pasted(page):
    page.evaluate("document.body.append(Object.assign(document.createElement('textarea'), {id: 'paste'}))")
    page.focus("#paste")
    page.keyboard.press("ControlOrMeta+V")
    return page.input_value("#paste")


def downloaded(page, what):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Download {what}").click()
    return download.value.path().read_bytes().decode()


def is_dark(page):
    return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).every(part => part < 64)")


def day_in(days):
    return str(datetime.now(UTC).date() + timedelta(days=days))


def acknowledge(page, reason):
    page.get_by_label("Why it may stay").fill(reason)
    with page.expect_response("**/ack"):
        page.locator(".acknowledge .primary").click()
