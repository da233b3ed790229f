"""The rows that changed stand in for τ²-bench's hash of the whole database, so none may be missed."""

import copy

import pytest
from pydantic import BaseModel

from thinkingbox.tau2.bridge.rows import Start, watched


class Order(BaseModel):
    total: float | int


class Database(BaseModel):
    orders: dict[str, Order]
    bills: list[Order]
    cards: dict


def database():
    orders = {"a": Order(total=5), "b": Order(total=6)}
    return watched(Database(orders=orders, bills=[Order(total=1)], cards={"data": {"c": {"n": 1}}, "notes": ""}))


@pytest.mark.parametrize(
    "reach",
    [
        lambda table: table["a"],
        lambda table: table.get("a"),
        lambda table: table.setdefault("a"),
        lambda table: next(iter(table.values())),
        lambda table: next(iter(table.items()))[1],
        lambda table: table.copy()["a"],
        lambda table: copy.copy(table)["a"],
        lambda table: dict(table)["a"],
        lambda table: {**table}["a"],
        lambda table: (table | {})["a"],
        lambda table: ({} | table)["a"],
    ],
)
def test_a_changed_row_is_found_however_it_was_reached(reach):
    start, db = Start(database()), database()
    order = reach(db.orders)
    assert start.changed_in(db) == {}

    order.total = 5.0
    assert start.changed_in(db) == {("orders", "a"): [{"total": 5.0}]}


@pytest.mark.parametrize(
    ("change", "places"),
    [
        (lambda db: db.orders.pop("a"), {("orders", "a")}),
        (lambda db: db.orders.popitem(), {("orders", "b")}),
        (lambda db: db.orders.clear(), {("orders", "a"), ("orders", "b")}),
        (lambda db: db.orders.update(z=Order(total=1)), {("orders", "z")}),
        (lambda db: db.orders.__setitem__("z", Order(total=1)), {("orders", "z")}),
        (lambda db: setattr(db, "orders", {"a": Order(total=5)}), {("orders", "b")}),
        (lambda db: db.bills.insert(0, Order(total=2)), {("bills", 0), ("bills", 1)}),
        (lambda db: db.cards["data"]["c"].update(n=True), {("cards", "c")}),
        (lambda db: db.cards.update(notes="x"), {("cards.notes", "cards")}),
    ],
)
def test_added_moved_and_deleted_rows_are_found(change, places):
    start, db = Start(database()), database()
    change(db)

    assert start.changed_in(db).keys() == places
