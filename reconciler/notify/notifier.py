"""`notify`: sends each channel what it has not had yet. It sends first and records after, so nothing is lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.ledger.journal import read_journal
from reconciler.ledger.recording import widest
from reconciler.ledger.snapshot import StoreSnapshot
from reconciler.logs import log_event
from reconciler.model.alerts import Channel, Delivery, Digest, Notice
from reconciler.model.coverage import Gap
from reconciler.model.errors import BusyError, DeliveryError, DocumentError, StoreError
from reconciler.model.live import Contact
from reconciler.model.settings import Settings
from reconciler.model.text import minute
from reconciler.notify import creators, trouble
from reconciler.notify.creators import CreatorMailer
from reconciler.notify.digest import ChannelDigest
from reconciler.notify.exemption_notices import expiries
from reconciler.notify.inputs import AlertInputs
from reconciler.notify.routing import Audience
from reconciler.store.store import Store
from reconciler.transport.parallel import parallel_map

_TEST = Notice(("test",), "Test message", "This channel works. Nothing is wrong, and there is nothing to do.")
# The other channels hear of one that has been failing for this long.
_LASTING_FAILURE = timedelta(minutes=30)


@dataclass(frozen=True)
class Notifier:
    """Sends each channel one digest of what is new in the store."""

    settings: Settings
    store: Store
    channels: Sequence[Channel]
    clock: Callable[[], datetime]
    # None unless `alerts.tell_creator` is on.
    creator_mailer: CreatorMailer | None = None

    def notify(self, wait_seconds: float = 0) -> list[Delivery]:
        deliveries = []
        if names := [*(each.name for each in self.channels), *([creators.NAME] if self.creator_mailer else [])]:
            try:
                # Read under the lease, so that a slow run cannot send older findings after a newer run.
                with self.store.lease("notify", wait_seconds):
                    deliveries = self._send_all(self._read_inputs())
            except BusyError:
                deliveries = [Delivery(name, False, "another run is sending") for name in names]
        if not self.creator_mailer:
            creators.note_that_it_is_off(self.store)
        log_event("notify", deliveries=deliveries)
        return deliveries

    def _send_all(self, inputs: AlertInputs) -> list[Delivery]:
        """The channels come first, as the mail service may take only a few mails an hour."""
        if not self.creator_mailer:
            return self._send_to_channels(inputs)
        try:
            due = self.creator_mailer.due(inputs)
        except StoreError as error:
            return [*self._send_to_channels(inputs), Delivery(creators.NAME, False, problem=str(error))]
        contacts = {each.id: contact for findings, contact in due if isinstance(contact, Contact) for each in findings}
        return [*self._send_to_channels(replace(inputs, creators=contacts)), self.creator_mailer.tell(due, inputs.now)]

    def _send_to_channels(self, inputs: AlertInputs) -> list[Delivery]:
        return list(parallel_map(lambda channel: self._send_to(channel, inputs), self.channels))

    def _send_to(self, channel: Channel, inputs: AlertInputs) -> Delivery:
        audience = Audience.of(channel, self.channels, inputs.teams, inputs.hierarchy)
        document = self.store.delivered(channel.name)
        try:
            before = document.read()
            others = [each for each in inputs.trouble if each.keys != (_subject(channel),)]
            unsent = ChannelDigest(replace(inputs, trouble=others), audience, before, self.settings)
            digest = unsent.digest
            if digest.is_empty and before.failing_since:
                # Only a message that gets through shows that it works again.
                digest = replace(digest, trouble=(_TEST,))
            try:
                shown = frozenset() if digest.is_empty else frozenset(channel.send(digest) or ())
            except DeliveryError as error:
                since = before.failing_since or inputs.now
                failed = replace(unsent.after_attempt(), failing_since=since, problem=str(error))
                document.update(lambda _: failed)
                raise
            document.update(lambda _: unsent.after_sending(shown))
        except (DeliveryError, StoreError) as error:
            return Delivery(channel.name, False, problem=str(error))
        return Delivery(channel.name, not digest.is_empty, digest.title)

    def _read_inputs(self) -> AlertInputs:
        now, location = self.clock(), self.store.location
        records = StoreSnapshot(self.store, self.settings, now)
        history, damaged_journal = read_journal(self.store)
        damaged = [*records.damaged, *damaged_journal]
        coverage = [each for ledger in records.ledgers for each in ledger.coverage.values()]
        uncovered = {change for each in coverage for change in each.uncovered}
        failures = (failure_of(each, self.store, before=now - _LASTING_FAILURE) for each in self.channels)
        return AlertInputs(
            now=now,
            records=records.recorded,
            acknowledged=records.acknowledged,
            outgrown=records.outgrown,
            hierarchy=records.hierarchy,
            teams=records.teams,
            trouble=[
                *trouble.of_scans(records.health, damaged, now, location),
                *trouble.of_states(records.states, now, location),
                *trouble.of_quotas(
                    [each for ledger in records.ledgers for each in widest(ledger.coverage)], self.settings, location
                ),
                *trouble.of_harms(history.harms, location),
                *trouble.of_channels(list(filter(None, failures)), location),
                *trouble.of_surges(records.planned, location),
            ],
            changes=history.changes,
            uncovered=[change for change in history.removed_as_redundant(now) if change.id in uncovered],
            cover_returns={key: n for ledger in records.ledgers for key, n in ledger.cover_returns.items()},
            planned=records.planned,
            scheduled=records.scheduled,
            is_scanning=trouble.is_scanning(records.health, now),
            never_scanned=records.health.oldest is None,
            is_partial=bool(damaged),
            store=location,
            privileged=[each for ledger in records.ledgers for each in ledger.privileged.grants.values()],
            gaps=records.gaps,
            expiries=expiries(self.settings.exemptions, records.exemption_names, records.teams, now),
        )


def failure_of(channel: Channel, store: Store, before: datetime | None = None) -> Gap | None:
    """Why a channel's last message did not get through. With `before`, only if it has failed since then."""
    try:
        delivered = store.delivered(channel.name).read()
    except DocumentError as error:
        return Gap(_subject(channel), str(error))
    since = delivered.failing_since
    if since is None or (before and since > before):
        return None
    return Gap(_subject(channel), f"nothing has got through since {minute(since)}: {delivered.problem}")


def _subject(channel: Channel) -> str:
    return f"channel {channel.name}"


def raise_if_undelivered(deliveries: Sequence[Delivery]) -> None:
    if failures := [f"{each.channel}: {each.problem}" for each in deliveries if each.problem]:
        raise DeliveryError("; ".join(failures))


def send_test(channels: Sequence[Channel], now: datetime) -> list[Delivery]:
    def send(channel: Channel) -> Delivery:
        try:
            channel.send(Digest(created_at=now, trouble=(_TEST,)))
        except DeliveryError as error:
            return Delivery(channel.name, False, problem=str(error))
        return Delivery(channel.name, True, _TEST.title)

    return list(parallel_map(send, channels))
