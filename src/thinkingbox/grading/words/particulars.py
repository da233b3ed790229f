"""Whether the ids, names, dates and counts of a claim are those of its rows. Each rule is silent when in doubt."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from thinkingbox.core.jsonio import Json
from thinkingbox.grading.words.evidence import holds_money
from thinkingbox.grading.words.nouns import details_in, head_of
from thinkingbox.grading.words.records import Record, Records, id_of, records_of
from thinkingbox.grading.words.statements import Statement
from thinkingbox.grading.words.tokens import Day, singular

_DAY = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_WORD = re.compile(r"[^\W_]+")


class Particulars:
    def __init__(
        self, rows: Sequence[Json], earlier: Sequence[Record], changes: Sequence[Json], shown: Records
    ) -> None:
        self._rows, self._earlier, self._changes, self._shown = rows, earlier, changes, shown
        self._own = [*records_of(rows), *earlier]

    def wrong_in(self, statement: Statement) -> str | None:
        """What the statement gives that the rows do not hold."""
        if self._has_another_id(statement) or self._has_another_name(statement):
            return "another record"
        if self._has_another_day(statement):
            return "another date"
        return "another number" if self._has_too_many(statement) or self._has_another_share(statement) else None

    @cached_property
    def _kinds(self) -> set[str]:
        return {kind for each in self._own for kind, _ in each.links}

    @cached_property
    def _touched(self) -> list[Record]:
        """By this action or any other."""
        return self._shown.concerned([*records_of(self._changes), *self._earlier])

    def _has_another_id(self, statement: Statement) -> bool:
        """It names ids of a kind that the rows have, and no change leads to any of them."""
        named = {key for each in statement.tokens if (key := id_of(each.text)) and key[0] in self._kinds}
        return bool(named) and all(named.isdisjoint(each.links) for each in self._touched)

    def _has_another_name(self, statement: Statement) -> bool:
        """It names a record of a kind that the rows lead to, such as a model or a driver, and they lead to another."""
        phrase = [each.text or str(each.value) for each in details_in(head_of(statement.about))]
        said = phrase[max((at + 1 for at, word in enumerate(phrase) if word == "'s"), default=0) :]
        # Neither `the roles Ada holds` nor `your Heron replacement` is about what it names.
        said = said[: next((at + 1 for at, word in enumerate(said) if singular(word) != word), len(said))]
        if "replacement" in said[-1:]:
            return False
        links, by_id = {link for each in self._own for link in each.links}, self._shown.by_id
        unnamed = {link[0] for link in links if not any("name" in each.fields for each in by_id.get(link, ()))}
        others = set()
        for key, records in by_id.items():
            name = records[0].fields.get("name")
            if key[0] in self._kinds - unnamed and key not in links and isinstance(name, str):
                words = _WORD.findall(name)
                is_whole = f" {' '.join(words).casefold()} " in f" {' '.join(said)} "
                others |= {word.casefold() for word in words if is_whole or word.istitle()}.intersection(said)
        if not (others := others - set(statement.wording.thing)):
            return False
        return not others <= set(_WORD.findall(" ".join(_texts(self._shown.concerned(self._own))).casefold()))

    def _has_another_day(self, statement: Statement) -> bool:
        said = [each.days for each in statement.tokens if each.kind == "date"]
        written = _days(Record("", each.get("after") or {}) for each in self._rows) if said else set()
        # The one date of a payment is when it was made, and says nothing of the days that it is for.
        if not written or (len(written) == 1 and holds_money(self._rows)):
            return False
        known = _days(self._touched)
        known |= {(None, month, day) for _, month, day in known}
        return any(map(known.isdisjoint, said))

    def _has_too_many(self, statement: Statement) -> bool:
        """`Both invoices` are two rows of `invoices`. Fewer may be one part of what was done."""
        head, table = head_of(statement.about), singular(self._own[0].under.rpartition("_")[2])
        if self._earlier or len(head) < 2 or head[-1].text == table or singular(head[-1].text) != table:
            return False
        counts = [2 if each.text == "both" else each.value for each in head if each.text in ("both", "")]
        return len(counts) == 1 and len(self._rows) < (counts[0] or 0) < 20

    def _has_another_share(self, statement: Statement) -> bool:
        said = {
            each.value for last, each in pairwise(statement.details) if last.text in ("at", "to") and each.text == "%"
        }
        held = [value for each in self._own for key, value in each.fields.items() if "percent" in key]
        return bool(said - {100} and held) and said.isdisjoint(each for each in held if isinstance(each, int | float))


def _texts(records: Iterable[Record]) -> list[str]:
    return [value for each in records for value in each.fields.values() if isinstance(value, str)]


def _days(records: Iterable[Record]) -> set[Day]:
    return {(int(year), int(month), int(day)) for year, month, day in _DAY.findall(" ".join(_texts(records)))}
