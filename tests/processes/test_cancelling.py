"""Wherever a trial is cancelled, its servers are gone by the time the caller hears of it."""

import asyncio
import itertools

import pytest

from tests.tools.support import children_of, eventually, write_server
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import ProcessServer, Servers


class Cancelling:
    """Awaits `work`, and cancels it as it begins each of the numbered `waits`."""

    def __init__(self, work, waits):
        self._work, self._waits, self._count = work, waits, itertools.count()
        self.did_cancel = False

    def __await__(self):
        return self

    __iter__ = __await__

    def __next__(self):
        return self._counted(self._work.send(None))

    def throw(self, error):
        return self._counted(self._work.throw(error))

    def _counted(self, awaited):
        if next(self._count) in self._waits:
            self.did_cancel = asyncio.current_task().cancel()
        return awaited


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("names", ["a", "ab"])
async def test_a_cancelled_trial_leaves_nothing_running(tmp_path, names, times):
    entry = ProcessServer(command=write_server(tmp_path, "import os", "os.getppid()"))
    async with LocalHost(Servers(dict.fromkeys(names, entry))) as host:

        async def play(servers):
            async with host.open({name: {} for name in servers}, ["probe"]) as box:
                return await box.call("probe", {})

        fork_servers = [await play(name) for name in names]
        tasks = asyncio.all_tasks()
        for wait in itertools.count():
            playing = Cancelling(play(names), range(wait, wait + times))
            trial = asyncio.ensure_future(playing)
            await asyncio.wait([trial])

            assert (children_of(*fork_servers), asyncio.all_tasks()) == ([], tasks), f"Cancelled at wait {wait}"
            assert trial.cancelled() == playing.did_cancel
            if not playing.did_cancel:
                break
        assert wait > 3 and trial.result() in fork_servers


async def test_cancelling_does_not_wait_for_an_import_that_never_returns(tmp_path):
    note = tmp_path / "importing"
    helper = f"import time\nopen({str(note)!r}, 'w').close()\ntime.sleep(600)"
    entry = ProcessServer(command=write_server(tmp_path, "import helper", helper=helper))
    async with LocalHost(Servers({"a": entry})) as host:
        preparing = asyncio.ensure_future(host.prepare(["a"]))
        await eventually(note.exists)
        preparing.cancel()
        await eventually(preparing.cancelled)
