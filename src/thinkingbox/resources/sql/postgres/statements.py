"""A script as psql would send it: statements, the rows after `COPY ... FROM stdin`, and backslash commands.

sqlglot finds the tokens, for a tool's single statements too. Nothing that keeps a script confined rests on how it
is read here.
"""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlglot.tokens import Token, TokenType  # type: ignore[attr-defined]

from thinkingbox.diff.definitions import tokenizer
from thinkingbox.diff.values import stored
from thinkingbox.resources.sql.statements import TokenizedStatement, between_marks, line_end, tokens_in

_WINDOW = 4096
_END_OF_ROWS = re.compile(r"^\\\.\r?$", re.MULTILINE)
_ENDING = re.compile(r"\b(commit|end|rollback|abort|prepare)\b", re.IGNORECASE)
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_QUOTED = (TokenType.IDENTIFIER, TokenType.STRING, TokenType.HEREDOC_STRING)


@dataclass
class Statement(TokenizedStatement):
    command: str = ""
    """The backslash command that ends it. There may be no tokens before one."""
    rows: str | None = None

    def name(self, at: int) -> str:
        """As the server reads it. Empty past the end."""
        if at >= len(self.tokens):
            return ""
        token = self.tokens[at]
        is_quoted = token.token_type in _QUOTED
        return token.text if is_quoted else self.source[token.start : token.end + 1].translate(_LOWER)

    def after(self, at: int) -> "Statement":
        return Statement(self.source, self.tokens[at:], self.line)


def statements_in(script: str) -> Iterator[Statement]:
    """Read a window at a time, since rows and commands are not SQL and have to be stepped over."""
    at, size = 0, _WINDOW
    line, counted = 1, 0
    while at < len(script):
        end, base = line_end(script, at + size), at
        window = script[base:end]
        for tokens, ending in _split(window, is_last=end == len(script)):
            start = base + (tokens[0] if tokens else ending).start
            line, counted = line + script.count("\n", counted, start), start
            statement, at = Statement(window, tokens, line), base + ending.end + 1
            if ending.token_type == TokenType.BACKSLASH:
                at = line_end(script, at)
                statement.command = script[base + ending.start : at].strip()
            elif _takes_rows(statement):
                first = line_end(script, at)
                last = _END_OF_ROWS.search(script, first)
                statement.rows, at = script[first : last.start() if last else None], last.end() if last else len(script)
            if tokens or statement.command:
                yield statement
            if statement.command or statement.rows is not None:
                break
        size = size * 4 if at == base else _WINDOW


def ends_transaction(sql: str) -> bool:
    if not _ENDING.search(sql):
        return False
    # sqlglot miscounts nested comments whose marks touch, as in `*/*/`.
    tokens, _ = _tokenize(re.sub(r"/\*|\*/", r" \g<0> ", sql))
    return bool(_ENDING.fullmatch(next((each.text for each in tokens if each.text != ";"), "")))


@lru_cache(256)
def numbered(sql: str) -> str:
    """With `$1`, `$2`... for its `?` marks."""
    first, *rest = between_marks(sql, (each for each in _tokenize(sql)[0] if sql[each.end] not in "'\"$"))
    return first + "".join(f"${number}{piece}" for number, piece in enumerate(rest, 1))


def _tokenize(sql: str) -> tuple[list[Token], bool]:
    return tokens_in(sql, tokenizer("postgres")("postgres"))


def _split(window: str, *, is_last: bool) -> Iterator[tuple[list[Token], Token]]:
    """Each whole statement, and the token that ends it."""
    found, is_whole = _tokenize(window)
    tokens: list[Token] = []
    brackets = blocks = read = 0
    for token in found:
        kind, read = token.token_type, token.end + 1
        if kind == TokenType.BACKSLASH or (kind == TokenType.SEMICOLON and brackets <= 0 and not blocks):
            yield tokens, token
            tokens, brackets, blocks = [], 0, 0
            continue
        brackets += (kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN)
        if blocks and not brackets:
            blocks += (kind == TokenType.CASE) - (kind == TokenType.END)
        elif tokens and tokens[-1].token_type == TokenType.BEGIN and token.text.upper() == "ATOMIC":
            blocks = 1
        tokens.append(token)
    if is_last:
        # The server says what is wrong with the rest.
        rest = [] if is_whole else [Token(TokenType.UNKNOWN, "", start=read, end=len(window) - 1)]
        yield tokens + rest, Token(TokenType.SEMICOLON, "", start=len(window), end=len(window) - 1)


def _takes_rows(statement: Statement) -> bool:
    is_copy = bool(statement.tokens) and statement.tokens[0].token_type == TokenType.COPY
    return is_copy and " FROM STDIN " in " ".join([*statement.words, ""])


def bound(values: Sequence[Any]) -> list[Any]:
    """Scalars go as text of no stated type, which the server reads as whatever the column is."""
    return [_bindable(value) for value in values]


def _bindable(value: Any) -> Any:
    if isinstance(value, dict):
        return stored(value, "json")
    if isinstance(value, list | tuple):
        return bound(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if value is None or isinstance(value, bytes) else str(int(value) if isinstance(value, bool) else value)
