"""The payroll domain."""

from functools import partial

from thinkingbox.suite.casework import change_phone, mail
from thinkingbox.suite.common.records import record_tools
from thinkingbox.suite.domain import Domain

_READ_ONLY = {
    "amendments": "AMD",
    "waivers": "WVR",
    "sites": "SITE",
    "terms": "TRM",
    "letters": "LTR",
    "rosters": "ROS",
    "gate_logs": "GATE",
    "bonuses": "BON",
    "payslips": "SLIP",
    "top_ups": "TOP",
    "elections": "ELE",
    "bank_accounts": "BANK",
    "vacancies": "VAC",
    "relief_workers": "RLF",
}
_WRITABLE = {
    "employees": "EMP",
    "rates": "RATE",
    "shifts": "SH",
    "absences": "ABS",
    "adjustments": "ADJ",
    "totals": "TOT",
    "leave_balances": "BAL",
    "debts": "DEBT",
    "payouts": "PAY",
    "overpayments": "OVER",
    "bookings": "BKG",
    "cover_plans": "COV",
    "mailings": "MAIL",
}
_PAPERS = {"wage_statement": "a wage statement", "employment_letter": "an employment letter"}

domain = Domain(
    "payroll",
    ids=_READ_ONLY | _WRITABLE,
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
    tools=record_tools("employees", read_only=[*_READ_ONLY, "holidays"], writable=list(_WRITABLE)),
    hard=True,
)
world = domain.world
