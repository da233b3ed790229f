"""A small shop, in SQL that every engine accepts, once `on` has named its types."""

from decimal import Decimal
from typing import Literal

from tests.worlds.engines import on
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.world import World

SCHEMA = """
CREATE TABLE customers (id TEXT PRIMARY KEY, name TEXT NOT NULL, vip BOOLEAN NOT NULL DEFAULT false, prefs JSON);
CREATE TABLE orders (
    id TEXT PRIMARY KEY, customer_id TEXT NOT NULL REFERENCES customers, total DECIMAL(10, 2) NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending', cancelled_at TIMESTAMPTZ
);
CREATE TABLE refunds (
    id SERIAL PRIMARY KEY, order_id TEXT NOT NULL REFERENCES orders, amount DECIMAL(10, 2) NOT NULL CHECK (amount > 0),
    reason TEXT, created_at TIMESTAMPTZ DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE payouts (id SERIAL PRIMARY KEY, refund_id INTEGER NOT NULL REFERENCES refunds, method TEXT NOT NULL);
CREATE TABLE tickets (id TEXT PRIMARY KEY, summary TEXT NOT NULL);
CREATE TABLE audit (note TEXT);
"""
SEED = {
    "orders": [
        {"id": "A-1", "customer_id": "C-1", "total": 130},
        {"id": "A-2", "customer_id": "C-1", "total": 19.99, "status": "shipped"},
    ],
    "customers": [{"id": "C-1", "name": "Ada", "vip": True, "prefs": {"quiet": True}}],
    "refunds": [{"id": 1, "order_id": "A-2", "amount": 1, "created_at": "2025-01-01T00:00:00Z"}],
}


def make_shop(server=None, **options):
    world = World("shop", **on(server, SCHEMA), seed=SEED, ids={"tickets": "T-{:03d}"}, **options)

    @world.tool
    def get_order(world, order_id: str):
        """Look up an order."""
        return world.orders.get(order_id)

    @world.tool
    def cancel_order(world, order_id: str):
        """Cancel an order that has not left the warehouse."""
        order = world.orders.get(order_id)
        world.audit.insert(note=f"cancel {order_id}")
        if order.status != "pending":
            raise Refusal(f"Order {order_id} is {order.status}; only pending orders can be cancelled.")
        return world.orders.update(order_id, status="cancelled", cancelled_at=world.now)

    @world.tool
    def refund(world, order_id: str, amount: Decimal, method: Literal["card", "credit"] = "card", reason: str = ""):
        """Pay money back.

        Args:
            amount: In euros.
        """
        made = world.refunds.insert(order_id=order_id, amount=amount, reason=reason or None)
        world.payouts.insert(refund_id=made.id, method=method)
        return made

    @world.tool
    def open_ticket(world, summary: str):
        """Hand the matter to a person."""
        return world.tickets.insert(summary=summary)

    return world


shop = make_shop()
