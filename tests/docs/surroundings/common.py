from contextlib import contextmanager

import yaml

from tests.docs.pages import ROOT
from tests.endpoint import calls

SURROUNDINGS = {}

AGENT = "system_instructions: End with <DONE>.\nbuiltin_tools: []\n"
WORLD = '''
import thinkingbox as tb

shop = tb.World("shop", schema="CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT)")

@shop.tool
def cancel_order(world, order_id: str):
    """Cancel an order."""
    return world.orders.update(order_id, status="cancelled")

tasks = [tb.world_task(shop, "Hello.", expect=tb.Expect(refusal=True))]
'''
PROGRAMS = ROOT / "tests/tools/programs"
PASSES = "1 graded (1 passed, 0 failed)"


def around(page):
    return lambda function: SURROUNDINGS.setdefault(page, contextmanager(function))


def after_a_call(tool, arguments, text="Done. <DONE>"):
    """A model that calls the tool if it has it."""

    def reply(request):
        has_it = any(each["function"]["name"] == tool for each in request.get("tools") or ())
        return calls((tool, arguments)) if has_it and all(m["role"] != "tool" for m in request["messages"]) else text

    return reply


def config(reader, **more):
    return yaml.safe_dump({"orchestrator": {"agent_model": reader.endpoint.config("MODEL")}, **more})


def with_few_trials(reader):
    """Each starts an application, or is one of many tasks'."""
    reader.env["PYTEST_ADDOPTS"] += " --tb-repeat 1"
