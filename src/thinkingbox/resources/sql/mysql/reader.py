"""Reading a few rows of a MySQL database. It takes only the right to select, and works on a replica."""

from collections.abc import Iterator
from contextlib import contextmanager

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.secrets import redact
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql.catalog import Part, read_parts, read_schema
from thinkingbox.resources.sql.mysql.rows import bound
from thinkingbox.resources.sql.mysql.server import Server
from thinkingbox.resources.sql.mysql.statements import statement_of
from thinkingbox.resources.sql.mysql.syntax import quote, selected
from thinkingbox.resources.sql.reader import LONGEST_SECONDS, Reader


@contextmanager
def reading(address: str) -> Iterator[Reader]:
    server = Server(address, sweeps=False)
    if not server.database:
        raise InputError("The MySQL URL names no database. Write mysql://user:password@host/name.")
    limit = "max_statement_time = {}" if server.is_mariadb else "max_execution_time = {}000"
    try:
        with server.as_user() as connection:
            connection.run(f"SET {limit.format(LONGEST_SECONDS)}")
            connection.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            connection.run(f"USE {quote(server.database)}")
            parts, _ = read_parts(connection)
            schema = read_schema(connection, parts)
            connection.run("START TRANSACTION")
            early = [part for part in parts[1:] if part.sql and part.kind not in ("trigger", "view")]
            late = _views_in_order(parts) + [part for part in parts if part.sql and part.kind == "trigger"]
            names = {part.name for part in parts}
            yield Reader(
                schema,
                f"SET foreign_key_checks = 0;\n{_script(early, server.database, names)}SET foreign_key_checks = 1;\n",
                _script(late, server.database, names),
                lambda statement, values: connection.rows(bound(connection, statement, values)),
                quote,
                selected,
            )
    except (SqlError, Fault) as error:
        raise InputError(redact(f"Cannot read {server.address}: {str(error).rstrip('.')}.")) from None


def _views_in_order(parts: list[Part]) -> list[Part]:
    left, ordered = [part for part in parts if part.sql and part.kind == "view"], []
    while left:
        ready = (v for v in left if not any(quote(other.name) in v.sql for other in left if other is not v))
        ordered.append(next(ready, left[0]))
        left.remove(ordered[-1])
    return ordered


def _script(parts: list[Part], database: str, names: set[str]) -> str:
    """With neither the database's name nor its accounts."""
    script = ""
    for part in parts:
        statement = statement_of(part.sql)
        qualifiers = [place for at in statement.qualifiers([database], names) for place in (at, at + 1)]
        sql = statement.with_words(statement.definer("CURRENT_USER") | dict.fromkeys(qualifiers, ""))
        script += f"DELIMITER ;;;\n{sql}\n;;;\nDELIMITER ;\n" if ";" in sql else f"{sql};\n"
    return script
