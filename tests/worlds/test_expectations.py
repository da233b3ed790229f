"""Expectations under which a verdict could be false are graded rightly, or refused with the fix."""

from functools import partial

import pytest

from tests.worlds.conftest import differences, effects, play
from tests.worlds.engines import engine_of, on
from tests.worlds.on_mysql import skip_unless_mariadb
from thinkingbox import Expect, World, changed, insert, new, update, world_task
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.messages import ParallelToolCall, ToolCall, ToolResponse
from thinkingbox.worlds import anything, contains, nonempty, one_of, regex

SCHEMA = """
CREATE TABLE users (id SERIAL PRIMARY KEY, name TEXT, note TEXT, prefs JSON);
CREATE TABLE profiles (user_id SERIAL PRIMARY KEY, bio TEXT);
CREATE TABLE orders (id SERIAL PRIMARY KEY, buyer TEXT);
CREATE TABLE contents (order_id INTEGER REFERENCES orders, item TEXT);
CREATE TABLE parcels (order_id INTEGER, item TEXT);
CREATE TABLE returns (code TEXT UNIQUE NOT NULL CHECK (code LIKE 'RMA%'));
CREATE TABLE vouchers (code TEXT NOT NULL CHECK (substr(code, 2, 1) || substr(code, 1, 1) = 'VG'));
"""
SEED = {"users": [{"id": 1, "name": "Ada", "note": "old"}, {"id": 2, "name": "Bob"}], "orders": [{"id": 1}]}


def make(server, schema=SCHEMA, seed=SEED, **options):
    world = World(**on(server, schema), seed=seed, **options)

    @world.tool
    def run(world, sql: str):
        for statement in sql.split(";"):
            world.sql(statement)

    @world.tool
    def add(world, table: str, values: dict):
        world[table].insert(**values)

    @world.tool
    def add_profile(world, name: str):
        world.profiles.insert(user_id=world.users.first(name=name).id)

    @world.tool
    def add_next_order(world, buyer: str):
        world.sql("INSERT INTO orders VALUES (?, ?)", world.orders.count() + 1, buyer)

    return world


@pytest.fixture(scope="module")
def world(any_server):
    return make(any_server)


def run(sql):
    return "run", {"sql": sql}


async def outcomes(sandbox, expect, *attempts, world):
    task = world_task(world, "Do it.", expect=expect)
    return [(await play(sandbox, task, run(sql))).outcome for sql in attempts]


@pytest.fixture
def verdicts(sandbox, world):
    return partial(outcomes, sandbox, world=world)


def ordered(buyer, item, key="(SELECT max(id) FROM orders)", table="contents"):
    return f"INSERT INTO orders (buyer) VALUES ('{buyer}'); INSERT INTO {table} VALUES ({key}, '{item}')"


@pytest.mark.parametrize(
    ("expect", "words"),
    [
        (Expect(changes=update("users", {"id": 1}, note=nonempty())), "does nothing would pass.*`match`"),
        (Expect(sql="UPDATE users SET note = 'x'", match={"users.note": anything()}), "does nothing would pass"),
        (Expect(sql=ordered("Al", "x"), ignore="orders.id"), "Take it out of `ignore`"),
        (Expect(changes=insert("users", prefs={"a": [changed()]})), "cannot be inside another value"),
        (Expect(changes=insert("users", prefs={"a": [{"$regex": "("}]})), "not a regular expression"),
        (Expect(changes=insert("users", prefs={"a": new("typo")})), "No earlier insert has a key labelled 'typo'"),
        (Expect(changes=insert("parcels", order_id=new("typo"))), "No earlier insert has a key labelled 'typo'"),
        (Expect(changes=insert("users", note={"$from_now": {"day": 1}})), "Give numbers of weeks, days"),
        (Expect(changes=insert("users", rest=nonempty())), r"write rest=anything\(\)"),
        (Expect(changes=update("users", {"id": 1}, name="x", rest=anything())), "has no `rest`"),
        (Expect(changes=insert("users", note=contains(regex("a")))), "takes phrases and labels"),
        (Expect(changes=update("users", {"note": nonempty()}, name="x")), "cannot choose rows"),
        (Expect(changes=insert("vouchers", code=nonempty())), 'match={"vouchers.code"'),
    ],
)
async def test_an_expectation_that_could_give_a_false_verdict_is_refused(verdicts, expect, words):
    with pytest.raises(Fault, match=words):
        await verdicts(expect, "SELECT 1")


async def test_an_expectation_that_the_history_has_met_is_refused(sandbox, world):
    earlier = ToolCall(name="add_profile", arguments={"name": "Ada"})
    history = [ParallelToolCall(tool_calls=[earlier]), ToolResponse(name=earlier.name, content="{}", id=earlier.id)]
    task = world_task(world, "Look.", reference=[run("SELECT 1")]).model_copy(update={"history": history})

    with pytest.raises(Fault, match="does nothing would pass"):
        await play(sandbox, task)


async def test_a_matched_cell_must_be_written_unless_anything_will_do(verdicts):
    rename, both = (f"UPDATE users SET name = 'Eve'{more} WHERE id = 1" for more in ("", ", note = 'new'"))
    attempts = both.replace("new", "other"), rename, "SELECT 1"

    assert await verdicts(Expect(sql=both, match={"users.note": nonempty()}), *attempts) == ["pass", "fail", "fail"]
    assert await verdicts(Expect(sql=both, match={"users.note": anything()}), *attempts) == ["pass", "pass", "fail"]


MOVE, ADD = "UPDATE users SET id = {} WHERE id = 2", "INSERT INTO orders VALUES ({}, NULL)"


@pytest.mark.parametrize(
    ("expect", "sql"),
    [
        (Expect(changes=update("users", {"id": 2}, id=5)), MOVE),
        (Expect(sql=MOVE.format(5)), MOVE),
        (Expect(calls=[run(MOVE.format("id + 3"))]), MOVE),
        (Expect(sql=ADD.format(5)), ADD),
        (Expect(calls=[("add", {"table": "orders", "values": {"id": 5}})]), ADD),
    ],
)
async def test_a_key_that_the_reference_states_is_kept(verdicts, expect, sql):
    assert await verdicts(expect, sql.format(5), sql.format(7)) == ["pass", "fail"]


async def test_a_key_that_a_tool_makes_up_is_renamed_unless_it_is_another_tables(verdicts):
    made_up, borrowed = Expect(calls=[("add_next_order", {"buyer": "Al"})]), [("add_profile", {"name": "Ada"})]
    profiles = (f"INSERT INTO profiles VALUES ({user}, NULL)" for user in (1, 2))

    assert await verdicts(made_up, "INSERT INTO orders VALUES (9, 'Al')") == ["pass"]
    assert await verdicts(Expect(calls=borrowed), *profiles) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("sql", "is_kept"),
    [
        ("insert or replace into main.\"T\" (v, [ID]) values (lower('a,b'), 2)", True),
        ("INSERT INTO t SELECT id + 1, v FROM t", False),
        ("WITH n(i) AS (VALUES (2)) INSERT INTO t (id) SELECT * FROM n", True),
        ("UPDATE OR IGNORE t SET v = coalesce(v, 1), id = 2", True),
        ("INSERT INTO t VALUES (NULL, 2)", False),
        ("INSERT INTO t VALUES ((SELECT max(id) + 1 FROM t), 5)", False),
        ("INSERT INTO t DEFAULT VALUES; UPDATE t SET v = 2 WHERE id = 2", False),
        ("INSERT INTO t (v) VALUES ('INSERT INTO t VALUES (2, 2)') -- UPDATE t SET id = 2", False),
        ("INSERT INTO t VALUES (1, 5), (NULL, 2) ON CONFLICT (id) DO UPDATE SET v = 5", False),
    ],
)
async def test_a_key_is_kept_only_if_the_statement_gives_it(verdicts, sql, is_kept):
    world = make(None, "CREATE TABLE t (id INTEGER PRIMARY KEY, v)", {"t": [{"id": 1}]})
    found = await verdicts(
        Expect(sql=sql), sql, f"{sql.partition('--')[0]}; UPDATE t SET id = 9 WHERE id = 2", world=world
    )

    assert found == ["pass", "fail" if is_kept else "pass"]


async def test_a_link_lets_children_follow_parents_that_have_no_foreign_key(verdicts, any_server):
    due, other_order, swapped = (
        ";".join(ordered(buyer, item, table="parcels") for buyer, item in pairs)
        for pairs in (["Ax", "By"], ["By", "Ax"], ["Bx", "Ay"])
    )
    linked = make(any_server, links={"parcels.order_id": "orders"})

    assert await verdicts(Expect(sql=due), other_order, swapped, world=linked) == ["pass", "fail"]


async def test_the_new_keys_of_an_ignored_parent_are_renamed(sandbox, world):
    due = ordered("Al", "x") + "; INSERT INTO contents SELECT max(id), 'y' FROM orders"
    task = world_task(world, "Order.", expect=Expect(sql=due, ignore="orders"))
    found = []
    for rows in ("(9, 'x'), (9, 'y')", "(9, 'x'), (8, 'y')", "(1, 'x'), (1, 'y')", "(9, 'x'), (9, 'z')"):
        sql = f"INSERT INTO orders (id) VALUES (8), (9); INSERT INTO contents VALUES {rows}"
        found.append([column for *_, column in differences(await play(sandbox, task, run(sql)))])

    assert found == [[], ["order_id"], ["order_id", "order_id"], ["item"]]


async def test_a_check_that_would_never_run_gives_no_verdict(verdicts):
    def plain(world):
        yield False

    async def awaited(x):
        yield False

    for check in (plain, awaited, lambda world: (row.note for row in world.users.where())):
        assert await verdicts(Expect(refusal=True, checks=[check]), "SELECT 1") == ["error"]


LOANS = "CREATE TABLE loans (id INTEGER PRIMARY KEY, due TIMESTAMPTZ, day DATE, note TEXT)"
LOAN = {"loans": [{"id": 1, "due": "2026-02-01T00:00:00Z"}]}


@pytest.fixture(scope="module")
def library(server):
    return make(server, LOANS, LOAN)


async def test_expected_sql_may_write_the_present_instant(sandbox, library):
    stamp = (
        "UPDATE loans SET due = {}, note = 'now'; INSERT INTO loans (id, due) VALUES (2, '2020-01-01T00:00Z')".format
    )
    times = "CURRENT_TIMESTAMP", "'2026-01-15T12:00:00Z'", "'2026-01-16T12:00:00Z'"

    assert await outcomes(sandbox, Expect(sql=stamp(times[0])), *map(stamp, times), world=library) == [
        "pass",
        "pass",
        "fail",
    ]


async def test_the_present_instant_may_be_written_in_other_ways(sandbox, library, server):
    statements = [
        "UPDATE loans SET (due, note) = (CURRENT_TIMESTAMP, 'x')",
        "INSERT INTO loans (id, due) SELECT 2, CURRENT_TIMESTAMP UNION ALL SELECT 3, CURRENT_TIMESTAMP",
        "INSERT INTO loans (id, due) VALUES (2, coalesce(NULL, CURRENT_TIMESTAMP)), (3, '2020-01-01T00:00Z')",
    ]
    if server:
        statements.append("UPDATE ONLY loans SET note = note IS DISTINCT FROM 'x', due = now()::timestamptz")
        block = "DO $do$ BEGIN UPDATE loans SET due = now(); END $do$"
        assert await outcomes(sandbox, Expect(sql=block), "UPDATE loans SET due = now()", world=library) == ["pass"]
    for sql in statements:
        assert await outcomes(sandbox, Expect(sql=sql), sql, world=library) == ["pass"]


async def test_json_that_gives_a_key_two_values_equals_neither(sandbox, world, any_server):
    if engine_of(any_server) == "mysql":
        skip_unless_mariadb("MySQL stores only the last value")
    prefer = "UPDATE users SET prefs = '{{{}}}' WHERE id = 1".format
    task = world_task(world, "Do it.", expect=Expect(sql=prefer('"a": 1')))
    found = []
    for members in ('"a": 1, "a": 1.0', '"a": 2, "a": 1', '"a": 1, "a": true'):
        found.append(
            [each["actual"] for each in effects(await play(sandbox, task, run(prefer(members))))["state_diff"]]
        )

    assert found == [[], ['{"a": 2, "a": 1}'], ['{"a": 1, "a": true}']]


async def test_one_of_takes_matchers(verdicts):
    expect = Expect(changes=update("users", {"id": 1}, note=one_of(None, contains("x"))))
    attempts = (f"UPDATE users SET note = {note} WHERE id = 1" for note in ("NULL", "'axe'", "'b'"))

    assert await verdicts(expect, *attempts) == ["pass", "pass", "fail"]


async def test_matchers_can_stand_in_a_unique_and_checked_column(verdicts):
    expect = Expect(changes=[insert("returns", code=regex(r"^RMA\d"))] * 2)
    attempts = (f"INSERT INTO returns VALUES ('RMA7'), ('{code}')" for code in ("RMA8", "RMAx"))

    assert await verdicts(expect, *attempts) == ["pass", "fail"]


@pytest.mark.parametrize("given", [{"reference": ["run"]}, {"reference": "run"}, {"reference": [{"tol": "run"}]}])
def test_a_malformed_reference_is_explained(given):
    with pytest.raises(InputError, match="`reference`"):
        world_task(make(None), "Do it.", **given)
