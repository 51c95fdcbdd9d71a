"""The expressions that a stack has for scopes, principals and roles. Its state shows which gives which id."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from reconciler.adopt.entries import Reference
from reconciler.adopt.grants import GrantToImport
from reconciler.adopt.plan_comparison import PlanComparison
from reconciler.adopt.principal_lookups import NewLookups
from reconciler.code.hcl.evaluation import Frame
from reconciler.code.hcl.expressions import Scope
from reconciler.code.hcl.modules import code_of
from reconciler.code.hcl.syntax import Block
from reconciler.code.hcl.values import Place, Resource, Set, Unknown, Value, attempt
from reconciler.code.stacks.resource_names import is_named_by_its_id
from reconciler.code.stacks.stack import GRANT_TYPES
from reconciler.code.stacks.terragrunt import UNIT_FILE
from reconciler.model import hcl, ids
from reconciler.terraform.resource_ids import is_own_resource

_SCOPES = ("id", "resource_manager_id", "resource_versionless_id")
# Other types have these attributes too, but only repeat what they were given.
_OWN_IDS = {
    "azurerm_user_assigned_identity": ("principal_id",),
    "azurerm_role_definition": ("role_definition_resource_id",),
    **dict.fromkeys(("azuread_group", "azuread_group_without_members"), ("object_id",)),
    **dict.fromkeys(("azuread_service_principal", "azuread_user"), ("object_id",)),
}
_OF_AN_IDENTITY = re.compile(r"identity\[0\]\.(?:principal|object)_id$")
_NAME = r"[^\W\d][\w-]*+"
_TRAVERSAL = rf'(?!each\.|count\.){_NAME}(?:\.[\w-]++|\[(?:\d++|"[^"\\$%]*+"|(?:var|local|terraform)\.{_NAME})\])++'
# What is safe to show and to write elsewhere: a reference, or a resource id with references in it.
COPYABLE = re.compile(
    rf'{_TRAVERSAL}|(?:one|lower)\({_TRAVERSAL}\)|"(?=[/$].*\}}|\$)(?:[\w/.-]|\$\{{{_TRAVERSAL}\}})++"'
)
# Who runs Terraform changes from run to run, and an import that is given a secret plans an update.
_UNSTEADY = re.compile(r"_client_config\..*'(?:object_id|client_id)'|key_vault_secret\.")
_MANAGED = re.compile(r"(?<![\w.])(?:module|azurerm_\w+|azuread_\w+)\.")
_IN_THE_ROOT = re.compile(rf'(?:data\.)?{_NAME}\.{_NAME}(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?')
_DEEPEST = 4
_Found = Iterator[tuple[str, Reference]]


class References:
    """Finds how a stack names a scope, a principal or a role: as its other grants do, or else most directly."""

    def __init__(self, comparison: PlanComparison) -> None:
        self._comparison = comparison
        self._stack = comparison.stack
        self._module = self._stack.module(comparison.draft)
        self.lookups = NewLookups(self._stack, comparison.draft)
        self._allowed: dict[tuple[Place, str, bool], bool] = {}
        self._owners: dict[Place, str | None] = {}

    def scope(self, grant: GrantToImport, within: Place | None = None, *, is_key: bool = False) -> Reference | None:
        """`within` is the collection in which it would stand, and `is_key` if it would be an instance's key."""
        return self.scope_spelled(grant.scope, within, is_key=is_key)

    def scope_spelled(self, scope: str, within: Place | None = None, *, is_key: bool = False) -> Reference | None:
        parts = scope.split("/")
        for length in (each.count("/") + 1 for each in ids.path_up(ids.normalize(scope))):
            if found := self._first("/".join(parts[:length]), within, is_key):
                return _followed_by(found, "/".join(parts[length:])) if length < len(parts) else found
        return None

    def principal(self, grant: GrantToImport, within: Place | None = None, *, is_key: bool = False) -> Reference | None:
        if found := self._first(grant.live.grant.principal, within, is_key):
            return found
        can_look_up = within is None or (self._owner(within) and not self._stack.guard)
        return self.lookups.reference(grant) if can_look_up else None

    def role(self, grant: GrantToImport) -> Reference | None:
        """Only for a role that the stack defines, or whose id a neighbour gives by reference."""
        return self._first(grant.live.role_id, None, False)

    def _first(self, value: str, within: Place | None, is_key: bool) -> Reference | None:
        in_unit = within is not None and within.source.path.name == UNIT_FILE
        if within and not in_unit and self._owner(within) is None:
            # Variable files and data files cannot refer to anything.
            return None
        found = (each for each in self._by_value.get(value, ()) if each.expression.startswith("dependency.") == in_unit)
        return next((each for each in found if not within or in_unit or self._allows(within, each, is_key)), None)

    def _owner(self, place: Place) -> str | None:
        if place not in self._owners:
            self._owners[place] = self._module.owner_of(place.source, place.start)
        return self._owners[place]

    def _allows(self, place: Place, reference: Reference, is_key: bool) -> bool:
        if (key := (place, reference.expression, is_key)) not in self._allowed:
            assert isinstance(place.block, Block)
            needed = self._module.dependencies(reference.expression)
            # A key has to be known before the first apply, and a resource's id is not.
            is_too_late = is_key and any(map(_MANAGED.match, needed))
            is_too_late = is_too_late and not _MANAGED.search(place.block.source.text(place.block.node))
            # Every environment evaluates the collection, and the others may lack that instance.
            may_fail = bool(self._stack.guard) and "[" in reference.expression.replace("identity[0]", "")
            self._allowed[key] = not (self._owner(place) in needed or is_too_late or may_fail)
        return self._allowed[key]

    @cached_property
    def _by_value(self) -> Mapping[str, list[Reference]]:
        """The best first."""
        frame = self._stack.evaluation(self._comparison.draft).root
        sources = (self._of_neighbours(frame), self._of_resources(), self._of_modules(frame), self._of_values())
        found = defaultdict(list)
        for value, reference in (each for source in (*sources, self._of_unknowns()) for each in source):
            if not reference.is_copied or not self._is_outdated(reference.expression, value):
                found[value].append(reference)
        return {value: sorted(each, key=lambda one: one.is_copied) for value, each in found.items()}

    def _of_neighbours(self, frame: Frame) -> _Found:
        """What the root module's grants and module calls say, where the state bears it out. The commonest first."""
        held = defaultdict[str, set[str]](set)
        for address, claim in self._stack.claims.items():
            held[hcl.root_block(address)] |= {claim.scope, claim.grant.principal, claim.role_id}
        found: Counter[tuple[str, Reference]] = Counter()
        for address in (each for each in self._module.declared if each in held):
            for attribute in self._module.declared[address].attributes.values():
                if COPYABLE.fullmatch(text := attribute.source.text(attribute.expression)):
                    given = attempt(code_of(attribute), Scope(frame))
                    values = (self._comparison.state_values.value(name, given) for name in ("scope", "principal_id"))
                    value = next((each for each in values if isinstance(each, str)), "")
                    if value and value in held[address] and not _UNSTEADY.search(repr(given)):
                        found[value, Reference(text, isinstance(given, Unknown))] += 1
        return (each for each, _ in found.most_common())

    def _of_resources(self) -> _Found:
        before = self._comparison.before
        for address in sorted(self._stack.outline.ids, key=lambda each: each.startswith("data.")):
            if address.startswith("module.") or address not in before:
                continue
            if address.startswith("data.") and "depends_on" in before[address].block.attributes:
                # It may be read only during the apply, and a grant whose scope is unknown until then is replaced.
                continue
            known, name = self._stack.outline.ids[address], before[address].arguments.get("name")
            identifier = known.get("id", "")
            is_named = isinstance(name, str) and identifier.startswith("/subscriptions/") and "|" not in identifier
            if is_named and is_named_by_its_id("any", identifier) and ids.last_segment(identifier) != str(name).lower():
                # The code has moved on, and the reference would follow it.
                continue
            yield from ((value, Reference(f"{address}.{path}")) for path, value in self._own_ids[address].items())
            if address.startswith("data.azurerm_client_config.") and "subscription_id" in known:
                template = f'"{ids.SUBSCRIPTIONS}${{{address}.subscription_id}}"'
                yield ids.SUBSCRIPTIONS + known["subscription_id"], Reference(template)

    def _of_modules(self, frame: Frame) -> _Found:
        inside = defaultdict[str, set[str]](set)
        for address, known in self._own_ids.items():
            inside[hcl.root_block(address)].update(known.values())
        for call in (each for each in self._module.declared if each.startswith("module.") and inside[each]):
            outputs = attempt(lambda name: frame.named(name.split("."))[0], call)
            is_keyed = "for_each" in self._module.declared[call].attributes
            found = _texts_in(call, outputs, in_lists=True, is_keyed=is_keyed)
            # An output that only repeats an input is no name for it.
            yield from ((value, Reference(path)) for path, value in sorted(found, key=_length) if value in inside[call])

    def _of_values(self) -> _Found:
        """Locals and variables. A pipeline may replace a default, so what rests on one is left out."""
        stack, draft = self._stack, self._comparison.draft
        written = {name for each in stack.environment.files for name in draft.source(each).body.attributes}
        defaults = {name for name, each in self._module.variables.items() if "default" in each.attributes}
        unknown = stack.environment.unknown_variables | (defaults - written)
        frame = replace(stack, environment=replace(stack.environment, unknown_variables=unknown)).evaluation(draft).root
        grants = (each for each in self._module.declared.values() if each.labels[0] in GRANT_TYPES)
        repeats = (each.attributes["for_each"] for each in grants if "for_each" in each.attributes)
        # An entry of these is another grant, and may go any day.
        iterated = self._module.dependencies(" ".join(each.source.text(each.expression) for each in repeats))
        for kind, declared in (("local", self._module.locals), ("var", self._module.variables)):
            for name in declared:
                value = attempt(lambda parts: frame.named(parts)[0], (kind, name))
                if isinstance(value, str) or f"{kind}.{name}" not in iterated:
                    found = _texts_in(f"{kind}.{name}", value, in_lists=False)
                    yield from ((text, Reference(path)) for path, text in found)
                    if isinstance(value, str) and "subscription" in name and ids.GUID.fullmatch(value):
                        yield ids.SUBSCRIPTIONS + value, Reference(f'"{ids.SUBSCRIPTIONS}${{{kind}.{name}}}"')

    def _of_unknowns(self) -> _Found:
        """References that reach a grant through `each` or a module's input, such as the output of a remote module."""
        for given, value in self._comparison.state_values.of_scopes_and_principals():
            if (text := _written(given)) and not _UNSTEADY.search(repr(given)):
                yield value, Reference(text, is_copied=True)

    def _is_outdated(self, expression: str, value: str) -> bool:
        """Whether the id belongs to another module than the one that is asked for it, so that an apply is due."""
        makers = self._makers.get(value, set())
        is_of_a_module = expression.startswith("module.") and any(each.startswith("module.") for each in makers)
        return is_of_a_module and hcl.root_block(expression) not in makers

    @cached_property
    def _makers(self) -> Mapping[str, set[str]]:
        found = defaultdict(set)
        for address, known in self._own_ids.items():
            for value in known.values():
                found[value].add(hcl.root_block(address))
        return found

    @cached_property
    def _own_ids(self) -> Mapping[str, Mapping[str, str]]:
        return {address: _own_ids(address, known) for address, known in self._stack.outline.ids.items()}


def _own_ids(address: str, known: Mapping[str, str]) -> dict[str, str]:
    kind = hcl.without_keys(address).split(".")[-2]
    own = (*(_SCOPES if is_own_resource(kind) else ()), *_OWN_IDS.get(kind, ()))
    return {path: known[path] for path in (*own, *filter(_OF_AN_IDENTITY.search, known)) if path in known}


def _texts_in(
    path: str, value: Value, *, in_lists: bool, is_keyed: bool = False, depth: int = 0
) -> Iterator[tuple[str, str]]:
    """Each text in a value, with the expression that leads to it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, Resource) and in_lists:
        # An output may be an inner block, such as `identity`.
        inner = {name: each for name, each in value.known.items() if name.endswith(("principal_id", "object_id"))}
        known = inner if value.inputs else _own_ids(str(value.operation), value.known)
        yield from ((path + "." * (name[0] != "[") + name, each) for name, each in known.items())
    elif isinstance(value, dict) and depth < _DEEPEST and (in_lists or not any("role" in key for key in value)):
        for key, item in value.items():
            step = hcl.key_suffix(key) if is_keyed else _step(key)
            yield from _texts_in(path + step, item, in_lists=in_lists, depth=depth + 1)
    elif isinstance(value, list) and in_lists and (not depth or len(value) == 1) and not isinstance(value, Set):
        for position, item in enumerate(value):
            yield from _texts_in(f"{path}[{position}]", item, in_lists=in_lists, depth=depth + 1)


def _written(value: Value) -> str:
    """The reference from the root module that gives an unknown value. Empty if it is anything else."""
    if not isinstance(value, Unknown):
        return ""
    if value.operation == "[]" and type(value.inputs[1]) in (str, int):
        return (start := _written(value.inputs[0])) and start + _step(value.inputs[1])
    text = value.operation if isinstance(value.operation, str) and not value.inputs else ""
    return (
        text if _IN_THE_ROOT.fullmatch(text) and (isinstance(value, Resource) or text.startswith("dependency.")) else ""
    )


def _step(key: str | int) -> str:
    return f".{key}" if isinstance(key, str) and re.fullmatch(r"[A-Za-z_]\w*", key) else hcl.key_suffix(key)


def _length(found: tuple[str, str]) -> int:
    return len(found[0])


def _followed_by(reference: Reference, rest: str) -> Reference:
    text = reference.expression
    start = text[:-1] if text.startswith('"') else f'"${{{text}}}'
    return reference._replace(expression=f"{start}/{hcl.quote(rest)[1:]}")
