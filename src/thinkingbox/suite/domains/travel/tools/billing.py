"""Charges, refunds and invoices."""

import re
from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_payments(world: WorldState, booking_id: str) -> Json:
    """List the charges, card holds and refunds on a booking."""
    key = world.bookings.get(booking_id).id
    return {"charges": world.charges.where(booking_id=key), "refunds": world.refunds.where(booking_id=key)}


def charge_card(world: WorldState, booking_id: str, amount_cents: int) -> Row:
    """Charge a fee or a difference in price to the card of a booking's owner. This cannot be undone."""
    if amount_cents <= 0:
        raise Refusal("The amount must be above 0.")
    booking = world.bookings.get(booking_id)
    if not world.cards.count(customer_id=booking.customer_id, status="active"):
        raise Refusal("The card is closed.")
    paid = {"amount_cents": amount_cents, "purpose": "extra", "status": "settled", "charged_on": world.today}
    return world.charges.insert(booking_id=booking.id, **paid)


def issue_refund(
    world: WorldState, booking_id: str, amount_cents: int, paid_as: Literal["card", "travel_credit"]
) -> Row:
    """Pay money back to a booking's owner, to their card or as travel credit. This cannot be undone."""
    if amount_cents <= 0:
        raise Refusal("The amount must be above 0.")
    key = world.bookings.get(booking_id).id
    return world.refunds.insert(booking_id=key, amount_cents=amount_cents, paid_as=paid_as, issued_on=world.today)


def release_hold(world: WorldState, charge_id: str) -> Row:
    """Tell the bank to drop a hold on a card."""
    if (status := world.charges.get(charge_id).status) != "hold":
        raise Refusal(f"Charge {charge_id} is {status}, not a hold.")
    return world.charges.update(charge_id, status="released")


def list_invoices(world: WorldState, booking_id: str) -> list[Row]:
    """List a booking's invoices, valid and void."""
    return world.invoices.where(booking_id=world.bookings.get(booking_id).id)


def void_invoice(world: WorldState, invoice_id: str) -> Row:
    """Void an invoice. This cannot be undone."""
    if world.invoices.get(invoice_id).status == "void":
        raise Refusal(f"Invoice {invoice_id} is already void.")
    return world.invoices.update(invoice_id, status="void")


def issue_invoice(
    world: WorldState, booking_id: str, addressed_to: Literal["customer", "company"], purchase_order: str | None = None
) -> Row:
    """Issue an invoice for a booking's price, to its owner or to the company that their account is linked to.

    Args:
        purchase_order: The digits of the company's purchase order number.
    """
    booking = world.bookings.get(booking_id)
    owner = world.customers.get(booking.customer_id)
    if valid := world.invoices.first(booking_id=booking.id, status="valid"):
        raise Refusal(f"Booking {booking_id} already has a valid invoice, {valid.id}.")
    if addressed_to == "company" and not owner.company_id:
        raise Refusal(f"Account {owner.id} is not linked to a company.")
    return world.invoices.insert(
        booking_id=booking.id,
        addressee=(world.companies.get(owner.company_id) if addressed_to == "company" else owner).name,
        purchase_order=re.sub(r"\D", "", purchase_order or "") or None,
        amount_cents=booking.price_cents,
        status="valid",
        issued_on=world.today,
    )
