"""The travel domain."""

from thinkingbox.suite.domain import Domain
from thinkingbox.suite.domains.travel import errands

domain = Domain(
    "travel",
    ids={
        "companies": "COM",
        "customers": "CUS",
        "cards": "CRD",
        "authorizations": "AUT",
        "flyer_numbers": "FFN",
        "hotels": "HTL",
        "rooms": "ROM",
        "flights": "FLT",
        "tours": "TUR",
        "bookings": "BKG",
        "travelers": "TRV",
        "special_requests": "REQ",
        "approvals": "APR",
        "charges": "CHG",
        "refunds": "RFD",
        "invoices": "INV",
    },
    categories={
        "new_booking": "booking a hotel, with any special requests made at the same time. The hotel, not the booking.",
        "special_request": "requests to a hotel, or meals and bags on a flight, for an earlier booking. The booking.",
        "change": "new dates for a stay, or another flight. The booking.",
        "cancellation": "cancelling a stay, a flight or places on a tour. The booking.",
        "name_correction": "changing the name on a flight ticket. The booking.",
        "delay_claim": "expenses after a delayed flight. The booking.",
        "billing": "a double charge or a card hold. The booking.",
        "invoice": "readdressing an invoice. The booking, not the invoice.",
        "frequent_flyer": "saving a frequent flyer number. The customer.",
        "emergency_contact": "setting the emergency contact. The customer.",
        "marketing": "turning deal e-mails on or off. The customer.",
    },
    records={
        "hotels": ["new_booking"],
        "bookings": [
            "special_request",
            "change",
            "cancellation",
            "name_correction",
            "delay_claim",
            "billing",
            "invoice",
        ],
        "customers": ["frequent_flyer", "emergency_contact", "marketing"],
    },
    owned_through=["customer_id", "booking_id"],
    teams=["airline_desk", "accounts", "insurance_claims"],
    errands={
        "frequent_flyer": errands.save_flyer_number,
        "emergency_contact": errands.set_emergency_contact,
        "marketing": errands.stop_deal_emails,
    },
)
world = domain.world
