"""The CPU of a ThinkingBox-Bench trial under the README's command, with real searches.

A scripted endpoint on loopback first searches the policy, with a query that no trial has asked before, and then makes
the task's reference calls. CPU covers every process that `tb` starts, the search service included. Linux only.
"""

import argparse
import asyncio
import ctypes
import json
import os
import random
import re
import resource
import secrets
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import yaml
from aiohttp import web
from prompt_cache import LISTING

import thinkingbox as tb

PR_SET_CHILD_SUBREAPER = 36
FOUND = re.compile(r'"snippets":\s*\[\s*\{')


class SearchingModel:
    def __init__(self, tasks: list[tb.Task], searches: int) -> None:
        self.found: list[str] = []
        """The result of each search."""
        self._searches = searches
        self._states = {task.query.strip(): task.state for task in tasks}

    async def answer(self, request: web.Request) -> web.Response:
        body = await request.json()
        message = self._step(body) if "tools" in body else {"content": self._verdict(body)}
        return web.json_response({"choices": [{"message": {"role": "assistant", **message}}]})

    def _verdict(self, body: dict) -> str:
        return '{"false_claims": []}' if "false_claims" in json.dumps(body) else "Yes"

    def _step(self, body: dict) -> dict:
        query = next(each["content"] for each in body["messages"] if each["role"] == "user").strip()
        results = [each["content"] for each in body["messages"] if each["role"] == "tool"]
        if 0 < len(results) <= self._searches:
            self.found.append(results[-1])
        [init] = self._states[query].values()
        [tool] = (name for each in body["tools"] if (name := each["function"]["name"]).endswith("search_policy"))
        search = {"tool": tool, "parameters": {"query": " ".join([*query.split()[:12], secrets.token_hex(4)])}}
        for call in [*[search] * self._searches, *init["golden_test_case"]["tool_interactions"]][len(results) :]:
            function = {"name": call["tool"], "arguments": json.dumps(call.get("parameters", {}), default=str)}
            return {"tool_calls": [{"id": secrets.token_hex(), "type": "function", "function": function}]}
        return {"content": "Done. <DONE>"}


def sample(options: argparse.Namespace) -> list[tb.Task]:
    """The endpoint knows a task by its query, so those that share one are left out."""
    names = yaml.safe_load((options.checkout / LISTING).read_text())
    tasks = tb.load_tasks(options.checkout / "dataset", "think", names=names)
    uses = Counter(task.query.strip() for task in tasks)
    tasks = [task for task in tasks if uses[task.query.strip()] == 1]
    return random.Random(0).sample(tasks, options.tasks or len(tasks))


def cpu_of_descendants() -> float:
    """Waits for them all: the search service outlives a run for a while."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def main(options: argparse.Namespace, folder: Path) -> None:
    tasks, listing, output = sample(options), folder / "tasks.yaml", folder / "results.jsonl"
    listing.write_text(yaml.safe_dump([task.uid for task in tasks]))
    model, app = SearchingModel(tasks, options.searches), web.Application(client_max_size=2**26)
    app.router.add_post("/{route:.*}", model.answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{runner.addresses[0][1]}/v1", "OPENAI_API_KEY": "for-loopback"}
    command = [options.tb, "infer", "--model", "openai/scripted", "--dataset", options.checkout / "dataset"]
    command += ["--agent", "think", "-r", options.repeat, "-o", output, "--test-list", listing]
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    before, began = cpu_of_descendants(), time.monotonic()
    run = await asyncio.create_subprocess_exec(*map(str, command), env=os.environ | env, stdout=sys.stderr)
    failed, wall = await run.wait(), time.monotonic() - began
    cpu, trials = cpu_of_descendants() - before, len(tasks) * options.repeat
    await runner.cleanup()
    if failed or not all(map(FOUND.search, model.found)):
        raise SystemExit("The run did not finish, or a search found nothing, so there is nothing to report.")
    with output.open() as lines:
        passed = sum(json.loads(line)["test_result"]["result"] for line in lines)
    figures = {"trials": trials, "passed": passed, "searches": len(model.found)}
    print(json.dumps(figures | {"cpu_s_per_trial": round(cpu / trials, 4), "wall_s": round(wall, 1)}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, required=True, help="of thinkingbox-data")
    parser.add_argument("--tasks", type=int, default=0, help="the size of a sample; by default all")
    parser.add_argument("--repeat", type=int, default=20)
    parser.add_argument("--searches", type=int, default=1, help="in each trial")
    parser.add_argument("--tb", default=Path(sys.executable).with_name("tb"), help="the program to measure")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args(), Path(scratch)))
