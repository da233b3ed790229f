"""Keeping a run within a sum of money, and estimating that sum from a pilot."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from thinkingbox.analysis.cost import dollars, forecast, spend_of
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import TAU2, Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Spend, Trial
from thinkingbox.models.outside import OutsideSettings
from thinkingbox.run.batch import Batch
from thinkingbox.run.plan import Plan
from thinkingbox.trial import Runner

log = logging.getLogger(__name__)

PILOT_TRIALS = 20
_RAMP = 4
"""Trials allowed in flight for each one whose cost has been seen."""
_FREE_RETRIEVALS = {
    *(None, "bm25", "bm25_grep", "grep_only", "no_knowledge", "full_kb", "golden_retrieval"),
    *("terminal_use", "terminal_use_write"),
}
_GIVE_A_PRICE = "Give each a `price: {input: USD, output: USD}` in the config, per million tokens."
_RELAY = "Have it ask its model at `model_url`, and name a model with no list price in the config's `relay.prices`."


class Budget:
    """A trial starts only if the limit would hold were it, and all in flight, as dear as the dearest so far."""

    def __init__(self, batch: Batch, limit: float) -> None:
        require_prices(batch.runner, batch.plan.tasks)
        self._batch = batch
        self._limit = limit
        self._agent = batch.runner.sandbox.config.agent_model
        self._spent = self._dearest = 0.0
        self._seen = 0
        self._unpriced: str | None = None
        self._turn = asyncio.Lock()
        self._finished = asyncio.Event()
        batch.observers.append(self._note)
        batch.admit = self._admit

    def _note(self, trial: Trial, fresh: bool) -> None:
        usd = spend_of(trial).usd
        if usd is None:
            why = "a model reported no token counts in" if fresh else "no cost is recorded for an earlier trial of"
            self._unpriced = f"--max-cost cannot be kept, because {why} {trial.uid}. Leave that option out."
            if fresh and trial.spend("agent").usd is None and isinstance(self._agent, OutsideSettings):
                self._unpriced = (
                    f"--max-cost cannot be kept, because the agent's cost in {trial.uid} is unknown. {_RELAY}"
                )
        self._spent += usd or 0
        self._dearest = max(self._dearest, usd or 0)
        # A trial that broke may have cost far less than a whole one.
        self._seen += not trial.is_system_error
        self._finished.set()

    async def _admit(self) -> None:
        batch = self._batch
        async with self._turn:
            while not batch.stopped:
                spent = self._spent + batch.discards.usd
                fits = spent + (batch.in_flight + 1) * self._dearest <= self._limit * (1 + 1e-9)
                if self._unpriced:
                    batch.stop(self._unpriced)
                elif fits and batch.in_flight < max(1, _RAMP * self._seen):
                    return
                elif not batch.in_flight:
                    batch.stop(
                        f"{dollars(spent)} is spent, and a trial has cost up to {dollars(self._dearest)}, so "
                        f"another may not fit --max-cost {self._limit:g}. Raise it: it covers earlier trials too."
                    )
                else:
                    self._finished.clear()
                    await self._finished.wait()


class Pilot:
    """Narrows a batch to a few of its own trials, spread evenly over the tasks, and scales up what they cost."""

    def __init__(self, batch: Batch) -> None:
        if unpriced := _unpriced(batch.runner, batch.plan.tasks):
            log.warning("No price is known for %s, so only tokens will be estimated. %s", unpriced, _GIVE_A_PRICE)
        if uncounted := _uncounted(batch.plan.tasks):
            log.warning("The estimate will be too low, because %s.", uncounted)
        self._batch = batch
        batch.only = _spread(batch.plan)
        self._chosen = {(task.uid, repetition) for task, repetition in map(batch.plan.at, batch.only)}
        self._sample: list[Spend] = []
        self._spent = Spend(usd=0.0)
        self._left = len(batch.plan)
        batch.observers.append(self._note)

    def _note(self, trial: Trial, fresh: bool) -> None:
        self._spent += (spend := spend_of(trial))
        if not trial.is_system_error:
            self._left -= 1
            # Other resumed trials are the first of the plan, and so no fair sample of it.
            if (trial.uid, trial.metadata.get("repetition")) in self._chosen:
                self._sample.append(spend)

    def lines(self) -> list[str]:
        if not self._sample:
            return ["Estimate: none, because no trial of the pilot finished."]
        planned, sampled = count(len(self._batch.plan), "trial"), len(self._sample)
        lines = [
            f"Estimate for all {planned}, from a pilot of {sampled}:",
            f"  cost: {self._scaled('usd', dollars)}",
            f"  tokens in: {self._scaled('input_tokens', '{:,.0f}'.format)}",
            f"  tokens out: {self._scaled('output_tokens', '{:,.0f}'.format)}",
        ]
        if self._batch.runner.options.until_fail:
            lines.append("  That is if no task fails: --until-fail can only lower it.")
        return lines

    def _scaled(self, measure: str, show: Callable[[float], str]) -> str:
        if (spent := getattr(self._spent, measure)) is None:
            return "unknown"
        rest, interval = forecast([getattr(spend, measure) for spend in self._sample], self._left)
        if interval is None:
            return f"{show(spent + rest)} (one trial gives no interval)"
        return f"{show(spent + rest)} (95% interval {show(spent + interval[0])} to {show(spent + interval[1])})"


def _spread(plan: Plan) -> set[int]:
    """Every task weighs the same: evenly spaced tasks once, or all of a few tasks equally often."""
    tasks = len(plan.tasks)
    if tasks >= PILOT_TRIALS:
        return {(2 * n + 1) * tasks // (2 * PILOT_TRIALS) * plan.repeat for n in range(PILOT_TRIALS)}
    rounds = min(plan.repeat, PILOT_TRIALS // tasks)
    return {position * plan.repeat + repetition for position in range(tasks) for repetition in range(rounds)}


def require_prices(runner: Runner, tasks: Sequence[Task]) -> None:
    if uncounted := _uncounted(tasks):
        advice = "Leave that option out, or search offline, as tau2/banking:bm25 does."
        raise InputError(f"--max-cost cannot be kept, because {uncounted}. {advice}")
    if unpriced := _unpriced(runner, tasks):
        raise InputError(f"--max-cost needs prices, and none is known for {unpriced}. {_GIVE_A_PRICE}")


def _uncounted(tasks: Sequence[Task]) -> str | None:
    """τ²-bench embeds its documents before any trial, and asks with its own clients."""
    retrievals = {task.scenario.world_state[TAU2]["retrieval"] for task in tasks if task.is_tau2}
    paid = min(retrievals - _FREE_RETRIEVALS, default=None)
    return paid and f"τ²-bench's retrieval {paid} may ask models by itself, and those requests are not counted"


def _unpriced(runner: Runner, tasks: Sequence[Task]) -> str:
    """The models that the run may ask and that have no price, as a phrase."""
    options = runner.options
    talks = not options.skip_agent
    asked = {"agent": talks, "user": talks and any(t.user_context for t in tasks), "judge": options.grade}
    return ", ".join(
        f"the {role}'s model {meter.settings.name}"
        for role, meter in runner.meters.items()
        if asked[role] and meter.settings and not meter.has_price
        # Which models it asks is known only once it has.
        if not isinstance(meter.settings, OutsideSettings)
    )
