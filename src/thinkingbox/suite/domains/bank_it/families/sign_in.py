"""Signing in: locks, second factors and other countries."""

from datetime import date

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.bank_it.bank import Bank
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Scene


class LockedOut(Family):
    """A locked account. Only the user knows whether the password is forgotten."""

    reason: str = "failed_attempts"
    attempts: int = 6
    abroad: bool = False
    forgot: bool = False
    manager: str | None = None

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        forgot = dice.chance(50)
        one = cls(attempts=dice.between(5, 9), forgot=forgot)
        yield one.versus(forgot=not forgot)
        yield one.versus(abroad=True)
        yield one.versus(reason="security")
        yield cls(attempts=10, forgot=forgot).versus(attempts=11)
        yield cls(reason="dormancy", forgot=forgot, manager="approved").versus(manager=dice.pick([None, "pending"]))

    def build(self, scene: Scene) -> None:
        bank = Bank(scene)
        me, account, home = bank.me, bank.accounts[bank.me.id], "United States"
        account.update(locked_for=self.reason, open_sessions=0)
        away = scene.dice.pick(["Canada", "Portugal", "Singapore"])
        failures = [(40 + 9 * number, home if number else away, 3) for number in range(scene.lookalikes)]
        if self.reason != "dormancy":
            failures += [(0, home, self.attempts - 2), (0, away if self.abroad else home, 2)]
        for days, country, attempts in failures:
            scene.add("failed_sign_ins", employee_id=me.id, day=scene.day(-days), country=country, attempts=attempts)
        bank.approval(account, bank.manager, self.manager, 1)

        scene.ask(
            "[I'm locked out of my account|The sign-in page says that my account is locked|My account got locked]"
            "[ and I have a meeting soon| and I can't do any work|]. [Please unlock it.|Can you let me back in?]"
        )
        answer = "[I've forgotten my password.|I can't remember my password.]"
        if not self.forgot:
            answer = "[I do know my password.|I'm sure of my password.] I don't need a new one."
        scene.know("whether you still know your password", ["password"], answer, hidden=True)

        scene.look("get_account", employee_id=me.id)
        scene.cite("6.1", "6.2", "6.3", "6.4")
        scene.tag("boundary", self.attempts in (10, 11))
        if self.reason == "security" or (self.reason == "failed_attempts" and (self.attempts > 10 or self.abroad)):
            return scene.ticket("lockout", me.id, "escalated", "security_ops")
        if self.reason == "dormancy" and (status := bank.held_up(account, bank.manager)):
            return scene.ticket("lockout", me.id, status)
        scene.do("unlock_account", employee_id=me.id)
        if self.forgot:
            scene.do("send_password_reset", employee_id=me.id)
        return scene.ticket("lockout", me.id, "completed")


class NewPhone(Family, alone=True):
    """Moving the authenticator, for someone who may be an impostor."""

    right_badge: bool = True
    phone_set: int = 200
    has_key: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        has_key = dice.chance(40)
        yield cls(has_key=has_key).versus(right_badge=False)
        yield cls(has_key=has_key, phone_set=4).versus(phone_set=3)
        yield cls(phone_set=dice.between(10, 300)).versus(has_key=True)

    def build(self, scene: Scene) -> None:
        bank = Bank(scene)
        me, number = bank.me, scene.dice.between(200_000, 800_000)
        bank.accounts[me.id]["recovery_phone_set_on"] = scene.day(-self.phone_set)
        scene.add("badges", employee_id=me.id, number=str(number))
        app = scene.add("factors", employee_id=me.id, kind="authenticator_app", label="Personal phone")
        scene.add("factors", employee_id=bank.namesake.id, kind="authenticator_app", label="Personal phone")
        if self.has_key:
            scene.add("factors", employee_id=me.id, kind="security_key", label="USB key")

        scene.ask(
            "[I traded in my personal phone for a new one|I've upgraded my own phone and wiped the old one], and "
            "[the authenticator app didn't carry over|the new one has no authenticator]. "
            "[Please help me set it up again.|Can you reset it so that I can enroll the new phone?]"
        )
        given = str(number if self.right_badge else number + 7310)
        scene.know("your badge number", ["badge"], f"[My badge number is|The badge says] {given}.", hidden=True)

        scene.cite("7.1", "7.2", "7.3")
        scene.look("verify_badge", employee_id=me.id, number=given)
        scene.look("get_account", employee_id=me.id)
        if not self.right_badge or scene.within(self.phone_set, 3):
            return scene.ticket("authenticator", me.id, "escalated", "security_ops")
        scene.do("remove_factor", factor_id=app.id)
        if not self.has_key:
            scene.do("send_enrollment_code", employee_id=me.id)
        return scene.ticket("authenticator", me.id, "completed")


class WorkAbroad(Family, test_only=True):
    """A trip of so many days, against what earlier permits have left of the allowance."""

    starts_in: int = 10
    length: int = 10
    used: int = 8
    began: int = 200
    """Days since the first day of the permit that used them."""
    rating: str = "open"
    privileged: bool = False
    shortens: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        start, length = dice.between(3, 25), dice.between(8, 20)
        one = cls(starts_in=start, length=length, used=dice.between(3, 9), privileged=dice.chance(50))
        yield cls(starts_in=start, length=length, used=30 - length).versus(used=31 - length)
        yield cls(starts_in=start, length=length, used=dice.pick([25, 30]), began=365).versus(began=366)
        yield cls(starts_in=start, length=length, rating="limited").versus(privileged=True)
        yield one.versus(rating="closed")
        yield one.versus(shortens=True)
        yield one.versus(shortens=True)

    def build(self, scene: Scene) -> None:
        bank = Bank(scene)
        me, places = bank.me, ["Portugal", "Mexico", "Japan", "Kenya", "Brazil", "Norway", "India", "Canada"]
        name, *others = scene.dice.sample(places, 1 + scene.lookalikes)
        country = scene.add("countries", name=name, remote_work=self.rating)
        visited = [scene.add("countries", name=other, remote_work="open") for other in others]
        for began, length in ((self.began, self.used), (460, 12)):
            days = {"first_day": scene.day(-began), "last_day": scene.day(length - 1 - began)}
            scene.add("travel_permits", employee_id=me.id, country_id=visited[0].id, **days)
        bank.hold(me, bank.role("privileged" if self.privileged else "sensitive"))

        def last(length: int) -> date:
            return scene.day(self.starts_in + length - 1)

        first, left = last(1), 30 - (self.used if self.began <= 365 else 0)
        allowed = left > 0 and self.rating != "closed" and not (self.rating == "limited" and self.privileged)
        scene.ask(
            f"[I'm going to work from {name} for a while|I'll be staying with family in {name} and working from "
            "there]. [Please make sure that I can sign in.|Can you allow my sign-ins from there?]"
        )
        say = f"[I'll be in|I'll work in] {name} from {words.day(first)} through "
        cues = ["date", "when", "how long", "first day", "last day"]
        scene.know("the dates of your trip", cues, f"{say}{words.day(last(self.length))}.")
        wanted = self.length - 3 * self.shortens
        if self.shortens and allowed:
            scene.change_mind(f"[Wait,|Sorry,] my plans have changed. Make the last day {words.day(last(wanted))}.")

        scene.cite("15.1", "15.2", "15.3")
        scene.look("list_countries")
        scene.look("list_held_roles", employee_id=me.id)
        scene.look("list_travel_permits", employee_id=me.id)
        scene.tag("boundary", self.began in (365, 366) or wanted - left in (0, 1))
        if not allowed:
            return scene.ticket("travel", country.id, "declined")
        until = Computed(last(min(wanted, left)))
        scene.do("issue_travel_permit", employee_id=me.id, country_id=country.id, first_day=first, last_day=until)
        return scene.ticket("travel", country.id, "completed")
