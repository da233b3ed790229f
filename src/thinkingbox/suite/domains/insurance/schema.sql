CREATE TABLE customers (
    id TEXT PRIMARY KEY, -- CUS-00000
    name TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE,
    phone TEXT NOT NULL,
    paperless BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE cards (
    id TEXT PRIMARY KEY, -- CRD-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    last_four TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE policies (
    id TEXT PRIMARY KEY, -- POL-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    card_id TEXT NOT NULL REFERENCES cards,
    status TEXT NOT NULL,
    first_issued_on DATE NOT NULL,
    term_starts_on DATE NOT NULL,
    term_ends_on DATE NOT NULL,
    premium_cents INTEGER NOT NULL,
    billing_plan TEXT NOT NULL,
    lapsed_on DATE,
    reinstatement_fee_cents INTEGER,
    cancelled_on DATE,
    note TEXT
);
CREATE TABLE vehicles (
    id TEXT PRIMARY KEY, -- VEH-00000
    policy_id TEXT NOT NULL REFERENCES policies,
    year INTEGER NOT NULL,
    color TEXT NOT NULL,
    model TEXT NOT NULL,
    value_cents INTEGER NOT NULL,
    lienholder TEXT,
    loan_cents INTEGER NOT NULL DEFAULT 0,
    windshield_camera BOOLEAN NOT NULL DEFAULT FALSE,
    retired BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE coverages (
    id TEXT PRIMARY KEY, -- COV-00000
    vehicle_id TEXT NOT NULL REFERENCES vehicles,
    kind TEXT NOT NULL,
    started_on DATE NOT NULL,
    deductible_cents INTEGER,
    daily_limit_cents INTEGER
);
CREATE TABLE licenses (
    id TEXT PRIMARY KEY, -- DL-00000
    name TEXT NOT NULL,
    born_on DATE NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE violations (
    id TEXT PRIMARY KEY, -- VIO-00000
    license_id TEXT NOT NULL REFERENCES licenses,
    offense TEXT NOT NULL,
    points INTEGER NOT NULL,
    occurred_on DATE NOT NULL
);
CREATE TABLE drivers (
    id TEXT PRIMARY KEY, -- DRV-00000
    policy_id TEXT NOT NULL REFERENCES policies,
    license_id TEXT NOT NULL REFERENCES licenses,
    rating TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE invoices (
    id TEXT PRIMARY KEY, -- INV-00000
    policy_id TEXT NOT NULL REFERENCES policies,
    amount_cents INTEGER NOT NULL,
    due_on DATE NOT NULL,
    extended_to DATE,
    paid_on DATE,
    late_fee_cents INTEGER NOT NULL DEFAULT 0,
    late_cause TEXT,
    fee_waived_on DATE
);
CREATE TABLE payments (
    id TEXT PRIMARY KEY, -- PAY-00000
    invoice_id TEXT NOT NULL REFERENCES invoices,
    card_id TEXT NOT NULL REFERENCES cards,
    amount_cents INTEGER NOT NULL,
    made_on DATE NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE refunds (
    id TEXT PRIMARY KEY, -- RFD-00000
    policy_id TEXT NOT NULL REFERENCES policies,
    amount_cents INTEGER NOT NULL,
    paid_as TEXT NOT NULL,
    issued_on DATE NOT NULL
);
CREATE TABLE claims (
    id TEXT PRIMARY KEY, -- CLM-00000
    vehicle_id TEXT NOT NULL REFERENCES vehicles,
    driver_id TEXT NOT NULL REFERENCES drivers,
    kind TEXT NOT NULL,
    loss_on DATE NOT NULL,
    deductible_cents INTEGER NOT NULL,
    description TEXT NOT NULL,
    status TEXT NOT NULL,
    under_investigation BOOLEAN NOT NULL DEFAULT FALSE,
    estimate_cents INTEGER,
    entered_shop_on DATE,
    left_shop_on DATE,
    note TEXT
);
CREATE TABLE rental_bills (
    id TEXT PRIMARY KEY, -- RNT-00000
    claim_id TEXT NOT NULL REFERENCES claims,
    first_day DATE NOT NULL,
    last_day DATE NOT NULL,
    daily_rate_cents INTEGER NOT NULL,
    extras_cents INTEGER NOT NULL
);
CREATE TABLE payouts (
    id TEXT PRIMARY KEY, -- OUT-00000
    claim_id TEXT NOT NULL REFERENCES claims,
    purpose TEXT NOT NULL,
    payee TEXT NOT NULL,
    amount_cents INTEGER NOT NULL,
    paid_on DATE NOT NULL
);
CREATE TABLE glass_jobs (
    id TEXT PRIMARY KEY, -- GLS-00000
    vehicle_id TEXT NOT NULL REFERENCES vehicles,
    work TEXT NOT NULL,
    place TEXT NOT NULL,
    charge_cents INTEGER NOT NULL,
    booked_on DATE NOT NULL
);
CREATE TABLE approvals (
    id TEXT PRIMARY KEY, -- APR-00000
    policy_id TEXT NOT NULL REFERENCES policies,
    license_id TEXT REFERENCES licenses,
    claim_id TEXT REFERENCES claims,
    amount_cents INTEGER,
    status TEXT NOT NULL
);
CREATE TABLE documents_sent (
    id TEXT PRIMARY KEY, -- DOC-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    kind TEXT NOT NULL,
    sent_on DATE NOT NULL
);
