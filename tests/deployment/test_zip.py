"""The zip holds only what runs, and what it holds fits the module."""

import json
import re
import shutil
import subprocess
import zipfile

import pytest

from scripts import build_zip
from tests.harness import REPOSITORY

TRIGGERS = {
    "role_event": "eventGridTrigger",
    "scan_timer": "timerTrigger",
    "notify_timer": "timerTrigger",
    "remediate_timer": "timerTrigger",
    "scan_worker": "queueTrigger",
    "poison_worker": "queueTrigger",
}
ROUTES = {"scans", "scans/{}", "findings", "findings/{}", "health", "report", "doctor", "check", "explain"}
# These answer 404 unless the platform signs people in.
WITHOUT_A_KEY = {("GET", "view"), ("GET", "view/access"), ("GET", "view/findings/{id}")}
WITHOUT_A_KEY |= {(method, f"findings/{{id}}/{what}") for method in ("POST", "DELETE") for what in ("ack", "removal")}


def triggers(functions):
    return {name: next(b for b in bindings if b["type"].endswith("Trigger")) for name, bindings in functions.items()}


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_it_holds_only_what_runs(tmp_path):
    wanted = ["function_app.py", "host.json", "reconciler/a.py", "reconciler/b/templates/c.html", "requirements.txt"]
    unwanted = ["local.settings.json", "tests/a.py", "infra/main.tf", "reconciler/terraform.tfstate"]
    unwanted += [f"reconciler/{name}" for name in ("cli/a.py", "example/a.py", "__main__.py", "b/templates/.c.swp")]
    for name in [*wanted, *unwanted, "requirements.lock"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    build_zip.build(tmp_path / "dist" / "app.zip", tmp_path)
    with zipfile.ZipFile(tmp_path / "dist" / "app.zip") as archive:
        assert archive.namelist() == ["build-id", *wanted]
        assert {(entry.date_time[0], entry.external_attr >> 16) for entry in archive.infolist()} == {(1980, 0o100644)}


def test_the_build_id_changes_with_any_file_or_name_and_with_nothing_else(unpacked, tmp_path):
    def build_id(**options):
        build_zip.build(tmp_path / "app.zip", source, **options)
        with zipfile.ZipFile(tmp_path / "app.zip") as archive:
            return archive.read("build-id").decode()

    source = shutil.copytree(unpacked, tmp_path / "source")
    shutil.copy(REPOSITORY / "requirements.lock", source)
    first = build_id()
    assert re.fullmatch(r"[0-9a-f]{64}", first)
    (source / "host.json").touch()
    (source / "README.md").write_text("not in the zip")
    assert build_id() == first
    with_buckets = build_id(buckets=True)
    (source / "reconciler" / "logs.py").write_text("edited")
    edited = build_id()
    (source / "reconciler" / "logs.py").rename(source / "reconciler" / "logs2.py")
    assert len({first, with_buckets, edited, build_id()}) == 4


def test_its_requirements_are_the_lock_with_obstore_only_for_buckets(tmp_path):
    lock = (REPOSITORY / "requirements.lock").read_text().splitlines()
    for buckets, left_out in ((False, ["obstore"]), (True, [])):
        build_zip.build(tmp_path / "app.zip", buckets=buckets)
        with zipfile.ZipFile(tmp_path / "app.zip") as archive:
            lines = archive.read("requirements.txt").decode().splitlines()
        assert set(lines) <= set(lock)
        assert [line.partition("==")[0] for line in lock if line not in lines] == left_out


def test_a_missing_file_leaves_no_half_made_zip(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"function_app\.py"):
        build_zip.build(tmp_path / "app.zip", tmp_path)
    assert not (tmp_path / "app.zip").exists()


def test_no_file_that_the_package_reads_is_left_out(unpacked):
    left_out = files_in(REPOSITORY / "reconciler") - files_in(unpacked / "reconciler")
    expected = re.compile(
        r"adopt/|cli/|code/|example/|(reports/workbook|setup/example)\.py|__main__\.py|py\.typed|.*__pycache__|(.*/)?\."
    )
    assert [name for name in left_out if not expected.match(name)] == []


def test_in_a_clean_environment_it_imports_and_lists_its_functions(python, unpacked):
    found = triggers(python.functions(unpacked))
    routes = [trigger for trigger in found.values() if trigger["type"] == "httpTrigger"]
    assert {name: trigger["type"] for name, trigger in found.items() if trigger not in routes} == TRIGGERS
    assert {re.sub(r"\{.*?\}", "{}", trigger["route"]) for trigger in routes} >= ROUTES
    unkeyed = [trigger for trigger in routes if trigger["authLevel"].lower() != "function"]
    assert {(method, trigger["route"]) for trigger in unkeyed for method in trigger["methods"]} == WITHOUT_A_KEY
    assert all(trigger["methods"] and trigger["authLevel"].lower() == "anonymous" for trigger in unkeyed)


def test_the_module_and_the_bindings_name_the_same_things(default_python, unpacked, made):
    found, run = triggers(default_python.functions(unpacked)), made["default"]
    for subscription in run.all("eventgrid_event_subscription"):
        app, _, name = subscription["azure_function_endpoint"][0]["function_id"].partition("/functions/")
        assert app.endswith(f"/providers/Microsoft.Web/sites/{run.site['name']}")
        assert found[name]["type"] == "eventGridTrigger"
    queues = [trigger for trigger in found.values() if trigger["type"] == "queueTrigger"]
    assert {trigger["queueName"] for trigger in queues} == {queue["name"] for queue in run.all("storage_queue")}
    assert all(f"{trigger['connection']}__queueServiceUri" in run.app_settings for trigger in queues)
    # The host disables a function whose binding names an app setting that is not there.
    assert set(re.findall(r"%(\w+)%", json.dumps(found))) <= run.app_settings.keys()


def test_host_json_fits_the_plan_and_the_alerts(unpacked, made):
    host = json.loads((unpacked / "host.json").read_text())
    queues = host["extensions"]["queues"]
    memory = made["default"].site["properties"]["functionAppConfig"]["scaleAndConcurrency"]["instanceMemoryMB"]
    assert (queues["batchSize"] + queues["newBatchThreshold"]) * 400 < memory
    assert host["extensionBundle"]["version"].replace(" ", "") in ("[4.0.0,5.0.0)", "[4.*,5.0.0)")
    # A sampled trace would look like silence.
    assert host["logging"]["applicationInsights"]["samplingSettings"]["isEnabled"] is False


def test_funcignore_keeps_what_runs_and_drops_secrets(unpacked, tmp_path):
    private = {"local.settings.json", ".venv/a.py", ".reconciler/a.json", "infra/a.tf", "a.tfstate", "tests/a.py"}
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    command = ["git", "-c", f"core.excludesFile={REPOSITORY / '.funcignore'}", "check-ignore", "--stdin"]
    names = "\n".join(private | files_in(unpacked))
    ignored = subprocess.run(command, cwd=tmp_path, input=names, capture_output=True, text=True, check=False)
    assert set(ignored.stdout.splitlines()) == private
