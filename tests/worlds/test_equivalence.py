"""The diff against a brute-force oracle that knows nothing of it.

A state is drawn as meanings, and each side then spells them, orders its rows and numbers its new keys in its own way.
"""

import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinkingbox.diff.changes import Change, Ignored, changes_in
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.compare import Actual, Expected, compare
from thinkingbox.diff.items import FreeKeys
from thinkingbox.diff.matchers import Matcher
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.sqlite import baseline
from thinkingbox.resources.sql.world import World

SCHEMA = '''
CREATE TABLE "order" (id SERIAL PRIMARY KEY, boss INTEGER REFERENCES "order" DEFERRABLE INITIALLY DEFERRED, tag TEXT);
CREATE TABLE "line ""items""" (
    "order id" INTEGER REFERENCES "order" DEFERRABLE INITIALLY DEFERRED, "n.?" INTEGER, amount DECIMAL(12, 4),
    PRIMARY KEY ("order id", "n.?")
);
CREATE TABLE "bag {}" (
    "order id" INTEGER REFERENCES "order" DEFERRABLE INITIALLY DEFERRED,
    amount DECIMAL(12, 4), doc JSON, at TIMESTAMPTZ, data BYTEA, tag TEXT
);
'''
# Each inner list is one meaning, in its spellings.
MEANINGS = {
    "amount": [[None], [130, 130.0, "130.00"], [0.3, 0.1 + 0.2, "0.3000"], ["130.0001"], [0, -0.0]],
    "doc": [
        [None],
        ["null"],
        ['{"a":1,"b":[1,2]}', '{ "b": [1.0, 2], "a": 1e0 }'],
        ['{"a":true,"b":[1,2]}'],
        ['{"a":1,"b":[2,1]}'],
        ['{"a":"1","b":[1,2]}'],
    ],
    "at": [
        [None],
        ["2020-03-01T00:30:00Z", "2020-02-29 19:30:00-05:00", "2020-03-01 00:30:00.000", "2020-03-01T06:00+05:30"],
        ["2020-03-01T00:30:00+01:00"],
        ["2020-03-01T00:30:00.000001Z"],
    ],
    "data": [[None], [b""], [b"\x00\xff"], [b"\x00\xfe"]],
    "tag": [[None], [""], ["7"], ["007"], ["a"], ["A"]],
}
COLUMNS = {
    "order": ["id", "boss", "tag"],
    'line "items"': ["order id", "n.?", "amount"],
    "bag {}": ["order id", "amount", "doc", "at", "data", "tag"],
}
KEYS = ("id", "boss", "order id")
OLD, NEW = [1, 2], ["x", "y", "z"]
SEED = {
    "order": [(1, None, 0), (2, 1, 2)],
    'line "items"': [(1, 1, 1), (1, 2, 2)],
    "bag {}": [(1, 1, 2, 1, 2, 2), (1, 1, 2, 1, 2, 2), (None, 0, 0, 0, 0, 0)],
}


def cells(column):
    if column in KEYS:
        return st.sampled_from([*NEW, *OLD])
    return st.integers(0, len(MEANINGS[column]) - 1 if column in MEANINGS else 2)


@st.composite
def edited(draw, state, edits):
    state = {table: list(rows) for table, rows in state.items()}
    for _ in range(edits):
        table = draw(st.sampled_from(list(COLUMNS)))
        rows, columns = state[table], COLUMNS[table]
        how = draw(st.sampled_from(["add", "set", "set", "drop", "double"])) if rows else "add"
        at = draw(st.integers(0, len(rows) - 1)) if rows else 0
        if how == "add":
            rows.append(tuple(draw(cells(column)) for column in columns))
        elif how == "set":
            n = draw(st.integers(0, len(columns) - 1))
            rows[at] = (*rows[at][:n], draw(cells(columns[n])), *rows[at][n + 1 :])
        else:
            rows[at : at + 1] = [] if how == "drop" else [rows[at]] * 2
    orders = {row[0]: row for row in state["order"]}
    for table, rows in list(state.items()):
        # A parent that is referred to exists, and is plain, so that look-alike new rows are common.
        for key in [row[table == "order"] for row in rows]:
            if key is not None:
                orders.setdefault(key, (key, None, 0))
    lines = {row[:2]: row for row in state['line "items"']}
    return state | {"order": list(orders.values()), 'line "items"': list(lines.values())}


def renamed(state, names):
    return {
        table: [
            tuple(names.get(v, v) if c in KEYS else v for c, v in zip(COLUMNS[table], row, strict=True)) for row in rows
        ]
        for table, rows in state.items()
    }


def are_equal(one, other):
    return any(
        all(
            Counter(rows) == Counter(other[table])
            for table, rows in renamed(one, dict(zip(NEW, names, strict=True))).items()
        )
        for names in itertools.permutations(NEW)
    )


def changes_of(session):
    return changes_in(session.copy.delta(()), session.schema, Ignored(), Clock.start(session.state.now))


def write(session, state, dice):
    state = renamed(state, dict(zip(NEW, dice.sample(range(3, 7), 3), strict=True)))
    with session.transaction() as world:
        for table, rows in state.items():
            name = session.schema[table].sql
            world.sql(f"DELETE FROM {name}")
            for row in dice.sample(rows, len(rows)):
                values = [
                    dice.choice(MEANINGS[c][v]) if c in MEANINGS else v
                    for c, v in zip(COLUMNS[table], row, strict=True)
                ]
                world.sql(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", *values)
    return changes_of(session)


def differences(schema, due, made):
    keys = {
        (t.name, n) for t in schema.values() for n, column in t.columns.items() if column.generated and n not in t.links
    }
    return compare(schema, Expected(due, FreeKeys(keys)), Actual(made))


@pytest.fixture(params=["memory", "file", "postgres"])
def session(request, monkeypatch):
    url = request.getfixturevalue("postgres") if request.param == "postgres" else None
    if request.param == "file":
        monkeypatch.setattr(baseline, "LARGEST_IN_MEMORY", 0)
    seed = {
        table: [
            {c: MEANINGS[c][v][0] if c in MEANINGS else v for c, v in zip(COLUMNS[table], row, strict=True)}
            for row in rows
        ]
        for table, rows in SEED.items()
    }
    with Session.scratch(
        World(schema=SCHEMA if url else SCHEMA.replace("SERIAL", "INTEGER"), seed=seed, postgres=url)
    ) as opened:
        opened.examples = {"memory": 400, "file": 80, "postgres": 30}[request.param]
        yield opened


def test_the_diff_is_empty_exactly_when_the_states_are_equal(session):
    verdicts = Counter()

    @settings(max_examples=session.examples)
    @given(st.data(), st.randoms(use_true_random=True))
    def check(data, dice):
        due = data.draw(edited(SEED, dice.randint(0, 8)))
        made = data.draw(edited(due, dice.choice([0, 1, 1, 2])))
        found = differences(session.schema, write(session, due, dice), write(session, made, dice))
        verdicts[not found] += 1
        assert (not found) == are_equal(due, made)

    check()
    assert min(verdicts[True], verdicts[False]) > session.examples / 10


GRAPH = World(schema="CREATE TABLE node (id INTEGER PRIMARY KEY, next INTEGER, tag TEXT)", links={"node.next": "node"})


@settings(max_examples=200)
@given(st.data(), st.integers(1, 5))
def test_look_alike_rows_with_matchers_agree_with_trying_every_pairing(data, size):
    def some(values):
        return data.draw(st.lists(st.sampled_from(values), min_size=size, max_size=size))

    def changes(links, tags):
        with Session.scratch(GRAPH) as session:
            for number in range(size):
                session.state.node.insert(id=number, next=links[number], tag=tags[number])
            return sorted(changes_of(session), key=lambda change: change.after["id"])

    due_links, made_links = (data.draw(st.permutations(range(size))) for _ in range(2))
    allowed, tags, free = some(["ab", "ab", "a", "b"]), some("ab"), some([False, False, False, True])
    due = changes(due_links, tags)
    for change, choices, is_free in zip(due, allowed, free, strict=True):
        change.after["tag"] = Matcher("$one_of", list(choices))
        change.after |= {"next": Matcher("$any", True)} if is_free else {}
    possible = any(
        all(tags[to[n]] in allowed[n] and (free[n] or made_links[to[n]] == to[due_links[n]]) for n in range(size))
        for to in itertools.permutations(range(size))
    )

    assert (not differences(GRAPH.image().schema, due, changes(made_links, tags))) == possible


def test_changes_that_python_holds_equal_may_differ():
    schema = GRAPH.image().schema
    one, true = ([Change(schema["node"], None, {"id": 1, "next": 7, "tag": tag})] for tag in (1, True))

    assert not compare(schema, Expected(one), Actual(one))
    assert [each.column for each in compare(schema, Expected(one), Actual(true))] == ["tag"]
    # The reference made the row that it refers to, and the agent did not.
    assert compare(schema, Expected(one, unseen=[(("node", "id"), 7)]), Actual(one))
