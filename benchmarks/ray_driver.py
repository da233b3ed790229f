"""Measure the CPU time that a driver spends on each trial, with `tb infer`'s own classes on a local Ray cluster.

Run it from the repository's root: `python -m benchmarks.ray_driver`. The time is that of all the driver's threads,
Ray's included, after a round of warming up. The model is a scripted endpoint in another process.
"""

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import os
import random
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.endpoint import Endpoint, calls
from tests.scale.cluster import Cluster
from thinkingbox.config import Config
from thinkingbox.core.task import Task
from thinkingbox.datasets.select import load_tasks
from thinkingbox.resources.mcp.servers import ProcessServer, Servers, load_servers
from thinkingbox.results.journal import Journal
from thinkingbox.run.batch import Batch
from thinkingbox.run.cluster.ray_site import RaySite
from thinkingbox.run.cluster.runner import ClusterRunner
from thinkingbox.run.plan import Plan
from thinkingbox.run.process import suit_many_trials
from thinkingbox.sandbox import Sandbox
from thinkingbox.suite.generate import generate

SERVER = """
import json, random
from thinkingbox.core.stdio_server import serve

def text(size):
    return " ".join(random.choices([f"word{n}" for n in range(500)], k=size // 8))

def call(name, arguments):
    return json.dumps({"status": "ok", "text": text(%(state)d if "effects" in name else %(result)d)}), False

schema = {"type": "object", "properties": {f"p{n}": {"type": "string", "description": "x" * 120} for n in range(5)}}
names = ["__reserved__init", "__reserved__geteffects", *(f"tool{n}" for n in range(%(tools)d))]
serve("big", [{"name": name, "description": "y" * 300, "inputSchema": schema} for name in names], call)
"""
LARGE = {"tools": 30, "result": 1500, "state": 100_000}
LARGE_REQUESTS, LARGE_PROMPT = 12, 15_000


def serve_model(pipe) -> None:
    def large(request):
        made = sum(message["role"] == "tool" for message in request["messages"])
        return "Done. <DONE>" if made + 1 == LARGE_REQUESTS else calls((f"tool{made}", {"p0": "value"}))

    def bundled(request):
        script = scripts[next(each["content"] for each in request["messages"] if each["role"] == "user")]
        made = sum(message["role"] == "tool" for message in request["messages"])
        return calls((script[made].tool, script[made].arguments)) if made < len(script) else "Done. <DONE>"

    scripts = {task.query: task.reference or [] for task in bundled_tasks()}
    with Endpoint() as endpoint:
        endpoint.models |= {"large": large, "bundled": bundled}
        pipe.send(endpoint.config(""))
        pipe.recv()


def bundled_tasks() -> list[Task]:
    # Twins share their query, which is all that the endpoint has to go by.
    return list(generate("retail", count=40))[::2]


def large_task() -> Task:
    prompt = " ".join(f"rule{random.randrange(500)}" for _ in range(LARGE_PROMPT // 8))
    return Task(
        uid="large",
        agent={"system_instructions": prompt, "builtin_tools": []},
        scenario={"world_state": {"big": {}}, "tools": [{"name": f"tool{n}"} for n in range(LARGE["tools"])]},
        query="Go.",
        test_code="def check(x, judge):\n    assert x.effects['big']['text']\n__tb_test_fn = check\n",
    )


async def measure(cluster: Cluster, agent: dict, tasks: list[Task], servers: Servers, options) -> dict:
    config = Config.model_validate({"orchestrator": {"agent_model": agent}})
    sandbox = Sandbox(config, servers, servers_python=options.servers_python)
    runner = ClusterRunner(partial(RaySite, cluster.address), sandbox)
    async with runner.ready_for(tasks):
        await asyncio.gather(*(runner.run(task) for task in tasks * options.nodes))
        with Journal(output := Path(f"{time.time()}.jsonl")) as journal:
            plan = Plan(tasks, max(1, options.trials // len(tasks)))
            batch = Batch(runner, plan, journal, size=options.in_flight)
            batch.start_afresh()
            nodes = node_cpu(cluster)
            cpu, loop, wall = time.process_time(), time.thread_time(), time.monotonic()
            await batch.run()
            cpu, loop, wall = time.process_time() - cpu, time.thread_time() - loop, time.monotonic() - wall
        nodes = node_cpu(cluster) - nodes
        idle = time.process_time()
        await asyncio.sleep(3)
        idle = (time.process_time() - idle) / 3
    records = [json.loads(line) for line in output.read_bytes().splitlines()]
    done = len(records)
    return {
        "trials": done,
        "passed": sum(bool(each["test_result"] and each["test_result"]["result"]) for each in records),
        "errors": batch.tally.errored,
        "requests_a_trial": round(sum(len(each["usage"] or ()) for each in records) / done, 1),
        "record_kb": round(output.stat().st_size / done / 1000),
        "driver_cpu_ms_a_trial": round(1000 * cpu / done, 2),
        "of_which_event_loop": round(1000 * loop / done, 2),
        "idle_cpu_ms_a_second": round(1000 * idle, 1),
        "node_cpu_ms_a_trial": round(1000 * nodes / done, 1),
        "wall_seconds": round(wall, 1),
    }


def node_cpu(cluster: Cluster) -> float:
    """Seconds used by the nodes' processes, and by those of their children that have ended."""
    ticks = 0
    for pid in (pid for node in cluster.nodes for pid in node.processes()):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--in-flight", type=int, default=32)
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--dataset", type=lambda text: Path(text).absolute(), help="measure this dataset instead")
    parser.add_argument("--agent", default="think")
    parser.add_argument("--test-list", type=Path)
    parser.add_argument("--servers-python")
    options = parser.parse_args()
    script, servers = {"type": "builtin", "name": "reference"}, load_servers(dataset=options.dataset)
    servers.entries["big"] = ProcessServer(command=["{python}", "tools/big.py"])
    chosen = options.dataset and load_tasks(dataset=options.dataset, agent=options.agent, test_list=options.test_list)
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve_model, args=(theirs,), daemon=True).start()
    model = ours.recv()
    with Cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        cluster.add(options.nodes)
        os.environ |= cluster.env
        os.chdir(folder)
        Path("tools").mkdir()
        Path("tools/big.py").write_text(SERVER % LARGE)
        cases = {
            "bundled, scripted agent": (script, bundled_tasks()),
            "bundled, relayed model": (model | {"deployment": "bundled"}, bundled_tasks()),
            "large, relayed model": (model | {"deployment": "large"}, [large_task()]),
        }
        if chosen:
            cases = {"dataset, scripted agent": (script, chosen)}
        suit_many_trials()
        for name, (agent, tasks) in cases.items():
            case = (cluster, agent, tasks, servers, options)
            print(name, json.dumps(asyncio.run(measure(*case))), flush=True)


if __name__ == "__main__":
    main()
