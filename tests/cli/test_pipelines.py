"""The GitHub Action, the Azure Pipelines template, and the steps that the manual shows."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from tests.harness.node import node_package
from tests.harness.paths import REPOSITORY
from tests.harness.skips import require
from tests.standin.constants import READER, TERRAFORM_IDENTITY
from tests.support.estate import GROUP

ACTION, TEMPLATE = "action.yml", "azure-pipelines/reconciler.yml"
# As AzureCLI@2 starts a script. Loading the library is what deletes variables.
TASK = """
const tl = require(process.argv[1]);
tl.tool("bash").arg(process.argv[2]).exec({ ignoreReturnCode: true }).then((code) => { process.exitCode = code; });
"""
# It keeps its own path in argv[0], so a venv links to it and needs the library too.
LAUNCHER = """
#include <unistd.h>
int needed(void);
int main(int count, char **arguments) { return needed() + execv(PYTHON, arguments); }
"""


def steps_of(file):
    document = yaml.safe_load((REPOSITORY / file).read_text())
    return document.get("runs", document)["steps"]


def run_step(step, folder, values):
    """`values` is by the names in the step's own expressions, so that a wrong one is noticed."""
    names = set()

    def value_of(expression):
        names.add(name := expression[1].replace("failOn", "fail-on"))
        return str(values.get(name, ""))

    variables = {key: re.sub(r"\$\{\{ \S+\.(\S+) \}\}", value_of, text) for key, text in step["env"].items()}
    assert values.keys() <= names
    (script := folder / "step.sh").write_text(step.get("run") or step["inputs"]["inlineScript"])
    if "task" in step:
        command = ["node", "-e", TASK, node_package("azure-pipelines-task-lib") / "task.js", script]
    else:
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", script]
    variables |= dict.fromkeys(("RUNNER_TEMP", "AGENT_TEMPDIRECTORY"), str(folder))
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def run(tmp_path):
    """Runs a file's last step, with the tests' own Python in the place of the one that it installs."""
    (python := tmp_path / "rbac-reconciler" / "bin" / "python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return lambda file, **inputs: run_step(steps_of(file)[-1], tmp_path, inputs)


def test_the_action_is_valid(actionlint, tmp_path):
    shutil.copy(REPOSITORY / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text())

    def faults(*steps):
        job = {"runs-on": "ubuntu-latest", "steps": list(steps)}
        triggers = {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}}
        (workflows / "gate.yml").write_text(yaml.safe_dump({"on": triggers, "jobs": {"gate": job}}))
        return subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True, check=False).stdout

    # It does not look into an action's steps, so they are given to it as a workflow's too.
    assert faults({"uses": "./", "with": {"baseline": "x"}}, *action["runs"]["steps"]) == ""
    assert "not defined in action" in faults({"uses": "./", "with": {"basline": "x"}})


@pytest.mark.parametrize("file", [ACTION, TEMPLATE])
def test_the_steps_run_the_gate_as_the_pipeline_on_a_machine_with_an_identity_of_its_own(
    estate, standin, az, run, tmp_path, monkeypatch, file
):
    if file == TEMPLATE:
        # An agent's secret would otherwise count before the service connection.
        monkeypatch.setenv("AZURE_CLIENT_SECRET", "made-up")
    estate.manage("own", GROUP, READER, estate.principal("own"))
    estate.unmanaged()
    estate.run("scan", "--write-baseline", baseline := tmp_path / "baseline.json")
    az.sign_in_as_pipeline()
    standin.requests.clear()
    gate = {"command": "scan", "baseline": baseline, "states": f"{estate.folder}\n", "scopes": GROUP}
    green = run(file, **gate)
    assert green.returncode == 0 and "0 new, 1 known" in green.stdout, green.stdout + green.stderr
    estate.unmanaged("new")
    # As a pull request could add it.
    monkeypatch.delenv("RECONCILER_FIND_CONFIG")
    (tmp_path / "reconciler.toml").write_text('[[exemptions]]\nscope = "/"\nreason = "mine"')
    assert [run(file, **gate, **{"fail-on": each}).returncode for each in ("", "replaced")] == [1, 0]
    assert {caller for _, _, caller in standin.requests if caller} == {TERRAFORM_IDENTITY}


@pytest.mark.parametrize("file", [ACTION, TEMPLATE])
def test_the_steps_run_check_and_explain_and_nothing_else(az, run, tmp_path, file):
    az.sign_in_as_pipeline()
    (plan := tmp_path / "$(plan).json").write_text('{"format_version": "1.2", "resource_changes": []}')
    (log := tmp_path / "apply.log").write_text("Apply complete! Resources: 0 added, 0 changed, 0 destroyed.\n")
    runs = [run(file, command="check", plan=plan), run(file, command="explain", log=log, plan=plan)]
    assert [each.returncode for each in (*runs, run(file, command="remove"))] == [0, 0, 2]


@pytest.mark.usefixtures("standin")  # Keeps it out of `dev.py quick`: it may install the library.
def test_the_task_library_deletes_a_variable_that_is_named_like_an_input(tmp_path):
    script = 'echo "[$INPUT_COMMAND|$RBAC_STEP_COMMAND]"'
    step = {"task": "", "inputs": {"inlineScript": script}, "env": {"INPUT_COMMAND": "a", "RBAC_STEP_COMMAND": "b"}}
    assert "[|b]" in run_step(step, tmp_path, {}).stdout


def test_a_step_after_a_long_apply_needs_a_new_sign_in_and_works_with_one(blob_estate, az, run):
    blob_estate.manage("own", GROUP, READER, blob_estate.principal("own"))
    gate = {"command": "scan", "states": blob_estate.source, "scopes": GROUP}
    az.sign_in_as_pipeline()
    blob_estate.ahead = timedelta(minutes=20)
    blob_estate.tenant.now = blob_estate.now
    late = run(ACTION, **gate)
    assert late.returncode == 3 and "AADSTS700024" in late.stdout + late.stderr
    az.sign_in_as_pipeline()
    assert run(ACTION, **gate).returncode == 0


def documented_steps():
    return yaml.safe_load(re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/pipelines.md").read_text(), re.DOTALL)[1])


def example_steps():
    return yaml.safe_load((REPOSITORY / "examples/adopt.yml").read_text())["jobs"]["adopt"]["steps"]


@pytest.mark.parametrize(("read", "count"), [(documented_steps, 3), (example_steps, 2)])
def test_each_documented_use_comes_right_after_a_sign_in_that_runs_whenever_it_does(read, count):
    steps = read()
    uses = [
        (before, step)
        for before, step in zip([{}, *steps], steps, strict=False)
        if step.get("uses", "").startswith("OWNER/") or step.get("run", "").startswith("rbac-reconciler")
    ]
    assert len(uses) == count
    for before, step in uses:
        assert before.get("uses", "").startswith("azure/login@") and before.get("if") == step.get("if")


def python_that_needs_its_library_path(folder):
    """Laid out like setup-python's, in a tool cache other than the one that it was built for."""
    require(sys.platform == "linux" and shutil.which("cc"), "there is no C compiler for Linux")
    (folder / "bin").mkdir(parents=True)
    (folder / "lib").mkdir()
    library = Path(sysconfig.get_path("stdlib"))
    (folder / "lib" / library.name).symlink_to(library)

    def build(source, *options):
        subprocess.run(["cc", "-xc", "-", *options], input=source, text=True, cwd=folder, check=True)

    build("int needed(void) { return 0; }", "-shared", "-fPIC", "-o", "lib/libneeded.so")
    build(LAUNCHER, f'-DPYTHON="{Path(sys.executable).resolve()}"', "-Llib", "-lneeded", "-o", "bin/python")
    return folder / "bin" / "python"


def wheel_of_this_environment(folder):
    """Stands for the action's checkout, so that pip needs no index."""
    files = {
        "here.pth": f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n{REPOSITORY}\n",
        "here-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: here\nVersion: 1\nProvides-Extra: adopt\n",
        "here-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "here-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(path := folder / "here-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


@pytest.mark.slow
def test_the_action_starts_a_python_that_needs_its_library_path(standin, tmp_path, monkeypatch):
    python = python_that_needs_its_library_path(tmp_path / "tool cache")
    monkeypatch.setenv("GITHUB_ACTION_PATH", str(wheel_of_this_environment(tmp_path)))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    _, install, step = steps_of(ACTION)
    installed = run_step(install, tmp_path, {"python-path": python})
    assert installed.returncode == 0, installed.stderr
    for each in (python, tmp_path / "rbac-reconciler" / "bin" / "python"):
        assert b"libneeded.so" in subprocess.run([each, "-V"], capture_output=True).stderr
    (plan := tmp_path / "plan.json").write_text('{"format_version": "1.2", "resource_changes": []}')
    checked = run_step(step, tmp_path, {"python-path": python, "command": "check", "plan": plan})
    assert checked.returncode == 0, checked.stderr
