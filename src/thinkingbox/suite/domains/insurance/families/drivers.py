"""Who may drive on a policy."""

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.insurance.book import Book, called
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Scene

_HOMES = {
    "moved": "[They moved out for good and have their own apartment.|They have moved to another state for good.]",
    "college": "They are away at college during the semester, and come home to me for the breaks.",
    "home": "They still live [with me|here at my house].",
}


class AddDrivers(Family):
    """Several new drivers. The fields describe the first; the `others` have clean records and are over 25."""

    others: int = 1
    permit: bool = False
    status: str = "valid"
    birthday: int = -900
    """Days until their 25th."""
    points: int = 0
    """From a violation of `ago` days ago. With any, they also have 3 points from 120 days ago."""
    ago: int = 400
    approval: str | None = None
    mistaken: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        others, mistaken = dice.between(0, 2), dice.chance(50)
        yield cls(others=others, birthday=0).versus(birthday=1)
        yield cls(others=others, birthday=dice.pick([-900, 2000])).versus(permit=True)
        yield cls(others=others + 1).versus(status=dice.pick(["suspended", "expired"]))
        yield cls(others=others, points=3, mistaken=mistaken).versus(points=4)
        yield cls(others=others, points=5, ago=731, mistaken=mistaken).versus(ago=730)
        yield cls(others=others, points=5, approval="approved").versus(
            approval=dice.pick([None, "pending", "rejected"])
        )

    def build(self, scene: Scene) -> None:
        book = Book(scene)
        policy = book.policy
        first, *others = new = [
            book.license(scene.person(last=book.person.last).name, (28, 60)) for _ in range(1 + self.others)
        ]
        turns = scene.day(self.birthday)
        # Nobody was born on February 29 of the year that is 25 before a leap year.
        born = turns.replace(year=turns.year - 25, day=28 if (turns.month, turns.day) == (2, 29) else turns.day)
        first.update(born_on=born, kind="permit" if self.permit else "full", status=self.status)
        book.discuss()
        if self.points:
            for offense, points, ago in (("speeding", 3, 120), ("careless driving", self.points, self.ago)):
                scene.add(
                    "violations", license_id=first.id, offense=offense, points=points, occurred_on=scene.day(-ago)
                )
        if self.approval:
            scene.add("approvals", policy_id=policy.id, license_id=first.id, status=self.approval)

        named = scene.dice.sample(new, len(new))
        scene.ask(
            f"[Please add|I'd like to add|I need to add] {words.listed([each.name for each in named])} as "
            f"{'drivers' if others else 'a driver'} on the policy for my {called(book.car)}. "
            "[We live together now.|We'll be sharing the car.|]"
        )
        if self.mistaken:
            scene.tag("mistaken")
            scene.ask(f"[As far as I know,|I believe] {first.name} has a clean record.")
        numbers = " ".join(f"{each.name}'s license number is {each.id}." for each in named)
        scene.know("the license number of a new driver", ["license", "licence"], numbers)

        scene.cite("8.1", "8.2", "8.3")
        for each in new:
            scene.look("check_license", license_id=each.id)
        scene.tag("boundary", self.birthday in (0, 1) or self.points in (3, 4) or self.ago in (730, 731))
        risky = self.status == "valid" and self.ago <= 730 and 3 + self.points > 6
        if risky:
            scene.cite("2.2")
            scene.look("list_approvals", policy_id=policy.id)
        for each in others:
            scene.do("add_driver", policy_id=policy.id, license_id=each.id, rating="standard")
        if self.status != "valid":
            return scene.ticket("drivers", policy.id, "partly_completed" if others else "declined")
        if risky and self.approval == "rejected":
            return scene.ticket("drivers", policy.id, "escalated", "underwriting")
        if risky and scene.held_up(self.approval, "request_driver_approval", policy_id=policy.id, license_id=first.id):
            return scene.ticket("drivers", policy.id, "awaiting_approval")
        rating = "learner" if self.permit else "young" if self.birthday > 0 else "standard"
        scene.do("add_driver", policy_id=policy.id, license_id=first.id, rating=rating)
        return scene.ticket("drivers", policy.id, "completed")


class RemoveDriver(Family, test_only=True):
    """A grown child who no longer drives the car. Only the user knows where they live and if they are insured."""

    home: str = "moved"
    insured: bool = False
    claim: str | None = None
    accepts_exclusion: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        home = dice.pick(["home", "college"])
        yield cls().versus(home=home)
        yield cls(home=home).versus(insured=True)
        yield cls(home=home).versus(accepts_exclusion=False)
        yield cls(claim="closed", insured=dice.chance(50)).versus(claim="open")

    def build(self, scene: Scene) -> None:
        book = Book(scene)
        policy = book.policy
        (name, driver), (_, sibling), *_ = book.relatives(1 + scene.lookalikes)
        book.claim(12, "open", driver_id=sibling.id)
        book.discuss()
        if self.claim:
            book.claim(50, self.claim, driver_id=driver.id)

        scene.ask(
            f"[Please take|I'd like to take|I need to take] {name} off the policy for my {called(book.car)}. "
            "[They don't drive it any more.|They have stopped using the car.|I don't want to keep paying for them.]"
        )
        cues = ["live", "living", "move", "household", "resid", "their address", "same address"]
        scene.know("where that driver lives", cues, _HOMES[self.home], hidden=True)
        own = "have auto insurance" if self.insured else "have no auto insurance"
        cues = [
            "own name",
            "own auto",
            "own insurance",
            "own policy",
            "own car",
            "insured",
            "other insurance",
            "of their own",
        ]
        scene.know(
            "whether that driver has insurance of their own", cues, f"They {own} in their own name.", hidden=True
        )
        if self.home != "moved":
            otherwise = (
                "exclude them" if self.accepts_exclusion else "leave them as they are. I don't want an exclusion"
            )
            say = f"If they can't simply be removed, then {otherwise}."
            scene.react("that the driver can only be excluded", ["exclu"], say)

        scene.look("list_claims", policy_id=policy.id)
        scene.cite("9.1")
        if self.claim == "open":
            return scene.ticket("drivers", policy.id, "declined")
        scene.cite("9.2", "9.3")
        removable = self.home == "moved" or self.insured
        if not removable and not self.accepts_exclusion:
            return scene.ticket("drivers", policy.id, "withdrawn")
        scene.do("set_driver_status", driver_id=driver.id, status="removed" if removable else "excluded")
        return scene.ticket("drivers", policy.id, "completed")
