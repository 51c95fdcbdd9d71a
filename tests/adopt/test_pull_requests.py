import subprocess

import pytest

from reconciler.adopt.pull_requests.forges import forge_for, remote_of
from reconciler.model.errors import InputError
from tests.changes.bench import CONDITION
from tests.conftest import set_variables
from tests.harness.gitea import USER, Gitea
from tests.harness.paths import REPOSITORY
from tests.standin import OWNER, READER, forges
from tests.standin.loopback import LoopbackServer
from tests.support.estate import GROUP, guid

from .styles import FLAT, FLAT_VALUES
from .test_stacks import OTHER, other_values, seed_two


def git(repo, *arguments):
    command = ["git", "-C", repo.path, "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def clone(repo, monkeypatch):
    set_variables(monkeypatch, {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"})
    repo.stack(FLAT, tfvars=FLAT_VALUES)
    repo.stack(FLAT, "other", tfvars=other_values())
    seed_two(repo)
    git(repo, "init", "--initial-branch=main")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Start")
    return repo


def outcomes(run):
    assert run.code == 0, run.out + run.err
    return {each["folder"]: each["outcome"] for each in run.json["pull_requests"]}


@pytest.fixture
def gitea():
    with Gitea() as gitea:
        yield gitea


def test_one_request_for_each_stack_on_a_real_gitea(gitea, clone, monkeypatch):
    gitea.call("POST", "/user/repos", name="infra", private=True, default_branch="main")
    url = f"{gitea.url}/{USER}/infra.git"
    signed_in = url.replace("//", f"//{USER}:{gitea.token}@")
    git(clone, "push", signed_in, "main")
    git(clone, "remote", "add", "origin", url)
    gitea.wait_for(f"/repos/{USER}/infra/pulls")
    set_variables(monkeypatch, {"GITHUB_API_URL": f"{gitea.url}/api/v1", "GITHUB_TOKEN": gitea.token})
    clone.write(".git/hooks/pre-push", f"#!/bin/sh\ntouch {clone.path}/ran\n").chmod(0o755)
    clone.write("app/terraform.tfvars", "work in progress {")
    clone.estate.tenant.add_principal(guid("maker"), "@everyone [x](y)")
    clone.estate.unmanaged("boss", role=OWNER, created_by=guid("maker"))
    clone.estate.unmanaged("reader", scope=OTHER)

    def work_tree():
        files = {name: data for name, data in clone.files().items() if not name.startswith(".git/")}
        return files, git(clone, "branch"), git(clone, "status", "--short")

    def pulls():
        listed = gitea.call("GET", f"/repos/{USER}/infra/pulls?state=open")
        return sorted(listed, key=lambda each: each["head"]["ref"])

    before = work_tree()
    assert outcomes(clone.adopt("--pull-request")) == {} and pulls() == []
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "opened", "other": "opened"}
    first, second = pulls()
    assert "Made by `@everyone` `[x](y`) on 2023-01-02 03:04 UTC. **It can grant roles**" in first["body"]
    assert "allows only reading" in second["body"]
    changed = gitea.call("GET", f"/repos/{USER}/infra/pulls/{first['number']}/files")
    assert sorted(each["filename"] for each in changed) == ["app/adopted_imports.tf", "app/terraform.tfvars"]

    gitea.call("PATCH", f"/repos/{USER}/infra/pulls/{first['number']}", body=f"{first['body']}\n\nMy note")
    clone.estate.unmanaged("later")
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "updated", "other": "unchanged"}
    assert [each["title"] for each in pulls()] == ["Adopt 2 role assignments in app", second["title"]]
    assert pulls()[0]["body"].endswith("My note") and pulls()[0]["body"].count("This brings") == 1
    assert work_tree() == before

    gitea.call("POST", f"/repos/{USER}/infra/contents/note.txt", branch=first["head"]["ref"], content="aGk=")
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "unchanged", "other": "unchanged"}
    clone.estate.unmanaged("latest")
    run = clone.adopt("--pull-request", "--yes")
    assert run.code == 3 and "someone has committed" in run.out and gitea.token not in run.out + run.err
    assert [each["folder"] for each in run.json["pull_requests"]] == ["other"]


@pytest.fixture(params=[forges.AzureRepos, forges.AzureReposByShortAddress, forges.GitLab])
def forge(request, clone, tmp_path, monkeypatch):
    forge = request.param(tmp_path)
    git(clone, "push", forge.bare, "main")
    git(clone, "remote", "add", "origin", forge.clone_url)
    # As a pipeline's checkout leaves it.
    git(clone, "config", f"http.{forge.clone_url}.extraheader", "Authorization: Basic b2xk")
    set_variables(monkeypatch, forge.environment)
    yield forge
    forge.server.close()


def test_a_second_run_updates_the_same_request_and_a_merge_is_followed_by_tidying(clone, forge):
    first = clone.estate.unmanaged("first")
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "opened"}
    for number in range(60):
        clone.estate.unmanaged(f"later{number}")
    run = clone.adopt("--pull-request", "--yes")
    assert outcomes(run) == {"app": "updated"}
    [request] = forge.requests
    assert request["title"] == "Adopt 61 role assignments in app"
    assert ("The files have" in request["description"]) is isinstance(forge, forges.AzureRepos)

    git(clone, "push", forge.bare, f"refs/remotes/origin/{run.json['pull_requests'][0]['branch']}:refs/heads/main")
    assert len(clone.adopt("--pull-request", "--yes").json["waiting"]) == 61
    clone.estate.tenant.revoke(first)
    clone.seed(key="first-reader", principal="first", name=first.rpartition("/")[2])
    assert outcomes(clone.adopt("--tidy", "--pull-request", "--yes")) == {"": "opened"}
    assert forge.requests[1]["title"] == "Remove 1 applied import"


def propose(clone, name, *arguments):
    [finding] = (each for each in clone.estate.scan().findings if each["principal_name"] == name)
    return clone.adopt(finding["id"], "--pull-request", "--yes", *arguments)


def on_branch(forge, *arguments):
    def run(*arguments):
        return subprocess.run(["git", "-C", forge.bare, *arguments], capture_output=True, text=True, check=True).stdout

    return run(*arguments, run("for-each-ref", "--format=%(refname)", "refs/heads/rbac-reconciler").strip())


@pytest.mark.parametrize("forge", [forges.GitLab], indirect=True)
def test_a_second_grant_joins_the_first_until_that_is_removed_in_azure(clone, forge):
    first, second, third = map(clone.estate.unmanaged, ("first", "second", "third"))
    assert outcomes(propose(clone, "first")) == {"app": "opened"}
    assert outcomes(propose(clone, "second")) == {"app": "updated"}
    assert outcomes(propose(clone, "first")) == {"app": "unchanged"}
    assert [each in on_branch(forge, "show") for each in (first, second, third)] == [True, True, False]
    assert forge.requests[0]["description"].count("**Reader** for") == 2
    clone.estate.tenant.revoke(first)
    assert outcomes(propose(clone, "third")) == {"app": "updated"}
    assert [each in on_branch(forge, "show") for each in (first, second, third)] == [False, True, True]


@pytest.mark.parametrize("forge", [forges.GitLab], indirect=True)
def test_a_grant_that_was_placed_by_hand_or_that_the_scan_does_not_see_is_not_dropped(clone, forge):
    elsewhere = f"{GROUP}-elsewhere"
    clone.estate.tenant.add_resource_group(elsewhere)
    first, second = clone.estate.unmanaged("first", scope=elsewhere), clone.estate.unmanaged("second")
    assert outcomes(propose(clone, "first", "--into", "app")) == {"app": "opened"}
    run = propose(clone, "second", "--scope", GROUP)
    assert run.code == 3 and "did not read" in run.out and first in on_branch(forge, "show")
    assert outcomes(propose(clone, "second")) == {"app": "updated"}
    assert first in on_branch(forge, "show") and second in on_branch(forge, "show")


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("forge", [forges.AzureRepos, forges.GitLab], indirect=True)
def test_a_request_that_a_person_closed_counts_as_no(clone, forge, deleted):
    estate, condition = clone.estate, {"condition": CONDITION, "condition_version": "2.0"}
    refused, widened = estate.unmanaged("refused"), estate.unmanaged("widened", **condition)
    [request] = clone.adopt("--pull-request", "--yes").json["pull_requests"]
    forge.close(forge.requests[0])
    if deleted:
        git(clone, "push", forge.bare, f":{request['branch']}")
    run = clone.adopt("--pull-request", "--yes")
    assert (outcomes(run), [each["why"] for each in run.json["passed_over"]]) == ({}, ["declined"] * 2)

    estate.tenant.revoke(widened)
    estate.tenant.assign(GROUP, READER, guid("widened"), name=widened.rpartition("/")[2])
    new = estate.unmanaged("new")
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "opened"}
    assert [each in on_branch(forge, "show") for each in (refused, widened, new)] == [False, True, True]
    assert outcomes(propose(clone, "refused")) == {"app": "updated"}
    assert outcomes(clone.adopt("--pull-request", "--yes")) == {"app": "unchanged"}


@pytest.mark.parametrize("forge", [forges.AzureRepos, forges.GitLab], indirect=True)
def test_a_request_drops_what_is_acknowledged_or_scheduled_and_is_closed_once_it_is_empty(clone, forge):
    estate = clone.estate
    first, second = estate.unmanaged("first"), estate.unmanaged("second")
    ids = {each["principal_name"]: each["id"] for each in estate.scan().findings}

    def nightly():
        return outcomes(clone.adopt("--pull-request", "--yes"))

    assert nightly() == {"app": "opened"}
    estate.run("ack", ids["first"], "--until", "3d", "--reason", "Asking")
    assert nightly() == {"app": "updated"}
    assert [each in on_branch(forge, "show") for each in (first, second)] == [False, True]
    estate.run("remove", ids["second"], "--after", "3d", "--reason", "INC-1", "--yes")
    assert "so --yes closes it" in clone.adopt("--pull-request").out
    assert (nightly(), nightly()) == ({"": "closed"}, {})

    # What is asked for in spite of its acknowledgement stays, and our own closing was nobody's no.
    assert outcomes(propose(clone, "first")) == {"app": "opened"}
    assert nightly() == {}
    estate.run("remove", ids["second"], "--cancel", "--yes")
    assert nightly() == {"app": "updated"}
    assert [each in on_branch(forge, "show") for each in (first, second)] == [True, True]


@pytest.mark.parametrize("forge", [forges.GitLab], indirect=True)
def test_a_teams_repository_needs_no_checkout_and_another_host_gets_no_token(clone, forge):
    stranger = LoopbackServer(lambda request: pytest.fail("it was asked"))
    teams = {"app": "git@127.0.0.1:group/team/infra.git", "other": f"{stranger.url}/org/infra.git"}
    clone.estate.configure(
        "".join(f'[[teams]]\nname = "{n}"\nstates = ["{n}*"]\nrepository = "{url}"\n' for n, url in teams.items())
    )
    clone.estate.unmanaged()
    run = clone.estate.json("adopt", "--pull-request", "--yes")
    stranger.close()
    assert (run.code, [each["outcome"] for each in run.json["pull_requests"]]) == (3, ["opened"])
    assert "not the server that the token is for" in run.json["gaps"][0]["reason"]
    assert outcomes(clone.estate.json("adopt", "--pull-request", "--yes", "--team", "app")) == {"app": "unchanged"}


@pytest.mark.parametrize("where", ["before", "within", "after", "instead"])
@pytest.mark.parametrize("forge", [forges.AzureRepos], indirect=True)
def test_a_persons_title_and_note_stay(clone, forge, where):
    note = "Agreed with Pat in CHG-4711."
    for name in ("first", "second", "third"):
        clone.estate.unmanaged(name)
    propose(clone, "first")
    [request] = forge.requests
    text = request["description"]
    edits = {"before": f"{note}\n{text}", "within": text.replace("\n- ", f"\n{note}\n- "), "after": f"{text}\n{note}"}
    request |= {"title": f"Draft: {request['title']}", "description": edits.get(where, note).replace("\n", "\r\n")}
    for name in ("second", "third"):
        assert outcomes(propose(clone, name)) == {"app": "updated"}
    assert request["title"] == "Draft: Adopt 3 role assignments in app"
    assert [request["description"].count(each) for each in (note, "for second", "for third")] == [1, 1, 1]


@pytest.mark.parametrize("how", [("--allow-empty",), ("--amend", "--no-edit", "--signoff")])
@pytest.mark.parametrize("forge", [forges.GitLab], indirect=True)
def test_a_persons_commit_stays_and_stops_nothing_once_it_is_merged(clone, forge, how):
    clone.estate.unmanaged("first"), clone.estate.unmanaged("second")
    branch = propose(clone, "first").json["pull_requests"][0]["branch"]
    git(clone, "switch", branch)
    git(clone, "commit", *how, *(() if "--amend" in how else ("-m", "Mine")))
    git(clone, "push", "--force", forge.bare, branch)
    run = propose(clone, "second")
    assert run.code == 3 and on_branch(forge, "rev-parse") == git(clone, "rev-parse", "HEAD")
    git(clone, "push", forge.bare, "HEAD:main")
    assert outcomes(propose(clone, "second")) == {"app": "updated"}


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("git@github.com:org/infra.git", "https://api.github.com/repos/org/infra/pulls"),
        ("https://user:secret@github.com/org/infra", "https://api.github.com/repos/org/infra/pulls"),
        ("ssh://git@gitlab.com/a/b/c.git", "https://gitlab.com/api/v4/projects/a%2Fb%2Fc/merge_requests"),
        ("git@ssh.dev.azure.com:v3/org/p/r", "https://dev.azure.com/org/p/_apis/git/repositories/r/pullrequests"),
        ("https://org@dev.azure.com/org/p/_git/r", "https://dev.azure.com/org/p/_apis/git/repositories/r/pullrequests"),
        ("https://example.com/org/infra.git", None),
        ("https://github.com.example.com/org/_git/infra", None),
    ],
)
def test_a_token_goes_only_to_its_own_host(url, api):
    environment = dict.fromkeys(("GITHUB_TOKEN", "GITLAB_TOKEN", "SYSTEM_ACCESSTOKEN"), "made-up")
    environment["GITHUB_API_URL"] = "https://api.github.com"
    if api is None:
        with pytest.raises(InputError, match="is not GitHub"):
            forge_for(remote_of(url), environment)
    else:
        assert forge_for(remote_of(url), environment).collection == api


@pytest.mark.parametrize(
    ("url", "project"),
    [
        ("https://org@dev.azure.com/org/_git/r", "https://dev.azure.com/org/r"),
        ("https://dev.azure.com/org/_git/_optimized/r", "https://dev.azure.com/org/r"),
        ("https://dev.azure.com/org/r/_git/r", "https://dev.azure.com/org/r"),
        ("https://org.visualstudio.com/_git/r", "https://org.visualstudio.com/r"),
        ("https://org.visualstudio.com/p/_git/r", "https://org.visualstudio.com/p"),
        ("https://org.visualstudio.com/DefaultCollection/_git/r/", "https://org.visualstudio.com/DefaultCollection/r"),
        ("https://org.visualstudio.com/DefaultCollection/p/_git/r", "https://org.visualstudio.com/DefaultCollection/p"),
        ("https://server.example/TFS/Main/_git/r", "https://server.example/TFS/Main/r"),
        ("https://server.example/tfs/Other/_git/r", "https://server.example/tfs/Other/r"),
        ("ssh://server.example:22/tfs/Main/_git/r", "https://server.example/tfs/Main/r"),
        ("https://server.example/tfs/Main/p/_git/r", "https://server.example/tfs/Main/p"),
    ],
)
def test_an_azure_repos_address_without_a_project_means_the_one_of_the_repositorys_name(url, project):
    environment = {"SYSTEM_ACCESSTOKEN": "made-up", "SYSTEM_COLLECTIONURI": "https://server.example/tfs/Main/"}
    if "server.example" not in url:
        del environment["SYSTEM_COLLECTIONURI"]
    assert forge_for(remote_of(url), environment).collection == f"{project}/_apis/git/repositories/r/pullrequests"


def test_the_scheduled_workflow_is_valid(actionlint):
    result = subprocess.run([actionlint, REPOSITORY / "examples" / "adopt.yml"], capture_output=True, check=False)
    assert result.returncode == 0, result.stdout
