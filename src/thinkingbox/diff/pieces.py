"""A cell as text, cut into the pieces that can vary on their own: times, UUIDs, numbers and words."""

import json
import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from thinkingbox.diff.clock import TIME
from thinkingbox.diff.schema import Kind
from thinkingbox.diff.values import comparable

UUID = r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]\d+)?"

_END = r"(?![^\W_])"
_MADE_UP = re.compile(r"(?=[\w-]*\d)[\w-]{8,}")
"""In the names of a JSON object's members, what may differ between runs and so must not decide their order."""
_PIECE = re.compile(rf"{UUID}{_END}|{TIME}|\d{{4}}-\d\d-\d\d{_END}|(?<![\w.]){NUMBER}{_END}|[^\W_]+|\s+|.", re.DOTALL)


def text_of(cell: Any, kind: Kind) -> tuple[str, str]:
    """What sort of value it is, and text that is the same for values that mean the same. Times keep their spelling."""
    # Each of the agent's cells may be tried against many expected ones.
    return (_remembered if isinstance(cell, str) and len(cell) < 2000 else _text_of)(cell, kind)


def _text_of(cell: Any, kind: Kind) -> tuple[str, str]:
    meaning = comparable(cell, kind)
    if isinstance(meaning, datetime):
        return ("number", str(cell)) if isinstance(cell, int | float) else ("text", str(cell))
    if isinstance(meaning, str):
        return "text", meaning
    if isinstance(meaning, bytes):
        return "bytes", meaning.hex()
    sort = str(meaning[0]) if isinstance(meaning, tuple) else "null" if meaning is None else "number"
    return sort, _written(meaning)


_remembered = lru_cache(4096)(_text_of)


def _written(meaning: Any) -> str:
    match meaning:
        case "object", members:
            listed = sorted((_MADE_UP.sub("", key), _written(value), _written(key)) for key, value in members)
            return f"{{ {' , '.join(f'{key} : {value}' for _, value, key in listed)} }}"
        case "array", items:
            return f"[ {' , '.join(map(_written, items))} ]"
        case _, *values if isinstance(meaning, tuple):
            return " | ".join(map(_written, values))
        case str() | datetime():
            # Escapes would run into the words after them.
            return json.dumps(str(meaning), ensure_ascii=False).replace("\\n", "\\n ").replace("\\t", "\\t ")
        case Decimal() if meaning.is_finite() and abs(meaning.adjusted()) < 100:
            text = format(meaning, "f")
            return text.rstrip("0").rstrip(".") if "." in text else text
    return str(meaning)


def pieces_of(text: str) -> list[str]:
    """Joined, they are the text again."""
    return _PIECE.findall(text)


def key_text(key: Any) -> str:
    """A key without the padding, dashes and case in which its quotations differ."""
    text = key.hex() if isinstance(key, bytes) else str(key)
    return text.lstrip("0") or "0" if text.isdecimal() else text[:1].lower() + text[1:].lower().replace("-", "")
