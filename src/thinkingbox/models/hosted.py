"""A model behind an HTTP API. It keeps no conversation, so every episode of a run shares one.

Which models need the Responses API changes with each release, and a deployment's name need not tell. So a model is
asked through Chat Completions until its provider says otherwise, which costs nothing.
"""

import logging
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, ToolDef
from thinkingbox.core.model import Reply
from thinkingbox.models import anthropic, chat, ollama, responses
from thinkingbox.models.failures import cutoff_of, fault_of, may_heal, needs_responses
from thinkingbox.models.prompt_cache import Leads, hinted, may_refuse_hints, unhinted
from thinkingbox.models.settings import AnthropicSettings, ChatSettings, ResponsesSettings
from thinkingbox.net.client import Http
from thinkingbox.net.errors import HttpError

MAX_REPLY_BYTES = 32 << 20

log = logging.getLogger(__name__)


class _Format(Protocol):
    def encode(
        self, settings: Any, messages: Sequence[MessageT], tools: Sequence[ToolDef], schema: Json | None
    ) -> Json: ...

    def decode(self, settings: Any, body: Json, earlier: Sequence[MessageT], tools: Sequence[ToolDef]) -> Reply: ...

    def transcript(self, settings: Any, messages: Sequence[MessageT]) -> list[Json]: ...


_FORMATS: Mapping[str, _Format] = {"aoai": chat, "aoai_responses": responses, "anthropic": anthropic}


class HostedModel:
    def __init__(self, settings: ChatSettings | ResponsesSettings | AnthropicSettings, http: Http) -> None:
        self.settings = settings
        self._http = http
        self._headers = anthropic.headers(settings) if isinstance(settings, AnthropicSettings) else {}
        self._leads = Leads(settings)
        self._takes_hints, self._is_ollama = True, False

    async def reply(self, messages: Sequence[MessageT], tools: Sequence[ToolDef] = ()) -> Reply:
        return await self.structured_reply(messages, None, tools)

    def wire_form(self, messages: Sequence[MessageT]) -> list[Any]:
        return _FORMATS[self.settings.type].transcript(self.settings, messages)

    async def structured_reply(
        self, messages: Sequence[MessageT], schema: Json | None, tools: Sequence[ToolDef] = ()
    ) -> Reply:
        """Like `reply`, with text that follows a JSON schema if one is given."""
        if schema is not None and schema.get("additionalProperties") is not False:
            raise ValueError("response_schema must have `additionalProperties: false`.")

        def read(body: Any) -> Reply:
            if not isinstance(body, dict):
                raise ValueError(f"The reply is not a JSON object: {jsonio.dumps(body).decode()}")
            self._is_ollama |= body.get("system_fingerprint") == ollama.FINGERPRINT
            return _FORMATS[settings.type].decode(settings, body, messages, tools)

        settings = self.settings
        # Not checked on loading: upstream's example config has placeholders, which people leave in unused models.
        if not settings.endpoint_url and not re.fullmatch(r"[\w.-]+", account := getattr(settings, "account_name", "")):
            problem = f"The model {settings.name} has `account_name: {account}`. Put your Azure account's name there."
            raise Fault("provider", problem, retryable=False, fatal=True)
        request = _FORMATS[settings.type].encode(settings, messages, tools, schema)
        throttle = self._http.throttle(settings.url, settings.deployment)

        async def post(body: Json) -> Reply:
            reply: Reply = await self._http.post(
                settings.url,
                jsonio.dumps_strict(body),
                settings,
                may_retry=may_heal,
                read=read,
                headers=self._headers,
                throttle=throttle,
                max_bytes=MAX_REPLY_BYTES,
            )
            if self._is_ollama:
                await ollama.refuse_truncation(
                    self._http, settings, body, reply.usage.input_tokens if reply.usage else 0
                )
            return reply

        try:
            async with self._leads.turn(messages, tools):
                with_hints = hinted(settings, request, messages, tools)
                return await self._with_hints(post, unhinted(settings, request), with_hints)
        except HttpError as error:
            if cutoff := cutoff_of(error):
                return Reply([], cutoff=cutoff, detail=str(error))
            moved = settings.for_responses() if isinstance(settings, ChatSettings) and needs_responses(error) else None
            if moved is None:
                raise fault_of(error, settings, request, tools, throttle) from None
            if self.settings is settings:
                log.info("%s needs the Responses API, so it is asked there.", settings.name)
                self.settings = moved
            return await self.structured_reply(messages, schema, tools)

    async def _with_hints(self, post: Callable[[Json], Awaitable[Reply]], plain: Json, with_hints: Json) -> Reply:
        """A gateway or an older API may refuse hints for its cache, in any words. They must never cost a trial."""
        if with_hints is plain or not self._takes_hints:
            return await post(plain)
        try:
            return await post(with_hints)
        except HttpError as error:
            if not (may_refuse_hints(error) and may_heal(error)) or needs_responses(error):
                raise
        reply = await post(plain)
        if self._takes_hints:
            log.info("%s refuses hints for its prompt cache, so it is asked without them.", self.settings.name)
        self._takes_hints = False
        return reply
