"""Section 18 of the handbook: a household's bills outside the plan, and the allowances that leave least to pay."""

from functools import lru_cache
from typing import NamedTuple

from thinkingbox.suite.allocation import Holder, Plan, Problem, draw_hard
from thinkingbox.suite.casework import Casework
from thinkingbox.suite.dice import Dice

BILLS, ALLOWANCES = 20, 6
_MORE_CENTS = (-19_000, -11_000, -3000, 5000, 13_000, 20_000)
"""Than an equal share. Together the limits come to about as much as the bills."""
_KINDS = ("dental", "vision", "hearing", "pharmacy")
_DAYS = 200


class _Bill(NamedTuple):
    day: int
    kind: str
    cents: int


class _Allowance(NamedTuple):
    percents: dict[str, int]
    fee: int
    limit: int
    days: range

    def pays(self, bill: _Bill) -> int:
        return bill.cents * self.percents[bill.kind] // 100 - self.fee


class _Extras(NamedTuple):
    bills: list[_Bill]
    allowances: list[_Allowance]


class Bills:
    def __init__(self, file: Casework) -> None:
        self._file, scene, dice = file, file.scene, file.dice.fork("bills")
        self._extras, self._plan = _solved(dice.digits(18))
        self._bills = [
            scene.add(
                "bills",
                id=key,
                subscriber_id=scene.requester.id,
                kind=each.kind,
                billed_on=scene.day(each.day),
                amount_cents=each.cents,
            )
            for each, key in zip(self._extras.bills, sorted(file.like_ids("bills", BILLS)), strict=True)
        ]
        self._allowances = [
            scene.add(
                "allowances",
                id=key,
                subscriber_id=scene.requester.id,
                **{f"{kind}_percent": each.percents.get(kind) for kind in _KINDS},
                fee_cents=each.fee,
                limit_cents=each.limit,
                starts_on=scene.day(each.days[0]),
                ends_on=scene.day(each.days[-1]),
            )
            for each, key in zip(self._extras.allowances, file.like_ids("allowances", ALLOWANCES), strict=True)
        ]

    def record(self) -> None:
        file, draws = self._file, []
        for bill, row, at in zip(self._extras.bills, self._bills, self._plan.holders, strict=True):
            if at is not None:
                paid = self._extras.allowances[at].pays(bill)
                draws.append({"bill_id": row.id, "allowance_id": self._allowances[at].id, "paid_cents": paid})
        left = sum(each.cents for each in self._extras.bills) - self._plan.saved
        file.scene.cite("18.1", "18.2", "18.3", "18.4", "18.5")
        file.create("draws", draws)
        file.create("statements", [{"subscriber_id": file.scene.requester.id, "left_to_pay_cents": left}])


@lru_cache(maxsize=128)
def _solved(seed: str) -> tuple[_Extras, Plan]:
    """Twins share it."""
    return draw_hard(Dice(seed), _draw, _pose)


def _draw(dice: Dice) -> _Extras:
    days = sorted(dice.sample(range(-_DAYS, 0), BILLS))
    kinds = dice.sample([_KINDS[at % len(_KINDS)] for at in range(BILLS)], BILLS)
    amounts = dice.sample(range(14_000, 50_000, 1000), BILLS)
    bills = [_Bill(*each) for each in zip(days, kinds, amounts, strict=True)]
    share, allowances = sum(amounts) // ALLOWANCES // 1000 * 1000, []
    for at, more in enumerate(dice.sample(_MORE_CENTS, ALLOWANCES)):
        usual, missed = dice.between(60, 85, 5), dice.between(25, 65)
        kinds = [kind for kind in _KINDS if kind != _KINDS[at % len(_KINDS)]]
        percents = {kind: usual + dice.between(-10, 10, 5) for kind in kinds}
        dates = range(missed - _DAYS, 365 + missed - _DAYS) if at % 2 else range(-365 - missed, -missed)
        allowances.append(_Allowance(percents, dice.between(0, 2000, 100), share + more, dates))
    return _Extras(bills, allowances)


def _pose(extras: _Extras) -> Problem:
    holders = [
        Holder(
            allowance.limit,
            {
                at: allowance.pays(each)
                for at, each in enumerate(extras.bills)
                if each.kind in allowance.percents and each.day in allowance.days
            },
        )
        for allowance in extras.allowances
    ]
    return Problem([each.cents for each in extras.bills], holders)
