"""A project that needs every kind of file: a server, its data, a test's helper, a world and its schema, a prompt."""

import json
import shutil

import yaml

from tests.endpoint import calls
from tests.run.project import Project
from thinkingbox.users.prompts import load_user_prompts

KEY = "sk-stays-on-the-driver"
USER_PROMPT = "You are a customer of the bank."

SERVER = """
import json, os, time
from thinkingbox.core.stdio_server import serve

payments = []

def call(name, arguments):
    if name == "pay":
        with open(os.path.join(os.environ["THINKINGBOX_DATA"], "support", "fee.txt")) as fee:
            payments.append(arguments["amount"] + int(fee.read()))
        time.sleep(arguments.get("seconds", 0))
    return json.dumps({"status": "ok", "payments": payments, "node": os.environ.get("TB_TEST_NODE")}), False

names = ["__reserved__init", "__reserved__geteffects", "balance", "pay"]
serve("ledger", [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in names], call)
"""

WORLD = '''
from thinkingbox.resources.sql.world import World

till = World("till", schema="schema.sql")

@till.tool
def pay(world, amount: int):
    """Pay."""
    return world.payments.insert(amount=amount)
'''

RIGHT_TOTAL = 'import rules; assert x.effects["ledger"]["payments"] == [rules.TOTAL]'
JUDGED = RIGHT_TOTAL + '; assert judge.text_yesno(x.response, "Is it polite?")'


def teller(request):
    """Asks how much if it is not told, and then pays the last number that the user said."""
    said = [message["content"] for message in request["messages"] if message["role"] == "user"][-1]
    if request["messages"][-1]["role"] == "tool":
        return "Paid. <DONE>"
    amount = said.rstrip(".").split()[-1]
    return calls(("pay", {"amount": int(amount)})) if amount.isdigit() else "How much?"


def node_of(record):
    results = (json.loads(message["content"]) for message in record["messages"] if message["T"] == "ToolResponse")
    return next(results).get("node")


def agreeable(request):
    """A judge that says yes to a test's questions, and finds no false claim."""
    return '{"false_claims": []}' if "false_claims" in request["messages"][0]["content"] else "Yes"


class Bank(Project):
    def __init__(self, folder, endpoint, tb):
        super().__init__(folder, endpoint, tb)
        self.world = WORLD
        price = {"input": 1e6, "output": 0}
        self.config["orchestrator"]["agent_model"] |= {"credential": {"api_key": KEY}, "price": price}
        self.config["prompts"] = {"user": "prompts/user.yaml"}
        endpoint.models["agent"] = teller
        self.role("user", "Pay 10.")
        self.role("judge", agreeable)

    def every_kind_of_task(self):
        self.task("right", JUDGED)
        self.task("wrong", RIGHT_TOTAL, query="Pay 7.")
        self.task("vague", RIGHT_TOTAL, query="Pay my bill.", user_context="The bill is 10.")
        reference = [{"tool": "pay", "arguments": {"amount": 10}}]
        self.task("world", "pass", scenario="till", reference=reference)
        self.task("world_wrong", "pass", scenario="till", reference=reference, query="Pay 7.")

    def save(self):
        super().save()
        self.write("servers/servers.yaml", {"servers": {"ledger": {"command": ["{python}", "servers/ledger.py"]}}})
        self.write("servers/ledger.py", SERVER)
        self.write("support/fee.txt", "1")
        self.write("rules.py", "TOTAL = 11")
        self.write("dataset/worlds/till.py", self.world)
        self.write("dataset/worlds/schema.sql", "CREATE TABLE payments (id INTEGER PRIMARY KEY, amount INTEGER);")
        till = {"world_state": {"till": {"sql_world": "worlds/till.py:till"}}, "tools": [{"name": "pay"}]}
        self.write("dataset/scenario/till.yaml", till)
        prompts = load_user_prompts(None, can_end=False).model_dump() | {"system_instructions": USER_PROMPT}
        self.write("prompts/user.yaml", yaml.safe_dump(prompts))
        self.write(".env", f"KEY={KEY}")
        self.write("servers/.git/config", KEY)

    def remove_sources(self):
        for name in ("servers", "support", "dataset", "prompts"):
            shutil.rmtree(self.folder / name)
        (self.folder / "rules.py").unlink()
        shutil.rmtree(self.folder / "__pycache__", ignore_errors=True)
