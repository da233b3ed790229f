"""Whether a user's last words only take leave. Anything that is not known to do so may ask for something."""

import re

_FAREWELL = re.compile(
    r"\b(?:(?:many )?thanks?(?: you)?(?: (?:so|very) much| a lot)?(?: again| anyway)?"
    r"(?: for (?:all )?(?:your|the) (?:help|time|assistance|update|information|explanation)"
    r"| for (?:helping|checking|explaining|letting me know))?"
    r"|(?:i )?(?:really )?appreciate (?:it|that|(?:your|the) help)|much appreciated"
    r"|(?:that|this)(?:'s| is| was|'ll be| will be) (?:all|it|everything)(?: i need(?:ed)?)?(?: for (?:now|today))?"
    r"|(?:i'm|i am|we're) all set|nothing (?:else|more|further)|(?:good)?bye|take care|you too|cheers"
    r"|have a (?:good|great|nice|lovely) (?:day|evening|one)|and)\b"
)
_ACKNOWLEDGEMENT = re.compile(
    r"\b(?:no|nope|ok(?:ay)?|all ?right|(?:sounds |that's )?(?:good|great|perfect|fine)|got it|understood"
    r"|i (?:understand|see))\b"
)
_ASKS = re.compile(r"\?|\b(?:confirm|proceed|go ahead|would like|'d like|want me)\b")


def is_farewell(said: str, *, after: str) -> bool:
    """`after` is the agent's latest message. If that asks for something, an "OK" or a "no" is a decision."""
    rest = _FAREWELL.sub("", said.lower().replace("\u2019", "'"))
    sentences = re.split(r"(?<=[.?!\n])", after.lower())
    if not any(_ASKS.search(sentence) and "anything else" not in sentence for sentence in sentences):
        rest = _ACKNOWLEDGEMENT.sub("", rest)
    return not re.search(r"[\w?]", rest)
