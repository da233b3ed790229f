"""A connection to MySQL, and whose doing its errors are: the statement's, the value's or the server's."""

from typing import Any

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.converters import conversions

from thinkingbox.core.errors import Fault
from thinkingbox.core.secrets import redact
from thinkingbox.diff.delta import Cells
from thinkingbox.resources.sql.engine import Result
from thinkingbox.resources.sql.errors import SqlError, Violation

ACCESS_DENIED, SYNTAX_ERROR, LOCK_TIMEOUT, DEADLOCK = 1045, 1064, 1205, 1213
_REJECTIONS = {LOCK_TIMEOUT, DEADLOCK, 1265, 1364, 1366, 1369, 1644, 3819}
_REJECTING_STATES = ("22", "23", "45")
_SERVERS_OWN = {3, 1021, 1030, 1037, 1040, 1041, 1053, 1114, 1135, 1180, 1203, 1927, 4031}
"""The codes for a lack of disk, memory or connections, a shutdown, and a failing disk."""
_CLIENTS_OWN = range(2000, 3000)
_CONVERSIONS = {kind: convert for kind, convert in conversions.items() if kind != FIELD_TYPE.TIME}
"""A time of day stays text, since the driver would make it a duration."""


class Connection:
    """It sends no file to the server, and one statement at a time unless it is for a script."""

    longest = 1 << 30
    """The server would hang up on a statement of more bytes than this."""

    def __init__(self, *, for_script: bool = False, **settings: Any) -> None:
        flags = CLIENT.FOUND_ROWS | (CLIENT.MULTI_STATEMENTS if for_script else 0)
        try:
            self._driver = pymysql.connect(
                **settings, client_flag=flags, conv=_CONVERSIONS, charset="utf8mb4", autocommit=None, local_infile=False
            )
        except pymysql.Error as error:
            raise _translated(error) from None
        self.id: int = self._driver.thread_id()  # type: ignore[no-untyped-call]
        self.affected = 0
        """How many rows its statements have said that they wrote."""

    def run(self, statement: str) -> Result:
        """The first result. Bytes that are no UTF-8 are sent as they were read from a dump."""
        cursor = self._driver.cursor()
        try:
            if len(sent := statement.encode(errors="surrogateescape")) >= self.longest - 1:
                raise Violation(f"the statement is over the server's max_allowed_packet of {self.longest} bytes")
            cursor.execute(sent)  # type: ignore[call-overload, arg-type, unused-ignore]
            result = Result([each[0] for each in cursor.description or ()], list(cursor.fetchall()), cursor.lastrowid)
            self.affected += 0 if cursor.description else cursor.rowcount
            while cursor.nextset():
                pass
            return result
        except pymysql.Error as error:
            raise _translated(error) from None
        except UnicodeError as error:
            raise Violation(str(error)) from None

    def rows(self, statement: str) -> list[Cells]:
        return self.run(statement).rows

    def texts(self, statement: str) -> list[tuple[str, ...]]:
        """Every cell as text, and NULL as none. A definition may hold raw bytes, and the catalog's types vary."""
        self._driver.use_unicode = False
        try:
            return [tuple(map(_text, row)) for row in self.rows(statement)]
        finally:
            self._driver.use_unicode = True

    def literal(self, value: Any) -> str:
        return str(self._driver.escape(value))

    def close(self) -> None:
        if self._driver.open:
            self._driver.close()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def outage(cause: object) -> Fault:
    return Fault("harness", redact(f"MySQL had an outage: {' '.join(str(cause).split()).rstrip('.')}."))


def _translated(error: pymysql.Error) -> Exception:
    """An outage is no `SqlError`, which a tool may pass on as a refusal."""
    code, message = error.args if len(error.args) == 2 else (0, str(error))
    is_rejected = (getattr(error, "sqlstate", None) or "").startswith(_REJECTING_STATES)
    if not is_rejected and (not code or code in _SERVERS_OWN or code in _CLIENTS_OWN):
        return outage(message or "the connection was lost")
    problem = (Violation if is_rejected or code in _REJECTIONS else SqlError)(message.rstrip("."))
    problem.code = code
    return problem


def _text(cell: Any) -> str:
    return cell.decode(errors="surrogateescape") if isinstance(cell, bytes) else "" if cell is None else str(cell)
