"""What must not be written to an approval: known by its column, by the word before it, by its form, or by its value."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from thinkingbox.authoring.credentials import is_credential
from thinkingbox.core.secrets import redact
from thinkingbox.diff.pieces import UUID
from thinkingbox.grading.expectation.proposals import is_random

_ABOUT_ONE = re.compile(
    r"(?i)(_|(?<=[a-z])(?=(?-i:[A-Z])))(id|type|kind|status|name|title|count|used|method|provider|balance|amount"
    r"|price|cost|fee|total|limit|quota|length|expires|expiry|at|date|until)$|tokens$"
)
_SURELY = re.compile(
    r"(?i)passw|passphrase|passcode|pwd|secret(?!ar)|token|key|answer|card|(^|_)(pw|pin|t?otp|ssn|cv[vc])(_|$)"
    r"|(^|user|admin|db|smtp|mail|login|account)_?pass(_|$)"
    r"|(auth|access|recovery|backup|reset|verification|confirmation|security|invite|fa)_?code"
)
_LABEL = (
    r"(?:pass(?:word|phrase|code)|pwd|secret|token|api[ _-]?key|access[ _-]?key|\bpin|bearer|\bsig(?:nature)?(?=[=\"]))"
)
_VALUE = r"""[^\s"'<>&,;]*[^\s"'<>&,;.)]"""
_FORMS = re.compile(
    rf"""(?i:{_LABEL})(?:["']?(?: is)? ?[:=] {{0,3}}["']?|(?: is| to)? ["']?(?=[^\s"']*\d))(?P<labelled>{_VALUE})"""
    r"""|://[^\s/:@]*:(?P<of_url>[^\s/]+)@"""
    r"|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$))"
    r"|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*|(?<![\w$])(?:pbkdf2\w*|argon2|bcrypt\w*|scrypt|)\$+\w[\w-]*\$[^\s\"']{16,}"
    r"|\b(?:[sr]k|whsec|gh[pousr]|github_pat|glpat|xox[abps])[-_](?=[\w-]*\d)[\w-]{16,}|\bAKIA[A-Z0-9]{16}"
)
_AN_ACCOUNT = re.compile(r"(?i)iban|ssn|card_?number")
_SHORTEST = 6


def holds_a_secret(name: str, value: object, table: str = "") -> bool:
    """A `session` or a `token_type` is one only if it looks it. A `key` is what its table is called."""
    if name == "key" or (name in ("id", "sid") and "session" in table and not re.fullmatch(UUID, str(value))):
        name = f"{table}_value" if name == "key" else "session"
    if isinstance(value, bool) or value in (None, "") or not is_credential(name) or name.lower().endswith("tokens"):
        return False
    if _ABOUT_ONE.search(name) or not _SURELY.search(name):
        return isinstance(value, bytes) or (len(str(value)) >= 16 and any(map(is_random, str(value).split())))
    return isinstance(value, str | bytes) or len(str(value)) >= 4


def is_asked_for(name: str, value: object, words: str) -> bool:
    """An account's number that the task itself gives is what the agent has to get right."""
    return bool(_AN_ACCOUNT.search(name)) and re.sub("[ -]", "", str(value)) in re.sub("[ -]", "", words)


class Secrets:
    def __init__(
        self, words: str, named: Iterable[tuple[str, object]], seeded: Callable[[], Iterable[tuple[str, object]]]
    ) -> None:
        """`named` are the trials' cells and arguments, and `seeded` gives the seed's, which takes longer."""
        self._seeded = seeded
        given = [words[start:end] for start, end in _by_form(words)]
        variables = (each for each in os.environ.items() if each[0] not in ("PWD", "OLDPWD") and len(each[1]) > 11)
        named = (each for each in named if not is_asked_for(*each, words))
        self._known = {*_values([*named, *variables]), *(each for each in given if len(each) >= _SHORTEST)}

    @cached_property
    def _of_the_seed(self) -> set[str]:
        return set(_values(self._seeded()))

    def spans_in(self, text: str) -> list[tuple[int, int]]:
        spans = _by_form(text)
        words = re.findall(r"\S{6,}", text)
        may_quote = any(re.search(r"[^\W\d]\S*\d|\d\S*[^\W\d]|\d{6}", word) or is_random(word) for word in words)
        for secret in (*self._known, *(self._of_the_seed if may_quote else ())):
            if secret in text:
                spans += [found.span() for found in re.finditer(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", text)]
        if redact(text) != text:
            spans += [word.span() for word in re.finditer(r"\S+", text) if redact(word[0]) != word[0]]
        merged: list[tuple[int, int]] = []
        for start, end in sorted(spans):
            if merged and start <= merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged

    def masked(self, text: str) -> str:
        for start, end in reversed(self.spans_in(text)):
            text = f"{text[:start]}***{text[end:]}"
        return text


def _by_form(text: str) -> list[tuple[int, int]]:
    return [found.span(found.lastgroup or 0) for found in _FORMS.finditer(text)]


def _values(named: Iterable[tuple[str, object]]) -> Iterable[str]:
    """A password that is an ordinary word cannot be looked for in other text."""
    for name, value in named:
        text = str(value)
        is_telling = len(text) >= _SHORTEST and not re.fullmatch(r"[A-Z]?[a-z]{1,9}|\d{4}-\d\d-\d\d.*", text)
        if is_telling and isinstance(value, str | int) and holds_a_secret(name, value):
            yield text
