"""The guides that need Azure, followed against the stand-in."""

import re
import shlex

import pytest
from openpyxl import load_workbook

from tests.standin import READER, SUBSCRIPTION
from tests.support import GROUP, cli, guid
from tests.support.states import state

from .pages import assert_shows, blocks, sessions

MOVING = "docs/moving-states.md"


@pytest.fixture
def scanned(estate):
    for name in ("app", "network"):
        estate.manage(name, GROUP, READER, estate.principal(name))
    assert estate.scan().code == 0
    return estate


def test_a_state_that_is_renamed_needs_nothing_more(scanned):
    old = scanned.folder / "app.tfstate"
    scanned.put("new.tfstate", old.read_bytes())
    both = scanned.run("scan")
    assert both.code == 0 and "copy of" in both.out
    old.unlink()
    assert scanned.scan().code == 0


def test_the_old_state_can_be_excluded_instead(scanned):
    scanned.resources["new"] = scanned.resources["app"]
    scanned.save("new")
    scanned.configure(states='exclude = ["app.tfstate"]')
    assert scanned.scan().code == 0


def test_a_state_with_a_new_lineage_needs_the_old_one_forgotten(scanned):
    scanned.resources["new"] = scanned.resources["app"]
    scanned.save("new")
    assert scanned.scan().code == 0
    (scanned.folder / "app.tfstate").unlink()
    assert scanned.scan().code == 3
    [(command, shown)] = sessions(MOVING)
    assert_shows(shown, scanned.run(*shlex.split(command)[1:]).out.replace(f"{scanned.folder}/", ""))
    assert scanned.scan().code == 0


@pytest.mark.parametrize("between", ["blocks-create", "double-claim"])
def test_a_split_gives_a_finding_only_until_it_is_finished(scanned, between):
    moved = scanned.resources["app"]["network"]
    scanned.manage("own", GROUP, READER, scanned.principal("own"), state="network")
    steps = [lambda: scanned.drop("network"), lambda: scanned.hold(moved, state="network")]
    first, second = steps if between == "blocks-create" else reversed(steps)
    first()
    assert scanned.scan().kinds == [between]
    second()
    assert scanned.scan().code == 0


def test_a_split_by_copying_needs_the_setting(scanned):
    moved = scanned.resources["app"]["network"]
    scanned.drop("network")
    scanned.put("network.tfstate", state(moved, lineage=guid("app"), serial=scanned.serials["app"]))
    finding = scanned.scan().only
    assert (finding["kind"], finding["certain"]) == ("unmanaged", False)
    scanned.configure(states=blocks(MOVING, "toml")[0].removeprefix("[states]"))
    assert scanned.scan().code == 0


def test_the_dry_run_of_a_removal_is_as_quoted(estate):
    estate.redundant("api")
    found = estate.scan().only["id"]
    [(command, shown)] = sessions("docs/removing.md")
    assert_shows(re.sub(command.split()[-1], found, shown), estate.run("remove", found).out)


def test_a_state_that_went_backwards_blocks_changes_until_it_is_accepted(scanned):
    scanned.unmanaged()
    scanned.serials["app"] = 0
    scanned.save()
    found = scanned.scan().only["id"]
    assert scanned.json("remove", found).gates == ["accepted-states"]
    assert scanned.run("states", "accept", "app.tfstate").code == 0
    assert scanned.json("remove", found).gates == []


def test_the_readme_leads_from_init_through_a_workbook_to_an_adopted_grant(estate, tmp_path, monkeypatch):
    estate.unmanaged()
    estate.manage("app", GROUP, READER, estate.principal("app"))
    (tmp_path / "main.tf").write_text(f"""
terraform {{
  backend "local" {{
    path = "states/app.tfstate"
  }}
}}
resource "azurerm_role_assignment" "app" {{
  scope                = "{GROUP}"
  role_definition_name = "Reader"
  principal_id         = "{guid("app")}"
}}
""")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RECONCILER_FIND_CONFIG", "true")
    started = cli("init", "--scope", SUBSCRIPTION, "--state", "states", "--yes")
    assert_shows(sessions("docs/first-day.md")[0][1], started.out)
    assert cli("scan", "--format", "xlsx", "-o", "findings.xlsx").code == 1
    book = load_workbook("findings.xlsx")
    book["Decisions"]["A2"] = "adopt"
    book.save("findings.xlsx")
    assert cli("triage", "findings.xlsx", "--repo", ".", "--yes").code == 0
    assert guid("stray") in (tmp_path / "main.tf").read_text()
    assert "import {" in (tmp_path / "adopted_imports.tf").read_text()
