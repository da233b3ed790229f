"""Claims, what is paid on them, and glass jobs."""

from datetime import date
from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_claims(world: WorldState, policy_id: str) -> Json:
    """List the claims and the glass jobs of a policy's vehicles."""
    vehicles = [each.id for each in world.vehicles.where(policy_id=world.policies.get(policy_id).id)]
    brief = ("id", "vehicle_id", "driver_id", "kind", "loss_on", "status")
    return {
        "claims": [{key: claim[key] for key in brief} for claim in world.claims.where(vehicle_id=vehicles)],
        "glass_jobs": world.glass_jobs.where(vehicle_id=vehicles),
    }


def get_claim(world: WorldState, claim_id: str) -> Json:
    """Get a claim in full, with its estimate, its rental bills and its payouts so far."""
    claim = world.claims.get(claim_id)
    attached = {table: world[table].where(claim_id=claim_id) for table in ("rental_bills", "payouts")}
    return claim | {"policy_id": world.vehicles.get(claim.vehicle_id).policy_id} | attached


def open_claim(
    world: WorldState,
    vehicle_id: str,
    driver_id: str,
    kind: Literal["collision", "comprehensive"],
    loss_on: date,
    deductible_cents: int,
    description: str,
) -> Row:
    """Open a claim, and have an appraiser contact the customer.

    Args:
        driver_id: Who was driving, from the drivers of the vehicle's policy.
        description: What happened, for the appraiser.
    """
    if world.drivers.get(driver_id).policy_id != world.vehicles.get(vehicle_id).policy_id:
        raise Refusal(f"Driver {driver_id} and vehicle {vehicle_id} are not on the same policy.")
    if loss_on > world.today or deductible_cents < 0:
        raise Refusal("The loss cannot be in the future, nor the deductible negative.")
    loss = {"vehicle_id": vehicle_id, "driver_id": driver_id, "kind": kind, "loss_on": loss_on}
    return world.claims.insert(**loss, deductible_cents=deductible_cents, description=description, status="open")


def pay_claim(
    world: WorldState,
    claim_id: str,
    purpose: Literal["vehicle", "rental"],
    payee: Literal["customer", "lienholder"],
    amount_cents: int,
) -> Row:
    """Make one payout on a claim, by bank transfer. This cannot be undone, and does not close the claim."""
    vehicle = world.vehicles.get(world.claims.get(claim_id).vehicle_id)
    if amount_cents <= 0:
        raise Refusal("The amount must be above 0.")
    if payee == "lienholder" and not vehicle.lienholder:
        raise Refusal(f"Vehicle {vehicle.id} has no lienholder.")
    return world.payouts.insert(
        claim_id=claim_id, purpose=purpose, payee=payee, amount_cents=amount_cents, paid_on=world.today
    )


def close_claim(world: WorldState, claim_id: str) -> Row:
    """Mark a claim as closed. Nothing is paid by this."""
    return world.claims.update(claim_id, status="closed")


def request_settlement_approval(world: WorldState, claim_id: str, amount_cents: int) -> Row:
    """Ask the adjusters to approve the settlement of a claim. The answer takes a few days."""
    policy_id = world.vehicles.get(world.claims.get(claim_id).vehicle_id).policy_id
    return world.approvals.insert(policy_id=policy_id, claim_id=claim_id, amount_cents=amount_cents, status="pending")


def book_glass_job(
    world: WorldState,
    vehicle_id: str,
    work: Literal["repair", "replacement"],
    place: Literal["mobile", "workshop"],
    charge_cents: int,
) -> Row:
    """Have a glazier repair or replace a windshield.

    Args:
        charge_cents: What the customer pays the glazier, or 0.
    """
    if charge_cents < 0:
        raise Refusal("A charge cannot be negative.")
    job = {"work": work, "place": place, "charge_cents": charge_cents}
    return world.glass_jobs.insert(vehicle_id=world.vehicles.get(vehicle_id).id, **job, booked_on=world.today)
