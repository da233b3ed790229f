import asyncio
import threading

import pytest

import thinkingbox as tb
from tests.endpoint import Raw
from tests.models.wire import ASK, KINDS, TOOLS, check_request, said, settings_of
from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import Text
from thinkingbox.models import prompt_cache
from thinkingbox.models.hosted import HostedModel
from thinkingbox.models.prompt_cache import own_lane

LONG = [Text(role="system", content="Follow the policy. " * 300), ASK[1]]
REFUSAL = Raw(400, {"error": {"message": "Unrecognized request argument"}})


@pytest.fixture
def named(endpoint, http):
    def make(name, replies=None, kind="aoai", **more):
        endpoint.models[name] = replies or said(kind, "Hello")
        return HostedModel(settings_of(**endpoint.config(name, type=kind, **more)), http)

    return make


@pytest.mark.parametrize("kind", KINDS)
async def test_the_head_is_marked_in_the_providers_own_terms(kind, named, endpoint):
    with own_lane():
        await named("claude" if kind == "anthropic" else "gpt-5.6", kind=kind).reply(ASK, TOOLS)

    [request] = endpoint.requests
    check_request(kind, request)
    if kind == "anthropic":
        assert request["tools"][-1]["cache_control"] == request["system"][-1]["cache_control"] == {"type": "ephemeral"}
    else:
        [part], asked = (each["content"] for each in request.get("messages") or request["input"])
        assert (part["text"], asked) == ("Be brief.", "Where is order 7?")
        assert part["prompt_cache_breakpoint"] == {"mode": "explicit"} and request["prompt_cache_key"]


@pytest.mark.parametrize(
    ("name", "settings", "hints"),
    [
        ("gpt-6-luna", {}, ["prompt_cache_key", "prompt_cache_breakpoint"]),
        ("gpt-5.4", {}, ["prompt_cache_key"]),
        ("gpt-oss-20b", {}, []),
        ("gpt-6", {"disabled_params": ["prompt_cache_key", "prompt_cache_breakpoint"]}, []),
        ("claude", {"kind": "anthropic", "disabled_params": ["cache_control"]}, []),
    ],
)
async def test_hints_go_only_where_they_are_known_and_wanted(name, settings, hints, named, endpoint):
    with own_lane():
        await named(name, **settings).reply(ASK, TOOLS)

    known = ["prompt_cache_key", "prompt_cache_breakpoint", "cache_control"]
    assert [hint for hint in known if hint in str(endpoint.requests)] == hints


async def test_refused_hints_cost_no_reply_and_another_refusal_keeps_them(named, endpoint):
    model = named("gpt-6", [REFUSAL, REFUSAL, REFUSAL, "Hello"])
    with pytest.raises(Fault):
        await model.reply(ASK)

    assert [(await model.reply(ASK)).text for _ in range(2)] == ["Hello", "Hello"]
    assert ["prompt_cache" in str(request) for request in endpoint.requests] == [True, False, True, False, False]


async def test_a_spend_limit_is_not_taken_for_refused_hints(named, endpoint):
    limit = Raw(400, {"error": {"message": "You have reached your specified workspace API usage limits."}})
    with pytest.raises(Fault, match="quota or credit"):
        await named("claude", limit, kind="anthropic").reply(ASK, TOOLS)

    assert len(endpoint.requests) == 1


@pytest.mark.parametrize("status", [200, 404, 500])
async def test_a_gateway_that_names_the_hint_may_refuse_it_with_any_status(named, status):
    refusal = Raw(status, {"error": {"message": "create() got an unexpected keyword argument 'prompt_cache_key'"}})
    model = named(
        "gpt-5", lambda request: refusal if "prompt_cache_key" in request else "Hello", max_retries_server_error=0
    )

    with own_lane():
        assert (await model.reply(ASK)).text == "Hello"


async def test_an_api_that_knows_no_cache_control_is_asked_without_any(named):
    hello = said("anthropic", "Hello")
    model = named("claude", lambda request: REFUSAL if "cache_control" in request else hello, kind="anthropic")

    assert (await model.reply(ASK, TOOLS)).text == "Hello"


def test_trials_in_flight_have_a_key_each_and_leave_it_to_the_next(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "for-loopback")
    together = threading.Barrier(2, timeout=30)
    endpoint.models["gpt-5"] = lambda request: f"{together.wait()} <DONE>"
    task = tb.world_task(
        tb.World("w", schema="CREATE TABLE t (id INTEGER PRIMARY KEY)"), "Hi", expect=tb.Expect(refusal=True)
    )

    results = tb.evaluate("openai/gpt-5", task, repeat=6, concurrency=2)

    assert not results.errored, results
    keys = [request["prompt_cache_key"] for request in endpoint.requests]
    assert sorted(map(keys.count, set(keys))) == [3, 3]


async def test_a_new_head_is_sent_once_before_the_rest_follow_together(named, endpoint):
    followers, seen = threading.Barrier(3, timeout=30), []

    def answer(request):
        if seen:
            followers.wait()
        else:
            threading.Event().wait(0.2)
            seen.append(len(endpoint.requests))
        return said("anthropic", "Hello")

    model = named("claude", answer, kind="anthropic")
    await asyncio.gather(*(model.reply(LONG) for _ in range(4)))

    assert (seen, len(endpoint.requests)) == ([1], 4)


async def test_a_slow_lead_holds_the_rest_only_briefly(named, monkeypatch):
    monkeypatch.setattr(prompt_cache, "LEAD_SECONDS", 0.05)
    both = threading.Barrier(2, timeout=30)
    model = named("gemini-3", lambda request: str(both.wait()))

    assert {reply.text for reply in await asyncio.gather(model.reply(LONG), model.reply(LONG))} == {"0", "1"}
