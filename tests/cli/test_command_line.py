"""Exit codes, formats, settings, and the errors that bad input gets."""

import codecs
import os
import re
import subprocess
import sys

import hcl2
import pytest

from reconciler.model import limits
from reconciler.setup.settings_parser import setting_keys
from tests.harness import REPOSITORY
from tests.standin import CONTRIBUTOR
from tests.support import cli

HOSTILE = 'a "b" ${file("/x")} %{if} \\ \x1b[31m\nresource "evil" "x" {}'


def test_the_example_needs_no_sign_in_and_is_recorded(tmp_path):
    run = cli("example", "--store", tmp_path)
    assert run.code == 1
    assert "6 findings: 1 unmanaged, 1 replaced, 1 redundant, 1 bypasses-pim, 1 altered, 1 missing." in run.out
    assert len(cli("findings", "--store", tmp_path, "--format", "json").findings) == 6
    assert "on subscription Development" in run.out
    assert {each["team"] for each in cli("example", "--format", "json").findings} == {"platform", "shop"}


def test_the_example_gives_a_new_store_four_weeks_of_history_once(tmp_path):
    for _ in range(2):
        cli("example", "--store", tmp_path)
        assert len(cli("report", "--store", tmp_path, "--format", "json").json["trend"]) >= 28
        events = [each["event"] for each in cli("history", "--store", tmp_path, "--format", "json").json["events"]]
        assert (events.count("appeared"), events.count("gone")) == (16, 10)


def test_the_example_makes_up_no_history_in_a_store_that_is_in_use(estate):
    estate.scan()
    cli("example", "--store", estate.store)
    assert "old-jenkins" not in estate.run("history").out


@pytest.mark.parametrize(
    ("fail_on", "code"), [("unmanaged", 1), ("replaced", 0), ("low", 1), ("medium", 1), ("high", 0), ("none", 0)]
)
def test_fail_on_narrows_exit_1_but_never_exit_3(estate, fail_on, code):
    estate.unmanaged(role=CONTRIBUTOR)
    assert estate.scan("--fail-on", fail_on).code == code
    estate.put("broken.tfstate", b"{")
    assert estate.scan("--fail-on", fail_on).code == 3


def test_text_from_azure_stays_text_in_hcl_and_in_a_terminal(estate, tenant):
    estate.unmanaged(HOSTILE, description=HOSTILE)
    parsed = hcl2.loads(estate.run("scan", "--format", "hcl").out)
    assert (len(parsed["resource"]), len(parsed["import"])) == (1, 1)
    text = estate.run("scan").out
    assert "\x1b" not in text
    assert not re.search('^resource "evil"', text, re.MULTILINE)


def test_hcl_leaves_an_import_commented_out_until_the_step_before_it_is_done(estate):
    estate.unmanaged("plain")
    _, risky = estate.replaced()
    text = estate.run("scan", "--format", "hcl").out
    assert (len(hcl2.loads(text)["import"]), f'#     id = "{risky}"' in text) == (1, True)


def test_settings_errors_are_listed_all_at_once_each_with_its_key(tmp_path, monkeypatch):
    path = tmp_path / "settings.toml"
    path.write_text(
        'setle = "5m"\nsettle = 5\nscopes = ["a/b"]\n[[exemptions]]\nrole = "Reader"\n'
        '[alerts]\nmin_severity = "severe"\n[changes.remove]\nkinds = ["unmanaged"]\nscopes = []\n'
    )
    monkeypatch.setenv("RECONCILER_ARM_ENDPOINT", "http://arm.example")
    run = cli("scan", "--config", path)
    keys = re.findall(r"^  (\S+) \(in (\S+)\)", run.err, re.MULTILINE)
    in_file = [
        "setle",
        "scopes[0]",
        "settle",
        "exemptions[0].reason",
        "alerts.min_severity",
        "changes.remove.scopes",
        "changes.remove.kinds",
    ]
    assert (run.code, set(keys)) == (
        2,
        {("arm_endpoint", "RECONCILER_ARM_ENDPOINT"), *((key, str(path)) for key in in_file)},
    )
    assert "did you mean `settle`?" in run.err


def test_a_flag_overrides_a_variable_which_overrides_the_file(estate, monkeypatch, tmp_path):
    estate.config.write_bytes(codecs.BOM_UTF16_LE + estate.config.read_text().replace("\n", "\r\n").encode("utf-16-le"))
    monkeypatch.setenv("RECONCILER_STORE", str(tmp_path / "variable"))
    monkeypatch.setenv("RECONCILER_CHANGES_ENABLE", "no")
    assert "RECONCILER_CHANGES_ENABLE is not a setting" in estate.scan().err
    estate.scan("--store", tmp_path / "flag")
    assert [(tmp_path / name).exists() for name in ("store", "variable", "flag")] == [False, True, True]


def test_settings_may_lie_in_a_blob(estate, azurite, monkeypatch):
    estate.unmanaged()
    monkeypatch.setenv("RECONCILER_CONFIG", azurite.new_container().put("settings.toml", estate.config.read_text()))
    assert cli("scan", "--format", "json").kinds == ["unmanaged"]


def test_every_setting_is_documented():
    page = (REPOSITORY / "docs" / "settings.md").read_text()
    assert [key for key in setting_keys() if f"`{key}`" not in page] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan", "--state", "absent.tfstate"], "absent.tfstate: No such file"),
        (["scan", "--state", "README.md"], "README.md is not a Terraform state"),
        (["scan", "--state", ""], "empty value"),
        (["changes", "off", "--store", ""], "empty value"),
        (["scan", "--live", "absent"], "absent: No such file"),
        (["scan", "--scope", "rg-app"], "is not a scope"),
        (["scan", "--scope", "/subscriptions/a/../b"], "is not a scope"),
        (["scan", "--state", "http://account.example/states"], "must be https"),
        (["scan", "--config", "README.md"], "README.md: "),
        (["findings"], "This needs a store"),
        (["findings", "--store", "absent"], "there is no store here"),
    ],
)
def test_bad_input_names_the_cause(standin, monkeypatch, arguments, cause):
    monkeypatch.chdir(REPOSITORY)
    run = cli(*arguments)
    assert (run.code, cause in run.err) == (2, True), run.err


@pytest.mark.parametrize(
    ("arguments", "limit", "code"),
    [
        (["scan", "--state"], limits.STATE, 3),
        (["scan", "--live"], limits.EXPORT, 2),
        (["check"], limits.PLAN, 2),
        (["explain"], limits.LOG, 2),
        (["scan", "--config"], limits.SETTINGS, 2),
    ],
)
def test_an_input_past_its_limit_is_refused_unread(standin, tmp_path, arguments, limit, code):
    with (path := tmp_path / "huge.tfstate").open("wb") as sparse:
        sparse.truncate(limit + 1)
    run = cli(*arguments, path)
    assert (run.code, "larger than the limit" in run.out + run.err) == (code, True)


def test_a_managed_identity_that_gives_no_token_is_partial_evidence_with_its_cause(estate, standin):
    standin.fail("GET", "/msi/token", status=400, times=None)
    run = estate.scan()
    assert (run.code, "ManagedIdentityCredential" in run.json["gaps"][0]["reason"]) == (3, True)
    assert "az login" not in run.out


@pytest.mark.parametrize("arguments", [["--help"], ["example", "--fail-on", "none"]])
def test_help_and_a_scan_from_files_import_no_sdk(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "reconciler", *arguments]
    imports = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True).stderr
    assert "reconciler.cli.main" in imports
    assert re.findall(r"\| +(?:azure|requests)\b.*", imports) == []


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_colour_and_a_progress_bar(estate, monkeypatch):
    import pty

    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("NO_COLOR", raising=False)
    for number in range(25):
        estate.save(f"state{number}")
    ours, theirs = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "reconciler", "scan", "--config", estate.config],
        stdout=theirs,
        stderr=theirs,
        check=True,
    )
    screen = os.read(ours, 65536).decode()
    assert "Reading states" in screen
    assert "\x1b[32m" in screen


@pytest.mark.parametrize(
    "text", ["a." * 50_000 + "a = 1", "[" + '"a" . ' * 50_000 + "a]", "scopes = " + "[" * 50_000], ids=len
)
def test_deeply_nested_settings_are_refused(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    run = cli("scan", "--config", tmp_path / "deep.toml")
    assert (run.code, "deep.toml: it is nested too deeply" in run.err) == (2, True)


def test_a_deeply_nested_variable_is_refused(monkeypatch):
    monkeypatch.setenv("RECONCILER_SCOPES", "[" * 50_000)
    run = cli("scan")
    assert (run.code, "RECONCILER_SCOPES): is nested too deeply" in run.err) == (2, True)
