"""The records that every task starts from: an employee, their last weeks of work, and what they were paid for them."""

from collections.abc import Callable, Collection
from datetime import date
from typing import Any

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.casework import Casework, Records, born_for
from thinkingbox.suite.domains.payroll.cover import Cover
from thinkingbox.suite.domains.payroll.rules import Earnings, gross
from thinkingbox.suite.domains.payroll.settlement import record
from thinkingbox.suite.scene import Scene

_PLACES = ("Anchor Road", "Bell Quay", "Cannery Row", "Depot Lane", "Ferry Point", "Granary Park")
_BY_EMPLOYEE = """shifts absences rosters gate_logs rates letters bonuses payslips top_ups adjustments payouts
overpayments totals elections debts bank_accounts leave_balances vacancies cover_plans"""
_WAITING = (
    ("shifts", "pending", "approved"),
    ("bonuses", "proposed", "approved"),
    ("rates", "proposed", "approved"),
    ("terms", "draft", "signed"),
    ("debts", "stayed", "active"),
)
"""Tables, each with a status that another desk may change, and what to."""


class Timecard(Casework):
    """Days are numbered from 0, the Monday of the first open week. Those `reserved` are left to the family."""

    def __init__(self, scene: Scene, fill: "Callable[[Timecard], None] | None", reserved: Collection[int]) -> None:
        """`fill` adds the records that make it busy."""
        super().__init__(scene, busy=fill is not None)
        self.reserved, self.own_car = reserved, self.draw(False, True, True, True)
        self.mondays = [self.day(number) for number in range(0, 28, 7)]
        regions = self.draw(("inland", "coast"), ("coast", "inland"), ("coast", "inland"))
        self._site_ids = self.like_ids("sites", 3)
        self.home, self.away, self.cold = (
            self._site(name, region, cold=cold)
            for name, region, cold in zip(
                self.dice.sample(_PLACES, 3), (*regions, self.draw(*regions)), (False, False, True), strict=True
            )
        )
        person = scene.person()
        self.employee = self._employee(person.name, person.email, person.phone)
        self.identify(self.employee)
        self.hourly = self.dice.between(1937, 2263) if fill else 2000
        for job, more in (("picker", 0), ("packer", -self.draw(200, 140, 260)), ("driver", 240), ("lead", 400)):
            self.add("rates", job=job, hourly_cents=self.hourly + more, starts_on=self.day(-45), status="approved")
        minutes = {"sick_minutes": self.draw(960, 300, 1500), "vacation_minutes": self.draw(1920, 845, 3172, 4785)}
        self.leave = self.add("leave_balances", **minutes)
        self._accounts()
        if fill:
            fill(self)
        else:
            for number in range(28):
                if number % 7 < 5 and number not in reserved:
                    self.shift(number)
        self._cover = Cover(self) if fill else None
        self._background = list(scene.rows["shifts"])
        for _ in range(scene.lookalikes):
            namesake = scene.person(first=person.first, last=person.last)
            other = self._employee(namesake.name, namesake.email, namesake.phone)
            self.shift(self.dice.between(0, 27))["employee_id"] = other.id

    def day(self, number: int) -> date:
        return self.scene.day(number - 28 - self.scene.today.weekday())

    def add(self, table: str, /, **columns: Any) -> Row:
        return self.scene.add(table, employee_id=self.employee.id, **columns)

    def shift(self, number: int, **columns: Any) -> Row:
        """By default, eight hours of the employee's own job at their home site."""
        usual = {"site_id": self.home.id, "job": "picker", "kind": "regular", "clock_in": "08:00", "clock_out": "16:30"}
        return self.add("shifts", day=self.day(number), **usual | {"break_minutes": 30, "status": "approved"} | columns)

    def begin(self, *clauses: str) -> None:
        """Once the family has added its rows: the payslips so far, the reference's lookups and its lock."""
        self.scene.ask(
            "[Then please check my last few weeks and put them right.|And please go over my recent pay while you are "
            "at it.|I'd also like my recent payslips reviewed.]"
        )
        if self._cover:
            self.scene.ask("[My shifts also need cover|Please also book cover] [for my time off|while I am away].")
        self._pay_the_past()
        self.scene.cite("2.1", "2.3", "2.4", "2.5", *clauses)
        for table in _BY_EMPLOYEE.split():
            self.read(table, employee_id=self.employee.id)
        self.read("terms", holder=[self.employee.id, self.employee.local])
        for table in ("sites", "holidays", "relief_workers", "bookings"):
            self.read(table)
        self.lock()

    def earnings(self) -> Earnings:
        return Earnings(self.records, self.employee, self.mondays, own_car=self.own_car)

    def finish(self, *, refused: bool = False, team: str | None = None) -> None:
        """Once the family has made its correction: the review, the cover and the ticket."""
        earnings = self.earnings()
        cents, held = record(self, earnings)
        if self._cover:
            self._cover.record()
        self.close("pay_review", cents, {"2.6", *earnings.clauses}, held=held, refused=refused, team=team)

    def _pay_the_past(self) -> None:
        """The pay runs missed some shifts, and did not know all that the records now say."""
        dice, past = self.dice.fork("past"), Records(self.scene.rows)
        if self.busy:
            past.drop("shifts", dice.sample(self._background, dice.between(1, 4)))
            past.drop("rates", [each for each in past.where("rates") if each.starts_on >= self.day(0)])
            for table in ("terms", "bonuses", "amendments"):
                past.drop(table, [each for each in past.where(table) if dice.chance(40)])
            for each in past.where("shifts", status="void"):
                each["status"] = "approved"
            self._change_meanwhile()
        earnings = Earnings(past, self.employee, self.mondays)
        self.add("payslips", week_of=self.day(-7), gross_cents=self.hourly * 40, vacation_minutes=96)
        for monday in self.mondays:
            topped_up = sum(each.amount_cents for each in earnings.own("top_ups", week_of=monday, status="paid"))
            week = earnings.week(monday)
            paid = max(0, gross(week) - topped_up)
            self.add("payslips", week_of=monday, gross_cents=paid, vacation_minutes=earnings.vacation(monday, week))

    def _change_meanwhile(self) -> None:
        dice, seen = self.dice.fork("meanwhile"), Records(self.scene.rows)
        shift = dice.pick([each for each in self._background if each.status == "approved" and each.day >= self.day(0)])
        changes: list[tuple[str, Row, dict[str, Any]]] = [
            ("shifts", shift, {"site_id": (self.away if shift.site_id == self.cold.id else self.cold).id}),
            *((table, each, {"status": new}) for table, old, new in _WAITING for each in seen.where(table, status=old)),
        ]
        self.post_meanwhile(dice, changes)

    def _site(self, name: str, region: str, *, cold: bool) -> Row:
        minimum = self.draw(1700, 1867, 1983, 2079) if region == "coast" else self.draw(1500, 1820)
        manager = self.scene.person().name
        return self.scene.add(
            "sites",
            id=self._site_ids.pop(),
            name=name,
            region=region,
            cold_store=cold,
            minimum_cents=minimum,
            manager=manager,
        )

    def _employee(self, name: str, email: str, phone: str) -> Row:
        scene = self.scene
        born = born_for(self.draw(38, 50, 50, 57), scene.day(self.draw(-20, 6, 40)))
        hired = self.draw(
            scene.day(-900), scene.day(-365), scene.day(-364), self.day(-355), self.day(-80), self.day(-73)
        )
        post = {"job": "picker", "site_id": self.home.id, "local": "Local 12"}
        return scene.add("employees", name=name, email=email, phone=phone, born_on=born, hired_on=hired, **post)

    def _accounts(self) -> None:
        scene = self.scene
        so_far = {
            "gross_cents": self.draw(1_800_000, 2_948_350, 2_971_220, 2_986_905, 3_104_760),
            "retirement_cents": self.draw(90_000, 143_615, 397_240, 398_875),
        }
        self.add("totals", **so_far, tax_cents=so_far["gross_cents"] * 21 // 100)
        self.add("elections", percent=self.draw(5, 4, 7), starts_on=self.day(-45))
        added, status = self.day(-45), self.draw("verified", "verified", "verified", "closed")
        self.add("bank_accounts", last_four=self.dice.digits(4), added_on=added, status=status)
        if self.busy:
            self.add("elections", percent=self.draw(3, 6, 8, 9), starts_on=scene.day(self.draw(-6, 0, 2)))
            added, status = scene.day(-self.draw(4, 9, 10, 16)), self.draw("verified", "verified", "unverified")
            self.add("bank_accounts", last_four=self.dice.digits(4), added_on=added, status=status)
