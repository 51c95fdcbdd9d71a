"""What is told, to whom, and how often."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.scan import turns
from tests.harness import write_event
from tests.standin import CONTRIBUTOR, OWNER, READER, SUBSCRIPTION, SUBSCRIPTION_SCOPE
from tests.support import GROUP, RESOURCE, claim, guid
from tests.support.cards import faults_of, text_of


def tell(estate, **later):
    estate.ahead += timedelta(**later)
    wiring = estate.wiring()
    wiring.scanner.scan(wiring.settings.scopes)
    assert not any(each.problem for each in wiring.notifier.notify())


@pytest.fixture
def quiet(estate, teams):
    """An estate whose first scan found nothing."""
    estate.save()
    tell(estate)
    assert teams == []
    return estate


def test_an_event_leads_to_one_card_and_one_mail_and_ten_repeats_to_nothing_more(deployed, teams, mailbox):
    deployed.full_scan()
    _, twin = deployed.estate.replaced()
    for _ in range(11):
        deployed.event(write_event(twin))
        deployed.work()
        deployed.timer("notify_timer")
    [card], [mail], [finding] = teams, mailbox, deployed.findings()
    assert (faults_of(card), mail["Subject"]) == ([], "Role assignments: 1 new finding")
    for text in (text_of(card), mail.get_body(("plain",)).get_content(), mail.get_body(("html",)).get_content()):
        wanted = (
            twin,
            finding["reason"],
            finding["created_by_name"],
            "terraform state rm",
            f"ack {finding['id']} --until",
        )
        assert [each for each in wanted if each not in text] == []


def test_500_events_in_a_burst_are_one_digest_with_the_worst_first(deployed, teams, mailbox, monkeypatch):
    # They all come while the second waits for its turn.
    monkeypatch.setattr(turns, "GAP", timedelta(hours=1))
    monkeypatch.setattr(turns, "sleep", lambda _: None)
    deployed.full_scan()
    for number in range(500):
        deployed.event(write_event(deployed.estate.unmanaged(number, OWNER if number == 250 else READER)))
    assert deployed.work() == 1
    for _ in range(2):
        deployed.timer("notify_timer")
    assert (len(teams), len(mailbox)) == (1, 1)
    title, heading, first = text_of(teams[0]).split("\n")[:3]
    assert (title, heading) == ("Role assignments: 500 new findings", "New (500)")
    assert first.startswith("250 got Owner on resource group rg-app")


def test_the_first_scans_backlog_is_one_summary_once_all_of_it_is_in(deployed, tenant, teams):
    scopes = [SUBSCRIPTION_SCOPE, tenant.add_subscription(guid("other"))]
    deployed.estate.configure(scopes=scopes)
    for number in range(20):
        deployed.estate.unmanaged(number, scope=scopes[number % 2])
    worker = deployed.function("scan_worker")
    deployed.pump._function = lambda message: (worker(message), deployed.timer("notify_timer"))
    deployed.full_scan()
    [card] = teams
    assert "20 findings in the first scan" in text_of(card)
    assert "15 more" in text_of(card)


def test_a_finding_is_told_once_then_reminded_of_if_wanted_and_its_end_is_told(quiet, tenant, teams):
    stray = quiet.unmanaged()
    tell(quiet)
    tell(quiet, days=30)
    quiet.configure('[alerts]\nremind_after = "7d"')
    tell(quiet)
    tell(quiet, days=6)
    tenant.revoke(stray)
    tell(quiet)
    tell(quiet)
    assert [text_of(card).split("\n")[0].partition(": ")[2] for card in teams] == [
        "1 new finding",
        "1 still open",
        "1 resolved",
    ]


def test_terraforms_own_apply_and_a_pim_activation_never_alert(quiet, tenant, teams):
    made = tenant.assign(GROUP, READER, quiet.principal("app"), created_on=datetime.now(UTC))
    tenant.activate(GROUP, CONTRIBUTOR, quiet.principal("on-call", "User"))
    tell(quiet)
    quiet.hold(claim("app", tenant.get(made)))
    tell(quiet, minutes=10)
    assert teams == []


def test_an_uncertain_finding_does_not_alert_but_the_partial_scan_does_once(quiet, teams):
    quiet.put("new.tfstate", {"encrypted_data": "AAAA"})
    quiet.unmanaged()
    tell(quiet)
    tell(quiet)
    [card] = teams
    assert ("A scan is partial" in text_of(card), "unmanaged" in text_of(card)) == (True, False)


def test_an_overdue_scan_a_stuck_lock_and_a_full_subscription_are_told(blob_estate, teams):
    estate = blob_estate
    estate.configure("assignment_limit = 3")
    estate.redundant()
    estate.unmanaged()
    estate.container.lock("app.tfstate")
    estate.scan()
    estate.ahead = timedelta(hours=4)
    estate.wiring().notifier.notify()
    wanted = ("The scan is overdue", "terraform force-unlock", "3 of 3 role assignments", "1 are redundant or orphaned")
    assert [each for each in wanted if each not in text_of(teams[0])] == []


def test_an_acknowledged_finding_is_silent_until_the_day_given(quiet, teams):
    quiet.unmanaged()
    finding = quiet.scan().only["id"]
    assert quiet.run("ack", finding, "--until", "2020-01-01", "--reason", "late").code == 2
    assert quiet.run("ack", finding, "--until", "10d", "--reason", "ticket 4711").code == 0
    tell(quiet, days=9)
    assert (teams, quiet.records()[0]["acknowledged"]["reason"]) == ([], "ticket 4711")
    tell(quiet, days=2)
    assert finding in text_of(teams[0])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (f'scopes = ["{RESOURCE}"]', ["redundant"]),
        ('scopes = ["/providers/Microsoft.Management/managementGroups/all"]', ["unmanaged", "replaced", "redundant"]),
        ('states = ["app.*"]', ["unmanaged", "replaced", "redundant"]),
        ('kinds = ["replaced"]', ["replaced"]),
        ('min_severity = "high"', ["unmanaged"]),
    ],
)
def test_a_route_gets_what_it_asks_for_and_the_default_channel_gets_all(
    estate, tenant, teams, mailbox, monkeypatch, rule, expected
):
    monkeypatch.delenv("RECONCILER_EMAIL_TO")
    group = tenant.add_management_group("all")
    tenant.add_subscription(SUBSCRIPTION, "all")
    estate.configure(f'[[alerts.routes]]\nname = "team"\nto = ["team@example.com"]\n{rule}', scopes=[group])
    estate.replaced()
    estate.redundant()
    estate.unmanaged(role=OWNER)
    tell(estate)
    routed = mailbox[0].get_body(("plain",)).get_content()
    assert [line.split()[2] for line in routed.splitlines() if " · " in line] == expected
    assert "3 findings" in text_of(teams[0])
