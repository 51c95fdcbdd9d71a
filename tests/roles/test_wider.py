"""What a role has gained, checked against plain sets of actions."""

import itertools
import random
from fnmatch import fnmatchcase

import pytest

from reconciler.model.custom_roles import Permissions
from reconciler.model.role_changes import gained, scopes_gained

PARTS = (("net", "web", "auth"), ("sites", "zones", "sites/slots"), ("read", "write", "run/action"))
ACTIONS = ["/".join(each) for each in itertools.product(*PARTS)]
PATTERNS = sorted({"*", "net/*", "web/*", "*/read", "*/write", "auth/*/write", "*/sites/*", "w*/s*/*on", *ACTIONS[::2]})
MATCHES = {pattern: {each for each in ACTIONS if fnmatchcase(each, pattern)} for pattern in (*PATTERNS, *ACTIONS)}


def allowed_by(role):
    def spelt_out(patterns):
        return {action for each in patterns for action in MATCHES[each.lower()]}

    control = {("control", each) for block in role for each in spelt_out(block.actions) - spelt_out(block.not_actions)}
    data = (spelt_out(block.data_actions) - spelt_out(block.not_data_actions) for block in role)
    return control | {("data", each) for actions in data for each in actions}


def some_role(chance, patterns):
    def block():
        return Permissions(*(tuple(chance.sample(patterns, chance.randint(0, most))) for most in (4, 2, 2, 1)))

    return tuple(block() for _ in range(chance.randint(1, 2)))


def edited(chance, role, patterns):
    """One pattern more or less in one list, and all of it in another order and letter case."""
    blocks = [
        [list(block.actions), list(block.not_actions), list(block.data_actions), list(block.not_data_actions)]
        for block in role
    ]
    target = chance.choice(chance.choice(blocks))
    target.pop() if target and chance.random() < 0.5 else target.append(chance.choice(patterns))
    return tuple(Permissions(*(tuple(map(str.upper, reversed(each))) for each in block)) for block in reversed(blocks))


@pytest.mark.parametrize("seed", range(4))
def test_no_action_is_gained_unseen_and_an_edit_is_never_both_ways(seed):
    chance, quiet = random.Random(seed), 0
    for _ in range(400):
        before = some_role(chance, PATTERNS)
        after = edited(chance, before, PATTERNS)
        for one, other in ((before, after), (after, before), (before, some_role(chance, PATTERNS))):
            assert gained(one, other) or allowed_by(other) <= allowed_by(one), (one, other)
        assert not (gained(before, after) and gained(after, before)), (before, after)
        quiet += not gained(before, after)
    assert 100 < quiet < 350


@pytest.mark.parametrize("seed", range(4))
def test_without_wildcards_it_is_exactly_the_difference_of_the_sets(seed):
    chance = random.Random(seed)
    for _ in range(400):
        before, after = some_role(chance, ACTIONS[:6]), some_role(chance, ACTIONS[:6])
        expected = {
            ("data action " if plane == "data" else "") + each for plane, each in allowed_by(after) - allowed_by(before)
        }
        assert set(gained(before, after)) == expected


@pytest.mark.parametrize(
    ("before", "after", "added"),
    [
        (Permissions(("*",), ("A/*/write",)), Permissions(("*",)), ("A/*/write",)),
        (Permissions(("B/*",), ("A/*/write",)), Permissions(("B/*",)), ()),
        (Permissions(("A/*",)), Permissions(("A/*", "a/b/read")), ()),
        (Permissions(("*",)), Permissions(("*",), data_actions=("A/read",)), ("data action A/read",)),
        (Permissions(("A/x",), condition="c"), Permissions(("A/x",)), ("A/x with no condition",)),
        (Permissions(("A/x",), condition="c"), Permissions(("A/x",), condition="d"), ("A/x under another condition",)),
        (Permissions(("A/x",)), Permissions(("A/x",), condition="c"), ()),
    ],
)
def test_it_names_what_was_added(before, after, added):
    assert gained((before,), (after,)) == added


def test_a_scope_is_gained_unless_it_lies_within_an_earlier_one():
    group = "/providers/Microsoft.Management/managementGroups/g"
    after = ["/subscriptions/A/resourceGroups/x", "/subscriptions/ab"]
    assert scopes_gained(["/subscriptions/a/", group], after) == ("/subscriptions/ab",)
    assert scopes_gained([group], after, lambda scope, _: scope == after[1]) == (after[0],)
