"""Pydantic's findings, in words for whoever wrote the file. Values may be secrets, so none is quoted."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, ValidationError

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Keys
from thinkingbox.core.messages import Record
from thinkingbox.core.text import suggest

MAX_DEPTH = 100
MOST_SHOWN = 20

_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping (key: value)",
    "model": "a mapping (key: value)",
}


def kind_of(value: Any) -> str:
    kinds = {type(None): "empty", bool: "true or false", str: "text", list: "a list", dict: "a mapping"}
    return kinds.get(type(value), "a number" if isinstance(value, (int, float)) else "something else")


def dotted(keys: Sequence[Any]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{_shown(key)}" for key in keys).removeprefix(".")


def _shown(key: Any) -> str:
    # With no space after its colon, `{api_key:VALUE}` is all key.
    name, colon, _ = str(key).partition(":")
    return f"{name}:..." if colon else name


def join_problems(problems: Sequence[str]) -> str:
    """One a line, and no more than a screenful."""
    rest = [f"... and {len(problems) - MOST_SHOWN:,} more."] if len(problems) > MOST_SHOWN else []
    return "\n".join([*problems[:MOST_SHOWN], *rest])


def refuse(problems: Iterable[str]) -> None:
    """Raise them all as one error, if there are any."""
    if found := list(dict.fromkeys(problems)):
        raise InputError(join_problems(found))


def explain(error: ValidationError, data: Any) -> list[tuple[Keys, str]]:
    """Each problem's place in `data`, and a sentence about it."""
    found: list[tuple[Keys, str]] = []
    for problem in error.errors(include_url=False):
        kind, value, location = problem["type"], problem["input"], problem["loc"]
        keys = _place(location[:-1] if kind == "missing" else location, data)
        subject = f"`{dotted(keys)}`" if keys else "the content"
        if kind == "missing":
            key = str(location[-1])
            written = [name for name in value if isinstance(name, str)] if isinstance(value, dict) else []
            near = difflib.get_close_matches(key, written, n=1, cutoff=0.75)
            advice = f"Is `{near[0]}` a misspelling of it?" if near else "Add it."
            found.append(((*keys, *near), f"`{dotted((*keys, key))}` is missing. {advice}"))
        elif kind == "extra_forbidden":
            found.append((keys, f"{subject} is not a known key. Check its spelling, or remove it."))
        elif kind.endswith(("_type", "_parsing")) and (expected := _EXPECTED.get(kind.partition("_")[0])):
            subject = f"a key in {subject}" if "[key]" in location else subject
            advice = " Give it a value." if value is None else " Put it in quotes." if expected == "text" else ""
            found.append((keys, f"{subject} must be {expected}, but it is {kind_of(value)}.{advice}"))
        elif kind == "union_tag_invalid":
            choices = problem["ctx"]
            key = choices["discriminator"].strip("'")
            found.append(((*keys, key), f"`{dotted((*keys, key))}` must be one of {choices['expected_tags']}."))
        else:
            message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must").rstrip(".")
            found.append((keys, f"{subject}: {message}{'' if message.endswith('?') else '.'}"))
    return list(dict.fromkeys(found))


def unknown_keys(value: Any, data: Any, ignore: Collection[str], keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    """The keys of `data` that validating it into `value` dropped."""
    if isinstance(value, BaseModel) and isinstance(data, dict):
        known = _field_names(type(value))
        for key, written in data.items():
            if key in known:
                yield from unknown_keys(getattr(value, known[key]), written, ignore, (*keys, key))
            elif key not in ignore and value.model_extra is None:
                place = (*keys, key)
                yield place, f"`{dotted(place)}` is not a known key, so it is ignored. {suggest(str(key), known)}"
    # Validation passes free-form data through as it is, so large states are not walked.
    elif value is data:
        return
    elif isinstance(value, list) and isinstance(data, list):
        for index, (item, written) in enumerate(zip(value, data, strict=False)):
            yield from unknown_keys(item, written, ignore, (*keys, index))
    elif isinstance(value, dict) and isinstance(data, dict):
        for key, item in value.items():
            yield from unknown_keys(item, data.get(key), ignore, (*keys, key))


def _field_names(model: type[BaseModel]) -> dict[str, str]:
    names = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias
        for written in (name, *(alias.choices if isinstance(alias, AliasChoices) else [alias])):
            if isinstance(written, str):
                names[written] = name
    return names


def _place(location: Sequence[Any], data: Any) -> Keys:
    """Pydantic's location without its labels for the members of a union."""
    keys = []
    for key in location:
        listed = isinstance(data, list) and isinstance(key, int) and key < len(data)
        if listed or (isinstance(data, dict) and key in data):
            keys.append(key)
            data = data[key]
    return tuple(keys)


class Strict(Record):
    """A misspelt key could turn a check off."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def parse(cls, written: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(written)
        except ValidationError as error:
            raise InputError(join_problems([problem for _, problem in explain(error, written)])) from None
