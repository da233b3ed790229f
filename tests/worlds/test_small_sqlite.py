import random
from collections import Counter

from thinkingbox.resources.sql.sqlite import copies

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
