"""`started` and `loaded` are readings of the clock, so they are equal only in trials that share a start or an init."""

import asyncio
import contextlib
import functools
import json
import os
import shutil
import signal

import pytest
import pytest_asyncio
from markupsafe import _speedups

from tests.search.conftest import SMALL_MODEL, free_port, listeners
from tests.tools.support import PROGRAMS, eventually, host_of, is_running, probes, python_with, trial, write_server
from thinkingbox.core.errors import Fault
from thinkingbox.core.toolbox import SERVER_TOOL
from thinkingbox.resources.mcp import checkpoints
from thinkingbox.search import service

pytestmark = pytest.mark.asyncio(loop_scope="module")

DOCUMENTS = "ask('GET')['num_documents']"


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["fastmcp3", "mcp2"])
async def host(request):
    port, sdk = free_port(), request.param
    start = functools.partial(service.search_service, port=port)
    command = [python_with(sdk), str(PROGRAMS / "indexing_server.py"), sdk, str(port)]
    with pytest.MonkeyPatch.context() as patch:
        # However busy the machine is.
        patch.setattr(checkpoints, "LIFE_SECONDS", 600)
        patch.setattr(service, "search_service", lambda model: start(model=SMALL_MODEL))
        async with host_of(command, search=True, env={"FASTMCP_CHECK_FOR_UPDATES": "off"}) as host:
            yield host


@contextlib.asynccontextmanager
async def trials(host, count=2, **config):
    """Open at once, after one that shows the task to repeat. What earlier ones taught the host is forgotten."""
    if earlier := host._checkpoints.pop("s", None):
        await earlier.close()
    async with trial(host, config=config):
        pass
    async with contextlib.AsyncExitStack() as stack:
        yield [await stack.enter_async_context(trial(host, "run", config=config)) for _ in range(count)]


async def run(box, code):
    return json.loads(await box.call("run", {"code": code}))


async def distinct(boxes, code):
    return len({repr(await run(box, code)) for box in boxes})


async def test_trials_of_a_task_share_its_init_and_nothing_that_they_do(host):
    async with trials(host, task=1) as (first, second):
        assert await distinct([first, second], "loaded") == 1
        assert await distinct([first, second], "random.random()") == 2
        assert first.init_result == second.init_result == {"s": {"task": 1}}
        await run(first, "[notes.append(1), ask('POST', '/documents'), search.close(), ask('POST', '/documents')]")
        assert [await run(box, f"[notes, {DOCUMENTS}]") for box in (first, second)] == [[[1], 3], [[], 1]]
        # Each loop must hear its own wake-ups.
        waiting = "asyncio.get_running_loop().call_soon_threadsafe(notes.append, 2) and None"
        await asyncio.gather(*(run(box, waiting) for box in (first, second) for _ in range(20)))
        await first.tear_down()
        assert await run(second, f"[len(notes), {DOCUMENTS}]") == [20, 1]
        async with trial(host, "run", config={"task": 2}) as other:
            assert await run(other, f"[config, notes, {DOCUMENTS}]") == [{"task": 2}, [], 1]
            assert (await distinct([second, other], "started"), await distinct([second, other], "loaded")) == (1, 2)
            lineage = [await run(box, "os.getppid()") for box in (second, other)]
    assert all(map(is_running, lineage))
    async with trial(host, config={"task": 3}):
        await eventually(lambda: not any(map(is_running, lineage)))


async def test_an_init_that_leaves_anything_is_run_for_each_trial(host, tmp_path):
    leavings = [
        "price = random.random()",
        "token = uuid.uuid4()",
        "row = Row()",
        "name = os.getpid()",
        "pipe = os.pipe()",
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "asyncio.get_running_loop().call_later(60, print)",
        f"open({str(tmp_path / 'log')!r}, 'a').write('init ')",
    ]
    for code in [*leavings, "price = 1"]:
        async with trials(host, code=code) as boxes:
            assert await distinct(boxes, "loaded") == (2 if code in leavings else 1), code
    assert (tmp_path / "log").read_text() == "init " * 3


async def test_a_fork_that_would_reach_outside_starts_afresh_and_repeats_nothing_there(host, tmp_path):
    write = f"open(os.path.join({str(tmp_path)!r}, collection), 'a').write(str(notes))"
    async with trials(host, 3) as (*boxes, unrepeatable):
        assert await distinct(boxes, "notes.append(7)") == 1
        await run(unrepeatable, "random.random()")
        assert await distinct(boxes, write) == 1
        with pytest.raises(Fault, match="answered run otherwise"):
            await run(unrepeatable, write)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[7]", "[7]"]


@pytest.mark.parametrize("code", ["import _speedups", "import ctypes; ctypes.CDLL('libm.so.6')"])
async def test_an_init_that_uses_a_native_library_is_run_for_each_trial(host, tmp_path, code):
    """What such a library does raises no audit event."""
    shutil.copy(_speedups.__file__, tmp_path)
    async with trials(host, code=f"import sys; sys.path.append({str(tmp_path)!r}); {code}") as boxes:
        assert await distinct(boxes, "loaded") == 2


async def test_no_fork_changes_a_collection_that_others_see(host):
    def on_shelf(method, route=""):
        return f"[search.request({method!r}, '/collections/shelf{route}', '{{}}'), json.load(search.getresponse())][1]"

    async with trials(host, 3, code="import json") as (adding, deleting, other):
        await host._search.http.post(
            f"http://127.0.0.1:{host._search.address[1]}/collections", json={"name": "shelf", "fields": []}
        )
        await run(adding, on_shelf("POST", "/documents"))
        await run(deleting, on_shelf("DELETE"))
        found = [await run(box, on_shelf("GET")) for box in (adding, deleting, other)]
    assert [each.get("num_documents") for each in found] == [1, None, 0]


async def test_two_servers_of_one_trial_see_the_same_index(host):
    host.servers.entries["t"] = host.servers.entries["s"]
    for _ in range(3):
        async with host.open({"s": {}, "t": {}}, []) as box:

            async def on(server, code):
                target = {"server_name": server, "tool_name": "run", "arguments": {"code": code}}
                return json.loads(await box.call(SERVER_TOOL, target))

            asked = f"search.request('GET', '/collections/{await on('s', 'collection')}')"
            assert await on("t", f"[{asked}, (reply := search.getresponse()).read(), reply.status][2]") == 200


async def test_a_checkpoint_ends_with_its_time_its_inputs_or_the_search_service(host, tmp_path, monkeypatch):
    (price := tmp_path / "price").write_text("1")
    code = f"price = open({str(price)!r}).read()"
    async with trials(host, code=code) as boxes:
        assert await distinct(boxes, "loaded") == 1
        price.write_text("2")
        async with trial(host, "run", config={"code": code}) as later:
            assert await run(later, "price") == "2"

    async with trials(host, 1):
        [daemon] = listeners(port := host._search.address[1])
        os.kill(daemon, signal.SIGKILL)
        await eventually(lambda: listeners(port) - {daemon, os.getpid()})
        async with trial(host, "run") as later:
            assert await run(later, DOCUMENTS) == 1

    monkeypatch.setattr(checkpoints, "LIFE_SECONDS", 1)
    async with trials(host, 1) as [early]:
        await asyncio.sleep(1)
        async with trial(host, "run") as later:
            assert await distinct([early, later], "started") == 2


async def test_what_a_server_does_as_it_exits_is_done_once_for_each_trial(host, tmp_path):
    code = f"import atexit; atexit.register(lambda: open({str(tmp_path / 'log')!r}, 'a').write('.'))"
    async with trials(host, code=code) as boxes:
        assert await distinct(boxes, "loaded") == 1
    assert (tmp_path / "log").read_text() == "..."


async def test_a_server_that_cannot_pause_starts_afresh_for_each_trial(host, tmp_path):
    async with host_of(
        write_server(tmp_path, "import time; started = time.time_ns()", "started"), search=True
    ) as plain:
        assert len(set(await probes(plain, 4))) == 4
