"""Email through Azure Communication Services, with the managed identity."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from azure.communication.email import EmailClient
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, HttpResponseError
from requests import RequestException

from reconciler.model.alerts import Digest
from reconciler.model.errors import DeliveryError
from reconciler.model.settings import EmailSettings, Route
from reconciler.notify.channels.mail import Mail, mail_for
from reconciler.transport.failures import SignInError, read_error, service_said
from reconciler.transport.http import transport

_MOST_RECIPIENTS = 50
_WAIT_SECONDS = 30
_TOKEN_SCOPE = "https://communication.azure.com/.default"
_NO_ROLE = "Give the identity a role on the resource that may send mail, such as Communication and Email Service Owner"
_ADVICE = {401: _NO_ROLE, 403: _NO_ROLE, 429: "The mail is sent with a later run"}


@dataclass
class CommunicationServicesChannel:
    name: str
    route: Route
    is_default: bool
    settings: EmailSettings
    credential: Callable[[], TokenCredential]

    def probe(self) -> str:
        self._check_recipients()
        try:
            self.credential().get_token(_TOKEN_SCOPE)
        except AzureError as error:
            raise DeliveryError(str(read_error(error))) from None
        return "a token was issued; only `rbac-reconciler notify --test` shows whether it may send"

    def send(self, digest: Digest) -> frozenset[str]:
        mail = mail_for(digest)
        self.deliver(mail, digest.created_at)
        return mail.keys

    def deliver(self, mail: Mail, now: datetime) -> None:
        self._check_recipients()
        message = {
            "senderAddress": self.settings.sender,
            "recipients": {"to": [{"address": address} for address in self.route.to]},
            "content": {"subject": mail.subject, "plainText": mail.text, "html": mail.html},
        }
        try:
            # Its limits are by the hour, so a throttled mail waits for the next run instead of a retry.
            client = EmailClient(
                self.settings.acs_endpoint or "", self.credential(), transport=transport(), retry_total=0
            )
            sending = client.begin_send(message, polling_interval=1)
        except (AzureError, RequestException) as error:
            raise DeliveryError(_why_refused(error)) from None
        try:
            sending.wait(_WAIT_SECONDS)
        except (AzureError, RequestException) as error:
            # The mail was accepted. Only its own failure, not a failed look at its status, calls for another.
            if cause := _why_it_failed(error):
                raise DeliveryError(
                    f"Communication Services accepted the mail, and then failed to send it: {cause}. "
                    "Check the sender's and the recipients' addresses"
                ) from None

    def _check_recipients(self) -> None:
        if len(self.route.to) > _MOST_RECIPIENTS:
            raise DeliveryError(f"Communication Services takes at most {_MOST_RECIPIENTS} recipients")


def _why_refused(error: Exception) -> str:
    failure = read_error(error)
    if isinstance(error, SignInError):
        return str(failure)
    if not failure.status:
        return f"Communication Services gave {failure}. Check email.acs_endpoint"
    advice = _ADVICE.get(failure.status)
    return f"Communication Services answered {failure}" + (f". {advice}" if advice else "")


def _why_it_failed(error: Exception) -> str:
    """The cause, if the operation itself says that it failed. The SDK also says "Failed" when it could not ask."""
    reply: Any = error.response if isinstance(error, HttpResponseError) else None
    try:
        status = reply.json()["status"].lower()
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""
    return service_said(reply.content) or "no cause was given" if status in ("failed", "canceled") else ""
