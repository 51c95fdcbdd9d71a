"""What cannot be read is said, and never becomes a finding, a resolution or an all-clear."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import REPOSITORY
from tests.standin import CONTRIBUTOR, READER, SUBSCRIPTION, SUBSCRIPTION_SCOPE
from tests.support import GROUP, cli, guid, state
from tests.support.states import resource

OTHER = f"/subscriptions/{guid('other')}"
ENCRYPTED = {"serial": 3, "lineage": "x", "meta": {}, "encrypted_data": "AAAA", "encryption_version": "v0"}


def statuses(estate):
    return sorted((each["kind"], each["status"]) for each in estate.records())


def partial_scopes(run):
    return [each["scope"] for each in run.json["scopes"] if each["gaps"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tfstate", ENCRYPTED, "encrypted"),
        ("free-text-key", ENCRYPTED, "encrypted"),
        ("free-text-key", json.dumps(state()).encode()[:-9], "cut short"),
        ("free-text-key", b'{\n  "vers', "cut short"),
        ("a.tfstateenv:dev", b"\x1f\x8b\x08 compressed", "no JSON"),
        ("a.tfstate", state() | {"version": 5}, "version 5"),
        ("a.tfstate", state(resource("a", {}, mode="Managed")), "unexpected shape"),
        ("free-text-key", state() | {"version": "ENC[AES256_GCM]"}, "unexpected shape"),
        ("a.tfstate", {"version": 4, "lineage": "x"}, "no list of resources"),
        ("a.tfstate", b'{"version": 4, "outputs": ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_state_that_was_never_read_makes_everything_partial_and_drift_uncertain(estate, name, content, cause):
    estate.unmanaged()
    estate.put(name, content)
    run = estate.scan()
    assert (run.code, run.only["certain"]) == (3, False)
    assert name in run.json["gaps"][0]["subject"]
    assert cause in run.json["gaps"][0]["reason"]


def test_what_is_plainly_no_state_is_skipped_and_an_empty_blob_is_a_state_being_started(blob_estate):
    others = {
        "notes.md": b"# Notes",
        "plan.json": {"format_version": "1.2", "resource_changes": []},
        "settings.json": {"version": 2, "resources": "many"},
        "backend.tfstate": {"version": 3, "serial": 1, "lineage": "x", "backend": {}, "modules": []},
        "report.json": {"format_version": 1, "states": [{"lineage": "x", "serial": 1}]},
        "archive.zip": b"PK\x03\x04" + bytes(5_000_000),
    }
    for name, content in (others | {"new.tfstate": b""}).items():
        blob_estate.put(name, content)
    run = blob_estate.scan()
    listed = {each["name"].rpartition("/")[2]: each["status"] for each in run.json["states"]}
    assert (run.code, listed) == (
        0,
        dict.fromkeys(others, "skipped") | {"app.tfstate": "read", "new.tfstate": "starting"},
    )


@pytest.mark.parametrize("loss", [b"{", b"", b"<html>", None], ids=["truncated", "emptied", "overwritten", "vanished"])
def test_a_lost_state_keeps_its_claims_and_makes_only_its_own_subscription_partial(estate, tenant, loss):
    tenant.add_subscription(guid("other"))
    estate.configure(scopes=[SUBSCRIPTION_SCOPE, OTHER])
    estate.manage("kept", GROUP, READER, estate.principal("app"))
    here, there = estate.unmanaged("here"), estate.unmanaged("there", scope=OTHER)
    estate.scan()
    (estate.folder / "app.tfstate").unlink() if loss is None else estate.put("app.tfstate", loss)
    tenant.revoke(here)
    tenant.revoke(there)
    run = estate.scan()
    assert (run.code, run.findings, partial_scopes(run)) == (3, [], [SUBSCRIPTION_SCOPE])
    assert {each["principal_name"]: each["status"] for each in estate.records()} == {
        "here": "open",
        "there": "resolved",
    }


def test_a_state_reaches_the_subscriptions_of_its_other_resources_too(estate):
    estate.hold(resource("azurerm_resource_group.app", {"id": GROUP}))
    estate.scan()
    estate.put("app.tfstate", b"{")
    assert partial_scopes(estate.scan()) == [SUBSCRIPTION_SCOPE]


def test_an_empty_ephemeral_or_moved_state_may_vanish_and_another_can_be_forgotten(estate):
    estate.configure(states='ephemeral = ["pr-*"]')
    estate.save("empty")
    for name in ("pr-12", "moved", "retired"):
        estate.manage(name.replace("-", ""), GROUP, READER, estate.principal(name), state=name)
    estate.scan()
    (estate.folder / "moved.tfstate").rename(estate.folder / "elsewhere.tfstate")
    for name in ("empty", "pr-12", "retired"):
        (estate.folder / f"{name}.tfstate").unlink()
    [gap] = estate.scan().json["gaps"]
    assert "retired.tfstate" in gap["subject"]
    assert estate.run("states", "forget", "elsewhere.tfstate").code == 2
    assert estate.run("states", "forget", "retired.tfstate").code == 0
    assert (estate.scan().json["complete"], estate.scan().kinds) == (True, ["unmanaged", "unmanaged"])


def test_a_container_or_prefix_that_is_not_there_is_never_an_empty_estate(blob_estate):
    blob_estate.unmanaged()
    for source in (f"{blob_estate.source}-typo", f"{blob_estate.source}/typo"):
        run = blob_estate.scan("--state", source)
        assert (run.code, run.only["certain"]) == (3, False)


def test_a_forbidden_subscription_is_reported_and_does_not_stop_the_rest(estate, tenant):
    tenant.add_subscription(guid("other"))
    estate.configure(scopes=[OTHER, SUBSCRIPTION_SCOPE])
    estate.manage("unseen", OTHER, READER, estate.principal("app"))
    estate.unmanaged()
    tenant.forbidden.add(OTHER)
    run = estate.scan()
    assert (run.code, run.kinds, run.only["certain"], partial_scopes(run)) == (3, ["unmanaged"], True, [OTHER])
    assert "403 AuthorizationFailed" in run.json["gaps"][0]["reason"]


def test_a_subscription_that_drops_out_of_view_is_partial_until_it_is_forgotten(estate, tenant):
    group = tenant.add_management_group("all")
    tenant.add_subscription(SUBSCRIPTION, "all")
    estate.configure(scopes=[group])
    estate.unmanaged()
    estate.scan()
    tenant.add_subscription(SUBSCRIPTION)
    assert "can no longer be seen" in estate.scan().json["gaps"][0]["reason"]
    assert statuses(estate) == [("unmanaged", "open")]
    assert estate.run("scopes", "forget", SUBSCRIPTION).code == 0
    assert (estate.scan().code, estate.records()) == (0, [])


@pytest.mark.parametrize("watched", ["subscriptions", "group", "everything"])
def test_an_inherited_assignment_is_reported_once(estate, tenant, watched):
    top, group = tenant.add_management_group("top"), tenant.add_management_group("middle", "top")
    for subscription in (SUBSCRIPTION, guid("other")):
        tenant.add_subscription(subscription, "middle")
    made = {estate.unmanaged("a", scope=top), estate.unmanaged("b", scope=group)}
    estate.configure(scopes={"subscriptions": [SUBSCRIPTION_SCOPE, OTHER], "group": [group], "everything": []}[watched])
    assert sorted(each["assignment_id"] for each in estate.scan().findings) == sorted(made)
    for assignment in made:
        tenant.revoke(assignment)
    assert (estate.scan().code, statuses(estate)) == (0, [("unmanaged", "resolved")] * 2)


def test_a_narrow_scan_leaves_the_rest_of_the_ledger_alone(estate, tenant):
    inside, outside = estate.unmanaged("inside"), estate.unmanaged("outside", scope=SUBSCRIPTION_SCOPE)
    estate.scan()
    tenant.revoke(inside)
    tenant.revoke(outside)
    assert estate.scan("--scope", GROUP).code == 0
    assert {each["principal_name"]: each["status"] for each in estate.records()} == {
        "inside": "resolved",
        "outside": "open",
    }


def test_paging_an_empty_page_and_throttling_change_nothing(estate, tenant, standin):
    for number in range(7):
        estate.unmanaged(f"stray {number}")
    expected = estate.scan().findings
    tenant.page_size, tenant.empty_first_page = 2, True
    standin.fail("GET", "skiptoken", status=429, retry_after=1, times=2)
    assert estate.scan().findings == expected


def test_a_bad_second_page_is_not_half_a_list(estate, tenant, standin):
    for number in range(4):
        estate.manage(f"grant{number}", GROUP, READER, estate.principal(number))
    tenant.page_size = 2
    standin.fail("GET", r"roleAssignments\?.*skiptoken", status=400, times=None)
    run = estate.scan()
    assert (run.code, run.findings) == (3, [])


def test_a_tenant_without_pim_works_and_any_other_pim_failure_is_partial(estate, tenant, standin):
    estate.unmanaged()
    tenant.pim_licensed = False
    assert (estate.scan().code, estate.scan().only["certain"]) == (1, True)
    tenant.pim_licensed = True
    standin.fail("GET", "ScheduleInstances", status=403, times=None)
    assert (estate.scan().code, estate.scan().only["certain"]) == (3, False)


def test_without_graph_all_else_works_and_the_report_says_so(estate, tenant):
    tenant.assign(GROUP, READER, guid("deleted"), principal_type="User")
    tenant.graph_allowed = False
    run = estate.scan()
    assert (run.code, run.kinds) == (1, ["unmanaged"])
    assert any(each["subject"] == "the directory" for each in run.json["not_read"])


def test_an_orphan_stays_one_while_graph_is_away(estate, tenant):
    tenant.assign(GROUP, READER, guid("deleted"), principal_type="User")
    estate.scan()
    tenant.graph_allowed = False
    estate.scan()
    assert statuses(estate) == [("orphaned", "open")]


def test_a_young_assignment_is_pending_until_it_has_settled(estate):
    estate.unmanaged(created_on=datetime.now(UTC) - timedelta(minutes=4))
    run = estate.scan()
    assert (run.code, run.findings, run.json["counts"]["pending"]) == (0, [], 1)
    assert statuses(estate) == [("unmanaged", "pending")]
    estate.ahead = timedelta(minutes=2)
    assert len(estate.wiring().scanner.scan([SUBSCRIPTION_SCOPE]).findings) == 1


@pytest.mark.parametrize(
    ("blob", "operation", "locked_for", "pending"),
    [
        ("app.tfstate", "OperationTypeApply", 30, 1),
        ("new.tfstate", "OperationTypeApply", 30, 1),
        ("unrelated.tfstate", "OperationTypeApply", 30, 0),
        ("app.tfstate", "OperationTypePlan", 30, 0),
        ("app.tfstate", "OperationTypeApply", 10, 0),
        ("app.tfstate", "OperationTypeApply", 121, 0),
    ],
)
def test_what_was_made_during_an_apply_is_pending_while_it_holds_its_lease(
    blob_estate, blob, operation, locked_for, pending
):
    estate, now = blob_estate, datetime.now(UTC)
    estate.manage("kept", GROUP, READER, estate.principal("app"))
    estate.hold(resource("azurerm_resource_group.far", {"id": f"{OTHER}/resourceGroups/far"}), state="unrelated")
    estate.container.lock(blob, operation, created=now - timedelta(minutes=locked_for))
    estate.unmanaged(created_on=now - timedelta(minutes=20))
    run = estate.scan()
    assert (run.json["counts"]["pending"], len(run.findings)) == (pending, 1 - pending)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("times", [1, None], ids=["once", "at every read"])
def test_an_apply_that_lands_between_the_reads_gives_no_finding(blob_estate, tenant, standin, when, times):
    estate, held = blob_estate, [blob_estate.manage("grant0", GROUP, READER, blob_estate.principal(0))]
    estate.scan()

    def apply():
        tenant.revoke(held[-1])
        estate.drop(f"grant{len(held) - 1}")
        held.append(estate.manage(f"grant{len(held)}", GROUP, CONTRIBUTOR, estate.principal(len(held))))

    standin.on("GET", r"roleAssignments\?api-version=[\d-]+$", apply, when=when, times=times)
    run = estate.scan()
    assert (len(held) > 1, run.findings, estate.records("open")) == (True, [], [])


def test_a_list_that_lags_behind_a_direct_read_gives_no_finding_and_no_resolution(estate, tenant, standin):
    rows = [
        tenant.get(each) for each in (estate.manage("kept", GROUP, READER, estate.principal("app")), estate.unmanaged())
    ]
    estate.scan()
    for row in rows:
        tenant.revoke(row["id"])

    def reappear():
        for row in rows:
            tenant.assign(GROUP, READER, row["properties"]["principalId"], name=row["name"])

    standin.on("GET", r"roleAssignments\?api-version=[\d-]+$", reappear, when="after")
    assert (estate.scan().kinds, statuses(estate)) == (["unmanaged"], [("unmanaged", "open")])


def test_no_removal_is_printed_for_what_an_unread_state_may_own(estate):
    estate.redundant()
    estate.unmanaged()
    without_store = ("scan", "--state", estate.source, "--scope", SUBSCRIPTION_SCOPE)
    assert cli(*without_store).out.count("az role assignment delete") == 2
    estate.put("other.tfstate", ENCRYPTED)
    printed = cli(*without_store).out
    assert ("az role assignment delete" in printed, printed.count("Fix the read errors")) == (False, 2)


def test_the_list_of_scopes_says_that_a_ledger_is_damaged(estate):
    estate.scan()
    assert estate.run("scopes").code == 0
    (estate.store / "ledger" / f"{SUBSCRIPTION}.json").write_text("{")
    listed = estate.run("scopes")
    assert (listed.code, "is damaged" in listed.err) == (3, True)


def test_a_scope_of_which_the_files_have_no_row_is_said_to_be_unread():
    run = cli("scan", "--live", REPOSITORY / "reconciler/example/live", "--scope", OTHER, "--format", "json")
    assert "the exports have no assignment in this scope" in [
        gap["reason"] for gap in run.json["gaps"] if gap["subject"] == OTHER
    ]


def test_an_exemption_that_has_expired_or_fits_nothing_is_noted(estate):
    estate.unmanaged("breakglass")
    estate.unmanaged("lapsed")
    exemptions = [("breakglass", ""), ("lapsed", "expires = 2026-01-01"), ("nobody", "")]
    estate.configure(
        "".join(f'[[exemptions]]\nprincipal = "{guid(who)}"\nreason = "{who}"\n{more}\n' for who, more in exemptions)
    )
    expired, idle = estate.scan().json["notes"]
    assert "expired on 2026-01-01 (lapsed)" in expired
    assert "(nobody)" in idle
