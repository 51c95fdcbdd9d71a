"""Every module that a release has had still imports."""

import dataclasses
import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from reconciler._former_names import MOVED, RENAMED
from reconciler.model.claims import ROLE_ASSIGNMENT, Claim, Holds
from reconciler.model.ids import grant_of
from reconciler.model.live import Assignment
from reconciler.wiring import Wiring
from tests.harness import REPOSITORY
from tests.standin import PERSON, READER
from tests.support import GROUP

EXAMPLE = REPOSITORY / "reconciler" / "example"
RELEASED = Path(__file__).with_name("released_modules.txt").read_text().split()
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_each_released_module_imports():
    assert [importlib.import_module(name).__name__.partition(".")[0] for name in RELEASED] == ["reconciler"] * len(
        RELEASED
    )


@pytest.mark.parametrize("former", MOVED)
def test_a_former_name_gives_the_same_module_with_a_warning(former):
    sys.modules.pop(f"reconciler.{former}", None)
    with pytest.warns(DeprecationWarning, match=f"reconciler.{former} is now"):
        module = importlib.import_module(f"reconciler.{former}")
    assert module is importlib.import_module(f"reconciler.{MOVED[former]}")
    assert all(callable(getattr(module, name)) for name in RENAMED.get(former, ()))


def test_a_program_with_the_former_names_works_as_before():
    from reconciler.steps.records import Records

    from reconciler.rules import fixes

    holder = Assignment(
        f"{GROUP}/providers/Microsoft.Authorization/roleAssignments/a",
        "a",
        grant_of(GROUP, READER, PERSON),
        GROUP,
        READER,
    )
    wanted = Claim(f"{ROLE_ASSIGNMENT}.app", "app", ROLE_ASSIGNMENT, Holds.ASSIGNMENT, holder.grant, scope=GROUP)
    assert Records.__name__ == "StoreSnapshot"
    assert fixes.forget(wanted, "Forget").text == f"terraform state rm {wanted.address}"
    assert fixes.removal("Remove", holder, "id", "store").text == "rbac-reconciler remove id --store store"
    assert [step.type for step in fixes.import_steps(wanted, holder, name_is_set=False)] == ["hcl", "note", "command"]
    assert fixes.adoption(holder, "Reader", "id", time_bound=False)[0] == holder.id


def test_a_live_source_that_says_only_whether_it_is_azure_still_works():
    wiring = Wiring(flags={"states.sources": (f"{EXAMPLE}/states",)}, live=[f"{EXAMPLE}/live"], environment={})
    members = {name: getattr(wiring.source, name) for name in dir(wiring.source) if name[0] != "_" and name != "can"}
    scanner = dataclasses.replace(wiring.scanner, source=SimpleNamespace(**members))
    assert scanner.scan(()).findings == wiring.scanner.scan(()).findings
