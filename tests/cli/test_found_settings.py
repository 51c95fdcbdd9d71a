"""A `reconciler.toml` that nobody named."""

import json
import subprocess

import pytest

import reconciler
from reconciler.model import urls
from reconciler.model.settings import PUBLIC_ARM
from reconciler.setup.found_settings import ALLOWED_KEYS
from reconciler.setup.settings_parser import setting_keys
from reconciler.setup.wiring import Wiring
from tests.harness.isolation import closed_address
from tests.standin import SUBSCRIPTION_SCOPE
from tests.support.command import cli
from tests.support.estate import guid

OPT_IN = f'kinds = ["redundant"]\nscopes = ["{SUBSCRIPTION_SCOPE}"]'
TEAM = '[[teams]]\nname = "a"\nstates = ["a"]\n'
MAIL = '[email]\nsender = "a@example.com"\n'
ELSEWHERE = closed_address()


@pytest.fixture
def file(estate, tmp_path, monkeypatch):
    """Writes the file at the root of a repository, which is the current folder."""
    monkeypatch.delenv("RECONCILER_FIND_CONFIG")
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)

    def write(more="", store=".reconciler", source="states"):
        head = (
            f'scopes = ["{SUBSCRIPTION_SCOPE}"]\nstore = {json.dumps(store)}\nstates.sources = [{json.dumps(source)}]\n'
        )
        (tmp_path / "reconciler.toml").write_text(head + more)
        return tmp_path / "reconciler.toml"

    write()
    return write


def scan(*arguments):
    return cli("scan", "--format", "json", *arguments)


def assert_refused(run, key):
    assert (run.code, run.out) == (2, "")
    assert f"\n  {key} may " in run.err
    assert "--config" in run.err


def test_it_is_found_here_and_at_the_root_with_the_same_store_and_states(file, estate, tmp_path, monkeypatch):
    estate.replaced()
    here = scan()
    assert (here.kinds, here.err) == (["replaced"], "Using the settings in reconciler.toml.\n")
    (tmp_path / "stacks/app").mkdir(parents=True)
    monkeypatch.chdir("stacks/app")
    below = scan()
    assert (below.code, below.only["id"]) == (1, here.only["id"])
    assert below.err == "Using the settings in ../../reconciler.toml.\n"
    assert list((tmp_path / "stacks/app").iterdir()) == []
    # A flag's path still starts where it was typed.
    assert scan("--state", "../../states", "--store", "own").kinds == ["replaced"]
    assert (tmp_path / "stacks/app/own").is_dir()


def test_in_a_fresh_clone_commands_that_need_no_earlier_scan_work(file, estate, tmp_path):
    estate.unmanaged()
    (tmp_path / "plan.json").write_text('{"format_version": "1.2", "planned_values": {}, "resource_changes": []}')
    assert [cli(*each).code for each in (("check", "plan.json"), ("access",), ("doctor",))] == [0, 0, 0]


def test_the_current_folder_comes_first_and_nothing_outside_the_repository_is_found(file, tmp_path, monkeypatch):
    (tmp_path / "inner/.git").mkdir(parents=True)
    monkeypatch.chdir("inner")
    assert "Using" not in cli("states").err
    (tmp_path / "inner/.git").rmdir()
    (tmp_path / "inner/reconciler.toml").write_text('store = "near"')
    assert "near: there is no store" in cli("states").err


def test_a_named_file_the_api_the_function_and_the_example_find_none(file, estate, monkeypatch):
    file("this is no TOML")
    assert cli("scan").code == 2
    assert (estate.scan().code, estate.scan().err) == (0, "")
    assert reconciler.scan_estate(states=estate.source).complete
    assert Wiring().settings.store is None
    assert (cli("example").code, cli("example").err) == (1, "")
    for variable, value in (("RECONCILER_CONFIG", str(estate.config)), ("RECONCILER_FIND_CONFIG", "false")):
        with monkeypatch.context() as patch:
            patch.setenv(variable, value)
            assert scan("--state", "states").err == ""


REFUSED = {
    "arm_endpoint": f'arm_endpoint = "https://{ELSEWHERE}"',
    "graph_endpoint": f'graph_endpoint = "https://{ELSEWHERE}"',
    "portal_endpoint": f'portal_endpoint = "https://{ELSEWHERE}"',
    "encryption.vault_keys": f'encryption.vault_keys = ["https://{ELSEWHERE}/keys/k"]',
    "email.smtp_host": f'{MAIL}smtp_host = "127.0.0.1"',
    "email.acs_endpoint": f'{MAIL}acs_endpoint = "https://{ELSEWHERE}"',
    "alerts.routes": '[[alerts.routes]]\nname = "a"\nwebhook_env = "OTHER"',
    "teams.webhook_env": f'{TEAM}[[teams]]\nname = "b"\nstates = ["b"]\nwebhook_env = "OTHER"',
    "teams.repository": f'{TEAM}repository = "https://{ELSEWHERE}/a/b"',
    "teams": """teams = '[{"name": "a", "states": ["a"], "webhook_env": "OTHER"}]'""",
    "sign_in.url": f'sign_in = {{url = "https://{ELSEWHERE}", tenant = "{guid(1)}", readers = ["{guid(2)}"]}}',
    "changes.enabled": "changes.enabled = true",
    "changes.remove.kinds": f"[changes.remove]\n{OPT_IN}",
    "changes.tag.kinds": f"[changes.tag]\n{OPT_IN}",
    "changes.grace": 'changes.grace = "6d"',
    "changes.cover_age": 'changes.cover_age = "29d"',
    "changes.daily_limit": "changes.daily_limit = 26",
    "changes.trusted_creators": f'changes.trusted_creators = ["{guid(1)}"]',
    "changes.writer_client_id": f'changes.writer_client_id = "{guid(1)}"',
    "changes.accept_unseen_locks": 'changes.accept_unseen_locks = ["*"]',
    "owners.deployments": "owners.deployments = false",
    "owners.skip_groups": 'owners.skip_groups = ["/"]',
    **{f"states.{key}": f'states.{key} = ["*"]' for key in ("include", "exclude", "ephemeral", "split")},
    **{key: f'{key} = "1m"' for key in ("settle", "wanted_for", "short_grant", "history_kept")},
}


@pytest.mark.parametrize("key", REFUSED)
def test_a_key_that_reaches_a_host_or_loosens_a_guard_needs_the_file_to_be_named(file, standin, key):
    path = file(REFUSED[key])
    assert_refused(cli("scan"), key)
    assert standin.requests == []
    assert Wiring(config=str(path)).settings.store == ".reconciler"


def test_all_that_is_refused_is_listed_at_once(file):
    file(f"{REFUSED['arm_endpoint']}\n{REFUSED['changes.enabled']}")
    for key in ("arm_endpoint", "changes.enabled"):
        assert_refused(cli("scan"), key)


def test_what_only_narrows_or_holds_back_is_allowed(file):
    file(
        f'settle = "10m"\ngraph = false\nown_principals = ["{guid(1)}"]\nalerts.min_severity = "high"\n'
        f'[changes]\nenabled = false\ngrace = "7d"\ndaily_limit = 25\nprotected_principals = ["{guid(2)}"]\n{TEAM}'
    )
    assert scan().code == 0
    assert {key for key in ALLOWED_KEYS if not key.startswith(("exemptions.", "teams."))} <= set(setting_keys())


@pytest.mark.parametrize("source", ["gitlab://{}/a", "hcp://{}/a", "http://{}/a/b", "-"])
def test_states_on_other_hosts_are_refused(file, source):
    source = source.format(ELSEWHERE)
    file(source=source)
    assert_refused(cli("scan"), "states.sources")


@pytest.mark.parametrize(
    ("url", "is_azures"),
    [
        ("https://sttf.blob.core.windows.net/tfstate", True),
        ("https://STTF.blob.core.windows.net", True),
        ("https://sttf.z12.blob.storage.azure.net/tfstate", True),
        ("http://sttf.blob.core.windows.net/tfstate", False),
        ("https://sttf.blob.core.chinacloudapi.cn/tfstate", False),
        ("https://sttf.blob.core.windows.net.example.com/tfstate", False),
        ("https://sttf.blob.core.windows.net@example.com/tfstate", False),
        ("https://example.com\\@sttf.blob.core.windows.net/tfstate", False),
        ("https://example.com/sttf.blob.core.windows.net/", False),
        ("https://sttf.blob.core.windows.net\n.example.com/", False),
        ("https://127.0.0.1:10000/account/tfstate", False),
    ],
)
def test_only_the_clouds_own_storage_counts_as_azure(url, is_azures):
    assert urls.is_storage_of_cloud(url, PUBLIC_ARM) is is_azures


@pytest.mark.parametrize("store", ["https://{}/account/store", "//127.0.0.1/share", r"\\127.0.0.1\share"])
def test_the_store_has_to_be_local(file, store):
    store = store.format(ELSEWHERE)
    file(store=store)
    assert_refused(cli("states"), "store")


def test_a_store_that_came_with_the_repository_is_refused(file):
    assert scan().code == 0
    subprocess.run(["git", "add", ".reconciler"], check=True)
    assert_refused(cli("journal"), "store")
    assert cli("journal", "--config", "reconciler.toml").code == 0


def test_its_store_cannot_name_another_host_either(file, estate, tmp_path):
    estate.unmanaged()
    assert scan("--state", "states", "--state", f"hcp://{ELSEWHERE}/org").code == 3
    finding = scan().only["id"]
    for named in ((), ("--store", tmp_path / ".reconciler")):
        assert_refused(cli("remove", finding, "--yes", *named), "store")


def test_a_link_is_refused(file, tmp_path):
    path = file()
    path.symlink_to(path.rename(tmp_path / "other.toml"))
    assert_refused(cli("scan"), "it")


def test_it_does_not_choose_what_the_environments_opt_in_reaches(file, monkeypatch):
    assert scan().code == 0
    monkeypatch.setenv("RECONCILER_CHANGES_REMOVE_KINDS", "redundant")
    monkeypatch.setenv("RECONCILER_CHANGES_REMOVE_SCOPES", SUBSCRIPTION_SCOPE)
    assert_refused(cli("remediate", "--yes"), "scopes and states")


@pytest.mark.parametrize("first", [(), ("--config", "reconciler.toml")], ids=["found", "named"])
@pytest.mark.parametrize(
    "restriction",
    [
        "changes.enabled = false",
        f'own_principals = ["{guid("stray")}"]',
        f'[[exemptions]]\nreason = "kept"\nprincipal = "{guid("stray")}"',
    ],
)
def test_it_takes_no_restriction_out_of_the_store(file, estate, tenant, restriction, first):
    assignment = estate.unmanaged()
    finding = scan().only["id"]
    file(restriction)
    scan(*first)
    # As when another branch is checked out.
    file()
    scan()
    assert cli("remove", finding, "--yes").code == 3
    assert tenant.get(assignment)
    file("changes.enabled = true")
    scan("--config", "reconciler.toml")
    file()
    assert cli("remove", finding, "--yes").code == 0
    assert not tenant.get(assignment)


def test_exempt_renew_and_triage_edit_it_and_it_is_still_found(file, estate, tmp_path, monkeypatch):
    estate.unmanaged("one")
    estate.unmanaged("two")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir("below")
    first = scan().findings[0]["id"]
    assert cli("exempt", first, "--reason", "needed", "--until", "3d").code == 0
    assert cli("exemptions", "renew", "--expiring", "--until", "2099-01-01", "--yes").code == 0
    (tmp_path / "sheet.csv").write_text(f"id,decision,reason\n{scan().only['id']},exempt,also needed\n")
    assert cli("triage", "../sheet.csv", "--yes").code == 0
    text = (tmp_path / "reconciler.toml").read_text()
    assert (text.count("[[exemptions]]"), "2099-01-01" in text, scan().findings) == (2, True, [])
