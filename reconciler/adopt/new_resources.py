"""Writes a module call or a resource block beside its neighbours, for each grant that no collection can hold."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reconciler.adopt import layout, names
from reconciler.adopt.entries import Reference
from reconciler.adopt.grants import GrantToImport
from reconciler.adopt.neighbours import Neighbour, Neighbourhood
from reconciler.adopt.plan_comparison import PlanComparison
from reconciler.adopt.references import References
from reconciler.adopt.wrapper_calls import WrapperCalls
from reconciler.code.draft import Draft
from reconciler.code.hcl.syntax import Attribute, Block
from reconciler.code.stacks.stack import Stack
from reconciler.fixes import blocks, imports
from reconciler.fixes.blocks import Setting
from reconciler.model import claims, hcl
from reconciler.model.adoption import Adopted, AdoptionMethod, CannotPlaceError
from reconciler.model.live import Schedule
from reconciler.model.principal_types import for_terraform

# Its two spellings take the same place in a block.
_ROLE = re.compile("role_definition_(?:id|name)")


class NewBlock(NamedTuple):
    """A module call or a resource block that declares one grant."""

    way: AdoptionMethod
    address: str
    text: str
    # The block that it goes after. None for a file of its own.
    anchor: Block | None
    references: Sequence[Reference]
    remark: str


def file_for(stack: Stack, what: str) -> Path:
    return stack.folder.path / f"adopted_{what}{f'_{stack.guard.environment}' if stack.guard else ''}.tf"


class BlockWriter:
    """Declares each grant as its nearest neighbour is declared: in that file, with that provider, named alike."""

    def __init__(
        self, comparison: PlanComparison, references: References, draft: Draft, roles: Mapping[str, Adopted]
    ) -> None:
        """`draft` may have new entries, which the comparison's does not. `roles` is those adopted with it, by GUID."""
        self._roles = roles
        self._stack = stack = comparison.stack
        self._draft = draft
        self._references = references
        self._neighbourhood = Neighbourhood(stack, draft)
        self._wrappers = WrapperCalls(comparison, references)
        module = stack.module(draft)
        addresses = (*module.addresses, *stack.outline.blocks, *module.retired_addresses)
        self._taken = {hcl.root_block(each).partition(".")[2] for each in addresses}
        self._count = [Setting("count", f"{stack.guard.condition} ? 1 : 0")] if stack.guard else []
        self._key = hcl.key_suffix(0 if stack.guard else None)

    def block_for(self, grant: GrantToImport, reason: str, *, is_literal: bool = False) -> NewBlock:
        """`reason` is why no collection holds it. `is_literal` for a resource block that refers to nothing."""
        near = self._neighbourhood.of(grant)
        near = [each for each in near if each.block.kind == "resource" or self._wrappers.is_wrapper(each)]
        if near and near[0].block.kind == "module" and not is_literal and grant.live.grant.role not in self._roles:
            try:
                return self._call(grant, near)
            except CannotPlaceError as error:
                reason = f"a call like {near[0].address} cannot express {error}"
        return self._resource(grant, near, reason, is_literal)

    def with_blocks(self, new: Collection[NewBlock]) -> Draft:
        edits = self._references.lookups.edits(self._draft, (one for each in new for one in each.references))
        for each in new:
            if each.anchor:
                edits[each.anchor.source.path].append(layout.after(each.anchor, each.text))
        apart = [each.text for each in new if not each.anchor]
        return self._draft.with_edits(edits).with_blocks(file_for(self._stack, "role_assignments"), apart)

    def _call(self, grant: GrantToImport, near: list[Neighbour]) -> NewBlock:
        example = near[0]
        call = self._wrappers.call_like(example, grant)
        name = self._name(grant, near, call.references)
        sections = _laid_out([*call.meta, *self._count, *call.arguments], example.block)
        text = _commented(grant, blocks.module_block(name, *sections))
        address, anchor = f"module.{name}{self._key}.{call.inner_address}", self._neighbourhood.anchor(grant, near)
        return NewBlock(AdoptionMethod.CALL, address, text, anchor, call.references, f"like {example.address}")

    def _resource(self, grant: GrantToImport, near: list[Neighbour], reason: str, is_literal: bool) -> NewBlock:
        live, find = grant.live, self._references
        example = next((each.block for each in near if each.block.labels[0] == grant.type), None)
        finders = {"scope": find.scope, "principal_id": find.principal, "role_definition_id": find.role}
        references = {name: found for name in finders if not is_literal and (found := finders[name](grant))}
        better = {name: Setting(name, each.expression) for name, each in references.items()}
        if not is_literal and (adopted := self._roles.get(live.grant.role)):
            better |= _role_by_reference(grant, adopted)
        if grant.finding.role_name and not isinstance(live, Schedule):
            better.setdefault("role_definition_id", Setting("role_definition_name", hcl.quote(grant.finding.role_name)))
        arguments = [better.get(each.name, each) for each in imports.arguments_for(grant.type, live, grant.description)]
        has_type = example and "principal_type" in example.attributes and grant.type == claims.ROLE_ASSIGNMENT
        if has_type and not is_literal and (principal_type := for_terraform(live.principal_type)):
            arguments.append(Setting("principal_type", hcl.quote(principal_type)))
        provider = self._neighbourhood.provider(grant.scope, near)
        sections = _laid_out(
            [*self._count, *([Setting("provider", provider)] if provider else []), *arguments], example
        )
        ignored = imports.to_be_ignored(grant.type, live)
        if isinstance(live, Schedule) and live.ends:
            # The code says when it ends, so that it does not come back for good if it is ever made again.
            sections.append(blocks.schedule_block(live.ends))
            ignored.append("schedule")
        name = self._name(grant, near, list(references.values()))
        text = _commented(grant, blocks.resource_block(grant.type, name, *sections, blocks.lifecycle_block(ignored)))
        address, anchor = f"{grant.type}.{name}{self._key}", self._neighbourhood.anchor(grant, near)
        return NewBlock(AdoptionMethod.BLOCK, address, text, anchor, list(references.values()), reason)

    def _name(self, grant: GrantToImport, near: list[Neighbour], used: Sequence[Reference]) -> str:
        find, guard = self._references, self._stack.guard
        found = (find.principal(grant), find.scope(grant)) if used else (None, None)
        labels = names.labels_of(grant, *(each.expression if each and not each.lookup else "" for each in found))
        examples = [each.block.labels[-1] for each in near]
        options = names.patterned(labels, *((examples[0], near[0].labels) if near else ("", {})), examples)
        if guard and guard.environment not in ("default", *options[0].split("_")):
            options = [f"{each}_{guard.environment}" for each in options]
        self._taken.add(name := names.first_free(options, self._taken, examples[:1] * len(examples) + examples))
        return name


def _role_by_reference(grant: GrantToImport, role: Adopted) -> dict[str, Setting]:
    """A role's id has the prefix of its own scope, and the provider replaces a grant that Azure spells with another."""
    if role.import_id.partition("|")[0] == grant.live.role_id:
        return {"role_definition_id": Setting("role_definition_id", f"{role.address}.role_definition_resource_id")}
    by_name = {"role_definition_id": Setting("role_definition_name", f"{role.address}.name")}
    return {} if isinstance(grant.live, Schedule) else by_name


def _commented(grant: GrantToImport, block: str) -> str:
    """An id alone does not tell a reader who it is."""
    is_by_id = hcl.quote(grant.live.grant.principal) in block
    return f"# {names.comment_for(grant)}\n{block}" if is_by_id else block


def _laid_out(settings: Sequence[Setting], example: Block | None) -> list[str]:
    """In the example's order, with a blank line where it has one. Terraform's own arguments come first."""
    attributes = example.attributes.values() if example else ()
    theirs = {_ROLE.sub("role", each.source.string(each.key)): each for each in attributes}
    order = list(theirs)
    own = ("source", "version", "providers", "count", "provider")

    def position(setting: Setting) -> int:
        name = _ROLE.sub("role", setting.name)
        if name in own:
            return -1 if name != "provider" or name not in order or order.index(name) < 2 else order.index(name)
        return order.index(name) if name in order else len(order)

    sections: list[list[Setting]] = [[]]
    for setting in sorted(settings, key=position):
        if sections[-1] and _is_apart(sections[-1][-1].name, setting.name, theirs, own):
            sections.append([])
        sections[-1].append(setting)
    return list(map(blocks.aligned, sections))


def _is_apart(one: str, other: str, theirs: Mapping[str, Attribute], own: Collection[str]) -> bool:
    if one == "count" and "for_each" in theirs:
        one = "for_each"
    first, second = (theirs.get(_ROLE.sub("role", each)) for each in (one, other))
    if first and second and first.node.end_byte < second.node.start_byte:
        return bool(re.search(rb"\n\s*?\n", first.source.code[first.node.end_byte : second.node.start_byte]))
    return (one in (*own, "for_each")) and other not in own
