"""The consulting domain."""

from thinkingbox.suite.domain import Domain
from thinkingbox.suite.domains.consulting import errands

domain = Domain(
    "consulting",
    ids={
        "employees": "EMP",
        "clients": "CLI",
        "engagements": "ENG",
        "assignments": "ASG",
        "shareholdings": "SHR",
        "time_entries": "TIM",
        "vacations": "VAC",
        "closures": "CLS",
        "expense_reports": "EXP",
        "expense_lines": "LIN",
        "assets": "AST",
        "asset_returns": "RET",
        "equipment_orders": "ORD",
        "software": "SFT",
        "seats": "SEA",
        "orientations": "ORI",
        "orientation_bookings": "BKG",
        "referrals": "REF",
        "vacation_payouts": "PAY",
        "approvals": "APR",
        "letters": "LTR",
    },
    categories={
        "onboarding": "a new hire's equipment, starter software and orientation. The hire.",
        "start_date": "postponing a hire's start, with any move of their orientation. The hire.",
        "software": "seats of software for the requester, however many titles. The requester.",
        "staffing": "putting someone on an engagement, or rolling them off it. The engagement.",
        "vacation": "booking a vacation. The requester.",
        "sickness": "restoring vacation days lost to illness. The vacation.",
        "expenses": "settling an expense report. The report.",
        "timesheet": "moving time entries. The engagement that they were wrongly charged to.",
        "referral": "a referral bonus. The hire who was referred (their employee id).",
        "laptop_purchase": "buying a laptop, with the order for its successor. The asset.",
        "offboarding": "all the steps for someone who leaves the firm. The leaver.",
        "letter": "an employment letter. The requester.",
        "emergency_contact": "the emergency contact's phone number. The requester.",
    },
    records={
        "employees": ["software", "vacation", "letter", "emergency_contact"],
        "engagements": ["staffing", "timesheet"],
        "vacations": ["sickness"],
        "expense_reports": ["expenses"],
        "assets": ["laptop_purchase"],
    },
    owned_through=["employee_id", "holder_id", "report_id", "asset_id"],
    teams=["people_ops", "procurement", "risk", "billing", "legal"],
    errands={"letter": errands.employment_letter, "emergency_contact": errands.emergency_contact},
)
world = domain.world
