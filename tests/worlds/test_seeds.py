from datetime import date
from decimal import Decimal

import pytest

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.worlds.csv_seed import Csv
from thinkingbox.worlds.session import Session
from thinkingbox.worlds.world import World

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


def items(seed, **options):
    with Session.scratch(World(schema=SCHEMA, seed=seed, **options)) as session:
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
def test_every_form_of_seed_loads_the_same_rows(tmp_path, server, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))

    assert items(tmp_path, postgres=server) == ROWS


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
