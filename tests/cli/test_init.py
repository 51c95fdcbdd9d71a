import subprocess
import tomllib
from pathlib import Path

import pytest

from reconciler.cli import init
from reconciler.model.ids import MANAGEMENT_GROUPS
from reconciler.setup import state_search, wiring
from reconciler.setup.state_search import StateSearch
from reconciler.setup.wiring import Wiring
from tests.harness.isolation import closed_address
from tests.standin import SUBSCRIPTION, SUBSCRIPTION_SCOPE, TENANT
from tests.standin.routes.storage import add_storage_account
from tests.support.command import cli
from tests.support.estate import GROUP, guid

FILE = Path("reconciler.toml")


@pytest.fixture(autouse=True)
def in_a_folder(isolated, tmp_path, monkeypatch):
    monkeypatch.delenv("RECONCILER_FIND_CONFIG")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(init, "can_ask", lambda: True)


def written():
    document = tomllib.loads(FILE.read_text(encoding="utf-8"))
    return document["scopes"], document["states"]["sources"]


def put(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def backend(kind, body):
    return f'terraform {{\n  backend "{kind}" {{\n{body}\n  }}\n}}\n'


def azure(account, container):
    return f'storage_account_name = "{account}"\ncontainer_name = "{container}"\n'


def test_from_nothing_to_a_first_scan(blob_estate, azurite, tenant):
    blob_estate.unmanaged()
    logs, empty = azurite.new_container(), azurite.new_container(f"tfstate-{guid('empty')}")
    logs.put("today.log", "no state")
    add_storage_account(
        tenant, GROUP, "teststorage", azurite.blob_url, [logs.name, empty.name, blob_estate.container.name]
    )
    add_storage_account(tenant, GROUP, "stshares", None)
    tenant.page_size = 1
    subprocess.run(["git", "init", "-q"], check=True)
    run = cli("init", "--yes")
    assert (run.code, written()) == (0, ([], [blob_estate.source]))
    assert "(contains app.tfstate)" in run.out
    assert "ok      sign-in" in run.out
    assert run.out.endswith("\nNext, run: rbac-reconciler scan\n")
    assert cli("scan", "--format", "json").kinds == cli("findings", "--format", "json").kinds == ["unmanaged"]
    assert b".reconciler" not in subprocess.check_output(["git", "status", "--porcelain"])


def test_with_everything_given_it_searches_nowhere(estate, standin):
    run = cli("init", "--scope", SUBSCRIPTION, "--state", estate.source, "--yes")
    assert (run.code, written()) == (0, ([SUBSCRIPTION_SCOPE], ["states"]))
    assert [path for _, path, _ in standin.requests if "Microsoft.Storage" in path] == []


def test_it_offers_subscriptions_and_groups_and_asks_again_after_a_mistake(estate, tenant, terminal):
    root = MANAGEMENT_GROUPS + TENANT
    production = tenant.add_subscription(guid(1), root, name='A "live"\none')
    run = cli("init", stdin="7\nnowhere\n1, Tenant Root Group\nno/such/folder\nstates\n")
    assert written() == ([production, root], ["states"])
    assert f"   3. Tenant Root Group (management group {TENANT})" in run.out
    assert [words in run.err for words in ("no number 7", "'nowhere' is not a scope", "no such file")] == [True] * 3
    assert cli("scan").code == 0


def test_only_the_chosen_states_are_written(estate, terminal):
    put({f"code/{name}/main.tf": backend("local", f'path = "{name}.tfstate"') for name in "ab"})
    put({f"code/{name}/{name}.tfstate": (estate.folder / "app.tfstate").read_text() for name in "ab"})
    assert cli("init", "--repo", "code", stdin="\n2\n").code == 0
    assert written() == ([], ["code/b/b.tfstate"])


def test_it_never_overwrites(estate, standin):
    FILE.write_text("mine")
    run = cli("init", "--scope", SUBSCRIPTION, "--state", "states", "--yes")
    assert (run.code, "already exists" in run.err, FILE.read_text(), standin.requests) == (2, True, "mine", [])
    FILE.unlink()
    standin.on("GET", r"^/subscriptions\?", lambda: Path(estate.folder.parent, FILE).write_text("meanwhile"))
    assert (cli("init", "--state", "states", "--yes").code, FILE.read_text()) == (2, "meanwhile")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no terminal"),
        (["--scope", SUBSCRIPTION, "--state", "states", "--repo", "."], "give --yes, to use every state"),
        (["--yes"], "as --state, or your Terraform code as --repo."),
        (["--yes", "--repo", "."], "Give its URL or path as --state."),
        (["--yes", "--state", "typo"], "no such file or folder"),
        (["--yes", "--state", "states", "--scope", "typo"], "is not a scope"),
        (["--yes", "--repo", "typo"], "is not a folder"),
        (["--yes", "--state", f"https://{closed_address()}/a/b?sig=secret"], "ARM_SAS_TOKEN"),
        (["--yes", "--state", "azurerm://a/b"], "is not"),
    ],
)
def test_bad_input_writes_nothing(estate, arguments, message):
    run = cli("init", *arguments)
    assert (run.code, message in run.err, "sig=" in run.err) == (2, True, False)
    assert not FILE.exists()
    assert not Path(".reconciler").exists()


def test_the_end_of_input_at_a_question_writes_nothing(estate, terminal):
    assert (cli("init", stdin="").code, FILE.exists()) == (130, False)


def test_without_a_sign_in_it_writes_what_was_given_and_says_what_to_fix(estate, standin):
    standin.fail("GET", "/msi/token", status=400, times=None)
    assert (cli("init", "--yes").code, FILE.exists()) == (3, False)
    run = cli("init", "--scope", "mg-platform", "--scope", TENANT, "--state", "states")
    assert (run.code, written()) == (3, (["mg-platform", TENANT], ["states"]))
    assert "failed  sign-in" in run.out
    assert "check again with: rbac-reconciler doctor\n" in run.out


def test_the_next_command_names_a_file_that_would_be_refused_if_found(estate):
    run = cli("init", "--scope", SUBSCRIPTION, "--state", f"hcp://{closed_address()}/acme", "--yes")
    assert run.out.endswith("run: rbac-reconciler scan --config reconciler.toml\n")


def test_backend_settings_as_repositories_have_them(tmp_path):
    put(
        {
            "whole/main.tf": backend("azurerm", azure("stwhole", "tfstate") + 'key = "a"\naccess_key = "secret"'),
            "keyless/main.tf": backend("azurerm", azure("stwhole", "tfstate")),
            "partial/main.tf": backend("azurerm", ""),
            "partial/env/prod.tfbackend": azure("stprod", "states") + 'key = "a"',
            "partial/env/test.tfbackend": azure("sttest", "states") + 'key = "a"',
            "unknown/main.tf": backend("azurerm", ""),
            "placeholder/main.tf": backend("azurerm", azure("example.com/#{account}#", "tfstate") + 'key = "a"'),
            "units/root.hcl": f'remote_state {{\nbackend = "azurerm"\nconfig = {{\n{azure("stgrunt", "live")}'
            'key = "${get_env("STAGE")}/a"\n}\n}\n',
            "units/app/terragrunt.hcl": 'include {\npath = find_in_parent_folders("root.hcl")\n}\n',
            "s3/main.tf": backend("s3", 'bucket = "acme"\nkey = "azure/app.tfstate"'),
            "gcs/main.tf": backend("gcs", 'bucket = "acme"\nprefix = "azure"'),
            "hcp/main.tf": 'terraform {\ncloud {\norganization = "acme"\nworkspaces {\nname = "app"\n}\n}\n}\n',
            "local/main.tf": "",
            "local/terraform.tfstate": "{}",
            "modules/shared/main.tf": "",
        }
    )
    notes = []
    assert dict(StateSearch(Wiring(), notes.append).in_repository(".")) == {
        "https://stwhole.blob.core.windows.net/tfstate": "the backend of keyless and whole",
        "https://stprod.blob.core.windows.net/states": "the backend of partial",
        "https://sttest.blob.core.windows.net/states": "the backend of partial",
        "https://stgrunt.blob.core.windows.net/live": "the backend of units/app",
        "s3://acme/azure/app.tfstate": "the backend of s3",
        "gs://acme/azure/": "the backend of gcs",
        "hcp://app.terraform.io/acme/app": "the backend of hcp",
        str(tmp_path / "local/terraform.tfstate"): "the backend of local",
    }
    assert notes == ["The backend settings in placeholder and unknown do not say where the state is."]


def test_without_the_adopt_extra_it_says_so_and_goes_on(estate, monkeypatch):
    monkeypatch.setattr(wiring, "find_spec", lambda name: None)
    run = cli("init", "--repo", ".", "--state", "states", "--yes")
    assert (run.code, ". was not searched" in run.err, "[adopt]" in run.err) == (0, True, True)


def test_the_search_keeps_within_storages_limit_and_says_what_it_could_not_read(estate, tenant, standin):
    nowhere = f"https://{closed_address()}"
    for number in range(state_search.ACCOUNTS_PER_SUBSCRIPTION + 2):
        add_storage_account(tenant, GROUP, f"stdata{number}", f"{nowhere}/stdata{number}")
    add_storage_account(tenant, GROUP, "stterraform", f"{nowhere}/stterraform", ["tfstate", "pictures"])
    standin.fail("GET", "stdata0/blobServices", status=403, times=None)
    notes = []
    [found] = StateSearch(Wiring(), notes.append).in_storage([])
    assert (found.location, "could not be listed" in found.why) == (f"{nowhere}/stterraform/tfstate", True)
    assert sum("/containers?" in path for _, path, _ in standin.requests) == state_search.ACCOUNTS_PER_SUBSCRIPTION
    starts = (
        "Left out 3 storage accounts",
        "Could not list the containers of stdata0",
        "Could not look into stterraform/pic",
    )
    assert [note[: len(start)] for note, start in zip(notes, starts, strict=True)] == list(starts)
