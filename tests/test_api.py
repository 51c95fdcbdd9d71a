"""The Python API, and the examples of its manual page."""

import json
import re
import subprocess
import sys
from datetime import timedelta

import pytest
from azure.identity import ManagedIdentityCredential

import reconciler
from tests.harness import REPOSITORY
from tests.review.plans import create, plan
from tests.standin import SUBSCRIPTION, WRITER_CLIENT_ID, WRITER_IDENTITY
from tests.support import cli, guid
from tests.support.states import state

PAGE = (REPOSITORY / "docs" / "python-api.md").read_text()
EXAMPLE = {"states": REPOSITORY / "reconciler/example/states", "live": REPOSITORY / "reconciler/example/live"}


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=lambda code: len(code))
def test_each_example_of_the_manual_runs(code, monkeypatch, capsys):
    monkeypatch.chdir(REPOSITORY)
    exec(code, {"__name__": "example"})
    assert bool(capsys.readouterr().out) == ("print(" in code)


def test_every_name_is_there_and_in_the_manual():
    assert [name for name in reconciler.__all__ if not getattr(reconciler, name) or name not in PAGE] == []


def test_importing_the_package_loads_nothing_else():
    code = (
        "import reconciler, sys; print([name for name in sys.modules if name.startswith(('reconciler.', 'msgspec'))])"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY, text=True)
    assert loaded == "['reconciler.version']\n"


def test_a_scan_gives_what_the_command_does():
    printed = cli("scan", "--state", EXAMPLE["states"], "--live", EXAMPLE["live"], "--format", "json").findings
    found = reconciler.scan_estate(**EXAMPLE).findings
    assert [(each.id, each.fix.steps[0].text) for each in found] == [
        (each["id"], each["fix"]["steps"][0].get("text", "")) for each in printed
    ]


def test_settings_made_in_python_are_tidied_checked_and_used_with_the_given_credential(estate, standin):
    estate.unmanaged(created_on=estate.now() - timedelta(minutes=10))
    settings = reconciler.Settings(scopes=(SUBSCRIPTION,), settle=timedelta(hours=1))
    report = reconciler.scan_estate(settings=settings, credential=ManagedIdentityCredential(client_id=WRITER_CLIENT_ID))
    assert (len(report.pending), {caller for *_, caller in standin.requests}) == (1, {WRITER_IDENTITY, None})
    with pytest.raises(reconciler.InputError, match="not a scope"):
        reconciler.scan_estate(settings=reconciler.Settings(scopes=("a/b",)))


@pytest.mark.parametrize("form", ["dict", "bytes", "utf-16", "path"])
def test_a_plan_is_taken_in_any_form(tenant, tmp_path, form):
    document = json.loads(plan(create()))
    wanted = document["resource_changes"][0]["change"]["after"]
    tenant.assign(wanted["scope"], wanted["role_definition_id"].rpartition("/")[2], wanted["principal_id"])
    (path := tmp_path / "plan.json").write_text(text := json.dumps(document))
    given = {"dict": document, "bytes": text.encode(), "utf-16": text.encode("utf-16"), "path": path}[form]
    assert [each.kind for each in reconciler.check_plan(given).findings] == ["blocks-create"]


class Unreachable:
    location, name, remote = "vault://", "vault", True

    def files(self):
        raise reconciler.ReadError("the vault is sealed", status=503)


def test_a_source_that_fails_makes_the_report_partial():
    report = reconciler.scan_estate(states=[EXAMPLE["states"], Unreachable()], live=EXAMPLE["live"])
    assert (report.complete, "the vault is sealed" in str(report.gaps)) == (False, True)


class Readable(Unreachable):
    data = json.dumps(state()).encode()

    def files(self):
        return [reconciler.StateFile("vault://app", "app", "1", len(self.data))]

    def read(self, file, first_bytes=None):
        return self.data[:first_bytes]


def test_the_command_line_changes_nothing_through_a_store_with_a_source_that_it_cannot_read(estate, tenant):
    estate.save()
    stray = estate.unmanaged()
    [finding] = reconciler.scan_estate(states=Readable(), settings=estate.config).findings
    run = estate.run("remove", finding.id, "--yes")
    assert (run.code, "only the Python program" in run.out, bool(tenant.get(stray))) == (3, True, True)


class Flaky:
    name, route, is_default = "flaky", reconciler.Route(name="flaky"), True

    def __init__(self):
        self.digests = []

    def send(self, digest):
        self.digests.append(digest)
        if len(self.digests) == 1:
            raise reconciler.DeliveryError("it is down")
        return frozenset()


def test_a_channel_that_was_down_gets_its_news_once_and_with_fixes(tmp_path):
    channel = Flaky()
    with pytest.raises(reconciler.InputError, match="needs a store"):
        reconciler.scan_estate(**EXAMPLE, channels=[channel])
    with pytest.raises(reconciler.DeliveryError, match="flaky: it is down"):
        reconciler.scan_estate(**EXAMPLE, store=tmp_path / "store", channels=[channel])
    for _ in range(2):
        report = reconciler.scan_estate(**EXAMPLE, store=tmp_path / "store", channels=[channel])
    assert (len(channel.digests), list(channel.digests[1].backlog)) == (2, report.findings)


def test_one_program_does_not_take_anothers_protections_out_of_the_store(estate, tenant):
    stray, given = estate.unmanaged("own"), {"states": estate.source, "store": estate.store}
    reconciler.scan_estate(**given, settings=reconciler.Settings(own_principals=(guid("own"),)))
    [finding] = reconciler.scan_estate(**given, settings=reconciler.Settings()).findings
    assert (cli("remove", finding.id, "--store", estate.store, "--yes").code, bool(tenant.get(stray))) == (3, True)


def test_text_in_the_place_of_a_path_is_read_and_never_repeated():
    conflict = REPOSITORY / "examples" / "conflict"
    assert reconciler.explain_log((conflict / "apply.log").read_text(), live=conflict / "live").findings
    with pytest.raises(reconciler.InputError) as refused:
        reconciler.check_plan('{"password": "hunter2"}', **EXAMPLE)
    assert "hunter2" not in str(refused.value)


def test_a_source_or_channel_that_cannot_be_stored_is_refused(tmp_path):
    channel = Flaky()
    channel.name = "../outside"
    for wrong in ({"channels": [channel]}, {"channels": [Flaky(), Flaky()]}, {"states": None}):
        with pytest.raises(reconciler.InputError):
            reconciler.scan_estate(**(EXAMPLE | wrong), store=tmp_path)


@pytest.mark.parametrize("name", ["Errors/apply.log", "Error 409.txt", "Error: 409.log", "{prod}.log"])
def test_a_path_is_a_path_whatever_it_starts_with(tmp_path, monkeypatch, name):
    conflict = REPOSITORY / "examples" / "conflict"
    monkeypatch.chdir(tmp_path)
    if ":" not in name:
        with pytest.raises(reconciler.InputError, match="No such file"):
            reconciler.explain_log(name, live=conflict / "live")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes((conflict / "apply.log").read_bytes())
    assert reconciler.explain_log(name, live=conflict / "live").findings
