"""The records that every retail task starts from: a customer, their orders, and others that look like them."""

from typing import Any

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite import people, words
from thinkingbox.suite.scene import Computed, Scene

_CATALOG = {
    "home": ["wool blanket", "table lamp", "linen duvet cover", "wall mirror", "floor rug", "ceramic vase"],
    "kitchen": ["stand mixer", "electric kettle", "Dutch oven", "coffee grinder", "blender", "toaster"],
    "outdoor": ["hiking backpack", "camping stove", "sleeping bag", "rain jacket", "tent", "hammock"],
    "electronics": ["portable speaker", "headset", "e-reader", "projector", "dash camera", "turntable"],
    "personal_care": ["electric toothbrush", "hair trimmer", "shaver", "facial steamer", "massage roller"],
}
GENERAL = ("home", "kitchen", "outdoor")
_COLORS = ("black", "white", "navy", "green", "gray", "red", "cream", "copper")


class Shop:
    """Adds the customer and a namesake, and has the reference identify the customer."""

    def __init__(self, scene: Scene, tier: str = "standard", card: str = "active") -> None:
        self._scene = scene
        person = scene.person()
        self._own = self.account(person, tier, card)
        self.customer, _, self._card = self._own
        self._namesake = self.account(scene.person(first=person.first, last=person.last), "plus")
        say = "[My e-mail is|The account is under|My account e-mail is|You'll find me under]"
        scene.identify(self.customer, "find_customer", say)

    def account(self, person: people.Person, tier: str, card: str = "active") -> tuple[Row, Row, Row]:
        scene, dice = self._scene, self._scene.dice
        details = {"name": person.name, "email": person.email, "phone": person.phone}
        customer = scene.add("customers", **details, tier=tier, points=dice.between(0, 2400, 10))
        address, added = people.address(dice), scene.day(-dice.between(900, 1500))
        home = scene.add("addresses", customer_id=customer.id, label="home", address=address, added_on=added)
        return customer, home, scene.add("cards", customer_id=customer.id, last_four=dice.digits(4), status=card)

    def product(self, department: str | None = None, price: int | None = None, **columns: Any) -> Row:
        """Its name is new to the task."""
        dice = self._scene.dice
        department = department or dice.pick([each for each in GENERAL if self._unused(each)])
        name = dice.pick(self._unused(department))
        drawn = {
            "color": dice.pick(_COLORS),
            "price_cents": dice.between(2400, 14000, 50),
            "in_stock": dice.between(3, 40),
        }
        given = columns | ({"price_cents": price} if price else {})
        return self._scene.add("products", name=name, department=department, **drawn | {"warranty_days": 365} | given)

    def recolored(self, product: Row, **columns: Any) -> Row:
        taken = [each.color for each in self._scene.rows["products"] if each.name == product.name]
        color = self._scene.dice.pick([each for each in _COLORS if each not in taken])
        same = {key: value for key, value in product.items() if key != "id"}
        return self._scene.add("products", **same | {"color": color, "in_stock": 12} | columns)

    def order(self, placed: int, status: str, account: tuple[Row, Row, Row] | None = None, **columns: Any) -> Row:
        """Placed so many days ago."""
        customer, home, card = account or self._own
        whose = {"customer_id": customer.id, "address_id": home.id, "card_id": card.id}
        about = {"placed_on": self._scene.day(-placed), "status": status, "shipping_cents": 795}
        return self._scene.add("orders", **whose | about | columns)

    def delivered(self, days: int, account: tuple[Row, Row, Row] | None = None, **columns: Any) -> Row:
        """An order that arrived on time, so many days ago."""
        order, day = self.order(days + 4, "delivered", account, **columns), self._scene.day(-days)
        self._scene.add("shipments", order_id=order.id, promised_on=day, last_scan_on=day, delivered_on=day)
        return order

    def item(self, order: Row, product: Row, **columns: Any) -> Row:
        paid = {"paid_cents": product.price_cents} | columns
        return self._scene.add("items", order_id=order.id, product_id=product.id, **paid)

    def discuss(self, order: Row, product: Row) -> None:
        """Has the user know the order, hides it among like ones, and has the reference find it."""
        scene, dice = self._scene, self._scene.dice
        self.item(self.delivered(dice.between(2, 25), self._namesake), product)
        for number in range(scene.lookalikes):
            self.item(
                self.delivered(dice.between(3, 90)), self.product() if number % 2 == 0 else self.recolored(product)
            )
        exact = f"[The order number is|It's order|My confirmation says] {order.id}."
        hint = f"I [don't have|can't find] the order number, but it's the order with the {called(product)}."
        cues = ["order number", "order id", "which order", "which one"]
        scene.know_number("order", cues, exact, hint, "list_orders", customer_id=self.customer.id)
        scene.look("get_order", order_id=order.id)

    def refund(self, order: Row, cents: int) -> None:
        """A refund that is due and needs no approval."""
        self._scene.cite("2.1", "2.2")
        paid_as = "card" if self._card.status == "active" else "store_credit"
        self._scene.do("issue_refund", order_id=order.id, amount_cents=Computed(cents), paid_as=paid_as)

    def _unused(self, department: str) -> list[str]:
        taken = [each.name for each in self._scene.rows.get("products", ())]
        return [name for name in _CATALOG[department] if name not in taken]


def called(*products: Row) -> str:
    return words.listed([f"{product.color} {product.name}" for product in products])
