"""What a scope means in a filter, an exemption, an opt-in or a route: that scope and all below it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from reconciler.model import ids
from reconciler.model.coverage import Coverage


class Hierarchy:
    """What is known of the management group tree. It is given normalized ids, and asked about any."""

    def __init__(
        self,
        parents: Iterable[tuple[str, str]] = (),
        listed: Collection[str] = (),
        readings: Iterable[Coverage] = (),
    ) -> None:
        """`parents` has pairs of a child and a group above it. It has all that lies below the `listed` groups."""
        self._parents: dict[str, set[str]] = defaultdict(set)
        for child, parent in parents:
            self._parents[child].add(parent)
        self._listed = frozenset(listed)
        by_age = sorted(readings, key=lambda each: each.observed_at)
        self._readings = {ids.root_of(ids.normalize(each.scope)): each for each in by_age}

    def within(self, scope: str, outer_scopes: Iterable[str]) -> bool | None:
        """Whether it lies at or below any of them. None where that turns on a group that could not be listed."""
        normalized = ids.normalize(scope)
        answers = {self._contains(ids.normalize(outer), normalized) for outer in outer_scopes}
        return True if True in answers else None if None in answers else False

    def nearest(self, scope: str, outer_scopes: Iterable[str]) -> str | None:
        """Of those normalized scopes that it is known to lie at or below, the narrowest."""
        normalized = ids.normalize(scope)
        around = [outer for outer in outer_scopes if self._contains(outer, normalized)]
        if by_path := [outer for outer in around if outer != ids.TENANT and ids.contains(outer, normalized)]:
            return max(by_path, key=len)
        reading = self._readings.get(ids.root_of(normalized))
        as_read = [group for group in (reading.groups_upward if reading else ()) if group in around]
        return next(iter((*as_read, *self.upward(around))), None)

    def upward(self, groups: Collection[str]) -> tuple[str, ...]:
        """Groups that lie one within the other, from the narrowest to the widest."""
        return tuple(sorted(groups, key=lambda each: (each == ids.TENANT, -len(self.groups_above(each)))))

    def placing(self, root: str, groups: Iterable[str]) -> Mapping[str, bool]:
        """For each group of which it is known, whether the root lies below it."""
        answers = ((group, self._contains(group, root)) for group in groups)
        return {group: answer for group, answer in answers if answer is not None}

    def _contains(self, outer: str, inner: str) -> bool | None:
        if ids.contains(outer, inner):
            return True
        root = ids.root_of(inner)
        if not ids.is_management_group(outer) or not (ids.is_subscription(root) or ids.is_management_group(root)):
            return False
        reading = self._readings.get(root)
        if reading and outer in reading.groups:
            return reading.groups[outer]
        if outer in self.groups_above(root):
            return True
        if not self._listed.isdisjoint({outer, *self.groups_above(outer)}):
            return False
        return True if reading and outer in reading.above else None

    def groups_above(self, root: str) -> set[str]:
        found, unvisited = set[str](), [root]
        while unvisited:
            parents = self._parents.get(unvisited.pop(), set()) - found
            found |= parents
            unvisited += parents
        return found


def groups_among(scopes: Iterable[str | None]) -> list[str]:
    """Normalized."""
    return sorted({ids.normalize(each) for each in scopes if each and ids.is_management_group(ids.normalize(each))})
