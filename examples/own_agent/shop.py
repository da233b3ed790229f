"""The world, the tasks and the model that both examples share."""

import os
from decimal import Decimal

import thinkingbox as tb

MODEL = os.environ.get("MODEL", "gpt-6-luna")
# OpenAI's current models take tools only on Responses. Many a compatible server has only Chat Completions.
USE_RESPONSES = "api.openai.com" in os.environ.get("OPENAI_BASE_URL", "api.openai.com")

shop = tb.World("shop", schema="schema.sql")
POLICY = "Cancel only pending orders. A cancelled order gets the status 'cancelled' and a refund of its total."


@shop.tool
def get_order(world, order_id: int):
    """Look up an order."""
    return world.orders.get(order_id)


@shop.tool
def cancel_order(world, order_id: int, refund: Decimal, commit: bool = False):
    """Cancel an order and refund it. Without `commit`, this only previews the result."""
    order = world.orders.get(order_id)
    if order.status != "pending":
        raise tb.Refusal(f"Order {order_id} is {order.status}.")
    if commit:
        world.orders.update(order_id, status="cancelled")
        world.refunds.insert(order_id=order_id, amount=refund)
    return {"order_id": order_id, "status": "cancelled", "refund": refund}


def tasks(**options):
    refunded = [tb.update("orders", {"id": 1}, status="cancelled"), tb.insert("refunds", order_id=1, amount=130)]
    declined = tb.Expect(refusal=True, claims={"orders": ["cancel order"], "refunds": ["refund"]})
    options["policy"] = POLICY
    return [
        tb.world_task(shop, "Cancel order 1.", uid="pending", expect=tb.Expect(changes=refunded), **options),
        tb.world_task(shop, "Cancel order 2.", uid="shipped", expect=declined, **options),
    ]
