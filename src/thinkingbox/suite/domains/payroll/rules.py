"""Sections 3 to 8 of the handbook, and its addenda: from an employee's records to what a week earned."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.casework import Records, covers

DAY = 24 * 60
_FULL_WEEK = 2400
_BY_THE_CLOCK = date(2026, 4, 1)
_LONGER_NIGHTS, _ATTENDANCE, _MEALS_INLAND = date(2026, 10, 1), date(2026, 7, 1), date(2027, 3, 1)


class Shift(NamedTuple):
    """`start` and `end` are rounded, and are minutes on one clock for all days."""

    start: int
    end: int
    worked: int
    row: Row
    site: Row


def gross(week: Row) -> int:
    return sum(cents for name, cents in week.items() if name.endswith("_cents"))


def _days_of(monday: date) -> list[date]:
    return [monday + timedelta(days=number) for number in range(7)]


def _rounded(time: str) -> int:
    return (int(time[:2]) * 60 + int(time[3:]) + 7) // 15 * 15


def _overlap(shift: Shift, day: date, first_hour: int, last_hour: int) -> int:
    midnight = day.toordinal() * DAY
    return max(0, min(shift.end, midnight + last_hour * 60) - max(shift.start, midnight + first_hour * 60))


class Earnings:
    """`clauses` are those that bore on the weeks asked for so far."""

    def __init__(self, records: Records, employee: Row, mondays: Sequence[date], *, own_car: bool = False) -> None:
        """`mondays` name the open weeks, and `own_car` is what the employee says of their call-outs."""
        self.records, self.employee, self.mondays, self._own_car = records.amended("shifts"), employee, mondays, own_car
        self.home = records.get("sites", employee.site_id)
        self.clauses = {"1.4", "1.5", "3.1", "3.2", "3.3", "4.1", "4.4", "4.5", "7.1", "7.2", "7.4"}
        self._shifts = sorted(map(self._shift, self.own("shifts", status="approved")), key=lambda each: each.start)

    def own(self, table: str, /, **wanted: object) -> list[Row]:
        return self.records.where(table, employee_id=self.employee.id, **wanted)

    def rate(self, job: str, day: date) -> int:
        started = [each for each in self.own("rates", job=job, status="approved") if each.starts_on <= day]
        return int(max(started, key=lambda each: each.starts_on).hourly_cents)

    def week(self, monday: date) -> Row:
        days = _days_of(monday)
        shifts = self._on(*days)
        worked = sum(each.worked for each in shifts)
        overtime, double = map(sum, zip(*map(self._daily_overtime, days), strict=True))
        holidays = [day for day in days if self._is_holiday(day, self.home)]
        overtime += max(0, worked - overtime - double - (1920 if self._by("18.14", holidays) else _FULL_WEEK))
        base, differential = sum(map(self._base, shifts)), sum(map(self._differential, shifts))
        bonuses = self._bonuses(monday)
        attendance = bonuses["attendance"] if self._by("18.2", bonuses["attendance"] and monday >= _ATTENDANCE) else 0
        counted = bonuses["production"] + bonuses["monthly"] + attendance
        regular = (base + differential + counted) * 60 // max(worked, 1)
        self.clauses |= {"7.5", "7.6"} if overtime else set()
        return Row(
            worked_minutes=worked,
            overtime_minutes=overtime,
            double_minutes=double,
            base_cents=base,
            differential_cents=differential,
            overtime_cents=regular * (overtime + 2 * double) // 120,
            premium_cents=sum(map(self._premium, shifts)),
            leave_cents=self._leave(days, worked) + sum(map(self._holiday_off, holidays)),
            bonus_cents=bonuses.total(),
        )

    def vacation(self, monday: date, week: Row) -> int:
        """The minutes that the week earns, under clause 9.5."""
        ordinary = week.worked_minutes - week.overtime_minutes - week.double_minutes
        return int(ordinary // (20 if (monday - self.employee.hired_on).days >= 365 else 25))

    def _by(self, clause: str, applies: object) -> bool:
        if applies:
            self.clauses.add(clause)
        return bool(applies)

    def _unwaived(self, clause: str, shift: Shift, applies: object) -> bool:
        return self._by(clause, applies) and not self.records.waives(shift.site.id, clause, shift.row.day)

    def _shift(self, row: Row) -> Shift:
        midnight = row.day.toordinal() * DAY
        start, end = _rounded(row.clock_in), _rounded(row.clock_out) + DAY * (row.clock_out < row.clock_in)
        worked = end - start - (row.break_minutes if row.break_minutes >= 30 else 0)
        return Shift(midnight + start, midnight + end, worked, row, self.records.get("sites", row.site_id))

    def _on(self, *days: date) -> list[Shift]:
        return [each for each in self._shifts if each.row.day in days]

    def _day_before(self, shift: Shift) -> list[Shift]:
        return self._on(shift.row.day - timedelta(days=1))

    def _is_holiday(self, day: date, site: Row) -> bool:
        return bool(self.records.where("holidays", day=day, region=site.region))

    def _term(self, name: str, day: date, standard: int) -> int:
        in_union = (day - self.employee.hired_on).days >= 90
        for holder in [self.employee.id, *[self.employee.local] * in_union]:
            signed = self.records.where("terms", holder=holder, term=name, status="signed")
            if terms := [each for each in signed if covers(each, day)]:
                self.clauses |= {"5.1", "5.2", "5.3"}
                return int(max(terms, key=lambda each: each.starts_on).value)
        return standard

    def _shift_rate(self, shift: Shift) -> int:
        row = shift.row
        rate = self.rate(row.job, row.day)
        if self._by("4.2", row.job != self.employee.job) and row.kind != "swap":
            rate = max(rate, self.rate(self.employee.job, row.day))
        if self._by("4.3", rate < shift.site.minimum_cents):
            rate = shift.site.minimum_cents
        led = any(each.row.job == "lead" for each in self._day_before(shift))
        return rate + 55 * self._unwaived("18.10", shift, led and row.job in ("picker", "packer"))

    def _base(self, shift: Shift) -> int:
        return shift.worked * self._shift_rate(shift) // 60

    def _night_minutes(self, shift: Shift) -> int:
        """Or 0, if they are too few to earn anything."""
        day = shift.row.day
        dusk = 21 if self._by("18.1", day >= _LONGER_NIGHTS and shift.site.region == "coast") else 22
        minutes = sum(_overlap(shift, day, dusk - 24 + hours, 6 + hours) for hours in (0, 24))
        return minutes if self._by("6.1", minutes) and minutes >= 120 else 0

    def _differential(self, shift: Shift) -> int:
        day, night = shift.row.day, self._night_minutes(shift)
        if night:
            again = self._unwaived("18.11", shift, any(map(self._night_minutes, self._day_before(shift))))
            night = night * (self._term("night_cents", day, 160) + 45 * again) // 60
        sunday = shift.worked * self._term("sunday_cents", day, 200) // 60 if self._by("6.2", day.weekday() == 6) else 0
        self._by("6.3", night and sunday)
        is_cold = self._unwaived("6.4", shift, shift.site.cold_store) and shift.row.job != "driver"
        return max(night, sunday) + shift.worked * is_cold

    def _daily_overtime(self, day: date) -> tuple[int, int]:
        """Overtime and double minutes."""
        if not (shifts := self._on(day)):
            return 0, 0
        worked = sum(each.worked for each in shifts)
        limit = self._term("daily_minutes", day, 480 if shifts[0].site.region == "coast" else DAY)
        if self._by("7.3", all(self._on(day - timedelta(days=back)) for back in range(1, 6))):
            limit = 0
        return max(0, min(worked, 720) - limit), max(0, worked - 720)

    def _premium(self, shift: Shift) -> int:
        row, rate = shift.row, self._shift_rate(shift)
        drives = self._by("18.4", row.job == "driver")
        cents = (
            (0 if drives else self._missed_meals(shift) * rate) + self._holiday_premium(shift) + self._between(shift)
        )
        if self._by("8.3", row.kind == "callout"):
            cents += max(0, self._term("callout_minutes", row.day, 180) + 60 * drives - shift.worked) * rate // 60
        return cents + 1200 * self._unwaived(
            "18.5", shift, row.kind == "regular" and shift.site.region != self.home.region
        )

    def _missed_meals(self, shift: Shift) -> int:
        row, span, on_coast = shift.row, shift.end - shift.start, shift.site.region == "coast"
        first = self._by("8.1", row.break_minutes < 30 and span > 360) and (
            on_coast or self._by("18.3", row.day >= _MEALS_INLAND and span > 480)
        )
        return first + self._unwaived("18.9", shift, on_coast and span > 600 and row.break_minutes < 60)

    def _holiday_premium(self, shift: Shift) -> int:
        day = shift.row.day
        holidays = [each for each in (day, day + timedelta(days=1)) if self._is_holiday(each, shift.site)]
        if self._by("18.12", holidays and day >= _BY_THE_CLOCK):
            return sum(_overlap(shift, each, 0, 24) for each in holidays) * self._shift_rate(shift) // 120
        return self._base(shift) // 2 if self._by("8.4", day in holidays) else 0

    def _between(self, shift: Shift) -> int:
        """The premiums that depend on the shift before this one."""
        if not (earlier := [each for each in self._shifts if each.start < shift.start]):
            return 0
        row, last = shift.row, earlier[-1]
        gap, moved = shift.start - last.end, last.site.id != shift.site.id
        if self._by("18.6", last.row.day == row.day):
            return 800 * (gap > 180) + 1400 * (self._by("18.8", moved and row.kind == "callout") and self._own_car)
        is_short = self._unwaived("8.2", shift, gap < 600) and row.kind != "swap"
        cents = self._term("rest_cents", row.day, 2500) if is_short else 0
        return cents + 500 * self._unwaived("18.7", shift, moved and self._day_before(shift))

    def _bonuses(self, monday: date) -> Counter[str]:
        days, bonuses = _days_of(monday), Counter[str]()
        for each in self.own("bonuses", status="approved"):
            if each.kind == "monthly":
                bonuses[each.kind] += self._shares(each)[self.mondays.index(monday)]
            elif self._by("8.7", each.earned_on in days):
                bonuses[each.kind] += each.amount_cents
        if self._by("18.15", bonuses["attendance"]) and len({each.row.day for each in self._on(*days)}) < 5:
            del bonuses["attendance"]
        return bonuses

    def _shares(self, bonus: Row) -> list[int]:
        is_open = self._by("18.16", any(bonus.earned_on in _days_of(monday) for monday in self.mondays))
        cents = bonus.amount_cents * is_open
        minutes = [sum(each.worked for each in self._on(*_days_of(monday))) for monday in self.mondays]
        shares = [cents * each // sum(minutes) for each in minutes[:-1]]
        return [*shares, cents - sum(shares)]

    def _holiday_off(self, day: date) -> int:
        on_leave = any(each.kind != "unpaid" for each in self.own("absences", day=day, status="approved"))
        if not self._by("18.13", not self._on(day)) or on_leave:
            return 0
        is_flanked = all(self._on(day + timedelta(days=way), day + timedelta(days=2 * way)) for way in (-1, 1))
        return 8 * self.rate(self.employee.job, day) * is_flanked

    def _leave(self, days: list[date], worked: int) -> int:
        room, cents = _FULL_WEEK - worked, 0
        for kind in ("sick", "vacation"):
            for each in sorted(self.own("absences", kind=kind, status="approved"), key=lambda each: each.day):
                if self._by("8.5", each.day in days):
                    is_cut = self._by("8.6", kind == "vacation" and each.minutes > room)
                    minutes = max(0, room) if is_cut else each.minutes
                    room -= minutes
                    cents += minutes * self.rate(self.employee.job, each.day) // 60
        return cents
