"""A model playing the customer. It sees its private facts, the spoken dialogue and its own calls, and nothing else."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import DONE, MessageT, Text, calls_in, format_dialogue, spoken
from thinkingbox.core.model import Model, Usage
from thinkingbox.users.farewells import is_farewell
from thinkingbox.users.hearing import Heard
from thinkingbox.users.mistakes import INVENTED, LEFT_EARLY, WITHHELD, invents, withholds
from thinkingbox.users.prompts import WITH_TOOLS, UserPrompts
from thinkingbox.users.tools import OwnTools

_LONGEST_LINE = 2000
_OUR_MARKUP = re.compile(r"<\s*+(/?\s*(?:conversation|your_facts|your_actions|latest_message|DONE))\s*>", re.IGNORECASE)
_SPEAKER_LINE = re.compile(r"^([^\S\n]*(?:User|Assistant)):", re.MULTILINE)
_SPEAKER = re.compile(r"(?:User|Customer|Assistant|System|USER|CUSTOMER|ASSISTANT|SYSTEM):\s*")
_GO_AHEAD = re.compile(r"\b(go ahead|proceed|please do|I (confirm|agree|approve))\b", re.IGNORECASE)
_REASONING = re.compile(
    r"^.*</(?:think|thinking|reasoning)>|<(?:think|thinking|reasoning)>.*$", re.DOTALL | re.IGNORECASE
)


@dataclass(frozen=True)
class UserTurn:
    message: Text
    exchange: list[MessageT] = field(default_factory=list)
    """The request and the unprocessed reply."""
    usage: Usage | None = None
    flags: list[str] = field(default_factory=list)
    """Signs that the user, and not the agent, spoiled the trial."""
    awaits_answer: bool = False
    """The message ends the conversation, but holds more than a farewell."""
    calls: Sequence[MessageT] = ()
    """A reply that calls the user's own tools. The message is then not said, and the user is asked again."""


class User(Protocol):
    can_end: bool

    async def reply(self, messages: Sequence[MessageT], context: str, own: OwnTools) -> UserTurn: ...


class SimulatedUser:
    def __init__(self, model: Model, prompts: UserPrompts, *, can_end: bool = False) -> None:
        self.can_end = can_end
        self._model = model
        self._prompts = prompts

    async def reply(self, messages: Sequence[MessageT], context: str, own: OwnTools = OwnTools()) -> UserTurn:  # noqa: B008
        dialogue = spoken(messages)
        latest = dialogue[-1].content if dialogue and dialogue[-1].role == "assistant" else ""
        request = self._prompts.request(
            transcript=format_dialogue(Text(role=text.role, content=_quoted(text.content)) for text in dialogue),
            user_context=_OUR_MARKUP.sub(r"(\1)", context),
            last_message=_quoted(latest) or "(none)",
        )
        if done := own.summary(before=len(messages)):
            request = f"<your_actions>\n{_quoted(done)}\n</your_actions>\n\n{request}"
        asked: list[MessageT] = [
            Text(role="system", content=self._prompts.system_instructions + WITH_TOOLS * bool(own.tools)),
            Text(role="user", content=request),
            *own.since(len(messages)),
        ]
        try:
            reply = await (self._model.reply(asked, own.tools) if own.tools else self._model.reply(asked))
        except Fault as fault:
            raise fault.blaming("user") from None
        if own.tools and calls_in(reply.messages) and not reply.cutoff:
            return UserTurn(Text(role="user", content=""), [*asked, *reply.messages], reply.usage, calls=reply.messages)
        said = _tidied(_REASONING.sub("", reply.text))
        # Reasoning spells out the private facts. If the chat template opened it and it is cut short, it has no tag.
        if reply.cutoff and (not said or "\n" in said or len(said) > _LONGEST_LINE):
            problem = f"The simulated user gave no usable reply ({reply.cutoff.replace('_', ' ')}). {reply.detail}"
            raise Fault("user", problem.strip(), retryable=reply.cutoff == "length")
        message = Text(role="user", content=said or "I don't know.", metadata={"is_user_llm": True})
        if ends := self.can_end and said.endswith(DONE):
            message.metadata["is_done"] = True
        signs = {
            "user_empty_reply": not said,
            "user_cut_short": reply.cutoff,
            "user_leaked_reasoning": _REASONING.search(reply.text)
            or any("inline" in m.metadata for m in reply.messages),
            "user_ended_on_a_question": said.endswith(DONE) and ("?" in latest or _GO_AHEAD.search(said)),
            "user_repeated_opening": dialogue and _alike(said, dialogue[0].content),
            "user_echoed_agent": "?" in latest and _alike(said, latest),
            "user_pasted_context": len(context) > 200 and _words(context) in _words(said),
        }
        raw = reply.messages[-1] if reply.messages else Text(role="assistant", content="")
        awaits_answer = ends and not is_farewell(said.removesuffix(DONE), after=latest)
        known = "\n".join(getattr(each, "content", "") for each in asked[1:])
        signs[INVENTED] = invents(said, known)
        signs[WITHHELD] = withholds(said, latest, context, [text.content for text in dialogue if text.role == "user"])
        signs[LEFT_EARLY] = ends and not awaits_answer and bool(Heard(latest).requests)
        flags = [flag for flag, seen in signs.items() if seen]
        return UserTurn(message, [*asked, raw], reply.usage, flags, awaits_answer)


def _quoted(text: str) -> str:
    return _SPEAKER_LINE.sub(r"\1 -", _OUR_MARKUP.sub(r"(\1)", text))


def _tidied(text: str) -> str:
    text = text.strip()
    if speaker := _SPEAKER.match(text):
        text = text[speaker.end() :]
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1].strip()
    return text


def _words(text: str) -> str:
    return " ".join(text.lower().split())


def _alike(first: str, second: str) -> bool:
    return difflib.SequenceMatcher(None, first.lower().split(), second.lower().split()).ratio() > 0.9
