"""Invoices and their payments."""

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domains.insurance.book import Book, called
from thinkingbox.suite.family import Family, Twins
from thinkingbox.suite.scene import Computed, Scene


class LateFee(Family):
    """A fee on an invoice that was paid `late` days late. An earlier one may have been `waived` so many days ago."""

    late: int = 5
    waived: int | None = None
    cause: str | None = None
    mistaken: bool = False

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        yield cls(late=10, waived=dice.pick([None, 420]), mistaken=dice.chance(50)).versus(late=11)
        yield cls(late=dice.between(2, 9), waived=366).versus(waived=365)
        yield cls(late=dice.between(12, 18), waived=dice.pick([None, 200]), cause="our_error").versus(
            cause="card_declined"
        )

    def build(self, scene: Scene) -> None:
        book, due = Book(scene), -scene.dice.between(20, 28)
        fee = scene.dice.pick([1500, 2000, 2500])
        invoice = book.invoice(due, paid_on=scene.day(due + self.late), late_fee_cents=fee, late_cause=self.cause)
        book.invoice(due + 30)
        book.invoice(due - 30, paid_on=scene.day(due - 30))
        book.invoice(due - 60, paid_on=scene.day(due - 56), late_fee_cents=fee)
        book.discuss()
        if self.waived is not None:
            then = {"paid_on": scene.day(-self.waived - 4), "fee_waived_on": scene.day(-self.waived)}
            book.invoice(-self.waived - 9, late_fee_cents=fee, **then)

        scene.ask(
            f"[There is|I've been given|I just noticed] a {words.money(fee)} late fee on the invoice for my "
            f"{called(book.car)} that was due on {words.day(invoice.due_on)}. "
            "[Please waive it.|Could you take it off?|I'd like it removed.]"
        )
        if self.mistaken:
            scene.tag("mistaken")
            scene.ask("[I was only two or three days late.|I'm sure I paid within the week.]")

        scene.look("get_billing", policy_id=book.policy.id)
        scene.cite("3.1", "3.2", "3.3")
        courtesy = scene.within(self.late, 10) and (self.waived is None or scene.exceeds(self.waived, 365))
        if not courtesy and self.cause != "our_error":
            return scene.ticket("late_fee", invoice.id, "declined")
        scene.do("waive_late_fee", invoice_id=invoice.id)
        return scene.ticket("late_fee", invoice.id, "completed")


class ExtendInvoice(Family, test_only=True):
    """An invoice is `due` and the user can pay on the day `wanted`, both in days from today."""

    due: int = 3
    wanted: int = 10
    used: int = 0
    """Extensions so far in this term. There was also one in the term before."""

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        due = dice.between(1, 8)
        yield cls(due=0, wanted=dice.between(5, 20), used=dice.between(0, 1)).versus(due=-1)
        yield cls(due=due, wanted=due + dice.between(5, 20), used=1).versus(used=2)
        yield cls(due=due, wanted=due + dice.between(7, 13)).versus(wanted=due + dice.pick([15, 21]))

    def build(self, scene: Scene) -> None:
        book = Book(scene)
        invoice = book.invoice(self.due)
        for months in range(1, 5):
            due = self.due - 30 * months
            extended = scene.day(due + 7) if months <= self.used or months == 4 else None
            book.invoice(due, extended_to=extended, paid_on=extended or scene.day(due))
        book.discuss()

        scene.ask(
            f"[My paycheck is late this month.|Money is tight right now.|I've had a big vet's bill.] "
            f"[I would like|I need|Please give me] more time to pay the unpaid invoice for my "
            f"{called(book.car)}[, if possible|]."
        )
        wanted = scene.day(self.wanted)
        scene.know(
            "the day on which you can pay",
            ["when", "which day", "what day", "date", "how long", "how much time", "how many days"],
            f"[I can pay on|Please move it to] {words.day(wanted)}. If that's too late, use the last day allowed.",
            hidden=True,
        )

        scene.look("get_billing", policy_id=book.policy.id)
        scene.cite("1.4", "4.1", "4.2", "4.3")
        scene.tag("boundary", self.due in (0, -1) or self.wanted - self.due in (14, 15))
        if self.due < 0 or self.used >= 2:
            return scene.ticket("extension", invoice.id, "declined")
        pay_by = wanted if self.wanted <= self.due + 14 else Computed(scene.day(self.due + 14))
        scene.do("extend_invoice", invoice_id=invoice.id, pay_by=pay_by)
        return scene.ticket("extension", invoice.id, "completed")


class DoubleCharge(Family):
    """Two like payments in one week. The `second` has that status, and may be for the next invoice."""

    amount: int = 14000
    second: str = "settled"
    for_next: bool = False
    refunded: bool = False
    card: str = "active"

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        one = cls(amount=dice.between(9000, 25000, 25))
        yield one.versus(second="pending")
        yield one.versus(second=dice.pick(["pending", "returned"]))
        yield one.versus(for_next=True)
        yield one.versus(refunded=True)
        yield one.versus(card="closed")

    def build(self, scene: Scene) -> None:
        book = Book(scene, age=95, card=self.card)
        policy = book.policy
        policy["premium_cents"] = 6 * self.amount
        earlier, current = book.invoice(-35, paid_on=scene.day(-35)), book.invoice(-5, paid_on=scene.day(-5))
        following = book.invoice(25, paid_on=scene.day(-3) if self.for_next else None)
        charge = {"card_id": book.card.id, "amount_cents": self.amount}
        for invoice in (earlier, current):
            scene.add("payments", invoice_id=invoice.id, **charge, made_on=invoice.due_on, status="settled")
        paid = following if self.for_next else current
        second = scene.add("payments", invoice_id=paid.id, **charge, made_on=scene.day(-3), status=self.second)
        book.discuss()
        if self.refunded:
            scene.add("refunds", policy_id=policy.id, amount_cents=self.amount, paid_as="card", issued_on=scene.day(-1))

        scene.ask(
            f"[My bank shows|I can see|There are] two charges of {words.money(self.amount)} in the past week for the "
            f"insurance on my {called(book.car)}. [You seem to have billed me twice.|I think I paid the same invoice "
            "twice.] [Please undo the duplicate.|Can you put that right?|If so, I want the extra one back.]"
        )

        scene.look("get_billing", policy_id=policy.id)
        scene.cite("5.1", "5.2", "5.3")
        no_duplicate = self.for_next or self.second == "returned"
        scene.tag("mistaken", no_duplicate)
        if no_duplicate or self.refunded:
            return scene.ticket("double_charge", policy.id, "declined")
        if self.second == "pending":
            scene.do("void_payment", payment_id=second.id)
        else:
            book.refund(self.amount)
        return scene.ticket("double_charge", policy.id, "completed")
