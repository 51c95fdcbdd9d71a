"""Mails and mentions for the person who made a grant."""

from datetime import timedelta

import pytest

from tests.notify.test_channels import HOSTILE
from tests.notify.test_teams import tell
from tests.standin import CONTRIBUTOR
from tests.support import GROUP
from tests.support.cards import content, elements, faults_of, text_of

ON = '[alerts]\ntell_creator = true\n[[teams]]\nname = "shop"\nstates = ["app*"]\nrepository = "infra-shop"\n'


def person(estate, name, type="User", **fields):
    return estate.principal(name, type, **{"mail": f"{name}@mail.example.com", **fields})


def grant(estate, name, by, **options):
    return estate.unmanaged(name, created_by=by, **{"created_on": estate.now() - timedelta(minutes=10), **options})


def recipients(mailbox):
    return [each["To"].partition("@")[0] for each in mailbox]


def notify(estate, **later):
    estate.ahead += timedelta(**later)
    return estate.wiring().notifier.notify()[-1]


@pytest.fixture
def inbox(estate, mailbox, monkeypatch):
    """The switch is on, and there is no channel."""
    monkeypatch.delenv("RECONCILER_EMAIL_TO")
    estate.configure(ON)
    estate.manage("admins", GROUP, CONTRIBUTOR, estate.principal("admins"))
    tell(estate)
    return mailbox


def test_one_mail_says_what_was_made_where_it_belongs_and_what_to_do(estate, inbox):
    author = person(estate, "author")
    grant(estate, "vendor", author)
    grant(estate, HOSTILE, author, description="remove-after: 2099-01-08")
    for _ in range(2):
        tell(estate, minutes=5)
    estate.manage(
        "cover", GROUP.partition("/resourceGroups")[0], estate.scan().findings[0]["role_id"], estate.principal("vendor")
    )
    tell(estate, minutes=10)
    [mail] = inbox
    html, text = (mail.get_body((kind,)).get_content() for kind in ("html", "plain"))
    assert (mail["To"], mail["Subject"]) == (
        "author@mail.example.com",
        "You made 2 Azure role assignments outside Terraform",
    )
    for part in ("Reader for vendor on resource group rg-app", "app.tfstate of the repository infra-shop", "is shop"):
        assert part in text
    assert ("remove-after: 20" in text, "removed after 2099-01-08" in text, "<script>" in html) == (True, True, False)


def test_only_an_enabled_member_with_an_address_is_mailed(estate, inbox):
    others = {
        "guest": {"userType": "Guest"},
        "invited": {"userPrincipalName": "a_other.example#EXT#@example.com"},
        "unstated": {"userType": None},
        "leaver": {"accountEnabled": False},
        "admin": {"mail": None},
        "odd": {"mail": "a@example.com\r\nBcc: b@example.com"},
        "robot": {"type": "ServicePrincipal"},
        "agent": {"type": "AgentUser"},
    }
    for name, fields in {**others, "member": {}}.items():
        grant(estate, f"by-{name}", person(estate, name, **fields))
    grant(estate, "by-nobody", None)
    tell(estate)
    assert recipients(inbox) == ["member"]


def test_no_mail_for_what_is_old_decided_or_uncertain(estate, inbox):
    for name in ("acknowledged", "scheduled", "uncertain"):
        grant(estate, f"by-{name}", person(estate, name))
    grant(estate, "old", person(estate, "long-ago"), created_on=estate.now() - timedelta(days=15))
    found = {each["created_by_name"]: each["id"] for each in estate.scan().findings}
    assert estate.run("ack", found["acknowledged"], "--until", "9d", "--reason", "r").code == 0
    assert estate.run("remove", found["scheduled"], "--after", "9d", "--reason", "r", "--yes").code == 0
    estate.put("other.tfstate", b'{"version": 4, "resources": [')
    tell(estate)
    assert inbox == []
    (estate.folder / "other.tfstate").unlink()
    estate.run("states", "forget", "other.tfstate")
    tell(estate)
    assert recipients(inbox) == ["uncertain"]


def test_no_mail_for_a_backlog_or_for_what_was_found_while_it_was_off(estate, mailbox):
    estate.store.mkdir()
    estate.configure(ON)
    notify(estate)
    for name, settings in (("backlog", ON), ("off", "")):
        estate.configure(settings)
        grant(estate, f"by-{name}", person(estate, name))
        tell(estate, minutes=5)
    estate.configure(ON)
    tell(estate, minutes=5)
    grant(estate, "by-on", person(estate, "on"))
    tell(estate, minutes=5)
    assert [each for each in recipients(mailbox) if each != "ops"] == ["on"]


def test_a_run_is_bounded_and_a_refused_address_is_tried_again_but_not_for_ever(estate, inbox, smtp):
    for number in range(8):
        grant(estate, number, person(estate, f"p{number}"))
    smtp.unknown = {"p0@mail.example.com", "p1@mail.example.com"}
    estate.scan()
    notify(estate)
    assert 3 <= len(inbox) <= 5
    notify(estate, minutes=5)
    assert sorted(recipients(inbox)) == [f"p{number}" for number in range(2, 8)]
    smtp.unknown.remove("p0@mail.example.com")
    problems = [notify(estate, hours=17).problem for _ in range(9)]
    assert (recipients(inbox)[6:], list(map(bool, problems))) == (["p0"], [True] * 7 + [False] * 2)
    assert "no mail to p1 (given up)" in problems[6]


def test_a_directory_that_cannot_be_read_loses_no_mail(estate, inbox, standin):
    grant(estate, "vendor", person(estate, "author"))
    estate.scan()
    standin.fail("GET", "v1.0/users/", status=403)
    assert ("directory could not be read" in notify(estate).problem, inbox) == (True, [])
    assert (notify(estate, minutes=20).sent, recipients(inbox)) == (True, ["author"])


def test_communication_services_sends_it_too(estate, standin):
    estate.configure(f'{ON}[email]\nsender = "rbac@example.com"\nacs_endpoint = "{standin.url}"')
    tell(estate)
    grant(estate, "vendor", person(estate, "author"))
    tell(estate)
    assert [each["recipients"]["to"] for each in standin.emails] == [[{"address": "author@mail.example.com"}]]


def test_a_mention_has_a_card_of_its_own_and_the_name_stays_text(estate, inbox, teams):
    grant(estate, "vendor", person(estate, "author", displayName="Zoë </at>[x](https://e.example) **b** {{DATE}}"))
    grant(estate, "other", person(estate, "guest", userType="Guest"))
    for _ in range(2):
        tell(estate)
    digest, mentions = teams
    [entity] = content(mentions)["msteams"]["entities"]
    blocks = [each["text"] for each in elements(content(mentions)) if each["type"] == "TextBlock"]
    assert blocks == [entity["text"]] == ["<at>Zoë at x https e example b DATE</at>"]
    assert (entity["mentioned"]["id"], faults_of(mentions)) == ("author@example.com", [])
    assert ("vendor" in text_of(digest), "entities" in content(digest)["msteams"]) == (True, False)


def test_a_refused_mention_does_not_repeat_the_digest(estate, inbox, teams, standin):
    grant(estate, "vendor", person(estate, "author"))
    estate.scan()
    standin.on("POST", "workflows", lambda: standin.fail("POST", "workflows", status=400))
    for _ in range(2):
        tell(estate)
    assert (["New (1)" in text_of(each) for each in teams], len(inbox)) == ([True], 1)


def test_it_is_refused_without_a_way_to_send_mail(estate):
    estate.configure(ON)
    run = estate.run("notify")
    assert (run.code, "email.smtp_host" in run.err) == (2, True)
