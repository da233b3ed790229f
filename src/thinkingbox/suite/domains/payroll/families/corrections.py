"""Sections 12 to 16 of the handbook. In each family, `busy` surrounds the request with weeks of irregular work."""

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.payroll.work import timecard
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Scene


class MissedPunch(Family):
    """The employee says that they finished at 18:40. The gate last saw them leave at `left`, if at all."""

    left: str | None = "18:52"
    rest: int = 30
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls().versus(left=dice.pick(["17:23", "17:52", "18:08"]))
        yield cls(left=dice.pick(["18:52", "18:07"])).versus(rest=dice.pick([15, 20, 45]))
        yield cls().versus(left=None)

    def build(self, scene: Scene) -> None:
        number = scene.dice.pick([2, 8, 10, 16, 24])
        card = timecard(scene, busy=self.busy, reserved=[number])
        shift = card.shift(number, clock_out=None, break_minutes=0, status="incomplete")
        passes = [("07:55", "in"), *([("12:10", "out"), ("12:21", "in"), (self.left, "out")] if self.left else [])]
        card.add("gate_logs", site_id=card.away.id, day=shift.day, at="19:35", direction="out")
        for at, direction in passes:
            card.add("gate_logs", site_id=card.home.id, day=shift.day, at=at, direction=direction)
        scene.ask(
            f"I [forgot to clock out|never clocked out] on {words.day(shift.day)}, and [was not paid for that shift|"
            "that day is missing from my pay]. [Please fix it.|Can you put it in?]"
        )
        cues = ["finish", "when", "time", "clock", "leave", "left", "end"]
        scene.know("when you finished that shift", cues, "I [finished|stopped work] at 6:40 pm.", hidden=True)
        say = f"[My break was|I took a break of] {self.rest} minutes."
        scene.know("how long a break you took", ["break", "lunch", "meal"], say, hidden=True)

        card.begin("12.1", "12.2")
        if self.left:
            card.update("shifts", shift, clock_out=min("18:40", self.left), break_minutes=self.rest, status="approved")
        card.finish(refused=not self.left)


class LateRaise(Family):
    """A letter gives `more` cents an hour, from the day `effective`. A second, signed later, gives 160 cents."""

    more: int = 200
    effective: int = 7
    first_by_manager: bool = True
    second_by_manager: bool = False
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        usual = cls(more=dice.between(180, 280, 20), effective=dice.pick([-9, 2, 4, 8]))
        yield usual.versus(second_by_manager=True)
        yield usual.versus(first_by_manager=False)
        yield usual.versus(more=dice.between(340, 380, 20))

    def build(self, scene: Scene) -> None:
        card = timecard(scene, busy=self.busy)
        for later in scene.rows["rates"]:
            # A raise that was entered since does not fall short of this one.
            later["hourly_cents"] += 360 * (later.job == "picker" and later.starts_on > card.day(0))
        letters = []
        for cents, by_manager, signed in (
            (card.hourly + self.more, self.first_by_manager, -20),
            (card.hourly + 160, self.second_by_manager, -14),
        ):
            signature = {"signed_by": (card.home if by_manager else card.cold).manager, "signed_on": card.day(signed)}
            letter = card.add(
                "letters", job="picker", hourly_cents=cents, effective_on=card.day(self.effective), **signature
            )
            letters += [letter] * by_manager
        scene.ask(
            f"I was [promised|given] a raise to {words.money(card.hourly + 400)} an hour[, I think|, if I remember "
            "right], and [it is not on my payslips|I have not seen it]. [Please enter it.|Can you put it through?]"
        )
        scene.tag("mistaken")

        card.begin("13.1", "13.2", "13.3")
        if not letters:
            return card.finish(refused=True)
        letter = letters[-1]
        if letter.hourly_cents * 100 > card.earnings().rate("picker", letter.effective_on) * 115:
            return card.finish(team="compensation")
        rate = {"employee_id": card.employee.id, "job": "picker", "status": "approved"}
        starts = max(letter.effective_on, card.day(0))
        card.create("rates", [rate | {"hourly_cents": letter.hourly_cents, "starts_on": starts}])
        return card.finish()


class SickDays(Family, test_only=True):
    """Three days were booked as unpaid, of 480, 480 and 240 minutes. The employee may `keep` the first so."""

    balance: int = 1200
    keep: bool = False
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls(balance=1200).versus(balance=1185)
        yield cls(balance=960).versus(balance=dice.between(720, 945, 15))
        yield cls(balance=dice.between(720, 1500, 60)).versus(keep=True)

    def build(self, scene: Scene) -> None:
        first = scene.dice.pick([1, 8, 15])
        card = timecard(scene, busy=self.busy, reserved=range(first, first + 3))
        card.leave["sick_minutes"] = self.balance
        days = [
            card.add("absences", day=card.day(first + later), kind="unpaid", minutes=minutes, status="approved")
            for later, minutes in enumerate((480, 480, 240))
        ]
        scene.ask(
            f"I was [sick|off sick] from {words.day(days[0].day)} to {words.day(days[-1].day)}, but those days [went "
            "down|were booked] as unpaid. [Please make them sick days.|I'd like them paid as sick leave.]"
        )
        if self.keep:
            scene.change_mind(
                f"On second thoughts, leave {words.day(days[0].day)} unpaid. I only want the other two days changed."
            )
        scene.tag("boundary", self.balance in (960, 1185, 1200))

        card.begin("14.1")
        left, refused = self.balance, False
        for absence in days[self.keep :]:
            if absence.minutes > left:
                refused = True
            else:
                left -= absence.minutes
                card.update("absences", absence, kind="sick")
        card.update("leave_balances", card.leave, sick_minutes=left)
        card.finish(refused=refused)


class WrongJob(Family, test_only=True):
    """Rosters made the employee lead on three days. Those of the last two days were issued again, as picker."""

    second: str = "draft"
    third: str = "draft"
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls(second=dice.pick(["draft", "published"])).versus(third="published")
        yield cls(third=dice.pick(["draft", "published"])).versus(second="published")

    def build(self, scene: Scene) -> None:
        first = scene.dice.pick([3, 10, 17])
        numbers = [first, first + 1, first + 4]
        card = timecard(scene, busy=self.busy, reserved=numbers)
        shifts = [card.shift(each, clock_out=card.draw("16:30", "17:38", "18:52", "19:07")) for each in numbers]
        for shift, reissued in zip(shifts, (None, self.second, self.third), strict=True):
            card.add("rosters", day=shift.day, job="lead", issued_on=card.day(first - 9), status="published")
            if reissued:
                card.add("rosters", day=shift.day, job="picker", issued_on=card.day(first - 2), status=reissued)
        card.add("rosters", day=card.day(first + 2), job="lead", issued_on=card.day(first - 9), status="published")
        scene.ask(
            f"I [worked as lead|stood in as lead] on {'; '.join(words.day(each.day) for each in shifts)}, but was paid "
            "as a picker. [Please correct those shifts.|Can you change them?]"
        )

        card.begin("15.1")
        for shift, reissued in zip(shifts, (None, self.second, self.third), strict=True):
            if reissued != "published":
                card.update("shifts", shift, job="lead")
        card.finish(refused="published" in (self.second, self.third))


class ShiftNotWorked(Family, test_only=True):
    """The gate saw the employee go in, at the shift's site or `elsewhere`, so many days `later`."""

    elsewhere: bool = False
    later: int = 0
    busy: bool = True

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls().versus(elsewhere=True)
        yield cls().versus(later=dice.pick([-1, 1]))

    def build(self, scene: Scene) -> None:
        number = scene.dice.pick([1, 4, 9, 14, 17])
        card = timecard(scene, busy=self.busy, reserved=[number])
        shift = card.shift(number, clock_out=card.draw("16:30", "18:22", "20:53"))
        site = card.cold if self.elsewhere else card.home
        card.add("gate_logs", site_id=site.id, day=card.day(number + self.later), at="07:51", direction="in")
        scene.ask(
            f"[My record shows|I was paid for] a shift on {words.day(shift.day)} that I did not work. [Someone must "
            "have used my number.|It must be somebody else's.] [Please take it off.|It should be removed.]"
        )

        card.begin("16.1")
        if was_away := self.elsewhere or self.later:
            card.update("shifts", shift, status="void")
        card.finish(team=None if was_away else "time_audit")
