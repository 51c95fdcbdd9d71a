"""Seeded histories of grants, decisions and mishaps, judged after every step by a plain record of the world.

MODEL_SEEDS=100-140 runs other seeds, and MODEL_STEPS makes each history longer. A failure prints its moves.
"""

import dataclasses
import json
import os
import random
import shutil
from collections import Counter
from datetime import timedelta

import pytest

from tests.standin import ACR_PULL, CONTRIBUTOR, OWNER, READER, SUBSCRIPTION_SCOPE
from tests.support import claim, cli, guid, state
from tests.support.cards import text_of
from tests.triage.world import Grant, World

FIRST, _, LAST = os.environ.get("MODEL_SEEDS", "0-5").partition("-")
STEPS = int(os.environ.get("MODEL_STEPS", "25"))

TOP, LEFT, RIGHT, ELSEWHERE = (
    f"/providers/Microsoft.Management/managementGroups/{name}" for name in ("top", "left", "right", "elsewhere")
)
SUBSCRIPTIONS = (SUBSCRIPTION_SCOPE, f"/subscriptions/{guid('second')}")
GROUPS = tuple(f"{each}/resourceGroups/rg-app" for each in SUBSCRIPTIONS)
CONDITIONS = [f"@Resource[Microsoft.Storage/storageAccounts:name] StringEquals '{each}'" for each in "abc"]
CUSTOM_ROLES = {guid(name): name for name in ("Deployer", "Backdoor Scanner Operator")}

# With their weights. A quiet move does not scan, so the next move may rest on findings that are out of date.
QUIET_MOVES = {
    "grant": 5,
    "cover": 3,
    "widen": 7,
    "narrow": 1,
    "remake": 5,
    "revoke": 1,
    "apply": 2,
    "let_go": 1,
    "move_subscription": 3,
    "lose_or_regain_source": 2,
    "copy_state": 1,
    "ack": 3,
    "exempt": 4,
    "exempt_scope": 1,
    "schedule": 5,
    "cancel": 2,
    "describe": 3,
    "wait": 5,
}
MOVES = QUIET_MOVES | {"baseline": 6, "adopt": 4, "scan_export": 3, "remove": 8, "remediate": 8}


class History:
    """Makes each move in the tenant and in the record. A move that has nothing to act on gives None."""

    def __init__(self, seed, estate, cards):
        self.random = random.Random(seed)
        self.estate, self.tenant, self.cards = estate, estate.tenant, cards
        self.home = estate.folder.parent
        self.clock = estate.now().replace(microsecond=0) - timedelta(days=3)
        self.count = 0
        self.cards_read = 0
        # By finding id, as of the last scan: its kind, its grant and that grant's terms.
        self.shown = {}
        self.exports = []
        # By grant: the date in its description, until a complete scan has shown it.
        self.newly_described = {}

        parents = {LEFT: TOP, RIGHT: TOP, SUBSCRIPTIONS[0]: LEFT, SUBSCRIPTIONS[1]: RIGHT}
        asked = [TOP] if seed % 2 else list(SUBSCRIPTIONS)
        self.world = World(parents | dict(zip(GROUPS, SUBSCRIPTIONS, strict=True)), asked, {OWNER})
        for group in (TOP, LEFT, RIGHT, ELSEWHERE):
            self.tenant.add_management_group(group, parents.get(group))
        for subscription, group in zip(SUBSCRIPTIONS, GROUPS, strict=True):
            self.tenant.add_subscription(subscription, parents[subscription])
            self.tenant.add_resource_group(group)
        for role, name in CUSTOM_ROLES.items():
            self.tenant.add_role(role, name, ["Microsoft.Web/*"])

        self.files = {"app": estate.folder / "app.tfstate", "net": self.home / "network" / "net.tfstate"}
        self.files["net"].parent.mkdir()
        self.resources, self.serials, self.lineages = {}, Counter(app=1), {}
        self.is_lost = False
        for name, group in zip(self.files, GROUPS, strict=True):
            self.resources[name], self.world.states[name], self.lineages[name] = {}, {}, guid(name)
            self.hold(self.made(Grant(group, ACR_PULL, estate.principal(name), "standing")), name)
        estate.config.write_text(f"""scopes = {json.dumps(asked)}
store = {json.dumps(str(estate.store))}
settle = "0"
[states]
sources = {json.dumps([str(each.parent) for each in self.files.values()])}
[changes]
grace = "0"
cover_age = "0"
[changes.remove]
kinds = ["redundant", "replaced", "scheduled"]
scopes = ["{TOP}"]
""")
        self.laptop = shutil.copy(estate.config, self.home / "laptop.toml")
        self.baseline_file = self.home / "baseline.json"

    def run(self, steps):
        self.baseline()
        for move in ("grant", "grant", "cover"):
            self.make({move: 1})
        self.check()
        for _ in range(steps):
            for _ in range(self.random.randrange(3)):
                self.make(QUIET_MOVES)
            self.make(MOVES)
            self.check()
        if self.is_lost:
            self.make({"lose_or_regain_source": 1})
            self.check()
        # Whatever is still scheduled gets its reminder, and falls due.
        for _ in range(3):
            self.notify()
            self.make({"wait": 1})
        self.make({"remediate": 1})
        self.check()
        print("remove all:", self.removing(list(self.shown)))

    def make(self, moves):
        done = None
        while done is None:
            [move] = self.random.choices(list(moves), list(moves.values()))
            done = getattr(self, move)()
        print(f"{move}: {done}")

    def check(self):
        run = self.scan("--baseline", self.baseline_file)
        print(f"  scan: exit {run.code}, {run.kinds}")
        failing = self.world.must_fail_the_scan()
        assert not (run.code == 0 and failing), f"exit 0 in spite of {failing}"
        # One finding must not stand in for another that is hidden.
        new = {self.shown[key][1] for key in run.json["baseline"]["new"] if key in self.shown}
        hidden = [each for each in failing if each not in new]
        assert run.code == 3 or not hidden, f"not reported as new: {hidden}"

        self.notify()
        assert not self.world.untold(), f"on no card: {self.world.untold()}"

    # Azure

    def grant(self):
        scope = self.random.choice([*GROUPS, *GROUPS, *SUBSCRIPTIONS, LEFT, TOP])
        role = self.random.choice([OWNER, OWNER, OWNER, CONTRIBUTOR, *CUSTOM_ROLES])
        form = self.random.choice(["standing"] * 4 + ["time-bound", "eligible"])
        grant = Grant(scope, role, self.principal(), form, condition=self.random.choice([None, *CONDITIONS]))
        if form != "standing":
            grant.ends = self.clock + timedelta(days=self.random.choice([20, 200]))
        self.made(grant)
        owner = self.random.choice([None] * 5 + ["state", "stack"]) if form == "standing" else None
        if owner == "state":
            self.hold(grant)
        elif owner == "stack":
            self.tenant.add_stack(scope, f"stack{self.count}", [grant.id])
            self.world.in_stacks.add(grant.id)
        return self.named(grant, owner)

    def cover(self):
        """A redundant grant, which is what `remediate` removes."""
        role, group = self.random.choice([READER, READER, OWNER, *CUSTOM_ROLES]), self.random.choice(GROUPS)
        principal, condition = self.principal(), self.random.choice([None, CONDITIONS[0]])
        self.hold(self.made(Grant(self.world.parents[group], role, principal, "standing", condition=condition)))
        return self.named(self.made(Grant(group, role, principal, "standing", condition=condition)))

    def widen(self):
        if not (grant := self.pick(self.world.live)):
            return None
        if grant.role in CUSTOM_ROLES and grant.role not in self.world.granting_roles:
            self.tenant.add_role(grant.role, CUSTOM_ROLES[grant.role], ["*"])
            self.world.granting_roles.add(grant.role)
            return self.named(grant, "its role can grant roles")
        if grant.ends and self.random.random() < 0.6:
            return self.edit(grant, ends=grant.ends + timedelta(days=100))
        if grant.form == "eligible" and self.random.random() < 0.5:
            standing = Grant(grant.scope, grant.role, grant.principal, "standing")
            is_free = not any(each.principal == grant.principal for each in self.world.grants if each is not grant)
            return self.named(self.made(standing), "standing too") if is_free else None
        others = [each for each in (None, None, *CONDITIONS) if each != grant.condition]
        return self.edit(grant, condition=self.random.choice(others)) if grant.condition else None

    def narrow(self):
        grant = self.pick([each for each in self.world.live if not each.condition])
        return grant and self.edit(grant, condition=self.random.choice(CONDITIONS))

    def revoke(self):
        if grant := self.pick(self.world.live):
            self.tenant.revoke(grant.id)
            grant.id = None
        return grant and self.named(grant)

    def remake(self):
        if not (grant := self.pick(self.world.grants)):
            return None
        if grant.id:
            self.tenant.revoke(grant.id)
        name = grant.last_id.rpartition("/")[2] if grant.last_id and self.random.random() < 0.5 else None
        return self.named(self.made(grant, name), "same name" if name else "new name")

    def move_subscription(self):
        subscription = self.random.choice(SUBSCRIPTIONS)
        parent = self.random.choice([LEFT, LEFT, RIGHT, RIGHT, TOP, ELSEWHERE])
        self.tenant.add_subscription(subscription, parent)
        self.world.parents[subscription] = parent
        return f"{subscription} to {parent}"

    # Terraform

    def apply(self):
        """Imports what was adopted, if anything was."""
        free = [each for each in self.world.live if each.form == "standing" and not self.is_in_code(each)]
        if grant := self.pick([each for each in free if each.is_adopted] or free):
            self.hold(grant)
            grant.is_adopted = False
        return grant and self.named(grant)

    def let_go(self):
        name = self.writable_state()
        if len(self.resources[name]) < 2:
            return None
        address = self.random.choice(list(self.resources[name])[1:])
        del self.resources[name][address], self.world.states[name][address]
        self.save(name)
        return f"{address} of {name}"

    def lose_or_regain_source(self):
        file = self.files["net"]
        self.is_lost = not self.is_lost
        if not self.is_lost:
            file.parent.mkdir(exist_ok=True)
            self.save("net")
            return "regained"
        how = self.random.choice(["no folder", "no file", "cut short", "no state in it"])
        if how == "no folder":
            shutil.rmtree(file.parent)
        elif how == "no file":
            file.unlink()
        else:
            file.write_text(file.read_text()[:200] if how == "cut short" else '{"format_version":"1.0"}')
        return how

    def copy_state(self):
        name = self.writable_state()
        if name != "app" or "half" in self.files or len(self.resources[name]) < 2 or self.random.random() < 0.5:
            shutil.copy(self.files[name], f"{self.files[name]}.backup")
            self.save(name)
            return f"a backup of {name}"
        moved = list(self.resources[name])[1::2]
        self.files["half"], self.lineages["half"] = self.files[name].with_name("half.tfstate"), self.lineages[name]
        for held in (self.resources, self.world.states):
            held["half"] = {address: held[name].pop(address) for address in moved}
        self.serials["half"] = self.serials[name] + self.random.choice([-1, 0, 1])
        self.save(name)
        self.save("half")
        return f"{moved} split off"

    # People

    def baseline(self):
        run = self.scan("--write-baseline", self.baseline_file)
        if run.code != 3:
            accepted = {grant: terms for _, grant, terms in self.shown.values()}
            for grant in self.world.grants:
                grant.in_baseline = accepted.get(grant, None if self.world.is_asked(grant) else grant.in_baseline)
        return f"exit {run.code}"

    def ack(self):
        if not (finding := self.pick_finding()):
            return None
        _, grant, terms = self.shown[finding]
        if self.estate.run("ack", finding, "--until", "90d", "--reason", "agreed").code != 0:
            return None
        grant.acknowledged = terms
        return self.named(grant)

    def schedule(self):
        if not (finding := self.pick_finding()):
            return None
        _, grant, terms = self.shown[finding]
        hours, now = self.random.choice([1, 1, 30]), self.estate.now()
        if self.estate.run("remove", finding, "--after", f"{hours}h", "--reason", "INC-1", "--yes").code != 0:
            return None
        grant.due, grant.scheduled = now + timedelta(hours=hours), terms
        return self.named(grant, f"{hours}h")

    def cancel(self):
        scheduled = [key for key, (_, grant, _) in self.shown.items() if grant.due]
        if not scheduled or self.estate.run("remove", key := self.random.choice(scheduled), "--cancel", "--yes").code:
            return None
        grant = self.shown[key][1]
        # A date that no scan has seen yet cannot be cancelled.
        grant.due = grant.due if grant in self.newly_described else None
        return self.named(grant)

    def describe(self):
        if not (grant := self.pick([each for each in self.world.live if each.form == "standing"])):
            return None
        due = self.estate.now().replace(microsecond=0) + timedelta(hours=self.random.choice([1, 30]))
        self.tenant.edit(grant.id, description=f"INC-2 remove-after: {due.isoformat()}")
        self.newly_described[grant] = grant.due = due
        grant.scheduled = self.world.terms(grant)
        return self.named(grant, due)

    def wait(self):
        self.estate.ahead += timedelta(hours=13)
        return "13h"

    def exempt(self):
        if not (finding := self.pick_finding()):
            return None
        _, grant, terms = self.shown[finding]
        settings = self.random.choice([self.estate.config, self.estate.config, self.laptop])
        if cli("exempt", finding, "--reason", "agreed", "--config", settings).code != 0:
            return None
        grant.exempted.append(terms)
        return self.named(grant, settings.name)

    def exempt_scope(self):
        if self.world.exempt_scopes:
            return None
        scope = self.random.choice([LEFT, LEFT, RIGHT, ELSEWHERE, SUBSCRIPTIONS[1], GROUPS[0]])
        settings = self.random.choice([self.estate.config, self.laptop])
        assert cli("exempt", "--scope", scope, "--reason", "a sandbox", "--config", settings).code == 0
        self.world.exempt_scopes.append(scope)
        return f"{scope} in {settings.name}"

    def adopt(self):
        if not (finding := self.pick_finding()):
            return None
        grant, repo = self.shown[finding][1], self.home / f"repo{self.next()}"
        repo.mkdir()
        code = "".join(f'resource "azurerm_role_assignment" "{each}" {{}}\n' for each in self.resources["app"])
        (repo / "main.tf").write_text(code)
        cli("adopt", finding, "--repo", repo, "--into", repo, "--yes", "--config", self.laptop)
        is_written = any("import {" in each.read_text() for each in repo.glob("*.tf"))
        grant.is_adopted |= is_written
        return self.named(grant, "written" if is_written else "left out")

    def scan_export(self):
        """What it says is about the files. What matters is what it leaves in the store."""
        file = self.home / "export.json"
        file.write_text(self.random.choice(self.exports))
        code = self.estate.scan("--live", file).code
        assert code != 2
        self.notify()
        return f"exit {code}"

    def remove(self):
        chosen = [key for key, (_, grant, _) in self.shown.items() if self.world.why_kept(grant, unattended=False)]
        finding = self.pick_finding()
        return finding and self.removing(sorted({finding, *self.random.sample(chosen, min(len(chosen), 2))}))

    def remediate(self):
        # The first run plans, the card gives notice, and the second run removes.
        gone = self.changing("remediate")
        self.notify()
        return f"deleted {gone + self.changing('remediate')}"

    # What the moves share

    def removing(self, findings):
        # A hand-over would wait for an apply.
        findings = [each for each in findings if self.shown[each][0] != "blocks-create"]
        findings = sorted({each["id"] for each in self.estate.records()}.intersection(findings))
        return f"deleted {self.changing('remove', *findings)}" if findings else None

    def changing(self, command, *findings):
        run = self.estate.json(command, *findings, "--yes")
        assert run.code != 2, run.err
        gone = [each for each in self.world.live if each.form != "eligible" and not self.tenant.get(each.id)]
        for grant in gone:
            kept = self.world.why_kept(grant, unattended=command == "remediate")
            assert not kept, f"`{command}` deleted {self.named(grant)}, although {kept}"
            if command == "remediate" and self.kind_removed(run, grant) not in ("redundant", "replaced"):
                is_asked = grant in self.newly_described and self.newly_described[grant] <= self.estate.now()
                assert is_asked or self.world.is_due(grant, self.estate.now()), f"{self.named(grant)} was not due"
            swapped_in = self.tenant.holder(grant.scope, grant.role, grant.principal)
            grant.id, grant.is_adopted = swapped_in and swapped_in["id"], False
            if swapped_in:
                # It is dated later than this history's clock, so its name is not used again.
                grant.made, grant.last_id = self.estate.now(), None
        return [self.named(each) for each in gone]

    def kind_removed(self, run, grant):
        done = (each for each in run.json["outcomes"] if each["stage"] == "done")
        return next(each["kind"] for each in done if each["assignment_id"].lower() == grant.id.lower())

    def scan(self, *arguments):
        run = self.estate.scan(*arguments)
        by_id = {each.id.lower(): each for each in self.world.live}
        found = ((each, by_id.get((each["assignment_id"] or "").lower())) for each in run.findings)
        self.shown = {each["id"]: (each["kind"], grant, self.world.terms(grant)) for each, grant in found if grant}
        for _, grant, terms in self.shown.values() if run.code != 3 else ():
            if grant in self.newly_described:
                grant.due, grant.scheduled = self.newly_described.pop(grant), terms
            elif grant.scheduled != terms:
                grant.due = None
        self.exports.append(json.dumps({"value": self.tenant.rows()}))
        return run

    def notify(self):
        assert self.estate.run("notify").code == 0
        text = "\n".join(map(text_of, self.cards[self.cards_read :])).lower()
        self.cards_read = len(self.cards)
        for grant in self.world.live:
            if grant.id.lower() in text or any(
                key in text for key, (_, each, _) in self.shown.items() if each is grant
            ):
                grant.told.append(self.world.terms(grant))

    def made(self, grant, name=None):
        self.clock += timedelta(minutes=5)
        name, what = name or guid(f"assignment {self.next()}"), (grant.scope, grant.role, grant.principal)
        if grant.form == "standing":
            grant.id = self.tenant.assign(*what, name=name, condition=grant.condition, created_on=self.clock)
        else:
            kind = "Eligibility" if grant.form == "eligible" else "Assignment"
            terms = {"start": self.clock, "end": grant.ends, "condition": grant.condition}
            schedule = self.tenant.add_schedule(kind, *what, name=name if grant.form == "eligible" else None, **terms)
            grant.id = schedule.id if grant.form == "eligible" else schedule.assignment_id
        grant.made, grant.last_id = self.clock, grant.id
        if grant not in self.world.grants:
            self.world.grants.append(grant)
        return grant

    def edit(self, grant, **changes):
        vars(grant).update(changes)
        linked = {}
        if grant.form != "standing":
            schedules = self.tenant.schedules["Eligibility" if grant.form == "eligible" else "Assignment"]
            [before] = schedules.holding(grant.scope, grant.role, grant.principal)
            linked["schedule"] = dataclasses.replace(before, end=grant.ends, condition=grant.condition)
            schedules.put(linked["schedule"])
        if grant.form != "eligible":
            self.tenant.edit(grant.id, condition=grant.condition, **linked)
        return self.named(grant, changes)

    def hold(self, grant, name=None):
        name, address = name or self.writable_state(), f"g{self.next()}"
        self.resources[name][address] = claim(address, self.tenant.get(grant.id))
        self.world.states[name][address] = (grant.id, grant.condition)
        self.save(name)

    def save(self, name):
        self.serials[name] += 1
        content = state(*self.resources[name].values(), lineage=self.lineages[name], serial=self.serials[name])
        self.files[name].write_text(json.dumps(content))

    def writable_state(self):
        return self.random.choice([each for each in self.files if each != "net" or not self.is_lost])

    def is_in_code(self, grant):
        held = (each["instances"][0]["attributes"] for state in self.resources.values() for each in state.values())
        return any((each["scope"], each["principal_id"]) == (grant.scope, grant.principal) for each in held)

    def principal(self):
        return self.estate.principal(f"p{self.next()}", self.random.choice(["User", "Group", "ServicePrincipal"]))

    def pick(self, grants):
        """Mostly one that a person has decided about, as that is where a decision can be outgrown."""
        grants = [each for each in grants if each.role != ACR_PULL]
        weights = [1 + 2 * any((g.exempted, g.acknowledged, g.in_baseline, g.is_adopted)) for g in grants]
        return self.random.choices(grants, weights)[0] if grants else None

    def pick_finding(self):
        by_grant = {grant: key for key, (_, grant, _) in self.shown.items()}
        return by_grant.get(self.pick([each for each in self.world.grants if each in by_grant]))

    def next(self):
        self.count += 1
        return self.count

    def named(self, grant, remark=None):
        role, place = self.tenant.roles[grant.role].name, grant.scope.rpartition("/")[2][:8]
        return f"#{self.world.grants.index(grant)} {grant.form} {role} on {place}" + (f", {remark}" if remark else "")


@pytest.mark.parametrize(
    "seed",
    [int(FIRST), *(pytest.param(n, marks=pytest.mark.slow) for n in range(int(FIRST) + 1, int(LAST or FIRST) + 1))],
)
def test_nothing_is_hidden_untold_or_deleted_against_a_decision(seed, estate, teams):
    History(seed, estate, teams).run(STEPS)
