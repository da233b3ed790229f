"""Sections 9 to 11 of the handbook: the writes that record a review and settle its difference."""

from datetime import date, timedelta

from thinkingbox.suite.casework import Casework, age
from thinkingbox.suite.domains.payroll.rules import Earnings, gross

_FRIDAY = 4


def record(file: Casework, earnings: Earnings) -> tuple[int, bool]:
    """Returns the net payout or the overpayment, and whether a payout is held."""
    adjustments, total, vacation = [], 0, 0
    for monday in earnings.mondays:
        week, [payslip] = earnings.week(monday), earnings.own("payslips", week_of=monday)
        vacation += earnings.vacation(monday, week) - payslip.vacation_minutes
        paid = payslip.gross_cents
        paid += sum(each.amount_cents for each in earnings.own("top_ups", week_of=monday, status="paid"))
        if difference := gross(week) - paid:
            figures = {name: value for name, value in week.items() if value} | {"difference_cents": difference}
            adjustments.append({"employee_id": earnings.employee.id, "week_of": monday, **figures})
            total += difference
    file.create("adjustments", adjustments)
    [balance] = earnings.own("leave_balances")
    file.update("leave_balances", balance, vacation_minutes=min(4800, balance.vacation_minutes + vacation))
    earnings.clauses |= {"9.1", "9.2", "9.3", "9.5", "9.6"}
    if total > 0:
        return _pay_out(file, earnings, total)
    earnings.clauses.add("9.4")
    if total > -2000:
        return 0, False
    installment, earliest = min(-total, gross(week) * 5 // 100), file.scene.day(14)
    plan = {"installment_cents": installment, "installments": -(total // installment)}
    first = earliest + timedelta(days=(_FRIDAY - earliest.weekday()) % 7)
    file.create(
        "overpayments", [{"employee_id": earnings.employee.id, "amount_cents": -total, **plan, "first_on": first}]
    )
    return -total, False


def _pay_out(file: Casework, earnings: Earnings, cents: int) -> tuple[int, bool]:
    today, employee, [totals] = file.scene.today, earnings.employee, earnings.own("totals")
    earnings.clauses |= {*(f"10.{number}" for number in range(1, 6)), *(f"11.{number}" for number in range(1, 8))}
    started = [each for each in earnings.own("elections") if each.starts_on <= today]
    room = (500_000 if age(employee.born_on, today) >= 50 else 400_000) - totals.retirement_cents
    retirement = max(0, min(cents * max(started, key=lambda each: each.starts_on).percent // 100, room))
    match = min(retirement // 2, cents * 3 // 100) if (today - employee.hired_on).days >= 365 else 0
    insurance = max(0, min(cents, 3_000_000 - totals.gross_cents)) * 12 // 1000
    tax = (cents - retirement) * (26 if earnings.home.region == "coast" else 22) // 100
    disposable = cents - tax - insurance
    support = _collect(file, earnings, "support", disposable // 2)
    garnished = support + _collect(file, earnings, "creditor", max(0, disposable // 4 - support))
    advance = _collect(file, earnings, "advance", 0 if support else cents // 10)
    net, held = disposable - retirement - garnished - advance, cents > 120_000
    usable = [each for each in earnings.own("bank_accounts", status="verified") if (today - each.added_on).days >= 10]
    payout = {
        "employee_id": employee.id,
        "gross_cents": cents,
        "retirement_cents": retirement,
        "match_cents": match,
        "insurance_cents": insurance,
        "tax_cents": tax,
        "garnished_cents": garnished,
        "advance_cents": advance,
        "net_cents": net,
        "account_id": max(usable, key=lambda each: each.added_on).id if usable else None,
        "pay_on": _business_day(earnings, today, 3 if usable else 5),
        "status": "held" if held else "released",
    }
    file.create("payouts", [payout])
    added = {name: totals[name] + payout[name] for name in ("gross_cents", "retirement_cents", "tax_cents")}
    file.update("totals", totals, **added)
    return net, held


def _collect(file: Casework, earnings: Earnings, kind: str, most: int) -> int:
    debts = sorted(earnings.own("debts", kind=kind, status="active"), key=lambda each: each.served_on)
    return file.collect("debts", debts, most, cleared="cleared")


def _business_day(earnings: Earnings, day: date, count: int) -> date:
    while count:
        day += timedelta(days=1)
        count -= day.weekday() <= _FRIDAY and not earnings.records.where(
            "holidays", day=day, region=earnings.home.region
        )
    return day
