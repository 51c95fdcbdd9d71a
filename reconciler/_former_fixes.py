"""What `reconciler.rules.fixes` offered: the actions of `reconciler.fixes`, spelled at once."""

from collections.abc import Sequence

from reconciler.fixes import importing, remedies
from reconciler.fixes.actions import Forget
from reconciler.fixes.imports import Setting
from reconciler.fixes.spelling import command, fix_of, step_of, steps_of
from reconciler.model import shell
from reconciler.model.claims import Claim
from reconciler.model.findings import Fix, Step
from reconciler.model.live import Holder

PLAN_FIRST = importing.PLAN_FIRST


def own_command(title: str, store: str, *words: str, alternative: bool = False) -> Step:
    return command(title, *shell.own_words(store, *words), alternative=alternative)


def removal(title: str, holder: Holder, finding_id: str, store: str, *, alternative: bool = False) -> Step:
    return step_of(remedies.deleting(title, holder, finding_id, alternative=alternative), store)


def forget(claim: Claim, title: str, *, alternative: bool = False) -> Step:
    return step_of(Forget(claim.address, title=title, alternative=alternative))


def untag(holder: Holder, store: str) -> list[Step]:
    return list(steps_of(importing.untagging(holder), store))


def reimport(claim: Claim, holder: Holder) -> list[Step]:
    return list(steps_of(importing.reimporting(claim, holder)))


def config_change(address: str, settings: Sequence[Setting]) -> list[Step]:
    return list(steps_of(importing.setting(address, settings)))


def import_steps(wanted: Claim, holder: Holder, *, name_is_set: bool | None, import_blocks: bool = True) -> list[Step]:
    return list(steps_of(importing.importing(wanted, holder, name_is_set=name_is_set, import_blocks=import_blocks)))


def adoption(holder: Holder, role_name: str | None, finding_id: str, *, time_bound: bool) -> tuple[str, Step]:
    declared = importing.declaring(holder, role_name, finding_id, time_bound=time_bound)
    return declared.id, step_of(declared)


def one_owner(claimants: Sequence[Claim], keeper: Claim) -> Fix:
    return fix_of(remedies.for_double_claim(claimants, keeper))


def recreate(claim: Claim, *, expired: bool) -> Fix:
    return fix_of(remedies.for_missing(claim, expired=expired))


def review(claim: Claim, holder: Holder) -> Fix:
    return fix_of(remedies.for_altered(claim, holder))
