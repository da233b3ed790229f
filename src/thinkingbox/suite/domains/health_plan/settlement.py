"""Sections 9 and 10 of the handbook: the writes that record a review and settle with its payees."""

from datetime import timedelta

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.casework import Casework, age
from thinkingbox.suite.domains.health_plan.rules import Review


def accumulated(review: Review, member: str) -> Json:
    return {
        "deductible_cents": review.met[member],
        "out_of_pocket_cents": review.spent[member],
        "therapy_units": review.units[member],
    }


def record(file: Casework, review: Review) -> tuple[int, bool]:
    """Returns what the household owes, and whether a payment is held."""
    decided = sorted(file.records.where("decisions"), key=lambda each: each.made_on)
    before = {each.claim_id: each for each in decided if each.claim_id in review.decisions}
    changed = [new for key, new in review.decisions.items() if not new.items() <= before.get(key, Row()).items()]
    file.create("decisions", [{name: value for name, value in each.items() if value} for each in changed])
    for member in review.members:
        file.update(
            "accumulators", file.records.where("accumulators", member_id=member)[0], **accumulated(review, member)
        )
    totals = {name: sum(each[name] for each in review.decisions.values()) for name in ("paid_cents", "owed_cents")}
    file.create("reviews", [{"subscriber_id": review.subscriber.id, **totals}])
    file.create("notices", _notices(file, review, before))
    review.clauses |= {"9.1", "9.2", "9.3", "9.4", "9.5", "10.1"}

    payments, recoveries = [], []
    for payee in sorted({each.payee_id for each in [*before.values(), *changed] if each.payee_id}):
        rises = [
            (claim.received_on, _paid(review.decisions[claim.id], payee) - _paid(before.get(claim.id), payee))
            for claim in review.claims
        ]
        difference = sum(cents for _, cents in rises)
        if difference > 0:
            waited = file.scene.today - min(received for received, cents in rises if cents > 0)
            payments.append(_payment(file, review, payee, difference, waited.days))
        elif difference < 0:
            recoveries += _recovery(file, review, payee, -difference)
    file.create("payments", payments)
    file.create("recoveries", recoveries)
    return totals["owed_cents"], any(each["status"] == "held" for each in payments)


def _notices(file: Casework, review: Review, before: dict[str, Row]) -> list[Json]:
    notices = []
    for claim in review.claims:
        if claim.id in before and (more := review.decisions[claim.id].owed_cents - before[claim.id].owed_cents) > 5000:
            member = review.members[claim.member_id]
            reader = member if age(member.born_on, claim.served_on) >= 18 else review.subscriber
            last = max(claim.served_on + timedelta(days=180), file.scene.day(30))
            notices.append({"claim_id": claim.id, "member_id": reader.id, "increase_cents": more, "appeal_by": last})
    return notices


def _paid(decision: Row | None, payee: str) -> int:
    return decision.paid_cents if decision and decision.payee_id == payee else 0


def _payment(file: Casework, review: Review, payee: str, gross: int, days: int) -> Json:
    review.clauses |= {"10.2", "10.3", "10.4", "10.5", "17.4"}
    is_subscriber = payee == review.subscriber.id
    interest = gross * (days // 30) // 100 if is_subscriber or review.plan.funding != "employer" else 0
    debts = sorted(file.records.where("recoveries", payee_id=payee, status="open"), key=lambda each: each.due_on)
    offset = file.collect("recoveries", debts, gross // 2 if is_subscriber else gross, cleared="settled")
    return {
        "subscriber_id": review.subscriber.id,
        "payee_id": payee,
        "gross_cents": gross,
        "interest_cents": interest,
        "offset_cents": offset,
        "net_cents": gross + interest - offset,
        "status": "held" if gross > 200_000 else "released",
    }


def _recovery(file: Casework, review: Review, payee: str, cents: int) -> list[Json]:
    review.clauses |= {"10.6", "17.4"}
    if cents < (7500 if review.plan.funding == "employer" else 2500):
        return []
    due = file.scene.day(60 if payee == review.subscriber.id else 45)
    due += timedelta(days=7 - due.weekday() if due.weekday() >= 5 else 0)
    return [{"payee_id": payee, "amount_cents": cents, "balance_cents": cents, "due_on": due, "status": "open"}]
