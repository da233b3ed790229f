from thinkingbox import Refusal, World

shop = World("shop", schema="schema.sql", seed="seed/", ids={"refunds": "REF-{:03d}"})


@shop.tool
def cancel_order(world, order_id: int):
    """Cancel an order that has not left the warehouse."""
    if world.orders.get(order_id).status != "pending":
        raise Refusal("Only pending orders can be cancelled.")
    return world.orders.update(order_id, status="cancelled", cancelled_at=world.now)


@shop.tool
def refund(world, order_id: int, amount: float, reason: str):
    """Pay money back."""
    return world.refunds.insert(order_id=order_id, amount=amount, details={"reason": reason})
