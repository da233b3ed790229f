"""Products that fail long after they were bought."""

from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.retail.shop import Shop, called
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Prose, Scene


class WarrantyClaim(Family):
    """A dead device with a year's warranty, and perhaps a care plan. Only the user knows how it died."""

    days: int = 200
    paid: int = 15000
    accident: bool = False
    plan_left: int | None = None
    """Days until the care plan's last day."""
    pays_fees: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        paid, days = dice.between(4000, 30000, 500), dice.between(100, 340)
        yield cls(days=365, paid=paid).versus(days=366)
        yield cls(days=days, paid=10000).versus(paid=10100)
        yield cls(days=days, paid=paid, plan_left=dice.pick([None, 300])).versus(accident=True)
        yield cls(days=days + 365, paid=paid, accident=dice.chance(50), plan_left=0).versus(plan_left=-1)
        yield cls(days=days, paid=paid, accident=True, plan_left=400).versus(pays_fees=False)

    def build(self, scene: Scene) -> None:
        shop = Shop(scene)
        product = shop.product(scene.dice.pick(["electronics", "personal_care"]), self.paid)
        order = shop.delivered(self.days)
        item = shop.item(order, product)
        shop.discuss(order, product)
        if self.plan_left is not None:
            scene.add("care_plans", item_id=item.id, ends_on=scene.day(self.plan_left))

        scene.ask(
            f"My {called(product)} [won't switch on any more|has gone completely dead|stopped working this week]. "
            "[I'd like it replaced or repaired under warranty.|Can you replace it or fix it?|Is it still "
            "covered? I'd like a working one.]"
        )
        how = "[It stopped right after I dropped it on the tiles.|I knocked a glass of water over it, and it died.]"
        if not self.accident:
            how = "[It just stopped in normal use.|It died by itself.] I never dropped it or got it wet."
        cues = ["happen", "cause", "drop", "spill", "accident", "normal use", "come about", "came about", "how did"]
        scene.know("how it came to fail", cues, how, hidden=True)
        if not self.pays_fees:
            scene.react(
                "that the repair has a fee",
                ["$25", "25 dollars", "a fee", "fee of"],
                "I don't want to pay for a repair. Let's leave it.",
            )

        scene.look("track_shipment", order_id=order.id)
        scene.look("get_coverage", item_id=item.id)
        scene.cite("10.1", "10.2", "10.3", "10.4")
        scene.tag("boundary", self.days in (365, 366) or self.plan_left in (0, -1) or self.paid in (10000, 10100))
        warranted = self.days <= 365 and not self.accident
        if not warranted and (self.plan_left is None or self.plan_left < 0):
            return scene.ticket("warranty", order.id, "declined")
        if self.accident and not self.pays_fees:
            return scene.ticket("warranty", order.id, "withdrawn")
        if warranted and self.paid <= 10000:
            scene.do("send_replacement", item_id=item.id, product_id=product.id)
        else:
            fee = Computed(2500 if self.accident else 0)
            scene.do("book_repair", item_id=item.id, fee_cents=fee, fault=Prose("It does not switch on."))
        return scene.ticket("warranty", order.id, "completed")


class ProductRecall(Family, test_only=True):
    """A recall of some batches. The user says that someone was hurt only when asked."""

    paid: int = 9000
    price: int = 9000
    listed: bool = True
    hurt: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        paid = dice.between(5000, 30000, 100)
        one = cls(paid=paid, price=paid + dice.pick([-1500, 800, 2500]))
        yield one.versus(hurt=True)
        yield one.versus(listed=False)
        yield one.versus(price=2 * paid - one.price)

    def build(self, scene: Scene) -> None:
        shop, dice = Shop(scene), scene.dice
        product, order = shop.product("electronics", self.price), shop.delivered(dice.between(100, 800))
        lot = dice.between(1100, 9800)
        batch = f"B{lot if self.listed else lot + 1}"
        item = shop.item(order, product, paid_cents=self.paid, batch=batch, final_sale=dice.chance(40))
        scene.add(
            "recalls",
            product_id=product.id,
            batches=[f"B{lot + step}" for step in (-3, 0, 2)],
            hazard="It can overheat.",
        )
        shop.discuss(order, product)

        scene.ask(
            f"[I read|I saw a notice|A friend told me] that the {called(product)} [has been recalled|is under a "
            "recall], and I [bought one from you|own one]. [I'd like my money back.|Please refund it.]"
        )
        answer = (
            "Yes, [it burned my hand last week|my son got a blister from it]." if self.hurt else "No, nobody was hurt."
        )
        scene.know("whether anyone was hurt", ["hurt", "injur", "harm"], answer, hidden=True)

        scene.look("get_coverage", item_id=item.id)
        scene.cite("14.1", "14.2", "14.3")
        if not self.listed:
            return scene.ticket("recall", order.id, "declined")
        if self.hurt:
            return scene.ticket("recall", order.id, "escalated", "product_safety")
        scene.look("get_product", product_id=product.id)
        shop.refund(order, max(self.paid, self.price))
        return scene.ticket("recall", order.id, "completed")
