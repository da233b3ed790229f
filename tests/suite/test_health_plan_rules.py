"""Claims worked out from the health plan's text. Day 0 is Monday, April 5, 2027, in a benefit year that began on -200.

The deductible is $500 and the maximum $800, and a household's are twice that. Each case is about its last claim.
"""

from datetime import date, timedelta

import pytest

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.casework import Records
from thinkingbox.suite.domains.health_plan.rules import Review


def day(number):
    return date(2027, 4, 5) + timedelta(days=number)


def span(first, last=None):
    return {"starts_on": day(first), "ends_on": None if last is None else day(last)}


FEES = {"preventive": 200, "visit": 100, "therapy": 50, "lab": 100, "imaging": 1000, "surgery": 3000, "emergency": 800}
PLAN = Row(
    id="plan", year_starts_on=day(-200), deductible_cents=50000, family_deductible_cents=100000, maximum_cents=80000,
    family_maximum_cents=160000, primary_copay_cents=2000, specialist_copay_cents=4000, therapy_copay_cents=1500,
    emergency_copay_cents=10000, coinsurance_percent=20, outside_coinsurance_percent=40, therapy_units=5,
)  # fmt: skip
BORN = {"me": date(1975, 6, 1), "spouse": date(1979, 5, 1), "elder": date(2001, 3, 9), "young": date(2014, 4, 6)}
CONTRACTS = {"primary": span(-999), "specialist": span(-999), "hospital": span(-999), "gone": span(-999, -30)}


def claim(code, number=0, at="hospital", *, lag=5, **columns):
    usual = {"member_id": "me", "units": 1, "modifier": None, "billed_cents": 900000, "other_paid_cents": 0}
    dates = {"served_on": day(number), "received_on": day(number + lag)}
    return "claims", {
        "code": code,
        "provider_id": at,
        **dates,
        **usual,
        "replaces_id": None,
        "status": "open",
        **columns,
    }


def allow(code, member="me"):
    return "authorizations", {"member_id": member, "code": code, "provider_id": None, "status": "approved", **span(-99)}


def credit(member="me"):
    return "credits", {"member_id": member, "amount_cents": 50000, "status": "verified"}


def rider(value, first, drawn_up):
    about = {"plan_id": "plan", "term": "coinsurance_percent", "value": value, "status": "signed"}
    return "riders", {**about, **span(first), "drawn_up_on": day(drawn_up)}


def parents_plan(born):
    return "other_plans", {"member_id": "young", "held_by": "parent", "holder_born_on": born, **span(-99)}


SURGERY, YOUNG = [allow("surgery"), claim("surgery", 0, "specialist")], {"member_id": "young"}
MOVED = {"record_id": "0", "field": "served_on", "value": "2027-04-05", "entered_on": day(3), "status": "approved"}
CLAIMS = {
    "1.4: an amendment bears on another claim": (
        [claim("lab", -1), ("amendments", MOVED), claim("lab")],
        {"outcome": "duplicate"},
    ),
    "1.5: a waiver": (
        [("waivers", {"holder": "hospital", "clause": "17.7", **span(-40, -40)}), claim("lab", -40, lag=31)],
        {"allowed": 10000},
    ),
    "4.3: the month of the 26th birthday": ([claim("visit", -5, member_id="elder")], {"outcome": "payable"}),
    "4.3, 8.5: and the day after it": ([claim("visit", -4, member_id="elder")], {"owed": 900000, "payee_id": None}),
    "4.4: a duplicate": ([claim("lab", lag=2), claim("lab")], {"outcome": "duplicate", "owed": 0}),
    "4.4: of a void claim": ([claim("lab", lag=2, status="void"), claim("lab")], {"outcome": "payable"}),
    "4.5: day 91": ([claim("lab", -99, lag=91)], {"outcome": "late", "owed": 0}),
    "4.5, 17.7: day 90": ([claim("lab", -99, lag=90)], {"allowed": 9700}),
    "4.5: a replacement": ([claim("lab", -99), claim("lab", -99, lag=95, replaces_id="0")], {"allowed": 10000}),
    "17.2: day 14": ([*SURGERY, claim("visit", 14, "specialist")], {"outcome": "bundled"}),
    "17.2, 7.8: day 15, past the maximum": ([*SURGERY, claim("visit", 15, "specialist")], {"paid": 10000}),
    "17.10, 4.7: before a denied surgery": ([SURGERY[1], claim("visit", -3, "specialist")], {"copay": 5500}),
    "17.10: before a payable one": ([*SURGERY, claim("visit", -3, "specialist")], {"outcome": "bundled"}),
    "17.11: referred": ([claim("visit", -60, "primary"), claim("visit", 0, "specialist")], {"copay": 4000}),
    "3.2, 4.8: a course goes on": (
        [claim("therapy", -40, "gone", units=3), claim("therapy", 0, "gone", units=4)],
        {"allowed": 10000, "copay": 3000, "payee_id": "gone"},
    ),
    "3.3, 8.4: a course begins too late": ([claim("therapy", 0, "gone")], {"allowed": 3000, "owed": 900000}),
    "3.2: a lab on the day of surgery": ([*SURGERY, claim("lab", 0, "out")], {"allowed": 10000, "payee_id": "out"}),
    "6.2, 6.3: of equal fees, the later id": (
        [*SURGERY, claim("surgery", 0, "specialist", modifier="repeat")],
        {"allowed": 150000},
    ),
    "6.4, 7.3: a Sunday, under 13": ([claim("visit", -1, "primary", **YOUNG)], {"allowed": 12500, "copay": 0}),
    "17.1: remote, at 13": ([claim("visit", 1, "primary", modifier="remote", **YOUNG)], {"paid": 8000}),
    "17.6: day 21": ([claim("lab", -21, "out"), claim("lab")], {"allowed": 7500}),
    "7.2: the rider drawn up last": (
        [credit(), rider(10, -50, -1), rider(30, -9, -20), claim("lab")],
        {"coinsurance": 1000},
    ),
    "7.3: a second checkup": ([claim("preventive", -90, "out"), claim("preventive", 0, "primary")], {"copay": 2000}),
    "7.6: unauthorized outside": (
        [credit(), claim("imaging", 0, "out", billed_cents=70000)],
        {"penalty": 15000, "coinsurance": 18000, "paid": 27000, "owed": 43000, "payee_id": "me"},
    ),
    "7.7: the household's is met": ([credit("spouse"), credit("young"), claim("lab")], {"deductible": 0}),
    "7.8: coinsurance is cut first": (SURGERY, {"deductible": 50000, "coinsurance": 30000}),
    "17.5, 17.12: ten more and three less": (
        [credit(), allow("imaging"), claim("preventive", -1), claim("imaging")],
        {"coinsurance": 27000},
    ),
    "5.2, 17.5, 17.14: after an accident": (
        [claim("emergency", -1, "out"), claim("imaging")],
        {"deductible": 0, "coinsurance": 20000},
    ),
    "8.2, 17.3: an earlier birthday": (
        [parents_plan(BORN["spouse"]), claim("lab", other_paid_cents=3000, **YOUNG)],
        {"coinsurance": 2000, "paid": 7000, "owed": 0},
    ),
    "8.2: an older parent with a later one": (
        [parents_plan(date(1960, 6, 2)), claim("lab", other_paid_cents=3000, **YOUNG)],
        {"paid": 8000, "owed": 2000},
    ),
    "17.13: carried over": (
        [claim("lab", -260), ("decisions", {"claim_id": "0", "deductible_cents": 45000, "made_on": 0}), claim("lab")],
        {"deductible": 5000},
    ),
    "17.8: a renewal at less": (
        [
            ("contracts", {"provider_id": "gone", "fee_percent": 80, "filing_days": None, **span(-29)}),
            claim("lab", 31, "gone"),
        ],
        {"allowed": 10000},
    ),
    "17.9: a new fee waits outside": (
        [("fees", {"code": "lab", "category": "lab", "fee_cents": 20000, **span(-59)}), claim("lab", 0, "out")],
        {"allowed": 6000},
    ),
}


@pytest.mark.parametrize("case", CLAIMS)
def test_a_claim_is_decided_as_the_handbook_says(case):
    rows, wanted = CLAIMS[case]
    covered = {"subscriber_id": "me", "plan_id": "plan", "covered_from": day(-999), "covered_to": None}
    tables = {
        "plans": [PLAN],
        "members": [
            Row(covered, id=key, born_on=born, relation="child" if born.year > 2000 else key)
            for key, born in BORN.items()
        ],
        "providers": [Row(id=key, kind=key) for key in [*CONTRACTS, "out"]],
        "contracts": [
            Row(dates, provider_id=key, fee_percent=100, filing_days=None) for key, dates in CONTRACTS.items()
        ],
        "fees": [Row(code=key, category=key, fee_cents=100 * fee, **span(-999)) for key, fee in FEES.items()],
    }
    for number, (table, row) in enumerate(rows):
        tables.setdefault(table, []).append(Row(row, id=str(number)))

    decision = Review(Records(tables), tables["members"][0], accidents=["0"]).decisions[str(len(rows) - 1)]

    assert {name: decision.get(f"{name}_cents", decision.get(name)) for name in wanted} == wanted
