"""The hard tier's best plans: exact, allowed by the clauses as written, and better than a greedy choice."""

import itertools
from datetime import datetime, timedelta

import pytest

from tests.suite.playing import drafts_of, stage, writes
from thinkingbox.core.task import ReferenceCall
from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.allocation import Holder, Problem, two_best
from thinkingbox.suite.dice import Dice


def _saved(problem, plan):
    """None if the plan breaks a rule."""
    rooms, saved = [each.room for each in problem.holders], 0
    for item, at in enumerate(plan):
        if at is not None:
            if item not in problem.holders[at].savings:
                return None
            rooms[at] -= problem.sizes[item]
            saved += problem.holders[at].savings[item]
    clash = any(plan[one] is not None and plan[one] == plan[other] for one, other in problem.clashes)
    return None if clash or min(rooms) < 0 else saved


def test_the_two_best_plans_are_those_that_plain_enumeration_finds():
    dice = Dice("small")
    for _ in range(40):
        sizes = [dice.between(2, 9) for _ in range(6)]
        holders = [
            Holder(dice.between(6, 16), {i: sizes[i] * dice.between(8, 14) * 50 for i in dice.sample(range(6), 4)})
            for _ in range(3)
        ]
        problem = Problem(sizes, holders, [dice.sample(range(6), 2) for _ in range(2)])
        choices = [[None, *(at for at, each in enumerate(holders) if item in each.savings)] for item in range(6)]
        totals = [_saved(problem, plan) for plan in itertools.product(*choices)]
        wanted = sorted((each for each in totals if each is not None), reverse=True)[:2]

        plans, near = two_best(problem), two_best(problem, reach=60)

        assert [each.saved for each in plans] == [_saved(problem, each.holders) for each in plans] == wanted
        assert plans[0].holders != plans[1].holders
        assert near == plans[: len(near)]


def _created(draft, table):
    [call] = [each for each in writes(draft) if each.arguments.get("table") == table]
    return call.arguments["records"]


def _cover(draft):
    """Section 19 of the payroll handbook, read from the task's rows alone."""
    rows = draft.task.init["payroll"]["rows"]
    shifts, workers = ([*map(Row, rows[table])] for table in ("vacancies", "relief_workers"))
    starts = [datetime.fromisoformat(f"{each.day}T{each.starts_at}") for each in shifts]
    holders = [
        Holder(
            worker.hours_left,
            {
                at: each.hours * (4000 - rate) - worker.travel_cents
                for at, each in enumerate(shifts)
                if (rate := worker[f"{each.job}_cents"]) and not worker.away_from <= each.day <= worker.away_to
            },
        )
        for worker in workers
    ]
    clashes = [
        (one, other)
        for one, other in itertools.permutations(range(len(shifts)), 2)
        if starts[one] <= starts[other] < starts[one] + timedelta(hours=shifts[one].hours + 14)
    ]
    problem = Problem([each.hours for each in shifts], holders, clashes)
    [best, second] = two_best(problem, reach=20)
    made = [
        {"vacancy_id": each.id, "worker_id": workers[at].id, "cost_cents": each.hours * 4000 - holders[at].savings[i]}
        for i, (each, at) in enumerate(zip(shifts, best.holders, strict=True))
        if at is not None
    ]
    assert _created(draft, "bookings") == made
    assert _created(draft, "cover_plans")[0]["total_cents"] == sum(problem.sizes) * 4000 - best.saved
    return problem, best, second


def _bills(draft):
    """Section 18 of the health plan's handbook, likewise."""
    rows = draft.task.init["health_plan"]["rows"]
    bills, allowances = ([*map(Row, rows[table])] for table in ("bills", "allowances"))
    holders = [
        Holder(
            fund.limit_cents,
            {
                at: each.amount_cents * percent / 100 - fund.fee_cents
                for at, each in enumerate(bills)
                if (percent := fund[f"{each.kind}_percent"]) and fund.starts_on <= each.billed_on <= fund.ends_on
            },
        )
        for fund in allowances
    ]
    problem = Problem([each.amount_cents for each in bills], holders)
    [best, second] = two_best(problem, reach=20)
    made = [
        {"bill_id": each.id, "allowance_id": allowances[at].id, "paid_cents": holders[at].savings[i]}
        for i, (each, at) in enumerate(zip(bills, best.holders, strict=True))
        if at is not None
    ]
    assert _created(draft, "draws") == made
    assert _created(draft, "statements")[0]["left_to_pay_cents"] == sum(problem.sizes) - best.saved
    return problem, best, second


def _greedy(problem):
    """The choices that save most for their size come first."""
    plan = [None] * len(problem.sizes)
    choices = [
        (-saving / problem.sizes[item], item, at)
        for at, holder in enumerate(problem.holders)
        for item, saving in holder.savings.items()
    ]
    for _, item, at in sorted(choices):
        if plan[item] is None and _saved(problem, [*plan[:item], at, *plan[item + 1 :]]) is not None:
            plan[item] = at
    return _saved(problem, plan)


@pytest.mark.parametrize(("name", "check"), [("payroll", _cover), ("health_plan", _bills)])
def test_the_reference_records_the_one_best_plan_that_the_rows_allow(name, check):
    for draft in drafts_of(name)[::2]:
        problem, best, second = check(draft)

        assert best.saved == _saved(problem, best.holders) >= second.saved + 200
        assert _greedy(problem) < best.saved


def test_a_dearer_plan_fails_and_is_shown_beside_the_best_total():
    draft = drafts_of("payroll")[0]
    [plan] = _created(draft, "cover_plans")
    dearer = plan | {"total_cents": plan["total_cents"] + 200}
    calls = [
        ReferenceCall(tool=each.tool, arguments=each.arguments | {"records": [dearer]})
        if each.arguments.get("table") == "cover_plans"
        else each
        for each in writes(draft)
    ]

    shown = str(stage(draft).play(calls)[1]["state_diff"])

    assert str(plan["total_cents"]) in shown and str(dearer["total_cents"]) in shown
