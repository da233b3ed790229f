"""The insurance domain."""

from thinkingbox.suite.domain import Domain
from thinkingbox.suite.domains.insurance import errands

domain = Domain(
    "insurance",
    ids={
        "customers": "CUS",
        "cards": "CRD",
        "policies": "POL",
        "vehicles": "VEH",
        "coverages": "COV",
        "licenses": "DL",
        "violations": "VIO",
        "drivers": "DRV",
        "invoices": "INV",
        "payments": "PAY",
        "refunds": "RFD",
        "claims": "CLM",
        "rental_bills": "RNT",
        "payouts": "OUT",
        "glass_jobs": "GLS",
        "approvals": "APR",
        "documents_sent": "DOC",
    },
    free_text=["claims.description"],
    categories={
        "late_fee": "waiving a late fee. The invoice.",
        "extension": "more time to pay. The invoice.",
        "double_charge": "a payment that may have been taken twice. The policy.",
        "reinstatement": "restarting a lapsed policy, with the payments that it takes. The policy.",
        "cancellation": "cancelling a policy, with its refund. The policy.",
        "drivers": "adding, removing or excluding drivers. The policy.",
        "coverage": "changing deductibles, or adding roadside or rental coverage. The policy.",
        "new_claim": "reporting a loss other than to the windshield alone. The vehicle, even if a claim is opened.",
        "glass": "a damaged windshield. The vehicle.",
        "rental": "reimbursing the bill for a rental car. The claim.",
        "settlement": "paying out a claim for the vehicle itself. The claim.",
        "documents": "a claims history letter or a payment statement. The customer.",
        "account": "the phone number or the paperless setting. The customer.",
    },
    records={
        "invoices": ["late_fee", "extension"],
        "policies": ["double_charge", "reinstatement", "cancellation", "drivers", "coverage"],
        "vehicles": ["new_claim", "glass"],
        "claims": ["rental", "settlement"],
        "customers": ["documents", "account"],
    },
    owned_through=["customer_id", "policy_id", "vehicle_id", "claim_id", "invoice_id"],
    teams=["underwriting", "claims_adjusters", "injury_claims", "special_investigations"],
    errands={"account": errands.change_account, "documents": errands.send_document},
)
world = domain.world
