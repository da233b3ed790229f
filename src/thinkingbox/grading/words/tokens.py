"""English text as tokens, in which every spelling of one amount or date is the same."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from thinkingbox.diff.dates import MONTH, month_in

Day = tuple[int | None, int, int]
"""Year, if it was given; month; day."""


class Token(NamedTuple):
    kind: Literal["word", "code", "number", "date", "mark", "stop"]
    """A `code` is an id, a time, a phone number or an address. A `stop` ends a sentence."""
    text: str
    """In lower case. For a number, its currency, `%` or nothing."""
    start: int
    end: int
    value: Decimal | None = None
    days: tuple[Day, ...] = ()
    """Each day that it may be."""

    @property
    def is_money(self) -> bool:
        return self.kind == "number" and self.text not in ("", "%")


_CURRENCIES = {
    name: names.split()[0]
    for names in ("$ us$ usd dollar dollars buck bucks", "€ eur euro euros", "£ gbp", "¥ jpy yen", "₹ inr rupee rupees")
    for name in names.split()
} | {name: name for name in ("cad", "aud", "chf")}
_UNITS = _CURRENCIES | {"%": "%", "percent": "%"}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMERALS = {name: at for at, name in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())} | {
    name: 10 * at
    for at, name in enumerate(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 2)
}
_SCALES = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_SHORT = {"n't": "not", "'ve": "have", "'ll": "will", "'m": "am", "'re": "are", "'d": "would", "'s": "'s"}
_WHOLE = {"cannot": "can not", "can't": "can not", "won't": "will not", "canceled": "cancelled"}
_TITLES = {"mr", "mrs", "ms", "dr", "st", "approx", "e", "g", "vs"}

_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)(?:(?:s|nes|rs|ur)?day)?\b\.?,? )?(?:the )?"
_ENDS = r"(?![^\W_]|[.,:/]\d)"
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
_LETTER = rf"[^\W\d_{_UNSPACED}]"
_PART = rf"[^\W_{_UNSPACED}]"
_TOKEN = rf"""(?P<address>(?<![\w.+-])[a-z0-9][\w.+-]{{0,63}}@[\w-]+(?:\.[a-z0-9-]+)+)
    |(?P<named>(?:{_WEEKDAY.replace(" ", "[ ]")})(?:
        {MONTH}\.?[ ](?:the[ ])?(?P<day>{_DAY})(?:(?:[ ]?-[ ]?|[ ]to[ ])(?P<until>{_DAY}))?
        |(?:(?P<since>{_DAY})(?:[ ]?-[ ]?|[ ]to[ ]))?(?P<day_first>{_DAY})[ -](?:of[ ])?(?!(?-i:may)[ ][a-z]){MONTH}
      )(?:\.?,?[ -](?P<year>{_YEAR}))?{_ENDS})
    |(?P<iso>{_YEAR}[-/.]\d\d?[-/.]\d\d?)(?:T(?=\d)|{_ENDS})
    |(?P<digits>\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?(?:/\d\d)?){_ENDS}
    |(?:\+?1[ .-])?(?P<phone>(?:\(\d{{3}}\)[ ]?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}){_ENDS}
    |(?P<time>\d\d?:\d\d(?::\d\d)?)
    |(?P<unit>US\$|[$€£¥₹%]|(?:usd|eur|gbp)(?=\d))
    |(?P<number>\d{{1,3}}(?:(?:,\d{{3}}){{1,6}}(?:\.\d{{1,9}})?|(?:\.\d{{3}}){{1,6}},\d\d|(?:[ ]\d{{3}}){{1,6}}[.,]\d\d)
        |\d{{1,18}}(?:\.\d{{1,9}}|,\d\d)?)(?P<thousands>k)?(?:(?=usd|eur|gbp)|(?!{_PART}|\.\d|-\d{{3}}))
    |(?P<code>(?:{_LETTER}{{1,12}}[-_]){{0,3}}{_LETTER}{{0,40}}\d{_PART}*(?:[-_.]{_LETTER}{{0,40}}\d{_PART}*)*)
    |(?P<word>{_LETTER}+(?:'{_LETTER}+)?|[{_UNSPACED}])
    |(?P<stop>[.!?]{{1,9}}(?=[\s"')*_]|$)|[\n。])
    |(?P<mark>[,;:()"|—]|(?<=[ ])-+(?=[ ])|--)"""
"""Compiled on first use, since most tasks declare no words."""
_LOOKALIKES = {"’": "'", "‘": "'", "“": '"', "”": '"', "–": "-", "‐": "-", "‑": "-", "−": "-", "\t": " "}


def cleaned(text: str) -> str:
    """Without invisible characters, emphasis or runs of spaces, and with one form of each character."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKC", text)
        text = "".join(_LOOKALIKES.get(each, each) for each in letters if unicodedata.category(each) != "Cf")
    return re.sub(r"[ \t]+", " ", re.sub(r"[*`\\]", "", text))


def words_of(name: str) -> list[str]:
    """As of `getOrder` or `get_order`."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def tokens_of(text: str) -> list[Token]:
    """Of text that has been `cleaned`."""
    found: list[Token] = []
    for token in _with_numerals(list(_scanned(text))):
        last = found[-1] if found else None
        if last and last.kind == "word" and token.text == "." and last.text in _TITLES:
            continue
        if last and (joined := _joined(last, token)):
            found[-1] = joined
            if len(found) > 2 and token.text in ("cent", "cents") and found[-2].text == "and" and found[-3].is_money:
                whole = found[-3]
                found[-3:] = [whole._replace(value=(whole.value or 0) + (joined.value or Decimal()), end=token.end)]
        else:
            found.append(token)
    return found


def sentences_of(tokens: list[Token]) -> Iterator[list[Token]]:
    """Each with its stop, if it has one."""
    start = 0
    for at, token in enumerate(tokens):
        if token.kind == "stop" or at == len(tokens) - 1:
            if tokens[start].kind != "stop":
                yield tokens[start : at + 1]
            start = at + 1


@lru_cache(4096)
def singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us")):
        return word
    return re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|s$", "", re.sub("ies$", "y", word))


def _scanned(text: str) -> Iterator[Token]:
    for found in re.finditer(_TOKEN, text, re.VERBOSE | re.IGNORECASE):
        written, span = found[0].casefold(), found.span()
        if found["word"]:
            yield from (Token("word", each, *span) for each in _expanded(written))
        elif found["stop"] or found["mark"]:
            yield Token("stop" if found["stop"] else "mark", "?" if "?" in written else written[0], *span)
        elif found["unit"]:
            yield Token("word", written, *span)
        elif found["number"]:
            yield Token("number", "", *span, _value(found["number"]) * (1000 if found["thousands"] else 1))
        elif found["named"]:
            year, month = int(found["year"]) if found["year"] else None, month_in(written) or 0
            for day in filter(None, found.group("since", "day", "day_first", "until")):
                yield Token("date", "", *span, days=((year, month, int(day.lower().rstrip("stndrh"))),))
        elif found["iso"] or found["digits"]:
            yield Token("date", "", *span, days=_days(*map(int, re.findall(r"\d+", written))))
        else:
            yield Token("code", re.sub(r"\D", "", found["phone"]) if found["phone"] else written, *span)


def _expanded(word: str) -> list[str]:
    if word in _WHOLE:
        return _WHOLE[word].split()
    ending = next((each for each in _SHORT if word.endswith(each)), None) if "'" in word else None
    return [word.removesuffix(ending), _SHORT[ending]] if ending else [word]


def _value(digits: str) -> Decimal:
    if re.search(r",\d\d$", digits):
        digits = digits.replace(".", "").replace(",", ".")
    return Decimal(re.sub("[, ]", "", digits))


def _days(first: int, second: int, third: int | None = None) -> tuple[Day, ...]:
    if first > 999:
        return ((first, second, third or 0),)
    year = third if third is None or third > 99 else 2000 + third
    return (year, first, second), (year, second, first)


def _with_numerals(tokens: list[Token]) -> Iterator[Token]:
    """`five hundred and twenty` is one number, and so is `5 million`."""
    at = 0
    while at < len(tokens):
        first = tokens[at]
        at += 1
        if first.kind != "number" and not (first.kind == "word" and first.text in _NUMERALS):
            yield first
            continue
        total, part, last = Decimal(), Decimal(_NUMERALS[first.text]) if first.value is None else first.value, first
        while at < len(tokens) and total + part < 10**12:
            joins = tokens[at].text == "and" and last.text in _SCALES and at + 1 < len(tokens)
            word = tokens[at + joins].text
            if word in _SCALES:
                total, part = (total, part * 100) if word == "hundred" else (total + part * _SCALES[word], Decimal())
            elif word in _NUMERALS and (
                last.text in _SCALES or _NUMERALS.get(last.text, 0) >= 20 > 2 * _NUMERALS[word]
            ):
                part += _NUMERALS[word]
            else:
                break
            last, at = tokens[at + joins], at + joins + 1
        yield Token("number", "", first.start, last.end, total + part)


def _joined(one: Token, other: Token) -> Token | None:
    """A number and its unit."""
    if other.kind == "number" and one.kind == "word" and one.text in _CURRENCIES and len(one.text) < 4:
        return other._replace(text=_CURRENCIES[one.text], start=one.start)
    if one.kind != "number" or other.kind != "word" or other.start > one.end + 1:
        return None
    if other.text in ("cent", "cents") and not one.text:
        return one._replace(text="$", value=(one.value or Decimal()) / 100, end=other.end)
    is_of_the_next = len(other.text) == 1 and other.text in "$£¥₹" and (one.text or other.start > one.end)
    if other.text in _UNITS and not is_of_the_next and one.text in ("", "$", _UNITS[other.text]):
        return one._replace(text=_UNITS[other.text], end=other.end)
    return None
