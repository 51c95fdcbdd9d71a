"""The HTTP routes."""

import gzip
import json
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml

from reconciler.model import limits
from tests.harness import REPOSITORY
from tests.standin import OWNER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, guid
from tests.support.deployed import KEY, functions


def test_a_scan_is_accepted_and_its_status_follows_the_workers(deployed):
    deployed.estate.unmanaged()
    reply = deployed.request("POST", "scans")
    url = json.loads(reply.get_body())["status_url"]
    assert (reply.status_code, reply.headers["Location"], KEY in url) == (202, url, False)
    seen = []
    for _ in range(3):
        seen.append(deployed.get(url.partition("/api/")[2]))
        deployed.work(rounds=1)
    assert [(each["status"], each["complete"], each["open_findings"]) for each in seen] == [
        ("queued", False, 0),
        ("running", False, 0),
        ("done", True, 1),
    ]


def test_a_scan_may_be_of_one_scope_and_is_then_no_full_scan(deployed):
    inside = deployed.estate.unmanaged("inside")
    deployed.estate.unmanaged("outside", scope=SUBSCRIPTION_SCOPE)
    deployed.request("POST", "scans", {"scope": GROUP})
    deployed.work()
    assert [each["assignment_id"] for each in deployed.findings()] == [inside]
    assert deployed.request("GET", "health").status_code == 503


def test_findings_are_filtered_and_paged_without_the_key(deployed):
    for number in range(5):
        deployed.estate.unmanaged(number)
    deployed.estate.replaced(role=OWNER, scope=SUBSCRIPTION_SCOPE)
    deployed.full_scan()
    filters = [
        {"kind": "replaced,missing"},
        {"severity": "high"},
        {"state": "app.*"},
        {"scope": GROUP},
        {"status": "resolved"},
    ]
    assert [len(deployed.findings(**each)) for each in filters] == [1, 1, 1, 5, 0]
    pages = [deployed.get("findings", kind="unmanaged", limit="2")]
    while url := pages[-1]["next"]:
        assert KEY not in url
        pages.append(deployed.get("findings", **dict(parse_qsl(urlsplit(url).query))))
    found = [each["id"] for page in pages for each in page["findings"]]
    assert (len(pages), len(set(found))) == (3, 5)
    assert deployed.get(f"findings/{found[0]}")["status"] == "open"


def test_health_needs_a_recent_and_complete_full_scan(deployed, tenant):
    def status():
        return deployed.request("GET", "health").status_code

    seen = [status()]
    deployed.full_scan()
    seen.append(status())
    deployed.estate.put("broken.tfstate", b"{")
    deployed.full_scan()
    assert [*seen, status()] == [503, 200, 503]


def test_health_fails_once_the_last_full_scan_is_old(deployed):
    deployed.estate.ahead = -timedelta(hours=4)
    deployed.estate.wiring().scanner.scan([SUBSCRIPTION_SCOPE])
    assert "4 hours old" in deployed.get("health")["detail"]


def test_the_report_is_a_page_and_is_compressed_for_a_browser(deployed):
    deployed.estate.unmanaged()
    deployed.full_scan()
    plain = deployed.request("GET", "report")
    assert (plain.mimetype, KEY.encode() in plain.get_body()) == ("text/html", False)
    packed = deployed.request("GET", "report", headers={"Accept-Encoding": "gzip, br"}, format="csv")
    assert packed.headers["Content-Encoding"] == "gzip"
    assert len(gzip.decompress(packed.get_body()).splitlines()) == 2


@pytest.mark.parametrize(
    ("method", "path", "options", "status"),
    [
        ("POST", "scans", {"body": b"{"}, 400),
        ("POST", "scans", {"body": {"scop": GROUP}}, 400),
        ("POST", "scans", {"scope": ""}, 400),
        ("POST", "scans", {"scope": guid("unwatched")}, 400),
        ("POST", "check", {"body": bytes(limits.REQUEST_BODY + 1)}, 413),
        ("GET", "scans/..", {}, 404),
        ("GET", "findings/nothing", {}, 404),
        ("GET", "findings", {"kind": "duplicate"}, 400),
        ("GET", "findings", {"knid": "replaced"}, 400),
        ("GET", "findings", {"limit": "0"}, 400),
        ("GET", "report", {"format": "pdf"}, 400),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_are_problem_json(deployed, method, path, options, status):
    reply = deployed.request(method, path, **options)
    assert (reply.status_code, reply.mimetype) == (status, "application/problem+json")
    assert json.loads(reply.get_body())["status"] == status


def test_bad_settings_are_a_problem_that_names_the_key(deployed, monkeypatch):
    monkeypatch.setenv("RECONCILER_SETTLE", "soon")
    assert "settle (in RECONCILER_SETTLE)" in deployed.get("health")["detail"]


def test_every_route_needs_the_key_or_a_sign_in_and_is_in_the_openapi_file():
    triggers = [each.get_trigger().get_dict_repr() for each in functions().values()]
    routes = [each for each in triggers if each["type"] == "httpTrigger"]
    keyless = {each["route"] for each in routes if each["authLevel"].value != "function"}
    assert keyless == {"view", "view/access", "view/findings/{id}", "findings/{id}/ack", "findings/{id}/removal"}
    described = yaml.safe_load((REPOSITORY / "docs" / "openapi.yaml").read_text())["paths"]
    assert {(f"/{each['route']}", str(method).lower()) for each in routes for method in each["methods"]} == {
        (path, method) for path, methods in described.items() for method in methods
    }


def test_the_openapi_file_names_the_fields_that_the_routes_give(deployed):
    deployed.estate.replaced()
    scan = json.loads(deployed.request("POST", "scans").get_body())
    deployed.work()
    schemas = yaml.safe_load((REPOSITORY / "docs" / "openapi.yaml").read_text())["components"]["schemas"]
    given = {
        "Accepted": scan,
        "Scan": deployed.get(f"scans/{scan['id']}"),
        "Page": deployed.get("findings"),
        "Health": deployed.get("health"),
        "Report": deployed.get("report", format="json"),
        "Finding": deployed.get("report", format="json")["findings"][0],
        "Doctor": deployed.get("doctor"),
    }
    assert {name: set(schemas[name]["properties"]) for name in given} == {
        name: set(each) for name, each in given.items()
    }
    assert set(deployed.findings()[0]) == {*schemas["Finding"]["properties"], *schemas["History"]["properties"]}


def test_a_scope_or_state_that_was_never_read_is_no_all_clear(deployed, tenant):
    above = tenant.add_management_group("above")
    watched = tenant.add_subscription(guid("watched"), "above")
    deployed.estate.configure(scopes=[watched])
    deployed.estate.manage("inherited", above, OWNER, deployed.estate.principal("admins"))
    deployed.full_scan()
    for known in ({"scope": watched}, {"scope": f"{watched}/resourceGroups/any"}, {"scope": "/"}, {"state": "app.*"}):
        assert deployed.get("findings", **known)["complete"]
    for unknown in ({"scope": SUBSCRIPTION_SCOPE}, {"scope": above}, {"state": "misspelt"}):
        assert not deployed.get("findings", **unknown)["complete"]
        assert deployed.request("GET", "report", **unknown).headers["X-Evidence"] == "partial"
    listed = deployed.estate.run("findings", "--scope", SUBSCRIPTION_SCOPE)
    assert (listed.code, "has not been scanned" in listed.err) == (3, True)


def test_a_comma_may_be_part_of_a_name(deployed):
    for name in ("Doe, Jane", "Ada", "Bob"):
        deployed.estate.unmanaged(name)
    deployed.full_scan()
    for given, count in (("Doe, Jane", 1), ("Doe, Jane,Ada", 2), ("Ada, Bob", 2), (f"{guid('Ada')}, {guid('Bob')}", 2)):
        assert len(deployed.findings(principal=given)) == count
    assert len(deployed.get("access", principal="Doe, Jane,Ada")["access"]) == 2
