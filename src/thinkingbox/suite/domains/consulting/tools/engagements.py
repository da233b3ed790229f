"""Client work: engagements, who is on them, and timesheets."""

from datetime import date

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_engagements(world: WorldState) -> list[Json]:
    """List the firm's engagements, past and present, each with its client, lead, last day and notice period."""
    return [_with_client(world, each) for each in world.engagements.where()]


def list_assignments(world: WorldState, employee_id: str) -> list[Json]:
    """List a person's assignments to engagements: past, present and planned."""
    return [
        each | {"engagement": _with_client(world, world.engagements.get(each.engagement_id))}
        for each in world.assignments.where(employee_id=world.employees.get(employee_id).id)
    ]


def list_shareholdings(world: WorldState, employee_id: str) -> list[Json]:
    """List the clients in which a person holds shares."""
    return [
        each | {"client": world.clients.get(each.client_id)}
        for each in world.shareholdings.where(employee_id=world.employees.get(employee_id).id)
    ]


def create_assignment(
    world: WorldState, employee_id: str, engagement_id: str, percent: int, starts_on: date, ends_on: date
) -> Row:
    """Put a person on an engagement, for a percentage of their time."""
    if not 1 <= percent <= 100 or ends_on < starts_on:
        raise Refusal("The percentage must be from 1 to 100, and the end cannot be before the start.")
    who = {"employee_id": world.employees.get(employee_id).id, "engagement_id": world.engagements.get(engagement_id).id}
    return world.assignments.insert(**who, percent=percent, starts_on=starts_on, ends_on=ends_on)


def end_assignment(world: WorldState, assignment_id: str, ends_on: date) -> Row:
    """Set the last day of an assignment."""
    if ends_on < world.assignments.get(assignment_id).starts_on:
        raise Refusal(f"Assignment {assignment_id} cannot end before it starts.")
    return world.assignments.update(assignment_id, ends_on=ends_on)


def list_time_entries(world: WorldState, employee_id: str) -> list[Row]:
    """List the hours that a person has recorded, by day."""
    found = world.time_entries.where(employee_id=world.employees.get(employee_id).id)
    return sorted(found, key=lambda each: each.worked_on)


def move_time_entry(world: WorldState, entry_id: str, engagement_id: str) -> Row:
    """Charge a time entry to another engagement."""
    return world.time_entries.update(entry_id, engagement_id=world.engagements.get(engagement_id).id)


def _with_client(world: WorldState, engagement: Row) -> Json:
    return engagement | {"client": world.clients.get(engagement.client_id)}
