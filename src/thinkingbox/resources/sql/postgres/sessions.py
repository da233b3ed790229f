"""The sessions in a copy, and whether the server has ended any. Each piece of work starts as if in a new one.

A new session costs more than most calls, so a private server's copy keeps its last and has it `DISCARD ALL`. That does
not undo everything: a custom setting then reads as empty instead of unset, a seed for `random()` stays, a language
keeps its globals, and a role's altered settings are not taken up. So a session is kept only while nothing that could
lead to those has been seen. None ever passes from one trial to another.
"""

import re
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import psycopg

from thinkingbox.core.errors import Fault
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.postgres.errors import administering, outage, translated
from thinkingbox.resources.sql.postgres.roles import Login, Roles
from thinkingbox.resources.sql.postgres.server import Connection

_MOST_KEPT = 16
"""By all copies together. Each is a process of the server's."""
_OF_ROWS = re.compile(r"[\s(]*(select|insert|update|delete|with|values)\b", re.IGNORECASE)
_OUTLASTS_DISCARD = re.compile(
    r"""set_config | setseed | \b(re)?set \s+ ((local|session) \s+)? ([\w"]+\. | seed\b) | \b(alter|load) \s
    | \bexecute \b (?! \s+ (function|procedure) \b) | \blanguage \s+ pl (?!pgsql)""",
    re.IGNORECASE | re.VERBOSE,
)
_kept: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def can_be_discarded(definitions: Iterable[str]) -> bool:
    """Whether `DISCARD ALL` undoes all that these functions, triggers and defaults could do to a session."""
    return not any(map(_OUTLASTS_DISCARD.search, definitions))


class Sessions:
    def __init__(self, roles: Roles, database: str, *, may_keep: bool) -> None:
        self._roles, self._server, self._database = roles, roles.server, database
        self.may_keep = may_keep
        self.is_trials = False
        """Whether the work in hand is the trial's, and not ours."""
        self.are_ended_by_us = False
        """One that the server has ended is then no sign of an outage."""
        self.outage: Fault | None = None
        """Remembered, since a tool or an agent may catch the error and carry on without its write."""
        self._outages = roles.server.outages()
        self._login: Login | None = None
        self._is_shared = False
        self._in_use: Connection | None = None
        self._idle: dict[str, Connection] = {}

    @contextmanager
    def connected(self, *, as_trial: bool = False) -> Iterator[Connection]:
        """Inside another such block, it is that one's session."""
        outer = self._in_use
        try:
            try:
                if outer is None:
                    self.is_trials = as_trial
                self._in_use = outer or self._open(self._admitted() if as_trial else self._roles.login)
                yield self._in_use
            except (psycopg.Error, UnicodeEncodeError) as error:
                raise translated(error, self._in_use) from None
        except Fault as fault:
            self.outage = self.outage or (fault if fault.party == "harness" else None)
            raise
        except SqlError as error:
            error.args = (self._roles.named(str(error)),)
            raise
        finally:
            if outer is None and self._in_use:
                self._release(self._in_use)
            self._in_use = outer

    def url(self) -> str:
        # An agent could end a session that waits, or change what its next should be.
        self.stop_keeping()
        login = self._admitted()
        if self._server.data and not self._is_shared:
            with administering():
                self._roles.hash_as_usual(login)
        self._is_shared = True
        return self._server.url(self._database, *login)

    def of_others(self) -> list[tuple[object, ...]]:
        if not self._is_shared or not self._server.sessions_in(self._database):
            return []
        # A connection that was just closed is listed for a moment longer.
        time.sleep(0.01)
        return self._server.sessions_in(self._database)

    def refuse_after_outage(self) -> None:
        """An agent's own connections are out of our sight, so the server is asked."""
        if not self.outage and self._server.outages() != self._outages:
            self.outage = outage("it was restarted, or ended its connections, during the trial")
        if not self.outage and not self.are_ended_by_us and self._server.sessions_ended_in(self._database):
            self.outage = outage("it ended a connection to the trial's database")
        if self.outage:
            raise Fault("harness", str(self.outage))

    def _admitted(self) -> Login:
        with administering():
            self._login = self._login or self._roles.admit(self._database)
        return self._login

    def _open(self, login: Login) -> Connection:
        roles = self._roles
        # Where a trial acts as the owner, its session does for our own work too.
        serves_us = login == roles.login and roles.app == roles.owner
        name = next(iter(self._idle), "") if serves_us else login.name
        if connection := self._idle.pop(name, None):
            _kept.discard(connection)
        return connection or roles.connect(self._database, login)

    def note(self, statement: str) -> None:
        """Before it is run."""
        if self.may_keep and not (_OF_ROWS.match(statement) and can_be_discarded([statement])):
            self.stop_keeping()

    def _release(self, connection: Connection) -> None:
        if self.may_keep and len(_kept) < _MOST_KEPT and self._is_renewed(connection):
            _kept.add(connection)
            self._idle[connection.info.user] = connection
        else:
            connection.close()

    def _is_renewed(self, connection: Connection) -> bool:
        try:
            self._roles.renew(connection)
        except psycopg.Error:
            return False
        return True

    def close_idle(self) -> None:
        while self._idle:
            _kept.discard(connection := self._idle.popitem()[1])
            connection.close()

    def stop_keeping(self) -> None:
        self.may_keep = False
        self.close_idle()
