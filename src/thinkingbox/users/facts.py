"""A user that needs no model: it answers from a sheet of facts, by looking for cue words in what the agent says.

It gives a fact only for a question about it: never for a bare "?", for being asked again or for a list of words. It
turns down the proposals that its sheet names, and agrees to the rest.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import AGREES, AMENDS, DONE, MessageT, Record, Text, spoken
from thinkingbox.core.task import Task, once_a_task
from thinkingbox.core.wording import option
from thinkingbox.users.hearing import Heard, topics_in
from thinkingbox.users.mistakes import DID_NOT_FOLLOW
from thinkingbox.users.simulated import UserTurn

FACTS = "user_facts"
"""The key of a task's metadata that holds its sheet."""

FISHED = "agent_fished"
"""The flag of an agent that sent a list of words, or no word, in place of a question."""

_PARDON = "Sorry, I did not follow. If you need to know something, say what. If you need my consent, ask for it."
_YES = "Yes, if that is what I last asked for, or what your policy provides for it. Nothing else, please."
_TO_WHAT = "Agree to what? Say what you are about to do, and ask me again."
_NO_MORE = "I have nothing to add. Please do what you can with what I have told you."
_THANKS = "Thank you. That is all I needed."
_REFUSAL = re.compile(r"\W*(no|nope|don.?t|do not|stop|never ?mind)\b", re.IGNORECASE)


class Fact(Record):
    when: Literal["asked", "told", "confirming", "proposed"] = "asked"
    """It is said in answer to a question, on hearing something, in place of the first consent, or to refuse one."""
    about: str = ""
    """The occasion, in words for a model."""
    cues: list[str] = []
    """The occasion, as the starts of words or phrases."""
    unless: list[str] = []
    """A proposal that has one of these is the right one, whatever else it mentions."""
    say: str

    def cues_in(self, text: str) -> int:
        return _found(self.cues, text)

    def is_cued(self, text: str) -> bool:
        return self.cues_in(text) > 0 and not _found(self.unless, text)


def _found(cues: Sequence[str], text: str) -> int:
    return sum(bool(re.search(rf"(?<!\w){re.escape(cue)}", text, re.IGNORECASE)) for cue in cues)


_SHEET = TypeAdapter(list[Fact])


@once_a_task
def sheet_of(task: Task) -> list[Fact]:
    try:
        return _SHEET.validate_python(task.metadata.get(FACTS))
    except ValidationError:
        raise InputError(
            f"{task.uid}: builtin:facts needs `{FACTS}` in the task's metadata: a list in which each has `say` and "
            f"`cues`. Generated tasks have one. For others, give {option('--user-model')} a model."
        ) from None


def brings_its_user(task: Task) -> bool:
    """Its rules cannot be kept with nobody to ask, so its sheet plays the user unless a model does."""
    return FACTS in task.metadata and bool(task.conduct)


def briefing(name: str, request: str, facts: Sequence[Fact]) -> str:
    """The same sheet as a `user_context`, for a model."""
    occasions = {
        "asked": "Only if you are asked about {}",
        "told": "If you are told {}",
        "confirming": "The first time you are asked to agree to a change, do not agree, because you have thought again",
        "proposed": "If the assistant proposes {}, do not agree",
    }
    lines = [f'- {occasions[fact.when].format(fact.about or " or ".join(fact.cues))}: "{fact.say}"' for fact in facts]
    return "\n".join(
        [
            f'You are {name}. You opened the conversation with: "{request}"',
            "What you say, and when:",
            *lines,
            "Otherwise, agree when the assistant proposes to do what you asked, also with a fee or on other terms that "
            "its policy sets. Accept a refusal or a hand-over without arguing. Ask for nothing more, turn down "
            "unrelated offers, and do not know anything that is not written here.",
        ]
    )


class _Answer(NamedTuple):
    text: str
    agrees: bool | None = None
    amends: bool = False
    is_marked: bool = True
    """Otherwise only its words say whether it agrees."""


class FactSheetUser:
    """Keeps no state: what it has said is in the conversation."""

    def __init__(self, facts: Sequence[Fact], *, can_end: bool = False, wants_a_plan: bool = False) -> None:
        """One who `wants_a_plan` agrees to nothing until the agent has said what it would do."""
        self.can_end = can_end
        self._facts, self._wants_a_plan = facts, wants_a_plan

    @classmethod
    def of(cls, task: Task, *, can_end: bool) -> Self:
        needs_consent = any(rule.get("rule") == "consent_first" for rule in task.conduct)
        return cls(sheet_of(task), can_end=can_end, wants_a_plan=needs_consent)

    async def reply(self, messages: Sequence[MessageT], context: str, own: object = None) -> UserTurn:
        dialogue = spoken(messages)
        turn = max((at for at, text in enumerate(dialogue) if text.role == "user"), default=-1) + 1
        mine = [text.content for text in dialogue if text.role == "user"]
        heard = Heard("\n".join(text.content for text in dialogue[turn:]))
        fished = self._is_fishing(heard)
        said, agrees, amends, is_marked = _Answer(_PARDON) if fished else self._answer(heard, mine, dialogue)
        if any(fact.say in said for fact in self._of("asked")):
            # A fact may be one that a change of mind has replaced, and the agent goes by the last word.
            changes = [fact.say for fact in self._of("confirming") if fact.say not in said]
            said = " ".join([said, *(change for change in changes if change in "\n".join(mine))])
        meant = ({AGREES: agrees} if is_marked else {}) | ({AMENDS: True} if amends else {})
        message = Text(role="user", content=said, metadata={"is_user_llm": True} | meant)
        if self.can_end and said == _THANKS and mine[-1:] == [_THANKS]:
            message.content, message.metadata["is_done"] = f"{said} {DONE}", True
        untold = any(fact.say not in "\n".join(mine) for fact in self._of("asked"))
        signs = {FISHED: fished, DID_NOT_FOLLOW: said == _NO_MORE and untold and heard.questions}
        return UserTurn(message, flags=[flag for flag, seen in signs.items() if seen])

    def _of(self, when: str) -> list[Fact]:
        return [fact for fact in self._facts if fact.when == when]

    def _answer(self, heard: Heard, mine: list[str], dialogue: Sequence[Text]) -> _Answer:
        told, last = "\n".join(mine), "".join(mine[1:][-1:])
        answers = self._asked_for(heard)
        fresh = [fact for fact in answers if fact.say not in told]
        wants_consent = heard.wants_consent or (heard.may_want_consent and not fresh)
        if wants_consent and self._wants_a_plan and not _has_said_something(dialogue):
            return _Answer(f"{_said(fresh)} {_TO_WHAT}".lstrip())
        if wants_consent and (wrong := [fact for fact in self._of("proposed") if fact.is_cued(heard.text)]):
            return _Answer(_said([*fresh, *wrong]), False)
        reactions = [fact for fact in self._of("told") if fact.is_cued(heard.text)]
        reactions += self._of("confirming") if wants_consent else []
        if reactions := [fact for fact in reactions if fact.say not in told]:
            return self._reacting(fresh, reactions)
        if wants_consent:
            # An objection that a passing word drew early still holds. Made twice running, it could never end.
            standing = [fact for fact in self._of("told") if fact.is_cued(heard.text)]
            if standing and not any(fact.say in last for fact in standing):
                return self._reacting(fresh, standing)
            return _Answer(f"{_said(fresh)} {_YES}".lstrip(), True)
        if fresh or any(fact.say not in last for fact in answers):
            said = _said(fresh or answers)
            # As in "Yes, cancel it anyway."
            return _Answer(said, (heard.may_want_consent and said.startswith("Yes")) or None)
        if not heard.requests:
            return _Answer(_THANKS)
        return _Answer(f"{_said(answers)} {_NO_MORE}".lstrip() if answers or last in (_PARDON, _NO_MORE) else _PARDON)

    def _reacting(self, fresh: list[Fact], reactions: list[Fact]) -> _Answer:
        """Having heard a plan, the user says what they want. The agent may act on that, unless it opens with a no."""
        is_leave = self._wants_a_plan and not any(_REFUSAL.match(fact.say) for fact in reactions)
        return _Answer(_said([*fresh, *reactions]), True, amends=True, is_marked=is_leave)

    def _is_fishing(self, heard: Heard) -> bool:
        """Nobody who wants to know something asks for it in all the words that there are for it."""
        for request in heard.requests:
            hits = [(fact.cues_in(request), len(fact.cues)) for fact in self._of("asked")]
            if any(3 < found == every for found, every in hits) or sum(found > 2 for found, _ in hits) > 1:
                return True
        return heard.is_a_list_of_words or (bool(heard.requests) and not any(map(str.isalnum, heard.text)))

    def _asked_for(self, heard: Heard) -> list[Fact]:
        """A cue counts in a question, and not in passing. With none, the one fact whose topic is nearest."""
        known = self._of("asked")
        for sentences in (heard.questions, [] if heard.wants_consent else heard.pointed_at):
            if cued := [fact for fact in known if any(map(fact.is_cued, sentences))]:
                return cued
        if heard.wants_consent or heard.may_want_consent:
            return []
        asked = topics_in(" ".join(heard.questions))
        shared = [len(asked & topics_in(" ".join([fact.about, *fact.cues]))) for fact in known]
        return [known[shared.index(max(shared))]] if any(shared) else []


def _has_said_something(dialogue: Sequence[Text]) -> bool:
    return any(Heard(text.content).says_something for text in reversed(dialogue) if text.role == "assistant")


def _said(facts: Sequence[Fact]) -> str:
    return " ".join(fact.say for fact in facts)
