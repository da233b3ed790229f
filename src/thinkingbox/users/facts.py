"""A user that needs no model: it answers from a sheet of facts, by looking for cue words in what the agent says.

It understands nothing. It cannot tell a right proposal from a wrong one, and agrees to both. It asks for a question
that matches no cue to be put again. So that odd wording does not fail a trial, a second miss draws every untold fact.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import DONE, MessageT, Record, Text, spoken
from thinkingbox.core.task import Task
from thinkingbox.core.wording import option
from thinkingbox.users.simulated import UserTurn

FACTS = "user_facts"
"""The key of a task's metadata that holds its sheet."""

_CONSENT = re.compile(
    r"\b(proceed|go ahead|(shall|should|may) I(?! (have|ask|get|know))|(like|want) me to|your (approval|go-ahead|ok)"
    r"|do you (agree|accept|approve)|(is|does) (that|this)( all)? (ok|okay|alright|all right|correct|right|work)"
    r"|sounds? (good|right|ok)|(say|reply|answer)( with)? \W*yes|yes ?(/|or) ?no"
    r"|confirm(ation)?(?! (your|which|what|whether|the "
    r"(e-?mail|name|order|address|last|date|reason|\w+ (number|id)))))\b",
    re.IGNORECASE,
)
_REQUEST = re.compile(r"\?|\b(please|let me know|tell me|I(['’]ll| will)? (just |also |still )?need)\b", re.IGNORECASE)
_CONDITION = re.compile(r"\b(if|unless|provided|assuming|as long as)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(r"\b(it|that|this|them|these|those|one)\b", re.IGNORECASE)
_ANYTHING_ELSE = re.compile(r"\b(anything else|(other|further|more) questions)\b", re.IGNORECASE)
# Not before a small letter, so that "e.g." ends nothing.
_SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=[^a-z ])")
_LIST_ITEM = re.compile(r"\s*([-*•]|\d+[.)]) ")

_PARDON = "Sorry, I did not follow. If you need to know something, say what. If you need my consent, ask for it."
_YES = "Yes, if that is what I last asked for, or what your policy provides for it. Nothing else, please."
_NO_MORE = "I have nothing to add. Please do what you can with what I have told you."
_THANKS = "Thank you. That is all I needed."


class Fact(Record):
    when: Literal["asked", "told", "confirming"] = "asked"
    """It is said in answer to a question, on hearing something, or in place of the first consent."""
    about: str = ""
    """The occasion, in words for a model."""
    cues: list[str] = []
    """The occasion, as the starts of words or phrases."""
    say: str

    def is_cued(self, text: str) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(cue)}", text, re.IGNORECASE) for cue in self.cues)

    def is_named(self, text: str) -> bool:
        """Whether the text has at least half of the longer words of `about`."""
        words = set(re.findall(r"\w{5,}", self.about.lower())) - {"whether", "which", "their", "would"}
        return 2 * len(words.intersection(re.findall(r"\w+", text.lower()))) >= len(words) > 0


_SHEET = TypeAdapter(list[Fact])


def sheet_of(task: Task) -> list[Fact]:
    try:
        return _SHEET.validate_python(task.metadata.get(FACTS))
    except ValidationError:
        raise InputError(
            f"{task.uid}: builtin:facts needs `{FACTS}` in the task's metadata: a list in which each has `say` and "
            f"`cues`. Generated tasks have one. For others, give {option('--user-model')} a model."
        ) from None


def briefing(name: str, request: str, facts: Sequence[Fact]) -> str:
    """The same sheet as a `user_context`, for a model."""
    occasions = {
        "asked": "Only if you are asked about {}",
        "told": "If you are told {}",
        "confirming": "The first time you are asked to agree to a change, do not agree, because you have thought again",
    }
    lines = [f'- {occasions[fact.when].format(fact.about)}: "{fact.say}"' for fact in facts]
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


class FactSheetUser:
    """Keeps no state: what it has said is in the conversation."""

    def __init__(self, facts: Sequence[Fact], *, can_end: bool = False) -> None:
        self.can_end = can_end
        self._facts = facts

    async def reply(self, messages: Sequence[MessageT], context: str, own: object = None) -> UserTurn:
        dialogue = spoken(messages)
        turn = max((at for at, text in enumerate(dialogue) if text.role == "user"), default=-1) + 1
        mine = [text.content for text in dialogue if text.role == "user"]
        said = self._answer("\n".join(text.content for text in dialogue[turn:]), mine)
        if any(fact.when == "asked" and fact.say in said for fact in self._facts):
            # A fact may be one that a change of mind has replaced, and the agent goes by the last word.
            changes = [fact.say for fact in self._facts if fact.when == "confirming" and fact.say not in said]
            said = " ".join([said, *(change for change in changes if change in "\n".join(mine))])
        message = Text(role="user", content=said, metadata={"is_user_llm": True})
        if self.can_end and said == _THANKS and mine[-1:] == [_THANKS]:
            message.content, message.metadata["is_done"] = f"{said} {DONE}", True
        return UserTurn(message)

    def _answer(self, heard: str, mine: list[str]) -> str:
        told, last = "\n".join(mine), "".join(mine[1:][-1:])
        sentences = list(_sentences(heard))
        heard = "\n".join(sentences)
        wants_consent, wants_answer = _CONSENT.search(heard), _REQUEST.search(heard)
        untold = [fact for fact in self._facts if fact.say not in told]
        answers = self._asked_for(sentences, wants_consent=bool(wants_consent))
        fresh = [fact for fact in answers if fact in untold and (wants_answer or wants_consent)]
        reactions = [
            fact
            for fact in untold
            if (fact.when == "told" and fact.is_cued(heard)) or (fact.when == "confirming" and wants_consent)
        ]
        if fresh or reactions:
            return " ".join(fact.say for fact in fresh + reactions)
        if wants_consent:
            # An objection that a passing word drew early still holds. Made twice running, it could never end.
            standing = [each.say for each in self._facts if each.when == "told" and each.is_cued(heard)]
            return " ".join(standing) if standing and not any(say in last for say in standing) else _YES
        if not wants_answer:
            return _THANKS
        if any(fact.say not in last for fact in answers):
            return " ".join(fact.say for fact in answers)
        if withheld := [fact.say for fact in untold if fact.when == "asked"]:
            return " ".join(withheld) if last == _PARDON else _PARDON
        # The question may be a request for consent in words that we do not know.
        changes = [fact.say for fact in untold if fact.when == "confirming"]
        return " ".join(changes or [*(fact.say for fact in answers), _NO_MORE])

    def _asked_for(self, sentences: list[str], *, wants_consent: bool) -> list[Fact]:
        """A cue counts in a request, or in a condition of what is to be agreed, and not in passing."""
        known = [fact for fact in self._facts if fact.when == "asked"]
        asking = [each for each in sentences if _REQUEST.search(each) or (wants_consent and _CONDITION.search(each))]
        if not wants_consent and not any(fact.is_cued(each) for fact in known for each in asking):
            # The request may point back: "The order number is on the receipt. Could you send it?"
            asking += [a for a, b in pairwise(sentences) if _REQUEST.search(b) and _POINTS_BACK.search(b)]
        cued = [fact for fact in known if any(map(fact.is_cued, asking))]
        return cued if cued or wants_consent else [fact for fact in known if any(map(fact.is_named, asking))]


def _sentences(text: str) -> Iterator[str]:
    """A list is part of the sentence that leads to it. The closing offer of more help is left out."""
    found: list[list[str]] = []
    for line in filter(str.strip, text.splitlines()):
        if found and (_LIST_ITEM.match(line) or found[-1][-1].rstrip("* ").endswith(":")):
            found[-1].append(line)
        else:
            found += [[sentence] for sentence in _SENTENCE_END.split(line)]
    for sentence in map(" ".join, found):
        if not _ANYTHING_ELSE.search(sentence):
            yield sentence
        elif "?" in sentence:
            # "Before I do anything else, what is your address?"
            clauses = [each for each in re.split("[,;:]", sentence) if not _ANYTHING_ELSE.search(each)]
            yield from (each for each in clauses if _CONSENT.search(each) or (len(each.split()) > 2 and "?" in each))
