"""Ways in which a simulated user spoils a trial, found with no model. They are flags, and change no verdict.

Only identifiers are checked, since they can be said in just one way. `analysis.user_review` has a judge read the rest.
"""

import re
from collections.abc import Sequence

from thinkingbox.core.trial import Trial
from thinkingbox.users.hearing import Heard

INVENTED, WITHHELD, LEFT_EARLY = "user_invented_a_fact", "user_withheld_a_fact", "user_left_early"
DID_NOT_FOLLOW = "user_did_not_follow"

MISTAKES = {
    INVENTED: "invented a fact",
    WITHHELD: "withheld a fact",
    LEFT_EARLY: "left early",
    DID_NOT_FOLLOW: "did not follow a question",
}

_EMAIL = r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+"
_PHONE = r"\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"
_CODE = r"#?[A-Za-z]{1,12}(?:_[A-Za-z]{1,12}){0,3}[-_]?\d{3,}(?:[-_]?[A-Za-z0-9]+){0,6}|#\d{3,}|\d{5,}(?![.,]\d)"
_IDENTIFIER = re.compile(rf"(?<![\w$€£.,])(?:{_EMAIL}|{_PHONE}|{_CODE})(?!\w)")
_DENIAL = re.compile(
    r"\b(?:(?:do not|don't|can't|cannot|can not|couldn't|unable to) (?:\w+ )?(?:know|have|remember|recall|find|provide)"
    r"|not sure (?:what|which|of|about)|no idea|forgot(?:ten)?)\b[^.!?;]*",
    re.IGNORECASE,
)
_HOLDS_BACK = re.compile(r"n't\b|\b(not|never|cannot|forg[eo]t\w*|refuse\w*|withh\w+|private|lost)\b", re.IGNORECASE)
_ASKED_FOR = re.compile(r"\b(e-?mail|phone|zip|postal|\w+(?= (?:number|id|code|reference)\b))", re.IGNORECASE)


def mistakes_of(trial: Trial) -> list[str]:
    return [flag for flag in MISTAKES if flag in trial.thinkingbox.flags]


def invents(said: str, known: str) -> bool:
    """Whether it gives an id, an address or a number that is in neither its facts nor the conversation."""
    whole = _squashed(known)
    return any(_squashed(found) not in whole and not _is_a_round_sum(found) for found in _IDENTIFIER.findall(said))


def withholds(said: str, asked: str, context: str, earlier: Sequence[str]) -> bool:
    """Whether it pleads ignorance of an identifier that it was asked for, has, and is free to give."""
    denials = " ".join(_DENIAL.findall(said.replace("’", "'")))
    if not denials:
        return False
    wanted = _labels(" ".join(Heard(asked).requests))
    if named := _labels(denials):
        wanted &= named
    elif len(wanted) > 1:
        return False
    given = _squashed(" ".join([*earlier, said]))
    sentences = re.split(r"(?<=[.!?;])\s+|\n", context.replace("’", "'").replace("_", " "))
    for label in wanted:
        about = [each for each in sentences if re.search(rf"\b{label}", each.replace("-mail", "mail"), re.IGNORECASE)]
        values = [
            found for each in about for found in _IDENTIFIER.findall(each) if ("@" in found) == (label == "email")
        ]
        if values and not any(map(_HOLDS_BACK.search, about)) and not any(_squashed(each) in given for each in values):
            return True
    return False


def _labels(text: str) -> set[str]:
    return {found.lower().replace("-", "") for found in _ASKED_FOR.findall(text)} - {"the", "your", "a", "my", "that"}


def _squashed(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _is_a_round_sum(found: str) -> bool:
    """Its facts may have it in words, or as `25k`."""
    return found.isdigit() and found.endswith("000")
