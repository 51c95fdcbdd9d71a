"""Writes a hand-made custom role into a stack, so that its import changes nothing."""

from dataclasses import dataclass

from msgspec import UNSET
from msgspec.structs import replace

from reconciler.adopt import names
from reconciler.adopt.neighbours import Neighbourhood
from reconciler.adopt.new_resources import NewBlock
from reconciler.adopt.plan_comparison import PlanComparison
from reconciler.adopt.references import References
from reconciler.code.draft import Draft
from reconciler.fixes.blocks import Setting
from reconciler.fixes.roles import role_block, why_not_importable
from reconciler.model import hcl
from reconciler.model.adoption import AdoptionMethod, CannotPlaceError
from reconciler.model.custom_roles import ROLE_DEFINITION
from reconciler.model.findings import Finding


@dataclass(frozen=True, eq=False)
class RoleToImport:
    finding: Finding
    import_id: str


def role_to_import(finding: Finding) -> RoleToImport:
    if finding.pending:
        raise CannotPlaceError(f"it is pending: {finding.pending}")
    if not finding.certain:
        raise CannotPlaceError("it may be managed by a state or service that could not be read")
    if why := why_not_importable(finding):
        raise CannotPlaceError(why)
    return RoleToImport(replace(finding, basis=UNSET), finding.import_id or "")


class RoleWriter:
    """Declares each role in the file that has the stack's other roles, if there is one."""

    def __init__(self, comparison: PlanComparison, references: References, draft: Draft) -> None:
        self._stack = stack = comparison.stack
        self._references = references
        self._neighbourhood = Neighbourhood(stack, draft)
        self._declared = [each for each in comparison.before.values() if each.type == ROLE_DEFINITION]
        module = stack.module(draft)
        others = (each for address, each in module.declared.items() if address.startswith(f"{ROLE_DEFINITION}."))
        self._anchor = next((each for each in reversed(list(others)) if stack.can_edit(draft, each.source.path)), None)
        addresses = map(hcl.root_block, (*module.addresses, *stack.outline.blocks, *module.retired_addresses))
        self._taken = {each.partition(".")[2] for each in addresses if each.startswith(f"{ROLE_DEFINITION}.")}

    def block_for(self, role: RoleToImport, *, is_literal: bool) -> NewBlock:
        finding, guard = role.finding, self._stack.guard
        for each in (each for each in self._declared if each.block.kind == "resource"):
            # A name is unique in the tenant, so a second declaration would give the role two owners.
            if str(each.arguments.get("name")).casefold() == (finding.role_name or "").casefold():
                raise CannotPlaceError(f"{each.address} declares a role of that name. Import {role.import_id} into it")
        name = names.slug(finding.role_name or "").lstrip("_0123456789") or f"role_{finding.role_id[:8]}"
        self._taken.add(name := names.first_free([name], self._taken, self._taken))
        scope = None if is_literal else self._references.scope_spelled(finding.scope)
        provider = self._neighbourhood.provider(finding.scope, ())
        meta = [
            *([Setting("count", f"{guard.condition} ? 1 : 0")] if guard else []),
            *([Setting("provider", provider)] if provider else []),
        ]
        text = role_block(finding, name, scope.expression if scope else "", meta)
        address = f"{ROLE_DEFINITION}.{name}{hcl.key_suffix(0 if guard else None)}"
        return NewBlock(AdoptionMethod.BLOCK, address, text, self._anchor, [scope] if scope else [], "it is a role")
