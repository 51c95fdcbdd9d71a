"""Resources that ARM gives back much as they were sent."""

from ... import scopes
from ...calls import ApiError
from ...loopback import Reply, json_reply
from ..table import AUTHORIZATION, GROUP, NAME, SUBSCRIPTION, route

EVENTS = rf"{SUBSCRIPTION}/providers/Microsoft\.EventGrid/eventSubscriptions/[^/]+"
TELEMETRY_KEY = "0d0d0d0d-0000-4000-8000-000000000001"
# Each type, with the properties that Azure adds.
TYPES = {
    "Microsoft.Web/serverFarms": {},
    "Microsoft.OperationalInsights/workspaces": {"customerId": TELEMETRY_KEY},
    "Microsoft.Insights/components": {"AppId": TELEMETRY_KEY, "InstrumentationKey": TELEMETRY_KEY},
    "Microsoft.Insights/actionGroups": {},
    "Microsoft.Insights/scheduledQueryRules": {},
    "Microsoft.Insights/workbooks": {},
}


def keep(call, added=None, collection=None, status=200):
    sent = call.json()
    properties = (sent.get("properties") or {}) | {"provisioningState": "Succeeded"} | (added or {})
    call.tenant.add_resource(call.path, sent | {"properties": properties}, collection)
    return json_reply(call.tenant.resources[scopes.key(call.path)], status)


@route("PUT", rf"{GROUP}/providers/(?P<kind>{'|'.join(TYPES)})/[^/]+")
def put_resource(call, kind):
    return keep(call, next(added for name, added in TYPES.items() if name.lower() == kind.lower()))


@route("GET", rf"{SUBSCRIPTION}/providers/Microsoft\.OperationalInsights/deletedWorkspaces")
def list_deleted_workspaces(call, scope):
    return call.page([])


@route("POST", rf"{GROUP}/providers/Microsoft\.OperationalInsights/workspaces/[^/]+/sharedKeys")
def workspace_keys(call):
    return json_reply({"primarySharedKey": "bWFkZS11cA==", "secondarySharedKey": "bWFkZS11cA=="})


@route("GET", rf"{GROUP}/providers/Microsoft\.Insights/components/[^/]+/currentBillingFeatures")
@route("PUT", rf"{GROUP}/providers/Microsoft\.Insights/components/[^/]+/currentBillingFeatures")
def billing_features(call):
    cap = {"Cap": 100, "StopSendNotificationWhenHitCap": False}
    return json_reply({"CurrentBillingFeatures": ["Basic"], "DataVolumeCap": cap})


@route("PUT", f"{AUTHORIZATION}/roleDefinitions/{NAME}")
def put_role_definition(call, scope, name):
    call.require("Microsoft.Authorization/roleDefinitions/write", scope)
    sent = call.json()["properties"]
    (granted,) = sent["permissions"]
    lists = (granted.get(each) or () for each in ("actions", "notActions", "dataActions"))
    call.tenant.add_role(
        name, sent["roleName"], *lists, assignable_scopes=sent["assignableScopes"], description=sent.get("description")
    )
    return json_reply(call.tenant.roles[name.lower()].row(scope), 201)


@route("PUT", EVENTS)
def put_event_subscription(call, scope):
    sent = call.json()["properties"]
    function = sent["destination"]["properties"]["resourceId"]
    if not call.tenant.site.has_function(scopes.last_segment(function)):
        raise ApiError(400, "Endpoint validation", "Destination endpoint not found.")
    subjects = {"subjectBeginsWith": "", "subjectEndsWith": ""}
    return keep(call, {"topic": scope, "filter": subjects | sent["filter"]}, "eventSubscriptions", 201)


@route("POST", f"{EVENTS}/getFullUrl")
def event_subscription_url(call, scope):
    raise ApiError(400, "InvalidRequest", "Only webhook destination type supports full URL.")


@route("DELETE", EVENTS)
@route("DELETE", rf"{GROUP}/providers/(?:{'|'.join(TYPES)})/[^/]+")
def delete_resource(call, scope=None):
    return Reply(200 if call.tenant.remove_resource(call.path) else 204)
