"""Invoices, payments and refunds of premium."""

from datetime import date
from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def get_billing(world: WorldState, policy_id: str) -> Json:
    """Get a policy's invoices, the card payments made on them lately, and its refunds."""
    invoices = world.invoices.where(policy_id=world.policies.get(policy_id).id)
    return {
        "invoices": sorted(invoices, key=lambda each: each.due_on),
        "recent_payments": world.payments.where(invoice_id=[each.id for each in invoices]),
        "refunds": world.refunds.where(policy_id=policy_id),
    }


def waive_late_fee(world: WorldState, invoice_id: str) -> Row:
    """Waive the late fee on an invoice."""
    invoice = world.invoices.get(invoice_id)
    if not invoice.late_fee_cents or invoice.fee_waived_on:
        raise Refusal(f"Invoice {invoice_id} has no late fee left to waive.")
    return world.invoices.update(invoice_id, fee_waived_on=world.today)


def extend_invoice(world: WorldState, invoice_id: str, pay_by: date) -> Row:
    """Give the customer until a later day to pay an invoice."""
    if pay_by <= _unpaid(world, invoice_id).due_on:
        raise Refusal("The new day must be after the due date.")
    return world.invoices.update(invoice_id, extended_to=pay_by)


def take_payment(world: WorldState, invoice_id: str, card_id: str) -> Row:
    """Charge the whole of an unpaid invoice to a saved card."""
    invoice = _unpaid(world, invoice_id)
    if world.cards.get(card_id).status != "active":
        raise Refusal(f"Card {card_id} is closed.")
    world.invoices.update(invoice_id, paid_on=world.today)
    return world.payments.insert(
        invoice_id=invoice_id, card_id=card_id, amount_cents=invoice.amount_cents, made_on=world.today, status="settled"
    )


def void_payment(world: WorldState, payment_id: str) -> Row:
    """Stop a pending payment before it takes any money."""
    if (status := world.payments.get(payment_id).status) != "pending":
        raise Refusal(f"Payment {payment_id} is {status}; only a pending payment can be voided.")
    return world.payments.update(payment_id, status="voided")


def issue_refund(world: WorldState, policy_id: str, amount_cents: int, paid_as: Literal["card", "check"]) -> Row:
    """Pay premium back, to the card on the policy or by check. This cannot be undone."""
    if amount_cents <= 0:
        raise Refusal("The amount must be above 0.")
    policy = world.policies.get(policy_id)
    return world.refunds.insert(policy_id=policy.id, amount_cents=amount_cents, paid_as=paid_as, issued_on=world.today)


def _unpaid(world: WorldState, invoice_id: str) -> Row:
    invoice = world.invoices.get(invoice_id)
    if invoice.paid_on:
        raise Refusal(f"Invoice {invoice_id} has already been paid.")
    return invoice
