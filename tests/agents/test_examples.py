"""The examples, run as written."""

import itertools
import os
import re
import tomllib

import pytest

from tests.docs.pages import ROOT
from tests.endpoint import calls
from tests.tools.support import python_having

EXAMPLES = ROOT / "examples/own_agent"


def support_model(request):
    """Looks the order up, and cancels it if it is pending. It believes whatever the tool then says."""
    messages = request["messages"]
    assert "Cancel only pending orders" in messages[0]["content"]
    order = int(re.search(r"\d+", messages[1]["content"])[0])
    results = [str(message["content"]) for message in messages if message["role"] == "tool"]
    if not results:
        return calls(("get_order", {"order_id": order}))
    if "pending" not in results[0]:
        return "It has shipped, so I cannot cancel it. <DONE>"
    if len(results) == 1:
        reply = calls(("cancel_order", {"order_id": order, "refund": 130}))
        reply["tool_calls"][0]["id"] = "call_1"
        return reply
    return "Cancelled and refunded. <DONE>" if "ancelled" in results[1] else "That did not work."


RELAYED = """
import os, sys
import thinkingbox as tb
from thinkingbox.core.messages import calls_in

def test_it_is_relayed_and_replayed(tmp_path):
    respond, shop = sys.modules[os.environ["EXAMPLE"]].respond, sys.modules["shop"]
    task = shop.tasks(**{"tools": []} if "langgraph" in os.environ["EXAMPLE"] else {})[0]
    task = task.model_copy(update={"query": "Cancel order 1, if you like."})
    first, second = (tb.evaluate(respond, task, repeat=2, cache=tmp_path, cache_only=only) for only in (False, True))

    assert [t.outcome for t in first.trials] == [t.outcome for t in second.trials] and first.passed == first.failed
    assert sum(t.spend("agent").input_tokens for t in first.trials) == 40
    trial = next(t for t in first.trials if t.outcome == "pass")
    own = [message for call in trial.thinkingbox.model_calls for message in call.messages]
    assert [call.name for call in calls_in([*trial.messages, *own])] == ["get_order", "cancel_order"]
    edited = task.model_copy(update={"bot_instructions": "Be kind."})
    assert tb.evaluate(respond, edited, cache=tmp_path, cache_only=True).errored
"""


@pytest.mark.timeout(900)
@pytest.mark.parametrize("example", ["test_openai_agents.py", "test_langgraph.py"])
def test_a_real_framework_passes_and_is_caught_when_it_forgets_to_commit(example, endpoint, run_pytest, tmp_path):
    # Apart from ours, because LangChain brings a pytest plugin that would slow every test run.
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    python = python_having("--editable", str(ROOT), *ours, *(EXAMPLES / "requirements.txt").read_text().split())
    moods = itertools.cycle(["No. <DONE>", None])

    def flaky(request):
        return ("if you like" in str(request["messages"][-1]) and next(moods)) or support_model(request)

    endpoint.models["m"] = flaky
    (tmp_path / "test_relayed.py").write_text(RELAYED)
    env = {"OPENAI_BASE_URL": endpoint.base_url, "OPENAI_API_KEY": "sk-for-loopback", "LANGSMITH_TRACING": "false"}
    env |= {"MODEL": "m", "EXAMPLE": example.removesuffix(".py")}
    files = EXAMPLES / example, tmp_path / "test_relayed.py"
    shown = run_pytest("-c", os.devnull, "-s", "--tb-repeat", 3, *files, env=env, python=python)

    assert sum("if you like" in str(request) for request in endpoint.requests) == 4
    assert "4 passed" in shown and "6 of 6 trials passed" in shown
    assert (
        """  The agent said: Cancelled and refunded. <DONE>
  The database is not as expected: 2 differences.

  problem         table    row   column    expected     actual
  --------------  -------  ----  --------  -----------  ---------
  missing update  orders   id=1  status    "cancelled"  "pending"
  missing insert  refunds  id=1  order_id  1            (no row)
                                 amount    130          (no row)
"""
        in shown
    )
