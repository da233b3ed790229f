"""Customers, and what is saved on their accounts."""

from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.common.contacts import by_email, phone_number


def find_customer(world: WorldState, email: str) -> Json:
    """Find a customer's account by its e-mail address, with their cards and the documents sent to them."""
    customer = by_email(world.customers, email)
    return customer | {table: world[table].where(customer_id=customer.id) for table in ("cards", "documents_sent")}


def set_phone(world: WorldState, customer_id: str, phone: str) -> Row:
    """Change the phone number of an account."""
    return world.customers.update(customer_id, phone=phone_number(phone))


def set_paperless(world: WorldState, customer_id: str, paperless: bool) -> Row:
    """Choose whether a customer gets their mail by e-mail only."""
    return world.customers.update(customer_id, paperless=paperless)


def send_document(world: WorldState, customer_id: str, kind: Literal["claims_history", "payment_statement"]) -> Row:
    """E-mail a customer a document that covers all of their policies."""
    return world.documents_sent.insert(customer_id=world.customers.get(customer_id).id, kind=kind, sent_on=world.today)
