"""The SMTP listener. It takes any login and any recipient, and keeps each message as a row."""

from collections.abc import Sequence
from typing import Any

from aiosmtpd.smtp import MISSING, SMTP, Envelope

from thinkingbox.core.background import BackgroundLoop
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.resources.listening import HOST, LARGEST_MESSAGE, Listener, Listeners
from thinkingbox.resources.mail.message import addresses_in, listed, row_of, tidied

_ADDRESSES = ("to", "cc", "bcc", "from", "reply_to")
_GREETING_SECONDS = 1


class Mailbox(Listener):
    table = "@mail"
    columns = {**dict.fromkeys(["to", "subject", "body", *_ADDRESSES, "html"], "text"), "attachments": "json"}
    # A copy is a mail to somebody else.
    unnamed = {"cc": None, "bcc": None}

    def __init__(self, loop: BackgroundLoop) -> None:
        super().__init__(loop)
        self.connections: set[_Connection] = set()

    def listening_on(self, port: int) -> None:
        self.addresses = {"smtp_url": f"smtp://{HOST}:{port}", "smtp_host": HOST, "smtp_port": str(port)}

    def connection(self) -> SMTP:
        return _Connection(self)

    def is_busy(self, *, is_overdue: bool) -> bool:
        return not is_overdue and any(each.is_sending for each in self.connections)

    async def hang_up(self) -> None:
        for each in list(self.connections):
            if each.transport:
                each.transport.close()

    def meant(self, table: str, values: Json, *, is_new: bool) -> Json:
        values = {"from" if name == "from_" else name: value for name, value in values.items()}
        for name, value in values.items():
            given = value if isinstance(value, list) else [value]
            if name in _ADDRESSES and all(isinstance(each, str) for each in given):
                values[name] = listed(addresses_in(given))
            elif name in ("body", "html") and isinstance(value, str):
                values[name] = tidied(value)
            elif name == "subject" and isinstance(value, str):
                values[name] = " ".join(value.split())
        return super().meant(table, values, is_new=is_new)


class _Connection(SMTP):
    # Mail servers let long lines pass, and so applications write them.
    line_length_limit = LARGEST_MESSAGE

    def __init__(self, mailbox: Mailbox) -> None:
        super().__init__(
            _Handler(),
            hostname="localhost",
            data_size_limit=LARGEST_MESSAGE,
            enable_SMTPUTF8=True,
            auth_require_tls=False,
            timeout=24 * 3600,
        )
        self.mailbox, self.has_sent = mailbox, False
        self._opened = self.loop.time()

    @property
    def is_sending(self) -> bool:
        """A connection that is kept for the next message is not."""
        is_greeting = not self.has_sent and self.loop.time() - self._opened < _GREETING_SECONDS
        return is_greeting or bool(self.envelope and self.envelope.mail_from)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.mailbox.connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self.mailbox.connections.discard(self)
        super().connection_lost(error)


class _Handler:
    """aiosmtpd finds its methods by name."""

    async def handle_DATA(self, connection: _Connection, session: object, envelope: Envelope) -> str:
        connection.has_sent = True
        row = row_of(envelope.mail_from or "", envelope.rcpt_tos, envelope.original_content or b"")
        return "250 OK" if connection.mailbox.record(row) else f"552 The mailbox has {connection.mailbox.excess}"

    async def handle_AUTH(self, connection: SMTP, session: Any, envelope: object, words: Sequence[str]) -> str | None:
        """aiosmtpd's own way keeps the login, and logs a warning for each."""
        prompts = ["Username:", "Password:"] if words[0] == "LOGIN" else [""]
        for prompt in prompts[len(words) - 1 :]:
            if await connection.challenge_auth(prompt) is MISSING:
                return None
        session.authenticated = True
        return "235 2.7.0 Authentication successful"

    async def auth_XOAUTH2(self, connection: SMTP, words: Sequence[str]) -> None:
        """Its name offers the mechanism, which `handle_AUTH` then takes."""


class Mailboxes(Listeners):
    def __init__(self, name: str, settings: Sequence[Any]) -> None:
        super().__init__(name, settings)
        if any(each is not True for each in settings):
            raise InputError("`mail` is True or False. Each trial then has a listener of its own, at `smtp_url`.")

    def listener(self) -> Mailbox:
        return Mailbox(self._loop)
