"""Lets a connection through unless it logs in to a PostgreSQL or MySQL database that is not the trial's.

A trial's copy may be on the same server as the user's own database, so only the login tells them apart. To be able to
read that, we say that a server on this machine has no TLS.
"""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from thinkingbox.processes.binding.trial import Database
from thinkingbox.processes.guard.streams import Stream, both_ways

_USUAL_PORTS = {"postgresql": 5432, "mysql": 3306}

_ASKS_FOR_ENCRYPTION = re.compile(rb"\0\0\0\x08\x04\xd2\x16[\x2f\x30]")
_POSTGRES_LOGIN = re.compile(rb"(?s)\0\0..\0\x03\0")
_MYSQL_GREETING = re.compile(rb"(?s).\0\0\0\x0a(\d+\.\d+[^\0]*)\0.{13}..")
_MYSQL_TLS_REQUEST_BYTES, _MYSQL_HAS_TLS, _MYSQL_NAMES_A_DATABASE = 36, 0x08, 0x08
_MYSQL_WANTS_TLS = re.compile(rb"(?s)(\x02\0\0.\x01\x03)?....\xff\x57\x0c")
"""Error 3159, from a server with `require_secure_transport`."""
_MYSQL_WANTS_THE_PASSWORD = re.compile(rb"(?s)\x02\0\0.\x01\x04")
"""Which many clients send only through TLS."""
_MYSQL_ADMITS_IT = re.compile(rb"(?s)(\x02\0\0.\x01\x03)?..\0.\0")
_NO_RULE_ADMITS_IT = b"\0C28000\0"
_SECONDS_TO_COME_BACK = 2
_ASKS_A_MODEL = re.compile(rb"POST \S*/(chat/completions|v1/(completions|embeddings|responses))\b|GET /v1/models ")
_NEEDS_TLS = re.compile(r"(?i)ssl[\w-]*=(?!disable|allow|prefer)")


class Place(NamedTuple):
    name: str
    is_own: bool
    """It is taken for the server of one of the trial's databases."""
    is_local: bool
    admits: Callable[[], bool] = lambda: True
    """Whether it may be used, if it is no database."""


class Logins:
    def __init__(self, allowed: Sequence[Database], refuse: Callable[[str], None]) -> None:
        self._refuse = refuse
        self.others: set[str] = set()
        """The places that have turned out to be no database."""
        self.lacking_tls = ""
        """A place where the client or the server would not do without it."""
        self.undecided = 0
        self._does_without_tls = asyncio.Event()
        # A server keeps the logins that we make from every other database.
        self._users = {each.user.encode() for each in allowed if each.user.startswith("tb_")}
        self._names = {each.name.encode() for each in allowed if each.name}
        self.ports = {each.port or _USUAL_PORTS[each.engine] for each in allowed}
        self._needs_tls = any(_NEEDS_TLS.match("=".join(option)) for each in allowed for option in each.options)

    async def pass_on(self, client: Stream, server: Stream, place: Place) -> None:
        is_mysql = has_declined = may_give_up = False
        hides_tls = place.is_own and place.is_local and not self._needs_tls

        async def to_client() -> None:
            nonlocal is_mysql, may_give_up
            first = bytearray(await server.read())
            if greeting := _MYSQL_GREETING.match(bytes(first)):
                is_mysql = True
                # MariaDB's clients insist on TLS, since its servers have offered it unasked.
                if hides_tls and b"MariaDB" not in greeting[1] and first[greeting.end() - 1] & _MYSQL_HAS_TLS:
                    first[greeting.end() - 1] &= ~_MYSQL_HAS_TLS
                    while first and not _MYSQL_ADMITS_IT.match(first):
                        may_give_up = bool(_MYSQL_GREETING.match(first) or _MYSQL_WANTS_THE_PASSWORD.match(first))
                        self.lacking_tls = place.name if _MYSQL_WANTS_TLS.match(first) else self.lacking_tls
                        client.writer.write(first)
                        first = bytearray(await server.read())
                    if first:
                        may_give_up = False
                        self._does_without_tls.set()
            elif first.startswith(b"R"):
                self._does_without_tls.set()
            elif has_declined and _NO_RULE_ADMITS_IT in first:
                self.lacking_tls = place.name
            await server.pass_on(bytes(first), client)

        async def to_server() -> None:
            nonlocal has_declined
            first = await client.read()
            while hides_tls and _ASKS_FOR_ENCRYPTION.fullmatch(first):
                client.writer.write(b"N")
                has_declined = True
                if not (first := await client.read()):
                    await self._see_if_it_comes_back(place)
            if is_postgres := _POSTGRES_LOGIN.match(first) and b"user\0" in first:
                first += await client.reader.readexactly(max(0, int.from_bytes(first[:4]) - len(first)))
            elif is_mysql and first:
                first += await client.reader.readexactly(max(0, 4 + int.from_bytes(first[:3], "little") - len(first)))
            if _ASKS_FOR_ENCRYPTION.fullmatch(first) or (is_mysql and len(first) == _MYSQL_TLS_REQUEST_BYTES):
                may_pass = place.is_own
            elif is_postgres or (is_mysql and first):
                user, name = _postgres_login(first) if is_postgres else _mysql_login(first)
                may_pass = user in self._users or name in self._names
            elif not first or place.is_own or _ASKS_A_MODEL.match(first):
                may_pass = True
            elif not (may_pass := place.admits()):
                raise ConnectionRefusedError
            elif not first.startswith(b"\0\0\0"):
                # A request to cancel a query does not speak for the next connection.
                self.others.add(place.name)
            if not may_pass:
                self._refuse(f"a database at {place.name}")
                raise ConnectionRefusedError
            await client.pass_on(first, server)
            # One that only asks whether the port is open leaves the greeting unread.
            if may_give_up and client.has_read_all():
                await self._see_if_it_comes_back(place)

        await both_ways(server, to_client(), to_server())

    async def _see_if_it_comes_back(self, place: Place) -> None:
        """A client that only prefers TLS may hang up and connect again without, as Go's pgx does."""
        self.undecided += 1
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._does_without_tls.wait(), _SECONDS_TO_COME_BACK)
        finally:
            if not self._does_without_tls.is_set():
                self.lacking_tls = place.name
            self.undecided -= 1


def _postgres_login(packet: bytes) -> tuple[bytes, bytes]:
    """The user and the database."""
    words = packet[8:].split(b"\0")
    fields = dict(zip(words[::2], words[1::2], strict=False))
    return (user := fields.get(b"user", b"")), fields.get(b"database") or user


def _mysql_login(packet: bytes) -> tuple[bytes, bytes]:
    user, _, rest = packet[_MYSQL_TLS_REQUEST_BYTES:].partition(b"\0")
    # The password's proof comes between them, after its length.
    has_name = rest and packet[4] & _MYSQL_NAMES_A_DATABASE
    return user, rest[1 + rest[0] :].partition(b"\0")[0] if has_name else b""
