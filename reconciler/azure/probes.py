"""The smallest request that needs each permission which the reconciler reads with."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from reconciler.azure.api import Api
from reconciler.azure.rows import Page, Reply
from reconciler.model import ids
from reconciler.model.errors import ReadError

# ARM checks the permission before it looks for the resource, so a 404 for this name is a yes.
_NOTHING = "rbac-reconciler-probe"
_ROLE_EVENTS = "microsoft.resources.resourcewritesuccess"


class Probe(NamedTuple):
    action: str
    path: str
    query: dict[str, str]
    # What is lost without it. None where scans cannot be complete without it.
    optional_for: str | None = None


class _Filter(msgspec.Struct, rename="camel"):
    included_event_types: list[str] | None = None


class _Delivery(msgspec.Struct):
    filter: _Filter | None = None
    destination: msgspec.Raw = msgspec.Raw()


def probes_for(scope: str, now: datetime) -> Iterator[Probe]:
    normalized, base = ids.normalize(scope), scope.rstrip("/")

    def authorization(collection: str, version: str, only: str = "atScope()", optional_for: str | None = None) -> Probe:
        query = {"api-version": version, "$filter": only}
        return Probe(
            f"Microsoft.Authorization/{collection}/read", f"{base}{ids.AUTHORIZATION}{collection}", query, optional_for
        )

    yield authorization("roleAssignments", "2022-04-01")
    yield authorization("roleDefinitions", "2022-04-01", "roleName eq 'Reader'", "the names and permissions of roles")
    for collection in ("roleEligibilitySchedules", "roleAssignmentSchedules", "roleAssignmentScheduleInstances"):
        yield authorization(collection, "2020-10-01")
    yield authorization(
        "policyAssignments", "2023-04-01", optional_for="recognising the assignments that belong to Azure Policy"
    )
    for collection in ("policyDefinitions", "policySetDefinitions"):
        path, action = f"{base}{ids.AUTHORIZATION}{collection}/{_NOTHING}", f"Microsoft.Authorization/{collection}/read"
        if normalized == ids.root_of(normalized):
            yield Probe(action, path, {"api-version": "2023-04-01"}, "the roles that custom policies require")
    yield from template_probes(base)
    if ids.is_management_group(normalized):
        query = {"api-version": "2020-05-01"}
        yield Probe("Microsoft.Management/managementGroups/read", base, query, "its name")
        yield Probe("Microsoft.Management/managementGroups/descendants/read", f"{base}/descendants", query)
    if not ids.is_subscription(normalized):
        return
    group, version = f"{base}/resourceGroups/{_NOTHING}/providers", {"api-version": "2021-04-01"}
    yield Probe(
        "Microsoft.Resources/subscriptions/read",
        base,
        {"api-version": "2022-12-01"},
        "seeing which tenant the subscription belongs to",
    )
    services = "recognising the assignments of AKS and managed applications"
    yield Probe(
        "Microsoft.Resources/subscriptions/resourceGroups/read",
        f"{base}/resourcegroups",
        version | {"$top": "1"},
        services,
    )
    clusters = f"{group}/Microsoft.ContainerService/managedClusters/{_NOTHING}"
    yield Probe("Microsoft.ContainerService/managedClusters/read", clusters, {"api-version": "2024-09-01"}, services)
    yield Probe(
        "Microsoft.Insights/eventtypes/values/read",
        f"{base}/providers/Microsoft.Insights/eventtypes/management/values",
        {
            "api-version": "2015-04-01",
            "$filter": f"eventTimestamp ge '{now - timedelta(minutes=1):%Y-%m-%dT%H:%M:%SZ}'",
        },
        "alerts on a 409 as it happens",
    )


def template_probes(scope: str) -> Iterator[Probe]:
    normalized = ids.normalize(scope)
    if not (ids.is_subscription(normalized) or ids.is_management_group(normalized)):
        return
    use, base = (
        "recognising what ARM and Bicep templates manage. Without it, nothing there is removed",
        f"{scope}/providers/",
    )
    for kind, tail, version in (
        ("deploymentStacks", "", "2024-03-01"),
        ("deployments", "", "2021-04-01"),
        ("deployments", "/operations", "2021-04-01"),
    ):
        path = f"{base}Microsoft.Resources/{kind}/{_NOTHING}{tail}"
        yield Probe(f"Microsoft.Resources/{kind}{tail}/read", path, {"api-version": version}, use)


def try_probe(api: Api, probe: Probe) -> None:
    """Raises ReadError."""
    try:
        api.get(probe.path, probe.query, msgspec.Raw)
    except ReadError as error:
        if error.status != 404 or _NOTHING not in probe.path or error.code == "SubscriptionNotFound":
            raise


def sends_role_events(api: Api, subscription: str, function_name: str) -> bool:
    """Whether an event subscription delivers successful writes to a function of that name. Raises ReadError."""
    path = f"{subscription}/providers/Microsoft.EventGrid/eventSubscriptions"
    for each in api.rows(path, {"api-version": "2022-06-15"}, Page[Reply[_Delivery]]):
        types = each.properties.filter.included_event_types if each.properties.filter else None
        is_ours = f"/functions/{function_name}".encode() in bytes(each.properties.destination).lower()
        if is_ours and (not types or _ROLE_EVENTS in map(str.lower, types)):
            return True
    return False
