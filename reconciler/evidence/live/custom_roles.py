"""Reads the custom roles that bear on some targets. Anyone with the right can widen one, so none comes from a cache."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from reconciler.azure.reader import Reader
from reconciler.evidence.live.cache import optional_gap
from reconciler.evidence.live.roles import RoleLookups
from reconciler.evidence.live.target_roles import LOSS, SUBJECT, Claims, claimed_in, scopes_by_role, unstated_in
from reconciler.model import ids
from reconciler.model.coverage import Gap
from reconciler.model.custom_roles import KnownRole, RoleClaim, RoleDefinition, RoleReading, newer
from reconciler.model.errors import DocumentError, ReadError
from reconciler.model.live import Live
from reconciler.model.lookups import RoleCatalog
from reconciler.store.documents import Document
from reconciler.transport.parallel import SCOPES_AT_ONCE, parallel_map

# A role may have 2,000 assignable scopes.
_MOST_SCOPES_ASKED = 4


def read_from_azure(
    reader: Reader,
    lookups: RoleLookups,
    catalog: Document[RoleCatalog],
    lives: Sequence[Live],
    claims: Claims,
    known: Mapping[str, KnownRole],
) -> RoleReading:
    """One list for each subscription, and a direct read of each role that is held or claimed there and not listed."""
    lives = [each for each in lives if not each.is_early or _may_have_a_custom_role(each, lookups, catalog)]
    lists = _lists(reader, lives)
    found: dict[str, RoleDefinition] = {}
    for listing in lists.values():
        for each in () if isinstance(listing, ReadError) else listing:
            found[each.guid] = newer(found.get(each.guid), each)
    # A document that cannot be used is reported with the other look-ups.
    with suppress(DocumentError):
        lookups.note(found.values(), catalog)
        for live in (each for each in lives if not isinstance(lists[_listed_at(each)], ReadError)):
            lookups.look_up(live, catalog)
    custom = {*claims, *known, *(guid for guid, role in lookups.known.items() if role.is_custom)}
    not_read, unread, held = defaultdict[str, list[Gap]](list), set[str](), set[str]()
    # For each role that no list has: the scopes to ask at, and the targets that need the answer.
    asked, needing = defaultdict[str, list[str]](list), defaultdict[str, set[str]](set)
    unlisted = custom - found.keys()
    for live in lives:
        for gap in unstated_in(live, claims):
            not_read[live.target.key].append(gap)
        assigned = {guid: at for guid, at in scopes_by_role(live).items() if guid in unlisted} if unlisted else {}
        held.update(assigned)
        if isinstance(error := lists[_listed_at(live)], ReadError):
            not_read[live.target.key].append(optional_gap(SUBJECT, LOSS, error))
            unread.update(assigned)
            continue
        for guid in {*assigned, *claimed_in(live, claims, () if live.is_early else unlisted)}:
            asked[guid] += [assigned[guid]] if guid in assigned else _places(claims[guid][0], known.get(guid))
            needing[guid].add(live.target.key)
    absent = set()
    answers = parallel_map(lambda guid: _read_directly(reader, guid, asked[guid]), list(asked))
    for guid, answer in zip(asked, answers, strict=True):
        if isinstance(answer, RoleDefinition):
            found[guid] = answer
        elif answer is None and guid not in held:
            absent.add(guid)
        else:
            unread.add(guid)
            # Azure refuses to delete a role that is assigned.
            lagging = Gap(f"custom role {guid}", "it is assigned, but Azure did not give its definition")
            for key in needing[guid]:
                not_read[key].append(optional_gap(lagging.subject, LOSS, answer) if answer else lagging)
    with suppress(DocumentError):
        lookups.note(found.values(), catalog)
    return RoleReading(
        definitions=found, absent=frozenset(absent), unread=frozenset(unread - found.keys()), not_read=dict(not_read)
    )


def _may_have_a_custom_role(live: Live, lookups: RoleLookups, catalog: Document[RoleCatalog]) -> bool:
    with suppress(DocumentError):
        known = lookups.look_up(live, catalog)[0]
        return any(guid not in known or known[guid].is_custom for guid in scopes_by_role(live))
    return True


def _lists(reader: Reader, lives: Sequence[Live]) -> dict[str, list[RoleDefinition] | ReadError]:
    def listing(scope: str) -> list[RoleDefinition] | ReadError:
        try:
            return reader.custom_roles(scope)
        except ReadError as error:
            return error

    scopes = list(dict.fromkeys(map(_listed_at, lives)))
    return dict(zip(scopes, parallel_map(listing, scopes, SCOPES_AT_ONCE), strict=True))


def _listed_at(live: Live) -> str:
    return live.target.via or live.target.scope


def _read_directly(reader: Reader, guid: str, scopes: Iterable[str]) -> RoleDefinition | ReadError | None:
    """None where Azure says at each scope that there is no such role."""
    failure = None
    for scope in list({ids.normalize(each): each for each in scopes}.values())[:_MOST_SCOPES_ASKED]:
        try:
            if found := reader.custom_role(scope, guid):
                return found
        except ReadError as error:
            failure = error
    return failure


def _places(claim: RoleClaim, known: KnownRole | None) -> list[str]:
    """A role whose scopes were moved looks deleted at its old ones, so it is also sought where it was last seen."""
    last_seen = known.definition.assignable_scopes if known and known.definition else None
    return [claim.scope, *(last_seen or ())[:1], *claim.scopes]
