"""What real storage answers, and Azurite by itself does not."""

import base64
import json
import os
import sys

import pytest

from tests.standin import READER_IDENTITY, TENANT
from tests.standin.loopback import Reply
from tests.standin.tokens import issue_token
from tests.support import guid

OTHER_TENANT = guid("other tenant")
# Prints a token of the tenant that is asked for, as `az account get-access-token` does.
FAKE_AZ = """#!{python}
import json, sys
tokens = {tokens!r}
tenant = sys.argv[sys.argv.index("--tenant") + 1] if "--tenant" in sys.argv else {home!r}
print(json.dumps({{"accessToken": tokens[tenant], "expires_on": 2**33}}))
"""


def tenant_of(request):
    return json.loads(base64.urlsafe_b64decode(request.headers["Authorization"].split(".")[1] + "=="))["tid"]


def challenge(request):
    if tenant_of(request) == OTHER_TENANT:
        return None
    authority = f"https://login.example/{OTHER_TENANT}/oauth2/authorize"
    headers = {"WWW-Authenticate": f"Bearer authorization_uri={authority} resource_id=https://storage.azure.com"}
    return Reply(401, b"", headers | {"x-ms-error-code": "InvalidAuthenticationInfo"})


@pytest.fixture
def abroad(blob_estate, blob_proxy):
    blob_estate.redundant()
    blob_estate.source = blob_proxy.through(blob_estate.source)
    blob_estate.configure()
    blob_proxy.intercept = challenge
    return blob_estate


def test_a_challenge_for_another_tenant_is_followed(abroad, tmp_path, monkeypatch):
    tokens = {
        each: issue_token(READER_IDENTITY, "https://storage.azure.com", tenant=each) for each in (TENANT, OTHER_TENANT)
    }
    (tmp_path / "az").write_text(FAKE_AZ.format(python=sys.executable, tokens=tokens, home=TENANT))
    (tmp_path / "az").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    run = abroad.scan()
    assert (run.json["gaps"], run.kinds) == ([], ["redundant"])


def test_an_identity_that_cannot_follow_it_is_told_why(abroad):
    run = abroad.scan()
    assert (run.code, "the account is of another tenant" in run.err) == (3, True)


def test_an_archived_state_names_the_cause_and_the_way_past(blob_estate):
    blob_estate.redundant()
    blob_estate.container.client.get_blob_client("app.tfstate").set_standard_blob_tier("Archive")
    run = blob_estate.scan()
    assert (run.code, "archive tier: rehydrate it" in run.err) == (3, True)
