"""Policies, with their vehicles, coverage and drivers."""

from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState

_RENTAL_DAILY_LIMIT = 4000


def list_policies(world: WorldState, customer_id: str) -> list[Json]:
    """List the policies that a customer holds, with the vehicles on each."""
    return [
        {"id": policy.id, "status": policy.status}
        | {"vehicles": [f"{car.year} {car.color} {car.model}" for car in world.vehicles.where(policy_id=policy.id)]}
        for policy in world.policies.where(customer_id=world.customers.get(customer_id).id)
    ]


def get_policy(world: WorldState, policy_id: str) -> Json:
    """Get an insurance policy with its card, its drivers, and its vehicles and their coverage."""
    policy = world.policies.get(policy_id)
    return policy | {
        "card": world.cards.get(policy.card_id),
        "drivers": [
            driver | {"name": world.licenses.get(driver.license_id).name}
            for driver in world.drivers.where(policy_id=policy_id)
        ],
        "vehicles": [
            vehicle | {"coverages": world.coverages.where(vehicle_id=vehicle.id)}
            for vehicle in world.vehicles.where(policy_id=policy_id)
        ],
    }


def reinstate_policy(world: WorldState, policy_id: str, fee_cents: int) -> Row:
    """Put a lapsed policy back in force. No payment is taken by this.

    Args:
        fee_cents: The reinstatement fee to collect at renewal, or 0.
    """
    if world.policies.get(policy_id).status != "lapsed":
        raise Refusal(f"Policy {policy_id} has not lapsed.")
    if fee_cents < 0:
        raise Refusal("A fee cannot be negative.")
    return world.policies.update(policy_id, status="active", reinstatement_fee_cents=fee_cents)


def cancel_policy(world: WorldState, policy_id: str) -> Row:
    """End a policy today. No money is paid back by this."""
    if world.policies.get(policy_id).status == "cancelled":
        raise Refusal(f"Policy {policy_id} has already been cancelled.")
    return world.policies.update(policy_id, status="cancelled", cancelled_on=world.today)


def set_deductible(
    world: WorldState, vehicle_id: str, kind: Literal["collision", "comprehensive"], deductible_cents: int
) -> Row:
    """Change the deductible of one kind of coverage on a vehicle."""
    if not (coverage := world.coverages.first(vehicle_id=world.vehicles.get(vehicle_id).id, kind=kind)):
        raise Refusal(f"Vehicle {vehicle_id} has no {kind} coverage.")
    if deductible_cents < 0:
        raise Refusal("A deductible cannot be negative.")
    return world.coverages.update(coverage.id, deductible_cents=deductible_cents)


def add_coverage(world: WorldState, vehicle_id: str, kind: Literal["roadside", "rental"]) -> Row:
    """Add optional coverage to a vehicle, starting today."""
    if world.coverages.first(vehicle_id=world.vehicles.get(vehicle_id).id, kind=kind):
        raise Refusal(f"Vehicle {vehicle_id} already has {kind} coverage.")
    limit = _RENTAL_DAILY_LIMIT if kind == "rental" else None
    return world.coverages.insert(vehicle_id=vehicle_id, kind=kind, started_on=world.today, daily_limit_cents=limit)


def retire_vehicle(world: WorldState, vehicle_id: str) -> Row:
    """Stop insuring a vehicle. Its policy stays in force."""
    return world.vehicles.update(vehicle_id, retired=True)


def check_license(world: WorldState, license_id: str) -> Json:
    """Get the state's record of a driver's license, with its violations.

    Args:
        license_id: The license number, such as DL-00000.
    """
    found = _license(world, license_id)
    return found | {"violations": world.violations.where(license_id=found.id)}


def add_driver(
    world: WorldState, policy_id: str, license_id: str, rating: Literal["learner", "young", "standard"]
) -> Row:
    """List the holder of a license as a driver on a policy."""
    which = {"policy_id": world.policies.get(policy_id).id, "license_id": _license(world, license_id).id}
    if world.drivers.first(**which):
        raise Refusal(f"The holder of {license_id} is already on policy {policy_id}.")
    return world.drivers.insert(**which, rating=rating, status="listed")


def set_driver_status(world: WorldState, driver_id: str, status: Literal["listed", "excluded", "removed"]) -> Row:
    """Remove a driver from their policy, exclude them from its coverage, or list them again."""
    return world.drivers.update(driver_id, status=status)


def list_approvals(world: WorldState, policy_id: str) -> list[Row]:
    """List the approvals requested for a policy's drivers and claims, with their answers."""
    return world.approvals.where(policy_id=world.policies.get(policy_id).id)


def request_driver_approval(world: WorldState, policy_id: str, license_id: str) -> Row:
    """Ask the underwriters to approve a new driver. The answer takes a few days."""
    policy = world.policies.get(policy_id)
    return world.approvals.insert(policy_id=policy.id, license_id=_license(world, license_id).id, status="pending")


def _license(world: WorldState, number: str) -> Row:
    return world.licenses.get(number.strip().upper())
