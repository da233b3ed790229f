"""Roles, approvals and emergency access."""

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def _described(world: WorldState, role: Row) -> Json:
    conflicts = [each.other_role_id for each in world.conflicts.where(role_id=role.id)]
    conflicts += [each.role_id for each in world.conflicts.where(other_role_id=role.id)]
    return {**role, "conflicts_with": conflicts}


def list_roles(world: WorldState) -> list[Json]:
    """List the catalog of roles: system, tier, owner, required course and conflicting roles."""
    return [_described(world, role) for role in world.roles.where()]


def list_held_roles(world: WorldState, employee_id: str) -> list[Json]:
    """List the roles that an employee holds, and when they last used each."""
    grants = world.grants.where(employee_id=world.employees.get(employee_id).id)
    return [{**_described(world, world.roles.get(each.role_id)), "last_used_on": each.last_used_on} for each in grants]


def grant_role(world: WorldState, employee_id: str, role_id: str) -> Row:
    """Give an employee a role, at once."""
    link = {"employee_id": world.employees.get(employee_id).id, "role_id": world.roles.get(role_id).id}
    if world.grants.count(**link):
        raise Refusal("They already hold that role.")
    return world.grants.insert(**link)


def revoke_role(world: WorldState, employee_id: str, role_id: str) -> Json:
    """Take a role away from an employee."""
    if grant := world.grants.first(employee_id=employee_id, role_id=role_id):
        return {"revoked": world.grants.delete(grant.id)}
    raise Refusal(f"{employee_id} does not hold the role {role_id}.")


def list_approvals(world: WorldState, employee_id: str) -> list[Row]:
    """List the approvals that were requested for an employee, of any subject and status."""
    return world.approvals.where(employee_id=world.employees.get(employee_id).id)


def request_approval(world: WorldState, employee_id: str, subject_id: str, approver_id: str) -> Row:
    """Ask someone to approve something for an employee.

    Args:
        employee_id: Who it is for.
        subject_id: The id of the role, software, incident or account.
        approver_id: The employee who is to decide.
    """
    if not any(world[table].find(subject_id) for table in ("roles", "software", "incidents", "accounts")):
        raise Refusal(f"{subject_id} is not the id of a role, software, an incident or an account.")
    people = {"employee_id": world.employees.get(employee_id).id, "approver_id": world.employees.get(approver_id).id}
    return world.approvals.insert(**people, subject_id=subject_id, status="pending")


def list_incidents(world: WorldState) -> list[Json]:
    """List recent production incidents, with the emergency access that was opened for each."""
    access = world.emergency_access
    return [{**each, "emergency_access": access.where(incident_id=each.id)} for each in world.incidents.where()]


def list_on_call_shifts(world: WorldState, employee_id: str) -> list[Row]:
    """List an employee's on-call shifts."""
    return world.shifts.where(employee_id=world.employees.get(employee_id).id)


def open_emergency_access(world: WorldState, employee_id: str, incident_id: str, hours: int) -> Row:
    """Give an employee production access to an incident's system, for so many hours from now."""
    if not 1 <= hours <= 24:
        raise Refusal("Emergency access lasts from 1 to 24 hours.")
    link = {"employee_id": world.employees.get(employee_id).id, "incident_id": world.incidents.get(incident_id).id}
    return world.emergency_access.insert(**link, hours=hours)
