"""PyYAML's safe loader, with limits on nesting and aliases, and a note of each place that may not mean what it says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml
from yaml.constructor import SafeConstructor

from thinkingbox.core.jsonio import Keys
from thinkingbox.files.scalars import Unquoted
from thinkingbox.files.validation import MAX_DEPTH

MAX_ALIASED = 50_000_000
"""How much aliases may add to a document: its characters, plus `_WEIGHT` for each value."""
_WEIGHT = 10

_TAG = "tag:yaml.org,2002:"
_TEXT, _MERGE = f"{_TAG}str", f"{_TAG}merge"
_SPELLED = (f"{_TAG}bool", f"{_TAG}int", f"{_TAG}float")
_NO_ANCHOR = "this alias names no anchor that ends above it. Put quotes around text that starts with '*'."
_TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep. Flatten it."
_REWORDED = {
    "undefined alias": _NO_ANCHOR,
    "for the tag": "only plain YAML is read, and this has a tag. Put quotes around text that starts with '!'.",
    "another document": "a second YAML document starts here. Remove the '---'.",
    "for merging": "'<<' takes a mapping or a list of mappings. Check its alias.",
}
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
class Loaded:
    data: Any = None
    warnings: list[tuple[int, str]] = field(default_factory=list)
    lookalikes: list[tuple[Keys, int, str, Any]] = field(default_factory=list)
    """Place, line, text and value of what may have been meant as text, such as `NO`, `01234` and `12:30`."""


def load(text: str, *, unique_keys: bool, spellings: bool) -> Loaded:
    """With `spellings`, numbers and truth values come as `Unquoted`, and keys as text."""
    try:
        constructor = _Constructor(text, unique_keys, spellings)
        if root := _compose(text):
            constructor.check(root, (), root)
            constructor.loaded.data = constructor.construct_document(root)
        return constructor.loaded
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        raise Unreadable(line, "there is a control character here. Remove it.") from None
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None


def line_of(text: str, keys: Sequence[Any]) -> int:
    """The line of the entry at `keys`, or of the nearest entry above it that exists."""
    node = _composed_again(text)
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


class _Shallow:
    """libyaml's composer recurses in C, so deep nesting would kill the process. It calls these around each node."""

    depth = 0

    def descend_resolver(self, parent: Any, index: Any) -> None:
        if self.depth > MAX_DEPTH:
            raise _refusal(parent, _TOO_DEEP)
        self.depth += 1

    def ascend_resolver(self) -> None:
        self.depth -= 1


class _FastLoader(_Shallow, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    # Most of a file's keys and values come again and again, and each is tried against several patterns.
    resolve = staticmethod(lru_cache(4096)(yaml.resolver.Resolver().resolve))


class _LenientLoader(_Shallow, yaml.SafeLoader):
    """Also takes JSON's surrogate pairs and an anchor that is set again, and explains itself better."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)
        if isinstance(event, yaml.ScalarEvent):
            event.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return super().compose_node(parent, index)


def _compose(text: str) -> Any:
    try:
        return yaml.compose(text, _FastLoader)
    except (yaml.YAMLError, UnicodeError):
        return yaml.compose(text, _LenientLoader)


_composed_again = lru_cache(maxsize=1)(_compose)


class _Constructor(SafeConstructor):
    """What it makes goes on as JSON, which has no dates, bytes, sets or tuples."""

    def __init__(self, text: str, unique_keys: bool, spellings: bool) -> None:
        super().__init__()
        self.loaded = Loaded()
        self._unique_keys, self._spellings = unique_keys, spellings
        self._lines = LINE_BREAK.split(text) if _NUMBER_SIGN.search(text) else []
        self._sizes: dict[yaml.Node, tuple[int, int] | None] = {}
        self._aliased = 0

    def check(self, node: Any, keys: Keys, place: yaml.Node) -> tuple[int, int]:
        """The node's weight and height. An alias is a node met again, so `place` stands in for its position."""
        if node in self._sizes:
            if not (size := self._sizes[node]):
                raise _refusal(place, _NO_ANCHOR)
            self._aliased += size[0]
            if self._aliased > MAX_ALIASED:
                raise _refusal(place, f"aliases expand this file by more than {MAX_ALIASED // 10**6} MB. Use fewer.")
        elif isinstance(node, yaml.ScalarNode):
            if not node.style:
                self._check_unquoted(node, keys)
            size = self._sizes[node] = len(node.value) + _WEIGHT, 0
        else:
            self._sizes[node] = None
            if isinstance(node, yaml.MappingNode):
                self._check_keys([key for key, _ in node.value if key.tag != _MERGE])
                parts = [self.check(each, (*keys, pair[0].value), pair[0]) for pair in node.value for each in pair]
            else:
                parts = [self.check(each, (*keys, at), node) for at, each in enumerate(node.value)]
            weights, heights = zip((_WEIGHT, 0), *parts, strict=True)
            size = self._sizes[node] = sum(weights), max(heights) + 1
        if len(keys) + size[1] > MAX_DEPTH:
            raise _refusal(place, _TOO_DEEP)
        return size

    def _check_keys(self, keys: list[Any]) -> None:
        seen = set()
        for key in keys:
            key.tag = _TEXT if self._spellings else key.tag
            if not isinstance(key, yaml.ScalarNode) or isinstance(value := self.construct_object(key), list | dict):
                problem = "a key cannot be a list or a mapping. Put quotes around text that starts with '{' or '['."
                raise _refusal(key, problem)
            if value in seen and self._unique_keys:
                raise _refusal(key, f"`{value}` is given twice. Remove one.")
            if value in seen:
                self._warn(key.start_mark, f"`{value}` is given twice, and this one wins. Remove one.")
            seen.add(value)

    def _check_unquoted(self, node: Any, keys: Keys) -> None:
        text, end = node.value, node.end_mark
        if node.tag in _SPELLED and _LOOKALIKE.fullmatch(text):
            self.loaded.lookalikes.append((keys, end.line, text, self._typed(node)))
        if "\xa0" in text and _PASTED_SPACE.match(text):
            self._warn(node.start_mark, "YAML reads a no-break space as text. Type a plain space.")
        has_comment = end.line < len(self._lines) and _NUMBER_SIGN.match(self._lines[end.line], end.column)
        if has_comment and _WORDS.search(text) and (not text or isinstance(self.construct_object(node), str)):
            # As in `Cancel order #17`. The comment is not quoted, since it may be an old key.
            self._warn(end, "YAML drops the rest of the line from the # on. If it is text, put the value in quotes.")

    def _warn(self, place: yaml.Mark, problem: str) -> None:
        self.loaded.warnings.append((place.line, problem))

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        """Text, which most nodes are, needs none of the bookkeeping for aliases."""
        is_text = node.tag == _TEXT and type(node) is yaml.ScalarNode
        return node.value if is_text else super().construct_object(node, deep)

    def _typed(self, node: Any) -> Any:
        name = node.tag.removeprefix(_TAG)
        try:
            value = SafeConstructor.yaml_constructors[node.tag](self, node)
            return value.decode() if name == "binary" else value
        except (ValueError, LookupError, OverflowError, yaml.YAMLError):
            advice = "Only UTF-8 text can be sent, so remove `!!binary`." if name == "binary" else "Put it in quotes."
            raise _refusal(node, f"this cannot be read as {name}. {advice}") from None

    def _spelled(self, node: Any) -> Any:
        value = self._typed(node)
        return Unquoted(node.value, value) if self._spellings and not node.style else value

    def _pairs(self, node: Any) -> list[Any]:
        pairs, *_ = self.construct_yaml_pairs(node)
        return [list(pair) for pair in pairs]

    yaml_constructors = SafeConstructor.yaml_constructors | {
        **dict.fromkeys([_MERGE, f"{_TAG}timestamp", f"{_TAG}value"], SafeConstructor.construct_yaml_str),
        **dict.fromkeys(_SPELLED, _spelled),
        **dict.fromkeys([f"{_TAG}omap", f"{_TAG}pairs"], _pairs),
        f"{_TAG}binary": _typed,
        f"{_TAG}set": lambda self, node: list(self.construct_mapping(node)),
    }


def _refusal(node: yaml.Node, problem: str) -> Unreadable:
    return Unreadable(node.start_mark.line, problem)


def _explain(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    # Not `str(error)`, which quotes the line: it may hold a key.
    problem = error.problem or "it cannot be parsed"
    mark = error.problem_mark
    if "end of stream" in problem or "stream end" in problem or "could not find expected" in problem:
        mark = error.context_mark or mark
    line = mark.line if mark else 0
    if reworded := next((ours for theirs, ours in _REWORDED.items() if theirs in problem), None):
        return Unreadable(line, reworded)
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
