"""Sequences: going on from seeded keys, and telling when one has been left to give a value twice."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from thinkingbox.resources.sql.postgres.catalog import NAME, USERS
from thinkingbox.resources.sql.postgres.server import Connection

_FEEDS = rf"""
SELECT seqrelid::regclass::text, attrelid::regclass::text, {NAME.format("relname")}, CASE
    WHEN is_integer AND prefix = '' THEN quote_ident(attname)
    ELSE format(
        'CASE WHEN starts_with(%1$I::text, %2$L) THEN substring(substr(%1$I::text, %3$s), %4$L)::numeric END',
        attname, prefix, length(prefix) + 1, '^[0-9]+'
    ) END, seqmax, EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND attnum = ANY (indkey))
FROM (
    SELECT objid, refobjid, refobjsubid, '', true FROM pg_depend
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (refobjid, refobjsubid)
    WHERE classid = 'pg_class'::regclass AND deptype IN ('a', 'i')
        AND coalesce(pg_get_expr(adbin, adrelid), '') !~ '\|\|'
    UNION SELECT refobjid, adrelid, adnum, coalesce(shape[2], ''), false
    FROM pg_depend JOIN pg_attrdef d ON (classid, objid) = ('pg_attrdef'::regclass, d.oid),
        pg_get_expr(adbin, adrelid) written,
        regexp_match(written, '^\(*(''([^'']*)''::text \|\| )?\(*(lpad\(+)?nextval\(') shape
    WHERE refclassid = 'pg_class'::regclass AND shape IS NOT NULL AND written !~ 'nextval.*\|\| (?!''\D)'
) uses (counter, owner, place, prefix, is_owned)
    JOIN pg_sequence ON seqrelid = counter JOIN pg_class c ON c.oid = owner JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON (attrelid, attnum) = (owner, place),
    LATERAL (SELECT atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)) kind (is_integer)
WHERE seqincrement > 0 AND relkind IN ('r', 'p') AND NOT relispartition AND (is_integer OR NOT is_owned) AND {USERS}
    AND has_sequence_privilege(seqrelid, 'UPDATE')
"""
"""A sequence feeds the integer column that owns it, and each whose default is its next value, perhaps padded or after a
prefix. Where other digits are joined to that value, the keys do not tell how far it has got."""
_SEQUENCES = f"""
SELECT seqrelid::regclass::text, {NAME.format("relname")}, seqincrement
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE NOT seqcycle AND {USERS} AND has_sequence_privilege(seqrelid, 'SELECT')
"""
_FILES = "SELECT pg_relation_filenode(seqrelid)::text, seqrelid::regclass::text FROM pg_sequence"
MOVE = """
SELECT setval(seqrelid, (at + seqincrement * least($3::int, floor(room / abs(seqincrement) / 2)))::bigint)
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    JOIN pg_sequence ON seqrelid = pg_get_serial_sequence($1, $2)::regclass OR seqrelid IN (
        SELECT refobjid FROM pg_depend WHERE refclassid = 'pg_class'::regclass
            AND (classid, objid) IN (('pg_attrdef'::regclass, d.oid), ('pg_type'::regclass, t.oid))
    ),
    LATERAL (SELECT coalesce(pg_sequence_last_value(seqrelid), nextval(seqrelid))::numeric OFFSET 0) last (at),
    LATERAL (SELECT CASE coalesce(nullif(typbasetype, 0), atttypid)
        WHEN 'int2'::regtype THEN 32767 WHEN 'int4'::regtype THEN 2147483647 END) type (most),
    LATERAL (SELECT CASE WHEN seqincrement > 0 THEN least(seqmax, most) - at ELSE at - greatest(seqmin, -most) END)
        left_over (room)
WHERE attrelid = $1::text::regclass AND attname = $2::text AND room > 0
"""


class Feed(NamedTuple):
    sequence: str
    table_sql: str
    table: str
    number: str
    """SQL for the sequence's value in a row."""
    most: int
    is_unique: bool

    def holds(self, connection: Connection, low: int, high: int) -> bool:
        rows = f"SELECT FROM {self.table_sql} WHERE {self.number} BETWEEN {low} AND {high} LIMIT 1"
        return low <= high and connection.execute(rows).fetchone() is not None


def advance_sequences(connection: Connection) -> None:
    """Seed rows state their keys, and a sequence would then give the same ones to new rows."""
    for feed in _feeds(connection):
        connection.execute(
            f"SELECT setval($1, highest::bigint) FROM {feed.sequence}, "
            f"(SELECT max({feed.number}) FROM {feed.table_sql} WHERE {feed.number} <= {feed.most}) keys (highest) "
            "WHERE highest >= last_value",
            [feed.sequence],
        )


class Sequences:
    """As they stood in an image. All is read with only pg_catalog on the search path."""

    def __init__(self, connection: Connection) -> None:
        self._about = {sql: (name, step) for sql, name, step in connection.execute(_SEQUENCES)}
        self._files: dict[str, str] = dict(connection.execute(_FILES))
        self._next = self.next_values(connection)
        self._feeds: dict[str, list[Feed]] = {}
        for feed in _feeds(connection):
            self._feeds.setdefault(feed.sequence, []).append(feed)
        self._behind = {
            feed
            for sql, at in self._next.items()
            for feed in self._feeds.get(sql, ())
            if feed.holds(connection, at, at)
        }

    def next_values(self, connection: Connection, written: Collection[str] | None = None) -> dict[str, int]:
        """If the catalog is the same, only those need be read whose files were `written`."""
        if written is None:
            known, steps = {}, {sql: step for sql, _, step in connection.execute(_SEQUENCES) if sql in self._about}
        else:
            moved = self._about.keys() & map(self._files.get, written)
            known, steps = dict(self._next), {sql: self._about[sql][1] for sql in moved}
        reads = [f"SELECT last_value::numeric + is_called::int * {step} FROM {sql}" for sql, step in steps.items()]
        cursor = connection.execute("; ".join(reads))
        for sql in steps:
            known[sql] = int(cursor.fetchall()[0][0])
            cursor.nextset()
        return known

    def collisions(
        self,
        connection: Connection,
        changed: Collection[str],
        skip: Collection[str],
        moved_to: dict[str, int],
        written: Collection[str] | None,
    ) -> Iterator[tuple[str, str]]:
        """The table and name of each sequence that was wound back over used values, or whose next value is taken."""
        for sql, now in self.next_values(connection, written).items():
            (name, step), before = self._about[sql], self._next[sql]
            is_rewound = (now - before) * step < 0
            if is_rewound and sql not in self._feeds:
                yield name, name
            for feed in self._feeds.get(sql, ()):
                if feed.table in skip:
                    continue
                spans = [(now, feed.most)] if is_rewound else []
                if feed.is_unique and feed not in self._behind and (now != before or feed.table in changed):
                    # Where we moved it ahead ourselves, a key that it jumped over would have been in its way.
                    spans += [(now, now), (before, moved_to.get(sql, before) - 1)]
                if any(feed.holds(connection, *span) for span in spans):
                    yield feed.table, name


def _feeds(connection: Connection) -> list[Feed]:
    return list(dict.fromkeys(Feed(*row) for row in connection.execute(_FEEDS)))
