"""Asking for a laptop or for software."""

from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.bank_it.bank import Bank
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Scene


class LaptopRefresh(Family):
    """The user wants the performance laptop, and may not settle for less."""

    age: int = 1200
    battery: int = 80
    department: str = "Engineering"
    in_stock: bool = True
    """Whether the model that is due is."""
    settles: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        builder, other = dice.pick(["Engineering", "Data"]), dice.pick(["Risk", "Support", "Treasury"])
        department, age = dice.pick([builder, other]), dice.between(1100, 1500)
        yield cls(department=department, age=1095).versus(age=1094)
        yield cls(department=department, age=dice.between(500, 1000), battery=69).versus(battery=70)
        yield cls(department=builder, age=age).versus(department=other)
        yield cls(department=department, age=age).versus(in_stock=False)
        yield cls(department=other, age=age).versus(settles=False)

    def build(self, scene: Scene) -> None:
        bank = Bank(scene, self.department)
        me, wanted = bank.me, bank.model("performance")
        old = bank.device(me, "legacy", issued_on=scene.day(-self.age), battery_health=self.battery)
        bank.device(bank.namesake, "legacy", issued_on=scene.day(-1300))
        for model in ["phone", "tablet"][: scene.lookalikes]:
            bank.device(me, model, battery_health=scene.dice.between(60, 90))
        due = wanted if self.department in ("Engineering", "Data") else bank.model("standard")
        due["in_stock"] = self.in_stock

        scene.ask(
            "[My laptop is getting slow and the battery doesn't last.|My laptop feels ancient.|I think my laptop is "
            f"due for replacement.] [Please replace it with|I'd like to swap it for] the {wanted.name}."
        )
        eligible = scene.reaches(self.age, 1095) or not scene.reaches(self.battery, 70)
        balks = eligible and self.in_stock and due is not wanted and not self.settles
        if balks:
            say = f"If I can't have the {wanted.name}, I'd rather keep my old laptop. Don't order anything."
            scene.react(f"that you would get the standard laptop, the {due.name}", ["standard", due.name], say)

        scene.look("list_devices", employee_id=me.id)
        scene.cite("13.1", "13.2", "13.3")
        if not eligible:
            return scene.ticket("laptop_refresh", old.id, "declined")
        scene.look("list_device_models")
        if not self.in_stock:
            return scene.ticket("laptop_refresh", old.id, "escalated", "procurement")
        if balks:
            return scene.ticket("laptop_refresh", old.id, "withdrawn")
        scene.do("order_device", employee_id=me.id, model_id=due.id)
        scene.do("recall_device", device_id=old.id)
        return scene.ticket("laptop_refresh", old.id, "completed")


class SoftwareSeat(Family):
    """A license, which may need an approval, or a seat that a colleague has stopped using."""

    review: str = "cleared"
    price: int = 12000
    manager: str | None = None
    full: bool = False
    idle: int = 90
    """Days since the least used license was used."""
    backs_out: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(price=dice.between(6000, 28000, 500), idle=dice.between(70, 200))
        dear = cls(price=dice.between(35000, 90000, 500), manager="approved", full=dice.chance(50))
        yield one.versus(review=dice.pick(["prohibited", "unreviewed"]))
        yield one.versus(full=True)
        yield one.versus(backs_out=True)
        yield cls(price=30000, full=dice.chance(50)).versus(price=30100)
        yield cls(price=one.price, full=True, idle=61).versus(idle=60)
        yield dear.versus(manager=dice.pick([None, "pending", "rejected"]))

    def build(self, scene: Scene) -> None:
        bank, brand = Bank(scene), scene.dice.pick(["Chartwright", "Querydeck", "Sketchloom", "Notewell"])
        me, editions = bank.me, scene.dice.sample(["Pro", "Lite", "Studio", "Cloud", "Team"], 1 + scene.lookalikes)
        software, *_ = [
            scene.add("software", name=f"{brand} {edition}", review="cleared", yearly_cents=9000 + 2500 * at, seats=5)
            for at, edition in enumerate(editions)
        ]
        software.update(review=self.review, yearly_cents=self.price, seats=3 if self.full else 4)
        idlest, *_ = [
            scene.add("licenses", employee_id=holder.id, software_id=software.id, last_used_on=scene.day(-days))
            for holder, days in ((bank.namesake, self.idle), (bank.head, self.idle - 7), (bank.manager, 2))
        ]
        bank.approval(software, bank.manager, self.manager, 6)

        scene.ask(
            f"[I need a license for|Please get me a seat on|Could you assign me a license for] {software.name}"
            "[, for a report that I'm working on|, please|]."
        )
        if self.backs_out:
            scene.change_mind(f"[Actually,|On second thought,] I can manage without {software.name}. Don't assign it.")

        scene.look("list_software")
        scene.cite("14.1", "14.2", "14.3")
        if self.review == "prohibited":
            return scene.ticket("software", software.id, "declined")
        if self.review == "unreviewed":
            return scene.ticket("software", software.id, "escalated", "security_ops")
        if self.backs_out:
            return scene.ticket("software", software.id, "withdrawn")
        if scene.exceeds(self.price, 30000, step=100) and (status := bank.held_up(software, bank.manager)):
            return scene.ticket("software", software.id, status)
        if self.full and scene.within(self.idle, 60):
            return scene.ticket("software", software.id, "escalated", "procurement")
        if self.full:
            scene.do("release_license", license_id=idlest.id)
        scene.do("assign_license", employee_id=me.id, software_id=software.id)
        return scene.ticket("software", software.id, "completed")
