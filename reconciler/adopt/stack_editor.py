"""Writes the grants of one stack: into what declares them already, else into a collection, else as new blocks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reconciler.adopt import import_blocks, layout, new_resources
from reconciler.adopt.custom_roles import RoleToImport, RoleWriter
from reconciler.adopt.declared_grants import prepare_import
from reconciler.adopt.entries import Reference
from reconciler.adopt.grants import DECLARED_KINDS, GrantToImport
from reconciler.adopt.inferred_modules import inferred_modules
from reconciler.adopt.map_inserter import MapInserter
from reconciler.adopt.plan_comparison import PlanComparison
from reconciler.adopt.principal_lookups import GroupsNamed, ids_by_name
from reconciler.adopt.references import References
from reconciler.code.draft import Draft
from reconciler.code.hcl.evaluation import Instance
from reconciler.code.hcl.modules import origin_of
from reconciler.code.hcl.values import Unknown
from reconciler.code.stacks.stack import GRANT_TYPES, Stack
from reconciler.fixes.blocks import bool_variable_block
from reconciler.model import hcl, ids, shell
from reconciler.model.adoption import Adopted, AdoptionMethod, Assurance, CannotPlaceError, LeftOut, StackChange

_GUARD_DESCRIPTION = "True only in the environment that the blocks in this file belong to."
_WITH_ITS_ROLE = "it refers to a role that is adopted with it"
Importable = GrantToImport | RoleToImport


class StackEdit(NamedTuple):
    """The grants that one stack has taken, the repository with that edit, and the grants that it has not."""

    change: StackChange
    draft: Draft
    left_out: list[LeftOut]


class StackEditor:
    """Adds grants and their imports to one stack, once."""

    def __init__(self, stack: Stack, draft: Draft, wanted: Sequence[Importable], groups_named: GroupsNamed) -> None:
        grants = [each for each in wanted if isinstance(each, GrantToImport)]
        self._roles = [each for each in wanted if isinstance(each, RoleToImport)]
        stack = replace(stack, look_up=ids_by_name(grants, stack.outline, groups_named))
        self.draft = draft
        self._grants = grants
        self.left_out: list[LeftOut] = []
        dropped = [each.claim for each in grants if each.claim]
        self._comparison = PlanComparison(stack, draft, dropped)
        if inferred := inferred_modules(stack, draft, self._comparison.before):
            self._comparison = PlanComparison(replace(stack, inferred=inferred), draft, dropped)
        self._stack = self._comparison.stack
        self._adopted: dict[Importable, Adopted] = {}
        # By scope: the grants that are yet to be made, to principals that the code does not show.
        self._to_unknown_principals: dict[str, list[Instance]] = defaultdict(list)
        for address, each in self._comparison.before.items():
            scope, principal = each.arguments.get("scope"), each.arguments.get("principal_id")
            is_new = each.type in GRANT_TYPES and address not in stack.claims
            if is_new and isinstance(scope, str) and isinstance(principal, Unknown):
                self._to_unknown_principals[scope].append(each)

    def add_grants(self, literal: Mapping[Importable, str] = {}) -> StackEdit:
        """`literal` is the grants that are to get a block without any reference, each with the reason."""
        grants = self._grants
        new = [grant for grant in grants if not self._import_if_declared(grant)]
        references = References(self._comparison)
        role_blocks = self._role_blocks(references, literal)
        roles = {each.finding.role_id: self._adopted[each] for each in self._roles if each in self._adopted}
        apart = {each: _WITH_ITS_ROLE for each in new if each.live.grant.role in roles}
        apart |= {each: literal[each] for each in new if each in literal}
        inserter = MapInserter(self._comparison, references)
        inserter.insert([each for each in new if each not in apart])
        self.draft = inserter.draft
        for grant, (instance, entry) in inserter.inserted.items():
            self._note(grant, AdoptionMethod.ENTRY, instance.address, entry.place.source.name, entry.references)
        if reasons := {**inserter.reasons, **apart}:
            writer = new_resources.BlockWriter(self._comparison, references, self.draft, roles)
            made = {each: writer.block_for(each, why, is_literal=each in literal) for each, why in reasons.items()}
            self.draft = writer.with_blocks(made.values())
            for grant, block in made.items():
                path = (
                    block.anchor.source.path
                    if block.anchor
                    else new_resources.file_for(self._stack, "role_assignments")
                )
                file = self.draft.repository.name(path)
                self._note(grant, block.way, block.address, file, block.references, block.remark)
        self._add_roles(role_blocks)
        wanted: list[Importable] = [*self._roles, *grants]
        placed = [each for each in wanted if each in self._adopted]
        imports = [
            import_blocks.marked_import(grant, self._adopted[grant].address, self._stack.guard) for grant in placed
        ]
        self.draft = self.draft.with_blocks(new_resources.file_for(self._stack, "imports"), imports)
        if placed:
            self._add_guard()
        change = StackChange(
            state=self._stack.state,
            folder=self._stack.folder.name,
            environment=self._environment(),
            adopted=[self._adopted[grant] for grant in placed],
            notes=list(self._notes()),
        )
        return StackEdit(change, self.draft, self.left_out)

    def _role_blocks(self, references: References, literal: Mapping[Importable, str]) -> list[new_resources.NewBlock]:
        if not self._roles:
            return []
        writer, made = RoleWriter(self._comparison, references, self.draft), []
        for role in self._roles:
            try:
                made.append(block := writer.block_for(role, is_literal=role in literal))
            except CannotPlaceError as error:
                self.left_out.append(LeftOut(role.finding, str(error)))
                continue
            self._note(
                role,
                block.way,
                block.address,
                self.draft.repository.name(self._file_of(block)),
                block.references,
                block.remark,
            )
        return made

    def _add_roles(self, made: Sequence[new_resources.NewBlock]) -> None:
        """After the grants, whose edits go by positions in the files as they were."""
        if made:
            self.draft = self.draft.with_blocks(self._file_of(made[0]), [each.text for each in made])

    def _file_of(self, role: new_resources.NewBlock) -> Path:
        return role.anchor.source.path if role.anchor else new_resources.file_for(self._stack, "role_definitions")

    def _import_if_declared(self, grant: GrantToImport) -> bool:
        """False where the code does not declare the grant."""
        try:
            if (instance := self._declaring(grant)) is None:
                return False
            comparison = self._without_imports_to(instance.address)
            result = prepare_import(comparison, grant, comparison.before[instance.address])
        except CannotPlaceError as error:
            self.left_out.append(LeftOut(grant.finding, str(error)))
            return True
        if result.draft.edited != self.draft.edited:
            self.draft, self._comparison = result.draft, self._comparison.of(result.draft)
        self._note(grant, AdoptionMethod.IMPORT, result.address, result.file, (), result.remark, result.first)
        return True

    def _without_imports_to(self, address: str) -> PlanComparison:
        """They are of an assignment that is gone, and would make the whole plan fail."""
        guard, stale = self._stack.guard, []
        for each in import_blocks.imports_in(self.draft.module(self._stack.folder.path)):
            if each.address == address and each.condition == (guard.condition if guard else ""):
                stale.append(each)
            elif each.address == address and (each.mark is None or hcl.without_keys(address) == address):
                raise CannotPlaceError(f"{each.block.source.name}:{each.block.line} imports to {address} already")
        return self._comparison.of(import_blocks.without(self.draft, stale)) if stale else self._comparison

    def _declaring(self, grant: GrantToImport) -> Instance | None:
        finding = grant.finding
        if finding.kind in DECLARED_KINDS and (
            instance := self._comparison.before.get(next(iter(finding.addresses), ""))
        ):
            if instance.type != grant.type:
                raise CannotPlaceError(f"{instance.address} is not of a type that `adopt` can import it into")
            return instance
        # A second declaration would give the grant two owners.
        pending = self._comparison.pending.get((grant.type, grant.live.grant.scope, grant.live.grant.principal), ())
        found = next((each for each in pending if _has_role(each, grant)), None)
        if found is None and (
            possible := [each for each in self._to_unknown_principals.get(grant.scope, ()) if _has_role(each, grant)]
        ):
            block = hcl.without_keys(possible[0].address)
            raise CannotPlaceError(f"{block} is not applied yet, and may be the same grant. Apply it, and scan again")
        if found is None and finding.kind in DECLARED_KINDS:
            wanted = finding.addresses[0] if finding.addresses else "the block that wants it"
            raise CannotPlaceError(
                f"{wanted} was not found in {self._stack.folder.name}. `findings {finding.id}` has the fix"
            )
        return found

    def _add_guard(self) -> None:
        stack, name = self._stack, self._stack.guard.new_variable if self._stack.guard else ""
        if name and stack.environment.own_files and name not in stack.module(self.draft).variables:
            file = self.draft.source(stack.environment.own_files[0])
            if not stack.can_edit(self.draft, file.path):
                raise CannotPlaceError(
                    f"{file.name} is shared or ignored by Git, and no variable names the environment"
                )
            self.draft = self.draft.with_edits({file.path: layout.splices_for(file.body, {name: True})})
            self.draft = self.draft.with_blocks(
                new_resources.file_for(stack, "role_assignments"), [bool_variable_block(name, _GUARD_DESCRIPTION)]
            )

    def _note(
        self,
        grant: Importable,
        way: AdoptionMethod,
        address: str,
        file: str,
        references: Iterable[Reference],
        remark: str = "",
        first: str = "",
    ) -> None:
        is_copied = any(each.is_copied for each in references) or self._is_in_inferred_module(way, address)
        self._adopted[grant] = Adopted(
            finding=grant.finding,
            way=way,
            address=address,
            import_id=grant.import_id,
            file=file,
            remark=remark,
            first=first,
            assurance=Assurance.COPIED if is_copied else Assurance.WORKED_OUT,
        )

    def _is_in_inferred_module(self, way: AdoptionMethod, address: str) -> bool:
        inferred = self._stack.inferred
        if not inferred or way is AdoptionMethod.BLOCK:
            return False
        call = hcl.without_keys(address).rpartition(".")[0].rpartition(".")[0]
        block = self._stack.module(self.draft).declared.get(call)
        return call in inferred or (block is not None and origin_of(block) in inferred)

    def _environment(self) -> str:
        environment, name = self._stack.environment, self.draft.repository.name
        workspace = [f"workspace {environment.workspace}"] if environment.workspace not in ("default", None) else []
        return ", ".join([*workspace, *map(name, environment.own_files or ())])

    def _notes(self) -> Iterator[str]:
        version, needed = self._stack.outline.terraform_version, (1, 7) if self._stack.guard else (1, 5)
        if version and tuple(map(int, re.findall(r"\d{1,9}", version)[:2])) < needed:
            yield f"Its state was written by Terraform {version}, and these imports need {needed[0]}.{needed[1]}."
        if any(each.way is AdoptionMethod.CALL for each in self._adopted.values()):
            yield "A new module call needs `terraform init` before the plan."
        if self._stack.state is None:
            yield (
                "This stack's state was not among those read. Give that state to "
                f"`{shell.PROGRAM} scan` after the apply."
            )


def _has_role(instance: Instance, grant: GrantToImport) -> bool:
    identifier, name = (instance.arguments.get(f"role_definition_{each}") for each in ("id", "name"))
    if isinstance(name, str):
        return name.lower() == (grant.finding.role_name or "").lower()
    return isinstance(identifier, str) and ids.role_guid(identifier) == grant.live.grant.role
