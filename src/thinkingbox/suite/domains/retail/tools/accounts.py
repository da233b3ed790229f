"""Customers, and what is saved on their accounts."""

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.common.contacts import by_email, phone_number


def find_customer(world: WorldState, email: str) -> Row:
    """Find a customer's account by its e-mail address."""
    return by_email(world.customers, email)


def list_addresses(world: WorldState, customer_id: str) -> list[Row]:
    """List the delivery addresses saved on an account."""
    return world.addresses.where(customer_id=world.customers.get(customer_id).id)


def set_phone(world: WorldState, customer_id: str, phone: str) -> Row:
    """Change the phone number of an account."""
    return world.customers.update(customer_id, phone=phone_number(phone))


def set_newsletter(world: WorldState, customer_id: str, subscribed: bool) -> Row:
    """Subscribe a customer to the newsletter, or unsubscribe them."""
    return world.customers.update(customer_id, newsletter=subscribed)


def redeem_points(world: WorldState, customer_id: str, points: int) -> Json:
    """Turn loyalty points into a voucher, which is e-mailed to the customer. A point is worth one cent."""
    balance = world.customers.get(customer_id).points
    if not 0 < points <= balance:
        raise Refusal(f"Cannot redeem {points} points from a balance of {balance}.")
    return {"voucher_cents": points, "points_left": world.customers.update(customer_id, points=balance - points).points}
