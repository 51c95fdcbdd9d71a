"""One runner at a time, the off switch, and the timer."""

import pytest
from azure.storage.blob import BlobLeaseClient

from reconciler.ledger.journal import Journal
from reconciler.model.errors import BusyError
from tests.standin import READER_IDENTITY, WRITER_CLIENT_ID, WRITER_IDENTITY
from tests.support import Estate

from .bench import ONE_ASSIGNMENT, Bench, stages_of


@pytest.fixture
def store(azurite):
    return azurite.new_container()


@pytest.fixture
def shared(tenant, standin, tmp_path, store):
    return Bench(Estate(tenant, tmp_path, store=store.url), standin)


@pytest.mark.parametrize("where", ["bench", "blob_bench"])
def test_a_second_runner_is_turned_away_while_the_first_is_at_work(request, standin, where):
    bench, turned_away = request.getfixturevalue(where), []
    first, second = bench.found(bench.estate.unmanaged("first")), bench.found(bench.estate.unmanaged("second"))

    def run_another():
        with pytest.raises(BusyError) as refusal:
            bench.remove(second)
        turned_away.append(refusal)

    bench.standin.on("DELETE", ONE_ASSIGNMENT, run_another)
    bench.remove(first)
    assert (len(turned_away), bench.writes()) == (1, ["DELETE"])
    assert stages_of(bench.remove(second)) == ["done"]


def take_the_lease(store):
    blob = store.client.get_blob_client("leases/changes.lock")
    BlobLeaseClient(blob).break_lease(0)
    blob.acquire_lease(60)


def test_a_runner_that_lost_its_lease_writes_nothing(shared, store):
    finding = shared.found(shared.estate.unmanaged())
    shared.standin.on("POST", "getByIds", lambda: take_the_lease(store))
    run = shared.estate.run("remove", finding, "--yes")
    assert (run.code, shared.writes()) == (3, [])
    assert "lost the `changes` lease" in run.out


def test_a_swap_that_lost_its_lease_finishes_its_create_and_then_stops(shared, store):
    managed, twin = shared.estate.replaced()
    findings = [shared.found(twin), shared.found(shared.estate.unmanaged())]
    shared.standin.on("DELETE", ONE_ASSIGNMENT, lambda: take_the_lease(store), when="after")
    report = shared.remove(*findings)
    assert shared.tenant.get(managed)
    assert (stages_of(report), len(report.problems), shared.writes()) == (["done"], 1, ["DELETE", "PUT"])


def test_a_store_that_fails_after_the_delete_hides_neither_the_swap_nor_its_undo(bench):
    managed, twin = bench.estate.replaced()
    finding = bench.found(twin)
    page = bench.estate.store / "journal" / "00000001.json"
    bench.standin.on("DELETE", ONE_ASSIGNMENT, lambda: page.write_text("{"))
    run = bench.estate.run("remove", finding, "--yes")
    assert bench.tenant.get(managed)
    assert run.code == 3
    assert f"restore {finding}" in run.out


def test_evidence_that_aged_while_the_journal_was_written_is_not_acted_on(bench, monkeypatch):
    finding, append = bench.found(bench.estate.unmanaged()), Journal.append

    def slowly(*arguments, **options):
        append(*arguments, **options)
        bench.wait(minutes=2)

    monkeypatch.setattr(Journal, "append", slowly)
    assert (stages_of(bench.remove(finding)), bench.writes()) == (["abandoned"], [])


def test_a_damaged_journal_stops_all_changes(bench):
    bench.remove(bench.found(bench.estate.unmanaged("first")))
    finding = bench.found(bench.estate.unmanaged("second"))
    (bench.estate.store / "journal" / "00000001.json").write_text("{")
    assert (bench.estate.run("remove", finding, "--yes").code, bench.writes()) == (3, ["DELETE"])


def test_the_off_switch_stops_every_command(bench, monkeypatch):
    removed, other = (bench.found(bench.orphan(name)) for name in ("removed", "other"))
    bench.remove(removed)
    tagged = bench.found(bench.estate.unmanaged())
    bench.tag(tagged)
    bench.opt_in()
    monkeypatch.setenv("RECONCILER_CHANGES_ENABLED", "false")
    for command in (("remove", other), ("tag", other), ("untag", tagged), ("restore", removed), ("remediate",)):
        assert "switched-on" in bench.estate.json(*command, "--yes").gates
    assert bench.writes() == ["DELETE", "PUT"]


def test_the_off_switch_stops_a_run_between_two_changes(bench):
    bench.orphan("first")
    bench.orphan("second")
    bench.opt_in()
    bench.scan()
    bench.standin.on("DELETE", ONE_ASSIGNMENT, lambda: bench.opt_in("enabled = false"))
    assert bench.remediate().problems
    assert bench.writes() == ["DELETE"]


def test_the_timer_changes_nothing_unless_opted_in_and_then_writes_as_the_writer(deployed, blob_bench):
    _, twin = blob_bench.estate.replaced()
    deployed.full_scan()
    deployed.timer("remediate_timer")
    assert blob_bench.writes() == []

    blob_bench.opt_in(f'writer_client_id = "{WRITER_CLIENT_ID}"')
    deployed.timer("remediate_timer")

    requests = blob_bench.standin.requests
    assert [caller for method, _, caller in requests if method in ("PUT", "DELETE")] == [WRITER_IDENTITY] * 2
    assert {caller for method, path, caller in requests if method == "GET" and twin in path} == {READER_IDENTITY}
    assert blob_bench.journal()[0].intent.who == WRITER_IDENTITY


def test_the_timer_logs_why_a_run_stopped(deployed, blob_bench, caplog):
    blob_bench.orphan("first")
    blob_bench.orphan("second")
    blob_bench.opt_in()
    deployed.full_scan()
    blob_bench.standin.on("DELETE", ONE_ASSIGNMENT, lambda: blob_bench.opt_in("enabled = false"))
    deployed.timer("remediate_timer")
    assert "The settings changed, so the run stopped." in caplog.messages


def test_the_command_line_never_borrows_the_writer(bench):
    bench.orphan()
    bench.opt_in(f'writer_client_id = "{WRITER_CLIENT_ID}"')
    bench.scan()
    bench.estate.run("remediate", "--yes")
    assert [caller for method, _, caller in bench.standin.requests if method == "DELETE"] == [READER_IDENTITY]
