"""Three teams stay at zero for three months, with their pull requests on a real Gitea."""

import re
import time
from datetime import timedelta
from functools import partial

import pytest
import requests

from reconciler.setup import wiring
from tests.adopt.conftest import Repo
from tests.adopt.styles import FLAT, FLAT_VALUES
from tests.adopt.test_pull_requests import git, gitea  # noqa: F401
from tests.changes.bench import Bench
from tests.conftest import set_variables
from tests.harness.gitea import USER
from tests.harness.stopping import HANG_SECONDS
from tests.standin import SUBSCRIPTION_SCOPE
from tests.support import guid
from tests.support.cards import text_of

REPOSITORIES = {"platform": "infra", "data": "infra", "payments": "shop"}
PEOPLE = {
    "platform": {"auditor", "leaver"},
    "data": {"analyst", "consultant", "intern"},
    "payments": {"responder", "tester", "checkout"},
}


def group_of(team):
    return f"{SUBSCRIPTION_SCOPE}/resourceGroups/rg-{team}"


class Company:
    def __init__(self, bench, forge, folder):
        self.bench, self.estate, self.forge, self.day = bench, bench.estate, forge, 0
        self.repos = {name: Repo(self.estate, folder / name) for name in set(REPOSITORIES.values())}
        self.grants = {}
        for team, name in REPOSITORIES.items():
            self.estate.tenant.add_resource_group(group_of(team))
            values = FLAT_VALUES.replace("@group@", group_of(team)).replace("@team@", guid(team))
            self.repos[name].stack(FLAT, team, tfvars=values)
            self.repos[name].seed(key="team-reader", state=team, scope=group_of(team), principal=team)
        for name, repo in self.repos.items():
            forge.call("POST", "/user/repos", name=name, private=True, default_branch="main")
            for command in (("init", "--initial-branch=main"), ("add", "."), ("commit", "-m", "Start")):
                git(repo, *command)
            git(repo, "push", self.signed_in(name), "main")
            forge.wait_for(f"/repos/{USER}/{name}/pulls")

    def signed_in(self, name):
        return f"{self.forge.url}/{USER}/{name}.git".replace("//", f"//{USER}:{self.forge.token}@")

    def grant(self, person, **options):
        [team] = (team for team, people in PEOPLE.items() if person in people)
        made = self.estate.now() - timedelta(hours=2)
        self.grants[person] = self.estate.unmanaged(person, scope=group_of(team), created_on=made, **options)

    def decide(self, command, person, *arguments):
        run = self.estate.run(command, self.bench.found(self.grants[person]), *arguments)
        assert run.code == 0, run.out + run.err

    def until(self, day):
        """The app's timers run each day, and the workflow each night. Gives what that did with pull requests."""
        done = []
        while self.day < day:
            self.day += 1
            self.bench.wait(days=1)
            self.bench.scan()
            self.bench.remediate()
            self.bench.notify()
            done += (each for each in self.workflow() if not each.startswith("unchanged"))
        return done

    def workflow(self, *arguments):
        run = self.estate.json("adopt", "--pull-request", "--yes", *arguments)
        assert run.code == 0, (self.day, run.out, run.err)
        return sorted(f"{each['outcome']} {each['folder']}".strip() for each in run.json["pull_requests"])

    def request_of(self, team):
        pulls = f"/repos/{USER}/{REPOSITORIES[team]}/pulls"
        [found] = (each for each in self.forge.call("GET", f"{pulls}?state=open") if team in each["head"]["ref"])
        return f"{pulls}/{found['number']}", found["head"]["ref"]

    def close(self, team):
        path, branch = self.request_of(team)
        self.forge.call("PATCH", path, state="closed")
        self.forge.call("DELETE", f"/repos/{USER}/{REPOSITORIES[team]}/branches/{branch}")

    def merge_and_apply(self, team):
        """Gives the people whose grants the merged code imports."""
        (path, _), deadline = self.request_of(team), time.monotonic() + HANG_SECONDS
        while True:
            try:
                self.forge.call("POST", f"{path}/merge", Do="squash", delete_branch_after_merge=True)
                break
            except requests.HTTPError:
                # Gitea first works out whether it can be merged.
                assert time.monotonic() < deadline
                time.sleep(0.2)
        repo = self.repos[REPOSITORIES[team]]
        git(repo, "pull", self.signed_in(REPOSITORIES[team]), "main")
        imports = dict(re.findall(r'to += .*\["(.+)"\]\s+id += "(.+)"', repo.read(f"{team}/adopted_imports.tf")))
        people = {grant: person for person, grant in self.grants.items()}
        for key, grant in imports.items():
            self.estate.tenant.revoke(grant)
            repo.seed(key=key, state=team, scope=group_of(team), principal=people[grant], name=grant.split("/")[-1])
        return sorted(people[each] for each in imports.values())


@pytest.fixture
def company(estate, standin, gitea, tmp_path, monkeypatch):  # noqa: F811
    written = {"platform": f"{gitea.url}/{USER}/infra.git", "data": f"git@127.0.0.1:{USER}/infra.git"}
    teams = "".join(
        f'[[teams]]\nname = "{team}"\nstates = ["{team}*"]\nwebhook_env = "{team.upper()}_WEBHOOK"\n'
        f'repository = "{written.get(team, f"{USER}/shop")}"\n'
        for team in PEOPLE
    )
    bench = Bench(estate, standin)
    bench.configure(top=teams, remove=["scheduled", "orphaned"])
    variables = {f"{team.upper()}_WEBHOOK": standin.webhook_of(team) for team in PEOPLE}
    variables |= {"GITHUB_API_URL": f"{gitea.url}/api/v1", "GITHUB_TOKEN": gitea.token}
    set_variables(monkeypatch, variables | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"})
    # The command line gets the moving clock too.
    monkeypatch.setattr(wiring, "Wiring", partial(wiring.Wiring, clock=estate.now))
    return Company(bench, gitea, tmp_path)


def test_three_teams_stay_at_zero(company, estate, standin, teams):
    def heard(team):
        return "\n".join(map(text_of, standin.cards_of[team]))

    def is_live(person):
        return estate.tenant.get(company.grants[person]) is not None

    for person in ("auditor", "analyst", "consultant", "checkout"):
        company.grant(person)
    company.decide("exempt", "consultant", "--reason", "Migration", "--until", "45d")
    assert company.until(2) == ["opened data", "opened payments", "opened platform"]
    assert [company.merge_and_apply(team) for team in PEOPLE] == [["auditor"], ["analyst"], ["checkout"]]

    # An incident. Its grant is never proposed, and ends on its day.
    assert company.until(10) == []
    company.grant("responder", description=f"INC-9001 remove-after: {estate.now() + timedelta(days=4):%Y-%m-%d}")
    assert (company.until(13), is_live("responder")) == ([], True)
    assert (company.until(17), is_live("responder")) == ([], False)

    # A team says no, and later sets an end for the grant.
    company.grant("tester")
    assert company.until(18) == ["opened payments"]
    company.close("payments")
    assert (company.until(25), company.bench.found(company.grants["tester"]) in estate.wiring().store.kept.read()) == (
        [],
        False,
    )
    company.decide("remove", "tester", "--after", "3d", "--reason", "Refused", "--yes")
    assert (company.until(30), is_live("tester"), "expires soon" in heard("data")) == ([], False, False)

    assert company.until(35) == []
    assert sum("expires soon" in text_of(card) for card in standin.cards_of["data"]) == 1
    assert estate.run("exemptions", "renew", "--expiring", "--until", "30d", "--yes").code == 0

    # Someone leaves while their grant waits for a review.
    company.grant("leaver")
    assert company.until(40) == ["opened platform"]
    estate.tenant.delete_principal(guid("leaver"))
    assert company.until(41) == ["closed"]
    assert is_live("leaver")

    # The exemption runs out, and its grant goes into the code with a newer one.
    assert company.until(68) == ["opened data"]
    assert not is_live("leaver")
    company.grant("intern")
    assert company.until(69) == ["updated data"]
    assert company.merge_and_apply("data") == ["analyst", "consultant", "intern"]
    assert estate.run("exemptions", "prune", "--yes").code == 0
    assert company.until(91) == []
    assert company.workflow("--tidy") == ["opened", "opened"]

    run = estate.scan()
    assert (run.code, run.findings) == (0, [])
    everyone = set().union(*PEOPLE.values())
    assert {team: {each for each in everyone if each in heard(team)} for team in PEOPLE} == PEOPLE
    assert [text for text in map(text_of, teams) if any(each in text for each in everyone)] == []
