"""Forks of the bundled suite's episodes. Prints a line of JSON for each measurement.

`cost` compares the CPU time of a fork, taken halfway through an episode and closed again, with that of a whole trial
of the scripted agent. `explain` plants one fatal step in each trial, and counts how often `tb explain` names it.
"""

import argparse
import asyncio
import json
import logging
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from thinkingbox import Task
from thinkingbox.agents.agent import ModelAgent
from thinkingbox.api.explaining import explain_trial
from thinkingbox.config import Config
from thinkingbox.core.messages import MessageT, ToolCall, calls_in
from thinkingbox.core.model import Reply
from thinkingbox.models.scripted import ScriptedAgent
from thinkingbox.results.records import as_line
from thinkingbox.run.process import suit_many_trials
from thinkingbox.sandbox import Sandbox
from thinkingbox.suite.frozen import load_suite
from thinkingbox.train import AsyncEnvironment, Rules
from thinkingbox.trial import Runner

SUITE = "business-v2"
CONFIG = Config.model_validate({"orchestrator": {"agent_model": {"type": "builtin", "name": "reference"}}})


async def cost(tasks: list[Task], options: argparse.Namespace) -> None:
    seconds: Counter[str] = Counter()
    chosen, size = random.Random(0).sample(tasks, options.trials), options.group
    runner, rules = Runner(Sandbox(CONFIG)), Rules(allow_held_out=True)
    async with runner.ready_for(chosen), AsyncEnvironment(chosen, config=CONFIG, rules=rules) as env:
        for task in chosen:
            # What a task's trials share is learnt in the first, which is not counted.
            await runner.run(task)
            rollout = await env.reset(task)
            for call in (task.reference or [])[: (len(task.reference or []) + 1) // 2]:
                rollout = await env.step(rollout, Reply([ToolCall(name=call.tool, arguments=call.arguments)]))
            began = time.process_time()
            for _ in range(size):
                as_line(await runner.run(task))
            seconds["trial"] += (now := time.process_time()) - began
            await env.abandon(*await env.fork(rollout, size))
            seconds["fork"] += time.process_time() - now
            await env.abandon(rollout)
    each = {f"{name}_ms": round(1000 * total / len(chosen) / size, 3) for name, total in seconds.items()}
    print(
        json.dumps({"tasks": len(chosen), "group": size, **each, "ratio": round(seconds["fork"] / seconds["trial"], 3)})
    )


@dataclass(frozen=True)
class Scripted:
    """Follows the reference, but may pass over the `fatal` call, and make a harmless lookup in its place."""

    task: Task
    dice: random.Random
    fatal: int | None
    slips: float
    dawdles: float = 0
    """The chance, at each step, of one more lookup."""
    gives_up: float = 0
    """The chance, at each step, of claiming success."""
    recovers: float = 0
    """The chance of making the missed call after all, at the end."""

    async def reply(self, messages: Sequence[MessageT], tools: object = ()) -> Reply:
        plan, dice = self.task.reference or [], self.dice
        made = [call.id for call in calls_in(messages)]
        due = sum(each in ("planned", "missed") for each in made)

        script, a_call = ScriptedAgent(self.task, plan), ToolCall(name="", arguments={})

        def call(at: int, why: str) -> ToolCall:
            return ToolCall(name=plan[at].tool, arguments=plan[at].arguments, id=why)

        if due == len(plan) and "missed" in made and "late" not in made and dice.random() < self.recovers:
            return Reply([call(self.fatal or 0, "late")])
        if due == len(plan) or dice.random() < self.gives_up:
            return await script.reply([a_call] * len(plan))
        if due and dice.random() < self.dawdles:
            return Reply([call(0, "idle")])
        *talk, _ = (await script.reply([a_call] * due)).messages
        slips = due == self.fatal and dice.random() < self.slips
        return Reply([*talk, call(0, "missed") if slips else call(due, "planned")], is_scripted=True)


AGENTS = {
    "steady": {"slips": 0.15},
    "noisy": {"slips": 0.3, "dawdles": 0.2, "gives_up": 0.03, "recovers": 0.1},
    "always_slips": {"slips": 1.0},
}


def sandbox_of(agent: Scripted) -> Sandbox:
    sandbox = Sandbox(CONFIG)
    sandbox.agent = ModelAgent(lambda task, repetition: agent)
    return sandbox


async def writes_of(task: Task) -> list[int]:
    """The reference's calls that write, if its first is a lookup."""
    async with (runner := Runner(Sandbox(CONFIG))).ready_for([task]):
        context = (await runner.run(task)).stored_context()
    wrote = [call["wrote"] for call in next(iter(context.effects.values()))["calls"]]
    return [at for at, each in enumerate(wrote) if each] if wrote and not wrote[0] else []


async def explain(tasks: list[Task], options: argparse.Namespace) -> None:
    for name in options.agents:
        dice, outcomes, forks, lengths = random.Random(options.seed), Counter[str](), [], []
        while outcomes.total() < options.trials:
            if not (writes := await writes_of(task := dice.choice(tasks))):
                continue
            agent = Scripted(task, dice, dice.choice(writes), **AGENTS[name])
            async with (runner := Runner(sandbox_of(replace(agent, slips=1, gives_up=0, recovers=0)))).ready_for(
                [task]
            ):
                trial = await runner.run(task)
            if trial.outcome != "fail":
                continue
            fatal = [call.id for call in calls_in(trial.messages)].index("missed") + 1
            with tempfile.TemporaryDirectory() as folder:
                results = Path(folder, "results.jsonl")
                found = await explain_trial(
                    sandbox_of(agent), task, trial, results, max_trials=100, max_cost=None, size=4
                )
            outcomes["right" if found.step == fatal else "wrong" if found.step else found.finding] += 1
            forks.append(found.trials)
            lengths.append(len(found.steps))
        sizes = {"mean_steps": round(statistics.mean(lengths), 1), "mean_forks": round(statistics.mean(forks), 1)}
        print(json.dumps({"agent": name, "trials": outcomes.total(), **outcomes, **sizes}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["cost", "explain"])
    parser.add_argument("--trials", type=int, default=100, help="tasks to time, or trials to explain")
    parser.add_argument("--group", type=int, default=8, help="cost: forks taken at once")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=list(AGENTS), help="explain: who plays")
    parser.add_argument("--seed", type=int, default=0, help="explain: of the tasks, the steps and the agent")
    chosen = parser.parse_args()
    logging.disable(logging.WARNING)
    suite = load_suite(SUITE)
    suit_many_trials()
    asyncio.run({"cost": cost, "explain": explain}[chosen.part](suite, chosen))
