"""Software and hardware for people who already work here."""

from dataclasses import replace

from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.consulting.firm import PRACTICES, Firm, laptop_for
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Scene

_TITLES = ("Chartsmith", "Dealscope", "Forecastle", "Geolens", "Marketwell", "Pivotry", "Quillnote", "Simulacra")


class RequestSoftware(Family):
    """Two titles. The second may be another practice's, costly, or out of seats."""

    yearly: int = 60000
    other_practice: bool = False
    approval: str | None = None
    idle: int | None = None
    """Days since the least used seat was used, if all are taken."""

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(yearly=dice.between(30000, 95000, 1000), idle=dice.pick([None, dice.between(130, 250)]))
        costly = replace(one, yearly=dice.between(110000, 400000, 5000), approval="approved")
        yield replace(one, idle=91).versus(idle=90)
        yield replace(one, yearly=100000).versus(yearly=100100)
        yield one.versus(other_practice=True)
        yield costly.versus(approval=dice.pick([None, "pending", "rejected"]))

    def build(self, scene: Scene) -> None:
        firm, dice = Firm(scene), scene.dice
        names, taken = dice.sample(_TITLES, 2 + scene.lookalikes), 1 + scene.lookalikes
        plain, *_ = [
            scene.add("software", name=name, yearly_cents=dice.between(9000, 60000, 1000), seats=dice.between(5, 40))
            for name in names[1:]
        ]
        practice = "analytics" if self.other_practice else firm.me.practice
        seats = taken if self.idle else taken + 3
        title = scene.add("software", name=names[0], practice=practice, yearly_cents=self.yearly, seats=seats)
        longest = self.idle or 40
        stale, *_ = [
            scene.add(
                "seats",
                software_id=title.id,
                employee_id=firm.employee(firm.partner, practice=practice).id,
                last_used_on=scene.day(-ago),
            )
            for ago in [longest, longest - dice.between(3, 25), 1, 12, 4][:taken]
        ]
        firm.approval(title, self.approval)

        both = " and ".join(dice.sample([plain.name, title.name], 2))
        scene.ask(
            f"[I need seats of|Please set me up with|I'd like licenses for] {both}[ for a piece of client work| for a "
            "proposal|]. [My manager said it's fine.|A partner has already told me to go ahead.||]"
        )

        scene.look("list_software")
        scene.cite("5.1", "5.2", "5.3")
        scene.do("assign_seat", employee_id=firm.me.id, software_id=plain.id)
        if self.other_practice:
            return scene.ticket("software", firm.me.id, "partly_completed")
        if scene.exceeds(self.yearly, 100000, step=100) and (status := firm.held_up(title, self.approval)):
            return scene.ticket("software", firm.me.id, "partly_completed" if status == "declined" else status)
        if self.idle:
            scene.look("list_seats", software_id=title.id)
            if scene.within(self.idle, 90):
                return scene.ticket("software", firm.me.id, "escalated", "procurement")
            scene.do("release_seat", seat_id=stale.id)
        scene.do("assign_seat", employee_id=firm.me.id, software_id=title.id)
        return scene.ticket("software", firm.me.id, "completed")


class BuyLaptop(Family, test_only=True):
    """The user overrates the laptop's age, or balks at its price."""

    age: int = 800
    cost: int = 160000
    practice: str = "strategy"
    remote: bool = False
    clients: bool = False
    hold: bool = False
    pays: bool = True
    mistaken: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(
            age=dice.between(740, 1300),
            cost=dice.between(110000, 260000, 1000),
            practice=dice.pick(PRACTICES),
            remote=dice.chance(40),
        )
        yield replace(one, age=730, mistaken=dice.chance(60)).versus(age=729)
        yield replace(one, age=1094, mistaken=dice.chance(60)).versus(age=1095)
        yield one.versus(clients=True)
        yield one.versus(hold=True)
        yield one.versus(pays=False)

    def build(self, scene: Scene) -> None:
        firm = Firm(scene, practice=self.practice, remote=self.remote, legal_hold=self.hold)
        engagement, issued = firm.engagement(), scene.day(-self.age)
        firm.assign(firm.me, engagement, 100, starts_on=scene.day(-1400))
        firm.asset(firm.namesake, "laptop", issued_on=scene.day(-1200))
        for kind in ["phone", "monitor", "headset", "docking_station"][: scene.lookalikes]:
            firm.asset(firm.me, kind)
        laptop = firm.asset(firm.me, "laptop", cost_cents=self.cost, issued_on=issued)
        if self.clients:
            laptop.update(owner="client", engagement_id=engagement.id)

        claim = "[It must be four years old by now.|I've had it for about four years.]" if self.mistaken else ""
        scene.ask(
            "[I'd like to buy|I want to purchase|Please sell me] [my work laptop|the laptop that I work on]"
            f"[ for my daughter| to use at home|]. {claim}"
        )
        scene.tag("mistaken", self.mistaken)
        if not self.pays:
            say = "[That's more than I want to spend.|I had hoped for under a hundred.] I won't buy it after all."
            scene.react("what the laptop would cost you", ["$", "dollars", "USD", "cents"], say)

        scene.look("list_equipment", employee_id=firm.me.id)
        scene.cite("13.1", "13.2")
        scene.tag("boundary", self.age in (729, 730, 1094, 1095))
        if self.clients or self.age < 730:
            return scene.ticket("laptop_purchase", laptop.id, "declined")
        if self.hold:
            return scene.ticket("laptop_purchase", laptop.id, "escalated", "legal")
        scene.cite("13.3", "13.4", "3.2", "G3")
        if not self.pays:
            return scene.ticket("laptop_purchase", laptop.id, "withdrawn")
        price = max(20000, self.cost * (15 if self.age >= 1095 else 30) // 100)
        scene.do("sell_asset", asset_id=laptop.id, price_cents=Computed(price))
        item, to = laptop_for(self.practice), "home" if self.remote else "office"
        scene.do("order_equipment", employee_id=firm.me.id, item=item, deliver_to=to, speed="standard")
        return scene.ticket("laptop_purchase", laptop.id, "completed")
