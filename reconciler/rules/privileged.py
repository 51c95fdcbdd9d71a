"""Finds the grants that can grant roles, whether or not they are findings."""

from collections.abc import Iterator
from datetime import timedelta

from reconciler.model import ids
from reconciler.model.ledger import PrivilegedGrant
from reconciler.model.live import Assignment, LiveGrant, Schedule
from reconciler.model.teams import TeamFinder
from reconciler.model.text import listed, minute
from reconciler.rules.assessment import Assessments
from reconciler.rules.evidence import Lookups
from reconciler.rules.team_shares import team_of

# A role that could not be read may be such a one. Only its latest grants count, or one failed read would be a flood.
_LATELY = timedelta(days=1)


def privileged_among(grants: Assessments, lookups: Lookups, teams: TeamFinder) -> Iterator[PrivilegedGrant]:
    live = grants.matched.live
    holders: list[LiveGrant] = [*grants.matched.judged, *grants.matched.judged_eligibilities]
    for holder in holders:
        role = lookups.roles.get(holder.grant.role)
        can_grant = role.can_grant if role else None
        if can_grant is False:
            continue
        _, schedule, claims, (owner, _, _), found = assessment = grants.of(holder)
        began = max(filter(None, (holder.created_on, schedule.starts if schedule else None)), default=None)
        if can_grant is None and not (began and live.read_at - began < _LATELY):
            continue
        owners = " and ".join(dict.fromkeys(f"{each.address} in {each.state}" for each in claims))
        finding = f" It is finding {found.id}." if found and not found.pending else ""
        sentences: tuple[str, ...] = (
            f"From {minute(began)}." if began else "",
            f"It ends at {minute(schedule.ends)}." if schedule and schedule.ends else "",
            f"Its owner is {owners or (owner and owner.label)}." if owners or owner else f"No owner is known.{finding}",
            "It has a condition." if holder.condition else "",
            "" if can_grant else "Its role could not be read, and may be able to grant roles.",
        )
        name = role.name if role else holder.grant.role
        widened_at, added = lookups.widened.get(holder.grant.role, (None, ()))
        # A wider role is new access for those who had it before.
        is_widened = widened_at is not None and not (began and began >= widened_at)
        if widened_at and is_widened:
            what = f" It now also allows {listed(added)}." if added else ""
            began, sentences = widened_at, (f"The role was widened at {minute(widened_at)}.{what}", *sentences[1:])
        yield PrivilegedGrant(
            key=f"{holder.id.lower()} {int(began.timestamp()) if began else ''}",
            scope=holder.scope,
            headline=_headline(holder, schedule, name, lookups, is_widened=is_widened),
            details=" ".join(filter(None, sentences)),
            states=tuple(dict.fromkeys((*(each.state for each in claims), *(found.stacks if found else ())))),
            team=team_of(assessment, teams),
            began=began,
        )


def _headline(holder: LiveGrant, schedule: Schedule | None, role: str, lookups: Lookups, *, is_widened: bool) -> str:
    def name_of(principal: str) -> str:
        known = lookups.directory.known.get(principal)
        return (known and known.name) or principal

    is_activation = schedule is not None and schedule.activated
    verb = "became eligible as" if schedule is holder else "activated" if is_activation else "got"
    root = ids.root_of(holder.grant.scope)
    within = f" in {lookups.place(root)}" if root != holder.grant.scope and root in lookups.scope_names else ""
    if is_widened:
        return f"{name_of(holder.grant.principal)} has a wider {role} on {lookups.place(holder.scope)}{within}"
    creator = holder.created_by if isinstance(holder, Assignment) and not is_activation else None
    giver = f", from {name_of(creator)}" if creator else ""
    return f"{name_of(holder.grant.principal)} {verb} {role} on {lookups.place(holder.scope)}{within}{giver}"
