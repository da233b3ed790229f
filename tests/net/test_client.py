import asyncio
import pickle
import socket
from email.utils import formatdate

import pytest
from aiohttp import web

from thinkingbox.core.errors import Fault
from thinkingbox.net.client import Http
from thinkingbox.net.errors import HttpError
from thinkingbox.net.settings import HttpSettings, ProxySettings
from thinkingbox.net.throttle import Throttle

PLAIN = HttpSettings()


def always(error):
    return True


def scripted(*answers):
    """A handler that gives each status in turn, the last one for ever. None drops the connection."""

    async def handler(request):
        handler.seen.append(request)
        answer = answers[min(len(handler.seen), len(answers)) - 1]
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status is None:
            request.transport.abort()
        if status == "hang":
            await asyncio.Event().wait()
        return web.json_response({"n": len(handler.seen)}, status=status or 500, headers=headers)

    handler.seen = []
    return handler


async def failure(request):
    with pytest.raises(HttpError) as caught:
        await request
    return caught.value


@pytest.mark.parametrize("answer", [500, 502, 503, 504, None, "hang"])
async def test_a_request_that_may_have_been_acted_on_is_sent_once(http, serve, answer):
    handler = scripted(answer, 200)
    settings = HttpSettings(timeout=0.2 if answer == "hang" else 30, retryable_server_errors=[500, 504, "read-error"])

    error = await failure(http.post(await serve(handler), {}, settings))

    assert error.reached
    assert len(handler.seen) == 1


async def test_a_connection_lost_after_earlier_use_does_not_repeat_the_request(http, serve):
    handler = scripted(200, None, 200)
    url = await serve(handler)
    await http.post(url, {}, PLAIN)

    assert (await failure(http.post(url, {}, PLAIN))).kind == "broken"
    assert len(handler.seen) == 2


async def test_a_refusal_to_start_is_retried_by_default(http, serve):
    assert await http.post(await serve(scripted(429, 429, 200)), {}, PLAIN) == {"n": 3}


@pytest.mark.parametrize(("most", "sent"), [(0, 1), (2, 3)])
async def test_server_errors_are_retried_up_to_the_setting(http, serve, most, sent):
    handler = scripted(503)
    settings = HttpSettings(max_retries_server_error=most)

    error = await failure(http.post(await serve(handler), {}, settings, may_retry=always))

    assert (error.status, error.attempts, len(handler.seen)) == (503, sent, sent)


async def test_a_negative_retry_count_is_unlimited(http, serve):
    settings = HttpSettings(max_retries_server_error=-1, retryable_server_errors=["500"])

    assert await http.post(await serve(scripted(*[500] * 9, 200)), {}, settings, may_retry=always) == {"n": 10}


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "9", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": formatdate(1_000_090, usegmt=True), "Date": formatdate(1_000_000, usegmt=True)}, 90),
        ({"Retry-After": "-3"}, 0),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "inf"}, None),
    ],
)
async def test_retry_after_is_read_in_every_form(http, serve, headers, seconds):
    url = await serve(scripted((429, headers)))

    assert (await failure(http.post(url, {}, PLAIN, may_retry=lambda error: False))).retry_after == seconds


async def test_the_wait_for_a_rate_limit_is_bounded(http, serve):
    tomorrow, never = scripted((429, {"Retry-After": "86400"})), scripted(429)

    await failure(http.post(await serve(tomorrow), {}, PLAIN))
    await failure(http.post(await serve(never), {}, HttpSettings(max_rate_limit_wait=0.3)))

    assert len(tomorrow.seen) == 1
    assert len(never.seen) > 1


async def test_one_rate_limit_holds_back_every_request_for_that_model_only(http, serve):
    handler = scripted((429, {"Retry-After": "600"}), 200)
    url = await serve(handler)
    first = asyncio.create_task(http.post(url, {}, PLAIN))
    async with asyncio.timeout(20):
        while http.throttle(url).width > 1:
            await asyncio.sleep(0.005)
    second = asyncio.create_task(http.post(url, {}, PLAIN))

    other = [await http.post(url, {}, PLAIN, throttle=http.throttle(url, "other")) for _ in range(3)]

    assert other == [{"n": 2}, {"n": 3}, {"n": 4}]
    assert first.cancel()
    assert second.cancel()


async def test_a_run_narrows_to_what_the_server_takes_and_loses_nothing(http, serve):
    active, refused = 0, 0

    async def handler(request):
        nonlocal active, refused
        if active >= 4:
            refused += 1
            return web.Response(status=429, headers={"retry-after-ms": "1"})
        active += 1
        body = await request.json()
        await asyncio.sleep(0.02)
        active -= 1
        return web.json_response(body)

    url = await serve(handler)

    assert await asyncio.gather(*(http.post(url, n, PLAIN) for n in range(100))) == list(range(100))
    assert 0 < refused < 300


async def test_a_burst_of_limits_halves_once_and_successes_widen_again():
    throttle, inside, release = Throttle(), asyncio.Barrier(9), asyncio.Event()

    async def request():
        async with throttle.slot():
            await inside.wait()
            await release.wait()
            throttle.limited(sent_at=0, pause=0)

    tasks = [asyncio.create_task(request()) for _ in range(8)]
    await inside.wait()
    release.set()
    await asyncio.gather(*tasks)
    assert throttle.width == 4

    throttle.succeeded()
    assert 4 < throttle.width < 5
    for _ in range(40):
        throttle.succeeded()
    assert throttle.width > 8


async def test_a_request_cancelled_at_the_gate_gives_its_place_to_the_next():
    throttle = Throttle()

    async def request():
        async with throttle.slot():
            return "through"

    async with throttle.slot():
        throttle.limited(sent_at=0, pause=0)
        queued, admitted, last = (asyncio.create_task(request()) for _ in range(3))
        await asyncio.sleep(0)
        queued.cancel()
    admitted.cancel()

    assert await asyncio.wait_for(last, 20) == "through"


async def test_refused_connections_are_waited_out_only_where_a_server_has_answered(http, serve, closed_port):
    assert (await failure(http.post(f"http://127.0.0.1:{closed_port}", {}, PLAIN))).attempts == 2

    url = await serve(scripted((200, {"Connection": "close"})))
    await http.post(url, {}, PLAIN)
    await serve.runners.pop().cleanup()
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", int(url.rpartition(":")[2])))
        error = await failure(http.post(url, {}, PLAIN))

    assert (error.kind, error.reached, error.attempts) == ("connect", False, 11)


async def test_connections_are_reused_and_not_capped_and_carry_no_cookies(http, serve):
    everyone, peers = asyncio.Barrier(120), set()

    async def handler(request):
        peers.add(request.transport.get_extra_info("peername"))
        await everyone.wait()
        return web.json_response(dict(request.cookies), headers={"Set-Cookie": "trial=1"})

    class Patient(HttpSettings):
        keep_alive = 300

    url = (await serve(handler)).replace("127.0.0.1", "localhost")
    for _ in range(2):
        replies = await asyncio.wait_for(asyncio.gather(*(http.post(url, {}, Patient()) for _ in range(120))), 60)

    assert replies == [{}] * 120
    assert len(peers) == 120


async def test_an_endless_reply_is_refused_at_the_limit(http, serve):
    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b" " * 65536)
            await asyncio.sleep(0)

    error = await failure(http.post(await serve(handler), {}, PLAIN, may_retry=always, max_bytes=1 << 20))

    assert (error.kind, error.attempts) == ("too_large", 1)


async def test_a_redirect_is_reported_and_the_key_does_not_follow_it(http, serve):
    elsewhere = scripted(200)
    target = await serve(elsewhere)
    url = await serve(scripted((307, {"Location": target})))

    error = await failure(http.post(url, {}, HttpSettings(credential={"api_key": "sk-0123456789"}), may_retry=always))

    assert target in str(error)
    assert elsewhere.seen == []


@pytest.fixture
def names(monkeypatch):
    """`model.test` is loopback, and no other name resolves. Returns the names looked up."""
    real, asked = socket.getaddrinfo, []

    def resolve(host, *rest, **options):
        asked.append(host)
        if host not in ("model.test", "127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for variable in ("no_proxy", "http_proxy", "all_proxy"):
        monkeypatch.setenv(variable, "")
    return asked


async def test_the_network_proxy_is_used_except_for_loopback_and_no_proxy(serve, names, monkeypatch):
    proxy, server = scripted(200), scripted(200)
    monkeypatch.setenv("http_proxy", await serve(proxy))
    url = await serve(server)
    named = url.replace("127.0.0.1", "model.test")

    async with Http() as http:
        await http.post(url, {}, PLAIN)
        await http.post(named, {}, PLAIN)
    assert (len(server.seen), [request.url.host for request in proxy.seen]) == (1, ["model.test"])

    monkeypatch.setenv("no_proxy", "model.test")
    async with Http() as http:
        await http.post(named, {}, PLAIN)
    assert (len(server.seen), len(proxy.seen)) == (2, 1)


@pytest.mark.parametrize(("cached", "lookups"), [(True, 1), (False, 2)])
async def test_names_are_resolved_once_with_the_dns_cache(http, serve, names, cached, lookups):
    url = (await serve(scripted((200, {"Connection": "close"})))).replace("127.0.0.1", "model.test")
    for _ in range(2):
        await http.post(url, {}, HttpSettings(use_dns_cache=cached))

    assert names.count("model.test") == lookups


async def test_a_name_that_does_not_resolve_is_named(http, names):
    error = await failure(http.post("http://mistyped.test/", {}, PLAIN))

    assert (error.kind, error.reached) == ("dns", False)
    assert "mistyped.test" in str(error)


@pytest.mark.parametrize("tail", ["", "/", "/mcp", "/mcp/"])
def test_a_proxy_url_may_end_in_a_slash_or_mcp(tail):
    assert ProxySettings.model_validate(f"http://127.0.0.1:1/tb{tail}").url_of("call") == "http://127.0.0.1:1/tb/call"


@pytest.mark.parametrize("error", [Fault("judge", "Wrong key.", fatal=True), HttpError("status", "Busy.", status=503)])
def test_an_error_reaches_another_process_whole(error):
    copy = pickle.loads(pickle.dumps(error))

    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
