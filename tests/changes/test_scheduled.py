"""Removals that a person sets for a later day."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.model.changes import Stage
from reconciler.model.removals import read_request
from tests.standin import OWNER, READER
from tests.support import GROUP, claim, guid
from tests.support.values import assignment, verdict
from tests.triage.sheets import rows_of, save

from .bench import CONDITION, ONE_ASSIGNMENT, gates_of, stages_of


@pytest.fixture
def opted_in(bench, teams):
    bench.configure(remove=["scheduled"])
    bench.scan()
    bench.notify()
    return bench


@pytest.fixture
def incident(opted_in):
    """An assignment that has been told, and is to go in three days. Gives its id and its finding's."""
    grant = opted_in.estate.unmanaged("responder")
    finding = opted_in.found(grant)
    opted_in.notify()
    assert stages_of(opted_in.schedule(finding, days=3)) == [Stage.DONE]
    return grant, finding


def run_timers(bench, **later):
    """Gives the text of the cards."""
    bench.wait(**later)
    bench.scan()
    bench.remediate()
    return bench.notify()


def events_of(bench):
    return [each["event"] for each in bench.estate.json("history").json["events"]]


def described(bench, days, name="responder", text="INC-9001 remove-after: {}", **options):
    day = f"{bench.estate.now() + timedelta(days=days):%Y-%m-%d}"
    made = bench.estate.now() - timedelta(hours=1)
    return bench.estate.unmanaged(name, description=text.format(day), created_on=made, **options)


def test_it_is_quiet_then_reminded_then_removed_and_can_be_restored(opted_in, incident):
    grant, finding = incident
    before = opted_in.record(grant)
    assert (run_timers(opted_in, days=1), opted_in.writes()) == ("[]", [])
    assert "Ends soon: Reader for responder" in run_timers(opted_in, days=1, minutes=5)
    assert (run_timers(opted_in, hours=23), opted_in.writes()) == ("[]", [])
    assert "Removed: Reader for responder" in run_timers(opted_in, hours=1)
    [change] = opted_in.journal()
    assert (opted_in.tenant.get(grant), "INC-9001" in change.intent.reason) == (None, True)
    assert events_of(opted_in) == ["appeared", "scheduled", "removed"]
    opted_in.restore(finding)
    for _ in range(4):
        run_timers(opted_in, days=1)
    assert opted_in.record(grant) == before


def test_the_command_records_only_with_yes_and_shows_in_every_list(opted_in):
    estate, finding = opted_in.estate, opted_in.found(opted_in.estate.unmanaged())
    arguments = ("remove", finding, "--after", "2099-01-08", "--reason", "INC-9001")
    assert "Nothing was changed" in estate.run(*arguments).out
    assert estate.json("findings").only["scheduled"] is None
    assert "1 recorded" in estate.run(*arguments, "--yes").out
    assert estate.json("findings").only["scheduled"]["due"] == "2099-01-09T00:00:00Z"
    for command in (("findings",), ("report",), ("scan",), ("history",), ("report", "--format", "html")):
        assert "after 2099-01-08" in estate.run(*command).out
    assert estate.run("remove", finding, "--cancel", "--yes").code == 0
    assert (events_of(opted_in), opted_in.writes()) == (["appeared", "scheduled", "cancelled"], [])


@pytest.mark.parametrize(
    "arguments",
    [["--after", "3d"], ["--after", "", "--reason", "x"], ["--after", "2001-01-01", "--reason", "x"]],
)
def test_a_faulty_request_removes_nothing(opted_in, arguments):
    finding = opted_in.found(opted_in.estate.unmanaged())
    assert (opted_in.estate.run("remove", finding, *arguments, "--yes").code, opted_in.writes()) == (2, [])


@pytest.mark.parametrize(("more", "message"), [([], "add --reason"), (["--cancel", "--reason", "x"], "not both")])
def test_a_refused_date_names_the_one_thing_to_change(estate, more, message):
    run = estate.run("remove", "abcdefghij", "--after", "3d", *more)
    assert run.code == 2 and message in run.err


def test_a_sheet_s_until_schedules_it(opted_in, tmp_path):
    opted_in.estate.unmanaged()
    rows = [row | {"decision": "remove", "until": "3d", "decision_reason": "INC-1"} for row in rows_of(opted_in.estate)]
    run = opted_in.estate.run("triage", save(tmp_path / "sheet.csv", rows), "--yes")
    assert (run.code, "1 scheduled for removal" in run.out, opted_in.writes()) == (0, True, [])
    assert opted_in.estate.json("findings").only["scheduled"]["reason"] == "INC-1"


def test_putting_it_off_after_the_reminder_needs_a_new_one(opted_in, incident):
    grant, finding = incident
    run_timers(opted_in, days=2, hours=1)
    opted_in.schedule(finding, days=5)
    assert (run_timers(opted_in, days=2), opted_in.writes()) == ("[]", [])
    assert "Ends soon" in run_timers(opted_in, days=2, hours=1)
    run_timers(opted_in, days=1)
    assert (opted_in.tenant.get(grant), events_of(opted_in).count("scheduled")) == (None, 2)


def test_once_cancelled_it_is_told_again_and_stays(opted_in, incident):
    run_timers(opted_in, days=2, hours=1)
    opted_in.schedule(incident[1])
    assert "was cancelled" in run_timers(opted_in, hours=1)
    assert (run_timers(opted_in, days=5), opted_in.writes()) == ("[]", [])


def test_a_cancellation_during_the_run_stops_it(opted_in, incident):
    run_timers(opted_in, days=2, hours=1)
    opted_in.wait(days=1)
    opted_in.standin.on("GET", ONE_ASSIGNMENT, lambda _: opted_in.schedule(incident[1]))
    assert (gates_of(opted_in.remediate()), opted_in.writes()) == ({"as-scheduled"}, [])


def test_no_reminder_no_removal_and_a_late_one_leaves_time(opted_in, incident):
    opted_in.wait(days=4)
    opted_in.scan()
    assert gates_of(opted_in.remediate()) == {"reminded"}
    assert "Ends soon" in opted_in.notify()
    run_timers(opted_in, hours=11)
    assert opted_in.writes() == []
    run_timers(opted_in, hours=2)
    assert opted_in.writes() == ["DELETE"]


def test_a_few_hours_are_a_few_hours(opted_in):
    opted_in.schedule(opted_in.found(opted_in.estate.unmanaged()), hours=4)
    run_timers(opted_in, minutes=5)
    run_timers(opted_in, hours=4)
    assert opted_in.writes() == ["DELETE"]


def test_without_the_opt_in_the_alert_gives_the_command_once(opted_in, incident):
    opted_in.configure(remove=["redundant", "orphaned"])
    assert "Someone has to remove it" in run_timers(opted_in, days=2, hours=1)
    assert f"rbac-reconciler remove {incident[1]} --yes" in run_timers(opted_in, days=1)
    assert (run_timers(opted_in, days=1), opted_in.writes()) == ("[]", [])


def test_where_the_writer_may_not_remove_it_the_alert_gives_the_command(opted_in):
    finding = opted_in.found(opted_in.estate.unmanaged("boss", OWNER))
    opted_in.schedule(finding, days=1)
    run_timers(opted_in, minutes=5)
    opted_in.standin.fail("DELETE", ONE_ASSIGNMENT, status=403, code="AuthorizationFailed")
    assert f"rbac-reconciler remove {finding} --yes" in run_timers(opted_in, days=1)
    assert (run_timers(opted_in, hours=1), opted_in.writes()) == ("[]", ["DELETE"])


def adopted_then_dropped(bench, grant):
    bench.estate.hold(claim("adopted", bench.tenant.get(grant)))
    bench.scan()
    bench.estate.drop("adopted")
    bench.scan()
    bench.wait(days=15)


def exempted_for_a_while(bench, grant):
    bench.configure(remove=["scheduled"], top=f'[[exemptions]]\nassignment = "{grant}"\nreason = "needed"')
    bench.scan()
    bench.configure(remove=["scheduled"])


def changed_and_changed_back(bench, grant):
    bench.tenant.edit(grant, condition=CONDITION)
    bench.scan()
    bench.tenant.edit(grant, condition=None)


def made_again(bench, grant):
    bench.tenant.revoke(grant)
    bench.tenant.assign(GROUP, READER, guid("responder"), name=grant.rpartition("/")[2], created_on=bench.estate.now())


def described_anew(bench, grant):
    bench.tenant.edit(grant, description="Needed for good")


@pytest.mark.parametrize(
    "change", [adopted_then_dropped, exempted_for_a_while, changed_and_changed_back, made_again, described_anew]
)
def test_it_lapses_for_good(opted_in, incident, change):
    run_timers(opted_in, days=2, hours=1)
    change(opted_in, incident[0])
    told = "".join(run_timers(opted_in, days=1) for _ in range(3))
    assert (opted_in.writes(), "responder got Reader" in told, "lapsed" in events_of(opted_in)) == ([], True, True)


@pytest.mark.parametrize("change", [made_again, described_anew])
def test_a_change_since_the_last_scan_stops_it(opted_in, incident, change):
    run_timers(opted_in, days=2, hours=1)
    change(opted_in, incident[0])
    opted_in.wait(days=1)
    assert ("as-scheduled" in gates_of(opted_in.remediate()), opted_in.writes()) == (True, [])


def test_it_follows_the_assignment_to_another_kind_and_is_not_removed_sooner(opted_in, incident):
    opted_in.configure('grace = "0"\ncover_age = "0"', remove=["scheduled", "redundant"])
    opted_in.estate.manage("wide", GROUP.partition("/resourceGroups")[0], READER, guid("responder"))
    for _ in range(2):
        assert (run_timers(opted_in, hours=1), opted_in.writes()) == ("[]", [])
    assert opted_in.estate.json("remove", "--kind", "redundant", "--scope", GROUP).gates == ["not-scheduled"]
    run_timers(opted_in, days=2)
    run_timers(opted_in, days=1)
    assert opted_in.tenant.get(incident[0]) is None


def test_a_later_acknowledgement_puts_it_off(opted_in, incident):
    opted_in.estate.run("ack", incident[1], "--until", "10d", "--reason", "still needed")
    assert [run_timers(opted_in, days=2) for _ in range(4)] == ["[]"] * 4
    assert "Ends soon" in run_timers(opted_in, days=1, hours=1)
    run_timers(opted_in, days=1)
    assert opted_in.writes() == ["DELETE"]


def test_what_terraform_wants_and_what_is_acknowledged_for_longer_cannot_be_scheduled(opted_in):
    twin, stray = map(opted_in.found, (opted_in.estate.replaced()[1], opted_in.estate.unmanaged()))
    opted_in.estate.run("ack", stray, "--until", "10d", "--reason", "needed")
    assert gates_of(opted_in.schedule(twin, stray, days=3)) == {"schedulable", "not-acknowledged"}
    assert stages_of(opted_in.schedule(stray, days=11)) == [Stage.DONE]


def test_the_limits_of_a_day_and_of_a_surge_hold(opted_in):
    grants = [opted_in.estate.unmanaged(number) for number in range(6)]
    opted_in.schedule(*(each.id for each in opted_in.scan()), days=1)
    run_timers(opted_in, minutes=5)
    assert "are due for removal at once" in run_timers(opted_in, days=1)
    assert opted_in.writes() == []
    opted_in.tenant.revoke(grants[0])
    opted_in.configure("daily_limit = 2", remove=["scheduled"])
    run_timers(opted_in, hours=1)
    assert opted_in.writes() == ["DELETE"] * 2


def test_a_description_sets_the_end_and_the_grant_is_told_once(opted_in):
    opted_in.configure(remove=["scheduled"], top='[alerts]\nremind_after = "1d"')
    grant = described(opted_in, days=5)
    first = run_timers(opted_in, minutes=1)
    assert ("responder got Reader" in first, "as its description asks" in first) == (True, True)
    assert [run_timers(opted_in, days=1) for _ in range(3)] == ["[]"] * 3
    told = "".join(run_timers(opted_in, days=1) for _ in range(4))
    assert (told.count("Ends soon"), opted_in.tenant.get(grant)) == (1, None)
    opted_in.restore(opted_in.journal()[0].intent.finding_id)
    for _ in range(4):
        run_timers(opted_in, days=1)
    assert opted_in.tenant.get(grant)


def test_a_later_date_in_the_description_is_told_again(opted_in):
    grant = described(opted_in, days=2)
    run_timers(opted_in, minutes=1)
    opted_in.tenant.edit(grant, description="remove-after: 2099-01-01")
    assert "another date" in run_timers(opted_in, hours=1)
    assert ([run_timers(opted_in, days=2) for _ in range(3)], opted_in.writes()) == (["[]"] * 3, [])


@pytest.mark.parametrize("later", [{}, {"days": 30}])
def test_a_description_does_not_overrule_a_person(opted_in, later):
    grant = described(opted_in, days=2)
    opted_in.schedule(opted_in.found(grant), **later)
    run_timers(opted_in, hours=1)
    opted_in.tenant.edit(grant, description=opted_in.record(grant)["description"] + " (see the ticket)")
    for _ in range(6):
        run_timers(opted_in, days=1)
    assert opted_in.writes() == []


def test_a_description_does_not_remove_a_protected_principal_or_what_a_state_once_held(opted_in):
    opted_in.configure(f'protected_principals = ["{guid("break-glass")}"]', remove=["scheduled"])
    described(opted_in, days=1, name="break-glass")
    adopted_then_dropped(opted_in, described(opted_in, days=1))
    for _ in range(4):
        run_timers(opted_in, days=1)
    assert opted_in.writes() == []


def test_a_date_that_an_exemption_overruled_does_not_return_when_that_ends(opted_in):
    grant = described(opted_in, days=2)
    run_timers(opted_in, minutes=1)
    opted_in.configure(remove=["scheduled"], top=f'[[exemptions]]\nassignment = "{grant}"\nreason = "needed"')
    for days in (0, 40, 40):
        run_timers(opted_in, days=days)
    opted_in.configure(remove=["scheduled"])
    told = "".join(run_timers(opted_in, days=1) for _ in range(3))
    assert (opted_in.writes(), "responder got Reader" in told) == ([], True)


@pytest.mark.parametrize("days_gone", [0, 40])
def test_a_duration_does_not_start_again_with_a_restore(opted_in, days_gone):
    grant = described(opted_in, days=0, text="remove-after: 8h")
    for hours in (0, 8):
        run_timers(opted_in, hours=hours)
    run_timers(opted_in, days=days_gone)
    opted_in.restore(opted_in.journal()[0].intent.finding_id)
    told = "".join(run_timers(opted_in, hours=13) for _ in range(4))
    assert opted_in.tenant.get(grant)
    assert days_gone or "Ends soon" not in told


def test_words_that_are_added_to_a_date_let_it_lapse(opted_in):
    grant = described(opted_in, days=1)
    run_timers(opted_in, minutes=1)
    opted_in.tenant.edit(grant, description=opted_in.record(grant)["description"] + ". No, keep it until the audit")
    told = "".join(run_timers(opted_in, days=1) for _ in range(3))
    assert (opted_in.writes(), told.count("has lapsed")) == ([], 1)


def test_a_date_that_is_taken_out_and_typed_in_again_counts(opted_in):
    grant = described(opted_in, days=1)
    for text in ("INC-9001", opted_in.record(grant)["description"]):
        run_timers(opted_in, minutes=1)
        opted_in.tenant.edit(grant, description=text)
    for _ in range(3):
        run_timers(opted_in, days=1)
    assert opted_in.writes() == ["DELETE"]


def test_a_first_date_in_the_description_of_a_known_grant_is_told(opted_in):
    grant = opted_in.estate.unmanaged("responder")
    run_timers(opted_in, minutes=1)
    opted_in.tenant.edit(grant, description="remove-after: 2099-01-01")
    assert ["after 2099-01-01" in run_timers(opted_in, hours=1) for _ in range(2)] == [True, False]


def test_the_lapse_of_one_from_the_first_scan_is_no_part_of_a_summary(bench, teams):
    grant = bench.estate.unmanaged("responder")
    finding = bench.found(grant)
    bench.notify()
    bench.schedule(finding, days=3)
    described_anew(bench, grant)
    told = run_timers(bench, hours=1)
    assert ("has lapsed" in told, "first scan" in told) == (True, False)


def test_a_lapse_before_the_next_message_is_told(opted_in, incident):
    described_anew(opted_in, incident[0])
    assert ["has lapsed" in run_timers(opted_in, minutes=1) for _ in range(2)] == [True, False]


NINTH = datetime(2027, 1, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("remove-after: 2027-01-08", NINTH),
        ("INC-9001, Remove-After 2027-01-08. Ask the duty engineer", NINTH),
        ("(remove_after=2027/01/08)", NINTH),
        ("Remove after: 8 Jan 2027, ticket 12", NINTH),
        ("remove-after: 8.1.2027", NINTH),
        ("remove-after:\n2027-01-08 [rbac-reconciler: unmanaged abcdefghij]", NINTH),
        ("remove-after: 2027-01-08 17:00 UTC", datetime(2027, 1, 8, 17, tzinfo=UTC)),
        ("remove-after: 7d", datetime(2027, 1, 8, tzinfo=UTC)),
        ("remove-after: 2027-01-08T17:00-08:00 for INC-1", datetime(2027, 1, 9, 1, tzinfo=UTC)),
        ("remove-after: 2027-01-08 17:00, INC-1", datetime(2027, 1, 8, 17, tzinfo=UTC)),
        ("remove-after: 2027-01-08 (granted 2027-01-01)", NINTH),
        ("remove-after: 2027-01-08 INC-9001", NINTH),
        ("remove-after: 2027-01-08 17:00 PST", "may belong to"),
        ("remove-after: 2027-01-08 17:00 (Pacific)", "may belong to"),
        ("remove-after: 2027-01-08 17:00 UTC -8", "may belong to"),
        ("remove-after: 2027-01-08 05:00 PM", "may belong to"),
        ("remove-after: 2027-01-08 at 6pm PST", "may belong to"),
        ("remove-after: 1w 3d", "may belong to"),
        ("remove-after: 7d after the migration", "may belong to"),
        ("remove-after: 2027-01-08, extended to 2027-02-08", "more than one"),
        ("remove-after: 01/08/2027", "either way round"),
        ("remove-after: Friday", "give a date"),
        ("remove-after: 46400", "give a date"),
        ("remove-after: 3m", "give a date"),
        ("remove-after: 3 months", "give a date"),
        ("remove-after:", "give a date"),
        ("remove-after: 2026-01-08", "before the assignment was made"),
        ("remove-after: 2027-01-08, no, remove-after: 2027-02-08", "more than one"),
        ("do not remove after 2027-01-08", None),
        ("INC-9001, remove after Friday", None),
    ],
)
def test_what_a_description_asks_for(text, answer):
    made = datetime(2027, 1, 1, tzinfo=UTC)
    [finding] = verdict([assignment(description=text, created_on=made)], []).findings
    found = read_request(finding)
    assert answer in found if isinstance(answer, str) else found == answer
