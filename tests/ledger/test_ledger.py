"""What the store remembers from scan to scan, and how it stands up to damage."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from reconciler.model.live import Target
from tests.standin import READER, SUBSCRIPTION, SUBSCRIPTION_SCOPE
from tests.support import GROUP, cli, guid

OTHER = f"/subscriptions/{guid('other')}"


def scan_later(estate, **later):
    estate.ahead += timedelta(**later)
    return estate.wiring().scanner.scan([SUBSCRIPTION_SCOPE])


def test_a_finding_is_recorded_once_resolved_and_reopened_under_one_id(estate, tenant):
    stray = estate.unmanaged()
    estate.scan()
    estate.scan()
    [first] = estate.records()
    assert first["first_seen"] < first["last_seen"]
    tenant.revoke(stray)
    estate.scan()
    assert [each["status"] for each in estate.records()] == ["resolved"]
    estate.unmanaged(name="stray")
    tenant.revoke(tenant.holder(GROUP, READER, guid("stray"))["id"])
    tenant.assign(GROUP, READER, guid("stray"), name=stray.rpartition("/")[2])
    estate.scan()
    [again] = estate.records()
    assert (again["id"], again["status"], again["first_seen"]) == (first["id"], "open", first["first_seen"])
    assert again["opened_at"] > first["opened_at"]


def test_a_twin_still_blocks_the_create_after_a_refresh_has_dropped_the_claim(estate):
    _, twin = estate.replaced()
    estate.scan()
    estate.drop("twin")
    finding = estate.scan().only
    assert (finding["kind"], finding["import_id"]) == ("blocks-create", twin)
    assert finding["addresses"] == ["azurerm_role_assignment.twin"]
    assert [each["superseded_by"] for each in estate.records("resolved")] == [finding["id"]]
    assert [each.kind for each in scan_later(estate, days=13).findings] == ["blocks-create"]
    assert [each.kind for each in scan_later(estate, days=2).findings] == ["unmanaged"]


def test_a_state_that_comes_under_another_name_still_wants_what_it_dropped(estate):
    estate.replaced()
    estate.scan()
    estate.drop("twin")
    (estate.folder / "app.tfstate").rename(estate.folder / "refreshed.tfstate")
    assert (estate.scan().code, estate.scan().kinds) == (1, ["blocks-create"])


def test_a_grant_that_terraform_destroyed_is_not_wanted_when_someone_makes_it_later(estate, tenant):
    held = estate.manage("old", GROUP, READER, estate.principal("app"))
    estate.scan()
    tenant.revoke(held)
    estate.drop("old")
    estate.scan()
    tenant.assign(GROUP, READER, guid("app"))
    assert estate.scan().kinds == ["unmanaged"]


def test_a_claim_that_moves_to_another_state_is_no_finding(estate):
    estate.manage("moving", GROUP, READER, estate.principal("app"))
    estate.scan()
    estate.hold(estate.resources["app"]["moving"], state="new")
    estate.drop("moving")
    assert estate.scan().findings == []


def test_a_slow_scan_cannot_undo_a_later_one(estate, tenant):
    estate.save()
    stray, scanner = estate.unmanaged(), estate.wiring().scanner
    early = scanner.read([Target(SUBSCRIPTION_SCOPE)], scanner.index.stored())
    estate.scan()
    tenant.revoke(stray)
    estate.scan()
    expected = estate.records()
    scanner.scan_readings(early)
    assert estate.records() == expected


@pytest.mark.parametrize("kind", ["estate", "blob_estate"])
def test_concurrent_scans_give_one_ledger(request, standin, kind):
    estate = request.getfixturevalue(kind)
    estate.replaced()
    estate.redundant()
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: estate.wiring().scanner.scan([SUBSCRIPTION_SCOPE]), range(4)))
    assert all(report.complete for report in reports)
    assert [(each["kind"], each["status"]) for each in estate.records()] == [
        ("replaced", "open"),
        ("redundant", "open"),
    ]


def two_subscriptions(estate):
    estate.tenant.add_subscription(guid("other"))
    estate.configure(scopes=[SUBSCRIPTION_SCOPE, OTHER])
    estate.replaced()
    estate.unmanaged(scope=OTHER)
    estate.scan()
    return sorted(estate.store.rglob("*.json"))


def test_every_document_has_a_format_version_and_a_newer_one_is_never_overwritten(estate):
    for path in two_subscriptions(estate):
        original = path.read_bytes()
        version = json.loads(original)["format_version"]
        assert version == (2 if path.parent.name == "ledger" else 1)
        path.write_bytes(newer := json.dumps({"format_version": version + 1, "body": {"unknown": "shape"}}).encode())
        run = estate.scan()
        assert (run.code, path.read_bytes()) == (3, newer), path
        assert f"format version {version + 1}" in run.out + run.err
        path.write_bytes(original)


def test_a_damaged_document_is_reported_and_does_not_stop_the_rest(estate):
    for path in two_subscriptions(estate):
        original = path.read_bytes()
        path.write_bytes(original[:25])
        run = estate.scan()
        assert (run.kinds, f"{path} is damaged" in run.out + run.err) == (["replaced", "unmanaged"], True), path
        is_cache = path.parent.name in ("lookups", "claims")
        assert (run.code, path.read_bytes() == original[:25]) == ((1, False) if is_cache else (3, True)), path
        path.write_bytes(original)


def test_a_damaged_ledger_does_not_hide_the_others(estate):
    two_subscriptions(estate)
    (estate.store / "ledger" / f"{SUBSCRIPTION}.json").write_text("")
    run = estate.json("findings")
    assert (run.code, run.kinds) == (3, ["unmanaged"])


def test_the_store_remembers_where_the_states_are(estate):
    estate.replaced()
    estate.scan()
    assert cli("scan", "--store", estate.store, "--format", "json").kinds == ["replaced"]


def test_an_acknowledgement_shows_wherever_its_finding_does(estate):
    estate.unmanaged()
    finding = estate.scan().only["id"]
    estate.run("ack", finding, "--until", "2099-03-30", "--reason", "in use")
    assert list(estate.scan().json["acknowledged_until"]) == [finding]
    for command in (["scan"], ["report"], ["findings", finding]):
        assert "acknowledged until 2099-03-30" in estate.run(*command).out
