"""Whether two texts define the same index, view or trigger. SQLite keeps a definition as it was typed."""

from functools import cache
from typing import Any


def same_sql(one: str | None, other: str | None, dialect: str) -> bool:
    """But for spacing, comments, and the case and quoting of names."""
    return one == other or (one is not None and other is not None and _folded(one, dialect) == _folded(other, dialect))


def _folded(sql: str, dialect: str) -> list[Any]:
    from sqlglot.errors import TokenError

    try:
        tokens = tokenizer(dialect)(dialect).tokenize(sql)
    except TokenError:
        return [sql]
    folded: list[Any] = []
    for token in tokens:
        if (kind := token.token_type.name) == "HEREDOC_STRING":
            folded.append(_folded(token.text, dialect))
        else:
            folded.append(sql[token.start : token.end + 1] if kind.endswith("STRING") else token.text.lower())
    return folded


@cache
def tokenizer(dialect: str) -> Any:
    """With no `COMMANDS`, or the rest of a statement that sqlglot cannot parse would come as one token."""
    from sqlglot import Dialect

    return type("Tokenizer", (Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})
