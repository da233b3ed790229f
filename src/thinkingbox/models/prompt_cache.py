"""Gets a provider's prompt cache to hit. None of it changes what the model reads.

A request's *head* is its tools and system prompt, which all trials of a scenario share. Anthropic and OpenAI's newer
models keep a prefix only where it is marked, and OpenAI finds it by a key that serves about 15 requests a minute. So
each trial in flight has a *lane* with its own keys, and leaves it, warm, to the next.
"""

import asyncio
import hashlib
import itertools
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from urllib.parse import urlsplit

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, Text, ToolDef
from thinkingbox.models.settings import AnthropicSettings, ChatSettings, HostedSettings
from thinkingbox.models.wire import without
from thinkingbox.net.errors import HttpError

LEAD_SECONDS = 5.0
"""An entry can be read once the reply has begun, and we see only its end."""
_LIFE_SECONDS = 300
_SHORTEST_HEAD = 2000
"""In characters. No provider keeps less."""
_FIRST_GPT_WITH_MARKS = (5, 6)

_lane: ContextVar[str | None] = ContextVar("lane", default=None)
_free_lanes: list[str] = []


@contextmanager
def own_lane() -> Iterator[None]:
    """For the requests of one trial."""
    try:
        lane = _free_lanes.pop()
    except IndexError:
        lane = secrets.token_hex(4)
    token = _lane.set(lane)
    try:
        yield
    finally:
        _lane.reset(token)
        _free_lanes.append(lane)


def _head(messages: Sequence[MessageT], tools: Sequence[ToolDef]) -> str:
    prompts = itertools.takewhile(lambda message: isinstance(message, Text) and message.role == "system", messages)
    described = (text for tool in tools for text in (tool.name, tool.description))
    return "\n".join([*described, *(prompt.content for prompt in prompts if isinstance(prompt, Text))])


def hinted(settings: HostedSettings, request: Json, messages: Sequence[MessageT], tools: Sequence[ToolDef]) -> Json:
    """`request` itself if there is nothing to add. What the user disabled or set stays so."""
    if isinstance(settings, AnthropicSettings):
        return _marked_for_anthropic(request)
    hints: Json = {}
    if "claude" in settings.deployment and urlsplit(settings.url).hostname == "openrouter.ai":
        hints["cache_control"] = {"type": "ephemeral"}
    elif gpt := re.match(r"(?:openai/)?(?:gpt-(\d)(?!\d)(?:\.(\d+))?|o\d)", settings.deployment):
        if lane := _lane.get():
            digest = hashlib.sha256(_head(messages, tools).encode(errors="replace")).hexdigest()
            hints["prompt_cache_key"] = f"{digest[:16]}-{lane}"
        takes_marks = (int(gpt[1] or 0), int(gpt[2] or 0)) >= _FIRST_GPT_WITH_MARKS
        if takes_marks and "prompt_cache_breakpoint" not in settings.disabled_params:
            request = _marked_for_openai(request, is_chat=isinstance(settings, ChatSettings))
    hints = {name: value for name, value in hints.items() if name not in settings.disabled_params}
    return hints | request if hints else request


def unhinted(settings: HostedSettings, request: Json) -> Json:
    """Without the mark that Anthropic's format always has, unless the user set it."""
    is_ours = "cache_control" in request and "cache_control" not in settings.extra_body
    return without(request, "cache_control") if is_ours else request


def may_refuse_hints(error: HttpError) -> bool:
    """A gateway may pass on a refusal under any status."""
    return error.status in (400, 422) or bool(re.search("cache_control|prompt_cache", str(error)))


def _marked_for_anthropic(request: Json) -> Json:
    """The tools have a mark of their own, since a task may add to the system prompt."""
    if not (mark := request.get("cache_control")):
        return request
    marked = {
        key: [*blocks[:-1], {"cache_control": mark} | blocks[-1]]
        for key in ("tools", "system")
        if isinstance(blocks := request.get(key), list) and blocks
    }
    return request | marked if marked else request


def _marked_for_openai(request: Json, *, is_chat: bool) -> Json:
    key, kind = ("messages", "text") if is_chat else ("input", "input_text")
    prompts = list(itertools.takewhile(lambda item: item.get("role") in ("system", "developer"), request[key]))
    if not prompts or not prompts[-1]["content"]:
        return request
    part = {"type": kind, "text": prompts[-1]["content"], "prompt_cache_breakpoint": {"mode": "explicit"}}
    return request | {key: [*prompts[:-1], prompts[-1] | {"content": [part]}, *request[key][len(prompts) :]]}


class Leads:
    """Requests that leave together would each pay for a new head. One leads, and the others then read its entry."""

    def __init__(self, settings: HostedSettings) -> None:
        self._shares = isinstance(settings, AnthropicSettings) or settings.is_gemini or "claude" in settings.deployment
        self._heads: dict[int, tuple[asyncio.Event, float]] = {}
        """Whether each is in the cache, and when it was last sent; the oldest first."""

    @asynccontextmanager
    async def turn(self, messages: Sequence[MessageT], tools: Sequence[ToolDef]) -> AsyncIterator[None]:
        if not self._shares or len(head := _head(messages, tools)) < _SHORTEST_HEAD:
            yield
            return
        now, ours = time.monotonic(), asyncio.Event()
        for stale in list(itertools.takewhile(lambda key: self._heads[key][1] < now - _LIFE_SECONDS, self._heads)):
            del self._heads[stale]
        cached, _ = self._heads.pop(hash(head), (ours, now))
        self._heads[hash(head)] = cached, now
        if cached is not ours and not cached.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(cached.wait(), LEAD_SECONDS)
            cached.set()
        try:
            yield
        finally:
            cached.set()
