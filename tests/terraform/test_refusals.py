"""What is said when a backend refuses, and what it takes to be let in."""

import base64
import json
import os

import pytest

from reconciler.model.errors import ReadError
from reconciler.terraform.backends.addresses import Address
from reconciler.terraform.backends.hcp import HcpSource
from tests.standin.loopback import Reply, json_reply
from tests.standin.state_hosts import SIGNATURE, TOKEN, S3Front, xml_error
from tests.support import GROUP, claim, guid, state

from .test_sources import Backend, on
from .test_with_terraform import CODE

KEY, OTHER_KEY = (base64.b64encode(each * 32).decode() for each in (b"k", b"o"))
KEY_VARIABLES = {"s3": "AWS_SSE_CUSTOMER_KEY", "gcs": "GOOGLE_ENCRYPTION_KEY"}


@pytest.fixture
def backend(request, estate, monkeypatch):
    """With one state, which manages the only assignment. `front` is what the product talks to."""
    backend = Backend(request.param, request.getfixturevalue(request.param), estate)
    backend.hold("app", estate.unmanaged())
    backend.front = backend.host
    if backend.kind != "s3":
        yield backend
        return
    with S3Front(request.getfixturevalue("moto")) as backend.front:
        monkeypatch.setenv("AWS_ENDPOINT_URL", backend.front.server.url)
        yield backend


def reason_of(run):
    assert run.code == 3, run.out + run.err
    assert all(each["reason"].isprintable() for each in run.json["gaps"])
    return run.json["gaps"][0]["reason"]


def answer(backend, part, reply):
    backend.front.tamper = lambda request, real: reply if part in request.target else real


@on("s3")
@pytest.mark.parametrize("states", ["", 'include = ["*.tfstate"]', 'ephemeral = ["*"]'])
def test_workspaces_that_may_not_be_listed_are_unknown_and_keep_their_claims(backend, estate, states):
    estate.configure(states=states)
    backend.hold("app")
    held = json.dumps(state(claim("r", estate.tenant.get(estate.unmanaged("dev"))))).encode()
    backend.host.put("env:/dev/team/app.tfstate", held)
    assert backend.scan().only["principal_id"] == guid("stray")
    backend.front.denied_prefixes = ("env:/",)
    run = backend.scan()
    reason = reason_of(run)
    assert "403 AccessDenied: User: arn:aws:iam::123456789012:user/ci is not authorized" in reason
    assert "Allow s3:ListBucket for the prefix env:/. The states of workspaces are kept there" in reason
    assert guid("dev") not in [each["principal_id"] for each in run.findings]
    assert reason_of(backend.scan()) == reason


@on("s3")
def test_a_folder_that_may_not_be_listed_is_named(backend):
    backend.front.denied_prefixes = ("team/",)
    reason = reason_of(backend.scan())
    assert "Allow s3:ListBucket for the prefix team/" in reason and "env:/" not in reason


@on("s3", "gcs")
def test_a_state_under_a_customer_key_is_read_with_it_beside_one_that_has_none(backend, estate, monkeypatch):
    variable = KEY_VARIABLES[backend.kind]
    backend.hold("sealed", estate.unmanaged("sealed"))
    backend.front.keys["team/sealed.tfstate"] = KEY
    for given, advice in (
        ("", f"Set {variable} to the backend's key"),
        ("no\nkey", f"{variable} is not 32 bytes in base64"),
        (OTHER_KEY, f"Check that {variable} is the key of this state"),
    ):
        monkeypatch.setenv(variable, given)
        run = backend.scan()
        assert advice in reason_of(run) and OTHER_KEY not in run.out + run.err
        assert ["sealed" in each["subject"] for each in run.json["gaps"]] == [True]
    monkeypatch.setenv(variable, f"{KEY[:20]}\n{KEY[20:]}\n")
    run = backend.scan()
    assert (run.code, run.json["counts"]["managed"]) == (0, 2)
    assert KEY not in "".join(path.read_text() for path in estate.store.rglob("*.json"))


def test_the_key_file_that_terraform_wrote_a_state_with_opens_it(estate, terraform, gcs, monkeypatch, tmp_path):
    (file := tmp_path / "key").write_text(f"{KEY}\n")
    workspace = terraform()
    backend = 'backend "gcs" {\nbucket = "states"\nprefix = "shop"\n}'
    workspace.write("main.tf", f"terraform {{\n{backend}\n}}\n{CODE % (GROUP, 'x')}")
    workspace.environment |= gcs.environment | {"GOOGLE_ENCRYPTION_KEY": str(file)}
    workspace.apply(f"-var=id={estate.unmanaged()}", f"-var=principal={guid('stray')}")
    assert "customer encryption key" in reason_of(estate.scan("--state", "gs://states/shop/"))
    monkeypatch.setenv("GOOGLE_ENCRYPTION_KEY", str(file))
    assert estate.scan("--state", "gs://states/shop/").code == 0


@pytest.mark.parametrize(
    ("backend", "variable"),
    [
        *(("s3", f"AWS_{each}") for each in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION")),
        ("gcs", "GOOGLE_OAUTH_ACCESS_TOKEN"),
        ("gitlab", "GITLAB_TOKEN"),
    ],
    indirect=["backend"],
)
def test_a_variable_with_a_line_break_is_named_and_nothing_is_sent(backend, monkeypatch, variable):
    monkeypatch.setenv(variable, "hunter2\r\nhunter3")
    run = backend.scan()
    assert f"{variable} has a line break" in reason_of(run)
    assert "hunter" not in run.out + run.err and backend.front.requests == []


@on("s3")
def test_a_line_break_in_a_profile_or_a_token_file_is_a_clear_error(backend, monkeypatch, home, capfd):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID"), monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    (home / ".aws").mkdir()
    profile = "[default]\naws_access_key_id = a\naws_secret_access_key = b\naws_session_token = hunter2\n  hunter3\n"
    (home / ".aws" / "credentials").write_text(profile)
    runs = [backend.scan()]
    assert "of the AWS profile has a line break" in reason_of(runs[0])

    (home / "token").write_text("hunter2\n")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(home / "token"))
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{backend.front.server.url}/credentials")
    runs.append(backend.scan())
    assert f"the token in {home / 'token'} has a line break" in reason_of(runs[1])
    assert not any("hunter" in each.out + each.err for each in runs)
    assert "panicked" not in capfd.readouterr().err


@on("s3")
def test_an_endpoint_that_fits_in_no_url_is_an_error_and_no_crash(backend, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{backend.front.server.url}/a b")
    assert "look for a line break or a space" in reason_of(backend.scan())


@on("s3")
def test_a_profile_whose_sign_in_has_run_out_says_how_to_renew_it(backend, monkeypatch, home):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID"), monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    (home / ".aws").mkdir()
    sso = {"start_url": backend.front.url, "region": "us-east-1", "account_id": "123456789012", "role_name": "reader"}
    (home / ".aws" / "config").write_text("[default]\n" + "".join(f"sso_{key} = {sso[key]}\n" for key in sso))
    assert "(SSOTokenLoadError): check the profile, or run `aws sso login`" in reason_of(backend.scan())


@on("gcs")
def test_a_prefix_or_an_objects_name_with_a_line_break_is_a_clear_error(backend):
    assert "line break" in reason_of(backend.scan(f"{backend.source}a\nb/"))
    backend.host.states["team/a\nb.tfstate"] = b"{}"
    assert "line break" in reason_of(backend.scan())


@on("s3", "gcs")
def test_a_buckets_reason_is_given_without_the_token_that_it_echoes(backend, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", TOKEN)
    answer(backend, "", xml_error(400, "ExpiredToken", f"The token {TOKEN}\nhas expired.", Token=TOKEN))
    assert "400 ExpiredToken: The token … has expired. Renew the credentials" in reason_of(backend.scan())


@on("gitlab")
def test_a_query_that_times_out_is_tried_again_and_does_not_blame_the_token(backend):
    holes = {"project": {"terraformStates": {"nodes": [None], "pageInfo": None}}}
    timeout = json_reply({"data": holes, "errors": [{"message": "Timeout on TerraformState.name"}] * 50})
    answer(backend, "graphql", timeout)
    reason = reason_of(backend.scan())
    assert "took too long: Timeout on TerraformState.name. Scan again later" in reason and "token" not in reason
    replies = [timeout]
    backend.front.tamper = lambda request, real: replies.pop() if replies else real
    assert backend.scan().code == 0


NO_FIELD = "Field 'maxAccessLevel' doesn't exist on type 'Project'"
NO_SCOPE = "The request requires higher privileges than provided by the access token."


@pytest.mark.parametrize(
    ("backend", "part", "reply", "words"),
    [
        ("gitlab", "graphql", json_reply({"errors": [{"message": NO_FIELD}]}), f"the query failed: {NO_FIELD} ("),
        (
            "gitlab",
            "graphql",
            json_reply({"errors": [{"message": "Invalid token"}]}, 401),
            "401: Invalid token. Check that the token has not expired, and that it has the scope read_api",
        ),
        (
            "gitlab",
            "terraform/state",
            json_reply({"error": "insufficient_scope", "error_description": NO_SCOPE, "scope": "read_api"}, 403),
            f"403: insufficient_scope: {NO_SCOPE} Check that the token has the scope read_api",
        ),
        ("gitlab", "terraform/state", Reply(403, b"<html>No</html>"), "403: it is forbidden. Check that the token"),
        (
            "hcp",
            "workspaces",
            json_reply({"errors": [{"status": "503", "title": "unavailable", "detail": "Maintenance."}]}, 503),
            "503: unavailable: Maintenance. Scan again later",
        ),
    ],
    indirect=["backend"],
)
def test_a_hosts_own_reason_is_given(backend, part, reply, words):
    answer(backend, part, reply)
    assert words in reason_of(backend.scan())


@on("hcp", "gitlab")
def test_a_token_that_a_host_echoes_is_left_out(backend):
    def echo(request, real):
        sent = request.headers["Authorization"]
        return json_reply({"message": f"No to {sent}"}, 403) if "state" in request.target else real

    backend.front.tamper = echo
    assert f"403: No to {'Bearer' if backend.kind == 'hcp' else 'Basic'} …. Check" in reason_of(backend.scan())


@on("hcp")
def test_a_refused_download_shows_no_signature_and_does_not_blame_the_token(backend):
    backend.host.archivist.tamper = lambda request, _: json_reply({"error": f"expired: {request.target}"}, 403)
    reason = reason_of(backend.scan())
    assert "403: expired" in reason and SIGNATURE not in reason and "token" not in reason


@pytest.mark.parametrize(("wait", "tries"), [("0.01", 7), ("600.5", 1), ("1790000000", 7), ("nan", 7)])
def test_hcps_own_wait_is_obeyed_and_a_long_one_is_left_to_the_next_scan(hcp, wait, tries):
    body = {"errors": [{"detail": "You have exceeded the API's rate limit.", "status": 429}]}
    hcp.tamper = lambda *_: json_reply(body, 429, {"X-RateLimit-Reset": wait})
    with pytest.raises(ReadError, match=r"429: You have exceeded the API's rate limit\. Scan again later") as raised:
        HcpSource(Address("hcp", hcp.host, "acme"), os.environ).files()
    assert raised.value.transient and len(hcp.requests) == tries
