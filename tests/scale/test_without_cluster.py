"""What is sent to nodes, and the errors that need no cluster."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.scale.bank import KEY, RIGHT_TOTAL
from thinkingbox.config import load_config
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.datasets.select import load_tasks
from thinkingbox.resources.mcp.environment import resolution_date
from thinkingbox.resources.mcp.servers import load_servers
from thinkingbox.run.cluster import shipment, workers
from thinkingbox.run.cluster.gathering import gather
from thinkingbox.run.cluster.site import Machine
from thinkingbox.sandbox import Sandbox


@pytest.fixture
def gathered(bank, monkeypatch):
    bank.task("right", RIGHT_TOTAL)
    bank.save()
    monkeypatch.chdir(bank.folder)

    def gathered():
        dataset = bank.folder / "dataset"
        tasks = load_tasks(dataset=dataset, agent="plain", inputs=dataset / "test_case")
        return gather(Sandbox(load_config("config.yaml"), load_servers(dataset=dataset)), tasks)

    return gathered


def copy_of(folder, sent):
    async def fetch():
        return sent.packed

    return asyncio.run(shipment.receive(sent.digest, fetch)) / folder.relative_to("/")


def test_secrets_results_and_ignored_files_stay_behind(bank, gathered):
    before = gathered()[1]
    for name in ("prod.env", "support/.env.local", "venv/pyvenv.cfg", "support/big/dump.bin", "support/a.log"):
        bank.write(name, KEY)
    bank.write(".tbignore", "\ufeff# too large\r\nsupport/big/\r\n*.log\r\n")
    bank.write("results.jsonl", '{"uid":"a","messages":[]}\n')
    (bank.folder / "support/settings").symlink_to(bank.folder / ".env")
    (bank.folder / "support/history").symlink_to(bank.folder / "servers/.git")
    (bank.folder / "support/loop").symlink_to(bank.folder)
    setup, sent = gathered()

    copy = copy_of(bank.folder, sent)
    assert (copy / "support/fee.txt").read_text() == "1"
    assert [path for path in copy.rglob("*") if path.is_file() and KEY in path.read_text()] == []
    assert sent.digest == before.digest
    assert KEY not in setup.config.model_dump_json() and "127.0.0.1" not in setup.config.model_dump_json()
    bank.write("support/fee.txt", "2")
    assert gathered()[1].digest != before.digest


def test_a_copy_without_git_resolves_dependencies_at_the_same_date(bank, gathered):
    bank.write("servers/tools/pyproject.toml", "[project]\nname = 'tools'\n")
    who = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["add", "servers/tools"], [*who, "commit", "-qm", "Add tools"]):
        subprocess.run(["git", *words], env=os.environ | {"GIT_COMMITTER_DATE": "2024-03-04T05:06:07Z"}, check=True)

    copy = copy_of(bank.folder, gathered()[1])

    assert not (copy / ".git").exists()
    assert resolution_date([copy / "servers/tools/pyproject.toml"]) == "2024-03-04T05:06:07+00:00"


def test_too_much_to_send_names_the_culprit_and_the_remedy(bank, gathered):
    with open(bank.folder / "support/weights.bin", "wb") as sparse:
        sparse.truncate(shipment.MOST_BYTES + 1)

    with pytest.raises(InputError, match=r"over 256 MB.*mostly in \S+/support\. .*\.tbignore"):
        gathered()


def test_an_address_where_no_ray_answers_is_an_error_that_keeps_earlier_results(bank):
    bank.output.write_text("earlier\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        assert f"No Ray cluster answers at {closed}" in bank.infer("--ray", closed, code=1).stderr
    web = bank.endpoint.base_url.split("/")[2]
    assert "something else listens there" in bank.infer("--ray", web, code=1).stderr
    assert "are not supported" in bank.infer("--ray", f"ray://{web}", code=1).stderr
    assert "is not a Ray address" in bank.infer("--ray", "127.0.0.1", code=1).stderr
    assert bank.output.read_text() == "earlier\n"


def test_without_ray_the_error_says_what_to_install(bank):
    hidden = "import sys; sys.modules['ray'] = None; from thinkingbox.cli.main import main; main()"
    command = [sys.executable, "-c", hidden, *bank.command("--ray", "auto")]
    done = subprocess.run(command, cwd=bank.folder, capture_output=True, text=True)

    assert done.returncode == 1 and "pip install 'thinkingbox[ray]'" in done.stderr and "Traceback" not in done.stderr


async def test_a_cluster_without_cpus_is_said_to_have_none(gathered, monkeypatch):
    async def machines():
        return {"head": Machine("the head", workers=0, cpus=0)}

    monkeypatch.setattr(workers, "_EMPTY_SECONDS", 0.01)
    site = SimpleNamespace(name="The cluster", setup=gathered()[0], joined=contextlib.nullcontext, machines=machines)
    with pytest.raises(ThinkingBoxError, match="The cluster has no node with CPUs"):
        await workers.Cluster(site, Sandbox()).__aenter__()


def test_a_worker_whose_driver_falls_silent_ends():
    ours, theirs = socket.socketpair()
    program = (
        "import asyncio, socket; from thinkingbox.run.cluster.node import serve; "
        "asyncio.run(serve(socket.socket(fileno=0), patience=0.1))"
    )
    with ours, theirs:
        assert subprocess.run([sys.executable, "-c", program], stdin=theirs, timeout=120).returncode == 0
