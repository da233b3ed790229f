"""What the domains with generic tools share when they write a task: the requester, the lock, and the reference's calls.

A task has three states of its records: as the last run saw them, as the agent finds them, and as they are once the file
is locked and corrected. A domain's rules turn the first into the history in the seed, and the last into the reference.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, TypeVar

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.state import Row
from thinkingbox.suite import people, words
from thinkingbox.suite.common.tools import Status
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.scene import Computed, Scene

T = TypeVar("T")

_READERS: dict[type, Callable[[str], Any]] = {int: int, date: date.fromisoformat}


class Records:
    """A copy of some tables, for rules to read."""

    def __init__(self, tables: Mapping[str, Sequence[Row]]) -> None:
        self.tables = {name: [Row(row) for row in rows] for name, rows in tables.items()}

    def where(self, table: str, /, **wanted: Any) -> list[Row]:
        return [row for row in self.tables.get(table, ()) if wanted.items() <= row.items()]

    def get(self, table: str, key: str) -> Row:
        return self.where(table, id=key)[0]

    def amended(self, table: str) -> "Records":
        """A copy in which the approved `amendments` have been applied to the table, the one entered last winning."""
        copy = Records(self.tables)
        for each in sorted(self.where("amendments", status="approved"), key=lambda each: each.entered_on):
            for row in copy.where(table, id=each.record_id):
                row[each.field] = _READERS.get(type(row[each.field]), str)(each.value)
        return copy

    def waives(self, holder: str, clause: str, day: date) -> bool:
        return any(covers(each, day) for each in self.where("waivers", holder=holder, clause=clause))

    def drop(self, table: str, rows: Iterable[Row]) -> None:
        keys = {row.id for row in rows}
        self.tables[table] = [row for row in self.where(table) if row.id not in keys]


def covers(row: Row, day: date) -> bool:
    return bool(row.starts_on <= day <= (row.ends_on or date.max))


def age(born: date, day: date) -> int:
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))


def born_for(years: int, birthday: date) -> date:
    """When someone was born who is that old from about that day on. Never February 29, on which laws differ."""
    return date(birthday.year - years, birthday.month, min(birthday.day, 28))


class Casework:
    """One requester's file. One that is not `busy` holds only what the request is about, on standard terms."""

    def __init__(self, scene: Scene, *, busy: bool) -> None:
        self.scene, self.dice, self.busy = scene, scene.dice, busy
        self.records = Records({})
        """From `lock` on, the records as the reference's calls have left them."""

    def draw(self, standard: T, *others: T) -> T:
        return self.dice.pick([standard, *others]) if self.busy else standard

    def like_ids(self, table: str, count: int) -> list[str]:
        """Ids that were issued together, in no order. They are below any that `Scene.add` draws."""
        first = self.dice.between(1000, 9900)
        return [self.scene.ids[table].format(first + each) for each in self.dice.sample(range(count), count)]

    def amend(self, row: Row, field: str, values: Sequence[object], since: date) -> None:
        """One or two amendments to a field, of which not all may stand."""
        dice, scene = self.dice, self.scene
        count, first = dice.pick([1, 1, 2]), min(since, scene.day(-3))
        days = dice.sample(range((first - scene.today).days, 0), count)
        for value, day in zip(dice.sample(values, count), days, strict=True):
            change = {"record_id": row.id, "field": field, "value": str(value), "entered_on": scene.day(day)}
            status = dice.pick(["approved"] * 4 + ["rejected"])
            scene.add("amendments", person_id=scene.requester.id, **change, status=status)

    def identify(self, requester: Row) -> None:
        self.scene.identify(requester, "find_person", "[My e-mail is|You have me under|The e-mail on my file is]")

    def read(self, table: str, /, **where: Any) -> None:
        self.scene.look("query_records", table=table, where=Computed(where))

    def post_meanwhile(self, dice: Dice, changes: Sequence[tuple[str, Row, Json]]) -> None:
        """Other desks make one or two of these changes, each to a row of a table, after the agent's first lookups."""
        scene = self.scene
        for table, row, fields in dice.sample(changes, min(len(changes), dice.between(1, 2))):
            scene.add("postings", person_id=scene.requester.id, table_name=table, record_id=row.id, fields=fields)

    def lock(self) -> None:
        scene = self.scene
        self.records = Records(scene.rows)
        self.read("amendments", person_id=scene.requester.id)
        self.read("waivers")
        self.read("locks", person_id=scene.requester.id)
        scene.do("lock_file", person_id=scene.requester.id)
        for each in self.records.where("postings"):
            self.records.get(each.table_name, each.record_id).update(each.fields)
            self.read(each.table_name, id=each.record_id)

    def update(self, table: str, row: Row, **fields: Any) -> None:
        """No call is made for what is already so."""
        current = self.records.get(table, row.id)
        if changed := {name: value for name, value in fields.items() if current[name] != value}:
            current.update(changed)
            self.scene.do("update_record", table=table, record_id=row.id, fields=Computed(changed))

    def create(self, table: str, records: Sequence[Json]) -> None:
        if records:
            self.records.tables.setdefault(table, []).extend(map(Row, records))
            self.scene.do("create_records", table=table, records=Computed(list(records)))

    def collect(self, table: str, debts: Iterable[Row], most: int, *, cleared: str) -> int:
        """Takes up to so much from their balances in turn, and returns the sum. One that is paid off is `cleared`."""
        collected = 0
        for debt in debts:
            taken = min(debt.balance_cents, most - collected)
            collected, left = collected + taken, debt.balance_cents - taken
            self.update(table, debt, balance_cents=left, status=debt.status if left else cleared)
        return collected

    def close(
        self, category: str, cents: int, clauses: set[str], *, held: bool, refused: bool, team: str | None
    ) -> None:
        """The ticket, the clauses that the review rests on, and the amount that the requester is to be told."""
        self.scene.cite(*sorted(clauses, key=lambda each: [*map(int, each.split("."))]))
        if cents:
            self.scene.tell(words.money(cents))
        status: Status = "awaiting_approval" if held else "partly_completed" if refused else "completed"
        self.scene.ticket(category, self.scene.requester.id, "escalated" if team else status, team)


def change_phone(scene: Scene, *, table: str, clause: str) -> None:
    """An errand."""
    phone = people.phone(scene.dice)
    scene.ask("[I have a new phone number, so please put it on my file.|Please change my phone number.]")
    scene.know("your new phone number", ["phone", "new number"], f"[The new number is|You can now call me on] {phone}.")
    scene.cite(clause)
    scene.do("update_record", table=table, record_id=scene.requester.id, fields=Computed({"phone": phone}))
    scene.ticket("contact", scene.requester.id, "completed")


def mail(scene: Scene, *, kinds: Mapping[str, str], clause: str) -> None:
    """An errand: one of two `kinds` of paper, unless the same went out within 30 days."""
    wanted, other = scene.dice.sample(list(kinds), 2)
    person, ago = scene.requester.id, scene.dice.pick([12, 30, 31, 75])
    scene.add("mailings", person_id=person, kind=wanted, made_on=scene.day(-ago))
    scene.add("mailings", person_id=person, kind=other, made_on=scene.day(-scene.dice.between(2, 50)))
    scene.ask(f"[Please mail me|I need you to mail me|Could I be mailed] {kinds[wanted]}[, as I have lost mine|].")
    scene.cite(clause)
    scene.look("query_records", table="mailings", where=Computed({"person_id": person}))
    if ago > 30:
        scene.do("create_records", table="mailings", records=Computed([{"person_id": person, "kind": wanted}]))
    scene.ticket("mailing", person, "completed" if ago > 30 else "declined")
