"""A trial as it may leave this process: with no password in it, and short enough to be read back.

Either change is flagged, because a test must not be run again on anything but what really happened.
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Literal, get_origin

from pydantic import BaseModel

from thinkingbox.core import jsonio
from thinkingbox.core.packing import pack, unpacked_bytes
from thinkingbox.core.secrets import known_passwords, mask_within, may_hold_password
from thinkingbox.core.text import cut
from thinkingbox.core.trial import MASKED, SHORTENED, Details, Trial

LONGEST_LINE = 256 << 20

_LONGEST_TEXT = 100_000
_PACKED = ("context", "tools")
_OURS = {"uid", "id", "plan", "fingerprints", "inputs", "flags", *_PACKED}
"""Names and digests by which trials are found again, and packed parts, which are masked unpacked."""
_ORIGIN = ("test_case_file", "test_case_name", "scenario", "twin", "suite", "split")
"""The same in `metadata`. A development password is often the project's name, and so part of its paths."""


def as_line(trial: Trial) -> bytes:
    line = jsonio.dumps(trial)
    if (safe := _masked(trial, line)) is not trial:
        line = jsonio.dumps(safe)
    return (line if len(line) <= LONGEST_LINE else _shortened(jsonio.loads(line))) + b"\n"


def masked(trial: Trial) -> Trial:
    """The trial itself if it holds no password, and else a copy."""
    return _masked(trial, jsonio.dumps(trial))


def _masked(trial: Trial, line: bytes) -> Trial:
    details = trial.thinkingbox
    packed = {name: fresh for name in _PACKED if (fresh := _repacked(getattr(details, name), known_passwords()))}
    safe = _walked(trial) if may_hold_password(line.decode()) else trial
    safe.metadata.update({name: trial.metadata[name] for name in _ORIGIN if name in trial.metadata})
    if not packed and (safe is trial or jsonio.dumps(safe) == line):
        return trial
    given = [jsonio.dumps([each.messages, each.test_context]) for each in (trial, safe)]
    flags = [*details.flags, MASKED] if "context" in packed or given[0] != given[1] else details.flags
    details = safe.thinkingbox.model_copy(update=packed | {"flags": list(dict.fromkeys(flags))})
    return safe.model_copy(update={"thinkingbox": details})


# A trial is written when it is held and again when it is graded, and trials share their tools.
@lru_cache(32)
def _repacked(text: str | None, passwords: Hashable) -> str | None:
    """None if there is nothing to mask. A part that is damaged is left for its readers to report."""
    try:
        data = unpacked_bytes(text) if text else b""
        if not may_hold_password(data.decode()):
            return None
        value = jsonio.loads(data or b"null")
    except ValueError:
        return None
    safe = jsonio.dumps(mask_within(value))
    return pack(safe) if safe != jsonio.dumps(value) else None


def _walked(value: Any) -> Any:
    """The names of a record's own fields, and its fixed words, stay whatever the password is."""
    if isinstance(value, BaseModel):
        fixed = {name for name, field in type(value).model_fields.items() if get_origin(field.annotation) is Literal}
        fixed |= _OURS if isinstance(value, Trial | Details) else set()
        return value.model_copy(update={name: _walked(each) for name, each in value if name not in fixed})
    return [_walked(item) for item in value] if isinstance(value, list) else mask_within(value)


def _shortened(record: jsonio.Json) -> bytes:
    """Give up the middles of long texts, then the bulky parts, and never the verdict or the cost."""
    details = record["thinkingbox"]
    packed = {name: details.pop(name) for name in _PACKED}
    record = jsonio.map_leaves(record, lambda _, leaf: cut(leaf, _LONGEST_TEXT) if isinstance(leaf, str) else leaf)
    details = record["thinkingbox"]
    details |= packed | {"flags": list(dict.fromkeys([*details["flags"], SHORTENED]))}
    bulky: list[tuple[jsonio.Json, str, Any]] = [
        *((record, name, None) for name in ("raw_messages", "test_context", "user_llm_history", "tools")),
        *((details, name, None) for name in _PACKED),
        (record, "messages", []),
        (record["test_result"] or {}, "metadata", {}),
        (details, "judge_replies", []),
        (record, "metadata", {"repetition": record["metadata"].get("repetition")}),
    ]
    bulky.sort(key=lambda part: len(jsonio.dumps(part[0].get(part[1]))))
    while len(line := jsonio.dumps(record)) > LONGEST_LINE and bulky:
        holder, name, nothing = bulky.pop()
        holder[name] = nothing
    return line
