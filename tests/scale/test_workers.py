"""`tb infer --workers`: the cluster's workers, as processes of this machine."""

import json
import os
import signal

import pytest

from tests.run.project import keys, passed, wait_until
from tests.scale.bank import JUDGED, RIGHT_TOTAL, WORLD, agreeable, teller
from tests.scale.support import Gate, finish, gist, has_paid, until
from tests.tools.support import children_of

SPINS = """
from pathlib import Path
from thinkingbox.resources.sql.world import World

till = World("till", schema="schema.sql", quick=True)

@till.tool
def pay(world, amount: int):
    while amount == 10:
        Path("spinning").touch()
    return world.payments.insert(amount=amount)
"""


@pytest.fixture
def spread():
    return ["--workers", 2], {}


def workers(run):
    return children_of(run.pid)


def test_workers_give_the_records_of_one_process(bank):
    bank.every_kind_of_task()
    bank.task("nosy", "import os; print(os.environ['DOOR'], end=''); assert False")
    bank.config["judge_model"]["credential"] = {"api_key": "open-sesame"}
    bank.infer("--repeat", 2, env={"DOOR": "open-sesame"})
    alone = bank.records()
    bank.infer("--repeat", 2, "--workers", 2, env={"DOOR": "open-sesame"})

    assert [passed(record) for record in alone[::2]] == [True, False, True, True, False, False]
    assert list(map(gist, bank.records())) == list(map(gist, alone))
    assert [record["test_result"] for record in bank.records()] == [record["test_result"] for record in alone]
    assert "open-sesame" not in bank.output.read_text()


def test_a_killed_worker_costs_only_its_conversations(bank, start):
    for name in ("judged_1", "judged_2"):
        bank.task(name, JUDGED)
    for name in ("talking_1", "talking_2"):
        bank.task(name, RIGHT_TOTAL, query=f"{name}: pay 10.")
    agent = Gate(teller, lambda request: has_paid(request) and "talking" in json.dumps(request))
    judge = Gate(agreeable)
    bank.endpoint.models |= {"agent": agent, "judge": judge}

    run = start("--batch-size", 4)
    until(run, lambda: len(agent.waiting) == len(judge.waiting) == 2)
    victim, _ = workers(run)
    os.kill(victim, signal.SIGKILL)
    until(run, lambda: len(agent.waiting) == len(judge.waiting) == 3)
    until(run, lambda: len(set(workers(run)) - {victim}) == 2)
    agent.opened.set()
    judge.opened.set()

    assert "A worker on this machine was lost. Trials in flight there: 2." in finish(run)
    assert keys(bank.records()) == [(name, 0) for name in bank.tests] and all(map(passed, bank.records()))
    assert len(bank.endpoint.sent_to("agent")) == 2 * 4 + 2, "only the unfinished conversation is had again"
    wait_until(lambda: not bank.processes())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_no_process_outlives_the_run_even_in_a_tool_that_never_returns(bank, start, how):
    bank.world = SPINS
    bank.task("spins", "pass", scenario="till", reference=[{"tool": "pay", "arguments": {"amount": 7}}])
    bank.task("talking", RIGHT_TOTAL)
    bank.endpoint.models["agent"] = agent = Gate(teller, has_paid)
    run = start()
    until(run, lambda: agent.waiting and (bank.folder / "spinning").exists())
    assert len(bank.processes()) > 3

    run.send_signal(how)

    assert ("--resume" in finish(run, code=1 if how == signal.SIGINT else -how)) == (how == signal.SIGINT)
    wait_until(lambda: not bank.processes())
    agent.opened.set()


def test_what_workers_cannot_do_is_refused_before_anything_is_touched(bank):
    bank.output.write_text("earlier\n")
    assert "Raise --batch-size" in bank.infer("--workers", 6, code=1).stderr
    assert "cannot go with --ray" in bank.infer("--workers", 2, "--ray", "auto", code=1).stderr
    bank.world = WORLD.replace("def pay", "def spend")
    bank.task("world", "pass", scenario="till")
    assert "there is no tool 'pay'" in bank.infer("--workers", 2, code=1).stderr
    assert bank.output.read_text() == "earlier\n"
