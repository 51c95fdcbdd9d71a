import base64
import json
import subprocess

import pytest

from reconciler.model.states import StateStatus
from tests.harness.terraform import find_tool
from tests.support import cli

PASSPHRASE = "correct horse battery staple"
AS_JSON = {
    "key_provider": {"pbkdf2": {"main": {"passphrase": PASSPHRASE, "iterations": 200_000, "hash_function": "sha256"}}},
    "method": {"aes_gcm": {"main": {"keys": "${key_provider.pbkdf2.main}"}}},
    "state": {"method": "method.aes_gcm.main"},
}


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sealed")
    (folder / "main.tf").write_text('resource "terraform_data" "this" {}')
    environment = {"HOME": str(folder), "TF_ENCRYPTION": json.dumps(AS_JSON)}
    subprocess.run([find_tool("tofu"), "apply", "-auto-approve"], cwd=folder, env=environment, check=True)
    return json.loads((folder / "terraform.tfstate").read_text())


def with_meta(sealed, **changes):
    [(name, entry)] = sealed["meta"].items()
    entry = {key: value for key, value in (json.loads(base64.b64decode(entry)) | changes).items() if value is not None}
    return sealed | {"meta": {name: base64.b64encode(json.dumps(entry).encode()).decode()}}


def test_it_opens_once_the_passphrase_is_there_although_the_state_is_unchanged(estate, sealed, monkeypatch):
    estate.put("app.tfstate", json.dumps(sealed).encode("utf-16"))
    assert "TF_ENCRYPTION" in estate.scan().json["gaps"][0]["reason"]
    assert "TF_ENCRYPTION" in estate.run("doctor").out
    old = 'key_provider "pbkdf2" "old" { passphrase = "an earlier passphrase" }'
    monkeypatch.setenv("TF_ENCRYPTION", old)
    run = estate.scan()
    assert run.code == 3 and "none of the given keys decrypts it" in run.out and "earlier" not in run.out + run.err
    for text in (f'{old}\nkey_provider pbkdf2 new {{\n passphrase="{PASSPHRASE}" // ours\n}}', json.dumps(AS_JSON)):
        monkeypatch.setenv("TF_ENCRYPTION", text)
        piped = cli("scan", "--state", "-", "--format", "json", stdin=json.dumps(sealed))
        for run in (estate.scan(), piped):
            assert (run.code, [each["status"] for each in run.json["states"]]) == (0, [StateStatus.READ])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda each: with_meta(each, iterations=10**12), "limit of 10,000,000"),
        (lambda each: with_meta(each, salt=None, ciphertext_blob="AA=="), "tofu state pull"),
        (lambda each: with_meta(each, salt=None, ciphertext="AA==", key_version="1"), "encryption.vault_keys"),
        (lambda each: with_meta(each, salt=None, ciphertext="AA==", key_version="../../secrets"), "tofu state pull"),
        (lambda each: each | {"encrypted_data": each["encrypted_data"][:8]}, "none of the given keys"),
        (lambda each: each | {"encrypted_data": "not base64"}, "encrypted"),
        (lambda each: each | {"encryption_version": "v1"}, "does not know"),
    ],
)
def test_what_cannot_be_opened_is_unreadable_and_says_why(estate, sealed, monkeypatch, spoil, cause):
    monkeypatch.setenv("TF_ENCRYPTION", json.dumps(AS_JSON))
    estate.put("app.tfstate", spoil(sealed))
    run = estate.scan()
    assert run.code == 3 and cause in run.json["gaps"][0]["reason"]


def test_a_vault_that_refuses_names_the_permission(estate, sealed, vault, monkeypatch):
    vault.is_allowed = False
    block = f'key_provider "azure_vault" "k" {{\nvault_uri = "{vault.url}/"\nvault_key_name = "state"\n}}'
    monkeypatch.setenv("TF_ENCRYPTION", block)
    estate.put("app.tfstate", with_meta(sealed, salt=None, ciphertext="AA==", key_version="1"))
    reason = estate.scan().json["gaps"][0]["reason"]
    assert f"{vault.key_url} gave 403" in reason and "decrypt" in reason
