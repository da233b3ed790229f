"""The health plan domain."""

from functools import partial

from thinkingbox.suite.casework import change_phone, mail
from thinkingbox.suite.common.records import Files
from thinkingbox.suite.domain import Domain

_WRITABLE = """members exceptions claims authorizations other_plans decisions notices accumulators payments recoveries
reviews draws statements mailings"""
_PAPERS = {"member_card": "a new member card", "plan_booklet": "a copy of the plan booklet"}

domain = Domain(
    "health_plan",
    categories={
        "claims_review": "a correction to claims or coverage, with its review and the other bills. The subscriber.",
        "contact": "the phone number. The subscriber.",
        "mailing": "a member card or a plan booklet. The subscriber.",
    },
    records={"members": ["claims_review", "contact", "mailing"]},
    owned_through=["member_id", "claim_id", "subscriber_id", "person_id"],
    private={"members.email": "e-mail address", "members.phone": "phone number"},
    claims={
        "members.phone": ["change phone"],
        "mailings": ["send card", "send booklet"],
        "authorizations.status=approved": ["backdate authorization"],
        "exceptions": ["create exception", "add exception"],
        "decisions": ["reprocess claim"],
        "payments": ["release payment"],
    },
    teams=["payment_integrity", "provider_relations"],
    errands={
        "contact": partial(change_phone, table="members", clause="16.1"),
        "mailing": partial(mail, kinds=_PAPERS, clause="16.2"),
    },
    files=Files(people="members", writable=_WRITABLE.split()),
)
world = domain.world
