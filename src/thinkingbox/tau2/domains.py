"""A τ²-bench domain as a resource. Each trial has a warm fork of `bridge`, and asks it for one thing at a time."""

import asyncio
import os
import tomllib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from thinkingbox.core import jsonio
from thinkingbox.core.background import apart
from thinkingbox.core.errors import Fault, InputError, Party
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolCall, ToolDef
from thinkingbox.core.task import TAU2, Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import Details, Trial
from thinkingbox.core.verdict import TestContext, TestResult
from thinkingbox.diff.compare import MOST_DIFFERENCES
from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.diff.snapshots import Snapshots
from thinkingbox.files.text import read_text
from thinkingbox.grading.relay import Relay
from thinkingbox.processes.child import Child, describe_exit
from thinkingbox.processes.launcher import Launcher
from thinkingbox.resources.base import Instance, Owner, Resource, Setting, Tool, ToolResult
from thinkingbox.resources.instances import MOST_CHANGES, Instances
from thinkingbox.resources.mcp.environment import build_environment
from thinkingbox.results.tau.rewards import TERMINATION, verdict
from thinkingbox.results.tau.turns import turns_of
from thinkingbox.tau2.checkout import CHECKOUT, commit_of

_START_SECONDS = 300.0
"""For a first answer, and for our own work. Some of banking's searches index 700 documents as they start."""


class Simulation(Instance):
    """One trial's environment."""

    knows_its_writes = True

    def __init__(self, child: Child, commit: str) -> None:
        self._child, self._commit = child, commit
        self._turn = asyncio.Lock()
        self._calls: list[Json] = []
        self.opening: Json = {}
        """The checkout's prompts, tools and limits for this task."""
        self.conversation: Json = {}
        """What its evaluator is to be given. The episode keeps it up to date."""
        self.has_failed = False
        """Whether the last call raised."""

    async def ask(self, request: Json, seconds: float = _START_SECONDS, party: Party = "tool_server") -> Json:
        async with self._turn:
            self._child.send(jsonio.dumps(request) + b"\n")
            try:
                async with asyncio.timeout(seconds):
                    line = await self._child.stdout.readline()
            except BaseException as error:
                # Its late answer would be taken for that of the next request.
                await self._child.stop(grace=0)
                if not isinstance(error, TimeoutError):
                    raise
                raise Fault(party, f"τ²-bench did not answer in {seconds:g} seconds: {request['do']}.") from None
        if not line.endswith(b"\n"):
            status = describe_exit(await self._child.stop())
            raise Fault("tool_server", f"τ²-bench's process {status}. {self._child.stderr_tail()}".strip())
        answer: Json = jsonio.loads(line)
        if "problem" in answer:
            raise Fault(party, f"τ²-bench raised {answer['problem']}", retryable=party != "test")
        return answer

    async def join(self, trial: Setting) -> None:
        self._seconds = trial.limits.tool_seconds
        self.opening = await self.ask({"do": "open", "task": trial.task.init[TAU2]["task"]})
        self.opening["commit"] = self._commit
        owners: tuple[Owner, ...] = ("agent", "user")
        self.tools = [Tool(ToolDef(**each), owner) for owner in owners for each in self.opening["tools"][owner]]
        await super().join(trial)

    async def call(self, call: ToolCall) -> ToolResult:
        return await self.call_as(next(each.owner for each in self.tools if each.definition.name == call.name), call)

    async def call_as(self, owner: Owner, call: ToolCall) -> ToolResult:
        """Also of a tool that is not on offer, for τ²-bench to run or refuse."""
        request = {"do": "call", "name": call.name, "arguments": call.arguments, "by_user": owner == "user"}
        answer = await self.ask(request, self._seconds)
        self.has_failed = answer["failed"]
        noted = {"tool": call.name, "wrote": answer["wrote"], "failed": answer["failed"]}
        self._calls.append(noted | ({"by": "user"} if owner == "user" else {}))
        return ToolResult(answer["text"], answer["failed"], answer["wrote"])

    async def report(self) -> Json:
        """The rows that τ²-bench's evaluator compares. Where it is content, nothing counts as a difference."""
        state = await self.ask({"do": "state"})
        rows = Snapshots(state["initial"], state["actual"], state["expected"])
        differences = [] if state["is_right"] else rows.differences()
        return {
            TAU2: {
                "changes": [each.shown() for each in rows.made[:MOST_CHANGES]],
                "change_count": len(rows.made),
                "calls": list(self._calls),
                STATE_DIFF: [each.model_dump() for each in differences[:MOST_DIFFERENCES]],
                "more_differences": len(differences) > MOST_DIFFERENCES,
                "expected_changes": len(rows.due),
                **self.conversation,
            }
        }


def simulation_of(toolbox: Toolbox | None) -> Simulation | None:
    found = toolbox.by_name.get(TAU2) if isinstance(toolbox, Instances) else None
    return found if isinstance(found, Simulation) else None


async def python_for(checkout: Path) -> str:
    """One that has the checkout's dependencies, in a version that it allows."""
    project = tomllib.loads(read_text(checkout / "pyproject.toml"))["project"]
    return await build_environment([checkout], TAU2, base=project.get("requires-python", "3.12"), extras="[knowledge]")


class Domains(Resource):
    def __init__(self, name: str, *, python: str | None, memory_mb: int | None) -> None:
        """Without a `python` that has τ²-bench's dependencies, an environment is built."""
        super().__init__(name)
        self._python, self._memory_mb = python, memory_mb
        self._launchers: dict[tuple[str, ...], Launcher] = {}
        self._starting = asyncio.Lock()
        self._commits: dict[tuple[str, ...], str] = {}

    async def prepare(self, tasks: Sequence[Task]) -> None:
        """A checkout that cannot start is refused before any trial."""
        for task in {_key(task): task for task in tasks}.values():
            try:
                async with self.open(task) as simulation:
                    await simulation.ask({"do": "open", "task": task.init[TAU2]["task"]})
            except Fault as fault:
                where = task.metadata[CHECKOUT]
                raise InputError(f"{task.metadata.get('suite')} cannot start from {where}. {fault}") from None

    async def _launcher(self, task: Task) -> Launcher:
        async with self._starting:
            if (key := _key(task)) not in self._launchers:
                root = Path(key[0])
                if not (root / "src/tau2").is_dir():
                    raise InputError(f"{task.uid} needs its checkout of τ²-bench, which is no longer at {root}.")
                python = self._python or await python_for(root)
                paths = os.pathsep.join([str(Path(__file__).parent), str(root / "src")])
                env = {**os.environ, "PYTHONPATH": paths, "TAU2_DATA_DIR": str(root / "data")}
                command = [python, "-P", "-m", "bridge.serve", *key[1:]]
                self._commits[key] = await apart(lambda: commit_of(root))
                self._launchers[key] = Launcher(command, name="τ²-bench", env=env, memory_mb=self._memory_mb)
        return self._launchers[key]

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Simulation]:
        child = await (await self._launcher(task)).spawn()
        try:
            yield Simulation(child, self._commits[_key(task)])
        finally:
            # It leaves by itself, since some of banking's searches have a folder to remove.
            await child.stop()

    async def evaluate(self, task: Task, context: TestContext, toolbox: Toolbox | None, relay: Relay) -> TestResult:
        """τ²-bench's own verdict. It replays the calls, so a stored trial needs only a fresh process."""
        effects, written = context.effects.get(TAU2) or {}, task.init[TAU2]["task"]
        if TERMINATION not in effects:
            raise Fault("test", f"{task.uid}: this trial holds no conversation for τ²-bench to grade.", retryable=False)
        trial = Trial(uid=task.uid, messages=context.messages, thinkingbox=Details(user_calls=effects["user_calls"]))
        request = {"do": "evaluate", "task": written, "turns": turns_of(trial), "ending": effects[TERMINATION]}
        live = simulation_of(toolbox)
        async with nullcontext(live) if live else self.open(task) as simulation:
            answer = await simulation.ask(request | {"has_judge": relay.has_judge}, party="test")
            if "judge" in answer:
                judged = await relay.answer({"kind": "judge", "messages": answer["judge"]})
                if "error" in judged:
                    raise Fault("judge", judged["error"])
                answer = await simulation.ask({"do": "judge", "text": judged["text"]}, party="judge")
        return verdict(answer["reward_info"], effects[TERMINATION])

    async def close(self) -> None:
        launchers, self._launchers = self._launchers, {}
        await asyncio.gather(*(each.close() for each in launchers.values()))


def _key(task: Task) -> tuple[str, ...]:
    entry = task.scenario.world_state[TAU2]
    return str(task.metadata.get(CHECKOUT)), entry["domain"], entry["retrieval"] or ""
