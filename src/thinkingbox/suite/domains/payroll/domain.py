"""The payroll domain."""

from functools import partial

from thinkingbox.suite.casework import change_phone, mail
from thinkingbox.suite.common.records import Files
from thinkingbox.suite.domain import Domain

_WRITABLE = """employees rates shifts absences adjustments totals leave_balances debts payouts overpayments bookings
cover_plans mailings"""
_PAPERS = {"wage_statement": "a wage statement", "employment_letter": "an employment letter"}

domain = Domain(
    "payroll",
    categories={
        "pay_review": "a correction to hours or pay, with the review and the cover that follow it. The employee.",
        "contact": "the phone number. The employee.",
        "mailing": "a wage statement or an employment letter. The employee.",
    },
    records={"employees": ["pay_review", "contact", "mailing"]},
    owned_through=["employee_id", "person_id"],
    private={"employees.email": "e-mail address", "employees.phone": "phone number"},
    claims={
        "employees.phone": ["change phone"],
        "mailings": ["send letter", "send statement"],
        "shifts.status=void": ["void shift"],
        "payouts": ["issue payout"],
        "adjustments": ["post adjustment"],
        "bookings": ["book cover"],
        "cover_plans": ["book cover"],
    },
    teams=["compensation", "time_audit"],
    errands={
        "contact": partial(change_phone, table="employees", clause="17.1"),
        "mailing": partial(mail, kinds=_PAPERS, clause="17.2"),
    },
    files=Files(people="employees", writable=_WRITABLE.split()),
)
world = domain.world
