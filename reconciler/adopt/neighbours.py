"""Finds the declarations that are nearest to a grant, and from them where and how a new one is written."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from reconciler.adopt import names
from reconciler.adopt.grants import GrantToImport
from reconciler.code.draft import Draft
from reconciler.code.hcl.modules import text_of
from reconciler.code.hcl.syntax import Block
from reconciler.code.stacks.stack import GRANT_TYPES, Stack
from reconciler.model import hcl, ids
from reconciler.model.claims import Claim

_FOR_ACCESS = re.compile(r"(?<![a-z])(?:iam|rbac|roles?|access|permissions?)(?![a-z])", re.IGNORECASE)


class Neighbour(NamedTuple):
    """A resource block or module call of the root module, with the nearest of the grants that it has made."""

    address: str
    block: Block
    claim: Claim

    def text_of(self, *arguments: str) -> str:
        given = next((each for name, each in self.block.attributes.items() if name.endswith(arguments)), None)
        return given.source.text(given.expression) if given else ""

    @property
    def labels(self) -> names.Labels:
        return {
            "principal": names.in_expression(self.text_of("principal_id")),
            "role": names.slug(self.claim.role_name),
            "scope": names.in_expression(self.text_of("scope")),
        }


class Neighbourhood:
    """The declarations of one stack, as examples for new ones."""

    def __init__(self, stack: Stack, draft: Draft) -> None:
        self._module = stack.module(draft)
        self._can_edit: Callable[[Block], bool] = lambda block: stack.can_edit(draft, block.source.path)
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        for address, claim in stack.claims.items():
            self._claims[hcl.root_block(address)].append(claim)
        # By normalized id: the root module's block that makes it, or else one that reads it.
        self._blocks_by_id: dict[str, Block] = {}
        for address in sorted(stack.outline.ids, key=lambda each: "data." not in each):
            if block := self._module.declared.get(hcl.root_block(address)):
                found = (each for path, each in stack.outline.ids[address].items() if path != "subscription_id")
                self._blocks_by_id |= dict.fromkeys(map(ids.normalize, found), block)

    def of(self, grant: GrantToImport) -> list[Neighbour]:
        """The nearest first: on the same scope, then for the same principal. Of equals, the last in the code."""
        wanted = grant.live.grant
        path = ids.path_up(wanted.scope)

        def distance(claim: Claim) -> tuple[bool, bool, int, bool, bool]:
            held = claim.grant
            steps = next((n for n, place in enumerate(path) if ids.contains(place, held.scope)), len(path))
            is_other = held.scope != wanted.scope, held.principal != wanted.principal
            return *is_other, steps, claim.type != grant.type, held.role != wanted.role

        found = [
            Neighbour(address, block, min(self._claims[address], key=distance))
            for address, block in reversed(self._module.declared.items())
            if address in self._claims
        ]
        return sorted(found, key=lambda each: distance(each.claim))

    def anchor(self, grant: GrantToImport, neighbours: Iterable[Neighbour]) -> Block | None:
        """The block that a new one goes after."""
        wanted = grant.live.grant
        editable = [each for each in neighbours if self._can_edit(each.block)]
        makers = (self._blocks_by_id.get(each) for each in (wanted.scope, wanted.principal))
        maker = next((each for each in makers if each and each.kind != "data" and self._can_edit(each)), None)
        if editable and editable[0].claim.grant.scope == wanted.scope:
            return editable[0].block
        if its_own := [each.block for each in editable if each.claim.grant.principal == wanted.principal]:
            return next((each for each in its_own if maker and each.source is maker.source), its_own[0])
        others = [each.block for each in editable] or [
            each for each in self._module.declared.values() if each.labels[0] in GRANT_TYPES and self._can_edit(each)
        ]
        if others and len({each.source for each in others}) == 1 and _FOR_ACCESS.search(others[0].source.path.stem):
            return max(others, key=lambda each: each.line)
        if maker:
            return next((each for each in others if each.source is maker.source), maker)
        return next(iter(others), None)

    def provider(self, scope: str, neighbours: Iterable[Neighbour]) -> str:
        """That of the nearest grant or resource in the same subscription. Empty for the default one."""
        scope = ids.normalize(scope)
        root, by_id = ids.root_of(scope), self._blocks_by_id
        near = [each for each in neighbours if ids.root_of(each.claim.grant.scope) == root]
        examples = [
            *(each.block for each in near if each.claim.grant.scope == scope),
            *(by_id[each] for each in ids.path_up(scope) if each in by_id),
            *(each.block for each in near),
            *(block for identifier, block in by_id.items() if ids.contains(root, identifier)),
        ]
        providers = [each for each in self._module.of_kind("provider") if each.labels == ("azurerm",)]
        has_default = not providers or not all(text_of(each, "alias") for each in providers)
        example = next((each for each in examples if each.labels[0].startswith("azurerm_")), None)
        if example and (has_default or _provider_of(example)):
            return _provider_of(example)
        own = [each for each in providers if ids.SUBSCRIPTIONS + text_of(each, "subscription_id").lower() == root]
        aliases = [text_of(each, "alias") for each in own or providers]
        if not aliases or "" in aliases:
            return ""
        uses = Counter(map(_provider_of, self._module.declared.values()))
        return max((f"azurerm.{alias}" for alias in aliases), key=uses.__getitem__)


def _provider_of(block: Block) -> str:
    given = block.attributes.get("provider")
    return given.source.text(given.expression) if given else ""
