"""Small helpers for text that people read."""

import difflib
import re
from collections.abc import Iterable, Sequence

from thinkingbox.core.secrets import mask_passwords

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Mask passwords, and spell out control characters so that a model's or tool's text cannot drive a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], mask_passwords(text).replace("\r\n", "\n"))


def same_start(one: Sequence[object], other: Sequence[object]) -> int:
    """For how long they are alike."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def suggest(name: str, known: Iterable[str], *, most: int = 12) -> str:
    """A sentence naming the nearest known name, or else the ones that exist."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not names:
        return "There are none."
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return f"Available: {', '.join(names[:most])}{rest}."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, most: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 3]}..."


def cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    head = most * 3 // 4
    return f"{text[:head]} ...({len(text) - most:,} more characters)... {text[head - most :]}"
