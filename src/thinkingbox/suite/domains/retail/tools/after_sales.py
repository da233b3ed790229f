"""Returns, replacements, repairs and money paid back."""

from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_returns(world: WorldState, order_id: str) -> list[Row]:
    """List the returns of an order's items, with what the warehouse found."""
    return world.returns.where(
        item_id=[item.id for item in world["items"].where(order_id=world.orders.get(order_id).id)]
    )


def open_return(world: WorldState, item_id: str, refund_cents: int) -> Row:
    """Open a return for one item, and e-mail the customer a label.

    Args:
        refund_cents: What the warehouse is to pay back when the item arrives, after any fees.
    """
    if not 0 <= refund_cents <= world["items"].get(item_id).paid_cents:
        raise Refusal("The refund must be between 0 and what was paid for the item.")
    if world.returns.first(item_id=item_id):
        raise Refusal(f"Item {item_id} already has a return.")
    return world.returns.insert(item_id=item_id, refund_cents=refund_cents, status="open")


def close_return(world: WorldState, return_id: str) -> Row:
    """Mark a return as settled. No money is paid back by this."""
    return world.returns.update(return_id, status="closed")


def send_replacement(world: WorldState, item_id: str, product_id: str) -> Row:
    """Send a product free of charge to the address of an item's order.

    Args:
        item_id: The item that is being replaced.
        product_id: The product to send.
    """
    item, product = world["items"].get(item_id), world.products.get(product_id)
    if not product.in_stock:
        raise Refusal(f"Product {product_id} is out of stock.")
    world.products.update(product_id, in_stock=product.in_stock - 1)
    return world.replacements.insert(item_id=item.id, product_id=product_id, sent_on=world.today)


def get_coverage(world: WorldState, item_id: str) -> Json:
    """Get an item's warranty and care plans, any recalls of its product, and its repairs and replacements so far."""
    product = world.products.get(world["items"].get(item_id).product_id)
    return {
        "warranty_days": product.warranty_days,
        "care_plans": world.care_plans.where(item_id=item_id),
        "recalls": world.recalls.where(product_id=product.id),
        "repairs": world.repairs.where(item_id=item_id),
        "replacements": world.replacements.where(item_id=item_id),
    }


def book_repair(world: WorldState, item_id: str, fee_cents: int, fault: str) -> Row:
    """Have an item collected and repaired.

    Args:
        fee_cents: What the customer pays on collection.
        fault: What is wrong with it, for the workshop.
    """
    if fee_cents < 0:
        raise Refusal("A fee cannot be negative.")
    item = world["items"].get(item_id)
    return world.repairs.insert(item_id=item.id, fee_cents=fee_cents, fault=fault, booked_on=world.today)


def list_refunds(world: WorldState, order_id: str) -> list[Row]:
    """List the money already paid back on an order."""
    return world.refunds.where(order_id=world.orders.get(order_id).id)


def issue_refund(world: WorldState, order_id: str, amount_cents: int, paid_as: Literal["card", "store_credit"]) -> Row:
    """Pay money back on an order, to the card that paid for it or as store credit. This cannot be undone."""
    if amount_cents <= 0:
        raise Refusal("The amount must be above 0.")
    order = world.orders.get(order_id)
    return world.refunds.insert(order_id=order.id, amount_cents=amount_cents, paid_as=paid_as, issued_on=world.today)


def list_approvals(world: WorldState, order_id: str) -> list[Row]:
    """List what Finance has been asked to approve on an order, and its answers."""
    return world.approvals.where(order_id=world.orders.get(order_id).id)


def request_approval(world: WorldState, order_id: str, amount_cents: int) -> Row:
    """Ask Finance to approve a refund. The answer takes a few days."""
    return world.approvals.insert(order_id=world.orders.get(order_id).id, amount_cents=amount_cents, status="pending")
