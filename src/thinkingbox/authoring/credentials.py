"""What in a user's database may be a password, token or key. A false alarm only passes over one candidate task."""

import re
from typing import Any

from thinkingbox.diff.schema import Table

_NAME = re.compile(
    r"passw|passphrase|passcode|pwd|secret|token|credential|session|cookie|salt|hash|digest|crypt|oauth|apikey|nonce"
    r"|(^|_)(pass|pw|pin|t?otp|mfa|2fa|jwt|dsn|ssn|cvv|cvc|iban|signature|cert|certificate)s?(_|$)"
    r"|(api|access|private|auth|signing|license|ssh|master|activation|reset)_?key"
    r"|(auth|access|recovery|backup|reset|verification|confirmation|security|invite)_(code|answer)|card_?number"
)
_VALUE = re.compile(r"^\$\w+\$|://[^/\s]*:[^/\s]*@|-----BEGIN |(?=[\w+/]*\d)[\w+/]{20}")
"""A password's hash, a URL with a password, a PEM block, or a long run of letters and digits."""


def is_credential(name: str) -> bool:
    """Of a table, a column or a setting."""
    return bool(_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()))


def looks_secret(value: Any) -> bool:
    return isinstance(value, str) and bool(_VALUE.search(value[:2000]))


def has_credentials(table: Table) -> bool:
    return is_credential(table.name) or any(map(is_credential, table.columns))


def names_a_credential(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 80 and " " not in cell and "$" not in cell and is_credential(cell)
