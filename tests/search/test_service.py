import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import web

from tests.search.conftest import SMALL_MODEL, another_run, connect, fill, listeners, sources, until
from tests.tools.support import host_of, trial, write_server
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.search.service import search_service


def works(port, name="trial"):
    return sources(fill(connect(port), name), "puppy allowed?")[0] == "pets and more.md"


@asynccontextmanager
async def outside_server(port, response):
    async def health(request):
        return response()

    app = web.Application()
    app.router.add_get("/health", health)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield
    finally:
        await runner.cleanup()


def test_importing_the_service_loads_no_numerics():
    script = "import sys, thinkingbox.search.service; print({'numpy', 'onnxruntime', 'tokenizers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


async def test_the_service_outlives_the_run_that_started_it_and_lends_its_model(port, model_folder, caplog):
    with another_run(port) as first:
        process = listeners(port)
        async with search_service(port=port, model=str(model_folder)) as service:
            assert service.engine == f"embedded:{SMALL_MODEL}"
            assert "in place of" in caplog.text
            first.kill()
            # Longer than the service lingers once it has no lease.
            await asyncio.sleep(1)
            assert works(port)
            assert (listeners(port), service.outages) == (process, 0)
    await until(lambda: not listeners(port))


async def test_a_killed_run_leaves_no_service_and_a_cached_model_needs_no_network(port, model_folder):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        with another_run(port, HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}") as run:
            assert listeners(port)
            run.kill()
        await until(lambda: not listeners(port))
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


async def test_runs_that_start_together_share_one_service_and_restart_it_when_it_dies(port):
    async with AsyncExitStack() as stack:
        starts = (stack.enter_async_context(search_service(port=port, model=SMALL_MODEL)) for _ in range(3))
        services = await asyncio.gather(*starts)
        [process] = listeners(port)
        os.kill(process, signal.SIGKILL)
        await until(lambda: all(service.outages for service in services))
        await until(lambda: listeners(port) - {process, os.getpid()})
        assert await asyncio.to_thread(works, port)
        assert [service.outages for service in services] == [1, 1, 1]


async def test_a_run_that_meets_a_service_just_leaving_starts_its_own(port):
    leaving = socket.create_server(("127.0.0.1", port))

    def leave():
        asyncio.get_running_loop().remove_reader(leaving)
        leaving.close()

    asyncio.get_running_loop().add_reader(leaving, leave)
    async with search_service(port=port, model=SMALL_MODEL) as service:
        assert works(port)
        assert service.outages == 0


async def test_an_embedder_that_breaks_on_a_search_is_an_outage(port, model_folder, tmp_path, caplog):
    (tmp_path / "model.onnx").symlink_to(model_folder / "onnx" / "model.onnx")
    # A word whose id lies beyond the model's table.
    tokenizer = (model_folder / "tokenizer.json").read_text().replace('"puppy": ', '"puppy": 9')
    (tmp_path / "tokenizer.json").write_text(tokenizer)
    async with search_service(port=port, model=str(tmp_path)) as service:
        fill(connect(port), "trial")
        url = f"http://127.0.0.1:{port}/collections/trial/documents/search?q=puppy&query_by=embedding"
        with pytest.raises(OSError, match="500"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)
        await until(lambda: service.outages == 1)
        assert "A search failed" in caplog.text


async def begin_endless_embedding(port):
    """A test ends long before these are embedded. Returns the connection of the search that waits for them."""
    fill(connect(port), "trial", {"long.md": "\n".join(f"Rule {n} " * 40 for n in range(10_000))})
    _, caller = await asyncio.open_connection("127.0.0.1", port)
    caller.write(b"GET /collections/trial/documents/search?q=rule&query_by=embedding HTTP/1.0\r\n\r\n")
    return caller


async def test_a_first_search_stops_every_runs_limits_and_giving_up_on_it_is_an_outage(
    port, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("THINKINGBOX_CACHE", str(tmp_path))
    caplog.set_level(logging.INFO, "thinkingbox")

    async def hang(service):
        async with service.limits.timeout(0.01):
            await asyncio.Event().wait()

    async with search_service(port=port, model=SMALL_MODEL) as first:
        caller = await begin_endless_embedding(port)
        await until(lambda: caplog.text.count("Embedding new documents") == 1)
        async with search_service(port=port, model=SMALL_MODEL) as late:
            await until(lambda: caplog.text.count("Embedding new documents") == 2)
            calls = [asyncio.create_task(hang(service)) for service in (first, late)]
            done, _ = await asyncio.wait(calls, timeout=0.05)
            assert (done, first.outages) == (set(), 0)
            caller.close()
            await until(lambda: first.outages == late.outages == 1)
            assert "stopped waiting" in caplog.text
    assert [type(each) for each in await asyncio.gather(*calls, return_exceptions=True)] == [TimeoutError] * 2


async def test_a_tool_call_is_not_charged_for_the_time_that_documents_are_first_embedded(
    port, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("THINKINGBOX_CACHE", str(tmp_path))
    monkeypatch.setattr(
        "thinkingbox.search.service.search_service", lambda model: search_service(port=port, model=SMALL_MODEL)
    )
    caplog.set_level(logging.INFO, "thinkingbox")
    server = write_server(tmp_path, "import time", probe="time.sleep(0.1) or 7")

    async with host_of(server, search=True) as host, trial(host, "probe", timeout=0.01) as box:
        caller = await begin_endless_embedding(port)
        await until(lambda: "Embedding new documents" in caplog.text)

        assert await box.call("probe", {}) == "7"
        caller.close()


async def test_a_model_that_cannot_be_used_stops_the_run_up_front(port, model_folder, tmp_path, monkeypatch):
    async def fails(model, words):
        with pytest.raises(ThinkingBoxError, match=words):
            async with search_service(port=port, model=model):
                pytest.fail("the block was entered")

    await fails(str(tmp_path / "missing"), "neither a folder nor")
    (tmp_path / "tokenizer.json").symlink_to(model_folder / "tokenizer.json")
    (tmp_path / "model.onnx").write_text("cut short")
    await fails(str(tmp_path), "does not load")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    await fails("nobody/nothing", "Cannot download the embedding model nobody/nothing")
    assert not listeners(port)


async def test_typesense_is_used_where_it_runs_and_its_absence_is_an_outage(port):
    async with AsyncExitStack() as stack:
        async with outside_server(port, lambda: web.json_response({"ok": True})):
            service = await stack.enter_async_context(search_service(port=port))
            assert (service.engine, service.outages) == ("typesense", 0)
        await until(lambda: service.outages)
        assert not listeners(port)


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (lambda: web.Response(text="<html>"), "does not answer like Typesense"),
        (lambda: web.json_response({"status": "ok"}), "does not answer like Typesense"),
        (lambda: web.json_response({"ok": False}, status=503), "not ready"),
    ],
)
async def test_anything_else_on_the_port_is_an_error(port, response, words):
    async with outside_server(port, response):
        with pytest.raises(ThinkingBoxError, match=words):
            async with search_service(port=port):
                pytest.fail("the block was entered")
