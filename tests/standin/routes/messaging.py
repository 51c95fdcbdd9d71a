"""A Teams workflow's webhook, and Azure Communication Services email."""

from uuid import uuid4

from ..calls import ApiError
from ..loopback import Reply, json_reply
from .table import NAME, route

# Teams allows 28,672 bytes by its own count, which made 28,897 of a 24,453-byte post.
CARD_SIZE_CAP = 28_672 * 24_453 // 28_897


@route("POST", "/workflows/.*", "other")
def post_card(call):
    # The URL of a trigger that is not open to Anyone has no signature.
    if "sig" not in call.query:
        message = "The OAuth authorization scheme is required. Please add authentication scheme and try again."
        raise ApiError(401, "DirectApiAuthorizationRequired", message)
    if len(call.body) > CARD_SIZE_CAP:
        raise ApiError(413, "RequestEntityTooLarge", "The message is too large.")
    call.standin.cards_of[call.path.split("/")[2]].append(call.json())
    return Reply(202)


@route("POST", "/emails:send", "other")
def send_email(call):
    if "Authorization" not in call.headers:
        raise ApiError(401, "Denied", "Denied by the resource provider.")
    call.standin.emails.append(call.json())
    operation = call.headers.get("Operation-Id") or str(uuid4())
    location = f"{call.standin.url}/emails/operations/{operation}?api-version={call.query.get('api-version')}"
    return json_reply({"id": operation, "status": "Running"}, 202, {"Operation-Location": location})


@route("GET", f"/emails/operations/{NAME}", "other")
def poll_email(call, name):
    status = call.standin.email_status
    message = "Message dropped because all recipients were suppressed"
    error = {"code": "EmailDroppedAllRecipientsSuppressed", "message": message} if status == "Failed" else None
    return json_reply({"id": name, "status": status, "error": error})
