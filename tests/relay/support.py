"""Agents on the official SDKs, and a world for them."""

import functools
import json
import urllib.error
import urllib.request

import anthropic
import openai

import thinkingbox as tb
from tests.relay.provider import answer, results

KEY = "sk-only-for-the-relay-tests-0123456789"
FORMS = [(api, streams) for api in ("chat", "responses", "messages") for streams in (False, True)]

notes = tb.World("notes", schema="CREATE TABLE notes (body TEXT)")


@notes.tool
def add_note(world, body: str):
    """Save a note."""
    return world.notes.insert(body=body)


NOTE = tb.world_task(notes, "Note milk.", uid="note", expect=tb.Expect(changes=[tb.insert("notes", body="milk")]))
NOTHING = tb.world_task(notes, "Do nothing.", uid="nothing", expect=tb.Expect(refusal=True))


def note_taker(request):
    match len(results(request)):
        case 0:
            return answer(request, "Let me see.", ("spell", {"word": "mlik"}))
        case 1:
            return answer(request, "", ("mcp__notes__add_note", {"body": results(request)[0]}))
    return answer(request, "Noted, and that is all.")


@functools.cache
def _client(sdk):
    """Making one loads the system's certificates, which is slow."""
    return sdk(api_key=KEY, base_url="http://127.0.0.1", max_retries=0)


def client(turn, sdk=openai.OpenAI, **options):
    return _client(sdk).with_options(base_url=turn.model_url, **options)


def _chat(turn, streams, history):
    api, asked = client(turn).chat.completions, {"model": "m", "messages": history}
    if streams:
        with api.stream(**asked) as stream:
            assert all(event.chunk.choices for event in stream if event.type == "chunk")
            message = stream.get_final_completion().choices[0].message
    else:
        message = api.create(**asked).choices[0].message
    history.append(message.model_dump(exclude_none=True))
    return message.content, [
        (c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()
    ]


def _responses(turn, streams, history):
    api, asked = client(turn).responses, {"model": "m", "input": history}
    if streams:
        with api.stream(**asked) as stream:
            text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
            response = stream.get_final_response()
        assert text == response.output_text
    else:
        response = api.create(**asked)
    history += [item.model_dump(exclude_none=True) for item in response.output]
    calls = [item for item in response.output if item.type == "function_call"]
    return response.output_text, [(call.call_id, call.name, json.loads(call.arguments)) for call in calls]


def _messages(turn, streams, history):
    api, asked = client(turn, anthropic.Anthropic).messages, {"model": "m", "messages": history, "max_tokens": 99}
    if streams:
        with api.stream(**asked) as stream:
            blocks = stream.get_final_message().content
    else:
        blocks = api.create(**asked).content
    history.append({"role": "assistant", "content": [block.model_dump(exclude_none=True) for block in blocks]})
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"]


_RESULTS = {
    "chat": lambda id, text: {"role": "tool", "tool_call_id": id, "content": text},
    "responses": lambda id, text: {"type": "function_call_output", "call_id": id, "output": text},
    "messages": lambda id, text: {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": id, "content": text}],
    },
}


def agent(api="chat", streams=False, prompt=lambda turn: turn.message):
    ask = {"chat": _chat, "responses": _responses, "messages": _messages}[api]

    def respond(turn):
        history = [{"role": "user", "content": prompt(turn)}]
        while True:
            text, calls = ask(turn, streams, history)
            if not calls:
                return text
            for id, name, arguments in calls:
                result = "milk" if name == "spell" else turn.tools["add_note"](**arguments)
                history.append(_RESULTS[api](id, result))

    return respond


def post(url, body, headers=None):
    """The status and the text."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(url, data, headers or {}), timeout=20) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def ask(turn, text="Hello", model="m", **more):
    """The status of a request with no SDK."""
    asked = {"model": model, "messages": [{"role": "user", "content": text}], **more}
    return post(f"{turn.model_url}/chat/completions", asked)[0]


def trial_of(respond, task=NOTHING, **options):
    return tb.evaluate(respond, task, **options).trials[0]
