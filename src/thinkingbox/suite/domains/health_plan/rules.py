"""Sections 3 to 8 of the handbook, and its addenda: from a household's records to a decision on each claim."""

from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.casework import Records, age, covers

AMOUNTS = ("allowed", "penalty", "copay", "deductible", "coinsurance", "paid", "owed")
_REMOTE_CARE, _SHORT_AFTERCARE, _HOSPITAL_IMAGING = date(2026, 9, 1), date(2027, 1, 1), date(2026, 4, 1)
_DENIALS = ("voided", "not_covered", "duplicate", "late", "bundled", "unauthorized", "over_limit")


class Network(NamedTuple):
    inside: bool
    percent: int
    filing_days: int


class Review:
    """`decisions` are by claim, and `met`, `spent` and `units` by member. `clauses` are those that bore on them."""

    def __init__(self, records: Records, subscriber: Row, accidents: Collection[str] = ()) -> None:
        """`accidents` are the emergency claims that the subscriber says were for an injury."""
        self._accidents = accidents
        self.records = records = records.amended("claims")
        self.subscriber = subscriber
        self.plan = records.get("plans", subscriber.plan_id)
        self.members = {each.id: each for each in records.where("members", subscriber_id=subscriber.id)}
        own = [each for each in records.where("claims") if each.member_id in self.members]
        this_year = [each for each in own if each.served_on >= self.plan.year_starts_on]
        self.claims = sorted(this_year, key=lambda each: (each.served_on, each.id))
        self.clauses = {"1.4", "1.5", "3.1", "4.1", "6.1", "7.1", "7.7", "8.1", "8.4", "8.6"}
        self.met, self.spent, self.units, self._checkups = (Counter[str]() for _ in range(4))
        for member in self.members:
            credits = records.where("credits", member_id=member, status="verified")
            self.met[member] = sum(each.amount_cents for each in credits)
        for claim in own:
            if self._by("17.13", 0 < (self.plan.year_starts_on - claim.served_on).days <= 60):
                current = max(records.where("decisions", claim_id=claim.id), key=lambda each: each.made_on)
                self.met[claim.member_id] += current.deductible_cents
        self._categories = {each.code: each.category for each in records.where("fees")}
        self.decisions = {claim.id: self._decide(claim) for claim in self.claims}

    def _by(self, clause: str, applies: object) -> bool:
        if applies:
            self.clauses.add(clause)
        return bool(applies)

    def _unwaived(self, clause: str, claim: Row, applies: object) -> bool:
        return self._by(clause, applies) and not self.records.waives(claim.provider_id, clause, claim.served_on)

    def _decide(self, claim: Row) -> Row:
        network, outcome = self._network(claim), self._outcome(claim)
        units = claim.units
        if outcome == "payable" and self._categories[claim.code] == "therapy":
            units = min(units, self.plan.therapy_units - self.units[claim.member_id])
            self.units[claim.member_id] += units
            self._by("4.8", units < claim.units)
            outcome = "payable" if units else "over_limit"
        amounts = dict.fromkeys(AMOUNTS, 0)
        if outcome == "payable":
            amounts |= self._amounts(claim, network, units)
        else:
            self.clauses |= {f"4.{_DENIALS.index(outcome) + 2}", "8.5"}
            if outcome in ("not_covered", "over_limit") or (outcome == "late" and not network.inside):
                amounts["owed"] = claim.billed_cents
        payee = claim.provider_id if network.inside else self.subscriber.id
        cents = {f"{name}_cents": amount for name, amount in amounts.items()}
        return Row(claim_id=claim.id, outcome=outcome, **cents, payee_id=payee if amounts["paid"] else None)

    def _others(self, claim: Row, category: str, first: int, last: int) -> list[Row]:
        """The member's payable claims from `first` to `last` days after this one. Therapy's limit is not applied."""
        return [
            each
            for each in self.claims
            if (each.member_id, self._categories[each.code]) == (claim.member_id, category)
            and first <= (each.served_on - claim.served_on).days <= last
            and self._outcome(each) == "payable"
        ]

    def _network(self, claim: Row) -> Network:
        day, category = claim.served_on, self._categories[claim.code]
        contracts = self.records.where("contracts", provider_id=claim.provider_id)
        for each in contracts:
            if covers(each, day):
                ended = [old for old in contracts if old.ends_on == each.starts_on - timedelta(days=1)]
                renewed = ended if self._by("17.8", ended and (day - each.starts_on).days <= 60) else []
                return Network(True, max(one.fee_percent for one in [each, *renewed]), each.filing_days or 90)
        pair = {"member_id": claim.member_id, "provider_id": claim.provider_id}
        percents = [each.fee_percent for each in self.records.where("exceptions", **pair) if covers(each, day)]
        if category == "emergency" or (
            category == "lab" and any(self._network(each).inside for each in self._others(claim, "surgery", 0, 0))
        ):
            percents.append(100)
        if category == "therapy":
            course = [each for each in self.claims if pair.items() <= each.items() and not self._is_voided(each)]
            days = [each.served_on for each in course if self._categories[each.code] == "therapy"]
            ended = [each for each in contracts if each.ends_on and 0 < (day - each.ends_on).days <= 30]
            percents += [each.fee_percent for each in ended if any(covers(each, earlier) for earlier in days)]
        self.clauses.add("3.2" if percents else "3.3")
        return Network(True, percents[0], 90) if percents else Network(False, 60, 180)

    def _is_voided(self, claim: Row) -> bool:
        return claim.status == "void" or any(each["replaces_id"] == claim.id for each in self.claims)

    def _outcome(self, claim: Row) -> str:
        member, day, network = self.members[claim.member_id], claim.served_on, self._network(claim)
        if self._is_voided(claim):
            return "voided"
        too_old = (day.year - 26, day.month) > (member.born_on.year, member.born_on.month)
        if not member.covered_from <= day <= (member.covered_to or date.max) or (
            member.relation == "child" and too_old
        ):
            return "not_covered"
        same = {name: claim[name] for name in ("member_id", "provider_id", "code", "served_on")}
        if claim.modifier != "repeat" and any(
            (each.received_on, each.id) < (claim.received_on, claim.id) and not self._is_voided(each)
            for each in self.records.where("claims", **same)
        ):
            return "duplicate"
        if self._days_to_file(claim) > network.filing_days:
            return "late"
        if self._categories[claim.code] == "visit" and claim.modifier != "unrelated":
            for each in self._others(claim, "surgery", -21, 3):
                self._by("17.10", each.served_on >= day)
                longest = 14 if self._by("17.2", each.served_on >= _SHORT_AFTERCARE) else 21
                if each.provider_id == claim.provider_id and (day - each.served_on).days <= longest:
                    return "bundled"
        return "unauthorized" if network.inside and self._lacks_authorization(claim) else "payable"

    def _days_to_file(self, claim: Row) -> int:
        first = self.records.get("claims", claim.replaces_id) if self._by("4.5", claim.replaces_id) else claim
        return int((first.received_on - claim.served_on).days)

    def _lacks_authorization(self, claim: Row) -> bool:
        if not self._by("5.1", self._categories[claim.code] in ("imaging", "surgery")):
            return False
        approved = self.records.where("authorizations", member_id=claim.member_id, code=claim.code, status="approved")
        if any(covers(each, claim.served_on) and each.provider_id in (None, claim.provider_id) for each in approved):
            return False
        return not self._by("5.2", self._others(claim, "emergency", -1, 0))

    def _fee(self, claim: Row, days_before: int = 0) -> int:
        day = claim.served_on - timedelta(days=days_before)
        started = [each for each in self.records.where("fees", code=claim.code) if each.starts_on <= day]
        return int(max(started, key=lambda each: each.starts_on).fee_cents)

    def _allowed(self, claim: Row, network: Network, units: int) -> int:
        category, remote = self._categories[claim.code], claim.modifier == "remote"
        cents = self._fee(claim, 60 * self._by("17.9", not network.inside)) * units * network.percent // 100
        if self._by("6.2", claim.modifier == "both_sides"):
            cents = cents * 150 // 100
        if self._by("6.2", remote):
            cents = cents * (90 if self._by("17.1", claim.served_on >= _REMOTE_CARE) else 80) // 100
        if category == "surgery":
            together = [each for each in self._others(claim, category, 0, 0) if each.provider_id == claim.provider_id]
            if self._unwaived("6.3", claim, min(together, key=lambda each: (-self._fee(each), each.id)) is not claim):
                cents //= 2
        if self._unwaived("17.6", claim, category == "lab" and self._others(claim, "lab", -21, -1)):
            cents = cents * 75 // 100
        if self._unwaived("17.7", claim, network.inside and self._days_to_file(claim) > 30):
            cents = cents * 97 // 100
        if self._unwaived(
            "6.4", claim, category == "visit" and network.inside and claim.served_on.weekday() >= 5 and not remote
        ):
            cents += 2500
        return int(claim.billed_cents if self._by("6.5", claim.billed_cents < cents) else cents)

    def _term(self, name: str, claim: Row) -> int:
        signed = self.records.where("riders", plan_id=self.plan.id, term=name, status="signed")
        riders = [each for each in signed if covers(each, claim.served_on)]
        return int(max(riders, key=lambda each: each.drawn_up_on).value if self._by("7.2", riders) else self.plan[name])

    def _copay(self, claim: Row, units: int) -> int:
        category = self._categories[claim.code]
        if self._by("7.5", category == "emergency"):
            return 0 if self._others(claim, "surgery", 0, 1) else self._term("emergency_copay_cents", claim)
        if self._by("7.4", category in ("lab", "imaging", "surgery")):
            return 0
        self.clauses.add("7.3")
        if category == "therapy":
            return units * self._term("therapy_copay_cents", claim)
        is_primary = self._kind(claim) == "primary"
        if (category == "preventive" and self._checkups[claim.member_id] == 1) or (
            is_primary and self._is_young(claim)
        ):
            return 0
        copay = self._term("primary_copay_cents" if is_primary else "specialist_copay_cents", claim)
        if claim.modifier == "remote" and claim.served_on >= _REMOTE_CARE:
            copay //= 2
        if self._unwaived("17.11", claim, category == "visit" and not is_primary):
            seen = [*self._others(claim, "visit", -60, 0), *self._others(claim, "preventive", -60, 0)]
            copay += 0 if "primary" in map(self._kind, seen) else 1500
        return copay

    def _kind(self, claim: Row) -> str:
        return str(self.records.get("providers", claim.provider_id).kind)

    def _is_spared_the_deductible(self, claim: Row) -> bool:
        emergencies = self._others(claim, "emergency", -3, 0)
        injured = self._by("17.14", emergencies) and any(each.id in self._accidents for each in emergencies)
        return injured or self._by("17.3", self._categories[claim.code] == "lab" and self._is_young(claim))

    def _is_young(self, claim: Row) -> bool:
        return age(self.members[claim.member_id].born_on, claim.served_on) < 13

    def _coinsurance_percent(self, claim: Row, network: Network) -> int:
        if self._by("7.6", not network.inside):
            return self._term("outside_coinsurance_percent", claim)
        kinds = self._categories[claim.code], self._kind(claim)
        dearer = self._unwaived(
            "17.5", claim, kinds == ("imaging", "hospital") and claim.served_on >= _HOSPITAL_IMAGING
        )
        percent = self._term("coinsurance_percent", claim) + 10 * (
            dearer and not self._others(claim, "emergency", -1, 0)
        )
        return percent - 3 * self._unwaived("17.12", claim, self._others(claim, "preventive", -366, -1))

    def _share(self, claim: Row, network: Network, units: int, allowed: int) -> dict[str, int]:
        plan, member, category = self.plan, claim.member_id, self._categories[claim.code]
        self._checkups[member] += category == "preventive"
        share = {"coinsurance": 0, "deductible": 0, "copay": 0, "penalty": 0}
        if network.inside:
            share["copay"] = min(allowed, self._copay(claim, units))
        elif self._lacks_authorization(claim):
            share["penalty"] = min(allowed // 4, 20_000)
        if not network.inside or category not in ("visit", "preventive", "therapy"):
            rest = allowed - sum(share.values())
            if not (network.inside and self._is_spared_the_deductible(claim)):
                left = min(plan.deductible_cents - self.met[member], plan.family_deductible_cents - self.met.total())
                share["deductible"] = max(0, min(rest, left))
            share["coinsurance"] = (rest - share["deductible"]) * self._coinsurance_percent(claim, network) // 100
        if network.inside:
            room = min(plan.maximum_cents - self.spent[member], plan.family_maximum_cents - self.spent.total())
            self._by("7.8", sum(share.values()) > room)
            for name in share:
                share[name] -= min(share[name], max(0, sum(share.values()) - room))
            self.spent[member] += sum(share.values())
        self.met[member] += share["deductible"]
        return share

    def _amounts(self, claim: Row, network: Network, units: int) -> dict[str, int]:
        allowed = self._allowed(claim, network, units)
        share = self._share(claim, network, units, allowed)
        other = claim.other_paid_cents if self._by("8.3", self._is_second(claim)) else 0
        paid = max(0, min(allowed - sum(share.values()), allowed - other))
        owed = max(0, (allowed if network.inside else claim.billed_cents) - paid - other)
        return share | {"allowed": allowed, "paid": paid, "owed": owed}

    def _is_second(self, claim: Row) -> bool:
        ours = self.subscriber.born_on
        for each in self.records.where("other_plans", member_id=claim.member_id):
            self.clauses.add("8.2")
            earlier = (each.holder_born_on.month, each.holder_born_on.day) < (ours.month, ours.day)
            if covers(each, claim.served_on) and (each.held_by == "member" or (each.held_by == "parent" and earlier)):
                return True
        return False
