"""Which roles bear on a target: those that are assigned there, and those that a state makes assignable there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from reconciler.model import ids
from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import RoleClaim
from reconciler.model.live import Live

Claims = Mapping[str, Sequence[RoleClaim]]
SUBJECT = "role definitions"
LOSS = "a change to a custom role would not be seen"


def scopes_by_role(live: Live) -> dict[str, str]:
    """A scope at which each role is assigned."""
    return {each.grant.role: each.scope for each in (*(live.assignments or ()), *(live.eligibilities or ()))}


def claimed_in(live: Live, claims: Claims, guids: Iterable[str]) -> Iterator[str]:
    """Of those roles, the ones that a state makes assignable in the target or above it."""
    for guid in guids:
        scopes = (ids.normalize(scope) for each in claims.get(guid, ()) if not each.deposed for scope in each.scopes)
        if any(
            live.target.judges(each) or each in live.above or ids.contains(each, live.target.key) for each in scopes
        ):
            yield guid


def unstated_in(live: Live, claims: Claims) -> Iterator[Gap]:
    """A state may have a role without its permissions, as where azapi is given them in `sensitive_body`."""
    unstated = (guid for guid, each in claims.items() if all(one.definition.permissions is None for one in each))
    for guid in claimed_in(live, claims, unstated):
        claim = claims[guid][0]
        yield Gap(SUBJECT, f"{claim.state} does not show what {claim.address} allows, so {LOSS}")
