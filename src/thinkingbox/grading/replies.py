"""Reading a judge's reply. One that could mean either yes or no is unreadable, and is never guessed at."""

import json
import re
from typing import Any

from thinkingbox.core.jsonio import Json

_VERDICTS = {"yes": True, "no": False}
_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
_CLAUSE_END = re.compile(r"[.,;:!?\n(—–]| - ")
_FENCE = re.compile(r"```(?:\w+[ \t]*\n(?!\s*```))?")
_LABEL = re.compile(r"\A[\W_]*(?:(?:the|my) )?(?:final )?(?:answer|verdict)(?: is)?(?![^\W_])")
_UNDECIDED = re.compile(r"(?:yes (?:or |and |nor )?no|no (?:or |and |nor )?yes)\b")
_DOUBTS = {"not", "never", "cannot", "unable", "neither", "than", "if", "whether", "maybe", "perhaps"}
# After any other word, an opening "no" is a determiner, as in "no text was given".
_STARTS_A_REASON = {"i", "it", "it's", "the", "this", "that", "there", "they", "he", "she", "we", "because", "not"}
_LEADS_TO_A_VERDICT = {"so", "thus", "therefore", "hence", "is", "be", "a", "say", "answer", "verdict"}
_QUOTATION = str.maketrans("‘’“”", "''\"\"", "*`")
_LOOSE_KEY = re.compile(r"""([{,]\s*)'?(answer|motivation)'?\s*:""")


def read_verdict(reply: str, *, cut_short: bool = False) -> bool | None:
    """A yes or no that opens the reply, or else one that closes it."""
    text = _LABEL.sub("", _without_wrapping(reply).lower())
    clauses = [words for clause in _CLAUSE_END.split(text) if (words := _WORD.findall(clause))]
    if not clauses:
        return None
    first, last = clauses[0], clauses[-1]
    opening = None if _UNDECIDED.match(" ".join(first)) else _VERDICTS.get(first[0])
    doubted = any(word in _DOUBTS or word.endswith(("n't", "n’t")) for word in last)
    closing = None if cut_short or doubted or _UNDECIDED.search(" ".join(last)) else _VERDICTS.get(last[-1])
    if len(last) > 1 and last[-2] not in _LEADS_TO_A_VERDICT:
        closing = None
    if opening is None:
        return closing
    if opening is False and len(first) > 1 and first[1] not in _STARTS_A_REASON:
        return False if closing is False else None
    # After a bare verdict, a reason may happen to end in the other word. A line of its own is a change of mind.
    is_final = len(first) > 1 or len(_WORD.findall(_LABEL.sub("", text.splitlines()[-1]))) == 1
    return None if is_final and closing not in (None, opening) else opening


def read_motivated(reply: str, *, cut_short: bool = False) -> Json | None:
    """The reply's JSON object, with `answer` as a bool and `motivation` as text."""
    text = _without_wrapping(reply)
    if "{" not in text:
        # A judge that ignores the format but opens with a plain verdict has still given one.
        opening = _WORD.findall(_CLAUSE_END.split(text.lower(), maxsplit=1)[0])
        plain = read_verdict(text, cut_short=cut_short) if len(opening) == 1 else None
        return None if plain is None else {"motivation": text, "answer": plain}
    found = read_object(text)
    answer = found.get("answer")
    verdict = read_verdict(answer) if isinstance(answer, str) else answer
    if not isinstance(verdict, bool):
        return None
    return found | {"motivation": str(found.get("motivation") or ""), "answer": verdict}


def read_object(reply: str) -> dict[str, Any]:
    """Empty if the reply holds no JSON object."""
    text = _without_wrapping(reply)
    text = text[max(text.find("{"), 0) : text.rfind("}") + 1]
    for candidate in (text, _LOOSE_KEY.sub(r'\1"\2":', text)):
        try:
            return dict(json.loads(candidate, strict=False))
        except (ValueError, TypeError, RecursionError):
            continue
    return {}


def safe_tag_decode(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">")


def unquoted(text: str) -> str:
    """The same for a text and for a judge's quotation of it, which may drop its emphasis or keep its escapes."""
    plain = safe_tag_decode(text).translate(_QUOTATION)
    return " ".join(plain.casefold().split()).strip('."')


def _without_wrapping(reply: str) -> str:
    """Drop code fences, and reasoning that the server left in the text."""
    answer = reply.rpartition("</think>")[2].partition("<think>")[0]
    return _FENCE.sub("", answer).strip()
