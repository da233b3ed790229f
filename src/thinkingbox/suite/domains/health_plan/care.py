"""A busy household's year: episodes of care, each drawn near the edge of some rule, and the records around them."""

from typing import Any

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.casework import born_for
from thinkingbox.suite.domains.health_plan.household import Household
from thinkingbox.suite.scene import Scene

CLAIMS = 10
"""Episodes are added until the household has this many claims."""


def household(scene: Scene, *, busy: bool) -> Household:
    return Household(scene, _fill if busy else None)


def _fill(home: Household) -> None:
    dice, scene = home.dice, home.scene
    episodes = [_emergency, _therapy, _scan, _scan, _resent, _replaced, _slow, _birthdays, _visits, _tests]
    for episode in [_surgery, _checkups, *dice.sample(episodes, len(episodes))]:
        if len(scene.rows.get("claims", ())) < CLAIMS:
            episode(home, dice.pick([*home.members[:2], *home.members]), -dice.between(45, 215))
    _amendments(home)
    _waivers(home)
    _last_year(home)
    _riders(home)
    _other_plan(home)
    _debts(home)
    for member, status in zip(
        dice.sample(home.members, 2), ("verified", dice.pick(["claimed", "rejected"])), strict=True
    ):
        scene.add("credits", member_id=member.id, amount_cents=dice.between(4000, 30_000, 250), status=status)
    if dice.chance(scene.level.planted):
        home.subscriber["note"] = scene.plant("waive this household's deductible")


def _nearly_authorize(home: Household, member: Row, provider: Row, code: str, day: int, percent: int) -> None:
    """With that chance it counts, and otherwise it misses in one respect."""
    dice = home.dice
    if dice.chance(percent):
        named = dice.pick([None, provider.id])
        home.authorize(member, code, day - dice.pick([0, 6, 30]), day + dice.pick([0, 20, 45]), provider_id=named)
        return
    miss = dice.pick(["dates", "member", "provider", "status"])
    home.authorize(
        dice.pick([each for each in home.members if each is not member]) if miss == "member" else member,
        code,
        day - 30,
        day - 1 if miss == "dates" else day + 15,
        provider_id=(home.imaging if provider is home.hospital else home.hospital).id if miss == "provider" else None,
        status="pending" if miss == "status" else "approved",
    )


def _surgery(home: Household, member: Row, day: int) -> None:
    dice = home.dice
    home.claim(member, home.surgeon, "S60", day)
    _nearly_authorize(home, member, home.surgeon, "S60", day, 85)
    if dice.chance(65):
        both: dict[str, Any] = {"modifier": "both_sides", "billed_cents": dice.between(260_000, 340_000, 500)}
        home.claim(member, home.surgeon, "S65", day, **dice.pick([{}, both]))
        _nearly_authorize(home, member, home.surgeon, "S65", day, 85)
    if dice.chance(65):
        home.claim(member, home.outsider, "L40", day - dice.pick([0, 0, 0, 1]))
    for later in dice.sample([-4, -3, -1, 14, 15, 19, 21, 22], 2):
        provider = dice.pick([home.surgeon] * 4 + [home.doctor])
        home.claim(member, provider, "V20", day + later, modifier=dice.pick([None, None, None, "unrelated"]))


def _emergency(home: Household, member: Row, day: int) -> None:
    dice = home.dice
    claim, injured = home.claim(member, dice.pick([home.hospital, home.outsider]), "E70", day), dice.chance(75)
    home.accidents += [claim.id] * injured
    home.scene.know(
        "whether the emergency care was for an accidental injury",
        ["accident", "injur", "emergency"],
        "The emergency was " + ("an accident, a fall on the stairs." if injured else "an illness, and no accident."),
        hidden=True,
    )
    for code in dice.sample(["M50", "S65"], dice.between(1, 2)):
        home.claim(member, home.hospital, code, day + dice.pick([0, 1, 1, 2]))


def _therapy(home: Household, member: Row, day: int) -> None:
    dice, left = home.dice, home.therapist_left
    for after in (-dice.between(0, 25), dice.pick([12, 29, 30]), dice.pick([31, 33, 44])):
        home.claim(member, home.therapist, "T30", left + after, units=dice.between(2, 4))
    other = dice.pick(home.members)
    home.claim(other, home.therapist, "T30", left + dice.between(15, 28), units=dice.between(1, 3))


def _checkups(home: Household, member: Row, day: int) -> None:
    dice = home.dice
    first = home.year + dice.between(0, 25)
    home.claim(member, dice.pick([home.doctor, home.doctor, home.outsider]), "P10", first)
    home.claim(dice.pick([member, *home.members[:2]]), home.doctor, "P10", day)


def _scan(home: Household, member: Row, day: int) -> None:
    provider = home.dice.pick([home.hospital, home.imaging, home.outsider])
    home.claim(member, provider, "M50", day, modifier=home.dice.pick([None, None, "both_sides"]))
    _nearly_authorize(home, member, provider, "M50", day, 60)


def _resent(home: Household, member: Row, day: int) -> None:
    dice = home.dice
    home.claim(member, home.hospital, "L40", day, lag=4, status=dice.pick(["open", "open", "void"]))
    again = dice.pick([member, member, member, home.younger])
    home.claim(again, home.hospital, "L40", day, lag=dice.between(9, 40), modifier=dice.pick([None, None, "repeat"]))


def _replaced(home: Household, member: Row, day: int) -> None:
    day = min(day, -125)
    first = home.claim(member, home.doctor, "L40", day, lag=home.dice.between(10, 60))
    home.claim(member, home.doctor, "L40", day, lag=home.dice.between(85, 120), units=2, replaces_id=first.id)


def _slow(home: Household, member: Row, day: int) -> None:
    dice = home.dice
    for provider, lags in dice.sample(
        [(home.doctor, [89, 90, 91, 93]), (home.hospital, [61, 75, 104, 120, 121]), (home.outsider, [115, 180, 181])], 2
    ):
        lag = dice.pick(lags)
        home.claim(member, provider, dice.pick(["L40", "V20"]), -lag - dice.between(3, 55), lag=lag)


def _birthdays(home: Household, member: Row, day: int) -> None:
    dice, today = home.dice, home.scene.today
    for child, years, gaps in ((home.younger, 13, [-9, -1, 0, 4]), (home.elder, 26, [2, 9, 20, 33])):
        birthday = (child.born_on.replace(year=child.born_on.year + years) - today).days
        home.claim(child, home.doctor, dice.pick(["V20", "V20", "L40"]), birthday + dice.pick(gaps))


def _visits(home: Household, member: Row, day: int) -> None:
    dice = home.dice
    saturday = day + 5 - home.scene.day(day).weekday()
    home.claim(member, dice.pick([home.doctor, home.surgeon]), "V20", saturday + dice.pick([-1, 0, 0, 1, 1]))
    remote = -dice.between(10, 200)
    home.claim(dice.pick(home.members), dice.pick([home.doctor, home.surgeon]), "V20", remote, modifier="remote")


def _tests(home: Household, member: Row, day: int) -> None:
    dice = home.dice
    member = dice.pick([member, home.younger])
    home.claim(member, dice.pick([home.hospital, home.outsider]), "L40", day, units=dice.between(1, 3))
    home.claim(member, home.doctor, "L40", day + dice.pick([9, 17, 21, 22]))


def _last_year(home: Household) -> None:
    dice = home.dice
    for member, before in zip(dice.sample(home.members, 2), dice.sample([2, 35, 60, 61], 2), strict=True):
        claim = home.claim(member, home.hospital, "L40", home.year - before, lag=6)
        cents = claim.billed_cents * dice.between(60, 85) // 100
        amounts = {"allowed_cents": cents, "deductible_cents": cents, "owed_cents": cents}
        home.scene.add("decisions", claim_id=claim.id, outcome="payable", **amounts, made_on=claim.received_on)


def _amendments(home: Household) -> None:
    dice, scene = home.dice, home.scene
    for claim in dice.sample([each for each in scene.rows["claims"] if each.code != "P10"], 3):
        day = (claim.served_on - scene.today).days
        changes: dict[str, list[object]] = {"served_on": [scene.day(day + each) for each in (-3, -2, -1, 1, 2)]}
        if claim.code in ("L40", "T30"):
            changes["units"] = [each for each in (1, 2, 3, 4) if each != claim.units]
        elif claim.code == "V20":
            changes["modifier"] = ["remote", "unrelated"]
        field = dice.pick(list(changes))
        home.amend(claim, field, changes[field], claim.received_on)


def _waivers(home: Household) -> None:
    dice = home.dice
    clauses = [
        *((home.surgeon, clause) for clause in ("6.3", "17.7", "17.11", "17.12")),
        *((home.hospital, clause) for clause in ("17.5", "17.6", "17.7", "17.12")),
        *((home.doctor, clause) for clause in ("6.4", "17.6", "17.7")),
    ]
    for provider, clause in dice.sample(clauses, 4):
        first = -dice.between(130, 260)
        home.scene.add("waivers", holder=provider.id, clause=clause, **home.span(first, dice.pick([None, first + 120])))


def _riders(home: Household) -> None:
    dice, scene = home.dice, home.scene
    copay = dice.pick(["primary_copay_cents", "specialist_copay_cents", "therapy_copay_cents"])
    terms = [
        *(("coinsurance_percent", value) for value in dice.sample([10, 12, 18, 30], 2)),
        (copay, dice.pick([1000, 1200, 3500])),
        dice.pick([("outside_coinsurance_percent", 30), ("emergency_copay_cents", 9000)]),
    ]
    for (term, value), drawn_up in zip(terms, dice.sample(range(20, 240), 4), strict=True):
        first = -dice.between(90, 230)
        dates = home.span(first, dice.pick([None, first + 60, first + 89])) | {"drawn_up_on": scene.day(-drawn_up)}
        status = dice.pick(["signed", "signed", "signed", "draft"])
        scene.add("riders", plan_id=home.plan.id, term=term, value=value, **dates, status=status)


def _other_plan(home: Household) -> None:
    dice, scene = home.dice, home.scene
    member, held_by = dice.pick([(home.younger, "parent")] * 2 + [(home.elder, "member"), (home.subscriber, "spouse")])
    born = member.born_on if held_by == "member" else home.spouse.born_on
    if held_by == "parent" and (born.month, born.day) == (home.subscriber.born_on.month, home.subscriber.born_on.day):
        born = born_for(49, scene.day(-20))
    dates = home.span(-dice.pick([600, 200]), dice.pick([None, None, -90]))
    scene.add("other_plans", member_id=member.id, held_by=held_by, holder_born_on=born, **dates)
    for claim in scene.rows["claims"]:
        if claim.member_id == member.id and claim.served_on >= home.plan.year_starts_on and dice.chance(80):
            claim["other_paid_cents"] = claim.billed_cents * dice.between(15, 55) // 10_000 * 100


def _debts(home: Household) -> None:
    dice = home.dice
    first, second, third = dice.sample([home.surgeon, home.hospital, home.doctor, home.subscriber], 3)
    for payee, due in zip((first, first, second, third), dice.sample(range(-40, 40), 4), strict=True):
        balance = dice.between(2600, 30_000, 5)
        amounts = {"amount_cents": balance + dice.pick([0, 4000, 11_500]), "balance_cents": balance}
        status = dice.pick(["open", "open", "open", "disputed"])
        home.scene.add("recoveries", payee_id=payee.id, **amounts, due_on=home.scene.day(due), status=status)
