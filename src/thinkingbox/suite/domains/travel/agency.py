"""The records that every travel task starts from: a customer, their bookings, and others that look like them."""

from datetime import datetime, timedelta
from typing import Any, get_args

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite import people
from thinkingbox.suite.domains.travel.tools.accounts import Airline
from thinkingbox.suite.domains.travel.tools.hotels import Wish
from thinkingbox.suite.scene import Computed, Scene

_CITIES = "Lisbon Edinburgh Copenhagen Seville Vienna Kyoto Montreal Dublin Prague Florence Krakow Marseille Oslo Ghent"
_HOMES = "Boston Chicago Denver Atlanta Seattle Dallas Philadelphia Minneapolis"
_HOTELS = "Alcove Belfry Cloister Driftwood Evenfall Foxglove Gatehouse Halcyon Inkwell Jasper Kingfisher Lamplight"
COMPANIES = ("Brightwater Labs", "Corvid Logistics", "Fernhill Foods", "Oakum Engineering", "Tessellate Design")
COUNT = ("no", "one", "two", "three", "four", "five", "six")
_FARES = {"basic": -4000, "standard": 0, "flex": 9000}
"""What each fare costs on top of the standard one."""


class Agency:
    """Adds the customer and a namesake, and has the reference identify the customer."""

    def __init__(self, scene: Scene, tier: str = "standard", card: str = "active") -> None:
        self._scene = scene
        self._cities = scene.dice.sample(_CITIES.split(), 12)
        self._hotels = scene.dice.sample(_HOTELS.split(), 12)
        self._home = scene.dice.pick(_HOMES.split())
        self._card = card
        person = scene.person()
        self.customer = self.account(person, tier, card)
        self.namesake = self.account(scene.person(first=person.first, last=person.last), "gold")
        say = "[My e-mail is|My account is under|I'm registered as|The e-mail on my account is]"
        scene.identify(self.customer, "find_customer", say)

    def account(self, person: people.Person, tier: str = "standard", card: str = "active") -> Row:
        customer = self._scene.add("customers", name=person.name, email=person.email, tier=tier)
        self._scene.add("cards", customer_id=customer.id, last_four=self._scene.dice.digits(4), status=card)
        return customer

    def employ(self, company: str, cap: int = 20000) -> None:
        self.customer["company_id"] = self._scene.add("companies", name=company, nightly_cap_cents=cap).id

    def hotel(self, **columns: Any) -> Row:
        """Unless they are given, its name and its city are new to the task."""
        name = f"{self._hotels.pop()} {self._scene.dice.pick(['Hotel', 'Inn', 'Lodge'])}"
        drawn = {"name": name, "city": self._cities.pop(), "requests_offered": list(get_args(Wish))}
        return self._scene.add("hotels", **drawn | columns)

    def room(self, hotel: Row, nightly: int | None = None, name: str = "Classic", sleeps: int = 2) -> Row:
        nightly = nightly or self._scene.dice.between(9000, 24000, 500)
        prices = {"flexible_cents": nightly, "saver_cents": nightly - 2000}
        return self._scene.add("rooms", hotel_id=hotel.id, name=name, sleeps=sleeps, **prices, sold_out_nights=[])

    def stay(self, room: Row, lead: int, nights: int, rate: str = "flexible", **columns: Any) -> Row:
        """Check-in is so many days from today."""
        what = {"room_id": room.id, "people": 2, "rate": rate, "price_cents": room[f"{rate}_cents"] * nights}
        return self._booking("hotel", lead, nights, **what | columns)

    def at(self, lead: int, hour: int) -> datetime:
        """Some time in that hour, so many days from today."""
        return self._scene.now.replace(hour=hour, minute=self._scene.dice.between(0, 55, 5)) + timedelta(days=lead)

    def flight(self, departs: datetime, to: str | None = None, price: int | None = None, **columns: Any) -> Row:
        """From the customer's home town. The price is that of the standard fare."""
        dice = self._scene.dice
        price = price or dice.between(24000, 60000, 500)
        route = {"airline": dice.pick(get_args(Airline)), "origin": self._home, "destination": to or self._cities.pop()}
        on_sale = {f"{fare}_cents": price + extra for fare, extra in _FARES.items()}
        seats = {"seats_left": dice.between(7, 40)}
        return self._scene.add("flights", **route, departs_at=departs, **on_sale | seats | columns)

    def seats(self, flight: Row, party: int, fare: str = "standard", **columns: Any) -> tuple[Row, list[Row]]:
        """A booking and its travelers, of whom the owner is the first."""
        what = {"flight_id": flight.id, "people": party, "rate": fare, "price_cents": flight[f"{fare}_cents"] * party}
        booking = self._booking("flight", (flight.departs_at.date() - self._scene.today).days, 0, **what | columns)
        return booking, self._travelers(booking, checked_bags=1, meal="regular")

    def places(self, name: str, lead: int, party: int, each: int, **columns: Any) -> tuple[Row, list[Row]]:
        """The same for a tour."""
        tour = self._scene.add("tours", name=name, starts_on=self._scene.day(lead))
        booking = self._booking("tour", lead, 7, tour_id=tour.id, people=party, price_cents=each * party, **columns)
        return booking, self._travelers(booking)

    def discuss_stay(self, booking: Row, hotel: Row, room: Row) -> str:
        """Hides an upcoming stay among like ones, has the reference find it, and returns what the user calls it."""
        dice = self._scene.dice
        self.stay(room, dice.between(50, 70), 2, customer_id=self.namesake.id, price_cents=31000)
        self.stay(room, -dice.between(120, 300), 2, price_cents=29000)
        return self.discuss(booking, f"my upcoming stay at the {hotel.name}")

    def discuss_flight(self, booking: Row, flight: Row) -> str:
        """The same for a flight. If it has been flown, its look-alikes have not, and the other way round."""
        dice, flown = self._scene.dice, booking.status == "completed"
        other = self.flight(self.at(dice.between(120, 300) * (1 if flown else -1), 11), flight.destination)
        self.seats(other, 1, customer_id=self.namesake.id)
        self.seats(other, 1)
        return self.discuss(booking, f"my {'last' if flown else 'upcoming'} flight to {flight.destination}")

    def discuss(self, booking: Row, called: str) -> str:
        scene = self._scene
        self.other_trips(scene.lookalikes - 1)
        exact = f"[The booking number is|It's booking|My confirmation says] {booking.id}."
        hint = "I [don't have|can't find] the booking number, but [you should see it|it will be] on my account."
        cues = ["booking number", "booking id", "booking ref", "confirmation number", "which booking", "which one"]
        scene.know_number("booking", cues, exact, hint, "list_bookings", customer_id=self.customer.id)
        scene.look("get_booking", booking_id=booking.id)
        return called

    def other_trips(self, count: int) -> None:
        dice = self._scene.dice
        for number in range(count):
            lead = dice.pick([dice.between(10, 90), -dice.between(10, 90)])
            if number % 2:
                self.seats(self.flight(self.at(lead, 15)), 1)
            else:
                self.stay(self.room(self.hotel()), lead, dice.between(1, 5), dice.pick(["flexible", "saver"]))

    def charge(self, booking: Row, cents: int) -> None:
        """What a request costs, which may be nothing."""
        self._scene.cite("2.1", "2.2")
        if cents:
            self._scene.do("charge_card", booking_id=booking.id, amount_cents=Computed(cents))

    def refund(self, booking: Row, cents: int, *, credit: bool = False) -> None:
        """What a request is due, which may be nothing."""
        self._scene.cite("2.1", "2.2", "2.3")
        paid_as = "travel_credit" if credit or self._card == "closed" else "card"
        if cents:
            self._scene.do("issue_refund", booking_id=booking.id, amount_cents=Computed(cents), paid_as=paid_as)

    def _booking(self, kind: str, lead: int, days: int, **columns: Any) -> Row:
        scene = self._scene
        drawn = {
            "customer_id": self.customer.id,
            "status": "confirmed" if lead >= 0 else "completed",
            "starts_on": scene.day(lead),
            "ends_on": scene.day(lead + days),
            "booked_at": self.at(min(lead, 0) - scene.dice.between(15, 60), 18),
        }
        booking = scene.add("bookings", kind=kind, **drawn | columns)
        paid = {"amount_cents": booking.price_cents, "charged_on": booking.booked_at.date()}
        scene.add("charges", booking_id=booking.id, purpose="booking", status="settled", **paid)
        return booking

    def _travelers(self, booking: Row, **columns: Any) -> list[Row]:
        names = [self.customer.name, *(self._scene.person().name for _ in range(booking.people - 1))]
        return [self._scene.add("travelers", booking_id=booking.id, name=name, **columns) for name in names]
