"""A script's statement as sqlglot's tokens. Nothing that keeps a script confined rests on how it is read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot.errors import TokenError
from sqlglot.tokens import Token, Tokenizer  # type: ignore[attr-defined]


@dataclass
class TokenizedStatement:
    source: str
    """The stretch of the script in which the tokens have their positions."""
    tokens: Sequence[Token]
    line: int = 1

    @cached_property
    def words(self) -> list[str]:
        """Each token in capitals, with any quotes that it has."""
        return [self.source[each.start : each.end + 1].upper() for each in self.tokens]

    @property
    def text(self) -> str:
        return self.replaced({})

    def starts(self, pattern: str) -> bool:
        return bool(re.match(f"(?:{pattern}) ", " ".join([*self.words[:12], ""])))

    def replaced(self, new: dict[int, str]) -> str:
        """Its text, with other text for the tokens at these places."""
        if not self.tokens:
            return ""
        parts, at = [], self.tokens[0].start
        for place in sorted(new):
            parts += [self.source[at : self.tokens[place].start], new[place]]
            at = self.tokens[place].end + 1
        return "".join(parts) + self.source[at : self.tokens[-1].end + 1]


def tokens_in(sql: str, tokenizer: Tokenizer) -> tuple[list[Token], bool]:
    """As far as they can be read, and whether that is to the end."""
    try:
        return tokenizer.tokenize(sql), True
    except TokenError:
        return tokenizer.tokens, False


def between_marks(sql: str, unquoted: Iterable[Token]) -> tuple[str, ...]:
    """What stands between its `?` marks. sqlglot reads some as part of an operator, as in `?::int`."""
    marks = [at for token in unquoted for at in range(token.start, token.end + 1) if sql[at] == "?"]
    return tuple(sql[start + 1 : end] for start, end in zip([-1, *marks], [*marks, len(sql)], strict=True))


def line_end(script: str, at: int) -> int:
    return script.find("\n", at) + 1 or len(script)
