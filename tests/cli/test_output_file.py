"""`-o` replaces only an empty file or its own unedited output."""

import csv
import io
import json
import os
import subprocess
import sys
import tracemalloc

import hcl2
import pytest

from reconciler.cli import output_file
from reconciler.model.errors import InputError
from reconciler.reports.csv import PIECE
from reconciler.reports.formats import FORMATS, TEXT_FORMATS
from tests.harness.paths import REPOSITORY
from tests.standin import READER
from tests.support.command import cli
from tests.support.estate import GROUP
from tests.triage.sheets import save

EXAMPLE = REPOSITORY / "reconciler" / "example"
SOURCES = ("--state", EXAMPLE / "states", "--live", EXAMPLE / "live")
OUTPUTS = [
    *(("scan", name) for name in TEXT_FORMATS if name != "hcl"),
    *(("access", name) for name in ("text", "json", "csv", "html")),
    *(("history", name) for name in ("text", "json", "csv")),
]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(("command", "name"), OUTPUTS)
def test_its_own_output_is_replaced_until_it_is_edited(tmp_path, command, name):
    sources = SOURCES
    if command == "history":
        cli("scan", *SOURCES, *(sources := ("--store", tmp_path / "store")))
    (file := tmp_path / "out").touch()
    arguments = (command, *sources, "--format", name, "-o", file)
    assert cli(*arguments).code == cli(*arguments).code != 2
    # As git checks it out on Windows.
    file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert cli(*arguments).code != 2
    written = file.read_bytes()
    for edited in (written.replace(b"e", b"E", 1), written + b"Ask Pat\n"):
        file.write_bytes(edited)
        run = cli(*arguments)
        assert (run.code, f"{file} was left as it is" in run.err, file.read_bytes()) == (2, True, edited)


def test_a_long_report_is_checked_whole_without_being_held_in_memory(tmp_path):
    output_file.write(str(file := tmp_path / "out"), ["a finding\n" * 1001] * 1000, "text")
    tracemalloc.start()
    output_file.check(str(file), "text")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < file.stat().st_size / 10

    written = file.read_bytes()
    for position in (0, 65_536, len(written) - 65_537, len(written) - 65_536):
        file.write_bytes(written[:position] + b"!" + written[position + 1 :])
        with pytest.raises(InputError, match="edited since"):
            output_file.check(str(file), "text")


@pytest.mark.parametrize("name", FORMATS)
def test_a_persons_files_stay(estate, tmp_path, name):
    estate.redundant()
    estate.run(
        "scan", "--write-baseline", baseline := tmp_path / "baseline.json", "--format", "csv", "-o", tmp_path / "a"
    )
    sheet = save(tmp_path / "a", [each | {"decision": "remove"} for each in rows((tmp_path / "a").read_text())])
    (values := tmp_path / "prod.tfvars").write_text('password = "x"\n')
    (link := tmp_path / "link").symlink_to(baseline)
    for file in (sheet, baseline, link, values, estate.config, estate.folder / "app.tfstate"):
        before = file.read_bytes()
        assert (estate.run("scan", "--format", name, "-o", file).code, file.read_bytes()) == (2, before)


def test_a_baseline_that_the_same_run_writes_stays(tmp_path):
    run = cli("scan", *SOURCES, "--write-baseline", tmp_path / "a", "-o", tmp_path / "a")
    assert run.code == 2 and json.loads((tmp_path / "a").read_text())["known_findings"]


@pytest.mark.parametrize("code", ['variable "region" {}\n', "# To do\r\n", "locals {\n  a = 1\n}"])
def test_terraform_code_of_any_kind_is_only_added_to(tmp_path, code):
    (file := tmp_path / "main.tf").write_bytes(code.encode())
    assert (cli("example", "-o", file).code, file.read_bytes()) == (2, code.encode())
    assert cli("example", "--format", "hcl", "-o", file).code == 1
    assert file.read_bytes().startswith(code.encode()) and hcl2.loads(file.read_text())["import"]


def test_code_that_it_wrote_is_replaced_only_while_it_has_no_block(tmp_path):
    scan = ("scan", *SOURCES, "--format", "hcl", "-o", file := tmp_path / "imports")
    cli(*scan, "--kind", "orphaned")
    assert hcl2.loads(file.read_text()).get("import") is None
    cli(*scan)
    assert "Checksum" not in (written := file.read_text()) and hcl2.loads(written)["import"]
    assert (cli("example", "-o", file).code, file.read_text()) == (2, written)


@pytest.mark.parametrize("number", [0, PIECE + 1])
def test_readers_get_the_same_findings_as_from_standard_output(estate, tmp_path, number):
    estate.manage("kept", GROUP, READER, estate.principal("kept"))
    for each in range(number):
        estate.unmanaged(f'a "{each}",')
    file = tmp_path / "out"
    for _ in range(2):
        assert estate.json("scan", "-o", file).code == min(number, 1)
    assert json.loads(file.read_text())["findings"] == estate.scan().findings
    for _ in range(2):
        assert estate.run("scan", "--format", "csv", "-o", file).code == min(number, 1)
    written = rows(file.read_text())
    assert sum(bool(each.pop("file_checksum")) for each in written) == min(number, 1)
    assert written == rows(estate.run("scan", "--format", "csv").out)
    assert ",file_checksum,decision,decision_reason,until," in file.read_text().splitlines()[0]


def test_it_needs_no_home_folder_and_writes_to_devices(tmp_path):
    def example(path, **options):
        command = [sys.executable, "-m", "reconciler", "example", "--format", "json", "-o", path]
        return subprocess.run(command, cwd=REPOSITORY, env={"HOME": os.devnull}, check=False, **options).returncode

    assert [example(tmp_path / "a"), example(tmp_path / "a"), cli("example", "-o", os.devnull).code] == [1, 1, 1]
    assert [each.name for each in tmp_path.iterdir()] == ["a"]
    (log := tmp_path / "log").write_text("Step 1\n")
    with log.open("a") as stdout:
        assert example("/dev/stdout", stdout=stdout) == 1
    assert json.loads(log.read_text().removeprefix("Step 1\n"))["findings"]
