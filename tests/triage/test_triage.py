import re
from datetime import UTC, datetime

import pytest

from reconciler.model.errors import InputError
from reconciler.triage.sheet import read_decisions
from tests.standin import OWNER, READER, READER_IDENTITY
from tests.support.estate import GROUP, RESOURCE, guid

from .sheets import rows_of, save

NOW = datetime(2026, 12, 26, tzinfo=UTC)
ROW = {
    "id": "abcdefghij",
    "reason": "In no state.",
    "decision": "ack",
    "decision_reason": "Zoë; später",
    "until": "2027-03-31",
}


def read(path):
    return read_decisions(str(path), NOW, {ROW["id"]: ROW["reason"]})


@pytest.mark.parametrize(
    "how",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "cp1252", "delimiter": ";"},
        {"encoding": "utf-16", "delimiter": "\t"},
        {"delimiter": ";", "above": "sep=;\r\n"},
        {"above": "Findings, first quarter\r\n,,\r\n\r\n"},
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, how):
    rows = [{name.upper(): value for name, value in row.items()} for row in (dict.fromkeys(ROW, ""), ROW)]
    assert [each[1:] for each in read(save(tmp_path / "a.csv", rows, **how))] == [
        ("abcdefghij", "ack", "Zoë; später", datetime(2027, 4, 1, tzinfo=UTC), "", {})
    ]


@pytest.mark.parametrize("reason", ["Geë Läbä-Vaçsônî", "运维需要 ✅", "Нужно"])
def test_utf8_is_never_taken_for_a_code_page(tmp_path, reason):
    assert read(save(tmp_path / "a.csv", [ROW | {"decision_reason": reason}]))[0].reason == reason


@pytest.mark.parametrize(
    "until",
    ["31.03.2027", "31/03/27", "3/31/2027 0:00", "2027/3/31", "31-Mar-27", "March 31, 2027", "46477", "2027. 3. 31."],
)
def test_dates_in_any_locale(tmp_path, until):
    assert read(save(tmp_path / "a.csv", [ROW | {"until": until}]))[0].until == datetime(2027, 4, 1, tzinfo=UTC)


def test_a_date_that_could_be_read_both_ways_needs_another_to_settle_it(tmp_path):
    vague = ROW | {"until": "01/02/2027"}
    with pytest.raises(InputError, match=r"row 2: `until` is '01/02/2027'; its day and month"):
        read(save(tmp_path / "a.csv", [vague]))
    settled = read(save(tmp_path / "a.csv", [vague, ROW | {"id": "other", "until": "13/02/2027"}]))
    assert settled[0].until == datetime(2027, 2, 2, tzinfo=UTC)


def test_the_findings_own_reason_counts_only_where_it_was_typed_over(tmp_path):
    with pytest.raises(InputError, match="`ack` needs decision_reason"):
        read(save(tmp_path / "a.csv", [ROW | {"decision_reason": ""}]))
    assert read(save(tmp_path / "a.csv", [ROW | {"decision_reason": "", "reason": "CHG-4711"}]))[0].reason == "CHG-4711"
    (tmp_path / "b.csv").write_text("id,decision,reason\nabcdefghij,exempt,Left\n")
    assert read(tmp_path / "b.csv")[0].reason == "Left"


def decided(estate, tmp_path, **decisions):
    rows = rows_of(estate)
    for row in rows:
        row["decision"], _, row["until"] = decisions.get(row["principal_name"], "").partition(" ")
        row["decision_reason"] = "Because"
    return save(tmp_path / "sheet.csv", sorted(rows, key=lambda row: row["principal_name"]))


@pytest.mark.parametrize(
    ("decision", "message"),
    [("delete", "row 3: 'delete' is not a decision"), ("adopt 30d", "takes no `until`"), ("exempt", "is replaced")],
)
def test_one_faulty_row_changes_nothing(estate, tmp_path, decision, message):
    stray = estate.unmanaged("stray")
    estate.replaced("twin")
    run = estate.run("triage", decided(estate, tmp_path, stray="remove", twin=decision), "--yes")
    assert run.code == 2 and message in run.err and estate.tenant.get(stray)


@pytest.mark.parametrize("is_rescanned", [True, False])
@pytest.mark.parametrize("decision", ["remove", "ack 30d", "exempt"])
def test_a_finding_that_has_changed_since_is_left_alone(estate, tmp_path, decision, is_rescanned):
    estate.redundant()
    made = estate.unmanaged("stray", condition="@Resource[x] StringEquals 'y'")
    sheet, settings = decided(estate, tmp_path, stray=decision), estate.config.read_text()
    estate.tenant.revoke(made)
    estate.tenant.assign(GROUP, READER, guid("stray"), name=made.rpartition("/")[2])
    if is_rescanned:
        estate.scan()
    run = estate.json("triage", sheet, "--yes")
    assert run.code == 3 and "changed since" in run.json["left_alone"][0]["reason"]
    assert estate.tenant.get(made) and estate.config.read_text() == settings and not estate.scan().json["acknowledged"]


def test_a_row_that_needs_into_is_sent_to_adopt(blob_estate, tmp_path):
    blob_estate.manage("ci", GROUP, READER, blob_estate.principal("ci"))
    blob_estate.unmanaged("stray")
    (repo := tmp_path / "repo").mkdir()
    (repo / "main.tf").write_text(f"""
        terraform {{
          backend "azurerm" {{ key = "app.tfstate" }}
        }}
        resource "azurerm_role_assignment" "ci" {{
          scope                = "{GROUP}"
          role_definition_name = "Reader"
          principal_id         = "{guid("ci")}"
        }}
    """)
    sheet = decided(blob_estate, tmp_path, stray="adopt")
    run = blob_estate.run("triage", sheet, "--repo", repo)
    assert run.code == 3 and "Add it to `rbac-reconciler adopt ID... --repo DIR`" in run.out
    flags = re.search(r"`(--into \S+ --one-state)`", run.out)[1].split()
    blob_estate.run("adopt", rows_of(blob_estate)[0]["id"], "--repo", repo, *flags, "--yes")
    again = blob_estate.run("triage", sheet, "--repo", repo)
    assert (again.code, "1 done already" in again.out, "--into" in again.out) == (0, True, False)


def test_a_removal_meets_the_same_gates(estate, tmp_path):
    estate.redundant()
    made = estate.unmanaged("stray")
    sheet = decided(estate, tmp_path, stray="remove")
    estate.run("ack", "--principal", "stray", "--until", "1d", "--reason", "Wait", "--yes")
    run = estate.run("triage", sheet, "--yes")
    assert run.code == 3 and "not-acknowledged" in run.out and estate.tenant.get(made)


def test_an_acknowledgement_shows_its_reason_author_and_end_wherever_the_finding_does(estate, tmp_path):
    estate.redundant()
    assert estate.run("triage", decided(estate, tmp_path, wide="ack 2099-01-31"), "--yes").code == 0
    outputs = [estate.run("scan", "--format", name).out for name in ("text", "json", "markdown", "html", "csv")]
    outputs += [estate.run("findings").out, estate.run("findings", estate.scan().only["id"]).out]
    assert all("Because" in each and READER_IDENTITY in each for each in outputs)
    # People see the last day, and programs the moment at which it ends.
    assert all("2099-01-31" in each or "2099-02-01T00:00:00Z" in each for each in outputs)


def test_a_removal_is_left_if_its_description_has_changed_or_cannot_be_checked(estate, tmp_path):
    estate.redundant()
    made = estate.unmanaged("stray", description="temp")
    sheet = decided(estate, tmp_path, stray="remove")
    estate.tenant.revoke(made)
    estate.tenant.assign(GROUP, READER, guid("stray"), name=made.rpartition("/")[2], description="Break glass")
    assert estate.run("triage", sheet, "--yes").code == 3
    sheet.write_text(sheet.read_text().replace("fingerprint", "other"))
    assert "`fingerprint` column" in estate.run("triage", sheet, "--yes").err and estate.tenant.get(made)


def test_a_second_run_has_nothing_left_to_do(estate, tmp_path):
    estate.redundant()
    estate.unmanaged("stray")
    sheet = decided(estate, tmp_path, stray="exempt", wide="ack 90d")
    assert [estate.run("triage", sheet, "--yes").out[-23:] for _ in range(2)][1] == "Done: 2 done already.\n"


@pytest.mark.parametrize(("cell", "message"), [("27/03/31", "year could be"), ("3m", "minutes"), ('"30d', "quote")])
def test_what_would_be_misread_is_refused(tmp_path, cell, message):
    (tmp_path / "a.csv").write_text(f"id,decision,reason,until\na,ack,x,{cell}\nb,remove,,\n")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv")


def two_rows(estate, decision="remove"):
    """Of an Owner and a Reader. The Reader's has the decision."""
    estate.redundant()
    made = estate.unmanaged("boss", role=OWNER), estate.unmanaged("stray", scope=RESOURCE)
    owner, reader = (next(each for each in rows_of(estate) if each["assignment_id"] == key) for key in made)
    until = "30d" * (decision == "ack")
    return made, owner, reader | {"decision": decision, "decision_reason": "Because", "until": until}


@pytest.mark.parametrize("decision", ["remove", "ack", "exempt"])
@pytest.mark.parametrize("columns", [("id", "fingerprint"), ("role_name",), ("principal_name",), ("scope",)])
def test_columns_that_were_sorted_by_themselves_change_nothing(estate, tmp_path, decision, columns):
    made, owner, reader = two_rows(estate, decision)
    for column in columns:
        owner[column], reader[column] = reader[column], owner[column]
    settings = estate.config.read_text()
    run = estate.run("triage", save(tmp_path / "a.csv", [owner, reader]), "--yes")
    assert run.code == 2 and "row 3: its `" in run.err and "sorted without the others" in run.err
    assert all(map(estate.tenant.get, made)) and estate.config.read_text() == settings
    assert not estate.scan().json["acknowledged"]


@pytest.mark.parametrize(
    ("cells", "code"), [({"fingerprint": ""}, 2), ({"principal_name": ""}, 3), ({"role_name": "AcrPull"}, 3)]
)
def test_a_removal_needs_a_fingerprint_and_cells_that_fit(estate, tmp_path, cells, code):
    made, _, reader = two_rows(estate)
    run = estate.run("triage", save(tmp_path / "a.csv", [reader | cells]), "--yes")
    assert run.code == code and f"`{next(iter(cells))}`" in run.out + run.err and estate.tenant.get(made[1])


def test_an_id_alone_removes_nothing(estate, tmp_path):
    made, _, reader = two_rows(estate)
    run = estate.run("triage", save(tmp_path / "a.csv", [{"id": reader["id"], "decision": "remove"}]), "--yes")
    assert run.code == 2 and estate.tenant.get(made[1])


def test_cells_that_a_spreadsheet_has_respelled_still_fit(estate, tmp_path):
    saved_as = {
        "007": "7",
        "1234567890123456": "1,23457E+15",
        "3-4": "04. Mrz",
        "true": "WAHR",
        "Łukasz Zoë": "Lukasz Zoë",
        "运维 team": "?? team",
        "Zoë à Paris": "Zoë à Paris".encode().decode("cp1252"),
        "=ops": "'=ops",
        "-ops  team": "-ops team",
    }
    estate.redundant()
    made = {estate.unmanaged(name): cell for name, cell in saved_as.items()}
    rows = [
        each | {"principal_name": made[each["assignment_id"]], "certain": "TRUE", "decision": "remove"}
        for each in rows_of(estate, "--kind", "unmanaged")
    ]
    run = estate.run("triage", save(tmp_path / "a.csv", rows, delimiter=";", encoding="cp1252"), "--yes")
    assert run.code == 0 and not any(map(estate.tenant.get, made)), run.out + run.err
