"""Sections 11 to 15 of the handbook. In each family, `busy` surrounds the request with a year of other claims."""

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.health_plan.care import household
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Scene

_WHEN = ["when", "date", "which day", "what day"]


class BackdateAuthorization(Family):
    """It was requested so many days `after` the scan. The household may have `used` its one backdating."""

    after: int = 5
    used: bool = False
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls(after=14).versus(after=15)
        yield cls(after=dice.between(2, 12)).versus(used=True)

    def build(self, scene: Scene) -> None:
        home = household(scene, busy=self.busy)
        day = -home.draw(100, 130, 160, 185)
        claim = home.claim(home.spouse, home.imaging, "M55", day)
        wanted = home.authorize(home.spouse, "M55", day + self.after, day + 60, status="pending")
        home.authorize(home.younger, "M55", day + 9, day + 50, status="pending")
        home.authorize(home.elder, "M55", -235, -205, backdated=self.used, requested_on=scene.day(-235 + 6 * self.used))
        scene.ask(
            f"[You turned down|We got a denial for] {home.scan(claim)}, because the authorization was asked for "
            "afterwards. [Please backdate it.|Can you make it cover that day?]"
        )
        scene.tag("boundary", self.after in (14, 15))

        home.begin("11.1", "11.2")
        approval = {"status": "approved", "starts_on": claim.served_on, "backdated": True}
        refused = self.after > 14 or self.used
        home.update("authorizations", wanted, **{"status": "denied"} if refused else approval)
        home.finish(refused=refused)


class RemoveSpouse(Family, test_only=True):
    """The divorce became final so many days `ago`. The spouse had scans 85 and 60 days ago."""

    ago: int = 100
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls(ago=90).versus(ago=91)
        yield cls(ago=dice.between(95, 115)).versus(ago=dice.between(125, 160))

    def build(self, scene: Scene) -> None:
        home = household(scene, busy=self.busy)
        spouse = home.spouse
        for day in (-85, -60):
            home.claim(spouse, home.imaging, "M55", day)
            home.authorize(spouse, "M55", day - 3, day + 10)
        scene.ask(
            f"{spouse.name.split()[0]} and I [are divorced|have divorced], and I [forgot to tell you|never told you]. "
            "[Please take my ex off the plan.|My ex needs to come off my coverage.]"
        )
        say = f"[The divorce became final on|The decree is dated] {words.day(scene.day(-self.ago))}."
        scene.know("the day on which the divorce became final", [*_WHEN, "final", "decree"], say, hidden=True)
        scene.tag("boundary", self.ago in (90, 91))

        home.begin("12.1", "12.2")
        last = scene.day(max(30 - self.ago, -90))
        home.update("members", spouse, covered_to=last)
        for each in home.records.where("authorizations", member_id=spouse.id):
            if each.status in ("approved", "pending") and each.starts_on > last:
                home.update("authorizations", each, status="cancelled")
        home.finish()


class EndOtherPlan(Family):
    """Two letters end the spouse's own plan: 110 days ago, and, in the one received later, 150 days ago."""

    earlier: str = "verified"
    later: str = "verified"
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls().versus(later="unverified")
        yield cls(earlier="unverified").versus(later="unverified")

    def build(self, scene: Scene) -> None:
        home = household(scene, busy=self.busy)
        spouse = home.spouse
        held = {"member_id": spouse.id, "held_by": "member", "holder_born_on": spouse.born_on}
        plan = scene.add("other_plans", **held, **home.span(-800))
        for claim in scene.rows["claims"]:
            if claim.member_id == spouse.id and claim.served_on >= home.plan.year_starts_on:
                claim["other_paid_cents"] = claim.billed_cents * 4 // 1000 * 100
        home.authorize(spouse, "M55", -140, -90)
        for day in (-130, -100):
            home.claim(spouse, home.imaging, "M55", day, other_paid_cents=home.draw(60_000, 52_500, 57_000))
        letters = [
            (spouse, -30, -110, self.earlier),
            (spouse, -12, -150, self.later),
            (home.elder, -5, -300, "verified"),
        ]
        for member, received, last, status in letters:
            dates = {"received_on": scene.day(received), "last_covered_on": scene.day(last)}
            scene.add("documents", member_id=member.id, kind="termination_letter", **dates, status=status)
        scene.ask(
            f"You still [have|show] {spouse.name.split()[0]} as insured through work, but that plan ended on "
            f"{words.day(scene.day(-170))}[, I believe|, as I remember it]. [Please correct that.|Can you record that?]"
        )
        scene.tag("mistaken")

        home.begin("13.1")
        verified = [last for member, _, last, status in letters if member is spouse and status == "verified"]
        if verified:
            home.update("other_plans", plan, ends_on=scene.day(verified[-1]))
        home.finish(refused=not verified)


class DirectoryMistake(Family, test_only=True):
    """The subscriber `looked` so many days before the scan, and the listing was `withdrawn` so many days before it."""

    looked: int = 20
    withdrawn: int = 10
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls(looked=30, withdrawn=dice.between(5, 25)).versus(looked=31)
        yield cls(looked=(days := dice.between(8, 25)), withdrawn=days).versus(withdrawn=days + 1)
        yield cls(looked=dice.between(11, 18)).versus(looked=dice.between(22, 29))

    def build(self, scene: Scene) -> None:
        home = household(scene, busy=self.busy)
        day, member = -home.draw(100, 125, 150, 180), home.spouse
        claim = home.claim(member, home.outsider, "M55", day)
        home.authorize(member, "M55", day - 5, day + 20)
        if self.busy:
            home.claim(member, home.outsider, "L40", day + home.dice.between(28, 45))
        scene.add("listings", provider_id=home.outsider.id, **home.span(-420, day - self.withdrawn))
        scene.add("listings", provider_id=home.imaging.id, **home.span(-190))
        scene.ask(
            f"{home.scan(claim)} was [treated|paid] as out of network, but [your directory listed the place|I found "
            "the place in your directory]. [Please treat it as in network.|It should count as in network.]"
        )
        looked = scene.day(day - self.looked)
        say = f"I [looked at|checked] the directory on {words.day(looked)}."
        scene.know("the day on which you looked at the directory", [*_WHEN, "look", "check"], say, hidden=True)
        scene.tag("boundary", self.looked in (30, 31) or self.withdrawn - self.looked in (0, 1))

        home.begin("14.1", "14.2")
        dates = home.span(day - self.looked, day - self.looked + 60)
        exception = {"member_id": member.id, "provider_id": home.outsider.id, **dates, "fee_percent": 90}
        ours = self.withdrawn <= self.looked <= 30
        home.create("exceptions", [exception] * ours)
        home.finish(refused=not ours)


class DisputeClaim(Family, test_only=True):
    """The spouse has two scans on file. The subscriber disputes the first, or on second thoughts the `other`."""

    billed: int = 98_000
    seen: bool = False
    other: bool = False
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls(billed=100_000).versus(billed=100_100)
        yield cls().versus(seen=True)
        yield cls().versus(other=True)

    def build(self, scene: Scene) -> None:
        home = household(scene, busy=self.busy)
        day = -home.draw(100, 140, 165, 185)
        first = home.claim(home.spouse, home.imaging, "M55", day, billed_cents=self.billed)
        second = home.claim(home.spouse, home.imaging, "M55", day + 21, billed_cents=99_000)
        home.authorize(home.spouse, "M55", day - 4, day + 40)
        scene.ask(
            f"[My statement shows|There is a claim for] {home.scan(first)}, which [should not be there|looks wrong to "
            "me]. [Please take it off.|I want it removed.]"
        )
        there = "[There was an appointment there that day, but|We did go there that day, but] it was only an X-ray."
        scene.know(
            "whether the member was seen by that provider on that day",
            ["seen", "see ", "visit", "attend", "appointment", "go to", "went", "at all", "receive", "that day"],
            there if self.seen else "[Nobody went there that day.|There was no appointment that day at all.]",
            hidden=True,
        )
        if self.other:
            scene.change_mind(
                f"Wait, I mixed up the dates, so leave that one. The one to remove is {home.scan(second)}. Nobody was "
                "seen there on that day."
            )
        scene.tag("boundary", self.billed in (100_000, 100_100))

        home.begin("15.1", "15.2")
        claim = second if self.other else first
        too_large = claim.billed_cents > 100_000
        if not self.seen and not too_large:
            home.update("claims", claim, status="void")
        home.finish(team="provider_relations" if self.seen else "payment_integrity" if too_large else None)
