"""Amounts, dates and lists as people write them, whatever the machine's locale."""

from collections.abc import Sequence
from datetime import date

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def money(cents: int) -> str:
    return f"${cents // 100:,}" + (f".{cents % 100:02d}" if cents % 100 else "")


def weekday(when: date) -> str:
    return _WEEKDAYS.split()[when.weekday()]


def day(when: date) -> str:
    return f"{_MONTHS.split()[when.month - 1]} {when.day}, {when.year}"


def listed(items: Sequence[str], joint: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {joint} {items[-1]}"
