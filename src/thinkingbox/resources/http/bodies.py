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

_CREDENTIAL = re.compile(r"(?i)(api[_-]?key|(access|refresh|auth|bearer)[_-]?token|client[_-]?secret)]?$")
_PASSWORD = re.compile(
    r"(?i)(pass[_-]?(w(or)?d|phrase|code)s?|(?<![a-z])pwd|(^|\[|(user|db|smtp|admin|new|old)_?)(pass|pw)|(?<!is_)secret"
    r"|(private|secret)[_-]?key)(\d|[_-]?(confirm(ation)?|again|hash))?]?$"
)
_IN_TEXT = re.compile(
    r"""(?<![\w-])([\w-]{2,40})(?:>(?=[^<]{1,999}</)([^<]+)|"""
    r"""["']? ?[:=] ?(?:"((?:[^"\\]|\\.){1,999})"|'([^']{1,999})'|(?=([^\s&;,"'<]{1,999}))))"""
)
"""A name and its value, in XML, a query language, or JSON or a form that was not parsed."""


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
        if _CREDENTIAL.search(name):
            return not test_of(value)
        return bool(_PASSWORD.search(name)) and not all(map(is_stated, _texts_in(value)))

    if isinstance(fields, list):
        return [without_credentials(each, is_stated) for each in fields]
    if isinstance(fields, str):
        pieces, end = list[str](), 0
        for found in _IN_TEXT.finditer(fields):
            if found.start() >= end and is_masked(found[1], found[at := found.lastindex or 0]):
                pieces, end = [*pieces, fields[end : found.start(at)], MASK], found.end(at)
        return "".join([*pieces, fields[end:]])
    if not isinstance(fields, dict) or test_of(fields):
        return fields
    return {
        name: MASK if is_masked(str(name), value) else without_credentials(value, is_stated)
        for name, value in fields.items()
    }


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, list | dict) and not test_of(value):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _texts_in(each)]
    return [str(value)] if type(value) in (str, int, float) and value != "" else []
