"""Teams, through a Workflows webhook. Its URL is a secret, which no log line or error may hold."""

import re
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from reconciler.logs import log
from reconciler.model import urls
from reconciler.model.alerts import Digest
from reconciler.model.errors import DeliveryError
from reconciler.model.settings import Route
from reconciler.notify.channels.card import card_message, mention_message
from reconciler.transport.failures import cause_of_refusal, secrets_in_url
from reconciler.transport.http import unlogged_request
from reconciler.transport.secrets import is_unresolved

_TIMEOUT_SECONDS = 20
# Posts are minutes apart and not retried, so none should meet a connection that went stale in the pool.
_HEADERS = {"Content-Type": "application/json", "Connection": "close"}
_URL_CHARACTERS = re.compile("[!-~]+")
# Only a 429 is tried again: after any other failure, the card may have been posted.
_ATTEMPTS = 3
# After a longer Retry-After, the next run sends it.
_LONGEST_PAUSE_SECONDS = 10
_NOT_OPEN = (
    'In the workflow\'s trigger, set "Who can trigger the flow" to Anyone, then copy its whole URL to {variable}'
)
_ADVICE = {401: _NOT_OPEN, 403: _NOT_OPEN, 404: "Check that the workflow still exists, and copy its URL to {variable}"}


@dataclass
class TeamsChannel:
    name: str
    route: Route
    is_default: bool
    variable: str
    url: str = field(repr=False)

    def probe(self) -> str:
        if not self.url:
            raise DeliveryError(f"{self.variable} is not set")
        if is_unresolved(self.url):
            raise DeliveryError(f"{self.variable} is still a Key Vault reference: the app cannot read that secret")
        if not urls.is_secure(self.url):
            raise DeliveryError(f"{self.variable} must be an https URL, or http on loopback")
        if not _URL_CHARACTERS.fullmatch(self.url):
            raise DeliveryError(f"{self.variable} has a space or another character that no URL has: copy it again")
        return "the webhook URL is well formed; `rbac-reconciler notify --test` posts to it"

    def send(self, digest: Digest) -> frozenset[str]:
        self.probe()
        body, shown = card_message(digest)
        self._deliver(body)
        if mentions := mention_message(digest):
            try:
                self._deliver(mentions)
            except DeliveryError as error:
                # To fail would send the digest again.
                log.warning("%s: the card that mentions the creators was not posted: %s", self.name, error)
        return shown

    def _deliver(self, body: bytes) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            status, retry_after, cause = self._post(body)
            if 200 <= status < 300:
                return
            if (
                status != 429
                or attempt == _ATTEMPTS
                or not retry_after.isdecimal()
                or int(retry_after) > _LONGEST_PAUSE_SECONDS
            ):
                break
            time.sleep(int(retry_after))
        answered = f"the webhook answered {status}" + (f": {cause}" if cause else "")
        advice = _ADVICE.get(status, "").format(variable=self.variable)
        raise DeliveryError(f"{answered}. {advice}" if advice else answered)

    def _post(self, body: bytes) -> tuple[int, str, str]:
        """The status, Retry-After, and the cause of a refusal."""
        host = urlsplit(self.url).hostname or ""
        # On loopback it may be plain HTTP, which a proxy could read.
        proxies = {"no_proxy": host} if urls.is_loopback(host) else None
        try:
            with unlogged_request(
                "POST", self.url, _HEADERS, data=body, proxies=proxies, timeout=_TIMEOUT_SECONDS
            ) as response:
                status = response.status_code
                cause = cause_of_refusal(response, secrets_in_url(self.url)) if status >= 300 else ""
                return status, response.headers.get("Retry-After", ""), cause
        except (OSError, ValueError) as error:
            problem = f"the webhook could not be reached ({type(_root_cause(error)).__name__})"
        # Raised out here, so that the first error, which quotes the URL, is not attached to it.
        raise DeliveryError(problem)


def _root_cause(error: BaseException) -> BaseException:
    """To requests, an unknown host and a refused connection are both a ConnectionError."""
    return _root_cause(error.__context__) if error.__context__ else error
