"""The authorization SDK, for calls on one assignment."""

from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from reconciler.azure import rows
from reconciler.azure.api import Api
from reconciler.model.errors import ReadError
from reconciler.model.live import Assignment
from reconciler.transport.http import transport
from reconciler.transport.json_text import JsonError, decode

# The client wants a subscription, which calls by id never use.
_NO_SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"


class Reply(NamedTuple):
    status: int
    body: bytes

    @property
    def assignment(self) -> Assignment:
        # Decoded like a list's rows, so that times from the two compare equal.
        try:
            return rows.assignment_from(decode(self.body, rows.GRANT_ROW))
        except JsonError as error:
            raise ReadError(f"the reply could not be understood: {error}") from None


def authorization_client(api: Api) -> Any:
    from azure.mgmt.authorization.v2022_04_01 import AuthorizationManagementClient

    # Its own retries are off: they would repeat a DELETE or a PUT whose outcome is unknown.
    return AuthorizationManagementClient(
        api.credential,
        _NO_SUBSCRIPTION,
        base_url=api.endpoint,
        credential_scopes=[api.token_scope],
        transport=transport(),
        retry_total=0,
    )


def call_on(operation: Callable[..., Any], assignment_id: str, api: Api, *arguments: Any) -> Reply:
    response = operation(
        quote(assignment_id.lstrip("/")), *arguments, cls=lambda reply, *_: reply.http_response, **api.call_options
    )
    return Reply(response.status_code, response.body())
