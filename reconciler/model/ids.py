"""Azure ids. Azure and Terraform spell one id in many ways, so ids are compared in a *normalized* form."""

import re
import sys
from functools import lru_cache

from msgspec import Struct

TENANT = "/"
SUBSCRIPTIONS = "/subscriptions/"
MANAGEMENT_GROUPS = "/providers/Microsoft.Management/managementGroups/"
MARKETPLACE = "/providers/Microsoft.Marketplace"
AUTHORIZATION = "/providers/Microsoft.Authorization/"
ROLE_ASSIGNMENTS = AUTHORIZATION + "roleAssignments/"
GUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}", re.IGNORECASE)

# Rows come a subscription at a time, so a small cache hits as often as a large one, and is quicker.
_RECENT_IDS = 2048
_GROUPS = MANAGEMENT_GROUPS.lower()
_GROUP_PREFIXES = re.compile(r"^(?:/+providers/+microsoft\.management/+managementgroups(?=/))+/+", re.IGNORECASE)
_PIM_PREFIX = re.compile(r"^/providers/microsoft\.subscription(?=/subscriptions/)", re.IGNORECASE)
_AUTHORIZATION_TAIL = re.compile(r"/providers/microsoft\.authorization/[^/]+/[^/]+/?$", re.IGNORECASE)
_SLASHES = re.compile("/{2,}")
_SCOPE = re.compile(r"/|/subscriptions/[^/]+(?:/[^/]+)*|/providers/[^/]+(?:/[^/]+)*", re.IGNORECASE)
_GROUP_NAME = re.compile(r"[A-Za-z0-9_()-][\w.()-]{0,89}", re.ASCII)
_URL_SYNTAX = re.compile(r"[?#%\\\x00-\x1f]|/\.\.?(?:/|$)")


class Grant(Struct, frozen=True, array_like=True, order=True, gc=False):
    """Who has which role where, normalized. Azure allows one assignment per grant."""

    scope: str
    role: str
    principal: str

    @property
    def known(self) -> bool:
        return bool(self.scope and self.role and self.principal)


def grant_of(scope: str, role_id: str, principal: str) -> Grant:
    return Grant(normalize(scope), role_guid(role_id), sys.intern(principal.lower()))


def tidy(scope: str) -> str:
    """The scope without stray slashes and prefixes, in the letter case that it came in."""
    if "//" in scope:
        scope = _SLASHES.sub("/", scope)
    if scope[:2] in ("/p", "/P"):
        scope = _GROUP_PREFIXES.sub(MANAGEMENT_GROUPS, _PIM_PREFIX.sub("", scope))
    return scope.rstrip("/") or scope


@lru_cache(maxsize=_RECENT_IDS)
def normalize(scope: str) -> str:
    return sys.intern(tidy(scope).lower())


@lru_cache(maxsize=_RECENT_IDS)
def role_guid(role_id: str) -> str:
    return last_segment(role_id)


def last_segment(resource_id: str) -> str:
    return resource_id.rstrip("/").rpartition("/")[2].lower()


def scope_of(resource_id: str) -> str:
    """The scope that an assignment, schedule or request id lies at."""
    return _AUTHORIZATION_TAIL.sub("", resource_id) or TENANT


def is_assignment(resource_id: str) -> bool:
    return ROLE_ASSIGNMENTS.lower() in resource_id.lower()


def id_at(scope: str, name: str) -> str:
    return scope.rstrip("/") + ROLE_ASSIGNMENTS + name


def role_id_at(scope: str, guid: str) -> str:
    """The role id as Azure spells it for an assignment at that scope."""
    root = root_of(normalize(scope))
    return f"{root if is_subscription(root) else ''}{AUTHORIZATION}roleDefinitions/{guid}"


@lru_cache(maxsize=_RECENT_IDS)
def root_of(normalized: str) -> str:
    """The subscription, management group or other top-level scope that holds a normalized scope."""
    depth = 5 if normalized.startswith(_GROUPS) else 3
    return "/".join(normalized.split("/", depth)[:depth])


def is_subscription(normalized: str) -> bool:
    return normalized.startswith(SUBSCRIPTIONS) and normalized.count("/") == 2


def is_management_group(normalized: str) -> bool:
    return normalized.startswith(_GROUPS) and normalized.count("/") == 4


def resource_group_of(normalized: str) -> str | None:
    parts = normalized.split("/", 5)
    return "/".join(parts[:5]) if len(parts) > 4 and parts[3] == "resourcegroups" else None


def path_up(normalized: str) -> list[str]:
    """The scope and those above it by path, up to its root."""
    parts, root = normalized.split("/"), root_of(normalized)
    lengths = range(len(parts) - 1 + len(parts) % 2, root.count("/") + 1, -2)
    return [*("/".join(parts[:length]) for length in lengths if parts[length - 2] != "providers"), root]


def contains(outer: str, inner: str) -> bool:
    """Whether `inner` is `outer` or lies below it by path. Both are normalized."""
    return outer == TENANT or inner == outer or inner.startswith(outer + "/")


def has_malformed_group_prefix(scope: str) -> bool:
    prefix = _GROUP_PREFIXES.match(scope)
    return prefix is not None and prefix.group() != MANAGEMENT_GROUPS


def parse_scope(text: str) -> str:
    """A scope as a person gives it: an id, or a bare subscription GUID."""
    text = text.strip()
    scope = tidy(SUBSCRIPTIONS + text if GUID.fullmatch(text) else text)
    if not _SCOPE.fullmatch(scope) or _URL_SYNTAX.search(scope):
        raise ValueError(f"{text!r} is not a scope: give the id of a subscription or management group, or a path")
    return scope


def group_named(text: str) -> str | None:
    """The management group that has this as its bare id, if one can."""
    return MANAGEMENT_GROUPS + text.strip() if _GROUP_NAME.fullmatch(text.strip()) else None


def short_scope(scope: str, root_name: str | None = None) -> str:
    """A scope in words, for a sentence. The full id is always shown beside it."""
    normalized, name = normalize(scope), tidy(scope).rpartition("/")[2]
    name = root_name if root_name and normalized == root_of(normalized) else name
    if normalized == TENANT:
        return "the tenant root"
    if is_subscription(normalized):
        return f"subscription {name}"
    if is_management_group(normalized):
        return f"management group {name}"
    if normalized == resource_group_of(normalized):
        return f"resource group {name}"
    return "/".join(tidy(scope).split("/")[-2:])
