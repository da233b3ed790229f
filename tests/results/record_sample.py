"""Record the sample of a new results format from real runs: `python -m tests.results.record_sample`."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.conftest import TB
from tests.endpoint import Endpoint, Raw
from tests.run.project import PAID_TEN, Project, wait_until
from tests.scale.bank import teller
from tests.scale.support import Gate, has_paid
from thinkingbox.core.trial import FORMAT

WORLD = '''from thinkingbox import World

till = World("till", schema="CREATE TABLE payments (id INTEGER PRIMARY KEY, amount INTEGER)")


@till.tool
def pay(world, amount: int):
    """Pay."""
    return world.payments.insert(amount=amount)
'''


def agent(request):
    if has_paid(request) and "Overdrawn" in json.dumps(request):
        return Raw(400, {"error": {"message": "Something odd"}})
    reply = teller(request)
    return {"content": reply, "reasoning_content": "Be brief."} if isinstance(reply, str) else reply


def record(project):
    price = {"input": 2.5, "output": 10}
    project.config["orchestrator"]["agent_model"]["price"] = price
    project.endpoint.models["agent"] = agent
    project.role("user", "Pay 10.", price=price)
    project.role("judge", "Yes", price=price)
    project.write("dataset/till.py", WORLD)
    till = {"world_state": {"till": {"sql_world": "till.py:till"}}, "tools": [{"name": "pay"}]}
    project.write("dataset/scenario/till.yaml", till)
    judged = f'{PAID_TEN}; assert judge.text_yesno(x.response, "Is it polite?")'
    on_world = {"scenario": "till", "reference": [{"tool": "pay", "arguments": {"amount": 10}}]}

    project.task("judged", judged, query="Pay my bill.", user_context="The bill is 10.")
    project.output = project.folder / "single.yaml"
    project.infer("--dump", "tools,testcontext,userllm,raw")

    project.output = project.folder / "results.jsonl"
    project.task("wrong", query="Pay 7.")
    project.task("crashed_test", 'x.effects["ledger"]["refunds"]')
    project.task("provider_error", query="Overdrawn, but pay 10.")
    project.task("world", "pass", **on_world)
    project.task("world_wrong", "pass", **on_world, query="Pay 7.")
    project.infer()

    # Resuming notes what the errored trial cost, and the kill leaves a conversation that awaits its verdict.
    project.task("held", judged)
    project.endpoint.models["judge"] = judge = Gate(lambda request: "Yes")
    with project.start("--resume", "--batch-size", 1) as run:
        wait_until(lambda: judge.waiting)
        run.kill()
    judge.opened.set()


if __name__ == "__main__":
    sample = Path(__file__).with_name("formats") / str(FORMAT)
    with tempfile.TemporaryDirectory() as folder, Endpoint() as endpoint:
        record(Project(Path(folder), endpoint, lambda *words: subprocess.run([*TB, *words], cwd=folder, check=True)))
        shutil.copytree(folder, sample, ignore=shutil.ignore_patterns("servers", "config.yaml", "__pycache__"))
        for file in filter(Path.is_file, sample.rglob("*")):
            file.write_text(file.read_text().replace(folder, "/project"))
