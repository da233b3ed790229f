"""Which rows are cut out, and how they are set back to before the incident."""

import thinkingbox as tb
from tests.incidents import shop

SHOP = shop.SCHEMA + shop.ROWS
TICKETS = """
CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT);
CREATE TABLE tickets (id INTEGER PRIMARY KEY, user_id INTEGER REFERENCES users, cents INTEGER, state TEXT,
    card TEXT, created_at TIMESTAMP);
INSERT INTO users VALUES (1, 'ada@mail.org');
INSERT INTO tickets VALUES (1, 1, 1250, 'in_progress', 'visa-4242', '2026-02-01 09:00:00');
"""


def test_a_customer_brings_their_parents_and_orders_and_nobody_else(imported):
    written = imported(SHOP, "Hello", ("find_customer", {"email": "kwame@okafor.org"}, {"id": 2, "staff_id": 2}))

    assert [written.column(table) for table in ("customers", "orders", "staff")] == [[2], [9], [1, 2]]


def test_rows_are_found_by_the_users_words_and_by_sql(imported):
    written = imported(SHOP, "Where is order #9?", ("run", {"sql": "SELECT * FROM x WHERE order_id = 8 LIMIT 1"}, "[]"))

    assert written.column("orders") == [8, 9]


def test_composite_undeclared_and_dangling_keys_are_followed(imported):
    written = imported(
        """
        CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT);
        CREATE TABLE rooms (hotel TEXT, number INTEGER, phone TEXT, PRIMARY KEY (hotel, number));
        CREATE TABLE stays (id TEXT PRIMARY KEY, hotel TEXT, room INTEGER, user_id INTEGER,
            payer INTEGER REFERENCES users, FOREIGN KEY (hotel, room) REFERENCES rooms);
        INSERT INTO users VALUES (1, 'a@b.org'), (2, 'c@d.org');
        INSERT INTO rooms VALUES ('a', 1, NULL), ('a', 2, NULL), ('b', 2, NULL);
        INSERT INTO stays VALUES ('S-1', 'a', 2, 2, 99), ('S-2', 'b', 2, 1, 1);
        """,
        "Cancel s-1, please.",
    )

    assert written.rows == {
        "users": [{"id": 2, "email": written.column("users", "email")[0]}],
        "rooms": [{"hotel": "a", "number": 2, "phone": None}],
        "stays": [{"id": "S-1", "hotel": "a", "room": 2, "user_id": 2, "payer": None}],
    }
    assert "stays.payer referred to rows that the database lacks" in written.source


def test_equal_rows_with_no_key_stay_two_and_a_number_may_be_too_large_for_a_key(imported):
    visits = "CREATE TABLE visits (user_id INTEGER); INSERT INTO visits VALUES (1), (1);"
    written = imported(TICKETS + visits, "I am user 1.", ("get", {"user_id": 10**30, "ticket_id": 1.5}, "none"))

    assert written.column("visits", "user_id") == [1, 1]


def test_triggers_do_not_act_on_the_seed_but_a_full_text_index_is_kept(imported):
    written = imported(
        """
        CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT, edits INTEGER);
        CREATE VIRTUAL TABLE words USING fts5(body, content=notes, content_rowid=id);
        CREATE TRIGGER kept AFTER INSERT ON notes BEGIN INSERT INTO words (rowid, body) VALUES (new.id, new.body); END;
        CREATE TRIGGER counted AFTER INSERT ON notes BEGIN UPDATE notes SET edits = edits + 1 WHERE id = new.id; END;
        INSERT INTO notes VALUES (1, 'milk', 0);
        """,
        "Delete note 1.",
    )
    files = {name: written.folder / name for name in ("schema.sql", "rows.json", "after_rows.sql")}
    image = tb.World(schema=files.pop("schema.sql"), seed=list(files.values())).image()

    assert 'seed=["rows.json", "after_rows.sql"]' in written.source
    assert image.copy().execute("SELECT edits FROM words('milk') JOIN notes ON id = words.rowid").rows == [(1,)]
    assert ("notes", "trigger counted") in image.definitions


def test_only_the_latest_children_are_taken_and_the_draft_says_so(imported):
    many = "WITH n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 80) INSERT INTO tickets (id, user_id) "
    written = imported(f"{TICKETS}{many} SELECT i, 1 FROM n", "I am ada@mail.org, about ticket 1.")

    assert written.column("tickets") == [1, *range(31, 81)]
    assert "Totals over them differ" in written.source


def test_a_value_that_a_tool_only_presents_differently_is_not_set_back(imported):
    shown = {"id": 1, "cents": 12.5, "state": "In progress", "card": "****4242", "created_at": "2026-02-01"}
    written = imported(TICKETS, "Hello", ("get_ticket", {"id": 1}, shown))

    assert list(written.rows["tickets"][0].values()) == [1, 1, 1250, "in_progress", "visa-4242", "2026-02-01 09:00:00"]


def test_what_was_changed_deleted_and_made_since_is_undone(imported):
    listed = [{"id": 1, "user_id": 1, "state": "open"}, {"id": 2, "user_id": 1, "state": "spam"}]
    written = imported(
        TICKETS + "INSERT INTO tickets (id, user_id, created_at) VALUES (3, 1, '2026-03-01 10:00:04')",
        "Hello",
        ("list_tickets", {"user_id": 1}, listed),
        ("tidy", {}, "ok"),
        ("get_ticket", {"id": 1}, {"id": 1, "state": "in_progress"}),
    )

    assert [(row["id"], row["state"]) for row in written.rows["tickets"]] == [(1, "open"), (2, "spam")]
    assert all(each in written.source for each in ("id=1: state set back", "id=2: put back", "id=3: left out"))


def test_a_row_that_was_read_before_any_write_is_kept_whatever_its_time_says(imported):
    written = imported(
        TICKETS + "UPDATE tickets SET created_at = '2026-03-01 17:30:00'",
        "Hello",
        ("list_tickets", {"user_id": 1}, [{"id": 1, "user_id": 1}]),
    )

    assert written.column("tickets") == [1]
