"""The things that a fix can ask for. They hold values, and no shell commands."""

from msgspec import Struct

from reconciler.fixes.blocks import Setting
from reconciler.model.live import LiveGrant


class _Action(Struct, frozen=True, kw_only=True):
    # Why or where to do it. Empty where the action says enough.
    title: str = ""
    # One of the ways to go instead of the actions before it.
    alternative: bool = False


class Advise(_Action, frozen=True):
    """Something for a person to check or decide."""

    values: tuple[Setting, ...] = ()


class SetArguments(_Action, frozen=True):
    """Change or ignore arguments in the block of an address."""

    address: str
    settings: tuple[Setting, ...]


class Import(_Action, frozen=True):
    """Import a live assignment, with an import block or with `terraform import`."""

    address: str
    id: str
    as_block: bool = True


class Declare(_Action, frozen=True):
    """Add a resource block for a live grant, and its import."""

    type: str
    name: str
    id: str
    live: LiveGrant
    description: str | None


class AddBlocks(_Action, frozen=True):
    """Add these blocks as they are."""

    text: str


class Forget(_Action, frozen=True):
    """Take an address out of the state, and leave its assignment in Azure."""

    address: str


class Move(_Action, frozen=True):
    """Give an instance a new address, with a `moved` block or with `terraform state mv`."""

    source: str
    destination: str
    as_block: bool = True


class RunTerraform(_Action, frozen=True):
    """Run `terraform` with these arguments."""

    arguments: tuple[str, ...]


class Untag(_Action, frozen=True):
    """Take the reconciler's tag out of an assignment's description."""

    finding_id: str


class Delete(_Action, frozen=True):
    """Delete a live assignment."""

    finding_id: str
    assignment_id: str
    # A swap or a hand-over, which only the reconciler can make, and only with a store.
    makes_way: bool = False


Action = Advise | SetArguments | Import | Declare | AddBlocks | Forget | Move | RunTerraform | Untag | Delete


class Remedy(Struct, frozen=True):
    """A fix as actions, before they are turned into text."""

    summary: str
    actions: tuple[Action, ...] = ()
