"""The custom roles that bear on some targets, as exported files show them."""

from collections.abc import Sequence

from reconciler.azure.exports import Exports
from reconciler.evidence.live.target_roles import LOSS, SUBJECT, Claims, claimed_in, scopes_by_role, unstated_in
from reconciler.model import ids
from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import RoleDefinition, RoleReading
from reconciler.model.live import Live
from reconciler.model.text import listed


def read_from_files(exports: Exports, lives: Sequence[Live], claims: Claims) -> RoleReading:
    """A role is gone only if nobody holds it, and the files have the whole list of each scope that it belongs in."""
    shown = exports.custom_roles.definitions
    if not shown and not claims:
        return RoleReading()
    found = shown
    if {each.target.key for each in lives} != set(exports.roots):
        held = {guid for live in lives for guid in scopes_by_role(live)}
        claimed = {guid for live in lives for guid in claimed_in(live, claims, claims)}
        reaching = {guid for guid, each in shown.items() if _may_reach(each, lives, exports)}
        found = {guid: each for guid, each in shown.items() if guid in held or guid in claimed or guid in reaching}
    whole = exports.custom_roles.listed_among(list(filter(ids.is_subscription, exports.roots)))
    covered = {*whole, *(group for each in whole for group in exports.above(each))}
    unlisted = {guid for guid in claims if guid not in shown or shown[guid].permissions is None}
    in_use = _roles_in_use(exports) if unlisted and whole else set()
    not_read, absent = dict[str, list[Gap]](), set()
    unscoped = [guid for guid in claims if guid not in unlisted and not shown[guid].assignable_scopes]
    for live in lives:
        gaps, unverified = list(unstated_in(live, claims)), []
        for guid in claimed_in(live, claims, unlisted):
            claim = claims[guid][0]
            is_listed = any(ids.normalize(each) in covered for each in claim.scopes) and all(
                ids.root_of(ids.normalize(each)) in covered for each in claim.scopes
            )
            if is_listed and guid not in shown and guid not in in_use:
                absent.add(guid)
            else:
                unverified.append(claim.definition.name or guid)
        if unverified:
            reason = f"the files do not show what {listed(sorted(unverified))} can do, so {LOSS}"
            gaps.append(Gap(SUBJECT, reason))
        if names := sorted(shown[guid].name for guid in claimed_in(live, claims, unscoped)):
            gaps.append(Gap(SUBJECT, f"the files do not show where {listed(names)} can be assigned, so {LOSS}"))
        if gaps:
            not_read[live.target.key] = gaps
    return RoleReading(definitions=found, absent=frozenset(absent), not_read=not_read)


def _may_reach(definition: RoleDefinition, lives: Sequence[Live], exports: Exports) -> bool:
    scopes = definition.assignable_scopes or ()
    return any(
        exports.hierarchy.within(live.target.scope, scopes) is not False
        or any(live.target.judges(ids.normalize(each)) for each in scopes)
        for live in lives
    )


def _roles_in_use(exports: Exports) -> set[str]:
    schedules = (*exports.eligibilities.values(), *exports.active_schedules.values())
    assigned = {each.grant.role for by_name in exports.assignments.values() for each in by_name.values()}
    return assigned | {each.grant.role for listing in schedules for each in listing}
