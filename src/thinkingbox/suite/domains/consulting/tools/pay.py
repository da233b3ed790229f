"""Vacations and expenses."""

from datetime import date

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_vacations(world: WorldState, employee_id: str) -> Json:
    """List a person's vacations, the days that they have left, and any payout for unused days."""
    return {
        "days_left": world.employees.get(employee_id).vacation_days_left,
        "vacations": world.vacations.where(employee_id=employee_id),
        "payouts": world.vacation_payouts.where(employee_id=employee_id),
    }


def list_office_closures(world: WorldState) -> list[Row]:
    """List the weekdays on which one of the offices is closed."""
    return world.closures.where()


def book_vacation(world: WorldState, employee_id: str, first_day: date, last_day: date, days_charged: int) -> Row:
    """Book a vacation, and take `days_charged` off the days that the person has left."""
    if last_day < first_day or days_charged < 1:
        raise Refusal("A vacation cannot end before it starts, and is charged at least one day.")
    for each in world.vacations.where(employee_id=employee_id):
        if each.first_day <= last_day and first_day <= each.last_day:
            raise Refusal(f"These dates overlap vacation {each.id}.")
    _credit(world, employee_id, -days_charged)
    period = {"first_day": first_day, "last_day": last_day}
    return world.vacations.insert(employee_id=employee_id, **period, days_charged=days_charged)


def restore_vacation_days(world: WorldState, vacation_id: str, days: int) -> Row:
    """Give a person back some of the days that a vacation was charged."""
    vacation = world.vacations.get(vacation_id)
    most = vacation.days_charged - vacation.days_restored
    if not 1 <= days <= most:
        raise Refusal(f"Restore at least one day. Vacation {vacation_id} has {most} that are still charged.")
    _credit(world, vacation.employee_id, days)
    return world.vacations.update(vacation_id, days_restored=vacation.days_restored + days)


def pay_out_vacation(world: WorldState, employee_id: str, amount_cents: int) -> Row:
    """Add a payout for unused vacation days to a leaver's final salary."""
    if amount_cents <= 0:
        raise Refusal("The amount must be above zero.")
    return world.vacation_payouts.insert(employee_id=world.employees.get(employee_id).id, amount_cents=amount_cents)


def list_expense_reports(world: WorldState, employee_id: str) -> list[Row]:
    """List a person's expense reports, without their lines."""
    return world.expense_reports.where(employee_id=world.employees.get(employee_id).id)


def get_expense_report(world: WorldState, report_id: str) -> Json:
    """Get an expense report with its lines. A line is open while it has no `settled_cents`."""
    return world.expense_reports.get(report_id) | {"lines": world.expense_lines.where(report_id=report_id)}


def settle_expense_line(world: WorldState, line_id: str, amount_cents: int) -> Row:
    """Close an expense line and pay this amount for it, which may be 0."""
    line = world.expense_lines.get(line_id)
    if line.settled_cents is not None:
        raise Refusal(f"Line {line_id} has already been settled.")
    if not 0 <= amount_cents <= line.claimed_cents:
        raise Refusal(f"The amount must be from 0 to the {line.claimed_cents} cents that were claimed.")
    return world.expense_lines.update(line_id, settled_cents=amount_cents)


def _credit(world: WorldState, employee_id: str, days: int) -> None:
    world.employees.update(employee_id, vacation_days_left=world.employees.get(employee_id).vacation_days_left + days)
