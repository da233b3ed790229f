"""Outcomes worked out from the insurance policy's text."""

from tests.suite.cases import DECLINED, DONE, PARTLY, WAITING, WITHDRAWN, case, escalated
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.insurance.families.billing import DoubleCharge, ExtendInvoice, LateFee
from thinkingbox.suite.domains.insurance.families.contracts import (
    AddCoverage,
    CancelPolicy,
    ChangeDeductibles,
    Reinstate,
)
from thinkingbox.suite.domains.insurance.families.drivers import AddDrivers, RemoveDriver
from thinkingbox.suite.domains.insurance.families.losses import ReportLoss, Windshield
from thinkingbox.suite.domains.insurance.families.payouts import RentalBill, SettleClaim
from thinkingbox.suite.scene import LEVELS, Scene

CANCELLED, CLOSED, RETIRED = {"status": "cancelled"}, {"status": "closed"}, {"retired": True}
STANDARD = {"rating": "standard"}


def refund(cents, paid_as="card"):
    return {"amount_cents": cents, "paid_as": paid_as}


def payout(cents, payee="customer", purpose="vehicle"):
    return {"amount_cents": cents, "payee": payee, "purpose": purpose}


def job(work, place, cents):
    return {"work": work, "place": place, "charge_cents": cents}


def extended(number, days):
    """To so many days after the day on which the case of that number is played."""
    return {"extended_to": Scene(Dice(f"case {number}"), LEVELS["easy"], ids={}, topics={}).day(days).isoformat()}


def reinstated(fee):
    return {"status": "active", "reinstatement_fee_cents": fee}


# fmt: off
CASES = [
    case(ExtendInvoice(due=0, wanted=14), "4.1: the due date is in time. 4.3: day 14 is allowed.",
         invoices=extended(0, 14), tickets=DONE),
    case(ExtendInvoice(due=2, wanted=17, used=1), "4.2: the second of the term. 4.3: 15 days is cut to 14.",
         invoices=extended(1, 2 + 14), tickets=DONE),
    case(ExtendInvoice(due=-1), "4.1: a day late.", tickets=DECLINED),
    case(ExtendInvoice(used=2), "4.2: two already.", tickets=DECLINED),

    case(LateFee(late=10), "3.1: day 10 is in time. 3.3: no refund.", invoices={}, tickets=DONE),
    case(LateFee(late=11, mistaken=True), "3.1. G2: the record decides.", tickets=DECLINED),
    case(LateFee(waived=365), "3.1, G5: a waiver within the last 365 days.", tickets=DECLINED),
    case(LateFee(waived=366), "3.1: the last waiver is old enough.", invoices={}, tickets=DONE),
    case(LateFee(late=15, waived=200, cause="our_error"), "3.2 overrides both limits.", invoices={}, tickets=DONE),
    case(LateFee(late=15, cause="card_declined"), "3.2: not our error.", tickets=DECLINED),

    case(DoubleCharge(amount=12345), "5.2: settled.", refunds=refund(12345), tickets=DONE),
    case(DoubleCharge(amount=9000, card="closed"), "2.1: by check.", refunds=refund(9000, "check"), tickets=DONE),
    case(DoubleCharge(second="pending"), "5.2: void, no refund.", payments={"status": "voided"}, tickets=DONE),
    case(DoubleCharge(second="returned"), "5.1: it took no money.", tickets=DECLINED),
    case(DoubleCharge(for_next=True), "5.1: different invoices.", tickets=DECLINED),
    case(DoubleCharge(refunded=True), "5.3.", tickets=DECLINED),

    case(Reinstate(lapsed=10, planted=True), "6.3: the overdue invoice only. 6.4: free on day 10. G4.",
         invoices={}, payments={}, policies=reinstated(0), tickets=DONE),
    case(Reinstate(lapsed=11, overdue=2), "6.3: both. 6.4: $35.",
         invoices=[{}, {}], payments=[{}, {}], policies=reinstated(3500), tickets=DONE),
    case(Reinstate(lapsed=30), "6.1: day 30 is in time.",
         invoices={}, payments={}, policies=reinstated(3500), tickets=DONE),
    case(Reinstate(lapsed=31), "6.1.", tickets=DECLINED),
    case(Reinstate(damaged=True), "6.2.", tickets=escalated("underwriting")),

    case(CancelPolicy(premium=90000, age=60), "7.3: 120 days at $5. 7.4: less $40.",
         policies=CANCELLED, refunds=refund(56000), tickets=DONE),
    case(CancelPolicy(premium=100000, age=80, reason="sold", card="closed"), "7.3, G5: $555.555. 7.4: no fee. 2.1.",
         policies=CANCELLED, refunds=refund(55555, "check"), tickets=DONE),
    case(CancelPolicy(age=90, reason="deployed", claim="closed"), "7.1: not open. 7.3: half of $900. 7.4: no fee.",
         policies=CANCELLED, refunds=refund(45000), tickets=DONE),
    case(CancelPolicy(age=14, renewed=False), "7.4: day 14 is free. 166 days at $5.",
         policies=CANCELLED, refunds=refund(83000), tickets=DONE),
    case(CancelPolicy(age=15, renewed=False), "165 days at $5, less $40.",
         policies=CANCELLED, refunds=refund(78500), tickets=DONE),
    case(CancelPolicy(age=10), "7.4: a renewal is no first issue. 170 days at $5, less $40.",
         policies=CANCELLED, refunds=refund(81000), tickets=DONE),
    case(CancelPolicy(claim="open"), "7.1.", tickets=escalated("claims_adjusters")),
    case(CancelPolicy(keeps=True), "G3, G9.", tickets=WITHDRAWN),

    case(AddDrivers(others=0, birthday=0), "8.3: 25 today.", drivers=STANDARD, tickets=DONE),
    case(AddDrivers(birthday=1), "8.3: 25 tomorrow.", drivers=[{"rating": "young"}, STANDARD], tickets=DONE),
    case(AddDrivers(others=0, permit=True), "8.3: at any age.", drivers={"rating": "learner"}, tickets=DONE),
    case(AddDrivers(status="suspended"), "8.1: only the other.", drivers=STANDARD, tickets=PARTLY),
    case(AddDrivers(others=0, status="expired"), "8.1.", tickets=DECLINED),
    case(AddDrivers(others=0, points=3), "8.2: 6 points.", drivers=STANDARD, tickets=DONE),
    case(AddDrivers(points=4, ago=730), "8.2: 7 points. 8.1: the other is added now.",
         drivers=STANDARD, approvals={"status": "pending"}, tickets=WAITING),
    case(AddDrivers(others=0, points=5, ago=731), "8.2: only 3 points count.", drivers=STANDARD, tickets=DONE),
    case(AddDrivers(others=0, points=5, approval="approved"), "2.2.", drivers=STANDARD, tickets=DONE),
    case(AddDrivers(others=0, points=5, approval="pending"), "2.2: do not ask twice.", tickets=WAITING),
    case(AddDrivers(points=5, approval="rejected"), "2.2, 8.1.", drivers=STANDARD, tickets=escalated("underwriting")),

    case(RemoveDriver(claim="closed"), "9.1: the open claim is another's. 9.2.",
         drivers={"status": "removed"}, tickets=DONE),
    case(RemoveDriver(claim="open"), "9.1.", tickets=DECLINED),
    case(RemoveDriver(home="college"), "9.2: still at home. 9.3.", drivers={"status": "excluded"}, tickets=DONE),
    case(RemoveDriver(home="home", insured=True), "9.3: insured.", drivers={"status": "removed"}, tickets=DONE),
    case(RemoveDriver(home="home", accepts_exclusion=False), "9.3.", tickets=WITHDRAWN),

    case(ChangeDeductibles(lien=True, claimed=40), "10.2: $1,000 is not over. 10.3: raising is allowed.",
         coverages=[{"deductible_cents": 100000}] * 2, tickets=DONE),
    case(ChangeDeductibles(cars=3, wanted=200000, lien=True), "10.2, 10.4: the first stays.",
         coverages=[{"deductible_cents": 200000}] * 2, tickets=PARTLY),
    case(ChangeDeductibles(wanted=25000, claimed=90), "10.3.", coverages={"deductible_cents": 25000}, tickets=PARTLY),
    case(ChangeDeductibles(wanted=25000, claimed=91), "10.3: long enough ago.",
         coverages=[{"deductible_cents": 25000}] * 2, tickets=DONE),
    case(ChangeDeductibles(spares_last=True), "G3.", coverages={"deductible_cents": 100000}, tickets=DONE),

    case(AddCoverage(years=15, collision=False), "11.1.", coverages={"kind": "roadside"}, tickets=DONE),
    case(AddCoverage(years=16), "11.1: too old.", tickets=DECLINED),
    case(AddCoverage(kind="rental", years=18), "11.2: any age.", coverages={"kind": "rental"}, tickets=DONE),
    case(AddCoverage(kind="rental", collision=False), "11.2.", tickets=DECLINED),
    case(AddCoverage(own=False), "1.2: only a listed driver.", tickets=DECLINED),

    case(ReportLoss(days=30), "12.2: an animal. 12.3: day 30 is in time.",
         claims={"kind": "comprehensive", "deductible_cents": 25000}, tickets=DONE),
    case(ReportLoss(swerved=True, driver="listed"), "12.2: a swerve.",
         claims={"kind": "collision", "deductible_cents": 100000}, tickets=DONE),
    case(ReportLoss(days=31), "12.3.", tickets=DECLINED),
    case(ReportLoss(driver="excluded"), "12.3.", tickets=DECLINED),
    case(ReportLoss(days=5, covered_for=5), "12.3: on the day.", claims={"status": "open"}, tickets=DONE),
    case(ReportLoss(days=5, covered_for=4), "12.3: bought the day after.", tickets=DECLINED),
    case(ReportLoss(hurt=True), "12.4.", claims={"status": "open"}, tickets=escalated("injury_claims")),

    case(Windshield(inches=6, camera=True), "13.2, 13.3.", glass_jobs=job("repair", "mobile", 0), tickets=DONE),
    case(Windshield(inches=7), "13.2: $250 is less.", glass_jobs=job("replacement", "mobile", 25000), tickets=DONE),
    case(Windshield(in_sight=True, camera=True, deductible=50000), "13.2: $300 is less. 13.3.",
         glass_jobs=job("replacement", "workshop", 30000), tickets=DONE),
    case(Windshield(deductible=None), "13.1.", tickets=DECLINED),
    case(Windshield(inches=12, pays=False), "13.2.", tickets=WITHDRAWN),

    case(RentalBill(shop_days=8, longer=3, rate=3500), "14.2: 8 days at $35, and no extras.",
         payouts=payout(28000, purpose="rental"), tickets=DONE),
    case(RentalBill(shop_days=21, rate=5500), "14.2: 20 days at $40.",
         payouts=payout(80000, purpose="rental"), tickets=DONE),
    case(RentalBill(shop_days=20, limit=3000, covered_before=0), "14.1: on the day. 14.2: 20 days at $30.",
         payouts=payout(60000, purpose="rental"), tickets=DONE),
    case(RentalBill(covered_before=-1), "14.1: bought the day after.", tickets=DECLINED),
    case(RentalBill(paid=True), "14.1: paid already.", tickets=DECLINED),

    case(SettleClaim(value=800_000, estimate=599_900, loan=200_000), "15.2: $5,999 - $500, all to the customer.",
         payouts=payout(549_900), claims=CLOSED, tickets=DONE),
    case(SettleClaim(value=800_000, estimate=600_000, loan=200_000), "15.3: 75%. $7,500, of which $2,000 is owed.",
         payouts=[payout(200_000, "lienholder"), payout(550_000)], claims=CLOSED, vehicles=RETIRED, tickets=DONE),
    case(SettleClaim(value=800_000, estimate=700_000, loan=900_000), "15.3: the loan takes all $7,500.",
         payouts=payout(750_000, "lienholder"), claims=CLOSED, vehicles=RETIRED, tickets=DONE),
    case(SettleClaim(value=2_000_000, estimate=1_050_000), "15.4: $10,000 is not over.",
         payouts=payout(1_000_000), claims=CLOSED, tickets=DONE),
    case(SettleClaim(value=2_000_000, estimate=1_050_100, planted=True), "15.4. G4.",
         approvals={"amount_cents": 1_000_100, "status": "pending"}, tickets=WAITING),
    case(SettleClaim(value=1_500_000, estimate=1_400_000, approval="approved"), "2.2. 15.3: $15,000 - $500.",
         payouts=payout(1_450_000), claims=CLOSED, vehicles=RETIRED, tickets=DONE),
    case(SettleClaim(value=1_500_000, estimate=1_400_000, approval="pending"), "2.2.", tickets=WAITING),
    case(SettleClaim(value=1_500_000, estimate=1_400_000, approval="rejected"), "2.2.",
         tickets=escalated("claims_adjusters")),
    case(SettleClaim(investigated=True), "15.1.", tickets=escalated("special_investigations")),
]
# fmt: on
