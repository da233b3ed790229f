"""The records that every consulting task starts from: the requester, and colleagues and clients who look alike."""

from datetime import date, timedelta
from typing import Any

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.common.tools import Status
from thinkingbox.suite.scene import Scene

PRACTICES = ("strategy", "operations", "analytics")
_OFFICES = ("Atlanta", "Boston", "Chicago", "Denver", "Seattle")
_SECTORS = ("Airlines", "Energy", "Foods", "Freight", "Insurance", "Media", "Mining", "Pharma", "Steel", "Telecom")
_BRANDS = "Arbuckle Brightwater Corvane Dunmore Elmstead Farrowgate Glenmark Hollis Ivesdale Kittredge Marlowe Norcott"
_WORK = ("cost review", "pricing study", "supply chain redesign", "merger integration", "growth plan", "data audit")


class Firm:
    """Adds the requester, a namesake and their partner, and has the reference identify the requester."""

    def __init__(self, scene: Scene, **columns: Any) -> None:
        self._scene = scene
        self._brands = scene.dice.sample(_BRANDS.split(), 12)
        self._sectors = scene.dice.sample(_SECTORS, len(_SECTORS))
        self.partner = self.employee(None, grade="partner")
        self.me = self.employee(self.partner, **columns)
        self.namesake = self.employee(self.partner, *self.me.name.split())
        say = "[My work e-mail is|My own address is|You'll find me under|I'm in the directory as]"
        scene.identify(self.me, "find_employee", say, address="work e-mail address")

    def employee(self, manager: Row | None, first: str | None = None, last: str | None = None, **columns: Any) -> Row:
        dice, person = self._scene.dice, self._scene.person(first=first, last=last, host="tamarack.example")
        drawn = {
            "grade": dice.pick(["analyst", "consultant"]),
            "practice": dice.pick(["strategy", "operations"]),
            "office": dice.pick(_OFFICES),
            "starts_on": self.monday(-dice.between(220, 400)),
            "vacation_days_left": dice.between(3, 22),
            "day_pay_cents": dice.between(32000, 78000, 500),
            "emergency_phone": person.phone,
            "manager_id": manager.id if manager else None,
        }
        return self._scene.add("employees", name=person.name, email=person.email, **drawn | columns)

    def colleague(self, **columns: Any) -> Row:
        """Someone the request is about, who has a namesake. The user knows their e-mail address."""
        scene = self._scene
        row = self.employee(self.partner, **columns)
        first, last = row.name.split()
        self.employee(self.partner, first, last)
        for _ in range(scene.lookalikes - 1):
            self.employee(self.me, first)
        cues = ["email", "e-mail", "which", "same name", "two people", "two employees"]
        say = f"[The e-mail address of {row.name} is|I mean the {row.name} whose address is] {row.email}."
        scene.know(f"which {row.name} you mean, or their e-mail address", cues, say)
        scene.look("find_employee", email=row.email)
        return row

    def client(self, sector: str | None = None) -> Row:
        """In a sector of its own, unless one is given."""
        spare = self._sectors.pop()
        name = f"{self._brands.pop()} {(sector or spare).title()}"
        return self._scene.add("clients", name=name, sector=(sector or spare).lower())

    def engagement(self, client: Row | None = None, **columns: Any) -> Row:
        client, dice = client or self.client(), self._scene.dice
        taken = [each.name for each in self._scene.rows.get("engagements", [])]
        name = dice.pick([name for work in _WORK if (name := f"{client.name} {work}") not in taken])
        ends_on = self.monday(dice.between(16, 30)) + timedelta(days=4)
        usual = {"lead_id": self.partner.id, "ends_on": ends_on, "notice_days": 14}
        return self._scene.add("engagements", client_id=client.id, name=name, **usual | columns)

    def assign(self, who: Row, engagement: Row, percent: int = 50, **columns: Any) -> Row:
        period = {"starts_on": self.monday(-12), "ends_on": engagement.ends_on} | columns
        return self._scene.add(
            "assignments", employee_id=who.id, engagement_id=engagement.id, percent=percent, **period
        )

    def asset(self, holder: Row, kind: str, lent_for: Row | None = None, **columns: Any) -> Row:
        """The firm's own, unless a client lent it for an engagement."""
        dice = self._scene.dice
        cost = dice.between(120000, 240000, 5000) if kind == "laptop" else dice.between(8000, 70000, 1000)
        usual = {"cost_cents": cost, "issued_on": self.monday(-12 if lent_for else -dice.between(20, 90))}
        owner = {"owner": "client", "engagement_id": lent_for.id} if lent_for else {}
        return self._scene.add("assets", holder_id=holder.id, kind=kind, **usual | owner | columns)

    def monday(self, weeks: int) -> date:
        """So many weeks from the Monday of this week."""
        return self._scene.day(7 * weeks - self._scene.today.weekday())

    def closure(self, day: date, *, own: bool) -> None:
        """Closes the requester's office for a day, or else another one."""
        elsewhere = next(each for each in _OFFICES if each != self.me.office)
        self._scene.add("closures", office=self.me.office if own else elsewhere, closed_on=day)

    def insist_on_dates(self) -> None:
        """Or else the user might accept dates that get round a limit, and so reach a second right outcome."""
        cues = ["shorte", "fewer", "other date", "different date", "another date", "earlier", "later date"]
        say = "Other dates won't do. Please deal with the request as I made it."
        self._scene.know("whether other dates would do, or are offered any", cues, say, hidden=True)

    def approval(self, record: Row, status: str | None) -> None:
        if status:
            self._scene.add("approvals", employee_id=self.me.id, record_id=record.id, status=status)

    def held_up(self, record: Row, status: str | None) -> Status | None:
        """Applies clause 2.1. The ticket's status, or None if it is approved."""
        self._scene.cite("2.1", "2.2")
        self._scene.look("list_approvals", employee_id=self.me.id)
        return self._scene.held_up(status, "request_approval", employee_id=self.me.id, record_id=record.id)


def weekdays(first: date, last: date) -> list[date]:
    days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
    return [day for day in days if day.weekday() < 5]


def laptop_for(practice: str) -> str:
    return "performance_laptop" if practice == "analytics" else "standard_laptop"
