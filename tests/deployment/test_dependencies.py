"""What is imported is declared, the lock fits the declarations, and their lower bounds hold."""

import ast
import json
import re
import sys
import sysconfig
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.harness import REPOSITORY

from .clean_python import THIS_PYTHON, CleanPython, offered_versions

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
OLDEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")
# Between them they use every dependency.
AT_THE_LOWER_BOUNDS = [
    "tests/adopt/test_command.py",
    "tests/azure/test_exports.py",
    "tests/terraform/test_encryption.py",
    "tests/terraform/test_sources.py",
    "tests/changes/test_restoring.py",
    "tests/notify/test_channels.py",
    "tests/cli/test_command_line.py",
    "tests/functions/test_events.py",
    "tests/functions/test_http.py",
    "tests/store",
    "tests/transport/test_storage_errors.py",
    "tests/triage/test_workbook.py",
]


def lines_of(name):
    return [line for line in (REPOSITORY / name).read_text().splitlines() if line and not line.startswith("#")]


def declared(*extras):
    optional = PROJECT["optional-dependencies"]
    return list(map(Requirement, lines_of("requirements.txt") + [line for extra in extras for line in optional[extra]]))


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{each.name}" for each in node.names)


def packages_for(sources):
    """By the files that each has installed, because the Azure packages share their first names."""
    owners = {
        re.sub(r"(/__init__)?\.py$", "", file.as_posix()).replace("/", "."): canonicalize_name(name)
        for package in metadata.distributions()
        for name in [package.name]
        for file in package.files or ()
        if file.suffix == ".py"
    }
    found = set()
    for name in {name for source in sources for name in imported_by(source)}:
        parts = name.split(".")
        if parts[0] not in {*sys.stdlib_module_names, "reconciler"}:
            prefixes = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
            found.add(next((owners[each] for each in prefixes if each in owners), name))
    return found


def test_every_package_that_is_imported_is_declared_and_no_other():
    files = [REPOSITORY / "function_app.py", *(REPOSITORY / "reconciler").rglob("*.py")]
    # It is obstore that imports boto3, to read an AWS profile.
    used = packages_for(each.read_bytes() for each in files) | {"boto3"}
    assert used == {each.name for each in declared("adopt", "buckets")}


def test_a_late_import_and_one_that_is_not_installed_would_be_found():
    source = "import os\ndef late():\n    from azure.mgmt import core\n    import urllib3.util, not_installed"
    assert packages_for([source]) == {"azure-mgmt-core", "urllib3", "not_installed"}


def test_the_lock_holds_only_exact_versions_and_names_no_index():
    pin = re.compile(r"[a-z][a-z0-9-]*==\d[\w.]*( ; [\w .<>=!'*()]+)?")
    assert [line for line in lines_of("requirements.lock") if not pin.fullmatch(line)] == []


@pytest.mark.parametrize("version", offered_versions())
def test_the_lock_satisfies_the_requirements(version):
    on_azure = {"python_version": version, "python_full_version": f"{version}.0", "sys_platform": "linux"}
    pins = map(Requirement, lines_of("requirements.lock"))
    pins = [pin for pin in pins if not pin.marker or pin.marker.evaluate(on_azure)]
    locked = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(locked) == len(pins)
    assert "openpyxl" not in locked
    wanted = [each for each in declared("buckets") if not each.name.startswith(("boto", "openpyxl"))]
    unmet = [str(each) for each in wanted if each.name not in locked or locked[each.name] not in each.specifier]
    assert unmet == [], "Run `python3 scripts/dev.py lock`"


def test_the_lock_holds_all_that_its_packages_need(python):
    assert "No broken requirements" in python.pip("check")


def lower_bounds():
    everything = declared("adopt", "buckets")
    return {each.name: max(Version(s.version) for s in each.specifier if s.operator == ">=") for each in everything}


# Wider than a test, so that pip runs before the test's variables cut it off from its index.
@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    python = CleanPython(OLDEST_PYTHON, tmp_path_factory.mktemp("oldest"))
    pins = [f"{name}=={version}" for name, version in lower_bounds().items()]
    if THIS_PYTHON == OLDEST_PYTHON:
        python.install(*pins)
        # Borrowing the test tools, at the end of the path, is much quicker than installing them.
        [packages] = python.folder.glob("venv/lib/*/site-packages")
        (packages / "test-tools.pth").write_text(sysconfig.get_path("purelib"))
    else:
        python.install(*pins, *(str(each) for each in declared("dev") if each.name != PROJECT["name"]))
    return python


def test_the_product_works_with_the_lowest_versions_allowed(oldest, tmp_path):
    show = "import importlib.metadata as m, json, sys; print(json.dumps({n: m.version(n) for n in sys.argv[1:]}))"
    in_use = json.loads(oldest.run("-c", show, *lower_bounds(), cwd=tmp_path).stdout)
    assert {name: Version(version) for name, version in in_use.items()} == lower_bounds()
    # The slow ones call nothing new.
    options = ["-q", "-m", "not slow", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
    done = oldest.run("-m", "pytest", *options, *AT_THE_LOWER_BOUNDS, cwd=REPOSITORY)
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
