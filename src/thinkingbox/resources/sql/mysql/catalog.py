"""Reading a MySQL database's tables, keys and links, and the statements that define its parts."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from thinkingbox.diff.delta import Definitions
from thinkingbox.diff.schema import Column, Kind, Schema, Table
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.statements import statement_of
from thinkingbox.resources.sql.mysql.syntax import quote
from thinkingbox.resources.sql.schema import declared_column

_TABLES = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = DATABASE()"
_COLUMNS = """
SELECT table_name, column_name, data_type, column_type, is_nullable, column_default, column_default IS NULL, extra,
    generation_expression
FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY ordinal_position
"""
_KEYS = """
SELECT table_name, index_name, column_name FROM information_schema.statistics
WHERE table_schema = DATABASE() AND non_unique = 0 ORDER BY index_name != 'PRIMARY', index_name, seq_in_index
"""
_FOREIGN_KEYS = """
SELECT table_name, constraint_name, column_name, referenced_table_schema = DATABASE(), referenced_table_name,
    referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL
ORDER BY ordinal_position
"""
_TRIGGERS = """
SELECT trigger_name, event_object_table, action_timing, action_statement FROM information_schema.triggers
WHERE event_object_schema = DATABASE() ORDER BY action_order, trigger_name
"""
_ROUTINES = """
SELECT routine_type, routine_name FROM information_schema.routines WHERE routine_schema = DATABASE() ORDER BY 1, 2
"""
_KINDS: tuple[tuple[str, Kind], ...] = (
    (r"(tinyint|bit)\(1\)( unsigned)?", "bool"),
    (r"(bit|year).*", "integer"),
    (r"enum|set|inet[46]", "text"),
    (r"(multi)?(point|linestring|polygon)|geom.*|vector.*", "blob"),
)
_CLOCK = re.compile(r"(?i)\(?(current_timestamp|now|curdate|utc_timestamp|utc_date)(\(\d?\))?\)?")
_COUNTER = re.compile(r"(?m)^(\).*? ENGINE=\w+)(?: AUTO_INCREMENT=(\d+))?")
_NAMED_LINE = re.compile(r"  (|CONSTRAINT |(?:\w+ )?KEY )`((?:[^`]|``)+)`")
_VIEW_IS_BROKEN = 1356


class Part(NamedTuple):
    """A table, a view, a trigger and so on."""

    kind: str
    name: str
    sql: str
    """A table's leaves out its counter. Empty if this login may not see it."""
    table: str = ""
    """A trigger's."""
    sql_mode: str = ""
    collation: str = ""
    """That of the connection which made it, and so of the text that it holds."""

    @property
    def has_rows(self) -> bool:
        return self.kind in ("table", "sequence")

    def counting_from(self, counter: int | None) -> str:
        return _COUNTER.sub(rf"\1 AUTO_INCREMENT={counter}", self.sql, 1) if counter else self.sql


class ForeignKey(NamedTuple):
    table: str
    parent: str | None
    """None if it is in another database."""
    columns: list[tuple[str, str]]


def read_parts(
    connection: Connection, known: Mapping[str, tuple[Part, int]] | None = None
) -> tuple[list[Part], dict[str, int]]:
    """Of the database in use, in an order in which they can be made; and each table's next AUTO_INCREMENT, if not 1."""
    own = "information_schema.schemata WHERE schema_name = DATABASE()"
    [(collation,)] = connection.texts(f"SELECT default_collation_name FROM {own}")
    parts, counters = [Part("database", "(database)", f"COLLATE {collation}", collation=collation)], {}
    tables = sorted(connection.texts(_TABLES), key=lambda each: (each[1] != "SEQUENCE", each[0]))
    for name, kind in tables:
        if kind != "VIEW":
            kind = "sequence" if kind == "SEQUENCE" else "table"
            part, counter = (known or {}).get(name) or read_table(connection, name, kind)
            parts.append(part)
            if counter != 1:
                counters[name] = counter
    for kind, name in connection.texts(_ROUTINES):
        [(_, mode, sql, _, collation, *_)] = connection.texts(f"SHOW CREATE {kind} {quote(name)}")
        parts.append(Part(kind.lower(), name, sql, "", mode, collation))
    parts += [_view(connection, name) for name, kind in tables if kind == "VIEW"]
    for name, table, *_ in sorted(connection.texts(_TRIGGERS), key=lambda each: each[1]):
        [(_, mode, sql, _, collation, *_)] = connection.texts(f"SHOW CREATE TRIGGER {quote(name)}")
        parts.append(Part("trigger", name, sql, table, mode, collation))
    return parts, counters


def read_table(connection: Connection, name: str, kind: str = "table") -> tuple[Part, int]:
    """And its next AUTO_INCREMENT."""
    [(_, sql)] = connection.texts(f"SHOW CREATE {kind} {quote(name)}")
    found = _COUNTER.search(sql)
    return Part(kind, name, _COUNTER.sub(r"\1", sql, 1)), int(found[2] or 1) if found else 1


def read_options(connection: Connection, database: str) -> str:
    """Those besides its collation, such as READ ONLY. A copy takes none of them over."""
    [(_, sql)] = connection.texts(f"SHOW CREATE DATABASE {database}")
    return " ".join(re.findall(r"(?s)READ ONLY ?= ?1|ENCRYPTION='Y'|COMMENT '.*'", sql))


def _view(connection: Connection, name: str) -> Part:
    try:
        [(_, sql, _, collation)] = connection.texts(f"SHOW CREATE VIEW {quote(name)}")
    except SqlError as error:
        if error.code not in (_VIEW_IS_BROKEN, 1142, 1143, 1345):
            raise
        return Part("view", name, "")
    return Part("view", name, sql, collation=collation)


def definitions_of(parts: list[Part]) -> Definitions:
    """A table's statement has a line for each column, index and constraint."""
    definitions: Definitions = {}
    for part in parts:
        if part.kind != "table":
            what = f"trigger {part.name}" if part.table else "definition" if part.kind == "view" else part.kind
            definitions[part.table or part.name, what] = part.sql
            continue
        for line in part.sql.split("\n")[1:]:
            found = _NAMED_LINE.match(line)
            kind = found and ("column" if not found[1] else "index" if "KEY" in found[1] else "constraint")
            key = part.name, f"{kind} {found[2]}" if found else "primary key" if "PRIMARY KEY" in line else "definition"
            definitions[key] = f"{definitions.get(key, '')} {line.removeprefix(')').strip(' ,')}".strip()
    return definitions


def read_foreign_keys(connection: Connection) -> list[ForeignKey]:
    keys: dict[tuple[str, str], ForeignKey] = {}
    for table, name, column, is_here, parent, target in connection.texts(_FOREIGN_KEYS):
        key = keys.setdefault((table, name), ForeignKey(table, parent if is_here == "1" else None, []))
        key.columns.append((column, target))
    return list(keys.values())


def read_columns(connection: Connection, parts: list[Part]) -> dict[str, dict[str, Column]]:
    """Those of tables and of sequences. The times of a row's version are the server's own."""
    statements = {part.name: part.sql for part in parts if part.has_rows}
    columns: dict[str, dict[str, Column]] = {name: {} for name in statements}
    for table, name, base, declared, nullable, default, has_none, extra, expression in connection.texts(_COLUMNS):
        if table not in statements or expression in ("ROW START", "ROW END"):
            continue
        # MariaDB's JSON is text with this check.
        is_json = f"CHECK (json_valid({quote(name)}))" in statements[table]
        labels = statement_of(declared).tokens[2::2] if base in ("enum", "set") else ()
        declared = "json" if is_json else base if base in ("enum", "set") else declared
        default = "current_timestamp" if _CLOCK.fullmatch(default) else default
        is_given = has_none == "0" and (default != "NULL" or nullable == "NO")
        serial = "auto_increment" in extra
        column = declared_column(name, declared, nullable == "NO", default if is_given else None, serial=serial)
        kind = next((kind for pattern, kind in _KINDS if re.fullmatch(pattern, declared)), column.kind)
        computed = Column(name, kind, computed=True, type_name=column.type_name)
        columns[table][name] = (
            computed if expression else replace(column, kind=kind, choices=tuple(each.text for each in labels))
        )
    return columns


def read_schema(connection: Connection, parts: list[Part]) -> Schema:
    columns = read_columns(connection, parts)
    unique: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for table, index, column in connection.texts(_KEYS):
        unique[table].setdefault(index, []).append(column)
    links: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for foreign in read_foreign_keys(connection):
        if foreign.parent in columns:
            spelt = {name.lower(): name for name in columns[foreign.parent]}
            links[foreign.table] |= {
                own: (foreign.parent, spelt[its.lower()]) for own, its in foreign.columns if its.lower() in spelt
            }
    bodies: dict[str, str] = defaultdict(str)
    for _, table, timing, body in connection.texts(_TRIGGERS):
        bodies[table] += body.lower().replace("`", "") if timing == "BEFORE" else ""
    schema = {}
    for part in parts:
        if part.kind == "table":
            name, own = part.name, columns[part.name]
            # An index may be on an expression, or on the time of a row's version.
            indexes = [each for each in unique[name].values() if "" not in each]
            key = tuple(column for column in (indexes[0] if indexes else ()) if column in own)
            is_found_by_key = "PRIMARY" in unique[name] and not any(
                _may_be_made_up(own[each], part.sql, bodies[name]) for each in key
            )
            schema[name] = Table(
                name, quote(name), own, key, links[name], has_rules=not is_found_by_key, constraints=part.sql
            )
    return schema


def _may_be_made_up(column: Column, table: str, triggers: str) -> bool:
    """Otherwise than by AUTO_INCREMENT, which tells what it gave."""
    is_counted = re.search(rf"(?m)^  {re.escape(quote(column.name))} .* AUTO_INCREMENT\b", table)
    return not (column.required or is_counted) or f"new.{column.name.lower()}" in triggers
