"""Differences as the table that a failed trial shows, and values as a sentence does."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import count, printable, same_start
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.matchers import anything

_MOST_ROWS = 40
_WIDEST = 70


def format_differences(differences: Sequence[Difference]) -> str:
    """A table with a line for each column that differs."""
    rows = [("problem", "table", "row", "column", "expected", "actual")]
    for each in differences:
        key = ", ".join(f"{name}={value}" for name, value in each.key.items())
        start = f"{each.kind} {each.change}", each.table, key
        if each.column is not None:
            rows.append((*start, each.column, *_contrasted(_text(each.expected), _text(each.actual))))
            continue
        row = each.expected or each.actual or {}
        for name in [
            name for name, value in row.items() if name not in each.key and value not in (None, anything())
        ] or [""]:
            value = _text(row[name]) if name else "(the row)"
            rows.append((*start, name, *((value, "(no row)") if each.expected else ("(no row)", value))))
            start = "", "", ""
    cells = [[_clipped(cell) for cell in row] for row in rows[: _MOST_ROWS + 1]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    rest = [f"... and {count(len(rows) - 1 - _MOST_ROWS, 'more line')}."] if len(rows) > _MOST_ROWS + 1 else []
    return "\n".join([*lines, *rest]) + "\n"


def show(value: Any, most: int = 60) -> str:
    """A value in a sentence: a plain word as it is, anything else as JSON."""
    plain = isinstance(value, str) and re.fullmatch(r"[\w.:@+/-]+", value) and value not in ("null", "true", "false")
    text = value if plain else json.dumps(value, ensure_ascii=False, default=str)
    return str(text if len(text) <= most else f"{text[: most - 3]}...")


def _text(value: Any) -> str:
    return "NULL" if value is None else jsonio.dumps(value).decode()


def _contrasted(one: str, other: str) -> tuple[str, str]:
    """Long values are shown from just before where they part, and look-alike ones with their characters escaped."""
    if one != other and _looks(one) == _looks(other):
        one, other = (text.encode("ascii", "backslashreplace").decode() for text in (one, other))
    at = same_start(one, other)
    return (one, other) if at < _WIDEST - 10 else ("..." + one[at - 20 :], "..." + other[at - 20 :])


def _looks(text: str) -> str:
    """The same for texts that differ only in invisible characters, or in how a letter or space is encoded."""
    return "".join(each for each in unicodedata.normalize("NFKD", text) if unicodedata.category(each) != "Cf")


def _clipped(cell: str) -> str:
    cell = printable(redact(cell)).replace("\n", "\\n")
    return cell if len(cell) <= _WIDEST else cell[: _WIDEST - 3] + "..."
