CREATE TABLE customers (
    id TEXT PRIMARY KEY, -- CUS-00000
    name TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE,
    phone TEXT NOT NULL,
    tier TEXT NOT NULL,
    newsletter BOOLEAN NOT NULL DEFAULT TRUE,
    points INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE addresses (
    id TEXT PRIMARY KEY, -- ADR-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    label TEXT NOT NULL,
    address TEXT NOT NULL,
    added_on DATE NOT NULL
);
CREATE TABLE cards (
    id TEXT PRIMARY KEY, -- CRD-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    last_four TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE products (
    id TEXT PRIMARY KEY, -- PRD-00000
    name TEXT NOT NULL,
    color TEXT NOT NULL,
    department TEXT NOT NULL,
    price_cents INTEGER NOT NULL,
    clearance BOOLEAN NOT NULL DEFAULT FALSE,
    made_to_order BOOLEAN NOT NULL DEFAULT FALSE,
    warranty_days INTEGER NOT NULL,
    in_stock INTEGER NOT NULL CHECK (in_stock >= 0)
);
CREATE TABLE promotions (
    code TEXT PRIMARY KEY,
    percent INTEGER NOT NULL,
    department TEXT NOT NULL,
    minimum_cents INTEGER NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE NOT NULL
);
CREATE TABLE orders (
    id TEXT PRIMARY KEY, -- ORD-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    placed_on DATE NOT NULL,
    status TEXT NOT NULL,
    address_id TEXT NOT NULL REFERENCES addresses,
    card_id TEXT NOT NULL REFERENCES cards,
    service TEXT NOT NULL DEFAULT 'standard',
    shipping_cents INTEGER NOT NULL,
    promotion_code TEXT REFERENCES promotions,
    note TEXT
);
CREATE TABLE items (
    id TEXT PRIMARY KEY, -- ITM-00000
    order_id TEXT NOT NULL REFERENCES orders,
    product_id TEXT NOT NULL REFERENCES products,
    paid_cents INTEGER NOT NULL,
    final_sale BOOLEAN NOT NULL DEFAULT FALSE,
    batch TEXT,
    cancelled BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE shipments (
    id TEXT PRIMARY KEY, -- SHP-00000
    order_id TEXT NOT NULL UNIQUE REFERENCES orders,
    promised_on DATE NOT NULL,
    last_scan_on DATE NOT NULL,
    delivered_on DATE,
    signed_for BOOLEAN NOT NULL DEFAULT FALSE,
    delay_cause TEXT,
    carrier_note TEXT
);
CREATE TABLE returns (
    id TEXT PRIMARY KEY, -- RET-00000
    item_id TEXT NOT NULL UNIQUE REFERENCES items,
    refund_cents INTEGER NOT NULL,
    status TEXT NOT NULL,
    received_on DATE,
    inspection TEXT
);
CREATE TABLE refunds (
    id TEXT PRIMARY KEY, -- RFD-00000
    order_id TEXT NOT NULL REFERENCES orders,
    amount_cents INTEGER NOT NULL,
    paid_as TEXT NOT NULL,
    issued_on DATE NOT NULL
);
CREATE TABLE replacements (
    id TEXT PRIMARY KEY, -- RPL-00000
    item_id TEXT NOT NULL REFERENCES items,
    product_id TEXT NOT NULL REFERENCES products,
    sent_on DATE NOT NULL
);
CREATE TABLE repairs (
    id TEXT PRIMARY KEY, -- REP-00000
    item_id TEXT NOT NULL REFERENCES items,
    fee_cents INTEGER NOT NULL,
    fault TEXT NOT NULL,
    booked_on DATE NOT NULL
);
CREATE TABLE care_plans (
    id TEXT PRIMARY KEY, -- PLN-00000
    item_id TEXT NOT NULL REFERENCES items,
    ends_on DATE NOT NULL
);
CREATE TABLE recalls (
    id TEXT PRIMARY KEY, -- RCL-00000
    product_id TEXT NOT NULL REFERENCES products,
    batches JSON NOT NULL,
    hazard TEXT NOT NULL
);
CREATE TABLE approvals (
    id TEXT PRIMARY KEY, -- APR-00000
    order_id TEXT NOT NULL REFERENCES orders,
    amount_cents INTEGER NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE receipts_sent (
    id TEXT PRIMARY KEY, -- RCP-00000
    order_id TEXT NOT NULL REFERENCES orders
);
