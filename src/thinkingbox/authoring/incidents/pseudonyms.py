"""Replacing the details that have been learnt.

A detail has one stand-in wherever it is and however it is spelt, and two details never share one. A stand-in follows
the spelling's capitals, accents and separators, so what matched still matches and what did not still does not.
"""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from thinkingbox.authoring.incidents.birthdays import split_birthdays
from thinkingbox.authoring.incidents.details import NUMERIC, Details, Kinds, field_kinds
from thinkingbox.authoring.incidents.mentions import parsed
from thinkingbox.authoring.incidents.personal import EMAIL, Kind, capitalised, owner_within
from thinkingbox.authoring.incidents.stand_ins import spelt_like
from thinkingbox.authoring.incidents.vocabulary import DIGITS, GENERIC, NOBODY, TOKEN, folded, unescaped
from thinkingbox.core.secrets import mask_passwords

_LAST_FOUR = re.compile(r"(?i)((?:end(?:s|ing)(?: in| with)?|last (?:four|4)[a-z :]{0,16}|[*•]{2,}-?) ?)(\d{4})\b")
_DEGREES = r"\d{1,3}\.\d{3,}"
_POSITION = re.compile(
    rf"(?<![\w.$])(?=\d+\.\d{{4}}){_DEGREES}(?:°? ?[NS])?(?:, ?| |%2C)-?{_DEGREES}"
    rf"|(?i:\b(?:lat|latitude|lng|lon|longitude))\W{{1,4}}{_DEGREES}"
)
_IN_A_NUMBER = re.compile(r"\d[-.:/,]")
_ENDINGS = {"s", "es", "ens", "em", "owi", "ovi", "а", "у", "е", "ом", "ым"}
_ASKS = re.compile(r" (I|you|we|it|he|she|they|the|this|that|my|your|\d+)\b")


class Pseudonyms:
    def __init__(self, known: Details) -> None:
        """All must be learnt before anything is replaced."""
        self._known = known
        self.replaced: set[str] = set()

    def blob(self, data: bytes) -> bytes:
        return self._known.stand_ins.blob(data)

    def apply(self, value: Any, kind: Kind | None = None, under: str = "", kinds: Kinds | None = None) -> Any:
        if isinstance(value, dict):
            inners = field_kinds(value, kind, under, kinds)
            named = zip(value.items(), inners, strict=True)
            fields = {key: self.apply(item, inner, owner_within(under, key)) for (key, item), inner in named}
            for each in split_birthdays(value, inners):
                if moved := each.moved(self._known.exact):
                    fields |= moved
                    self.replaced.add(each.born.isoformat())
            return {self._key(key) if kinds is None else key: item for key, item in fields.items()}
        if isinstance(value, list):
            return [self.apply(item, kind, under) for item in value]
        if kind == "position" and not self._known.keep_personal and re.fullmatch(r"-?\d+\.\d+", str(value)):
            return type(value)(float(round(float(value))))
        if type(value) in (int, float) and kind in NUMERIC:
            with suppress(ValueError):
                return type(value)(self.text(str(value).removesuffix(".0"), is_detail=True))
        if not isinstance(value, str):
            return value
        if (inner := parsed(value)) is not None:
            return value if (new := self.apply(inner, kind, under)) == inner else json.dumps(new, ensure_ascii=False)
        return value if not kind and value in self._known.literals else self.text(value, is_detail=bool(kind))

    def _key(self, key: str) -> str:
        return key if folded(key) in self._known.ordinary else self.text(key)

    def text(self, text: str, *, is_detail: bool = False) -> str:
        plain = unescaped(text)
        is_detail = is_detail or (plain in self._known.whole and plain not in self._known.numbers)
        new = self._secrets.sub(self._noting(lambda found: self._known.exact[found[0]]), plain)
        if not self._known.keep_personal:
            pieces = re.split(f"({EMAIL.pattern})", new)
            new = "".join(self._email(p) if at % 2 else self._prose(p, is_detail) for at, p in enumerate(pieces))
        return mask_passwords(text if new == plain else new)

    def _noting(self, replace: Callable[[re.Match[str]], str]) -> Callable[[re.Match[str]], str]:
        def noted(found: re.Match[str]) -> str:
            if (new := replace(found)) != found[0]:
                self.replaced.add(folded(found[0]))
            return new

        return noted

    @cached_property
    def _secrets(self) -> re.Pattern[str]:
        """A short one counts only as a word of its own."""
        spelt = [
            re.escape(each) if len(each) > 11 else rf"(?<![^\W_])(?<!\d[-.:/]){re.escape(each)}(?![^\W_T]|[-.:/]\d)"
            for each in sorted(self._known.exact, key=len, reverse=True)
        ]
        return re.compile("|".join(spelt) or "(?!)")

    @cached_property
    def _starts(self) -> set[str]:
        return {key[:end] for key in [*self._known.phrases, *self._known.codes] for end in range(1, len(key) + 1)}

    def _word_for(self, key: str) -> str:
        self.replaced.add(key)
        return self._known.stand_ins.word(key)

    def _email(self, address: str) -> str:
        """Those of one domain still share one."""
        if folded(address) in self._known.public:
            return address
        mailbox, at, domain = re.split("(@|%40)", address, maxsplit=1)
        name = TOKEN.sub(
            lambda word: word[0] if (key := folded(word[0])) in NOBODY else spelt_like(word[0], self._word_for(key)),
            mailbox,
        )
        return f"{name}{at}{spelt_like(domain, self._word_for(f'@{folded(domain)}') + '.example.com')}"

    def _prose(self, text: str, is_detail: bool) -> str:
        text = _POSITION.sub(
            self._noting(lambda found: re.sub(_DEGREES, lambda n: f"{float(n[0]):.0f}.0", found[0])), text
        )
        text = _LAST_FOUR.sub(self._last_four, text)
        text = DIGITS.sub(self._noting(self._phone), text)
        tokens = [each for each in TOKEN.finditer(text) if each[0][0] not in "\\%"]
        keys = [folded(each[0]) for each in tokens]
        result, end, at = [], 0, 0
        while at < len(tokens):
            count, new = self._phrase_at(text, tokens, keys, at, is_detail)
            if not count:
                count, new = 1, self._name_at(text, tokens, keys, at, is_detail)
            if new:
                result += [text[end : tokens[at].start()], new]
                end = tokens[at + count - 1].end()
            at += count
        return "".join([*result, text[end:]])

    def _phone(self, found: re.Match[str]) -> str:
        """Its last seven digits. Its country and area stay."""
        digits = re.sub(r"\D", "", found[0])
        new = digits
        for at in range(len(digits) - 6):
            if digits[at : at + 7] in self._known.phones:
                new = new[:at] + self._known.phones[digits[at : at + 7]] + new[at + 7 :]
        supply = iter(new)
        return re.sub(r"\d", lambda _: next(supply), found[0])

    def _last_four(self, found: re.Match[str]) -> str:
        known = (new for old, new in (self._known.codes | self._known.phones).items() if old.endswith(found[2]))
        return found[0] if found[2] in self._known.codes else found[1] + next(known, found[2])[-4:]

    def _phrase_at(
        self, text: str, tokens: list[re.Match[str]], keys: list[str], at: int, is_detail: bool
    ) -> tuple[int, str]:
        """How many tokens the longest one has, and its stand-in."""
        key, best, start = "", ("", at), tokens[at].start()
        for last in range(at, len(tokens)):
            if (key := key + keys[last]) not in self._starts:
                break
            if last > at and tokens[last].start() - tokens[last - 1].end() > 3:
                break
            end = tokens[last].end()
            if key in self._known.codes:
                is_other_number = key in self._known.numbers or len(key) < 4 or re.fullmatch(r"(19|20)\d\d", key)
                is_inside = _IN_A_NUMBER.fullmatch(text, max(start - 2, 0), start) or re.match(
                    r"[.:/,]\d", text[end : end + 2]
                )
                is_in_a_word = text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum()
                is_found = is_detail or not (is_other_number or is_inside or (is_in_a_word and len(key) < 8))
            elif key in self._known.phrases and last == at and key in self._known.ordinary:
                beside = [*keys[max(at - 1, 0) : at], *keys[at + 1 : at + 2]]
                is_found = is_detail or any(each in GENERIC for each in beside)
            else:
                is_found = key in self._known.phrases and last - at < self._known.phrases[key]
            best = (key, last + 1) if is_found else best
        if not (key := best[0]):
            return 0, ""
        old = text[start : tokens[best[1] - 1].end()]
        if key not in self._known.codes:
            return best[1] - at, spelt_like(old, self._word_for(key))
        self.replaced.add(key)
        supply = iter(self._known.codes[key])
        return best[1] - at, re.sub(
            r"[^\W_]", lambda c: next(supply, "x").upper() if c[0].isupper() else next(supply, "x"), old
        )

    def _name_at(self, text: str, tokens: list[re.Match[str]], keys: list[str], at: int, is_detail: bool) -> str:
        old, key = tokens[at][0], keys[at]
        if key in (likely := self._known.likely_names):
            is_in_full = not likely.isdisjoint([*keys[max(at - 1, 0) : at], *keys[at + 1 : at + 2]])
            if not old.islower() or is_in_full or self._known.strangers.is_somebody(key):
                return spelt_like(old, self._word_for(key))
        if key not in self._known.names:
            return self._joined(old, key)
        if not is_detail and (key in self._known.ordinary or key in NOBODY or len(key) < 3):
            beside = {*keys[max(at - 1, 0) : at], *keys[at + 1 : at + 2]} - NOBODY
            is_in_full = any(each in self._known.names for each in beside)
            is_verb = key in ("will", "may", "mark", "bill", "grant") and _ASKS.match(text, tokens[at].end())
            if (old.islower() or not is_in_full) if key in NOBODY else (not is_in_full and (old.islower() or is_verb)):
                return ""
        # Not a piece of a key such as `9f3ed4`.
        around = text[max(tokens[at].start() - 1, 0) : tokens[at].end() + 1]
        if not is_detail and re.fullmatch(r"[a-f]+", key) and re.search(r"\d", around):
            return ""
        return spelt_like(old, self._word_for(key))

    def _joined(self, old: str, key: str) -> str:
        """As in `AdaLovelace`, `alovelace` and `Lovelaces`."""
        for cut in range(1, len(key)) if 5 < len(key) < 40 and key not in self._known.ordinary else ():
            parts = key[:cut], key[cut:]
            known = [part in self._known.names for part in parts]
            rest = parts[1] if cut == 1 else parts[0] if len(parts[1]) == 1 and old[-1].isupper() else ""
            has_initial = rest in self._known.names and rest not in self._known.ordinary
            is_inflected = cut > 4 and known[0] and parts[1] in _ENDINGS and parts[0] not in self._known.ordinary
            if (all(known) and not NOBODY.intersection(parts)) or has_initial or is_inflected:
                pieces = zip((old[:cut], old[cut:]), parts, known, strict=True)
                return "".join(spelt_like(o, self._word_for(p)) if is_known else o for o, p, is_known in pieces)
        return ""

    def unexplained(self, texts: Iterable[str]) -> list[str]:
        """The capitalised words inside the sentences of these texts, once replaced, that could still be names."""
        known = {*NOBODY, *GENERIC, *self._known.ordinary, *self._known.stand_ins.words.values()}
        inside = (re.sub(r"(^|[.!?:\n])\W*\w+", " ", text) for text in texts)
        words = (word for text in inside for run in capitalised(text) for word in run.split())
        return list(dict.fromkeys(word for word in words if folded(word) not in known and not word.isupper()))


def without_secrets(script: str) -> str:
    """A schema may hold one, in a function or for a foreign server. Its long names only look like one."""
    known = Details(keep_personal=True)
    for quoted in re.findall(r"(?i)(?:password )?'[^'\n]{6,}'", script):
        known.learn_text(quoted)
    return Pseudonyms(known).text(script)
