"""docs/first-day.md, as a platform engineer would follow it."""

import re
from collections import Counter
from datetime import date

from openpyxl import load_workbook

from tests.harness import Workspace
from tests.standin import CONTRIBUTOR, OWNER, READER, SUBSCRIPTION
from tests.support.command import cli
from tests.support.estate import GROUP, RESOURCE, guid

from ..adopt.styles import FLAT, FLAT_VALUES

SANDBOX = f"/subscriptions/{guid('sandbox')}"


def test_four_hundred_findings_get_a_green_gate_in_one_command_and_go_with_one_spreadsheet(estate, standin, tmp_path):
    tenant, repo, baseline = estate.tenant, tmp_path / "repo", tmp_path / "rbac-baseline.json"
    tenant.add_subscription(SUBSCRIPTION, name="Production")
    tenant.add_subscription(guid("sandbox"), name="Sandbox")
    stack = Workspace(repo / "app", standin)
    stack.write("main.tf", FLAT)
    stack.write("terraform.tfvars", FLAT_VALUES.replace("@group@", GROUP).replace("@team@", guid("team")))
    stack.run("import", 'azurerm_role_assignment.this["team-reader"]', estate.unmanaged("team"))
    estate.source = str(stack.state_path)
    estate.configure("# Reviewed by the platform team\n", scopes=[SUBSCRIPTION, SANDBOX])
    estate.unmanaged("team", scope=RESOURCE)
    for number in range(199):
        estate.unmanaged(f"app-{number}", role=(READER, CONTRIBUTOR, OWNER)[number % 3], description=f"CHG-{number}")
    for number in range(60):
        estate.unmanaged(f"leaver-{number}", scope=RESOURCE)
    for number in range(140):
        estate.unmanaged(f"trial-{number}", role=CONTRIBUTOR, scope=SANDBOX)

    first = estate.run("scan")
    assert first.code == 1 and "400 findings" in first.out and len(first.out.splitlines()) < 100
    assert re.search(r"Production +260\b", first.out) and re.search(r"Sandbox +140\b", first.out)

    assert estate.run("scan", "--write-baseline", baseline).code == 0
    gate = estate.run("scan", "--baseline", baseline)
    assert gate.code == 0 and "0 new, 400 known, 0 fixed" in gate.out
    drift = estate.unmanaged("intruder", role=OWNER)
    gate = estate.run("scan", "--baseline", baseline)
    assert gate.code == 1 and "1 new, 400 known" in gate.out and "intruder" in gate.out and "app-1" not in gate.out
    tenant.revoke(drift)

    estate.run("scan", "--format", "xlsx", "-o", sheet := tmp_path / "findings.xlsx")
    book = load_workbook(sheet)
    for decision, reason, until, _, _, _, principal, *_ in book["Decisions"].iter_rows(min_row=2):
        name = principal.value.partition("-")[0]
        decision.value = {"app": "Adopt", "trial": "exempt "}.get(name, "REMOVE")
        reason.value = {"trial": "Übung; ends with the trial", "leaver": "Left in March"}.get(name)
        until.value = date(2099, 12, 31) if name == "trial" else None
    book.save(sheet)
    triage = ("triage", sheet, "--repo", repo, "--approved-by", "Security")
    before = estate.config.read_text()
    preview = estate.run(*triage)
    assert (preview.code, estate.config.read_text()) == (0, before) and len(estate.scan().findings) == 400
    assert preview.out.endswith("With --yes: 199 adopted, 61 removed, 140 exempted. Nothing was changed.\n")
    assert estate.run(*triage, "--yes").code == 0
    assert estate.config.read_text().startswith(before)
    assert stack.changes() == {}
    stack.apply()

    last = estate.run("scan", "--baseline", baseline)
    assert last.code == 0 and "No findings" in last.out and "0 new, 0 known, 400 fixed" in last.out
    assert Counter(each["ending"]["event"] for each in estate.records()) == {
        "adopted": 199,
        "gone": 62,
        "exempted": 140,
    }
    assert estate.run("journal").out.count("Reason given: Left in March") == 60
    assert "Übung; ends with the trial (approved by Security, until 2099-12-31)" in estate.run("exemptions").out
    again = cli(*triage, "--yes", "--config", estate.config)
    assert (again.code, again.out) == (0, "Done: 400 done already.\n")
