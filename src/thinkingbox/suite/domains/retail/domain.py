"""The retail domain."""

from thinkingbox.suite.domain import Domain
from thinkingbox.suite.domains.retail import errands

domain = Domain(
    "retail",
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
    private={
        "customers.id": "id",
        "customers.email": "e-mail address",
        "customers.phone": "phone number",
        "addresses.address": "address",
        "cards.last_four": "card digits",
        "orders.id": "order numbers",
    },
    payments=["issue_refund", "open_return", "book_repair"],
    claims={
        "refunds": ["refund", "reimburse", "credit", "send money", "pay money", "return money", "reverse charge"],
        "refunds.paid_as=store_credit": ["store credit", "gift card"],
        "returns": ["open return", "open exchange", "send label"],
        "returns.status=closed": ["close return"],
        "replacements": ["send replacement", "replace", "reship", "open exchange", "exchange", "swap"],
        "repairs": ["book repair", "open repair", "send label"],
        "items.cancelled=true": ["cancel item", "cancel order"],
        "orders.status=cancelled": ["cancel entire order", "cancel whole order"],
        "orders.address_id": ["redirect", "reroute", "change address", "replace address"],
        "orders.promotion_code": ["apply code"],
        "customers.points": ["redeem", "send voucher", "add points"],
        "customers.phone": ["change phone"],
        "customers.newsletter": ["unsubscribe", "change newsletter"],
        "receipts_sent": ["send receipt"],
        "approvals": ["request approval", "send approval request", "submit approval request"],
    },
    teams=["finance", "fraud", "carrier_claims", "product_safety"],
    errands={"account": errands.change_account, "receipt": errands.copy_receipt},
)
world = domain.world
