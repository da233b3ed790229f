import time
from datetime import UTC, datetime

import pytest

from thinkingbox.forking.renaming import Renaming

ONE, OTHER = "3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d", "a91c04d7-22be-4f10-b3e9-70c1d2e3f4a5"
DAY = 86_400


def at(days, spelling="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(time.time() + days * DAY, UTC).strftime(spelling)


def test_fresh_ids_and_times_that_moved_with_the_clock_are_renamed():
    renaming, now = Renaming(60), int(time.time())
    then = [ONE, "RES-9F3A1C", at(-3), at(4), at(-3, "%Y-%m-%d"), now - 3 * DAY]
    fresh = [OTHER, "RES-B27E40", at(0), at(7), at(0, "%Y-%m-%d"), now]
    assert renaming.matches(str(then), str(fresh))
    assert renaming.applied({"kept": "x1y2z3", "all": then}) == {"kept": "x1y2z3", "all": fresh}
    assert renaming.matches(ONE, OTHER)
    assert not renaming.matches(ONE, ONE)


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("left: 10", "left: 11"),
        ("total 1234567", "total 7654321"),
        ("pending", "shipped"),
        ("ORD0009999", "ORD0010000"),
        ("at 10:30", "at 11:30"),
        (at(-30), at(-20)),
        (f"{at(-3)} {at(4)}", f"{at(0)} {at(8)}"),
        (f"{ONE} {ONE}", f"{ONE} {OTHER}"),
        (f"{ONE} {ONE[::-1]}", f"{OTHER} {OTHER}"),
        (ONE, f"{OTHER}."),
    ],
    ids=range(10),
)
def test_any_other_difference_is_a_divergence(then, now):
    assert not (renaming := Renaming(60)).matches(then, now)
    assert not renaming


def test_an_id_that_was_seen_before_is_not_fresh():
    renaming = Renaming(60)
    assert renaming.matches(ONE, ONE)
    assert not renaming.matches(f"chose {ONE}", f"chose {OTHER}")
