"""Servers that are modules of one package share its import, and nothing else."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tools.support import PROGRAMS, eventually, is_running, killing_it_ends_what_it_names
from thinkingbox.core.errors import Fault
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import ProcessServer, Servers

# Forks of one process share its hash seed, and nothing else does.
SEED = "hash('seed')"


@pytest.fixture(autouse=True)
def _seeds(monkeypatch, caplog):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    caplog.set_level("INFO")


def write_package(folder, probe, package="", **modules):
    """`shop.a` and `shop.b`, which import `shop.of_a` and `shop.of_b`."""
    (folder / "shop").mkdir()
    shutil.copy(PROGRAMS / "wire.py", folder)
    (folder / "shop/__init__.py").write_text(package)
    for name in "ab":
        (folder / f"shop/of_{name}.py").write_text(modules.get(name, ""))
        top = f"import os, random, subprocess, shop, wire\nfrom shop import of_{name}\n"
        (folder / f"shop/{name}.py").write_text(f"{top}wire.serve({{'probe': lambda: {probe}}})\n")


def host_in(folder, **of_b):
    def entry(name, **more):
        return ProcessServer(command=[sys.executable, "-B", "-m", f"shop.{name}"], cwd=str(folder), **more)

    return LocalHost(Servers({"a": entry("a"), "b": entry("b", **of_b)}))


async def probe(host, name):
    async with host.open({name: {}}, ["probe"]) as box:
        return json.loads(await box.call("probe", {}))


async def test_what_one_server_does_to_the_package_stays_its_own(tmp_path):
    adds = {name: f"import shop; shop.rows.append({name!r})" for name in "ab"}
    write_package(
        tmp_path, f"[shop.rows.append(1) or shop.rows, {SEED}, random.random()]", "import random; rows = []", **adds
    )
    async with host_in(tmp_path) as host:
        rows, seeds, draws = zip(*[await probe(host, name) for name in "abab"], strict=True)
    assert (rows, len(set(seeds)), len(set(draws))) == ((["a", 1], ["b", 1]) * 2, 1, 4)


async def test_a_seed_that_the_package_chose_is_kept(tmp_path):
    write_package(tmp_path, "random.random()", "import random; random.seed(7)")
    async with host_in(tmp_path) as host:
        assert {await probe(host, name) for name in "ab"} == {random.Random(7).random()}


async def test_servers_with_other_variables_import_it_apart(tmp_path):
    write_package(tmp_path, "[shop.mode]", "import os; mode = os.getenv('MODE')")
    async with host_in(tmp_path, env={"MODE": "b"}) as host:
        assert [await probe(host, name) for name in "ab"] == [[None], ["b"]]


@pytest.mark.parametrize(("where", "cold"), [("package", "ab"), ("a", "a")])
async def test_an_import_that_forks_would_share_makes_its_servers_cold(tmp_path, caplog, where, cold):
    write_package(tmp_path, SEED, **{where: "open('state', 'w').close()"})
    async with host_in(tmp_path) as host:
        for name in "ab":
            assert (await probe(host, name) != await probe(host, name)) == (name in cold)
    assert caplog.text.count("cold for each trial") == len(cold)


async def test_an_edit_of_the_package_reaches_the_next_trial_of_each(tmp_path, caplog):
    write_package(tmp_path, "shop.version", "version = 1")
    async with host_in(tmp_path) as host:
        await probe(host, "a")
        (tmp_path / "shop/__init__.py").write_text("version = 2")
        os.utime(tmp_path / "shop/__init__.py", (1, 1))
        assert [await probe(host, name) for name in "ba"] == [2, 2]
    assert "cold" not in caplog.text


async def test_a_broken_package_shows_its_error(tmp_path):
    write_package(tmp_path, "1", "raise ValueError('no shop today')")
    async with host_in(tmp_path) as host:
        with pytest.raises(Fault, match="no shop today"):
            await host.prepare("ab")


FAMILY = (
    "[int(open(f'/proc/{os.getppid()}/stat').read().split()[3]), os.getppid(), os.getpid(),"
    " subprocess.Popen(['sleep', '600'], start_new_session=True).pid]"
)


async def test_losing_the_process_that_imported_it_costs_no_later_trial(tmp_path):
    write_package(tmp_path, FAMILY)
    async with host_in(tmp_path) as host:
        package_server, fork_server, *_ = await probe(host, "a")
        assert package_server != os.getpid()
        os.kill(package_server, signal.SIGKILL)
        await eventually(lambda: not is_running(fork_server))
        pids = [*await probe(host, "a"), *await probe(host, "b")]
    await eventually(lambda: not any(map(is_running, pids)))


RUN = """
import asyncio, sys
from tests.processes.test_packages import host_in
async def main():
    async with host_in(sys.argv[1]) as host, host.open({"a": {}}, ["probe"]) as box:
        print(await box.call("probe", {}), flush=True)
        await asyncio.Event().wait()
asyncio.run(main())
"""


async def test_killing_the_run_leaves_no_process(tmp_path):
    write_package(tmp_path, FAMILY)
    words = [sys.executable, "-c", RUN, tmp_path]
    await killing_it_ends_what_it_names(subprocess.Popen(words, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]))
