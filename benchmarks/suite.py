"""Speed and memory of `tb infer` on the bundled suite. Prints a line of JSON for each run.

`rate` runs the scripted agent, once for each number of `--workers`. `live` holds 1,000 episodes open against a slow
model on loopback. Times cover the whole command, start-up included, and all of its processes; the model is not counted.

`train` times `Environment` instead, in this process: groups of 8 scripted rollouts on fresh tasks.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from aiohttp import web

SUITE = "business-v2/standard"


def family(pid: int) -> list[int]:
    children = [int(each) for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()]
    return [pid, *(descendant for child in children for descendant in family(child))]


def pss_mb(pid: int) -> int:
    lines = (line for each in family(pid) for line in Path(f"/proc/{each}/smaps_rollup").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) >> 10


def records(output: Path):
    with output.open("rb") as lines:
        yield from map(json.loads, lines)


def outcome(record: dict) -> str:
    if record["is_system_error"] or record["test_result"]["is_system_error"]:
        return "errors"
    return "passed" if record["test_result"]["result"] else "failed"


async def infer(output: Path, *words: object) -> dict:
    output.write_bytes(b"")
    command = [sys.executable, "-m", "thinkingbox.cli.main", "infer", "--suite", SUITE, "-o", output, *words]
    began, before, start_up, peak = time.monotonic(), os.times(), None, 0
    run = await asyncio.create_subprocess_exec(*map(str, command), stdout=sys.stderr)
    ended = asyncio.create_task(run.wait())
    while not (await asyncio.wait([ended], timeout=0.25 if start_up else 0.05))[0]:
        if not start_up and output.stat().st_size:
            start_up = time.monotonic() - began
        with suppress(OSError):
            peak = max(peak, pss_mb(run.pid))
    wall, after = time.monotonic() - began, os.times()
    if run.returncode:
        raise SystemExit("The run did not finish, so there is nothing to report.")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    outcomes = Counter(map(outcome, records(output)))
    return {
        "trials": outcomes.total(),
        **{name: outcomes[name] for name in ("passed", "failed", "errors")},
        "wall_s": round(wall, 1),
        "of_which_before_the_first_result": round(start_up or wall, 1),
        "cpu_s": round(cpu, 1),
        "trials_a_second": round(outcomes.total() / wall, 1),
        "trials_a_cpu_second": round(outcomes.total() / cpu, 1),
        "peak_pss_mb": peak,
    }


def _gist(role: str | None, content: str, heard: tuple[str, ...]) -> str:
    """After the query, the user's words differ from the script's."""
    return "" if role == "user" and heard else content


class SlowModel:
    """Repeats a scripted run. It gives no answer until all the episodes wait for one, so all are live together."""

    def __init__(self, scripted: Path, episodes: int, latency: float) -> None:
        self.requests = self.most_waiting = self._waiting = 0
        self._episodes, self._latency, self._all_live = episodes, latency, asyncio.Event()
        # Twins share their query, so the next move goes by the tools' results too.
        self._moves: dict[tuple[str, ...], dict] = {}
        for record in records(scripted):
            heard: tuple[str, ...] = ()
            for message in record["messages"]:
                if message["T"] == "ToolResponse" or message.get("role") == "user":
                    heard += (_gist(message.get("role"), message["content"], heard),)
                elif message.get("role") == "assistant":
                    ending = " <DONE>" * (message is record["messages"][-1] and "<DONE>" not in message["content"])
                    self._moves[heard] = {"content": message["content"] + ending}
                elif message["T"] == "ParallelToolCall":
                    [call] = message["tool_calls"]
                    function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
                    self._moves[heard] = {"tool_calls": [{"id": call["id"], "type": "function", "function": function}]}

    async def answer(self, request: web.Request) -> web.Response:
        heard: tuple[str, ...] = ()
        for each in (await request.json())["messages"]:
            if each["role"] in ("user", "tool"):
                heard += (_gist(each["role"], each["content"], heard),)
        self.requests += 1
        self._waiting += 1
        self.most_waiting = max(self.most_waiting, self._waiting)
        if self._waiting >= self._episodes:
            self._all_live.set()
        await self._all_live.wait()
        await asyncio.sleep(self._latency)
        self._waiting -= 1
        message = {"role": "assistant", **self._moves.get(heard, {"content": "Done. <DONE>"})}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


async def rate(output: Path, options: argparse.Namespace) -> None:
    for workers in options.workers:
        words = ("--model", "builtin:reference", "-r", options.repeat, "-b", 8 * workers, "--workers", workers)
        print(json.dumps({"workers": workers, **await infer(output, *words)}), flush=True)


async def live(output: Path, options: argparse.Namespace) -> None:
    tasks = (await infer(output, "--model", "builtin:reference"))["trials"]
    model, app = SlowModel(output, options.episodes, options.latency), web.Application()
    app.router.add_post("/v1/chat/completions", model.answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=options.episodes).start()
        words = ("--model", "vllm/slow", "--base-url", f"http://127.0.0.1:{runner.addresses[0][1]}/v1")
        size = ("-r", -(-options.episodes // tasks), "-b", options.episodes)
        figures = await infer(output, *words, "--user-model", "builtin:facts", *size)
    finally:
        await runner.cleanup()
    seen = {"live_at_once": model.most_waiting, "latency_s": options.latency, "requests": model.requests}
    print(json.dumps(seen | figures))


async def train(output: Path, options: argparse.Namespace) -> None:
    from thinkingbox.config import Config
    from thinkingbox.suite.generate import generate
    from thinkingbox.train import AsyncEnvironment

    config = Config.model_validate({"orchestrator": {"agent_model": {"type": "builtin", "name": "reference"}}})
    rewards: Counter[float | None] = Counter()
    async with AsyncEnvironment(generate(), config=config) as env:
        began = time.process_time()
        for _ in range(options.groups):
            rewards.update(rollout.reward for rollout in await env.roll_out(size=8))
        rate = round(rewards.total() / (time.process_time() - began), 1)
    print(json.dumps({"rollouts": rewards.total(), "passed": rewards[1], "rollouts_a_cpu_second": rate}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["rate", "live", "train"])
    parser.add_argument("--repeat", type=int, default=20, help="rate: trials of each task")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2], help="rate: processes that run trials")
    parser.add_argument("--episodes", type=int, default=1000, help="live: trials in flight")
    parser.add_argument("--latency", type=float, default=3, help="live: seconds that the model takes to answer")
    parser.add_argument("--groups", type=int, default=200, help="train: groups of rollouts")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run({"rate": rate, "live": live, "train": train}[chosen.part](Path(folder, "results.jsonl"), chosen))
