"""How one version of a role differs from another. What is not proven to be allowed already counts as gained."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from reconciler.model import ids, roles
from reconciler.model.claims import same_condition
from reconciler.model.live import RolePermissions

_Blocks = tuple[RolePermissions, ...]
_Plane = Callable[[RolePermissions], tuple[Sequence[str], Sequence[str]]]
# An action never gives a data action, so each kind is compared by itself.
_PLANES: dict[str, _Plane] = {
    "": lambda block: (block.actions, block.not_actions),
    "data action ": lambda block: (block.data_actions, block.not_data_actions),
}
Within = Callable[[str, Sequence[str]], bool | None]


@lru_cache(maxsize=1024)
def gained(before: _Blocks, after: _Blocks) -> tuple[str, ...]:
    """What `after` may allow and `before` does not, in words. Empty only where `before` is proven to allow it all."""
    found = (label + each for label, plane in _PLANES.items() for each in _gained_in(plane, before, after))
    return tuple(dict.fromkeys(found))


def scopes_gained(before: Sequence[str], after: Sequence[str], within: Within | None = None) -> tuple[str, ...]:
    """Those not known to lie within an earlier one. Without `within`, nothing is known of management groups."""
    earlier = list(map(ids.normalize, before))
    outside = (each for each in after if not any(ids.contains(outer, ids.normalize(each)) for outer in earlier))
    return tuple(each for each in outside if not (within and within(each, earlier)))


def _gained_in(plane: _Plane, before: _Blocks, after: _Blocks) -> Iterator[str]:
    for block in after:
        allowed, excluded = plane(block)
        for pattern in allowed:
            if roles.covers(excluded, pattern):
                continue
            # Exclusions hold only within their own block, so one earlier block has to allow all of the pattern.
            having = [each for each in before if roles.covers(plane(each)[0], pattern)]
            usable = [each for each in having if not each.condition or same_condition(each.condition, block.condition)]
            if usable:
                lifted = min((roles.in_the_way(plane(each)[1], pattern, excluded) for each in usable), key=len)
                yield from dict.fromkeys(pattern if roles.covers([each], pattern) else each for each in lifted)
            elif having:
                yield f"{pattern} {'under another' if block.condition else 'with no'} condition"
            else:
                yield pattern
