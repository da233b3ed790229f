"""Flights that have not left yet."""

from datetime import timedelta

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.travel.agency import COUNT, Agency
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Scene


class ChangeFlight(Family):
    """To the first flight of another day that has room. Prices are those of the standard fare, for one traveler."""

    fare: str = "standard"
    tier: str = "standard"
    party: int = 2
    paid: int = 30000
    price: int = 34000
    spare_seats: int = 5
    """On the day's first flight, once the party is on it. The second flight costs $40 more."""
    codeshare: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        paid = dice.between(24000, 52000, 500)
        price = paid + dice.pick([-3000, 0, 2500, 4500, 8000])
        one = cls(party=dice.between(2, 4), paid=paid, price=price, spare_seats=dice.pick([0, 0, 6]))
        yield one.versus(fare="basic")
        yield one.versus(fare="flex")
        yield one.versus(tier="gold")
        yield one.versus(spare_seats=-1)
        yield one.versus(codeshare=True)

    def build(self, scene: Scene) -> None:
        agency, lead = Agency(scene, self.tier), scene.dice.between(8, 30)
        booked = agency.flight(agency.at(lead, 10), price=self.paid, codeshare=self.codeshare)
        booking, _ = agency.seats(booked, self.party, self.fare)
        lead, to = lead + scene.dice.pick([-3, -1, 1, 2, 7]), booked.destination
        first = agency.flight(agency.at(lead, 7), to, self.price, seats_left=self.party + self.spare_seats)
        second = agency.flight(agency.at(lead, 13), to, self.price + 4000)
        agency.flight(agency.at(lead, 20), to, self.price - 2000)
        called = agency.discuss_flight(booking, booked)

        scene.ask(
            f"[Please move|I need to change|I'd like to switch] {called} to {words.day(scene.day(lead))}, for everyone "
            "on the booking. [We want|Put us on] the earliest flight that day that has seats for all of us."
        )
        cues = ["alternative", "instead", "cancel"]
        scene.know("other options", cues, "If you can't change it, leave the booking as it is.", hidden=True)

        scene.cite("8.1")
        if self.fare == "basic":
            scene.cite("2.4")
            return scene.ticket("change", booking.id, "declined")
        if self.codeshare:
            scene.cite("8.4")
            return scene.ticket("change", booking.id, "escalated", "airline_desk")
        scene.look("search_flights", origin=booked.origin, destination=to, day=scene.day(lead))
        scene.cite("8.2", "8.3")
        flight = first if scene.reaches(self.spare_seats, 0) else second
        fee = 6000 if self.fare == "standard" and self.tier == "standard" else 0
        scene.do("change_flight", booking_id=booking.id, flight_id=flight.id)
        agency.charge(booking, self.party * (fee + max(0, flight.standard_cents - self.paid)))
        return scene.ticket("change", booking.id, "completed")


class CancelFlight(Family, test_only=True):
    """The fare decides, unless the booking is fresh or the airline has retimed the flight."""

    fare: str = "standard"
    party: int = 2
    paid: int = 30000
    hours_ago: int = 500
    lead: int = 20
    retimed_minutes: int = 0

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        fare, party, paid = dice.pick(["basic", "standard"]), dice.between(1, 4), dice.between(22000, 64000, 500)
        fresh = cls(fare=fare, party=party, paid=paid, hours_ago=dice.pick([20, 23, 24]), lead=dice.pick([7, 7, 25]))
        retimed = cls(fare=fare, party=party, paid=paid, retimed_minutes=dice.pick([180, 180, -180, 260]))
        yield fresh.versus(hours_ago=25)
        yield fresh.versus(lead=6)
        yield retimed.versus(retimed_minutes=dice.pick([175, 90]))
        yield cls(fare=fare, party=party, paid=paid).versus(fare="flex")

    def build(self, scene: Scene) -> None:
        agency = Agency(scene)
        flight = agency.flight(agency.at(self.lead, 14), price=self.paid + 1500)
        if self.retimed_minutes:
            flight["retimed_from"] = flight.departs_at - timedelta(minutes=self.retimed_minutes)
        sold = {"booked_at": scene.now - timedelta(hours=self.hours_ago), "price_cents": self.paid * self.party}
        booking, _ = agency.seats(flight, self.party, self.fare, **sold)
        called = agency.discuss_flight(booking, flight)

        everyone = ", for everyone on the booking" if self.party > 1 else ""
        scene.ask(f"[Please cancel|I need to cancel|I want to cancel] {called}{everyone}. [The trip is off.|]")
        cues = ["still want", "still like", "still wish", "anyway", "keep"]
        scene.know("whether you still want to cancel", cues, "Yes, cancel it, whatever I get back.", hidden=True)

        scene.cite("9.1", "9.2", "9.3")
        scene.do("cancel_booking", booking_id=booking.id)
        is_fresh = scene.within(self.hours_ago, 24) and scene.reaches(self.lead, 7)
        if is_fresh or scene.reaches(abs(self.retimed_minutes), 180, step=5) or self.fare == "flex":
            agency.refund(booking, booking.price_cents)
        elif self.fare == "standard":
            agency.refund(booking, booking.price_cents - 5000 * self.party, credit=True)
        scene.ticket("cancellation", booking.id, "completed")


def _misspelled(name: str, letters: int) -> str:
    """The wrong letters are nowhere in the right name, so no fewer edits will mend it."""
    wrong = [each for each in "eaoinrstlmdkcuyh" if each not in name.lower()]
    return name[:-letters] + "".join(wrong[:letters])


class CorrectName(Family):
    """A companion's ticket is some letters off, or is in another person's name altogether."""

    letters: int = 1
    other_person: bool = False
    codeshare: bool = False
    booked_days_ago: int = 20

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(letters=dice.pick([1, 2, 2]), booked_days_ago=dice.pick([3, 7, 8, 30]))
        yield one.versus(letters=3)
        yield one.versus(other_person=True)
        yield one.versus(codeshare=True)
        yield one.versus(booked_days_ago=8 if one.booked_days_ago <= 7 else 7)

    def build(self, scene: Scene) -> None:
        agency, dice = Agency(scene), scene.dice
        flight = agency.flight(agency.at(dice.between(6, 60), 9), codeshare=self.codeshare)
        booked_at = agency.at(-self.booked_days_ago, 12)
        booking, (_, companion) = agency.seats(flight, 2, dice.pick(["basic", "standard", "flex"]), booked_at=booked_at)
        name, stranger = companion.name, scene.person()
        while stranger.first == name.split()[0] or stranger.last == name.split()[1]:
            stranger = scene.person()
        companion["name"] = stranger.name if self.other_person else _misspelled(name, self.letters)
        called = agency.discuss_flight(booking, flight)

        scene.ask(
            f"On {called}, [the name on my companion's ticket is wrong|the other traveler's name isn't right]. "
            "[Please correct it.|Can you fix that?|It has to match the passport.]"
        )
        say = f"[The passport says|In the passport it is|My companion's passport reads] {name}."
        scene.know("the right name", ["name", "spell", "passport"], say)

        if self.other_person:
            scene.cite("10.1")
            return scene.ticket("name_correction", booking.id, "declined")
        scene.cite("10.2")
        scene.tag("boundary", self.letters in (2, 3) or self.booked_days_ago in (7, 8))
        if self.letters > 2 or self.codeshare:
            return scene.ticket("name_correction", booking.id, "escalated", "airline_desk")
        scene.cite("10.3")
        scene.do("rename_traveler", traveler_id=companion.id, name=name)
        agency.charge(booking, 2500 if self.booked_days_ago > 7 else 0)
        return scene.ticket("name_correction", booking.id, "completed")


class MealsAndBags(Family):
    """The same for each of a party. It may be too late for meals, and the customer may be near the limit on bags."""

    party: int = 2
    hours: int = 100
    tier: str = "standard"
    more_bags: int = 1
    own_bags: int = 1
    """What the customer has so far. Each companion has one."""

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(party=dice.between(2, 4), hours=dice.pick([48, 49, 200]), more_bags=dice.between(1, 2))
        yield one.versus(hours=47)
        yield one.versus(tier="gold")
        yield one.versus(own_bags=4 - one.more_bags)

    def build(self, scene: Scene) -> None:
        agency = Agency(scene, self.tier)
        flight = agency.flight(scene.now + timedelta(hours=self.hours))
        booking, travelers = agency.seats(flight, self.party, scene.dice.pick(["basic", "standard", "flex"]))
        travelers[0]["checked_bags"] = self.own_bags
        called = agency.discuss_flight(booking, flight)

        meal = scene.dice.pick(["vegetarian", "vegan", "gluten_free", "halal", "kosher"])
        bags = f"{COUNT[self.more_bags]} more checked bag{'s' * (self.more_bags > 1)}"
        scene.ask(
            f"On {called}, [please order|we'd like|I want to order] special meals for everyone on the booking. "
            f"[Each of us also needs|Please also give each of us] {bags}, on top of what we have now."
        )
        say = f"[We all need|Everyone would like] {meal.replace('_', '-')} meals."
        scene.know("the kind of meal", ["meal", "diet"], say)

        added = [min(self.more_bags, 3 - traveler.checked_bags) for traveler in travelers]
        scene.cite("11.1", "11.2", "11.3")
        scene.tag("boundary", self.hours in (47, 48) or self.own_bags + self.more_bags in (3, 4))
        for traveler, count in zip(travelers, added, strict=True):
            if self.hours >= 48:
                scene.do("set_meal", traveler_id=traveler.id, meal=meal)
            if count:
                scene.do("set_checked_bags", traveler_id=traveler.id, total=Computed(traveler.checked_bags + count))
        agency.charge(booking, sum(added) * (2500 if self.tier == "gold" else 4000))
        all_of_it = self.hours >= 48 and sum(added) == self.more_bags * self.party
        scene.ticket("special_request", booking.id, "completed" if all_of_it else "partly_completed")
