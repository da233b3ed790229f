"""The records that every insurance task starts from: a customer, their policy, and others that look like them."""

from datetime import date
from typing import Any

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite import people
from thinkingbox.suite.scene import Computed, Scene

TERM_DAYS = 180
LENDER = "Harrow Credit Union"
_MODELS = (
    "Honda Civic", "Toyota Corolla", "Subaru Outback", "Ford Escape", "Mazda Miata", "Kia Sorento", "Nissan Altima",
    "Hyundai Tucson", "Chevrolet Malibu", "Jeep Wrangler", "Volkswagen Jetta", "Toyota Tacoma", "Honda Odyssey",
)  # fmt: skip
_COLORS = ("black", "white", "silver", "blue", "red", "green", "gray", "brown")


class Book:
    """Adds the customer with a policy and a car, hides them among like ones, and has the reference identify them.

    The policy's term began `age` days ago, and was its first unless it is `renewed`.
    """

    def __init__(self, scene: Scene, *, age: int = 100, renewed: bool = True, card: str = "active") -> None:
        self._scene, dice = scene, scene.dice
        self._models = dice.sample(_MODELS, len(_MODELS))
        self.person = scene.person()
        self.customer, self.card = self.account(self.person, card)
        own = self.license(self.person.name)
        self.policy = self._policy(self.card, age, renewed)
        self.holder, self.car = self.driver(own), self.vehicle()

        namesake = scene.person(first=self.person.first, last=self.person.last)
        theirs = self._policy(self.account(namesake)[1], dice.between(20, 170))
        self.driver(self.license(namesake.name), theirs)
        self.vehicle(theirs, model=self.car.model, color=self.car.color)
        for number, color in enumerate(dice.sample([c for c in _COLORS if c != self.car.color], scene.lookalikes)):
            other = self._policy(self.card, dice.between(20, 170))
            self.driver(own, other)
            self.vehicle(other, color=color, **({"model": self.car.model} if number == 1 else {}))

        say = "[My e-mail is|My account is under|I sign in as|The e-mail you have for me is]"
        scene.identify(self.customer, "find_customer", say)

    def account(self, person: people.Person, card: str = "active") -> tuple[Row, Row]:
        scene = self._scene
        customer = scene.add("customers", name=person.name, email=person.email, phone=person.phone)
        return customer, scene.add("cards", customer_id=customer.id, last_four=scene.dice.digits(4), status=card)

    def vehicle(self, policy: Row | None = None, **columns: Any) -> Row:
        """With both kinds of coverage. Unless one is given, its model is new to the task."""
        scene, dice, policy = self._scene, self._scene.dice, policy or self.policy
        drawn = {"year": dice.between(2017, 2023), "color": dice.pick(_COLORS), "model": self._models.pop()}
        value = dice.between(900_000, 2_600_000, 10_000)
        car = scene.add("vehicles", policy_id=policy.id, value_cents=value, **drawn | columns)
        for kind, deductibles in (("collision", [50000, 100000]), ("comprehensive", [25000, 50000])):
            terms = {"started_on": policy.first_issued_on, "deductible_cents": dice.pick(deductibles)}
            scene.add("coverages", vehicle_id=car.id, kind=kind, **terms)
        return car

    def coverage(self, kind: str, car: Row | None = None) -> Row:
        wanted = ((car or self.car).id, kind)
        return next(each for each in self._scene.rows["coverages"] if (each.vehicle_id, each.kind) == wanted)

    def drop(self, kind: str) -> None:
        """Takes a coverage off the car. Never adding it would shift the ids of a twin's other rows."""
        self._scene.rows["coverages"].remove(self.coverage(kind))

    def license(self, name: str, ages: tuple[int, int] = (35, 65)) -> Row:
        dice = self._scene.dice
        born = date(self._scene.today.year - dice.between(*ages), dice.between(1, 12), dice.between(1, 28))
        return self._scene.add("licenses", name=name, born_on=born, kind="full", status="valid")

    def driver(self, held: Row, policy: Row | None = None, rating: str = "standard") -> Row:
        which = {"policy_id": (policy or self.policy).id, "license_id": held.id}
        return self._scene.add("drivers", **which, rating=rating, status="listed")

    def relatives(self, count: int) -> list[tuple[str, Row]]:
        """Young drivers on the policy who share the customer's last name, each with their name."""
        names = [self._scene.person(last=self.person.last).name for _ in range(count)]
        return [(name, self.driver(self.license(name, (20, 23)), rating="young")) for name in names]

    def invoice(self, due: int, **columns: Any) -> Row:
        """Due so many days from today."""
        amount = self.policy.premium_cents // 6
        return self._scene.add(
            "invoices", policy_id=self.policy.id, amount_cents=amount, due_on=self._scene.day(due), **columns
        )

    def claim(self, days: int, status: str, **columns: Any) -> Row:
        """For a collision of the car, so many days ago."""
        usual = {
            "vehicle_id": self.car.id,
            "driver_id": self.holder.id,
            "kind": "collision",
            "deductible_cents": self.coverage("collision").deductible_cents,
            "description": self._scene.dice.phrase("Hit [a guardrail|a wall|a lamp post] [in the rain|at night]."),
        }
        return self._scene.add("claims", loss_on=self._scene.day(-days), status=status, **usual | columns)

    def discuss(self) -> None:
        """Has the user know the policy, and the reference find it."""
        scene = self._scene
        exact = f"[The policy number is|It's policy|My insurance card says] {self.policy.id}."
        hint = f"I [don't have|can't find] the policy number, but it's the one with the {called(self.car)} on it."
        cues = ["policy number", "policy id", "which polic", "which one", "which vehicle", "which car"]
        scene.know_number("policy", cues, exact, hint, "list_policies", customer_id=self.customer.id)
        scene.look("get_policy", policy_id=self.policy.id)

    def refund(self, cents: int) -> None:
        self._scene.cite("2.1")
        paid_as = "card" if self.card.status == "active" else "check"
        self._scene.do("issue_refund", policy_id=self.policy.id, amount_cents=Computed(cents), paid_as=paid_as)

    def _policy(self, card: Row, age: int, renewed: bool = True) -> Row:
        scene = self._scene
        earlier = TERM_DAYS * scene.dice.between(3, 5)
        return scene.add(
            "policies",
            customer_id=card.customer_id,
            card_id=card.id,
            status="active",
            first_issued_on=scene.day(-age - earlier * renewed),
            term_starts_on=scene.day(-age),
            term_ends_on=scene.day(TERM_DAYS - age),
            premium_cents=scene.dice.between(54000, 150000, 300),
            billing_plan="monthly",
        )


def called(car: Row) -> str:
    return f"{car.color} {car.model}"
