import csv
import io
import os
import subprocess
import sys
import tracemalloc

import pytest
from openpyxl import load_workbook

from reconciler.model import limits
from reconciler.model.coverage import Gap
from reconciler.model.findings import Severity
from reconciler.model.text import one_line
from reconciler.reports.csv import render_csv
from reconciler.reports.formats import workbook_pieces
from tests.harness.paths import REPOSITORY
from tests.support.command import cli

from .samples import HOSTILE_TEXTS, duplicate, finding, many_findings, report, report_holding

PROGRAM = [sys.executable, "-m", "reconciler"]


def opened(rendered):
    return load_workbook(io.BytesIO(b"".join(workbook_pieces(rendered))))


def rows_of(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_the_decision_comes_first_and_from_a_list_under_a_frozen_header_with_filters():
    sheet = opened(report(finding(1, severity=Severity.LOW), finding(2, severity=Severity.HIGH))).active
    assert [cell.value for cell in sheet[1][:4]] == ["decision", "decision_reason", "until", "severity"]
    assert [row["severity"] for row in rows_of(sheet)] == ["high", "low"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet.dimensions) == ("B2", "A1:N3", "A1:N3")
    [choices] = sheet.data_validations.dataValidation
    assert (choices.formula1, str(choices.sqref)) == ('"adopt,remove,exempt,ack"', "A2:A3")


def test_the_two_sheets_hold_all_that_the_csv_does():
    rendered = report(duplicate(description="Für 支払い"), finding(1))
    book = opened(rendered)
    rows = [one | other for one, other in zip(rows_of(book["Decisions"]), rows_of(book["Details"]), strict=True)]
    as_csv = [{"reason" if name == "finding" else name: cell or "" for name, cell in row.items()} for row in rows]
    assert as_csv == list(csv.DictReader(io.StringIO(render_csv(rendered))))


TEXTS = {
    **{text: one_line(text) for text in (*HOSTILE_TEXTS.values(), "007", "1e10", "#N/A", "TRUE", "2027-03-31")},
    "a\x00b\uffff\ud800": "a b\ufffd\ufffd",
    "_x0041_": "_x005F_x0041_",
    "😀" * 40_000: "😀" * 15_999 + "…",
}


@pytest.mark.parametrize(("text", "shown"), TEXTS.items(), ids=range(len(TEXTS)))
def test_text_stays_text(text, shown):
    book = opened(report(finding(principal_name=text)) if "\ud800" in text else report_holding(text))
    assert book["Decisions"]["G"][-1].value == shown
    assert {cell.data_type for sheet in book for row in sheet for cell in row if cell.value is not None} == {"s"}


@pytest.mark.parametrize(
    ("rendered", "words"),
    [
        (report(finding(), gaps=[Gap("app.tfstate", "locked")]), "The results are incomplete"),
        (report(gaps=[Gap("app.tfstate", "locked")]), "The results are incomplete"),
        (report(finding(), filter="role Reader"), "Filtered by role Reader"),
        (report(finding(1), finding(2), finding(3)), "Only the worst 2 are listed"),
    ],
)
def test_a_list_that_may_lack_findings_says_so_above_the_header(rendered, words, monkeypatch):
    monkeypatch.setattr(limits, "ROWS_IN_A_WORKBOOK", 2)
    book = opened(rendered)
    sheet, about = book.active, [text for _, text in book["About"].values]
    assert words in sheet["A1"].value and sheet["A2"].value == "decision"
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B3", f"A2:N{sheet.max_row}")
    assert words in about[0] and all(str(each) in about for each in rendered.gaps)


def test_memory_does_not_follow_the_rows():
    def peak(rendered):
        tracemalloc.start()
        sum(map(len, workbook_pieces(rendered)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    few, many = report(*many_findings(20)), report(*many_findings(220))
    assert peak(many) - peak(few) < 200 * 1000


def test_its_own_workbook_is_replaced_until_someone_saves_it(tmp_path):
    cli("example", "--store", store := tmp_path / "store")
    for command in ("report", "findings"):
        cli(command, "--store", store, "--format", "xlsx", "-o", file := tmp_path / "a.xlsx", "--severity", "high")
        assert "Filtered by" in load_workbook(file).active["A1"].value
        assert cli("example", "--format", "xlsx", "-o", file).code == 1
    book = load_workbook(file)
    book.active["A2"] = "remove"
    book.save(file)
    before, run = file.read_bytes(), cli("example", "--format", "xlsx", "-o", file)
    assert (run.code, "was left as it is" in run.err, file.read_bytes()) == (2, True, before)


def test_text_is_not_written_under_the_name_of_a_workbook(tmp_path):
    run = cli("example", "-o", file := tmp_path / "findings.xlsx")
    assert (run.code, "--format" in run.err, file.exists()) == (2, True, False)


@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal")
def test_it_goes_into_a_pipe_but_not_onto_a_terminal():
    command = [*PROGRAM, "example", "--format", "xlsx"]
    piped = subprocess.run(command, capture_output=True, cwd=REPOSITORY, check=False)
    assert load_workbook(io.BytesIO(piped.stdout)).sheetnames == ["Decisions", "Details", "About"]
    ends = os.openpty()
    shown = subprocess.run(command, stdout=ends[1], stderr=subprocess.PIPE, cwd=REPOSITORY, check=False)
    for each in ends:
        os.close(each)
    assert shown.returncode == 2 and b"add -o findings.xlsx" in shown.stderr


def test_the_entry_points_start_without_the_library():
    code = "import sys, function_app, reconciler.cli.main, reconciler.triage.sheet; print('openpyxl' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY).strip() == b"False"
