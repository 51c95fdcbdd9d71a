"""Every route, one module per API."""

from . import (  # noqa: F401
    activity_log,
    assignments,
    definitions,
    graph,
    hosting,
    identities,
    locks,
    messaging,
    pim,
    resource_groups,
    resources,
    sign_in,
    storage,
)
from .table import ROUTES, Route

ANY_OTHER_RESOURCE = Route("*", None, "arm", resources.get_resource)


def find_route(call):
    for route in ROUTES:
        if route.method == call.method and (match := route.pattern.fullmatch(call.path)):
            arguments = match.groupdict()
            if arguments.get("scope") == "":
                arguments["scope"] = "/"
            return route, arguments
    return ANY_OTHER_RESOURCE, {}
