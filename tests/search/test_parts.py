import asyncio
import json
import sqlite3
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from aiohttp.test_utils import TestClient as Client
from aiohttp.test_utils import TestServer as Server
from hypothesis import given
from hypothesis import strategies as st

from tests.search.conftest import DOCUMENTS, FIELDS, SMALL_MODEL, connect, fill, sources
from thinkingbox.core.background import apart
from thinkingbox.search import store
from thinkingbox.search.api import Api
from thinkingbox.search.embedder import Embedder
from thinkingbox.search.limits import PausingLimits
from thinkingbox.search.passages import passages
from thinkingbox.search.protocol import DEFAULT_MODEL
from thinkingbox.search.ranking import Ranker
from thinkingbox.search.vectors import VectorCache


@pytest.fixture(scope="module")
def embedder():
    return Embedder(SMALL_MODEL)


def test_a_later_run_embeds_no_document_again(embedder, tmp_path, monkeypatch):
    def run():
        ranker = Ranker(embedder, VectorCache(tmp_path / "cache.sqlite"))
        return ranker.scores("puppy", by_words=None, by_meaning=tuple(DOCUMENTS.values()))

    first = run()
    monkeypatch.setattr(embedder, "embed_whole", lambda text: pytest.fail("embedded again"))
    assert run() == first


async def test_no_search_waits_while_other_documents_are_first_embedded(embedder, tmp_path, monkeypatch):
    cache, real = VectorCache(tmp_path / "cache.sqlite"), embedder.embed_whole
    Ranker(embedder, cache).embed("Known to an earlier run.")
    embedded, both_busy, release = [], threading.Barrier(3), threading.Event()

    def slowly(text):
        embedded.append(text)
        both_busy.wait(60)
        release.wait(60)
        return real(text)

    monkeypatch.setattr(embedder, "embed_whole", slowly)
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(1))
    (ranker := loop.create_future()).set_result(Ranker(embedder, cache))

    async def found(name, *texts):
        await client.post("/collections", json={"name": name, "fields": FIELDS})
        for text in texts:
            await client.post(f"/collections/{name}/documents", json={"source": name, "text": text})
        reply = await client.get(f"/collections/{name}/documents/search?q=run&query_by=embedding")
        return (await reply.json())["found"]

    events = []
    async with Client(Server(Api(ranker, lambda event, _: events.append(event)).application())) as client:
        waiting = asyncio.gather(found("one", "New.", "Newer."), found("twin", "New.", "Newer."))
        await apart(lambda: both_busy.wait(60))
        assert await found("old", "Known to an earlier run.") == 1
        assert not waiting.done()
        release.set()
        assert (await waiting, sorted(embedded)) == ([2, 2], ["New.", "Newer."])
    assert events == ["embedding", "embedded"]


async def test_a_client_hears_from_us_while_it_waits_for_new_documents(embedder, tmp_path, monkeypatch):
    release, real = threading.Event(), embedder.embed_whole
    monkeypatch.setattr(embedder, "embed_whole", lambda text: release.wait(60) and real(text))
    monkeypatch.setattr("thinkingbox.search.api._BEAT_SECONDS", 0.01)
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(1))
    (ranker := loop.create_future()).set_result(Ranker(embedder, VectorCache(tmp_path / "cache.sqlite")))
    path, beat = "/collections/trial/documents/search?q=puppy&query_by=embedding", b"HTTP/1.1 100 Continue\r\n\r\n"

    async with Server(Api(ranker, lambda event, message: None).application()) as server:
        documents = await apart(lambda: fill(connect(server.port), "trial"))
        waiting = asyncio.gather(
            apart(lambda: sources(documents, "puppy")),
            apart(lambda: json.load(urllib.request.urlopen(str(server.make_url(path))))),
        )
        reader, writer = await asyncio.open_connection(server.host, server.port)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: here\r\n\r\n".encode())
        assert await reader.readexactly(20 * len(beat)) == 20 * beat
        release.set()
        from_the_sdk, from_urllib = await waiting
        writer.close()

    assert from_the_sdk[0] == from_urllib["hits"][0]["document"]["source"] == "pets and more.md"


async def test_a_limit_stands_still_while_paused_and_then_runs_out():
    limits = PausingLimits()

    async def hang():
        async with limits.timeout(0.01):
            await asyncio.Event().wait()

    calls = [asyncio.create_task(hang())]
    await asyncio.sleep(0)
    limits.pause()
    calls.append(asyncio.create_task(hang()))
    done, _ = await asyncio.wait(calls, timeout=0.05)
    assert not done
    limits.resume()
    assert [type(each) for each in await asyncio.gather(*calls, return_exceptions=True)] == [TimeoutError] * 2


def test_the_cache_tells_models_apart_and_takes_many_writers(tmp_path):
    path = tmp_path / "cache.sqlite"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda model: VectorCache(path).put(model, {"text": model.encode()}), "abcd"))
    assert [VectorCache(path).get(model, ["text"]).get("text") for model in "abcde"] == [b"a", b"b", b"c", b"d", None]


@pytest.mark.parametrize("damage", ["garbage", "cut", "row"])
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    path = tmp_path / "cache.sqlite"
    cache = VectorCache(path)
    cache.put("model", {"text": b"good"})
    if damage == "row":
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE vectors SET data = x'00'")
    else:
        path.write_bytes(b"garbage" * 1000 if damage == "garbage" else path.read_bytes()[:5000])
    assert cache.get("model", ["text"]) == {}
    cache.put("model", {"text": b"good"})
    assert cache.get("model", ["text"]) == {"text": b"good"}


def test_a_cache_that_cannot_be_written_keeps_nothing(tmp_path):
    (tmp_path / "file").touch()
    cache = VectorCache(tmp_path / "file" / "cache.sqlite")
    cache.put("model", {"text": b"good"})
    assert cache.get("model", ["text"]) == {}


@given(st.lists(st.tuples(st.sampled_from(["", "# ", "## ", "### "]), st.integers(0, 200)), max_size=12))
def test_passages_lose_no_word(lines):
    text = "\n".join(mark + " ".join(f"w{row}x{n}" for n in range(size)) for row, (mark, size) in enumerate(lines))
    assert set(text.replace("#", "").split()) <= set(" ".join(passages(text)).split())


def test_text_beyond_the_window_gets_vectors_of_its_own(embedder):
    assert len(embedder.embed_whole("1, " * 600)) == 3


def test_safetensors_weights_give_the_same_vectors_as_onnx(embedder):
    text = " ".join(DOCUMENTS.values())
    same_model = Embedder("sentence-transformers/all-MiniLM-L6-v2")
    np.testing.assert_allclose(same_model.embed(text), embedder.embed(text), atol=1e-5)


def test_the_default_model_gives_the_vector_that_pytorch_gives():
    vector = Embedder(DEFAULT_MODEL).embed("query: " + " ".join(map(str, range(200))))
    # From the same weights in `transformers`, mean-pooled and normalised.
    np.testing.assert_allclose(vector[:5], [-0.061004, 0.096474, -0.054423, 0.031731, -0.04203], atol=1e-5)


@pytest.mark.parametrize(("limit", "value"), [("MAX_COLLECTIONS", 2), ("IDLE_SECONDS", 100)])
def test_abandoned_collections_make_way_and_searching_one_is_our_fault(monkeypatch, limit, value):
    monkeypatch.setattr(store, limit, value)
    collections = store.Store()
    for name in ("busy", "abandoned"):
        collections.create({"name": name, "fields": FIELDS}).used -= 200 * (name == "abandoned")
    collections.get("busy")
    collections.create({"name": "new", "fields": FIELDS})
    assert collections.for_search("busy").name == "busy"
    with pytest.raises(store.Expired):
        collections.for_search("abandoned")
