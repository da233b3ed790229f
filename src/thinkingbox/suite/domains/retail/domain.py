"""The retail domain."""

from thinkingbox.suite.domain import Domain
from thinkingbox.suite.domains.retail import errands

domain = Domain(
    "retail",
    ids={
        "customers": "CUS",
        "addresses": "ADR",
        "cards": "CRD",
        "products": "PRD",
        "orders": "ORD",
        "items": "ITM",
        "shipments": "SHP",
        "returns": "RET",
        "refunds": "RFD",
        "replacements": "RPL",
        "repairs": "REP",
        "care_plans": "PLN",
        "recalls": "RCL",
        "approvals": "APR",
        "receipts_sent": "RCP",
    },
    free_text=["repairs.fault"],
    categories={
        "cancellation": "cancelling an order or some of its items. The order.",
        "delivery": "a change of delivery address, or a missing or late parcel. The order.",
        "return": "returning or exchanging unwanted items. The order.",
        "damage": "an item that was already damaged when it arrived. The order.",
        "warranty": "an item that failed or was broken after it arrived. The order.",
        "recall": "a product recall. The order.",
        "pricing": "a price drop or a promotion code. The order.",
        "refund": "chasing the refund for an item that was already sent back. The order.",
        "receipt": "a copy of a receipt. The order.",
        "loyalty": "redeeming points. The customer.",
        "account": "the phone number or the newsletter. The customer.",
    },
    records={
        "orders": [
            "cancellation",
            "delivery",
            "return",
            "damage",
            "warranty",
            "recall",
            "pricing",
            "refund",
            "receipt",
        ],
        "customers": ["loyalty", "account"],
    },
    owned_through=["customer_id", "order_id", "item_id"],
    teams=["finance", "fraud", "carrier_claims", "product_safety"],
    errands={"account": errands.change_account, "receipt": errands.copy_receipt},
)
world = domain.world
