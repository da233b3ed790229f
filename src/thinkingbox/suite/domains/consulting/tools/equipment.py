"""The IT systems: hardware and software seats."""

from datetime import date
from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_equipment(world: WorldState, employee_id: str) -> Json:
    """List the assets that a person holds, with any return, and the equipment on order for them."""
    held = world.assets.where(holder_id=world.employees.get(employee_id).id)
    return {
        "assets": [each | {"return": world.asset_returns.first(asset_id=each.id)} for each in held],
        "orders": world.equipment_orders.where(employee_id=employee_id),
    }


def order_equipment(
    world: WorldState,
    employee_id: str,
    item: Literal["standard_laptop", "performance_laptop", "phone", "monitor"],
    deliver_to: Literal["home", "office"],
    speed: Literal["standard", "express"],
) -> Row:
    """Order one piece of equipment for a person."""
    whose = world.employees.get(employee_id).id
    return world.equipment_orders.insert(employee_id=whose, item=item, deliver_to=deliver_to, speed=speed)


def open_asset_return(
    world: WorldState, asset_id: str, destination: Literal["it_stores", "client", "legal_vault"], due_on: date
) -> Row:
    """Have the holder of an asset hand it in by a given day."""
    _in_use(world, asset_id)
    world.assets.update(asset_id, status="return_due")
    return world.asset_returns.insert(asset_id=asset_id, destination=destination, due_on=due_on)


def sell_asset(world: WorldState, asset_id: str, price_cents: int) -> Row:
    """Sell an asset to its holder. The price is taken from their next salary."""
    _in_use(world, asset_id)
    if price_cents < 0:
        raise Refusal("The price cannot be negative.")
    return world.assets.update(asset_id, status="sold", sold_for_cents=price_cents)


def list_software(world: WorldState) -> list[Json]:
    """List the software titles, with a seat's yearly cost, the free seats, and any practice that one is limited to."""
    return [each | {"seats_free": _free(world, each)} for each in world.software.where()]


def list_seats(world: WorldState, software_id: str) -> list[Row]:
    """List the seats of a title: who has each, and when it was last used."""
    return world.seats.where(software_id=world.software.get(software_id).id)


def assign_seat(world: WorldState, employee_id: str, software_id: str) -> Row:
    """Give a person a free seat of a title."""
    title = world.software.get(software_id)
    if world.seats.count(employee_id=world.employees.get(employee_id).id, software_id=software_id, released=False):
        raise Refusal(f"Employee {employee_id} already has a seat of {title.name}.")
    if not _free(world, title):
        raise Refusal(f"All seats of {title.name} are taken.")
    return world.seats.insert(employee_id=employee_id, software_id=software_id)


def release_seat(world: WorldState, seat_id: str) -> Row:
    """Take a seat away from its holder, which frees it."""
    if world.seats.get(seat_id).released:
        raise Refusal(f"Seat {seat_id} has already been released.")
    return world.seats.update(seat_id, released=True)


def _free(world: WorldState, title: Row) -> int:
    return int(title.seats) - world.seats.count(software_id=title.id, released=False)


def _in_use(world: WorldState, asset_id: str) -> None:
    if (status := world.assets.get(asset_id).status) != "in_use":
        raise Refusal(f"Asset {asset_id} is not in use: its status is {status}.")
