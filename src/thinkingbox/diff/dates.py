"""Dates as applications write them for people: in English, or in digits in either order."""

import re
from contextlib import suppress
from datetime import date

_MONTHS = "January February March April May June July August September October November December"
MONTH = "(?:Sept|" + "|".join(f"{each[:3]}(?:{each[3:]})?" for each in _MONTHS.split()) + r")\b"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:(?:s|nes|rs|ur)?day)?\b\.?,? "
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    rf"(?<![^\W_])(?:{_WEEKDAY})?(?:{MONTH}\.?  ?{_DAY}(?:,? \d{{4}})?|{_DAY}[ -](?:of )?{MONTH}(?:\.?,?[ -]\d{{4}})?"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|20\d\d[01]\d[0-3]\d)(?![^\W_])"
)


def month_in(text: str) -> int | None:
    found = re.search(MONTH, text, re.IGNORECASE)
    return [each[:3] for each in _MONTHS.split()].index(found[0][:3].title()) + 1 if found else None


def days_in(text: str, year: int) -> list[date]:
    """Each day that the whole text may be. One with no year is in or beside this `year`."""
    if len(text) > 50 or not re.fullmatch(DATE, text, re.IGNORECASE):
        return []
    numbers = re.findall(r"\d+", f"{text[:4]} {text[4:6]} {text[6:]}" if text.isdecimal() else text)
    first, *rest = map(int, numbers)
    if month := month_in(text):
        readings = [(each, month, first) for each in rest or (year, year + 1, year - 1)]
    elif len(numbers[0]) == 4:
        readings = [(first, rest[0], rest[1])]
    else:
        whole = rest[1] + 2000 * (rest[1] < 100)
        readings = [(whole, first, rest[0]), (whole, rest[0], first)]
    days = []
    for reading in readings:
        with suppress(ValueError):
            days.append(date(*reading))
    return days
