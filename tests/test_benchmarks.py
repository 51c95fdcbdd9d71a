"""The benchmark still runs. It checks its own results, and no time is judged here."""

import subprocess
import sys

import pytest

from benchmarks import estate, through_loopback
from tests.harness.paths import REPOSITORY

pytestmark = pytest.mark.slow


def test_the_quick_parts_run_at_the_smallest_size():
    options = ["--subscriptions", "10", "--rounds", "1", "--only", "files", "access", "adopt"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for row in ("| Scan from files |", "| `import function_app` |", "| `access` from files |", "| `adopt"):
        assert row in done.stdout


def test_az_finds_the_planted_assignments(standin, tmp_path):
    estate.write_files(tmp_path / "sample", 1)
    through_loopback.load(standin.tenant, [estate.Subscription(0)])
    _, result = through_loopback.against_az(1, 10, standin, tmp_path / "sample", tmp_path / "az")
    assert result.endswith("for 1 of the 10 subscriptions")
