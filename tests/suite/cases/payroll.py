"""Outcomes worked out from the payroll text, for employees whose records hold only what the request is about.

They work inland, from 08:00 to 16:30 on weekdays with a 30-minute break, at $20 an hour, and put 5% into retirement.
`test_payroll_rules.py` has the rules of irregular weeks.
"""

from tests.suite.cases import DONE, PARTLY, case, escalated
from thinkingbox.suite.domains.payroll.families.corrections import (
    LateRaise,
    MissedPunch,
    ShiftNotWorked,
    SickDays,
    WrongJob,
)

SICK, LEAD = {"kind": "sick"}, {"job": "lead"}
FULL_WEEK = {"vacation_minutes": 1944}
"""9.5: a fifth day adds 24 minutes to the 1,920 that there were."""


def paid(situation, reasoning, differences, ticket=DONE, **changes):
    gross = sum(differences)
    settled = {
        "adjustments": [{"difference_cents": each} for each in differences],
        "payouts": {"gross_cents": gross, "status": "released"},
        "totals": {"gross_cents": 1_800_000 + gross},
    }
    return case(situation, reasoning, locks={}, tickets=ticket, **settled | changes)


CASES = [
    paid(
        MissedPunch(busy=False),
        "12.2, 3.2: 18:40 rounds to 18:45, so 615 minutes. 7.4: 135 of them are overtime. Section 11 on $227.50.",
        [22750],
        shifts={"clock_out": "18:40", "break_minutes": 30, "status": "approved"},
        leave_balances=FULL_WEEK,
        adjustments={"worked_minutes": 2535, "overtime_minutes": 135, "base_cents": 84500, "overtime_cents": 2250},
        payouts={
            "retirement_cents": 1137,
            "match_cents": 568,
            "insurance_cents": 273,
            "tax_cents": 4754,
            "net_cents": 16586,
        },
    ),
    paid(
        MissedPunch(left="17:23", busy=False),
        "12.2: the gate's time, which rounds to 17:30. Nine hours, and half as much again for one.",
        [19000],
        shifts={"clock_out": "17:23"},
        leave_balances=FULL_WEEK,
    ),
    case(MissedPunch(left=None, busy=False), "12.1: the only exit is at another site.", locks={}, tickets=PARTLY),
    paid(
        LateRaise(busy=False), "13.1: the manager's letter, for three weeks.", [8000] * 3, rates={"hourly_cents": 2200}
    ),
    paid(
        LateRaise(second_by_manager=True, busy=False), "13.1: the later one.", [6400] * 3, rates={"hourly_cents": 2160}
    ),
    paid(LateRaise(more=300, effective=-9, busy=False), "13.2: 15% is not over 15%.", [12000] * 4, rates={}),
    case(LateRaise(more=320, busy=False), "13.2: 16%.", locks={}, tickets=escalated("compensation")),
    case(LateRaise(first_by_manager=False, busy=False), "13.1: another site's manager.", locks={}, tickets=PARTLY),
    paid(SickDays(busy=False), "14.1: all 20 hours.", [40000], absences=[SICK] * 3, leave_balances={"sick_minutes": 0}),
    paid(
        SickDays(balance=945, busy=False),
        "14.1: the second day does not fit, and the shorter third does.",
        [24000],
        PARTLY,
        absences=[SICK] * 2,
        leave_balances={"sick_minutes": 225},
    ),
    paid(SickDays(keep=True, busy=False), "G3.", [24000], absences=[SICK] * 2, leave_balances={"sick_minutes": 480}),
    paid(
        WrongJob(busy=False),
        "15.1: drafts do not count. $4 more an hour, and 18.10 on Tuesday.",
        [6400, 3640],
        shifts=[LEAD] * 3,
    ),
    paid(WrongJob(third="published", busy=False), "15.1: not the last day.", [6400], PARTLY, shifts=[LEAD] * 2),
    paid(
        WrongJob(second="published", busy=False),
        "15.1: not the second, which 18.10 raises.",
        [3640, 3640],
        PARTLY,
        shifts=[LEAD] * 2,
    ),
    case(ShiftNotWorked(busy=False), "16.1: the gate saw them.", locks={}, tickets=escalated("time_audit")),
    *(
        case(
            situation,
            "16.1: not at that site on that day. 9.4: $160, at 5% of $800 a time.",
            locks={},
            shifts={"status": "void"},
            leave_balances={"vacation_minutes": 1896},
            adjustments={"worked_minutes": 1920, "difference_cents": -16000},
            overpayments={"amount_cents": 16000, "installment_cents": 4000, "installments": 4},
            tickets=DONE,
        )
        for situation in (ShiftNotWorked(elsewhere=True, busy=False), ShiftNotWorked(later=1, busy=False))
    ),
]
