"""Adds what a scan shows of custom roles to what earlier scans have shown, in this subscription and in others."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.custom_roles import Holder, KnownRole, KnownRoles, RoleDefinition, RoleReading, RootHolders, newer
from reconciler.model.live import Directory, LiveGrant, Target
from reconciler.model.principal_types import base_type
from reconciler.model.role_changes import gained
from reconciler.rules.assessment import Assessments
from reconciler.rules.evidence import Lookups
from reconciler.rules.ownership import MICROSOFT_TENANT

# An older edit is dated by the scan that finds it, or it would be no news.
_LATELY = timedelta(days=1)


class Holdings(NamedTuple):
    """Who holds custom roles in one target."""

    target: Target
    read_at: datetime
    by_role: Mapping[str, list[Holder]]
    is_whole: bool


def holdings_in(grants: Assessments, guids: Collection[str], lookups: Lookups) -> Holdings:
    matched, found = grants.matched, defaultdict(list)
    listed: list[LiveGrant] = [*matched.judged, *matched.judged_eligibilities] if guids else []
    for each in (each for each in listed if each.grant.role in guids):
        principal, known = each.grant.principal, lookups.directory.known.get(each.grant.principal)
        claims, finding = matched.owners.get(each.id), grants.finding_about(each.id)
        holder = Holder(
            scope=each.scope,
            principal_id=principal,
            principal_name=(known.name if known else lookups.former_names.get(principal)) or None,
            principal_type=each.principal_type,
            sign_in_name=(known and known.sign_in_name) or None,
            root_name=lookups.scope_names.get(ids.root_of(each.grant.scope)),
            is_eligible=matched.eligible.get(each.grant) is each,
            stack=claims[0].state if claims else finding.likely_stack if finding else None,
        )
        found[each.grant.role].append(holder)
    live = matched.live
    return Holdings(live.target, live.read_at, found, live.assignments is not None and not live.gaps)


def with_reading(
    before: Mapping[str, KnownRole], reading: RoleReading, directory: Directory, now: datetime, *, from_azure: bool
) -> dict[str, KnownRole]:
    """Files have no replicas that lag, so what they show is taken as it is."""
    after = dict(before)
    for guid, found in reading.definitions.items():
        known = before.get(guid, KnownRole())
        after[guid] = _seen(known, newer(known.definition, found) if from_azure else found, directory, now)
    for guid in reading.absent:
        known = before.get(guid, KnownRole())
        after[guid] = replace(known, absent_since=known.absent_since or now)
    return after


def with_holdings(before: Mapping[str, RootHolders], holdings: Collection[Holdings]) -> dict[str, RootHolders]:
    """Equal where nobody has come or gone, so that nothing is written."""
    after = dict(before)
    for target, read_at, by_role, is_whole in holdings:
        known = after.get(target.root)
        if (known and known.changed_at > read_at) or not (known or is_whole or by_role):
            continue
        earlier, merged = known.holders if known else {}, dict[str, tuple[Holder, ...]]()
        for guid in sorted({*earlier, *by_role}):
            kept = (
                each for each in earlier.get(guid, ()) if not (is_whole and target.judges(ids.normalize(each.scope)))
            )
            by_grant = {_key(each): each for each in (*kept, *by_role.get(guid, ()))}
            merged |= {guid: tuple(by_grant[key] for key in sorted(by_grant))} if by_grant else {}
        if known is None or merged != earlier:
            after[target.root] = RootHolders(read_at, merged)
    return after


def holders_by_role(roots: Mapping[str, RootHolders]) -> dict[str, list[Holder]]:
    found = defaultdict[str, list[Holder]](list)
    for root in sorted(roots):
        for guid, holders in roots[root].holders.items():
            found[guid] += holders
    return dict(found)


def without_root(known: KnownRoles, root: str) -> KnownRoles:
    """Without its holders, and without the roles that can be assigned nowhere else."""

    def is_only_there(role: KnownRole) -> bool:
        definition = role.definition or role.intended
        scopes = definition.assignable_scopes if definition else None
        return {ids.root_of(ids.normalize(each)) for each in scopes or ()} == {root}

    return KnownRoles(
        {guid: each for guid, each in known.roles.items() if not is_only_there(each)},
        {key: each for key, each in known.roots.items() if key != root},
    )


def _seen(known: KnownRole, found: RoleDefinition, directory: Directory, now: datetime) -> KnownRole:
    earlier = known.definition or RoleDefinition(guid=found.guid)
    # Just after an update, Azure leaves the creator out.
    found = replace(found, created_by=found.created_by or earlier.created_by)
    writer, creator = (directory.known.get(each or "") for each in (found.updated_by, found.created_by))
    former = known if earlier.updated_by == found.updated_by else KnownRole()
    known = replace(
        known,
        definition=found,
        updated_by_name=(writer and writer.name) or former.updated_by_name,
        updated_by_type=base_type(writer.type if writer else None) or former.updated_by_type,
        is_made_by_microsoft=creator.owner_tenant == MICROSOFT_TENANT if creator else known.is_made_by_microsoft,
        absent_since=None,
    )
    if earlier.permissions is None or found.permissions is None:
        return known
    if added := gained(earlier.permissions, found.permissions):
        edited = found.updated_on if found.updated_on != earlier.updated_on else None
        return replace(known, widened_at=edited if edited and now - edited < _LATELY else now, widened_by=added)
    return replace(known, widened_by=()) if gained(found.permissions, earlier.permissions) else known


def _key(holder: Holder) -> tuple[str, str, bool]:
    return ids.normalize(holder.scope), holder.principal_id, holder.is_eligible
