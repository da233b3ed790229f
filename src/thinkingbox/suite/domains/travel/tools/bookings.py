"""What stays, flights and tours have in common."""

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.domains.travel.guards import confirmed


def list_bookings(world: WorldState, customer_id: str) -> list[Json]:
    """List a customer's hotel, flight and tour bookings, past and upcoming."""
    return [
        {key: booking[key] for key in ("id", "kind", "status", "starts_on", "ends_on")}
        | {"for": _title(world, booking)}
        for booking in world.bookings.where(customer_id=world.customers.get(customer_id).id)
    ]


def get_booking(world: WorldState, booking_id: str) -> Json:
    """Get a booking with its owner, its hotel, flight or tour, and its special requests or travelers."""
    booking = world.bookings.get(booking_id)
    owner = world.customers.get(booking.customer_id)
    found = {key: value for key, value in booking.items() if value is not None}
    found["owner"] = {"name": owner.name, "tier": owner.tier, "card": world.cards.first(customer_id=owner.id)}
    if booking.kind == "hotel":
        room = world.rooms.get(booking.room_id)
        requests = world.special_requests.where(booking_id=booking.id)
        return found | {"hotel": world.hotels.get(room.hotel_id), "room": room, "special_requests": requests}
    booked = world.flights.get(booking.flight_id) if booking.kind == "flight" else world.tours.get(booking.tour_id)
    return found | {booking.kind: booked, "travelers": world.travelers.where(booking_id=booking.id)}


def cancel_booking(world: WorldState, booking_id: str) -> Row:
    """Cancel a hotel stay or a flight for everyone on it. No money is paid back by this."""
    return world.bookings.update(confirmed(world, booking_id, "hotel", "flight").id, status="cancelled")


def cancel_tour_place(world: WorldState, traveler_id: str) -> Row:
    """Cancel one traveler's place on a tour. No money is paid back by this."""
    traveler = world.travelers.get(traveler_id)
    booking = confirmed(world, traveler.booking_id, "tour")
    if traveler.cancelled:
        raise Refusal(f"The place of traveler {traveler_id} has already been cancelled.")
    if world.travelers.count(booking_id=booking.id, cancelled=False) == 1:
        world.bookings.update(booking.id, status="cancelled")
    return world.travelers.update(traveler_id, cancelled=True)


def _title(world: WorldState, booking: Row) -> str:
    if booking.kind == "hotel":
        hotel = world.hotels.get(world.rooms.get(booking.room_id).hotel_id)
        return f"{hotel.name}, {hotel.city}"
    if booking.kind == "flight":
        flight = world.flights.get(booking.flight_id)
        return f"{flight.origin} to {flight.destination}"
    return str(world.tours.get(booking.tour_id).name)
