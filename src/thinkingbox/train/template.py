"""For a sampler that takes ids and gives ids: the next prompt, and the message that its sample spells.

A prompt goes on from the ids already sampled, as long as the chat template still tells the same story.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.train.rollouts import Rollout
from thinkingbox.train.wire import Sample, for_template

Parser = Callable[[list[int], list[int], list[Json]], Json]
"""From sampled ids, prompt ids and tools to an assistant message."""

_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


class ChatTemplate:
    def __init__(
        self, tokenizer: Any, *, stop_ids: Sequence[int] = (), parse: Parser | None = None, **template_options: Any
    ) -> None:
        """`tokenizer` is one of Hugging Face's. Without `parse`, calls are JSON between `<tool_call>` tags."""
        if not hasattr(tokenizer, "apply_chat_template"):
            raise InputError(f"Expected a tokenizer, and got {tokenizer!r:.60}. Use AutoTokenizer.from_pretrained.")
        self._tokenizer = tokenizer
        self._stop_ids = {tokenizer.eos_token_id, *stop_ids}
        self._parse = parse or self._parse_tags
        self._options = template_options

    def prompt(self, rollout: Rollout) -> list[int]:
        text = self._tokenizer.apply_chat_template(
            for_template(rollout.messages),
            tools=rollout.tools or None,
            add_generation_prompt=True,
            tokenize=False,
            **self._options,
        )
        if any(tool["function"]["name"] not in text for tool in rollout.tools):
            raise InputError("This model's chat template leaves out the tools. Use a template that shows them.")
        earlier = rollout.rows[-1].prompt_ids + rollout.rows[-1].completion_ids if rollout.rows else []
        if (rest := _after(self._decode(earlier), text)) is None:
            earlier, rest = [], text
        return [*earlier, *self._tokenizer.encode(rest, add_special_tokens=False)]

    def sample(self, rollout: Rollout, prompt: list[int], sampled: list[int], logprobs: list[float]) -> Sample:
        """`sampled` ends with its stop token, unless it was cut short."""
        cut_short = not sampled or sampled[-1] not in self._stop_ids
        return Sample(self._parse(sampled, prompt, rollout.tools), prompt, sampled, logprobs, cut_short)

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def _parse_tags(self, sampled: list[int], prompt: list[int], tools: list[Json]) -> Json:
        """A call that is not well formed stays text, as it does behind a server."""
        calls: list[Json] = []

        def take(found: re.Match[str]) -> str:
            call = jsonio.loads_or(found[1])
            if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
                return found[0]
            calls.append({"type": "function", "function": {"name": call["name"], "arguments": call.get("arguments")}})
            return ""

        text = _CALL.sub(take, self._decode(sampled[:-1] if self._stop_ids.intersection(sampled[-1:]) else sampled))
        return {"content": text.strip(), "tool_calls": calls} if calls else {"content": text}


def _after(start: str, text: str) -> str | None:
    """What follows `start` in `text`, or None if it begins otherwise. Templates respace calls, which is no rewrite."""
    marks = "".join(start.split())
    if not "".join(text.split()).startswith(marks):
        return None
    return re.sub(rf"\A(?:\s*\S){{{len(marks)}}}", "", text)
