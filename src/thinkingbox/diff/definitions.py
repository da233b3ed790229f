"""Whether two texts define the same index, view or trigger. SQLite keeps a definition as it was typed."""

import re
from typing import Any

# Square brackets quote a name on SQLite. Straight after a word, they are PostgreSQL's array.
_WORD = re.compile(
    r"""--[^\n]*|/\*.*?\*/|('(?:[^']|'')*'|[Ee]'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|`[^`]*`|(?<![\w\])])\[[^\]]*\]"""
    r"|(\$(?!\d)\w*\$)(.*?)\2|\w+|\S)",
    re.DOTALL,
)


def same_sql(one: str | None, other: str | None) -> bool:
    """But for spacing, comments, and the case and quoting of names."""
    return one == other or (one is not None and other is not None and _folded(one) == _folded(other))


def _folded(sql: str) -> list[Any]:
    return [
        _folded(body) if body else word if "'" in word else _unquoted(word).lower()
        for word, _, body in _WORD.findall(sql)
        if word
    ]


def _unquoted(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith(('"', "`", "[")) else word
