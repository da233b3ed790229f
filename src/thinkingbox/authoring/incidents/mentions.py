"""The records in a conversation: each object in a call's arguments or result, whether it is JSON or `name: value`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pydantic_core

from thinkingbox.authoring.incidents.conversations import Conversation
from thinkingbox.core.jsonio import Json

_PAIR = re.compile(
    r"""(?:^[ \t*-]{0,8}([A-Za-z]\w{0,40}(?: \w{1,20}){1,2})|\b([A-Za-z]\w{0,60}))["'`*]{0,2}[ \t]?[:=]\*{0,2}[ \t]?"""
    r"""(?:"([^"\n]{0,300})"|'([^'\n]{0,300})'|(?![/\s])((?:(?! \w+ ?[:=])[^,;|&\n{}\[\]]){1,300}))""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Mention:
    fields: Json
    under: str = ""
    """The key that holds it."""
    call: int = -1
    tool: str = ""
    is_result: bool = False
    is_exact: bool = True
    """It was JSON, so each value is whole and has its type."""


def mentions_in(conversation: Conversation) -> list[Mention]:
    found = [Mention(fields, is_exact=False) for said in conversation.said for fields in pairs_in(said)]
    for at, (call, result) in enumerate(conversation.calls):
        for value, is_result in ((call.arguments, False), (result, True)):
            found += [Mention(f, under, at, call.name, is_result, exact) for f, under, exact in _objects(value, "")]
    return found


def parsed(text: str) -> Any:
    """The object or list that the text spells, or else None."""
    try:
        return pydantic_core.from_json(text) if text.lstrip()[:1] in ("{", "[") else None
    except (ValueError, TypeError):
        return None


def pairs_in(text: str) -> Iterator[Json]:
    """As in a report, a statement of SQL or Python's `repr`. A name that comes again starts the next record."""
    fields: Json = {}
    for label, name, *values in _PAIR.findall(text):
        if (label or name) in fields:
            yield fields
            fields = {}
        fields[label or name] = "".join(values).strip()
    if fields:
        yield fields


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from [value] if (inner := parsed(value)) is None else texts_in(inner)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def words_of(name: str) -> str:
    """`BillingPostalCode` as `billing_postal_code`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+", "_", name).lower().strip("_")


def singular(name: str) -> str:
    """Of a table's name or a key, in small letters."""
    return re.sub(r"(?<=ss|us|ch|sh)es$|(?<=x)es$|(?<![su])s$", "", re.sub("ies$", "y", words_of(name)))


def _objects(value: Any, under: str) -> Iterator[tuple[Json, str, bool]]:
    if isinstance(value, str):
        if (inner := parsed(value)) is not None:
            yield from _objects(inner, under)
        else:
            yield from ((fields, under, False) for fields in pairs_in(value))
    elif isinstance(value, list):
        for item in value:
            yield from _objects(item, under)
    elif isinstance(value, dict):
        yield value, under, True
        for key, item in value.items():
            yield from _objects(item, key)
