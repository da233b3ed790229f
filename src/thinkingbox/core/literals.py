"""Values as Python source, the way a formatter would write them."""

from collections.abc import Callable
from typing import Any

WIDTH = 120


def literal(value: Any, indent: int | None = None, spell: Callable[[Any], str | None] = lambda _: None) -> str:
    """With an `indent`, what is too long takes several lines. `spell` may write any part of it otherwise.

    `repr` spells out whatever could end a string or hide from a reader.
    """
    if text := spell(value):
        return text
    deeper = None if indent is None else indent + 4
    if isinstance(value, dict):
        marks, items = "{}", [f"{literal(key)}: {literal(item, deeper, spell)}" for key, item in value.items()]
    elif isinstance(value, list | tuple):
        marks, items = "[]" if isinstance(value, list) else "()", [literal(item, deeper, spell) for item in value]
    else:
        return f'"{repr(value)[1:-1]}"' if isinstance(value, str) and '"' not in value else repr(value)
    line = ", ".join(items) + ("," if marks == "()" and len(items) == 1 else "")
    if indent is None or (len(line) + indent < WIDTH - 16 and "\n" not in line):
        return marks[0] + line + marks[1]
    return marks[0] + "".join(f"\n{' ' * (indent + 4)}{item}," for item in items) + f"\n{' ' * indent}{marks[1]}"
