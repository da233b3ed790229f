"""Hotels, their rooms, and stays in them."""

from datetime import date
from typing import Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.domains.travel.guards import confirmed

Wish = Literal["quiet_room", "high_floor", "crib", "late_checkout", "parking", "pet"]


def search_hotels(world: WorldState, city: str) -> list[Json]:
    """List the hotels that we sell in a city."""
    return [
        {"id": hotel.id, "name": hotel.name, "city": hotel.city}
        for hotel in world.hotels.where()
        if hotel.city.lower() in city.lower()
    ]


def get_hotel(world: WorldState, hotel_id: str) -> Json:
    """Get the special requests that a hotel offers, and its rooms with today's prices a night and sold-out nights."""
    return world.hotels.get(hotel_id) | {"rooms": world.rooms.where(hotel_id=hotel_id)}


def book_hotel(
    world: WorldState,
    customer_id: str,
    room_id: str,
    check_in: date,
    check_out: date,
    guests: int,
    rate: Literal["flexible", "saver"],
    billed_to: Literal["card", "company"],
) -> Row:
    """Book one room, and collect its price from the customer's card or their company."""
    customer, room = world.customers.get(customer_id), world.rooms.get(room_id)
    if not 0 < guests <= room.sleeps:
        raise Refusal(f"Room {room_id} sleeps 1 to {room.sleeps} guests.")
    if billed_to == "company" and not customer.company_id:
        raise Refusal(f"Account {customer_id} is not linked to a company.")
    price = room[f"{rate}_cents"] * _nights(world, room, check_in, check_out)
    what = {"kind": "hotel", "room_id": room.id, "starts_on": check_in, "ends_on": check_out, "people": guests}
    terms = {"rate": rate, "price_cents": price, "billed_to": billed_to, "booked_at": world.now}
    booking = world.bookings.insert(customer_id=customer.id, status="confirmed", **what, **terms)
    if billed_to == "card":
        paid = {"amount_cents": price, "purpose": "booking", "status": "settled", "charged_on": world.today}
        world.charges.insert(booking_id=booking.id, **paid)
    return Row({key: value for key, value in booking.items() if value is not None})


def add_special_request(world: WorldState, booking_id: str, kind: Wish) -> Row:
    """Record a special request on a hotel booking, for the hotel to see. No fee is collected by this."""
    booking = confirmed(world, booking_id, "hotel")
    if world.special_requests.first(booking_id=booking.id, kind=kind):
        raise Refusal(f"Booking {booking_id} already has the request {kind}.")
    return world.special_requests.insert(booking_id=booking.id, kind=kind)


def change_stay_dates(world: WorldState, booking_id: str, check_in: date, check_out: date) -> Row:
    """Give a hotel booking new dates. Its recorded price stays as it is, and no money is moved by this."""
    _nights(world, world.rooms.get(confirmed(world, booking_id, "hotel").room_id), check_in, check_out)
    return world.bookings.update(booking_id, starts_on=check_in, ends_on=check_out)


def list_approvals(world: WorldState, customer_id: str) -> list[Row]:
    """List the stays that a customer's company has been asked to approve, and its answers."""
    return world.approvals.where(customer_id=world.customers.get(customer_id).id)


def request_approval(world: WorldState, customer_id: str, room_id: str, check_in: date, check_out: date) -> Row:
    """Ask the travel manager of a customer's company to approve a stay. The answer takes a day or two."""
    if not world.customers.get(customer_id).company_id:
        raise Refusal(f"Account {customer_id} is not linked to a company.")
    _nights(world, world.rooms.get(room_id), check_in, check_out)
    stay = {"room_id": room_id, "check_in": check_in, "check_out": check_out}
    return world.approvals.insert(customer_id=customer_id, **stay, status="pending")


def _nights(world: WorldState, room: Row, check_in: date, check_out: date) -> int:
    if not world.today <= check_in < check_out:
        raise Refusal("Check-in must be today or later, and before check-out.")
    if full := [night for night in room.sold_out_nights if check_in <= date.fromisoformat(night) < check_out]:
        raise Refusal(f"Room {room.id} is sold out on the night of {full[0]}.")
    return (check_out - check_in).days
