"""`triage` reads the workbook as people leave it."""

import io
import re
import zipfile
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.utils.datetime import MAC_EPOCH

from reconciler.model import limits
from reconciler.model.errors import InputError
from reconciler.triage.sheet import read_decisions
from tests.standin import OWNER
from tests.support.estate import RESOURCE, guid

NOW = datetime(2026, 12, 26, tzinfo=UTC)
END = datetime(2027, 4, 1, tzinfo=UTC)
HEADER = ["decision", "decision_reason", "until", "id"]
ROW = ["ack", "Zoë; später", "2027-03-31", "abcdefghij"]
SHEET = "xl/worksheets/sheet1.xml"


def book_of(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return data.getvalue()


def saved(book, pattern=None, replacement=""):
    """The pattern edits the first sheet's XML."""
    book.save(data := io.BytesIO())
    with zipfile.ZipFile(data) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    if pattern:
        parts[SHEET], count = re.subn(pattern, replacement, parts[SHEET])
        assert count
    return zipped(parts)


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "a.xlsx").write_bytes(data)
        decisions = read_decisions(str(tmp_path / "a.xlsx"), NOW, {})
        return [(each.row, each.finding_id, each.choice, each.reason, each.until) for each in decisions]

    return read


def as_row(number):
    return [(number, "abcdefghij", "ack", "Zoë; später", END)]


def test_a_workbook_that_libreoffice_saved(read):
    """The example's workbook, sorted and filtered. It has shared strings, a date, and formulas with their results."""
    decisions = read(Path(__file__).with_name("saved_by_libreoffice.xlsx").read_bytes())
    assert [each[2:] for each in decisions] == [
        ("ack", "Zoë\nspäter", END),
        ("remove", "CHG-4711", END),
        ("remove", "", None),
    ]


@pytest.mark.parametrize("is_1904", [False, True])
@pytest.mark.parametrize("until", [date(2027, 3, 31), "31.03.2027", "a bare number"])
def test_a_date_is_the_same_day_in_both_date_systems(read, until, is_1904):
    until = 46477 - 1462 * is_1904 if until == "a bare number" else until
    book = book_of(HEADER, [*ROW[:2], until, ROW[3]])
    if is_1904:
        book.epoch = MAC_EPOCH
    assert read(saved(book)) == as_row(2)


@pytest.mark.parametrize("dimension", ["", '<dimension ref="A1"/>', '<dimension ref="A1:XFD1048576"/>'])
def test_the_stated_size_does_not_count(read, dimension):
    assert read(saved(book_of(HEADER, ROW), "<dimension[^>]*>", dimension)) == as_row(2)


def test_titles_notes_other_sheets_and_hidden_rows(read):
    book = book_of(["First quarter"], [], ["Owner", *map(str.title, HEADER)], [], ["Pat", *ROW, None, "a note"])
    book.active.title, book.active.row_dimensions[5].hidden = "Mine", True
    book.create_sheet("Notes", 0).append(["id", "note"])
    book.create_sheet("Untouched copy", 0).append(HEADER)
    book.active = 0
    assert read(saved(book)) == as_row(5)


def test_decisions_on_two_sheets_are_refused(read):
    book = book_of(HEADER, ROW)
    book.copy_worksheet(book.active)
    with pytest.raises(InputError, match="decisions on the sheets 'Sheet' and 'Sheet Copy'"):
        read(saved(book))


def test_a_formula_gives_its_saved_result_and_is_refused_without_one(read):
    book = book_of(HEADER, ["=LOWER(E2)", *ROW[1:]], ["=E3", None, None, "other"])
    results = {"LOWER(E2)": "ack", "E3": ""}
    with_results = saved(
        book, r"><f>(.*?)</f><v ?(/>|></v>)", lambda found: f' t="str"><f>{found[1]}</f><v>{results[found[1]]}</v>'
    )
    assert read(with_results) == as_row(2)
    with pytest.raises(InputError, match="the formula in A2 of the sheet 'Sheet' was saved without its result"):
        read(saved(book))


def test_a_title_may_be_merged_but_not_the_cells_of_two_rows(read):
    book = book_of(["First quarter"], [], HEADER, ROW)
    book.active.merge_cells("A1:D2")
    assert read(saved(book)) == as_row(4)
    book.active.merge_cells("C4:C5")
    with pytest.raises(InputError, match="the cells C4:C5 of the sheet 'Sheet' are merged"):
        read(saved(book))


UNUSABLE = {
    r"Excel 97 to 2003 \(.xls\)": b"\xd0\xcf\x11\xe0" + "Workbook".encode("utf-16-le"),
    "encrypted, by a password": b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"),
    r"OpenDocument file \(.ods\)": zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}),
    r"\(.xlsb\)": zipped({"xl/workbook.bin": ""}),
    "Strict Open XML": zipped({"_rels/.rels": "http://purl.oclc.org/ooxml/officeDocument"}),
    "PowerShell": "\ufeffPK\x03\x04".encode("utf-16-le"),
    "not a workbook": zipped({"notes.txt": ""}),
    "cut short": saved(book_of(HEADER, ROW))[:-100],
    "damaged": saved(book_of(HEADER, ROW), "</sheetData>"),
    "has no header": saved(book_of(ROW)),
    "more than 1,048,576 rows": saved(book_of(HEADER, ROW), '<row r="2"', '<row r="2000000000"'),
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(read, cause):
    with pytest.raises(InputError, match=rf"a\.xlsx.*{cause}"):
        read(UNUSABLE[cause])


def test_the_unpacked_size_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_WORKBOOK", limits.MEGABYTE)
    assert read(saved(book_of(HEADER, ROW), "<sheetData>", "<sheetData>" + " " * 1_000_000)) == as_row(2)
    with pytest.raises(InputError, match="unpacked, it is larger than the limit of 1 MB"):
        read(saved(book_of(HEADER, ROW), "<sheetData>", "<sheetData>" + " " * limits.MEGABYTE))


@pytest.fixture(params=["with names", "without names"])
def decided(request, estate, tmp_path):
    """An Owner in row 2, and two Readers at one scope. The last row says `remove`. Gives the grants in that order."""
    if request.param == "without names":
        estate.configure("graph = false")
    estate.manage("own", RESOURCE, OWNER, estate.principal("own"))
    made = {guid(name): estate.unmanaged(name, scope=RESOURCE) for name in ("=1+1", "007")}
    made[guid("boss")] = estate.unmanaged("boss", role=OWNER)
    estate.run("scan", "--format", "xlsx", "-o", file := tmp_path / "findings.xlsx")
    book = load_workbook(file)
    book["Decisions"]["A4"] = "remove"
    shown = [cell.value for cell in book["Decisions"]["G"][1:]]
    return book, file, [made.get(each) or made[guid(each)] for each in shown]


def swap(sheet, columns, first, second):
    for column in columns:
        one, other = sheet[f"{column}{first}"], sheet[f"{column}{second}"]
        one.value, other.value = other.value, one.value
        one.data_type = other.data_type = "s"


def test_sorting_the_first_sheet_alone_removes_the_grant_that_the_row_shows(estate, decided):
    book, file, made = decided
    swap(book["Decisions"], "ABCDEFGHIJKLMN", 2, 4)
    book.save(file)
    run = estate.run("triage", file, "--yes")
    assert [each in run.out for each in made] == [False, False, True]
    # Without the directory, a gate holds the removal back.
    is_held = "graph = false" in estate.config.read_text()
    assert [bool(estate.tenant.get(each)) for each in made] == [True, True, is_held]


@pytest.mark.parametrize("columns", ["ABCDEFGHIJKL", "MN", "G"])
def test_sorting_only_some_columns_removes_nothing(estate, decided, columns):
    book, file, made = decided
    swap(book["Decisions"], columns, 3, 4)
    book.save(file)
    run = estate.run("triage", file, "--yes")
    assert run.code == 2 and "sorted without the others" in run.err and all(map(estate.tenant.get, made))


def test_a_grant_that_has_changed_since_is_left_alone(estate, decided):
    book, file, made = decided
    book.save(file)
    estate.tenant.edit(made[2], description="Break glass")
    run = estate.run("triage", file, "--yes")
    assert run.code == 3 and "changed since" in run.out and all(map(estate.tenant.get, made))
