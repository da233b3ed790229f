"""What a trial costs in a world on SQLite: `python benchmarks/worlds.py [small] [live]`.

Times are of CPU, with the wall time beside them. Every trial's verdict is checked.
"""

import asyncio
import resource
import sys
import time
from contextlib import AsyncExitStack, contextmanager

from thinkingbox import World, world_task
from thinkingbox.core import jsonio
from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.grading.expectation.expectations import Expectations
from thinkingbox.models.scripted import ScriptedAgent
from thinkingbox.resources.kinds import Resources
from thinkingbox.sandbox import Sandbox

TABLES = [f"t{number}" for number in range(15)]
COLUMNS = "id INTEGER PRIMARY KEY, parent INTEGER REFERENCES t0, name TEXT, amount DECIMAL, status TEXT, at TIMESTAMP"
CALLS = [("read", {"key": 1}), ("read", {"key": 2}), ("read", {"key": 3}), ("close", {"key": 2})]
CALLS += [("charge", {"key": 2, "amount": 12.5}), ("charge", {"key": 3, "amount": 7})]


def make_world(tables=TABLES, columns=COLUMNS, **options):
    world = World(schema=[f"CREATE TABLE {table} ({columns})" for table in tables], **options)

    @world.tool
    def read(world, key: int):
        return world.t0.get(key)

    @world.tool
    def close(world, key: int):
        return world.t0.update(key, status="closed", at=world.now)

    @world.tool
    def charge(world, key: int, amount: float):
        return world.t1.insert(parent=key, amount=amount, at=world.now)

    return world


def small_task(world, number=0):
    rows = [
        {"id": n, "parent": 1, "name": f"row {number}", "amount": 9.99, "status": "open", "at": "2025-01-01T00:00:00Z"}
        for n in range(1, 11)
    ]
    return world_task(world, "Go.", rows=dict.fromkeys(TABLES, rows), reference=CALLS)


@contextmanager
def timed(label, trials):
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    cpu, wall = (1000 * spent / trials for spent in (time.process_time() - cpu, time.perf_counter() - wall))
    print(f"{label:<62}{cpu:9.2f} ms ({wall:.2f} wall)", flush=True)


async def reset_and_diff(label, task, trials):
    """Includes the three writes that give the diff something to find."""
    expectations = Expectations(Resources())
    async with expectations.open(task):
        pass
    with timed(label, trials):
        for _ in range(trials):
            async with expectations.open(task) as trial:
                for call in CALLS[3:]:
                    await trial.call(*call)
                assert (await trial.effects())["world"][STATE_DIFF] == []


async def finish(episode):
    agent = ScriptedAgent(episode.task, episode.task.reference)
    while not episode.done:
        await episode.step(await agent.reply(episode.messages, episode.tools))
    trial = await episode.grade()
    assert trial.outcome == "pass"
    return jsonio.dumps(trial)


async def small():
    world = make_world(quick=True)
    await reset_and_diff("15 tables, 150 rows: reset and diff", small_task(world), 200)
    threaded = make_world()
    for label, tasks in {
        "whole trial of 6 calls, quick tools": [small_task(world)] * 100,
        "whole trial, and the task's seed and expected state too": [small_task(world, n + 1) for n in range(100)],
        "whole trial, tools on threads": [small_task(threaded)] * 50,
    }.items():
        async with Sandbox() as sandbox:
            async with sandbox.episode(tasks[0]) as episode:
                await finish(episode)
            with timed(label, len(tasks)):
                for task in tasks:
                    async with sandbox.episode(task) as episode:
                        await finish(episode)


async def live():
    world = make_world(quick=True)
    async with Sandbox() as sandbox, AsyncExitStack() as stack:
        episodes = [await stack.enter_async_context(sandbox.episode(small_task(world, n))) for n in range(1000)]
        for episode in episodes:
            await finish(episode)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"1,000 live episodes of 1,000 tasks: {peak:.0f} MB at peak")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["small", "live"]:
        asyncio.run({"small": small, "live": live}[part]())
