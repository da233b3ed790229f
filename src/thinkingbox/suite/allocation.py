"""Giving items to holders of limited room so as to save the most: the generalized assignment problem, solved exactly.

A price on each item splits the problem into one small knapsack for each holder, and bounds what any plan can save.
A plan falls short of that bound by a loss for each holder, so a search can drop it as soon as they pass a limit.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from thinkingbox.suite.dice import Dice

T = TypeVar("T")

_MARGIN = 200
"""The cents by which a task's best plan beats every other."""
_STEPS = 3
"""How many items the runner-up places differently, so that no move or swap leads from it to the best plan."""
_REACH = 15
"""Draws that would need a wider search than this are slow to solve, and are passed over."""
_PRICING_ROUNDS = 14


class Holder(NamedTuple):
    room: int
    savings: Mapping[int, int]
    """The items that it may take, by their places, each with the cents that this saves."""


class Problem(NamedTuple):
    sizes: Sequence[int]
    holders: Sequence[Holder]
    clashes: Sequence[tuple[int, int]] = ()
    """Items that no holder may take together."""


class Plan(NamedTuple):
    saved: int
    holders: tuple[int | None, ...]
    """The place of each item's holder, if it has one."""


def draw_hard(dice: Dice, draw: Callable[[Dice], T], pose: Callable[[T], Problem]) -> tuple[T, Plan]:
    """Draws until the best plan is clearly the best, and is far from the runner-up."""
    while True:
        plans = two_best(pose(drawn := draw(dice)), _REACH)
        if len(plans) == 2 and plans[0].saved - plans[1].saved >= _MARGIN:
            best, second = plans
            if sum(one != other for one, other in zip(best.holders, second.holders, strict=True)) >= _STEPS:
                return drawn, best


def two_best(problem: Problem, reach: int = 1000) -> list[Plan]:
    """The best first. A plan is left out if it falls short of the bound by more than `reach` thousandths."""
    search = _Search(problem)
    found = search.within(search.bound * reach // 1000)
    places = range(len(problem.sizes))
    return [
        Plan(search.bound - loss, tuple(next((at for at, x in enumerate(sets) if x >> i & 1), None) for i in places))
        for loss, sets in found
    ]


class _Search:
    """A set of items is a bit mask."""

    def __init__(self, problem: Problem) -> None:
        self._sizes, self._holders = problem.sizes, problem.holders
        self._clashes = [0] * len(problem.sizes)
        for one, other in problem.clashes:
            self._clashes[one] |= 1 << other
            self._clashes[other] |= 1 << one
        self.bound, self._prices = self._price()
        self._choices = []
        for holder in self._holders:
            bundles = sorted(self._bundles(holder, self._prices, gainful=False), reverse=True)
            self._choices.append([(bundles[0][0] - net, items) for net, items, _ in bundles])
        last = {item: at for at, holder in enumerate(self._holders) for item in holder.savings}
        self._closing = [sum(1 << item for item in last if last[item] == at) for at in range(len(self._holders))]

    def within(self, limit: int) -> list[tuple[int, tuple[int, ...]]]:
        """Of the plans that lose at most so much, the two that lose least: each one's loss, and its holders' sets."""
        found: list[tuple[int, tuple[int, ...]]] = []

        def extend(loss: int, taken: int, sets: tuple[int, ...]) -> None:
            nonlocal found, limit
            if len(sets) == len(self._choices):
                found = sorted([*found, (loss, sets)])[:2]
                limit = found[1][0] if found[1:] else limit
                return
            closing = self._closing[len(sets)] & ~taken
            for more, items in self._choices[len(sets)]:
                if (total := loss + more) > limit:
                    break
                if not items & taken:
                    # An item that no later holder can take loses its price.
                    left = closing & ~items
                    while left and total <= limit:
                        item = left.bit_length() - 1
                        total += self._prices[item]
                        left ^= 1 << item
                    if total <= limit:
                        extend(total, taken | items, (*sets, items))

        extend(0, 0, ())
        return found

    def _bundles(self, holder: Holder, prices: Sequence[int], *, gainful: bool) -> list[tuple[int, int, int]]:
        """For each set that fits: its saving less its prices, the set, and the room that it leaves."""
        bundles = [(0, 0, holder.room)]
        for item, saving in holder.savings.items():
            if (gain := saving - prices[item]) > 0 or not gainful:
                size, bit, clashes = self._sizes[item], 1 << item, self._clashes[item]
                bundles += [
                    (net + gain, items | bit, room - size)
                    for net, items, room in bundles
                    if room >= size and not items & clashes
                ]
        return bundles

    def _price(self) -> tuple[int, list[int]]:
        """A bound and its prices, by subgradient steps. Any prices give a true bound, and good ones a close one."""
        places = range(len(self._sizes))
        most = [max(holder.savings.get(item, 0) for holder in self._holders) for item in places]
        prices, moves, tried = [each // 7 for each in most], [0 for _ in places], []
        step = sum(most) // (14 * len(most))
        for _ in range(_PRICING_ROUNDS):
            wanted = [max(self._bundles(holder, prices, gainful=True)) for holder in self._holders]
            tried.append((sum(prices) + sum(net for net, _, _ in wanted), prices))
            moves = [each // 2 - step for each in moves]
            for _, items, _ in wanted:
                while items:
                    item = items.bit_length() - 1
                    moves[item] += step
                    items ^= 1 << item
            prices = [max(0, price + move) for price, move in zip(prices, moves, strict=True)]
            step = step * 5 // 6
        return min(tried)
