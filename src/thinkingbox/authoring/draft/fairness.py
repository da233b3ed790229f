"""What can be told of a task's fairness from its words and its reference's answers, before a model tries it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from thinkingbox.analysis.calls import Exchange
from thinkingbox.authoring.draft.proposals import Proposal
from thinkingbox.core.jsonio import Json, field_of, leaves
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.policy import clauses_in
from thinkingbox.diff.matchers import anything, nonempty
from thinkingbox.diff.rendering import show
from thinkingbox.diff.values import comparable

_QUOTES = "\"'“”‘’«»„`"
_ID = re.compile(r"(^|_)ids?$|[a-z]I[dD]s?$")


@dataclass(frozen=True)
class _Sent:
    """One value that a write was given."""

    tool: str
    name: str
    value: Any
    is_required: bool
    is_shown: bool
    """The policy, the tool's description or an earlier answer has it."""
    is_said: bool


class Fairness:
    def __init__(
        self,
        proposal: Proposal,
        policy: str,
        tools: Sequence[ToolDef],
        exchanges: Sequence[tuple[Exchange, bool]],
        changes: Sequence[Json],
    ) -> None:
        """`exchanges` are the reference's, each with whether it wrote, and `changes` the rows that it changed."""
        self._policy, self._tools = policy, {tool.name: tool for tool in tools}
        self._said = "\n".join([proposal.request, *(fact.say for fact in proposal.user)])
        self._sent = list(self._values(exchanges))
        self.free_text: dict[str, Json] = {}
        """The matcher for each column whose words are the agent's to choose."""
        self._free: set[str] = set()
        for change in changes:
            for column, cell in (change["after"] or {}).items():
                place = f"{change['table']}.{column}"
                for sent in self._sent:
                    is_stored = isinstance(cell, str) and isinstance(sent.value, str) and sent.value.strip() in cell
                    is_declared = place in proposal.free_text and len(str(sent.value).split()) > 3
                    if is_stored and (is_declared or self._is_prose(sent)):
                        self.free_text[place] = nonempty() if sent.is_required else anything()
                        self._free.add(sent.value)
                if place in proposal.free_text and place not in self.free_text and isinstance(cell, str | None):
                    self.free_text[place] = nonempty() if cell else anything()

    def _values(self, exchanges: Sequence[tuple[Exchange, bool]]) -> Iterator[_Sent]:
        shown = [self._policy]
        for exchange, wrote in exchanges:
            tool = self._tools[exchange.call.name]
            described = [tool.description, *(str(leaf) for _, leaf in leaves(tool.input_schema))]
            for path, value in leaves(exchange.call.arguments) if wrote else ():
                name = field_of(path)
                is_required = path[0] in tool.input_schema.get("required", ())
                is_shown = _has("\n".join(shown + described), value)
                yield _Sent(tool.name, name, value, is_required, is_shown, _has(self._said, value))
            shown += [str(leaf) for _, leaf in leaves(exchange.data)]

    def _is_prose(self, sent: _Sent) -> bool:
        """Unlike a name or an address, it is mostly in small letters. Nobody gave it as the exact words to use."""
        words = sent.value.split()
        is_quoted = re.search(rf"[{_QUOTES}]{re.escape(sent.value)}[.,]?[{_QUOTES}]", self._said)
        is_wordy = len(words) > 3 and sum(word.islower() for word in words) * 2 > len(words)
        return is_wordy and not (
            sent.is_shown or is_quoted or (any(word[0].isdigit() for word in words) and sent.is_said)
        )

    def unknowable(self) -> str | None:
        """A text or an id that comes from nowhere. Amounts and dates can be worked out, and so are not judged."""
        for sent in self._sent:
            value = sent.value
            is_text = isinstance(value, str) and not isinstance(comparable(value, "timestamp"), datetime)
            is_text = is_text and not re.fullmatch(r"-?\d*\.\d+|\s*", value) and value not in self._free
            if (is_text or (type(value) is int and _ID.search(sent.name))) and not (sent.is_shown or sent.is_said):
                return (
                    f"{sent.tool} is given {sent.name}={show(value)}, which is not in the request, the user's facts, "
                    "the policy or an earlier answer"
                )
        return None

    def give_away(self) -> str | None:
        for name in self._tools:
            if re.search(r"_|[a-z][A-Z]", name) and _has(self._said, name):
                return f"the user names the tool {name}"
        for number in clauses_in(self._policy):
            if re.search(rf"\b(clause|rule|policy) {re.escape(number)}(?!\w)", self._said, re.IGNORECASE):
                return f"the user cites clause {number}"
        return None


def _has(text: str, value: Any) -> bool:
    wanted = " ".join(str(value).casefold().split())
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9])", " ".join(text.casefold().split())))
