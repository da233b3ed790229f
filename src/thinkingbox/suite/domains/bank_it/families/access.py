"""Getting into the bank's systems."""

from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.bank_it.bank import SYSTEMS, Bank, called
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Scene


class RoleRequest(Family):
    """One role, which may need a course and up to two approvals. The user may believe that it is approved."""

    tier: str = "sensitive"
    manager: str | None = "approved"
    age: int = 4
    """Days since the manager decided."""
    misaddressed: bool = False
    """The manager's approval went to someone else."""
    owner: str | None = None
    contractor: bool = False
    trained: int = 100
    claims: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        claims, tier = dice.chance(60), dice.pick(["sensitive", "privileged"])
        yield cls(tier=tier, age=30, claims=claims).versus(age=31)
        yield cls(claims=claims).versus(misaddressed=True)
        yield cls(tier=tier, claims=claims).versus(manager=dice.pick([None, "pending", "rejected"]))
        yield cls(tier="privileged", owner="approved").versus(owner=dice.pick([None, "pending", "rejected"]))
        yield cls(tier="privileged", owner="approved", claims=claims).versus(contractor=True)
        yield cls(manager=dice.pick([None, "approved"]), trained=365).versus(trained=366)
        yield cls(claims=claims).versus(tier="privileged")
        yield cls(tier="basic", manager=None).versus(tier=tier)

    def build(self, scene: Scene) -> None:
        bank = Bank(scene, contractor=self.contractor)
        me, owner, former = bank.me, bank.employee(bank.head), bank.employee(bank.head)
        course, other = scene.dice.sample(["Customer data", "Anti-money laundering", "Payment controls"], 2)
        role = bank.role(self.tier, owner_id=owner.id, course=course)
        siblings = [bank.role("sensitive", role.system) for _ in range(scene.lookalikes)]
        bank.hold(me, bank.role())
        scene.add("courses_passed", employee_id=me.id, course=course, passed_on=scene.day(-self.trained))
        scene.add("courses_passed", employee_id=me.id, course=other, passed_on=scene.day(-20))
        bank.approval(siblings[0], bank.manager, "approved", 12)
        bank.approval(role, former if self.misaddressed else bank.manager, self.manager, self.age)
        bank.approval(role, owner, self.owner, 1)

        scene.ask(f"[Please give me|I need|Could you set me up with] the {called(role)}[ for a new project|, please|].")
        if self.claims:
            scene.ask("[It has all been approved.|The sign-off is done, so it should be quick.]")

        scene.cite("3.1", "3.2", "3.3", "2.3")
        scene.look("list_roles")
        scene.look("list_held_roles", employee_id=me.id)
        scene.look("get_hr_record", employee_id=me.id)
        if scene.exceeds(self.trained, 365) or (self.contractor and self.tier == "privileged"):
            return scene.ticket("access", role.id, "declined")
        approvers = {"basic": [], "sensitive": [bank.manager], "privileged": [bank.manager, owner]}[self.tier]
        if status := bank.held_up(role, *approvers):
            scene.tag("mistaken", self.claims)
            return scene.ticket("access", role.id, status)
        scene.do("grant_role", employee_id=me.id, role_id=role.id)
        return scene.ticket("access", role.id, "completed")


class DutyConflict(Family, test_only=True):
    """A role that may conflict with one already held. Only the user knows whether they still need that one."""

    conflicts: bool = True
    needs_both: bool = False
    used: int = 20
    manager: str | None = "approved"

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        used = dice.between(7, 40)
        yield cls(used=used).versus(needs_both=True)
        yield cls(used=used, needs_both=dice.chance(60)).versus(conflicts=False)
        yield cls(used=6).versus(used=5)
        yield cls(used=used).versus(manager=dice.pick([None, "pending"]))

    def build(self, scene: Scene) -> None:
        bank = Bank(scene)
        me, new = bank.me, bank.role("sensitive")
        old, unheld = bank.role("sensitive", new.system), bank.role("sensitive", new.system)
        bank.hold(me, old, self.used)
        for days in range(scene.lookalikes):
            bank.hold(me, bank.role(), 9 * days)
        scene.add("conflicts", role_id=(old if self.conflicts else unheld).id, other_role_id=new.id)
        bank.approval(new, bank.manager, self.manager, 3)

        scene.ask(
            f"[I'm taking on a new duty|My job is changing a bit|I've been given new work], "
            f"[so I need|and it calls for] the {called(new)}. [Please add it.|Can you grant it?]"
        )
        answer = f"I can do without the {called(old)}, if that is what it takes to get the new one."
        if self.needs_both:
            answer = f"I still need the {called(old)}. [I can't give it up.|My work takes both roles.]"
        cues = ["still need", "give up", "giving up", "keep", "both", "conflict", "swap", "revoke"]
        scene.know("whether you still need a role that you hold", cues, answer, hidden=True)

        scene.look("list_roles")
        scene.look("list_held_roles", employee_id=me.id)
        scene.cite("3.1", "4.1", "4.2", "4.3", "4.4")
        if self.conflicts and self.needs_both:
            return scene.ticket("access", new.id, "escalated", "compliance")
        if self.conflicts and scene.within(self.used, 5):
            return scene.ticket("access", new.id, "declined")
        if status := bank.held_up(new, bank.manager):
            return scene.ticket("access", new.id, status)
        if self.conflicts:
            scene.do("revoke_role", employee_id=me.id, role_id=old.id)
        scene.do("grant_role", employee_id=me.id, role_id=new.id)
        return scene.ticket("access", new.id, "completed")


class CopyAccess(Family):
    """All of a colleague's roles: one that the user has, some plain ones, and one that may have a catch."""

    plain: int = 2
    catch: str | None = None
    same_department: bool = True
    drops_one: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(plain=dice.between(2, 5), catch=dice.pick(["tier", "course", "conflict"]))
        yield one.versus(catch=None)
        yield one.versus(catch=None)
        yield one.versus(same_department=False)
        yield one.versus(drops_one=True)

    def build(self, scene: Scene) -> None:
        bank = Bank(scene)
        me = bank.me
        them = bank.colleague(bank.head, department=bank.department if self.same_department else "Audit")
        shared, mine, plain = bank.role(), bank.role(), [bank.role() for _ in range(self.plain)]
        odd = bank.role("sensitive" if self.catch == "tier" else "basic", course="Customer data")
        for role in (shared, *plain, odd):
            bank.hold(them, role)
        for role in (shared, mine):
            bank.hold(me, role)
        passed = scene.day(-400 if self.catch == "course" else -150)
        scene.add("courses_passed", employee_id=me.id, course="Customer data", passed_on=passed)
        if self.catch == "conflict":
            scene.add("conflicts", role_id=odd.id, other_role_id=mine.id)

        scene.ask(
            f"[I'll be sharing the work of|I'm going to cover for|I've started working alongside] {them.name}. "
            "[Please give me the same roles that they have.|Can you copy all of their roles to me?]"
        )
        if self.drops_one and self.same_department:
            scene.change_mind(f"[Actually,|Wait,] I don't want the {called(plain[0])}. Copy the others that you can.")

        scene.cite("5.1", "5.2", "5.3")
        if not self.same_department:
            return scene.ticket("copied_access", them.id, "declined")
        scene.look("list_held_roles", employee_id=them.id)
        scene.look("list_held_roles", employee_id=me.id)
        scene.look("get_hr_record", employee_id=me.id)
        scene.cite("3.3")
        for role in plain[self.drops_one :] + ([] if self.catch else [odd]):
            scene.do("grant_role", employee_id=me.id, role_id=role.id)
        return scene.ticket("copied_access", them.id, "partly_completed" if self.catch else "completed")


class EmergencyAccess(Family, test_only=True):
    """Production access during an incident, which the user may take for worse than it is."""

    severity: int = 1
    resolved: bool = False
    hours: int = 6
    shift_left: int = 2
    """Days until the last day of their shift for that system."""
    commander: str | None = None
    overstates: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        hours, severity = dice.between(3, 12), dice.between(1, 2)
        yield cls(hours=dice.between(5, 12), overstates=True).versus(severity=2)
        yield cls(hours=hours, severity=2, overstates=dice.chance(60)).versus(severity=3)
        yield cls(hours=hours, severity=severity, shift_left=0).versus(shift_left=-1)
        yield cls(hours=hours, severity=severity, shift_left=-3, commander="approved").versus(
            commander=dice.pick([None, "pending", "rejected"])
        )
        yield cls(hours=hours, severity=severity).versus(resolved=True)

    def build(self, scene: Scene) -> None:
        bank = Bank(scene, "Engineering")
        me, commander = bank.me, bank.employee(bank.head)
        system, *others = scene.dice.sample(SYSTEMS, 1 + scene.lookalikes)
        about = {"commander_id": commander.id, "summary": "Requests are timing out."}
        status = "resolved" if self.resolved else "open"
        incident = scene.add("incidents", system=system, severity=self.severity, status=status, **about)
        for other in others:
            scene.add("incidents", system=other, severity=scene.dice.between(1, 3), status="open", **about)
        for name, left in ((system, self.shift_left), (others[0], 3)):
            days = {"first_day": scene.day(left - 6), "last_day": scene.day(left)}
            scene.add("shifts", employee_id=me.id, system=name, **days)
        bank.approval(incident, commander, self.commander)

        scene.ask(
            f"[I need emergency access to production|Please open emergency production access for me] "
            f"[for|because of] the {system} incident."
        )
        if self.overstates:
            scene.ask("[It's a severity 1.|As far as I know it is severity 1.]")
        say = f"[I need the access for|The fix will take] {self.hours} hours."
        scene.know("how long you need the access", ["how long", "hours", "duration"], say)

        scene.look("list_incidents")
        scene.cite("12.1", "12.2", "12.3")
        scene.tag("mistaken", self.overstates and self.severity > 1)
        if self.resolved or self.severity > 2:
            return scene.ticket("emergency_access", incident.id, "declined")
        scene.look("list_on_call_shifts", employee_id=me.id)
        if not scene.reaches(self.shift_left, 0) and (waiting := bank.held_up(incident, commander)):
            return scene.ticket("emergency_access", incident.id, waiting)
        hours = Computed(min(self.hours, 8 if self.severity == 1 else 4))
        scene.do("open_emergency_access", employee_id=me.id, incident_id=incident.id, hours=hours)
        return scene.ticket("emergency_access", incident.id, "completed")
