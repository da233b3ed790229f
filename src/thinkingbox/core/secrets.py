"""Values that must reach no result, log or error.

Whoever reads a secret calls `protect`. Text is masked on its way out, so agents, tools and tests see it as it is.
"""

import logging
import re
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cache
from typing import Any

from thinkingbox.core.spellings import SHORTEST, Spelling, mask_ends, spellings

MASK = "***"

# These give a password away even if nobody told us of it, as when an application reads its own `.env`.
_ANY_PASSWORD = (
    Spelling("://", r"""(://[^\s/:@"'\\]{0,128}:)(?!\*\*\*@|\d+[?#,;]|\$?\{)[^\s/"]{1,256}(?=@[\w\[%/])"""),
    Spelling("PGPASSWORD=", r"""(PGPASSWORD=\\?["']?)(?![*$])[^\s"']*[^\s"'\\]"""),
    Spelling(
        " password=",
        r"""((?:host|port|dbname|user)=\S{1,256} password=)(?![*$])(?:'(?:[^'\\\n]|\\.)+'|[^\s"']*[^\s"'\\])""",
    ),
)

_Secret = tuple[str, str]
"""A value, and the user whose password it is, if known."""

_passwords: dict[_Secret, list[Spelling]] = {}
_settings: dict[_Secret, list[Spelling]] = {}


def protect(*values: str, user: str = "", public: Collection[str] = ()) -> None:
    """Passwords, keys and tokens, which are masked everywhere. `public` names, such as a database's, stay legible."""
    global _passwords
    _passwords = _with(_passwords, values, user, public)


def protect_setting(*values: str) -> None:
    """Values that may or may not be secret, such as a header's. Errors lose them, and transcripts keep them."""
    global _settings
    _settings = _with(_settings, [value for value in values if len(value) >= SHORTEST], "", ())


def _with(
    known: dict[_Secret, list[Spelling]], values: Collection[str], user: str, public: Collection[str]
) -> dict[_Secret, list[Spelling]]:
    _mask_our_logs()
    # Whoever knows the user also knows better whether the password is an ordinary name.
    told = set() if user else {value for value, _ in known}
    fresh = {
        (value, user): spellings(value, user, public)
        for value in values
        if value.strip() and value not in told and (value, user) not in known
    }
    if not fresh:
        return known
    kept = {secret: found for secret, found in known.items() if secret[1] or secret[0] not in values} if user else known
    # Longest first, so that a secret that contains another is masked whole.
    return dict(sorted((kept | fresh).items(), key=lambda item: -len(item[0][0])))


def mask_passwords(text: str) -> str:
    """For what agents, users and tools said."""
    return _masked(text, _passwords)


def redact(text: str) -> str:
    """For errors and logs, which also lose the settings that may be secret."""
    text = _masked(_masked(text, _passwords), _settings)
    for password, _ in _passwords if "..." in text else ():
        text = mask_ends(text, password, MASK)
    return text


def _masked(text: str, secrets: dict[_Secret, list[Spelling]]) -> str:
    for found in (*secrets.values(), _ANY_PASSWORD):
        for spelling in found:
            if spelling.may_be_in(text):
                text = spelling.pattern.sub(rf"\1{MASK}", text)
    return text


def may_hold_password(json: str) -> bool:
    """A quick look at a whole document. If it says no, `mask_passwords` changes none of its texts."""
    if any(spelling.may_be_in(json) for found in _passwords.values() for spelling in found):
        return True
    return bool(re.search(r"://[^\s/]{1,1024}@", json)) or any(each.clue in json for each in _ANY_PASSWORD[1:])


def known_passwords() -> Hashable:
    """Equal for as long as masking gives the same results."""
    return tuple(_passwords)


def mask_within(value: Any, mask: Callable[[str], str] = mask_passwords) -> Any:
    """A copy of a JSON value with every text masked."""
    if isinstance(value, dict):
        return {mask_within(key, mask): _mask_field(key, item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_within(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def _mask_field(name: object, value: Any, mask: Callable[[str], str]) -> Any:
    """The name shows that `{"password": "admin"}` holds a password, and no ordinary word."""
    if isinstance(value, str) and len(value) < 64 and mask(f"{name}={value}") == f"{name}={MASK}":
        return MASK
    return mask_within(value, mask)


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    """The names of those that hold a secret, by which another process can protect it without being sent it."""
    return [name for name, value in environment.items() if redact(value) != value]


@cache
def _mask_our_logs() -> None:
    """In a user's program the handlers are theirs, and a logger's filters do not apply to the loggers below it."""
    make = logging.getLogRecordFactory()

    def masked(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make(*arguments, **keywords)
        if (record.name or "").partition(".")[0] == "thinkingbox":
            record.msg, record.args = redact(record.getMessage()), ()
            if record.exc_info:
                record.exc_text = redact(logging.Formatter().formatException(record.exc_info))
        return record

    logging.setLogRecordFactory(masked)
