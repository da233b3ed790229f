"""Whose doing an error of PostgreSQL's is: the statement's, the value's or the server's."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from thinkingbox.core.errors import Fault
from thinkingbox.core.secrets import redact
from thinkingbox.resources.sql.errors import SqlError, Violation

_REJECTIONS = (
    psycopg.IntegrityError,
    psycopg.DataError,
    psycopg.errors.RaiseException,
    psycopg.errors.ProgramLimitExceeded,
    psycopg.errors.LockNotAvailable,
    UnicodeEncodeError,
)
_SERVERS_OWN = ("53", "57P", "58000", "58030", "XX001", "XX002")
"""The codes for a lack of disk, memory or connections, a shutdown, and a failing disk."""


def translated(error: Exception, connection: psycopg.Connection | None) -> Exception:
    """An outage is no `SqlError`, which a tool may pass on as a refusal. With no connection, none could be made."""
    about = getattr(error, "diag", None)
    message = ". ".join(filter(None, [about.message_primary, about.message_detail])) if about else ""
    message = (message or str(error)).rstrip(".")
    if connection is None or connection.closed or (about and (about.sqlstate or "").startswith(_SERVERS_OWN)):
        return outage(message)
    return Violation(message) if isinstance(error, _REJECTIONS) else SqlError(message)


@contextmanager
def administering() -> Iterator[None]:
    """Around statements that are ours, and so never a trial's fault."""
    try:
        yield
    except psycopg.OperationalError as error:
        raise outage(error) from None
    except psycopg.Error as error:
        raise Fault("harness", f"PostgreSQL could not prepare a trial's database: {error}") from None


def outage(cause: object) -> Fault:
    return Fault("harness", redact(f"PostgreSQL had an outage: {' '.join(str(cause).split()).rstrip('.')}."))
