"""An answer that turns on something that was not read is partial, and each says what it was narrowed to."""

import csv
import json

import pytest

from tests.review.plans import create, plan
from tests.standin import OWNER, READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, RESOURCE, claim, cli, guid
from tests.support.cards import text_of
from tests.support.states import state

CONDITION = "@Resource[x] StringEquals 'y'"
ELSEWHERE = f"/subscriptions/{guid('elsewhere')}"


def export(estate, *assignments):
    path = estate.folder.parent / "export.json"
    path.write_text(json.dumps({"value": [estate.tenant.get(each) for each in assignments]}))
    return path


SPOILERS = {
    "an empty folder": lambda file: None,
    "only code": lambda file: file.with_name("main.tf").write_text("locals {}"),
    "a dead link": lambda file: file.symlink_to(file.with_name("moved")),
    "show without a state": lambda file: file.write_text('{"format_version":"1.0"}\n'),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_source_that_gives_no_state_is_a_gap_and_nothing_is_removed(estate, tenant, tmp_path, spoil):
    (other := tmp_path / "other").mkdir()
    spoil(other / "network.tfstate")
    terraforms = estate.unmanaged()
    sources = ("--state", estate.source, "--state", other)

    run = estate.scan(*sources)

    assert (run.code, run.only["certain"], str(other) in run.json["gaps"][0]["subject"]) == (3, False, True)
    assert "complete-evidence" in estate.json("remove", run.only["id"], "--yes").gates
    assert tenant.get(terraforms)


def test_a_source_that_may_be_empty_is_named_as_ephemeral(estate, tmp_path):
    (tmp_path / "previews").mkdir()
    estate.configure(states='ephemeral = ["previews/*"]')
    assert estate.scan("--state", estate.source, "--state", tmp_path / "previews").code == 0


def test_with_no_source_there_is_no_baseline_and_no_all_clear(estate, tmp_path):
    given = ("--scope", SUBSCRIPTION_SCOPE, "--store", tmp_path / "new")
    assert cli("scan", *given, "--write-baseline", tmp_path / "baseline.json").code == 3
    assert not (tmp_path / "baseline.json").exists()
    assert cli("report", *given).code == 3
    assert cli("access", *given).code == 0


def test_with_no_source_the_app_is_not_healthy(deployed, blob_estate):
    blob_estate.config.write_text(blob_estate.config.read_text().partition("[states]")[0])
    deployed.full_scan()
    assert deployed.request("GET", "health").status_code == 503


@pytest.mark.parametrize("scope", [ELSEWHERE, f"{SUBSCRIPTION_SCOPE}/resourceGroups/other"])
def test_a_scope_of_which_the_files_have_no_row_is_a_gap(estate, scope):
    live = export(estate, estate.manage("own", GROUP, READER, estate.principal("own")))
    assert (estate.scan("--live", live, "--scope", scope).code, estate.scan("--live", live).code) == (3, 0)


def test_a_plan_of_which_nothing_could_be_compared_is_partial(estate, tenant):
    tenant.add_subscription(guid("elsewhere"))
    live = export(estate, estate.unmanaged(scope=ELSEWHERE))
    assert estate.json("check", "-", "--live", live, stdin=plan(create())).code == 3


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("--fail-on", "critical"), 3),
        (("--severity", "critical"), 3),
        (("--role", "Deployer"), 3),
        (("--fail-on", "high"), 1),
        (("--role", guid("other role")), 0),
        (("--fail-on", "missing"), 0),
    ],
)
def test_what_turns_on_a_role_that_was_not_read_is_partial(estate, tenant, standin, arguments, code):
    estate.unmanaged("app", tenant.add_role(guid("deployer"), "Deployer", ["*"]), SUBSCRIPTION_SCOPE)
    standin.fail("GET", "roleDefinitions", status=403, code="AuthorizationFailed", times=None)
    assert estate.scan(*arguments).code == code
    assert estate.run("report", *arguments).code == code


def test_a_name_that_graph_did_not_give_might_match(estate, tenant):
    estate.unmanaged("vendor", OWNER)
    tenant.graph_allowed = False
    assert [estate.scan("--principal", each).code for each in ("vendor", guid("vendor"), guid("other"))] == [3, 1, 0]


@pytest.mark.parametrize("command", ["scan", "findings", "report", "access"])
def test_a_role_that_does_not_exist_is_an_error(estate, command):
    estate.unmanaged("vendor", OWNER)
    estate.scan()
    run = estate.run(command, "--role", "Owners")
    assert (run.code, "Did you mean 'Owner'?" in run.err) == (2, True)
    assert estate.run(command, "--role", "AcrPull").code == 0


def test_exports_without_definitions_know_only_the_roles_that_are_held(estate):
    live = export(estate, estate.unmanaged("vendor", OWNER))
    assert [estate.scan("--live", live, "--role", each).code for each in ("Owners", "Storage Blob Data Owner")] == [
        2,
        0,
    ]


def test_an_old_export_resolves_nothing_that_the_store_has_from_azure(estate, teams):
    old = export(estate, estate.manage("own", GROUP, READER, estate.principal("own")))
    estate.unmanaged("vendor", OWNER)
    estate.scan()
    estate.run("notify")

    run = estate.scan("--live", old)
    estate.run("notify")

    assert (len(estate.records("open")), len(teams)) == (1, 1)
    assert "not recorded" in run.json["notes"][0]


def test_the_page_dates_an_export_by_its_newest_row(estate):
    made = estate.unmanaged()
    page = estate.run("scan", "--live", export(estate, made), "--format", "html").out
    assert f'id="as-of" datetime="{estate.tenant.get(made)["properties"]["updatedOn"][:10]}' in page


@pytest.mark.parametrize("command", ["scan", "report"])
@pytest.mark.parametrize(("toml", "scope"), [("", GROUP), ("inherited = false", SUBSCRIPTION_SCOPE)])
def test_every_format_says_what_the_scan_was_narrowed_to(estate, command, toml, scope):
    estate.configure(toml, scopes=[scope])
    estate.scan()
    narrowed = "without what is inherited from above"
    for name in ("text", "json", "markdown", "html", "hcl", "csv"):
        run = estate.run(command, "--format", name)
        assert (run.code, narrowed in run.out + run.err) == (0, True), name
    assert "<dd>Nothing</dd>" not in estate.run(command, "--format", "html").out
    estate.unmanaged()
    estate.scan()
    [row] = csv.DictReader(estate.run(command, "--format", "csv").out.splitlines())
    assert narrowed in row["filter"]


def test_what_only_a_copy_claims_is_reported_and_never_changed(estate, tenant):
    owner = estate.unmanaged("vendor", OWNER)
    held = claim("vendor", tenant.get(owner), attributes={"condition": CONDITION})
    estate.put("app.tfstate.backup", state(held, lineage=guid("app"), serial=0))

    finding = estate.scan().only

    assert not finding["certain"]
    assert "app.tfstate.backup has it, with another condition" in finding["protected"]
    assert "not-owned" in estate.json("remove", finding["id"], "--yes").gates


def test_the_other_half_of_a_split_state_blocks_no_create(estate, tenant):
    moved = estate.manage("moved", GROUP, READER, estate.principal("moved"))
    estate.scan()
    estate.put("half.tfstate", state(claim("moved", tenant.get(moved)), lineage=guid("app"), serial=1))
    estate.drop("moved")
    assert [(each["kind"], each["certain"]) for each in estate.scan().findings] == [("unmanaged", False)]


def test_a_state_that_was_migrated_needs_one_note(estate, tenant):
    held = [estate.manage(f"g{n}", GROUP, READER, estate.principal(n)) for n in range(3)]
    estate.put("migrated.tfstate", state(*estate.resources["app"].values(), lineage=guid("new")))

    run = estate.scan()

    assert (run.code, ["migrated.tfstate" in each for each in run.json["notes"]]) == (0, [True])
    tenant.revoke(held[0])
    assert estate.scan().kinds == ["missing"]


def test_one_assignment_in_two_stacks_is_still_a_double_claim(estate, tenant):
    shared = estate.manage("this", GROUP, READER, estate.principal("shared"))
    estate.hold(claim("this", tenant.get(shared)), state="other")
    assert estate.scan().kinds == ["double-claim"]


def test_a_state_that_was_never_readable_does_not_mute_a_grave_finding(estate, teams):
    estate.put("broken.tfstate", b'{"version": 4, "serial": 3, "lineage": "x", "resources": [' + b" " * 500)
    estate.scan()
    estate.run("notify")
    estate.unmanaged("vendor", OWNER)
    estate.unmanaged("harmless", scope=RESOURCE)
    estate.scan()
    estate.run("notify")

    card = text_of(teams[-1])

    assert ("vendor got Owner" in card, "not certain" in card, "harmless" in card) == (True, True, False)
    failed = [each["detail"] for each in estate.json("doctor").json["checks"] if each["status"] == "failed"]
    assert ["broken.tfstate" in each for each in failed] == [True]


def test_an_export_made_without_all_is_named_as_the_cause_of_missing_claims(estate):
    estate.manage("below", GROUP, READER, estate.principal("below"))
    run = estate.scan(
        "--live", export(estate, estate.manage("top", SUBSCRIPTION_SCOPE, READER, estate.principal("top")))
    )
    assert (run.kinds, "needs --all" in run.json["notes"][0]) == (["missing"], True)
