"""Large seed files are loaded once, and never stand in for what would now be loaded."""

import os

import pytest

from thinkingbox import World
from thinkingbox.resources.sql import seed_cache
from thinkingbox.resources.sql.migrate import cache
from thinkingbox.worlds import Session

TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, at DEFAULT {})"


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Gives a new world's rows, and whether its seeds were loaded."""
    loads, load_seeds = [], seed_cache.load_seeds
    monkeypatch.setattr(seed_cache, "LEAST_BYTES", 1)
    monkeypatch.setattr(seed_cache, "load_seeds", lambda *given: loads.append(load_seeds(*given)))
    (tmp_path / "t.csv").write_text("id,v\n1,a\n")

    def build(default="0", more=()):
        loads.clear()
        with Session.scratch(World(schema=TABLE.format(default), seed=[tmp_path, *more])) as session:
            return [tuple(row.values()) for row in session.state.t.where()], bool(loads)

    return build


def test_seeds_are_loaded_again_only_when_something_about_them_has_changed(build, tmp_path):
    assert [build(), build()] == [([(1, "a", 0)], True), ([(1, "a", 0)], False)]
    before = (file := tmp_path / "t.csv").stat()
    file.write_text("id,v\n1,b\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build() == ([(1, "b", 0)], True)
    dated = "(date('2026-01-31', '+1 day'))"
    assert [build(dated), build(dated)] == [([(1, "b", "2026-02-01")], is_loaded) for is_loaded in (True, False)]
    for value in ("c", "d"):
        assert build(more=[{"t": [{"id": 2, "v": value}]}])[0][1] == (2, value, 0)
    (tmp_path / "u.sql").write_text("DELETE FROM t")
    assert build() == ([], True)


def test_many_rows_are_kept_as_long_as_few(build, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_ROWS", 1)
    build()
    later = cache.real_time() + 120
    monkeypatch.setattr(cache, "real_time", lambda: later)
    assert build() == ([(1, "a", 0)], False)


@pytest.mark.parametrize(
    "default",
    [
        "CURRENT_TIMESTAMP",
        "(date('NOW'))",
        "(strftime('%s'))",
        "(random())",
        "(hex(randomblob(2)))",
        "(time(0, 'utc'))",
    ],
)
def test_seeds_that_depend_on_the_clock_or_on_chance_are_loaded_every_time(build, default):
    for rows, is_loaded in (build(default), build(default)):
        assert is_loaded and rows[0][2]
