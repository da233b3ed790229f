"""YAML that people write, read so that every complaint can name a file and line.

Values are those of `yaml.safe_load`, except that dates stay text, as written. Nesting and aliases are limited.
"""

import json
import logging
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from pydantic import BaseModel, ValidationError

from thinkingbox.core.errors import InputError
from thinkingbox.core.garbage import no_garbage_collection
from thinkingbox.core.jsonio import Keys, well_formed
from thinkingbox.files._yaml_loader import LINE_BREAK, Unreadable, line_of, load
from thinkingbox.files.text import read_text
from thinkingbox.files.validation import MOST_SHOWN, explain, join_problems, unknown_keys

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)


@dataclass
class Document:
    """`data` may be replaced, to substitute or migrate values before `validate`; lines still refer to the text."""

    data: Any
    origin: str
    text: str = field(default="", repr=False)
    first_line: int = 1
    lookalikes: list[tuple[Keys, int, str, Any]] = field(default_factory=list, repr=False)
    root: Keys = ()

    def at(self, *keys: Any) -> "Document":
        """The part at `keys`, which must exist."""
        data = self.data
        for key in keys:
            data = data[key]
        return replace(self, data=data, root=(*self.root, *keys))

    def line(self, *keys: Any) -> int:
        """Where the entry at `keys` is, or else the nearest one that encloses it."""
        return self.first_line + line_of(self.text, (*self.root, *keys))

    def written(self, *keys: Any) -> str:
        """The text of that line."""
        return LINE_BREAK.split(self.text)[self.line(*keys) - self.first_line]

    def where(self, *keys: Any) -> str:
        return f"{self.origin}:{self.line(*keys)}"

    def validate(self, model: type[Model], *, ignore: Collection[str] = ()) -> Model:
        """The data as a `model`. Unknown keys get a warning, except those named in `ignore`, at any depth."""
        try:
            value = model.model_validate({} if self.data is None else self.data)
        except ValidationError as error:
            raise InputError(self._report(explain(error, self.data))) from None
        for keys, message in list(unknown_keys(value, self.data, ignore))[:MOST_SHOWN]:
            log.warning("%s: %s", self.where(*keys), message)
        return value

    def warn_of_lookalikes(self, *keys: Any) -> None:
        """Warn of unquoted `NO`, `01234` or `12:30` under `keys`: for data where no type says what was meant."""
        keys = (*self.root, *keys)
        found = [each for each in self.lookalikes if each[0][: len(keys)] == keys]
        # Once each, however many tests share a header.
        self.lookalikes[:] = [each for each in self.lookalikes if each[0][: len(keys)] != keys]
        for _, line, text, value in found[:MOST_SHOWN]:
            message = "%s:%d: YAML reads %s as %s. If it is text, put it in quotes."
            log.warning(message, self.origin, self.first_line + line, text, json.dumps(value))

    def _report(self, problems: list[tuple[Keys, str]]) -> str:
        shown = [f"{self.where(*keys)}: {message}" for keys, message in problems[:MOST_SHOWN]]
        return join_problems(shown + [message for _, message in problems[MOST_SHOWN:]])


def load_yaml(path: Path | str, *, unique_keys: bool = False) -> Document:
    return parse_yaml(read_text(path), path, unique_keys=unique_keys or Path(path).suffix.lower() == ".json")


def parse_yaml(
    text: str, origin: Path | str, first_line: int = 1, *, unique_keys: bool = False, spellings: bool = False
) -> Document:
    """Parse `text`, which starts at `first_line` of the file `origin`.

    A key given twice is an error with `unique_keys`. Otherwise it gets a warning, since upstream takes such YAML.
    With `spellings`, each number and truth value is an `Unquoted`.
    """
    try:
        # Loading makes many objects and few cycles, so looking for cycles is wasted work.
        with no_garbage_collection():
            loaded = load(text, unique_keys=unique_keys, spellings=spellings)
    except Unreadable as error:
        raise InputError(f"{origin}:{first_line + error.line}: {error}") from None
    for line, problem in loaded.warnings[:MOST_SHOWN]:
        log.warning("%s:%d: %s", origin, first_line + line, problem)
    return Document(loaded.data, str(origin), text, first_line, loaded.lookalikes)


def dump_yaml(data: Any, *, compact: bool = False) -> str:
    """Block style, keys in order, no aliases. It reads back equal, except that a lone surrogate becomes U+FFFD.

    With `compact`, a list or mapping of plain values is on one line.
    """
    flow = None if compact else False
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=1 << 30)


@dataclass
class OneLine:
    """A text, list or mapping that `dump_yaml` writes on one line."""

    value: Any


class _Dumper(yaml.SafeDumper):
    """Not the C emitter, which escapes emoji and so cannot write them in a literal block."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # YAML takes these three for line breaks, and only double quotes bring them back unchanged.
    style = '"' if any(each in text for each in "\x85\u2028\u2029") else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", well_formed(text), style)


def _represent_on_one_line(dumper: _Dumper, given: OneLine) -> yaml.Node:
    node: Any = dumper.represent_data(given.value)
    if isinstance(given.value, str):
        node.style = '"'
    else:
        node.flow_style = True
    return cast(yaml.Node, node)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(OneLine, _represent_on_one_line)
