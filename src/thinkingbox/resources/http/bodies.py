"""A request's query and body as JSON, whichever way they were sent."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from email import message_from_bytes, policy
from typing import Any
from urllib.parse import parse_qsl

import pydantic_core

from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import MASK
from thinkingbox.diff.matchers import test_of
from thinkingbox.resources.effects import LONGEST_TEXT, content_of

_CREDENTIAL = re.compile(r"api[_-]?key|access[_-]?token|refresh[_-]?token|client[_-]?secret", re.IGNORECASE)
_PASSWORD = re.compile(
    r"(passw(or)?d|passphrase|(?<!is_)secret|private[_-]?key)(\d|[_-]?confirm(ation)?)?]?$", re.IGNORECASE
)


def fields_of(pairs: Iterable[tuple[str, Any]]) -> Json:
    """A name that is repeated has a list."""
    found: dict[str, list[Any]] = {}
    for name, value in pairs:
        found.setdefault(name, []).append(value)
    return {name: values if values[1:] else values[0] for name, values in found.items()}


def body_of(data: bytes, content_type: str) -> Any:
    kind = content_type.partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        form = message_from_bytes(
            f"Content-Type: {content_type}\r\n\r\n".encode(errors="replace") + data, policy=policy.HTTP
        )
        if form.is_multipart():
            return fields_of(map(_field, form.iter_parts()))
    if len(data) > LONGEST_TEXT:
        return content_of(data)
    # curl and urllib call whatever they send a form.
    if kind.endswith("json") or data.lstrip()[:1] in (b"{", b"["):
        with suppress(ValueError):
            return pydantic_core.from_json(data, allow_inf_nan=False)
    if kind == "application/x-www-form-urlencoded" and data:
        with suppress(ValueError):
            return fields_of(parse_qsl(data.decode(), keep_blank_values=True, strict_parsing=True, errors="strict"))
    return content_of(data) or None


def _field(part: Any) -> tuple[str, Any]:
    name, content = part.get_param("name", "", "Content-Disposition"), content_of(part.get_payload(decode=True) or b"")
    return str(name), content if part.get_filename() is None else {"name": part.get_filename(), "content": content}


def without_credentials(fields: Any, is_stated: Callable[[str], bool]) -> Any:
    """Of a request or of a declared one, whose matchers stay. A password that the task states is graded, and stays."""

    def is_masked(name: str, value: Any) -> bool:
        if _CREDENTIAL.fullmatch(name):
            return not test_of(value)
        texts = [str(each) for each in (value if isinstance(value, list) else [value]) if type(each) in (str, int)]
        return bool(_PASSWORD.search(name)) and not all(map(is_stated, filter(None, texts)))

    if isinstance(fields, list):
        return [without_credentials(each, is_stated) for each in fields]
    if not isinstance(fields, dict) or test_of(fields):
        return fields
    return {
        name: MASK if is_masked(str(name), value) else without_credentials(value, is_stated)
        for name, value in fields.items()
    }
