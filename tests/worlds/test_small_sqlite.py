import random
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from functools import partial

from thinkingbox.resources.sql.errors import Refusal, SqlError
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.sqlite import copies
from thinkingbox.resources.sql.world import World

TABLES = {"plain": "", "keyed": "WITHOUT ROWID", "idle": ""}
WRITES = [
    "UPDATE {} SET note = upper(note) WHERE id = ?",
    # In place, on the last of a value's pages.
    "UPDATE {} SET note = substr(note, 1, length(note) - 1) || '!' WHERE id = ?",
    "DELETE FROM {} WHERE id % 20 = ? % 20",
    "INSERT OR REPLACE INTO {} VALUES (1000 + ?, hex(zeroblob(3000)))",
]


def test_a_write_to_any_page_of_a_small_world_is_seen():
    source, draw = copies.start(), random.Random(0)
    for name, kind in TABLES.items():
        source.script(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, note TEXT) {kind}")
        source.load(name, "id, note", [(n, "x" * draw.choice([9, 90, 900, 9000])) for n in range(60)])
    image = source.freeze(source.schema())

    for _ in range(100):
        copy = image.copy()
        for _ in range(draw.randint(1, 2)):
            copy.execute(draw.choice(WRITES).format(draw.choice(["plain", "keyed"])), [draw.randrange(60)])
        found = copy.delta(()).rows
        for name in TABLES:
            before, after = Counter(image.rows[name]), Counter(copy.execute(f"SELECT * FROM {name}").rows)
            assert [Counter(side) for side in found.get(name, ([], []))] == [before - after, after - before]
        copy.close()


def test_each_reading_of_one_copy_is_that_of_a_fresh_copy_with_the_same_writes():
    source, draw = copies.start(), random.Random(0)
    # Enough for the schema to have several pages.
    for name in ["plain", *(f"idle_{n}" for n in range(8))]:
        source.script(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, note TEXT DEFAULT '{'x' * 1500}')")
    source.load("plain", "id, note", [(n, "x" * 900) for n in range(60)])
    image = source.freeze(source.schema())
    writes = [each.format("plain") for each in WRITES] + [
        "UPDATE plain SET note = lower(note) || ? WHERE id > 1000",
        "ALTER TABLE idle_4 RENAME note TO memo",
        "CREATE INDEX by_note ON plain (note)",
        "SELECT ?",
    ]

    for _ in range(4):
        copy = image.copy()
        for statement in draw.sample(writes, len(writes)):
            copy.execute(statement, [draw.randrange(60)] * statement.count("?"))
            # On disk, it has no earlier reading and its schema is always read.
            fresh = copy.fork()
            fresh.url()
            for skip in ((), (), ["plain"], ()):
                found = copy.delta(skip)
                assert found == fresh.delta(skip)
                found.rows.get("plain", ([], []))[1].clear()
            fresh.close()
        copy.close()


SHOP = """
CREATE TABLE parents (id INTEGER PRIMARY KEY, note TEXT);
CREATE TABLE children (id INTEGER PRIMARY KEY, note TEXT, parent INTEGER REFERENCES parents ON DELETE CASCADE);
CREATE TABLE log (id INTEGER PRIMARY KEY, note TEXT);
CREATE TABLE documents (id INTEGER PRIMARY KEY, note JSON);
INSERT INTO parents VALUES (1, '1'), (2, '1.0'), (3, 'c');
INSERT INTO children VALUES (1, 'a', 1), (2, 'b', 2);
INSERT INTO documents VALUES (1, '["a"]');
CREATE TRIGGER logged AFTER UPDATE ON parents BEGIN INSERT INTO log (note) VALUES (new.note); END;
"""


def refused(session):
    with session.transaction() as world:
        world.parents.delete(2)
        world.children.where()
        raise Refusal("No.")


def renamed_and_forked(session):
    session.state.sql("ALTER TABLE log RENAME TO gone")
    session.carry_on(session.copy.fork(), {})


def by_another_connection(session):
    with closing(sqlite3.connect(session.copy.url().removeprefix("sqlite:///"), isolation_level=None)) as other:
        other.execute("UPDATE children SET note = 'theirs'")


ROUTES = [
    lambda session: session.state.parents.update(3, note="triggering"),
    lambda session: session.state.parents.delete(1),
    lambda session: session.state.sql("with new as (select 'raw') update children set note = (select * from new)"),
    lambda session: session.state.sql("CREATE TEMP TABLE children AS SELECT 9 id, 'shadow' note, 3 parent"),
    lambda session: session.state.sql("DROP TABLE children"),
    lambda session: session.copy.script("CREATE TEMP VIEW log AS SELECT 7 id, 'scripted' note"),
    lambda session: session.carry_on(session.copy.fork(), {}),
    refused,
    renamed_and_forked,
    by_another_connection,
]


def test_a_tool_reads_its_own_trials_rows_whatever_earlier_trials_read_and_however_it_wrote():
    world, draw = World(schema=SHOP), random.Random(0)

    def read(query):
        with suppress(SqlError):
            return query()

    def check(state):
        for name in ("parents", "children", "log"):
            for filters in ({}, {"note": 1}, {"note": 1.0}, {"id": 1}):
                condition = "".join(f" WHERE {column} = ?" for column in filters)
                rows = read(partial(state[name].where, **filters))
                assert rows == read(partial(state.sql, f"SELECT * FROM {name}{condition}", *filters.values()))

    for _ in range(40):
        with Session.scratch(world) as session:
            for route in draw.sample(ROUTES, 3):
                check(session.state)
                with suppress(Refusal, SqlError, sqlite3.Error):
                    route(session)
                if draw.random() < 0.5:
                    session.copy.delta(())
            check(session.state)


def test_what_a_tool_does_to_the_rows_that_it_was_given_reaches_no_later_read():
    world = World(schema=SHOP)
    for _ in range(3):
        with Session.scratch(world) as session:
            parents, document = session.state.parents.where(), session.state.documents.get(1)
            assert ([row.note for row in parents], document.note) == (["1", "1.0", "c"], ["a"])
            parents.pop(0), parents[0].clear(), document.note.clear()
