"""People: the directory, HR's records, mailing lists and travel."""

import re
from datetime import date

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.common.contacts import by_email


def find_employee(world: WorldState, email: str) -> Row:
    """Find a member of staff or a contractor in the directory by their work e-mail address."""
    return by_email(world.employees, email)


def get_employee(world: WorldState, employee_id: str) -> Row:
    """Get a directory entry by its id."""
    return world.employees.get(employee_id)


def get_hr_record(world: WorldState, employee_id: str) -> Json:
    """Get what HR holds on an employee: leaving date, contract, background screening and courses passed."""
    whose = world.employees.get(employee_id).id
    return {
        "record": world.hr_records.first(employee_id=whose),
        "courses_passed": world.courses_passed.where(employee_id=whose),
    }


def set_desk(world: WorldState, employee_id: str, desk: str) -> Row:
    """Change an employee's desk in the directory."""
    if not (parts := re.fullmatch(r"(\d)\W*([A-Z])\W*(\d\d)", desk.strip().upper())):
        raise Refusal("A desk is written like 3-B12.")
    return world.employees.update(employee_id, desk=f"{parts[1]}-{parts[2]}{parts[3]}")


def list_mailing_lists(world: WorldState, employee_id: str) -> list[Json]:
    """List all mailing lists, and whether an employee is on each."""
    joined = [each.list_id for each in world.subscriptions.where(employee_id=world.employees.get(employee_id).id)]
    return [{**each, "subscribed": each.id in joined} for each in world.mailing_lists.where()]


def join_mailing_list(world: WorldState, employee_id: str, list_id: str) -> Row:
    """Add an employee to a mailing list."""
    link = {"employee_id": world.employees.get(employee_id).id, "list_id": world.mailing_lists.get(list_id).id}
    if world.subscriptions.count(**link):
        raise Refusal("They are already on that list.")
    return world.subscriptions.insert(**link)


def list_countries(world: WorldState) -> list[Row]:
    """List countries, and how far the bank allows remote work from each."""
    return world.countries.where()


def list_travel_permits(world: WorldState, employee_id: str) -> list[Row]:
    """List an employee's travel permits, past and future."""
    return world.travel_permits.where(employee_id=world.employees.get(employee_id).id)


def issue_travel_permit(world: WorldState, employee_id: str, country_id: str, first_day: date, last_day: date) -> Row:
    """Let an employee sign in from another country, from the first day to the last, both included."""
    if not world.today <= first_day <= last_day:
        raise Refusal("A permit cannot start in the past, or end before it starts.")
    link = {"employee_id": world.employees.get(employee_id).id, "country_id": world.countries.get(country_id).id}
    return world.travel_permits.insert(**link, first_day=first_day, last_day=last_day)
