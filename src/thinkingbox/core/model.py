"""What the rest of the program needs from a language model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import Field

from thinkingbox.core.messages import MessageT, Record, Text, ToolDef

CALL_CUT_SHORT = "Error: the reply was cut off before this call was complete, so it was not run"


class InputTokensDetails(Record):
    cached_tokens: int = 0
    # Not among upstream's keys, so a record holds these only as sums, in `Spend`.
    cache_write_tokens: int = Field(default=0, exclude=True)
    hour_cache_write_tokens: int = Field(default=0, exclude=True)
    counted_apart: bool = Field(default=False, exclude=True)
    """Anthropic leaves tokens read from or written to the cache out of `input_tokens`."""


class OutputTokensDetails(Record):
    reasoning_tokens: int = 0


class Usage(Record):
    input_tokens: int = 0
    input_tokens_details: InputTokensDetails = Field(default_factory=InputTokensDetails)
    output_tokens: int = 0
    output_tokens_details: OutputTokensDetails = Field(default_factory=OutputTokensDetails)
    total_tokens: int | None = None
    is_replayed: bool = Field(default=False, exclude=True)
    """The reply came from our cache, so these tokens were not paid for again."""

    @property
    def all_input_tokens(self) -> int:
        """The whole prompt, cached or not, however the provider counts."""
        details = self.input_tokens_details
        cache = details.cached_tokens + details.cache_write_tokens
        return self.input_tokens + cache if details.counted_apart or cache > self.input_tokens else self.input_tokens


Cutoff = Literal["length", "content_filter", "context_overflow"]


@dataclass(frozen=True)
class Tokens:
    """Exactly what a model read and sampled for one reply."""

    prompt_ids: Sequence[int]
    sampled_ids: Sequence[int]
    logprobs: Sequence[float]
    """One for each sampled id."""


@dataclass(frozen=True)
class Reply:
    messages: Sequence[MessageT]
    usage: Usage | None = None
    cutoff: Cutoff | None = None
    """Why the reply is short or missing, when asking again would not help."""
    detail: str = ""
    """The provider's own words about the cutoff."""
    tokens: Tokens | None = None
    is_scripted: bool = False
    """It follows a reference, which may hold calls that are the user's to make."""

    @property
    def text(self) -> str:
        """The last message, if it is text and not reasoning."""
        last = self.messages[-1] if self.messages else None
        return last.content if isinstance(last, Text) and last.is_visible else ""


class Model(Protocol):
    """Keeps no conversation. A failure is a `Fault` of the `provider`, raised after any retries."""

    async def reply(self, messages: Sequence[MessageT], tools: Sequence[ToolDef] = ()) -> Reply: ...


@runtime_checkable
class ShowsWireForm(Protocol):
    """A model that can show a conversation as its provider sees it."""

    def wire_form(self, messages: Sequence[MessageT]) -> list[Any]: ...


ModelFactory = Callable[[], Model]
"""Called once per conversation or grading, because users' `custom` models keep state."""
