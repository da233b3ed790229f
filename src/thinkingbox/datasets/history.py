"""Recorded transcripts: the `$history` groups of a `.meta.yaml` file, and the ranges that tests take from them."""

from pathlib import Path
from typing import Any

from pydantic import ConfigDict, RootModel, model_validator

from thinkingbox.core.errors import InputError
from thinkingbox.core.history import read_history
from thinkingbox.core.messages import MessageField, MessageT, Record
from thinkingbox.core.text import count, suggest
from thinkingbox.files.validation import kind_of
from thinkingbox.files.yaml import load_yaml

_SECTION = "$history"


class HistoryRange(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    key: str
    start: str = "0"
    end: str | None = None
    messages: list[MessageField] | None = None
    """Where the test gives them in place of a range."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, list):
            try:
                return {"key": "", "messages": read_history(value)}
            except InputError as error:
                raise ValueError(str(error).rstrip(".")) from None
        if not isinstance(value, str):
            return value
        parts = value.rsplit(":", 2)
        if len(parts) != 3 or not parts[0]:
            raise ValueError('write it as "group:start:end", such as "hold_flow:0:" for a whole group')
        return dict(zip(("key", "start", "end"), parts, strict=True))


class _Group(RootModel[list[MessageField]]):
    model_config = ConfigDict(defer_build=True)


def companions(test_file: Path) -> list[Path]:
    """Where a test file's transcripts may be, in the order to try."""
    stems = dict.fromkeys([Path(test_file.stem).stem, test_file.stem])
    return [test_file.with_name(f"{stem}.meta{suffix}") for suffix in (".yaml", ".yml") for stem in stems]


class BadRange(Exception):
    """The test's reference is at fault, not the file of transcripts."""


class Transcripts:
    def __init__(self, path: Path) -> None:
        self._document = document = load_yaml(path)
        if not isinstance(document.data, dict) or not isinstance(document.data.get(_SECTION) or {}, dict):
            raise InputError(f"{document.where(_SECTION)}: expected `{_SECTION}:`, then a list for each group's name.")
        self._groups: dict[str, Any] = {}
        for key, group in (document.data.get(_SECTION) or {}).items():
            if group is None or str(key).startswith("#"):
                continue
            if not isinstance(group, list):
                where = document.where(_SECTION, key)
                raise InputError(f"{where}: `{key}` must be a list of messages, but it is {kind_of(group)}.")
            self._groups[str(key)] = key

    def select(self, wanted: HistoryRange) -> list[MessageT]:
        origin = self._document.origin
        if wanted.key not in self._groups:
            raise BadRange(f"{origin} has no group {wanted.key!r}. {suggest(wanted.key, self._groups)}")
        group = self._document.at(_SECTION, self._groups[wanted.key])
        messages = group.validate(_Group).root
        ids = [None if message.get("message_id") is None else str(message["message_id"]) for message in group.data]

        def position(message_id: str) -> int:
            if message_id not in ids:
                advice = suggest(message_id, filter(None, ids))
                raise BadRange(f"group {wanted.key!r} of {origin} has no message_id {message_id!r}. {advice}")
            return ids.index(message_id)

        if not wanted.start:
            raise BadRange("the history has no start. Give an index, such as 0, or a message_id.")
        try:
            start = int(wanted.start)
        except ValueError:
            start = position(wanted.start)
        if not 0 <= start <= len(messages):
            raise BadRange(
                f"group {wanted.key!r} has {count(len(messages), 'message')}, so it cannot start at {start}."
            )
        if not wanted.end:
            return messages[start:]
        if (end := position(wanted.end)) <= start:
            raise BadRange(f"the history's end, {wanted.end!r}, must come after its start.")
        return messages[start:end]
