import pytest

from tests.standin import CONTRIBUTOR, READER, SUBSCRIPTION
from tests.support import GROUP, claim, guid

from .logs import NEW_409, error, json_error, naming, needs_import, planned
from .plans import APP, ASSIGNMENT, ELIGIBLE, THIS, UNKNOWN, azapi, create, fix_text, name_of, role_id, wanted

OTHER = f"{ASSIGNMENT}.other"


def answers(run):
    return sorted((each["addresses"], each["import_id"], each["certain"]) for each in run.findings)


def test_the_id_in_the_error_is_enough(explain, stray):
    run = explain(error(naming(name_of(stray))))
    assert (run.code, answers(run)) == (1, [([THIS], stray, True)])
    assert "Check the resource block" in fix_text(run.only)


def test_a_fragment_without_an_address_still_gives_the_import_id(explain, stray):
    assert answers(explain(naming(name_of(stray)))) == [([], stray, True)]


def test_a_fragment_about_a_managed_assignment_names_its_owner(explain, estate, app):
    finding = explain(naming(name_of(estate.manage("other", GROUP, READER, app)))).only
    assert (finding["kind"], finding["addresses"], finding["import_id"]) == ("double-claim", [OTHER], None)


def test_each_of_many_errors_gets_its_own_answer(explain, estate):
    live = {f'{THIS}["{name}"]': (guid(name), estate.unmanaged(name)) for name in "abc"}
    log = "".join(planned(address, principal_id=f'"{principal}"') for address, (principal, _) in live.items())
    run = explain(log + "".join(error(NEW_409, address) for address in live))
    assert answers(run) == [([address], assignment, True) for address, (_, assignment) in live.items()]


def test_stacks_with_the_same_address_in_one_log_are_kept_apart(explain, estate):
    live = {name: estate.unmanaged(name) for name in ("dev", "test", "prod")}
    dev, test, prod = (planned(principal_id=f'"{guid(name)}"') for name in live)
    log = dev + error(NEW_409) + test + error(NEW_409) + prod + f"{THIS}: Creation complete after 1s\n" + error(NEW_409)
    assert {each["import_id"] for each in explain(log).findings} == {live["dev"], live["test"]}


def test_errors_without_addresses_belong_to_the_creates_that_never_completed(explain, estate):
    live = {f"{THIS}[{index}]": estate.unmanaged(str(index)) for index in range(3)}
    log = "".join(planned(address, principal_id=f'"{guid(index)}"') for index, address in enumerate(live))
    run = explain(f"{log}{THIS}[2]: Creation complete after 21s\n" + error(NEW_409, "") * 2)
    assert answers(run) == [([address], live[address], True) for address in list(live)[:2]]


def test_an_error_without_an_address_is_the_one_planned_grant_that_is_live(explain, stray):
    run = explain(NEW_409, create(), create(OTHER, wanted(principal_id=guid("new"))))
    assert answers(run) == [([THIS], stray, False)]


def test_a_plan_for_another_grant_does_not_lend_its_address(explain, stray):
    run = explain(naming(name_of(stray)), create(OTHER, wanted(principal_id=guid("new"))))
    assert answers(run) == [([], stray, True)]


def test_an_assignment_that_only_shares_the_name_is_not_imported(explain, stray):
    run = explain(error(needs_import(stray)), create(after=wanted(name=name_of(stray), principal_id=guid("new"))))
    assert (run.code, run.only["causes"], run.only["import_id"]) == (1, ["name-reused"], None)
    assert stray in run.only["reason"]


def test_two_keys_of_one_apply_are_a_double_claim(explain, estate, app):
    made = estate.manage("other", GROUP, READER, app)
    log = planned(OTHER) + planned() + f"{OTHER}: Creation complete after 21s [id={made}]\n" + error(NEW_409)
    finding = explain(log).only
    assert (finding["kind"], finding["addresses"]) == ("double-claim", [OTHER, THIS])


def test_a_replacement_that_was_created_first_is_found_although_the_text_hides_its_grant(explain, stray):
    log = (
        f'  # {THIS} must be replaced\n+/- resource "{ASSIGNMENT}" "this" {{\n'
        f'      + description = "new" # forces replacement\n      ~ id = "{stray}" -> (known after apply)\n'
        f'      ~ role_definition_id = "{role_id()}" -> (known after apply)\n'
        "        # (4 unchanged attributes hidden)\n    }\n"
    )
    finding = explain(log + error(NEW_409)).only
    assert (finding["assignment_id"], finding["import_id"]) == (stray, None)
    assert finding["causes"] == ["description", "create-before-destroy"]


def test_the_id_of_a_failed_azapi_write_is_not_taken_for_the_conflict(explain, tenant, stray):
    rejected = tenant.fail_write(GROUP, READER, APP)
    detail = (
        f'creating/updating Resource: (ResourceId "{rejected}" / Api Version "1"): ERROR CODE: RoleAssignmentExists'
    )
    log = json_error("Failed to create/update resource", "azapi_resource.a", detail)
    expected = [(["azapi_resource.a"], f"{stray}?api-version=2022-04-01", True)]
    assert answers(explain(log)) == answers(explain(log, create("azapi_resource.a", azapi()))) == expected


def test_a_lost_pim_schedule_is_found_by_its_request(explain, tenant, app):
    schedule = tenant.make_eligible(GROUP, READER, app)
    tenant.make_eligible(GROUP, CONTRIBUTOR, app)
    request = f'Schedule Request (Scope: "{GROUP}"\nRole Eligibility Schedule Request Name: "{name_of(schedule)}")'
    finding = explain(error(f"waiting for Scoped Role Eligibility {request} to become found", f"{ELIGIBLE}.a")).only
    assert (finding["assignment_id"], finding["import_id"]) == (schedule, f"{GROUP}|{role_id()}|{APP}")
    assert "lost track" in finding["reason"]


class TestInference:
    def test_masks_leave_an_answer_that_is_not_certain(self, explain, stray):
        run = explain((planned() + error(NEW_409)).replace(SUBSCRIPTION, "***").replace(APP, "***"))
        assert answers(run) == [([THIS], stray, False)]
        assert "masks" in run.only["reason"]

    def test_masks_that_leave_two_list_both(self, explain, estate, stray):
        second = estate.unmanaged("second")
        run = explain((planned() + error(NEW_409)).replace(APP, "***"))
        assert (run.code, run.findings) == (3, [])
        assert stray in run.err
        assert second in run.err

    def test_a_masked_address_is_found_in_the_plan(self, explain, stray):
        address = f'{THIS}["{APP}"]'
        assert answers(explain(error(NEW_409, address).replace(APP, "***"), create(address))) == [
            ([address], stray, True)
        ]

    def test_a_fit_that_rests_on_an_unknown_value_is_only_listed(self, explain, stray):
        run = explain(error(NEW_409), create(after=wanted(principal_id=UNKNOWN)))
        assert (run.code, run.findings) == (3, [])
        assert stray in run.err

    def test_the_ledger_remembers_what_the_address_lost(self, explain, estate):
        _, twin = estate.replaced("this")
        estate.scan()
        estate.drop("this")
        run = explain(error(NEW_409))
        assert answers(run) == [([THIS], twin, False)]
        assert "last had at that address" in run.only["reason"]

    def test_the_activity_log_has_the_refused_write(self, explain, tenant, stray):
        tenant.fail_write(GROUP, READER, APP)
        run = explain(error(NEW_409))
        assert answers(run) == [([THIS], stray, False)]
        assert "Activity Log" in run.only["reason"]

    def test_one_refused_write_does_not_answer_two_errors(self, explain, tenant, stray):
        tenant.fail_write(GROUP, READER, APP)
        run = explain(error(NEW_409) + error(NEW_409, OTHER))
        assert (run.code, run.findings) == (3, [])

    def test_an_activity_log_that_cannot_be_read_is_named(self, explain, standin):
        standin.fail("GET", "Microsoft.Insights", status=403, times=None)
        assert "Partial: the Activity Log:" in explain(error(NEW_409)).err


def test_an_error_that_nothing_settles_says_what_else_to_give(explain, stray):
    run = explain(error(NEW_409))
    assert (run.code, run.findings) == (3, [])
    assert "--plan" in run.err


def test_a_grant_that_is_free_again_needs_only_another_apply(explain):
    run = explain(planned() + error(NEW_409))
    assert (run.code, run.only["causes"], run.only["fix"]["summary"]) == (1, ["cleared"], "Run the apply again.")


def test_an_error_that_the_logs_own_state_has_fixed_since_is_no_double_claim(explain, estate, tenant, stray):
    kept = estate.manage("kept", GROUP, CONTRIBUTOR, APP)
    estate.hold(claim("this", tenant.get(stray)))
    log = f"{ASSIGNMENT}.kept: Refreshing state... [id={kept}]\n" + planned() + error(NEW_409)
    run = explain(log)
    assert (run.code, run.only["causes"]) == (1, ["cleared"])
    assert "has imported" in run.only["reason"]


def test_a_log_without_a_known_error_reads_nothing(explain, standin):
    run = explain("Apply complete!")
    assert (run.code, len(run.json["notes"]), standin.requests) == (0, 1, [])


def test_a_sensitive_description_is_not_given_away_by_the_live_one(explain, tenant, app):
    tenant.assign(GROUP, READER, app, description="s3cret")
    run = explain('password = "s3cret"\n' + planned(description="(sensitive value)") + error(NEW_409))
    assert run.kinds == ["blocks-create"]
    assert "s3cret" not in run.out


@pytest.mark.parametrize("content", ["", "PK\x03\x04", '{"format_version": "1.2"}'])
def test_what_is_no_log_is_refused(explain, content):
    assert explain(content).code == 2
