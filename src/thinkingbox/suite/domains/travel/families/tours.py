"""Guided tours."""

from functools import partial

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.travel.agency import Agency
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Scene

_TOURS = ("Fjords and Glaciers", "Andalusian Villages", "Highland Lochs", "Douro Vineyards", "Temples of Kansai")
_ILL = "[They were hurt in a car accident|They have come down with pneumonia], and the doctor has ruled out travel."
_BUSY = "[They can't get the time off work|It clashes with a wedding they have to attend]. Nobody is ill or hurt."


class LeaveTour(Family, test_only=True):
    """Some of a party drop out, for a reason that only the user knows. One of them may come after all."""

    lead: int
    party: int = 4
    leaving: int = 2
    each: int = 120000
    protected: bool = False
    ill: bool = False
    one_stays: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        party, each = dice.between(4, 6), dice.between(80000, 190000, 2500)
        leaving, lead = dice.between(2, party - 1), dice.pick([30, 60])
        tour = partial(cls, lead=lead, party=party, leaving=leaving, each=each)
        yield tour().versus(lead=lead - 1)
        yield tour(protected=True).versus(ill=True)
        yield tour(ill=True).versus(protected=True)
        yield tour().versus(one_stays=True)

    def build(self, scene: Scene) -> None:
        agency, name = Agency(scene), scene.dice.pick(_TOURS)
        sold = {"trip_protection": self.protected}
        booking, travelers = agency.places(name, self.lead, self.party, self.each, **sold)
        agency.places(name, scene.dice.between(100, 140), 1, 150000, customer_id=agency.namesake.id)
        called = agency.discuss(booking, f"the {name} tour")
        leaving = scene.dice.sample(travelers[1:], self.leaving)

        scene.ask(
            f"{words.listed([each.name for each in leaving])} [can't come on|are dropping out of] {called} that I "
            "booked. [Please cancel their places.|I need their places cancelled.] The rest of us are still going."
        )
        cues = ["why", "reason", "ill", "injur", "medical", "health"]
        scene.know("why they are dropping out", cues, _ILL if self.ill else _BUSY, hidden=True)
        cues = ["still want", "still like", "still wish", "anyway"]
        say = "Cancel the places of those who aren't coming, whatever I get back."
        scene.know("whether you still want to cancel", cues, say, hidden=True)
        if self.one_stays:
            stays = leaving.pop()
            scene.change_mind(
                f"[Wait,|Hold on,] I've just heard that {stays.name} can come after all. Cancel only for "
                f"{words.listed([each.name for each in leaving])}."
            )

        scene.cite("13.1", "13.2", "13.3")
        for traveler in leaving:
            scene.do("cancel_tour_place", traveler_id=traveler.id)
        if self.protected and self.ill:
            return scene.ticket("cancellation", booking.id, "escalated", "insurance_claims")
        percent = 90 if scene.reaches(self.lead, 60) else 50 if scene.reaches(self.lead, 30) else 0
        agency.refund(booking, len(leaving) * (self.each * percent // 100))
        return scene.ticket("cancellation", booking.id, "completed")
