"""A script as the mysql client would send it, and the names of databases and definers in a statement."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache

from sqlglot.dialects.mysql import MySQL
from sqlglot.tokens import Token, TokenType  # type: ignore[attr-defined]

from thinkingbox.resources.sql.statements import TokenizedStatement, between_marks, line_end, tokens_in

_WINDOW = 4096
_VERSIONED = TokenType.BLOCK_START
_QUOTED = (TokenType.IDENTIFIER, TokenType.STRING, TokenType.NATIONAL_STRING)
_BEFORE_AN_OBJECT = re.compile(
    "FROM|JOIN|INTO|TABLES?|EXISTS|REFERENCES|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT|SEQUENCE"
)
_DELIMITER = re.compile(r"""(?i)delimiter[ \t]+(['"`]?)(\S+?)\1(?!\S)""")


class _Tokenizer(MySQL.Tokenizer):
    """What a `/*!50003 ... */` holds is SQL, and no comment."""

    COMMANDS = set()
    KEYWORDS = MySQL.Tokenizer.KEYWORDS | {"/*!": _VERSIONED, "/*M!": _VERSIONED, "*/": TokenType.BLOCK_END}


class Statement(TokenizedStatement):
    @cached_property
    def places(self) -> list[int]:
        """Of the tokens that are SQL: not the marks of versioned comments, nor MariaDB's line for its client."""
        places, is_for_client, previous = [], False, None
        for at, token in enumerate(self.tokens):
            kind = token.token_type
            if previous == _VERSIONED and kind == TokenType.NUMBER:
                is_for_client = token.text == "999999"
            elif kind == TokenType.BLOCK_END:
                is_for_client = False
            elif kind != _VERSIONED and not is_for_client:
                places.append(at)
            previous = kind
        return places

    @cached_property
    def words(self) -> list[str]:
        return [self.source[self.tokens[at].start : self.tokens[at].end + 1].upper() for at in self.places]

    def name(self, at: int) -> str:
        """Of a word, without its quotes. Empty past the end."""
        if at >= len(self.places):
            return ""
        token = self.tokens[self.places[at]]
        return token.text if token.token_type in _QUOTED else self.source[token.start : token.end + 1]

    def with_words(self, new: dict[int, str]) -> str:
        return self.replaced({self.places[at]: text for at, text in new.items()})

    def definer(self, account: str) -> dict[int, str]:
        """The words to replace so that this account defines what it makes."""
        words = self.words[:24]
        at = next((n + 2 for n in range(len(words)) if words[n : n + 2] == ["DEFINER", "="]), 0)
        if not at or not self.starts("CREATE|ALTER") or {"TABLE", "AS", "("} & set(words[:at]):
            return {}
        ends = (
            n
            for n in range(at + 1, len(words))
            if re.fullmatch(
                r"SQL( SECURITY)?|VIEW|TRIGGER|PROCEDURE|FUNCTION"
                "|AGGREGATE|EVENT|PACKAGE",
                words[n],
            )
        )
        return dict.fromkeys(range(at, next(ends, at + 1)), "") | {at: account}

    def qualifiers(self, databases: Collection[str], objects: Collection[str]) -> list[int]:
        """Where a name is qualified by one of these databases. A table or an alias may be called the same."""
        words = [*self.words, "", "", ""]
        return [
            at - 1
            for at, word in enumerate(words)
            if word == "."
            and at > 1
            and self.name(at - 1) in databases
            and words[at - 2] != "."
            and (
                words[at + 2] in (".", "(")
                or self.name(at + 1) in objects
                or _BEFORE_AN_OBJECT.fullmatch(words[at - 2])
            )
        ]


def statement_of(sql: str) -> Statement:
    tokens, is_whole = _tokenize(sql)
    return Statement(sql, tokens if is_whole else [*tokens, _rest(sql, tokens[-1].end + 1 if tokens else 0)])


def statements_in(script: str) -> Iterator[Statement]:
    """Read a window at a time, since neither a `DELIMITER` command nor the delimiter itself is SQL."""
    at, size, delimiter = 0, _WINDOW, ";"
    line, counted = 1, 0
    while at < len(script):
        end, base = line_end(script, at + size), at
        window = script[base:end]
        found, is_whole = _tokenize(window)
        statements, tokens = [], list[Token]()
        for token in found:
            if not tokens and (command := _DELIMITER.match(window, token.start)):
                delimiter, at = command[2], line_end(script, base + token.start)
                break
            # `END$$` is one token.
            ending = (
                -1 if token.token_type in _QUOTED else window.find(delimiter, token.start, token.end + len(delimiter))
            )
            if ending < 0:
                tokens.append(token)
                continue
            cut = [Token(TokenType.VAR, "", start=token.start, end=ending - 1)] if ending > token.start else []
            statements.append(tokens + cut)
            tokens, at = [], base + ending + len(delimiter)
            if delimiter != ";":
                break
        else:
            if end == len(script):
                # The server says what is wrong with the rest.
                statements.append(tokens if is_whole else [*tokens, _rest(window, found[-1].end + 1 if found else 0)])
                at = end
        for each in filter(None, statements):
            line, counted = line + script.count("\n", counted, base + each[0].start), base + each[0].start
            yield Statement(window, each, line)
        size = size * 4 if at == base else _WINDOW


@lru_cache(256)
def pieces_of(sql: str) -> tuple[str, ...]:
    return between_marks(sql, (each for each in _tokenize(sql)[0] if each.token_type not in _QUOTED))


def ends_transaction(sql: str) -> bool:
    may = re.search(r"(?i)commit|rollback|begin|start", sql)
    return bool(may) and statement_of(sql).starts("COMMIT|ROLLBACK(?! (WORK )?TO)|BEGIN(?! NOT)|START TRANSACTION")


def _tokenize(sql: str) -> tuple[list[Token], bool]:
    return tokens_in(sql, _Tokenizer(dialect="mysql"))


def _rest(source: str, start: int) -> Token:
    return Token(TokenType.UNKNOWN, "", start=start, end=len(source) - 1)
