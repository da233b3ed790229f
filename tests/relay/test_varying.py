"""Which requests are the same request, and what their replies become."""

import tempfile
import time
from datetime import datetime, timedelta

import pytest

from thinkingbox.models.cache import requests, times
from thinkingbox.models.cache.entries import Entry

A, B, C = (f"{n * 8}-1234-4abc-8def-0123456789ab" for n in "abc")
TMP = tempfile.gettempdir()
THEN = "2026-03-02T10:20:31Z"
MISS = None


@pytest.fixture
def replayed(monkeypatch):
    def request(text, moment):
        monkeypatch.setattr(requests, "real_time", moment.timestamp)
        monkeypatch.setattr(times, "_LOADED", moment.timestamp() - 60)
        return requests.Request({"messages": [text]}, (), moment.timestamp() - 5)

    def replay(recorded, asked, reply="ok", later=timedelta(days=3, seconds=7265)):
        old, new = request(recorded, then := datetime.fromisoformat(THEN)), request(asked, then + later)
        found = old.key == new.key and Entry.of(old, {"content": reply}).reply_to(new)
        return found["content"] if found else MISS

    monkeypatch.setenv("TZ", "CET-1")
    time.tzset()
    yield replay
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (A, B),
        ("port 41234", "port 53001"),
        ('{"smtp_port": 41234}', '{"smtp_port": 53001}'),
        (f"call_{A.replace('-', '')}", f"call_{B.replace('-', '')}"),
        ("01ARZ3NDEKTSV4RRFFQ69G5FAV", "01BX5ZZKBKACTAV9WEVGEMMVRZ"),
        ("http://127.0.0.1:41234/a", "http://127.0.0.1:53001/a"),
        (f"{TMP}/tmpab_3x9kq/a.csv", f"{TMP}/tmpzz81k2mm/a.csv"),
        ("postgresql://h/tb_0a1b2c3d_12345678_0123456789", "postgresql://h/tb_ffff2c3d_87654321_9999456789"),
        ("2026-03-02T10:20:29.123456+00:00", "2026-03-05T12:21:35.5+00:00"),
        ("2026-03-02 11:20:30", "2026-03-05 13:21:33"),
        ("2026-03-02 10:19:50", "2026-03-05 12:21:00"),
        ("2026-03-09 10:20:30", "2026-03-12 12:21:35"),
        ("2026-03-02", "2026-03-05"),
        ("2026-03-09", "2026-03-12"),
        ("11:20", "13:21"),
        ("1772446830", "1772713295"),
        ("1772446830123", "1772713295999"),
    ],
)
def test_a_varying_value_does_not_defeat_it_and_is_echoed(old, new, replayed):
    assert replayed(f"Take\n{old}.", f"Take\n{new}.", f"Got\n{old}, {old}.") == f"Got\n{new}, {new}."


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("order 7", "order 8"),
        ("refund 41234", "refund 41235"),
        ("report 41234", "report 41235"),
        ('{"transport": 25000}', '{"transport": 45000}'),
        ("card 4111111111111111", "card 4111111111111112"),
        ("phone 1555010020", "phone 1555010021"),
        (f"from {A} to {B}", f"from {C} to {C}"),
        (f"{A} {B}: pay {A}", f"{A} {B}: pay {B}"),
        ("00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"),
        (f"sha {'a1' * 32}", f"sha {'b2' * 32}"),
        (f"pmpt_{'a1' * 24}", f"pmpt_{'b2' * 24}"),
        ("localhost:8000", "localhost:8001"),
        ("example.test:41234", "example.test:41235"),
        (f"{TMP}/invoices/a.csv", f"{TMP}/payrolls/a.csv"),
        (f"{TMP}/tmpab_3x9kq/a.csv", f"{TMP}/tmpab_3x9kq/b.csv"),
        ("due 2026-04-01", "due 2026-04-02"),
        ("due 2026-04-01 09:00:00", "due 2026-04-01 10:00:00"),
        ("at 09:00", "at 09:30"),
        ("due 2026-03-09 10:20:30", "due 2026-03-13 12:21:35"),
        ("made 2026-03-02T10:20:30Z", "made 2026-03-05T11:21:35Z"),
        ("made 2026-03-02T10:15:30Z", "made 2026-03-05T11:40:35Z"),
        ("today 2026-03-02, deadline 2026-03-04", "today 2026-03-05, deadline 2026-03-04"),
    ],
)
def test_a_wrong_neighbour_misses(old, new, replayed):
    assert replayed(old, old) == "ok"
    assert replayed(old, new) is MISS


@pytest.mark.parametrize(
    ("reply", "days_later", "minutes_later"),
    [
        ("2026-03-02 10:20:30", "2026-03-05 12:21:35", "2026-03-02 10:25:35"),
        ("2026-03-02 at 10:20", "2026-03-05 at 12:21", "2026-03-02 at 10:25"),
        ("2026-03-09T10:20:30Z", "2026-03-12T12:21:35Z", "2026-03-09T10:25:35Z"),
        ("2026-06-01", "2026-06-01", "2026-06-01"),
        ("2026-03-03T09:00:00Z", MISS, "2026-03-03T09:00:00Z"),
        ("2026-03-09", MISS, "2026-03-09"),
        ("2026-03-02 11:20", MISS, MISS),
    ],
)
def test_a_time_that_the_model_worked_out_is_moved_on_or_misses(reply, days_later, minutes_later, replayed):
    asked = "Now {}.25Z; trip 2026-06-01".format
    recorded = asked("2026-03-02T10:20:30")

    assert replayed(recorded, asked("2026-03-05T12:21:35"), reply) == days_later
    assert replayed(recorded, asked("2026-03-02T10:25:35"), reply, timedelta(seconds=305)) == minutes_later


def test_a_fixed_time_that_holds_a_moving_one_is_left_alone(replayed):
    asked, fixed = "It is {}. Due 2026-06-01 11:20:00".format, "2026-06-01 11:20:00"

    assert replayed(asked("11:20"), asked("13:21"), f"11:20; {fixed}") == f"13:21; {fixed}"
    assert replayed("2026-03-02, since 2026-03-02", "2026-03-05, since 2026-03-02", "2026-03-02") is MISS
