"""Plays the same scripted conversations through thinkingbox and through τ²-bench's own runner, and compares them.

    python benchmarks/tau2_bench/run.py CHECKOUT --keep DIR [retail airline ...]

Two trials agree if their whole `reward_info`, their ending and every request to the agent, the user and the judge are
the same. CPU is that of all processes, after a first trial. Exits 1 on any disagreement.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from scripts import AT_THE_LIMITS, KINDS, Models, conversations, digest
from thinkingbox import load_tau2
from thinkingbox.config import Config
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.messages import MessageT, ParallelToolCall, Text, ToolCall, ToolDef, ToolResponse, calls_in
from thinkingbox.core.model import Reply
from thinkingbox.core.task import TAU2, Task
from thinkingbox.results.records import as_line
from thinkingbox.sandbox import Sandbox
from thinkingbox.tau2.domains import python_for
from thinkingbox.trial import Runner


class Scripted:
    playing: Models

    def __init__(self, role: str) -> None:
        self._role = role

    async def reply(self, messages: Sequence[MessageT], tools: Sequence[ToolDef] = ()) -> Reply:
        heard: list[list] = []
        for message in messages:
            if calls := [[call.name, call.arguments] for call in calls_in([message])]:
                heard.append(["assistant", heard.pop()[1] if heard[-1][0] == "assistant" else "", calls])
            else:
                heard.append(["tool" if isinstance(message, ToolResponse) else message.role, message.content, []])
        offered = [[tool.name, tool.description, tool.input_schema] for tool in tools]
        text, made = self.playing.reply(self._role, heard, offered)
        group = ParallelToolCall(tool_calls=[ToolCall(name=name, arguments=arguments) for name, arguments in made])
        return Reply([*([Text(role="assistant", content=text)] if text else []), *([group] if made else [])])


def cpu_seconds(pid: int) -> float:
    """Of a process and all its descendants, living or not."""
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    children = (child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split())
    return ticks / os.sysconf("SC_CLK_TCK") + sum(cpu_seconds(int(child)) for child in children)


async def ours(tasks: list[Task], played: list[dict], python: str) -> tuple[list[dict], float, float]:
    """The answers, the CPU of starting and that of the trials of `KINDS`."""
    model = {"type": "aoai", "deployment": "scripted", "endpoint_url": "http://localhost/unused"}
    config = Config.model_validate({"orchestrator": {"agent_model": model}, "user_model": model, "judge_model": model})
    config.check_claims = False
    sandbox = Sandbox(config, servers_python=python, models=lambda *_, role="agent": lambda: Scripted(role))
    runner, by_id = Runner(sandbox), {task.uid.partition(":")[2]: task for task in tasks}

    async def play(conversation: dict) -> tuple[dict, list]:
        Scripted.playing = Models(conversation)
        as_line(trial := await runner.run(by_id[conversation["task"]["id"]]))
        answer = (
            {"error": trial.thinkingbox.failure.message} if trial.outcome == "error" else trial.test_result.metadata
        )
        return answer, Scripted.playing.requests

    began, usual = cpu_seconds(os.getpid()), len(KINDS) * len(tasks)
    async with runner.ready_for(tasks):
        await play(played[0])
        ready = cpu_seconds(os.getpid())
        results = [await play(each) for each in played[:usual]]
        seconds = cpu_seconds(os.getpid()) - ready
        results += [await play(each) for each in played[usual:]]
    return [answer | {"requests": digest(requests)} for answer, requests in results], ready - began, seconds


def theirs(task: Task, played: list[dict], python: str, checkout: Path, keep: Path) -> dict:
    job = task.scenario.world_state[TAU2] | {"conversations": played}
    answers = keep / f"{job['domain']}-{digest(job)[:12]}.json"
    if not answers.exists():
        (asked := keep / f"{job['domain']}-conversations.json").write_text(json.dumps(job))
        env = {"PYTHONPATH": str(checkout / "src"), "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LOGURU_LEVEL": "ERROR"}
        subprocess.run(
            [python, Path(__file__).with_name("theirs.py"), asked, answers], env=os.environ | env, check=True
        )
    return json.loads(answers.read_text())


def compare(suite: str, checkout: Path, python: str, keep: Path, most: int | None) -> bool:
    whole = load_tau2(f"{TAU2}/{suite}", checkout)
    tasks, played = whole[:most], conversations([task.init[TAU2]["task"] for task in whole], most)
    reference = theirs(tasks[0], played, python, checkout, keep)
    answers, start, seconds = asyncio.run(ours(tasks, played, python))
    same, passed, their_seconds = Counter(), Counter(), 0.0
    for conversation, one, other in zip(played, answers, reference["answers"], strict=True):
        kind = "at the limits" if conversation["kind"] in AT_THE_LIMITS else conversation["kind"]
        their_seconds += other.pop("seconds") * (kind in KINDS)
        same[kind] += one == other
        passed[kind] += other.get("reward_info", {}).get("reward") == 1
        if one != other:
            differing = one.get("error") or [key for key in other if one.get(key) != other[key]]
            print(f"  {suite} {conversation['task']['id']}, {conversation['kind']}: {differing}")
    trials = len(KINDS) * len(tasks)
    acting = sum(any(calls for _, calls in each["user"]) for each in played if each["kind"] == "reference")
    print(f"{suite}: {len(tasks)} tasks, in {acting} of which the user calls tools")
    print("  " + "; ".join(f"{kind}: {same[kind]} agree, {passed[kind]} pass" for kind in same))
    print(
        f"  CPU a trial: {1000 * seconds / trials:.0f} ms, and τ²-bench {1000 * their_seconds / trials:.0f} ms "
        f"({seconds / their_seconds:.2f}). To start: {start:.1f} s and {reference['start']:.1f} s",
        flush=True,
    )
    return same.total() == len(played)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("suites", nargs="*", default=["retail", "airline", "telecom:small", "banking", "mock"])
    parser.add_argument("--keep", type=Path, help="A folder for τ²-bench's answers, so that a rerun costs only ours.")
    parser.add_argument("--tasks", type=int, help="Only this many of each suite.")
    parser.add_argument("--python", help="One that has τ²-bench's dependencies. By default, the one that tb builds.")
    options = parser.parse_intermixed_args()
    if options.tasks is not None and options.tasks < 1:
        parser.error("--tasks must be at least 1")
    checkout = options.checkout.resolve()
    python = options.python or asyncio.run(python_for(checkout))
    with tempfile.TemporaryDirectory() as scratch:
        (keep := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        agreed = [compare(suite, checkout, python, keep, options.tasks) for suite in options.suites]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    try:
        main()
    except ThinkingBoxError as error:
        sys.exit(str(error))
