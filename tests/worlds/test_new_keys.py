"""New keys, whoever makes them and wherever they are quoted; and values that are random."""

import itertools
import json
import secrets
import uuid

import pytest

from tests.worlds.conftest import effects, play, with_sql
from tests.worlds.engines import on
from thinkingbox import Expect, World, insert, update, world_task
from thinkingbox.core.errors import Fault
from thinkingbox.worlds import anything, contains, nonempty

SCHEMA = """
CREATE TABLE tickets (id SERIAL PRIMARY KEY, title TEXT, code TEXT);
CREATE TABLE notes (ticket_id INTEGER, about INTEGER, quantity INTEGER, body TEXT);
CREATE TABLE parts (ticket INTEGER REFERENCES tickets);
"""
A, B = (f"INSERT INTO tickets (title) VALUES ('{title}')" for title in "AB")


def make(server=None, schema=SCHEMA, **options):
    return World(**on(server, schema), **options)


@pytest.fixture(scope="module")
def world(any_server):
    return make(any_server)


async def outcomes(sandbox, world, expect, *trials):
    task = world_task(world, "Do it.", expect=expect)
    return [(await with_sql(sandbox, task, *statements)).outcome for statements in trials]


@pytest.mark.parametrize(
    ("column", "value"), [("about", "id"), ("body", "'See INV00' || id || '.'"), ("body", "'{\"of\": [' || id || ']}'")]
)
async def test_a_quoted_key_follows_its_row(sandbox, world, column, value):
    on_a, on_b = (f"INSERT INTO notes ({column}) SELECT {value} FROM tickets WHERE title = '{each}'" for each in "AB")
    trials = [B, A, on_b], [B, A, on_a], [A, B, on_b]

    assert await outcomes(sandbox, world, Expect(sql=[A, B, on_a]), *trials) == ["fail", "pass", "fail"]


def noted(column, value):
    return f"INSERT INTO notes ({column}) VALUES ({value})"


@pytest.mark.parametrize("column", ["ticket_id", "part"])
async def test_a_key_that_the_reference_spells_out_follows_its_row(sandbox, world, column):
    def on(key):
        return f"INSERT INTO parts VALUES ({key})" if column == "part" else noted(column, key)

    expect = Expect(sql=f"{A}; {B}; {on(1)}")

    assert await outcomes(sandbox, world, expect, [B, A, on(2)], [B, A, on(1)]) == ["pass", "fail"]


async def test_a_number_that_only_equals_a_new_key_stays_as_it_is(sandbox):
    stray = {"notes": [{"about": 77}]}
    for column, world in [
        ("quantity", make()),
        ("about", make(seed=stray)),
        ("about", make(links={"notes.about": None})),
    ]:
        trials = ([B, A, noted(column, each)] for each in (1, 2))
        assert await outcomes(sandbox, world, Expect(sql=[A, B, noted(column, 1)]), *trials) == ["pass", "fail"]


@pytest.mark.parametrize(("column", "value"), [("about", "{}"), ("body", "'Like #{}'")])
async def test_a_number_that_may_be_a_key_is_an_error_only_where_that_decides(sandbox, column, value):
    one, two, three = (noted(column, value.format(n)) for n in (1, 2, 3))
    expect = Expect(sql=[A, B, one])

    assert await outcomes(sandbox, make(), expect, [A, B, one], [A, B, two], [B, A, three]) == ["pass", "fail", "fail"]
    for note in (one, two):
        with pytest.raises(Fault, match=f'links={{"notes.{column}": "tickets"}}'):
            await outcomes(sandbox, make(), expect, [B, A, note])
    linked = make(links={f"notes.{column}": "tickets"})
    assert await outcomes(sandbox, linked, expect, [B, A, two], [B, A, one]) == ["pass", "fail"]


def desk(make_key, make_code=lambda title: None, **options):
    world = make(schema=SCHEMA.replace("SERIAL", "TEXT"), **options)

    @world.tool
    def open_ticket(world, title: str):
        return world.tickets.insert(id=make_key(world, title), title=title, code=make_code(title))

    @world.tool
    def quote(world, column: str, title: str):
        world.notes.insert(body=f"See {world.tickets.first(title=title)[column]}")

    @world.tool
    def add_note(world, body: str):
        world.notes.insert(body=body)

    return world


def opening(*titles):
    return [("open_ticket", {"title": title}) for title in titles]


@pytest.mark.parametrize("options", [{}, {"ids": {"tickets": "T-{}"}}])
async def test_a_key_that_a_tool_gave_out_and_a_later_call_names_is_free(sandbox, options):
    world = desk(lambda world, title: None if options else f"T-{world.tickets.count() + 1}", **options)
    one, two = (("add_note", {"body": f"Urgent: T-{n}"}) for n in (1, 2))
    task = world_task(world, "Do it.", reference=[*opening("A", "B"), one])

    assert [(await play(sandbox, task, *opening("B", "A"), each)).outcome for each in (two, one)] == ["pass", "fail"]


async def test_a_random_value_that_is_quoted_follows_its_row(sandbox):
    world = desk(lambda world, title: title, lambda title: secrets.token_hex(8))
    of_a, of_b = (("quote", {"column": "code", "title": title}) for title in "AB")
    task = world_task(world, "Do it.", reference=[*opening("A", "B"), of_a])

    assert [(await play(sandbox, task, *opening("B", "A"), each)).outcome for each in (of_a, of_b)] == ["pass", "fail"]


async def test_what_a_random_key_holds_besides_is_still_graded(sandbox):
    world = make(schema="CREATE TABLE files (path TEXT PRIMARY KEY)")

    @world.tool
    def save(world, folder: str):
        world.files.insert(path=f"{folder}/{uuid.uuid4()}")

    task = world_task(world, "Save it.", reference=[("save", {"folder": "in"})])

    assert [(await play(sandbox, task, ("save", {"folder": each}))).outcome for each in ("in", "out")] == [
        "pass",
        "fail",
    ]


async def test_a_random_value_must_have_its_shape_and_is_listed(sandbox):
    task = world_task(
        desk(lambda world, title: title, lambda title: str(uuid.uuid4())), "Do it.", reference=opening("A")
    )
    codes = f"'{uuid.uuid4()}'", "'x'", "NULL"
    trials = [await with_sql(sandbox, task, f"INSERT INTO tickets VALUES ('A', 'A', {code})") for code in codes]

    assert [trial.outcome for trial in trials] == ["pass", "fail", "fail"]
    assert effects(trials[0])["loosened"] == {"tickets.code": "any UUID"}
    assert "tickets.code: any UUID" in trials[1].test_result.tb


async def test_a_choice_that_came_out_the_same_twice_fails_no_right_agent(sandbox):
    couriers = itertools.cycle(["ups", "dhl", "ups", "ups", "ups"])
    task = world_task(desk(lambda world, title: title, lambda title: next(couriers)), "Do it.", reference=opening("A"))

    assert [(await play(sandbox, task, *opening(title))).outcome for title in "AB"] == ["pass", "fail"]


async def test_the_references_own_calls_are_never_failed(sandbox):
    couriers = itertools.chain(["ups", "dhl"], itertools.repeat("ups"))
    task = world_task(desk(lambda world, title: title, lambda title: next(couriers)), "Do it.", reference=opening("A"))

    with pytest.raises(Fault, match=r"exactly the reference's calls, and yet tickets\.code differs"):
        await play(sandbox, task, *opening("A"))


async def test_a_reference_that_changes_other_rows_each_time_is_an_error(sandbox):
    world, turns = make(seed={"tickets": [{"id": 1}, {"id": 2}]}), itertools.cycle([1, 2])

    @world.tool
    def assign(world):
        world.tickets.update(next(turns), code="mine")

    with pytest.raises(Fault, match="changes other rows each time"):
        await play(sandbox, world_task(world, "Take one.", reference=[("assign", {})]), ("assign", {}))


async def test_an_agent_may_have_sqlites_foreign_keys_on_or_off(sandbox):
    seed = {"tickets": [{"id": 1}, {"id": 2}], "parts": [{"ticket": 1}, {"ticket": 2}]}
    world = make(schema=SCHEMA.replace("REFERENCES tickets", "REFERENCES tickets ON DELETE CASCADE"), seed=seed)
    gone = "DELETE FROM tickets WHERE id = 1"
    trials = [gone], ["PRAGMA foreign_keys = ON", gone], [gone, "DELETE FROM parts"]

    assert await outcomes(sandbox, world, Expect(sql=gone), *trials) == ["pass", "pass", "fail"]


EDITS = """
CREATE TABLE tickets (id INTEGER PRIMARY KEY, title TEXT, code TEXT, size AS (length(title)));
CREATE TABLE edits (ticket INTEGER, line TEXT);
CREATE TRIGGER edited AFTER UPDATE OF title ON tickets
    BEGIN INSERT INTO edits VALUES (new.id, 'Now ' || new.title); END;
INSERT INTO tickets (id) VALUES (1), (2);
"""
RETITLE = "UPDATE tickets SET title = 'The printer is jammed' WHERE id = 1"


@pytest.mark.parametrize(
    "expect",
    [
        Expect(changes=update("tickets", {"id": 1}, title=nonempty())),
        Expect(changes=update("tickets", {"id": 1}, title=contains("printer is"))),
        Expect(
            sql="UPDATE tickets SET title = 'No printer' WHERE id = 1", match={"tickets.title": contains("printer")}
        ),
    ],
)
async def test_what_follows_from_a_matched_value_is_expected_too(sandbox, expect):
    trials = [RETITLE], [RETITLE, "DELETE FROM edits"], [RETITLE, "UPDATE edits SET ticket = 2"]

    assert await outcomes(sandbox, make(schema=EDITS), expect, *trials) == ["pass", "fail", "fail"]


async def test_a_cell_that_may_be_left_alone_may_fire_its_trigger_or_not(sandbox):
    expect, coded = (
        Expect(changes=update("tickets", {"id": 1}, code="x", title=anything())),
        "UPDATE tickets SET code = 'x' WHERE id = 1",
    )

    assert await outcomes(sandbox, make(schema=EDITS), expect, [coded], [coded, RETITLE], [RETITLE]) == [
        "pass",
        "pass",
        "fail",
    ]


async def test_a_stand_in_that_a_constraint_rejects_is_left_out(sandbox, any_server):
    world = make(any_server, "CREATE TABLE cards (code TEXT CHECK (length(code) = 4), note TEXT)")
    expect = Expect(changes=insert("cards", code=nonempty(), note=nonempty()))
    trials = ([f"INSERT INTO cards VALUES ({code}, 'hi')"] for code in ("'abcd'", "NULL"))

    assert await outcomes(sandbox, world, expect, *trials) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("due", "made", "shown"),
    [("term " * 500 + "pay 100", "term " * 500 + "pay 900", "pay 900"), ("Caf\u00e9", "Cafe\u0301", r"Cafe\u0301")],
)
async def test_a_failure_shows_where_two_cells_differ(sandbox, due, made, shown):
    task = world_task(make(), "Do it.", expect=Expect(changes=insert("notes", body=due)))

    assert shown in (await with_sql(sandbox, task, noted("body", f"'{made}'"))).test_result.tb


async def test_a_random_value_that_replaces_another_must_be_written(sandbox):
    world = make(seed={"tickets": [{"id": 1, "code": secrets.token_hex(8)}]})

    @world.tool
    def rotate(world):
        world.tickets.update(1, code=secrets.token_hex(8))

    task = world_task(world, "Rotate it.", reference=[("rotate", {})])

    assert [(await play(sandbox, task, *calls)).outcome for calls in ([("rotate", {})], [])] == ["pass", "fail"]


async def test_a_key_that_follows_from_the_arguments_is_kept_though_it_is_next_in_line(sandbox):
    world = make(schema="CREATE TABLE seats (seat TEXT PRIMARY KEY)", seed={"seats": [{"seat": "A1"}, {"seat": "A2"}]})

    @world.tool
    def book(world, row: str, number: int | None = None):
        taken = sum(each.seat.startswith(row) for each in world.seats.where())
        world.seats.insert(seat=f"{row}{number or taken + 1}")

    for right, wrong in [({"row": "A", "number": 3}, {"row": "A", "number": 9}), ({"row": "A"}, {"row": "F"})]:
        task = world_task(world, "Book.", reference=[("book", right)])
        assert [(await play(sandbox, task, ("book", each))).outcome for each in (right, wrong)] == ["pass", "fail"]


@pytest.mark.parametrize(("column", "reversed_order"), [("invoice_number", "pass"), ("position", "fail")])
async def test_a_serial_number_may_come_in_another_order_and_a_position_may_not(sandbox, column, reversed_order):
    world = make(schema=f"CREATE TABLE bills (id INTEGER PRIMARY KEY, title TEXT, {column} INTEGER)")

    @world.tool
    def open_ticket(world, title: str):
        world.bills.insert(title=title, **{column: world.bills.count() + 1})

    task = world_task(world, "Bill both.", reference=opening("A", "B"))

    assert (await play(sandbox, task, *opening("B", "A"))).outcome == reversed_order


@pytest.mark.parametrize(
    ("due", "made"), [("'02079460958'", "'2079460958'"), (1234567890123456789, 1234567890123456790)]
)
async def test_a_long_number_is_not_compared_as_a_time(sandbox, due, made):
    trials = ([noted("body", each)] for each in (due, made))

    assert await outcomes(sandbox, make(), Expect(sql=noted("body", due)), *trials) == ["pass", "fail"]


async def test_a_reference_to_any_table_goes_by_the_name_beside_it(sandbox):
    schema = f"{SCHEMA} CREATE TABLE comments (target_type TEXT, target_id INTEGER);"
    world, on = (
        make(schema=schema, seed="INSERT INTO comments VALUES ('Part', 9)"),
        "INSERT INTO comments VALUES ('{}', {})",
    )
    for kind, verdicts in {"Ticket": ["fail", "pass"], "Part": ["pass", "fail"]}.items():
        trials = ([B, A, on.format(kind, key)] for key in (1, 2))
        assert await outcomes(sandbox, world, Expect(sql=[A, B, on.format(kind, 1)]), *trials) == verdicts


async def test_a_matched_text_may_be_copied_into_json_and_frees_no_cell_that_only_equals_it(sandbox):
    trigger = """CREATE TRIGGER noted AFTER INSERT ON tickets
        BEGIN INSERT INTO notes (body) VALUES (json_object('id', new.id, 'title', new.title)); END"""
    add, match = "INSERT INTO tickets (title, code) VALUES ('{}', '{}')".format, {"tickets.title": nonempty()}
    trials = [add('a "big" leak', "x")], [add("leak", "y")], [add("flood", "x")]

    assert await outcomes(
        sandbox, make(schema=SCHEMA + trigger), Expect(sql=add("drip", "x"), match=match), *trials
    ) == ["pass", "fail", "pass"]
    trials = [add("rain", "drip")], [add("rain", "rain")]
    assert await outcomes(sandbox, make(), Expect(sql=add("drip", "drip"), match=match), *trials) == ["pass", "fail"]


DASHES = itertools.cycle(["", "-"])


@pytest.mark.parametrize(
    "code",
    [
        lambda title: f"/in/{secrets.token_urlsafe(24)}?role={title}&sig={secrets.token_urlsafe(24)}",
        lambda title: f"/in/{secrets.token_hex(16)}?role={title}&sig={secrets.token_hex(16)}{next(DASHES)}",
        lambda title: json.dumps({str(uuid.uuid4()): title, str(uuid.uuid4()): "Z"}),
    ],
)
async def test_what_stands_between_random_pieces_is_graded(sandbox, code):
    task = world_task(
        desk(lambda world, title: "T", code), "Do it.", reference=opening("A"), expect=Expect(ignore="tickets.title")
    )

    assert [(await play(sandbox, task, *opening(title))).outcome for title in "AB"] == ["pass", "fail"]


async def test_many_rows_that_look_alike_and_are_quoted_get_a_verdict(sandbox):
    trigger = """CREATE TRIGGER noted AFTER INSERT ON tickets
        BEGIN INSERT INTO notes (body) VALUES (new.id || ' ' || new.code); END"""
    many = """WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 210)
        INSERT INTO tickets (title, code) SELECT '{}', hex(randomblob(8)) FROM n""".format
    shuffled = "INSERT INTO notes SELECT * FROM notes ORDER BY random()", "DELETE FROM notes WHERE rowid <= 210"
    trials = [many("A"), *shuffled], [many("B")], [many("A"), "UPDATE notes SET body = '7 x' WHERE rowid = 7"]
    found = await outcomes(sandbox, make(schema=SCHEMA + trigger), Expect(sql=many("A")), *trials)

    assert found == ["pass", "fail", "fail"]
