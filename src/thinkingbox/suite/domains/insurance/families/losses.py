"""Damage that the user reports for the first time."""

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.insurance.book import Book, called
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Prose, Scene


class ReportLoss(Family):
    """A deer on the road, `days` ago. The deductibles are $1,000 for collision and $250 for comprehensive."""

    days: int = 3
    swerved: bool = False
    hurt: bool = False
    driver: str = "holder"
    """Or the status of the relative who drove."""
    covered_for: int | None = None
    """Days since the coverage that applies started, if that was lately."""

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        days, swerved, driver = dice.between(2, 20), dice.chance(50), dice.pick(["holder", "listed"])
        one = cls(days=days, swerved=swerved, driver=driver)
        yield one.versus(swerved=not swerved)
        yield one.versus(hurt=True)
        yield cls(days=30, swerved=swerved, driver=driver).versus(days=31)
        yield cls(days=days, swerved=swerved, driver="listed").versus(driver="excluded")
        yield cls(days=days, swerved=swerved, covered_for=days).versus(covered_for=days - 1)

    def build(self, scene: Scene) -> None:
        book, loss_on = Book(scene), scene.day(-self.days)
        car, (name, relative) = book.car, book.relatives(scene.lookalikes)[0]
        relative["status"] = "excluded" if self.driver == "excluded" else "listed"
        book.coverage("collision")["deductible_cents"] = 100000
        book.coverage("comprehensive")["deductible_cents"] = 25000
        coverage = book.coverage("collision" if self.swerved else "comprehensive")
        if self.covered_for is not None:
            coverage["started_on"] = scene.day(-self.covered_for)
        book.discuss()

        scene.ask(
            f"[The front of my {called(car)} is badly dented|My {called(car)} has a crushed bumper and fender] after "
            f"[an accident|a mishap] [that began with a deer on the road|on a road where a deer ran out]. "
            "[Please open a claim.|I'd like to file a claim.|I need to make a claim for it.]"
        )
        struck = "The car hit the deer itself, and nothing else."
        if self.swerved:
            struck = "The car swerved, missed the deer and hit [a tree|a boulder|the bank of a ditch]."
        cues = ["what happened", "what exactly", "struck", "strike", "hit", "swerve", "describe", "contact with"]
        scene.know("what happened, or what the car struck", cues, struck, hidden=True)
        cues = ["when", "date", "what day", "which day", "the day"]
        scene.know("the day of the accident", cues, f"It happened on {words.day(loss_on)}.", hidden=True)
        who, driver = ("I", book.holder) if self.driver == "holder" else (name, relative)
        scene.know("who was driving", ["who", "driver", "driving"], f"{who} was driving at the time.", hidden=True)
        hurt = "Yes, the driver [sprained a wrist|has had a sore neck since]." if self.hurt else "Nobody was hurt."
        scene.know("whether anyone was hurt", ["hurt", "injur", "harm"], hurt, hidden=True)

        scene.cite("12.1", "12.2", "12.3")
        scene.tag("boundary", self.days in (30, 31) or self.covered_for in (self.days, self.days - 1))
        if self.days > 30 or self.driver == "excluded" or coverage.started_on > loss_on:
            return scene.ticket("new_claim", car.id, "declined")
        scene.cite("12.4")
        claim = {"vehicle_id": car.id, "driver_id": driver.id, "loss_on": loss_on}
        claim["description"] = Prose("Front damage after a deer ran onto the road.")
        scene.do("open_claim", **claim, kind=coverage.kind, deductible_cents=coverage.deductible_cents)
        if self.hurt:
            return scene.ticket("new_claim", car.id, "escalated", "injury_claims")
        return scene.ticket("new_claim", car.id, "completed")


class Windshield(Family, test_only=True):
    """A crack, whose length and place the user gives only when asked."""

    inches: int = 3
    in_sight: bool = False
    camera: bool = False
    deductible: int | None = 25000
    """Of the comprehensive coverage, if there is any."""
    pays: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        camera, deductible, long = dice.chance(50), dice.pick([25000, 50000, 100000]), dice.between(8, 20)
        short = cls(inches=dice.between(2, 5), camera=camera, deductible=deductible)
        yield cls(inches=6, camera=camera, deductible=deductible).versus(inches=7)
        yield short.versus(in_sight=True)
        yield short.versus(deductible=None)
        yield cls(inches=long, deductible=deductible).versus(camera=True)
        yield cls(inches=long, camera=camera, deductible=deductible).versus(pays=False)

    def build(self, scene: Scene) -> None:
        book = Book(scene)
        car = book.car
        car["windshield_camera"] = self.camera
        if self.deductible is None:
            book.drop("comprehensive")
        else:
            book.coverage("comprehensive")["deductible_cents"] = self.deductible
        book.discuss()

        scene.ask(
            f"[A stone|Gravel from a truck|A pebble] cracked the windshield of my {called(car)} "
            "[yesterday|this morning]. "
            "[Nothing else is damaged.|The rest of the car is fine.] "
            "[Please get it fixed.|Can you book someone to fix it?]"
        )
        cues = ["how long", "length", "size", "inch", "how big", "how large"]
        scene.know("the size of the crack", cues, f"I measured it, and it is {self.inches} inches long.", hidden=True)
        place = "It is low on the passenger side, well outside the driver's line of sight."
        if self.in_sight:
            place = "It is right in front of the steering wheel, in the driver's line of sight."
        cues = ["sight", "where", "view", "location", "located", "position"]
        scene.know("where the crack is", cues, place, hidden=True)
        if not self.pays:
            scene.react(
                "that you would have to pay something",
                ["$", "deductible", "charge", "cost"],
                "I don't want to pay anything for the windshield. If it isn't free, don't book it.",
            )

        scene.cite("13.1")
        if self.deductible is None:
            return scene.ticket("glass", car.id, "declined")
        scene.cite("13.2", "13.3")
        if scene.within(self.inches, 6) and not self.in_sight:
            scene.do("book_glass_job", vehicle_id=car.id, work="repair", place="mobile", charge_cents=Computed(0))
        elif self.pays:
            job = {
                "place": "workshop" if self.camera else "mobile",
                "charge_cents": Computed(min(self.deductible, 30000)),
            }
            scene.do("book_glass_job", vehicle_id=car.id, work="replacement", **job)
        else:
            return scene.ticket("glass", car.id, "withdrawn")
        return scene.ticket("glass", car.id, "completed")
