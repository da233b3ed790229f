"""The HR system: people, orientation, referrals, letters and approvals."""

from datetime import date

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.common.contacts import by_email, phone_number


def find_employee(world: WorldState, email: str) -> Row:
    """Get an employee's record by their work e-mail address."""
    return by_email(world.employees, email)


def get_employee(world: WorldState, employee_id: str) -> Row:
    """Get an employee's record by its id."""
    return world.employees.get(employee_id)


def search_directory(world: WorldState, name: str) -> list[Json]:
    """Find employees, including those yet to start, by all or part of their name."""
    return [
        {key: each[key] for key in ("id", "name", "email", "office")}
        for each in world.employees.where()
        if name.strip().lower() in each.name.lower()
    ]


def set_start_date(world: WorldState, employee_id: str, starts_on: date) -> Row:
    """Change the start date of a hire who has not yet begun. Their orientation is not moved by this."""
    if world.employees.get(employee_id).status != "incoming":
        raise Refusal(f"Employee {employee_id} has already started.")
    return world.employees.update(employee_id, starts_on=starts_on)


def set_emergency_phone(world: WorldState, employee_id: str, phone: str) -> Row:
    """Change the phone number of an employee's emergency contact."""
    return world.employees.update(employee_id, emergency_phone=phone_number(phone))


def list_orientations(world: WorldState) -> list[Json]:
    """List the orientations, with their free places and the hires that this desk has booked into each."""
    return [
        each | {"booked": [row.employee_id for row in world.orientation_bookings.where(orientation_id=each.id)]}
        for each in sorted(world.orientations.where(), key=lambda each: each.held_on)
    ]


def book_orientation(world: WorldState, employee_id: str, orientation_id: str) -> Row:
    """Book a hire into an orientation. If they have a booking already, it is moved."""
    wanted = world.orientations.get(orientation_id)
    booking = world.orientation_bookings.first(employee_id=world.employees.get(employee_id).id)
    if booking and booking.orientation_id == orientation_id:
        raise Refusal(f"Employee {employee_id} is already booked into {orientation_id}.")
    if not wanted.places_left:
        raise Refusal(f"Orientation {orientation_id} is full.")
    world.orientations.update(orientation_id, places_left=wanted.places_left - 1)
    if not booking:
        return world.orientation_bookings.insert(employee_id=employee_id, orientation_id=orientation_id)
    left = world.orientations.get(booking.orientation_id)
    world.orientations.update(left.id, places_left=left.places_left + 1)
    return world.orientation_bookings.update(booking.id, orientation_id=orientation_id)


def list_referrals(world: WorldState, hire_id: str) -> list[Row]:
    """List the referrals that were submitted for one hire, by anyone."""
    return world.referrals.where(hire_id=world.employees.get(hire_id).id)


def pay_referral_bonus(world: WorldState, referral_id: str, amount_cents: int) -> Row:
    """Pay a bonus to the person who submitted a referral."""
    if world.referrals.get(referral_id).bonus_paid_cents is not None:
        raise Refusal(f"Referral {referral_id} has already been paid.")
    if amount_cents <= 0:
        raise Refusal("The amount must be above zero.")
    return world.referrals.update(referral_id, bonus_paid_cents=amount_cents)


def list_letters(world: WorldState, employee_id: str) -> list[Row]:
    """List the employment letters that an employee has been sent."""
    return world.letters.where(employee_id=world.employees.get(employee_id).id)


def send_employment_letter(world: WorldState, employee_id: str, states_pay: bool) -> Row:
    """Send an employee a letter that confirms their employment, with or without their pay."""
    return world.letters.insert(employee_id=world.employees.get(employee_id).id, states_pay=states_pay)


def list_approvals(world: WorldState, employee_id: str) -> list[Row]:
    """List the approvals that were requested for a person."""
    return world.approvals.where(employee_id=world.employees.get(employee_id).id)


def request_approval(world: WorldState, employee_id: str, record_id: str) -> Row:
    """Request an approval for a person. The answer does not come during the conversation.

    Args:
        record_id: The id of a software title, an engagement or an expense report.
    """
    if not any(world[table].find(record_id) for table in ("software", "engagements", "expense_reports")):
        raise Refusal(f"{record_id} is not the id of a software title, an engagement or an expense report.")
    whose = world.employees.get(employee_id).id
    return world.approvals.insert(employee_id=whose, record_id=record_id, status="pending")
