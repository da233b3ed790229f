"""Two tasks, for which the agent must ask the user which order is meant."""

import thinkingbox as tb

shop = tb.World("shop", schema="CREATE TABLE refunds (order_id INTEGER)")


@shop.tool
def refund(world, order_id: int = 7):
    """Refund an order."""
    return world.refunds.insert(order_id=order_id)


tasks = [
    tb.world_task(shop, f"Refund my {item}.", uid=item, user="Order 7.", reference=[("refund", {"order_id": 7})])
    for item in ("lamp", "desk")
]
