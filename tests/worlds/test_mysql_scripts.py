"""Scripts and dumps for MySQL, as they are really written."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from tests.worlds.on_mysql import administrator, new_database, skip_unless_mariadb, sql
from thinkingbox import World
from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.mysql.script import _OTHER_COLLATIONS
from thinkingbox.resources.sql.mysql.statements import statements_in
from thinkingbox.worlds import Session

DUMPS = Path(__file__).with_name("mysql_dumps")
ORDER = {
    "id": 0,
    "shop_id": 1,
    "token": bytes.fromhex("00ff27225c0d0a1a80c3283b2d2d2fe2"),
    "extra": {"a": [1]},
    "state": "it's paid",
    "tags": "a,b",
    "flags": 255,
    "gift": True,
    "note": "a;\nDELIMITER $$ -- 'shop.orders' /*! \"",
    "total": Decimal("9.5"),
    "twice": Decimal(19),
    "placed": datetime(2026, 1, 2, 7, tzinfo=UTC),
    "due": "0000-00-00",
}


@pytest.mark.parametrize("name", ["written.sql", "mariadb-10.11.sql", "mysql-9.6.sql", "windows.sql"])
def test_a_script_or_dump_starts_a_private_server_and_loads_whole(name, tmp_path):
    admin, path = administrator(), DUMPS / name
    if name.startswith("mariadb"):
        skip_unless_mariadb("MySQL takes no value for a generated column")
    if name == "windows.sql":
        (path := tmp_path / name).write_bytes((DUMPS / "mysql-9.6.sql").read_bytes().replace(b"\n", b"\r\n"))
    with Session.scratch(World(schema=path)) as session:
        world = session.state
        assert world.orders.where() == [ORDER]
        assert world.sql("SELECT * FROM all_taxed") == [{"name": "Café 😀", "vat": Decimal("1.9")}]
        assert world.orders.insert(shop_id=1).id == 50
        world.sql("CALL pay(?)", 50)
        assert (world.orders.get(50).state, world.log.where()) == ("it's paid", [{"line": "café; it's"}])
    assert not sql(admin, "SHOW DATABASES LIKE 'shop'") and not sql(admin, "SELECT 1 FROM information_schema.events")


def test_migrations_need_no_delimiter_and_their_accounts_are_passed_over(mysql):
    schema = """
        CREATE USER 'app'@'%' IDENTIFIED BY 'x'; GRANT ALL ON *.* TO 'app'@'%'; FLUSH PRIVILEGES;
        CREATE SCHEMA IF NOT EXISTS `my app` DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
        CREATE TABLE `my app`.`t` (id INT PRIMARY KEY, v VARCHAR(9), definer INT);
        CREATE DEFINER=`app`@`10.0.%` TRIGGER capital BEFORE INSERT ON `my app`.t FOR EACH ROW BEGIN
            IF NEW.id > 1 THEN
                SET NEW.v = UPPER(NEW.v);
            END IF;
        END;
        START TRANSACTION; INSERT INTO t VALUES (1, 'a', 1--1), (2, 'a', 0); -- with no COMMIT
    """
    with Session.scratch(World(schema=schema, mysql=mysql)) as session:
        assert session.state.t.where(v="a") == [{"id": 1, "v": "a", "definer": 2}]
    assert not sql(administrator(), "SELECT 1 FROM mysql.user WHERE user = 'app'")


def test_a_script_that_names_a_users_database_fills_its_own():
    name, url = new_database("CREATE TABLE t (a INT)", "INSERT INTO t VALUES (1)")
    schema = f"DROP DATABASE {name}; USE {name}; DROP TABLE IF EXISTS {name}.t; CREATE TABLE {name}.t (b INT)"

    assert list(World(schema=schema, mysql=url).image().schema["t"].columns) == ["b"]
    assert sql(url, "SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("CREATE TABLE u (\n  a INT,\n  b NOSUCHTYPE(\n)", r"app.sql:[45]: (syntax error near|Unknown data type)"),
        ("INSERT INTO t VALUES ('open);\nSELECT 1;", "app.sql:2: syntax error"),
        (
            "DELIMITER //\nSELECT 1//\nDELIMITER ;\n\nINSERT INTO nowhere VALUES (1);",
            "app.sql:6: Table 'world.nowhere'",
        ),
        ("SOURCE other.sql;", "app.sql:2: the mysql client's commands are not run"),
        ("\\! ls", "app.sql:2: the mysql client's commands are not run"),
        ("LOAD DATA LOCAL INFILE 'app.sql' INTO TABLE t;", "app.sql:2: LOAD DATA LOCAL is not run"),
        ("SET GLOBAL time_zone = '+01:00';", "app.sql:2: .*no rights beyond its own database"),
        ("USE a; CREATE TABLE a (a INT);\nUSE b; CREATE TABLE b (a INT);", "app.sql:3: it fills the databases a and b"),
    ],
)
def test_an_error_gives_the_file_and_line(tmp_path, mysql, rest, words):
    (tmp_path / "app.sql").write_text(f"CREATE TABLE t (a TEXT);\n{rest}")

    with pytest.raises(InputError, match=words):
        World(schema=tmp_path, mysql=mysql).image()


def test_the_engine_that_a_script_is_written_for_explains_its_error(monkeypatch):
    def missing(*_):
        raise InputError("Install it.")

    administrator()
    schema = "CREATE TABLE t (a INT) ENGINE=InnoDB;\nCREATE TABL u (a INT)"
    monkeypatch.setattr("thinkingbox.resources.sql.postgres.copies.private_url", missing)
    with pytest.raises(InputError, match=r"line 2 .*\nThat was on MySQL. On SQLite: line 1"):
        World(schema=schema).image()
    monkeypatch.setattr("thinkingbox.resources.sql.mysql.copies.private_url", missing)
    with pytest.raises(InputError, match=r"If it is written for MySQL: Install it\.$"):
        World(schema=schema).image()


def test_statements_longer_than_a_window_are_whole():
    statements = [f"INSERT INTO t VALUES ('{';' * 50}\n{'x' * size}\n')" for size in (10, 4090, 70_000, 5)]
    for delimiter in (";", "$$"):
        script = f"DELIMITER {delimiter}\n" + f"{delimiter}\n".join(statements)
        assert [(each.line, each.text) for each in statements_in(script)] == [
            *zip((2, 5, 8, 11), statements, strict=True)
        ]


def test_a_languages_collation_is_not_replaced_by_one_that_takes_its_letters_for_others(mysql):
    skip_unless_mariadb("MySQL has this collation")
    if sql(administrator(), "SHOW COLLATION LIKE 'utf8mb4_sv_0900_ai_ci'"):
        pytest.skip("Later versions of MariaDB have it too")

    with pytest.raises(InputError, match="none that compares alike"):
        World(schema="CREATE TABLE towns (name VARCHAR(9) COLLATE utf8mb4_sv_0900_ai_ci)", mysql=mysql).image()


def test_a_collations_stand_in_treats_trailing_spaces_alike():
    def pads(name):
        return "0900" not in name and "nopad" not in name

    names = [
        "0900_bin",
        "nopad_bin",
        "0900_ai_ci",
        "0900_as_cs",
        "uca1400_ai_ci",
        "uca1400_as_cs",
        "uca1400_nopad_as_cs",
    ]
    pairs = [
        (m[0], m.expand(new)) for old, new in _OTHER_COLLATIONS for name in names if (m := re.fullmatch(old, name))
    ]

    assert len(pairs) > 5 and [each for each in pairs if pads(each[0]) != pads(each[1])] == []
