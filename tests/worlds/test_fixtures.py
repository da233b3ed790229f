import json
import uuid
from datetime import UTC, datetime

import pytest

from tests.worlds.conftest import play
from tests.worlds.engines import engine_of, on
from tests.worlds.on_mysql import skip_unless_mariadb
from tests.worlds.test_migrations import write
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.grading.expectation.expect import Expect, update
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World
from thinkingbox.worlds.world import world_task

DJANGO = """
CREATE TABLE shop_tag (id bigint PRIMARY KEY, name varchar(20));
CREATE TABLE shop_order (
    code bigint PRIMARY KEY, tag_id bigint REFERENCES shop_tag (id), placed timestamp, extra json,
    token char(32), wait bigint, scan bytea
);
CREATE TABLE shop_order_tags (tag_id bigint REFERENCES shop_tag (id), order_id bigint REFERENCES shop_order (code));
CREATE TABLE shop_order_related (to_order_id bigint, from_order_id bigint);
"""
RAILS = """
CREATE TABLE people (id bigint PRIMARY KEY, name text, role integer, zip text, created_at timestamp NOT NULL);
CREATE TABLE categories (id uuid PRIMARY KEY);
CREATE TABLE categories_people (category_id uuid, person_id bigint REFERENCES people (id));
CREATE TABLE admin_notes (
    id bigint PRIMARY KEY, author_id bigint REFERENCES people (id), about_id bigint, about_type text, state text,
    due timestamp
);
"""
GEORGE = 380982691
"""The id that Rails gives the label `george`."""


def django(tmp_path, server=None, **fields):
    fixture = [
        {"model": "shop.order", "pk": 7, "fields": fields},
        {"model": "shop.Tag", "pk": 3, "fields": {"name": "gift"}},
    ]
    write(tmp_path, {"data.json": json.dumps(fixture, indent=1)})
    return Session.scratch(World(**on(server, DJANGO), seed=tmp_path))


def test_a_django_fixture_fills_its_tables_and_their_joins(tmp_path, any_server):
    fields = {"tag": 3, "placed": "2026-01-02T09:00:00+02:00", "extra": {"a": [1.5]}, "scan": "AAE="}
    with django(tmp_path, any_server, **fields, tags=[3], related=[8], groups=[]) as session:
        order = session.state.shop_order.get(7)
        assert (order.tag_id, order.extra, order.scan) == (3, {"a": [1.5]}, b"\0\1")
        assert order.placed == datetime(2026, 1, 2, 7, tzinfo=UTC)
        assert session.state.shop_order_tags.where() == [{"order_id": 7, "tag_id": 3}]
        assert session.state.shop_order_related.where() == [{"from_order_id": 7, "to_order_id": 8}]


def test_on_sqlite_values_are_spelt_as_django_stores_them(tmp_path):
    token = uuid.uuid4()
    with django(tmp_path, placed="2026-01-02T09:00:00.120Z", token=str(token), wait="1 00:00:01.000002") as session:
        assert session.state.sql("SELECT placed, token, wait FROM shop_order") == [
            {"placed": "2026-01-02 09:00:00.120000", "token": token.hex, "wait": 86_401_000_002}
        ]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tag": ["gift"]}, "data.json:6: tag holds a natural key"),
        ({"tags": [["gift"]]}, "data.json:6: .*without --natural-foreign"),
        ({"tag": 4}, "data.json:6: shop_order.tag_id is 4, and no row of shop_tag"),
        ({"plced": 4}, "data.json:6: .*Did you mean 'placed'"),
        ({"labels": [4]}, "data.json:6: There is no table 'shop_order_labels'"),
    ],
)
def test_a_django_fixture_that_cannot_load_is_refused_by_line(tmp_path, fields, words):
    with pytest.raises(ThinkingBoxError, match=words), django(tmp_path, **fields):
        pass


@pytest.mark.parametrize(
    ("model", "table"), [("sites.site", "django_site"), ("shop.category", "categories"), ("shop.a", "shop_a")]
)
def test_a_model_whose_table_has_another_name_is_found(tmp_path, model, table):
    write(tmp_path, {"data.yaml": f"- {{model: {model}, pk: 1, fields: {{}}}}"})
    schema = [f"CREATE TABLE {name} (id INTEGER PRIMARY KEY)" for name in (table, "blog_category", "a")]

    with Session.scratch(World(schema=schema, seed=tmp_path)) as session:
        assert session.state[table].count() == 1


@pytest.mark.parametrize("declared", ['text CHECK (JSON_VALID("j"))', "json"])
def test_text_in_a_json_field_stays_text(tmp_path, declared):
    write(tmp_path, {"data.json": '[{"model": "a.b", "fields": {"j": "[1]"}}]'})

    with Session.scratch(World(schema=f"CREATE TABLE a_b (j {declared})", seed=tmp_path)) as session:
        assert session.state.sql("SELECT j FROM a_b") == [{"j": '"[1]"'}]


def test_rows_with_columns_named_model_and_fields_are_ordinary(tmp_path):
    write(tmp_path, {"forms.json": '[{"model": "a.b", "fields": {"c": 1}}]'})

    with Session.scratch(World(schema="CREATE TABLE forms (model TEXT, fields JSON)", seed=tmp_path)) as session:
        assert session.state.forms.where() == [{"model": "a.b", "fields": {"c": 1}}]


def test_rails_fixtures_get_ids_associations_and_times(tmp_path, any_server):
    if engine_of(any_server) == "mysql":
        skip_unless_mariadb("MySQL has no type for a UUID")
    people = """# Read about fixtures
_fixture:
  ignore: base
base: &base
  role: 2
DEFAULTS: &DEFAULTS
  name: $LABEL
george:
  <<: [*base, *DEFAULTS]
  zip: 01234
  categories: toys, books
"""
    notes = "one:\n  author: george\n  about: george (Person)\n  state: :open\n  due: 2026-01-02 09:00:00 +0100\n"
    files = {"people.yml": people, "categories.yml": "toys: {}\nbooks: {}", "admin/notes.yml": notes}
    write(tmp_path, files | {"files/upload.yml": "a:\n  b: 1", "empty.yml": "# one:\n#   a: <%= 1 %>"})

    with Session.scratch(World(**on(any_server, RAILS), seed=tmp_path, now="2026-03-01")) as session:
        state = session.state
        made = datetime(2026, 3, 1, tzinfo=UTC)
        assert state.people.where() == [{"id": GEORGE, "name": "george", "role": 2, "zip": "01234", "created_at": made}]
        note = state.admin_notes.first()
        assert (note.author_id, note.about_id, note.about_type, note.state) == (GEORGE, GEORGE, "Person", "open")
        assert note.due == datetime(2026, 1, 2, 8, tzinfo=UTC)
        joined = {row.category_id for row in state.categories_people.where(person_id=GEORGE)}
        assert joined == {row.id for row in state.categories.where()} >= {str(uuid.uuid5(uuid.NAMESPACE_OID, "toys"))}


@pytest.mark.parametrize(
    ("ruby", "value"),
    [
        ("36.minutes.ago", "2026-03-31 11:24:00"),
        ("1.month.ago.to_fs(:db)", "2026-02-28 12:00:00"),
        ("2.weeks.from_now.to_date", "2026-04-14"),
        ("Time.zone.now", "2026-03-31 12:00:00"),
        ("ActiveRecord::FixtureSet.identify(:george)", str(GEORGE)),
    ],
)
def test_erb_times_count_from_the_worlds_now(tmp_path, ruby, value):
    write(tmp_path, {"admin_notes.yml": f"a:\n  state: <%= {ruby} %>"})

    with Session.scratch(World(schema=RAILS, seed=tmp_path, now="2026-03-31T12:00:00Z")) as session:
        assert session.state.admin_notes.first().state == value


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("people.yml", "a:\n  name: A\n  zip: <%= 1 + 1 %>", "people.yml:3: this is ERB"),
        ("people.yml", "<% 3.times do |n| %>\na<%= n %>:\n  name: A\n<% end %>", "people.yml:1: this is ERB"),
        ("people.yml", "a:\n  role: admin", "people.yml:2: 'admin' .* enum"),
        ("peple.yml", "a:\n  name: A", "peple.yml:1: .*Did you mean 'people'"),
        ("admin_notes.yml", "a:\n  state: new\n  author: nobody", "admin_notes.yml:1: .*no row of people"),
    ],
)
def test_a_rails_fixture_that_cannot_load_is_refused_by_line(tmp_path, name, text, words):
    write(tmp_path, {name: text})

    with pytest.raises(ThinkingBoxError, match=words):
        World(schema=RAILS, seed=tmp_path).image()


@pytest.mark.parametrize(("lent", "outcome"), [(0, "pass"), (1, "fail")])
async def test_a_uuid_with_dashes_names_the_row_that_holds_its_digits(tmp_path, sandbox, lent, outcome):
    keys = [uuid.UUID(int=0xA << 124 | n) for n in range(2)]
    write(tmp_path, {"seed.yaml": json.dumps({"copies": [{"id": str(key), "lent": 0} for key in keys]})})
    world = World(schema="CREATE TABLE copies (id char(32) PRIMARY KEY, lent integer)", seed=tmp_path / "seed.yaml")

    @world.tool
    def lend(world, digits: str):
        world.sql("UPDATE copies SET lent = 1 WHERE id = ?", digits)

    task = world_task(world, "Lend it.", expect=Expect(changes=[update("copies", {"id": str(keys[0])}, lent=1)]))
    assert (await play(sandbox, task, ("lend", {"digits": keys[lent].hex}))).outcome == outcome
