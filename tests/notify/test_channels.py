"""Teams, SMTP and Communication Services: limits, failures and hostile text."""

import json
import logging
import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import msgspec
import pytest

from reconciler.model.alerts import Digest, Notice
from reconciler.model.errors import DeliveryError
from reconciler.model.findings import Finding
from reconciler.model.settings import Route
from reconciler.notify.channels.card import card_message
from reconciler.notify.channels.teams import TeamsChannel
from reconciler.transport.http import host_settings
from tests.harness.isolation import closed_address
from tests.standin.loopback import LoopbackServer, Reply
from tests.support import cli
from tests.support.cards import content, elements, faults_of, text_of

HOSTILE = "<script>x</script> [click](https://evil.example) **bold** =1+1\r\nBcc: evil@example.com"


@pytest.fixture
def drifted(estate):
    estate.unmanaged(HOSTILE, description=HOSTILE)
    estate.save()
    estate.scan()
    return estate


@pytest.mark.parametrize("filler", ["a", "𝔘"])
def test_a_card_stays_under_the_size_limit_with_5000_findings_and_says_what_it_leaves_out(drifted, filler):
    one = msgspec.convert(drifted.scan().only, Finding)
    many = tuple(
        msgspec.structs.replace(one, id=f"f{n}", principal_name=filler * 256, description=filler * 2048)
        for n in range(5000)
    )
    notices = tuple(Notice((f"n{n}",), filler * 300, filler * 3000, "a command") for n in range(100))
    digest = Digest(created_at=datetime.now(UTC), new=many, resolved=many, planned=notices, changes=notices[:1])
    body, shown = card_message(digest)
    text = text_of(json.loads(body))
    assert (len(body) <= 18_000, faults_of(json.loads(body))) == (True, [])
    assert 1 <= len(shown) < 100
    new = text.partition("New (5,000)")[2].partition("Resolved (5,000)")[0]
    named = len(set(re.findall(r"\bf\d+\b", new)))
    assert f"{5000 - named:,} more. To see all" in new
    assert "will come with the next message" in text


def test_text_from_azure_stays_text_in_a_card_and_a_mail(drifted, teams, mailbox):
    assert drifted.run("notify").code == 0
    holders = {
        each["type"]
        for each in elements(content(teams[0]))
        if any("evil" in str(v) for v in each.values() if isinstance(v, str))
    }
    [mail] = mailbox
    html, plain = (mail.get_body((kind,)).get_content() for kind in ("html", "plain"))
    assert (holders, mail["Bcc"], "<script>" in html, "&lt;script&gt;" in html) == ({"TextRun"}, None, False, True)
    assert not any(line.lstrip().startswith("Bcc:") for line in (plain + text_of(teams[0])).splitlines())


@pytest.mark.parametrize(
    "fault", [{"status": 500}, {"status": 429, "retry_after": 600}, {"cut": True}, {"status": 302}]
)
def test_a_failing_channel_loses_nothing_repeats_no_other_and_never_shows_its_url(
    drifted, standin, teams, mailbox, caplog, fault
):
    caplog.set_level(logging.DEBUG)
    standin.fail("POST", "workflows", times=2, **fault)
    runs = [drifted.run("notify") for _ in range(4)]
    assert ([run.code for run in runs], len(teams), len(mailbox)) == ([3, 3, 0, 0], 1, 1)
    stored = [path.read_text() for path in drifted.store.rglob("*.json")]
    assert "webhook-secret" not in "".join([caplog.text, *stored, *(run.out + run.err for run in runs)])


def test_a_short_throttle_is_waited_out(drifted, standin, teams):
    standin.fail("POST", "workflows", status=429, retry_after=1)
    assert (drifted.run("notify").code, len(teams)) == (0, 1)


def test_a_run_that_dies_while_sending_is_made_good_by_the_next(drifted, standin, teams):
    standin.fail("POST", "workflows", cut=True)
    standin.on("POST", "workflows", lambda: process.kill())
    process = subprocess.Popen([sys.executable, "-m", "reconciler", "notify", "--config", drifted.config])
    assert process.wait() < 0
    assert (drifted.run("notify").code, len(teams)) == (0, 1)


@pytest.mark.parametrize(
    "url", ["http://teams.example/hook?sig=SECRET", "https://[SECRET", "http://CLOSED/a b?sig=SECRET"]
)
def test_a_bad_webhook_url_is_refused_without_being_shown(monkeypatch, url):
    monkeypatch.setenv("RECONCILER_TEAMS_WEBHOOK", url.replace("CLOSED", closed_address()))
    run = cli("notify", "--test")
    assert (run.code, "SECRET" in run.out + run.err) == (3, False)


def post_to(server):
    channel = TeamsChannel("teams", Route(name="teams"), True, "WEBHOOK", f"{server.url}/hook?sig=SECRET")
    channel.send(Digest(created_at=datetime.now(UTC)))


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (Reply(302, headers={"Location": "/elsewhere"}), "answered 302"),
        (Reply(307, headers={"Location": "/elsewhere"}), "answered 307"),
        (Reply(503, headers={"Retry-After": "0"}), "answered 503"),
        # urllib3 warns of a header that it cannot parse, and names the URL.
        (Reply(400, headers={"Not a name": "x"}), "answered 400"),
        (None, r"could not be reached \(RemoteDisconnected\)"),
    ],
)
def test_a_failed_post_is_not_repeated_or_redirected_and_leaves_no_trace_of_its_url(caplog, reply, problem):
    caplog.set_level(logging.DEBUG)
    requests = []
    with (
        closing(LoopbackServer(lambda request: requests.append(request.target) or reply)) as server,
        pytest.raises(DeliveryError, match=problem) as failure,
    ):
        post_to(server)
    assert (requests, failure.value.__context__) == (["/hook?sig=SECRET"], None)
    assert "SECRET" not in caplog.text + str(failure.value)


def test_a_webhook_on_loopback_is_not_sent_through_a_proxy(monkeypatch):
    reached = []
    with (
        closing(LoopbackServer(lambda _: reached.append("proxy") or Reply(202))) as proxy,
        closing(LoopbackServer(lambda _: reached.append("webhook") or Reply(202))) as server,
    ):
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", "")
        post_to(server)
    assert reached == ["webhook"]


def test_a_webhook_needs_a_trusted_certificate(certificates, monkeypatch):
    with closing(LoopbackServer(lambda _: Reply(202), certificates.server_context())) as server:
        post_to(server)
        host_settings.cache_clear()
        monkeypatch.delenv("REQUESTS_CA_BUNDLE")
        monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
        with pytest.raises(DeliveryError, match="SSLCertVerificationError"):
            post_to(server)


def test_a_test_message_needs_no_store(teams, mailbox):
    assert cli("notify", "--test").code == 0
    assert ("Test message" in text_of(teams[0]), mailbox[0]["Subject"]) == (True, "Role assignments: Test message")


def test_smtp_signs_in_over_tls_and_never_sends_without_it(smtp, mailbox, monkeypatch):
    smtp.credentials = ("rbac", "right")
    monkeypatch.setenv("RECONCILER_EMAIL_SMTP_USER", "rbac")

    def send(port, tls, password):
        for name, value in {"EMAIL_SMTP_PORT": str(port), "EMAIL_SMTP_TLS": tls, "SMTP_PASSWORD": password}.items():
            monkeypatch.setenv(f"RECONCILER_{name}", value)
        return cli("notify", "--test").code

    attempts = [
        (smtp.port, "starttls", "right"),
        (smtp.tls_port, "implicit", "right"),
        (smtp.port, "starttls", "wrong"),
    ]
    assert [send(*each) for each in (*attempts, (smtp.plain_port, "starttls", "right"))] == [0, 0, 3, 3]
    assert len(mailbox) == 2


def test_communication_services_gets_both_bodies_and_a_throttled_or_failed_mail_waits(drifted, standin):
    drifted.configure(f'[email]\nto = ["ops@example.com"]\nsender = "rbac@example.com"\nacs_endpoint = "{standin.url}"')
    standin.fail("POST", "emails:send", status=429, retry_after=3600)
    codes = [drifted.run("notify").code]
    for status in ("Failed", "Succeeded", "Succeeded"):
        standin.email_status = status
        codes.append(drifted.run("notify").code)
    assert (codes, len(standin.emails)) == ([3, 3, 0, 0], 2)
    assert set(standin.emails[-1]["content"]) == {"subject", "plainText", "html"}


def refusal_of(run):
    assert run.code == 3
    return " ".join((run.out + run.err).split())


def test_a_workflow_that_is_not_open_to_anyone_says_so(standin, monkeypatch):
    monkeypatch.setenv("RECONCILER_TEAMS_WEBHOOK", standin.plain_webhook_url.partition("?")[0])
    said = refusal_of(cli("notify", "--test"))
    assert "401: DirectApiAuthorizationRequired: The OAuth authorization scheme is required" in said
    assert "to Anyone, then copy its whole URL to RECONCILER_TEAMS_WEBHOOK" in said


@pytest.mark.parametrize(("status", "advice"), [(403, "to Anyone"), (404, "still exists"), (400, "")])
def test_a_workflows_reason_is_given_without_its_url(standin, teams, status, advice):
    url = standin.plain_webhook_url
    message = f"No to {url}\nwith {parse_qs(urlsplit(url).query)['sig'][0]} today"
    standin.fail("POST", "workflows", status=status, body={"error": {"code": "Refused", "message": message}})
    said = refusal_of(cli("notify", "--test"))
    assert f"{status}: Refused: No to … with … today" in said and advice in said
    assert ("Anyone" in said) is (status == 403)


@pytest.fixture
def by_communication_services(drifted, standin):
    drifted.configure(f'[email]\nto = ["ops@example.com"]\nsender = "rbac@example.com"\nacs_endpoint = "{standin.url}"')
    return drifted


def test_communication_services_says_why_a_mail_was_refused_or_failed(by_communication_services, standin):
    standin.fail("POST", "emails:send", status=403, body={"error": {"code": "Denied", "message": "Denied by it"}})
    said = refusal_of(by_communication_services.run("notify"))
    assert "403 Denied: Denied by it" in said and "a role on the resource" in said
    standin.email_status = "Failed"
    said = refusal_of(by_communication_services.run("notify"))
    assert "EmailDroppedAllRecipientsSuppressed: Message dropped because all recipients were suppressed" in said


@pytest.mark.parametrize("fault", [{"status": 429}, {"status": 500}, {"cut": True}])
def test_a_mail_whose_status_cannot_be_read_is_not_sent_twice(by_communication_services, standin, fault):
    standin.fail("GET", "emails/operations", times=None, **fault)
    assert ([by_communication_services.run("notify").code for _ in range(2)], len(standin.emails)) == ([0, 0], 1)
