"""The sessions in which a copy does its work. Each piece of work starts as if in a new one.

A new session costs more than most calls, so a private server's copy keeps its last and has it `DISCARD ALL`. That does
not undo everything: a custom setting then reads as empty instead of unset, a seed for `random()` stays, a language
keeps its globals, and a role's altered settings are not taken up. So a session is kept only while nothing that could
lead to those has been seen. None ever passes from one trial to another.
"""

import re
import weakref
from collections.abc import Iterable

import psycopg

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
        self._roles, self._database, self.may_keep = roles, database, may_keep
        self._idle: dict[str, Connection] = {}

    def open(self, login: Login) -> Connection:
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

    def release(self, connection: Connection) -> None:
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
