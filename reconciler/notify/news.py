"""Sends what a scan has just found. Whatever goes wrong here, the notify timer catches up."""

from reconciler.logs import log
from reconciler.model.errors import ReconcilerError
from reconciler.notify.notifier import Notifier, raise_if_undelivered
from reconciler.scan.turns import take_turn

# A run that is sending may have read the store before this news was in it.
_LEASE_WAIT_SECONDS = 20


def send_news(notifier: Notifier) -> None:
    """News that follows other news closely waits a little, so that a burst makes few messages."""
    try:
        if (notifier.channels or notifier.creator_mailer) and take_turn(notifier.store.next_alert, notifier.clock):
            raise_if_undelivered(notifier.notify(_LEASE_WAIT_SECONDS))
    except ReconcilerError as error:
        log.warning("The alerts will be sent by the notify timer instead: %s", error)
