"""A conversation's messages, in the JSON shapes of result files.

What a provider must get back unchanged (reasoning, signatures) rides in `metadata`.
"""

import json
import uuid
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from thinkingbox.core.jsonio import dumps_strict

DONE = "<DONE>"
CLAIM = f"That's done: I have made every change you asked for. {DONE}"
"""How a script ends, whatever its task."""
AGREES = "agrees"
"""In the metadata of a user who knows what they meant: whether they agree to a proposal, or None for no answer."""
AMENDS = "amends"
"""Beside that: it agrees by saying what to do instead."""


class Record(BaseModel):
    """Base of our data classes. Schemas are built on first use, which keeps start-up short."""

    model_config = ConfigDict(defer_build=True)


class Message(Record):
    T: str = "Message"
    metadata: dict[str, Any] = Field(default_factory=dict)

    def blocks(self) -> list[tuple[str, str]]:
        """Titles and bodies, as `tb pp` shows them."""
        return []

    def pp(self, html: bool = False) -> list[str]:
        return format_blocks(self.blocks(), html)


class Text(Message):
    T: Literal["Text"] = "Text"
    role: Literal["system", "user", "assistant"]
    content: str

    @property
    def tag(self) -> str:
        """`text`, `think` for reasoning, or `direct` for a tool's direct response."""
        return str(self.metadata.get("tag", "text"))

    @property
    def is_visible(self) -> bool:
        return self.tag != "think"

    @property
    def is_dummy(self) -> bool:
        return bool(self.metadata.get("is_dummy"))

    def blocks(self) -> list[tuple[str, str]]:
        return [(f"{self.role}::{self.tag}", self.content)]


class ToolCall(Message):
    """`metadata["error"]` is set when the model's arguments were unusable; the call is then never run."""

    T: Literal["ToolCall"] = "ToolCall"
    name: str
    arguments: dict[str, Any]
    id: str = Field(default_factory=lambda: f"call_{uuid.uuid4().hex}")

    def blocks(self) -> list[tuple[str, str]]:
        shown = (f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in self.arguments.items())
        return [("assistant::call", str(self.metadata.get("error") or f"{self.name}({', '.join(shown)})"))]


class ParallelToolCall(Message):
    T: Literal["ParallelToolCall"] = "ParallelToolCall"
    tool_calls: list[ToolCall]

    def blocks(self) -> list[tuple[str, str]]:
        return [block for call in self.tool_calls for block in call.blocks()]


class ToolResponse(Message):
    T: Literal["ToolResponse"] = "ToolResponse"
    name: str
    content: str
    id: str = Field(default_factory=lambda: f"call_{uuid.uuid4().hex}")

    def blocks(self) -> list[tuple[str, str]]:
        blocks = [(f"{self.name}::result", self.content)]
        if direct := self.metadata.get("direct_response"):
            blocks.append((f"{self.name}::direct", str(direct)))
        return blocks


def _kind(value: Any) -> str | None:
    if not isinstance(value, dict):
        return getattr(value, "T", None)
    if "T" in value:
        return str(value["T"])
    shapes = {"role": "Text", "tool_calls": "ParallelToolCall", "arguments": "ToolCall", "content": "ToolResponse"}
    return next((kind for key, kind in shapes.items() if key in value), None)


MessageT = Text | ToolCall | ParallelToolCall | ToolResponse

MessageField = Annotated[
    Annotated[Text, Tag("Text")]
    | Annotated[ToolCall, Tag("ToolCall")]
    | Annotated[ParallelToolCall, Tag("ParallelToolCall")]
    | Annotated[ToolResponse, Tag("ToolResponse")],
    Discriminator(
        _kind,
        custom_error_type="message",
        custom_error_message="Expected a message: Text, ToolCall, ParallelToolCall or ToolResponse",
    ),
]
"""`MessageT` as a field: `T` picks the class, or else the keys do."""


class ToolDef(Record):
    name: str
    description: str
    input_schema: dict[str, Any]
    direct_response: str | None = None
    is_end_turn: bool = False


class EpisodeTools(list[ToolDef]):
    """They stay the same, so they are serialised once, for every request and for the record."""

    serialised = 0, b"[]"
    """How many there were, and their JSON."""


def tools_as_json(tools: Sequence[ToolDef]) -> bytes:
    kept = tools if isinstance(tools, EpisodeTools) else EpisodeTools(tools)
    if kept.serialised[0] != len(kept):
        kept.serialised = len(kept), dumps_strict(list(map(vars, kept)))
    return kept.serialised[1]


class ToolCallResponse(Record):
    tool_call: ToolCall
    tool_response: ToolResponse


def calls_in(messages: Iterable[MessageT]) -> list[ToolCall]:
    """Every call, bare or inside a `ParallelToolCall`, in order."""
    calls: list[ToolCall] = []
    for message in messages:
        if isinstance(message, ParallelToolCall):
            calls += message.tool_calls
        elif isinstance(message, ToolCall):
            calls.append(message)
    return calls


def spoken(messages: Iterable[MessageT]) -> list[Text]:
    """What the user and the agent said to each other: no prompts, reasoning or tool traffic."""
    return [m for m in messages if isinstance(m, Text) and m.role != "system" and m.is_visible and not m.is_dummy]


def format_dialogue(texts: Iterable[Text]) -> str:
    return "\n\n".join(f"{text.role.capitalize()}: {text.content}" for text in texts)


def format_blocks(blocks: Sequence[tuple[str, str]], html: bool) -> list[str]:
    if html:
        from html import escape

        return [f"<b>[{escape(title)}]</b>\n{escape(body)}\n" for title, body in blocks]
    return [f"[{title}]\n{body}\n" for title, body in blocks]
