"""Event Grid's resource events, shaped on the documented schema. They name neither the role nor the assignee."""

from datetime import UTC, datetime
from uuid import uuid4

from azure.functions import EventGridEvent

from tests.standin import constants as ids
from tests.standin import scopes

PORTAL, POWERSHELL = "c44b4083-3bb0-49c1-b47d-974e53cbdf3c", "1950a258-227b-4e31-a9cf-717495945fc2"
AZURE_CLI = "04b07795-8ddb-461a-bbee-02f9e1bf7b46"


def write_event(assignment_id, **options):
    return resource_event(assignment_id, "write", "Success", **options)


def delete_event(assignment_id, **options):
    return resource_event(assignment_id, "delete", "Success", **options)


def failure_event(assignment_id, **options):
    return resource_event(assignment_id, "write", "Failure", **options)


def resource_event(resource_id, verb, outcome, *, caller=ids.PERSON, client=None, time=None, correlation_id=None):
    subscription = scopes.container(resource_id)
    provider, collection = resource_id.split("/")[-3:-1]
    action = f"{provider}/{collection}/{verb}"
    # This describes the caller's own grant, and is easily mistaken for the one that changed.
    evidence = {
        "role": "User Access Administrator",
        "roleAssignmentScope": subscription,
        "roleAssignmentId": uuid4().hex,
        "roleDefinitionId": ids.USER_ACCESS_ADMINISTRATOR.replace("-", ""),
        "principalId": caller.replace("-", ""),
    }
    return EventGridEvent(
        id=str(uuid4()),
        topic=subscription,
        subject=resource_id,
        event_type=f"Microsoft.Resources.Resource{verb.title()}{outcome}",
        event_time=time or datetime.now(UTC),
        data_version="2",
        data={
            "authorization": {"scope": resource_id, "action": action, "evidence": evidence},
            "claims": {
                **({"appid": client} if client else {}),
                "http://schemas.microsoft.com/identity/claims/objectidentifier": caller,
                "http://schemas.microsoft.com/identity/claims/tenantid": ids.TENANT,
            },
            "correlationId": correlation_id or str(uuid4()),
            "resourceProvider": provider,
            "resourceUri": resource_id,
            "operationName": action,
            "status": "Succeeded" if outcome == "Success" else "Failed",
            "subscriptionId": scopes.last_segment(subscription),
            "tenantId": ids.TENANT,
        },
    )
