"""What changed last quarter?"""

import os
import pty
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from reconciler.ledger.audit import history_of
from reconciler.ledger.page_history import with_events
from reconciler.model.filters import Filters
from reconciler.triage import accepting
from tests.changes.bench import Bench
from tests.harness import REPOSITORY
from tests.harness.stopping import HANG_SECONDS
from tests.standin import READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, claim, cli, guid


@pytest.fixture
def bench(estate, standin):
    return Bench(estate, standin)


def stories(run):
    told = {}
    for each in run.json["events"]:
        told.setdefault(each["principal_name"], []).append(each["event"])
    return told


def stored(estate):
    return {path: path.stat().st_size for path in estate.store.rglob("*.json") if "history" in str(path)}


def test_each_finding_has_its_appearance_and_its_outcome_with_who_and_why(bench, estate, tenant):
    made = {name: estate.unmanaged(name) for name in ("adopted", "removed", "gone", "exempted", "accepted")}
    found = {each.principal_name: each.id for each in bench.scan()}
    estate.hold(claim("adopted", tenant.get(made["adopted"])))
    estate.run("remove", found["removed"], "--yes", "--reason", "Left the team")
    tenant.revoke(made["gone"])
    estate.configure(f'[[exemptions]]\nprincipal = "{guid("exempted")}"\nreason = "Vendor"\napproved_by = "Security"')
    estate.run("ack", found["accepted"], "--reason", "Migration", "--until", "7d")
    estate.run("ack", found["accepted"], "--clear", "--reason", "Done early")
    bench.scan()
    expected = {name: ["appeared", name] for name in made} | {"accepted": ["appeared", "acknowledged", "withdrawn"]}
    run = estate.json("history")
    assert (run.code, stories(run)) == (0, expected)
    events = {each["event"]: each for each in run.json["events"]}
    for name, why in {"removed": "Left the", "exempted": "Vendor", "acknowledged": "Migr", "withdrawn": "Done"}.items():
        assert events[name]["by"] and why in events[name]["detail"]

    bench.wait(days=200)
    bench.scan()
    assert [each["principal_name"] for each in estate.records()] == ["accepted"]
    assert estate.json("history").json["events"] == run.json["events"]
    before = stored(estate)
    bench.wait(days=1), bench.scan()
    assert stored(estate) == before != {}
    assert stories(estate.json("history", "--principal", "gone")) == {"gone": expected["gone"]}
    bench.wait(days=270), bench.scan()
    # The ledger still has the open finding, and the journal is kept for good.
    assert sorted(each["event"] for each in estate.json("history").json["events"]) == ["appeared", "removed"]


def test_dates_choose_whole_days(bench, estate):
    days = []
    for name in "abc":
        estate.unmanaged(name), bench.scan()
        days.append(str(estate.now().date()))
        bench.wait(days=1)
    assert list(stories(estate.json("history", "--since", days[1], "--until", days[1]))) == ["b"]
    assert estate.run("history", "--since", days[2], "--until", days[0]).code == 2
    early = estate.run("history", "--since", str((estate.now() - timedelta(days=90)).date()))
    assert "nothing from before" in early.out


def test_a_grant_that_comes_back_has_both_lives(bench, estate, tenant):
    name = guid("assignment")
    for _ in range(2):
        assignment = tenant.assign(GROUP, READER, estate.principal("stray"), name=name)
        bench.scan(), tenant.revoke(assignment), bench.wait(days=1), bench.scan(), bench.wait(days=1)
    assert stories(estate.json("history")) == {"stray": ["appeared", "gone"] * 2}


def test_a_damaged_page_is_said_and_loses_nothing_more(bench, estate, tenant):
    first, second = estate.unmanaged("first"), estate.unmanaged("second")
    for each in (first, second):
        bench.scan(), tenant.revoke(each), bench.wait(hours=1), bench.scan(), bench.wait(days=100), bench.scan()
        for path in stored(estate):
            path.write_text("{")
    run = estate.json("history")
    assert run.code == 3 and "history/" in str(run.json["gaps"]) and "second" in stories(run)


def test_a_released_store_starts_with_what_its_ledger_and_journal_know(tmp_path):
    store = shutil.copytree(REPOSITORY / "tests" / "stores" / "version-1", tmp_path / "store")
    events = [each["event"] for each in cli("history", "--store", store, "--format", "json").json["events"]]
    assert events.count("appeared") >= 3 and {"removed", "acknowledged"} <= set(events)


def test_the_route(deployed):
    deployed.estate.save(), deployed.estate.unmanaged()
    assert deployed.get("history")["complete"] is False
    deployed.full_scan()
    assert [each["event"] for each in deployed.get("history", since="7d")["events"]] == ["appeared"]
    assert deployed.get("history", until="2020-01-01")["events"] == []
    assert deployed.request("GET", "history", since="soon").status_code == 400


def test_an_acknowledgement_that_runs_out_is_an_event_and_one_that_was_replaced_is_not(bench, estate):
    finding = bench.found(estate.unmanaged())
    wiring = estate.wiring()
    found, now = wiring.records().get(finding).finding, estate.now()

    def events():
        return [each.event for each in history_of(wiring.store, wiring.records(), Filters(), None, None).events]

    for days in (1, 3):
        accepting.acknowledge(wiring, [(found, now + timedelta(days=days), "why")], "me", estate.now())
    bench.wait(days=2)
    assert events() == ["appeared", "acknowledged", "acknowledged"]
    bench.wait(days=2)
    assert events()[3:] == ["expired"]
    accepting.acknowledge(wiring, [(found, now + timedelta(days=9), "again")], "me", estate.now())
    assert events()[3:] == ["expired", "acknowledged"]


def test_a_page_tells_of_a_linked_finding_that_the_ledger_has_dropped(bench, estate):
    first = bench.found(estate.unmanaged())
    estate.manage("cover", SUBSCRIPTION_SCOPE, READER, guid("stray"))
    [second] = bench.scan()
    bench.wait(days=60), bench.scan()
    records = estate.wiring().records()
    page = with_events(records.report(Filters()), estate.wiring().store, records, first)
    assert first not in records.recorded and [each.id for each in page.unlisted] == [first]
    assert (page.history[first][-1].superseded_by, page.standing[second.id].supersedes) == (second.id, first)


def test_more_than_a_year_of_silence_is_asked_about_at_a_terminal_and_warned_of_in_a_script(bench, estate):
    finding = bench.found(estate.unmanaged())
    typo = ("ack", finding, "--until", "2207-03-31", "--reason", "why")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    command = [sys.executable, "-m", "reconciler", *typo, "--config", estate.config]
    asked = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, timeout=HANG_SECONDS)
    assert (asked.returncode, b"Nothing was acknowledged" in asked.stderr) == (2, True)
    assert estate.records()[0]["acknowledged"] is None
    for each in (keyboard, terminal):
        os.close(each)
    run = estate.run(*typo)
    assert (run.code, "years from now" in run.err, "until 2207-03-31." in run.out) == (0, True, True)
    assert estate.run("ack", finding, "--until", "366d", "--reason", "why").err == ""
