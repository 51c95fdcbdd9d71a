"""The routes that take no key are served only to people whom the platform has signed in."""

import base64
import json
from contextlib import closing
from datetime import timedelta

import pytest

from reconciler.model import limits
from reconciler.triage import accepting
from tests.harness.sign_in_proxy import OBJECT_ID, SignInProxy, principal_header
from tests.standin import OWNER, SUBSCRIPTION_SCOPE
from tests.standin.loopback import LoopbackServer, Reply
from tests.support import guid
from tests.support.deployed import APPROVERS, KEY, READERS

JSON = {"Content-Type": "application/json"}
APPROVER = principal_header("approver@example.com", [guid("other"), APPROVERS.upper()])
READER = principal_header("reader@example.com", [READERS])
DECISION = {"reason": "ticket 4711", "until": "30d"}


@pytest.fixture
def finding(deployed):
    deployed.estate.unmanaged()
    deployed.full_scan()
    deployed.turn_on_sign_in()
    return deployed.findings()[0]["id"]


def post(deployed, finding, headers, body=DECISION):
    return deployed.request("POST", f"findings/{finding}/ack", body, headers)


def statuses(deployed, finding, headers):
    pages = [deployed.request("GET", path, headers=headers).status_code for path in ("view", "view/access")]
    return [*pages, post(deployed, finding, headers | JSON).status_code]


def acknowledged(deployed):
    return deployed.findings()[0]["acknowledged"]


def pages_check(deployed):
    [check] = (each for each in deployed.get("doctor")["checks"] if "signed-in" in each["name"])
    return check


def test_an_approver_acknowledges_and_history_names_them(deployed, finding, standin):
    standin.requests.clear()
    reply = post(deployed, finding.upper(), APPROVER | JSON)
    assert json.loads(reply.get_body())["acknowledgement"] == acknowledged(deployed)
    last = deployed.get("history")["events"][-1]
    assert (last["event"], last["by"]) == ("acknowledged", f"approver@example.com ({OBJECT_ID})")
    assert last["detail"].endswith("ticket 4711")
    assert [each for each in standin.requests if "/subscriptions" in each[1]] == []


@pytest.mark.parametrize("value", [None, "", "False", "0"])
def test_without_the_platforms_sign_in_no_header_counts(deployed, finding, monkeypatch, value):
    monkeypatch.delenv("WEBSITE_AUTH_ENABLED") if value is None else monkeypatch.setenv("WEBSITE_AUTH_ENABLED", value)
    assert (statuses(deployed, finding, APPROVER), acknowledged(deployed)) == ([404] * 3, None)
    assert pages_check(deployed)["status"] == "failed"


def test_where_the_platform_sets_no_variable_its_login_route_decides(deployed, finding, monkeypatch):
    monkeypatch.delenv("WEBSITE_AUTH_ENABLED")
    with SignInProxy(deployed) as platform:
        monkeypatch.setenv("WEBSITE_HOSTNAME", platform.url.removeprefix("http://"))
        assert (statuses(deployed, finding, APPROVER), pages_check(deployed)["status"]) == ([200] * 3, "ok")
        assert platform.answered == [("GET", 302)]
        monkeypatch.setenv("WEBSITE_AUTH_ENABLED", "False")
        assert statuses(deployed, finding, APPROVER) == [404] * 3


@pytest.mark.parametrize(
    ("reply", "status", "cause"),
    [
        (Reply(404), 404, "authentication is off"),
        (Reply(301, headers={"Location": "https://www.example.com/.auth/login/aad"}), 404, "authentication is off"),
        (Reply(200, b"Your Functions app is up and running"), 503, "answered 200"),
        (Reply(403), 503, "answered 403"),
        (None, 503, "could not reach"),
    ],
)
def test_any_other_answer_of_that_route_keeps_the_pages_closed(deployed, finding, monkeypatch, reply, status, cause):
    monkeypatch.delenv("WEBSITE_AUTH_ENABLED")
    with closing(LoopbackServer(lambda _: reply)) as platform:
        monkeypatch.setenv("WEBSITE_HOSTNAME", platform.url.removeprefix("http://"))
        assert (statuses(deployed, finding, APPROVER), acknowledged(deployed)) == ([status] * 3, None)
        assert cause in pages_check(deployed)["detail"]


def test_without_the_settings_nothing_is_served(deployed, monkeypatch):
    monkeypatch.setenv("WEBSITE_AUTH_ENABLED", "True")
    assert statuses(deployed, "any", APPROVER) == [404] * 3


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, [302, 302, 401]),
        ({"X-MS-CLIENT-PRINCIPAL-NAME": "approver@example.com"}, [302, 302, 401]),
        ({"X-MS-CLIENT-PRINCIPAL": "not base64 é"}, [401] * 3),
        ({"X-MS-CLIENT-PRINCIPAL": base64.b64encode(b"[]").decode()}, [401] * 3),
        (principal_header("x", []), [403] * 3),
        (principal_header("x", [guid("other")]), [403] * 3),
        (principal_header("x", [APPROVERS], tenant=guid("another tenant")), [403] * 3),
        (principal_header("x", [APPROVERS], provider="github"), [403] * 3),
        (READER, [200, 200, 403]),
        (principal_header("x", [READERS], mapped=False), [200, 200, 403]),
    ],
)
def test_nobody_else_acknowledges(deployed, finding, headers, expected):
    assert (statuses(deployed, finding, headers), acknowledged(deployed)) == (expected, None)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (JSON | {"Origin": "https://other.example"}, 403),
        (JSON | {"Origin": "https://app.example.other.example"}, 403),
        (JSON | {"Origin": "null"}, 403),
        (JSON | {"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({}, 415),
    ],
)
def test_another_site_cannot_post(deployed, finding, headers, status):
    assert (post(deployed, finding, APPROVER | headers).status_code, acknowledged(deployed)) == (status, None)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "the body"),
        ({"reason": "why"}, "until"),
        (DECISION | {"by": "someone else"}, "by"),
        (DECISION | {"reason": " \n"}, "reason"),
        (DECISION | {"reason": "x" * 1001}, "1,000"),
        (DECISION | {"until": "2020-01-01"}, "not in the future"),
        (DECISION | {"until": "9999-12-31"}, "give a date"),
        (DECISION | {"until": "2207-03-31"}, "years from now"),
    ],
)
def test_a_faulty_decision_is_refused_with_its_cause(deployed, finding, body, cause):
    reply = post(deployed, finding, APPROVER | JSON, body)
    assert (reply.status_code, acknowledged(deployed)) == (400, None)
    assert cause in json.loads(reply.get_body())["detail"]


def test_a_finding_that_is_unknown_or_resolved_cannot_be_acknowledged(deployed, finding, tenant):
    tenant.revoke(deployed.findings()[0]["assignment_id"])
    deployed.full_scan()
    assert [post(deployed, each, APPROVER | JSON).status_code for each in ("nothing", finding)] == [404, 409]


def test_the_way_to_sign_in_keeps_the_finding_and_drops_the_key(deployed, finding):
    location = deployed.request("GET", "view", finding=finding).headers["Location"]
    assert location == f"/.auth/login/aad?post_login_redirect_uri=%2Fapi%2Fview%3Ffinding%3D{finding}"


def test_a_page_cannot_be_framed_holds_no_key_and_changes_nothing(deployed, finding):
    reply = deployed.request("GET", "view", headers=APPROVER, finding=finding, then="acknowledge")
    assert reply.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert (KEY.encode() in reply.get_body(), acknowledged(deployed)) == (False, None)


def test_faulty_settings_are_not_told_to_a_stranger(deployed, finding, monkeypatch):
    monkeypatch.setenv("RECONCILER_SETTLE", "soon")
    reply = deployed.request("GET", "view")
    assert (reply.status_code, b"soon" in reply.get_body()) == (503, False)


def test_a_linked_finding_is_shown_even_beyond_what_a_page_lists(deployed, finding, monkeypatch):
    deployed.estate.unmanaged("worse", OWNER)
    deployed.full_scan()
    monkeypatch.setattr(limits, "ROWS_IN_A_PAGE", 1)
    whole, linked = (
        deployed.request("GET", "view", headers=READER, **params).get_body().decode()
        for params in ({}, {"finding": finding})
    )
    assert (f'"{finding}"' in whole, "Only the worst 1 of 2" in whole, f'"{finding}"' in linked) == (False, True, True)


def send(deployed, method, finding, route, body=b"", **headers):
    headers = APPROVER | (JSON if body else {}) | {name.replace("_", "-"): value for name, value in headers.items()}
    return deployed.request(method, f"findings/{finding}/{route}", body, headers)


@pytest.mark.parametrize(("method", "route"), [("DELETE", "ack"), ("POST", "removal"), ("DELETE", "removal")])
def test_every_decision_needs_an_approver_and_our_own_page(deployed, finding, method, route):
    post(deployed, finding, APPROVER | JSON)
    body = DECISION if method == "POST" else {"reason": "why"}
    for headers, status in (({}, 401), (READER, 403), (APPROVER | {"Origin": "https://other.example"}, 403)):
        assert deployed.request(method, f"findings/{finding}/{route}", body, headers | JSON).status_code == status
    assert send(deployed, method, finding, route, body, If_Match='"earlier"').status_code == 412
    assert acknowledged(deployed)


def test_a_withdrawal_needs_no_body_and_may_be_repeated(deployed, finding):
    post(deployed, finding, APPROVER | JSON)
    assert [send(deployed, "DELETE", finding, "ack").status_code for _ in range(2)] == [200, 200]
    events = deployed.get("history")["events"]
    assert [each["event"] for each in events] == ["appeared", "acknowledged", "withdrawn"]
    assert (events[-1]["by"].startswith("approver@"), acknowledged(deployed)) == (True, None)


def test_a_removal_needs_the_opt_in_passes_the_gates_and_asks_nothing_of_azure(deployed, finding, standin):
    assert send(deployed, "POST", finding, "removal", DECISION).status_code == 403
    deployed.estate.configure(f'[changes.remove]\nkinds = ["scheduled"]\nscopes = ["{SUBSCRIPTION_SCOPE}"]')
    deployed.get("doctor")
    standin.requests.clear()
    post(deployed, finding, APPROVER | JSON, DECISION | {"until": "60d"})
    assert send(deployed, "POST", finding, "removal", DECISION).status_code == 409
    assert send(deployed, "POST", finding, "removal", DECISION | {"until": "90d"}).status_code == 200
    assert deployed.findings()[0]["scheduled"]["by"].startswith("approver@")
    assert [each for each in standin.requests if "/subscriptions" in each[1]] == []


def test_of_two_approvers_at_once_the_later_is_refused(deployed, finding):
    wiring = deployed.estate.wiring()
    seen, now = wiring.records(), wiring.clock()
    post(deployed, finding, APPROVER | JSON)
    found = seen.get(finding).finding
    with pytest.raises(accepting.OvertakenError):
        accepting.replace_acknowledgement(wiring, seen, found, now + timedelta(days=1), "mine", "me")
    with pytest.raises(accepting.OvertakenError):
        accepting.withdraw(wiring, [found], "", "me", now, seen)
    assert acknowledged(deployed)["reason"] == "ticket 4711"
