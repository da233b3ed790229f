"""A conversation as τ²-bench writes it, in which the user's calls lie among the agent's, to and from ours."""

from collections.abc import Iterable, Sequence

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, ParallelToolCall, Text, ToolCall, ToolResponse, calls_in
from thinkingbox.core.trial import Trial, UserCalls

FAILED = "failed"
"""The key of a result's metadata that says that its tool raised, or was never run."""


def read_turns(turns: Iterable[Json]) -> tuple[list[MessageT], list[UserCalls]]:
    """τ-bench's Chat Completions messages are read too."""
    messages: list[MessageT] = []
    users: list[UserCalls] = []
    names: dict[str, str] = {}
    for turn in turns:
        if turn["role"] == "tool":
            for reply in turn.get("tool_messages") or [turn]:
                call_id = reply.get("tool_call_id") or reply.get("id") or ""
                name, failed = reply.get("name") or names.get(call_id, "tool"), reply.get("error")
                result = ToolResponse(name=name, content=reply.get("content") or "", id=call_id)
                result.metadata |= {FAILED: True} if failed else {}
                if reply.get("requestor") != "user":
                    messages.append(result)
                elif users:
                    users[-1].messages.append(result)
            continue
        calls = [_call(call) for call in turn.get("tool_calls") or ()]
        names |= {call.id: call.name for call in calls}
        is_users = bool(calls) and turn["role"] == "user"
        said = (
            [Text(role="assistant" if is_users else turn["role"], content=turn["content"])]
            if turn.get("content")
            else []
        )
        made: list[MessageT] = [*said, *([ParallelToolCall(tool_calls=calls)] if calls else [])]
        if is_users:
            users.append(UserCalls(at=len(messages), messages=made))
        else:
            messages += made
    return messages, users


def _call(call: Json) -> ToolCall:
    function = call.get("function") or call
    name, given = function["name"], function.get("arguments") or {}
    arguments = jsonio.loads_or(given) if isinstance(given, str) else given
    if isinstance(arguments, dict):
        return ToolCall(name=name, arguments=arguments, id=call.get("id") or "")
    error = {"error": f"{name}: unusable arguments: {given}"}
    return ToolCall(name=name, arguments={}, id=call.get("id") or "", metadata=error)


def turns_of(trial: Trial) -> list[Json]:
    """Without prompts and reasoning, and without calls that never ran, which τ²-bench would run as it grades."""
    turns: list[Json] = []
    reply: list[MessageT] = []
    for step in [*trial.timeline(), None]:
        is_agents = isinstance(step, ToolCall | ParallelToolCall) or getattr(step, "role", "") == "assistant"
        if isinstance(step, UserCalls | None) or getattr(step, "role", "") == "user" or (is_agents and _is_over(reply)):
            turns += _replied("assistant", reply)
            reply = []
        if isinstance(step, UserCalls):
            turns += _replied("user", step.messages)
        elif isinstance(step, Text) and step.role == "user":
            turns.append({"role": "user", "content": step.content})
        elif isinstance(step, MessageT) and (is_agents or isinstance(step, ToolResponse)):
            reply.append(step)
    return turns


def _is_over(reply: Sequence[MessageT]) -> bool:
    return bool(reply) and isinstance(reply[-1], ToolResponse)


def _replied(role: str, reply: Sequence[MessageT]) -> list[Json]:
    """One model's reply is one turn, however many messages we make of it. Its results follow."""
    words = "\n".join(each.content for each in reply if isinstance(each, Text) and each.is_visible)
    results = (each for each in reply if isinstance(each, ToolResponse))
    ran = [
        (call, result) for call, result in zip(calls_in(reply), results, strict=False) if not call.metadata.get("error")
    ]
    if not (words or ran):
        return []
    calls = [{"id": call.id, "name": call.name, "arguments": call.arguments, "requestor": role} for call, _ in ran]
    return [
        {"role": role, "content": words or None, "tool_calls": calls or None},
        *(
            {
                "role": "tool",
                "id": call.id,
                "content": result.content,
                "requestor": role,
                "error": FAILED in result.metadata,
            }
            for call, result in ran
        ),
    ]
