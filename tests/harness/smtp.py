"""A real SMTP server on loopback."""

import asyncio
import email
import email.policy
import threading

from aiosmtpd.smtp import SMTP, AuthResult


class SmtpServer:
    """`port` demands STARTTLS, `tls_port` speaks TLS from the start, and `plain_port` offers none."""

    host = "127.0.0.1"

    def __init__(self, certificates):
        self.messages = []  # email.message.EmailMessage
        self.envelopes = []  # with mail_from and rcpt_tos
        self.logins = []
        self.credentials = None  # set to (user, password) to demand AUTH
        self.reply = "250 OK"  # set to an error to refuse mail
        self.unknown = set()  # addresses to refuse
        self._tls = certificates.server_context()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._listeners = [
            self._listen(None, tls_context=self._tls, require_starttls=True),
            # aiosmtpd counts only STARTTLS as encryption.
            self._listen(self._tls, auth_require_tls=False),
            self._listen(None),
        ]
        self.port, self.tls_port, self.plain_port = (each.sockets[0].getsockname()[1] for each in self._listeners)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.credentials and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if self.reply.startswith("250"):
            self.envelopes.append(envelope)
            self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.reply

    def _listen(self, implicit_tls, **options):
        def protocol():
            return SMTP(self, hostname="localhost", authenticator=self._authenticate, loop=self._loop, **options)

        return self._loop.run_until_complete(self._loop.create_server(protocol, self.host, 0, ssl=implicit_tls))

    def _authenticate(self, server, session, envelope, mechanism, data):
        self.logins.append((data.login.decode(), data.password.decode()))
        return AuthResult(success=self.credentials in (None, self.logins[-1]), handled=False)

    async def _close(self):
        for listener in self._listeners:
            listener.close()
        sessions = asyncio.all_tasks() - {asyncio.current_task()}
        for session in sessions:
            session.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)
