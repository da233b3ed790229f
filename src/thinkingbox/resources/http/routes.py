"""What the stub answers, as its author writes it: `{"POST /v1/refunds": reply}`."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json

_ROUTE = re.compile(r"\s*([A-Za-z]+|\*)\s+(/[^\s?#]*)\s*")
_VARIABLE = re.compile(r"(\{\w+\}|\*)")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*")
_READS = ("GET", "HEAD", "OPTIONS")
_TRY_AGAIN = (429, 503)


@dataclass(frozen=True)
class Request:
    """What a function that computes a reply is given."""

    method: str
    path: str
    params: Mapping[str, str]
    """The route's `{placeholders}`."""
    query: Json
    body: Any
    headers: Mapping[str, str] = field(repr=False)
    earlier: Sequence[Json] = field(repr=False)
    """This trial's rows of `@http` so far."""


@dataclass(frozen=True)
class Reply:
    body: Any = None
    """Text and bytes are sent as they are, and anything else as JSON."""
    _: KW_ONLY
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    effect: bool | None = None
    """Whether the request is a row of `@http`. By default it is, unless it only reads or is told to try again."""

    def __post_init__(self) -> None:
        if not isinstance(self.status, int) or not 200 <= self.status <= 599:
            raise InputError(f"A reply's status is {self.status!r}. Give a number from 200 to 599.")
        for name, value in self.headers.items():
            if not _HEADER.fullmatch(f"{name}:{value}"):
                raise InputError(f"A reply's header {name!r} has a line break, or a name that no header can have.")

    def is_effect_of(self, method: str) -> bool:
        return method not in _READS and self.status not in _TRY_AGAIN if self.effect is None else self.effect


class Route:
    def __init__(self, written: object, answer: Any) -> None:
        if not (found := _ROUTE.fullmatch(str(written))):
            raise InputError(
                f'`http` has the route {written!r}. Write a method and a path, as in "POST /v1/orders/{{id}}", '
                "with no host and no query."
            )
        self.method, path = found[1].upper(), found[2]
        self.name = f"{self.method} {path}"
        pieces = _VARIABLE.split(path.rstrip("/"))
        self._names = [each[1:-1] for each in pieces[1::2] if each != "*"]
        patterns = (".*" if p == "*" else "([^/]+)" if at % 2 else re.escape(p) for at, p in enumerate(pieces))
        self._pattern = re.compile("".join(patterns) + "/?", re.DOTALL)
        self.vagueness = "*" in path, -len("".join(pieces[::2])) if "*" in path else len(pieces), self.method == "*"
        steps = [isinstance(each, Reply) or callable(each) for each in answer] if isinstance(answer, list) else []
        if any(steps) and not all(steps):
            raise InputError(f"The route {self.name} has a list of replies and other things. Make each a Reply(...).")
        self.answers: list[Any] = answer if any(steps) else [answer]
        """One for each request. The last repeats."""

    def params(self, method: str, path: str) -> dict[str, str] | None:
        """None if the request is not for this route."""
        is_mine = self.method in ("*", method) or (self.method, method) == ("GET", "HEAD")
        found = self._pattern.fullmatch(path) if is_mine else None
        return dict(zip(self._names, found.groups(), strict=True)) if found else None

    def ingredients(self) -> Iterator[object]:
        yield self.name
        for answer in self.answers:
            if callable(answer):
                function = inspect.unwrap(getattr(answer, "func", answer))
                yield function if inspect.isfunction(function) else type(function).__qualname__
            else:
                yield vars(answer) if isinstance(answer, Reply) else answer


def routes_of(tables: Sequence[Mapping[str, Any]]) -> list[Route]:
    """The most exact first. A later table's route replaces an earlier one's of the same name."""
    if not all(isinstance(table, Mapping) for table in tables):
        raise InputError('`http` maps routes to replies, as in http={"POST /v1/refunds": {"status": "succeeded"}}.')
    routes = (Route(written, answer) for table in tables for written, answer in table.items())
    return sorted({each.name: each for each in routes}.values(), key=lambda each: each.vagueness)
