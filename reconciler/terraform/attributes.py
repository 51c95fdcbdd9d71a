"""Turns one resource's attributes into a claim. Only the fields named here are ever decoded."""

import re
import sys
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from reconciler.model import claims, ids
from reconciler.model.claims import Claim, ClaimType, Placeholder
from reconciler.model.times import time_or_none
from reconciler.transport.json_text import JsonError, decode

_AZURERM = {
    claims.ROLE_ASSIGNMENT: ClaimType.ASSIGNMENT,
    claims.MARKETPLACE_ASSIGNMENT: ClaimType.ASSIGNMENT,
    claims.PIM_ELIGIBLE: ClaimType.ELIGIBILITY,
    claims.PIM_ACTIVE: ClaimType.ACTIVE_SCHEDULE,
}
_ARM_TYPES = {
    "microsoft.authorization/roleassignments": ClaimType.ASSIGNMENT,
    "microsoft.authorization/roleeligibilityschedulerequests": ClaimType.ELIGIBILITY,
    "microsoft.authorization/roleassignmentschedulerequests": ClaimType.ACTIVE_SCHEDULE,
}
_BOOLEANS: dict[object, bool] = {True: True, "true": True, False: False, "false": False}
_ENDING_REQUESTS = ("adminremove", "selfdeactivate")
# An exact list: Cosmos DB, Synapse and managed HSM have look-alike types that are not ARM role assignments.
CLAIM_TYPES = frozenset({*_AZURERM, claims.AZAPI_RESOURCE, claims.AZAPI_ACTION, claims.AZAPI_UPDATE})
DEPLOYMENT_TYPES = frozenset(
    f"azurerm_{level}template_deployment"
    for level in ("", "resource_group_", "subscription_", "management_group_", "tenant_")
)
# Those look-alikes, and whatever else says who may do what.
_GIVES_ACCESS = re.compile(
    r"azure(?:rm|ad)_\w*?(?:role_(?:assignment|definition|management_policy)|access_policy|principal_assignment"
    r"|directory_role|privileged_access|lighthouse)"
)


class _Expiration(Struct):
    duration_days: int | None = None
    duration_hours: int | None = None
    end_date_time: str | None = None


class _Schedule(Struct):
    start_date_time: str | None = None
    expiration: list[_Expiration] | None = None


class Attributes(Struct, gc=False):
    id: str | None = None
    name: str | None = None
    scope: str | None = None
    role_definition_id: str | None = None
    role_definition_name: str | None = None
    principal_id: str | None = None
    principal_type: str | None = None
    description: str | None = None
    condition: str | None = None
    condition_version: str | None = None
    delegated_managed_identity_resource_id: str | None = None
    # Text in a state of version 3.
    skip_service_principal_aad_check: bool | str | None = None
    schedule: list[_Schedule] | None = None
    # azapi
    type: str | None = None
    parent_id: str | None = None
    resource_id: str | None = None
    method: str | None = None
    action: str | None = None
    body: Raw = Raw()
    # alz
    assignments: Raw = Raw()
    # azurerm_role_definition
    permissions: Raw = Raw()
    assignable_scopes: Raw = Raw()


ATTRIBUTES = msgspec.json.Decoder(Attributes | None)
_MANY = msgspec.json.Decoder(list[Attributes] | dict[str, Attributes] | None)
_ANY = msgspec.json.Decoder()


def claim_from(
    resource_type: str, address: str, state: str, values: Attributes, *, tainted: bool = False, deposed: bool = False
) -> Claim | None:
    """The resource's claim, or None for an azapi resource of another type. A value that a plan lacks is left empty."""
    holds = _AZURERM.get(resource_type)
    if holds is None:
        return _azapi_claim(resource_type, address, state, values, tainted, deposed)
    scope, role_id, principal = values.scope, values.role_definition_id, values.principal_id
    first, _, rest = (values.id or "").partition("|")
    if holds is ClaimType.ASSIGNMENT:
        name, tenant = ids.last_segment(first or values.name or ""), rest
        if resource_type == claims.MARKETPLACE_ASSIGNMENT:
            scope = ids.MARKETPLACE
        scope = scope or (first and ids.scope_of(first))
    else:
        name = tenant = ""
        id_role, _, id_principal = rest.partition("|")
        scope, role_id, principal = scope or first, role_id or id_role, principal or id_principal
    role_id = sys.intern(role_id or "")
    grant = ids.grant_of(scope, role_id, principal or "")
    return Claim(
        address,
        state,
        sys.intern(resource_type),
        holds,
        grant,
        name,
        sys.intern(scope),
        role_id,
        sys.intern(values.role_definition_name or ""),
        values.description or "",
        values.condition or "",
        values.condition_version or "",
        tainted,
        deposed,
        _end_of(values.schedule[0]) if values.schedule else None,
        tenant or (Placeholder.TENANT.value if values.delegated_managed_identity_resource_id else ""),
        principal if principal and principal != grant.principal else "",
        sys.intern(values.principal_type or ""),
        _BOOLEANS.get(values.skip_service_principal_aad_check),
    )


def gives_access(resource_type: str) -> bool:
    """Whether the type is a grant, a role or an access policy. azapi's types may be anything, and do not count."""
    return _GIVES_ACCESS.match(resource_type) is not None


def alz_claims(address: str, state: str, values: Attributes) -> list[Claim]:
    listed = decode(values.assignments, _MANY) if len(values.assignments) else None
    made = (each for each in (listed.values() if isinstance(listed, dict) else listed or ()) if each.resource_id)
    found = (claim_from(claims.ROLE_ASSIGNMENT, address, state, replace(each, id=each.resource_id)) for each in made)
    return [replace(each, type=claims.ALZ_ASSIGNMENTS, condition=None) for each in found if each]


def deployment_id(resource_type: str, values: Attributes) -> str | None:
    """The id of a template deployment. None for a resource of another type."""
    is_azapi = resource_type == claims.AZAPI_RESOURCE and arm_type(values) == "microsoft.resources/deployments"
    return values.id or "" if is_azapi or resource_type in DEPLOYMENT_TYPES else None


def arm_type(values: Attributes) -> str:
    return (values.type or "").partition("@")[0].lower()


def _azapi_claim(
    resource_type: str, address: str, state: str, values: Attributes, tainted: bool, deposed: bool
) -> Claim | None:
    holds = _ARM_TYPES.get(arm_type(values))
    if holds is None:
        return None
    if resource_type == claims.AZAPI_ACTION and (values.action or (values.method or "").upper() != "PUT"):
        return None
    properties = _body_texts(values.body)
    if properties.get("requesttype", "").lower() in _ENDING_REQUESTS:
        return None
    target = (values.resource_id or values.id or "").partition("?")[0]
    scope = ids.scope_of(target) if target else values.parent_id or ""
    role_id, principal = properties.get("roledefinitionid", ""), properties.get("principalid", "")
    whole = bool(role_id and principal) and resource_type != claims.AZAPI_UPDATE
    return Claim(
        address,
        state,
        resource_type,
        holds,
        ids.grant_of(scope, role_id, principal),
        name=ids.last_segment(target or values.name or "") if holds is ClaimType.ASSIGNMENT else "",
        scope=scope,
        role_id=role_id,
        description=properties.get("description", ""),
        condition=properties.get("condition", "" if whole else None),
        condition_version=properties.get("conditionversion", ""),
        tainted=tainted,
        deposed=deposed,
        ends=time_or_none(properties.get("enddatetime")),
        tenant=Placeholder.TENANT.value if properties.get("delegatedmanagedidentityresourceid") else "",
    )


def body_properties(body: Raw) -> dict[str, Any]:
    """What an azapi body has under `properties`. A body is JSON text or an object, bare or with its type."""
    value: Any = decode(body, _ANY) if len(body) else None
    if isinstance(value, dict) and value.keys() == {"value", "type"}:
        value = value["value"]
    if isinstance(value, str):
        try:
            value = decode(value.encode(), _ANY)
        except JsonError:
            return {}
    return _member(value, "properties")


def _body_texts(body: Raw) -> dict[str, str]:
    """By lower-case key."""
    properties = body_properties(body)
    expiration = _member(_member(properties, "scheduleinfo"), "expiration")
    return {key.lower(): text for key, text in (expiration | properties).items() if isinstance(text, str)}


def _member(value: Any, name: str) -> dict[str, Any]:
    members = value.items() if isinstance(value, dict) else ()
    return next((member for key, member in members if key.lower() == name and isinstance(member, dict)), {})


def _end_of(schedule: _Schedule) -> datetime | None:
    if not schedule.expiration:
        return None
    expiration, start = schedule.expiration[0], time_or_none(schedule.start_date_time)
    hours = 24 * (expiration.duration_days or 0) + (expiration.duration_hours or 0)
    by_duration = start + timedelta(hours=hours) if start and start.year < 9000 and 0 < hours < 1_000_000 else None
    return time_or_none(expiration.end_date_time) or by_duration
