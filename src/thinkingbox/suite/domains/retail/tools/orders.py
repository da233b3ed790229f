"""Orders, their parcels and the catalog."""

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_orders(world: WorldState, customer_id: str) -> list[Json]:
    """List a customer's orders, with the products on each."""
    return [
        {"id": order.id, "placed_on": order.placed_on, "status": order.status}
        | {"products": [f"{item['name']} ({item['color']})" for item in _items(world, order.id)]}
        for order in world.orders.where(customer_id=world.customers.get(customer_id).id)
    ]


def get_order(world: WorldState, order_id: str) -> Json:
    """Get an order with its items, the card that paid for it, and how many copies of its receipt have been sent."""
    order = world.orders.get(order_id)
    return order | {
        "card": world.cards.get(order.card_id),
        "items": _items(world, order_id),
        "receipt_copies_sent": world.receipts_sent.count(order_id=order.id),
    }


def track_shipment(world: WorldState, order_id: str) -> Row:
    """Get the carrier's record of an order's parcel, including the day it was delivered."""
    if shipment := world.shipments.first(order_id=world.orders.get(order_id).id):
        return shipment
    raise Refusal(f"Order {order_id} has not shipped.")


def get_product(world: WorldState, product_id: str) -> Json:
    """Get a product's price today, its stock and warranty, and the other colors it comes in."""
    product = world.products.get(product_id)
    return product | {"other_colors": [each for each in world.products.where(name=product.name) if each != product]}


def get_promotion(world: WorldState, code: str) -> Row:
    """Get the terms of a promotion code."""
    return world.promotions.get(code.strip().upper())


def cancel_item(world: WorldState, item_id: str) -> Row:
    """Cancel one item of an order. No money is paid back by this."""
    item = world["items"].get(item_id)
    if item.cancelled or world.orders.get(item.order_id).status == "delivered":
        raise Refusal(f"Item {item_id} has already been {'cancelled' if item.cancelled else 'delivered'}.")
    item = world["items"].update(item_id, cancelled=True)
    if not world["items"].count(order_id=item.order_id, cancelled=False):
        world.orders.update(item.order_id, status="cancelled")
    return item


def redirect_order(world: WorldState, order_id: str, address_id: str) -> Row:
    """Send an order to another saved address."""
    if world.orders.get(order_id).status == "delivered":
        raise Refusal(f"Order {order_id} has already been delivered.")
    return world.orders.update(order_id, address_id=world.addresses.get(address_id).id)


def record_promotion(world: WorldState, order_id: str, code: str) -> Row:
    """Record a promotion code on an order, in place of any other. No money is paid back by this."""
    return world.orders.update(order_id, promotion_code=get_promotion(world, code).code)


def send_receipt(world: WorldState, order_id: str) -> Row:
    """E-mail a copy of an order's receipt to its customer."""
    return world.receipts_sent.insert(order_id=world.orders.get(order_id).id)


def _items(world: WorldState, order_id: str) -> list[Json]:
    return [
        item
        | {key: world.products.get(item.product_id)[key] for key in ("name", "color", "department", "made_to_order")}
        for item in world["items"].where(order_id=order_id)
    ]
