"""Mails each person about the grants that they have made by hand. It sends first and records after."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.model.alerts import CreatorMail, CreatorsTold, Delivery
from reconciler.model.errors import DeliveryError, ReadError
from reconciler.model.findings import Finding, worst_first
from reconciler.model.live import Contact
from reconciler.model.settings import Settings
from reconciler.model.text import counted
from reconciler.notify.channels.mail import Mailer
from reconciler.notify.creator_mail import NEWS_FOR, key_of, mail_about, worth_a_mail
from reconciler.notify.inputs import AlertInputs
from reconciler.store.store import Store
from reconciler.transport.parallel import parallel_map

NAME = "creators"
_LOOKUPS_PER_RUN, _MAILS_PER_RUN = 20, 5
# The pause doubles after each failure, so the last attempt comes about 32 hours after the first.
_ATTEMPTS, _FIRST_PAUSE = 8, timedelta(minutes=15)


class Creator(NamedTuple):
    """A person who is due a mail."""

    findings: list[Finding]
    # None for one who is not to be contacted, and an error where the directory could not be asked.
    contact: Contact | ReadError | None


@dataclass(frozen=True)
class CreatorMailer:
    settings: Settings
    store: Store
    contact_of: Callable[[str], Contact | None]
    mailer_to: Callable[[str], Mailer]

    def due(self, inputs: AlertInputs) -> list[Creator]:
        """Those whose mail has not failed come first. Raises StoreError."""
        now, told = inputs.now, self.store.creators.read()
        if told.since is None:
            self.store.creators.update(lambda before: replace(before, since=now))
        # A document that could not be read may hold an acknowledgement.
        if told.since is None or inputs.is_partial:
            return []
        by_person: dict[str, list[Finding]] = defaultdict(list)
        failures: dict[str, int] = defaultdict(int)
        worth = (each.finding for each in inputs.records.values() if worth_a_mail(each, inputs, told.since))
        for finding in worst_first(worth):
            mail, person = told.grants.get(key_of(finding)), finding.created_by or ""
            if mail is None or (mail.retry_at and mail.retry_at <= now):
                by_person[person].append(finding)
                failures[person] = max(failures[person], mail.failures if mail else 0)
        people = sorted(by_person, key=failures.__getitem__)[:_LOOKUPS_PER_RUN]
        return list(parallel_map(lambda person: Creator(by_person[person], self._look_up(person)), people))

    def tell(self, creators: list[Creator], now: datetime) -> Delivery:
        """Raises StoreError."""
        sent, attempts, without_address, problems = 0, 0, 0, []
        for findings, contact in creators:
            problem = f"the directory could not be read: {contact}" if isinstance(contact, ReadError) else ""
            if isinstance(contact, Contact) and contact.mail:
                if (attempts := attempts + 1) > _MAILS_PER_RUN:
                    continue
                try:
                    mail = mail_about(findings, self.settings, self.store.location, now)
                    self.mailer_to(contact.mail).deliver(mail, now)
                    sent += 1
                except DeliveryError as error:
                    problem = str(error)
            elif not problem:
                without_address += 1
            will_retry = self._record(findings, now, has_failed=bool(problem))
            if problem:
                then = "it will be tried again" if will_retry else "given up"
                problems.append(f"no mail to {findings[0].creator} ({then}): {problem}")
        skipped = f", and none to {without_address:,} (a guest, disabled, or without an address)" * bool(
            without_address
        )
        return Delivery(
            NAME, bool(sent), counted(sent, "mail") + skipped if creators else "Nothing new", "; ".join(problems)
        )

    def _look_up(self, person: str) -> Contact | ReadError | None:
        try:
            return self.contact_of(person)
        except ReadError as error:
            return error

    def _record(self, findings: list[Finding], now: datetime, *, has_failed: bool) -> bool:
        """Gives whether any of them will be tried again."""
        keys = list(map(key_of, findings))

        def noted(before: CreatorsTold) -> CreatorsTold:
            grants = {key: each for key, each in before.grants.items() if now - each.at < 2 * NEWS_FOR}
            for key in keys:
                failures = grants.get(key, CreatorMail(now)).failures + has_failed
                is_pending = has_failed and failures < _ATTEMPTS
                grants[key] = CreatorMail(
                    now, failures, now + _FIRST_PAUSE * 2 ** (failures - 1) if is_pending else None
                )
            return replace(before, grants=grants)

        after = self.store.creators.update(noted)
        return any(after.grants[key].retry_at for key in keys)


def note_that_it_is_off(store: Store) -> None:
    """So that what is found meanwhile gets no mail when it is turned on again."""
    if store.creators.read_or_empty([]).since:
        store.creators.update(lambda before: replace(before, since=None))
