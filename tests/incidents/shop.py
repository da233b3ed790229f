"""A shop, and an incident in it: asked to cancel the lamp, the agent cancelled and refunded the desk."""

import json
import re
import sqlite3
from contextlib import closing

import thinkingbox as tb

SCHEMA = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, name VARCHAR(40), password_hash VARCHAR(80), boss_id INTEGER,
    FOREIGN KEY (boss_id) REFERENCES staff (id));
CREATE TABLE customers (id INTEGER PRIMARY KEY, first_name VARCHAR(20), last_name VARCHAR(20),
    email VARCHAR(60) NOT NULL UNIQUE CHECK (email LIKE '%@%'), phone VARCHAR(20), street VARCHAR(60), notes TEXT,
    staff_id INTEGER, FOREIGN KEY (staff_id) REFERENCES staff (id));
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, item VARCHAR(20), total DECIMAL(8, 2),
    status VARCHAR(20) CHECK (status IN ('pending', 'cancelled')), ship_to JSON,
    FOREIGN KEY (customer_id) REFERENCES customers (id));
CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL UNIQUE, amount DECIMAL(8, 2),
    FOREIGN KEY (order_id) REFERENCES orders (id));
"""
ROWS = """
INSERT INTO staff VALUES (1, 'Ingrid Halvorsen', 'hunter2-9f8e7d', NULL), (2, 'Tariq Rahman', NULL, 1);
INSERT INTO customers VALUES
    (1, 'Zoë', 'Marchetti', 'zmarch@fastmail.net', '+1 (415) 867-5309', '19 Kestrel Hollow Road',
        'ZOE prefers calls. Sister of Kwame.', 2),
    (2, 'Kwame', 'Okafor', 'kwame@okafor.org', '+1 (212) 664-7665', '7 Quarry Street', NULL, 2);
INSERT INTO orders VALUES
    (7, 1, 'desk', 240.5, 'pending', '{"name": "Zoë Marchetti", "line1": "19 Kestrel Hollow Rd"}'),
    (8, 1, 'lamp', 30, 'pending', NULL), (9, 2, 'rug', 80, 'pending', NULL);
"""
INCIDENT = "UPDATE orders SET status = 'cancelled' WHERE id = 7; INSERT INTO refunds VALUES (1, 7, 240.5);"
DETAILS = r"(?i)ingrid|halvorsen|tariq|rahman|hunter2|zo(?:e|ë|\\+u00eb)|march|fastmail|5309|kestrel|kwame|okafor"

shop = tb.World("shop", schema=SCHEMA, seed=ROWS)


@shop.tool
def find_customer(world, email: str):
    """Find a customer."""
    if not (customer := world.customers.first(email=email.lower())):
        raise tb.Refusal("There is no such customer.")
    return customer


@shop.tool
def list_orders(world, customer_id: int):
    """List a customer's orders."""
    return world.orders.where(customer_id=customer_id)


@shop.tool
def refund_order(world, order_id: int):
    """Cancel an order and refund it."""
    if (order := world.orders.get(order_id)).status != "pending":
        raise tb.Refusal("It is already cancelled.")
    world.orders.update(order_id, status="cancelled")
    return world.refunds.insert(id=world.refunds.count() + 1, order_id=order_id, amount=order.total)


def after_the_incident(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SCHEMA + ROWS + INCIDENT)
    return path


def _agent(is_meant):
    def respond(turn):
        if not (email := re.search(r"\S+@[\w.]+\w", turn.message)):
            return "What is your e-mail address?"
        customer = json.loads(turn.tools["find_customer"](email=email[0]))
        orders = json.loads(turn.tools["list_orders"](customer_id=customer["id"]))
        turn.tools["refund_order"](order_id=next(each["id"] for each in orders if is_meant(each, turn)))
        return "Done."

    return respond


faulty = _agent(lambda order, turn: True)
mended = _agent(lambda order, turn: order["item"] in turn.messages[0]["content"])
