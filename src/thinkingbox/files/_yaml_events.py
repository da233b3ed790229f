"""From the YAML parser's events to plain data, as `yaml.safe_load` would build it, except that dates stay text.

PyYAML's own composer recurses in C, so deep nesting kills the process, and its constructor costs several times what
parsing does. This loop has no recursion and keeps no positions: `line_of` parses again when one is needed.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)
from yaml.resolver import Resolver

from thinkingbox.files.scalars import Unquoted
from thinkingbox.files.validation import MAX_DEPTH, Keys

MAX_ALIASED = 50_000_000
"""How much aliases may add to a document: its characters, plus `_WEIGHT` for each value."""
_WEIGHT = 10

_FAST_PARSER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_SCALARS = SafeConstructor()
_NO_KEY, _IN_LIST, _MERGE = object(), object(), object()
LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_PASTED_SPACE = re.compile(r"^ *-?\xa0|^[ -]*\w+:\xa0", re.MULTILINE)
_NUMBER_SIGN = re.compile(r" #[\w-]*\d[\w-]*")
_WORDS = re.compile(r"\s|\A([^\W\d_]+\W?)?\Z")
"""What a number may follow: words, or nothing. After a name, as in `model: gpt-5 #gpt-4o`, a comment is meant."""
_LOOKALIKE = re.compile(r"(?i:yes|no|on|off)|[-+]?0[0-9_]+|[-+]?[0-9][0-9_]*(:[0-9]+)+(\.[0-9_]*)?")


class Unreadable(Exception):
    """Lines count from 0 here, as the parser's do."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass
class Built:
    data: Any = None
    duplicates: list[tuple[int, Any]] = field(default_factory=list)
    """Line and key."""
    pasted_spaces: list[int] = field(default_factory=list)
    """Lines where a no-break space, copied from a web page, stands where YAML needs a plain one."""
    cut_off: list[int] = field(default_factory=list)
    """Lines with a comment that looks like part of the text before it, as in `Cancel order #17`."""
    lookalikes: list[tuple[Keys, int, str, Any]] = field(default_factory=list)
    """Place, line, text and value of what may have been meant as text, such as `NO`, `01234` and `12:30`."""


def build(text: str, *, spellings: bool = False) -> Built:
    """With `spellings`, numbers and truth values come as `Unquoted`, and keys as text."""
    try:
        try:
            return _build(iter(_FAST_PARSER(text).get_event, None), text, spellings)
        except (yaml.YAMLError, UnicodeError):
            # The Python parser takes a little more, such as JSON's surrogate pairs, and explains itself better.
            return _build(_slow_events(text), text, spellings)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        raise Unreadable(line, "there is a control character here. Remove it.") from None
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None


def line_of(text: str, keys: Sequence[Any]) -> int:
    """The line of the entry at `keys`, or of the nearest entry above it that exists."""
    node = _nodes(text)
    line: int = node.start_mark.line if node else 0
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            if entries := [entry for entry in node.value if entry[0].value == str(key)]:
                line, node = entries[-1][0].start_mark.line, entries[-1][1]
                continue
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and 0 <= key < len(node.value):
            node = node.value[key]
            line = node.start_mark.line
            continue
        break
    return line


@lru_cache(maxsize=1)
def _nodes(text: str) -> Any:
    """Only for text that `build` took, which is too shallow to overflow the stack."""
    for parser in (_FAST_PARSER, yaml.BaseLoader):
        with suppress(yaml.YAMLError, UnicodeError):
            return yaml.compose(text, parser)
    return None


def _slow_events(text: str) -> Iterator[Any]:
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, ScalarEvent):
            event.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield event


def _explain(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    # Not `str(error)`, which quotes the line: it may hold a key.
    problem = error.problem or "it cannot be parsed"
    mark = error.problem_mark
    if "end of stream" in problem or "stream end" in problem or "could not find expected" in problem:
        mark = error.context_mark or mark
    line = mark.line if mark else 0
    nearby = "\n".join(text.split("\n")[max(line - 1, 0) : line + 1])
    if _PASTED_SPACE.search(nearby):
        advice = "There is a no-break space in this line or the one above. Type a plain space instead."
    elif "```" in nearby:
        advice = "Remove the Markdown fence."
    elif "'\\t'" in problem:
        advice = "Indent with spaces, not tabs."
    elif "mapping values" in problem:
        advice = "Check the indentation, and put quotes around text that contains ': '."
    else:
        advice = "Check the indentation, quotes and brackets."
    context = f" {error.context}" if error.context else ""
    return Unreadable(line, f"this is not valid YAML ({problem}{context}). {advice}")


def _build(events: Iterator[Any], source: str, spellings: bool) -> Built:
    built = Built()
    lines = LINE_BREAK.split(source) if _NUMBER_SIGN.search(source) else []
    documents: list[Any] = []
    into: Any = documents
    key: Any = _IN_LIST
    merges: list[Any] | None = None
    parents: list[tuple[Any, Any, list[Any] | None, Any, int, int]] = []
    anchors: dict[str, tuple[Any, int, int]] = {}
    plain: dict[str, Any] = {}
    size = aliased = deepest = 0
    value: Any

    for event in events:
        kind = type(event)
        if kind is ScalarEvent:
            value = text = event.value
            size += len(text) + _WEIGHT
            if event.implicit[0]:
                if text in plain:
                    value = plain[text]
                elif (value := _plain_scalar(event)) is not text and _LOOKALIKE.fullmatch(text):
                    place = tuple(len(each[0]) if each[1] is _IN_LIST else each[1] for each in [*parents, (into, key)])
                    built.lookalikes.append((place[1:], event.start_mark.line, text, value))
                else:
                    plain[text] = value
                    if "\xa0" in text and _PASTED_SPACE.match(text):
                        built.pasted_spaces.append(event.start_mark.line)
                if lines and (isinstance(value, str) or not text):
                    end = event.end_mark
                    found = end.line < len(lines) and _NUMBER_SIGN.match(lines[end.line], end.column)
                    if found and _WORDS.search(text):
                        built.cut_off.append(end.line)
                if key is _NO_KEY and text == "<<":
                    value = _MERGE
                elif spellings and value is not text and not isinstance(value, str):
                    value = text if key is _NO_KEY else value if value is None else Unquoted(text, value)
            elif event.tag:
                value = _tagged_scalar(event.tag, event)
            if event.anchor:
                anchors[event.anchor] = (value, len(text) + _WEIGHT, 0)
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            parents.append((into, key, merges, event, size, deepest))
            size += _WEIGHT
            deepest, merges = len(parents), None
            if deepest > MAX_DEPTH:
                raise _too_deep(event)
            into, key = ({}, _NO_KEY) if kind is MappingStartEvent else ([], _IN_LIST)
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            value, merged = into, merges
            into, key, merges, event, size_before, deepest_before = parents.pop()
            if merged:
                value = _merge(merged, value, event)
            if event.tag:
                value = _tagged_collection(value, event)
            if event.anchor:
                anchors[event.anchor] = (value, size - size_before, deepest - len(parents))
            if deepest_before > deepest:
                deepest = deepest_before
        elif kind is AliasEvent:
            if event.anchor not in anchors:
                problem = "this alias names no anchor that ends above it. Put quotes around text that starts with '*'."
                raise Unreadable(event.start_mark.line, problem)
            value, weight, height = anchors[event.anchor]
            size += weight
            aliased += weight
            deepest = max(deepest, len(parents) + height)
            if deepest > MAX_DEPTH:
                raise _too_deep(event)
            if aliased > MAX_ALIASED:
                problem = f"aliases expand this file by more than {MAX_ALIASED // 10**6} MB. Use fewer of them."
                raise Unreadable(event.start_mark.line, problem)
        else:
            if kind is DocumentStartEvent and documents:
                raise Unreadable(event.start_mark.line, "a second YAML document starts here. Remove the '---'.")
            continue

        if key is _IN_LIST:
            into.append(value)
        elif key is _NO_KEY:
            if kind is not ScalarEvent and isinstance(value, (dict, list)):
                problem = "a key cannot be a list or a mapping. Put quotes around text that starts with '{' or '['."
                raise Unreadable(event.start_mark.line, problem)
            if value in into:
                built.duplicates.append((event.start_mark.line, value))
            key = value
        elif key is _MERGE:
            merges = (merges or []) + (value[::-1] if isinstance(value, list) else [value])
            key = _NO_KEY
        else:
            into[key] = value
            key = _NO_KEY

    built.data = documents[0] if documents else None
    return built


def _too_deep(event: Any) -> Unreadable:
    return Unreadable(event.start_mark.line, f"this is nested more than {MAX_DEPTH} levels deep. Flatten it.")


def _plain_scalar(event: Any) -> Any:
    text = event.value
    for tag, pattern in Resolver.yaml_implicit_resolvers.get(text[:1], ()):
        if pattern.match(text):
            return _tagged_scalar(tag, event)
    return text


def _tagged_scalar(tag: str, event: Any) -> Any:
    name = tag.removeprefix(_TAG)
    if name in ("!", "str", "timestamp", "merge", "value"):
        return event.value
    if name not in ("null", "bool", "int", "float", "binary"):
        raise _unknown_tag(event)
    try:
        value = SafeConstructor.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, event.value))
        # Everything that is read goes on as JSON, which has no bytes.
        return value.decode() if isinstance(value, bytes) else value
    except (ValueError, LookupError, OverflowError, yaml.YAMLError):
        advice = "Only UTF-8 text can be sent, so remove `!!binary`." if name == "binary" else "Put it in quotes."
        raise Unreadable(event.start_mark.line, f"this cannot be read as {name}. {advice}") from None


def _tagged_collection(value: Any, event: Any) -> Any:
    """Sets and ordered pairs come out as they would in JSON."""
    name = event.tag.removeprefix(_TAG)
    if name in ("!", "map", "seq"):
        return value
    if name == "set":
        return list(value)
    if name in ("omap", "pairs") and all(isinstance(item, dict) for item in value):
        return [list(pair) for item in value for pair in item.items()]
    raise _unknown_tag(event)


def _unknown_tag(event: Any) -> Unreadable:
    problem = "only plain YAML is read, and this has a tag. Put quotes around text that starts with '!'."
    return Unreadable(event.start_mark.line, problem)


def _merge(sources: list[Any], own: dict[Any, Any], event: Any) -> dict[Any, Any]:
    if not all(isinstance(source, dict) for source in sources):
        raise Unreadable(event.start_mark.line, "'<<' takes a mapping or a list of mappings. Check its alias.")
    return {key: value for source in (*sources, own) for key, value in source.items()}
