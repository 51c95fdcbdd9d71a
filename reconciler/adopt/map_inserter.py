"""Adds grants to the maps and lists that a stack's grants already come from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from reconciler.adopt import entries, layout, yaml_edits
from reconciler.adopt.entry_solver import EntrySolver
from reconciler.adopt.grants import GrantToImport
from reconciler.adopt.plan_comparison import PlanComparison
from reconciler.adopt.references import References
from reconciler.code.hcl.evaluation import Instance
from reconciler.code.hcl.syntax import Block
from reconciler.code.hcl.values import Place, Value
from reconciler.code.insertion_points import InsertionPoint, insertion_points_in
from reconciler.code.stacks.stack import GRANT_TYPES, agrees
from reconciler.code.yaml_documents import YamlDocument
from reconciler.model import hcl, ids
from reconciler.model.adoption import CannotPlaceError

# After this many refused edits and no success, a collection is not tried again.
_MOST_FAILURES = 3
_GENERIC_REASONS = ("its scope", "its principal", "its role")


class MapEntry(NamedTuple):
    """A proposed entry for one grant, and the collection that it would go into."""

    grant: GrantToImport
    point: InsertionPoint
    place: Place
    addition: Value
    key: tuple[Value, ...] | None
    references: Sequence[entries.Reference]


class MapInserter:
    """Puts each grant into the best of the stack's maps and lists that can hold it, or says why none can."""

    def __init__(self, comparison: PlanComparison, references: References) -> None:
        self.draft = comparison.draft
        self.inserted: dict[GrantToImport, tuple[Instance, MapEntry]] = {}
        # Why each of the others needs a block of its own.
        self.reasons: dict[GrantToImport, str] = {}
        self._comparison = comparison
        self._stack = comparison.stack
        self._references = references
        self._accepted: list[MapEntry] = []
        self._solver = EntrySolver(comparison.state_values)
        self._labels = entries.UniqueLabels()
        self._failures: Counter[InsertionPoint] = Counter()
        self._succeeded: set[InsertionPoint] = set()
        self._why_failed: dict[InsertionPoint, str] = {}
        self._no_map = "the stack has no map or list of such grants"
        self._near: dict[str, set[str]] = defaultdict(set)
        for claim in self._stack.claims.values():
            self._near[hcl.without_keys(claim.address)].update(ids.path_up(claim.grant.scope))

    def insert(self, grants: Sequence[GrantToImport]) -> None:
        points = self._points() if grants else []
        choices = {grant: iter(self._ranked(points, grant)) for grant in grants}
        while grants:
            proposed = self._proposals(grants, choices)
            self._accept_valid(proposed)
            grants = [each.grant for each in proposed if each.grant not in self.inserted]
        self.reasons = {each: self.reasons.get(each, self._no_map) for each in choices if each not in self.inserted}

    def _points(self) -> list[InsertionPoint]:
        stack, module = self._stack, self._stack.module(self.draft)
        if module.unsupported_files:
            self._no_map = f"what {module.unsupported_files[0]} changes is not followed"
            return []
        if stack.state is None:
            self._no_map = "no state was read"
            return []
        if ignored := [each for each in stack.environment.files if self.draft.repository.is_ignored(each)]:
            self._no_map = f"Git ignores {self.draft.repository.name(ignored[0])}, and no other file has a map for it"
        if any(each.is_azapi for each in stack.claims.values()):
            self._no_map = "the stack's grants are made with azapi, whose modules choose the GUID themselves"
        blocks = (each.address for each in self._comparison.before.values() if each.type in GRANT_TYPES)
        if unknown := [each.removesuffix("[*]") for each in blocks if "[*]" in each]:
            self._no_map = f"the instances of {unknown[0]} cannot be worked out from the code"
        found = insertion_points_in(stack, self.draft)
        name = self.draft.repository.name
        if unknown and (unread := self.draft.repository.unread_data):
            self._no_map += f" ({next(reversed(unread.values()))})"
        for path, reader in stack.readers.items():
            self._no_map = f"{name(reader)} may read {name(path)} too" if reader else self._no_map
        differing = self._differing_blocks()
        if blocked := sorted(differing.intersection(each.block for each in found)):
            self._no_map = f"the code and the state differ in {blocked[0]}; apply that first"
        return [each for each in found if each.block not in differing]

    def _differing_blocks(self) -> set[str]:
        """Where the state is not what the code gives, the code is not applied with the values that were read."""
        before, claims = self._comparison.before, self._stack.claims
        found = {
            hcl.without_keys(key) for key, each in claims.items() if key not in before or not agrees(before[key], each)
        }
        declared = {hcl.without_keys(key) for key, each in before.items() if each.type in GRANT_TYPES}
        return found | (declared - self._near.keys())

    def _ranked(self, points: Sequence[InsertionPoint], grant: GrantToImport) -> list[InsertionPoint]:
        """Those that need least first, and then those whose grants lie nearest."""
        path = ids.path_up(grant.live.grant.scope)

        def rank(point: InsertionPoint) -> tuple[bool, int, int, int]:
            near = self._near.get(point.block, ())
            distance = next((n for n, place in enumerate(path) if place in near), len(path))
            return bool(point.placeholders_of("scope")), len(point.levels), distance, -len(point.root.samples[0])

        def can_have_scope(point: InsertionPoint) -> bool:
            return bool(point.placeholders_of("scope")) or self._solver.value(point, "scope", {}) in (grant.scope, None)

        of_type = [each for each in points if each.instance.type == grant.type]
        fitting = list(filter(can_have_scope, of_type))
        if of_type and not fitting:
            self.reasons[grant] = "no map in the stack can express its scope"
        return sorted(fitting, key=rank)

    def _proposals(
        self, grants: Iterable[GrantToImport], choices: dict[GrantToImport, Iterator[InsertionPoint]]
    ) -> list[MapEntry]:
        proposed = []
        additions = _by_place(self._accepted)
        keys = {(hcl.without_keys(address), each.keys) for address, each in self._comparison.before.items()}
        keys |= {(each.point.block, each.key) for each in self._accepted if each.key}
        for grant in grants:
            for point in choices[grant]:
                try:
                    entry = self._entry(grant, point)
                    if (point.block, entry.key) in keys:
                        raise CannotPlaceError("a second entry under one key")
                    _add(additions, entry)
                except CannotPlaceError as error:
                    reason = self.reasons.get(grant)
                    if reason is None or (reason.endswith(_GENERIC_REASONS) and str(error) not in _GENERIC_REASONS):
                        self.reasons[grant] = f"the map of {point.block} cannot express {error}"
                    continue
                keys |= {(point.block, entry.key)} if entry.key else set()
                proposed.append(entry)
                break
        return proposed

    def _entry(self, grant: GrantToImport, point: InsertionPoint) -> MapEntry:
        bound, place = self._labels.labelled(point, self._solver.solve(point, grant), grant), point.root.place
        assert place
        written, references = dict(bound), []
        for argument, value, find in (
            ("scope", grant.scope, self._references.scope),
            ("principal_id", grant.live.grant.principal, self._references.principal),
        ):
            for placeholder in (each for each in point.placeholders_of(argument) if bound.get(each) == value):
                is_a_key = any(placeholder is each.key for each in point.levels)
                if not is_a_key and (found := find(grant, place, is_key=placeholder in point.key_placeholders)):
                    written[placeholder] = found
                    references.append(found)
        key = point.keys(bound) if point.key_placeholders else None
        return MapEntry(grant, point, place, entries.addition(point, written, grant), key, references)

    def _accept_valid(self, batch: Sequence[MapEntry]) -> None:
        """Keeps the entries that pass the plan comparison. Nearly always that is all of them, at the first try."""
        if not batch:
            return
        first = batch[0].point
        is_of_one = all(each.point is first for each in batch)
        if is_of_one and self._failures[first] >= _MOST_FAILURES and first not in self._succeeded:
            self.reasons |= dict.fromkeys((each.grant for each in batch), self._why_failed[first])
            return
        try:
            self._accept([*self._accepted, *batch])
        except CannotPlaceError as error:
            if len(batch) == 1:
                self._failures[first] += 1
                self._why_failed[first] = self.reasons[batch[0].grant] = f"in the map of {first.block}, {error}"
                return
            by_point = groupby(sorted(batch, key=lambda each: each.point.instance.address), lambda each: each.point)
            halves = [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            for part in halves if is_of_one else [list(group) for _, group in by_point]:
                self._accept_valid(part)

    def _accept(self, chosen: list[MapEntry]) -> None:
        additions: dict[Place, Value] = {}
        for place, addition in _by_place(chosen).items():
            for name in reversed(place.path):
                addition = {name: addition}
            known = additions.get(outer := Place(place.source, place.start, place.block))
            additions[outer] = entries.merged(known, addition) if known else addition
        needed = (reference for each in chosen for reference in each.references)
        edits = self._references.lookups.edits(self._comparison.draft, needed)
        # In YAML, a collection and its last item end in the same place, and the item's addition comes first.
        for place in sorted(additions, key=lambda each: -each.start):
            if isinstance(place.block, Block):
                edits[place.source.path] += layout.splices_for(place.block, additions[place])
            elif isinstance(place.source, YamlDocument):
                edits[place.source.path] += yaml_edits.splices_for(place.source, place.block, additions[place])
        draft = self._comparison.draft.with_edits(edits)
        instances = self._comparison.addresses(draft, [each.grant for each in chosen])
        self.draft, self._accepted = draft, chosen
        self.inserted = {each.grant: (instances[each.grant], each) for each in chosen}
        self._succeeded.update(each.point for each in chosen)


def _by_place(chosen: Iterable[MapEntry]) -> dict[Place, Value]:
    found: dict[Place, Value] = {}
    for entry in chosen:
        _add(found, entry)
    return found


def _add(additions: dict[Place, Value], entry: MapEntry) -> None:
    known = additions.get(entry.place)
    additions[entry.place] = entries.merged(known, entry.addition) if known else entry.addition
