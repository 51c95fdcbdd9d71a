"""Reads the claims out of a state: v4, v3 or `show -json`, from Terraform or OpenTofu.

Of other resources only the ids are read. The rest stays undecoded, so a state's secrets never become Python objects.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from reconciler.model import hcl, ids
from reconciler.model.claims import ALZ_ASSIGNMENTS, AZAPI_RESOURCE, ROLE_ASSIGNMENT, Claim
from reconciler.model.custom_roles import ROLE_DEFINITION, RoleClaim
from reconciler.model.states import StateContent
from reconciler.terraform import resource_ids, role_attributes
from reconciler.terraform.attributes import (
    ATTRIBUTES,
    CLAIM_TYPES,
    DEPLOYMENT_TYPES,
    Attributes,
    alz_claims,
    claim_from,
    deployment_id,
)
from reconciler.transport.files import to_utf8
from reconciler.transport.json_text import JsonError, decode, decode_one, has_json

HEAD_BYTES = 8192
ENCRYPTED = "it is encrypted by OpenTofu"
_WANTED_TYPES = CLAIM_TYPES | DEPLOYMENT_TYPES | {ALZ_ASSIGNMENTS, ROLE_DEFINITION}
_STATE_NAME = re.compile(r"\.tfstate(?:env:[^/]*)?$", re.IGNORECASE)
_STATE_KEYS = re.compile(
    rb'"(?:lineage|serial|terraform_version|encrypted_data|format_version)"\s*:|"version"\s*:\s*[34]\s*(?:,|\Z)'
)
_TOP_KEYS = frozenset({"lineage", "serial", "terraform_version", "encrypted_data"})
_SUBSCRIPTION = re.compile(rb'"/subscriptions/([0-9a-fA-F-]{36})')
_V3_KEY = re.compile(r"(?P<name>[^.]+\.[^.]+)(?:\.(?P<index>\d+))?")
_FLAT_FIELDS = frozenset(Attributes.__struct_fields__) - {"schedule"}


_Mode = Literal["managed", "data", "ephemeral"]


class NotAStateError(Exception):
    """The content is plainly something else, so nothing is lost by skipping it."""


class UnreadableStateError(Exception):
    """The content is, or may be, a state."""


class BlankStateError(UnreadableStateError):
    """What is left where a state was asked for and none came."""


class _Resource(Struct, gc=False):
    type: str
    name: str
    instances: Raw
    mode: _Mode = "managed"
    module: str | None = None


class _Instance(Struct, gc=False):
    index_key: int | str | None = None
    status: str | None = None
    deposed: str | None = None
    attributes: Attributes | None = None
    attributes_flat: dict[str, Raw] | None = None


class _V3Object(Struct):
    id: str = ""
    attributes: dict[str, Raw] | None = None
    tainted: bool = False


class _V3Resource(Struct):
    type: str
    primary: _V3Object | None = None
    deposed: list[_V3Object] | None = None


class _V3Module(Struct):
    path: list[str]
    resources: dict[str, _V3Resource] | None = None


class _ShownResource(Struct, gc=False):
    address: str
    type: str
    mode: _Mode = "managed"
    values: Raw = Raw(b"null")
    tainted: bool = False
    deposed_key: str | None = None


class _ShownModule(Struct):
    resources: list[_ShownResource] = []
    child_modules: list["_ShownModule"] = []


class ShownValues(Struct):
    root_module: _ShownModule


class _Document(Struct):
    version: int | None = None
    serial: int = 0
    lineage: str | None = None
    resources: list[_Resource] | None = None
    modules: list[_V3Module] | None = None
    format_version: str | None = None
    values: ShownValues | None = None
    backend: Raw = Raw()
    encrypted_data: Raw = Raw()
    planned_values: Raw = Raw()
    resource_changes: Raw = Raw()


# The type, address and attributes of one instance, and whether it is tainted, and deposed.
_Object = tuple[str, str, Attributes | None, bool, bool]

_DOCUMENT = msgspec.json.Decoder(_Document)
_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_INSTANCES = msgspec.json.Decoder(list[list[_Instance] | None])


def may_be_state(name: str, head: bytes) -> bool:
    """Judged from the first bytes, so that a large blob of something else is never downloaded."""
    if _STATE_NAME.search(name):
        return True
    head = to_utf8(head[:HEAD_BYTES])
    return head.lstrip().startswith(b"{") or (has_json(head) and _STATE_KEYS.search(head) is not None)


def parse_state(data: bytes, name: str, *, all_subscriptions: bool) -> StateContent:
    """Reads a state's claims. `all_subscriptions` also finds those in which it has only other resources."""
    if not may_be_state(name, data):
        raise NotAStateError("it is not JSON" if not has_json(data[:HEAD_BYTES]) else "it is JSON of another kind")
    data = to_utf8(data)
    if not data or data.isspace():
        raise BlankStateError("it is empty")
    try:
        document = decode_one(data, _DOCUMENT)
        objects, resources = _objects(document, name)
        content = _content(objects, name)
    except JsonError as error:
        if _STATE_NAME.search(name) or _resembles_state(data):
            raise UnreadableStateError(str(error)) from None
        raise NotAStateError("it is not a Terraform state") from None
    found = set(_SUBSCRIPTION.findall(data)) if all_subscriptions else ()
    roots = content.roots | {ids.SUBSCRIPTIONS + guid.decode().lower() for guid in found}
    lineage, serial, managed = document.lineage or "", document.serial, _managed(document)
    return replace(content, roots=roots, resources=resources, lineage=lineage, serial=serial, managed=managed)


def shown_claims(values: ShownValues, state: str) -> list[Claim]:
    return _content(_shown_objects(shown_resources(values)), state).claims


def _resembles_state(data: bytes) -> bool:
    """For what does not decode as one. Other JSON may use a state's words deeper down, as our own reports do."""
    try:
        return not _TOP_KEYS.isdisjoint(decode(data, _MEMBERS))
    except JsonError:
        is_cut_at_the_start = b'{"version":'.startswith(b"".join(data[:99].split()))
        return is_cut_at_the_start or _STATE_KEYS.search(data) is not None


def _objects(document: _Document, name: str) -> tuple[Iterator[_Object], int]:
    if len(document.encrypted_data):
        raise UnreadableStateError(f"{ENCRYPTED}; give the output of `tofu show -json` instead")
    if len(document.planned_values) or len(document.resource_changes):
        raise NotAStateError("it is a plan")
    if document.lineage == "" and not document.resources and not document.modules:
        raise BlankStateError("it is the blank state that `terraform state pull` prints when it finds none")
    if document.version == 4 and document.resources is not None:
        return _v4_objects(document.resources), len(document.resources)
    if document.version == 3:
        resources = sum(len(module.resources or ()) for module in document.modules or ())
        if len(document.backend) and not resources:
            raise NotAStateError("it contains only backend settings")
        if document.modules is not None:
            return _v3_objects(document.modules), resources
    if document.version is None and document.format_version:
        if not document.values:
            raise BlankStateError("it is what `terraform show -json` prints when it finds no state, or an empty one")
        shown = shown_resources(document.values)
        return _shown_objects(shown), len(shown)
    if document.version not in (None, 3, 4) and (document.lineage or document.modules or _STATE_NAME.search(name)):
        raise UnreadableStateError(f"state version {document.version} is not one that this release reads (3 and 4)")
    if document.lineage or _STATE_NAME.search(name):
        raise UnreadableStateError("it has no list of resources")
    raise NotAStateError("it is JSON of another kind")


def _managed(document: _Document) -> frozenset[str]:
    if document.values:
        shown = shown_resources(document.values)
        return resource_ids.of_values([each.values for each in shown if _has_a_scope(each.mode, each.type)])
    listed = document.resources or ()
    return resource_ids.of_instances([each.instances for each in listed if _has_a_scope(each.mode, each.type)])


@lru_cache(maxsize=4096)
def _has_a_scope(mode: str, resource_type: str) -> bool:
    is_claim = resource_type in CLAIM_TYPES and resource_type != AZAPI_RESOURCE
    return mode == "managed" and not is_claim and resource_ids.is_own_resource(resource_type)


def _content(objects: Iterator[_Object], state: str) -> StateContent:
    found: list[Claim] = []
    deployments: list[str] = []
    roles: list[RoleClaim] = []
    for resource_type, address, values, tainted, deposed in objects:
        if values is None:
            raise JsonError(f"{address} has no attributes")
        if resource_type != ROLE_ASSIGNMENT and (deployment := deployment_id(resource_type, values)) is not None:
            if not deployment:
                raise JsonError(f"{address} has no id")
            deployments.append(deployment)
        elif resource_type == ALZ_ASSIGNMENTS:
            found += alz_claims(address, state, values)
        elif resource_type != ROLE_ASSIGNMENT and role_attributes.is_role(resource_type, values):
            roles.append(role_attributes.role_claim(resource_type, address, state, values, deposed=deposed))
        elif claim := claim_from(resource_type, address, state, values, tainted=tainted, deposed=deposed):
            if not claim.grant.scope:
                raise JsonError(f"{address} has neither an id nor a scope")
            found.append(claim)
    scopes = {claim.grant.scope for claim in found} | set(map(ids.normalize, deployments))
    roles = [each for each in roles if each.definition.guid]
    scopes |= {ids.normalize(each.scope) for each in roles}
    return StateContent(found, tuple(deployments), frozenset(map(ids.root_of, scopes)), roles=tuple(roles))


def _v4_objects(resources: list[_Resource]) -> Iterator[_Object]:
    wanted = [each for each in resources if each.type in _WANTED_TYPES and each.mode == "managed"]
    # One call for all of them takes half the time of a call for each.
    decoded = decode(b"[" + b",".join([each.instances for each in wanted]) + b"]", _INSTANCES)
    for resource, instances in zip(wanted, decoded, strict=True):
        block = f"{resource.type}.{resource.name}"
        if resource.module:
            block = f"{resource.module}.{block}"
        for instance in instances or ():
            values = instance.attributes or (_from_flat(instance.attributes_flat) if instance.attributes_flat else None)
            address = block if instance.index_key is None else block + hcl.key_suffix(instance.index_key)
            yield resource.type, address, values, instance.status == "tainted", bool(instance.deposed)


def _v3_objects(modules: list[_V3Module]) -> Iterator[_Object]:
    for module in modules:
        prefix = "".join(f"module.{name}." for name in module.path[1:])
        for key, resource in (module.resources or {}).items():
            parts = _V3_KEY.fullmatch(key)
            if resource.type not in _WANTED_TYPES or key.startswith("data.") or not parts:
                continue
            address = prefix + parts["name"] + (f"[{parts['index']}]" if parts["index"] else "")
            for item in filter(None, (resource.primary, *(resource.deposed or ()))):
                values = _from_flat(item.attributes or {})
                values.id = values.id or item.id
                yield resource.type, address, values, item.tainted, item is not resource.primary


def shown_resources(values: ShownValues) -> list[_ShownResource]:
    found, modules = [], [values.root_module]
    while modules:
        module = modules.pop()
        found += module.resources
        modules += module.child_modules
    return found


def _shown_objects(resources: list[_ShownResource]) -> Iterator[_Object]:
    for resource in resources:
        if resource.type in _WANTED_TYPES and resource.mode == "managed":
            values = decode(resource.values, ATTRIBUTES)
            yield resource.type, resource.address, values, resource.tainted, bool(resource.deposed_key)


def _from_flat(flat: dict[str, Raw]) -> Attributes:
    chosen = {key: value for key, value in flat.items() if key in _FLAT_FIELDS}
    return decode(msgspec.json.encode(chosen | role_attributes.nested(flat)), ATTRIBUTES) or Attributes()
