"""The rows of a materialized view are graded as a table's are."""

import pytest

import thinkingbox as tb
from tests.worlds.conftest import differences, effects, with_sql
from tests.worlds.on_postgres import ORDERS, built, delta_after

VIEW = "CREATE MATERIALIZED VIEW by_status AS SELECT status, count(*), max(id) AS latest FROM orders GROUP BY 1"
PAY, REFRESH = "UPDATE orders SET status = 'paid' WHERE id = 1", "REFRESH MATERIALIZED VIEW by_status"
PAID = tb.update("orders", {"id": 1}, status="paid")


@pytest.fixture(scope="module")
def world(postgres):
    return tb.World(schema=f"{ORDERS} {VIEW}; CREATE UNIQUE INDEX ON by_status (status)", postgres=postgres)


@pytest.mark.parametrize("expect", [{"sql": [PAY, REFRESH]}, {"changes": [PAID, tb.refresh("by_status")]}])
async def test_a_refresh_that_is_left_out_or_comes_too_early_fails(sandbox, world, expect):
    task = tb.world_task(world, "Do it.", expect=expect)

    right = await with_sql(sandbox, task, PAY, REFRESH.replace("VIEW", "VIEW CONCURRENTLY"))
    stale = await with_sql(sandbox, task, REFRESH, PAY)

    assert right.outcome == "pass"
    assert {table for _, _, table, _ in differences(stale)} == {"by_status"}


async def test_a_refresh_that_was_not_declared_is_proposed(sandbox, world):
    trial = await with_sql(sandbox, tb.world_task(world, "Do it.", expect={"changes": [PAID]}), PAY, REFRESH)

    assert effects(trial)["proposal"].endswith('status="paid"),\n    tb.refresh("by_status"),\n]\n')


def test_one_that_was_never_refreshed_is_empty_and_a_dropped_one_is_a_changed_definition(postgres):
    image = built(postgres, f"{ORDERS} {VIEW} WITH NO DATA")

    assert delta_after(image, REFRESH).rows == {"by_status": ([], [("new", 2, 2)])}
    assert delta_after(image, "SELECT").rows == {}
    dropped = delta_after(image, "DROP MATERIALIZED VIEW by_status")
    assert (dropped.damage, dropped.reshaped, list(dropped.redefined)) == (None, {}, [("by_status", "definition")])
