"""The share of input tokens that each provider would bill in full, for the trials of a ThinkingBox-Bench task.

`tb infer` plays the task's reference calls against an endpoint on loopback, whose ids differ in each trial, as a real
model's do. The providers' documented cache rules are then applied to the agent's requests, as if each reply had taken
`--reply-seconds`. Four characters count as a token, and a token that is written to a cache as billed in full.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

import thinkingbox as tb

LISTING = "releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml"
MARKS = ("cache_control", "prompt_cache_breakpoint")


@dataclass(frozen=True)
class Rules:
    least: int
    """Tokens, below which nothing is kept."""
    seconds: float
    step: int | None = None
    """Any prefix hits, in steps of so many tokens. Without it, only one that ended at a mark or at the last block."""
    lookback: int = sys.maxsize
    """Blocks before a mark."""
    per_minute: int = sys.maxsize
    """Requests for one key, or without one for all. Any more are taken to miss."""


PROVIDERS = {
    "openai/gpt-5.4": Rules(1024, 300, step=128, per_minute=15),
    "openai/gpt-6": Rules(1024, 1800, per_minute=15),
    "anthropic/claude": Rules(4096, 300, lookback=20),
    "gemini/gemini": Rules(4096, 300, step=1),
}


@dataclass
class Request:
    sent: float
    answered: float
    key: str | None
    prompt: str
    ends: list[int]
    """Where each block ends, in tokens."""
    marked: list[int]
    """Which blocks."""

    @classmethod
    def of(cls, body: dict, sent: float, answered: float) -> "Request":
        blocks = [*body.get("tools", ()), *body.get("system", ())]
        for message in body["messages"]:
            parts = message["content"] if isinstance(message.get("content"), list) else [message]
            blocks += [{"role": message["role"]} | part for part in parts]
        prompt, ends = "", []
        for block in blocks:
            prompt += json.dumps({key: value for key, value in block.items() if key not in MARKS})
            ends.append(len(prompt) // 4)
        marked = [n for n, block in enumerate(blocks) if block.keys() & MARKS]
        return cls(sent, answered, body.get("prompt_cache_key"), prompt, ends, [*marked, len(blocks) - 1])


def cached_tokens(request: Request, earlier: list[Request], rules: Rules) -> int:
    alike = [each for each in earlier if each.key == request.key]
    if sum(each.sent > request.sent - 60 for each in alike) >= rules.per_minute:
        return 0
    longest = 0
    for entry in (each for each in alike if request.sent - rules.seconds < each.answered <= request.sent):
        same = len(os.path.commonprefix([entry.prompt, request.prompt])) // 4  # noqa: RUF071
        if rules.step:
            longest = max(longest, same - same % rules.step)
        else:
            found = (n for n in entry.marked if any(0 <= mark - n < rules.lookback for mark in request.marked))
            longest = max([longest, *(entry.ends[n] for n in found if entry.ends[n] <= same)])
    return longest if longest >= rules.least else 0


class ReferenceModel:
    def __init__(self, calls: list[dict], options: argparse.Namespace) -> None:
        self.requests: list[Request] = []
        self._calls, self._latency = calls, options.latency
        self._stretch = options.reply_seconds / options.latency

    async def answer(self, request: web.Request) -> web.Response:
        body, sent = await request.json(), time.monotonic()
        if "tools" not in body:
            return web.json_response({"choices": [{"message": {"role": "assistant", "content": "Yes"}}]})
        await asyncio.sleep(self._latency)
        self.requests.append(Request.of(body, sent * self._stretch, time.monotonic() * self._stretch))
        call = next(iter(self._calls[sum(each["role"] == "assistant" for each in body["messages"]) :]), None)
        block, message = {"type": "text", "text": "Done. <DONE>"}, {"content": "Done. <DONE>"}
        if call:
            block = {"type": "tool_use", "id": uuid.uuid4().hex, "name": call["tool"], "input": call["parameters"]}
            function = {"name": call["tool"], "arguments": json.dumps(call["parameters"])}
            message = {"tool_calls": [{"id": block["id"], "type": "function", "function": function}]}
        chat = {"choices": [{"message": {"role": "assistant", **message}}]}
        return web.json_response({"content": [block]} if request.path.endswith("/messages") else chat)


async def requests_of(name: str, task: tb.Task, size: int, options: argparse.Namespace) -> list[Request]:
    [init] = task.state.values()
    model, app = ReferenceModel(init["golden_test_case"]["tool_interactions"], options), web.Application()
    app.router.add_post("/{route:.*}", model.answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    env = {f"{vendor}_BASE_URL": url for vendor in ("OPENAI", "ANTHROPIC", "GEMINI")}
    env |= {f"{vendor}_API_KEY": "for-loopback" for vendor in ("OPENAI", "ANTHROPIC", "GEMINI")}
    with tempfile.TemporaryDirectory() as folder:
        words = ["--model", name, "--user-model", "openai/user", "--judge-model", "openai/judge", "--agent", "think"]
        words += ["--dataset", options.checkout / "dataset", "--name", task.uid, "-r", options.repeat, "-b", size]
        words += ["--servers-python", options.servers_python] if options.servers_python else []
        command = [options.tb, "infer", *words, "-o", Path(folder, "results.jsonl")]
        run = await asyncio.create_subprocess_exec(*map(str, command), env=os.environ | env, stdout=sys.stderr)
        if await run.wait():
            raise SystemExit("The run did not finish, so there is nothing to report.")
    await runner.cleanup()
    return sorted(model.requests, key=lambda request: request.sent)


async def main(options: argparse.Namespace) -> None:
    name = options.task or (options.checkout / LISTING).read_text().partition("- ")[2].split()[0].strip("'\"")
    [task] = tb.load_tasks(options.checkout / "dataset", "think", names=[name])
    for size in options.batch_size:
        for provider, rules in PROVIDERS.items():
            requests = await requests_of(provider, task, size, options)
            sent = sum(request.ends[-1] for request in requests)
            cached = sum(cached_tokens(request, requests[:n], rules) for n, request in enumerate(requests))
            figures = {"requests": len(requests), "tokens": sent, "billed_in_full": round(1 - cached / sent, 3)}
            print(json.dumps({"task": task.uid, "model": provider, "in_flight": size, **figures}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, required=True, help="of thinkingbox-data")
    parser.add_argument("--task", help="by default the first of the benchmark")
    parser.add_argument("--repeat", type=int, default=20)
    parser.add_argument("--batch-size", type=int, nargs="+", default=[5, 20])
    parser.add_argument("--reply-seconds", type=float, default=5, help="for the rules")
    parser.add_argument("--latency", type=float, default=1, help="seconds that a reply really takes")
    parser.add_argument("--tb", default=Path(sys.executable).with_name("tb"), help="the program to measure")
    parser.add_argument("--servers-python", help="an interpreter that has the checkout's servers")
    asyncio.run(main(parser.parse_args()))
