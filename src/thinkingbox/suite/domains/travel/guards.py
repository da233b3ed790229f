"""The check that comes before any change to a booking. It is not a tool, so it lives outside `tools/`."""

from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def confirmed(world: WorldState, booking_id: str, *kinds: str) -> Row:
    booking = world.bookings.get(booking_id)
    if booking.kind not in kinds:
        raise Refusal(f"Booking {booking_id} is for a {booking.kind}. This works only for a {' or a '.join(kinds)}.")
    if booking.status != "confirmed":
        raise Refusal(f"Booking {booking_id} is already {booking.status}.")
    return booking
