"""Outcomes worked out from the health plan's text, for households that hold only what the request is about.

The deductible is $500, coinsurance 20% inside and 40% outside, and an MRI has a fee of $800 and is billed at $1,200.
A claim is received 5 days after the service. `test_health_plan_rules.py` has the rules of a busy household.
"""

from tests.suite.cases import DONE, PARTLY, case, escalated
from thinkingbox.suite.domains.health_plan.families.corrections import (
    BackdateAuthorization,
    DirectoryMistake,
    DisputeClaim,
    EndOtherPlan,
    RemoveSpouse,
)

FIRST_SCAN = {"outcome": "payable", "deductible_cents": 50000, "coinsurance_cents": 6000, "paid_cents": 24000}
SECOND_SCAN = {"deductible_cents": 0, "coinsurance_cents": 16000, "paid_cents": 64000, "owed_cents": 16000}
ONE_SCAN_MET = {"out_of_pocket_cents": 56000}
UNCOVERED = {"outcome": "not_covered", "paid_cents": 0, "owed_cents": 120000, "payee_id": None}
VOIDED = {"outcome": "voided", "paid_cents": 0, "owed_cents": 0}


def reviewed(situation, reasoning, paid, owed, ticket=DONE, **changes):
    return case(
        situation, reasoning, locks={}, reviews={"paid_cents": paid, "owed_cents": owed}, tickets=ticket, **changes
    )


def notice(cents):
    return {"increase_cents": cents}


def payment(gross, interest):
    return {"gross_cents": gross, "interest_cents": interest, "net_cents": gross + interest, "status": "released"}


CASES = [
    reviewed(
        BackdateAuthorization(after=14, busy=False),
        "11.1: day 14 is in time. 7.4: $500 and 20% of $300. 10.3: received 95 days ago, so 3%.",
        24000,
        56000,
        authorizations={"status": "approved", "backdated": True},
        decisions=FIRST_SCAN,
        accumulators=ONE_SCAN_MET,
        notices=notice(56000),
        payments=payment(24000, 720),
    ),
    *(
        reviewed(situation, reasoning, 0, 0, PARTLY, authorizations={"status": "denied"})
        for situation, reasoning in (
            (BackdateAuthorization(after=15, busy=False), "11.1: too late. 8.5: nothing is owed if unauthorized."),
            (BackdateAuthorization(used=True, busy=False), "11.1: a child's was backdated already."),
        )
    ),
    reviewed(
        RemoveSpouse(ago=90, busy=False), "12.1: covered through the second scan's day.", 88000, 72000, members={}
    ),
    reviewed(
        RemoveSpouse(ago=91, busy=False),
        "12.1, 4.3: the second scan is a day too late. 12.2: its authorization began in time. 10.6: $640 comes back.",
        24000,
        176000,
        members={},
        decisions=UNCOVERED,
        notices=notice(104000),
        accumulators=ONE_SCAN_MET,
        recoveries={"amount_cents": 64000, "balance_cents": 64000, "status": "open"},
    ),
    reviewed(
        RemoveSpouse(ago=150, busy=False),
        "12.1: coverage ends 90 days ago, before both scans and both authorizations.",
        0,
        240000,
        members={},
        authorizations=[{"status": "cancelled"}] * 2,
        decisions=[UNCOVERED] * 2,
        notices=[notice(64000), notice(104000)],
        accumulators={"deductible_cents": 0, "out_of_pocket_cents": 0},
        recoveries={"amount_cents": 88000},
    ),
    reviewed(
        EndOtherPlan(busy=False),
        "13.1: the later letter frees both scans, of which 8.3 had paid $200 each. 10.3: 125 days, so 4% of $480.",
        88000,
        72000,
        other_plans={},
        decisions=[FIRST_SCAN, SECOND_SCAN],
        notices=[notice(56000), notice(16000)],
        payments=payment(48000, 1920),
    ),
    reviewed(
        EndOtherPlan(later="unverified", busy=False),
        "13.1: the earlier letter frees only the second scan. 10.3: that one came 95 days ago.",
        84000,
        16000,
        other_plans={},
        decisions=SECOND_SCAN,
        notices=notice(16000),
        payments=payment(44000, 1320),
    ),
    reviewed(EndOtherPlan(earlier="unverified", later="unverified", busy=False), "13.1: no letter.", 40000, 0, PARTLY),
    reviewed(
        DirectoryMistake(looked=30, busy=False),
        "14.2: 90% of $800 is $720, less $500 and 20% of $220.",
        17600,
        54400,
        exceptions={"fee_percent": 90},
        decisions={"allowed_cents": 72000, "coinsurance_cents": 4400, "paid_cents": 17600},
        accumulators={"out_of_pocket_cents": 54400},
        payments=payment(17600, 528),
    ),
    reviewed(
        DirectoryMistake(looked=31, busy=False), "14.1: too long before. 8.4: the bill is owed.", 0, 120000, PARTLY
    ),
    reviewed(DirectoryMistake(looked=20, withdrawn=21, busy=False), "14.1: no longer listed.", 0, 120000, PARTLY),
    reviewed(
        DisputeClaim(billed=100_000, busy=False),
        "15.2: $1,000 can be voided. 7.1: the deductible moves to the second scan.",
        24000,
        56000,
        claims={"status": "void"},
        decisions=[VOIDED, FIRST_SCAN],
        notices=notice(40000),
        accumulators=ONE_SCAN_MET,
        recoveries={"amount_cents": 64000},
    ),
    reviewed(DisputeClaim(billed=100_100, busy=False), "15.2: too much.", 88000, 72000, escalated("payment_integrity")),
    reviewed(
        DisputeClaim(seen=True, busy=False), "15.1: they were seen.", 88000, 72000, escalated("provider_relations")
    ),
    reviewed(
        DisputeClaim(other=True, busy=False),
        "G3: the second scan is voided, and the first stands.",
        24000,
        56000,
        claims={"status": "void"},
        decisions=VOIDED,
        accumulators=ONE_SCAN_MET,
        recoveries={"amount_cents": 64000},
    ),
]
