"""Email through Azure Communication Services, with the managed identity."""

from collections.abc import Callable
from dataclasses import dataclass

from azure.communication.email import EmailClient
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError
from requests import RequestException

from reconciler.channels.mail import mail_for
from reconciler.model.alerts import Digest
from reconciler.model.errors import DeliveryError
from reconciler.model.settings import EmailSettings, Route
from reconciler.transport.failures import read_error
from reconciler.transport.http import transport

_MOST_RECIPIENTS = 50
_WAIT_SECONDS = 30
_TOKEN_SCOPE = "https://communication.azure.com/.default"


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
        self._check_recipients()
        mail = mail_for(digest)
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
            raise DeliveryError(f"Communication Services answered {read_error(error)}") from None
        try:
            sending.wait(_WAIT_SECONDS)
        except (AzureError, RequestException):
            # The mail was accepted. Only its own failure, not a failed look at its status, calls for another.
            if sending.status().lower() in ("failed", "canceled"):
                raise DeliveryError("Communication Services accepted the mail, and then failed to send it") from None
        return mail.keys

    def _check_recipients(self) -> None:
        if len(self.route.to) > _MOST_RECIPIENTS:
            raise DeliveryError(f"Communication Services takes at most {_MOST_RECIPIENTS} recipients")
