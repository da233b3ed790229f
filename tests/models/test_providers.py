"""What one provider needs and the others do not, with no setting to ask for it."""

import asyncio
import json
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from tests.endpoint import Raw, calls
from tests.models.wire import ASK, KINDS, TOOLS, anthropic_body, chat_body, check_request, said, settings_of
from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import ParallelToolCall, Text, ToolCall, ToolDef, ToolResponse, calls_in
from thinkingbox.models import gemini
from thinkingbox.models.factory import model_factory
from thinkingbox.models.names import named_model
from thinkingbox.models.prices import Meter
from thinkingbox.resources.mcp.schemas import simplify

ROOT = Path(__file__).parents[2]
NO_TOOLS_HERE = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)
ONLY_THERE = "This model is only supported in v1/responses and not in v1/chat/completions."


@pytest.fixture
def named(endpoint, http):
    def make(name, replies):
        endpoint.models[name.partition("/")[2]] = replies
        return model_factory(named_model(name, endpoint.base_url), http)()

    return make


@pytest.mark.parametrize(
    ("name", "status", "message"), [("openai/m", 400, NO_TOOLS_HERE), ("azure/m", 404, ONLY_THERE)]
)
async def test_a_model_that_needs_responses_is_asked_there_from_then_on(named, endpoint, caplog, name, status, message):
    def answer(request):
        if "messages" in request:
            return Raw(status, {"error": {"message": message}})
        is_first = request["input"][-1].get("role") == "user"
        return said("aoai_responses", calls=[("c", "{}")], thought="Hm.") if is_first else said("aoai_responses", "Hi.")

    caplog.set_level("INFO")
    model = named(name, answer)

    first, _ = await asyncio.gather(model.reply(ASK, TOOLS), model.reply(ASK, TOOLS))
    [call] = calls_in(first.messages)
    second = await model.reply([*ASK, *first.messages, ToolResponse(name=call.name, id=call.id, content="")], TOOLS)

    last = endpoint.requests[-1]
    check_request("aoai_responses", last)
    assert (second.text, len(endpoint.requests), caplog.text.count("needs the Responses API")) == ("Hi.", 5, 1)
    assert (last["store"], last["input"][2]["encrypted_content"]) == (False, "sealed")
    assert not last.keys() & {"reasoning", "temperature"}


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ({"endpoint_url": "https://h/v1/chat/completions?a=b"}, "https://h/v1/responses?a=b"),
        ({"account_name": "acme"}, "https://acme.openai.azure.com/openai/v1/responses"),
        (
            {"endpoint_url": "https://h/openai/deployments/m/chat/completions?api-version=1", "deployment": "label"},
            "https://h/openai/v1/responses",
        ),
    ],
)
def test_settings_carry_over_to_responses(address, url):
    chosen = {"is_reasoning": True, "reasoning_effort": "high", "headers": {"api-key": "k"}, "timeout": 7}
    given = {"type": "aoai", "deployment": "m", "disabled_params": ["max_completion_tokens"], **chosen, **address}

    moved = settings_of(**given).for_responses()

    assert (moved.url, moved.deployment, moved.disabled_params) == (url, "m", ["max_output_tokens"])
    assert dict(moved).items() >= chosen.items()


async def test_a_url_that_hides_the_route_stops_the_run_with_the_name_to_use(model, endpoint):
    agent = model(Raw(400, {"error": {"message": NO_TOOLS_HERE}}), endpoint_url=f"{endpoint.base_url}/ask")
    with pytest.raises(Fault, match="openai-responses/NAME") as caught:
        await agent.reply(ASK, TOOLS)
    assert caught.value.fatal


@pytest.mark.parametrize("kind", KINDS)
async def test_a_tool_without_arguments_is_an_object_with_no_properties(model, endpoint, kind):
    await model(said(kind, "Hi."), type=kind).reply(ASK, [ToolDef(name="now", description="", input_schema={})])

    check_request(kind, endpoint.requests[0])
    assert '{"type": "object", "properties": {}' in json.dumps(endpoint.requests[0]["tools"])


async def test_responses_gets_optional_arguments_as_optional_and_items_for_each_array(model, endpoint):
    pair = {"type": "array", "prefixItems": [{"type": "integer"}] * 2}
    schema = {"type": "object", "properties": {"type": {"anyOf": [pair]}}, "required": []}

    agent = model(said("aoai_responses", "Hi."), type="aoai_responses")
    await agent.reply(ASK, [ToolDef(name="t", description="", input_schema=schema)])

    [tool] = endpoint.requests[0]["tools"]
    assert (tool["strict"], tool["parameters"]["required"]) == (False, [])
    assert tool["parameters"]["properties"] == {"type": {"anyOf": [pair | {"items": {}}]}}
    assert "items" not in pair


@pytest.mark.parametrize(
    ("name", "ends_with"),
    [("anthropic/m", "user"), ("openai/x/claude-9", "tool"), ("gemini/gemini-9", "tool"), ("openai/m", "assistant")],
)
async def test_a_direct_response_is_no_prefill_where_that_is_refused(named, endpoint, name, ends_with):
    model = named(name, said("anthropic" if name == "anthropic/m" else "aoai", "Anything else?"))
    call = ParallelToolCall(tool_calls=[ToolCall(name="find_order", arguments={}, id="c")])
    direct = Text(role="assistant", content="It ships today.", metadata={"tag": "direct"})
    messages = [*ASK, call, ToolResponse(name="find_order", id="c", content="{}"), direct]

    reply = await model.reply(messages, TOOLS)
    await model.reply([*messages, *reply.messages, Text(role="user", content="No.")], TOOLS)

    first, second = (request["messages"] for request in endpoint.requests)
    assert first[-1]["role"] == ends_with and "It ships today." in str(first[-1])
    assert second[: len(first)] == first
    assert messages[-2].content == "{}"


@pytest.mark.parametrize("name", ["gemini/gemini-9", "openai/google/Gemini-9"])
async def test_gemini_gets_one_system_message_and_only_what_it_knows(named, endpoint, name):
    policy, thought = Text(role="system", content="No refunds."), {"content": "<think>Hm.</think>"}
    tools = [*TOOLS, ToolDef(name="now", description="", input_schema={"type": "object"})]
    model = named(name, [thought, "Hi."])

    reply = await model.reply([ASK[0], policy, ASK[1]], tools)
    await model.reply([ASK[0], policy, ASK[1], *reply.messages], tools)

    request, again = endpoint.requests
    check_request("aoai", request)
    assert request == again
    assert [message["content"] for message in request["messages"]] == ["Be brief.\nNo refunds.", ASK[1].content]
    assert not request.keys() & {"seed", "parallel_tool_calls"}
    assert ["parameters" in tool["function"] for tool in request["tools"]] == [True, False]


async def test_gemini_knows_an_argument_by_a_legal_name_and_gets_its_call_back_as_it_was(named, endpoint):
    schema = {"type": "object", "properties": {"$filter": {"type": "string"}}, "required": ["$filter"]}
    tools = [ToolDef(name="find", description="", input_schema=schema)]

    def answer(request):
        [name] = request["tools"][0]["function"]["parameters"]["required"]
        assert name.isidentifier()
        sent.update(calls(("find", {name: "id eq 7"})))
        sent["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "sealed"}}
        return sent

    sent = {}
    model = named("gemini/gemini-9", [answer, "Found."])
    reply = await model.reply(ASK, tools)
    [call] = calls_in(reply.messages)
    await model.reply([*ASK, *reply.messages, ToolResponse(name="find", id=call.id, content="[]")], tools)

    assert call.arguments == {"$filter": "id eq 7"}
    assert endpoint.requests[1]["messages"][2]["tool_calls"] == sent["tool_calls"]


class Card(BaseModel):
    kind: Literal["card"]
    number: str


class Cash(BaseModel):
    kind: Literal["cash"]
    change_for: "Cash | None" = None


class Order(BaseModel):
    note: str | None = Field(None, description="Why.")
    total: Decimal
    size: Literal[1, 2]
    count: Annotated[int, Field(gt=0)] | Literal["all"]
    tags: str | list[str | None]
    place: tuple[float, float]
    payment: Card | Cash = Field(discriminator="kind")


def test_gemini_gets_one_type_for_each_value_and_is_told_the_rest():
    schema = gemini.schema_of(simplify(Order.model_json_schema()))

    fields = schema["properties"]
    assert not re.search(r'"(anyOf|oneOf|const|prefixItems|\$\w+)"|"type": (\[|"null")', json.dumps(schema))
    assert fields["note"] == {"type": "string", "nullable": True, "default": None, "description": "Why."}
    assert fields["total"]["type"] in ("number", "string")
    assert fields["size"] == {"type": "integer", "description": '{"enum": [1, 2]}'}
    assert fields["count"]["type"] == "integer"
    assert "exclusiveMinimum" in fields["count"]["description"] and "all" in fields["count"]["description"]
    assert fields["tags"]["items"] == {"type": "string", "nullable": True}
    assert fields["place"]["items"] == {"type": "number"}
    assert fields["payment"]["required"] == ["kind"]
    assert list(fields["payment"]["properties"]) == ["kind", "number", "change_for"]
    assert fields["payment"]["properties"]["kind"]["enum"] == ["card", "cash"]
    assert schema["required"] == ["total", "size", "count", "tags", "place", "payment"]


@pytest.mark.parametrize(
    "given",
    [
        {"type": ["string", "null"], "enum": ["a", None]},
        {"enum": ["a", None]},
        {"oneOf": [{"const": "a"}, {"type": "null"}]},
        {"allOf": [{"type": ["null", "string"]}, {"enum": ["a"]}]},
    ],
)
def test_each_spelling_of_an_optional_value_is_the_same_to_gemini(given):
    assert gemini.schema_of(given) == {"type": "string", "enum": ["a"], "nullable": True}


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 200}, (100, 95)),
        ({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}, (5, 0)),
        ({"completion_tokens": 5, "total_tokens": 105}, (5, 0)),
    ],
)
async def test_thinking_that_only_the_total_counts_is_output(model, usage, counts):
    used = (await model(Raw(200, chat_body({"content": "Hi."}) | {"usage": usage})).reply(ASK)).usage
    assert (used.output_tokens, used.output_tokens_details.reasoning_tokens) == counts


async def test_claudes_thinking_is_part_of_its_output_and_a_voided_reply_is_asked_for_again(model):
    body = anthropic_body([{"type": "text", "text": "Hi."}])
    body["usage"]["output_tokens_details"] = {"thinking_tokens": 6}
    voided = anthropic_body([{"type": "text", "text": "{"}], "schema_enforcement_failed")

    reply = await model([Raw(200, voided), Raw(200, body)], type="anthropic").reply(ASK)

    assert (reply.text, reply.usage.output_tokens, reply.usage.output_tokens_details.reasoning_tokens) == ("Hi.", 9, 6)


def googles(message, *quotas):
    details = [{"violations": [{"quotaId": quota} for quota in quotas]}]
    return [{"error": {"message": message, "details": details}}]


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (429, {"error": {"message": "Stop.", "details": {"error_code": "enforced_spend_limit_reached"}}}),
        (400, {"error": {"message": "You have reached your specified workspace API usage limits."}}),
        (429, {"error": {"message": "Stop.", "code": "project_spend_limit_exceeded"}}),
        (429, {"error": {"message": "Stop.", "code": "credit_balance_exhausted"}}),
        (429, googles("Your prepayment credits are depleted.")),
        (429, googles("You exceeded your current quota.", "GenerateRequestsPerDayPerProjectPerModel-FreeTier")),
    ],
)
async def test_a_spend_limit_stops_the_run_at_once(model, endpoint, status, body):
    with pytest.raises(Fault, match="quota or credit") as caught:
        await model(Raw(status, body), max_rate_limit_wait=1).reply(ASK)
    assert (caught.value.fatal, len(endpoint.requests)) == (True, 1)


async def test_geminis_limit_for_a_minute_is_waited_out(model):
    limited = googles("You exceeded your current quota.", "GenerateRequestsPerMinutePerProjectPerModel")
    assert (await model([Raw(429, limited, {"Retry-After": "0"}), "Hi."]).reply(ASK)).text == "Hi."


async def test_the_tool_that_gemini_refuses_is_named(model):
    tools = [*TOOLS, ToolDef(name="now", description="", input_schema={})]
    refusal = Raw(400, googles("Unknown name at 'tools[0].function_declarations[1].parameters'."))
    with pytest.raises(Fault, match="refuses the tool 'now'"):
        await model(refusal).reply(ASK, tools)


def test_the_models_that_the_examples_name_have_a_list_price(monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{vendor}_API_KEY", "key-0123456789")
        monkeypatch.delenv(f"{vendor}_BASE_URL", raising=False)
    files = [ROOT / "README.md", *ROOT.glob("config/*.yaml"), *ROOT.glob("examples/own_agent/*.py")]
    names = {name for file in files for name in re.findall(r"\b(?:gpt|claude)-[\w.-]+", file.read_text())}
    models = [f"{'openai' if name.startswith('gpt') else 'anthropic'}/{name}" for name in names]

    assert models
    assert [name for name in models if not Meter(named_model(name)).has_price] == []
    assert Meter(named_model("gemini/models/gemini-3.8-flash")).has_price


@pytest.mark.parametrize("name", ["ollama/m", "openai/m"])
async def test_a_conversation_that_ollama_cuts_is_an_error(named, endpoint, name):
    def answer(request):
        too_long = request.get("truncate") is False and len(str(request["messages"])) > 2000
        return Raw(400, {"error": "request (5011 tokens) exceeds the available context size"}) if too_long else "Hi"

    endpoint.envelope = {"system_fingerprint": "fp_ollama"}
    model, made = named(name, answer), [ToolCall(name="a", arguments={"n": 1}, id="c")]
    earlier = [Text(role="user", content="Go"), ParallelToolCall(tool_calls=made)]

    assert (await model.reply([*earlier, ToolResponse(name="a", content="ok", id="c")])).text == "Hi"
    assert endpoint.paths == ["/v1/chat/completions", "/api/chat"]
    assert endpoint.requests[1]["messages"][1]["tool_calls"] == [{"function": {"name": "a", "arguments": {"n": 1}}}]
    with pytest.raises(Fault, match="OLLAMA_CONTEXT_LENGTH"):
        await model.reply([*earlier, ToolResponse(name="a", content="ok" * 1000, id="c")])


@pytest.mark.parametrize(("status", "asked"), [(404, 1), (400, 2)])
async def test_ollamas_own_route_is_given_up_behind_a_proxy_that_lacks_it(named, endpoint, status, asked):
    endpoint.envelope = {"system_fingerprint": "fp_ollama"}
    model = named("openai/m", lambda request: Raw(status, {"error": "no"}) if "truncate" in request else "Hi")

    for _ in range(2):
        assert (await model.reply([Text(role="user", content="Go")])).text == "Hi"
    assert endpoint.paths.count("/api/chat") == asked
