"""Email through SMTP. It is never sent without verified TLS."""

import os
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid

from reconciler.logs import log
from reconciler.model.alerts import Digest
from reconciler.model.errors import DeliveryError
from reconciler.model.settings import EmailSettings, Route
from reconciler.notify.channels.mail import Mail, mail_for
from reconciler.transport.secrets import is_unresolved

PASSWORD_VARIABLE = "RECONCILER_SMTP_PASSWORD"
_TIMEOUT_SECONDS = 20


@dataclass
class SmtpChannel:
    name: str
    route: Route
    is_default: bool
    settings: EmailSettings
    password: str = field(repr=False)

    def probe(self) -> str:
        with self._session():
            return f"{self.settings.smtp_host} accepted the connection" + (
                " and the sign-in" if self.settings.smtp_user else ""
            )

    def send(self, digest: Digest) -> frozenset[str]:
        mail = mail_for(digest)
        self.deliver(mail, digest.created_at)
        return mail.keys

    def deliver(self, mail: Mail, now: datetime) -> None:
        sender, message = self.settings.sender or "", EmailMessage()
        message["Subject"] = mail.subject
        message["From"] = sender
        message["To"] = ", ".join(self.route.to)
        message["Date"] = format_datetime(now)
        message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(mail.text, cte="quoted-printable")
        message.add_alternative(mail.html, subtype="html", cte="quoted-printable")
        with self._session() as server:
            # Sending again for one refused address would repeat the mail to all the others.
            if refused := server.send_message(message):
                log.warning("The mail server refused %s", ", ".join(refused))

    @contextmanager
    def _session(self) -> Iterator[smtplib.SMTP]:
        settings = self.settings
        host, port = settings.smtp_host or "", settings.smtp_port
        if settings.smtp_user and (not self.password or is_unresolved(self.password)):
            raise DeliveryError(f"{PASSWORD_VARIABLE} is not set, or is a Key Vault reference that the app cannot read")
        try:
            is_implicit = settings.smtp_tls == "implicit"
            server = (
                smtplib.SMTP_SSL(host, port, timeout=_TIMEOUT_SECONDS, context=_tls_context())
                if is_implicit
                else smtplib.SMTP(host, port, timeout=_TIMEOUT_SECONDS)
            )
            with server:
                if not is_implicit:
                    server.starttls(context=_tls_context())
                if settings.smtp_user:
                    server.login(settings.smtp_user, self.password)
                yield server
        except smtplib.SMTPNotSupportedError:
            raise DeliveryError(f"{host}:{port} does not offer STARTTLS or sign-in, so nothing was sent") from None
        except smtplib.SMTPRecipientsRefused as error:
            raise DeliveryError(f"{host}:{port} refused {', '.join(error.recipients)}") from None
        except smtplib.SMTPResponseException as error:
            raise DeliveryError(f"{host}:{port} answered {error.smtp_code}") from None
        except (OSError, UnicodeError) as error:
            raise DeliveryError(f"{host}:{port} did not take the mail ({type(error).__name__})") from None


def _tls_context() -> ssl.SSLContext:
    """Also trusts what the Azure SDKs are told to trust, such as a company's own certificate authority."""
    context = ssl.create_default_context()
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE"):
        context.load_verify_locations(bundle)
    return context
