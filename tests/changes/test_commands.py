"""The changing commands as a person types them."""

import os
import pty
import re
import subprocess
import sys

import pytest

from reconciler.changes import gates
from tests.harness import REPOSITORY
from tests.harness.stopping import HANG_SECONDS
from tests.standin import READER, READER_IDENTITY, SUBSCRIPTION_SCOPE, TERRAFORM_IDENTITY
from tests.support import GROUP, RESOURCE, cli, guid, state

BACKLOG = ("remove", "--kind", "unmanaged", "--scope", GROUP)


def test_the_commands_need_no_settings_file(bench):
    stray, store = bench.estate.unmanaged(), ("--store", bench.estate.store)
    inputs = (*store, "--state", bench.estate.source, "--scope", SUBSCRIPTION_SCOPE)
    finding, before = cli("scan", *inputs, "--format", "json").only["id"], bench.record(stray)
    for command in ("tag", "untag", "remove"):
        assert cli(command, finding, *inputs, "--yes").code == 0
    assert bench.record(stray) is None
    assert cli("restore", finding, *store, "--yes").code == 0
    assert (cli("remediate", *store).code, cli("remediate", *store, "--yes").code) == (0, 0)
    assert bench.record(stray) == before


@pytest.mark.parametrize(
    ("settings", "gate"),
    [
        ({"changes": "enabled = false"}, "switched-on"),
        ({"top": f'[[exemptions]]\nreason = "break glass"\nprincipal = "{guid("stray")}"'}, "fresh-evidence"),
        ({"top": f'own_principals = ["{guid("stray")}"]'}, "not-our-own"),
    ],
)
def test_a_command_copied_from_an_alert_obeys_the_settings_that_it_does_not_name(bench, settings, gate):
    finding = bench.found(bench.estate.unmanaged("stray"))
    copied = ("remove", finding, "--store", bench.estate.store, "--yes", "--format", "json")
    bench.configure(**settings)
    bench.estate.run("notify")
    assert gate in cli(*copied).gates
    assert bench.writes() == []
    bench.configure("enabled = true")
    bench.estate.scan()
    assert (cli(*copied).code, bench.writes()) == (0, ["DELETE"])


def test_the_deployed_off_switch_reaches_a_laptop_that_names_only_the_store(deployed, blob_bench, monkeypatch):
    finding = blob_bench.found(blob_bench.estate.unmanaged())
    assert blob_bench.estate.run("remove", finding, "--yes").code == 0
    blob_bench.configure("enabled = false")
    deployed.timer("notify_timer")
    monkeypatch.delenv("RECONCILER_CONFIG")
    refused = cli("restore", finding, "--store", blob_bench.estate.store, "--yes", "--format", "json")
    assert (refused.gates, blob_bench.writes()) == (["switched-on"], ["DELETE"])


def test_damaged_restrictions_stop_a_change_without_settings_and_no_scan(bench):
    finding = bench.found(bench.estate.unmanaged())
    (bench.estate.store / "restrictions.json").write_text("{")
    scan = bench.estate.scan()
    assert (scan.code, "restrictions.json is damaged" in scan.err) == (1, True)
    assert (cli("remove", finding, "--store", bench.estate.store, "--yes").code, bench.writes()) == (3, [])


def test_the_last_scans_sources_come_with_its_patterns(bench):
    bench.estate.put("old.tfstate", b"{broken")
    bench.configure(states='exclude = ["old.tfstate"]')
    finding = bench.found(bench.estate.unmanaged())
    assert cli("remove", finding, "--store", bench.estate.store, "--yes").code == 0
    assert "old.tfstate" not in bench.estate.run("states").out


def test_an_acknowledgement_protects_its_assignment_after_the_finding_changes_kind(bench):
    estate = bench.estate
    bench.opt_in('cover_age = "0"')
    narrow = estate.unmanaged("wide", scope=RESOURCE)
    estate.run("ack", bench.found(narrow), "--until", "200d", "--reason", "keep")
    estate.manage("wide", GROUP, READER, estate.principal("wide"))
    redundant = bench.found(narrow)
    assert "not-acknowledged" in estate.json("remediate", "--yes").gates
    assert (estate.json("remove", redundant, "--yes").gates, bench.writes()) == (["not-acknowledged"], [])
    estate.run("ack", redundant, "--clear")
    assert (estate.run("remove", redundant, "--yes").code, bench.writes()) == (0, ["DELETE"])


def test_without_yes_and_a_terminal_nothing_is_changed(bench):
    run = bench.estate.run("remove", bench.found(bench.estate.replaced()[1]), stdin="y\n")
    assert (run.code, bench.writes(), bench.journal()) == (0, [], [])
    assert "Access is briefly lost" in run.out


@pytest.mark.parametrize(("answer", "writes"), [(b"y\n", ["DELETE"]), (b"\n", [])])
def test_a_terminal_is_asked_about_exactly_the_list_shown(bench, answer, writes):
    bench.found(bench.estate.unmanaged("shown"))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "reconciler", *BACKLOG, "--config", bench.estate.config]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        while b"Make exactly this change?" not in screen:
            screen += os.read(ours, 4096)
        later = bench.estate.unmanaged("later")
        bench.scan()
        os.write(ours, answer)
        assert process.wait(HANG_SECONDS) == 0
    os.close(ours)
    assert bench.writes() == writes
    assert bench.tenant.get(later)


def test_a_backlog_is_cleared_with_the_code_of_its_list(bench):
    strays = [bench.estate.unmanaged(f"stray{number}") for number in range(3)]
    outside = bench.estate.unmanaged("outside", scope=SUBSCRIPTION_SCOPE)
    bench.scan()
    [code] = re.findall(r"--confirm (\w+)", bench.estate.run(*BACKLOG).out)
    assert bench.estate.run(*BACKLOG, "--confirm", code).code == 0
    assert [each for each in (*strays, outside) if bench.tenant.get(each)] == [outside]


def test_a_code_is_void_once_the_list_has_changed(bench):
    bench.found(bench.estate.unmanaged("shown"))
    code = bench.estate.json(*BACKLOG).json["confirm"]
    bench.found(bench.estate.unmanaged("later", scope=RESOURCE))
    assert (bench.estate.run(*BACKLOG, "--confirm", code, "--yes").code, bench.writes()) == (3, [])


@pytest.mark.parametrize(
    "arguments",
    [
        ("remove",),
        ("remove", ""),
        ("remove", "--scope", GROUP),
        ("remove", "--kind", "unmanaged"),
        ("remove", "--kind", "unmanaged", "--scope", ""),
        BACKLOG,
        ("restore",),
        ("restore", ""),
        ("restore", "--run", ""),
    ],
)
def test_an_empty_or_unseen_selection_is_a_usage_error(bench, arguments):
    bench.found(bench.estate.unmanaged())
    assert (bench.estate.run(*arguments, "--yes").code, bench.writes()) == (2, [])


def test_unmanaged_assignments_cannot_be_opted_in(bench):
    bench.found(bench.estate.unmanaged())
    bench.configure(remove=["unmanaged"])
    assert (bench.estate.run("remediate", "--yes").code, bench.writes()) == (2, [])


def test_accepting_a_replaced_state_lifts_its_block(bench):
    finding = bench.found(bench.estate.unmanaged())
    bench.estate.put("app.tfstate", state(*bench.estate.resources["app"].values(), lineage="another"))
    refused = bench.estate.json("remove", finding, "--yes")
    assert (refused.code, refused.gates) == (3, ["accepted-states"])
    assert bench.estate.run("states", "accept", "app.tfstate").code == 0
    assert bench.estate.run("remove", finding, "--yes").code == 0


def test_a_dry_run_lists_every_gate_and_each_way_past_once(bench):
    bench.estate.redundant("one", created_by=TERRAFORM_IDENTITY)
    bench.estate.redundant("two")
    bench.scan()
    run = bench.estate.run("remediate")
    assert run.code == 0
    assert run.out.count("- opted-in: ") == 2
    assert run.out.count("- made-by-a-person: it was made by terraform") == 1
    assert run.out.count('opted-in (blocks 2): list "redundant" in changes.remove.kinds') == 1
    assert (
        "0 changes would be made, 2 blocked (1 only waiting for their date, or to be turned on in the settings)."
        in run.out
    )


def test_dry_runs_do_not_start_the_grace_period(bench):
    bench.orphan()
    bench.configure(remove=["orphaned"])
    bench.scan()
    bench.estate.run("remediate")
    bench.wait(days=8)
    bench.remediate()
    assert bench.writes() == []


def test_the_journal_says_who_when_why_and_what_and_only_grows(bench):
    stray = bench.estate.unmanaged(description="by hand")
    finding = bench.found(stray)
    run = bench.remove(finding).run
    [removal] = bench.estate.json("journal").json["changes"]
    bench.restore(finding)
    assert bench.estate.json("journal", "--finding", finding).json["changes"][0] == removal
    assert (removal["intent"]["former"]["id"], removal["intent"]["former"]["description"]) == (stray, "by hand")
    [_, line] = bench.estate.run("journal", "--run", run).out.splitlines()
    assert all(part in line for part in (READER_IDENTITY, "UTC", "in no Terraform state", finding))


def test_the_safety_page_names_every_gate():
    page = (REPOSITORY / "docs" / "safety.md").read_text()
    listed = (*gates.EVERY_CHANGE, *gates.UNATTENDED, *gates.UNATTENDED_REMOVAL)
    assert [name for name in map(gates.name_of, listed) if f"`{name}`" not in page] == []
