import pytest

from tests.support import claim

from .bench import CONDITION, ONE_ASSIGNMENT, stages_of


@pytest.mark.parametrize("description", [None, "", "by hand ", "naïve\n[rbac-reconciler: no marker"])
def test_a_tag_changes_only_the_description_and_untag_gives_it_back_exactly(bench, description):
    stray = bench.estate.unmanaged(description=description, condition=CONDITION)
    finding, before = bench.found(stray), bench.record(stray)
    bench.tag(finding)
    tagged = bench.record(stray)
    assert tagged["description"].endswith(f"[rbac-reconciler: unmanaged {finding}]")
    assert tagged | {"description": description} == before
    bench.undoing(untag=True).apply([finding])
    assert bench.record(stray) == before


def test_a_tag_keeps_a_description_that_the_list_did_not_show(bench):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.standin.on("POST", "getByIds", lambda: bench.tenant.edit(stray, description="keep"))
    bench.tag(finding)
    assert bench.record(stray)["description"].startswith("keep [")


def test_untag_keeps_what_someone_wrote_since(bench):
    stray = bench.estate.unmanaged(description="one")
    finding = bench.found(stray)
    bench.tag(finding)
    bench.tenant.edit(stray, description=bench.record(stray)["description"] + " two")
    bench.undoing(untag=True).apply([finding])
    assert bench.record(stray)["description"] == "one two"


def test_a_tag_that_recreated_a_revoked_assignment_alerts_and_never_deletes(bench, teams):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.standin.on("PUT", ONE_ASSIGNMENT, lambda: bench.tenant.revoke(stray))
    assert stages_of(bench.tag(finding)) == ["attention"]
    assert "has created it again" in bench.notify()
    assert bench.writes() == ["PUT"]


def test_untag_never_recreates_what_is_gone(bench):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.tag(finding)
    bench.tenant.revoke(stray)
    assert "Nothing to do" in bench.estate.run("untag", finding, "--yes").out
    assert bench.writes() == ["PUT"]


def test_untag_works_on_an_assignment_that_has_been_imported(bench):
    stray = bench.estate.unmanaged()
    finding = bench.found(stray)
    bench.tag(finding)
    bench.estate.hold(claim("imported", bench.tenant.get(stray)))
    bench.scan()
    assert bench.estate.run("untag", finding, "--yes").code == 0
    assert bench.record(stray)["description"] is None


def test_what_a_person_untagged_is_not_tagged_again_unattended(bench, teams):
    finding = bench.found(bench.estate.unmanaged())
    bench.configure(tag=["unmanaged"])
    bench.remediate()
    assert f"untag {finding}" in bench.notify()
    bench.undoing(untag=True).apply([finding])
    bench.scan()
    bench.remediate()
    assert bench.writes() == ["PUT", "PUT"]


def test_what_a_run_removes_it_does_not_tag_as_well(bench):
    bench.estate.redundant()
    bench.opt_in(tag=["redundant"])
    bench.scan()
    assert [each.action for each in bench.estate.wiring().remediation().preview().outcomes] == ["delete"]
    bench.remediate()
    assert bench.stages() == ["done"]


def test_untag_does_not_bring_back_what_is_revoked_while_the_states_are_read(blob_bench, blob_proxy):
    bench = blob_bench
    bench.estate.source = blob_proxy.through(bench.estate.source)
    bench.configure()
    stray = bench.estate.unmanaged()
    bench.tag(finding := bench.found(stray))
    blob_proxy.intercept = lambda _: bench.tenant.revoke(stray) if bench.tenant.get(stray) else None
    [outcome] = bench.undoing(untag=True).apply([finding]).outcomes
    assert (outcome.detail, bench.tenant.get(stray), bench.writes()) == ("It is gone.", None, ["PUT"])
