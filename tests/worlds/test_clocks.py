"""The real clock, wherever it is read and however it is written."""

import itertools
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.worlds.conftest import effects, play, with_sql
from tests.worlds.engines import on
from thinkingbox import Expect, World, delete, insert, update, world_task
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.diff import clock
from thinkingbox.worlds import between

NOW = "2026-01-15T12:00:00Z"
VISITS = "CREATE TABLE visits (at DATETIME, day DATE, note TEXT, n INTEGER)"
WORLD = World(schema=VISITS, now=NOW)


@pytest.fixture
def outcomes(sandbox):
    async def outcomes(expect, *statements, world=WORLD):
        task = world_task(world, "Do it.", expect=expect)
        return [(await with_sql(sandbox, task, each)).outcome for each in statements]

    return outcomes


@pytest.fixture
def wall(monkeypatch):
    """A real clock that a test can move."""

    class Wall:
        now = datetime(2030, 5, 5, 10, 0, 20, tzinfo=UTC)

        def wait(self, **amount):
            self.now += timedelta(**amount)

    wall = Wall()
    monkeypatch.setattr(clock, "real_time", lambda: wall.now.timestamp())
    return wall


def noting(write):
    world = World(schema=VISITS, now=NOW)

    @world.tool
    def note(world, amount: int):
        world.visits.insert(**write(amount))

    return world_task(world, "Note it.", reference=[("note", {"amount": 7})])


def note(amount=7):
    return "note", {"amount": amount}


@pytest.mark.parametrize(
    "spelling",
    [
        "strftime('%Y-%m-%d %H:%M:%f', {}) || '4567'",
        "strftime('%Y-%m-%dT%H:%M:%f', {}) || '456789Z'",
        "strftime('%Y-%m-%d %H:%M:%f', {}) || ' +00:00'",
        "strftime('%Y-%m-%d %H:%M:%f', {}) || '123 +0000 UTC m=+0.0012'",
        "strftime('%Y-%m-%dT%H:%M:%S', {}, '+9 hours') || '+09:00'",
        "strftime('%s', {}) + 0",
        "strftime('%s', {}) * 1000 + 123",
        "julianday({})",
    ],
)
@pytest.mark.parametrize(("due", "days"), [(NOW, 0), ("2026-01-22T12:00:00Z", 7)])
async def test_a_time_from_the_real_clock_is_as_far_from_the_worlds_in_any_spelling(outcomes, spelling, due, days):
    written = (f"INSERT INTO visits (at) VALUES ({spelling})".format(f"'now', '{n} days'") for n in (days, days - 1))

    assert await outcomes(Expect(changes=insert("visits", at=due)), *written) == ["pass", "fail"]


async def test_a_fixed_time_may_be_stored_in_milliseconds(outcomes):
    written = (f"INSERT INTO visits (at) VALUES ({n})" for n in (1588669200000, 1588669200001))

    assert await outcomes(Expect(changes=insert("visits", at="2020-05-05T09:00:00Z")), *written) == ["pass", "fail"]


async def test_a_fixed_time_does_not_move_with_the_clock(sandbox, wall):
    task = noting(lambda minutes: {"at": datetime(2030, 5, 5, 12, minutes, tzinfo=UTC)})
    assert (await play(sandbox, task, note())).outcome == "pass"
    wall.wait(minutes=3)

    assert [(await play(sandbox, task, note(each))).outcome for each in (10, 7)] == ["fail", "pass"]


@pytest.mark.parametrize(
    "write",
    [
        lambda at: {"at": at},
        lambda at: {"n": int(at.timestamp())},
        lambda at: {"note": f"{at:%Y-%m-%d %H:%M}"},
        lambda at: {"note": f"Call at {at:%H:%M}"},
        lambda at: {"note": f'{{"due": "{at.isoformat()}", "kind": "call"}}'},
    ],
)
async def test_a_time_that_moves_must_keep_its_distance_and_is_listed(sandbox, wall, write):
    task = noting(lambda minutes: write(wall.now + timedelta(minutes=minutes)))
    assert (await play(sandbox, task, note())).outcome == "pass"
    wall.wait(minutes=5)
    stale, right = await play(sandbox, task, note(2)), await play(sandbox, task, note())

    assert (stale.outcome, right.outcome) == ("fail", "pass")
    assert [(await play(sandbox, task, note(minutes))).outcome for minutes in (6, 8)] == ["fail", "fail"]
    assert list(effects(right)["loosened"].values()) == ["as far from the trial's time"]
    assert "(now + 0:07:00)" in stale.test_result.tb


async def test_a_date_is_expected_afresh_after_midnight(sandbox, wall):
    task = noting(lambda days: {"day": wall.now.date() + timedelta(days=days)})
    assert (await play(sandbox, task, note())).outcome == "pass"
    wall.wait(days=1)

    assert [(await play(sandbox, task, note(days))).outcome for days in (6, 7, 8)] == ["fail", "pass", "fail"]


@pytest.mark.parametrize("writes_first", [True, False])
async def test_a_trial_that_spans_midnight_is_right_on_either_side_and_never_failed(sandbox, wall, writes_first):
    task = noting(lambda days: {"day": wall.now.date() + timedelta(days=days)})

    async def across_midnight(days):
        wall.now = wall.now.replace(hour=23, minute=59)
        async with sandbox.episode(task) as episode:
            wall.wait(minutes=0 if writes_first else 2)
            await episode.toolbox.call(*note(days))
            wall.wait(minutes=2 if writes_first else 0)
            return await episode.grade()

    assert (await across_midnight(7)).outcome == "pass"
    with pytest.raises(Fault, match=r"visits\.day\) changed with the real clock") as raised:
        await across_midnight(20)
    assert raised.value.retryable


async def test_a_number_that_drifts_with_the_clock_is_an_error_and_not_any_number(sandbox):
    ticks = itertools.count()
    task = noting(lambda rate: {"note": f"Fee {rate * (1000 + next(ticks) / 1000)}"})

    with pytest.raises(Fault, match=r"visits\.note drifts"):
        await play(sandbox, task, note(8))


async def test_the_databases_clock_counts_while_pythons_is_frozen(outcomes, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_600_000_000.0)
    times = "datetime('now')", "'2020-09-13 12:26:40'", "'2024-01-01 00:00:00'"
    written = (f"INSERT INTO visits (at) VALUES ({each})" for each in times)

    assert await outcomes(Expect(changes=insert("visits", at=NOW)), *written) == ["pass", "pass", "fail"]


async def test_a_matcher_takes_the_real_time_as_itself_or_as_the_worlds_and_a_failure_shows_what_was_stored(sandbox):
    real, hour = datetime.now(UTC), timedelta(hours=1)
    for middle in (real, datetime.fromisoformat(NOW), real - 5 * hour):
        expect = Expect(changes=insert("visits", at=between(middle - hour, middle + hour)))
        stamp = datetime.now(UTC)
        trial = await with_sql(
            sandbox, world_task(WORLD, "Go.", expect=expect), f"INSERT INTO visits (at) VALUES ('{stamp}')"
        )
        shown = [each["actual"] for each in effects(trial)["state_diff"]]
        assert shown == ([stamp.isoformat().replace("+00:00", "Z")] if middle == real - 5 * hour else [])


@pytest.mark.parametrize("host", ["UTC0", "JST-9"])
async def test_a_local_time_needs_the_worlds_zone_on_any_host(outcomes, host_zone, host):
    host_zone(host)
    due = Expect(changes=insert("visits", at=NOW))

    def stamped(hours):
        return f"INSERT INTO visits (at) VALUES ('{datetime.now(timezone(timedelta(hours=hours))):%F %T}')"

    with pytest.raises(Fault, match=r"visits\.at .* UTC\+09:00 .*timezone="):
        await outcomes(due, stamped(9))
    for zone, verdicts in {"Asia/Tokyo": ["pass", "pass", "fail"], "UTC": ["fail", "pass", "fail"]}.items():
        world = World(schema=VISITS, now=NOW, timezone=zone)
        assert [(await outcomes(due, stamped(hours), world=world))[0] for hours in (9, 0, 8)] == verdicts


def test_an_unknown_zone_is_refused():
    with pytest.raises(InputError, match="no timezone 'Tokio'"):
        World(schema=VISITS, timezone="Tokio").image()


async def test_the_real_date_for_the_worlds_is_an_error_that_names_the_clock(outcomes):
    due, dated = (
        Expect(changes=insert("visits", day="2026-01-22")),
        "INSERT INTO visits (day) VALUES (date('now', '{} days'))",
    )

    assert await outcomes(due, dated.format(9)) == ["fail"]
    with pytest.raises(Fault, match=r"visits\.day holds a date counted from the real clock"):
        await outcomes(due, dated.format(7))


@pytest.fixture(scope="module")
def desk(any_server):
    holds = [{"id": 1, "guest": "ada", "until": "2026-01-10"}, {"id": 2, "guest": "ada", "until": "2026-01-20"}]
    schema = """CREATE TABLE holds (id INTEGER PRIMARY KEY, guest TEXT, until DATE, state TEXT);
        CREATE VIEW lapsed AS SELECT id FROM holds WHERE until < CURRENT_DATE"""
    world = World(**on(any_server, schema), seed={"holds": holds}, now=NOW)

    @world.tool
    def by_view(world, guest: str):
        world.sql(
            "DELETE FROM holds WHERE guest = ? AND id IN (SELECT id FROM (SELECT DISTINCT id FROM lapsed) l)", guest
        )

    @world.tool
    def by_python(world, guest: str):
        for hold in world.holds.where(guest=guest):
            world.holds.update(hold.id, state="lapsed" if hold.until < datetime.now(UTC).date() else None)

    @world.tool
    def by_world(world, guest: str):
        world.sql("DELETE FROM holds WHERE guest = ? AND until < ?", guest, world.today)

    return world


@pytest.mark.parametrize(
    ("tool", "expect"),
    [
        ("by_view", Expect(changes=delete("holds", id=1))),
        ("by_python", Expect(changes=update("holds", {"id": 1}, state="lapsed"))),
        ("by_world", Expect(sql="DELETE FROM holds WHERE until < CURRENT_DATE")),
    ],
)
async def test_a_right_agent_is_not_failed_for_a_choice_made_by_the_other_clock(sandbox, desk, tool, expect):
    task = world_task(desk, "Drop Ada's old holds.", expect=expect)

    assert (await play(sandbox, task, (tool, {"guest": "bob"}))).outcome == "fail"
    with pytest.raises(Fault, match="reads the real clock"):
        await play(sandbox, task, (tool, {"guest": "ada"}))
