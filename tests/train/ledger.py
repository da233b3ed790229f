"""Tasks on the ledger server, made in memory."""

from pathlib import Path

from tests.endpoint import calls
from tests.run import project
from thinkingbox.core.task import Task
from thinkingbox.resources.mcp.servers import ProcessServer, Servers

_SCRIPT = Path(project.__file__).with_name("ledger_server.py")
SERVERS = Servers({"ledger": ProcessServer(command=["{python}", str(_SCRIPT)])})


def task(uid="ledger.py:pay_ten", check=project.PAID_TEN, **fields):
    return Task.model_validate(
        {
            "uid": uid,
            "agent": {"system_instructions": "Be brief.", "builtin_tools": []},
            "scenario": {"world_state": {"ledger": {}}, "tools": [{"name": "balance"}, {"name": "pay"}]},
            "query": "Pay 10.",
            "test_code": f"def check(x, judge):\n    {check}\n__tb_test_fn = check\n",
            **fields,
        }
    )


def pay(amount=10, **more):
    return calls(("pay", {"amount": amount, **more}))


def play(env, actions, chosen=None):
    rollout = env.reset(chosen)
    for action in actions:
        rollout = env.step(rollout, action)
    return rollout
