"""A request without what varies between trials, and a reply carried over from one trial's values to another's.

Ids, ports and temporary paths are numbered in the order they appear, so a request that has the same one twice differs
from one that has two. Whatever the task itself says is taken literally.
"""

import hashlib
import json
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.clock import real_time
from thinkingbox.models.cache import times
from thinkingbox.models.cache.parts import Part, Parts

_START = r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt])|(?<=%2F))"
_END = r"(?![0-9A-Za-z])"
_HEX = "[0-9a-fA-F]"
_RANDOM = "|".join(
    [
        rf"{_HEX}{{8}}-{_HEX}{{4}}-[1467]{_HEX}{{3}}-[89abAB]{_HEX}{{3}}-{_HEX}{{12}}",
        # Not as long as a SHA digest, which stands for content, nor an id of something that the provider keeps.
        r"(?<!resp_)(?<!conv_)(?<!pmpt_)(?<!file[-_])(?<!vs_)(?=\d*[a-f])(?:Tb-1)?(?:[0-9a-f]{12,33}|[0-9a-f]{48})",
        r"0[1-7](?=\d*[A-Z])[0-9A-HJKMNP-TV-Z]{24}",
    ]
)
_BEFORE_A_PORT = ("127.0.0.1:", "localhost:", "[::1]:", "port ", "port=", "port: ", 'port\\": ', 'port\\":')
# Not after the end of a longer word, such as `report` or `transport`.
_AFTER = (rf"(?<={_START}{re.escape(each)})" for each in _BEFORE_A_PORT)
_PORT = rf"(?=[2-6]\d{{4}})(?:{'|'.join(_AFTER)})\d{{5}}"
_SAID = ("choices", "output", "content", "messages")
_LISTS = ("messages", "input")
_STRING = re.compile(r'"(?:[^"\\]+|\\.)*+"')


@cache
def _pattern() -> re.Pattern[str]:
    folder = re.escape(json.dumps(f"{tempfile.gettempdir()}/", ensure_ascii=False)[1:-1])
    ours = r"tb(?:_world)?(?:_[0-9a-f]{8,})+"
    path = rf"{folder}(?:{ours}|tmp[a-z0-9_]{{8}}|pytest-of-[\w.-]+/pytest-\d+(?:/popen-gw\d+)?)|{ours}"
    return re.compile(
        rf"{_START}(?:(?:(?P<path>{path})|(?P<id>{_RANDOM})|(?P<port>{_PORT})){_END}|(?P<time>{times.PATTERN}))"
    )


def varying_in(text: str) -> Iterator[re.Match[str]]:
    return _pattern().finditer(text)


def digest(value: Any, length: int = 24) -> str:
    return hashlib.sha256(jsonio.dumps(value)).hexdigest()[:length]


class Request:
    def __init__(self, body: Json, literal: Collection[str], began: float) -> None:
        self.times: list[times.Time] = []
        self._numbers: dict[str, int] = {}
        self._ids: dict[str, int] = {}
        self._literal, self._began, self._now = literal, began, real_time()
        parts = {
            name: [self._masked(each) for each in (value if name in _LISTS and isinstance(value, list) else [value])]
            for name, value in sorted(body.items())
        }
        self._parts = Parts(self._ids)
        for texts in parts.values():
            texts[:] = [self._parts.replaced(text, lambda part, _: f"\0part {tuple(part)}\0") for text in texts]
        self.key = digest([parts, body.get("model")])
        self.outline = {name: " ".join(digest(each, 4) for each in texts) for name, texts in parts.items()}
        """Enough to tell where another request differs, and none of its words."""

    def _masked(self, value: Any) -> str:
        def mask(found: re.Match[str]) -> str:
            if found[0] in self._literal:
                return found[0]
            if found["time"]:
                self.times.append(times.seen(found[0], self._began, self._now))
                return "\0time\0"
            number = self._numbers.setdefault(found[0], len(self._numbers))
            if found["id"]:
                self._ids[found[0]] = number
            return f"\0{found.lastgroup} {number}\0"

        return _pattern().sub(mask, jsonio.dumps(value).decode())

    def fixed_times(self, moving: Collection[int]) -> str:
        return digest([each.text for n, each in enumerate(self.times) if n not in moving], 12)

    @property
    def past_times(self) -> str:
        """A deadline that has since passed makes it another request."""
        return digest([each.is_past for each in self.times], 12)

    def echoes_in(self, reply: Json) -> tuple[Json, dict[str, int]]:
        """The reply with a stand-in for each varying value or part of an id that it repeats, and each one's number."""
        echoes: dict[str, int] = {}
        stand_ins: dict[str, str] = {}
        text = jsonio.dumps(reply).decode()
        for value, number in self._numbers.items():
            if value in text:
                # A port may be a JSON number.
                stand_ins[value] = value if value.isdigit() else f"{{tb:{number}}}"
                echoes[stand_ins[value]] = number

        def stand_in(part: Part, word: str, only: str = "") -> str:
            name = f"{{tb:{part.number}:{part.start}:{part.size}:{'-' * part.has_hyphens}{'U' * word.isupper()}{only}}}"
            echoes[name] = part.number
            return name

        def with_stand_ins(found: re.Match[str]) -> str:
            return self._parts.replaced(found[0], stand_in, lambda part, word: stand_in(part, word, f"={word}"))

        text = jsonio.dumps(_replaced(reply, stand_ins)).decode()
        return jsonio.loads(_STRING.sub(with_stand_ins, text)), echoes

    def refitted(self, reply: Json, echoes: Mapping[str, int], moves: list[tuple[str, str]]) -> Json | None:
        """A recorded reply, as it would be to this request. None if it cannot be brought up to date."""
        if moves:
            unmoved = {*self._literal, *({each.text for each in self.times} - {new for _, new in moves})}
            said = jsonio.dumps({name: reply[name] for name in _SAID if name in reply}).decode()
            stated = {found[0] for found in varying_in(said) if found["time"]}
            now = {text: times.moved_on(text, moves) for text in stated - unmoved}
            if None in now.values() or any(old in stated & unmoved for old, _ in moves):
                return None
            reply = reply | jsonio.loads(_pattern().sub(lambda found: now.get(found[0]) or found[0], said))
        values = list(self._numbers)
        echoed = {stand_in: new for stand_in, number in echoes.items() if (new := _echo(stand_in, values[number]))}
        return _replaced(reply, echoed) if len(echoed) == len(echoes) else None


def _echo(stand_in: str, value: str) -> str | None:
    """None if a word that only may have been a part of the id is no longer one."""
    if not (found := re.fullmatch(r"\{tb:(\d+):(-?\d+):(\d+):(-?)(U?)(?:=(\w+))?\}", stand_in)):
        return value
    part = Part(int(found[1]), int(found[2]), int(found[3]), bool(found[4])).of(value)
    if found[6]:
        return found[6] if found[6].lower() == part.lower() else None
    return part.upper() if found[5] else part


def _replaced(reply: Json, changes: Mapping[str, str]) -> Json:
    if not changes:
        return reply
    longest_first = sorted(changes, key=len, reverse=True)
    whole = (rf"(?<!\d){re.escape(each)}(?!\d)" if each.isdigit() else re.escape(each) for each in longest_first)
    replaced: Json = jsonio.loads(
        re.sub("|".join(whole), lambda found: changes[found[0]], jsonio.dumps(reply).decode())
    )
    return replaced
