"""Customers, and what is saved on their accounts."""

import re
from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.common.contacts import by_email, phone_number

Airline = Literal["Altavia", "Borealine", "Cirrus Air", "Pelican Airways"]


def find_customer(world: WorldState, email: str) -> Json:
    """Find a customer's account by its e-mail address, with its card, its company and its frequent flyer numbers."""
    customer = by_email(world.customers, email)
    return customer | {
        "card": world.cards.first(customer_id=customer.id),
        "company": customer.company_id and world.companies.get(customer.company_id),
        "flyer_numbers": world.flyer_numbers.where(customer_id=customer.id),
    }


def list_authorizations(world: WorldState, customer_id: str) -> Json:
    """List the authorizations to act on bookings that a customer has given to others, and those that they hold."""
    customer = world.customers.get(customer_id)
    return {
        "given": world.authorizations.where(owner_id=customer.id),
        "held": world.authorizations.where(delegate_id=customer.id),
    }


def save_flyer_number(world: WorldState, customer_id: str, airline: Airline, number: str) -> Row:
    """Save a frequent flyer number on an account, in place of any other for that airline."""
    whose = {"customer_id": world.customers.get(customer_id).id, "airline": airline}
    if not (number := re.sub(r"[^A-Z0-9]", "", number.upper())):
        raise Refusal("A frequent flyer number is made of letters and digits.")
    if saved := world.flyer_numbers.first(**whose):
        return world.flyer_numbers.update(saved.id, number=number)
    return world.flyer_numbers.insert(**whose, number=number)


def set_emergency_contact(world: WorldState, customer_id: str, name: str, phone: str) -> Row:
    """Set whom we call if something happens to a customer on a trip.

    Args:
        name: First and last name, and nothing else.
    """
    name, phone = " ".join(name.split()).title(), phone_number(phone)
    return world.customers.update(customer_id, emergency_name=name, emergency_phone=phone)


def set_deal_emails(world: WorldState, customer_id: str, subscribed: bool) -> Row:
    """Turn a customer's deal e-mails on or off."""
    return world.customers.update(customer_id, deal_emails=subscribed)
