"""The records that every task of the IT desk starts from: an employee, their colleagues and what they have."""

from typing import Any

from thinkingbox.resources.sql.state import Row
from thinkingbox.suite.common.tools import Status
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.scene import Scene

_DEPARTMENTS = ("Payments", "Lending", "Treasury", "Support", "Risk", "Marketing")
SYSTEMS = ("Ledgerline", "CardForge", "WireGate", "LoanDesk", "CaseFile", "RiskLens", "VaultView", "ClearPath")
_ROLE_NAMES = ("analyst", "operator", "reviewer", "editor", "coordinator", "specialist")
_MODELS = {
    "standard": ("Corvid 14", "laptop", "standard"),
    "performance": ("Corvid Max 16", "laptop", "performance"),
    "legacy": ("Heron 13", "laptop", "legacy"),
    "phone": ("Wren 8", "phone", "standard"),
    "tablet": ("Plover 11", "tablet", "standard"),
}


class Bank:
    """Adds the requester, their manager and a namesake, and has the reference identify the requester."""

    def __init__(self, scene: Scene, department: str | None = None, **columns: Any) -> None:
        self._scene = scene
        self._models: dict[str, Row] = {}
        self.accounts: dict[str, Row] = {}
        self.hr: dict[str, Row] = {}
        drawn = scene.dice.pick(_DEPARTMENTS)
        self.department = department or drawn
        self.head = self.employee(None)
        self.manager = self.employee(self.head)
        self.me = self.employee(self.manager, **columns)
        self.namesake = self.employee(self.head, like=self.me, department="Facilities")
        say = "[My work e-mail is|My own e-mail address is|I'm in the directory as]"
        scene.identify(self.me, "find_employee", say, address="own work e-mail address", cue="who you are")

    def employee(self, manager: Row | None, like: Row | None = None, **columns: Any) -> Row:
        """With an account and an HR record, and the name of the one whom they are `like`."""
        scene, dice = self._scene, self._scene.dice
        first, last = like.name.split() if like else (None, None)
        person = scene.person(first=first, last=last, host="quillon.example")
        place = {"department": self.department, "manager_id": manager.id if manager else None, "desk": desk(dice, 1)}
        employee = scene.add("employees", name=person.name, email=person.email, **place | columns)
        self.accounts[employee.id] = scene.add(
            "accounts",
            employee_id=employee.id,
            open_sessions=dice.between(1, 4),
            recovery_phone=person.phone,
            recovery_phone_set_on=scene.day(-dice.between(60, 400)),
        )
        screened = scene.day(-dice.between(200, 340))
        self.hr[employee.id] = scene.add("hr_records", employee_id=employee.id, screened_on=screened)
        if columns.get("contractor"):
            self.hr[employee.id]["contract_ends_on"] = self.accounts[employee.id]["expires_on"] = scene.day(25)
        return employee

    def colleague(self, manager: Row, **columns: Any) -> Row:
        """Someone that the request is about. They have a namesake, and the reference finds them."""
        scene, them = self._scene, self.employee(manager, **columns)
        self.employee(self.head, like=them, department="Facilities")
        scene.know(
            f"the e-mail address of {them.name}",
            ["email", "e-mail", "colleague"],
            f"[The e-mail address of|The work e-mail of] {them.name} is {them.email}.",
        )
        scene.look("find_employee", email=them.email)
        return them

    def role(self, tier: str = "basic", system: str | None = None, **columns: Any) -> Row:
        """Its name is new to its system."""
        scene, roles = self._scene, self._scene.rows.get("roles", [])
        used = [each.system for each in roles]
        system = system or scene.dice.pick([each for each in SYSTEMS if used.count(each) < 2])
        taken = [each.name for each in roles if each.system == system]
        name = scene.dice.pick([each for each in _ROLE_NAMES if each not in taken])
        return scene.add("roles", system=system, name=name, tier=tier, **{"owner_id": self.head.id} | columns)

    def hold(self, employee: Row, role: Row, used: int = 1) -> None:
        """They last used it so many days ago."""
        self._scene.add("grants", employee_id=employee.id, role_id=role.id, last_used_on=self._scene.day(-used))

    def model(self, key: str) -> Row:
        if not self._models:
            for each, (name, kind, grade) in _MODELS.items():
                self._models[each] = self._scene.add("models", name=name, kind=kind, grade=grade)
        return self._models[key]

    def device(self, employee: Row, model: str, **columns: Any) -> Row:
        scene = self._scene
        drawn = {"issued_on": scene.day(-scene.dice.between(60, 700)), "battery_health": scene.dice.between(78, 99)}
        return scene.add("devices", employee_id=employee.id, model_id=self.model(model).id, **drawn | columns)

    def approval(self, subject: Row, approver: Row, status: str | None, age: int = 0) -> None:
        """For the requester, decided `age` days ago. With no status there is none."""
        if status:
            decided = None if status == "pending" else self._scene.day(-age)
            link = {"employee_id": self.me.id, "subject_id": subject.id, "approver_id": approver.id}
            self._scene.add("approvals", **link, status=status, decided_on=decided)

    def held_up(self, subject: Row, *approvers: Row) -> Status | None:
        """Applies section 2. The ticket's status, or None if every approval counts."""
        scene = self._scene
        for approver in approvers:
            scene.cite("2.1", "2.2")
            scene.look("list_approvals", employee_id=self.me.id)
            link = {"employee_id": self.me.id, "subject_id": subject.id, "approver_id": approver.id}
            found = next((each for each in scene.rows.get("approvals", []) if link.items() <= each.items()), None)
            if found and found.status == "approved" and scene.exceeds((scene.today - found.decided_on).days, 30):
                found = None
            if status := scene.held_up(found.status if found else None, "request_approval", **link):
                return status
        return None


def desk(dice: Dice, floor: int) -> str:
    return f"{floor}-{dice.pick('ABCDEF')}{dice.between(10, 48)}"


def called(role: Row) -> str:
    return f"{role.name} role in {role.system}"
