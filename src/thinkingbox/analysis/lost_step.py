"""The search for the step at which a failed trial was lost: where to fork next, and what the forks so far show.

Forks from before that step are taken to pass at one rate, and later ones at a lower. That only guides the search. A
step is named when forks from just before it also pass more often than forks from just after it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from thinkingbox.analysis.beta import Shape, beta_post_params, cred_int, prob_exceeds
from thinkingbox.analysis.tally import Counts, TaskCounts
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
from thinkingbox.results.explanations import Finding, Probe

_BEFORE, _AFTER = (1.0, 1.0), (0.5, 4.0)
"""The priors of the two rates."""
_LIKELY, _SURE, _SURE_OF_A_DROP = 0.8, 0.95, 0.995
_FEWEST = 6
"""Forks on each side of a step that is named."""
_HOPELESS = 30
"""So many failures from the start, and no pass anywhere, end the search."""
_FUTILE = 16
"""After so many failures and no pass, only the start is tried."""


class Search:
    def __init__(self, steps: int) -> None:
        self.steps = steps
        self._counts: dict[int, TaskCounts] = defaultdict(TaskCounts)

    def add(self, fork: Trial) -> None:
        assert fork.thinkingbox.fork
        self._counts[fork.thinkingbox.fork.step].add(fork)

    def _at(self, step: int) -> Counts:
        return self._counts.get(step) or Counts()

    def _between(self, start: int, end: int) -> Counts:
        found = [counts for step, counts in self._counts.items() if start <= step < end]
        return Counts(sum(each.passed for each in found), sum(each.failed for each in found))

    def _chances(self) -> dict[int, float]:
        """Of each step being the one. Forks from the last have nothing left to do, so they say nothing of a rate."""
        logs = {
            step: _evidence(self._between(0, step), _BEFORE) + _evidence(self._between(step, self.steps), _AFTER)
            for step in range(1, self.steps + 1)
        }
        most = max(logs.values())
        total = sum(math.exp(each - most) for each in logs.values())
        return {step: math.exp(each - most) / total for step, each in logs.items()}

    def next_step(self) -> int:
        """The last comes first, which shows that the trial fails again."""
        if not self._at(self.steps).graded:
            return self.steps
        chances, whole = self._chances(), self._between(0, self.steps)
        if not whole.passed and whole.failed >= _FUTILE:
            return 0
        if chances[best := max(chances, key=chances.__getitem__)] >= _LIKELY:
            return min(range(best - 1, min(best + 1, self.steps)), key=lambda step: self._at(step).graded)
        rates = {
            step: (_mean(self._between(0, step), _BEFORE), _mean(self._between(step, self.steps), _AFTER))
            for step in chances
        }

        def information(at: int) -> float:
            pairs = [(chance, rates[step][at >= step]) for step, chance in chances.items()]
            return _entropy(sum(c * rate for c, rate in pairs)) - sum(c * _entropy(rate) for c, rate in pairs)

        return max(range(self.steps), key=information)

    def finding(self) -> tuple[Finding, int | None]:
        if self._at(self.steps).passed:
            return "replay_passes", None
        if not self._between(0, self.steps).passed:
            return "never_passes" if self._at(0).failed >= _HOPELESS else "unclear", None
        chances = self._chances()
        best = max(chances, key=chances.__getitem__)
        before, after = self._at(best - 1), self._at(best)
        if best == self.steps:
            drops = before.passed >= 2
        else:
            shapes = (beta_post_params(each.passed, each.graded) for each in (before, after))
            drops = after.graded >= _FEWEST and prob_exceeds(next(shapes), next(shapes)) >= _SURE_OF_A_DROP
        return ("found", best) if drops and before.graded >= _FEWEST and chances[best] >= _SURE else ("unclear", None)

    def suspects(self) -> list[int]:
        """The fewest steps that together are likely to hold the one. There are none until a fork has passed."""
        if self.finding()[0] != "unclear" or not self._between(0, self.steps).passed:
            return []
        chances, found = self._chances(), list[int]()
        for step in sorted(chances, key=chances.__getitem__, reverse=True):
            if sum(chances[each] for each in found) < _SURE:
                found.append(step)
        return sorted(found)

    def probes(self) -> list[Probe]:
        return [self._probe(step) for step in sorted(self._counts)]

    def _probe(self, step: int) -> Probe:
        counts = self._at(step)
        low, high = cred_int(counts.passed, counts.graded)
        is_settled = step == self.steps and counts.failed and not counts.passed
        return Probe(
            step=step,
            passed=counts.passed,
            failed=counts.failed,
            errored=counts.trials - counts.graded,
            low=low if counts.passed else 0,
            high=0 if is_settled else high if counts.failed else 1,
        )

    def conclusion(self) -> str:
        finding, step = self.finding()
        if step:
            after = "The conversation ended there" if step == self.steps else f"After it, {self._probe(step).shown}"
            return f"The trial was lost at step {step}. Before it, {self._probe(step - 1).shown}. {after}."
        if finding == "replay_passes":
            return "No step can be named: the same conversation passes now, so its test has changed or is unsteady."
        if finding == "never_passes":
            return (
                f"No step can be named: the agent did not pass from any step. From the start, {self._probe(0).shown}."
            )
        if suspects := self.suspects():
            return f"The trials cannot tell at which step it was lost. Most likely it was {_listed(suspects)}."
        return f"The trials cannot tell: none of {count(self._between(0, self.steps).graded, 'fork')} passed."


def _evidence(counts: Counts, prior: Shape) -> float:
    """The log of the chance of these outcomes, at one unknown rate."""
    a, b = beta_post_params(counts.passed, counts.graded, *prior)
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _mean(counts: Counts, prior: Shape) -> float:
    a, b = beta_post_params(counts.passed, counts.graded, *prior)
    return a / (a + b)


def _entropy(rate: float) -> float:
    return -rate * math.log(rate) - (1 - rate) * math.log(1 - rate)


def _listed(steps: Sequence[int]) -> str:
    if len(steps) > 3:
        return f"one of steps {steps[0]} to {steps[-1]}"
    return f"step {' or '.join(map(str, steps))}"
