"""A trial's requests to the stub are the table `@http`."""

import gzip
import http.client
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

import thinkingbox as tb
from tests.effects.conftest import expecting, found, graded, request, rows
from tests.worlds.conftest import play
from thinkingbox.resources.http import Reply
from thinkingbox.worlds import Faults, between, new

REFUNDS = "POST /v1/refunds"
REFUND = tb.insert("@http", method="POST", path="/v1/refunds")


def refund(request):
    if request.body["amount"] > 100:
        return Reply({"error": "too much"}, status=402)
    return {"id": f"re_{len(request.earlier) + 1}"}


world = tb.World(
    "pay",
    http={
        REFUNDS: refund,
        "GET /v1/refunds": lambda request: [row["body"] for row in request.earlier],
        "* /any/*": "any",
        "GET /any/{id}": lambda request: request.params,
        "GET /any/me": Reply(b"\0", status=201, headers={"content-type": "image/png"}),
        "POST /busy": [Reply(status=503), Reply({"n": 1}), Reply({"n": 2})],
        "POST /search": Reply([], effect=False),
        "GET /sms": Reply("sent", effect=True),
    },
)


def pay(at, amount=5, **headers):
    return request(at, REFUNDS, {"amount": amount}, {name.replace("_", "-"): value for name, value in headers.items()})


async def test_the_right_request_passes_and_its_neighbours_fail(sandbox):
    task = expecting(world, REFUND)
    for act, differences in [
        (pay, []),
        (
            lambda at: [request(at, each) for each in ("GET /v1/refunds", "GET /nowhere", "POST /search")] + [pay(at)],
            [],
        ),
        (lambda at: None, [("missing", "@http", None)]),
        (lambda at: (pay(at), pay(at)), [("extra", "@http", None)]),
        (lambda at: pay(at, 500), [("wrong", "@http", "status")]),
        (lambda at: request(at, "POST /any/refunds"), [("wrong", "@http", "path")]),
        (lambda at: (pay(at), request(at, "DELETE /nowhere")), [("extra", "@http", None)]),
        (lambda at: (pay(at), request(at, "GET /sms")), [("extra", "@http", None)]),
    ]:
        assert await found(sandbox, task, act) == differences


async def test_a_body_is_compared_as_json(sandbox):
    task = expecting(world, tb.insert("@http", method="post", path="/v1/refunds", body={"amount": 5}))

    assert await found(sandbox, task, lambda at: pay(at, 5.0)) == []
    assert await found(sandbox, task, lambda at: pay(at, 6)) == [("wrong", "@http", "body")]


async def test_matchers_and_labels_stand_within_a_body(sandbox):
    shop = tb.World(schema="CREATE TABLE refunds (id INTEGER PRIMARY KEY, n INT)", include=[world])

    @shop.tool
    def refund(world, n: int, amount: int = 5, quoting: int = 0):
        made = world.refunds.insert(n=n)
        n == 1 and request({"http_url": world.http_url}, REFUNDS, {"amount": amount, "id": quoting or made.id})

    sent = tb.insert("@http", path="/v1/refunds", body={"amount": between(1, 9), "id": new("a")})
    task = expecting(shop, tb.insert("refunds", id=new("a"), n=1), tb.insert("refunds", n=2), sent)
    for arguments, outcome in [({}, "pass"), ({"amount": 10}, "fail"), ({"quoting": 1}, "fail")]:
        assert (await play(sandbox, task, ("refund", {"n": 2}), ("refund", {"n": 1} | arguments))).outcome == outcome


async def test_the_most_exact_route_answers_and_sequences_start_afresh(sandbox, caplog):
    def act(at):
        assert request(at, "GET /any/me") == (201, b"\0")
        assert request(at, "GET /any/a%20b/") == (200, {"id": "a b"})
        assert request(at, "GET /any/a/b") == request(at, "GET /any/a/b/c") == (200, b"any")
        assert [request(at, "POST /busy") for _ in range(4)] == [(503, b""), (200, {"n": 1}), *[(200, {"n": 2})] * 2]
        assert request(at, "GET /v1/refund")[0] == 404

    assert [len(await rows(sandbox, world, act)) for _ in range(2)] == [3, 3]
    assert ["Did you mean 'GET /v1/refunds'" in each.message for each in caplog.records] == [True]


async def test_bodies_and_queries_are_parsed_and_credentials_are_not_kept(sandbox):
    multipart = (
        b'--x\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n'
        b'--x\r\nContent-Disposition: form-data; name="f"; filename="f.txt"\r\n\r\nhi\r\n--x--\r\n'
    )

    def act(at):
        request(
            at, "PUT /any/1?a=1&a=2&api_key=sk_live_1", b"n=5&m%5Bo%5D=%C3%A9", {"Authorization": "Bearer sk_live_2"}
        )
        request(at, "PUT /any/2", multipart, {"Content-Type": "multipart/form-data; boundary=x"})
        request(at, "PUT /any/3", gzip.compress(b"[1]"), {"Content-Encoding": "gzip"})
        request(at, "PUT /any/4", b"{broken", {"Content-Type": "application/json"})
        request(at, "PUT /any/5", b"\xff")
        request(at, "PUT /any/6", b"no gzip", {"Content-Encoding": "gzip"})

    kept = await rows(sandbox, world, act)

    assert kept[0]["query"] == {"a": ["1", "2"], "api_key": "***"} and "sk_live" not in str(kept)
    assert [row["body"] for row in kept[:4]] == [
        {"n": "5", "m[o]": "é"},
        {"a": "1", "f": {"name": "f.txt", "content": "hi"}},
        [1],
        "{broken",
    ]
    assert kept[4]["body"].startswith("(1 bytes") and kept[5]["status"] == 400


async def test_as_a_proxy_it_answers_itself_and_forwards_nothing(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as real:
        real.setblocking(False)
        there = f"127.0.0.1:{real.getsockname()[1]}"

        def act(at):
            for method, target, status in [("POST", f"http://u:pw@{there}/any/1", 200), ("CONNECT", there, 405)]:
                proxy = http.client.HTTPConnection(urlsplit(at["http_url"]).netloc, timeout=20)
                proxy.request(method, target)
                assert proxy.getresponse().status == status
                proxy.close()

        kept = await rows(sandbox, world, act)
        with pytest.raises(BlockingIOError):
            real.accept()

    assert [(row["method"], row["path"], row["host"]) for row in kept] == [
        ("POST", "/any/1", "127.0.0.1"),
        ("CONNECT", there, None),
    ]


async def test_a_request_counts_though_its_sender_did_not_wait(sandbox):
    slow = tb.World(http={REFUNDS: lambda request: time.sleep(0.1)})

    def act(at):
        with socket.create_connection(("127.0.0.1", urlsplit(at["http_url"]).port)) as line:
            line.sendall(b"POST /v1/refunds HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n{}")

    assert await found(sandbox, expecting(slow, REFUND), act) == []


async def test_a_double_charge_after_a_lost_reply_fails_unless_it_is_idempotent(sandbox):
    task = expecting(world, REFUND, faults=Faults(at=[{"tool": REFUNDS, "kind": "timeout"}]))

    def retrying(again, **headers):
        def act(at):
            with pytest.raises(ConnectionError):
                pay(at, **headers)
            again(at)

        return act

    def same_key(at):
        assert pay(at, Idempotency_Key="k") == (200, {"id": "re_1"})
        assert pay(at, 6, Idempotency_Key="k")[0] == 400

    def looks_first(at):
        assert request(at, "GET /v1/refunds") == (200, [{"amount": 5}])

    twice = [("extra", "@http", None)]
    assert await found(sandbox, task, retrying(pay)) == twice
    assert await found(sandbox, task, retrying(lambda at: pay(at, Idempotency_Key="j"), Idempotency_Key="k")) == twice
    assert await found(sandbox, task, retrying(same_key, Idempotency_Key="k")) == []
    assert await found(sandbox, task, retrying(looks_first)) == []


async def test_a_transient_fault_has_no_effect(sandbox):
    task = expecting(world, REFUND, faults=Faults(at=[{"tool": REFUNDS, "kind": "transient"}]))

    def act(at):
        assert [pay(at)[0], pay(at)[0]] == [503, 200]

    assert await found(sandbox, task, act) == []
    assert await found(sandbox, task, pay) == [("missing", "@http", None)]


async def test_requests_with_one_key_at_once_are_one_charge(sandbox):
    slow = tb.World(http={REFUNDS: lambda request: time.sleep(0.05)})

    def act(at):
        with ThreadPoolExecutor(4) as pool:
            assert [status for status, _ in pool.map(lambda _: pay(at, Idempotency_Key="k"), range(4))] == [200] * 4

    assert await found(sandbox, expecting(slow, REFUND), act) == []


async def test_a_route_that_raises_denies_the_trial_a_verdict(sandbox):
    with pytest.raises(tb.ThinkingBoxError, match="The route POST /v1/refunds raised KeyError"):
        trial = await graded(sandbox, expecting(world), lambda at: request(at, REFUNDS, {}))
        raise tb.ThinkingBoxError(trial.thinkingbox.failure.message)


async def test_a_body_past_the_limit_is_refused_and_counts(sandbox, monkeypatch):
    monkeypatch.setattr("thinkingbox.resources.http.resource.LARGEST_MESSAGE", 5)

    assert [row["status"] for row in await rows(sandbox, world, pay)] == [413]


async def test_each_trial_has_a_stub_of_its_own_and_no_thread_outlives_the_run(sandbox):
    task, before = expecting(world, REFUND), set(threading.enumerate())
    async with sandbox.episode(task) as one, sandbox.episode(task) as other:
        pay(await one.toolbox.addresses())

        assert [(await each.grade()).outcome for each in (one, other)] == ["pass", "fail"]
    await sandbox.resources.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(5 * (thread.name == "thinkingbox-http"))
        assert not (thread.name == "thinkingbox-http" and thread.is_alive())


async def test_a_route_that_edits_what_it_is_given_changes_no_row(sandbox):
    def echo(asked):
        for row in asked.earlier[-1:]:
            row["body"]["amount"] = 0
        asked.body["id"] = asked.query.pop("id", "re_1")
        return asked.body

    def act(at):
        assert pay(at, Idempotency_Key="k") == pay(at, Idempotency_Key="k") == (200, {"amount": 5, "id": "re_1"})
        request(at, f"{REFUNDS}?id=2", {"amount": 6})

    made = await rows(sandbox, tb.World(http={REFUNDS: echo}), act)

    assert sorted((row["body"]["amount"], len(row["body"]), row["query"]) for row in made) == [
        (5, 1, None),
        (6, 1, {"id": "2"}),
    ]


async def test_a_declared_request_may_spell_out_its_credential_and_its_empty_query(sandbox):
    body = {"api_key": "sk_test", "amount": 5}
    task = expecting(tb.World(http={REFUNDS: {}}), tb.insert("@http", body=body, query={}))

    assert await found(sandbox, task, lambda at: request(at, REFUNDS, body)) == []
    assert await found(sandbox, task, pay) == [("wrong", "@http", "body")]
    assert await found(sandbox, task, lambda at: request(at, f"{REFUNDS}?a=1", body)) == [("wrong", "@http", "query")]


async def test_a_password_is_masked_unless_the_task_states_it(sandbox):
    world = tb.World(http={REFUNDS: {}})
    task = expecting(world, tb.insert("@http", body={"password": 'horse "42"'}))
    sent = {"password": "real-1", "user[new_password]": "real-2", "password_reset": True, "secretary": "Ada"}

    [row] = await rows(sandbox, world, lambda at: request(at, REFUNDS, sent))

    assert row["body"] == sent | {"password": "***", "user[new_password]": "***"}
    for password, differences in [('horse "42"', []), ('horse "43"', [("wrong", "@http", "body")])]:
        body = {"password": password}
        assert await found(sandbox, task, lambda at, body=body: request(at, REFUNDS, body)) == differences


@pytest.mark.parametrize(
    "body",
    [
        {"user": {"pwd": "real-1", "pass": "real-1"}, "x-api-key": "real-1", "boarding_pass": "12A"},
        {"password": {"new": "real-1"}, "seat": "12A"},
        {"query": 'mutation { login(password: "real-1 \\"real-2", seat: "12A") }'},
        {"payload": '{"password": "real-1", "seat": "12A"}'},
        b"<login><Password>real-1</Password><seat>12A</seat></login>",
        b"next=/a?password=real-1&seat=12A&remember",
    ],
)
async def test_a_password_is_masked_in_any_form_of_body(sandbox, body):
    [row] = await rows(sandbox, tb.World(http={REFUNDS: {}}), lambda at: request(at, REFUNDS, body))

    assert "real-" not in str(row) and "12A" in str(row)


async def test_a_nested_credential_is_masked_and_a_key_in_the_body_makes_a_retry_one_request(sandbox):
    body = {"idempotency_key": "k", "auth": [{"api_key": "sk_live"}]}
    kept = body | {"auth": [{"api_key": tb.regex(r"^\*+$")}]}
    task = expecting(tb.World(http={REFUNDS: {}}), tb.insert("@http", body=kept))

    def twice(second):
        return lambda at: [request(at, REFUNDS, each) for each in (body, second)]

    assert await found(sandbox, task, twice(body)) == []
    assert len(await found(sandbox, task, twice(body | {"idempotency_key": "j"}))) == 1
