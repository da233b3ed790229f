"""Accounts, the ways of signing in to them, and the mail that threatens them."""

import re
from datetime import date

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def _account(world: WorldState, employee_id: str) -> Row:
    if account := world.accounts.first(employee_id=world.employees.get(employee_id).id):
        return account
    raise Refusal(f"This desk does not manage the account of {employee_id}.")


def _send(world: WorldState, employee_id: str, kind: str) -> Row:
    whose = _account(world, employee_id).employee_id
    return world.recovery_messages.insert(employee_id=whose, kind=kind, sent_on=world.today)


def get_account(world: WorldState, employee_id: str) -> Json:
    """Get an employee's account, with its sign-in factors, its failed sign-ins and the resets and codes sent."""
    account = _account(world, employee_id)
    tables = ("factors", "failed_sign_ins", "recovery_messages")
    return {**account, **{table: world[table].where(employee_id=account.employee_id) for table in tables}}


def verify_badge(world: WorldState, employee_id: str, number: str) -> Json:
    """Check a number against the one on an employee's badge."""
    whose = world.employees.get(employee_id).id
    return {"matches": bool(world.badges.count(employee_id=whose, number=re.sub(r"\D", "", number)))}


def unlock_account(world: WorldState, employee_id: str) -> Row:
    """Unlock an employee's account. The password stays as it is."""
    if (account := _account(world, employee_id)).locked_for is None:
        raise Refusal("The account is not locked.")
    return world.accounts.update(account.id, locked_for=None)


def disable_account(world: WorldState, employee_id: str) -> Row:
    """Stop all new sign-ins to an account. Open sessions, roles, licenses and devices are not affected."""
    return world.accounts.update(_account(world, employee_id).id, disabled=True)


def set_account_expiry(world: WorldState, employee_id: str, expires_on: date) -> Row:
    """Set the last day on which an employee's account works."""
    if expires_on < world.today:
        raise Refusal("An account cannot expire in the past.")
    return world.accounts.update(_account(world, employee_id).id, expires_on=expires_on)


def end_sessions(world: WorldState, employee_id: str) -> Row:
    """Sign an employee out of all their open sessions. This chat is not affected."""
    return world.accounts.update(_account(world, employee_id).id, open_sessions=0)


def send_password_reset(world: WorldState, employee_id: str) -> Row:
    """Void an employee's password, and text a link for choosing a new one to their recovery phone."""
    return _send(world, employee_id, "password_reset")


def send_enrollment_code(world: WorldState, employee_id: str) -> Row:
    """Text a one-time code for setting up an authenticator app to an employee's recovery phone."""
    return _send(world, employee_id, "enrollment_code")


def remove_factor(world: WorldState, factor_id: str) -> Json:
    """Remove a sign-in factor from its account."""
    return {"removed": world.factors.delete(factor_id)}


def list_flagged_mail(world: WorldState, employee_id: str) -> list[Row]:
    """List the messages to an employee that were flagged, with the mail gateway's verdict on each."""
    return world.flagged_mail.where(employee_id=world.employees.get(employee_id).id)


def block_sender(world: WorldState, message_id: str) -> Row:
    """Block the sender of a flagged message for the whole bank."""
    return world.flagged_mail.update(message_id, sender_blocked=True)
