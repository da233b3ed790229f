"""A model that we ask ourselves, behind the cache."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageField, MessageT, Record, ToolDef
from thinkingbox.core.model import Cutoff, Model, Reply, ShowsWireForm, Usage
from thinkingbox.core.trial import Role
from thinkingbox.models.cache.current import current_samples
from thinkingbox.models.settings import LlmSettings, deciding


class _Kept(Record):
    messages: list[MessageField]
    usage: Usage = Field(default_factory=Usage)
    cutoff: Cutoff | None = None
    detail: str = ""


class CachedModel:
    def __init__(self, model: Model, settings: LlmSettings, role: Role) -> None:
        self._model, self._role = model, role
        self._settings = deciding(settings)

    async def reply(self, messages: Sequence[MessageT], tools: Sequence[ToolDef] = ()) -> Reply:
        if (samples := current_samples.get()) is None:
            return await self._model.reply(messages, tools)
        asked = {"model": self._settings, "messages": list(messages), "tools": list(tools)}
        async with samples.take(self._role, asked) as sample:
            if sample.reply is not None:
                kept = _Kept.model_validate(sample.reply)
                kept.usage.is_replayed = True
                return Reply(kept.messages, kept.usage, kept.cutoff, kept.detail)
            reply = await self._model.reply(messages, tools)
            # A cutoff that came with nothing else was an error of the provider's.
            if reply.messages or reply.usage or not reply.cutoff:
                sample.reply = _kept(reply)
            return reply

    def wire_form(self, messages: Sequence[MessageT]) -> list[Any] | None:
        return self._model.wire_form(messages) if isinstance(self._model, ShowsWireForm) else None


def _kept(reply: Reply) -> Json:
    usage = reply.usage or Usage()
    kept = _Kept(messages=list(reply.messages), usage=usage, cutoff=reply.cutoff, detail=reply.detail)
    fields = kept.model_dump(mode="json", fallback=repr)
    # With the counts that records leave out.
    fields["usage"]["input_tokens_details"] = dict(usage.input_tokens_details)
    return fields
