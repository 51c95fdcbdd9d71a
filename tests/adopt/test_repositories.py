"""Several repositories, and the findings that are not for a run to adopt."""

from collections import Counter
from datetime import timedelta

import pytest

from reconciler.adopt.checkouts import address_of
from reconciler.adopt.pull_requests.forges import clone_url
from reconciler.model.errors import InputError
from tests.standin import SUBSCRIPTION_SCOPE
from tests.triage.sheets import rows_of, save

from .conftest import Repo
from .styles import FLAT, FLAT_VALUES
from .test_pull_requests import git
from .test_stacks import OTHER, other_values, seed_two


@pytest.fixture
def second(repo, tmp_path):
    """Each of the two repositories has one stack, and one grant to adopt."""
    second = Repo(repo.estate, tmp_path / "second")
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    second.stack(FLAT, "other", tfvars=other_values())
    seed_two(repo)
    repo.estate.unmanaged("ours")
    repo.estate.unmanaged("theirs", scope=OTHER)
    return second


def adopted(run):
    return sorted(each["finding"]["principal_name"] for stack in run.json["stacks"] for each in stack["adopted"])


def passed(run):
    return Counter(each["why"] for each in run.json["passed_over"])


def id_of(estate, name):
    return next(each["id"] for each in estate.scan().findings if each["principal_name"] == name)


def test_each_finding_goes_to_the_repository_of_its_stack(repo, second):
    text = repo.estate.run("adopt", "--repo", repo.path, "--repo", second.path).out
    assert f"=== {second.path}" in text and f"{second.path}: other" in text
    run = repo.adopt("--repo", second.path, "--repo", f"{repo.path}/.", "--yes")
    assert (run.code, [each["repository"] for each in run.json["stacks"]]) == (0, [str(repo.path), str(second.path)])
    assert "ours" in repo.read("app/terraform.tfvars") and "theirs" in second.read("other/terraform.tfvars")
    assert len(repo.adopt("--repo", second.path).json["waiting"]) == 2


def test_triage_takes_several_and_check_refuses_a_second(repo, second, tmp_path):
    sheet = save(tmp_path / "sheet.csv", [row | {"decision": "adopt"} for row in rows_of(repo.estate)])
    run = repo.estate.run("triage", sheet, "--repo", repo.path, "--repo", second.path, "--yes")
    assert (run.code, "2 adopted" in run.out) == (0, True)
    run = repo.estate.run("check", sheet, "--repo", repo.path, "--repo", second.path)
    assert (run.code, "only one" in run.err) == (2, True)


def test_another_repositorys_finding_is_counted_unless_it_is_named(repo, second):
    run = repo.adopt()
    assert (run.code, adopted(run), passed(run)) == (0, ["ours"], {"elsewhere": 1})
    assert "1 finding skipped: 1 of another team" in repo.estate.run("adopt", "--repo", repo.path).out
    assert "no folder" in repo.refusal(id_of(repo.estate, "theirs"))


def test_a_folder_without_any_stack_does_not_look_clean(repo, second, tmp_path):
    run = Repo(repo.estate, tmp_path / "empty").adopt()
    assert (run.code, len(run.json["left_out"])) == (3, 2)


def test_one_that_fails_leaves_the_others_to_go_on(repo, second, tmp_path):
    run = repo.adopt("--repo", tmp_path / "absent", "--yes")
    assert (run.code, adopted(run), "not a folder" in run.json["gaps"][0]["reason"]) == (3, ["ours"], True)


def test_into_finds_its_repository(repo, second):
    for into in ("other", "other.tfstate"):
        run = repo.adopt("--repo", second.path, "--into", into, id_of(repo.estate, "ours"))
        assert [each["repository"] for each in run.json["stacks"]] == [str(second.path)]


@pytest.mark.parametrize(
    "written", ["https://git.example/Org/Second", "git@git.example:org/second.git", "org/second", "{path}"]
)
def test_a_tie_is_said_until_a_teams_repository_settles_it(repo, second, written):
    second.stack(FLAT, tfvars=FLAT_VALUES)
    git(second, "init")
    git(second, "remote", "add", "origin", "ssh://git@git.example:22/org/second.git")
    run = repo.adopt("--repo", second.path)
    assert (run.code, adopted(run), run.json["left_out"][0]["reason"][:6]) == (3, ["theirs"], "a tie:")
    repo.estate.configure(
        f'[[teams]]\nname = "a"\nstates = ["app*"]\nrepository = "{written.format(path=second.path)}"'
    )
    run = repo.adopt("--repo", second.path)
    assert (run.code, {each["repository"] for each in run.json["stacks"]}) == (0, {str(second.path)})


def test_a_teams_scope_is_not_adopted_into_a_stack_that_is_only_near(repo, second):
    data = f"{SUBSCRIPTION_SCOPE}/resourceGroups/data"
    repo.estate.tenant.add_resource_group(data)
    repo.seed("wide", None, scope=SUBSCRIPTION_SCOPE, principal="wide")
    repo.estate.unmanaged("analyst", scope=data)
    repo.estate.configure(
        f'[[teams]]\nname = "data"\nscopes = ["{data}"]\nrepository = "https://u:hunter2@x.example/d"'
    )
    run = repo.adopt("--team", "data")
    assert (run.code, adopted(run), "hunter2" in run.out) == (0, [], False)
    assert run.json["passed_over"][0]["reason"] == "it belongs to the team data, in x.example/d"


def test_the_grants_of_a_missing_state_are_taken_only_by_id_or_creator(repo, second):
    pipeline = repo.estate.principal("pipeline")
    for name in ("one", "two"):
        repo.estate.unmanaged(name, created_by=pipeline)
    run = repo.adopt()
    assert (run.code, adopted(run), passed(run)["missing-state"]) == (0, ["ours"], 2)
    assert "probably missing from states.sources" in run.out
    assert adopted(repo.adopt("--created-by", "pipeline")) == ["one", "two"]
    assert adopted(repo.adopt(id_of(repo.estate, "one"))) == ["one"]


@pytest.mark.parametrize(
    ("decision", "why"), [(("ack", "--until"), "acknowledged"), (("remove", "--yes", "--after"), "scheduled")]
)
def test_what_is_acknowledged_or_scheduled_is_taken_only_by_id(repo, second, decision, why):
    finding = id_of(repo.estate, "ours")
    assert repo.estate.run(*decision, "3d", finding, "--reason", "INC-1").code == 0
    run = repo.adopt("--yes")
    assert (run.code, adopted(run), passed(run)[why]) == (0, [], 1)
    assert adopted(repo.adopt(finding, "--yes")) == ["ours"]
    assert repo.adopt().json["waiting"] == [finding]


def test_an_end_in_the_description_counts_without_a_recorded_scan(repo, second):
    now = repo.estate.now()
    repo.estate.unmanaged("responder", description=f"remove-after: {now + timedelta(days=9):%Y-%m-%d}")
    assert passed(repo.adopt())["scheduled"] == 1


@pytest.mark.parametrize(
    "url",
    [
        "git@ssh.dev.azure.com:v3/org/r/r",
        "https://org@dev.azure.com/org/_git/r",
        "https://org.visualstudio.com/DefaultCollection/r/_git/r",
        "org@vs-ssh.visualstudio.com:v3/org/r/r",
    ],
)
def test_the_addresses_of_one_azure_repository_are_the_same(url):
    assert address_of(url) == address_of("https://dev.azure.com/org/r/_git/r")


@pytest.mark.parametrize(
    ("address", "variables", "url"),
    [
        ("org/r", {}, "https://github.com/org/r.git"),
        ("git@github.com:org/r.git", {}, "https://github.com/org/r.git"),
        ("org/r", {"GITHUB_API_URL": "https://git.example/api/v3"}, "https://git.example/org/r.git"),
        ("a/b/c", {"CI_API_V4_URL": "https://git.example/lab/api/v4"}, "https://git.example/lab/a/b/c.git"),
        ("My P/r", {"SYSTEM_COLLECTIONURI": "https://dev.azure.com/o/"}, "https://dev.azure.com/o/My%20P/_git/r"),
        ("https://other.example/org/r", {}, None),
        ("https://github.com/org/r", {"GITHUB_API_URL": "https://git.example/api/v3"}, None),
        ("https://git.example:8443/org/r", {"GITHUB_API_URL": "https://git.example/api/v3"}, None),
        ("https://gitlab.com/org/r", {"CI_API_V4_URL": "https://git.example/api/v4"}, None),
        ("https://dev.azure.com/o/p/_git/r", {"SYSTEM_COLLECTIONURI": "https://git.example/tfs/Main"}, None),
    ],
)
def test_a_repository_is_fetched_only_from_the_tokens_own_server(address, variables, url):
    environment = dict.fromkeys(("GITHUB_TOKEN", "GITLAB_TOKEN", "SYSTEM_ACCESSTOKEN"), "made-up") | variables
    if url:
        assert clone_url(address, environment) == url
    else:
        with pytest.raises(InputError, match="not the server that the token is for"):
            clone_url(address, environment)
