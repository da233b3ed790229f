"""Sending things back."""

from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.retail.shop import GENERAL, Shop, called
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Scene

_CONDITION = ["opened", "unopened", "seal", "condition", "packaging", "been used", "unused", "damaged", "defective"]
_WHY = "[It isn't what I had in mind.|I was given the same thing as a present.|I just don't need it after all.|]"


def _window(department: str, tier: str) -> int:
    return 15 if department == "electronics" else 60 if tier == "plus" else 30


class ReturnWindow(Family):
    """One unwanted item, near the end of its window. The user may misremember when it came."""

    days: int
    department: str = "home"
    tier: str = "standard"
    paid: int = 8000
    opened: bool = False
    mistaken: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        department, tier = dice.pick([*GENERAL, "electronics", "personal_care"]), dice.pick(["standard", "plus"])
        limit, paid = _window(department, tier), dice.between(3000, 24000, 100)
        one = cls(
            days=limit - dice.pick([0, 0, 1, 5]), department=department, tier=tier, paid=paid, mistaken=dice.chance(35)
        )
        if department not in GENERAL and dice.chance(60):
            yield one.versus(opened=True)
        elif dice.chance(30):
            yield one.versus(tier="plus" if tier == "standard" else "standard")
        else:
            yield one.versus(days=limit + dice.pick([1, 1, 2, 9]))

    def build(self, scene: Scene) -> None:
        shop = Shop(scene, self.tier)
        product, order = shop.product(self.department, self.paid), shop.delivered(self.days)
        item = shop.item(order, product)
        shop.item(order, shop.product())
        shop.discuss(order, product)

        scene.ask(f"[I'd like to return|I want to send back|Please set up a return for] the {called(product)}. {_WHY}")
        if self.mistaken:
            scene.tag("mistaken")
            scene.cite("G2")
            scene.ask("[It only came last week.|I've had it for ten days at most.]")
        state = "[I opened it and tried it once.|The box has been opened.]" if self.opened else "It's still sealed."
        scene.know(
            "whether it has been opened, or its condition",
            _CONDITION,
            f"{state} Nothing is wrong with it.",
            hidden=True,
        )

        limit = _window(self.department, self.tier)
        scene.look("track_shipment", order_id=order.id)
        scene.cite("5.1", "5.2")
        if scene.exceeds(self.days, limit) or (self.opened and self.department == "personal_care"):
            return scene.ticket("return", order.id, "declined")
        label = 600 if self.tier == "standard" else 0
        restocking = self.paid * 15 // 100 if self.opened and self.department == "electronics" else 0
        scene.cite("5.3", "5.4", "5.5")
        scene.do("open_return", item_id=item.id, refund_cents=Computed(self.paid - label - restocking))
        return scene.ticket("return", order.id, "completed")


class ReturnSeveral(Family, test_only=True):
    """Everything from one order, of which the first items may be final sale. The user may think not."""

    prices: tuple[int, ...]
    final_sale: int = 0
    tier: str = "standard"
    mistaken: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        prices = tuple(dice.between(1800, 16000, 50) for _ in range(dice.between(2, 6)))
        one = cls(prices=prices, final_sale=1, tier=dice.pick(["standard", "plus"]), mistaken=dice.chance(50))
        yield one.versus(final_sale=dice.pick([0, 0, 2]))

    def build(self, scene: Scene) -> None:
        shop = Shop(scene, self.tier)
        products = [shop.product(price=price) for price in self.prices]
        order = shop.delivered(scene.dice.between(3, 25))
        items = [shop.item(order, each, final_sale=at < self.final_sale) for at, each in enumerate(products)]
        shop.discuss(order, products[0])

        scene.ask(
            f"[I'd like to return|I need to send back|Please arrange a return of] the {called(*products)}, "
            "all from one order. "
            "[Our plans have changed.|We have no room for them.|My partner had already bought the same things.]"
        )
        if self.mistaken:
            scene.tag("mistaken", self.final_sale > 0)
            scene.ask("[I'm sure none of it was final sale.|As far as I know it can all be returned.]")
        scene.know(
            "their condition",
            _CONDITION,
            "[Nothing has been used, and nothing is wrong with any of it.|It's all as new.]",
        )

        scene.look("track_shipment", order_id=order.id)
        scene.cite("5.1", "5.2", "5.3", "5.5")
        allowed = [item for item in items if not item.final_sale]
        for item in allowed:
            refund = item.paid_cents - (600 if self.tier == "standard" else 0)
            scene.do("open_return", item_id=item.id, refund_cents=Computed(refund))
        scene.ticket(
            "return", order.id, "completed" if allowed == items else "partly_completed" if allowed else "declined"
        )


class ExchangeColor(Family):
    """Another color of the same product, which may cost more. The user may switch to a third."""

    days: int = 10
    in_stock: bool = True
    final_sale: bool = False
    switches: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(days=dice.pick([4, 12, 29, 30]))
        changes: list[dict[str, int]] = [{"switches": True}, {"in_stock": False}, {"final_sale": True}, {"days": 31}]
        yield one.versus(**dice.pick([changes[0], *changes]))

    def build(self, scene: Scene) -> None:
        shop = Shop(scene)
        product, order = shop.product(), shop.delivered(self.days)
        item = shop.item(order, product, final_sale=self.final_sale)
        wanted, third = shop.recolored(product, price_cents=product.price_cents + 500), shop.recolored(product)
        wanted["in_stock"] = 7 if self.in_stock else 0
        shop.discuss(order, product)

        scene.ask(
            f"[Could you swap|Would you exchange|Can you please change] the {called(product)} for "
            f"the {wanted.color} one? "
            "[The color looked different online.|I picked the wrong color.|It clashes with everything I own.]"
        )
        scene.know("its condition", _CONDITION, "[I haven't used it.|It's as good as new.]")
        if self.switches:
            scene.change_mind(
                f"[Hold on,|Sorry,|Actually,] [make that|I'd rather have] the {third.color} one [instead|]."
            )
        elif not self.in_stock:
            scene.react(
                "that the color is out of stock",
                ["out of stock", "out-of-stock", "not in stock", "isn't in stock", "sold out", "no stock"],
                "Then I'll keep mine. No other color, and no return.",
            )

        scene.look("track_shipment", order_id=order.id)
        scene.look("get_product", product_id=product.id)
        scene.cite("5.1", "5.2", "6.1", "6.2")
        if scene.exceeds(self.days, 30) or self.final_sale or not self.in_stock:
            return scene.ticket("return", order.id, "declined")
        scene.do("open_return", item_id=item.id, refund_cents=Computed(0))
        scene.do("send_replacement", item_id=item.id, product_id=(third if self.switches else wanted).id)
        return scene.ticket("return", order.id, "completed")
