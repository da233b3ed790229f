"""Making up stand-ins. None is drawn from what it replaces, so none can be traced back by trying likely values."""

import itertools
import random
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta

from thinkingbox.authoring.incidents.vocabulary import folded

_ACCENTED = str.maketrans("aeiouy", "áéíóúý")
_DAYS = ("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%B %-d, %Y", "%B %-d %Y", "%b %-d, %Y")
_DAYS_FIRST = ("%-d %B %Y", "%-d %b %Y", "%Y%m%d", "%d %B %Y", "%d %b %Y")


class StandIns:
    def __init__(self) -> None:
        self.taken: set[str] = set()
        """The source's own words, and the stand-ins so far."""
        self.words: dict[str, str] = {}
        self._blobs: dict[bytes, bytes] = {}
        self._random, self._unused = random.Random(0), _made_up_words()

    def word(self, key: str) -> str:
        if key not in self.words:
            self.words[key] = next(word for word in self._unused if word not in self.taken)
        return self.words[key]

    def blob(self, data: bytes) -> bytes:
        return self._blobs.setdefault(data, self._random.randbytes(min(len(data), 32)))

    def birthdays(self, value: str) -> dict[str, str]:
        """Its usual spellings, each to that of another day of the year, so that an age stays about the same."""
        plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b| of\b|(?<=[a-z])\.", "", value)
        if day := _day_in(plain) or _day_in(f"{plain} 1904"):
            new = date(day.year, 1, 1) + timedelta((day.timetuple().tm_yday + self._random.randrange(20, 340)) % 365)
            own = {value: new.strftime("%B %-d, %Y" if str(day.year) in value else "%B %-d")}
            usual = {day.strftime(form): new.strftime(form) for form in reversed(_DAYS + _DAYS_FIRST)}
            return own | usual if re.search("[A-Za-z]{3}", value) else usual
        if found := re.match(r"\d\d?([./-])\d\d?\1(\d{4})", value):
            month = f"{self._random.randrange(1, 13):02}"
            return {found[0]: found[1].join([month, month, found[2]])}
        return {}

    def code(self, key: str, *, is_ip: bool) -> str:
        """A card's number and an IBAN keep their check digits right, and an IP address stays in range."""
        if re.fullmatch(r"[a-z]{2}\d\d[a-z\d]{11,30}", key):
            rest = self.scrambled(key[4:])
            return f"{key[:2]}{98 - int(''.join(str(int(c, 36)) for c in f'{rest}{key[:2]}00')) % 97:02}{rest}"
        if re.fullmatch(r"[0-9]{15,16}", key):
            start = key[0] + self.scrambled(key[1:-1])
            total = sum(sum(divmod(int(digit) * (2 - at % 2), 10)) for at, digit in enumerate(reversed(start)))
            return f"{start}{-total % 10}"
        return self.scrambled(key, "12" if is_ip else "")

    def scrambled(self, text: str, digits: str = "") -> str:
        """Of the same shape."""
        letters = "abcdef" if re.fullmatch(r"[0-9a-fA-F-]{16,}", text) else string.ascii_lowercase

        def drawn(old: str) -> str:
            new = self._random.choice((digits or string.digits[1:]) if old.isdigit() else letters)
            return old if not old.isalnum() else new.upper() if old.isupper() else new

        for _ in range(100):
            if (new := "".join(map(drawn, text))) != text and new not in self.taken:
                break
        self.taken.add(new)
        return new


def _day_in(value: str) -> date | None:
    """Unless its day and month could be either way round."""
    with suppress(ValueError):
        return date.fromisoformat(value[:10])
    for form in (each.replace("%-", "%") for each in _DAYS + _DAYS_FIRST if "%b" in each.lower()):
        with suppress(ValueError):
            return datetime.strptime(value, form).date()
    return None


def spelt_like(old: str, new: str) -> str:
    if old.lower() != folded(old) and folded(old).isascii():
        new = re.sub("[aeiouy]", lambda found: found[0].translate(_ACCENTED), new, count=1)
    return (
        new.upper()
        if old.isupper() and len(old) > 1
        else new
        if old[0].islower() or old[0].isdigit()
        else new.capitalize()
    )


def _made_up_words() -> Iterator[str]:
    """Real names could be those of other people in the source."""
    starts = "bel cor dav fen gal hal jor kel lom mav nev pel rov tav vor zan"
    ends = "ith uk usk ek ora iel une ast ix orn ett uin ald ova yn esh"
    for length in itertools.count():
        middles = map("".join, itertools.product(["an", "er", "il", "od", "um"], repeat=length))
        words = list(map("".join, itertools.product(starts.split(), middles, ends.split())))
        random.Random(0).shuffle(words)
        yield from words
