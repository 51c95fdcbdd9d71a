"""From an event to its card, with no timer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import pytest

from reconciler.functions.host import current_wiring
from reconciler.model.jobs import Turn, Write
from reconciler.scan import turns
from reconciler.transport.clock import ServiceClock
from tests.changes.bench import CONDITION, ONE_ASSIGNMENT
from tests.harness import delete_event, write_event
from tests.harness.events import AZURE_CLI, PORTAL, POWERSHELL, resource_event
from tests.roles.roles import ACTIONS, GRANT, ROLE, Operator
from tests.standin import CONTRIBUTOR, OWNER, PIM_IDENTITY, READER, SUBSCRIPTION_SCOPE
from tests.support import GROUP, RESOURCE, claim, guid
from tests.support.cards import text_of


@pytest.fixture
def app(deployed, teams, monkeypatch):
    """The app after its first scan. Its clock and Azure's move together, by `later`."""
    estate = deployed.estate
    estate.tenant.now = estate.now
    monkeypatch.setattr(ServiceClock, "__call__", lambda _: estate.now())
    estate.manage("base", GROUP, CONTRIBUTOR, estate.principal("base"))
    deployed.full_scan()
    return deployed


def grant(app, name="guest", role=READER, scope=GROUP, **options):
    principal = app.estate.principal(name, "User")
    return app.estate.tenant.assign(scope, role, principal, created_on=app.estate.now(), **options)


def later(app, **duration):
    """Runs what the queue has for that time."""
    app.estate.ahead += timedelta(**duration)
    app.work(max_delay=timedelta(**duration).total_seconds(), rounds=1)


def told(cards):
    return "\n".join(map(text_of, cards))


@pytest.mark.parametrize("client", [PORTAL, POWERSHELL.upper()])
def test_a_grant_by_hand_is_told_by_the_event_s_own_function_and_only_once(app, teams, standin, client):
    made = grant(app, role=OWNER)
    standin.requests.clear()
    app.event(write_event(made, client=client))
    assert "guest got Owner on resource group rg-app" in told(teams)
    assert not [path for _, path, _ in standin.requests if "/deployments" in path]
    app.event(write_event(made, client=client))
    app.full_scan()
    later(app, minutes=6)
    app.timer("notify_timer")
    assert (len(teams), app.findings()[0]["protected"]) == (1, None)


def test_it_is_judged_by_the_same_rules(app, teams):
    estate = app.estate
    estate.manage("wide", GROUP, READER, estate.principal("covered", "User"))
    estate.tenant.revoke(estate.manage("lost", GROUP, READER, estate.principal("twin", "User")))
    estate.tenant.add_members(admins := estate.principal("admins", "Group"), estate.principal("member", "User"))
    estate.tenant.make_eligible(SUBSCRIPTION_SCOPE, READER, admins)
    estate.configure(f'[[exemptions]]\nprincipal = "{guid("exempt")}"\nreason = "agreed"')
    current_wiring(fresh_settings=True)
    for name, scope in {"covered": RESOURCE, "twin": GROUP, "member": GROUP, "exempt": GROUP}.items():
        app.event(write_event(grant(app, name, scope=scope), client=PORTAL))
    early = {each["id"]: each["kind"] for each in app.findings()}
    assert sorted(early.values()) == ["bypasses-pim", "redundant", "replaced"]
    later(app, minutes=6)
    assert early.items() <= {each["id"]: each["kind"] for each in app.findings()}.items()


def test_nothing_is_changed_sooner(app, standin):
    app.event(write_event(grant(app), client=PORTAL))
    run = app.estate.json("remove", app.findings()[0]["id"], "--yes")
    assert (run.code, "fresh-evidence" in run.gates) == (3, True)


def test_a_condition_that_is_removed_in_the_portal_is_told_at_once(app, teams):
    managed = app.estate.manage("logs", GROUP, READER, app.estate.principal("logs"), condition=CONDITION)
    app.estate.tenant.edit(managed, condition=None)
    app.event(write_event(managed, client=PORTAL))
    assert "its condition was removed" in told(teams)


def test_an_event_is_not_believed(app, teams, standin):
    managed = app.estate.manage("new", GROUP, OWNER, app.estate.principal("new"), created_on=app.estate.now())
    app.event(write_event(managed, client=PORTAL))
    app.event(write_event(managed.rpartition("/")[0] + f"/{guid('made up')}", client=PORTAL))
    standin.requests.clear()
    elsewhere = managed.replace(SUBSCRIPTION_SCOPE, f"/subscriptions/{guid('not watched')}")
    for subject in (elsewhere, managed.replace("rg-app", "x/../rg-app"), managed.replace("rg-app", "rg-app?x=")):
        app.event(write_event(subject, client=PORTAL))
    assert (teams, app.findings(), standin.requests) == ([], [], [])


def test_what_a_template_or_pim_writes_for_the_portal_waits(app, teams):
    estate = app.estate
    templated = estate.tenant.assign(GROUP, OWNER, estate.principal("app"), name=guid("hash"), created_on=estate.now())
    for each in (templated, grant(app, "activated", OWNER, created_by=PIM_IDENTITY)):
        app.event(write_event(each, client=PORTAL))
    assert (teams, len(app.findings(status="pending"))) == ([], 2)


def test_a_principal_that_the_directory_does_not_show_yet_is_not_called_deleted(app, teams):
    made = app.estate.tenant.assign(GROUP, READER, guid("new"), principal_type="User", created_on=app.estate.now())
    app.event(write_event(made, client=PORTAL))
    assert teams == []


def test_a_direct_read_that_lags_is_tried_again(app, teams, standin):
    standin.fail("GET", ONE_ASSIGNMENT, status=404, code="RoleAssignmentNotFound", times=2)
    app.event(write_event(grant(app), client=PORTAL))
    assert len(teams) == 1


def test_a_failure_leaves_it_to_the_scan(app, teams, standin):
    standin.fail("GET", ONE_ASSIGNMENT, status=403, code="AuthorizationFailed")
    app.event(write_event(grant(app), client=PORTAL))
    assert teams == []
    later(app, minutes=6)
    assert "guest got Reader" in told(teams)


def test_a_scan_that_read_azure_before_the_grant_does_not_resolve_it(app, teams, standin):
    def meanwhile(_):
        app.estate.ahead += timedelta(seconds=5)
        app.event(write_event(grant(app), client=PORTAL))

    app.timer()
    app.work(max_delay=0, rounds=1)
    app.estate.ahead += timedelta(seconds=5)
    standin.on("GET", r"/roleAssignments\?api-version=[\d-]+$", meanwhile, when="after")
    app.work(max_delay=0)
    app.timer("notify_timer")
    assert ([each["status"] for each in app.findings(status="all")], len(teams)) == (["open"], 1)


@contextmanager
def left_out_of_lists(app, assignment):
    """As by a replica that lags."""
    rows = app.estate.tenant.assignments
    rows.remove(row := rows.find(assignment))
    yield
    rows.put(row)


@pytest.mark.parametrize(("client", "cards"), [(PORTAL, 1), (AZURE_CLI, 0)])
def test_a_scan_whose_list_lags_does_not_call_it_gone(app, teams, client, cards):
    app.event(write_event(made := grant(app, role=OWNER), client=client))
    app.estate.ahead += timedelta(seconds=3)
    with left_out_of_lists(app, made):
        app.full_scan()
    if client == AZURE_CLI:
        app.estate.hold(claim("admins", app.estate.tenant.get(made)))
    later(app, minutes=6)
    app.timer("notify_timer")
    assert len(teams) == cards


def test_the_timer_does_not_call_terraform_s_grant_ownerless_before_the_scan(app, teams):
    app.estate.configure("[alerts]\ntell_privileged = true")
    current_wiring(fresh_settings=True)
    app.event(write_event(made := grant(app, "admins", OWNER), client=AZURE_CLI))
    app.estate.hold(claim("admins", app.estate.tenant.get(made)))
    app.estate.ahead += timedelta(seconds=301)
    app.timer("notify_timer")
    later(app, minutes=6)
    assert (len(teams), "Its owner is azurerm_role_assignment.admins" in told(teams)) == (1, True)


def test_any_other_grant_is_told_by_the_scan_as_soon_as_it_has_settled(app, teams):
    app.event(write_event(grant(app, "first"), client=AZURE_CLI))
    app.estate.ahead += timedelta(seconds=200)
    app.event(write_event(grant(app, "second"), client=AZURE_CLI))
    assert (teams, app.pump.waiting) == ([], [303])
    app.estate.ahead += timedelta(seconds=103)
    app.work(rounds=1)
    assert ("first got" in told(teams), "second got" in told(teams)) == (True, False)
    [delay] = app.pump.waiting
    assert delay <= 200
    later(app, seconds=delay + 50)
    assert ("second got" in told(teams), app.pump.waiting) == (True, [])


def test_a_scan_that_is_about_to_start_does_not_serve_an_event(app):
    for seconds in (0, 290, 10):
        app.estate.ahead += timedelta(seconds=seconds)
        app.event(write_event(grant(app, seconds)))
    assert app.pump.waiting == [303, 303]


@pytest.mark.parametrize("client", [AZURE_CLI, None])
def test_an_owner_that_is_taken_back_within_settle_is_told(app, teams, client):
    app.event(write_event(made := grant(app, role=OWNER), client=client))
    app.estate.tenant.revoke(made)
    app.event(delete_event(made, client=client))
    app.timer("notify_timer")
    assert teams == []
    later(app, minutes=6)
    assert "Appeared and already resolved (1)\nunmanaged: Owner for guest" in told(teams)


def test_terraform_s_own_applies_stay_silent(app, teams):
    made = [grant(app, role, role) for role in (OWNER, READER)]
    for each in made:
        app.event(write_event(each, client=AZURE_CLI))
    app.timer("notify_timer")
    for number, each in enumerate(made):
        app.estate.hold(claim(f"new_{number}", app.estate.tenant.get(each)))
    later(app, minutes=6)
    app.timer("notify_timer")
    assert (teams, app.findings(status="all")) == ([], [])


def test_a_privileged_grant_is_told_with_its_owner_also_if_it_has_gone(app, teams):
    exemption = f'[[exemptions]]\nprincipal = "{guid("break-glass")}"\nreason = "agreed"'
    app.estate.configure(f"[alerts]\ntell_privileged = true\n{exemption}")
    current_wiring(fresh_settings=True)
    brief, managed = grant(app, "break-glass", OWNER), grant(app, "admins", OWNER)
    for each in (brief, managed):
        app.event(write_event(each, client=AZURE_CLI))
    app.estate.tenant.revoke(brief)
    app.estate.hold(claim("admins", app.estate.tenant.get(managed)))
    app.timer("notify_timer")
    assert teams == []
    later(app, minutes=6)
    assert ("break-glass got Owner" in told(teams), "Its owner is azurerm_role_assignment.admins" in told(teams)) == (
        1,
        1,
    )


def test_a_burst_is_a_digest_and_takes_few_reads(app, teams, standin, monkeypatch):
    made = [grant(app, number) for number in range(40)]
    monkeypatch.setattr(turns, "GAP", timedelta(hours=1))
    app.event(write_event(made[0], client=PORTAL))
    standin.requests.clear()

    def sleep(seconds):
        """While one event waits for its turn, all the others come, on other threads."""
        if seconds > 60 and not teams[1:] and made[2:]:
            others, made[2:] = made[2:], []
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda each: app.event(write_event(each, client=PORTAL)), others))

    monkeypatch.setattr(turns, "sleep", sleep)
    app.event(write_event(made[1], client=PORTAL))
    assert [text_of(each).split("\n")[1] for each in teams] == ["New (1)", "New (39)"]
    assert len([path for _, path, _ in standin.requests if path.startswith(SUBSCRIPTION_SCOPE)]) <= 5


def test_an_owner_that_a_burst_s_list_does_not_show_yet_is_not_lost(app, teams, standin):
    others, owner = [grant(app, number) for number in range(4)], grant(app, role=OWNER)
    waiting = Turn(None, "", tuple(Write(each, None) for each in others))
    current_wiring().store.writes(SUBSCRIPTION_SCOPE).update(lambda _: waiting)
    with ExitStack() as lag:
        lag.enter_context(left_out_of_lists(app, owner))
        standin.on("GET", r"/roleAssignments\?", lambda _: lag.close(), when="after")
        app.event(write_event(owner, client=AZURE_CLI))
    app.estate.tenant.revoke(owner)
    later(app, minutes=6)
    assert "Appeared and already resolved (1)\nunmanaged: Owner for guest" in told(teams)


def test_a_widened_role_goes_from_its_event_to_a_card_with_no_timer(app, teams):
    role = Operator(app.estate, teams)
    role.apply()
    app.estate.manage("ops", GROUP, ROLE, app.estate.principal("ops"))
    app.full_scan()
    role.write([*ACTIONS, GRANT], at=app.estate.now())
    subject = f"{SUBSCRIPTION_SCOPE}/providers/Microsoft.Authorization/roleDefinitions/{ROLE}"
    app.event(resource_event(subject, "write", "Success", client=PORTAL))
    assert (teams, app.pump.waiting) == ([], [303])
    later(app, minutes=6)
    assert f"Added: {GRANT}" in told(teams)
