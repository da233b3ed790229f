"""A model's answer in each provider's format, streamed or not. The official SDKs' types vouch for each."""

import itertools
import json

from tests.endpoint import Raw

_ids = itertools.count()
STREAMED = {"Content-Type": "text/event-stream"}
READ, CACHED, WRITTEN = 101, 40, 7


def format_of(request):
    return "responses" if "input" in request else "messages" if "max_tokens" in request else "chat"


def answer(request, text="", *calls):
    """Each call is a name and its arguments."""
    calls = [(f"call_{next(_ids)}", name, json.dumps(arguments)) for name, arguments in calls]
    body, events = {"chat": _chat, "responses": _responses, "messages": _messages}[format_of(request)](
        request, text, calls
    )
    return Raw(200, sse(events), STREAMED) if request.get("stream") else Raw(200, body)


def sse(events):
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


def results(request):
    """What the tools have said so far."""
    entries = request.get("messages") or request["input"]
    blocks = [b for each in entries if isinstance(each.get("content"), list) for b in each["content"]]
    found = [each["content"] for each in entries if each.get("role") == "tool"]
    found += [each["output"] for each in entries if each.get("type") == "function_call_output"]
    return [str(each) for each in found + [b["content"] for b in blocks if b["type"] == "tool_result"]]


def _pieces(text):
    return [text[n : n + 7] for n in range(0, len(text), 7)]


def _chat(request, text, calls):
    head = {"id": f"chatcmpl-{next(_ids)}", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": READ, "completion_tokens": WRITTEN, "total_tokens": READ + WRITTEN}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
    made = [{"id": id, "type": "function", "function": {"name": name, "arguments": a}} for id, name, a in calls]
    message = {"role": "assistant", "content": text or None} | ({"tool_calls": made} if made else {})
    ending = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(text))]
    for n, (id, name, arguments) in enumerate(calls):
        deltas.append({"tool_calls": [{"index": n, "id": id, "type": "function", "function": {"name": name}}]})
        deltas += [{"tool_calls": [{"index": n, "function": {"arguments": p}}]} for p in _pieces(arguments)]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [ending | {"delta": {}}]})
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    body = head | {"object": "chat.completion", "choices": [ending | {"message": message}], "usage": usage}
    return body, [*(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks), "[DONE]"]


def _responses(request, text, calls):
    items, part = [], {"type": "output_text", "text": text, "annotations": []}
    if text:
        items.append({"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": [part]})
    items += [{"type": "function_call", "id": f"fc_{i}", "call_id": i, "name": n, "arguments": a} for i, n, a in calls]
    usage = {"input_tokens": READ, "output_tokens": WRITTEN, "total_tokens": READ + WRITTEN}
    usage["input_tokens_details"] = {"cached_tokens": CACHED, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    body = {"id": f"resp_{next(_ids):048x}", "object": "response", "created_at": 1, "model": request["model"]}
    body |= {"tools": request.get("tools", []), "instructions": request.get("instructions")}
    body |= {"tool_choice": "auto", "parallel_tool_calls": True}
    events = [("created", {"response": body | {"status": "in_progress", "output": []}})]
    for n, item in enumerate(items):
        place, is_text = {"output_index": n, "item_id": item["id"]}, item["type"] == "message"
        item["status"] = "completed"
        empty = {"content": []} if is_text else {"arguments": ""}
        events.append(("output_item.added", {"output_index": n, "item": item | empty}))
        if is_text:
            place["content_index"] = 0
            events.append(("content_part.added", place | {"part": part | {"text": ""}}))
            events += [("output_text.delta", place | {"delta": p, "logprobs": []}) for p in _pieces(text)]
        else:
            events += [("function_call_arguments.delta", place | {"delta": p}) for p in _pieces(item["arguments"])]
        events.append(("output_item.done", {"output_index": n, "item": item}))
    body |= {"status": "completed", "output": items, "usage": usage}
    events.append(("completed", {"response": body}))
    return body, [{"type": f"response.{kind}", "sequence_number": n, **more} for n, (kind, more) in enumerate(events)]


def _messages(request, text, calls):
    blocks = [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": json.loads(a)} for id, name, a in calls]
    usage = {"input_tokens": READ - CACHED, "cache_read_input_tokens": CACHED}
    head = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": request["model"]}
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}}]
    for n, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(text)]
        else:
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]
        events.append({"type": "content_block_start", "index": n, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": n, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": n})
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": WRITTEN}},
        {"type": "message_stop"},
    ]
    return head | ending | {"content": blocks, "usage": usage | {"output_tokens": WRITTEN}}, events
