"""Values that must reach no result, log or error.

Whoever reads a secret calls `protect`; whoever writes foreign text out calls `redact`.
"""

from collections.abc import Mapping

MASK = "***"

# Masking "1" or "true" would garble every message, and hides nothing.
_SHORTEST = 8

_protected: list[str] = []


def protect(*values: str) -> None:
    fresh = {value for value in values if len(value) >= _SHORTEST}.difference(_protected)
    if fresh:
        # Longest first, so that a secret that contains another is masked whole.
        _protected[:] = sorted(fresh.union(_protected), key=len, reverse=True)


def redact(text: str) -> str:
    for value in _protected:
        text = text.replace(value, MASK)
    return text


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    """The names of those that hold a secret, by which another process can protect it without being sent it."""
    return [name for name, value in environment.items() if redact(value) != value]
