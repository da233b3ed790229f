from datetime import date
from decimal import Decimal

import pytest

from tests.worlds.engines import engine_of, on
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.resources.sql.seeds.csv_files import Csv
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World

SCHEMA = "CREATE TABLE items (sku TEXT PRIMARY KEY, name TEXT, price DECIMAL, stock INTEGER, live BOOLEAN, since DATE)"
ROWS = [
    {
        "sku": "007",
        "name": "Café; large",
        "price": Decimal("1234.5"),
        "stock": 1200,
        "live": True,
        "since": date(2026, 1, 31),
    },
    {"sku": "8", "name": None, "price": Decimal("0.25"), "stock": None, "live": False, "since": date(2026, 2, 1)},
]
CLEAN = "sku,name,price,stock,live,since\n007,Café; large,1234.50,1200,true,2026-01-31\n8,,0.25,,false,2026-02-01\n"
GERMAN = (
    "\ufeffPreisliste 2026;;;;;;\r\n;;;;;;\r\nSKU;Name;Price;Stock;Live;Since;\r\n"
    '007;"Café; large";1.234,50;1.200;TRUE;31.01.2026;\r\n;;;;;;\r\n\r\n8;;0,25;;FALSE;01.02.2026;\r\n'
)
AMERICAN = 'sku,name,price,stock,live,since\n007,Café; large,"1,234.50","1,200",yes,1/31/2026\n8,,.25,,no,2/1/2026'
YAML = """items:
- {sku: "007", name: Café; large, price: 1234.5, stock: 1200, live: true, since: 2026-01-31}
- {sku: "8", price: 0.25, live: false, since: 2026-02-01}
"""
SQL = """INSERT INTO items VALUES ('007', 'Café; large', 1234.5, 1200, true, '2026-01-31'),
('8', NULL, .25, NULL, false, '2026-02-01');"""


def items(seed, server=None, **options):
    with Session.scratch(World(**on(server, SCHEMA), seed=seed, **options)) as session:
        return session.state.items.where()


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("items.csv", CLEAN, "utf-8"),
        ("items.csv", GERMAN, "utf-8"),
        ("Items.CSV", AMERICAN, "utf-8"),
        ("items.tsv", CLEAN.replace(",", "\t"), "utf-16"),
        ("rows.yml", YAML, "utf-8-sig"),
        ("rows.sql", SQL, "utf-16"),
    ],
    ids=["clean", "german", "american", "tabs", "yaml", "sql"],
)
def test_every_form_of_seed_loads_the_same_rows(tmp_path, any_server, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))

    assert items(tmp_path, any_server) == ROWS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sku;price\na;1,234", r"items.csv:2: '1,234' in the column price is ambiguous: .* 1.234 or 1234.*decimal="),
        ("sku,since\n\na,01/02/2026", r"items.csv:3: .* ambiguous: .* 2026-01-02 or 2026-02-01.*dates="),
        ("sku,price\na,1,5", "items.csv:2: '5' is under no heading"),
        ("sku,price\na,1\nb", "items.csv:3: this row has 1 of 2 cells"),
        ("sku,prize\na,1", "items.csv:1: .* Did you mean 'price'"),
        ("sku,price\na,free", "'free' in the column price is not a number"),
        ("sku,stock\na,1.23457E+11", "is not a whole number"),
        ('sku,name\na,"open\nb,shut', "quoted cell is broken"),
        ("sku,name,price\na,b,1\nTotal,,1", "items.csv:3: this looks like a row of totals"),
        ("sku,price\na,1\nb,2\nTotal,3", "items.csv:4: this looks like a row of totals"),
        ("name,sku,price\nx,a,1\n,Total,1", "items.csv:3: this looks like a row of totals"),
        ("a,1", "Add a header"),
        ("sku\na\na", "UNIQUE constraint failed: items.sku"),
    ],
)
def test_a_csv_that_cannot_be_read_one_way_is_refused_by_line(tmp_path, text, words):
    (tmp_path / "items.csv").write_text(text)

    with pytest.raises(ThinkingBoxError, match=words):
        items(tmp_path / "items.csv")


def test_a_csv_in_a_local_encoding_is_refused_as_ambiguous(tmp_path):
    (tmp_path / "items.csv").write_bytes("sku;name\na;Café".encode("cp1252"))

    with pytest.raises(ThinkingBoxError, match=r"items\.csv:2: .*Windows-1252 or another.*CSV UTF-8"):
        items(tmp_path)


@pytest.mark.parametrize("name", ["items.json", "items.yaml"])
def test_a_seed_that_gives_a_key_twice_is_refused_by_line(tmp_path, name):
    (tmp_path / name).write_text('[{"sku": "a"},\n {"sku": "b", "stock": 1,\n  "stock": 2}]')

    with pytest.raises(ThinkingBoxError, match=f"{name}:3: `stock` is given twice"):
        items(tmp_path)


def test_a_json_seed_has_json_numbers(tmp_path):
    (tmp_path / "t.json").write_text('[{"doc": {"small": 1e-07}}]')

    with Session.scratch(World(schema="CREATE TABLE t (doc JSON)", seed=tmp_path)) as session:
        assert session.state.t.first().doc == {"small": 1e-07}


def test_options_settle_what_a_csv_leaves_open(tmp_path):
    (tmp_path / "export.csv").write_text("sku;price;since\na;1,234;01/02/2026")

    [row] = items(Csv(tmp_path / "export.csv", table="items", decimal=",", dates="dmy"))
    assert (row.price, row.since) == (Decimal("1.234"), date(2026, 2, 1))


def test_a_plain_csv_with_three_decimals_needs_no_option(tmp_path):
    (tmp_path / "items.csv").write_text("sku,price\na,1.234")

    assert items(tmp_path)[0].price == Decimal("1.234")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"schema": "schema.sql"}, "schema.sql: there is no such file"),
        ({"schema": "CREATE TABL t (a)"}, "syntax error"),
        ({}, "no tables"),
        ({"database": "missing.db"}, "no such database"),
        ({"database": __file__}, "cannot be read as a SQLite database"),
        ({"schema": SCHEMA, "seed": {"item": [{"sku": "a"}]}}, "Did you mean 'items'"),
        ({"schema": SCHEMA, "seed": {"items": {"sku": "a"}}}, "list of rows"),
        ({"schema": SCHEMA, "ids": {"items": "SKU-"}}, "Write one like"),
        ({"schema": [SCHEMA, "CREATE TABLE t (a REFERENCES items)"], "seed": {"t": [{"a": 1}]}}, "a row of t refers"),
    ],
)
def test_a_world_that_cannot_be_built_says_why(options, words):
    with pytest.raises(ThinkingBoxError, match=words):
        World(**options).image()


def column(tmp_path, declared, name, text, server=None, **options):
    """The values of `t.a`, as the database stores them."""
    (tmp_path / name).write_text(text)
    seed = Csv(tmp_path / name, **options) if options else tmp_path
    built = World(**on(server, f"CREATE TABLE t (id INTEGER PRIMARY KEY, n REAL, a {declared})"), seed=seed)
    text_type = "CHAR" if engine_of(server) == "mysql" else "TEXT"
    with Session.scratch(built) as session:
        return [row.a for row in session.state.sql(f"SELECT CAST(a AS {text_type}) AS a FROM t ORDER BY id")]


def yaml_rows(*cells):
    return "".join(f"- id: {number}\n  a: {cell}\n" for number, cell in enumerate(cells))


def test_yaml_that_looks_like_a_number_is_text_in_a_text_column(tmp_path, any_server, caplog):
    cells = ["+4915112345678", "1.10", "007", "NO", "on", "True", "12:30", "1_000", "0x1F", "1.0e+3", ".inf"]

    assert column(tmp_path, "TEXT", "t.yaml", yaml_rows(*cells, "~"), any_server) == [*cells, None]
    assert not caplog.text


@pytest.mark.parametrize(
    ("declared", "name", "text", "expected"),
    [
        (
            "TEXT",
            "t.json",
            '[{"id": 1, "a": 1.10}, {"id": 2, "a": true}, {"id": 3, "a": 1e3}]',
            ["1.10", "true", "1e3"],
        ),
        ("INTEGER", "t.yaml", yaml_rows("010", "1_000", "-3"), ["10", "1000", "-3"]),
        ("DATE", "t.json", '[{"id": 1, "a": "2026/1/31"}]', ["2026-01-31"]),
        ("REAL", "t.json", '[{"id": 1, "a": NaN}]', ["NaN"]),
        ("REAL", "t.csv", "id,a\n1,NaN", ["NaN"]),
        ("TIME", "t.yaml", yaml_rows("12:30:00"), ["12:30:00"]),
        ("DATE", "t.yaml", yaml_rows("31/01/2026", "2026-02-01"), ["2026-01-31", "2026-02-01"]),
        ("JSON", "t.yaml", yaml_rows("{on: 1.5, 2: [true]}"), ['{"on": 1.5, "2": [true]}']),
        (
            "TIMESTAMP",
            "t.csv",
            "id,a\n1,2026-01-02 09:00:00\n2,31.01.2026 9:00",
            ["2026-01-02 09:00:00", "2026-01-31 09:00:00"],
        ),
        ("TEXT", "t.csv", 'id,n,a\n1,NULL,NULL\n2,1,"NULL"\n3,1,\n4,1,null', [None, "NULL", "", "null"]),
        ("TEXT", "t.csv", 'id,a\n1,\\N\n2,"\\N"', [None, "\\N"]),
        ("TEXT", "t.csv", 'id,a\n1,\n2,""\n3,"a ""b""\nc"', [None, "", 'a "b"\nc']),
        ("TEXT", "t.csv", '"id","n","a"\n"1","NULL","NULL"', [None]),
        ("TEXT", "t.csv", '"id","a"\n"1",""', [None]),
        ("TEXT NOT NULL", "t.csv", "id,a\n1,NULL\n2,", ["NULL", ""]),
        ("INTEGER GENERATED ALWAYS AS (id * 2) STORED", "t.csv", "id,a\n4,8", ["8"]),
        ("INTEGER GENERATED ALWAYS AS (id * 2) STORED", "t.json", '[{"id": 4, "a": 8}]', ["8"]),
    ],
)
def test_a_value_is_stored_as_it_was_meant(tmp_path, server, declared, name, text, expected):
    assert column(tmp_path, declared, name, text, server) == expected


def test_on_sqlite_a_time_keeps_its_spelling(tmp_path):
    cells = ["2026-01-02T09:00:00Z", "2026-01-02 09:00:00.1234567", "2026-01-02 09:00:00.120 +02:00", "2026-01-02"]
    cells += ["1767344400000"]

    assert column(tmp_path, "DATETIME", "t.csv", "a\n" + "\n".join(cells)) == cells


@pytest.mark.parametrize("name", ["t.csv", "t.yaml"])
def test_postgresql_does_not_drop_an_offset(tmp_path, postgres, name):
    text = {"t.csv": "id,a\n1,2026-01-02 09:00:00+02", "t.yaml": yaml_rows("2026-01-02 09:00:00+02")}[name]

    assert column(tmp_path, "TIMESTAMP", name, text, postgres) == ["2026-01-02 07:00:00"]


def test_postgresql_keeps_every_digit_and_the_text_of_an_array(tmp_path, postgres):
    assert column(tmp_path, "NUMERIC", "t.yaml", yaml_rows("12345678901234567.10"), postgres) == [
        "12345678901234567.10"
    ]
    assert column(tmp_path, "TEXT[]", "t.yaml", yaml_rows("[NO, 1.10]"), postgres) == ["{NO,1.10}"]


@pytest.mark.parametrize(("null", "expected"), [("NULL", [None, ""]), ("", ["NULL", None])])
def test_an_option_says_what_stands_for_null(tmp_path, null, expected):
    assert column(tmp_path, "TEXT DEFAULT 'x'", "t.csv", "id,a\n1,NULL\n2,", null=null) == expected


def test_text_in_a_boolean_column_is_read_as_one(any_server):
    rows = [{"sku": "a", "live": "false"}, {"sku": "b", "live": "Yes"}]

    assert [row.live for row in items({"items": rows}, any_server)] == [False, True]


def test_a_lookalike_inside_json_is_named(tmp_path, caplog):
    column(tmp_path, "JSON", "t.yaml", yaml_rows("{country: NO}"))

    assert "t.yaml:2: YAML reads NO as false" in caplog.text


@pytest.mark.parametrize(
    ("declared", "name", "text", "words"),
    [
        ("DATE", "t.yaml", yaml_rows("2026-01-01", "03/02/2026"), "t.yaml:4: '03/02/2026' in t.a is ambiguous"),
        ("DATE", "t.yaml", yaml_rows("03/02/26"), "t.yaml:2: .* is not a date"),
        ("INTEGER", "t.yaml", yaml_rows("12:30"), "t.yaml:2: .* is not a number"),
        ("BOOLEAN", "t.yaml", yaml_rows("maybe"), "t.yaml:2: .* is not true or false"),
        ("TEXT", "t.yaml", "t:\n- id: 1\n- id: 2\n  b: 1", "t.yaml:4: .* no column 'b'"),
        ("TEXT UNIQUE", "t.yaml", yaml_rows("x", "y", "x", "z"), "t.yaml:5: A seed row of t was rejected"),
        ("TEXT CHECK (a != 'z')", "t.csv", 'id,a\n1,"x\ny"\n2,z\n3,y', "t.csv:4: A seed row of t was rejected"),
        ("INTEGER REFERENCES t (id)", "t.csv", "id,a\n1,2\n2,9", "t.csv:3: t.a is 9, and no row of t has that id"),
        ("TEXT", "t.csv", "id,a\n1,NULL", "t.csv:2: 'NULL' in the column a is ambiguous.*null="),
    ],
)
def test_a_value_that_cannot_be_stored_is_named_by_line(tmp_path, any_server, declared, name, text, words):
    with pytest.raises(ThinkingBoxError, match=words):
        column(tmp_path, declared, name, text, any_server)


@pytest.mark.parametrize("in_a_file", [False, True])
def test_every_column_that_the_seed_must_fill_is_named_at_once(tmp_path, any_server, in_a_file):
    schema = """
    CREATE TABLE users (id INTEGER PRIMARY KEY, joined DATE NOT NULL, seen DATE NOT NULL, n INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE posts (id INTEGER PRIMARY KEY, user_id INTEGER REFERENCES users (id), made DATE NOT NULL, body TEXT);
    """
    (path := tmp_path / "seed.yaml").write_text("users: [{id: 1}]\nposts: [{id: 1, user_id: 1}]")
    seed = path if in_a_file else {"users": [{"id": 1}], "posts": [{"id": 1, "user_id": 1}]}
    with pytest.raises(ThinkingBoxError, match=r"a value for users.joined, users.seen, posts.made\. "):
        World(seed=seed, **on(any_server, schema)).image()
