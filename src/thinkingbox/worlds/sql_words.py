"""SQL of either engine as words. This is no parser: it knows only quotes, comments, brackets and commas."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

# Square brackets quote a name on SQLite. Straight after a word, they are PostgreSQL's array.
_WORD = re.compile(
    r"""--[^\n]*|/\*.*?\*/|('(?:[^']|'')*'|[Ee]'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|`[^`]*`|(?<![\w\])])\[[^\]]*\]"""
    r"|(\$(?!\d)\w*\$).*?\2|\w+|\S)",
    re.DOTALL,
)
_CLAUSE_ENDS = {";", "from", "where", "returning", "union", "on"}

Words = list[Any]
"""A statement's words. What stands in brackets is a list, and a parameter is a tuple of its value."""


def words_of(sql: str, parameters: Iterable[Any] = ()) -> Words:
    stack: list[Words] = [[]]
    values = iter(parameters)
    for word in _split(sql):
        if word in ("(", "["):
            stack.append([])
            stack[-2].append(stack[-1])
        elif word in (")", "]") and len(stack) > 1:
            stack.pop()
        else:
            stack[-1].append((next(values, None),) if word == "?" else word)
    return stack[0]


def parts(words: Words) -> list[Words]:
    """What commas separate, up to the end of the clause."""
    found: list[Words] = [[]]
    for at, word in enumerate(words):
        if is_word(word, *_CLAUSE_ENDS) and not (at and is_word(words[at - 1], "distinct") and is_word(word, "from")):
            break
        if word == ",":
            found.append([])
        else:
            found[-1].append(word)
    return [part for part in found if part]


def is_word(word: Any, *keywords: str) -> bool:
    return isinstance(word, str) and word.lower() in keywords


def unquoted(word: Any) -> str:
    text = word if isinstance(word, str) else ""
    return text[1:-1].replace('""', '"') if text.startswith(('"', "`", "[", "'")) else text


def dollar_quoted(word: Any) -> str:
    """What stands between PostgreSQL's `$$` or `$tag$`. Empty for any other word."""
    return word[(size := word.find("$", 1) + 1) : -size] if isinstance(word, str) and word.startswith("$") else ""


def same_sql(one: str | None, other: str | None) -> bool:
    """But for spacing, comments, and the case and quoting of names."""
    return one == other or (one is not None and other is not None and _folded(one) == _folded(other))


def _split(sql: str) -> Iterator[str]:
    return (word for word, _ in _WORD.findall(sql) if word)


def _folded(sql: str) -> Words:
    return [
        _folded(body) if (body := dollar_quoted(word)) else word if "'" in word else unquoted(word).lower()
        for word in _split(sql)
    ]
