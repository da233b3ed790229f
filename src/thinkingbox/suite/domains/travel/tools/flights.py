"""Flights, and the travelers on them."""

from datetime import date
from typing import Literal

from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.domains.travel.guards import confirmed

Meal = Literal["regular", "vegetarian", "vegan", "gluten_free", "halal", "kosher"]


def search_flights(world: WorldState, origin: str, destination: str, day: date) -> list[Row]:
    """List a day's flights between two cities, with the seats left and each fare's price for one traveler.

    Args:
        origin: The name of a city.
        destination: The name of a city.
    """
    return [
        flight
        for flight in world.flights.where()
        if flight.origin.lower() in origin.lower()
        and flight.destination.lower() in destination.lower()
        and flight.departs_at.date() == day
    ]


def change_flight(world: WorldState, booking_id: str, flight_id: str) -> Row:
    """Move everyone on a booking to another flight. Its recorded price stays as it is, and nothing is charged."""
    booking, flight = confirmed(world, booking_id, "flight"), world.flights.get(flight_id)
    if flight.id == booking.flight_id:
        raise Refusal(f"Booking {booking_id} is already on flight {flight_id}.")
    if flight.departs_at <= world.now:
        raise Refusal(f"Flight {flight_id} has left.")
    if flight.seats_left < booking.people:
        raise Refusal(f"Flight {flight_id} has too few seats: {flight.seats_left} for a party of {booking.people}.")
    day = flight.departs_at.date()
    return world.bookings.update(booking_id, flight_id=flight.id, starts_on=day, ends_on=day)


def rename_traveler(world: WorldState, traveler_id: str, name: str) -> Row:
    """Change the name on a traveler's flight ticket. Nothing is charged by this.

    Args:
        name: First name and then last name, with no title.
    """
    return world.travelers.update(_flying(world, traveler_id), name=" ".join(name.split()).title())


def set_meal(world: WorldState, traveler_id: str, meal: Meal) -> Row:
    """Set one traveler's meal on a flight."""
    return world.travelers.update(_flying(world, traveler_id), meal=meal)


def set_checked_bags(world: WorldState, traveler_id: str, total: int) -> Row:
    """Set how many checked bags one traveler has on a flight. Nothing is charged by this.

    Args:
        total: All of their bags, including those that they already have.
    """
    if not 0 <= total <= 9:
        raise Refusal("The airlines' systems take 0 to 9 bags.")
    return world.travelers.update(_flying(world, traveler_id), checked_bags=total)


def _flying(world: WorldState, traveler_id: str) -> str:
    confirmed(world, world.travelers.get(traveler_id).booking_id, "flight")
    return traveler_id
