"""How tools read an e-mail address and a phone number, so that the way one is written never decides a verdict."""

import re

from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, Rows


def by_email(people: Rows, email: str) -> Row:
    if found := people.first(email=email.strip().lower()):
        return found
    raise Refusal(f"Nobody on record has the e-mail address {email}.")


def phone_number(text: str) -> str:
    if parts := re.fullmatch(r"1?(\d{3})(\d{3})(\d{4})", re.sub(r"\D", "", text)):
        return "-".join(parts.groups())
    raise Refusal("A phone number has ten digits, as in 212-555-0100.")
