"""Weeks worked out from the payroll text. Day 0 is Monday, April 5, 2027, and the employee earns $20 inland."""

from datetime import date, timedelta

import pytest

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.casework import Records
from thinkingbox.suite.domain import load_domain
from thinkingbox.suite.domains.payroll.rules import Earnings
from thinkingbox.suite.generate import twins

RATES = {"picker": 2000, "packer": 1800, "driver": 2240, "lead": 2400}
SITES = {"home": ("inland", False, 1500), "coast": ("coast", False, 1900), "cold": ("inland", True, 1500)}


def day(number):
    return date(2027, 4, 5) + timedelta(days=number)


def shift(number, times="08:00-16:30", rest=30, **columns):
    usual = {"site_id": "home", "job": "picker", "kind": "regular", "status": "approved", "break_minutes": rest}
    return "shifts", {"day": day(number), "clock_in": times[:5], "clock_out": times[6:], **usual, **columns}


def term(holder, name, value, first=-30, status="signed"):
    dates = {"starts_on": day(first), "ends_on": None}
    return "terms", {"holder": holder, "term": name, "value": value, **dates, "status": status}


def absence(number, kind):
    return "absences", {"day": day(number), "kind": kind, "minutes": 480, "status": "approved"}


def bonus(number, kind, cents):
    return "bonuses", {"earned_on": day(number), "kind": kind, "amount_cents": cents, "status": "approved"}


def amendment(rest, entered, status="approved"):
    change = {"record_id": "0", "field": "break_minutes", "value": str(rest)}
    return "amendments", {**change, "entered_on": day(entered), "status": status}


def holiday(number, region="inland"):
    return "holidays", {"day": day(number), "region": region}


WEEKDAYS, FOUR_DAYS = [shift(n) for n in range(5)], [shift(n) for n in range(4)]
NIGHT, CALL = "22:00-06:00", {"kind": "callout", "rest": 0}
WEEKS = {
    "1.4: the last approved amendment": (
        [shift(0), amendment(60, 3), amendment(45, 2), amendment(0, 4, "rejected")],
        {"worked_minutes": 450},
    ),
    "1.5: waived at one site, from one day": (
        [
            *(shift(n, site_id=site) for n, site in enumerate(["home", "cold", "home", "cold"])),
            ("waivers", {"holder": "cold", "clause": "18.7", "starts_on": day(2), "ends_on": None}),
        ],
        {"premium_cents": 1000},
    ),
    "3.2, 3.3: 7 goes down, 8 up, and a short break is paid": ([shift(0, "08:07-13:08", 20)], {"worked_minutes": 315}),
    "3.1: a pending shift is nothing": ([shift(0, status="pending")], {"base_cents": 0}),
    "4.2: a lower job keeps the own rate": ([shift(0, job="packer")], {"base_cents": 16000}),
    "4.3: a swap meets the minimum": ([shift(0, job="packer", kind="swap", site_id="coast")], {"base_cents": 15200}),
    "5.3: a worse personal term wins": (
        [shift(0, NIGHT), term("me", "night_cents", 100), term("L", "night_cents", 300, -2)],
        {"differential_cents": 800},
    ),
    "5.2: not before day 90": (
        [shift(0, NIGHT), shift(2, NIGHT), term("L", "night_cents", 300), term("me", "night_cents", 9, status="draft")],
        {"differential_cents": 1280 + 2400},
    ),
    "6.1: 105 night minutes are too few": ([shift(0, "15:15-23:45")], {"differential_cents": 0}),
    "18.1: but not on the coast": ([shift(0, "15:15-23:45", site_id="coast")], {"differential_cents": 440}),
    "6.3, 6.4: Sunday, and cold on top": ([shift(6, NIGHT, site_id="cold")], {"differential_cents": 1500 + 450}),
    "18.11: a second night": ([shift(-1, NIGHT), shift(0, NIGHT)], {"differential_cents": 1640}),
    "7.1, 7.2, 7.6, 18.5, 18.9: a long day on the coast": (
        [shift(0, "06:00-19:30", site_id="coast")],
        {"overtime_minutes": 240, "double_minutes": 60, "overtime_cents": 6000, "premium_cents": 3200},
    ),
    "7.3: a run from the week before": ([shift(n) for n in range(-4, 2)], {"overtime_minutes": 480}),
    "7.4, 7.5: production counts, a gift does not": (
        [*WEEKDAYS[:4], shift(4, "08:00-18:30"), bonus(1, "production", 4200), bonus(1, "gift", 9000)],
        {"overtime_minutes": 120, "overtime_cents": 2100, "bonus_cents": 13200},
    ),
    "18.3: inland, a missed meal needs over 480": (
        [shift(0, "08:00-16:00", 0), shift(1, "08:00-16:15", 0), shift(2, "08:00-16:15", 0, job="driver")],
        {"premium_cents": 2000},
    ),
    "8.2, 18.7: short rest at another site": (
        [shift(-1, "14:00-22:15"), shift(0, site_id="cold")],
        {"premium_cents": 3000},
    ),
    "8.3, 18.4, 18.6, 18.8: a driver is called out": (
        [shift(0), shift(0, "20:00-21:00", job="driver", site_id="cold", **CALL)],
        {"premium_cents": 6720 + 800 + 1400, "differential_cents": 0},
    ),
    "18.10: after a day as lead": ([shift(-1, job="lead"), shift(0)], {"base_cents": 16440}),
    "18.12: into a holiday": ([shift(0, NIGHT), holiday(1), holiday(0, "coast")], {"premium_cents": 6000}),
    "18.13: a holiday off": ([shift(0), holiday(2), shift(4)], {"leave_cents": 16000}),
    "18.13: with no shift soon after": ([shift(0), holiday(2), shift(5)], {"leave_cents": 0}),
    "18.14: a holiday week": ([*WEEKDAYS, holiday(6)], {"overtime_minutes": 480}),
    "8.6: sick leave comes first": ([*FOUR_DAYS, absence(4, "vacation"), absence(5, "sick")], {"leave_cents": 16000}),
    "18.15: four days": ([*FOUR_DAYS, bonus(0, "attendance", 5000)], {"bonus_cents": 0}),
    "18.16: a third of the minutes": (
        [shift(0), shift(7), shift(21), bonus(9, "monthly", 10000)],
        {"bonus_cents": 3333},
    ),
}


@pytest.mark.parametrize("case", WEEKS)
def test_a_week_earns_what_the_handbook_says(case):
    rows, wanted = WEEKS[case]
    tables = {
        "sites": [Row(id=key, region=r, cold_store=c, minimum_cents=m) for key, (r, c, m) in SITES.items()],
        "rates": [
            Row(employee_id="me", job=job, hourly_cents=cents, starts_on=day(-40), status="approved")
            for job, cents in RATES.items()
        ],
    }
    for number, (table, row) in enumerate(rows):
        tables.setdefault(table, []).append(Row(row, id=str(number), employee_id="me"))
    employee = Row(id="me", job="picker", site_id="home", local="L", hired_on=day(-88))

    week = Earnings(Records(tables), employee, [day(n) for n in (0, 7, 14, 21)], own_car=True).week(day(0))

    assert {name: week[name] for name in wanted} == wanted


def test_the_latest_week_has_pay_from_which_to_repay_an_overpayment():
    """This pair draws only void and pending shifts for that week."""
    for draft in twins(load_domain("payroll"), 2172, 5, "test", "mixed"):
        rows = draft.task.init["payroll"]["rows"]
        monday = max(each["week_of"] for each in rows["payslips"])

        assert any(each["day"] >= monday and each["status"] == "approved" for each in rows["shifts"])
