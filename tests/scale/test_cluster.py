"""Runs on a local Ray cluster of two nodes and a head."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.endpoint import Raw, calls
from tests.run.project import failure, keys, passed, wait_until
from tests.scale.bank import JUDGED, KEY, RIGHT_TOTAL, USER_PROMPT, agreeable, node_of, teller
from tests.scale.cluster import Cluster
from tests.scale.support import PATIENCE, Gate, finish, gist, has_paid, until

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def _cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(_cluster):
    _cluster.add(2 - len(_cluster.nodes))
    return _cluster


@pytest.fixture
def spread(cluster):
    return ["--ray", cluster.address], cluster.env


def nothing_is_left(cluster):
    try:
        wait_until(lambda: not any(node.leftovers() for node in cluster.nodes))
    finally:
        assert [node.leftovers() for node in cluster.nodes] == [[] for _ in cluster.nodes]


def test_two_nodes_give_a_local_runs_records_without_the_drivers_files_or_keys(bank, cluster, start):
    bank.every_kind_of_task()
    bank.infer("--repeat", 2, "--dump", "raw")
    local = bank.records()
    bank.endpoint.requests.clear()
    bank.endpoint.models["agent"] = gate = Gate(teller)

    run = start("--repeat", 2, "--batch-size", 2, "--dump", "raw")
    until(run, lambda: len(gate.waiting) == 2)
    bank.remove_sources()
    gate.opened.set()
    finish(run)

    records = bank.records()
    assert [passed(record) for record in local[::2]] == [True, False, True, True, False]
    assert list(map(gist, records)) == list(map(gist, local))
    assert [len(record["raw_messages"]) for record in records] == [len(record["raw_messages"]) for record in local]
    assert {node_of(record) for record in records[:2]} == {str(node.home) for node in cluster.nodes}
    assert bank.endpoint.sent_to("user")[0]["messages"][0]["content"] == USER_PROMPT
    for node in cluster.nodes:
        copies = [path for path in node.home.rglob("*") if path.is_file()]
        assert "fee.txt" in {path.name for path in copies}
        assert [path for path in copies if KEY.encode() in path.read_bytes()] == []
    nothing_is_left(cluster)


def test_a_killed_node_costs_only_its_conversations_and_a_new_node_gets_work(bank, cluster, start):
    for name in ("judged_1", "judged_2"):
        bank.task(name, JUDGED)
    for name in ("talking_1", "talking_2", "later_1", "later_2"):
        bank.task(name, RIGHT_TOTAL, query=f"{name}: pay {7 if name.endswith('2') else 10}.")
    bank.infer()
    local = bank.records()
    bank.endpoint.requests.clear()
    agent = Gate(teller, lambda request: has_paid(request) and "talking" in json.dumps(request))
    judge = Gate(agreeable)
    bank.endpoint.models |= {"agent": agent, "judge": judge}

    run = start("--batch-size", 4)
    until(run, lambda: len(agent.waiting) == len(judge.waiting) == 2)
    bank.remove_sources()
    cluster.kill(victim := cluster.nodes[0])
    until(run, lambda: len(agent.waiting) == len(judge.waiting) == 3)
    [newcomer] = cluster.add()
    assert any("has joined" in line for line in run.stdout)
    agent.opened.set()
    judge.opened.set()
    finish(run)

    records = bank.records()
    assert keys(records) == keys(local)
    assert [passed(each) for each in records] == [passed(each) for each in local] == [True, True] + [True, False] * 2
    assert str(victim.home) in map(node_of, records[:2]), "the finished conversation is kept, and only graded"
    assert str(victim.home) not in map(node_of, records[2:])
    assert str(newcomer.home) in map(node_of, records[4:])
    assert len(bank.endpoint.sent_to("agent")) == 2 * len(records) + 2
    # The one answer that the lost conversation got was paid for.
    assert sum(record["thinkingbox"]["spend"]["agent"]["usd"] for record in records) == 10 * (2 * len(records) + 1)


def test_a_429_on_one_node_holds_back_the_other(bank, cluster, start):
    bank.task("first", RIGHT_TOTAL, query="First, pay 10.")
    bank.task("second", RIGHT_TOTAL)
    both, refused = threading.Barrier(2), threading.Event()

    def agent(request):
        both.wait(PATIENCE)
        if "First" in json.dumps(request):
            return Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "400"})
        refused.wait(PATIENCE)
        return teller(request)

    bank.endpoint.models["agent"] = agent
    run = start()
    assert any("answered 429" in line for line in run.stdout)
    refused.set()
    # Only time can show that a request is not sent. A slow machine makes this prove less, but never fail.
    with pytest.raises(subprocess.TimeoutExpired):
        run.wait(2)
    run.send_signal(signal.SIGUSR1)
    finish(run, code=1)

    assert len(bank.endpoint.requests) == 2
    assert all("SIGUSR1" in record["thinkingbox"]["failure"]["message"] for record in bank.records())
    assert len(bank.records()) == 2
    nothing_is_left(cluster)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL, "--timeout"], ids=lambda how: getattr(how, "name", how))
def test_a_run_that_is_cut_short_leaves_no_process(bank, cluster, start, how):
    bank.task("stuck", RIGHT_TOTAL)
    bank.endpoint.models["agent"] = calls(("pay", {"amount": 10, "seconds": 600}))
    run = start("--repeat", 2, *(["--timeout", 1] if how == "--timeout" else []))
    if how == "--timeout":
        finish(run, code=1)
        assert ["--timeout" in record["metadata"]["error"]["message"] for record in bank.records()] == [True] * 2
    else:
        until(run, lambda: len(bank.endpoint.requests) == 2)
        assert all(node.leftovers() for node in cluster.nodes)
        run.send_signal(how)
        said = finish(run, code=1 if how == signal.SIGINT else -how)
        assert ("--resume" in said) == (how == signal.SIGINT)
    nothing_is_left(cluster)


def test_a_trial_that_keeps_killing_its_worker_becomes_an_error(bank, cluster, start):
    bank.task("cursed", RIGHT_TOTAL, query="Cursed: pay 10.")
    bank.task("sound", RIGHT_TOTAL)

    def agent(request):
        if "Cursed" in json.dumps(request) and has_paid(request):
            home = json.loads(request["messages"][-1]["content"])["node"]
            for pid in next(node for node in cluster.nodes if str(node.home) == home).workers():
                os.kill(pid, signal.SIGKILL)
        return teller(request)

    bank.endpoint.models["agent"] = agent
    finish(start("--batch-size", 1))

    cursed, sound = bank.records()
    assert failure(cursed) == ("harness", True) and passed(sound)
    assert len(bank.endpoint.requests) == 3 * 2 + 2
    nothing_is_left(cluster)


ROLLOUTS = """
import json, shutil, sys
from pathlib import Path
from thinkingbox.datasets.select import load_tasks
from thinkingbox.train.cluster import RayEnvironment
from thinkingbox.train.wire import Sample

tasks = load_tasks(dataset=Path("dataset"), agent="plain", inputs=Path("dataset/test_case"))

def policy(rollout):
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 10}'}}
    message = "Paid. <DONE>" if rollout.steps else {"tool_calls": [call]}
    return Sample(message, [1, 2, 3][: 1 + 2 * rollout.steps], [2], [-0.5])

with RayEnvironment(tasks, address=sys.argv[1], config="config.yaml") as env:
    for name in ("servers", "support", "dataset"):
        shutil.rmtree(name)
    by_model = [env.roll_out(None, 2, task, seed=5) for task in tasks]
    by_policy = env.roll_out(policy, 2, tasks[0])
    try:
        env.roll_out(lambda rollout: 1 / 0)
    except ZeroDivisionError:
        print(json.dumps({
            "rewards": [[each.reward for each in group] for group in [*by_model, by_policy]],
            "labels": [
                [details.model, details.fingerprints, details.spend["agent"].model_dump()]
                for details in (by_model[0][0].trial.thinkingbox, by_policy[0].trial.thinkingbox)
            ],
            "masks": [row.mask for each in by_policy for row in each.rows],
            "nodes": [json.loads(each.messages[-2]["content"])["node"] for each in by_policy],
        }))
"""


def test_rollouts_run_on_both_nodes_with_the_policy_in_the_driver(bank, cluster):
    bank.every_kind_of_task()
    bank.infer("--batch-size", 6)
    evaluated = bank.records()[0]["thinkingbox"]
    bank.endpoint.requests.clear()
    command = [sys.executable, "-c", ROLLOUTS, cluster.address]
    done = subprocess.run(command, cwd=bank.folder, env=os.environ | cluster.env, capture_output=True, text=True)

    assert done.returncode == 0 and "was lost" not in done.stderr, done.stderr
    seen = json.loads(done.stdout)
    assert seen["rewards"] == [[reward] * 2 for reward in (1, 0, 1, 1, 0, 1)]
    by_model, by_policy = seen["labels"]
    assert by_model == [evaluated["model"], evaluated["fingerprints"], evaluated["spend"]["agent"]]
    assert by_policy[:2] == [None, evaluated["fingerprints"] | {"model": "policy"}]
    assert seen["masks"] == [[1, 0, 1]] * 2
    assert set(seen["nodes"]) == {str(node.home) for node in cluster.nodes}
    assert [request["seed"] for request in bank.endpoint.sent_to("user")] == [5, 5]
    nothing_is_left(cluster)


def test_with_no_usable_node_left_the_run_stops_and_can_be_resumed(bank, cluster, start, tmp_path_factory):
    bank.task("finished", RIGHT_TOTAL)
    bank.task("held", JUDGED)
    bank.task("unstarted", RIGHT_TOTAL)
    bank.endpoint.models["judge"] = judge = Gate(agreeable)
    older = tmp_path_factory.mktemp("older") / "thinkingbox-0.1.dist-info"
    older.mkdir()
    (older / "METADATA").write_text("Name: thinkingbox\nVersion: 0.1\n")

    run = start("--batch-size", 1)
    until(run, lambda: judge.waiting)
    cluster.add(env={"PYTHONPATH": str(older.parent)})
    for node in cluster.nodes[:2]:
        cluster.kill(node)
    said = finish(run, code=1)
    cluster.kill(cluster.nodes[0])

    assert "has no worker left that can run trials" in said and "--resume" in said
    assert "It has thinkingbox 0.1, and this is" in said
    assert keys(bank.records()) == [("finished", 0)]
    judge.opened.set()
    assert "1 finished, 1 to grade, 1 to run" in bank.infer("--resume").stderr
    assert list(map(passed, bank.records())) == [True] * 3
