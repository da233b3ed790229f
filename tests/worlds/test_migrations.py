import json

import pytest

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.resources.sql.digest import digest
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import DEFAULT_NOW, World

LOG = "CREATE TABLE log (id INTEGER PRIMARY KEY, step TEXT)"


def step(name):
    return f"INSERT INTO log (step) VALUES ('{name}');\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def steps(source):
    with Session.scratch(World(schema=[LOG, source])) as session:
        return [row.step for row in session.state.log.where()]


@pytest.mark.parametrize(
    ("applied", "left_out"),
    [
        pytest.param(
            "beforeMigrate.sql V1__a.sql old/V1.1__b.sql V1_2__c.sql V1.10__d.sql V2__e.sql V10__2_f.sql "
            "R__a.sql views/R__a_b.sql afterMigrate__grants.sql seed.sql",
            "U2__e.sql afterMigrateError.sql beforeClean.sql old/notes.sql",
            id="flyway",
        ),
        pytest.param("B2__all.sql V3__c.sql", "V1__a.sql B1__all.sql V2__b.sql", id="flyway-baseline"),
        pytest.param("1_a.up.sql 2_b.up.sql 10_c.up.sql", "1_a.down.sql 10_c.down.sql", id="golang-migrate-and-sqlx"),
        pytest.param("0_init/migration.sql 20250101090000_b/migration.sql", "0_init/snapshot.json", id="prisma"),
        pytest.param(
            "00000000000000_setup/up.sql 20240101120000_a/up.sql 2024-02-01-120000_b/up.sql "
            "2024-03-01-120000-0000_c/up.sql 20240401120000_d/up.sql",
            "2024-02-01-120000_b/down.sql",
            id="diesel",
        ),
        pytest.param("default/1700000000000_a/up.sql", "default/1700000000000_a/down.sql", id="hasura"),
        pytest.param("20240101_a.sql 20240101120000_b.sql 20240102_c.sql", "", id="supabase"),
        pytest.param("1.do.sql 2.do.b.sql", "1.undo.sql 2.undo.b.sql", id="postgrator"),
        pytest.param("1-a-up.sql 2_scale_down.sql", "1-a-down.sql 1-a.rollback.sql", id="suffixes"),
        pytest.param("up/step2.sql up/step10.sql", "down/step2.sql", id="up-and-down-folders"),
        pytest.param("data.sql", "archive/1_old.sql .hidden.sql", id="other-subfolders"),
    ],
)
def test_a_folder_is_applied_as_its_tool_would(tmp_path, applied, left_out):
    write(tmp_path, {name: step(name) for name in f"{applied} {left_out}".split()})

    assert steps(tmp_path) == applied.split()


def test_drizzle_follows_its_journal(tmp_path):
    journal = json.dumps({"entries": [{"tag": "0001_b"}, {"tag": "0001_a"}]})
    files = {f"0001_{name}.sql": step(name) + "--> statement-breakpoint" for name in "abc"}
    write(tmp_path, files | {"meta/_journal.json": journal, "meta/0001_snapshot.json": "{}"})

    assert steps(tmp_path) == ["b", "a"]


def test_sqitch_follows_its_plan(tmp_path):
    plan = "%project=app\n\n# Note\nusers 2024 A <a@b>\n@v1 2024\nflips [users] 2024\nusers [users@v1] 2024"
    files = {f"deploy/{name}.sql": step(name) for name in ("users", "users@v1", "flips")}
    write(tmp_path, files | {"sqitch.plan": plan, "revert/users.sql": step("no")})

    assert steps(tmp_path) == ["users@v1", "flips", "users"]


@pytest.mark.parametrize(
    "form",
    [
        "-- +goose Up\n-- +goose StatementBegin\n{up}-- +goose StatementEnd\n--+goose down\n{down}",
        "-- +migrate Down notransaction\n{down}-- +migrate Up\n{up}",
        "-- migrate:up transaction:false\r\n{up}-- migrate:down\r\n{down}-- migrate:up\n",
        "-- Up Migration\n{up}---- Down Migration\n{down}",
        "-- Up\n{up}-- Down\n{down}",
        "-- !Ups\n{up}-- !Downs\n{down}",
        "{up}---- create above / drop below ----\n{down}",
        "{up}-- //@UNDO\n{down}",
        "-- Down migration: there is none.\n{up}",
    ],
)
def test_only_the_up_part_of_a_file_runs(tmp_path, form):
    write(tmp_path, {"1_a.sql": form.format(up=step("up"), down=step("down"))})

    assert steps(tmp_path) == ["up"]


def test_a_migration_quoted_in_a_dump_is_data(tmp_path):
    quoted = "\n-- migrate:up\na\n-- migrate:down\nb"
    write(tmp_path, {"dump.sql": step(quoted) + step("after")})

    assert steps(tmp_path) == [quoted, "after"]


def test_lines_are_counted_with_the_down_part(tmp_path):
    write(tmp_path, {"1_a.sql": "-- +goose Down\nDROP TABLE log;\n-- +goose Up\nINSERT INTO log VALUES ('a', 'b');"})

    with pytest.raises(ThinkingBoxError, match=r"1_a\.sql:4: datatype mismatch"):
        steps(tmp_path)


def test_one_version_for_two_engines_is_refused(tmp_path):
    write(tmp_path, {"mysql/V1__a.sql": "", "postgresql/V1__a.sql": ""})

    with pytest.raises(ThinkingBoxError, match="have the same version"):
        steps(tmp_path)


def test_a_migration_in_code_is_named(tmp_path, caplog):
    write(tmp_path, {"1_a.sql": step("a"), "2_b.go": "package migrations"})

    assert steps(tmp_path) == ["a"]
    assert "2_b.go is not SQL" in caplog.text


def test_a_plain_folder_is_fingerprinted_by_its_files_in_name_order(tmp_path):
    names = ["01_a.sql", "02_b.yaml", "Z.sql", "t10.csv", "t2.csv"]
    write(tmp_path, {name: name for name in [*names, "archive/old.sql"]})

    assert World(seed=tmp_path).fingerprint == digest([DEFAULT_NOW, {}, [], {}, [], *(tmp_path / n for n in names)])
