"""How to move a grant to its new address in the state, also where a list has shifted."""

import hashlib
from collections.abc import Iterator, Sequence

from reconciler.fixes import imports
from reconciler.fixes.actions import Action, Advise, Forget, Move
from reconciler.fixes.import_actions import importing, setting
from reconciler.model import claims, hcl
from reconciler.model.claims import Claim
from reconciler.model.live import LiveGrant
from reconciler.model.plans import PlannedChange

_STABLE_KEYS = Advise(title="So that it does not happen again, use for_each with keys that do not shift.")


class Moves:
    """Terraform refuses a `moved` block from an address that is still declared, or to one that is taken.

    Such moves need commands, in an order. One finding of each chain has them all, so that none is run twice.
    """

    def __init__(
        self, changes: Sequence[PlannedChange], pairs: Sequence[tuple[Claim, Claim]], *, has_import_blocks: bool
    ) -> None:
        """`pairs` has each grant at its old address and at its new one."""
        self._has_import_blocks = has_import_blocks
        self._declared = {each.address for each in changes if each.after}
        self._held = {each.address: each.held for each in changes if each.held and not each.held.deposed}
        movable = [(old, new) for old, new in pairs if old.type == new.type and old.address != new.address]
        self._sources = {new.address: old.address for old, new in movable if not old.deposed}
        # By the address that a grant goes to: where the first move of its chain goes.
        self._firsts: dict[str, str] = {}
        leaving = set(self._sources.values())
        # What is left after the chains that have an end goes round in a circle.
        for first in sorted(self._sources, key=leaving.__contains__):
            address = first
            while address in self._sources and address not in self._firsts:
                self._firsts[address] = first
                address = self._sources[address]

    def actions_for(self, change: PlannedChange, old: Claim, new: Claim, holder: LiveGrant) -> Iterator[Action]:
        is_plain = not change.held and old.address not in self._declared
        into_azapi = is_plain and old.type == claims.ROLE_ASSIGNMENT and new.type == claims.AZAPI_RESOURCE
        if not (is_plain or new.address in self._firsts) and (change.held or old.type == new.type):
            yield Advise(title=f"Give the grant an address that is free, unlike {new.address}, and `check` again.")
            return
        if old.type != new.type and not into_azapi:
            yield Forget(old.address, title="A `moved` block cannot do this, so remove the old address from the state")
            yield from importing(new, holder, name_is_set=change.sets_name, import_blocks=self._has_import_blocks)
            return
        differences = imports.differences(new, holder, name_is_set=bool(change.sets_name))
        yield from setting(new.address, [*differences, *imports.skip_difference(new, old)])
        if into_azapi:
            title = "Add this to the root module (it needs Terraform 1.8 and azapi 2.1)"
            yield Move(old.address, new.address, title=title)
        elif is_plain:
            yield Move(old.address, new.address, title="Add this to the root module")
            yield Move(old.address, new.address, as_block=False, title="Or move it with a command", alternative=True)
        elif (first := self._firsts[new.address]) != new.address:
            yield Advise(title=f"It is one of several that shift. The finding for {first} has the commands for all.")
        else:
            yield from self._commands(first)
            yield _STABLE_KEYS

    def _commands(self, first: str) -> Iterator[Move]:
        spare = ""
        if held := self._held.get(first):
            spare = _spare_address(held)
            fate = "for a moment" if first in self._sources.values() else "for good, where the next apply deletes it"
            yield Move(first, spare, as_block=False, title=f"Move the grant at {first} out of the way {fate}")
        address, title = first, "A `moved` block cannot do this, so move it with a command"
        while source := self._sources.get(address):
            yield Move(spare if source == first else source, address, as_block=False, title=title)
            if source == first:
                return
            address, title = source, "Then"


def _spare_address(held: Claim) -> str:
    """In the same module, so that it keeps its provider."""
    parts = hcl.ADDRESS.fullmatch(held.address)
    module = held.address[: parts.start("type")] if parts else ""
    return f"{module}{held.type}.leaving_{hashlib.sha256(held.address.encode()).hexdigest()[:8]}"
