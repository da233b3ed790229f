"""What a failed assert says about its operands. It goes in a note, so `str(error)` stays the test's own message."""

import contextlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any, TypeVar

from thinkingbox.core.secrets import redact
from thinkingbox.core.text import cut, same_start
from thinkingbox.core.verdict import TestContext

_INLINE = 60
_LONGEST = 400
_AROUND = 40
_PLAIN = (str, bytes, int, float, bool, type(None))

_Value = TypeVar("_Value")


class Operands:
    """The values met during one run of one assert. `asserts` writes the calls."""

    def __init__(self, template: str, labels: tuple[str, ...], equalities: tuple[tuple[int, int], ...]) -> None:
        self._template = template
        self._labels = labels
        self._equalities = equalities
        self._values: dict[int, Any] = {}

    def __call__(self, index: int, value: _Value) -> _Value:
        self._values[index] = value
        return value

    def failure(self, *message: object) -> AssertionError:
        error = AssertionError(*message)
        # Trouble in describing a failure must not turn it into a crash.
        with contextlib.suppress(Exception):
            if any(self._labels) or not message:
                error.add_note("\n".join(self._lines()))
        return error

    def _lines(self) -> Iterator[str]:
        shown = {index: describe(value) for index, value in sorted(self._values.items())}
        inline = ["..."] * len(self._labels)
        for index, text in shown.items():
            inline[index] = text if len(text) <= _INLINE else cut(self._labels[index], 2 * _INLINE) or text
        yield "  assert " + self._template.format(*inline)
        yield from dict.fromkeys(
            f"    {cut(self._labels[index], 2 * _INLINE)} = {text}"
            for index, text in shown.items()
            if self._labels[index] and _is_data(self._values[index])
        )
        for left, right in self._equalities:
            if right in shown and max(len(shown[left]), len(shown[right])) > _INLINE:
                with contextlib.suppress(RecursionError):
                    if found := _difference(self._values[left], self._values[right], ""):
                        yield f"  First difference{found}"


def describe(value: object, most: int = _LONGEST) -> str:
    try:
        # Masked before it is cut, since half a key would no longer be recognised.
        return cut(redact(repr(value)), most)
    except Exception:
        return f"<{type(value).__name__} that cannot be shown>"


def _is_data(value: object) -> bool:
    """Functions, modules and objects such as the judge have nothing to show but a name, and `x` has too much."""
    kind = type(value)
    return not (callable(value) or kind.__repr__ is object.__repr__ or kind in (ModuleType, TestContext))


def _difference(left: Any, right: Any, path: str) -> str | None:
    """Looks only inside built-in types, so that no `__eq__` of the test's is run a second time."""
    at, kind = f" at {path}" if path else "", type(left)
    if kind is not type(right):
        known = (*_PLAIN, list, tuple, dict, set)
        if kind not in known or type(right) not in known or left == right:
            return None
    elif kind is dict:
        for key in left:
            if key not in right:
                return f"{at}: only the left has the key {describe(key, _INLINE)}"
            if found := _difference(left[key], right[key], f"{path}[{describe(key, _INLINE)}]"):
                return found
        extra = [key for key in right if key not in left]
        return f"{at}: only the right has the key {describe(extra[0], _INLINE)}" if extra else None
    elif kind in (list, tuple):
        for index, pair in enumerate(zip(left, right, strict=False)):
            if found := _difference(*pair, f"{path}[{index}]"):
                return found
        side, longer, shared = ("left", left, len(right)) if len(left) > len(right) else ("right", right, len(left))
        return f" at {path}[{shared}]: only the {side} has {describe(longer[shared])}" if longer[shared:] else None
    elif kind in (set, frozenset):
        side, alone = ("left", left - right) if left - right else ("right", right - left)
        return f"{at}: only the {side} has {min(map(describe, alone))}" if alone else None
    elif kind not in _PLAIN or left is right or left == right:
        return None
    elif kind is str and max(len(left), len(right)) > _INLINE:
        left, right = redact(left), redact(right)
        same = same_start(left, right)
        window = slice(max(same - _AROUND, 0), same + _AROUND)
        return f" at {path + ', ' if path else ''}character {same}: {left[window]!r} != {right[window]!r}"
    return f"{at}: {describe(left)} != {describe(right)}" if path else None
