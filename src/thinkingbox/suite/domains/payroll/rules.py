"""Sections 3 to 8 of the handbook, and its addenda: from an employee's records to what a week earned."""

from collections import Counter
from datetime import date, timedelta
from typing import NamedTuple

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.common.casework import Records, covers

DAY = 24 * 60
_FULL_WEEK = 2400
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


def _rounded(time: str) -> int:
    return (int(time[:2]) * 60 + int(time[3:]) + 7) // 15 * 15


class Earnings:
    """`clauses` are those that bore on the weeks asked for so far."""

    def __init__(self, records: Records, employee: Row) -> None:
        self.records, self.employee = records, employee
        self.home = records.get("sites", employee.site_id)
        self.clauses = {"3.1", "3.2", "3.3", "4.1", "4.4", "7.1", "7.2", "7.4"}
        self._shifts = sorted(map(self._shift, self.own("shifts", status="approved")), key=lambda each: each.start)

    def own(self, table: str, /, **wanted: object) -> list[Row]:
        return self.records.where(table, employee_id=self.employee.id, **wanted)

    def rate(self, job: str, day: date) -> int:
        started = [each for each in self.own("rates", job=job, status="approved") if each.starts_on <= day]
        return int(max(started, key=lambda each: each.starts_on).hourly_cents)

    def week(self, monday: date) -> Row:
        days = [monday + timedelta(days=number) for number in range(7)]
        shifts = [each for each in self._shifts if each.row.day in days]
        worked = sum(each.worked for each in shifts)
        overtime, double = map(sum, zip(*map(self._daily_overtime, days), strict=True))
        overtime += max(0, worked - overtime - double - _FULL_WEEK)
        base, differential = sum(map(self._base, shifts)), sum(map(self._differential, shifts))
        bonuses = Counter[str]()
        for each in self.own("bonuses", status="approved"):
            if self._by("8.7", each.earned_on in days):
                bonuses[each.kind] += each.amount_cents
        attendance = bonuses["attendance"] if self._by("18.2", bonuses["attendance"] and monday >= _ATTENDANCE) else 0
        regular = (base + differential + bonuses["production"] + attendance) * 60 // max(worked, 1)
        self.clauses |= {"7.5", "7.6"} if overtime else set()
        return Row(
            worked_minutes=worked,
            overtime_minutes=overtime,
            double_minutes=double,
            base_cents=base,
            differential_cents=differential,
            overtime_cents=regular * (overtime + 2 * double) // 120,
            premium_cents=sum(map(self._premium, shifts)),
            leave_cents=self._leave(days, worked),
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

    def _shift(self, row: Row) -> Shift:
        midnight = row.day.toordinal() * DAY
        start, end = _rounded(row.clock_in), _rounded(row.clock_out) + DAY * (row.clock_out < row.clock_in)
        worked = end - start - (row.break_minutes if row.break_minutes >= 30 else 0)
        return Shift(midnight + start, midnight + end, worked, row, self.records.get("sites", row.site_id))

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
        return int(shift.site.minimum_cents if self._by("4.3", rate < shift.site.minimum_cents) else rate)

    def _base(self, shift: Shift) -> int:
        return shift.worked * self._shift_rate(shift) // 60

    def _differential(self, shift: Shift) -> int:
        day, midnight = shift.row.day, shift.row.day.toordinal() * DAY
        dusk = 21 if self._by("18.1", day >= _LONGER_NIGHTS and shift.site.region == "coast") else 22
        nights = [(midnight + (dusk - 24) * 60 + DAY * n, midnight + 6 * 60 + DAY * n) for n in (0, 1)]
        dark = sum(max(0, min(shift.end, last) - max(shift.start, first)) for first, last in nights)
        night = dark * self._term("night_cents", day, 160) if self._by("6.1", dark) and dark >= 120 else 0
        sunday = shift.worked * self._term("sunday_cents", day, 200) if self._by("6.2", day.weekday() == 6) else 0
        self._by("6.3", night and sunday)
        cold = shift.worked * 60 if self._by("6.4", shift.site.cold_store) and shift.row.job != "driver" else 0
        return (max(night, sunday) + cold) // 60

    def _daily_overtime(self, day: date) -> tuple[int, int]:
        """Overtime and double minutes."""
        if not (shifts := [each for each in self._shifts if each.row.day == day]):
            return 0, 0
        worked, days = sum(each.worked for each in shifts), {each.row.day for each in self._shifts}
        limit = self._term("daily_minutes", day, 480 if shifts[0].site.region == "coast" else DAY)
        if self._by("7.3", all(day - timedelta(days=back) in days for back in range(1, 6))):
            limit = 0
        return max(0, min(worked, 720) - limit), max(0, worked - 720)

    def _premium(self, shift: Shift) -> int:
        row, region, rate, cents = shift.row, shift.site.region, self._shift_rate(shift), 0
        drives, span = self._by("18.4", row.job == "driver"), shift.end - shift.start
        if self._by("8.1", row.break_minutes < 30 and span > 360) and not drives:
            cents += rate * (region == "coast" or self._by("18.3", row.day >= _MEALS_INLAND and span > 480))
        earlier = [each for each in self._shifts if each.start < shift.start]
        if earlier and earlier[-1].row.day < row.day and self._by("8.2", shift.start - earlier[-1].end < 600):
            cents += 0 if row.kind == "swap" else self._term("rest_cents", row.day, 2500)
        if earlier and self._by("18.6", earlier[-1].row.day == row.day):
            cents += 800 * (shift.start - earlier[-1].end > 180)
        if self._by("8.3", row.kind == "callout"):
            cents += max(0, self._term("callout_minutes", row.day, 180) + 60 * drives - shift.worked) * rate // 60
        if self._by("8.4", self.records.where("holidays", day=row.day, region=region)):
            cents += self._base(shift) // 2
        return cents + 1200 * self._by("18.5", row.kind == "regular" and region != self.home.region)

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
