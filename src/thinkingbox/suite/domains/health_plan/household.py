"""The records that every task starts from: a household, its plan and providers, and what was decided on its claims."""

from collections.abc import Callable
from typing import Any

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite import words
from thinkingbox.suite.casework import Casework, Records, born_for
from thinkingbox.suite.domains.health_plan.bills import Bills
from thinkingbox.suite.domains.health_plan.rules import Review
from thinkingbox.suite.domains.health_plan.settlement import accumulated, record
from thinkingbox.suite.scene import Scene

_FEES = {
    "P10": ("checkup", "preventive", 18_000),
    "V20": ("office visit", "visit", 12_000),
    "T30": ("physical therapy", "therapy", 7_000),
    "L40": ("blood panel", "lab", 15_000),
    "M50": ("CT scan", "imaging", 60_000),
    "M55": ("MRI", "imaging", 80_000),
    "S60": ("joint repair", "surgery", 190_000),
    "S65": ("tendon release", "surgery", 150_000),
    "E70": ("emergency care", "emergency", 90_000),
}
_PLACES = ("Northgate", "Elmhurst", "Bayside", "Fairview", "Kingsley", "Oakmont", "Redfern", "Stonebridge")
_BY_MEMBER = ("claims", "authorizations", "exceptions", "other_plans", "credits", "documents", "accumulators")


class Household(Casework):
    """Days are counted from today. The code M55 and the spouse's other plans are left to the families."""

    def __init__(self, scene: Scene, fill: "Callable[[Household], None] | None") -> None:
        """`fill` adds the records that make it busy."""
        super().__init__(scene, busy=fill is not None)
        self.year = -self.draw(260, 245, 275, 290)
        self.plan = self._plan()
        person = scene.person()
        self._ids = {
            "members": self.like_ids("members", 4 + scene.lookalikes),
            "providers": self.like_ids("providers", 6),
        }
        self.subscriber = self._member(person.name, "subscriber", 52, email=person.email, phone=person.phone)
        self.spouse, self.elder, self.younger = (
            self._member(scene.person(last=person.last).name, relation, years, self.subscriber)
            for relation, years in (("spouse", 50), ("child", 26), ("child", 13))
        )
        self.members = [self.subscriber, self.spouse, self.elder, self.younger]
        self.identify(self.subscriber)
        for member in self.members[1:]:
            scene.share(member)
        self._places = self.dice.sample(_PLACES, 6)
        self.doctor = self._provider(f"{self._places[0]} Family Practice", "primary")
        self.surgeon = self._provider(f"{self._places[1]} Orthopedics", "specialist")
        self.hospital = self._provider(f"{self._places[2]} Hospital", "hospital")
        self.imaging = self._provider(f"{self._places[3]} Imaging", "clinic")
        self.outsider = self._provider(f"{self._places[3]} Diagnostics", "clinic")
        self.therapist = self._provider(f"{self._places[4]} Therapy", "clinic")
        self.therapist_left = -self.draw(120, 95, 110, 135)
        self._contracts()
        self._fees = {code: self._fee(code) for code in _FEES}
        self.accidents: list[str] = []
        self._background: list[Row] = []
        self._bills = Bills(self) if fill else None
        if fill:
            fill(self)
            self._background = [each for each in scene.rows["claims"] if each.served_on >= self.plan.year_starts_on]
        for _ in range(scene.lookalikes):
            namesake = scene.person(first=person.first, last=person.last)
            self.claim(self._member(namesake.name, "subscriber", 47, email=namesake.email), self.doctor, "V20", -40)

    def claim(self, member: Row, provider: Row, code: str, day: int, *, lag: int = 0, **columns: Any) -> Row:
        """It was received `lag` days after the service, or else soon after."""
        scene, units = self.scene, columns.get("units", 1)
        billed = self._fees[code] * units * self.draw(150, 91, 104, 127, 139, 166, 182) // 10_000 * 100
        received = min(-1, day + (lag or self.draw(5, 9, 14, 22, 29, 30, 31, 32, 47)))
        row = {"units": 1, "modifier": None, "billed_cents": billed, "other_paid_cents": 0, "replaces_id": None}
        about = {"member_id": member.id, "provider_id": provider.id, "code": code, "served_on": scene.day(day)}
        return scene.add("claims", **about, received_on=scene.day(received), **row | {"status": "open"} | columns)

    def authorize(self, member: Row, code: str, first: int, last: int, **columns: Any) -> Row:
        row = {"provider_id": None, "requested_on": self.scene.day(first), "backdated": False, "status": "approved"}
        return self.scene.add(
            "authorizations", member_id=member.id, code=code, **self.span(first, last), **row | columns
        )

    def span(self, first: int, last: int | None = None) -> dict[str, Any]:
        return {"starts_on": self.scene.day(first), "ends_on": None if last is None else self.scene.day(last)}

    def scan(self, claim: Row) -> str:
        """As the subscriber would name an M55 claim."""
        member = next(each for each in self.members if each.id == claim.member_id)
        return f"{member.name.split()[0]}'s MRI on {words.day(claim.served_on)}"

    def begin(self, *clauses: str) -> None:
        """Once the family has added its rows: the decisions so far, the reference's lookups and its lock."""
        scene = self.scene
        scene.ask(
            "[Then please go over all our claims for this year and put them right.|And please review the rest of this "
            "year's claims while you are at it.|I'd also like our claims for the year reviewed.]"
        )
        if self._bills:
            scene.ask("[Please also pay|And please settle] our [dental and other|other] bills from our allowances.")
        self._decide_the_past()
        scene.cite("2.1", "2.3", "2.4", "2.5", *clauses)
        members, providers = [each.id for each in self.members], [each.id for each in scene.rows["providers"]]
        self.read("members", subscriber_id=self.subscriber.id)
        self.read("plans", id=self.plan.id)
        self.read("riders", plan_id=self.plan.id)
        for table in _BY_MEMBER:
            self.read(table, member_id=members)
        for table in ("decisions", "notices"):
            self.read(table, claim_id=[each.id for each in scene.rows["claims"] if each.member_id in members])
        for table in ("fees", "providers", "contracts", "listings", "draws"):
            self.read(table)
        self.read("recoveries", payee_id=[*providers, self.subscriber.id])
        for table in ("payments", "reviews", "bills", "allowances", "statements"):
            self.read(table, subscriber_id=self.subscriber.id)
        self.lock()

    def finish(self, *, refused: bool = False, team: str | None = None) -> None:
        """Once the family has made its correction: the review, the bills and the ticket."""
        review = Review(self.records, self.subscriber, self.accidents)
        owed, held = record(self, review)
        if self._bills:
            self._bills.record()
        self.close("claims_review", owed, {"2.6", *review.clauses}, held=held, refused=refused, team=team)

    def _decide_the_past(self) -> None:
        """The last run missed some claims, and did not know all that the records now say."""
        scene, dice, past = self.scene, self.dice.fork("past"), Records(self.scene.rows)
        replaced = {each.replaces_id for each in self._background}
        unseen = [each for each in self._background if each.id not in replaced and dice.chance(45)]
        past.drop("claims", unseen)
        for table in ("riders", "amendments", "waivers"):
            past.drop(table, [each for each in past.where(table) if dice.chance(30)])
        for each in past.where("claims", status="void"):
            each["status"] = "open"
        review = Review(past, self.subscriber)
        for claim in review.claims:
            made = min(-1, (claim.received_on - scene.today).days + 12)
            scene.add("decisions", **review.decisions[claim.id], made_on=scene.day(made))
        for member in review.members:
            scene.add("accumulators", member_id=member, **accumulated(review, member))
        if self.busy:
            self._change_meanwhile()

    def _change_meanwhile(self) -> None:
        dice, seen = self.dice.fork("meanwhile"), Records(self.scene.rows)
        pending = [each for each in seen.where("authorizations", status="pending") if each.code != "M55"]
        claim = dice.pick([each for each in self._background if each.status == "open" and not each.replaces_id])
        changes: list[tuple[str, Row, dict[str, Any]]] = [
            ("claims", claim, dice.pick([{"status": "void"}, {"billed_cents": claim.billed_cents // 200 * 100}])),
            *(("authorizations", each, {"status": "approved"}) for each in pending),
            *(("riders", each, {"status": "signed"}) for each in seen.where("riders", status="draft")),
            *(("credits", each, {"status": "verified"}) for each in seen.where("credits", status="claimed")),
        ]
        self.post_meanwhile(dice, changes)

    def _plan(self) -> Row:
        deductible, maximum = self.draw(50_000, 60_000, 75_000), self.draw(150_000, 100_000, 115_000, 130_000)
        return self.scene.add(
            "plans",
            funding=self.draw("insurer", "insurer", "employer"),
            year_starts_on=self.scene.day(self.year),
            deductible_cents=deductible,
            family_deductible_cents=deductible * self.draw(4, 5) // 2,
            maximum_cents=maximum,
            family_maximum_cents=maximum * self.draw(4, 5) // 2,
            primary_copay_cents=self.draw(2000, 2500, 3000),
            specialist_copay_cents=self.draw(4000, 4500, 5500),
            therapy_copay_cents=self.draw(1500, 1800, 2200),
            emergency_copay_cents=self.draw(15_000, 17_500, 20_000),
            coinsurance_percent=self.draw(20, 17, 22, 25),
            outside_coinsurance_percent=self.draw(40, 35, 45),
            therapy_units=self.draw(8, 7, 9, 10),
        )

    def _member(self, name: str, relation: str, years: int, head: Row | None = None, **columns: Any) -> Row:
        """They reached that age during this benefit year."""
        scene = self.scene
        born = born_for(years, scene.day(-self.dice.between(60, 170)))
        covered = {"plan_id": self.plan.id, "covered_from": scene.day(self.year - 365), "covered_to": None}
        row = scene.add(
            "members", id=self._ids["members"].pop(), name=name, relation=relation, born_on=born, **covered, **columns
        )
        row["subscriber_id"] = (head or row).id
        return row

    def _provider(self, name: str, kind: str) -> Row:
        return self.scene.add("providers", id=self._ids["providers"].pop(), name=name, kind=kind)

    def _contracts(self) -> None:
        renewed = -self.draw(150, 100, 125, 175)
        for provider, first, last, filing_days in (
            (self.doctor, -700, renewed - 31, None),
            (self.doctor, renewed - 30, None, None),
            (self.surgeon, -600, renewed - 1, None),
            (self.surgeon, renewed, None, None),
            (self.hospital, -900, None, self.draw(120, 60)),
            (self.imaging, -self.draw(400, 190, 205), None, None),
            (self.therapist, -500, self.therapist_left, None),
        ):
            terms = {"fee_percent": self.draw(100, 83, 87, 92, 96, 107, 113), "filing_days": filing_days}
            self.scene.add("contracts", provider_id=provider.id, **self.span(first, last), **terms)

    def _fee(self, code: str) -> int:
        service, category, cents = _FEES[code]
        cents += self.dice.between(-cents // 6, cents // 6) if self.busy else 0
        about = {"code": code, "service": service, "category": category}
        self.scene.add("fees", **about, starts_on=self.scene.day(self.year - 200), fee_cents=cents)
        if self.draw(False, True):
            raised = cents + self.dice.between(cents // 30, cents // 10)
            self.scene.add("fees", **about, starts_on=self.scene.day(-self.dice.between(50, 190)), fee_cents=raised)
        return cents
