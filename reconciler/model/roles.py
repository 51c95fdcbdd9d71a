"""The built-in roles whose power is known without reading their definitions, and what a role permits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec.structs import replace

from reconciler.model.live import Role, RolePermissions

OWNER = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"
CONTRIBUTOR = "b24988ac-6180-42a0-ab88-20f7382dd24c"
USER_ACCESS_ADMINISTRATOR = "18d7d88d-d35e-4fb5-a5c3-7773c20a72d9"
WRITE_ASSIGNMENTS = "Microsoft.Authorization/roleAssignments/write"
DELETE_ASSIGNMENTS = "Microsoft.Authorization/roleAssignments/delete"

WELL_KNOWN: Mapping[str, Role] = {
    OWNER: Role("Owner", can_grant=True, read_only=False),
    CONTRIBUTOR: Role("Contributor", can_grant=False, read_only=False),
    USER_ACCESS_ADMINISTRATOR: Role("User Access Administrator", can_grant=True, read_only=False),
    "f58310d9-a9f6-439a-9e8d-f62e7b41a168": Role("Role Based Access Control Administrator", True, False),
    "acdd72a7-3385-48ef-bd42-f606fba81ae7": Role("Reader", can_grant=False, read_only=True),
}


def with_well_known(found: Mapping[str, Role]) -> dict[str, Role]:
    """Their names are Terraform's, whatever an export calls them."""
    known = {
        guid: replace(each, powers=found[guid].powers) if guid in found else each for guid, each in WELL_KNOWN.items()
    }
    return {**found, **known}


@lru_cache(maxsize=4096)
def role_with(name: str, powers: tuple[RolePermissions, ...] | None, *, is_custom: bool) -> Role:
    if powers is None:
        return Role(name, is_custom=is_custom)
    read_only = all(
        not each.data_actions and all(action.lower().endswith("/read") for action in each.actions) for each in powers
    )
    can_grant = any(permits(each.actions, each.not_actions, WRITE_ASSIGNMENTS) for each in powers)
    return Role(name, can_grant, read_only, powers=powers, is_custom=is_custom)


@lru_cache(maxsize=4096)
def includes(wider: Role, narrower: Role) -> bool:
    """Whether `wider` allows all that `narrower` does, now and as Azure adds operations. In doubt, it does not."""
    if wider.powers is None or not narrower.powers:
        return False
    # A definition may put a condition on granting roles, which its listing does not show.
    if narrower.can_grant and wider.name != WELL_KNOWN[OWNER].name:
        return False
    return all(
        any(_allows(each.actions, each.not_actions, action, needed.not_actions) for each in wider.powers)
        for needed in narrower.powers
        for action in needed.actions
    ) and all(
        any(_allows(each.data_actions, each.not_data_actions, action, needed.not_data_actions) for each in wider.powers)
        for needed in narrower.powers
        for action in needed.data_actions
    )


def _allows(allowed: Sequence[str], excluded: Sequence[str], pattern: str, also_excluded: Sequence[str]) -> bool:
    return covers(allowed, pattern) and not in_the_way(excluded, pattern, also_excluded)


def in_the_way(excluded: Sequence[str], pattern: str, also_excluded: Sequence[str]) -> list[str]:
    """The exclusions that may take something from the pattern which `also_excluded` does not take too."""
    meeting = (each for each in excluded if _may_overlap(each.lower(), pattern.lower()))
    return [each for each in meeting if not covers(also_excluded, each)]


def _may_overlap(one: str, other: str) -> bool:
    if "*" not in one or "*" not in other:
        return covers([one], other) or covers([other], one)
    heads = sorted((each.partition("*")[0] for each in (one, other)), key=len)
    tails = sorted((each.rpartition("*")[2] for each in (one, other)), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])


def permits(actions: Iterable[str], not_actions: Iterable[str], action: str) -> bool:
    return covers(actions, action) and not covers(not_actions, action)


def covers(patterns: Iterable[str], action: str) -> bool:
    """Whether one of the patterns matches the action. A `*` in the action is matched only by a `*`."""
    action = action.lower()
    return any(_matches(pattern.lower(), action) for pattern in patterns)


def _matches(pattern: str, action: str) -> bool:
    # fnmatch does not backtrack without end on many wildcards. Only `*` is one here.
    return fnmatchcase(action, re.sub(r"[\[?]", r"[\g<0>]", pattern)) if "*" in pattern else pattern == action
